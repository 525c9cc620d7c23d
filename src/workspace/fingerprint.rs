//! Tells whether a file has changed. Fingerprints are in users' journals, so their form is fixed.

use std::fs::Metadata;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::git::Git;
use crate::model::snapshot::ABSENT;
use crate::util::sync::lock;

/// Larger files are known by their size and time.
pub const HASHED_BYTES: u64 = 4 << 20;

/// What the file system changes whenever a file is written.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    changed: Duration,
}

impl Stamp {
    pub fn at(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().map(|file| Self::of(&file))
    }

    fn of(file: &Metadata) -> Self {
        Self {
            inode: file.ino(),
            size: file.len(),
            changed: Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32),
        }
    }

    /// A file that is written twice within one tick of its file system's clock keeps its stamp.
    fn is_settled(&self) -> bool {
        let tick = match self.changed.subsec_nanos() {
            0 => Duration::from_secs(2),
            _ => Duration::from_millis(20),
        };
        SystemTime::UNIX_EPOCH + self.changed + tick < SystemTime::now()
    }
}

/// Remembers fingerprints, so that the person's untouched files are read once in a run.
#[derive(Debug, Default)]
pub struct Fingerprinter(Mutex<HashMap<String, (Stamp, String)>>);

impl Fingerprinter {
    pub fn of(&self, git: &Git, name: &str) -> String {
        let path = git.path(name);
        let Ok(file) = path.symlink_metadata() else {
            return ABSENT.to_owned();
        };

        let stamp = Stamp::of(&file);
        if let Some((known, fingerprint)) = lock(&self.0).get(name)
            && *known == stamp
        {
            return fingerprint.clone();
        }

        let can_be_remembered = !file.is_dir() && stamp.is_settled();
        let fingerprint = read(&path, &file);
        if can_be_remembered {
            lock(&self.0).insert(name.to_owned(), (stamp, fingerprint.clone()));
        }
        fingerprint
    }
}

fn read(path: &Path, file: &Metadata) -> String {
    let content = if file.is_symlink() {
        let target = std::fs::read_link(path).ok();
        target.map(|target| target.into_os_string().into_vec())
    } else if file.is_dir() {
        // A submodule or another repository is as its head is.
        let head = Git::at(path).and_then(|inner| inner.resolve("HEAD").ok()?);
        Some(
            head.map(|head| head.as_bytes().to_vec())
                .unwrap_or_default(),
        )
    } else if file.is_file() && file.len() <= HASHED_BYTES {
        std::fs::read(path).ok()
    } else {
        None
    };

    let by_time = || format!("{} {} {}", file.len(), file.mtime(), file.mtime_nsec()).into();
    let hash = xxh3_64(&content.unwrap_or_else(by_time));
    let executable = if file.mode() & 0o100 == 0 { "" } else { "x" };
    format!("{hash:016x}{executable}")
}
