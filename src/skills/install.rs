//! Puts our skills where agents find them, and never over a person's text without keeping it.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{FOLDERS, PACK};
use crate::util::error::{IoContext, Result};
use crate::util::files::{self, Encoding};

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
    let install = |(name, text, path): (&'static str, &str, PathBuf)| {
        let (outcome, backup) = match (path.exists(), differs(&path, text)) {
            (false, _) => (Outcome::Installed, None),
            (true, false) => (Outcome::Current, None),
            (true, true) if !replace => (Outcome::Kept, None),
            (true, true) => {
                let names = ["md.bak".to_owned()]
                    .into_iter()
                    .chain((2..).map(|nth| format!("md.bak{nth}")));
                (
                    Outcome::Replaced,
                    names
                        .map(|extension| path.with_extension(extension))
                        .find(|backup| !backup.exists()),
                )
            }
        };
        backup
            .iter()
            .try_for_each(|backup| std::fs::copy(&path, backup).map(drop).to("write", backup))?;
        if matches!(outcome, Outcome::Installed | Outcome::Replaced) {
            files::write(&path, text, Encoding::Utf8)?;
        }
        Ok(Installation {
            name,
            path,
            outcome,
            backup,
        })
    };
    each(base).map(install).collect()
}

pub fn describe(installations: &[Installation]) -> Vec<String> {
    let count = |outcome: Outcome| {
        installations
            .iter()
            .filter(|each| each.outcome == outcome)
            .count()
    };
    let mut lines = Vec::new();
    if count(Outcome::Installed) > 0 {
        lines.push(format!(
            "made  {} in {}",
            crate::util::text::count(count(Outcome::Installed), "skill file"),
            FOLDERS.join(" and ")
        ));
    }
    if count(Outcome::Current) > 0 {
        lines.push(format!(
            "left  {} up to date",
            crate::util::text::count(count(Outcome::Current), "skill file")
        ));
    }
    for each in installations {
        let path = files::shown(&each.path);
        lines.extend(
            (each.outcome == Outcome::Kept)
                .then(|| format!("left  {path}: it differs from ours, and shadows it")),
        );
        lines.extend(
            each.backup
                .iter()
                .map(|backup| format!("made  {path}; the old one is {}", files::name_of(backup))),
        );
    }
    lines
}
