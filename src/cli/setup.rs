//! The `workboard` commands that bring things into a project: `init`, `skills`, `import`, `merge` and `schema`.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{Context, Reply};
use crate::board::import::{self, Format};
use crate::board::store::Draft;
use crate::board::{Board, merge, schema};
use crate::commands::{editor, init};
use crate::skills::{self, FOLDERS, Skill, install};
use crate::ui::console;
use crate::util::error::{Error, Result};
use crate::util::{files, text};

pub fn init(context: &Context, replace: bool) -> Result<Reply> {
    let root = context.store.root();
    let listed =
        |paths: &[PathBuf]| text::join_limited(paths.iter().map(|path| files::shown(path)), 10);
    let offer = |paths: &[PathBuf]| {
        !paths.is_empty()
            && console::confirm(
                &format!(
                    "These skills differ from ours and shadow them: {}\nReplace them, keeping a backup?",
                    listed(paths)
                ),
                false,
            )
    };
    let replace = replace || offer(&install::shadows(root));
    let mut lines = init::init(&context.store, replace)?;
    lines.extend((!install::shadows(root).is_empty()).then(|| {
        "      `workboard skills install --replace` replaces those, and keeps a backup".to_owned()
    }));
    // An agent that a person talks to may prefer the skills in their home folder.
    if let Some((home, shadows)) = files::home()
        .filter(|home| home != root)
        .map(|home| (home.clone(), install::shadows(&home)))
        .filter(|(_, all)| !all.is_empty())
    {
        match offer(&shadows) {
            true => lines.extend(install::describe(&install::install(&home, true)?)),
            false => lines.push(format!(
                "left  {}, which may shadow ours; `workboard skills install --global --replace` replaces them",
                listed(&shadows)
            )),
        }
    }
    let next =
        "next: `ralphloop plan \"your idea\"`, or `workboard import PATH` for a plan that you have";
    Ok(context.reply(
        &json!({"board": context.store.path.to_string_lossy(), "steps": lines}),
        || format!("{}\n{next}", text::clean(&lines.join("\n"))),
    ))
}

pub fn install_skills(context: &Context, global: bool, replace: bool) -> Result<Reply> {
    let home = || {
        files::home()
            .ok_or_else(|| Error::new("HOME is not set").hint("set it, or leave out --global"))
    };
    let done = install::install(
        &if global {
            home()?
        } else {
            context.store.root().to_owned()
        },
        replace,
    )?;
    let mut lines = install::describe(&done);
    lines.extend(
        done.iter()
            .any(|each| each.outcome == install::Outcome::Kept)
            .then(|| "--replace replaces those, and keeps a backup".to_owned()),
    );
    Ok(context.reply(&done, || lines.join("\n")))
}

pub fn list_skills(context: &Context) -> Reply {
    let root = context.store.root();
    let describe = |name: String| match Skill::require(&name, root, FOLDERS[0]) {
        Ok(skill) => {
            json!({"name": name, "source": skill.source(), "takes_task": skill.takes_task, "description": skill.description})
        }
        Err(error) => {
            json!({"name": name, "source": error.cause, "takes_task": false, "description": ""})
        }
    };
    let all: Vec<serde_json::Value> = skills::names(root).into_iter().map(describe).collect();
    let field =
        |skill: &serde_json::Value, name: &str| text::line(&crate::util::json::prose(&skill[name]));
    let line = |skill: &serde_json::Value| {
        format!(
            "{:18} {:7} {}",
            field(skill, "name"),
            if skill["takes_task"] == true {
                "task"
            } else {
                "prompt"
            },
            field(skill, "source")
        )
    };
    context.reply(&all, || {
        all.iter().map(line).collect::<Vec<String>>().join("\n")
    })
}

pub fn import(
    context: &Context,
    path: &Path,
    format: Option<Format>,
    dry_run: bool,
) -> Result<Reply> {
    let (store, (format, source)) = (&context.store, import::read(path, format)?);
    let add = |board: &mut Board, schema: &schema::Schema| import::add(board, schema, source);
    let (outcome, draft) = match dry_run && !store.exists() {
        true => Draft::of(Board::empty(), &store.schema(&Board::empty())?, add)?,
        false => init::make_board(store).and_then(|_| editor::change(store, dry_run, add))?,
    };
    let mut value = json!(outcome);
    value["format"] = json!(format);
    let text = || {
        let (verb, format) = (
            if dry_run { "would import" } else { "imported" },
            crate::util::json::prose(&value["format"]),
        );
        let mut lines = vec![format!(
            "{verb} {} from {format}: {} done, {} dependency edges",
            text::count(outcome.added.len(), "task"),
            outcome.done,
            outcome.dependencies
        )];
        let shown = outcome
            .added
            .iter()
            .filter_map(|id| draft.after.find(id))
            .take(if dry_run { 50 } else { 0 });
        lines.extend(shown.map(|at| {
            format!(
                "  {}",
                text::fit(
                    &format!(
                        "{} [{}] {}",
                        draft.after.rows()[at].id,
                        draft.after.rows()[at].status,
                        draft.after.label(at, "title")
                    ),
                    110
                )
            )
        }));
        lines.extend(
            (dry_run && outcome.added.len() > 50)
                .then(|| format!("  … and {} more", outcome.added.len() - 50)),
        );
        lines.extend((outcome.present > 0).then(|| {
            format!(
                "on the board already, and left as they are: {}",
                outcome.present
            )
        }));
        lines.extend(outcome.notes.iter().take(30).map(|note| text::line(note)));
        lines.extend((outcome.added.len() > outcome.done).then(|| {
            "next: imported tasks have no `commands` to prove them; `workboard lint` lists what each lacks".to_owned()
        }));
        lines.join("\n")
    };
    Ok(context.reply(&value, text))
}

pub fn merge(context: &Context, [base, ours, theirs]: [&Path; 3]) -> Result<Reply> {
    let load = |path: &Path, side: &str| {
        let (text, encoding) = files::read_encoded(path)?;
        // git gives an empty base when both sides added the file.
        if side == "base" && text.trim().is_empty() {
            Board::parse("{\"tasks\": []}".to_owned(), encoding)
        } else {
            Board::parse(text, encoding)
        }
        .map_err(|error| error.within(format!("nothing was merged, because of the {side} board")))
    };
    let mut board = load(ours, "our")?;
    let before = board.text().to_owned();
    let outcome = merge::merge(&load(base, "base")?, &mut board, &load(theirs, "their")?)?;
    if board.text() != before {
        files::write(ours, board.text(), board.encoding)?;
    }
    outcome
        .conflicts
        .iter()
        .for_each(|conflict| console::err(&format!("conflict: {}", text::line(conflict))));
    if !outcome.conflicts.is_empty() {
        console::err(
            "hint: the board is valid JSON and all else is merged; settle these with `workboard edit`, then `git add` it",
        );
    }
    Ok(context
        .reply(&outcome, || {
            outcome
                .notes
                .iter()
                .map(|note| text::line(note))
                .collect::<Vec<String>>()
                .join("\n")
        })
        .failing_if(!outcome.conflicts.is_empty()))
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
        SchemaName::Summary => generator.into_root_schema_for::<crate::agent::summary::Summary>(),
        SchemaName::Config => generator.into_root_schema_for::<crate::config::Config>(),
        SchemaName::Journal => generator.into_root_schema_for::<crate::monitor::event::Entry>(),
    };
    format!("{:#}\n", schema.as_value())
}
