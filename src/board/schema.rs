//! The schema that a board answers to: its owner's when there is one, else ours.

use std::path::Path;

use schemars::JsonSchema;
use serde_json::Value;

use super::Board;
use crate::util::error::{Error, Result};
use crate::util::{files, json};

pub const FILE_NAME: &str = "workboard.schema.json";
/// Generated from [`Workboard`], and kept equal to it by a test.
pub const OURS: &str = include_str!("../../schemas/board.schema.json");

/// A plan: small tasks, and the order in which they can be done.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "these types exist to be described")]
pub struct Workboard {
    #[schemars(default)]
    schema_version: String,
    /// The day of the latest edit.
    #[schemars(default)]
    last_updated: String,
    tasks: Vec<Task>,
}

/// One piece of work that fits one context window.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "these types exist to be described")]
struct Task {
    #[schemars(length(min = 1))]
    id: String,
    #[schemars(length(min = 1))]
    title: String,
    #[schemars(default)]
    description: String,
    #[schemars(extend("enum" = super::task::STATUSES))]
    status: String,
    #[schemars(default = "medium", extend("enum" = super::task::PRIORITIES))]
    priority: String,
    #[schemars(default)]
    group_id: String,
    /// The ids of the tasks that must be done first.
    #[schemars(default)]
    depends_on: Vec<String>,
    /// Reasons, outside the board, why the task cannot start.
    #[schemars(default)]
    blocked_by: Vec<String>,
    /// What can be observed once the task is done.
    #[schemars(default)]
    acceptance_criteria: Vec<String>,
    /// What a worker reads first, and keeps true.
    #[schemars(default)]
    docs: Vec<String>,
    /// The files, folders or globs that the task changes.
    #[schemars(default)]
    files: Vec<String>,
    /// Shell commands that fail before the work and pass after it.
    #[schemars(default)]
    commands: Vec<String>,
}

fn medium() -> String {
    "medium".to_owned()
}

pub struct Schema {
    document: Value,
    /// What to call it in a message.
    pub name: String,
}

impl Schema {
    pub fn ours() -> Self {
        Self {
            document: serde_json::from_str(OURS).expect("our schema is JSON"),
            name: "the built-in schema".into(),
        }
    }

    /// The board's local `$schema`, else the schema beside it, else ours.
    pub fn of(board: &Board, path: &Path) -> Result<Self> {
        let folder = files::folder_of(path);
        let named = board
            .outline
            .schema
            .iter()
            .filter(|name| !name.contains("://"))
            .map(|name| folder.join(name));
        let Some(path) = named
            .chain([folder.join(FILE_NAME)])
            .find(|path| path.is_file())
        else {
            return Ok(Self::ours());
        };

        let name = files::shown(&path.components().collect::<std::path::PathBuf>());
        Ok(Self {
            document: json::parse(&files::read(&path)?).map_err(|error| error.within(&name))?,
            name,
        })
    }

    pub fn validator(&self) -> Result<jsonschema::Validator> {
        jsonschema::validator_for(&self.document).map_err(|error| {
            Error::new(format!(
                "{} cannot be used as a schema: {}",
                self.name,
                crate::util::text::fit(&error.to_string(), 200)
            ))
            .hint(
                "mend it (a `$ref` must stay inside the file); \
                 `workboard schema board` prints ours",
            )
        })
    }

    fn resolve<'a>(&'a self, schema: &'a Value) -> &'a Value {
        let target = |schema: &&'a Value| {
            self.document
                .pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
        };

        std::iter::successors(Some(schema), target)
            .take(8)
            .last()
            .unwrap_or(schema)
    }

    pub fn is_for_bare_list(&self) -> bool {
        self.document["type"] == "array"
    }

    fn list(&self) -> &Value {
        self.resolve(if self.is_for_bare_list() {
            &self.document
        } else {
            &self.document["properties"]["tasks"]
        })
    }

    fn task(&self) -> &Value {
        self.resolve(&self.list()["items"])
    }

    /// Whether each task is valid or not whatever the others hold, so that an edit need check only
    /// its own.
    pub fn judges_tasks_singly(&self) -> bool {
        let single = |(keyword, value): (&String, &Value)| match keyword.as_str() {
            "type" | "items" | "title" | "description" | "default" | "$comment" => true,
            "minItems" => value.as_u64() <= Some(1),
            _ => false,
        };

        self.list()
            .as_object()
            .is_some_and(|list| list.iter().all(single))
    }

    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.task()["properties"]
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.keys().map(String::as_str))
    }

    pub fn field(&self, name: &str) -> &Value {
        self.resolve(&self.task()["properties"][name])
    }

    pub fn required(&self) -> Vec<String> {
        json::strings(&self.task()["required"])
    }

    pub fn allows(&self, field: &str) -> bool {
        self.task()["additionalProperties"] != false || !self.field(field).is_null()
    }

    pub fn choices(&self, field: &str) -> Vec<String> {
        json::strings(&self.field(field)["enum"])
    }
}
