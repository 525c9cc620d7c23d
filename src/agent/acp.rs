//! Any agent that speaks the Agent Client Protocol: JSON-RPC, a line a message, on its stdio.
//!
//! The official crate wants an async runtime and the child's pipes, and reads a line of any length.
//! We need five calls, inside the one loop that bounds and supervises every worker. So this is a
//! small client with no I/O: a message goes in, and events and messages come out.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::adapter::string;
use super::event::{AgentEvent, Charge, LONGEST_ACTION, Tokens};
use super::failure::{AgentFailure, Kind};
use super::permissions::{Mode, Permissions, Tool, is_within};
use crate::util::json::elements;
use crate::util::{json, text};

const VERSION: u64 = 1;
const ASKING_MODE: &str = "default";
const SIGN_IN_NEEDED: i64 = -32000;
const NO_SUCH_METHOD: i64 = -32601;
const REMEMBERED_CALLS: usize = 32;

/// The answer that we are waiting for.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Stage {
    Greeting,
    Resuming,
    Opening,
    SigningIn,
    ChoosingMode,
    ChoosingModel,
    Prompting,
    Ended,
}

pub struct Errand<'a> {
    pub prompt: &'a str,
    pub permissions: &'a Permissions,
    pub root: &'a Path,
    /// The model to ask for, unless its argv has named that.
    pub model: Option<&'a str>,
    pub session: Option<&'a str>,
}

/// What is known of a tool call. A request for permission may give no more than its id.
#[derive(Debug, Clone, Default)]
struct Call {
    id: String,
    kind: String,
    title: String,
    command: String,
    paths: Vec<PathBuf>,
}

pub struct Client<'a> {
    errand: Errand<'a>,
    stage: Stage,
    last_request: u64,
    session: String,
    /// Its way to go on with a session, if it has one.
    resume_method: Option<&'static str>,
    /// A way to sign in with a key that it has, until that has been tried.
    key_method: Option<String>,
    /// The setting that holds its model, if it has one.
    model_option: Option<Value>,
    calls: VecDeque<Call>,
    outbox: Vec<u8>,
}

impl<'a> Client<'a> {
    pub fn new(errand: Errand<'a>) -> Self {
        let mut client = Self {
            errand,
            stage: Stage::Greeting,
            last_request: 0,
            session: String::new(),
            resume_method: None,
            key_method: None,
            model_option: None,
            calls: VecDeque::new(),
            outbox: Vec::new(),
        };

        let about = json!({"name": "ralphloop", "version": env!("CARGO_PKG_VERSION")});
        let hello =
            json!({"protocolVersion": VERSION, "clientCapabilities": {}, "clientInfo": about});
        client.request(Stage::Greeting, "initialize", hello);
        client
    }

    /// What is to be written to the agent, or `None` when nothing more will be.
    pub fn take_output(&mut self) -> Option<Vec<u8>> {
        (self.stage != Stage::Ended).then(|| std::mem::take(&mut self.outbox))
    }

    /// Asks it to stop its turn, and says whether there was one.
    pub fn cancel(&mut self) -> bool {
        let is_working = self.stage == Stage::Prompting;
        if is_working {
            self.send(json!({"method": "session/cancel", "params": {"sessionId": self.session}}));
        }
        is_working
    }

    /// Why it cannot have finished its turn, once it has exited.
    pub fn unfinished(&self) -> Option<AgentFailure> {
        match self.stage {
            Stage::Ended => None,
            Stage::Prompting => Some(AgentFailure::new(Kind::Unknown, "it ended in mid-turn")),
            _ => Some(AgentFailure::new(Kind::Setup, "it opened no ACP session")),
        }
    }

    pub fn hear(&mut self, message: &Value) -> Vec<AgentEvent> {
        let id = &message["id"];
        let params = &message["params"];

        match message["method"].as_str() {
            // While a session loads, its past is played back.
            Some("session/update") if self.stage == Stage::Prompting => {
                let update = &params["update"];
                let call = update["toolCallId"].is_string().then(|| self.note(update));
                updated(update, call)
            }
            Some("session/request_permission") => self.decide(id, params),
            Some("_auth/status_update") if params["authStatus"]["kind"] == "api_key" => {
                let source = text::fit(string(&params["authStatus"]["detail"]), 60);
                vec![AgentEvent::Charge(Charge::ApiKey(source))]
            }
            Some(_) if !id.is_null() => {
                let error = json!({"code": NO_SUCH_METHOD, "message": "Method not found"});
                self.send(json!({"id": id, "error": error}));
                Vec::new()
            }
            None if *id == self.last_request && message["error"].is_object() => {
                self.refused(&message["error"])
            }
            None if *id == self.last_request => self.answered(&message["result"]),
            _ => Vec::new(),
        }
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.outbox.extend(format!("{message}\n").into_bytes());
    }

    fn request(&mut self, stage: Stage, method: &str, params: Value) {
        self.stage = stage;
        self.last_request += 1;
        self.send(json!({"id": self.last_request, "method": method, "params": params}));
    }

    fn end(&mut self, event: Option<AgentEvent>) -> Vec<AgentEvent> {
        self.stage = Stage::Ended;
        event.into_iter().chain([AgentEvent::FINISHED]).collect()
    }

    fn answered(&mut self, result: &Value) -> Vec<AgentEvent> {
        match self.stage {
            Stage::Greeting if result["protocolVersion"] != VERSION => {
                let said = format!("it does not speak version {VERSION} of ACP");
                return self.end(Some(AgentEvent::Failure(AgentFailure::new(
                    Kind::Setup,
                    &said,
                ))));
            }
            Stage::Greeting => self.greeted(result),
            Stage::SigningIn => {
                self.open();
                return vec![AgentEvent::Charge(Charge::ApiKey("its environment".into()))];
            }
            Stage::Opening | Stage::Resuming => {
                if self.stage == Stage::Opening {
                    self.session = text::head(string(&result["sessionId"]), LONGEST_ACTION);
                }
                self.opened(result);
                if self.resume_method.is_some() {
                    return vec![AgentEvent::Session(self.session.clone())];
                }
            }
            Stage::ChoosingMode => self.choose_model(),
            Stage::ChoosingModel => self.prompt(),
            Stage::Prompting => {
                let mut events = Vec::from_iter(usage(&result["usage"]));
                events.extend(self.end(early_stop(string(&result["stopReason"]))));
                return events;
            }
            Stage::Ended => {}
        }
        Vec::new()
    }

    fn refused(&mut self, error: &Value) -> Vec<AgentEvent> {
        let needs_sign_in = error["code"] == SIGN_IN_NEEDED;
        if matches!(self.stage, Stage::Opening | Stage::Resuming)
            && needs_sign_in
            && let Some(method) = self.key_method.take()
        {
            self.request(
                Stage::SigningIn,
                "authenticate",
                json!({"methodId": method}),
            );
            return Vec::new();
        }

        let said = format!(
            "{} {}",
            string(&error["message"]),
            json::prose(&error["data"])
        );
        let status = error["code"]
            .as_u64()
            .filter(|code| (400..600).contains(code));
        let failure = AgentFailure::read(status, said.trim());
        let failure = match self.stage {
            _ if needs_sign_in => failure.or(Kind::SignIn),
            Stage::SigningIn => failure.or(Kind::SignIn),
            Stage::Prompting => failure,
            _ => failure.or(Kind::Setup),
        };
        self.end(Some(AgentEvent::Failure(failure)))
    }

    fn greeted(&mut self, result: &Value) {
        // The other ways open a browser.
        let mut methods = elements(&result["authMethods"])
            .iter()
            .map(|way| string(&way["id"]));
        self.key_method = methods.find(|id| id.contains("api-key")).map(str::to_owned);

        let abilities = &result["agentCapabilities"];
        self.resume_method = if abilities["sessionCapabilities"]["resume"].is_object() {
            Some("session/resume")
        } else {
            (abilities["loadSession"] == true).then_some("session/load")
        };
        self.open();
    }

    fn open(&mut self) {
        let mut params = json!({"cwd": self.errand.root.to_string_lossy(), "mcpServers": []});
        let Some((method, session)) = self.resume_method.zip(self.errand.session) else {
            return self.request(Stage::Opening, "session/new", params);
        };

        self.session = session.to_owned();
        params["sessionId"] = session.into();
        self.request(Stage::Resuming, method, params);
    }

    fn opened(&mut self, session: &Value) {
        let mut options = elements(&session["configOptions"]).iter();
        let option = options.find(|option| option["category"] == "model");
        self.model_option = option.map(|option| option["id"].clone());

        // In any other mode it decides for itself what may run, and does not ask us.
        let modes = &session["modes"];
        let is_asking = |mode: &Value| mode["id"] == ASKING_MODE;
        if modes["currentModeId"] != ASKING_MODE
            && elements(&modes["availableModes"]).iter().any(is_asking)
        {
            let params = json!({"sessionId": self.session, "modeId": ASKING_MODE});
            return self.request(Stage::ChoosingMode, "session/set_mode", params);
        }
        self.choose_model();
    }

    fn choose_model(&mut self) {
        let Some(model) = self.errand.model else {
            return self.prompt();
        };

        let (method, mut params) = match &self.model_option {
            Some(option) => (
                "session/set_config_option",
                json!({"configId": option, "value": model}),
            ),
            None => ("session/set_model", json!({"modelId": model})),
        };
        params["sessionId"] = self.session.as_str().into();
        self.request(Stage::ChoosingModel, method, params);
    }

    fn prompt(&mut self) {
        let prompt = json!([{"type": "text", "text": self.errand.prompt}]);
        let params = json!({"sessionId": self.session, "prompt": prompt});
        self.request(Stage::Prompting, "session/prompt", params);
    }

    /// Adds to what is known of a tool call, and returns all of that.
    fn note(&mut self, news: &Value) -> Call {
        let id = text::head(string(&news["toolCallId"]), LONGEST_ACTION);
        let known = self.calls.iter().position(|call| call.id == id);
        let mut call = known
            .and_then(|at| self.calls.remove(at))
            .unwrap_or_default();
        call.id = id;
        call.add(news);

        // A long one is judged whole when it is asked about, and is not kept.
        if call.bytes() < 100_000 {
            self.calls.push_front(call.clone());
            self.calls.truncate(REMEMBERED_CALLS);
        }
        call
    }

    fn decide(&mut self, id: &Value, params: &Value) -> Vec<AgentEvent> {
        let call = self.note(&params["toolCall"]);
        let is_allowed = self.stage == Stage::Prompting && call.is_allowed(&self.errand);

        // "Always" would outlive this worker, in the person's own settings.
        let wanted = if is_allowed {
            "allow_once"
        } else {
            "reject_once"
        };
        let mut options = elements(&params["options"]).iter();
        let outcome = match options.find(|option| option["kind"] == wanted) {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        };
        self.send(json!({"id": id, "result": {"outcome": outcome}}));

        let mut events = vec![call.event()];
        if !is_allowed {
            events.push(AgentEvent::Denial { id: call.id });
        }
        events
    }
}

/// The events in a message of a transcript.
pub fn replay(message: &Value) -> Vec<AgentEvent> {
    let update = &message["params"]["update"];
    let call = update["toolCallId"].as_str().map(|id| {
        let mut call = Call {
            id: id.to_owned(),
            ..Call::default()
        };
        call.add(update);
        call
    });
    updated(update, call)
}

/// `call` is all that is known of the tool call that the update is about.
fn updated(update: &Value, call: Option<Call>) -> Vec<AgentEvent> {
    let status = string(&update["status"]);
    let mut events = match (string(&update["sessionUpdate"]), &call) {
        ("agent_message_chunk", _) => {
            let part = string(&update["content"]["text"]).to_owned();
            vec![AgentEvent::MessagePart(part)]
        }
        // Its answer is what it says after its last tool call.
        ("tool_call", Some(call)) => vec![AgentEvent::Message(String::new()), call.event()],
        ("tool_call_update", Some(call)) if update["rawInput"].is_object() => vec![call.event()],
        ("usage_update", _) if update["cost"]["currency"] == "USD" => {
            Vec::from_iter(update["cost"]["amount"].as_f64().map(AgentEvent::TotalCost))
        }
        _ => Vec::new(),
    };

    if call.is_some() && matches!(status, "completed" | "failed") {
        let output = update.get("content").unwrap_or(&update["rawOutput"]);
        let id = &update["toolCallId"];
        events.push(AgentEvent::tool_result(id, status == "failed", output));
    }
    events
}

impl Call {
    fn add(&mut self, news: &Value) {
        let input = &news["rawInput"];
        let command = match &input["command"] {
            Value::Array(words) => command_line(words),
            line => string(line).to_owned(),
        };
        for (field, value) in [
            (&mut self.kind, string(&news["kind"])),
            (&mut self.title, string(&news["title"])),
            (&mut self.command, &command),
        ] {
            if !value.is_empty() {
                *field = value.to_owned();
            }
        }

        let places = elements(&news["locations"])
            .iter()
            .chain(elements(&news["content"]));
        let paths = places.filter_map(|place| place["path"].as_str());
        self.paths.extend(paths.map(PathBuf::from));
    }

    fn bytes(&self) -> usize {
        let paths = self.paths.iter().map(|path| path.as_os_str().len() + 1);
        self.kind.len() + self.title.len() + self.command.len() + paths.sum::<usize>()
    }

    /// Some agents give a command only as its title.
    fn line(&self) -> &str {
        if self.command.is_empty() {
            &self.title
        } else {
            &self.command
        }
    }

    fn event(&self) -> AgentEvent {
        let action = match self.kind.as_str() {
            "fetch" => format!("WebFetch {}", self.title),
            "edit" | "delete" | "move" => format!("Edit {}", self.title),
            _ => self.line().to_owned(),
        };
        AgentEvent::ToolCall {
            id: self.id.clone(),
            action: text::head(&action, LONGEST_ACTION),
            input: xxh3_64(format!("{action} {:?}", self.paths.last()).as_bytes()),
        }
    }

    fn is_allowed(&self, errand: &Errand<'_>) -> bool {
        let Errand {
            permissions, root, ..
        } = errand;
        let is_in_tree = |path: &PathBuf| is_within(&root.join(path), root);
        let is_web = |tool: &Tool| matches!(tool, Tool::WebFetch | Tool::WebSearch);

        match self.kind.as_str() {
            _ if permissions.mode == Mode::Unlimited => true,
            "read" | "search" | "think" => true,
            "edit" | "delete" | "move" => {
                permissions.mode == Mode::Edit && self.paths.iter().all(is_in_tree)
            }
            "execute" => {
                !self.line().is_empty() && permissions.refusal(self.line(), root).is_none()
            }
            "fetch" => permissions.tools.iter().any(is_web),
            _ => permissions.tools.iter().any(|tool| self.is_of(tool)),
        }
    }

    /// Each agent spells the title of an MCP tool in its own way.
    fn is_of(&self, tool: &Tool) -> bool {
        let has = |name: &str| {
            let words = self.title.replace("__", " ");
            let mut words = words.split([' ', '(', ')', '/', '.', ':']);
            words.any(|word| word == name)
        };
        match tool {
            Tool::Mcp { server, tool } => has(server) && tool.as_deref().is_none_or(has),
            other => has(&other.to_string()),
        }
    }
}

fn command_line(argv: &[Value]) -> String {
    match argv {
        [_, flag, line] if ["-c", "-lc"].contains(&string(flag)) => string(line).to_owned(),
        _ => {
            let words: Vec<String> = argv.iter().map(|word| text::quoted(string(word))).collect();
            words.join(" ")
        }
    }
}

fn usage(usage: &Value) -> Option<AgentEvent> {
    let tokens = Tokens::read(
        &[&usage["inputTokens"], &usage["cachedWriteTokens"]],
        &usage["cachedReadTokens"],
        &[&usage["outputTokens"], &usage["thoughtTokens"]],
    );
    tokens.map(AgentEvent::Usage)
}

fn early_stop(reason: &str) -> Option<AgentEvent> {
    let reason = text::fit(reason, 40);
    (reason != "end_turn").then(|| AgentEvent::Stopped(format!("its turn ended with `{reason}`")))
}
