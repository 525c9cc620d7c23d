//! What each of many commits changed, from a fixed number of git calls.

use std::collections::{BTreeMap, BTreeSet};

use super::Git;
use super::call::{Call, split};
use crate::util::error::Result;

#[derive(Debug)]
pub struct FileStat {
    pub path: String,
    pub insertions: usize,
    pub deletions: usize,
    pub is_deleted: bool,
}

/// Commits, each with what it is compared to where that is not its parent.
pub struct Commits<'a> {
    git: &'a Git,
    lines: Vec<String>,
    /// The pathspec of a file that git is not to read.
    exclusion: Option<String>,
}

fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl<'a> Commits<'a> {
    /// Leaves out those that are gone, as after a rebase. The `unread` file is never compared.
    pub fn of(git: &'a Git, pairs: &[(&str, Option<&str>)], unread: Option<&str>) -> Result<Self> {
        let ids: Vec<&str> = pairs
            .iter()
            .flat_map(|(commit, base)| base.iter().chain([commit]))
            .copied()
            .collect();
        let found = git
            .call(&["cat-file", "--batch-check=%(objectname)"])
            .feed_lines(&ids)
            .text()?;
        let found: BTreeSet<&str> = found.lines().collect();

        let mut lines = Vec::new();
        for (commit, base) in pairs.iter().filter(|(commit, _)| found.contains(commit)) {
            match base.filter(|base| found.contains(base)) {
                Some(base) => lines.push(format!("{commit} {base}")),
                None => lines.push((*commit).to_owned()),
            }
        }
        Ok(Self {
            git,
            lines,
            exclusion: unread.map(|path| format!(":(exclude,literal){path}")),
        })
    }

    fn diff(&self, settings: &[&str], options: &[&str]) -> Call<'a> {
        let command = ["diff-tree", "--stdin", "-r", "-M", "--root"];
        let mut args = [settings, &command, options, &["--"]].concat();
        args.extend(self.exclusion.as_deref());
        let lines: Vec<&str> = self.lines.iter().map(String::as_str).collect();
        self.git.call(&args).feed_lines(&lines)
    }

    /// By commit.
    pub fn files(&self) -> Result<BTreeMap<String, Vec<FileStat>>> {
        let output = self.diff(&[], &["--raw", "--numstat", "-z"]).bytes()?;
        let mut records = split(&output).into_iter();
        let mut files: BTreeMap<String, Vec<FileStat>> = BTreeMap::new();
        let mut commit = String::new();
        let mut deleted = BTreeSet::new();

        while let Some(record) = records.next() {
            if is_commit_id(&record) {
                commit = record;
                deleted.clear();
                continue;
            }
            // The raw records come first. Each ends in a status, and a renamed file has two names.
            if record.starts_with(':') {
                let path = records.nth(usize::from(record.contains(" R")));
                deleted.extend(path.filter(|_| record.ends_with(" D")));
                continue;
            }

            let mut fields = record.splitn(3, '\t');
            // A binary file has dashes for counts.
            let mut count = || fields.next().and_then(|n| n.parse().ok()).unwrap_or(0);
            let insertions = count();
            let deletions = count();

            // The two names of a renamed file follow as records of their own.
            let path = match fields.next().unwrap_or_default() {
                "" => records.nth(1).unwrap_or_default(),
                path => path.to_owned(),
            };
            files.entry(commit.clone()).or_default().push(FileStat {
                is_deleted: deleted.contains(&path),
                path,
                insertions,
                deletions,
            });
        }
        Ok(files)
    }

    /// Shows `each` the commit, the file and the text of every added or removed line, with its sign.
    /// Only files are read in which such a line matches `pattern`, in either case.
    pub fn changed_lines(
        &self,
        pattern: &str,
        mut each: impl FnMut(&str, &str, &str),
    ) -> Result<()> {
        let settings = [
            "-c",
            "core.quotePath=false",
            "-c",
            "core.bigFileThreshold=2m",
        ];
        let (mut commit, mut path) = (String::new(), String::new());
        let mut is_in_hunk = false;
        let mut unread = Vec::new();

        self.diff(&settings, &["--patch", "-U0", "-i", "-G", pattern])
            .stream(|bytes| {
                unread.extend(bytes);
                let whole = memchr::memrchr(b'\n', &unread).map_or(0, |end| end + 1);
                for line in String::from_utf8_lossy(unread.drain(..whole).as_slice()).lines() {
                    match line.as_bytes().first() {
                        Some(b'+' | b'-') if is_in_hunk => each(&commit, &path, line),
                        Some(b'@' | b'\\') => is_in_hunk = true,
                        _ if is_commit_id(line) => commit = line.to_owned(),
                        _ => {
                            is_in_hunk = false;
                            if let Some(name) = line.strip_prefix("+++ b/") {
                                path = name.trim_end_matches('\t').to_owned();
                            }
                        }
                    }
                }
                false
            })
    }
}
