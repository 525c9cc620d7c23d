//! Recognises a check that asks a server or a container that is running already.
//!
//! That one serves the checkout, so in a worktree the check would test the person's code and not
//! the task's.

use std::path::Path;

use super::words::{container_command, program, unwrapped};
use super::{PlannedCheck, narrow, reading, shell};
use crate::config::Checks;
use crate::util::text::regex;

const WEB_CLIENTS: [&str; 6] = ["curl", "wget", "http", "https", "xh", "grpcurl"];

/// The first such check that the person has not listed under `checks.run`.
pub fn first_unlisted<'c>(
    planned: &'c [PlannedCheck],
    settings: &Checks,
    root: &Path,
) -> Option<&'c str> {
    let commands = planned
        .iter()
        .filter(|check| check.will_run())
        .map(|check| &*check.command);
    let written_out =
        |command: &str| narrow::script_of(command, root).unwrap_or(command.to_owned());
    let mut before_any_start =
        commands.take_while(|command| !starts_something(&written_out(command)));
    before_any_start.find(|command| {
        asks_something(&written_out(command)) && !reading::is_listed(command, &settings.run)
    })
}

pub fn asks_something(line: &str) -> bool {
    let this_machine = regex!(r"(^|[/@])(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])([:/]|$)|^:\d+");

    shell::all(line).iter().any(|command| {
        let words = unwrapped(&command.words);
        match (container_command(words), words) {
            (Some((verb, _)), _) => verb == "exec",
            (None, [first, arguments @ ..]) if WEB_CLIENTS.contains(&&*program(first)) => {
                arguments.iter().any(|word| this_machine.is_match(word))
            }
            _ => false,
        }
    })
}

/// Whether a line starts a server in the background, or a container, which it can then ask.
pub fn starts_something(line: &str) -> bool {
    let unquoted = regex!(r#""(\\.|[^"\\])*"|'[^']*'"#).replace_all(line, "''");
    let is_script = regex!(r"\b(ba)?sh +-\w*c\b").is_match(line);
    let in_background = regex!(r"(^|[^&>|])&(\s|$|\))");
    let container = regex!(r"\b(docker|podman)\b[^;&|]*\s(up|start|run\b[^;&|]*\s(-d|--detach))\b");

    in_background.is_match(if is_script { line } else { &unquoted }) || container.is_match(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_that_starts_what_it_asks_is_no_such_check() {
        for (command, is_found) in [
            ("curl -s localhost:3000/health | grep ok", true),
            ("curl -f 'http://127.0.0.1:8000/?a=1&b=2' 2>&1", true),
            ("test \"$(wget -qO- http://[::1]:80)\" = ok", true),
            ("docker compose exec -T api pytest", true),
            ("npm run build && docker exec web npm test", true),
            ("node server.js & sleep 1; curl localhost:3000", false),
            (
                "docker compose up -d && docker compose exec api pytest",
                false,
            ),
            ("docker compose run --rm api bundle exec rspec", false),
            ("grep -q localhost:3000 README.md", false),
            ("curl --version", false),
        ] {
            let planned = [PlannedCheck::to_run(command)];
            let found = first_unlisted(&planned, &Checks::default(), Path::new("/nowhere"));
            assert_eq!(found.is_some(), is_found, "{command}");
        }
    }
}
