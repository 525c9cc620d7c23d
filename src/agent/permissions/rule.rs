//! The entries of a list of permissions: a shell command, or one of the agent's own tools.

use std::fmt;

use crate::util::text::regex;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reach {
    Exact,
    AnyArguments,
    /// Whatever begins with it, such as every program in a folder.
    AnyEnding,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    pub command: String,
    pub reach: Reach,
}

impl Rule {
    /// Reads "cargo *", "./*", "npm test", or Claude's own "Bash(cargo:*)".
    pub fn new(pattern: &str) -> Self {
        let inner = pattern.strip_prefix("Bash(");
        let pattern = inner
            .and_then(|inner| inner.strip_suffix(')'))
            .unwrap_or(pattern)
            .trim();

        if let Some(command) = pattern.strip_suffix(" *").or(pattern.strip_suffix(":*")) {
            return Self::open(command);
        }
        let (command, reach) = match pattern.strip_suffix('*') {
            Some(start) => (start, Reach::AnyEnding),
            None => (pattern, Reach::Exact),
        };
        Self {
            command: command.to_owned(),
            reach,
        }
    }

    pub fn open(command: &str) -> Self {
        Self {
            command: command.to_owned(),
            reach: Reach::AnyArguments,
        }
    }

    pub fn covers(&self, command: &str) -> bool {
        let Some(rest) = command.strip_prefix(&self.command) else {
            return false;
        };
        match self.reach {
            Reach::Exact => rest.is_empty(),
            Reach::AnyArguments => rest.is_empty() || rest.starts_with(' '),
            Reach::AnyEnding => true,
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ending = match self.reach {
            Reach::Exact => "",
            Reach::AnyArguments => " *",
            Reach::AnyEnding => "*",
        };
        write!(f, "{}{ending}", self.command)
    }
}

/// One of an agent's own tools. Claude Code's names stand for those of every agent.
#[derive(Debug, Clone, PartialEq)]
pub enum Tool {
    WebFetch,
    WebSearch,
    Skill,
    /// With one of its tools, or all.
    Mcp {
        server: String,
        tool: Option<String>,
    },
    /// Something that only Claude Code knows, such as `WebFetch(domain:example.com)`.
    Claudes(String),
}

impl Tool {
    /// `None` for a shell command.
    pub fn named(name: &str) -> Option<Self> {
        if let Some(rest) = name.strip_prefix("mcp__") {
            let (server, tool) = rest.split_once("__").unwrap_or((rest, "*"));
            return Some(Self::Mcp {
                server: server.to_owned(),
                tool: (tool != "*").then(|| tool.to_owned()),
            });
        }

        let is_claudes = regex!(r"^([A-Z][a-z]+){2,}$|^[A-Z]\w+\(.+\)$").is_match(name);
        match name {
            "WebFetch" | "web_fetch" | "webfetch" => Some(Self::WebFetch),
            "WebSearch" | "web_search" | "websearch" | "google_web_search" => Some(Self::WebSearch),
            "Skill" | "activate_skill" => Some(Self::Skill),
            _ if is_claudes && !name.starts_with("Bash(") => Some(Self::Claudes(name.to_owned())),
            _ => None,
        }
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mcp { server, tool: None } => write!(f, "mcp__{server}"),
            Self::Mcp {
                server,
                tool: Some(tool),
            } => write!(f, "mcp__{server}__{tool}"),
            Self::Claudes(name) => f.write_str(name),
            _ => write!(f, "{self:?}"),
        }
    }
}
