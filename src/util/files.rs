//! Reads text however it was saved, and writes it so that a crash leaves the old file or the new.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};
use etcetera::BaseStrategy;
use etcetera::base_strategy::Xdg;

use crate::util::error::{Error, IoContext, Result};
use crate::util::text;

const MAX_BYTES: u64 = 256 << 20;

/// Spare capacity after a text, so that a small edit does not move a large board in memory.
const ROOM_FOR_EDIT: usize = 4096;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf8Bom,
    Utf16 {
        big_endian: bool,
    },
}

impl Encoding {
    /// Goes by the byte order mark.
    fn of(bytes: &[u8]) -> Self {
        match encoding_rs::Encoding::for_bom(bytes) {
            Some((marked, _)) if marked == UTF_8 => Self::Utf8Bom,
            Some((marked, _)) => Self::Utf16 {
                big_endian: marked == UTF_16BE,
            },
            None => Self::Utf8,
        }
    }

    /// `encoding_rs` follows the web's standard, which has no encoder for UTF-16.
    fn write(self, text: &str, out: &mut impl Write) -> io::Result<()> {
        if matches!(self, Self::Utf8Bom | Self::Utf16 { .. }) {
            self.write_unmarked("\u{feff}", out)?;
        }

        self.write_unmarked(text, out)
    }

    fn write_unmarked(self, text: &str, out: &mut impl Write) -> io::Result<()> {
        let Self::Utf16 { big_endian } = self else {
            return out.write_all(text.as_bytes());
        };

        let order = if big_endian {
            u16::to_be_bytes
        } else {
            u16::to_le_bytes
        };
        let bytes: Vec<u8> = text.encode_utf16().flat_map(order).collect();
        out.write_all(&bytes)
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(text, &mut bytes)
            .expect("writing to memory cannot fail");
        bytes
    }
}

pub fn decode(mut bytes: Vec<u8>) -> Result<(String, Encoding)> {
    let encoding = Encoding::of(&bytes);
    if let Some((_, mark_length)) = encoding_rs::Encoding::for_bom(&bytes) {
        bytes.drain(..mark_length);
    }

    let text = match encoding {
        Encoding::Utf8 | Encoding::Utf8Bom => decode_utf8(bytes),
        Encoding::Utf16 { big_endian } => decode_utf16(&bytes, big_endian),
    };
    let text = text.map_err(|error| error.hint("save the file as UTF-8"))?;

    Ok((text, encoding))
}

/// Takes the bytes over, since a board can be too large to copy for nothing.
fn decode_utf8(bytes: Vec<u8>) -> Result<String> {
    // UTF-16 with no byte order mark would pass for UTF-8 with a NUL beside each character.
    if bytes.iter().take(4).any(|byte| *byte == 0) {
        return Err(Error::new("line 1 is not UTF-8 text"));
    }

    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = memchr::memchr_iter(b'\n', valid).count() + 1;

        Error::new(format!("line {line} is not UTF-8 text"))
    })
}

fn decode_utf16(bytes: &[u8], big_endian: bool) -> Result<String> {
    let encoding = if big_endian { UTF_16BE } else { UTF_16LE };

    match encoding.decode_without_bom_handling_and_without_replacement(bytes) {
        // UTF-32 begins like UTF-16, and would read as text with a NUL after each character.
        Some(text) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(Error::new("it begins as UTF-16 but is not valid UTF-16")),
    }
}

/// Room for a text of this size and an edit of it. Filling a large buffer costs a page fault for
/// each 4 KB, which is a quarter of an edit's time, so Linux is asked for huge pages.
pub fn buffer_for(size: usize) -> Vec<u8> {
    let buffer: Vec<u8> = Vec::with_capacity(size + ROOM_FOR_EDIT);
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let skipped = buffer.as_ptr().align_offset(HUGE_PAGE);
        if let Some(length) = size.checked_sub(skipped).filter(|_| size > HUGE_PAGE) {
            let start = buffer.as_ptr().wrapping_add(skipped).cast_mut();
            // SAFETY: the range is the buffer's own, and this advice changes none of its contents.
            unsafe { libc::madvise(start.cast(), length, libc::MADV_HUGEPAGE) };
        }
    }
    buffer
}

/// Reads a text file, or standard input for `-`.
pub fn read_encoded(path: &Path) -> Result<(String, Encoding)> {
    let mut bytes = Vec::new();

    if path == Path::new("-") {
        io::stdin()
            .take(MAX_BYTES + 1)
            .read_to_end(&mut bytes)
            .to("read", "standard input")?;
    } else {
        let file = File::open(path).to("read", path)?;
        let size = file.metadata().to("read", path)?.len();
        require_size(path, size)?;

        bytes = buffer_for(size as usize);
        file.take(MAX_BYTES + 1)
            .read_to_end(&mut bytes)
            .to("read", path)?;
    }

    require_size(path, bytes.len() as u64)?;
    decode(bytes).map_err(|error| error.within(shown(path)))
}

fn require_size(path: &Path, size: u64) -> Result<()> {
    if size > MAX_BYTES {
        let cause = format!("{} is larger than the limit of 256 MB", path.display());
        return Err(Error::new(cause).hint("split it up"));
    }

    Ok(())
}

/// Reads a file that will not be written back, with every line end as `\n`.
pub fn read(path: &Path) -> Result<String> {
    let (text, _) = read_encoded(path)?;
    if !text.contains('\r') {
        return Ok(text);
    }

    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Replaces a file in one step, keeping its mode, its owner and any symlink to it.
pub fn write(path: &Path, text: &str, encoding: Encoding) -> Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());

    if path.exists() && rustix::fs::access(&path, rustix::fs::Access::WRITE_OK).is_err() {
        let name = shown(&path);
        let hint = format!("`chmod u+w {}` makes it writable", text::quoted(&name));
        return Err(Error::new(format!("cannot write {name}: it is read-only")).hint(hint));
    }

    replace(&path, text, encoding).to("write", &path)
}

fn replace(path: &Path, text: &str, encoding: Encoding) -> io::Result<()> {
    let folder = folder_of(path);
    fs::create_dir_all(folder)?;

    let mut file = tempfile::Builder::new()
        .prefix(TEMPORARY)
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    if let Ok(old) = fs::metadata(path) {
        file.as_file().set_permissions(old.permissions())?;
        // Only root may give a file away; for anyone else the owner is right already.
        let _ = std::os::unix::fs::fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
    }

    encoding.write(text, &mut file)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}

/// How the name of a half-written file begins.
pub const TEMPORARY: &str = ".workboard-tmp-";

pub fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// The entries of a folder, in order of name. A folder that cannot be read has none.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

pub fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// A path as a person would type it from where they are.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let near = path
        .strip_prefix(&here)
        .ok()
        .filter(|near| !near.as_os_str().is_empty());
    near.unwrap_or(path).display().to_string()
}

/// The home folder. With `HOME` unset or empty there is none: whoever cleared it does not want us
/// in the one that the password file names, which is where the library would look next.
pub fn home() -> Option<PathBuf> {
    if std::env::var_os("HOME")?.is_empty() {
        return None;
    }

    etcetera::home_dir().ok()
}

/// Where state that belongs to no repository is kept: `$XDG_STATE_HOME`, else `~/.local/state`, on
/// macOS too. Without either it is the temporary folder.
pub fn state_home() -> PathBuf {
    let state = if home().is_some() {
        Xdg::new().ok().and_then(|folders| folders.state_dir())
    } else {
        std::env::var_os("XDG_STATE_HOME")
            .map(PathBuf::from)
            .filter(|folder| folder.is_absolute())
    };

    state.unwrap_or_else(std::env::temp_dir)
}
