//! An agent's output on disk, within bounds. It is for reading afterwards, so failing to write it
//! costs no work.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use crate::process::Tail;
use crate::util::error::{IoContext, Result};
use crate::util::{files, text};

const LONGEST: usize = 16 << 20;
/// Older transcripts go once there are more, or more bytes, than these.
const KEPT: usize = 100;
const KEPT_BYTES: u64 = 256 << 20;

/// The key of a line that is ours, not the agent's.
pub const OUR_WORDS: &str = "ralphloop_said";

pub struct Transcript {
    file: File,
    offered: usize,
}

impl Transcript {
    pub fn create(path: &Path) -> Result<Self> {
        let folder = files::folder_of(path);
        let mut old: Vec<_> = files::entries(folder)
            .into_iter()
            .filter_map(|path| Some((path.metadata().ok()?, path)))
            .collect();
        old.sort_by_key(|(file, _)| std::cmp::Reverse(file.modified().ok()));
        let mut bytes = 0;
        for ((file, path), count) in old.iter().zip(1..) {
            bytes += file.len();
            if count >= KEPT || bytes > KEPT_BYTES {
                let _ = std::fs::remove_file(path);
            }
        }

        std::fs::create_dir_all(folder).to("write", path)?;
        let file = File::create(path).to("write", path)?;
        Ok(Self { file, offered: 0 })
    }

    /// Goes on with a transcript, after noting what the agent is `told` now.
    pub fn reopen(path: &Path, told: &str) -> Result<Self> {
        let file = File::options().create(true).append(true).open(path);
        let mut transcript = Self {
            file: file.to("write", path)?,
            offered: path.metadata().map_or(0, |file| file.len() as usize),
        };
        let line = serde_json::json!({OUR_WORDS: told});
        transcript.write(format!("\n{line}\n").as_bytes());
        Ok(transcript)
    }

    pub fn write(&mut self, bytes: &[u8]) {
        let room = LONGEST.saturating_sub(self.offered);
        let _ = self.file.write_all(&bytes[..bytes.len().min(room)]);
        self.offered += bytes.len();
    }

    /// If it was cut, says so and adds the `end` of the output.
    pub fn close(&mut self, end: &Tail) {
        if self.offered > LONGEST {
            let kept = LONGEST >> 20;
            let whole = self.offered >> 20;
            let _ = write!(
                self.file,
                "\n[cut at {kept} MB of {whole} MB; it ends:]\n{}",
                text::tail(&end.text(), 1 << 16)
            );
        }
    }
}
