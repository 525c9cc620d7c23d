//! Reads a task's files, checks and criteria from its text in a Markdown plan.

use super::Item;
use super::commands::{Expected, for_no_output, foretells_failure, is_check, is_name, proves};
use crate::checks::purpose::Purpose;
use crate::util::markdown::{self, Block};
use crate::util::text::{self, regex};

/// What a label, such as `**Files:**`, says of what follows it.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Label {
    Files,
    Criteria,
    Commands,
    Expected,
    Other,
}

impl Label {
    /// The label that a line begins with, and the rest of the line.
    fn of(line: &str) -> Option<(Self, &str)> {
        let heading = regex!(r"^#+\s+([A-Za-z][A-Za-z /]*)()$");
        let labelled =
            regex!(r"(?i)^[#*_\s]*([a-z][a-z /()-]{0,40}?)[*_]*(?: \(.*\))?(?::[*_]*|\*\*$)(.*)$");
        let found = heading.captures(line).or_else(|| labelled.captures(line))?;

        let files = regex!(concat!(
            r"(?i)^(files?( to .*| changed| touched| affected)?|(affected|key|new) files",
            r"|create|modify|update|edit|delete|remove|rename|tests?)$"
        ));
        let criteria = regex!(r"(?i)^((acceptance|success)( criteria)?|done when)$");
        let commands = regex!(concat!(
            r"(?i)^((re-?|then )?run( .*)?|commands?|checks?",
            r"|(verify|verification|validate|validation|test)( commands?| with)?)$"
        ));
        let kind = match found[1].trim() {
            name if files.is_match(name) => Self::Files,
            name if criteria.is_match(name) => Self::Criteria,
            name if commands.is_match(name) => Self::Commands,
            name if regex!(r"(?i)^expect").is_match(name) => Self::Expected,
            _ => Self::Other,
        };
        let rest = found.get(2).map_or("", |rest| rest.as_str().trim());
        Some((kind, rest))
    }
}

#[derive(Default)]
struct Reader<'a> {
    files: Vec<String>,
    criteria: Vec<String>,
    commands: Vec<String>,
    /// The first line of the step that is being read.
    step: &'a str,
    /// The label that the next list items or code block belong to.
    under: Option<Label>,
    /// Where the commands begin that an `Expected:` line would speak of.
    unjudged: usize,
    /// How many commands were no checks.
    left_out: usize,
}

/// Fills in what the item's description says of its files, criteria and commands. Returns how many
/// of the commands were no checks.
pub(super) fn fill(item: &mut Item) -> usize {
    let reader = Reader::of(&item.description, None);
    item.files = reader.files;
    item.criteria = reader.criteria;
    item.commands = reader.commands;
    reader.left_out
}

/// Spec Kit names a task's files in its one line: "Create the model in src/album.py".
pub(super) fn paths_in_title(title: &str) -> Vec<String> {
    let named = regex!(r"\bin `?([\w.@-]+(?:/[\w.@\[\]-]+)+\.\w+)").captures_iter(title);
    named.map(|path| path[1].to_owned()).collect()
}

/// The checks of a section that lists nothing else.
pub(super) fn commands(text: &str) -> Vec<String> {
    Reader::of(&format!("Run:\n{text}"), Some(Label::Commands)).commands
}

impl<'a> Reader<'a> {
    /// With `always`, every line stands under that label.
    fn of(text: &'a str, always: Option<Label>) -> Self {
        let mut reader = Self::default();
        for block in markdown::blocks(text) {
            reader.under = always.or(reader.under);
            match block {
                Block::Line(line) if line.trim().is_empty() => {}
                Block::Line(line) => reader.line(line.trim(), always),
                Block::Code { language, text } => reader.code(&language, &text),
            }
        }
        reader
    }

    fn line(&mut self, line: &'a str, always: Option<Label>) {
        let bullet = regex!(r"^(?:[-*+]|\d+[.)])\s+(\[.\]\s+)?").captures(line);
        let said = &line[bullet.as_ref().map_or(0, |bullet| bullet[0].len())..];
        let has_box = bullet.as_ref().is_some_and(|it| it.get(1).is_some());
        let is_step = regex!(r"(?i)^\W*step \d").is_match(said);
        let label = Label::of(said).filter(|_| always.is_none());

        let begins_list = label.is_some_and(|(kind, rest)| kind != Label::Other && rest.is_empty());
        let is_listed = bullet.is_some() && !is_step && !begins_list;
        let goes_on = is_listed && !(has_box && self.under == Some(Label::Files));
        let list = self.under.filter(|_| goes_on);
        if is_step || (has_box && list.is_none()) || line.starts_with('#') {
            self.step = said;
            self.unjudged = self.commands.len();
        }

        self.under = list;
        match (label, list) {
            (Some((kind, "")), None) => self.under = Some(kind),
            (_, Some(Label::Criteria)) => self.criteria.push(text::line(said)),
            (Some((Label::Expected, rest)), _) => self.expect(Expected::of_outcome(rest)),
            (Some((Label::Commands, rest)), _) => self.stated_command(rest),
            (Some((Label::Criteria, rest)), _) => self.criteria.push(text::line(rest)),
            (Some((Label::Files, rest)), _) => self.files.extend(paths(rest)),
            (_, Some(Label::Files)) if !is_for_reading(said) => self.files.extend(paths(said)),
            (_, Some(Label::Commands)) => self.stated_command(said),
            _ => self.mentioned_command(said),
        }
    }

    /// What follows `Run:`. Several spans are one command each, unless they are alternatives.
    fn stated_command(&mut self, said: &str) {
        let Some((first, mut rest)) = markdown::code_span(said) else {
            if Purpose::of_line(said) != Purpose::Other {
                self.add([said]);
            }
            return;
        };

        let mut commands = vec![first];
        while regex!(r"^\s*(,|;|&&)?\s*(and |then )*`").is_match(rest)
            && let Some((command, after)) = markdown::code_span(rest)
        {
            commands.push(command);
            rest = after;
        }

        // "Verify: the header shows `round 3`" names no command.
        let is_quoted = !regex!(r"(?i)^\W*`|^[^`]*\b(run|execute)\b").is_match(said);
        commands.retain(|span| !is_name(span) && (proves(span) || !is_quoted));
        commands.retain(|span| !span.starts_with(['"', '\'']));
        let names_folder = regex!(r"\b(in|from) (the )?\S+ (directory|folder)").is_match(rest);
        commands.retain(|_| !names_folder || regex!("root|project|repo").is_match(rest));
        self.add(commands);
        self.expect(Expected::of_remark(rest));
    }

    /// "Run `make test`, which must pass".
    fn mentioned_command(&mut self, said: &str) {
        let runs = regex!(r"(?i)\b(run|verify|check|confirm)\b[^`]{0,40}`").find(said);
        let span = runs.and_then(|runs| markdown::code_span(&said[runs.start()..]));

        if let Some((command, _)) = span.filter(|(span, _)| proves(span) && !is_name(span))
            && !regex!(r"(?i)\b(not|never|don't) run\b").is_match(said)
        {
            self.add([command]);
            self.expect(Expected::of_remark(said));
        }
    }

    fn code(&mut self, language: &str, code: &str) {
        let under = self.under.take();
        if under == Some(Label::Expected) {
            let first_line = code.lines().next().unwrap_or_default();
            return self.expect(Expected::of_outcome(first_line));
        }

        let is_shell = ["", "bash", "sh", "shell", "zsh", "console"].contains(&language);
        let is_script = regex!(r"(?m)<<|^#!|^\s*(for|while|if|case) |\(\) *\{").is_match(code);
        let is_stated = under == Some(Label::Commands);
        let verifies = regex!(r"(?i)\b(run|verif|check|confirm|validat)").is_match(self.step);
        if !is_shell || is_script || !(is_stated || verifies) {
            return;
        }

        let has_prompts = regex!(r"(?m)^\s*\$ ").is_match(code);
        let mut setting = String::new();
        self.unjudged = self.commands.len();
        for line in code.replace("\\\n", " ").lines().map(str::trim) {
            let command = line.strip_prefix("$ ").unwrap_or(line);
            if let Some(comment) = line.strip_prefix('#') {
                self.expect(Expected::of_remark(comment));
            } else if line.is_empty() || (has_prompts && command == line) {
                continue;
            } else if regex!(r"^(cd|export|source|\.) [^&;]*$").is_match(command) {
                setting += &format!("{command} && ");
            } else if is_stated || proves(command) {
                self.consider(&setting, command);
            }
        }
    }

    fn add<'b>(&mut self, commands: impl IntoIterator<Item = &'b str>) {
        self.unjudged = self.commands.len();
        commands.into_iter().for_each(|it| self.consider("", it));
    }

    /// `setting` is what must run before it, such as `cd web && `.
    fn consider(&mut self, setting: &str, command: &str) {
        if is_check(command) && !foretells_failure(self.step) {
            self.commands.push(format!("{setting}{}", command.trim()));
        } else {
            self.left_out += 1;
        }
    }

    /// Takes in what the plan expects of the latest commands.
    fn expect(&mut self, expected: Expected) {
        let mut latest = self.commands.split_off(self.unjudged);
        let count = latest.len();
        match expected {
            Expected::Success => {}
            Expected::Failure => latest.clear(),
            Expected::NoOutput => {
                // Whether that is said of an earlier search too cannot be told.
                let last = latest.pop();
                latest.retain(|line| for_no_output(line).as_ref() == Some(line));
                latest.extend(last.as_deref().and_then(for_no_output));
            }
        }

        self.left_out += count - latest.len();
        self.commands.extend(latest);
    }
}

fn is_for_reading(entry: &str) -> bool {
    regex!(r"(?i)^\W*(reference|read|see|check|review|none)\b[^./]*(:|$)").is_match(entry)
}

/// The paths of a list, without their line numbers and what is said of them.
pub(super) fn paths(said: &str) -> Vec<String> {
    let listed = regex!(r"\s+(\(|[-–—] )").split(said).next().unwrap_or(said);
    let pieces: Vec<&str> = if listed.contains('`') {
        listed.split('`').skip(1).step_by(2).collect()
    } else {
        listed.split([',', ' ']).collect()
    };

    let is_path = regex!(r"^[^\s:]*(/|\.\w+$|file$|^LICENSE$)[^\s:]*$");
    let lines = regex!(r"(:|#L)\d[\d,L-]*$");
    let tidy = |piece: &str| lines.replace(piece, "").replace('\\', "/");
    let paths = pieces.into_iter().map(tidy);
    paths.filter(|piece| is_path.is_match(piece)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_no_check() {
        for text in [
            "Run: `npx tsc`\nExpected: Type errors in the callers",
            "**Step 2: Watch it go red**\n\nRun: `pytest -q`",
            "- Verify: `.github/workflows/test.yml`",
            "Verify: `make test` works in the web folder",
            "- Verify: look for a `typeof window` guard",
            "Run: `npm install zod && npm test`",
            "Run: `npm version patch`\nRun: `jj commit -m x`",
            "Run: `./cli --bad`\nExpected: exit code 2, with usage",
            "Run: `./cli --bad`\nExpected: says no, and exits non-zero",
            "Run: `npm test`\nExpected: 2 failed, 3 passed",
            "Run: `npm test`\nExpected: ImportError: no x",
            "Run: `ls a/old.py`\nExpected: No such file or directory",
            "Run: `pytest -q`\n\nExpected: FAIL, no such module",
            "**Step 2: See it fail**\n\nRun: `pytest -q`",
            "Run:\n```bash\ngit add -A\ngit commit -m x\n```",
            "Run: `npm test && git commit -am x`",
            "Run: `npm install left-pad`\nRun: `npm run dev`\nRun: `mkdir -p a`",
            "Run: `curl localhost:<port>/up`",
            "**Step 1: Write the guide**\n```sh\nnpm test\n```",
            "- **Verify**: `parse` returns null",
            "- [ ] verify: `cache = true` turns it on",
            "- [ ] Check that `test_login.py` has a docstring",
        ] {
            assert_eq!(Reader::of(text, None).commands, [""; 0], "{text}");
        }
    }

    #[test]
    fn the_checks_of_a_task() {
        for case in [
            "Run: `scripts/smoke.sh` => scripts/smoke.sh",
            "Run: `npm install && npm test` => npm install && npm test",
            "Run: `./cli -h`\nExpected: exits 0 => ./cli -h",
            "Run: `grep -c a b`\nExpected: 0 => ! grep -c a b",
            "Run: `cd a && rg b`\nExpected: nothing => cd a && ! rg b",
            "Run:\n```\nmake\nrg a\nrg b\n```\nExpected: no output => make, ! rg b",
            "Run: `pytest -q`\nExpected: PASS => pytest -q",
            "**Step 2: Make the failing test pass**\n\nRun: `pytest` => pytest",
            "Run: `go vet ./...`\nExpected: no errors, 0 tests fail => go vet ./...",
            "**Step 4: Verify**\n```sh\ncd web\nnpm test\nls\n``` => cd web && npm test",
            "Run:\n```\n$ make check\nall ok\n``` => make check",
            "Run: `grep -r old src`\nExpected: no matches => ! grep -r old src",
            "- **Verify**: `make lint` and `make test` => make lint, make test",
            "- [ ] run `go test ./x` - must pass before task 2 => go test ./x",
        ] {
            let (text, expected) = case.split_once(" => ").unwrap();
            assert_eq!(Reader::of(text, None).commands.join(", "), expected);
        }
    }

    #[test]
    fn the_files_of_a_task() {
        for case in [
            r"Modify: `src\a.cs` => src/a.cs",
            "**Files:**\n- Create: `a/b.py`\n- Modify: `c.py:10-20` => a/b.py c.py",
            "**Files:**\n- Reference: `a.py`\n- `Makefile` (see `b.mk`) => Makefile",
            "- **Files**: src/a.ts, src/b.ts => src/a.ts src/b.ts",
            "#### Files\n\n- `a.rs`\n\nThen:\n- `b.rs` is left alone => a.rs",
            "```\nFiles: a.py\n``` => ",
        ] {
            let (text, expected) = case.split_once(" => ").unwrap();
            assert_eq!(Reader::of(text, None).files.join(" "), expected);
        }
    }
}
