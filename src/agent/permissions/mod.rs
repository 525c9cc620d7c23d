//! What a worker may run: enough that ordinary work is not refused, and nothing that publishes or
//! deploys.
//!
//! The list guards against accidents. It cannot confine a worker that may run `node` or a test.

mod project;
mod refusal;
mod rule;
mod toolchains;

pub use project::Project;
pub use refusal::is_within;
pub use rule::{Reach, Rule, Tool};
use toolchains::Toolchain;

use crate::checks::{PlannedCheck, reading, shell, words};
use crate::util::text;

const READING_GIT: &str = "status diff log show blame grep ls-files rev-parse";

/// What every worker may run, apart by commas.
const EVERYDAY: &str = "workboard, cd, pwd, ls, tree, cat, head, tail, wc, grep, rg, find, diff, \
    cmp, sort, uniq, cut, tr, sed, awk, jq, echo, printf, test, true, which, file, stat, du, date, \
    sleep, basename, dirname, mktemp, mkdir, rmdir, touch, cp, mv, rm, ln, chmod, tee, \
    git mv, git rm, git restore, git checkout --";

/// How a worker runs the project's scripts.
const SCRIPTS: [&str; 5] = ["sh", "bash", "./*", "scripts/*", "bin/*"];

/// What may be set before a script or a toolchain's program. The values are spelled out because
/// `*` spans words: `CI=* node *` would allow `CI=1 kubectl delete node a`.
const USUAL_VARIABLES: [&str; 6] = [
    "CI=1",
    "CI=true",
    "NODE_ENV=test",
    "PYTHONPATH=.",
    "PYTHONPATH=src",
    "RUST_BACKTRACE=1",
];

/// A shell's own script would get past every other rule.
const NEVER: [&str; 3] = ["git push", "sh -c", "bash -c"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    ReadOnly,
    Edit,
    Unlimited,
}

#[derive(Debug, Clone)]
pub struct Permissions {
    pub mode: Mode,
    pub allow: Vec<Rule>,
    /// More to allow, for an agent that takes `CI=1 npm test` for another command than `npm test`.
    pub with_variables: Vec<Rule>,
    /// A denial beats an allowance.
    pub deny: Vec<Rule>,
    pub tools: Vec<Tool>,
    toolchains: Vec<&'static str>,
    /// What the checks and the person have added, for showing.
    additions: Vec<String>,
}

/// A rule cannot hold brackets or a line break. `workboard verify` runs such a check all the same.
fn fits_in_rule(command: &str) -> bool {
    !command.contains(['(', ')', '\n'])
}

fn open_rule(command: &str) -> Rule {
    if command.ends_with('*') {
        Rule::new(command)
    } else {
        Rule::open(command)
    }
}

impl Permissions {
    fn new(mode: Mode, commands: &str) -> Self {
        let git = READING_GIT.split(' ');
        let git = git.map(|subcommand| Rule::open(&format!("git {subcommand}")));

        Self {
            mode,
            allow: commands.split(", ").map(open_rule).chain(git).collect(),
            with_variables: Vec::new(),
            deny: Vec::new(),
            tools: Vec::new(),
            toolchains: Vec::new(),
            additions: Vec::new(),
        }
    }

    pub fn read_only() -> Self {
        Self::new(
            Mode::ReadOnly,
            "workboard query, ralphloop log, ralphloop status",
        )
    }

    pub fn unlimited() -> Self {
        Self {
            allow: Vec::new(),
            ..Self::new(Mode::Unlimited, "")
        }
    }

    /// For a worker that is to pass `checks`. `extra` is the person's own `allow`.
    pub fn for_work(project: &Project, checks: &[PlannedCheck], extra: &[String]) -> Self {
        let mut permissions = Self::new(Mode::Edit, EVERYDAY);
        permissions.deny.extend(NEVER.map(Rule::open));
        permissions.allow_programs(SCRIPTS);
        for toolchain in &project.toolchains {
            permissions.allow_toolchain(toolchain);
        }

        let (skipped, gated): (Vec<&PlannedCheck>, Vec<&PlannedCheck>) =
            checks.iter().partition(|check| !check.will_run());
        let parts = |checks: Vec<&PlannedCheck>| -> Vec<shell::Simple> {
            checks
                .iter()
                .flat_map(|check| shell::split(&check.command))
                .collect()
        };
        let mut needed = Vec::new();
        for command in parts(gated) {
            permissions.allow_check(&command);
            needed.push(command.written.join(" "));
        }

        for command in parts(skipped) {
            permissions.deny_manual(&command.written.join(" "));
        }
        for command in &project.manual_scripts {
            permissions.deny_manual(command);
        }

        for pattern in extra {
            permissions.additions.push(pattern.clone());
            match Tool::named(pattern.trim()) {
                Some(tool) => permissions.tools.push(tool),
                None => {
                    let rule = Rule::new(pattern);
                    needed.push(rule.command.clone());
                    permissions.allow.push(rule);
                }
            }
        }

        // What the person or a check names must not be denied.
        let is_needed = |rule: &Rule| needed.iter().any(|command| rule.covers(command));
        permissions.deny.retain(|rule| !is_needed(rule));

        for rules in [&mut permissions.allow, &mut permissions.deny] {
            let mut seen = foldhash::HashSet::default();
            rules.retain(|rule| seen.insert(rule.to_string()));
        }
        permissions
    }

    fn allow_programs(&mut self, programs: impl IntoIterator<Item = &'static str>) {
        for program in programs {
            let after = |variable| open_rule(&format!("{variable} {program}"));
            self.allow.push(open_rule(program));
            self.with_variables.extend(USUAL_VARIABLES.map(after));
        }
    }

    fn allow_toolchain(&mut self, toolchain: &Toolchain) {
        if self.toolchains.contains(&toolchain.name) {
            return;
        }
        self.toolchains.push(toolchain.name);
        self.allow_programs(toolchain.programs());
        self.deny.extend(
            toolchain
                .publishing()
                .iter()
                .map(|command| Rule::open(command)),
        );
    }

    fn allow_check(&mut self, command: &shell::Simple) {
        for word in [
            command.words.first(),
            words::unwrapped(&command.words).first(),
        ] {
            let program = words::program(word.map_or("", String::as_str));
            let has_it = |toolchain: &&Toolchain| toolchain.programs().any(|own| own == program);
            if let Some(toolchain) = toolchains::ALL.iter().find(has_it) {
                self.allow_toolchain(toolchain);
            }
        }

        self.allow_variables(command);

        let written = command.written.join(" ");
        if !self.is_listed(&written) && fits_in_rule(&written) {
            // A bare program may do anything, given arguments.
            let is_bare = command.words.len() == 1 && !written.contains('/');
            let rule = Rule {
                command: written,
                reach: if is_bare {
                    Reach::Exact
                } else {
                    Reach::AnyArguments
                },
            };
            self.additions.push(rule.to_string());
            self.allow.push(rule);
        }
    }

    /// Lets a check's variables stand before any other use of its program that is allowed.
    fn allow_variables(&mut self, check: &shell::Simple) {
        let count = check.written.len() - check.words.len();
        let variables = check.written[..count].join(" ");
        if variables.is_empty() || variables.contains('*') || !fits_in_rule(&variables) {
            return;
        }

        let plain = check.words.join(" ");
        for rule in self.allow.iter().filter(|rule| rule.covers(&plain)) {
            self.with_variables.push(Rule {
                command: format!("{variables} {}", rule.command),
                reach: rule.reach,
            });
        }
    }

    /// Denies a manual command where a wider rule would let it through.
    fn deny_manual(&mut self, command: &str) {
        let is_manual = reading::guess(command).reason().is_some();
        let is_wider = |rule: &Rule| rule.covers(command) && rule.command != command;

        if is_manual && self.allow.iter().any(is_wider) && fits_in_rule(command) {
            self.deny.push(Rule::open(command));
        }
    }

    fn is_listed(&self, command: &str) -> bool {
        self.allow.iter().any(|rule| rule.covers(command))
    }

    pub fn may_push(&self) -> bool {
        let is_push = |rule: &Rule| rule.command.starts_with("git push") || rule.command == "git";
        let is_denied = self.deny.iter().any(is_push);
        self.mode == Mode::Unlimited || (!is_denied && self.allow.iter().any(is_push))
    }

    /// Each MCP server that is allowed, with the one tool if not all are.
    pub fn servers(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.tools.iter().filter_map(|tool| match tool {
            Tool::Mcp { server, tool } => Some((server.as_str(), tool.as_deref())),
            _ => None,
        })
    }

    pub fn describe(&self, agent: &str) -> String {
        if self.mode == Mode::Unlimited {
            return "may do anything: --yolo lifts every permission check".to_owned();
        }
        if agent == "codex" {
            let sandbox =
                "writes in the work tree and temporary folders, a network of loopback alone";
            return format!("may run any command in Codex's sandbox: {sandbox}");
        }

        let mut may = "file commands, workboard, read-only git, the project's scripts".to_owned();
        if self.toolchains.len() == toolchains::ALL.len() {
            may += ", any toolchain";
        } else if !self.toolchains.is_empty() {
            may += &format!(", the tools of {}", self.toolchains.join(" and "));
        }
        if !self.additions.is_empty() {
            let additions = self
                .additions
                .iter()
                .map(|addition| text::fit(addition, 60));
            may += &format!(", {}", text::join_limited(additions, 12));
        }
        format!("may edit files, and use {may}; not git push, nor what publishes or deploys")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_usual_variables_and_those_of_a_check_may_stand_before_a_program() {
        let checks = ["DB=test TZ=UTC npm test", "DB=test hugo", "DB=* npm test"];
        let checks = checks.map(PlannedCheck::to_run);
        let permissions = Permissions::for_work(&Project::default(), &checks, &[]);

        for (command, is_allowed) in [
            ("CI=1 npx vitest", true),
            ("PYTHONPATH=src ./test.sh", true),
            ("DB=test TZ=UTC npm run lint", true),
            ("DB=prod TZ=UTC npm run lint", false),
            ("DB=* npm run lint", false),
            ("DB=test hugo deploy", false),
            ("CI=1 kubectl delete node a", false),
        ] {
            let mut rules = permissions.with_variables.iter();
            let is_covered = rules.any(|rule| rule.covers(command));
            assert_eq!(is_covered, is_allowed, "{command}");
        }
    }
}
