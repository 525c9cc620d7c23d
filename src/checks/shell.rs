//! Finds the simple commands in a shell command line, without running anything.

use brush_parser::ast::{
    Command, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList,
    IoFileRedirectTarget, IoRedirect, Program, RedirectList, SimpleCommand,
};
use brush_parser::word::{WordPiece, WordPieceWithSource};
use brush_parser::{Parser, ParserOptions, unquote_str};

use crate::util::text::regex;

const MOST_COMMANDS: usize = 1000;

#[derive(Debug, Default, Clone)]
pub struct Simple {
    /// The program and its arguments, unquoted and without assignments or redirections.
    pub words: Vec<String>,
    /// The same as they were written, with the assignments.
    pub written: Vec<String>,
    /// It reads what the command before it prints.
    pub is_after_pipe: bool,
}

impl Simple {
    fn push(&mut self, word: &str) {
        let is_assignment = self.words.is_empty() && regex!(r"^\w+=").is_match(word);
        if !is_assignment {
            self.words.push(unquote_str(word));
        }
        self.written.push(word.to_owned());
    }

    /// The line that it hands to a shell, if it is `eval` or holds `sh -c`.
    pub fn script(&self) -> Option<String> {
        if self.words[0] == "eval" {
            return Some(self.words[1..].join(" "));
        }

        let shell = self.words.windows(3).position(|words| {
            regex!(r"(^|/)(ba|z|da)?sh$").is_match(&words[0])
                && regex!(r"^-\w*c$").is_match(&words[1])
        })?;

        // In a line that could not be parsed, a quoted script has fallen apart into words.
        let script = &self.words[shell + 2..];
        let written = &self.written[self.written.len() - script.len()];
        match shlex::split(written) {
            Some(_) => Some(script[0].clone()),
            None => Some(script.join(" ")),
        }
    }
}

/// The commands of a line, without those that it substitutes or hands to another shell.
pub fn split(line: &str) -> Vec<Simple> {
    Found::in_line(line).commands
}

/// The commands of one stage of a pipeline, and whether it substitutes any.
pub(super) fn of_stage(stage: &Command) -> (Vec<Simple>, bool) {
    let mut found = Found::default();
    found.command(stage);
    (found.commands, !found.substitutions.is_empty())
}

/// Every command of a line, with those inside `$(…)`, backticks, `eval` and `sh -c`.
pub fn all(line: &str) -> Vec<Simple> {
    let mut commands = Vec::new();
    let mut lines = vec![line.to_owned()];

    while let Some(line) = lines.pop()
        && commands.len() < MOST_COMMANDS
    {
        let found = Found::in_line(&line);
        lines.extend(found.substitutions);
        lines.extend(found.commands.iter().filter_map(Simple::script));
        commands.extend(found.commands);
    }
    commands
}

pub fn parse(line: &str) -> Option<Program> {
    if overwhelms_parser(line) {
        return None;
    }

    let mut parser = Parser::new(line.as_bytes(), &ParserOptions::default());
    parser.parse_program().ok()
}

/// The parser recurses and backtracks at each level of nesting, and panics on a descriptor whose
/// number overflows.
fn overwhelms_parser(line: &str) -> bool {
    let mut depth = 0usize;
    let mut deepest = 0;
    for character in line.chars() {
        match character {
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }

    // Inside `[[ ]]`, each `&&` is a level too. Each nested `case` doubles the time.
    let levels = regex!(r"[({!]|&&|\|\||\b(if|for|while|until|coproc)\b").find_iter(line);
    let cases = regex!(r"\bcase\b").find_iter(line);

    deepest > 6
        || cases.count() > 6
        || levels.count() >= 100
        || regex!(r"\d{10}[<>]").is_match(line)
}

/// What a walk over a line's syntax tree collects.
#[derive(Default)]
struct Found {
    commands: Vec<Simple>,
    /// The lines inside `$(…)` and backticks.
    substitutions: Vec<String>,
}

impl Found {
    fn in_line(line: &str) -> Self {
        let mut found = Self::default();

        match parse(line) {
            Some(program) => found.program(&program),
            None => found.unparsed(line),
        }
        found
    }

    /// Takes whatever could be a command for one, since bash may run what our parser refuses.
    fn unparsed(&mut self, line: &str) {
        const KEYWORDS: &[&str] = &[
            "!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done",
        ];

        for part in line.split([';', '&', '|', '\n', '(', ')', '`']) {
            if let Some(program) = parse(part) {
                self.program(&program);
                continue;
            }

            let mut command = Simple::default();
            let mut words = part
                .split_whitespace()
                .skip_while(|word| KEYWORDS.contains(word));
            while let Some(word) = words.next() {
                if regex!(r"^\d?[<>]+$").is_match(word) {
                    words.next();
                } else if !regex!(r"^\d?[<>]").is_match(word) {
                    command.push(word);
                }
            }
            self.add(command);
        }
    }

    fn add(&mut self, command: Simple) {
        if !command.words.is_empty() {
            self.commands.push(command);
        }
    }

    fn program(&mut self, program: &Program) {
        for list in &program.complete_commands {
            self.list(list);
        }
    }

    fn list(&mut self, list: &CompoundList) {
        for item in &list.0 {
            for (_, pipeline) in item.0.iter() {
                for (stage, command) in pipeline.seq.iter().enumerate() {
                    let before = self.commands.len();
                    self.command(command);
                    for found in &mut self.commands[before..] {
                        found.is_after_pipe |= stage > 0;
                    }
                }
            }
        }
    }

    fn command(&mut self, command: &Command) {
        match command {
            Command::Simple(simple) => self.simple(simple),
            Command::Compound(compound, redirects) => {
                self.compound(compound);
                self.redirects(redirects.as_ref());
            }
            Command::Function(function) => {
                self.compound(&function.body.0);
                self.redirects(function.body.1.as_ref());
            }
            Command::ExtendedTest(test, redirects) => {
                let expression = test.expr.to_string();
                let mut command = Simple::default();
                for word in ["[[", &expression, "]]"] {
                    command.push(word);
                }

                self.add(command);
                self.word(&expression);
                self.redirects(redirects.as_ref());
            }
        }
    }

    fn compound(&mut self, compound: &CompoundCommand) {
        match compound {
            CompoundCommand::Arithmetic(arithmetic) => self.word(&arithmetic.expr.value),
            CompoundCommand::ArithmeticForClause(clause) => {
                let parts = [&clause.initializer, &clause.condition, &clause.updater];
                for part in parts.into_iter().flatten() {
                    self.word(&part.value);
                }
                self.list(&clause.body.list);
            }
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(subshell) => self.list(&subshell.list),
            CompoundCommand::ForClause(clause) => {
                for value in clause.values.iter().flatten() {
                    self.word(&value.value);
                }
                self.list(&clause.body.list);
            }
            CompoundCommand::CaseClause(clause) => {
                self.word(&clause.value.value);
                for case in &clause.cases {
                    for pattern in &case.patterns {
                        self.word(&pattern.value);
                    }
                    if let Some(body) = &case.cmd {
                        self.list(body);
                    }
                }
            }
            CompoundCommand::IfClause(clause) => {
                self.list(&clause.condition);
                self.list(&clause.then);
                for branch in clause.elses.iter().flatten() {
                    if let Some(condition) = &branch.condition {
                        self.list(condition);
                    }
                    self.list(&branch.body);
                }
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.list(&clause.0);
                self.list(&clause.1.list);
            }
            CompoundCommand::Coprocess(coprocess) => self.command(&coprocess.body),
        }
    }

    fn simple(&mut self, simple: &SimpleCommand) {
        let mut command = Simple::default();

        for item in simple.prefix.iter().flat_map(|prefix| &prefix.0) {
            self.item(item, &mut command);
        }
        if let Some(name) = &simple.word_or_name {
            self.word(&name.value);
            command.push(&name.value);
        }
        for item in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
            self.item(item, &mut command);
        }

        self.add(command);
    }

    fn item(&mut self, item: &Item, command: &mut Simple) {
        match item {
            Item::Word(word) | Item::AssignmentWord(_, word) => {
                self.word(&word.value);
                command.push(&word.value);
            }
            Item::ProcessSubstitution(_, subshell) => self.list(&subshell.list),
            Item::IoRedirect(redirect) => {
                self.redirect(redirect);

                // What `psql` reads from a here-document says as much as an argument would.
                if let IoRedirect::HereDocument(_, here) = redirect
                    && !command.words.is_empty()
                {
                    command.push(&here.doc.value);
                }
            }
        }
    }

    fn redirects(&mut self, redirects: Option<&RedirectList>) {
        for redirect in redirects.iter().flat_map(|list| &list.0) {
            self.redirect(redirect);
        }
    }

    fn redirect(&mut self, redirect: &IoRedirect) {
        use IoFileRedirectTarget::{Duplicate, Fd, Filename, ProcessSubstitution};

        match redirect {
            IoRedirect::File(_, _, Filename(word) | Duplicate(word))
            | IoRedirect::HereString(_, word)
            | IoRedirect::OutputAndError(word, _) => self.word(&word.value),
            IoRedirect::File(_, _, ProcessSubstitution(_, subshell)) => self.list(&subshell.list),
            IoRedirect::File(_, _, Fd(_)) => {}
            // Quotes mean nothing in a here-document.
            IoRedirect::HereDocument(_, here) => {
                self.word(&here.doc.value.replace(['\'', '"'], " "))
            }
        }
    }

    /// Notes the substitutions in a word.
    fn word(&mut self, word: &str) {
        if !word.contains("$(") && !word.contains('`') {
            return;
        }

        // Behind another character, `~` is plain text: the parser panics on some that lead a word.
        let word = format!("_{word}");
        match brush_parser::word::parse(&word, &ParserOptions::default()) {
            Ok(pieces) => self.pieces(&word, &pieces),
            Err(_) => self.unparsed(&word),
        }
    }

    fn pieces(&mut self, word: &str, pieces: &[WordPieceWithSource]) {
        for piece in pieces {
            match &piece.piece {
                WordPiece::CommandSubstitution(line)
                | WordPiece::BackquotedCommandSubstitution(line) => {
                    self.substitutions.push(line.clone());
                }
                WordPiece::DoubleQuotedSequence(inner)
                | WordPiece::GettextDoubleQuotedSequence(inner) => self.pieces(word, inner),
                // The parser leaves the inside of `${x:-$(a)}` and `$(($(a) + 1))` as text.
                WordPiece::ParameterExpansion(_) | WordPiece::ArithmeticExpression(_) => {
                    let after_dollar = word.get(piece.start_index + 1..piece.end_index);
                    self.word(after_dollar.unwrap_or_default());
                }
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_found_wherever_they_hide() {
        let programs = |line| {
            all(line)
                .into_iter()
                .map(|command| command.words.join(" "))
                .collect::<Vec<_>>()
        };
        assert_eq!(
            programs("a&&b x 2>&1|c >out; (A=1 d 'e f')"),
            ["a", "b x", "c", "d e f"]
        );
        assert_eq!(programs("bash -lc 'a && b'"), ["bash -lc a && b", "a", "b"]);
        assert_eq!(programs("x=$(a b) && echo '$(c)'"), ["echo $(c)", "a b"]);
        assert_eq!(programs("a 'unclosed && b"), ["a unclosed", "b"]);
    }

    fn finds(line: &str, command: &str) -> bool {
        all(line)
            .iter()
            .any(|found| found.words.join(" ") == command)
    }

    #[test]
    fn every_kind_of_syntax_is_searched() {
        for line in [
            "if a; then b; elif c; then rm x; fi",
            "for f in $(rm x); do a; done",
            "for ((i = 0; i < 2; i++)); do rm x; done",
            "while a; do rm x; done",
            "case $a in b) rm x;; esac",
            "f() { rm x; }; f",
            "diff <(rm x) y",
            "a >\"$(b)/$(rm x)\"",
            "[[ -n `rm x` ]]",
            "a ${b:-$(rm x)}",
            "a $(($(rm x) + 1))",
            "cat <<END\nit's $(rm x)\nEND",
            "time eval 'rm x'",
        ] {
            assert!(finds(line, "rm x"), "{line}");
        }
    }

    #[test]
    fn a_line_that_cannot_be_parsed_still_shows_its_commands() {
        let deep = format!("{}rm x{}", "$(".repeat(5000), ")".repeat(5000));
        let cases = format!("{}rm x", "case a in a) ".repeat(40));
        let conditions = format!("[[ {}b ]]; rm x", "a && ".repeat(5000));

        for line in [
            "rm x\nfi",
            "select a in b; do >log rm x; done",
            "sh -c 'rm x; a' )",
            "a `rm x` 'unclosed",
            "a 99999999999>b; rm x",
            "~99999999999999999999999/$(rm x)",
            &deep,
            &cases,
            &conditions,
        ] {
            assert!(finds(line, "rm x"), "{line}");
        }
    }
}
