//! The folder in git's directory where a work tree and board keep their journal, locks and copies.
//!
//! It is found without running git, because `workboard edit` must not run anything.

use std::fs::{self, File};
use std::io::ErrorKind::{NotFound, PermissionDenied, ReadOnlyFilesystem};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use crate::board::{Board, Change};
use crate::git::Git;
use crate::model::Slot;
use crate::process::TICK;
use crate::util::error::{Error, IoContext, Result};
use crate::util::{files, text};

/// How much room the pictures of pages may take.
const PICTURE_BYTES: u64 = 200 << 20;

/// How to start a loop that an agent's sandbox would cripple.
pub const OUTSIDE: &str = "run the same command outside the sandbox: in your own terminal, or let \
                           the agent ask for escalated permissions";

const BASELINE: &str = "frozen.json";
const RECEIPTS: &str = "receipts.jsonl";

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
            format!("worktree-{}", files::name_of(&git.dir))
        };
        let tree = git.common.join("ralphloop").join(name);

        let board = board.strip_prefix(&git.top).unwrap_or(board);
        let key = xxh3_64(board.as_os_str().as_encoded_bytes());
        Self {
            path: tree.join(format!("{key:016x}")),
            tree,
        }
    }

    /// That of one of our worktrees. It lies in the checkout's, out of a worker's way.
    pub fn of_worktree(&self, slot: Slot) -> Self {
        let tree = self.worktree_folder(slot).join("main");
        Self {
            path: tree.join(files::name_of(&self.path)),
            tree,
        }
    }

    /// What a worktree's `.git/ralphloop` links to, so that [`Self::of`] finds its state too.
    pub fn worktree_folder(&self, slot: Slot) -> PathBuf {
        self.file(&format!("worktree-{slot}"))
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub fn journal(&self) -> PathBuf {
        self.file("journal.jsonl")
    }

    pub fn transcript(&self, run: u32, cycle: u32, role: &str) -> PathBuf {
        self.file(&format!("transcripts/{run}-{cycle}-{role}.log"))
    }

    /// Returns its path. The oldest pictures make room.
    pub fn keep_picture(&self, png: &[u8]) -> Result<PathBuf> {
        let folder = self.private_folder("pictures")?;
        let path = folder.join(format!("{:016x}.png", xxh3_64(png)));
        fs::write(&path, png).to("write", &path)?;

        let about = |path: PathBuf| {
            path.metadata()
                .and_then(|file| Ok((file.modified()?, file.len(), path)))
                .ok()
        };
        let mut newest_first: Vec<_> = files::entries(&folder)
            .into_iter()
            .filter_map(about)
            .collect();
        newest_first.sort_by(|one, other| other.cmp(one));
        let mut total = 0;
        for (_, bytes, older) in newest_first {
            total += bytes;
            if total > PICTURE_BYTES {
                let _ = fs::remove_file(older);
            }
        }
        Ok(path)
    }

    /// A subfolder that only its owner can read, since copies of secrets may go there.
    pub fn private_folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.file(name);
        fs::create_dir_all(&self.path).to("make", &self.path)?;
        let mut builder = fs::DirBuilder::new();
        builder
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .to("make", &folder)?;
        Ok(folder)
    }

    pub fn lock(&self) -> Result<RunLock> {
        let path = self.tree.join("run.lock");
        let opened = fs::create_dir_all(&self.path)
            .and_then(|()| File::options().append(true).create(true).open(&path));
        let mut file = match opened {
            Err(error) if matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem) => {
                let cause = format!(
                    "cannot write {}: {error}; git's directory is read-only here, so nothing \
                     could be committed",
                    path.display()
                );
                return Err(Error::new(cause).hint(OUTSIDE));
            }
            opened => opened.to("write", &path)?,
        };

        // Transcripts and copies hold whatever a worker has read.
        let _ = fs::set_permissions(&self.tree, fs::Permissions::from_mode(0o700));

        // `status` holds the lock for an instant, to see whether it is free.
        let mut tries = 0;
        while file.try_lock().is_err() {
            tries += 1;
            if tries == 6 {
                return Err(already_running(&path));
            }
            std::thread::sleep(TICK);
        }

        let words = std::env::args_os().skip(1);
        let words: Vec<String> = words.map(|word| word.to_string_lossy().into()).collect();
        let command = text::fit(&words.join(" "), 100);
        file.set_len(0).to("write", &path)?;
        write!(file, "pid {}, `ralphloop {command}`", std::process::id()).to("write", &path)?;
        Ok(RunLock(file))
    }

    pub fn is_locked(&self) -> bool {
        File::open(self.tree.join("run.lock")).is_ok_and(|file| file.try_lock_shared().is_err())
    }

    /// A place among the copies that are kept for good. The same `key` gives the same place.
    pub fn kept_path(&self, name: &str, key: &[u8]) -> Result<PathBuf> {
        let name = format!("{:08x}-{}", xxh3_64(key) as u32, text::tail(name, 200));
        Ok(self.private_folder("kept")?.join(name))
    }

    /// Keeps a copy of something that we are about to replace, and says where.
    pub fn keep(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.kept_path(name, bytes)?;
        fs::write(&path, bytes).to("write", &path)?;
        Ok(path)
    }

    /// Keeps the board as it is, and starts taking receipts. The caller holds the board's lock.
    pub fn save_baseline(&self, board: &Board) -> Result<()> {
        // In one step, so that a kill cannot leave half a baseline.
        let draft = self.file("frozen.new");
        let write = || -> io::Result<()> {
            let mut file = File::create(&draft)?;
            file.write_all(&board.to_bytes())?;
            file.sync_data()?;
            File::create(self.file(RECEIPTS))?;
            fs::rename(&draft, self.file(BASELINE))
        };
        write().to("write", self.file(BASELINE))
    }

    pub fn has_baseline(&self) -> bool {
        self.file(BASELINE).exists()
    }

    pub fn clear_baseline(&self) {
        for name in [RECEIPTS, BASELINE] {
            let _ = fs::remove_file(self.file(name));
        }
    }

    /// Records a person's edit, if a cycle is open. The caller holds the board's lock.
    pub fn receipt(&self, changes: &[Change]) {
        if let Ok(mut file) = File::options().append(true).open(self.file(RECEIPTS))
            && let Ok(line) = serde_json::to_string(changes)
        {
            let _ = file.write_all(format!("\n{line}\n").as_bytes());
        }
    }

    /// The board as it was when the open cycle began, with what people have done to it since.
    pub fn expected_board(&self) -> Result<Option<Board>> {
        let path = self.file(BASELINE);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == NotFound => return Ok(None),
            read => read.to("read", &path)?,
        };
        let mut board = Board::from_bytes(bytes).map_err(|error| {
            let path = files::shown(&path);
            Error::new(format!("the audit cannot read {path}: {}", error.cause))
                .hint("look the board over with `git diff`, then delete that file")
        })?;

        let receipts = fs::read(self.file(RECEIPTS)).unwrap_or_default();
        for line in receipts.split(|byte| *byte == b'\n') {
            for change in serde_json::from_slice::<Vec<Change>>(line).unwrap_or_default() {
                board.replay(&change)?;
            }
        }
        Ok(Some(board))
    }
}

fn already_running(lock: &Path) -> Error {
    let first = fs::read_to_string(lock).unwrap_or_default();
    Error::new(format!(
        "a loop is already running in this work tree: {}",
        first.trim()
    ))
    .hint("`ralphloop status` shows it, `ralphloop chat` talks to it and `ralphloop stop` ends it")
}
