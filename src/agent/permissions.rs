//! What a worker may run: enough that ordinary work is not refused, and nothing that publishes or
//! deploys.

use std::fmt;

use crate::checks::{Check, Outcome, manual, shell};
use crate::util::text::{self, regex};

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

    /// Whether `command` is this rule's command, with or without more arguments.
    fn begins(&self, command: &str) -> bool {
        let rest = command.strip_prefix(&self.command);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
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
const BUILD_TOOLS: [(&[&str], &[&str]); 4] = [
    (&["cargo"], &["publish", "yank", "owner", "login"]),
    (
        &["npm", "pnpm", "yarn", "bun"],
        &[
            "publish",
            "unpublish",
            "login",
            "deploy",
            "run deploy",
            "run publish",
            "run release",
        ],
    ),
    (
        &[
            "make",
            "just",
            "gradle",
            "./gradlew",
            "mvn",
            "./mvnw",
            "uv",
            "poetry",
            "deno",
        ],
        &["publish", "deploy", "release"],
    ),
    (
        &[
            "go", "pytest", "tsc", "mix", "swift", "zig", "cmake", "ctest", "ruff", "mypy",
            "eslint", "prettier", "vitest", "jest", "dotnet",
        ],
        &[],
    ),
];

fn reading_git() -> impl Iterator<Item = Rule> {
    READING_GIT
        .iter()
        .map(|command| Rule::open(&format!("git {command}")))
}

/// A rule cannot hold brackets or a line break. `workboard verify` runs such a check all the same.
fn fits_in_rule(command: &str) -> bool {
    !command.contains(['(', ')', '\n'])
}

impl Permissions {
    fn new(mode: Mode, programs: &[&str]) -> Self {
        let programs = programs.iter().map(|program| Rule::open(program));

        Self {
            mode,
            allow: programs.chain(reading_git()).collect(),
            deny: Vec::new(),
        }
    }

    pub fn read_only() -> Self {
        Self::new(
            Mode::ReadOnly,
            &["workboard query", "ralphloop log", "ralphloop status"],
        )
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

        let mut permissions = Self::new(Mode::Edit, &["workboard"]);
        permissions.deny.push(Rule::open("git push"));

        let (skipped, gated): (Vec<&Check>, Vec<&Check>) = checks
            .iter()
            .partition(|check| check.result == Outcome::Skipped);
        let mut needed = Vec::new();
        for command in gated.iter().flat_map(|check| shell::split(&check.command)) {
            permissions.allow_check(&command);
            needed.push(command.written.join(" "));
        }
        for command in skipped
            .iter()
            .flat_map(|check| shell::split(&check.command))
        {
            permissions.deny_manual(&command.written.join(" "));
        }

        for pattern in extra {
            let rule = Rule::new(pattern);
            needed.push(rule.command.clone());
            permissions.allow.push(rule);
        }

        // A denial beats an allowance, so what the person or a check names must not be denied.
        permissions
            .deny
            .retain(|rule| !needed.iter().any(|command| rule.begins(command)));

        for rules in [&mut permissions.allow, &mut permissions.deny] {
            let mut seen = foldhash::HashSet::default();
            rules.retain(|rule| seen.insert(rule.to_string()));
        }
        permissions
    }

    fn allow_check(&mut self, command: &shell::Simple) {
        let program = command.words[0].as_str();
        let written = command.written.join(" ");

        let tool = BUILD_TOOLS
            .iter()
            .find(|(tools, _)| tools.contains(&program));
        if let Some((_, forbidden)) = tool {
            self.allow.push(Rule::open(program));
            for subcommand in *forbidden {
                self.deny
                    .push(Rule::open(&format!("{program} {subcommand}")));
            }
        }

        // A runner is allowed on any test, not only on the one that the check names.
        let runners = regex!(r"^(python[\d.]* -m|npx|bundle exec) [\w@/.-]+|^node --test\b");
        let runner = runners.find(&written);
        if let Some(runner) = runner {
            self.allow.push(Rule::open(runner.as_str()));
        }

        let is_covered = (tool.is_some() || runner.is_some()) && command.written[0] == program;
        if !is_covered && fits_in_rule(&written) {
            self.allow.push(Rule {
                open: command.words.len() > 1 || program.contains('/'),
                command: written,
            });
        }
    }

    /// Denies a manual command where a build tool's rule would let it through.
    fn deny_manual(&mut self, command: &str) {
        let is_manual = manual::reason(command, &Default::default()).is_some();
        let is_allowed = self
            .allow
            .iter()
            .any(|rule| rule.begins(command) && rule.command != command);

        if is_manual && is_allowed && fits_in_rule(command) {
            self.deny.push(Rule::open(command));
        }
    }

    pub fn describe(&self, agent: &str) -> String {
        if self.mode == Mode::Unlimited {
            return "may do anything: --yolo lifts every permission check".to_owned();
        }
        if agent == "codex" {
            let sandbox = "writes in the work tree only, no network";
            return format!("may run any command in Codex's sandbox: {sandbox}");
        }

        format!(
            "may edit files, and run read-only git, {}; not {}",
            listed(&self.allow),
            listed(&self.deny)
        )
    }
}

/// The rules in a line, without those for reading git.
fn listed(rules: &[Rule]) -> String {
    let shown = rules
        .iter()
        .filter(|rule| !reading_git().any(|git| git.command == rule.command))
        .map(|rule| text::fit(&rule.to_string(), 60));

    text::join_limited(shown, 30)
}
