//! Recognises checks that cannot do their job, whatever a worker writes.

use brush_parser::ast::{
    AndOr, AndOrList, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList,
    IoFileRedirectKind, IoRedirect, Pipeline, SimpleCommand,
};

use super::shell::{self, Simple};
use super::words::has;
use super::{Check, script};
use crate::process::Ending;
use crate::util::text::regex;

/// What bash runs by itself.
const BUILTINS: &str = ". : [ [[ alias bg break builtin cd command compgen continue declare echo \
    eval exec exit export false getopts hash jobs kill let local mapfile popd printf pushd pwd \
    read readarray readonly return set shift shopt source test time trap true type typeset ulimit \
    umask unset wait";

/// Whether a line is a sentence, such as "Page lists all five colours".
pub fn is_prose(line: &str) -> bool {
    const TAKE_WORDS: &[&str] = &[
        "echo", "printf", "grep", "rg", "for", "if", "while", "until",
    ];

    let words: Vec<&str> = line.split_whitespace().collect();
    let has_syntax = regex!(r"(^|\s)--?\w|&&|[|$=]").is_match(line);
    if words.len() < 2 || has_syntax || has(TAKE_WORDS, words[0]) {
        return false;
    }

    let unquoted = regex!(r#""[^"]*"|`[^`]*`|\s'[^']*'"#).replace_all(line, " ");
    let glue = regex!(r"\s(the|that|is|are|should|must|an|with|when|it|in|and|no|sure)\s");
    let has_glue = words.len() > 3 && glue.is_match(&unquoted);
    let is_capitalised = regex!(r"^[A-Z][a-z]+[:,]?$").is_match(words[0]) && words[0] != "Rscript";
    has_glue || is_capitalised
}

/// The programs that a line needs on the PATH. A line that sets up its own PATH, or that has a way
/// around a failure, is not known to need any.
pub fn needed_programs(line: &str) -> Vec<String> {
    let adapts = regex!(r"PATH=|\|\||\(\)|(^|[\s;&])(\.|source|eval|if|function|install)\s");
    if adapts.is_match(line) {
        return Vec::new();
    }

    let is_program = |name: &String| {
        !name.contains(['/', '$', '`']) && !BUILTINS.split(' ').any(|builtin| builtin == name)
    };
    let mut names = Vec::new();
    for command in shell::split(line) {
        names.push(command.words[0].clone());
        if let [timeout, length, program, ..] = &command.words[..]
            && timeout == "timeout"
            && !length.starts_with('-')
        {
            names.push(program.clone());
        }
    }
    names.retain(is_program);
    names
}

/// Whether a check that failed may be at fault itself, going by all but what it printed.
pub fn is_suspect(check: &Check) -> bool {
    let was_not_found = check.reason == Ending::Exited(127).to_string();
    was_not_found || is_prose(&check.command) || shell::parse(&check.command).is_none()
}

/// Whether a failed check went wrong in the way that a sentence does when it is run.
pub fn was_not_understood(check: &Check) -> bool {
    let said = regex!(concat!(
        r"not found|syntax error|unexpected EOF|No rule to make target|too many arguments",
        r"|operator expected|(?i:unknown|unrecognized|no such) (sub)?command"
    ));
    said.is_match(&check.output)
}

/// The program that the shell did not find, if a failed check's own line names it.
pub fn missing_program(check: &Check) -> Option<String> {
    let is_missing = |name: &String| {
        let said = [": command not found", ": not found"];
        let is_said = |words: &&str| check.output.contains(&format!(" {name}{words}"));
        let of_timeout = regex!(r"failed to run command .(\S+).: No such file");
        let of_timeout = of_timeout.captures(&check.output);
        said.iter().any(is_said) || of_timeout.is_some_and(|said| said[1] == **name)
    };
    needed_programs(&check.command).into_iter().find(is_missing)
}

/// What a line looks for, if it is a search that passes by finding something.
pub fn sought_text(line: &str) -> Option<String> {
    if !line.contains("grep") && !line.contains("rg") {
        return None;
    }

    let commands = shell::split(line);
    let [search] = &commands[..] else { return None };
    let arguments = match &search.words[..] {
        [git, grep, rest @ ..] if git == "git" && grep == "grep" => rest,
        [grep, rest @ ..] if has(&["grep", "egrep", "rg"], grep) => rest,
        _ => return None,
    };

    let inverts = |word: &String| regex!(r"^-\w*[vL]|^--(invert|files-without)").is_match(word);
    if line.trim_start().starts_with('!') || arguments.iter().any(inverts) {
        return None;
    }
    let written = &search.written[search.written.len() - arguments.len()..];
    let sought = written.iter().find(|word| !word.starts_with('-'))?;
    Some(sought.trim_matches(['\'', '"']).to_owned())
}

/// Whether a line exits 0 whatever the code does: `true`, `echo ok`, `npm test || true`.
pub fn cannot_fail(line: &str) -> bool {
    let Some(program) = shell::parse(line) else {
        return false;
    };

    let may_leave_early = |command: &Simple| {
        ["exit", "set", "return"].contains(&command.words[0].as_str())
            && command.words != ["exit", "0"]
    };
    script::deciding_lines(line, &program).all(list_passes)
        && !shell::split(line).iter().any(may_leave_early)
}

fn list_passes(list: &CompoundList) -> bool {
    list.0.last().is_none_or(|item| chain_passes(&item.0))
}

fn chain_passes(chain: &AndOrList) -> bool {
    let first = pipeline_passes(&chain.first);

    chain
        .additional
        .iter()
        .fold(first, |so_far, next| match next {
            AndOr::And(pipeline) => so_far && pipeline_passes(pipeline),
            AndOr::Or(pipeline) => so_far || pipeline_passes(pipeline),
        })
}

fn pipeline_passes(pipeline: &Pipeline) -> bool {
    if pipeline.bang {
        return false;
    }

    match pipeline.seq.get(script::deciding_stage(pipeline)) {
        Some(stage @ Command::Simple(simple)) => !reads_file(simple) && stage_passes(stage),
        Some(Command::Compound(CompoundCommand::Subshell(inner), _)) => list_passes(&inner.list),
        Some(Command::Compound(CompoundCommand::BraceGroup(inner), _)) => list_passes(&inner.list),
        _ => false,
    }
}

/// The file may be missing.
fn reads_file(simple: &SimpleCommand) -> bool {
    let prefix = simple.prefix.iter().flat_map(|prefix| &prefix.0);
    let suffix = simple.suffix.iter().flat_map(|suffix| &suffix.0);
    prefix.chain(suffix).any(|item| {
        matches!(
            item,
            Item::IoRedirect(IoRedirect::File(_, IoFileRedirectKind::Read, _))
        )
    })
}

fn stage_passes(stage: &Command) -> bool {
    const PASSING: &[&str] = &["true", "/bin/true", ":", "echo", "printf", "sleep", "pwd"];

    let (commands, substitutes) = shell::of_stage(stage);
    match commands.last() {
        Some(Simple { words, .. }) => {
            PASSING.contains(&words[0].as_str()) || *words == ["exit", "0"]
        }
        // A bare assignment exits as its substitution does.
        None => !substitutes,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_that_cannot_fail_is_recognised() {
        for line in [
            "true",
            "echo ok",
            "npm test || true",
            "npm test; echo done",
            "(a && b) || :",
            "a || exit 0",
            "# x",
            "echo ok | tail -1",
        ] {
            assert!(cannot_fail(line), "{line}");
        }
        for line in [
            "npm test && echo ok",
            "echo x | grep y",
            "a || true && b",
            "a || exit 1; echo",
            "set -e; a; echo",
            "! true",
            "x=$(a)",
            "true <input",
            "npm test\necho done",
            "npm test | cat",
        ] {
            assert!(!cannot_fail(line), "{line}");
        }
    }

    #[test]
    fn a_sentence_is_told_from_a_command() {
        for line in [
            "Page lists all five colours",
            "make sure the page loads",
            "Manual: open /login",
            "The user's name is shown",
            "Run `npm test` and look",
        ] {
            assert!(is_prose(line), "{line}");
        }
        for line in [
            "npm test",
            "Rscript check.R",
            "grep 'the end' a",
            "pytest -k 'a and b'",
            "node a.js 'it is the end'",
            "for f in a b; do test $f; done",
            "CI=1 npm test",
        ] {
            assert!(!is_prose(line), "{line}");
        }
    }

    #[test]
    fn only_programs_that_must_be_on_the_path_are_needed() {
        for (line, programs) in [
            ("cd a && hugo --minify | tail", "hugo tail"),
            ("./build.sh && test -f a", ""),
            (". .venv/bin/activate && pytest", ""),
            ("a || b", ""),
        ] {
            assert_eq!(needed_programs(line).join(" "), programs, "{line}");
        }
    }

    #[test]
    fn only_a_plain_search_seeks_something() {
        for (line, sought) in [
            ("grep -rn 'old name' src", Some("old name")),
            ("git grep TODO", Some("TODO")),
            ("! grep -r a src", None),
            ("grep -L a b", None),
            ("grep a b | wc -l", None),
        ] {
            assert_eq!(sought_text(line).as_deref(), sought, "{line}");
        }
    }
}
