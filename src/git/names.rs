//! How git names things: objects, paths and refs.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Paths from the top of the work tree.
pub type Paths = BTreeSet<String>;

macro_rules! object_id {
    ($name:ident) => {
        #[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        #[schemars(inline)]
        pub struct $name(pub(super) String);

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.0)
            }
        }

        #[cfg(test)]
        impl From<&str> for $name {
            fn from(id: &str) -> Self {
                Self(id.to_owned())
            }
        }
    };
}

object_id!(CommitId);
object_id!(TreeId);

pub fn short(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}

/// A task's id as part of a ref's name.
pub fn ref_name(id: &str) -> String {
    let has_bad_dots =
        id.starts_with('.') || id.ends_with('.') || id.contains("..") || id.ends_with(".lock");

    let mut name = String::new();
    for byte in id.bytes() {
        let is_plain = byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        if is_plain || (byte == b'.' && !has_bad_dots) {
            name.push(char::from(byte));
        } else {
            name += &format!("%{byte:02X}");
        }
    }
    name
}

/// The folders that hold a path, outermost first, each with its closing slash.
pub fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..=at])
}

/// The last part of a path.
pub fn file_name(path: &str) -> &str {
    let path = path.trim_end_matches('/');
    path.rsplit('/').next().unwrap_or(path)
}

/// The last private-use characters stand for bytes that are not UTF-8, so that any file name
/// survives the journal.
const BYTES: u32 = 0x10_ff00;

pub fn decode(bytes: &[u8]) -> String {
    let mut name = String::with_capacity(bytes.len());
    if let Ok(plain) = std::str::from_utf8(bytes) {
        name.push_str(plain);
        return name;
    }

    for chunk in bytes.utf8_chunks() {
        name.push_str(chunk.valid());
        for byte in chunk.invalid() {
            name.extend(char::from_u32(BYTES + u32::from(*byte)));
        }
    }
    name
}

/// A name of git's, as the file system has it.
pub fn on_disk(name: &str) -> std::ffi::OsString {
    std::os::unix::ffi::OsStringExt::from_vec(encode(name))
}

pub(super) fn encode(name: &str) -> Vec<u8> {
    if name.is_ascii() {
        return name.into();
    }

    let mut bytes = Vec::new();
    for character in name.chars() {
        match u32::from(character).checked_sub(BYTES) {
            Some(byte) => bytes.push(byte as u8),
            None => bytes.extend(character.to_string().bytes()),
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_file_name_survives() {
        for name in [&b"plain"[..], "é/日本".as_bytes(), b"bad\xff\xfe.txt"] {
            assert_eq!(encode(&decode(name)), name);
        }
    }

    #[test]
    fn any_id_makes_a_valid_ref() {
        for (id, name) in [
            ("A-1.2", "A-1.2"),
            ("a b/c+", "a%20b%2Fc%2B"),
            ("x.lock", "x%2Elock"),
        ] {
            assert_eq!(ref_name(id), name);
        }
    }
}
