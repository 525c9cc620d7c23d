//! jq has one kind of number, the double. jaq has integers of any size beside it.

use jaq_core::ops::Math;
use jaq_json::{Error, Num, Rc, Val, ValR};
use jaq_std::ValT;

use crate::util::text::regex;

pub(super) fn calculate(left: Val, math: Math, right: Val) -> ValR {
    match (left.as_f64(), math, right.as_f64()) {
        (Some(left), _, Some(right)) => of_doubles(left, math, right).map(calculated),
        (None, Math::Mul, Some(times)) => repeat(left, times),
        (Some(times), Math::Mul, None) => repeat(right, times),
        _ => math.run(left, right),
    }
}

fn of_doubles(left: f64, math: Math, right: f64) -> Result<f64, Error> {
    let by_zero = |how: &str| {
        Error::str(format_args!(
            "number ({left}) and number ({right}) cannot be {how} because the divisor is zero"
        ))
    };

    match math {
        Math::Div if right == 0.0 => Err(by_zero("divided")),
        Math::Rem if left.is_nan() || right.is_nan() => Ok(f64::NAN),
        Math::Rem if right as i64 == 0 => Err(by_zero("divided (remainder)")),
        Math::Rem => Ok((left as i64).wrapping_rem(right as i64) as f64),
        _ => Ok(math.run(left, right)),
    }
}

fn repeat(text: Val, times: f64) -> ValR {
    match text {
        Val::TStr(text) if times >= 0.0 => Ok(Val::utf8_str(text.repeat(times as usize))),
        Val::TStr(_) => Ok(Val::Null),
        other => Err(Error::math(other, Math::Mul, number(times))),
    }
}

/// Beyond 2^53 it stays a double, and so equals every integer that rounds to it.
fn calculated(double: f64) -> Val {
    if double.abs() < 2_f64.powi(53) {
        number(double)
    } else {
        Val::from(double)
    }
}

/// A whole number prints without `.0`, and as the shortest digits that mean the same double.
fn number(double: f64) -> Val {
    let whole = (double.fract() == 0.0 && double.abs() < 1e18).then(|| double.to_string());
    match whole.and_then(|digits| digits.parse().ok()) {
        Some(whole) => Val::Num(Num::Int(whole)),
        None => Val::from(double),
    }
}

/// The number that the whole text spells.
pub(super) fn parse(text: &str) -> Option<Val> {
    let is_number = regex!(r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$|^-?(nan|NaN)$");
    let double = text.parse().ok().filter(|_| is_number.is_match(text))?;
    Some(if is_json(text) {
        jaq_json::read::parse_single(text.as_bytes()).ok()?
    } else {
        number(double)
    })
}

fn is_json(digits: &str) -> bool {
    serde_json::from_str::<&serde_json::value::RawValue>(digits).is_ok()
}

/// The value as jq would print it, or `None` if that is how it stands.
pub(super) fn printable(value: &Val) -> Option<Val> {
    match value {
        Val::Num(Num::Float(double)) if double.is_nan() => Some(Val::Null),
        Val::Num(Num::Float(double)) => Some(number(double.clamp(f64::MIN, f64::MAX))),
        Val::Num(Num::Dec(digits)) if !is_json(digits) => printable(&value.as_f64()?.into()),
        Val::BStr(bytes) => Some(Val::TStr(bytes.clone())),
        Val::Arr(original) => {
            let mut items = original.clone();
            for (at, item) in original.iter().enumerate() {
                if let Some(item) = printable(item) {
                    Rc::make_mut(&mut items)[at] = item;
                }
            }
            (!Rc::ptr_eq(&items, original)).then_some(Val::Arr(items))
        }
        Val::Obj(original) => {
            let mut fields = original.clone();
            for (at, field) in original.values().enumerate() {
                if let Some(field) = printable(field) {
                    Rc::make_mut(&mut fields)[at] = field;
                }
            }
            (!Rc::ptr_eq(&fields, original)).then_some(Val::Obj(fields))
        }
        _ => None,
    }
}
