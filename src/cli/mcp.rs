//! `workboard mcp`: the board over the Model Context Protocol, through the same calls and guards
//! as the commands.

use std::io::Write;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, GetPromptRequestParams,
    GetPromptResponse, GetPromptResult, Implementation, ListPromptsResult, ListToolsResult,
    PaginatedRequestParams, Prompt, PromptMessage, Role, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};

use super::query::{self, Query};
use super::{Context, batch, edit, inspect};
use crate::board::bounded::{self, Environment, Expression};
use crate::board::jq;
use crate::board::query::Filter;
use crate::board::store::Store;
use crate::skills::{FOLDERS, PACK, Skill};
use crate::util::error::{Error, IoContext, Result, exit};
use crate::util::json::{Object, prose};
use crate::util::text;

const QUERIES: [&str; 7] = ["next", "show", "list", "why", "stats", "jq", "path"];
const CHECKS: [&str; 2] = ["validate", "lint"];

pub fn serve(store: Store) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .to("start", "the server")?;
    let server = Server(Context {
        local_store: store.clone(),
        store,
        json: false,
    });

    runtime.block_on(async {
        let (sender, requests) = tokio::io::duplex(64 * 1024);
        tokio::spawn(pass_on_requests(sender));

        match server.serve((requests, tokio::io::stdout())).await {
            Ok(service) => drop(service.waiting().await),
            Err(ServerInitializeError::ConnectionClosed(_)) => {}
            Err(error) => {
                let cause = format!("the client did not begin an MCP session: {error}");
                let hint = "an agent starts this: `claude mcp add workboard -- workboard mcp`";
                return Err(Error::new(cause).hint(hint));
            }
        }
        Ok(())
    })
}

/// The library drops a line that is not JSON in silence, and its sender would wait for ever.
async fn pass_on_requests(mut server: DuplexStream) -> std::io::Result<()> {
    let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
    while let Some(line) = lines.next_segment().await? {
        let request = String::from_utf8_lossy(&line);
        let request = request.trim_start_matches('\u{feff}').trim();

        match serde_json::from_str::<serde::de::IgnoredAny>(request) {
            Ok(_) => server.write_all(format!("{request}\n").as_bytes()).await?,
            Err(_) if request.is_empty() => {}
            Err(cause) => {
                let error = ErrorData::parse_error(cause.to_string(), None);
                let reply = json!({"jsonrpc": "2.0", "id": null, "error": error});
                writeln!(std::io::stdout(), "{reply}")?;
            }
        }
    }
    Ok(())
}

struct Server(Context);

fn tool(
    name: &'static str,
    description: &'static str,
    read_only: bool,
    required: &str,
    properties: Value,
) -> Tool {
    let schema = Object::from_iter([
        ("type".into(), "object".into()),
        ("properties".into(), properties),
        ("required".into(), json!([required])),
    ]);
    let annotations = ToolAnnotations::new()
        .read_only(read_only)
        .open_world(false);

    Tool::new(name, description, schema).annotate(annotations)
}

fn tools() -> Vec<Tool> {
    let text = json!({"type": "string"});
    let flag = json!({"type": "boolean"});
    let query = json!({
        "what": {"type": "string", "enum": QUERIES},
        "id": text,
        "expression": text,
        "group": text,
        "status": text,
        "priority": text,
        "search": text,
        "ready": flag,
        "all": flag,
        "limit": {"type": "integer"},
    });

    vec![
        tool(
            "query",
            "Ask the task board. next: the next startable task. show, why: one task by id, or \
             what holds it. list: a line a task, unfinished ones unless all or status. stats: \
             counts. jq, path: a jq or JSONPath expression.",
            true,
            "what",
            query,
        ),
        tool(
            "edit",
            "Change the task board: all edits or none. Each is one of {op:add,tasks:[task]}, \
             {op:set,id,field,value}, {op:append|remove,id,field,values:[]}, {op:claim,id?}, \
             {op:done|release|unblock|delete,id}, {op:block,id,reason}, \
             {op:split,id,tasks:[task]}. A task has title, and may have id, group_id, \
             description, priority, depends_on, acceptance_criteria, docs, files, commands.",
            false,
            "edits",
            json!({"edits": {"type": "array", "items": {"type": "object"}}, "dry_run": flag}),
        ),
        tool(
            "check",
            "validate: the board's schema and graph errors. lint: tasks that would waste a run.",
            true,
            "what",
            json!({"what": {"type": "string", "enum": CHECKS}}),
        ),
    ]
}

fn bad_arguments(cause: String) -> Error {
    Error::usage(cause).hint("the tool's description gives its arguments")
}

fn unknown_what(what: &str, known: &[&str]) -> Error {
    let cause = format!("`what` cannot be `{what}`, but only {}", known.join(", "));
    bad_arguments(cause).suggest(what, known.iter().copied())
}

/// An argument that is ignored can do harm: a `dry_run` of `"true"` must not edit.
fn require_fitting(tool: &Tool, arguments: &Object) -> Result<()> {
    let known = &tool.input_schema["properties"];

    for (name, value) in arguments {
        let Some(wanted) = known[name]["type"].as_str() else {
            // Nothing that only reads is made unsafe by an extra argument.
            if tool.name != "edit" {
                continue;
            }
            let unknown = bad_arguments(format!("there is no argument `{name}`"));
            return Err(unknown.suggest(name, ["edits", "dry_run"]));
        };

        let fits = match wanted {
            "boolean" => value.is_boolean(),
            "integer" => value.is_u64(),
            // One edit may stand alone.
            "array" => value.is_array() || value.is_object(),
            _ => value.is_string() || (name == "id" && value.is_number()),
        };
        if !fits {
            let given = text::fit(&value.to_string(), 60);
            let cause = format!("`{name}` must be of the type {wanted}, and is {given}");
            return Err(bad_arguments(cause));
        }
    }
    Ok(())
}

fn optional(arguments: &Value, name: &str) -> Option<String> {
    Some(prose(&arguments[name])).filter(|value| !value.is_empty())
}

fn required(arguments: &Value, name: &str) -> Result<String> {
    optional(arguments, name).ok_or_else(|| bad_arguments(format!("`{name}` is missing")))
}

fn parse_query(what: &str, arguments: &Value) -> Result<Query> {
    match what {
        "next" => Ok(Query::Next {
            group: optional(arguments, "group"),
        }),
        "show" => Ok(Query::Show(query::Show {
            id: required(arguments, "id")?,
            fields: Vec::new(),
        })),
        "why" => Ok(Query::Why {
            id: required(arguments, "id")?,
        }),
        "stats" => Ok(Query::Stats),
        "list" => serde_json::from_value::<Filter>(arguments.clone())
            .map(Query::List)
            .map_err(|error| bad_arguments(error.to_string())),
        _ => Err(unknown_what(what, &QUERIES)),
    }
}

impl Server {
    fn call(&self, tool: &str, arguments: &Value) -> Result<String> {
        let context = &self.0;
        let what = prose(&arguments["what"]);

        let reply = match (tool, what.as_str()) {
            ("edit", _) => {
                let edits = batch::from_json(&arguments["edits"])?;
                edit::apply(context, &edits, arguments["dry_run"] == true, true)
            }
            ("check", "validate") => inspect::validate(context),
            ("check", "lint") => inspect::lint(context, false),
            ("query", "jq") => {
                let query = jq::Query {
                    filter: required(arguments, "expression")?,
                    compact: true,
                    ..jq::Query::default()
                };
                return self.evaluate(&Expression::Jq(query));
            }
            ("query", "path") => {
                return self.evaluate(&Expression::Path(required(arguments, "expression")?));
            }
            ("query", what) => query::run(context, parse_query(what, arguments)?),
            (_, what) => Err(unknown_what(what, &CHECKS)),
        };

        match reply {
            Ok(reply) => Ok(reply.text),
            // That nothing can start is an answer.
            Err(error) if error.exit == exit::NEEDS_PERSON => Ok(error.cause),
            Err(error) => Err(error),
        }
    }

    /// The filter gets no environment, so that it cannot read the server's secrets.
    fn evaluate(&self, expression: &Expression) -> Result<String> {
        let (answer, _) = bounded::run(&self.0.store.load()?, expression, Environment::Empty)?;
        Ok(text::head(&answer, 100_000))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_tools()
                .enable_prompts()
                .build(),
        )
        .with_server_info(Implementation::new("workboard", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = &request.name;
        let Some(tool) = tools().into_iter().find(|tool| tool.name == *name) else {
            let cause = format!("there is no tool `{name}`; use query, edit or check");
            return Err(ErrorData::invalid_params(cause, None));
        };

        let mut arguments = request.arguments.unwrap_or_default();
        arguments.retain(|_, value| !value.is_null());
        let answer =
            require_fitting(&tool, &arguments).and_then(|()| self.call(name, &arguments.into()));
        let result = match answer {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.to_string())]),
        };
        Ok(result.into())
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        let prompts = PACK
            .iter()
            .filter_map(|(name, _)| Skill::ours(name))
            .map(|skill| Prompt::new(skill.name, Some(skill.description), None));

        Ok(ListPromptsResult::with_all_items(prompts.collect()))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let skill = Skill::require(&request.name, self.0.store.root(), FOLDERS[0])
            .map_err(|error| ErrorData::invalid_params(error.cause, None))?;
        Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, skill.body)]).into())
    }
}
