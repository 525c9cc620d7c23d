//! The five skills that we ship, and finding the one that a run should use.

pub mod follow_up;
pub mod install;
pub mod prompt;

use std::path::{Path, PathBuf};

use crate::util::error::{Error, Result};
use crate::util::{files, markdown};

/// Where skills lie in a repository or a home folder: for Claude Code, and for every other agent.
pub const FOLDERS: [&str; 2] = [".claude/skills", ".agents/skills"];

macro_rules! pack {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../skills/", $name, "/SKILL.md")))),*]
    };
}

pub const PACK: [(&str, &str); 5] = pack!(
    "project-plan",
    "start-task",
    "ralphloop",
    "query-workboard",
    "edit-workboard"
);

/// Hashes of the skills' bodies in earlier releases, which `init` has copied into repositories.
const RELEASED: [u64; 2] = [0x9c7131405497971d, 0xb79311912b6b4533];

#[derive(Debug, Clone)]
pub struct Skill {
    pub name: String,
    pub description: String,
    /// The text after the front matter.
    pub body: String,
    /// It is given a task. Other skills run as free prompts.
    pub takes_task: bool,
    /// A `prompt.md.j2` beside it.
    pub template: Option<String>,
    /// `None` for one of ours that is not installed.
    pub path: Option<PathBuf>,
}

impl Skill {
    fn parse(name: &str, text: &str, path: Option<PathBuf>) -> Result<Self> {
        let (matter, body) = markdown::front_matter(text)?;
        if body.trim().is_empty() {
            return Err(
                Error::new("the skill has no instructions").hint("write them, or remove the file")
            );
        }

        let template = path
            .as_ref()
            .map(|path| path.with_file_name("prompt.md.j2"))
            .filter(|template| template.exists());
        Ok(Self {
            name: name.to_owned(),
            description: crate::util::json::prose(&matter["description"]),
            body: body.trim().to_owned(),
            takes_task: name == "start-task" || matter["metadata"]["ralph"] == "task",
            template: template
                .map(|template| files::read(&template))
                .transpose()?,
            path,
        })
    }

    pub fn ours(name: &str) -> Option<Self> {
        PACK.iter()
            .find(|(known, _)| *known == name)
            .and_then(|(name, text)| Self::parse(name, text, None).ok())
    }

    /// The repository's skill of this name, else the person's, else ours. `folder` is the agent's
    /// own of [`FOLDERS`].
    pub fn find(name: &str, root: &Path, folder: &str) -> Result<Option<Self>> {
        let mut paths = places(root, folder)
            .into_iter()
            .map(|place| place.join(name).join("SKILL.md"));
        match paths.find(|path| !name.contains('/') && path.is_file()) {
            Some(path) => {
                let shown = files::shown(&path);
                Self::parse(name, &files::read(&path)?, Some(path))
                    .map(Some)
                    .map_err(|error| error.within(shown))
            }
            None => Ok(Self::ours(name)),
        }
    }

    pub fn require(name: &str, root: &Path, folder: &str) -> Result<Self> {
        Self::find(name, root, folder)?.ok_or_else(|| {
            Error::usage(format!("there is no skill `{name}`"))
                .suggest(name, names(root).iter().map(String::as_str))
                .hint("`workboard skills list` shows them")
        })
    }

    /// Whether its text is ours, of this release or an earlier one.
    pub fn is_unedited(&self) -> bool {
        let body = self.body.replace("\r\n", "\n");
        let is_current = Self::ours(&self.name).is_some_and(|ours| ours.body == body);
        is_current || RELEASED.contains(&xxhash_rust::xxh3::xxh3_64(body.as_bytes()))
    }

    pub fn source(&self) -> String {
        self.path
            .as_ref()
            .map_or_else(|| "built in".to_owned(), |path| files::shown(path))
    }
}

/// The folders to look in, best first. A root inside a larger repository also sees the skills above
/// it.
fn places(root: &Path, folder: &str) -> Vec<PathBuf> {
    let depth = root
        .ancestors()
        .position(|above| above.join(".git").exists())
        .unwrap_or(0);
    let bases: Vec<PathBuf> = root
        .ancestors()
        .take(depth + 1)
        .map(Path::to_owned)
        .chain(files::home())
        .collect();

    // The other agents' folder serves when this agent's has no such skill, since the text goes into
    // the prompt.
    let mut folders = vec![folder];
    if folder == FOLDERS[0] {
        folders.push(FOLDERS[1]);
    }

    bases
        .iter()
        .flat_map(|base| folders.iter().map(|folder| base.join(folder)))
        .collect()
}

/// Every skill that can be run from `root`: ours first.
pub fn names(root: &Path) -> Vec<String> {
    let found = places(root, FOLDERS[0])
        .into_iter()
        .flat_map(|place| files::entries(&place));
    let mut names: Vec<String> = PACK.iter().map(|(name, _)| name.to_string()).collect();
    for name in found
        .filter(|folder| folder.join("SKILL.md").is_file())
        .map(|folder| files::name_of(&folder))
    {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}
