//! What is uncommitted in a work tree, with a fingerprint of each file, so that two moments can be compared.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Git;
use crate::util::error::Result;

/// Paths from the top of the work tree.
pub type Paths = BTreeSet<String>;

/// Larger files are known by their size and time.
pub const HASHED_BYTES: u64 = 4 << 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Snapshot {
    pub head: Option<String>,
    pub branch: Option<String>,
    /// Each path that differs from the head, with its fingerprint.
    pub files: BTreeMap<String, String>,
    /// Those of them that the head does not have.
    pub new: Paths,
    /// Those that the index does not have either.
    #[serde(skip)]
    pub untracked: Paths,
    #[serde(skip)]
    pub has_conflicts: bool,
}

impl Snapshot {
    pub fn has(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }
}

impl Git {
    /// Untracked files that are `passed_over` get no fingerprint, since there may be a whole build of them.
    pub fn snapshot(&self, passed_over: &Paths) -> Result<Snapshot> {
        let status = [
            "status",
            "--porcelain=v2",
            "-z",
            "--branch",
            "--no-ahead-behind",
            "-uall",
            "--no-renames",
        ];
        let mut snapshot = Snapshot::default();
        for entry in self.call(&status).paths()? {
            let path_after = |fields: usize| {
                entry
                    .splitn(fields + 1, ' ')
                    .last()
                    .unwrap_or_default()
                    .to_owned()
            };
            let path = match entry.split(' ').collect::<Vec<&str>>()[..] {
                ["#", "branch.oid", head] if head != "(initial)" => {
                    snapshot.head = Some(head.to_owned());
                    continue;
                }
                ["#", "branch.head", branch] if branch != "(detached)" => {
                    snapshot.branch = Some(branch.to_owned());
                    continue;
                }
                ["1", _, _, mode_in_head, ..] => {
                    snapshot
                        .new
                        .extend((mode_in_head == "000000").then(|| path_after(8)));
                    path_after(8)
                }
                ["u", ..] => {
                    snapshot.has_conflicts = true;
                    path_after(10)
                }
                ["?", ..] => {
                    let path = path_after(1);
                    snapshot.untracked.insert(path.clone());
                    if passed_over.contains(&path) {
                        continue;
                    }
                    snapshot
                        .new
                        .extend((!snapshot.has(&path)).then(|| path.clone()));
                    path
                }
                _ => continue,
            };
            snapshot.files.insert(path.clone(), self.fingerprint(&path));
        }
        Ok(snapshot)
    }

    /// The paths whose content is not what it was. Staging or committing a file does not change its content.
    pub fn differences(&self, before: &Snapshot, now: &Snapshot) -> Paths {
        let current = |path: &String| {
            now.files
                .get(path)
                .cloned()
                .unwrap_or_else(|| self.fingerprint(path))
        };
        let altered = before
            .files
            .iter()
            .filter(|(path, was)| current(path) != **was)
            .map(|(path, _)| path);
        altered
            .chain(now.files.keys().filter(|path| !before.has(path)))
            .cloned()
            .collect()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.top.join(OsString::from_vec(encode(name)))
    }

    pub fn fingerprint(&self, name: &str) -> String {
        let path = self.path(name);
        let Ok(file) = path.symlink_metadata() else {
            return "absent".to_owned();
        };
        let content = match file.file_type() {
            kind if kind.is_symlink() => std::fs::read_link(&path)
                .ok()
                .map(|target| target.into_os_string().into_vec()),
            kind if kind.is_file() && file.len() <= HASHED_BYTES => std::fs::read(&path).ok(),
            // A submodule or another repository is as its head is.
            kind if kind.is_dir() => Self::find(&path)
                .ok()
                .filter(|inner| inner.top == path)
                .and_then(|inner| inner.resolve("HEAD"))
                .map(Vec::from)
                .or(Some(Vec::new())),
            _ => None,
        };
        let content = content.unwrap_or_else(|| {
            format!("{} {} {}", file.len(), file.mtime(), file.mtime_nsec()).into()
        });
        format!(
            "{:016x}{}",
            xxh3_64(&content),
            if file.mode() & 0o100 == 0 { "" } else { "x" }
        )
    }
}

/// The last private-use characters stand for bytes that are not UTF-8, so that any file name survives the journal.
const BYTES: u32 = 0x10_ff00;

pub(super) fn decode(bytes: &[u8]) -> String {
    let escaped = |byte: &u8| char::from_u32(BYTES + u32::from(*byte));
    bytes
        .utf8_chunks()
        .flat_map(|chunk| {
            chunk
                .valid()
                .chars()
                .chain(chunk.invalid().iter().filter_map(escaped))
        })
        .collect()
}

pub(super) fn encode(name: &str) -> Vec<u8> {
    let bytes = |c: char| {
        u32::from(c)
            .checked_sub(BYTES)
            .map_or_else(|| c.to_string().into_bytes(), |byte| vec![byte as u8])
    };
    if name.is_ascii() {
        name.into()
    } else {
        name.chars().flat_map(bytes).collect()
    }
}
