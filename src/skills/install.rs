//! Puts our skills where agents find them, and never over a person's text without keeping it.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{FOLDERS, PACK};
use crate::util::error::{IoContext, Result};
use crate::util::files::{self, Encoding};
use crate::util::text;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Installed,
    Current,
    /// It differs from ours, and was left.
    Kept,
    Replaced,
}

#[derive(Debug, Serialize)]
pub struct Installation {
    pub name: &'static str,
    pub path: PathBuf,
    pub outcome: Outcome,
    pub backup: Option<PathBuf>,
}

fn each(base: &Path) -> impl Iterator<Item = (&'static str, &'static str, PathBuf)> {
    FOLDERS.iter().flat_map(move |folder| {
        PACK.map(|(name, text)| (name, text, base.join(folder).join(name).join("SKILL.md")))
    })
}

fn differs(path: &Path, ours: &str) -> bool {
    path.exists() && !files::read(path).is_ok_and(|text| text.trim() == ours.trim())
}

/// The skills under `base` that have our names and other text.
pub fn shadows(base: &Path) -> Vec<PathBuf> {
    each(base)
        .filter(|(_, text, path)| differs(path, text))
        .map(|(.., path)| path)
        .collect()
}

pub fn install(base: &Path, replace: bool) -> Result<Vec<Installation>> {
    each(base)
        .map(|(name, text, path)| install_one(name, text, path, replace))
        .collect()
}

fn install_one(
    name: &'static str,
    text: &str,
    path: PathBuf,
    replace: bool,
) -> Result<Installation> {
    let outcome = if !path.exists() {
        Outcome::Installed
    } else if !differs(&path, text) {
        Outcome::Current
    } else if replace {
        Outcome::Replaced
    } else {
        Outcome::Kept
    };

    let mut backup = None;
    if outcome == Outcome::Replaced {
        backup = Some(back_up(&path)?);
    }
    if matches!(outcome, Outcome::Installed | Outcome::Replaced) {
        files::write(&path, text, Encoding::Utf8)?;
    }

    Ok(Installation {
        name,
        path,
        outcome,
        backup,
    })
}

/// Copies a skill to the first of `SKILL.md.bak`, `SKILL.md.bak2` and so on that is free.
fn back_up(path: &Path) -> Result<PathBuf> {
    let mut backup = path.with_extension("md.bak");
    let mut nth = 1;
    while backup.exists() {
        nth += 1;
        backup = path.with_extension(format!("md.bak{nth}"));
    }

    std::fs::copy(path, &backup).to("write", &backup)?;
    Ok(backup)
}

pub fn describe(installations: &[Installation]) -> Vec<String> {
    let counted = |outcome: Outcome| {
        let count = installations
            .iter()
            .filter(|each| each.outcome == outcome)
            .count();
        (count > 0).then(|| text::count(count, "skill file"))
    };

    let mut lines = Vec::new();
    if let Some(installed) = counted(Outcome::Installed) {
        lines.push(format!("made  {installed} in {}", FOLDERS.join(" and ")));
    }
    if let Some(current) = counted(Outcome::Current) {
        lines.push(format!("left  {current} up to date"));
    }

    for each in installations {
        let path = files::shown(&each.path);

        if each.outcome == Outcome::Kept {
            lines.push(format!(
                "left  {path}: it differs from ours, and shadows it"
            ));
        }
        if let Some(backup) = &each.backup {
            let backup = files::name_of(backup);
            lines.push(format!("made  {path}; the old one is {backup}"));
        }
    }
    lines
}
