//! Codex: `codex exec --json`. Its own sandbox, not a list of commands, is what limits it.

use std::time::Duration;

use serde_json::Value;

use super::failure::{AgentFailure, Kind};
use super::permissions::Mode;
use super::{Adapter, GRACE, Invocation, Launch, Report, string};

pub static ADAPTER: Adapter = Adapter {
    name: "codex",
    package: "@openai/codex",
    sign_in: "codex login",
    signed_in: (&["login", "status"], &["CODEX_API_KEY"]),
    reports_cost: false,
    state: &[".codex"],
    interactive: &["--"],
    headless,
    read,
};

fn headless(launch: &Launch<'_>) -> Invocation {
    // A login shell may drop the PATH that holds `workboard`. With no prompt among the arguments it reads stdin.
    let mut invocation = Invocation::of(
        "codex exec --json -c approval_policy=never -c allow_login_shell=false --sandbox",
    );
    invocation.add([match launch.permissions.mode {
        Mode::Unlimited => "danger-full-access",
        Mode::Edit => "workspace-write",
        Mode::ReadOnly => "read-only",
    }]);
    invocation
}

fn read(event: &Value, report: &mut Report) {
    let item = &event["item"];
    match (string(&event["type"]), string(&item["type"])) {
        ("item.completed", "agent_message") => {
            string(&item["text"]).clone_into(&mut report.message);
            (report.failure, report.patience) = (None, None);
        }
        ("item.started" | "item.completed", kind) if kind != "error" => {
            report.calls(&item["id"], &item["type"], item);
            (report.failure, report.patience) = (None, None);
        }
        ("turn.completed", _) => {
            report.count(
                &[&event["usage"]["input_tokens"]],
                &event["usage"]["output_tokens"],
            );
            (report.failure, report.patience) = (None, Some(GRACE));
        }
        ("turn.failed", _) => {
            report.failure = Some(AgentFailure::read(None, string(&event["error"]["message"])));
            report.patience = Some(GRACE);
        }
        // These also occur in runs that recover, so only one that waits for a network without end is cut short.
        ("error", _) => {
            let failure = AgentFailure::read(None, string(&event["message"]));
            if failure
                .message
                .to_lowercase()
                .contains("waiting for network")
            {
                report.failure = Some(AgentFailure {
                    kind: Kind::Unavailable,
                    ..failure
                });
                report.patience = Some(Duration::from_secs(3));
            } else if failure.kind != Kind::Other {
                report.failure = Some(failure);
            }
        }
        _ => {}
    }
}
