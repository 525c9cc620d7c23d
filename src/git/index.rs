//! The person's index, and indexes of our own.
//!
//! Trees are built in an index of our own, so that nothing which the person has staged can slip in.
//! Paths go to `git update-index` as a list. As pathspecs they would each be matched against every
//! file, which takes minutes for a large change.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::Git;
use super::call::Call;
use super::names::{Paths, TreeId};
use super::objects::Entry;
use crate::util::error::{IoContext, Result};
use crate::util::files;

const FOLDER_PREFIX: &str = "ralphloop-index-";

/// More new files than this are written in packs, rather than as a file each.
const MANY_FILES: usize = 1000;

/// This many fit on a command line, which spares a call.
const FEW_ENTRIES: usize = 20;

/// git compares each file that it adds to a pack with all those before it.
const FILES_IN_A_PACK: usize = 5000;

/// The files that the index tells git not to look at.
#[derive(Debug, Clone, Default)]
pub struct Hidden {
    skip_worktree: Paths,
    assume_unchanged: Paths,
}

impl Hidden {
    /// Without those that are not on disk, as a sparse checkout leaves them.
    pub fn on_disk(&self, git: &Git) -> Self {
        let exists = |path: &&String| git.path(path).symlink_metadata().is_ok();
        Self {
            skip_worktree: self.skip_worktree.iter().filter(exists).cloned().collect(),
            assume_unchanged: self.assume_unchanged.clone(),
        }
    }

    pub fn paths(&self) -> Paths {
        &self.skip_worktree | &self.assume_unchanged
    }

    fn by_flag(&self) -> [(&'static str, &Paths); 2] {
        [
            ("skip-worktree", &self.skip_worktree),
            ("assume-unchanged", &self.assume_unchanged),
        ]
    }
}

/// An index that only we use. It is gone once this value is.
#[derive(Debug)]
pub struct OwnIndex {
    git: Git,
    folder: TempDir,
}

impl OwnIndex {
    pub fn empty(git: &Git) -> Result<Self> {
        let folder = TempDir::with_prefix_in(FOLDER_PREFIX, &git.dir).to("write in", &git.dir)?;
        Ok(Self {
            git: git.clone(),
            folder,
        })
    }

    /// A copy of the person's in which nothing is hidden. A copy knows the files' times, so git
    /// need not read every file again.
    pub fn copy(git: &Git, hidden: &Hidden) -> Result<Self> {
        let index = Self::empty(git)?;
        let source = git.dir.join("index");
        if let Ok(mut original) = File::open(&source) {
            let mut copy = || -> std::io::Result<()> {
                let mut file = File::create(index.path())?;
                std::io::copy(&mut original, &mut file)?;
                // git distrusts files that are as new as the index, so the time is part of it.
                file.set_modified(original.metadata()?.modified()?)
            };
            copy().to("write", index.path())?;
        }

        for (flag, paths) in hidden.by_flag() {
            let clear = format!("--no-{flag}");
            update(
                index.call(&["update-index", &clear, "-z", "--stdin"]),
                paths,
            )?;
        }
        Ok(index)
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("index")
    }

    pub(super) fn call(&self, args: &[&str]) -> Call<'_> {
        self.git.call(args).env("GIT_INDEX_FILE", self.path())
    }

    /// Makes it hold a tree or commit, or nothing.
    pub fn reset(&self, tree: Option<&str>) -> Result<()> {
        match tree {
            Some(tree) => self.call(&["read-tree", "--reset", tree]).done(),
            None => self.call(&["read-tree", "--empty"]).done(),
        }
    }

    pub fn remove(&self, paths: &[&String]) -> Result<()> {
        let remove = ["update-index", "--force-remove", "-z", "--stdin"];
        update(self.call(&remove), paths)
    }

    /// Takes these files as they are on disk, ignored or not.
    pub fn add(&self, paths: &[&String]) -> Result<()> {
        if paths.len() <= MANY_FILES {
            return update(self.call(&ADD_FILES), paths);
        }

        let packing = [&["-c", "core.bigFileThreshold=1"], &ADD_FILES[..]].concat();
        for paths in paths.chunks(FILES_IN_A_PACK) {
            // Without this, most of the time goes on handing zlib's memory to the kernel and back.
            let call = self.call(&packing).env("MALLOC_TOP_PAD_", "1048576");
            update(call, paths)?;
        }
        Ok(())
    }

    pub fn make_executable(&self, paths: &[&String]) -> Result<()> {
        update(
            self.call(&["update-index", "--chmod=+x", "-z", "--stdin"]),
            paths,
        )
    }

    pub fn set(&self, entries: &[Entry]) -> Result<()> {
        update(self.call(&SET_ENTRIES), lines(entries))
    }

    pub fn write_tree(&self) -> Result<TreeId> {
        self.call(&["write-tree"]).text().map(TreeId)
    }

    /// Writes every file that it holds to the work tree, over whatever is there.
    pub fn check_out(&self) -> Result<()> {
        self.call(&["checkout-index", "--all", "--force"]).done()
    }

    /// The same, below another folder.
    pub fn check_out_in(&self, folder: &Path) -> Result<()> {
        let folder = super::names::decode(folder.as_os_str().as_encoded_bytes());
        let prefix = format!("--prefix={folder}/");
        self.call(&["checkout-index", "--all", "--force", &prefix])
            .done()
    }
}

const ADD_FILES: [&str; 6] = [
    "update-index",
    "--add",
    "--remove",
    "--replace",
    "-z",
    "--stdin",
];
const SET_ENTRIES: [&str; 3] = ["update-index", "-z", "--index-info"];

impl Git {
    pub fn hidden(&self) -> Result<Hidden> {
        let mut hidden = Hidden::default();
        let listing = self.call(&["ls-files", "-v", "-z"]).bytes()?;
        for record in super::names::decode(&listing).split('\0') {
            let Some((tag, path)) = record.split_at_checked(2) else {
                continue;
            };
            if matches!(tag, "S " | "s ") {
                hidden.skip_worktree.insert(path.to_owned());
            }
            if matches!(tag, "h " | "s ") {
                hidden.assume_unchanged.insert(path.to_owned());
            }
        }
        Ok(hidden)
    }

    /// Puts entries in the person's index. No file changes, and what was `hidden` stays so.
    pub fn stage(&self, entries: &[Entry], hidden: &Hidden) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        self.set_and_refresh(entries)?;

        for (flag, paths) in hidden.by_flag() {
            let present = entries.iter().filter(|entry| !entry.is_absent());
            let again = present
                .map(|entry| &entry.path)
                .filter(|path| paths.contains(*path));
            update(
                self.call(&["update-index", &format!("--{flag}"), "-z", "--stdin"]),
                again,
            )?;
        }
        Ok(())
    }

    /// Until git has seen the files again, its plumbing takes them all for changed.
    fn set_and_refresh(&self, entries: &[Entry]) -> Result<()> {
        const REFRESH: [&str; 3] = ["-q", "--unmerged", "--refresh"];

        if entries.len() <= FEW_ENTRIES && !entries.iter().any(Entry::is_absent) {
            let words: Vec<String> = entries.iter().map(Entry::word).collect();
            let mut args = vec!["update-index", "--add", "--replace"];
            args.extend(words.iter().flat_map(|word| ["--cacheinfo", word]));
            args.extend(REFRESH);

            // With -q, git does not say that it met a lock. The longer way waits for one.
            if self.call(&args).output()?.ending.succeeded() {
                return Ok(());
            }
        }

        update(self.call(&SET_ENTRIES), lines(entries))?;
        self.call(&[&["update-index"], &REFRESH[..]].concat())
            .output()?;
        Ok(())
    }

    /// Makes `git status` list these although they are ignored. Nothing is staged by it.
    pub fn reveal(&self, paths: &Paths) -> Result<()> {
        let add = [
            "--literal-pathspecs",
            "add",
            "--force",
            "--sparse",
            "--intent-to-add",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        ];
        update(self.call(&add), paths)
    }

    /// Which of these paths the ignore rules match, tracked or not.
    pub fn ignored_among<'p>(&self, paths: impl IntoIterator<Item = &'p String>) -> Result<Paths> {
        let paths: Vec<String> = paths.into_iter().map(|path| format!("./{path}")).collect();
        if paths.is_empty() {
            return Ok(Paths::new());
        }

        let check = self.call(&["check-ignore", "--no-index", "-z", "--stdin"]);
        let ignored = super::call::split(&check.feed(paths).output()?.stdout);
        Ok(ignored.iter().map(|path| path[2..].to_owned()).collect())
    }

    /// Whether any tracked file's path is of some kind.
    pub fn has_file(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        let paths = self.call(&["ls-files", "-z"]).records().unwrap_or_default();
        paths.iter().any(|path| is_wanted(path))
    }

    /// Whether Git LFS stores this path.
    pub fn is_in_lfs(&self, path: &str) -> Result<bool> {
        let check = self.call(&["check-attr", "-z", "--stdin", "filter"]);
        let answer = check.feed([path]).records()?;
        Ok(answer.last().is_some_and(|filter| filter == "lfs"))
    }

    /// Removes the indexes that a killed monitor left. No git of its own may still be running.
    pub fn sweep_own_indexes(&self) {
        for path in files::entries(&self.dir) {
            if files::name_of(&path).starts_with(FOLDER_PREFIX) {
                let _ = fs::remove_dir_all(path);
            }
        }
    }
}

/// Removals come first, so that a file can take the place of a folder, and the reverse.
fn lines(entries: &[Entry]) -> impl Iterator<Item = String> {
    let absent = entries.iter().filter(|entry| entry.is_absent());
    let present = entries.iter().filter(|entry| !entry.is_absent());
    absent.chain(present).map(Entry::line)
}

/// Makes the call with these on its stdin. With none, there is nothing to do.
fn update(call: Call<'_>, records: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
    let mut records = records.into_iter().peekable();
    if records.peek().is_none() {
        return Ok(());
    }
    call.feed(records).done()
}
