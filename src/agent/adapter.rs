//! What we must know of an agent CLI: its argv in, its events out.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::event::AgentEvent;
use super::permissions::Permissions;

#[derive(Debug)]
pub struct Adapter {
    /// Also the program's name.
    pub name: &'static str,
    pub package: &'static str,
    pub sign_in: &'static str,
    /// Arguments that exit 0 when it is signed in, and the variables that sign it in otherwise.
    pub signed_in: (&'static [&'static str], &'static [&'static str]),
    /// A variable whose key it bills, without a word, even when it has a subscription.
    pub billed_key: Option<&'static str>,
    pub reports_cost: bool,
    /// Where it keeps its own files, from the home folder.
    pub state: &'static [&'static str],
    /// The flags that open a conversation on the prompt after them.
    pub interactive: &'static [&'static str],
    pub(super) headless: fn(&Launch<'_>) -> Invocation,
    /// Translates one JSON line of its stdout or, given as a string, one line of its stderr.
    pub(super) read: fn(&Value) -> Vec<AgentEvent>,
}

/// What one launch asks of an agent.
pub struct Launch<'a> {
    pub permissions: &'a Permissions,
    pub root: &'a Path,
    pub model: Option<&'a str>,
    /// The US dollars that are left.
    pub budget: Option<f64>,
    pub timeout: Duration,
    /// A path at which the adapter may ask for a file.
    pub scratch: &'a Path,
    /// The person's own arguments.
    pub extra: &'a [String],
}

#[derive(Debug, Default)]
pub struct Invocation {
    pub argv: Vec<String>,
    pub env: Vec<(&'static str, String)>,
    /// What to write at [`Launch::scratch`].
    pub file: Option<String>,
    /// The agent writes one more event at [`Launch::scratch`], as it ends.
    pub leaves_event: bool,
}

impl Invocation {
    pub(super) fn of(words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut invocation = Self::default();
        invocation.add(words);
        invocation
    }

    pub(super) fn add(&mut self, words: impl IntoIterator<Item = impl Into<String>>) {
        self.argv.extend(words.into_iter().map(Into::into));
    }
}

/// A field that should be a string. Anything else reads as empty.
pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A field that should be an array. Anything else reads as empty.
pub(super) fn array(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
