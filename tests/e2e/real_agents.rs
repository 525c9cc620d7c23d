//! The real agent CLIs, at pinned versions, against a scripted model. Opt in with
//! `cargo test --test e2e real_agents -- --ignored`.
//!
//! They are installed under `target/`, or taken from the npm prefix that `AGENTS_PREFIX` names.
//! Each gets a throw-away HOME, a dummy key, and the mock's address on loopback.

use std::path::PathBuf;
use std::sync::LazyLock;

use crate::harness::*;

const PINNED: &str = "@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 \
                      @google/gemini-cli@0.72.0 @github/copilot@1.0.102 opencode-ai@1.19.5";

static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    std::env::var_os("AGENTS_PREFIX")
        .map(PathBuf::from)
        .unwrap_or_else(|| {
            let prefix = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("agents");
            assert!(
                std::process::Command::new("npm")
                    .args(["install", "--prefix"])
                    .arg(&prefix)
                    .args(PINNED.split(' '))
                    .status()
                    .unwrap()
                    .success()
            );
            prefix
        })
});

fn check(agent: &str) {
    for (mode, verdict) in [("work", "accepted"), ("429", "limited"), ("401", "error")] {
        let repo = Repo::of("A").config("allow = ['touch *']");
        for program in [
            PREFIX.join("node_modules/.bin").join(agent),
            on_real_path("node").unwrap(),
        ] {
            std::os::unix::fs::symlink(
                &program,
                repo.out.join("bin").join(program.file_name().unwrap()),
            )
            .unwrap();
        }
        let mock = repo.spawn(&format!("node '{PROJECT}/tests/e2e/mock-model.mjs' {mode}"));
        until("the mock", || mock.output().ends_with('\n'));
        let url = format!("http://127.0.0.1:{}", mock.output().trim());
        repo.write(
            "../home/.codex/config.toml",
            format!(
                "openai_base_url = '{url}/v1'\ncheck_for_update_on_startup = \
                 false\nanalytics.enabled = false\n"
            ),
        );
        repo.write("../home/.gemini/settings.json", json!({"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}}).to_string());
        let provider = json!({"autoupdate": false, "model": "anthropic/claude-sonnet-4-5", "provider": {"anthropic": {"options": {"baseURL": format!("{url}/v1")}}}});
        repo.write(
            "../home/.config/opencode/opencode.json",
            provider.to_string(),
        );
        let environment = format!(
            "SHELL=$(command -v bash) ANTHROPIC_BASE_URL={url} ANTHROPIC_API_KEY=dummy \
             CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 CODEX_API_KEY=dummy \
             GOOGLE_GEMINI_BASE_URL={url} GEMINI_API_KEY=dummy COPILOT_PROVIDER_BASE_URL={url} \
             COPILOT_PROVIDER_TYPE=anthropic COPILOT_PROVIDER_API_KEY=dummy \
             COPILOT_MODEL=claude-sonnet-4-5 COPILOT_OFFLINE=true \
             OPENCODE_DISABLE_MODELS_FETCH=true"
        );
        // Left to itself, Gemini first asks a model which model to use.
        let model = if agent == "gemini" {
            "--model gemini-2.5-pro"
        } else {
            ""
        };
        let ran = repo.sh(&format!(
            "{environment} ralphloop start-task --agent {agent} {model} --max-wait 0 --timeout 10m"
        ));
        mock.send(Signal::TERM);
        assert_eq!(
            repo.verdicts(),
            verdict,
            "{agent}, {mode}:\n{}{}",
            ran.stdout,
            ran.stderr
        );
    }
}

macro_rules! agents {
    ($($agent:ident)*) => {$(
        #[test]
        #[ignore = "installs and runs the real CLI"]
        fn $agent() {
            check(stringify!($agent));
        }
    )*};
}
agents!(claude codex gemini copilot opencode);
