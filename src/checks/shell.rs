//! Finds the simple commands in a shell command line, without running anything.

use brush_parser::Token;

use crate::util::text::regex;

const KEYWORDS: [&str; 12] = [
    "!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done",
];

#[derive(Debug, Default, Clone)]
pub struct Simple {
    /// The program and its arguments, unquoted. Assignments, keywords and redirections are left out.
    pub words: Vec<String>,
    /// The same as they were written, with the assignments.
    pub written: Vec<String>,
    /// The operator that ends it: `&&`, `||`, `|`, `;`, `&`, or nothing.
    pub then: String,
    /// It is negated or redirected, so it can fail whatever its program is.
    modified: bool,
}

/// The commands at the top level of a line.
pub fn split(line: &str) -> Vec<Simple> {
    // The tokenizer recurses into substitutions, so absurd nesting gets the rough reading too.
    let tokens = Some(line).filter(|line| line.matches(['(', '{']).count() < 100);
    let tokens =
        tokens.and_then(|line| brush_parser::uncached_tokenize_str(line, &Default::default()).ok());
    let tokens: Vec<(bool, String)> = match tokens {
        Some(tokens) => tokens
            .iter()
            .map(|t| (matches!(t, Token::Operator(..)), t.to_str().to_owned()))
            .collect(),
        None => {
            let rough = regex!(r"&&|\|\||[;&|\n()]|[^\s;&|()]+")
                .find_iter(line)
                .map(|token| token.as_str());
            rough
                .map(|token| {
                    (
                        token.starts_with([';', '&', '|', '\n', '(', ')']),
                        token.to_owned(),
                    )
                })
                .collect()
        }
    };
    let (mut commands, mut current, mut is_target) = (Vec::new(), Simple::default(), false);
    for (is_operator, token) in tokens.into_iter().chain([(true, String::new())]) {
        if is_operator && token.contains(['<', '>']) {
            if current
                .words
                .pop_if(|descriptor| ["1", "2"].contains(&descriptor.as_str()))
                .is_some()
            {
                current.written.pop();
            }
            (is_target, current.modified) = (true, current.modified || token.contains('<'));
        } else if is_operator {
            is_target = false;
            match (current.words.is_empty(), commands.last_mut()) {
                (false, _) => commands.push(Simple {
                    then: token.replace('\n', ";"),
                    ..std::mem::take(&mut current)
                }),
                (true, Some(Simple { then, .. }))
                    if ["&&", "||", "|"].contains(&token.as_str()) =>
                {
                    *then = token
                }
                _ => current = Simple::default(),
            }
        } else if std::mem::take(&mut is_target) {
        } else if current.words.is_empty() && KEYWORDS.contains(&token.as_str()) {
            current.modified = true;
        } else {
            if !(current.words.is_empty() && regex!(r"^\w+=").is_match(&token)) {
                current.words.push(brush_parser::unquote_str(&token));
            }
            current.written.push(token);
        }
    }
    commands
}

/// Every command of a line, with those inside `$(…)`, backticks, `eval` and `sh -c`.
pub fn all(line: &str) -> Vec<Simple> {
    let (mut found, mut lines) = (Vec::new(), vec![line.to_owned()]);
    while let Some(line) = lines.pop().filter(|_| found.len() < 1000) {
        let live = regex!(r#"("(?:\\.|[^"\\])*")|'[^']*'"#).replace_all(&line, "$1");
        let inner = regex!(r"(?s)\$\((.*)\)|`([^`]*)`")
            .captures_iter(&live)
            .filter_map(|inner| inner.get(1).or(inner.get(2)));
        lines.extend(inner.map(|inner| inner.as_str().to_owned()));
        for command in split(&line) {
            let is_script = |three: &&[String]| {
                regex!(r"(^|/)(ba|z|da)?sh$").is_match(&three[0])
                    && regex!(r"^-\w*c$").is_match(&three[1])
            };
            lines.extend(
                command
                    .words
                    .windows(3)
                    .find(is_script)
                    .map(|three| three[2].clone()),
            );
            lines.extend((command.words[0] == "eval").then(|| command.words[1..].join(" ")));
            found.push(command);
        }
    }
    found
}

/// Whether a line exits 0 whatever the code does: `true`, `echo ok`, `npm test || true`.
pub fn cannot_fail(line: &str) -> bool {
    let commands = split(line);
    let leaves = |command: &Simple| ["exit", "set", "return"].contains(&command.words[0].as_str());
    let (mut safe, mut operator) = (true, ";");
    for command in &commands {
        let words: Vec<&str> = command.words.iter().map(String::as_str).collect();
        let passes = !command.modified
            && matches!(
                words[..],
                [
                    "true" | "/bin/true" | ":" | "echo" | "printf" | "sleep" | "pwd",
                    ..
                ] | ["exit", "0"]
            );
        if leaves(command) && !passes {
            return false;
        }
        safe = match operator {
            "&&" => safe && passes,
            "||" => safe || passes,
            _ => passes,
        };
        operator = &command.then;
    }
    safe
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
        ] {
            assert!(!cannot_fail(line), "{line}");
        }
    }
}
