//! The journal's file: appending to it, and reading what others have appended.
//!
//! Folding a long journal takes too long for `status`, so the fold is saved beside it now and then.
//! That file is only a cache, and is used only if the journal still has the bytes that it ended on.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::event::{Entry, Event, VERSION};
use super::history::History;
use super::state::StateFolder;
use super::v1;
use crate::model::record::Record;
use crate::util::error::{Error, IoContext, Result};
use crate::util::files::{self, Encoding};
use crate::util::{clock, secrets, text};

/// What ends a line that its writer did not finish.
const TORN: &str = " torn\n";

/// Change the number whenever the fold changes, so that no older one is used.
const SAVED_FOLD: &str = "history-5.json";
const SAVED_EVERY_BYTES: u64 = 128 << 10;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Journal {
    #[serde(skip)]
    path: PathBuf,
    pub history: History,
    /// How many bytes the history has taken in.
    pub read: u64,
    /// Where the latest run begins.
    pub run_start: u64,
    /// How many lines since then cannot be read. A torn one is not among them: nobody acted on it.
    damaged: usize,
    /// Where the saved fold ends, and a hash of the bytes before that.
    saved_at: u64,
    saved_hash: u64,
}

impl Journal {
    pub fn open(state: &StateFolder) -> Result<Self> {
        let path = state.journal();
        let mut journal = Self::saved_fold(&path).unwrap_or_default();
        journal.path = path;
        journal.catch_up(|_| {})?;
        Ok(journal)
    }

    /// What to tell the person of damaged lines, if there are any.
    pub fn warning(&self) -> Option<String> {
        if self.damaged == 0 {
            return None;
        }
        Some(format!(
            "{} of {} cannot be read, so the latest run's history has gaps; the board and git are \
             not affected",
            text::count(self.damaged, "line"),
            files::shown(&self.path)
        ))
    }

    /// Takes in what has been written since the last call, showing each entry to `each`.
    pub fn catch_up(&mut self, mut each: impl FnMut(&Entry)) -> Result<()> {
        let size = self.path.metadata().map_or(0, |file| file.len());
        if size < self.read {
            // It was deleted, and begins again.
            self.read = 0;
            self.saved_at = 0;
        }

        let path = self.path.clone();
        self.read = scan(&path, self.read..size, |entry, offset| {
            let Some(entry) = entry else {
                self.damaged += 1;
                return;
            };
            each(&entry);
            if matches!(entry.event, Event::Run(_)) {
                self.run_start = offset;
                self.damaged = 0;
            }
            self.history.take(entry);
        })?;

        if self.read > self.saved_at + SAVED_EVERY_BYTES {
            self.save_fold();
        }
        Ok(())
    }

    /// Shows `each` the entries that were already taken in, from an offset on.
    pub fn replay(&self, from: u64, mut each: impl FnMut(Event)) -> Result<()> {
        scan(&self.path, from..self.read, |entry, _| {
            if let Some(entry) = entry {
                each(entry.event);
            }
        })?;
        Ok(())
    }

    /// The same for the finished cycles alone.
    pub fn cycles(&self, from: u64, mut each: impl FnMut(Record)) -> Result<()> {
        self.replay(from, |event| {
            if let Event::Cycle { record, .. } = event {
                each(*record);
            }
        })
    }

    /// Returns once the event is on disk.
    pub fn append(&mut self, event: Event) -> Result<()> {
        let entry = Entry {
            v: event.version(),
            at: clock::now(),
            event,
        };
        let line = serde_json::to_string(&entry).expect("an event is JSON") + "\n";
        let line = secrets::mask(line.into()).into_owned();
        append_line(&self.path, line).to("write", &self.path)?;
        self.catch_up(|_| {})
    }

    fn saved_fold(path: &Path) -> Option<Self> {
        let bytes = std::fs::read(path.with_file_name(SAVED_FOLD)).ok()?;
        let saved: Self = serde_json::from_slice(&bytes).ok()?;
        (hash_before(path, saved.read)? == saved.saved_hash).then_some(saved)
    }

    /// Failing to save costs only time.
    fn save_fold(&mut self) {
        self.saved_at = self.read;
        self.saved_hash = hash_before(&self.path, self.read).unwrap_or_default();
        let json = serde_json::to_string(self).expect("a history is JSON");
        let _ = files::write(&self.path.with_file_name(SAVED_FOLD), &json, Encoding::Utf8);
    }
}

fn hash_before(path: &Path, end: u64) -> Option<u64> {
    let mut bytes = [0; 4096];
    let start = end.checked_sub(bytes.len() as u64)?;
    File::open(path)
        .ok()?
        .read_exact_at(&mut bytes, start)
        .ok()?;
    Some(xxh3_64(&bytes))
}

fn append_line(path: &Path, mut line: String) -> io::Result<()> {
    std::fs::create_dir_all(files::folder_of(path))?;
    let mut file = File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(path)?;
    file.lock()?;

    // A torn line is spoilt for good, even if it lacks only its end: others have acted without it.
    if let Some(last) = file.metadata()?.len().checked_sub(1) {
        let mut byte = [0];
        file.read_exact_at(&mut byte, last)?;
        if byte != *b"\n" {
            line.insert_str(0, TORN);
        }
    }

    let written = file
        .write_all(line.as_bytes())
        .and_then(|()| file.sync_data());
    file.unlock().and(written)
}

/// Reads the whole lines in a range, and returns the offset after the last. A damaged line is
/// `None`.
fn scan(path: &Path, range: Range<u64>, mut each: impl FnMut(Option<Entry>, u64)) -> Result<u64> {
    if range.is_empty() {
        return Ok(range.start);
    }
    let mut file = BufReader::new(File::open(path).to("read", path)?);
    let mut offset = file.seek(SeekFrom::Start(range.start)).to("read", path)?;

    let mut line = Vec::new();
    while offset < range.end {
        line.clear();
        file.read_until(b'\n', &mut line).to("read", path)?;
        if !line.ends_with(b"\n") {
            break;
        }

        let json = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        match serde_json::from_slice::<Entry>(json) {
            Ok(entry) if entry.v < VERSION => each(Some(v1::completed(entry)), offset),
            Ok(entry) if entry.v == VERSION => each(Some(entry), offset),
            _ if is_from_later_version(json) => {
                let cause = format!("{} was written by a later ralphloop", path.display());
                return Err(Error::new(cause)
                    .hint("upgrade ralphloop, or delete that file, which loses only history"));
            }
            _ if json.ends_with(TORN.as_bytes()) || json.trim_ascii().is_empty() => {}
            _ => each(None, offset),
        }
        offset += line.len() as u64;
    }
    Ok(offset)
}

fn is_from_later_version(json: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Versioned {
        v: u32,
    }
    serde_json::from_slice::<Versioned>(json).is_ok_and(|line| line.v > VERSION)
}
