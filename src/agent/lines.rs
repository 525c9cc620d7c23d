//! An agent's output as lines of JSON, in bounded memory.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use serde_json::Value;

/// A longer line of output is skipped.
const LONGEST_LINE: usize = 2 << 20;

/// Cuts a stream into lines.
#[derive(Default)]
pub struct Lines {
    unfinished: Vec<u8>,
}

impl Lines {
    /// The lines that these bytes complete.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<String> {
        let mut lines = Vec::new();
        let mut start = 0;

        for end in memchr::memchr_iter(b'\n', bytes) {
            self.extend(&bytes[start..end]);
            lines.push(self.take());
            start = end + 1;
        }

        self.extend(&bytes[start..]);
        lines
    }

    fn extend(&mut self, bytes: &[u8]) {
        if self.unfinished.len() <= LONGEST_LINE {
            self.unfinished.extend_from_slice(bytes);
        }
    }

    pub fn take(&mut self) -> String {
        let line = String::from_utf8_lossy(&self.unfinished).into_owned();
        self.unfinished.clear();
        line
    }
}

/// A file that another process may still be writing.
pub struct GrowingFile {
    path: PathBuf,
    offset: u64,
    is_in_mid_line: bool,
    pub lines: Lines,
}

impl GrowingFile {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            offset: 0,
            is_in_mid_line: false,
            lines: Lines::default(),
        }
    }

    /// Passes over all but the last `bytes` of what is there now.
    pub fn near_end(mut self, bytes: u64) -> Self {
        let size = self.path.metadata().map_or(0, |file| file.len());
        self.offset = size.saturating_sub(bytes);
        self.is_in_mid_line = bytes > 0 && self.offset > 0;
        self
    }

    /// Shows `each` the lines that are new. A file that cannot be read has none.
    pub fn catch_up(&mut self, mut each: impl FnMut(&str)) {
        let Ok(mut file) = File::open(&self.path) else {
            return;
        };
        let _ = file.seek(SeekFrom::Start(self.offset));

        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = file.read(&mut buffer) {
            self.offset += count as u64;
            for line in self.lines.feed(&buffer[..count]) {
                if !std::mem::take(&mut self.is_in_mid_line) {
                    each(&line);
                }
            }
        }
    }
}

pub fn parse_event(line: &str) -> Option<Value> {
    if !line.trim_start().starts_with('{') {
        return None;
    }

    // Many small values take far more memory than their text, and no event that matters is made
    // of them.
    if line.len() >= 1 << 17 && line.matches(['[', '{', ':']).count() >= 50_000 {
        return None;
    }

    serde_json::from_str(line).ok()
}
