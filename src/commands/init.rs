//! `workboard init`: makes what is missing, and says what it left.

use std::path::Path;
use std::sync::Arc;

use super::check_settings;
use crate::board::Board;
use crate::board::schema;
use crate::board::store::Store;
use crate::git::Git;
use crate::git::upstream::merge_attribute;
use crate::journal::reporter::Reporter;
use crate::skills::{self, install};
use crate::util::error::{IoContext, Result};
use crate::util::files::{self, Encoding};
use crate::util::text;
use crate::{config, process};

const MARKER: &str = "<!-- workboard:start -->";

const OUR_FILES: &[&str] = &[
    "AGENTS.md",
    "CLAUDE.md",
    ".gitattributes",
    config::FILE_NAME,
];

/// What `init` can make, from the root. A plan's commit takes these along while git does not have
/// them.
pub fn is_ours(path: &str) -> bool {
    let is_skill = |folder: &&str| {
        skills::PACK
            .iter()
            .any(|(name, _)| path == format!("{folder}/{name}/SKILL.md"))
    };

    OUR_FILES.contains(&path)
        || path.ends_with(schema::FILE_NAME)
        || skills::FOLDERS.iter().any(is_skill)
}

/// Makes the board and its schema if there is no board, and says whether it did.
pub fn make_board(store: &Store) -> Result<bool> {
    let folder = files::folder_of(&store.path);
    std::fs::create_dir_all(folder).to("make", folder)?;
    let locked = store.lock()?;
    if store.exists() {
        return Ok(false);
    }

    let schema_path = folder.join(schema::FILE_NAME);
    if !schema_path.exists() {
        files::write(&schema_path, schema::OURS, Encoding::Utf8)?;
    }

    locked.write(&Board::empty())?;
    Ok(true)
}

/// Returns a line for each thing that was made or left.
pub fn init(
    store: &Store,
    replace_skills: bool,
    reporter: Arc<dyn Reporter>,
) -> Result<Vec<String>> {
    let root = store.root();

    let mut lines = vec![board(store)?];
    lines.extend(install::describe(&install::install(root, replace_skills)?));
    lines.extend(instructions(store)?);
    lines.extend(check_settings::make_settings(store, reporter)?);

    match Git::find(root) {
        Ok(git) => lines.extend(merge_driver(&git, store)?),
        Err(_) => lines.push(String::from(
            "left  the merge driver: this is no git repository yet; \
             run `git init`, then this again",
        )),
    }
    Ok(lines)
}

fn board(store: &Store) -> Result<String> {
    let name = files::shown(&store.path);
    if make_board(store)? {
        return Ok(format!("made  {name} and its schema"));
    }

    Ok(match store.load() {
        Ok(_) => format!("left  {name} as it is"),
        Err(error) => format!("left  {name}, which cannot be read: {}", error.cause),
    })
}

/// Tells agents of the board in AGENTS.md, and has CLAUDE.md say the same.
fn instructions(store: &Store) -> Result<[String; 2]> {
    let root = store.root();
    let path = store
        .path
        .strip_prefix(root)
        .unwrap_or(&store.path)
        .display();
    let section = format!(
        "{MARKER}\n## Tasks\n\n\
         Work is planned in `{path}`. Reach it through `workboard query` and `workboard edit`, \
         and never read or write\n\
         the file itself. The skills project-plan, start-task, ralphloop, query-workboard and \
         edit-workboard say how.\n\
         <!-- workboard:end -->\n"
    );
    let add_section = |file: &Path| {
        add(file, &section, "a section on tasks", |text| {
            text.contains(MARKER)
        })
    };

    let agents = root.join("AGENTS.md");
    let for_agents = add_section(&agents)?;

    let claude = root.join("CLAUDE.md");
    let for_claude = if imports(&agents, "CLAUDE.md") {
        // An import back would be a loop, and Claude Code reads only its own file.
        add_section(&claude)?
    } else {
        let is_same = claude.canonicalize().ok() == agents.canonicalize().ok();
        let has_import = is_same || imports(&claude, "AGENTS.md");
        add(&claude, "@AGENTS.md\n", "an import of AGENTS.md", |_| {
            has_import
        })?
    };

    Ok([for_agents, for_claude])
}

fn imports(file: &Path, other: &str) -> bool {
    let text = files::read(file).unwrap_or_default();
    let import = format!("@{other}");

    text.split_whitespace()
        .any(|word| word.replace("@./", "@") == import)
}

/// Adds `block` to the end of a file, in the file's own encoding and line ends, unless it `has` it.
fn add(path: &Path, block: &str, what: &str, has: impl Fn(&str) -> bool) -> Result<String> {
    let name = files::shown(path);
    if !path.exists() {
        // Not by renaming, which would replace a link whose target is yet to be made.
        std::fs::write(path, block).to("write", path)?;
        return Ok(format!("made  {name} with {what}"));
    }

    let (text, encoding) = match files::read_encoded(path) {
        Ok(read) => read,
        Err(error) => return Ok(format!("left  {name} without {what}: {}", error.cause)),
    };

    if has(&text) {
        return Ok(format!("left  {name} as it is"));
    }

    let gap = match text.chars().last() {
        None => "",
        Some('\n') => "\n",
        Some(_) => "\n\n",
    };

    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let added = format!("{gap}{block}").replace('\n', line_end);

    files::write(path, &(text + &added), encoding)?;
    Ok(format!("added {what} to {name}"))
}

fn merge_driver(git: &Git, store: &Store) -> Result<Vec<String>> {
    let board = store
        .path
        .strip_prefix(store.root())
        .unwrap_or(&store.path)
        .to_string_lossy();
    let attribute = add(
        &store.root().join(".gitattributes"),
        &merge_attribute(&board),
        "the board's merge driver",
        |text| text.contains("merge=workboard"),
    )?;
    if git.run(&["config", "merge.workboard.driver"]).is_ok() {
        return Ok(vec![attribute]);
    }

    let program = match process::find("workboard", &git.top) {
        Some(_) => "workboard".to_owned(),
        None => text::quoted(&process::ourselves().to_string_lossy()),
    };
    let driver = format!("{program} merge %O %A %B");

    let line = match git.run(&["config", "merge.workboard.driver", &driver]) {
        Ok(_) => "added the merge driver to git's settings for this clone".to_owned(),
        Err(error) => format!(
            "left  git's settings without the merge driver: {}",
            error.cause
        ),
    };
    Ok(vec![attribute, line])
}
