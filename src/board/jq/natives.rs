//! The functions that the prelude and the rewritten filter call in Rust.

use jaq_core::box_iter::box_once;
use jaq_core::data::JustLut;
use jaq_core::native::{Filter, Fun, bome, run, v};
use jaq_core::ops::Math;
use jaq_core::{Bind, RunPtr, ValXs};
use jaq_json::{Error, Val, ValR, ValX};
use jaq_std::ValT;

use super::{matching, numbers, paths};

pub(super) type Data = JustLut<Val>;

/// A function's arguments, which are taken from the last to the first, and its input.
type Call<'a> = jaq_core::Cv<'a, Data>;

pub(super) fn all() -> impl Iterator<Item = Fun<Data>> {
    let paths_and_change = [Bind::Var(()), Bind::Fun(())].into();
    let natives: [Filter<RunPtr<Data>>; _] = [
        ("_add", v(2), |call| calculate(call, Math::Add)),
        ("_subtract", v(2), |call| calculate(call, Math::Sub)),
        ("_multiply", v(2), |call| calculate(call, Math::Mul)),
        ("_divide", v(2), |call| calculate(call, Math::Div)),
        ("_remainder", v(2), |call| calculate(call, Math::Rem)),
        ("_update_at", paths_and_change, update),
        ("_setpath", v(2), |call| box_once(set(call))),
        ("_delpaths", v(1), |call| box_once(delete(call))),
        ("_matches", v(2), |call| bome(matches(call))),
        ("_parse_number", v(0), |(_, text)| bome(number(&text))),
        ("_parse_json", v(0), |(_, text)| bome(json(&text))),
        ("_printable", v(0), |(_, value)| {
            bome(Ok(numbers::printable(&value).unwrap_or(value)))
        }),
    ];
    natives.into_iter().map(run::<Data>)
}

fn calculate((mut arguments, input): Call<'_>, math: Math) -> ValXs<'_, Val> {
    // While it is held, `. + [$x]` would have to copy the list.
    drop(input);
    let left = arguments.pop_var();
    let right = arguments.pop_var();
    bome(numbers::calculate(left, math, right))
}

fn update((mut arguments, input): Call<'_>) -> ValXs<'_, Val> {
    let (change, scope) = arguments.pop_fun();
    let paths = arguments.pop_var();
    box_once(paths::update(input, &paths, |old| {
        change.run((scope.clone(), old))
    }))
}

fn set((mut arguments, input): Call<'_>) -> ValX<'_> {
    let new = arguments.pop_var();
    let path = arguments.pop_var();
    paths::set(input, paths::list(&path)?, &new)
}

fn delete((mut arguments, input): Call<'_>) -> ValX<'_> {
    let listed = arguments.pop_var();
    let lists = paths::list(&listed)?.iter().map(paths::list);
    let mut lists: Vec<&[Val]> = lists.collect::<Result<_, _>>()?;
    lists.sort();
    paths::delete(input, &lists)
}

fn matches((mut arguments, input): Call<'_>) -> ValR {
    let flags = arguments.pop_var();
    let pattern = arguments.pop_var();
    matching::all(string(&input)?, string(&pattern)?, string(&flags)?)
}

fn number(text: &Val) -> ValR {
    let not_a_number = || Error::str(format_args!("string ({text}) cannot be parsed as a number"));
    numbers::parse(string(text)?).ok_or_else(not_a_number)
}

/// jaq's reader takes more than JSON, so another judges the text first.
pub(super) fn json(text: &Val) -> ValR {
    let text = string(text)?;
    if let Some(number) = numbers::parse(text) {
        return Ok(number);
    }

    serde_json::from_str::<serde::de::IgnoredAny>(text).map_err(Error::str)?;
    jaq_json::read::parse_single(text.as_bytes()).map_err(Error::str)
}

fn string(value: &Val) -> Result<&str, Error> {
    let bytes = value.as_utf8_bytes();
    let text = bytes.and_then(|bytes| str::from_utf8(bytes).ok());
    text.ok_or_else(|| Error::typ(value.clone(), "string"))
}
