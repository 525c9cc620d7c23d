//! `query jq`: jq's language, by jaq, with jq's way of printing.

use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Vars, data};
use jaq_json::write::Pp;
use jaq_json::{Num, Rc, Val};
use serde::{Deserialize, Serialize};

use crate::util::error::{Error, Result};
use crate::util::{json, text};

#[derive(Debug, Clone, Default, Serialize, Deserialize, clap::Args)]
pub struct Query {
    /// A jq filter over the whole board
    pub filter: String,
    /// Print strings without quotes
    #[arg(short, long = "raw-output", alias = "raw")]
    pub raw: bool,
    /// Print each result on one line
    #[arg(short, long = "compact-output", alias = "compact")]
    pub compact: bool,
    /// Give the filter $NAME as a string
    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    pub arg: Vec<String>,
    /// Give the filter $NAME as a JSON value
    #[arg(long, num_args = 2, value_names = ["NAME", "JSON"], allow_hyphen_values = true)]
    pub argjson: Vec<String>,
}

fn parse(text: &str) -> Result<Val> {
    let read = |text: &str| jaq_json::read::parse_single(text.as_bytes());
    read(text)
        .or_else(|_| read(&json::plain(text)))
        .map_err(|error| {
            Error::new(format!("`{}` is not JSON: {error}", text::fit(text, 40)))
                .hint("quote strings, or use `--arg`")
        })
}

/// It may never return, so call it through [`super::bounded`].
pub(super) fn evaluate(board: &str, query: &Query) -> Result<String> {
    let lossy = |text: std::ffi::OsString| Val::from(text.to_string_lossy().into_owned());
    let environment = Val::obj(
        std::env::vars_os()
            .map(|(name, value)| (lossy(name), lossy(value)))
            .collect(),
    );
    let mut variables = vec![("$ENV".to_owned(), environment)];
    for [name, value] in query.arg.as_chunks().0 {
        variables.push((format!("${name}"), value.clone().into()));
    }

    for [name, value] in query.argjson.as_chunks().0 {
        variables.push((format!("${name}"), parse(value)?));
    }

    let invalid = |cause: Option<String>| {
        Error::new(format!(
            "the filter is not valid: {}",
            cause.unwrap_or_default()
        ))
        .hint("try `workboard query jq -r '.tasks[] | select(.status == \"todo\") | .id'`")
    };

    let prelude = load::parse(include_str!("prelude.jq"), |parser| parser.defs())
        .expect("the prelude parses");
    let loader = Loader::new(
        jaq_core::defs()
            .chain(jaq_std::defs())
            .chain(jaq_json::defs())
            .chain(prelude),
    );
    let arena = Arena::default();
    let modules = loader
        .load(
            &arena,
            File {
                code: query.filter.as_str(),
                path: (),
            },
        )
        .map_err(|errors| invalid(errors.iter().find_map(|(_, error)| syntax(error))))?;

    let filter = Compiler::default()
        .with_funs(
            jaq_core::funs()
                .chain(jaq_std::funs())
                .chain(jaq_json::funs()),
        )
        .with_global_vars(variables.iter().map(|(name, _)| name.as_str()))
        .compile(modules)
        .map_err(|errors| {
            invalid(
                errors
                    .iter()
                    .flat_map(|e| &e.1)
                    .next()
                    .map(|(name, kind)| format!("undefined {} `{name}`", kind.as_str())),
            )
        })?;

    let context = Ctx::<data::JustLut<Val>>::new(
        &filter.lut,
        Vars::new(variables.iter().map(|(_, v)| v.clone())),
    );
    let pretty = Pp {
        indent: (!query.compact).then(|| "  ".to_owned()),
        sep_space: !query.compact,
        ..Pp::default()
    };

    let input = parse(board)?;
    let mut out = Vec::new();
    for result in filter.id.run((context, input.clone())) {
        match result.map_err(|exception| exception.get_err().map_err(jaq_core::Exn::get_halt)) {
            Ok(Val::TStr(text)) if query.raw => out.extend_from_slice(&text),
            Ok(mut value) => {
                whole_numbers(&mut value);
                jaq_json::write::write(&mut out, &pretty, 0, &value)
                    .expect("writing to memory cannot fail");
            }
            Err(Err(Ok(0))) => break,
            Err(error) => {
                let cause = error.map_or_else(
                    |_| "it halted".to_owned(),
                    |error| text::fit(&error.to_string(), 200),
                );
                return Err(Error::new(format!("the filter failed: {cause}")).hint(
                    "a list may be absent: `.depends_on[]?` and `(.docs // [])` allow for that",
                ));
            }
        }

        out.push(b'\n');
    }

    // Freeing a large board takes a quarter of the run, and the process is about to end.
    std::mem::forget(input);
    Ok(String::from_utf8_lossy(&out).into_owned())
}

fn syntax(error: &load::Error<&str>) -> Option<String> {
    let (expected, found) = match error {
        load::Error::Io(_) => return Some("modules cannot be imported".to_owned()),
        load::Error::Lex(errors) => errors
            .first()
            .map(|(expected, found)| (expected.as_str(), *found))?,
        load::Error::Parse(errors) => errors
            .first()
            .map(|(expected, found)| (expected.as_str(), *found))?,
    };

    let place = if found.is_empty() {
        "its end".to_owned()
    } else {
        format!("`{}`", text::fit(found, 30))
    };

    Some(format!("expected {expected} at {place}"))
}

/// jq has one kind of number, and prints 4/2 as 2.
fn whole_numbers(value: &mut Val) {
    match value {
        Val::Num(Num::Float(number)) if number.is_nan() => *value = Val::Null,
        Val::Num(Num::Float(number)) if number.is_infinite() => {
            *number = number.clamp(f64::MIN, f64::MAX)
        }
        Val::Num(Num::Float(number)) if number.fract() == 0.0 && number.abs() < 1e17 => {
            *value = Val::Num(Num::Int(*number as isize));
        }
        // What is shared came from the board as it is.
        Val::Arr(array) => {
            if let Some(array) = Rc::get_mut(array) {
                array.iter_mut().for_each(whole_numbers);
            }
        }
        Val::Obj(object) => {
            if let Some(object) = Rc::get_mut(object) {
                object.values_mut().for_each(whole_numbers);
            }
        }
        _ => {}
    }
}
