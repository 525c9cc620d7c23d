//! The append-only journal. The loop and the commands that steer it all write here, and read what the others wrote.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::event::{Entry, Event, Record, VERSION};
use super::history::History;
use crate::state::StateFolder;
use crate::ui::console;
use crate::util::error::{Error, IoContext, Result};
use crate::util::{clock, files, text};

/// What ends a line that its writer did not finish.
const TORN: &str = " torn\n";

#[derive(Debug)]
pub struct Journal {
    path: PathBuf,
    /// How many bytes of it [`Self::history`] has taken in.
    pub read: u64,
    /// Where the latest run begins.
    pub run_start: u64,
    pub history: History,
    /// How many lines since then cannot be read. One that a crash tore is not among them: nobody acted on it.
    damaged: usize,
}

impl Journal {
    pub fn open(state: &StateFolder) -> Result<Self> {
        let path = state.file("journal.jsonl");
        let mut journal = Self {
            path,
            read: 0,
            run_start: 0,
            history: History::default(),
            damaged: 0,
        };
        journal.catch_up(|_| {})?;
        if journal.damaged > 0 {
            console::warn(&format!(
                "{} of {} cannot be read, so the latest run's history has gaps; the board and git are not affected",
                text::count(journal.damaged, "line"),
                files::shown(&journal.path)
            ));
        }
        Ok(journal)
    }

    /// Takes in what has been written since the last call, showing each entry to `each`.
    pub fn catch_up(&mut self, mut each: impl FnMut(&Entry)) -> Result<()> {
        let size = self.path.metadata().map_or(0, |file| file.len());
        // A journal that was deleted begins again.
        let (path, from) = (
            self.path.clone(),
            if size < self.read { 0 } else { self.read },
        );
        self.read = scan(&path, from..size, |entry, offset| {
            let Some(entry) = entry else {
                return self.damaged += 1;
            };
            each(&entry);
            if matches!(entry.event, Event::Run(_)) {
                (self.run_start, self.damaged) = (offset, 0);
            }
            self.history.take(entry);
        })?;
        Ok(())
    }

    /// Shows `each` the entries that were already taken in, from an offset on.
    pub fn replay(&self, from: u64, mut each: impl FnMut(Entry)) -> Result<()> {
        scan(&self.path, from..self.read, |entry, _| {
            entry.into_iter().for_each(&mut each)
        })
        .map(drop)
    }

    /// The same for the finished cycles alone: those of `every` run, or of the latest.
    pub fn cycles(&self, every: bool, mut each: impl FnMut(Record)) -> Result<()> {
        self.replay(if every { 0 } else { self.run_start }, |entry| {
            if let Event::Cycle { record, .. } = entry.event {
                each(*record);
            }
        })
    }

    /// Returns once the event is on disk.
    pub fn append(&mut self, event: Event) -> Result<()> {
        let mut line = serde_json::to_string(&Entry {
            v: VERSION,
            at: clock::now(),
            event,
        })
        .expect("an event is JSON")
            + "\n";
        let mut write = || -> io::Result<()> {
            std::fs::create_dir_all(files::folder_of(&self.path))?;
            let mut file = File::options()
                .read(true)
                .append(true)
                .create(true)
                .open(&self.path)?;
            file.lock()?;
            let mut last = [b'\n'];
            let size = file.metadata()?.len();
            // A torn line is spoilt for good, even one that lacks only its line end: others have acted without it.
            if size > 0 && file.read_exact_at(&mut last, size - 1).is_ok() && last != *b"\n" {
                line.insert_str(0, TORN);
            }
            let written = file
                .write_all(line.as_bytes())
                .and_then(|()| file.sync_data());
            file.unlock().and(written)
        };
        write().to("write", &self.path)?;
        self.catch_up(|_| {})
    }
}

/// Reads the whole lines in a range, and returns the offset after the last. A damaged line is `None`.
fn scan(
    path: &std::path::Path,
    range: std::ops::Range<u64>,
    mut each: impl FnMut(Option<Entry>, u64),
) -> Result<u64> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        v: u32,
    }
    if range.is_empty() {
        return Ok(range.start);
    }
    let mut file = BufReader::new(File::open(path).to("read", path)?);
    let (mut offset, mut line) = (
        file.seek(SeekFrom::Start(range.start)).to("read", path)?,
        Vec::new(),
    );
    while offset < range.end
        && file.read_until(b'\n', &mut line).to("read", path)? > 0
        && line.ends_with(b"\n")
    {
        let json = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        match serde_json::from_slice::<Entry>(json) {
            Ok(entry) if entry.v <= VERSION => each(Some(entry), offset),
            _ if serde_json::from_slice::<Versioned>(json).is_ok_and(|line| line.v > VERSION) => {
                return Err(Error::new(format!(
                    "{} was written by a later ralphloop",
                    path.display()
                ))
                .hint("upgrade ralphloop, or delete that file, which loses only history"));
            }
            _ if json.ends_with(TORN.as_bytes()) || json.trim_ascii().is_empty() => {}
            _ => each(None, offset),
        }
        offset += line.len() as u64;
        line.clear();
    }
    Ok(offset)
}
