//! The secret values that this process knows of, and their masks.
//!
//! They are kept in one place for the whole process, so that [`super::text::clean`] can mask them.
//! All text of a worker's, a check's or a hook's passes through that before it is cut or passed on.

use std::borrow::Cow;
use std::sync::Mutex;

use super::sync::lock;

#[derive(Debug, Clone, PartialEq)]
pub struct Secret {
    /// The variable that holds it.
    pub name: String,
    pub value: String,
}

/// The longest first, since one may hold another.
static KNOWN: Mutex<Vec<Secret>> = Mutex::new(Vec::new());

impl Secret {
    pub fn mask(&self) -> String {
        format!("[masked {}]", self.name)
    }

    /// Its value as it stands inside a JSON string.
    fn in_json(&self) -> String {
        let quoted = serde_json::to_string(&self.value).expect("text is JSON");
        quoted[1..quoted.len() - 1].to_owned()
    }
}

pub fn known() -> Vec<Secret> {
    lock(&KNOWN).clone()
}

pub fn add(secrets: impl IntoIterator<Item = Secret>) {
    let mut known = lock(&KNOWN);
    known.extend(secrets);
    known.sort_by_key(|secret| std::cmp::Reverse(secret.value.len()));
}

pub fn mask(text: Cow<'_, str>) -> Cow<'_, str> {
    mask_unless(text, |_| false)
}

/// Leaves the values that `is_allowed` says may stay.
pub fn mask_unless(mut text: Cow<'_, str>, is_allowed: impl Fn(&str) -> bool) -> Cow<'_, str> {
    for secret in lock(&KNOWN).iter() {
        for value in [&secret.value, &secret.in_json()] {
            if text.contains(value) && !is_allowed(value) {
                text = Cow::Owned(text.replace(value, &secret.mask()));
            }
        }
    }
    text
}
