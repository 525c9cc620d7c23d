//! Copies, moves and removes files and folders, without following links.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use super::error::{IoContext, Result};
use super::files;

/// Moves a file or folder, to another file system if need be.
pub fn move_path(from: &Path, to: &Path) -> Result<()> {
    let folder = files::folder_of(to);
    fs::create_dir_all(folder).to("make", folder)?;
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            copy_path(from, to).to("copy", from)?;
            remove_path(from).to("remove", from)
        }
        moved => moved.to("move", from),
    }
}

pub fn remove_path(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(file) if file.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Copies a file or folder. Links stay links.
pub fn copy_path(from: &Path, to: &Path) -> io::Result<()> {
    if !from.symlink_metadata()?.is_dir() {
        fs::create_dir_all(files::folder_of(to))?;
        return copy_file(from, to);
    }

    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        copy_path(&entry.path(), &to.join(entry.file_name()))?;
    }
    Ok(())
}

/// Replaces `to`, rather than writing through it if it is a link.
pub fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let file = from.symlink_metadata()?;
    let _ = fs::remove_file(to);
    if file.is_symlink() {
        std::os::unix::fs::symlink(fs::read_link(from)?, to)?;
    } else if file.is_file() {
        fs::copy(from, to)?;
    }
    Ok(())
}

/// Removes a folder and those around it, as far as they are empty.
pub fn remove_empty_folders(innermost: &Path) {
    for folder in innermost.ancestors() {
        if fs::remove_dir(folder).is_err() {
            break;
        }
    }
}
