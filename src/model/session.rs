//! A worker's conversation, and whether it can go on.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agent::Format;
use crate::agent::Tokens;
use crate::util::{clock, text};

/// After this long the service has dropped its cache, and the whole history would be paid for anew.
const WARM_FOR: Duration = Duration::from_hours(1);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Session {
    pub agent: String,
    pub model: Option<String>,
    /// Where it worked. Its history is full of that path.
    pub folder: String,
    /// Absent if the agent cannot go on with it.
    pub id: Option<String>,
    #[schemars(with = "String")]
    pub used_at: Timestamp,
    /// What it has spent from its very start, all of which has been counted.
    pub cost: Option<f64>,
    pub tokens: Option<Tokens>,
    /// Hashes of the task's text and of the notes that it has been given.
    pub told: Vec<u64>,
    /// The latest that hold its events, and how those are read.
    pub transcripts: Vec<String>,
    pub format: String,
    /// Its attempt has failed, and a retry begins with a clear head.
    pub is_spent: bool,
}

impl Session {
    /// Its id, if the worker that `fresh` describes can go on with it.
    pub fn id_for(&self, fresh: &Self) -> Option<&str> {
        let is_same_worker =
            self.agent == fresh.agent && self.model == fresh.model && self.folder == fresh.folder;
        let can_go_on = is_same_worker && self.is_warm(fresh.used_at);
        self.id.as_deref().filter(|_| can_go_on)
    }

    pub fn is_warm(&self, now: Timestamp) -> bool {
        self.id.is_some() && !self.is_spent && now < clock::after(self.used_at, WARM_FOR)
    }

    /// The command that opens it for the person. An agent works in whichever folder it is started in.
    pub fn takeover(&self) -> Option<String> {
        let adapter = Format::named(&self.format).adapter()?;
        let folder = text::quoted(&self.folder);
        Some(format!(
            "cd {folder} && {}{}",
            adapter.takeover,
            self.id.as_ref()?
        ))
    }

    /// Notes that it is told this, and says whether that is news.
    pub fn tell(&mut self, words: &str) -> bool {
        let is_news = !self.knows(words);
        if is_news {
            self.told.push(hash(words));
        }
        is_news
    }

    pub fn knows(&self, words: &str) -> bool {
        self.told.contains(&hash(words))
    }
}

/// Short enough for every reader of JSON to hold exactly.
fn hash(words: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(words.as_bytes()) >> 12
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_warm_session_of_the_same_worker_goes_on() {
        type Change = fn(&mut Session);

        let changes: [(Change, i64, bool); 7] = [
            (|_| {}, 3599, true),
            (|_| {}, 3600, false),
            (|session| session.id = None, 0, false),
            (|session| session.is_spent = true, 0, false),
            (|session| session.agent = "other".into(), 0, false),
            (|session| session.model = Some("big".into()), 0, false),
            (|session| session.folder = "/other".into(), 0, false),
        ];
        for (change, age, expected) in changes {
            let mut session = Session {
                id: Some("s".into()),
                ..Session::default()
            };
            change(&mut session);
            let fresh = Session {
                used_at: Timestamp::from_second(age).unwrap(),
                ..Session::default()
            };
            assert_eq!(session.id_for(&fresh).is_some(), expected, "{session:?}");
        }
    }
}
