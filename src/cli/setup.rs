//! The `workboard` commands that bring things into a project: `init`, `skills`, `import`, `merge`
//! and `schema`.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use super::{Context, Reply};
use crate::agent::summary::Summary;
use crate::board::import::{self, Format};
use crate::board::store::Draft;
use crate::board::{Board, Status, Task, merge, schema};
use crate::commands::{editor, init};
use crate::config::Config;
use crate::journal::event::Entry;
use crate::skills::{self, FOLDERS, Skill, install};
use crate::ui::console;
use crate::util::error::{Error, Result};
use crate::util::json::prose;
use crate::util::{files, text};

pub fn init(context: &Context, replace: bool) -> Result<Reply> {
    let root = context.store.root();
    let replace = replace || offer_to_replace(&install::shadows(root));

    let mut lines = init::init(
        &context.store,
        replace,
        super::start::plain_reporter(context),
    )?;
    if !install::shadows(root).is_empty() {
        let advice = "`workboard skills install --replace` replaces those, and keeps a backup";
        lines.push(format!("      {advice}"));
    }

    if let Some(home) = files::home()
        && home != root
    {
        lines.extend(review_home_skills(&home)?);
    }

    let value = json!({"board": context.store.path.to_string_lossy(), "steps": lines});
    let next =
        "next: `ralphloop plan \"your idea\"`, or `workboard import PATH` for a plan that you have";
    Ok(context.reply(&value, || {
        format!("{}\n{next}", text::clean(&lines.join("\n")))
    }))
}

/// An agent that a person talks to may prefer the skills in their home folder.
fn review_home_skills(home: &Path) -> Result<Vec<String>> {
    let shadows = install::shadows(home);
    if shadows.is_empty() {
        return Ok(Vec::new());
    }
    if offer_to_replace(&shadows) {
        return Ok(install::describe(&install::install(home, true)?));
    }

    Ok(vec![format!(
        "left  {}, which may shadow ours; \
         `workboard skills install --global --replace` replaces them",
        listed(&shadows)
    )])
}

fn offer_to_replace(shadows: &[PathBuf]) -> bool {
    let question = format!(
        "These skills differ from ours and shadow them: {}\nReplace them, keeping a backup?",
        listed(shadows)
    );

    !shadows.is_empty() && console::confirm(&question, false)
}

fn listed(paths: &[PathBuf]) -> String {
    text::join_limited(paths.iter().map(|path| files::shown(path)), 10)
}

pub fn install_skills(context: &Context, global: bool, replace: bool) -> Result<Reply> {
    let base = if global {
        files::home()
            .ok_or_else(|| Error::new("HOME is not set").hint("set it, or leave out --global"))?
    } else {
        context.store.root().to_owned()
    };

    let done = install::install(&base, replace)?;

    let mut lines = install::describe(&done);
    if done
        .iter()
        .any(|each| each.outcome == install::Outcome::Kept)
    {
        lines.push("--replace replaces those, and keeps a backup".to_owned());
    }

    Ok(context.reply(&done, || lines.join("\n")))
}

#[derive(Serialize)]
struct ListedSkill {
    name: String,
    /// Where it comes from, or why it cannot be read.
    source: String,
    takes_task: bool,
    description: String,
}

impl ListedSkill {
    fn find(name: String, root: &Path) -> Self {
        match Skill::require(&name, root, FOLDERS[0]) {
            Ok(skill) => Self {
                name,
                source: skill.source(),
                takes_task: skill.takes_task,
                description: skill.description,
            },
            Err(error) => Self {
                name,
                source: error.cause,
                takes_task: false,
                description: String::new(),
            },
        }
    }

    fn line(&self) -> String {
        let name = text::line(&self.name);
        let kind = if self.takes_task { "task" } else { "prompt" };

        format!("{name:18} {kind:7} {}", text::line(&self.source))
    }
}

pub fn list_skills(context: &Context) -> Reply {
    let root = context.store.root();
    let all: Vec<ListedSkill> = skills::names(root)
        .into_iter()
        .map(|name| ListedSkill::find(name, root))
        .collect();

    context.reply(&all, || {
        let lines: Vec<String> = all.iter().map(ListedSkill::line).collect();
        lines.join("\n")
    })
}

pub fn import(
    context: &Context,
    path: &Path,
    format: Option<Format>,
    dry_run: bool,
) -> Result<Reply> {
    let store = &context.store;
    let (format, source) = import::read(path, format, store.root())?;
    let add = |board: &mut Board, schema: &schema::Schema| import::add(board, schema, source);

    let (outcome, draft) = if dry_run && !store.exists() {
        Draft::of(Board::empty(), &store.schema(&Board::empty())?, add)?
    } else {
        init::make_board(store)?;
        editor::change(store, dry_run, add)?
    };

    let mut value = json!(outcome);
    value["format"] = json!(format);

    Ok(context.reply(&value, || {
        let verb = if dry_run { "would import" } else { "imported" };
        let mut lines = vec![format!(
            "{verb} {} from {}: {} done, {} dependency edges",
            text::count(outcome.added.len(), "task"),
            prose(&value["format"]),
            outcome.done,
            outcome.dependencies
        )];

        if dry_run {
            lines.extend(preview(&draft.after, &outcome.added));
        }
        if outcome.present > 0 {
            let present = outcome.present;
            lines.push(format!(
                "on the board already, and left as they are: {present}"
            ));
        }

        lines.extend(outcome.notes.iter().take(30).map(|note| text::line(note)));
        lines.extend(next_step(&draft.after, &outcome.added));

        lines.join("\n")
    }))
}

fn next_step(board: &Board, added: &[String]) -> Option<String> {
    let open = added
        .iter()
        .filter(|id| board.status_of(id) != Some(&Status::Done));
    let open: Vec<Task> = open.filter_map(|id| board.get(id).ok()).collect();
    let unchecked = open
        .iter()
        .filter(|task| task.list("commands").is_empty())
        .count();

    let advice = match unchecked {
        _ if open.is_empty() => return None,
        0 => "read the `commands` that the plan gave, which the loop will run".to_owned(),
        _ if unchecked == open.len() => {
            "imported tasks have no `commands` to prove them".to_owned()
        }
        _ => format!("no `commands` prove {unchecked} of the open tasks"),
    };
    Some(format!(
        "next: {advice}; `workboard lint` lists what each lacks"
    ))
}

/// A line for each of the first tasks that an import would add.
fn preview(board: &Board, added: &[String]) -> Vec<String> {
    const MOST: usize = 50;

    let mut lines = Vec::new();
    for at in added.iter().filter_map(|id| board.find(id)).take(MOST) {
        let row = &board.rows()[at];
        let line = format!("{} [{}] {}", row.id, row.status, board.label(at, "title"));
        lines.push(format!("  {}", text::fit(&line, 110)));
    }

    if added.len() > MOST {
        lines.push(format!("  … and {} more", added.len() - MOST));
    }
    lines
}

pub fn merge(context: &Context, [base, ours, theirs]: [&Path; 3]) -> Result<Reply> {
    let load = |path: &Path, side: &str| {
        let (text, encoding) = files::read_encoded(path)?;
        // git gives an empty base when both sides added the file.
        let is_absent = side == "base" && text.trim().is_empty();
        let text = if is_absent {
            "{\"tasks\": []}".to_owned()
        } else {
            text
        };

        let failure = format!("nothing was merged, because of the {side} board");
        Board::parse(text, encoding).map_err(|error| error.within(failure))
    };

    let mut board = load(ours, "our")?;
    let before = board.text().to_owned();
    let outcome = merge::merge(&load(base, "base")?, &mut board, &load(theirs, "their")?)?;
    if board.text() != before {
        files::write(ours, board.text(), board.encoding)?;
    }

    for conflict in &outcome.conflicts {
        console::err(&format!("conflict: {}", text::line(conflict)));
    }

    if !outcome.conflicts.is_empty() {
        console::err(
            "hint: the board is valid JSON and all else is merged; \
             settle these with `workboard edit`, then `git add` it",
        );
    }

    let notes: Vec<String> = outcome.notes.iter().map(|note| text::line(note)).collect();
    let reply = context.reply(&outcome, || notes.join("\n"));
    Ok(reply.failing_if(!outcome.conflicts.is_empty()))
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum SchemaName {
    /// docs/workboard.json
    #[value(alias = "workboard")]
    Board,
    /// A worker's summary, as the log holds it
    Summary,
    /// ralphloop.toml
    Config,
    /// One line of the journal
    #[value(alias = "journal-line")]
    Journal,
}

pub fn schema(name: SchemaName) -> String {
    let generator = schemars::generate::SchemaSettings::draft07().into_generator();
    let schema = match name {
        SchemaName::Board => generator.into_root_schema_for::<schema::Workboard>(),
        SchemaName::Summary => generator.into_root_schema_for::<Summary>(),
        SchemaName::Config => generator.into_root_schema_for::<Config>(),
        SchemaName::Journal => generator.into_root_schema_for::<Entry>(),
    };

    format!("{:#}\n", schema.as_value())
}
