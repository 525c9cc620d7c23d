//! The flags that choose an agent.

use clap::Args;

use crate::agent::Agent;
use crate::config::Config;
use crate::ui::console;
use crate::util::error::{Error, Result};

#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Agent")]
pub struct AgentArgs {
    /// claude, codex, gemini, copilot, opencode, or your own
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// A shell command to run as the agent, with the prompt on its stdin
    #[arg(long, value_name = "COMMAND", conflicts_with = "agent")]
    agent_cmd: Option<String>,
    /// How to read that command's output: text, acp, or the name of an agent [default: text]
    #[arg(long, value_name = "FORMAT", requires = "agent_cmd")]
    agent_format: Option<String>,
    /// The agent's model
    #[arg(long)]
    model: Option<String>,
    /// How hard the model thinks, such as low or high
    #[arg(long, value_name = "LEVEL")]
    effort: Option<String>,
    /// More arguments for the agent, after `--`
    #[arg(last = true, value_name = "AGENT_ARGS")]
    pub extra: Vec<String>,
}

impl AgentArgs {
    pub fn is_given(&self) -> bool {
        self.agent.is_some() || self.agent_cmd.is_some()
    }

    /// Whether they name a model, or an agent other than the file's.
    pub fn overrules(&self, config: &Config) -> bool {
        let names = self.agent.as_ref().zip(config.agent.as_ref());
        self.model.is_some() || names.is_some_and(|(given, configured)| given != configured)
    }

    pub fn speaking_acp(line: String) -> Self {
        Self {
            agent_cmd: Some(line),
            agent_format: Some("acp".to_owned()),
            ..Self::default()
        }
    }

    /// Lets the person choose, where neither a flag nor the settings do and several agents are
    /// installed.
    pub fn ask(&mut self, config: &Config) {
        if self.is_given() || config.agent.is_some() || !console::is_interactive() {
            return;
        }
        let installed = Agent::installed();
        if installed.len() < 2 {
            return;
        }

        console::say(
            "Several agents are installed. `agent = \"NAME\"` in ralphloop.toml spares you this \
             question.",
        );
        if let Some(answer) = console::ask(&format!("Which agent: {}?", installed.join(", ")))
            && !answer.is_empty()
        {
            let chosen = installed.into_iter().find(|name| name.starts_with(&answer));
            self.agent = chosen.map(String::from);
        }
    }

    /// The flag, else the configured agent, else the only one installed.
    pub fn resolve(&self, config: &Config) -> Result<Agent> {
        let name = self.agent.as_ref().or(config.agent.as_ref());
        let mut agent = match (&self.agent_cmd, name) {
            (Some(line), _) => Agent::command(line, self.agent_format.as_deref())?,
            (None, Some(name)) => Agent::named(name, config)?,
            (None, None) => Agent::named(only_installed()?, config)?,
        };

        // A configured model belongs to the configured agent.
        let is_configured = config
            .agent
            .as_ref()
            .is_none_or(|name| *name == agent.name || self.agent_cmd.is_some());
        agent.model.clone_from(&self.model);
        agent.effort.clone_from(&self.effort);
        if is_configured {
            agent.model = agent.model.or(config.model.clone());
            agent.effort = agent.effort.or(config.effort.clone());
        }

        agent.extra.clone_from(&self.extra);
        Ok(agent)
    }

    /// The flags as they could be typed again. With a `name`, they choose that agent whatever the
    /// settings say by then.
    pub fn flags(&self, name: Option<&String>) -> Vec<String> {
        let mut flags = Vec::new();

        if let Some(line) = &self.agent_cmd {
            flags.push(format!("--agent-cmd={line}"));
        } else if let Some(name) = name.or(self.agent.as_ref()) {
            flags.push(format!("--agent={name}"));
        }
        if let Some(format) = &self.agent_format {
            flags.push(format!("--agent-format={format}"));
        }
        if let Some(model) = &self.model {
            flags.push(format!("--model={model}"));
        }
        if let Some(effort) = &self.effort {
            flags.push(format!("--effort={effort}"));
        }
        flags
    }
}

fn only_installed() -> Result<&'static str> {
    let installed = Agent::installed();

    match installed[..] {
        [] => Ok("claude"),
        [only] => Ok(only),
        [first, ..] => {
            let cause = format!("several agents are installed: {}", installed.join(", "));
            let hint = format!(
                "pick one with `--agent {first}`, or put `agent = \"{first}\"` in ralphloop.toml"
            );
            Err(Error::usage(cause).hint(hint))
        }
    }
}
