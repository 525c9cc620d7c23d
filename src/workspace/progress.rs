//! `--progress FILE`: a line for each cycle, kept in the repository, whose end the next worker
//! reads.

use std::fs;
use std::path::PathBuf;

use super::Worktree;
use crate::model::record::Record;
use crate::util::error::{IoContext, Result};
use crate::util::{clock, files, text};

fn path(worktree: &Worktree) -> Option<PathBuf> {
    Some(worktree.git.path(worktree.progress.as_ref()?))
}

fn line(record: &Record) -> String {
    let mut parts = Vec::new();
    if let Some(summary) = &record.summary {
        parts.extend(summary.work_done.clone().or(summary.commit_msg.clone()));
    }
    if !record.reason.is_empty() {
        parts.push(record.reason.clone());
    }

    let day = clock::local(record.started_at).date();
    let task = record
        .task
        .clone()
        .unwrap_or(format!("cycle {}", record.cycle));
    let line = format!("{day} {task} {}: {}", record.verdict, parts.join("; "));
    format!("- {}\n", text::fit(&line, 600))
}

/// Adds a cycle's line to the file in `worktree`, which may be the checkout.
pub fn append(worktree: &Worktree, record: &Record) -> Result<()> {
    let Some(path) = path(worktree) else {
        return Ok(());
    };
    let mut text = fs::read(&path).unwrap_or_default();
    if !text.is_empty() && !text.ends_with(b"\n") {
        text.push(b'\n');
    }
    text.extend(line(record).bytes());
    write(worktree, &text)
}

/// Takes back the line of a cycle that did not land after all.
pub fn retract(worktree: &Worktree, record: &Record) -> Result<()> {
    let text = path(worktree)
        .and_then(|path| fs::read(path).ok())
        .unwrap_or_default();
    match text.strip_suffix(line(record).as_bytes()) {
        Some(earlier) => write(worktree, earlier),
        None => Ok(()),
    }
}

/// Makes the file in `to` like that in `from`. The checkout's has the lines of failed cycles, which
/// the next commit takes along.
pub fn copy(from: &Worktree, to: &Worktree) -> Result<()> {
    match path(from).and_then(|path| fs::read(path).ok()) {
        Some(text) => write(to, &text),
        None => Ok(()),
    }
}

fn write(worktree: &Worktree, text: &[u8]) -> Result<()> {
    let path = path(worktree).expect("the caller has read it");
    let folder = files::folder_of(&path);
    fs::create_dir_all(folder).to("make", folder)?;
    fs::write(&path, text).to("write", &path)
}

pub fn tail(worktree: &Worktree) -> Option<Vec<String>> {
    let text = text::tail(&files::read(&path(worktree)?).ok()?, 2000);
    let lines = text.lines().map(|line| line.trim_start_matches("- "));
    Some(lines.map(String::from).collect())
}
