//! `workboard mcp`: the board over the Model Context Protocol, through the same calls and guards
//! as the commands.

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, GetPromptRequestParams,
    GetPromptResponse, GetPromptResult, Implementation, ListPromptsResult, ListToolsResult,
    PaginatedRequestParams, Prompt, PromptMessage, Role, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};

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

pub fn serve(store: Store) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .to("start", "the server")?;
    runtime.block_on(async {
        match Server(Context { store, json: false })
            .serve(rmcp::transport::stdio())
            .await
        {
            Ok(service) => drop(service.waiting().await),
            Err(rmcp::service::ServerInitializeError::ConnectionClosed(_)) => {}
            Err(error) => {
                return Err(Error::new(format!(
                    "the client did not begin an MCP session: {error}"
                ))
                .hint("an agent starts this: `claude mcp add workboard -- workboard mcp`"));
            }
        }
        Ok(())
    })
}

struct Server(Context);

fn tools() -> Vec<Tool> {
    let tool = |name: &'static str,
                description: &'static str,
                read_only: bool,
                required: &str,
                properties: Value| {
        let schema = Object::from_iter([
            ("type".into(), "object".into()),
            ("properties".into(), properties),
            ("required".into(), json!([required])),
        ]);
        Tool::new(name, description, schema).annotate(
            ToolAnnotations::new()
                .read_only(read_only)
                .open_world(false),
        )
    };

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
            json!({"what": {"type": "string", "enum": ["validate", "lint"]}}),
        ),
    ]
}

impl Server {
    fn call(&self, tool: &str, arguments: &Value) -> Result<String> {
        let bad =
            |cause: String| Error::usage(cause).hint("the tool's description gives its arguments");
        let given = |name: &str| Some(prose(&arguments[name])).filter(|value| !value.is_empty());
        let needed = |name: &str| given(name).ok_or_else(|| bad(format!("`{name}` is missing")));
        let query = |query: Query| query::run(&self.0, query);
        let reply = match (tool, given("what").as_deref()) {
            ("edit", _) => edit::apply(
                &self.0,
                &batch::from_json(&arguments["edits"])?,
                arguments["dry_run"] == true,
                true,
            ),
            ("check", Some("validate")) => inspect::validate(&self.0),
            ("check", Some("lint")) => inspect::lint(&self.0, false),
            ("query", Some("next")) => query(Query::Next {
                group: given("group"),
            }),
            ("query", Some("show")) => query(Query::Show {
                id: needed("id")?,
                fields: Vec::new(),
            }),
            ("query", Some("why")) => query(Query::Why { id: needed("id")? }),
            ("query", Some("stats")) => query(Query::Stats),
            ("query", Some("list")) => query(Query::List(
                serde_json::from_value::<Filter>(arguments.clone())
                    .map_err(|error| bad(error.to_string()))?,
            )),
            ("query", Some("jq")) => {
                return self.evaluate(&Expression::Jq(jq::Query {
                    filter: needed("expression")?,
                    compact: true,
                    ..jq::Query::default()
                }));
            }
            ("query", Some("path")) => {
                return self.evaluate(&Expression::Path(needed("expression")?));
            }
            (_, what) => Err(
                bad(format!("`what` cannot be `{}`", what.unwrap_or_default()))
                    .suggest(what.unwrap_or_default(), QUERIES),
            ),
        };

        match reply {
            // That nothing can start is an answer.
            Err(error) if error.exit == exit::NEEDS_PERSON => Ok(error.cause),
            reply => reply.map(|reply| reply.text),
        }
    }

    /// The filter gets no environment, so that it cannot read the server's secrets.
    fn evaluate(&self, expression: &Expression) -> Result<String> {
        let answer = bounded::run(&self.0.store.load()?, expression, Environment::Empty)?;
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
        if !tools().iter().any(|tool| tool.name == request.name) {
            return Err(ErrorData::invalid_params(
                format!(
                    "there is no tool `{}`; use query, edit or check",
                    request.name
                ),
                None,
            ));
        }

        Ok(
            match self.call(&request.name, &request.arguments.unwrap_or_default().into()) {
                Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]).into(),
                Err(error) => {
                    CallToolResult::error(vec![ContentBlock::text(error.to_string())]).into()
                }
            },
        )
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        let skills = PACK.iter().filter_map(|(name, _)| Skill::ours(name));
        Ok(ListPromptsResult::with_all_items(
            skills
                .map(|skill| Prompt::new(skill.name, Some(skill.description), None))
                .collect(),
        ))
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
