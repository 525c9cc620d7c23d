//! Which of a plan's commands the gate can use. A wrong check spends workers on a task that can
//! never pass, so one that is in doubt stays out.

use std::path::Path;

use crate::checks::purpose::Purpose;
use crate::checks::{flaws, shell};
use crate::util::text::regex;

/// What a plan expects of a command.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Expected {
    Success,
    Failure,
    NoOutput,
}

impl Expected {
    /// Of what follows `Expected:`.
    pub fn of_outcome(outcome: &str) -> Self {
        let denied = regex!(concat!(
            r"(?i)\b(no|0|zero|without|not|never|n't|free of)\b[^.,;—]*",
            r"|\b(errors?|fail\w*)\W+0\b|\berror[- ](free|handling)|`[^`]*[_/.][^`]*`"
        ));
        let asserted = denied.replace_all(outcome, "");
        let has_fault = regex!(r"(?i)\b(errors?|fail(s|ing|ures?)?|panics?)\b").is_match(&asserted);
        let has_pass = regex!(r"(?i)\b(pass|green|succe|clean|exits? (code )?0|ok\b)");

        if has_fault && !has_pass.is_match(outcome) {
            return Self::Failure;
        }
        Self::of_remark(outcome)
    }

    /// Of the words around a command, which may speak of other things too.
    pub fn of_remark(remark: &str) -> Self {
        let fails = regex!(concat!(
            r"(?i)^\W*(expected\W*)?(fail(s|ure)?|red|(compil\w+ )?error)\b",
            r"|\bexit(s|ed)?( with)?( an?)?( exit)?( code| status)?\W+([1-9]|non-?zero)",
            r"|\bnon-?zero (exit|status)|\b[1-9]\d* (tests? )?fail(s|ed|ing|ures?)\b",
            r"|^\W*([a-z]+(error|exception)\b|no such file|cannot find|undefined\b|command not found)",
        ));
        let finds_nothing = regex!(concat!(
            r"(?i)\b((no|zero|0) (\w+ )?(output|match|result|hit|occurrence|reference|line|file)",
            r"|nothing|empty)|^\W*(0|none)\W*($|\()"
        ));
        let has_exception = regex!(r"(?i)\b(only|except|outside|other than|apart from|besides)\b");

        if fails.is_match(remark) || foretells_failure(remark) {
            Self::Failure
        } else if finds_nothing.is_match(remark) && !has_exception.is_match(remark) {
            Self::NoOutput
        } else {
            Self::Success
        }
    }
}

pub(super) fn foretells_failure(said: &str) -> bool {
    let fails = regex!(concat!(
        r"(?i:\b(it|they|them|tests?|to|should|must|will) (still )?fails?\b|\bfailing test",
        r"|\b(verify|confirm|expect|see|watch|observe) (the )?(failure|red\b)",
        r"|\b(go|goes|turn|turns|it's|it is|they are|be) red\b|\(red\)|\bred phase)|\b(RED|FAIL)\b"
    ));
    let passes = regex!(r"(?i)\bpass|\bgreen\b|\b(no|0|fix( any| the)?) (tests? )?fail");
    let pass = passes.find(said).map_or(usize::MAX, |pass| pass.start());
    fails.find(said).is_some_and(|it| pass > it.end() + 10)
}

/// The check that a line prints nothing. A search fails when it finds nothing, so it is negated.
/// One whose result goes on to another program cannot be.
pub(super) fn for_no_output(line: &str) -> Option<String> {
    let is_search = |command: &shell::Simple| {
        regex!(r"^(git grep|e?grep|rg)\b").is_match(&command.words.join(" "))
    };
    let change = regex!(r"^cd [^&;]* && ").find(line);
    let (change, rest) = line.split_at(change.map_or(0, |change| change.end()));
    let commands = shell::split(rest);
    let is_one_pipeline = !regex!(r"\s(&&|\|\|)\s|;\s").is_match(rest);

    if rest.starts_with('!') || !commands.iter().any(is_search) {
        return Some(line.to_owned());
    }
    let can_be_negated = is_one_pipeline && commands.last().is_some_and(is_search);
    can_be_negated.then(|| format!("{change}! {rest}"))
}

pub(super) fn proves(command: &str) -> bool {
    [Purpose::Test, Purpose::Lint, Purpose::Build].contains(&Purpose::of_line(command))
}

/// Whether a code span is a file or a name, as in "Verify: `parse` returns null".
pub(super) fn is_name(span: &str) -> bool {
    let is_script =
        regex!(r"^\./[\w/-]+$|/.*\.(sh|bash|bats)$|^(\./)?(bin|scripts)/").is_match(span);
    let is_tool = proves(span) && regex!(r"^[a-z]+$").is_match(span) && span != "shellcheck";
    !(span.contains(' ') || is_script || is_tool)
}

/// Whether the gate can use it: it can fail, it ends by itself, and it is not part of the work.
pub(super) fn is_check(line: &str) -> bool {
    let is_unfinished = regex!(r"<[a-z][\w -]*>|\s\.\.\.(\s|$)|…|[^&]&\s*$").is_match(line);
    let is_setting = regex!(r"^[\w.-]+( = |: )").is_match(line);
    let commands = shell::split(line);
    let commands: Vec<String> = commands.iter().map(|one| one.words.join(" ")).collect();
    let Some((last, before)) = commands.split_last() else {
        return false;
    };
    let before_does_work = before.iter().any(|one| does_work(one) && !prepares(one));
    let is_no_command = is_setting || flaws::is_prose(line) || shlex::split(line).is_none();
    let is_work = does_work(last) || before_does_work;

    !(is_unfinished || is_no_command || is_work || flaws::cannot_fail(line))
}

fn does_work(command: &str) -> bool {
    regex!(concat!(
        r"^(sudo|mkdir|rm|rmdir|mv|cp|ln|touch|chmod|open|kill|pkill|tree|gh|jj|hg|sed -i)\b",
        r"|^git( -C \S+)? (add|commit|push|pull|fetch|checkout|switch",
        r"|merge|rebase|reset|restore|stash",
        r"|tag|mv|rm|init|clone|worktree|status|log|branch)\b",
        r"|^\S+( run| pip| mod| -m pip)? (install|i|add|remove|uninstall|get|init|new|create",
        r"|dev|start|serve|watch|preview)(\s|$)",
        r"|^(npm|pnpm|yarn|poetry) version \w|\s(--watch|--reload|runserver)(\s|$)"
    ))
    .is_match(command)
}

/// It installs what the project already lists, as `npm install` does before `npm test`.
fn prepares(command: &str) -> bool {
    regex!(r"^\S+( pip| -m pip)? (install|i)( -[er] \S+| --?[\w-]+)*$").is_match(command)
}

/// A command or a path, as it reads from `root`.
pub(super) fn relative_to(root: &str, text: &str) -> String {
    let in_home = regex!(r#"(?:/Users|/home|~)/[^\s"'&;]*"#).find(text);
    let clone = in_home.and_then(|path| clone_in(path.as_str(), root));
    let root = clone.filter(|_| !text.contains(root)).unwrap_or(root);

    let change = regex!(r#"^cd ["']?([^"'&]*?)/?["']? *&& *"#).captures(text);
    let to_root = change.filter(|change| change[1] == *root);
    let rest = &text[to_root.map_or(0, |change| change[0].len())..];
    rest.replace(&format!("{root}/"), "")
}

/// A plan may have been written in another clone, which is known by its folder's name.
fn clone_in<'a>(path: &'a str, root: &str) -> Option<&'a str> {
    let name = root.rsplit('/').next()?;
    let folders = Path::new(path).ancestors();
    let mut namesakes = folders.filter(|folder| folder.ends_with(name));

    let clone = namesakes.next()?.to_str()?.trim_end_matches('/');
    namesakes.next().is_none().then_some(clone)
}

/// Whether a command names a folder of its author's, or a variable that only their shell has.
pub(super) fn leaves_repository(command: &str) -> bool {
    let is_absolute =
        regex!(r#"(^|\bcd +["']?)(/|~/)|(^|[\s=])["']?(/(Users|home)/\w|[A-Z]:[\\/])"#);
    let is_shared = regex!(r"^(cd +)?/(tmp|usr|bin|opt)\b");
    let mut variables = regex!(r"\$(?:PWD|HOME|PATH|NF|([A-Z]\w+))").captures_iter(command);
    let is_unset = |name: regex_lite::Match<'_>| !command.contains(&format!("{}=", name.as_str()));
    variables.any(|found| found.get(1).is_some_and(is_unset))
        || (is_absolute.is_match(command) && !is_shared.is_match(command))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_an_outcome_expects() {
        for (outcome, expected) in [
            ("Type errors in the two callers", Expected::Failure),
            ("the build fails on the missing field", Expected::Failure),
            ("No type errors", Expected::Success),
            ("builds without warnings or errors", Expected::Success),
            ("errors: 0", Expected::Success),
            ("PASS, the error cases too", Expected::Success),
            ("`test_error.py` is listed", Expected::Success),
            ("matches only in a.md. None in b.md", Expected::Success),
            ("zero hits", Expected::NoOutput),
            ("no remaining references", Expected::NoOutput),
        ] {
            assert_eq!(Expected::of_outcome(outcome), expected, "{outcome}");
        }
    }

    #[test]
    fn a_search_that_must_find_nothing_is_negated_or_left_out() {
        for (line, expected) in [
            ("grep a b | grep -v c", Some("! grep a b | grep -v c")),
            ("cd a && rg 'b|c'", Some("cd a && ! rg 'b|c'")),
            ("! rg a", Some("! rg a")),
            ("tsc --noEmit", Some("tsc --noEmit")),
            ("rg a | wc -l", None),
            ("rg a && rg b", None),
        ] {
            assert_eq!(for_no_output(line).as_deref(), expected, "{line}");
        }
    }

    #[test]
    fn a_path_is_made_relative_or_left_out() {
        for (text, expected) in [
            ("cd /home/a/app && make", Some("make")),
            ("cd /home/a/app/web && make", Some("cd web && make")),
            ("/home/a/app/src/a.rs", Some("src/a.rs")),
            ("/usr/bin/make", Some("/usr/bin/make")),
            ("grep /home/ a.txt", Some("grep /home/ a.txt")),
            ("cd /home/a/apple && make", None),
            ("export AT=/Users/b/c && make", None),
            ("cd \"$WORK\" && make", None),
            ("cd ~/app && make", Some("make")),
            ("pytest /Users/b/app/tests", Some("pytest tests")),
            ("pytest /Users/b/app/app/tests", None),
        ] {
            let relative = Some(relative_to("/home/a/app", text));
            let relative = relative.filter(|text| !leaves_repository(text));
            assert_eq!(relative.as_deref(), expected, "{text}");
        }
    }
}
