//! A work tree's real index, and indexes of our own.
//!
//! Trees are built in an index of our own, so that nothing which the person has staged can slip in.
//! Paths go to `git update-index` as a list. As pathspecs they would each be matched against every
//! file, which takes minutes for a large change.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::Git;
use super::call::Call;
use super::names::{Paths, TreeId};
use super::objects::Entry;
use crate::util::error::{IoContext, Result};
use crate::util::{copy, files};

/// A checkout runs hooks and filters, which may download.
pub(super) const CHECKOUT_PATIENCE: std::time::Duration = std::time::Duration::from_mins(20);

const PREFIX: &str = "ralphloop-index-";

/// More new files than this are written in packs, rather than as a file each.
const MANY_FILES: usize = 1000;

/// This many fit on a command line, which spares a call.
const FEW_ENTRIES: usize = 20;

/// git compares each file that it adds to a pack with all those before it.
const FILES_IN_A_PACK: usize = 5000;

/// The paths of an index, and the flags that it has on them.
#[derive(Debug, Clone, Default)]
pub struct Listing {
    pub all: Paths,
    pub skip_worktree: Paths,
    pub assume_unchanged: Paths,
    pub unmerged: Paths,
}

impl Listing {
    fn of(call: Call<'_>) -> Result<Self> {
        let mut listing = Self::default();
        for record in call.records()? {
            let Some((tag, path)) = record.split_at_checked(2) else {
                continue;
            };
            if matches!(tag, "S " | "s ") {
                listing.skip_worktree.insert(path.to_owned());
            }
            if matches!(tag, "h " | "s ") {
                listing.assume_unchanged.insert(path.to_owned());
            }
            if tag == "M " {
                listing.unmerged.insert(path.to_owned());
            }
            listing.all.insert(path.to_owned());
        }
        Ok(listing)
    }

    /// Drops the flag from files that are not on disk, as a sparse checkout leaves them.
    pub fn without_sparse_files(mut self, git: &Git) -> Self {
        self.skip_worktree.retain(|path| git.has_on_disk(path));
        self
    }

    /// The files that git is told not to look at.
    pub fn hidden(&self) -> Paths {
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
    path: PathBuf,
}

impl Drop for OwnIndex {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl OwnIndex {
    pub fn empty(git: &Git) -> Self {
        Self::empty_in(git, &git.dir)
    }

    pub fn empty_in(git: &Git, folder: &Path) -> Self {
        Self {
            git: git.clone(),
            path: folder.join(format!("{PREFIX}{:016x}", fastrand::u64(..))),
        }
    }

    /// Makes it a copy of the real index, without the flags of `listing`. A copy knows the files'
    /// times, so git need not read every file again.
    pub fn copy_real_index(&self, listing: &Listing) -> Result<()> {
        copy_index(&self.git.index_path(), &self.path)?;
        for (flag, paths) in listing.by_flag() {
            let clear = format!("--no-{flag}");
            update(self.call(&["update-index", &clear, "-z", "--stdin"]), paths)?;
        }
        Ok(())
    }

    /// Makes the real index a copy of this one.
    pub fn replace_real_index(&self) -> Result<()> {
        copy_index(&self.path, &self.git.index_path())
    }

    pub fn duplicate(&self) -> Result<Self> {
        let copy = Self::empty(&self.git);
        copy_index(&self.path, &copy.path)?;
        Ok(copy)
    }

    /// The path is relative where it can be, as git gives it to hooks itself. A hook's test that
    /// works in a repository of its own then does not write to this index.
    pub(super) fn call(&self, args: &[&str]) -> Call<'_> {
        let path = self.path.strip_prefix(&self.git.top).unwrap_or(&self.path);
        self.git.call(args).env("GIT_INDEX_FILE", path)
    }

    pub fn listing(&self) -> Result<Listing> {
        Listing::of(self.call(&LIST))
    }

    /// The mode, blob and path of each file that has one of these names, at any depth.
    pub fn describe_files_named(&self, names: &[&str]) -> Result<String> {
        let patterns: Vec<String> = names
            .iter()
            .map(|name| format!(":(glob)**/{name}"))
            .collect();
        let mut args = vec!["ls-files", "--stage", "--"];
        args.extend(patterns.iter().map(String::as_str));
        self.call(&args).text()
    }

    /// The folders, each with its closing slash, that hold no file of this index and are not
    /// ignored.
    pub fn untracked_folders(&self) -> Result<Vec<String>> {
        let list = [
            "ls-files",
            "--others",
            "--directory",
            "--exclude-standard",
            "-z",
        ];
        let mut folders = self.call(&list).records()?;
        folders.retain(|entry| entry.ends_with('/'));
        Ok(folders)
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

    /// Writes these of its files to the work tree, over whatever is there.
    pub fn check_out<'p>(&self, paths: impl IntoIterator<Item = &'p String>) -> Result<()> {
        let write = ["checkout-index", "--force", "--index", "-z", "--stdin"];
        update(self.call(&write), paths)
    }

    /// Makes it and the work tree hold a tree or commit. Only the files that differ are written.
    pub fn reset_with_files(&self, tree: &str) -> Result<()> {
        let reset = [
            "read-tree",
            "--reset",
            "-u",
            "--no-recurse-submodules",
            tree,
        ];
        self.call(&reset).within(CHECKOUT_PATIENCE).done()
    }
}

fn copy_index(from: &Path, to: &Path) -> Result<()> {
    let Ok(mut original) = File::open(from) else {
        return Ok(());
    };
    let mut copy = || -> std::io::Result<()> {
        let mut file = File::create(to)?;
        std::io::copy(&mut original, &mut file)?;
        // git distrusts files that are as new as the index, so the time is part of it.
        file.set_modified(original.metadata()?.modified()?)
    };
    copy().to("write", to)
}

const LIST: [&str; 3] = ["ls-files", "-v", "-z"];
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
    /// What the work tree has at each of `paths`. Their content is stored.
    pub fn entries_on_disk(&self, paths: &Paths) -> Result<Vec<Entry>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let index = OwnIndex::empty(self);
        index.add(&Vec::from_iter(
            paths.iter().filter(|path| self.is_committable(path)),
        ))?;
        self.entries(Some(&index.write_tree()?), paths)
    }

    /// A tree or commit with these `entries` changed.
    pub fn tree_with(&self, tree: Option<&str>, entries: &[Entry]) -> Result<TreeId> {
        let index = OwnIndex::empty(self);
        index.reset(tree)?;
        index.set(entries)?;
        index.write_tree()
    }

    pub fn index_path(&self) -> PathBuf {
        self.dir.join("index")
    }

    pub fn listing(&self) -> Result<Listing> {
        Listing::of(self.call(&LIST))
    }

    /// Puts entries in the real index. No file changes, and a hidden one stays hidden.
    pub fn stage(&self, entries: &[Entry]) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let hidden = self.listing()?;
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

    pub fn empty_untracked_folders(&self) -> Result<Vec<String>> {
        let list = [
            "ls-files",
            "-z",
            "--others",
            "--directory",
            "--exclude-standard",
        ];
        let mut folders = self.call(&list).records()?;
        folders.retain(|name| {
            name.ends_with('/') && crate::util::files::entries(&self.path(name)).is_empty()
        });
        Ok(folders)
    }

    /// Tells git not to look at these tracked files.
    pub fn hide(&self, paths: &Paths) -> Result<()> {
        let hide = ["update-index", "--skip-worktree", "-z", "--stdin"];
        update(self.call(&hide), paths)
    }

    /// The untracked files that a file of patterns matches, as in `.gitignore`.
    pub fn untracked_matching(&self, patterns: &Path) -> Result<Vec<String>> {
        let patterns = format!("--exclude-from={}", patterns.display());
        self.call(&["ls-files", "--others", "--ignored", "-z", &patterns])
            .records()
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
}

/// Removes the indexes that a killed monitor left in a folder. No git of its own may be running.
pub fn sweep_own_indexes(folder: &Path) {
    for path in crate::util::files::entries(folder) {
        if files::name_of(&path).starts_with(PREFIX) {
            let _ = copy::remove_path(&path);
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
