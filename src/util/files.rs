//! Reads text however it was saved, and writes it so that a crash leaves the old file or the new one.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use etcetera::base_strategy::Xdg;

use crate::util::error::{Error, IoContext, Result};

const MAX_BYTES: u64 = 256 << 20;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf8Bom,
    Utf16 {
        big_endian: bool,
        bom: bool,
    },
}

impl Encoding {
    fn write(self, text: &str, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Utf8 => out.write_all(text.as_bytes()),
            Self::Utf8Bom => out
                .write_all("\u{feff}".as_bytes())
                .and_then(|()| out.write_all(text.as_bytes())),
            Self::Utf16 { big_endian, bom } => {
                let units = bom.then_some(0xfeff).into_iter().chain(text.encode_utf16());
                let order = if big_endian {
                    u16::to_be_bytes
                } else {
                    u16::to_le_bytes
                };
                out.write_all(&units.flat_map(order).collect::<Vec<u8>>())
            }
        }
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(text, &mut bytes)
            .expect("writing to memory cannot fail");
        bytes
    }
}

pub fn decode(mut bytes: Vec<u8>) -> Result<(String, Encoding)> {
    let encoding = match bytes[..] {
        [0xef, 0xbb, 0xbf, ..] => Encoding::Utf8Bom,
        [0xff, 0xfe, ..] => Encoding::Utf16 {
            big_endian: false,
            bom: true,
        },
        [0xfe, 0xff, ..] => Encoding::Utf16 {
            big_endian: true,
            bom: true,
        },
        [1..=255, 0, _, 0, ..] => Encoding::Utf16 {
            big_endian: false,
            bom: false,
        },
        [0, 1..=255, 0, _, ..] => Encoding::Utf16 {
            big_endian: true,
            bom: false,
        },
        _ => Encoding::Utf8,
    };
    let refuse = |cause: String| Error::new(cause).hint("save the file as UTF-8");
    if let Encoding::Utf16 { big_endian, bom } = encoding {
        let order = if big_endian {
            u16::from_be_bytes
        } else {
            u16::from_le_bytes
        };
        let (pairs, odd) = bytes.as_chunks::<2>();
        let units: Vec<u16> = pairs
            .iter()
            .skip(usize::from(bom))
            .map(|pair| order(*pair))
            .collect();
        let text = String::from_utf16(&units)
            .ok()
            .filter(|text| odd.is_empty() && !text.contains('\0'));
        return Ok((
            text.ok_or_else(|| refuse("it begins as UTF-16 but is not valid UTF-16".into()))?,
            encoding,
        ));
    }
    if encoding == Encoding::Utf8Bom {
        bytes.drain(..3);
    }
    let text = String::from_utf8(bytes).map_err(|error| {
        let line =
            memchr::memchr_iter(b'\n', &error.as_bytes()[..error.utf8_error().valid_up_to()])
                .count()
                + 1;
        refuse(format!("line {line} is not UTF-8 text"))
    })?;
    Ok((text, encoding))
}

/// Room for a text of this size, and for an edit of it. A large one asks for huge pages: taking its memory 4 KB at a
/// time costs more than reading it.
pub fn buffer(size: usize) -> Vec<u8> {
    let bytes: Vec<u8> = Vec::with_capacity(size + 4096);
    #[cfg(target_os = "linux")]
    if size > 4 << 20 {
        let pages = bytes
            .as_ptr()
            .wrapping_add(bytes.as_ptr().align_offset(4096));
        // SAFETY: the range lies within the buffer, and this advice changes no byte of it.
        let _ = unsafe {
            rustix::mm::madvise(
                pages.cast_mut().cast(),
                size,
                rustix::mm::Advice::LinuxHugepage,
            )
        };
    }
    bytes
}

/// Reads a text file, or standard input for `-`.
pub fn read_encoded(path: &Path) -> Result<(String, Encoding)> {
    let too_big = || {
        Error::new(format!(
            "{} is larger than the limit of 256 MB",
            path.display()
        ))
        .hint("split it up")
    };
    let mut bytes = Vec::new();
    if path == Path::new("-") {
        io::stdin()
            .take(MAX_BYTES + 1)
            .read_to_end(&mut bytes)
            .to("read", "standard input")?;
    } else {
        let file = File::open(path).to("read", path)?;
        let size = file.metadata().to("read", path)?.len();
        if size > MAX_BYTES {
            return Err(too_big());
        }
        bytes = buffer(size as usize);
        file.take(MAX_BYTES + 1)
            .read_to_end(&mut bytes)
            .to("read", path)?;
    }
    if bytes.len() as u64 > MAX_BYTES {
        return Err(too_big());
    }
    decode(bytes).map_err(|error| error.within(shown(path)))
}

/// Reads a file that will not be written back, with every line end as `\n`.
pub fn read(path: &Path) -> Result<String> {
    let (text, _) = read_encoded(path)?;
    Ok(if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text
    })
}

/// Replaces a file in one step, keeping its mode, its owner and any symlink to it.
pub fn write(path: &Path, text: &str, encoding: Encoding) -> Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = folder_of(&path);
    let old = fs::metadata(&path).ok();
    if old.is_some() && rustix::fs::access(&path, rustix::fs::Access::WRITE_OK).is_err() {
        return Err(
            Error::new(format!("cannot write {}: it is read-only", shown(&path))).hint(format!(
                "`chmod u+w {}` makes it writable",
                crate::util::text::quoted(&shown(&path))
            )),
        );
    }
    let replace = || -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let fresh = fs::Permissions::from_mode(0o666);
        let mut file = tempfile::Builder::new()
            .prefix(TEMPORARY)
            .permissions(fresh)
            .tempfile_in(folder)?;
        if let Some(old) = &old {
            file.as_file().set_permissions(old.permissions())?;
            // Only root may give a file away; for anyone else the owner is right already.
            let _ = std::os::unix::fs::fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
        }
        encoding.write(text, &mut file)?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        File::open(folder)?.sync_all()
    };
    replace().to("write", &path)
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
        .map(|e| e.path())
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
#[allow(dead_code, reason = "the monitor does not call it yet")]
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
