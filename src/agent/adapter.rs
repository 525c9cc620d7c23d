//! What we must know of an agent CLI: its argv in, its events out.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::checkout::Checkout;
use super::event::AgentEvent;
use super::permissions::Permissions;
use crate::util::files;

#[derive(Debug)]
pub struct Adapter {
    /// Also the program's name.
    pub name: &'static str,
    pub package: &'static str,
    /// The hint for when it cannot sign in.
    pub sign_in: &'static str,
    /// Arguments that exit 0 when it is signed in, and the variables that sign it in otherwise.
    pub signed_in: (&'static [&'static str], &'static [&'static str]),
    /// A variable whose key it bills, without a word, even when it has a subscription.
    pub billed_key: Option<&'static str>,
    pub reports_cost: bool,
    pub reports_quota: bool,
    /// What a person types before a session's id, to open it.
    pub takeover: &'static str,
    /// Finds a file of its own that has more events of a session.
    pub(super) own_record: Option<fn(&str) -> Option<PathBuf>>,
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
    /// The person's checkout, when `root` is in a worktree.
    pub checkout: Option<Checkout>,
    pub model: Option<&'a str>,
    pub effort: Option<&'a str>,
    /// The session to go on with.
    pub session: Option<&'a str>,
    /// It is offered only what coding needs.
    pub is_lean: bool,
    /// The US dollars that are left.
    pub budget: Option<f64>,
    pub timeout: Duration,
    /// A path at which the adapter may ask for a file.
    pub scratch: &'a Path,
    /// The person's own arguments.
    pub extra: &'a [String],
}

impl Launch<'_> {
    /// Whether the person's own arguments have this flag or setting.
    pub(super) fn is_given(&self, name: &str) -> bool {
        self.extra.iter().any(|word| word.contains(name))
    }

    /// Whether the project or the person has subagents in one of these folders.
    pub(super) fn has_subagents(&self, folders: &[&str]) -> bool {
        let bases = self
            .root
            .ancestors()
            .map(Path::to_owned)
            .chain(files::home());
        let mut places = bases.flat_map(|base| folders.iter().map(move |name| base.join(name)));
        places.any(|place| !files::entries(&place).is_empty())
    }
}

#[derive(Debug, Default)]
pub struct Invocation {
    pub argv: Vec<String>,
    /// What must follow the model and the person's arguments.
    pub(super) ending: Vec<String>,
    /// The id that a new session is given, where the agent would tell its own only at the end.
    pub session: Option<String>,
    /// Cut short by INT, unlike TERM, it still says what it has spent.
    pub accounts_on_interrupt: bool,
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
