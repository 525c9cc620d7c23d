//! Reads what version 1 wrote. Its journal is never rewritten.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use super::event::{Entry, Event};
use super::state::StateFolder;
use crate::git::{CommitId, Paths, TreeId};
use crate::model::Slot;
use crate::model::stop::StopReason;
use crate::util::error::{IoContext, Result};
use crate::util::json;

/// By path, a hash of a file's content. See [`fingerprint`].
pub type Fingerprints = BTreeMap<String, String>;

/// Version 1 told why it stopped in a sentence alone, which began with any task's id.
pub(super) fn completed(mut entry: Entry) -> Entry {
    if let Event::Stop(stop) = &mut entry.event {
        let (first_word, rest) = stop.reason.split_once(' ').unwrap_or_default();
        stop.task = Some(first_word.to_owned());
        if rest.starts_with("is blocked: ") {
            stop.kind = StopReason::TaskIsBlocked;
        } else if stop.reason.starts_with("nothing is startable") {
            stop.kind = StopReason::NothingIsStartable;
        }
    }
    entry
}

/// A task's unfinished work, as lists of paths.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Holding {
    pub paths: Paths,
    /// Those that held the person's changes too.
    pub mixed: Paths,
    /// The person's files that a worker moved, or stopped ignoring.
    pub exposed: Paths,
    /// What a worker committed that must not be.
    pub swept: Paths,
    /// Some of the work is in commits on top of `base`.
    pub committed: bool,
    pub base: Option<CommitId>,
    /// The files as they were last seen. There are none before the first attempt.
    #[serde(rename = "tree")]
    pub seen: Option<Seen>,
    /// Its branch holds all of it, and it was being laid out, or taken out.
    pub arriving: Option<TreeId>,
    pub leaving: bool,
    /// The file that holds all of this, when the line has only an excerpt.
    file: Option<String>,
    /// The tree that was being checked or committed.
    #[serde(skip)]
    pub candidate: Option<TreeId>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Seen {
    pub head: Option<CommitId>,
    pub branch: Option<String>,
    /// Each path that differed from the head.
    pub files: Fingerprints,
    pub ignored: Fingerprints,
}

/// What each slot holds, where it was version 1 that last said so.
pub fn holdings(state: &StateFolder) -> Result<BTreeMap<Slot, Holding>> {
    #[derive(Deserialize)]
    struct Line {
        v: u32,
        event: String,
        slot: Slot,
        holding: Option<Holding>,
        candidate: Option<TreeId>,
    }

    let journal = state.journal();
    let text = std::fs::read(&journal).to("read", &journal)?;
    let lines = text
        .split(|byte| *byte == b'\n')
        .filter_map(|line| serde_json::from_slice::<Line>(line).ok());
    let mut holdings = BTreeMap::new();
    for line in lines.filter(|line| line.event != "session") {
        match line.holding.filter(|_| line.v == 1) {
            Some(holding) => holdings.insert(
                line.slot,
                Holding {
                    candidate: line.candidate,
                    ..holding
                },
            ),
            None => holdings.remove(&line.slot),
        };
    }

    for holding in holdings.values_mut() {
        if let Some(name) = &holding.file {
            let path = state.file("work").join(name);
            let whole = std::fs::read(&path).and_then(|json| Ok(serde_json::from_slice(&json)?));
            *holding = Holding {
                candidate: holding.candidate.take(),
                ..whole.to("read", &path)?
            };
        }
    }
    Ok(holdings)
}

/// The files under `top` that checks or `setup` made, and that nobody has changed since.
pub fn byproducts(state: &StateFolder, top: &Path) -> Paths {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Byproducts {
        new: Paths,
        altered: Fingerprints,
        furnished: Fingerprints,
    }

    let Byproducts {
        mut new,
        mut altered,
        furnished,
    } = json::load_or_default(&state.file("byproducts.json"));
    altered.retain(|path, then| fingerprint(&top.join(path)) == *then);
    new.extend(altered.into_keys().chain(furnished.into_keys()));
    new
}

pub fn fingerprint(path: &Path) -> String {
    const HASHED_BYTES: u64 = 4 << 20;
    let Ok(file) = path.symlink_metadata() else {
        return "absent".to_owned();
    };
    let content = match std::fs::read_link(path) {
        Ok(target) => Some(target.into_os_string().into_vec()),
        Err(_) if file.is_file() && file.len() <= HASHED_BYTES => std::fs::read(path).ok(),
        Err(_) => None,
    };

    let by_time = || format!("{} {} {}", file.len(), file.mtime(), file.mtime_nsec()).into();
    let executable = if file.mode() & 0o100 == 0 { "" } else { "x" };
    format!(
        "{:016x}{executable}",
        xxh3_64(&content.unwrap_or_else(by_time))
    )
}
