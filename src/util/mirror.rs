//! Makes one file or folder like another, writing only what differs.
//!
//! Copies keep their modification times, which is also how we tell that two are alike. The standard
//! library's copy makes a reflink where the file system can.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::error::{IoContext, Result};
use super::relocation::Relocation;
use super::{copy, files};

/// A larger file is copied as it is, with no look for paths in it.
const RELOCATED_BYTES: u64 = 256 << 10;

/// Changes whenever a file, or anything in a folder, is written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version(u64);

impl Version {
    pub const ABSENT: Self = Self(0);

    pub fn at(path: &Path) -> Self {
        Listing::of(path).version()
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Node {
    Folder,
    Link {
        modified: (i64, i64),
    },
    File {
        modified: (i64, i64),
        bytes: u64,
        mode: u32,
    },
}

impl Node {
    fn hash(self) -> u64 {
        let numbers = match self {
            Self::Folder => [0; 4],
            Self::Link { modified } => [modified.0, modified.1, 0, 0],
            Self::File {
                modified,
                bytes,
                mode,
            } => [modified.0, modified.1, bytes as i64, mode.into()],
        };
        xxh3_64(numbers.map(i64::to_le_bytes).as_flattened())
    }

    /// A socket or a pipe is none.
    fn of(file: &Metadata) -> Option<Self> {
        let modified = (file.mtime(), file.mtime_nsec());
        if file.is_dir() {
            Some(Self::Folder)
        } else if file.is_symlink() {
            Some(Self::Link { modified })
        } else {
            file.is_file().then(|| Self::File {
                modified,
                bytes: file.len(),
                mode: file.mode(),
            })
        }
    }
}

/// A file, or a folder with all in it. Links are not followed, so a loop of them does no harm.
pub struct Listing {
    root: PathBuf,
    /// By path below the root, which is itself the empty path. A folder comes before its content.
    nodes: Vec<(PathBuf, Node)>,
}

impl Listing {
    pub fn of(root: &Path) -> Self {
        let top = root
            .symlink_metadata()
            .ok()
            .and_then(|file| Node::of(&file));
        let mut nodes = Vec::from_iter(top.map(|node| (PathBuf::new(), node)));

        let mut next = 0;
        while let Some((folder, node)) = nodes.get(next) {
            if *node == Node::Folder {
                let children = children(root, folder);
                nodes.extend(children);
            }
            next += 1;
        }
        Self {
            root: root.to_owned(),
            nodes,
        }
    }

    pub fn version(&self) -> Version {
        if self.nodes.is_empty() {
            return Version::ABSENT;
        }
        // A sum, since a folder lists its entries in no fixed order.
        let hashes = self.nodes.iter().map(|(path, node)| {
            xxh3_64_with_seed(path.as_os_str().as_encoded_bytes(), node.hash())
        });
        Version(hashes.fold(1, u64::wrapping_add))
    }

    /// Whether any file was written after this second and nanosecond.
    pub fn is_newer_than(&self, time: (i64, i64)) -> bool {
        let is_newer =
            |node: &Node| matches!(node, Node::File { modified, .. } if *modified > time);
        self.nodes.iter().any(|(_, node)| is_newer(node))
    }

    /// Makes `target` like this, with the paths in links and small text files relocated.
    pub fn mirror_to(&self, target: &Path, relocation: &Relocation) -> Result<()> {
        let existing = Listing::of(target);
        let mut stale: BTreeMap<&Path, Node> = existing
            .nodes
            .iter()
            .map(|(path, node)| (&**path, *node))
            .collect();
        let mut missing = Vec::new();
        for (path, node) in &self.nodes {
            if stale.get(&**path) == Some(node) {
                stale.remove(&**path);
            } else {
                missing.push((&**path, *node));
            }
        }

        for path in stale.into_keys() {
            let path = below(target, path);
            copy::remove_path(&path).to("remove", &path)?;
        }
        let parent = files::folder_of(target);
        fs::create_dir_all(parent).to("make", parent)?;
        for (path, _) in missing.iter().filter(|(_, node)| *node == Node::Folder) {
            let folder = below(target, path);
            fs::create_dir(&folder).to("make", &folder)?;
        }

        let copy_all = |nodes: &[(&Path, Node)]| -> Result<()> {
            for (path, node) in nodes {
                let source = below(&self.root, path);
                match copy_node(&source, &below(target, path), path, *node, relocation) {
                    // It has just been deleted, or belongs to another user, as a container's files do.
                    Err(error) if is_out_of_reach(&error) => {}
                    copied => copied.to("copy", &source)?,
                }
            }
            Ok(())
        };
        in_parallel(&missing, copy_all)
    }
}

/// The entries of a folder, but for caches, which hold results for the place where they were made.
fn children(root: &Path, folder: &Path) -> Vec<(PathBuf, Node)> {
    let is_top = folder.as_os_str().is_empty();
    let mut children = Vec::new();
    for entry in fs::read_dir(root.join(folder))
        .into_iter()
        .flatten()
        .flatten()
    {
        let name = entry.file_name();
        let is_cache = [".cache", ".tmp", ".vite", ".vite-temp"]
            .iter()
            .any(|cache| name == *cache);
        if name == "__pycache__" || (is_top && is_cache) {
            continue;
        }
        if let Some(node) = entry.metadata().ok().and_then(|file| Node::of(&file)) {
            children.push((folder.join(name), node));
        }
    }
    children
}

/// Joining the empty path would add a slash.
fn below(root: &Path, path: &Path) -> PathBuf {
    if path.as_os_str().is_empty() {
        return root.to_owned();
    }
    root.join(path)
}

/// A file that is copied by itself may. In a folder of packages, only what installers write does:
/// scripts, editable installs and their own records.
fn may_hold_paths(path: &Path) -> bool {
    let name = files::name_of(path);
    let folder = files::name_of(files::folder_of(path));

    path.components().nth(1).is_none()
        || folder == "bin"
        || folder == ".bin"
        || name == "direct_url.json"
        || name.ends_with(".pth")
        || name.ends_with(".egg-link")
        || (folder == "site-packages" && name.starts_with('_'))
}

/// `path` is its place in the listing.
fn copy_node(
    from: &Path,
    to: &Path,
    path: &Path,
    node: Node,
    relocation: &Relocation,
) -> io::Result<()> {
    match node {
        Node::Folder => Ok(()),
        Node::Link { modified } => {
            let target = relocation.bytes(fs::read_link(from)?.as_os_str().as_encoded_bytes());
            std::os::unix::fs::symlink(std::ffi::OsString::from_vec(target), to)?;
            set_modified(to, modified)
        }
        Node::File {
            modified, bytes, ..
        } => {
            fs::copy(from, to)?;
            if bytes <= RELOCATED_BYTES && may_hold_paths(path) {
                relocate_file(to, relocation)?;
            }
            set_modified(to, modified)
        }
    }
}

fn relocate_file(path: &Path, relocation: &Relocation) -> io::Result<()> {
    let text = fs::read(path)?;
    let relocated = relocation.bytes(&text);
    if text.contains(&0) || relocated == text {
        return Ok(());
    }

    // The file may be read-only, so it is replaced.
    let permissions = fs::metadata(path)?.permissions();
    fs::remove_file(path)?;
    fs::write(path, relocated)?;
    fs::set_permissions(path, permissions)
}

fn set_modified(path: &Path, (seconds, nanoseconds): (i64, i64)) -> io::Result<()> {
    let time = Timespec {
        tv_sec: seconds,
        tv_nsec: nanoseconds as _,
    };
    let times = Timestamps {
        last_access: time,
        last_modification: time,
    };
    Ok(rustix::fs::utimensat(
        CWD,
        path,
        &times,
        AtFlags::SYMLINK_NOFOLLOW,
    )?)
}

fn is_out_of_reach(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::NotFound | ErrorKind::PermissionDenied
    )
}

/// Gives each processor a part of `items`, if there are enough to be worth it.
fn in_parallel<T: Sync>(items: &[T], each: impl Fn(&[T]) -> Result<()> + Sync) -> Result<()> {
    const SMALLEST_PART: usize = 500;
    if items.len() <= SMALLEST_PART {
        return each(items);
    }

    let processors = std::thread::available_parallelism().map_or(1, usize::from);
    let part = items.len().div_ceil(processors).max(SMALLEST_PART);
    std::thread::scope(|scope| {
        let threads: Vec<_> = items
            .chunks(part)
            .map(|part| scope.spawn(|| each(part)))
            .collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().expect("it does not panic"))
    })
}
