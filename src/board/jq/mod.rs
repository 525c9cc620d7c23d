//! `query jq`: jq's language, by jaq, made to give jq's answers.

mod matching;
mod natives;
mod numbers;
mod paths;
mod rewrite;

use jaq_core::load::parse::Def;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Exn, Filter, ValT, Vars};
use jaq_json::Val;
use jaq_json::write::Pp;
use serde::{Deserialize, Serialize};

use self::natives::Data;
use crate::util::error::{Error, Result, exit};
use crate::util::{json, text};

/// What `jq -e` exits with when the filter gives nothing.
const NO_RESULT: u8 = 4;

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
    /// Print the keys of objects in order
    #[arg(short = 'S', long)]
    pub sort_keys: bool,
    /// Exit 1 if the last result is false or null, and 4 if there is none
    #[arg(short, long)]
    pub exit_status: bool,
    /// Give the filter $NAME as a string
    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    pub arg: Vec<String>,
    /// Give the filter $NAME as a JSON value
    #[arg(long, num_args = 2, value_names = ["NAME", "JSON"], allow_hyphen_values = true)]
    pub argjson: Vec<String>,
}

/// What to print, and the exit code. It may never return, so call it through [`super::bounded`].
pub(super) fn evaluate(board: &str, query: &Query) -> Result<(String, u8)> {
    let (names, values): (Vec<String>, Vec<Val>) = variables(query)?.into_iter().unzip();
    let filter = compile(&query.filter, &names)?;
    let context = Ctx::<Data>::new(&filter.lut, Vars::new(values));
    let style = Pp {
        indent: (!query.compact).then(|| "  ".to_owned()),
        sep_space: !query.compact,
        sort_keys: query.sort_keys,
        ..Pp::default()
    };

    let input = parse(board)?;
    let mut out = Vec::new();
    let mut status = NO_RESULT;
    for result in filter.id.run((context, input.clone())) {
        let value = match result.map_err(|exception| exception.get_err().map_err(Exn::get_halt)) {
            Ok(value) => value,
            Err(Err(Ok(0))) => break,
            Err(Err(_)) => return Err(failure("it halted")),
            Err(Ok(error)) => return Err(failure(&error.to_string())),
        };

        status = if value.as_bool() {
            exit::OK
        } else {
            exit::FAILED
        };
        match numbers::printable(&value).unwrap_or(value) {
            Val::TStr(text) if query.raw => out.extend_from_slice(&text),
            value => jaq_json::write::write(&mut out, &style, 0, &value)
                .expect("writing to memory cannot fail"),
        }
        out.push(b'\n');
    }

    // Freeing a large board takes a quarter of the run, and the process is about to end.
    std::mem::forget(input);
    let code = if query.exit_status { status } else { exit::OK };
    Ok((String::from_utf8_lossy(&out).into_owned(), code))
}

fn failure(cause: &str) -> Error {
    Error::new(format!("the filter failed: {}", text::fit(cause, 200)))
        .hint("a list may be absent: `.depends_on[]?` and `(.docs // [])` allow for that")
}

fn variables(query: &Query) -> Result<Vec<(String, Val)>> {
    let lossy = |text: std::ffi::OsString| Val::from(text.to_string_lossy().into_owned());
    let environment = std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value)));
    let mut variables = vec![("$ENV".to_owned(), Val::obj(environment.collect()))];

    for [name, value] in query.arg.as_chunks().0 {
        variables.push((format!("${name}"), value.clone().into()));
    }
    for [name, value] in query.argjson.as_chunks().0 {
        let parsed = natives::json(&value.clone().into()).map_err(|_| not_json(value))?;
        variables.push((format!("${name}"), parsed));
    }
    Ok(variables)
}

fn parse(board: &str) -> Result<Val> {
    let read = |text: &str| jaq_json::read::parse_single(text.as_bytes());
    read(board)
        .or_else(|_| read(&json::plain(board)))
        .map_err(|_| not_json(board))
}

fn not_json(text: &str) -> Error {
    Error::new(format!("`{}` is not JSON", text::fit(text, 40)))
        .hint("quote strings, or use `--arg`")
}

fn compile(code: &str, variables: &[String]) -> Result<Filter<Data>> {
    let invalid = |cause: Option<String>| {
        let cause = cause.unwrap_or_default();
        Error::new(format!("the filter is not valid: {cause}"))
            .hint("try `workboard query jq -r '.tasks[] | select(.status == \"todo\") | .id'`")
    };
    let arena = Arena::default();
    let file = |code| File { code, path: () };

    // Only the loader says what is wrong with a filter.
    let Some(mut body) = load::parse(code, |parser| parser.term()) else {
        let errors = Loader::new([]).load(&arena, file(code)).err();
        let cause = errors.iter().flatten().find_map(|(_, error)| syntax(error));
        return Err(invalid(cause.or(Some("there are no modules".to_owned()))));
    };
    rewrite::term(&mut body);

    let prelude = load::parse(include_str!("prelude.jq"), |parser| parser.defs());
    let main = Def {
        name: "_main",
        args: Vec::new(),
        body,
    };
    #[expect(
        clippy::map_identity,
        reason = "it shortens their lifetime to that of `main`"
    )]
    let definitions = jaq_core::defs()
        .chain(jaq_std::defs())
        .chain(jaq_json::defs())
        .chain(prelude.expect("the prelude parses"))
        .map(|definition| -> Def<&str> { definition })
        .chain([main]);
    let modules = Loader::new(definitions).load(&arena, file("_main"));

    let functions = jaq_core::funs()
        .chain(jaq_std::funs())
        .chain(jaq_json::funs())
        .chain(natives::all());
    Compiler::default()
        .with_funs(functions)
        .with_global_vars(variables.iter().map(String::as_str))
        .compile(modules.expect("one call loads"))
        .map_err(|errors| {
            let undefined = errors.iter().flat_map(|(_, errors)| errors).next();
            invalid(undefined.map(|(name, kind)| format!("undefined {} `{name}`", kind.as_str())))
        })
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
