//! `--progress FILE`: a line for each cycle, kept in the repository, whose end the next worker reads.

use std::io::Write;

use super::event::Record;
use super::workspace::Workspace;
use crate::util::error::{IoContext, Result};
use crate::util::{clock, files, text};

fn line(record: &Record) -> String {
    let work = record
        .summary
        .as_ref()
        .and_then(|summary| summary.work_done.clone().or(summary.commit_msg.clone()));
    let parts: Vec<String> = work
        .into_iter()
        .chain(Some(record.reason.clone()).filter(|reason| !reason.is_empty()))
        .collect();
    let (day, task) = (
        clock::local(record.started_at).date(),
        record
            .task
            .clone()
            .unwrap_or(format!("cycle {}", record.cycle)),
    );
    format!(
        "- {}\n",
        text::fit(
            &format!("{day} {task} {}: {}", record.verdict, parts.join("; ")),
            600
        )
    )
}

pub fn append(space: &Workspace, record: &Record) -> Result<()> {
    let Some(path) = space.progress.as_ref().map(|path| space.git.path(path)) else {
        return Ok(());
    };
    let gap = if std::fs::read(&path).is_ok_and(|old| !old.is_empty() && !old.ends_with(b"\n")) {
        "\n"
    } else {
        ""
    };
    let open = std::fs::create_dir_all(files::folder_of(&path)).and_then(|()| {
        std::fs::File::options()
            .append(true)
            .create(true)
            .open(&path)
    });
    open.and_then(|mut file| write!(file, "{gap}{}", line(record)))
        .to("write", &path)
}

/// Takes back the line of a cycle that did not land after all.
pub fn retract(space: &Workspace, record: &Record) -> Result<()> {
    let Some(path) = space.progress.as_ref().map(|path| space.git.path(path)) else {
        return Ok(());
    };
    let text = std::fs::read(&path).unwrap_or_default();
    text.strip_suffix(line(record).as_bytes())
        .map_or(Ok(()), |earlier| {
            std::fs::write(&path, earlier).to("write", &path)
        })
}

pub fn tail(space: &Workspace) -> Option<Vec<String>> {
    let text = files::read(&space.git.path(space.progress.as_ref()?)).ok()?;
    Some(
        text::tail(&text, 2000)
            .lines()
            .map(|line| line.trim_start_matches("- ").to_owned())
            .collect(),
    )
}
