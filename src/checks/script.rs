//! Makes a check exit as its author meant.
//!
//! To a shell, `npm test | tail` passes if `tail` does, and a script passes if its last line does.
//! `pipefail` and `set -e` would change too much: `a | grep b` is about `grep`, and a line may be
//! followed by one that reads `$?`. So a few words are put into the check's own text instead.

use std::collections::BTreeMap;

use brush_parser::ast::{
    Command, CompoundCommand, CompoundList, Pipeline, Program, SourceLocation,
};
use brush_parser::{SourceSpan, Token};

use super::shell;
use super::words::{has, program};
use crate::process;
use crate::util::text::regex;

/// Programs that only show what they are given.
const VIEWERS: &[&str] = &["tail", "head", "tee", "cat"];

/// Programs that may print slowly and for ever, so that only `head` ends them.
const ENDLESS: &[&str] = &["tail", "cat", "ping", "yes", "journalctl", "docker", "curl"];

/// `__stage N STATUSES` exits as the Nth stage of a pipeline did, and 141 means that `head` cut it
/// off. `__drain` spares a program that, so that it runs to its real end, unless it prints 16 MB.
/// `__line` remembers the first line that failed.
const PRELUDE: &str = "__stage() { shift $1; case \" $* \" in *' 141 '*) return 0;; esac; \
    return $1; }; \
    __drain() { [ $(head -c 16000000 | wc -c) -lt 16000000 ] || return 141; }; \
    __failed=0; __line() { local status=$?; [ $__failed != 0 ] || __failed=$status; }; ";

/// The argv that runs a check.
pub(super) fn argv(line: &str) -> Vec<String> {
    let mut argv = process::shell(line);
    if argv[0] == "bash" {
        let line = for_old_bash(line).unwrap_or_else(|| line.to_owned());
        argv[2] = exposing_failures(&line).unwrap_or(line);
    }
    argv
}

/// Makes a check mean the same to bash 3.2, which macOS has. That lacks `|&`, and its `set -e`
/// ignores a false `[[ ]]` or `(( ))`. `None` if the line can run as it is.
fn for_old_bash(line: &str) -> Option<String> {
    let sets_options = line.contains("set -");
    if !sets_options && !line.contains("|&") {
        return None;
    }
    let parsed = shell::parse(line)?;
    let mut pieces: Vec<String> = line.chars().map(String::from).collect();

    for token in brush_parser::tokenize_str(line).ok()? {
        if matches!(&token, Token::Operator(operator, _) if operator == "|&") {
            let start = token.location().start.index;
            *pieces.get_mut(start)? = " 2>&1 ".to_owned();
            *pieces.get_mut(start + 1)? = "|".to_owned();
        }
    }
    if sets_options {
        for test in parsed.complete_commands.iter().flat_map(tests_in) {
            pieces.get_mut(test.start.index)?.insert_str(0, "{ ");
            pieces.get_mut(test.end.index - 1)?.push_str(" || false; }");
        }
    }

    let script = pieces.concat();
    shell::parse(&script)?;
    Some(script)
}

/// The place of each `[[ ]]` and `(( ))`, apart from those in conditions.
fn tests_in(list: &CompoundList) -> Vec<SourceSpan> {
    let pipelines = list.0.iter().flat_map(|item| item.0.iter());
    let mut tests = Vec::new();
    for stage in pipelines.flat_map(|(_, pipeline)| &pipeline.seq) {
        let compound = match stage {
            Command::Compound(compound, _) => compound,
            Command::Function(function) => &function.body.0,
            Command::ExtendedTest(test, _) => {
                tests.push(test.loc.clone());
                continue;
            }
            Command::Simple(_) => continue,
        };
        let bodies = match compound {
            CompoundCommand::Arithmetic(test) => {
                tests.push(test.loc.clone());
                continue;
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                vec![&clause.1.list]
            }
            CompoundCommand::ArithmeticForClause(clause) => vec![&clause.body.list],
            CompoundCommand::CaseClause(clause) => {
                clause.cases.iter().flat_map(|case| &case.cmd).collect()
            }
            other => bodies_of(other),
        };
        tests.extend(bodies.into_iter().flat_map(tests_in));
    }
    tests
}

/// `None` if the line can run as it is.
fn exposing_failures(line: &str) -> Option<String> {
    if !line.contains(['|', '\n']) {
        return None;
    }
    let parsed = shell::parse(line)?;
    let mut additions = Additions {
        tokens: brush_parser::tokenize_str(line).ok()?,
        length: line.chars().count(),
        before: BTreeMap::new(),
    };

    additions.watch_lines(line, &parsed)?;
    for list in &parsed.complete_commands {
        additions.watch_pipes(list);
    }
    if additions.before.is_empty() {
        return None;
    }

    let script = additions.apply_to(line);
    shell::parse(&script)?;
    Some(format!("{PRELUDE}{script}"))
}

/// The place of the stage whose exit is the pipeline's: the last that is no viewer.
pub(super) fn deciding_stage(pipeline: &Pipeline) -> usize {
    let is_viewer = |stage: &Command| program_of(stage).is_some_and(|name| has(VIEWERS, &name));
    let stages = pipeline.seq.iter();
    stages
        .clone()
        .rposition(|stage| !is_viewer(stage))
        .unwrap_or(0)
}

/// The lines whose failure is the script's.
pub(super) fn deciding_lines<'p>(
    text: &str,
    parsed: &'p Program,
) -> impl Iterator<Item = &'p CompoundList> {
    let lines = &parsed.complete_commands;
    let handles_failures = regex!(r"\bset [+-]\w*e").is_match(text);
    let decides = move |(at, line): &(usize, &CompoundList)| match lines.get(at + 1) {
        Some(next) => !handles_failures && !may_fail(line) && !reads_status(next),
        None => true,
    };
    lines
        .iter()
        .enumerate()
        .filter(decides)
        .map(|(_, line)| line)
}

/// A guard such as `grep -q bad a && exit 1` fails when all is well, and clearing up may.
fn may_fail(line: &CompoundList) -> bool {
    let guard = regex!(r"&&[^|]*\b(exit|false|source|export|rm|unset|\w+=)|&& \. ");
    let clearing_up = regex!(r"^(p?kill|killall|wait|rm|rmdir|unset|read)\b");
    let text = line.to_string();
    guard.is_match(&text) || clearing_up.is_match(&text)
}

fn reads_status(line: &CompoundList) -> bool {
    regex!(r"\$\{?(\?|PIPESTATUS)").is_match(&line.to_string())
}

fn program_of(stage: &Command) -> Option<String> {
    match stage {
        Command::Simple(simple) => Some(program(&simple.word_or_name.as_ref()?.value)),
        _ => None,
    }
}

/// Where a command's first word is, in characters.
fn start_of(stage: &Command) -> Option<usize> {
    let place = match stage {
        Command::Simple(simple) => {
            let mut prefix = simple.prefix.iter().flat_map(|prefix| &prefix.0);
            let assignment = prefix.find_map(SourceLocation::location);
            assignment.or_else(|| simple.word_or_name.as_ref()?.location())
        }
        other => other.location(),
    };
    Some(place?.start.index)
}

struct Additions {
    tokens: Vec<Token>,
    length: usize,
    /// What goes before the character at each place.
    before: BTreeMap<usize, String>,
}

impl Additions {
    fn add(&mut self, place: usize, text: &str) {
        self.before.entry(place).or_default().push_str(text);
    }

    fn apply_to(&self, line: &str) -> String {
        let mut script = String::new();
        for (place, character) in line.chars().chain(['\n']).enumerate() {
            script.extend(self.before.get(&place).map(String::as_str));
            script.push(character);
        }
        script.extend(self.before.get(&(self.length + 1)).map(String::as_str));
        script
    }

    /// Later lines still run, since they may clear up. The script exits as the first failure did.
    fn watch_lines(&mut self, text: &str, parsed: &Program) -> Option<()> {
        let deciding: Vec<&CompoundList> = deciding_lines(text, parsed).collect();
        if deciding.len() < 2 {
            return Some(());
        }

        let characters: Vec<char> = text.chars().collect();
        for pair in parsed.complete_commands.windows(2) {
            let first_word = start_of(pair[1].0.first()?.0.first.seq.first()?)?;
            let line_start = characters[..first_word].iter().rposition(|c| *c == '\n')? + 1;
            if deciding.iter().any(|line| std::ptr::eq(*line, &pair[0])) {
                self.add(line_start, "__line; ");
            }
            if regex!(r"^(exit|exec [^<>\d])").is_match(&pair[1].to_string()) {
                self.add(
                    line_start,
                    "__was=$?; [ $__failed = 0 ] || exit $__failed; (exit $__was); ",
                );
            }
        }
        self.add(self.length + 1, "__line; exit $__failed");
        Some(())
    }

    /// Conditions are left alone: what they decide is a branch.
    fn watch_pipes(&mut self, list: &CompoundList) {
        let pipelines = list.0.iter().flat_map(|item| item.0.iter());
        for (_, pipeline) in pipelines {
            self.watch_pipeline(pipeline);
            for stage in &pipeline.seq {
                if let Command::Compound(compound, _) = stage {
                    for body in bodies_of(compound) {
                        self.watch_pipes(body);
                    }
                }
            }
        }
    }

    fn watch_pipeline(&mut self, pipeline: &Pipeline) -> Option<()> {
        let deciding = deciding_stage(pipeline);
        let viewers = &pipeline.seq[deciding + 1..];
        let end = self.end_of(viewers.last()?)?;
        let start = start_of(&pipeline.seq[0])?;
        let is_read = self
            .tokens
            .iter()
            .any(|token| token.to_str().contains("PIPESTATUS"));
        if pipeline.bang || is_read {
            return None;
        }

        self.add(start, "{ ");
        let will_end = pipeline.seq[..=deciding]
            .iter()
            .all(|stage| program_of(stage).is_some_and(|name| !has(ENDLESS, &name)));
        for viewer in viewers {
            if will_end && program_of(viewer).as_deref() == Some("head") {
                self.add(start_of(viewer)?, "{ ");
                self.add(self.end_of(viewer)?, "; __drain; }");
            }
        }
        let stage = deciding + 1;
        self.add(
            end,
            &format!("; __stage {stage} \"${{PIPESTATUS[@]}}\"; }}"),
        );
        Some(())
    }

    /// Where a simple command ends, redirections and all. The syntax tree has no places for those.
    fn end_of(&self, stage: &Command) -> Option<usize> {
        const ENDINGS: &[&str] = &["|", ";", ";;", "&", "&&", "||", ")", "\n"];

        let start = start_of(stage)?;
        let is_inside = |token: &&Token| match token {
            Token::Operator(operator, _) => !has(ENDINGS, operator),
            Token::Word(..) => true,
        };
        let tokens = self.tokens.iter();
        let own = tokens.skip_while(|token| token.location().start.index != start);
        Some(own.take_while(is_inside).last()?.location().end.index)
    }
}

fn bodies_of(compound: &CompoundCommand) -> Vec<&CompoundList> {
    match compound {
        CompoundCommand::BraceGroup(group) => vec![&group.list],
        CompoundCommand::Subshell(subshell) => vec![&subshell.list],
        CompoundCommand::ForClause(clause) => vec![&clause.body.list],
        CompoundCommand::IfClause(clause) => {
            let others = clause.elses.iter().flatten().map(|branch| &branch.body);
            std::iter::once(&clause.then).chain(others).collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::{Ending, Process};

    #[test]
    fn what_old_bash_lacks_is_spelled_out() {
        for (line, expected) in [
            ("[[ a ]]; ((1))", None),
            ("echo é '|&' 1|&cat", Some("echo é '|&' 1 2>&1 |cat")),
            (
                "set -e; [[ é ]] >a; true",
                Some("set -e; { [[ é ]] || false; } >a; true"),
            ),
            (
                "set -o errexit; while [[ a ]]; do ((1)); done",
                Some("set -o errexit; while [[ a ]]; do { ((1)) || false; }; done"),
            ),
            (
                "set -e; case a in a) [[ b ]];; esac",
                Some("set -e; case a in a) { [[ b ]] || false; };; esac"),
            ),
        ] {
            assert_eq!(for_old_bash(line).as_deref(), expected, "{line}");
        }
    }

    #[test]
    fn a_check_exits_as_its_author_meant() {
        let ignores_sigpipe = "perl -e '$SIG{PIPE} = q(IGNORE); print q(a) x 99, $/ or exit 9";
        let long_pass = format!("{ignores_sigpipe} for 1..9999' | head -1");
        let endless = format!("{ignores_sigpipe} while 1' | head -1");

        for (line, code) in [
            ("(exit 3) 2>&1 | tail -5", 3),
            ("A=é false | tee /dev/null | cat >/dev/null # why", 1),
            ("true && false |& tail && true", 1),
            ("false | tail || true", 0),
            ("(cd / && false | head -3)", 1),
            ("echo a | grep b | tail", 1),
            ("(echo a; false) | grep a | tail", 0),
            ("(echo a; false) | tee /dev/null | grep a", 0),
            ("! false | cat", 1),
            ("test -z \"$(false | head)\"", 0),
            ("false | tail; test ${PIPESTATUS[0]} = 1", 0),
            ("yes | head -1", 0),
            ("while echo a; do :; done | head -1", 0),
            (&long_pass, 0),
            (&endless, 0),
            ("sh -c 'seq 99999; exit 4' | head -1", 4),
            ("sh <<END | tail\nexit 5\nEND", 5),
            ("(exit 3)\necho done", 3),
            ("true\n# why\n\n! true\ntrue", 1),
            ("false | tail\nexit 0", 1),
            ("true\n(exit 2)\nexit $?", 2),
            ("false\ntest $? = 1", 0),
            ("false && exit 1\necho clean", 0),
            ("set +e\nfalse\ntrue", 0),
            ("cat <<END\na\nEND\nfalse\ntrue", 1),
            ("true \\\n  && true\ntrue", 0),
            ("false; true", 0),
            ("set -e; [[ a == b ]]; echo ok", 1),
            ("set -eu\nf() { (( 1 > 2 )); true; }\nf\necho ok", 1),
            (
                "set -e; false && [[ a ]]; [[ a == b ]] && false; ! ((0))",
                0,
            ),
            ("set -e; [[ ab =~ a(b) ]]; test ${BASH_REMATCH[1]} = b", 0),
            ("ls /nowhere |& grep -q nowhere", 0),
        ] {
            let output = Process::new(&argv(line), "/".as_ref()).output().unwrap();
            assert_eq!(output.ending, Ending::Exited(code), "{:?}", argv(line));
        }
    }
}
