//! The folder in git's directory where a work tree and board keep their journal, locks and frozen copies.
//!
//! It is found without running git, because `workboard edit` must not run anything.

use std::fs::{self, File};
use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::board::{Board, Change};
use crate::git::Git;
use crate::process::TICK;
use crate::util::error::{Error, IoContext, Result};

#[derive(Debug, Clone)]
pub struct StateFolder {
    /// Shared by every board of the work tree.
    tree: PathBuf,
    pub path: PathBuf,
}

/// Proof that this process is the work tree's only loop.
pub struct RunLock(File);

impl Drop for RunLock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl StateFolder {
    /// The keys are relative, so that a repository can be moved without losing its history.
    pub fn of(git: &Git, board: &Path) -> Self {
        let name = if git.dir == git.common {
            "main".to_owned()
        } else {
            format!("worktree-{}", crate::util::files::name_of(&git.dir))
        };
        let board = board
            .strip_prefix(&git.top)
            .unwrap_or(board)
            .as_os_str()
            .as_encoded_bytes();
        let tree = git.common.join("ralphloop").join(name);
        Self {
            path: tree.join(format!("{:016x}", xxhash_rust::xxh3::xxh3_64(board))),
            tree,
        }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub fn lock(&self) -> Result<RunLock> {
        let path = self.tree.join("run.lock");
        let open = fs::create_dir_all(&self.path)
            .and_then(|()| File::options().append(true).create(true).open(&path));
        let is_sealed = open
            .as_ref()
            .is_err_and(|error| matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem));
        let mut file = open.to("write", &path).map_err(|error| match is_sealed {
            true => Error::new(format!(
                "{}; git's directory is read-only here, so nothing could be committed",
                error.cause
            ))
            .hint(OUTSIDE),
            false => error,
        })?;
        // `status` holds the lock for an instant to see whether it is free.
        if !(0..6).any(|_| {
            file.try_lock()
                .map_err(|_| std::thread::sleep(TICK))
                .is_ok()
        }) {
            let first = fs::read_to_string(&path).unwrap_or_default();
            return Err(Error::new(format!("a loop is already running in this work tree: {}", first.trim()))
                .hint("`ralphloop status` shows it, `ralphloop chat` talks to it and `ralphloop stop` ends it"));
        }
        let command = std::env::args_os()
            .skip(1)
            .map(|word| word.to_string_lossy().into_owned())
            .collect::<Vec<_>>()
            .join(" ");
        let note = format!(
            "pid {}, `ralphloop {}`",
            std::process::id(),
            crate::util::text::fit(&command, 100)
        );
        file.set_len(0)
            .and_then(|()| file.write_all(note.as_bytes()))
            .to("write", &path)?;
        Ok(RunLock(file))
    }

    pub fn is_locked(&self) -> bool {
        File::open(self.tree.join("run.lock")).is_ok_and(|file| file.try_lock_shared().is_err())
    }

    /// Keeps a copy of something that we are about to replace, and says where.
    pub fn keep(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let folder = self.file("kept");
        let path = folder.join(format!(
            "{:08x}-{name}",
            xxhash_rust::xxh3::xxh3_64(bytes) as u32
        ));
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(&path, bytes))
            .to("write", &path)
            .map(|()| path)
    }

    /// Keeps the board as it is, and starts taking receipts. The caller holds the board's lock.
    pub fn freeze(&self, board: &Board) -> Result<()> {
        let write = |name: &str, bytes: &[u8]| {
            let path = self.file(name);
            File::create(&path)
                .and_then(|mut file| file.write_all(bytes).map(|()| file))
                .to("write", path)
        };
        write("frozen.json", &board.to_bytes())?
            .sync_data()
            .to("write", self.file("frozen.json"))?;
        write("receipts.jsonl", b"").map(drop)
    }

    pub fn thaw(&self) {
        ["receipts.jsonl", "frozen.json"]
            .iter()
            .for_each(|name| drop(fs::remove_file(self.file(name))));
    }

    /// Records a person's edit, if a cycle is open. The caller holds the board's lock.
    pub fn receipt(&self, changes: &[Change]) {
        if let (Ok(mut file), Ok(line)) = (
            File::options()
                .append(true)
                .open(self.file("receipts.jsonl")),
            serde_json::to_string(changes),
        ) {
            let _ = file.write_all(format!("\n{line}\n").as_bytes());
        }
    }

    /// The frozen board, and what people have done to the real one since.
    pub fn frozen(&self) -> Option<(Board, Vec<Change>)> {
        let board = Board::from_bytes(fs::read(self.file("frozen.json")).ok()?).ok()?;
        let receipts = fs::read(self.file("receipts.jsonl")).unwrap_or_default();
        let edits = receipts
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice::<Vec<Change>>(line).ok());
        Some((board, edits.flatten().collect()))
    }
}

/// How to start a loop that an agent's sandbox would cripple.
pub const OUTSIDE: &str = "run the same command outside the sandbox: in your own terminal, or let the agent ask for escalated permissions";
