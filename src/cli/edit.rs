//! `workboard edit`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::help::task_ids;
use super::{Context, Reply, batch};
use crate::board::edit::{Edit, Id};
use crate::board::{Status, Task};
use crate::commands::editor;
use crate::util::error::{Error, Result};
use crate::util::json::{self, Object};
use crate::util::{files, text};

#[derive(Debug, clap::Args)]
pub struct Target {
    /// The task
    #[arg(add = task_ids())]
    id: String,
}

#[derive(Debug, clap::Args)]
pub struct Elements {
    #[command(flatten)]
    task: Target,
    /// A list, such as depends_on or commands
    field: String,
    /// Its elements; put `--` before one that begins with a dash
    #[arg(required = true, value_name = "VALUE")]
    values: Vec<String>,
}

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Add a task, or an array of them, all or nothing
    Add(Box<New>),
    /// Replace a field; a list takes a JSON array
    Set {
        #[command(flatten)]
        task: Target,
        /// Any field but the id
        field: String,
        /// Its new value
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Add to a list
    Append(Elements),
    /// Take from a list
    Remove(Elements),
    /// Mark a startable task, or the next one, in progress
    Claim {
        /// The task [default: the next]
        #[arg(add = task_ids())]
        id: Option<String>,
    },
    /// Mark a task done, without running its checks
    Done(Target),
    /// Give up a claim
    Release(Target),
    /// Mark a task blocked
    Block {
        #[command(flatten)]
        task: Target,
        /// What it waits for
        #[arg(allow_hyphen_values = true)]
        reason: String,
    },
    /// Clear what blocks a task
    Unblock(Target),
    /// Put two or more chained pieces in a task's place
    Split {
        #[command(flatten)]
        task: Target,
        /// A JSON array of pieces, which inherit what they omit; - is stdin
        #[arg(long, value_name = "FILE")]
        from: PathBuf,
    },
    /// Delete a task that is not in progress or depended on
    Delete(Target),
    /// Several edits, all or nothing
    Batch {
        /// An edit a line as it would follow `workboard edit`, or JSON like {"op": "done", "id":
        /// "A-1"}; - is stdin
        file: PathBuf,
    },
}

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct New {
    /// Read a JSON task, or an array of them; - is stdin
    #[arg(long, value_name = "FILE", conflicts_with = "one")]
    from: Option<PathBuf>,
    #[command(flatten)]
    one: One,
}

#[derive(Debug, clap::Args)]
#[group(id = "one")]
pub struct One {
    /// What is to be done
    #[arg(long, required_unless_present = "from", allow_hyphen_values = true)]
    title: Option<String>,
    /// [default: the next of the group]
    #[arg(long)]
    id: Option<String>,
    /// [default: that of the id, else the board's only one]
    #[arg(long, alias = "group-id")]
    group: Option<String>,
    /// [default: the title]
    #[arg(long, allow_hyphen_values = true)]
    description: Option<String>,
    /// critical, high, medium or low [default: medium]
    #[arg(long)]
    priority: Option<String>,
    /// [default: todo]
    #[arg(long)]
    status: Option<String>,
    /// A task that must be done first; may be repeated
    #[arg(long, value_name = "ID", value_delimiter = ',', add = task_ids())]
    depends_on: Vec<String>,
    /// An acceptance criterion; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    #[arg(aliases = ["criterion", "acceptance-criteria"])]
    criteria: Vec<String>,
    /// A doc to read; may be repeated
    #[arg(long, value_name = "PATH", alias = "docs")]
    doc: Vec<String>,
    /// A file that it changes; may be repeated
    #[arg(long, value_name = "PATH", alias = "files")]
    file: Vec<String>,
    /// A check; may be repeated
    #[arg(long, alias = "commands")]
    command: Vec<String>,
    /// A field of the board's own schema; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    field: Vec<String>,
}

impl One {
    fn task(self) -> Result<Value> {
        let texts = [
            ("id", self.id),
            ("title", self.title),
            ("description", self.description),
            ("status", self.status),
            ("priority", self.priority),
            ("group_id", self.group),
        ];
        let lists = [
            ("depends_on", self.depends_on),
            ("acceptance_criteria", self.criteria),
            ("docs", self.doc),
            ("files", self.file),
            ("commands", self.command),
        ];
        let mut task: Object = texts
            .into_iter()
            .filter_map(|(field, value)| Some((field.to_owned(), value?.into())))
            .collect();
        task.extend(
            lists
                .into_iter()
                .filter(|(_, list)| !list.is_empty())
                .map(|(field, list)| (field.to_owned(), list.into())),
        );
        for field in &self.field {
            let (name, value) = field.split_once('=').ok_or_else(|| {
                Error::usage(format!("`--field {field}` has no value"))
                    .hint("write it as NAME=VALUE")
            })?;
            task.insert(
                name.to_owned(),
                json::parse(value)
                    .ok()
                    .filter(Value::is_array)
                    .unwrap_or(value.into()),
            );
        }

        Ok(task.into())
    }
}

fn read_json(path: &Path) -> Result<Value> {
    json::parse(&files::read(path)?).map_err(|error| {
        error.within(if path == "-" {
            "standard input".to_owned()
        } else {
            files::shown(path)
        })
    })
}

impl Command {
    pub fn edits(self) -> Result<Vec<Edit>> {
        Ok(vec![match self {
            Self::Add(new) => Edit::Add {
                tasks: new
                    .from
                    .clone()
                    .as_deref()
                    .map_or_else(|| new.one.task(), read_json)?,
            },
            Self::Set { task, field, value } => Edit::Set {
                id: Id(task.id),
                field,
                value: value.into(),
            },
            Self::Append(Elements {
                task,
                field,
                values,
            }) => Edit::Append {
                id: Id(task.id),
                field,
                values: values.into(),
            },
            Self::Remove(Elements {
                task,
                field,
                values,
            }) => Edit::Remove {
                id: Id(task.id),
                field,
                values: values.into(),
            },
            Self::Claim { id } => Edit::Claim { id: id.map(Id) },
            Self::Done(task) => Edit::Done { id: Id(task.id) },
            Self::Release(task) => Edit::Release { id: Id(task.id) },
            Self::Block { task, reason } => Edit::Block {
                id: Id(task.id),
                reason,
            },
            Self::Unblock(task) => Edit::Unblock { id: Id(task.id) },
            Self::Split { task, from } => Edit::Split {
                id: Id(task.id),
                tasks: read_json(&from)?,
            },
            Self::Delete(task) => Edit::Delete { id: Id(task.id) },
            Self::Batch { file } => return batch::from_text(&files::read(&file)?),
        }])
    }
}

pub fn run(context: &Context, command: Command, dry_run: bool) -> Result<Reply> {
    let gives_many = matches!(
        command,
        Command::Add(_) | Command::Split { .. } | Command::Batch { .. }
    );
    apply(context, &command.edits()?, dry_run, gives_many)
}

pub fn apply(context: &Context, edits: &[Edit], dry_run: bool, gives_many: bool) -> Result<Reply> {
    let (tasks, draft) = editor::apply(&context.store, edits, dry_run)?;
    let line = |task: &Task| {
        let what = match (
            draft.before.find(&task.id()),
            draft.after.status_of(&task.id()),
        ) {
            (None, _) => "added",
            (_, None) => "deleted",
            _ if draft.changes.is_empty() => "unchanged",
            (Some(at), Some(status)) if draft.before.rows()[at].status != *status => {
                Status::as_str(status)
            }
            _ => "changed",
        };

        text::fit(&format!("{} {what}: {}", task.id(), task.title()), 160)
    };

    let text = || match (edits, &tasks[..]) {
        ([Edit::Claim { .. }], [task]) => task.describe(),
        (_, []) => "nothing to do".to_owned(),
        _ => {
            let mut lines: Vec<String> = tasks.iter().take(50).map(line).collect();
            // A batch may change one task several times.
            lines.dedup();
            lines.extend((tasks.len() > 50).then(|| format!("… and {} more", tasks.len() - 50)));
            lines.join("\n")
        }
    };

    Ok(match &tasks[..] {
        _ if dry_run && !context.json && draft.changes.is_empty() => {
            Reply::text("nothing would change")
        }
        _ if dry_run && !context.json => Reply::raw(draft.diff(&files::shown(&context.store.path))),
        [task] if !gives_many => context.reply(task, text),
        _ => context.reply(&tasks, text),
    })
}
