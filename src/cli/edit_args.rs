//! The words that follow `workboard edit`, on the command line or in a batch.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::help::task_ids;
use crate::board::edit::{Edit, Id};
use crate::util::error::{Error, Result};
use crate::util::files;
use crate::util::json::{self, Object};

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
    #[arg(value_name = "TITLE", required_unless_present_any = ["from", "title"])]
    named: Option<String>,
    /// The same, also for a title that begins with a dash
    #[arg(long, allow_hyphen_values = true, conflicts_with = "named")]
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
            ("title", self.title.or(self.named)),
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

        let mut task = Object::new();
        for (field, text) in texts {
            if let Some(text) = text {
                task.insert(field.to_owned(), text.into());
            }
        }
        for (field, list) in lists {
            if !list.is_empty() {
                task.insert(field.to_owned(), list.into());
            }
        }

        for field in &self.field {
            let Some((name, text)) = field.split_once('=') else {
                let cause = format!("`--field {field}` has no value");
                return Err(Error::usage(cause).hint("write it as NAME=VALUE"));
            };

            let list = json::parse(text).ok().filter(Value::is_array);
            task.insert(name.to_owned(), list.unwrap_or(text.into()));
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

pub enum Request {
    One(Edit),
    /// The file that holds several edits.
    Batch(PathBuf),
}

impl Command {
    pub fn request(self) -> Result<Request> {
        let edit = match self {
            Self::Add(new) => {
                let tasks = match &new.from {
                    Some(file) => read_json(file)?,
                    None => new.one.task()?,
                };
                Edit::Add { tasks }
            }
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
            Self::Batch { file } => return Ok(Request::Batch(file)),
        };

        Ok(Request::One(edit))
    }
}
