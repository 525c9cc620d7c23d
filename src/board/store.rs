//! Reads the board, and changes it under a lock so that no update is lost.
//!
//! The lock is on the board's folder: the file itself is replaced by each write, and a lock file
//! would be left behind or need a writable `.git`.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::schema::Schema;
use super::{Board, Change, validate};
use crate::util::error::{Error, IoContext, Result};
use crate::util::files;

pub const DEFAULT_PATH: &str = "docs/workboard.json";

#[derive(Debug, Clone)]
pub struct Store {
    /// Absolute. The file need not exist yet.
    pub path: PathBuf,
}

impl Store {
    /// The folder above the board's `docs/`: where checks run and task paths begin.
    pub fn root(&self) -> &Path {
        let folder = files::folder_of(&self.path);
        if folder.ends_with("docs") {
            files::folder_of(folder)
        } else {
            folder
        }
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    pub fn load(&self) -> Result<Board> {
        if !self.exists() {
            return Err(
                Error::new(format!("there is no board at {}", files::shown(&self.path)))
                    .hint("`workboard init` makes one; `--board PATH` names another"),
            );
        }

        let (text, encoding) = files::read_encoded(&self.path)?;
        Board::parse(text, encoding).map_err(|error| error.within(files::shown(&self.path)))
    }

    pub fn schema(&self, board: &Board) -> Result<Schema> {
        Schema::of(board, &self.path)
    }

    /// Waits for other editors. The lock lasts as long as the value.
    pub fn lock(&self) -> Result<Locked<'_>> {
        let real = self
            .path
            .canonicalize()
            .unwrap_or_else(|_| self.path.clone());
        let folder = files::folder_of(&real);
        if !folder.exists() {
            self.load()?;
        }

        let handle = File::open(folder).to("lock", folder)?;
        handle.lock().to("lock", folder)?;
        Ok(Locked {
            store: self,
            handle,
        })
    }

    /// Changes the board without validating. This is for the monitor's own marks, which an owner's
    /// schema must not be able to strand. `last_updated` is left alone, so that a claim which is
    /// taken back leaves no trace.
    pub fn mark<T>(&self, change: impl FnOnce(&mut Board) -> Result<T>) -> Result<T> {
        let locked = self.lock()?;
        let mut board = self.load()?;
        let before = xxhash_rust::xxh3::xxh3_64(board.text().as_bytes());
        let value = change(&mut board)?;
        if xxhash_rust::xxh3::xxh3_64(board.text().as_bytes()) != before {
            locked.write(&board)?;
        }

        Ok(value)
    }
}

pub struct Locked<'a> {
    store: &'a Store,
    handle: File,
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread is just starting shares the
        // descriptor.
        let _ = self.handle.unlock();
    }
}

/// A valid edit that is not written yet.
pub struct Draft {
    pub before: Board,
    pub after: Board,
    pub changes: Vec<Change>,
}

impl Draft {
    pub fn of<T>(
        before: Board,
        schema: &Schema,
        change: impl FnOnce(&mut Board, &Schema) -> Result<T>,
    ) -> Result<(T, Self)> {
        let mut after = before.clone();
        let value = change(&mut after, schema)?;
        let changes = before.changes(&after)?;
        if !changes.is_empty() {
            validate::edit(&before, &after, &changes, schema)
                .map_err(|error| error.within("the edit is refused, and nothing was changed"))?;
            after.stamp();
        }

        Ok((
            value,
            Self {
                before,
                after,
                changes,
            },
        ))
    }

    pub fn diff(&self, name: &str) -> String {
        self.before.diff(&self.after, name)
    }
}

impl Locked<'_> {
    pub fn draft<T>(
        &self,
        change: impl FnOnce(&mut Board, &Schema) -> Result<T>,
    ) -> Result<(T, Draft)> {
        let before = self.store.load()?;
        let schema = self.store.schema(&before)?;
        Draft::of(before, &schema, change)
    }

    pub fn save(&self, draft: &Draft) -> Result<()> {
        if draft.changes.is_empty() {
            Ok(())
        } else {
            self.write(&draft.after)
        }
    }

    pub fn write(&self, board: &Board) -> Result<()> {
        // Under the lock, a half-written file can only be one that a killed editor left.
        let left = files::entries(files::folder_of(&self.store.path));
        for path in left
            .iter()
            .filter(|path| files::name_of(path).starts_with(files::TEMPORARY))
        {
            let _ = std::fs::remove_file(path);
        }

        files::write(&self.store.path, board.text(), board.encoding)
    }
}
