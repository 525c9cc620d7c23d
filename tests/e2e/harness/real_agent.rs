//! Puts a real agent CLI, at a pinned version, in front of a scripted model.
//!
//! `.ci/agents` installs them. Each gets a throw-away HOME, a dummy key, and the mock's address on
//! loopback.

use std::path::PathBuf;

use super::*;

/// Besides the harness's own tools, for the agents' launchers and for ordinary work.
const TOOLS: &str = "node npm find timeout";

fn installed(program: &str) -> PathBuf {
    let default = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("agents");
    let prefix = std::env::var_os("AGENTS_PREFIX").map_or(default, PathBuf::from);
    let path = prefix.join("node_modules/.bin").join(program);
    assert!(path.exists(), "{program} is missing: run .ci/agents");
    path
}

pub struct RealAgent {
    pub repo: Repo,
    mock: Running,
    /// The variables that point every agent at the mock.
    variables: String,
    start: String,
}

impl RealAgent {
    /// `agent` is a built-in one, `claude-acp` or `gemini-acp`. `script` is for `mock-model.mjs`.
    pub fn new(agent: &str, repo: Repo, script: &Value) -> Self {
        let (repo, programs) = match agent {
            "claude-acp" => (
                repo.config("agents.claude-acp = { argv = ['claude-agent-acp'], format = 'acp' }"),
                vec!["claude", "claude-agent-acp"],
            ),
            "gemini-acp" => (
                repo.config(
                    "[agents.gemini-acp]\nformat = 'acp'\n\
                     argv = ['gemini', '--acp', '--skip-trust', '--model', '{model}']",
                ),
                vec!["gemini"],
            ),
            _ => (repo, vec![agent]),
        };
        let tools = TOOLS.split(' ').filter_map(on_real_path);
        for program in programs.into_iter().map(installed).chain(tools) {
            let link = repo.out.join("bin").join(program.file_name().unwrap());
            std::os::unix::fs::symlink(&program, link).unwrap();
        }

        repo.write("../script.json", script.to_string());
        let mock = repo.spawn(&format!(
            "node '{PROJECT}/tests/e2e/mock-model.mjs' ../script.json"
        ));
        until("the mock", || mock.output().ends_with('\n'));
        let url = format!("http://127.0.0.1:{}", mock.output().trim());
        write_settings(&repo, &url);

        // Left to itself, Gemini first asks a model which model to use.
        let model = if agent.starts_with("gemini") {
            "--model gemini-2.5-pro"
        } else {
            ""
        };
        let variables = format!(
            "SHELL=$(command -v bash) ANTHROPIC_BASE_URL={url} ANTHROPIC_API_KEY=dummy \
             CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 CLAUDE_CODE_MAX_RETRIES=4 \
             CLAUDE_CODE_EXECUTABLE=$(command -v claude) CODEX_API_KEY=dummy \
             GOOGLE_GEMINI_BASE_URL={url} GEMINI_API_KEY=dummy COPILOT_PROVIDER_BASE_URL={url} \
             COPILOT_PROVIDER_TYPE=anthropic COPILOT_PROVIDER_API_KEY=dummy \
             COPILOT_MODEL=claude-sonnet-4-5 COPILOT_OFFLINE=true \
             OPENCODE_DISABLE_MODELS_FETCH=true npm_config_update_notifier=false"
        );
        let start =
            format!("ralphloop start-task --agent {agent} {model} --max-wait 0 --timeout 10m");
        Self {
            repo,
            mock,
            variables,
            start,
        }
    }

    /// Claude Code reports its quota only then.
    pub fn subscribed(mut self) -> Self {
        self.variables = self
            .variables
            .replace("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN");
        self
    }

    pub fn with_variable(mut self, assignment: &str) -> Self {
        self.variables += &format!(" {assignment}");
        self
    }

    /// Runs a line in which the agent can reach the mock.
    pub fn sh(&self, line: &str) -> Ran {
        self.repo.sh(&format!("export {}; {line}", self.variables))
    }

    pub fn start_task(&self, flags: &str) -> Ran {
        self.sh(&format!("{} {flags}", self.start))
    }

    /// Ends the mock.
    pub fn finish(self) -> Repo {
        self.mock.send(Signal::TERM);
        self.repo
    }

    pub fn run(self, flags: &str) -> (Repo, Ran) {
        let ran = self.start_task(flags);
        (self.finish(), ran)
    }
}

fn write_settings(repo: &Repo, url: &str) {
    let codex = format!(
        "openai_base_url = '{url}/v1'\n\
         check_for_update_on_startup = false\n\
         analytics.enabled = false\n"
    );
    let gemini = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": false},
    });
    let opencode = json!({
        "autoupdate": false,
        "model": "anthropic/claude-sonnet-4-5",
        "provider": {"anthropic": {"options": {"baseURL": format!("{url}/v1")}}},
    });

    repo.write("../home/.codex/config.toml", codex);
    repo.write("../home/.gemini/settings.json", gemini.to_string());
    repo.write(
        "../home/.config/opencode/opencode.json",
        opencode.to_string(),
    );
}
