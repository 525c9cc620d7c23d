//! The flags that choose an agent.

use clap::Args;

use crate::agent::Agent;
use crate::config::Config;
use crate::ui::console;
use crate::util::error::{Error, Result};

#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Agent")]
pub struct AgentArgs {
    /// claude, codex, gemini, copilot, opencode, or one from ralphloop.toml [default: the only one installed]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// A shell command to run as the agent, with the prompt on its stdin
    #[arg(long, value_name = "COMMAND", conflicts_with = "agent")]
    agent_cmd: Option<String>,
    /// How to read that command's output: text, or the name of an agent [default: text]
    #[arg(long, value_name = "FORMAT", requires = "agent_cmd")]
    agent_format: Option<String>,
    /// The agent's model
    #[arg(long)]
    model: Option<String>,
    /// More arguments for the agent, after `--`
    #[arg(last = true, value_name = "AGENT_ARGS")]
    pub extra: Vec<String>,
}

impl AgentArgs {
    pub fn is_given(&self) -> bool {
        self.agent.is_some() || self.agent_cmd.is_some()
    }

    pub fn command(line: String) -> Self {
        Self {
            agent_cmd: Some(line),
            ..Self::default()
        }
    }

    /// Lets the person choose, where neither a flag nor the settings do and several agents are installed.
    pub fn ask(&mut self, config: &Config) {
        if self.is_given() || config.agent.is_some() || !console::is_interactive() {
            return;
        }
        let installed = Agent::installed();
        if installed.len() > 1 {
            console::say(
                "Several agents are installed. `agent = \"NAME\"` in ralphloop.toml spares you this question.",
            );
            let answer = console::ask(&format!("Which agent: {}?", installed.join(", ")))
                .filter(|answer| !answer.is_empty());
            self.agent = answer
                .and_then(|answer| installed.into_iter().find(|name| name.starts_with(&answer)))
                .map(String::from);
        }
    }

    /// The flag, else the configured agent, else the only one installed.
    pub fn resolve(&self, config: &Config) -> Result<Agent> {
        let mut agent = match (
            &self.agent_cmd,
            self.agent.as_ref().or(config.agent.as_ref()),
        ) {
            (Some(line), _) => Agent::command(line, self.agent_format.as_deref())?,
            (None, Some(name)) => Agent::named(name, config)?,
            (None, None) => Agent::named(only_installed()?, config)?,
        };
        // A configured model belongs to the configured agent.
        let is_configured = config
            .agent
            .as_ref()
            .is_none_or(|name| *name == agent.name || self.agent_cmd.is_some());
        (agent.model, agent.extra) = (
            self.model
                .clone()
                .or(config.model.clone().filter(|_| is_configured)),
            self.extra.clone(),
        );
        Ok(agent)
    }

    /// The flags as they could be typed again. With a `name`, they choose that agent whatever the settings say by then.
    pub fn flags(&self, name: Option<&String>) -> Vec<String> {
        let flags = [
            (
                "agent",
                name.or(self.agent.as_ref())
                    .filter(|_| self.agent_cmd.is_none()),
            ),
            ("agent-cmd", self.agent_cmd.as_ref()),
            ("agent-format", self.agent_format.as_ref()),
            ("model", self.model.as_ref()),
        ];
        flags
            .into_iter()
            .filter_map(|(flag, value)| Some(format!("--{flag}={}", value?)))
            .collect()
    }
}

fn only_installed() -> Result<&'static str> {
    match Agent::installed()[..] {
        [] => Ok("claude"),
        [only] => Ok(only),
        ref several => Err(Error::usage(format!(
            "several agents are installed: {}",
            several.join(", ")
        ))
        .hint(format!(
            "pick one with `--agent {0}`, or put `agent = \"{0}\"` in ralphloop.toml",
            several[0]
        ))),
    }
}
