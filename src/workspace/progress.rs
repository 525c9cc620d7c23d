//! `--progress FILE`: a line for each cycle, kept in the repository, whose end the next worker
//! reads.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use super::Workspace;
use crate::model::record::Record;
use crate::util::error::{IoContext, Result};
use crate::util::{clock, files, text};

fn path(space: &Workspace) -> Option<PathBuf> {
    Some(space.git.path(space.progress.as_ref()?))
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

pub fn append(space: &Workspace, record: &Record) -> Result<()> {
    let Some(path) = path(space) else {
        return Ok(());
    };
    let old = fs::read(&path).unwrap_or_default();
    let gap = if old.is_empty() || old.ends_with(b"\n") {
        ""
    } else {
        "\n"
    };

    let folder = files::folder_of(&path);
    fs::create_dir_all(folder).to("make", folder)?;
    let mut file = File::options()
        .append(true)
        .create(true)
        .open(&path)
        .to("write", &path)?;
    write!(file, "{gap}{}", line(record)).to("write", &path)
}

/// Takes back the line of a cycle that did not land after all.
pub fn retract(space: &Workspace, record: &Record) -> Result<()> {
    let Some(path) = path(space) else {
        return Ok(());
    };
    let text = fs::read(&path).unwrap_or_default();
    match text.strip_suffix(line(record).as_bytes()) {
        Some(earlier) => fs::write(&path, earlier).to("write", &path),
        None => Ok(()),
    }
}

pub fn tail(space: &Workspace) -> Option<Vec<String>> {
    let text = text::tail(&files::read(&path(space)?).ok()?, 2000);
    let lines = text.lines().map(|line| line.trim_start_matches("- "));
    Some(lines.map(String::from).collect())
}
