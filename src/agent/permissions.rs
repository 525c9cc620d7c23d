//! What a worker may run: enough that ordinary work is not refused, and nothing that publishes or deploys.

use std::fmt;

use crate::checks::{Check, Outcome, shell};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    ReadOnly,
    Edit,
    Unlimited,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    pub command: String,
    /// Any arguments may follow.
    open: bool,
}

impl Rule {
    /// Reads "cargo *", "npm test", or Claude's own "Bash(cargo:*)".
    fn new(pattern: &str) -> Self {
        let pattern = pattern
            .strip_prefix("Bash(")
            .and_then(|inner| inner.strip_suffix(')'))
            .unwrap_or(pattern)
            .trim();
        let stem = pattern.strip_suffix(" *").or(pattern.strip_suffix(":*"));
        Self {
            command: stem.unwrap_or(pattern).to_owned(),
            open: stem.is_some(),
        }
    }

    fn open(command: &str) -> Self {
        Self {
            command: command.to_owned(),
            open: true,
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.command, if self.open { " *" } else { "" })
    }
}

#[derive(Debug, Clone)]
pub struct Permissions {
    pub mode: Mode,
    pub allow: Vec<Rule>,
    pub deny: Vec<Rule>,
}

const READING_GIT: [&str; 8] = [
    "status",
    "diff",
    "log",
    "show",
    "blame",
    "grep",
    "ls-files",
    "rev-parse",
];

/// Tools that a worker may use freely once a check does, with the subcommands that it may not.
const BUILD_TOOLS: [(&str, &str); 4] = [
    ("cargo", "publish,yank,owner,login"),
    (
        "npm pnpm yarn bun",
        "publish,unpublish,login,deploy,run deploy,run publish,run release",
    ),
    (
        "make just gradle ./gradlew mvn ./mvnw uv poetry deno",
        "publish,deploy,release",
    ),
    (
        "go pytest tsc mix swift zig cmake ctest ruff mypy eslint prettier vitest jest dotnet",
        "",
    ),
];

impl Permissions {
    pub fn read_only() -> Self {
        let git = READING_GIT
            .iter()
            .map(|command| Rule::open(&format!("git {command}")));
        let allow = ["workboard query", "ralphloop log", "ralphloop status"]
            .map(Rule::open)
            .into_iter()
            .chain(git)
            .collect();
        Self {
            mode: Mode::ReadOnly,
            allow,
            deny: Vec::new(),
        }
    }

    /// For a worker that is to pass `checks`. `extra` is the person's own `allow`.
    pub fn for_work(checks: &[Check], extra: &[String], unlimited: bool) -> Self {
        if unlimited {
            return Self {
                mode: Mode::Unlimited,
                allow: Vec::new(),
                deny: Vec::new(),
            };
        }
        let mut allow = vec![Rule::open("workboard")];
        allow.extend(
            READING_GIT
                .iter()
                .map(|command| Rule::open(&format!("git {command}"))),
        );
        let (mut deny, mut needed) = (vec![Rule::open("git push")], Vec::new());
        let parts = |check: &Check| shell::split(&check.command);
        for command in checks
            .iter()
            .filter(|check| check.result != Outcome::Skipped)
            .flat_map(parts)
        {
            let (program, written) = (&command.words[0], command.written.join(" "));
            let tool = BUILD_TOOLS
                .iter()
                .find(|(tools, _)| tools.split(' ').any(|tool| tool == program));
            if let Some((_, forbidden)) = tool {
                allow.push(Rule::open(program));
                deny.extend(
                    forbidden
                        .split_terminator(',')
                        .map(|subcommand| Rule::open(&format!("{program} {subcommand}"))),
                );
            }
            // A runner is allowed on any test, not only on the one that the check names.
            let runner = crate::util::text::regex!(
                r"^(python[\d.]* -m|npx|bundle exec) [\w@/.-]+|^node --test\b"
            )
            .find(&written);
            allow.extend(runner.map(|runner| Rule::open(runner.as_str())));
            // A rule cannot hold brackets or a line break. `workboard verify` runs such a check all the same.
            if ((tool.is_none() && runner.is_none()) || command.written[0] != *program)
                && !written.contains(['(', ')', '\n'])
            {
                allow.push(Rule {
                    open: command.words.len() > 1 || program.contains('/'),
                    command: written.clone(),
                });
            }
            needed.push(written);
        }
        // A manual command is denied where a build tool's rule would let it through.
        let manual = checks
            .iter()
            .filter(|check| check.result == Outcome::Skipped)
            .flat_map(parts)
            .map(|part| part.written.join(" "));
        let is_manual = |part: &String| {
            crate::checks::manual::reason(part, &Default::default()).is_some()
                && !part.contains(['(', ')', '\n'])
        };
        let is_allowed = |part: &String| {
            allow
                .iter()
                .any(|rule| part.starts_with(&format!("{} ", rule.command)))
        };
        deny.extend(
            manual
                .filter(is_manual)
                .filter(is_allowed)
                .map(|part| Rule::open(&part)),
        );
        let extra: Vec<Rule> = extra.iter().map(|pattern| Rule::new(pattern)).collect();
        // A denial beats an allowance, so what the person or a check names outright must not be denied.
        needed.extend(extra.iter().map(|rule| rule.command.clone()));
        deny.retain(|rule| {
            !needed
                .iter()
                .any(|command| format!("{command} ").starts_with(&format!("{} ", rule.command)))
        });
        allow.extend(extra);
        for rules in [&mut allow, &mut deny] {
            let mut seen = foldhash::HashSet::default();
            rules.retain(|rule| seen.insert(rule.to_string()));
        }
        Self {
            mode: Mode::Edit,
            allow,
            deny,
        }
    }

    pub fn describe(&self, agent: &str) -> String {
        let listed = |rules: &[Rule]| {
            let own = rules.iter().filter(|rule| {
                !READING_GIT
                    .iter()
                    .any(|command| rule.command == format!("git {command}"))
            });
            crate::util::text::join_limited(
                own.map(|rule| crate::util::text::fit(&rule.to_string(), 60)),
                30,
            )
        };
        match self.mode {
            Mode::Unlimited => "may do anything: --yolo lifts every permission check".to_owned(),
            _ if agent == "codex" => {
                "may run any command in Codex's sandbox: writes in the work tree only, no network"
                    .to_owned()
            }
            _ => format!(
                "may edit files, and run read-only git, {}; not {}",
                listed(&self.allow),
                listed(&self.deny)
            ),
        }
    }
}
