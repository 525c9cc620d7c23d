//! Applies the list to a command line: for agents that ask us, and to explain what one refused.

use std::path::{Component, Path, PathBuf};

use super::{Mode, Permissions, Tool};
use crate::checks::shell::{self, Simple};
use crate::checks::words::{self, has};
use crate::util::text::{self, regex};

/// They run the command after them, and add nothing to what it may do.
const WRAPPERS: &[&str] = &["env", "nice", "nohup", "time", "timeout", "xargs"];

#[derive(Debug, PartialEq)]
pub enum Refusal {
    /// With the rule that denies it.
    Denied(String),
    /// With a rule that would allow it.
    Unlisted(String),
    OutsideTree,
}

impl Permissions {
    /// Why a line may not run in `root`, if it may not.
    pub fn refusal(&self, line: &str, root: &Path) -> Option<Refusal> {
        if self.mode == Mode::Unlimited {
            return None;
        }

        let mut folder = root.to_owned();
        for command in shell::all(line) {
            let words = without_wrappers(&command.words);
            if let Some(refusal) = self.refusal_of(&command, words) {
                return Some(refusal);
            }

            let is_outside = |path: &&String| !is_within(&folder.join(expanded(path)), root);
            if changed_paths(words).iter().any(is_outside) {
                return Some(Refusal::OutsideTree);
            }
            if let [cd, to @ ..] = words
                && cd == "cd"
            {
                folder.push(expanded(to.first().map_or("~", String::as_str)));
            }
        }
        None
    }

    fn refusal_of(&self, command: &Simple, words: &[String]) -> Option<Refusal> {
        let plain = words.join(" ");
        if let Some(rule) = self.deny.iter().find(|rule| rule.covers(&plain)) {
            return Some(Refusal::Denied(rule.to_string()));
        }
        if words.is_empty() || self.is_listed(&plain) || self.is_listed(&command.written.join(" "))
        {
            return None;
        }

        let length = if words[0] == "git" { 2 } else { 1 };
        let start = &words[..length.min(words.len())];
        Some(Refusal::Unlisted(format!("{} *", start.join(" "))))
    }

    /// The end of a sentence about an action that was refused.
    pub fn explain(&self, action: &str, root: &Path) -> String {
        let remedy = text::fit(&self.remedy(action, root), 200);
        format!("denied `{}`; {remedy}", text::fit(action, 80))
    }

    /// What would let an agent do what it was refused, which is a command, or a tool and its
    /// subject.
    fn remedy(&self, action: &str, root: &Path) -> String {
        let permit = |rule: &str| format!("`allow = [{rule:?}]` in ralphloop.toml permits that");
        let first = action.split(' ').next().unwrap_or_default();
        let is_file_tool = regex!(r"(?i)^(read|write|edit|view|create|replace)(_file)?$");

        if let Some(tool) = Tool::named(first) {
            return permit(&tool.to_string());
        }
        if is_file_tool.is_match(first) {
            return "the agent guards that file itself, unless you pass --yolo".to_owned();
        }
        match self.refusal(action, root) {
            Some(Refusal::Unlisted(rule)) => permit(&rule),
            Some(Refusal::Denied(rule)) => format!("that is meant, but {}", permit(&rule)),
            Some(Refusal::OutsideTree) => "it reaches outside the work tree".to_owned(),
            None => "the agent refuses that form of it, unless you pass --yolo".to_owned(),
        }
    }
}

fn without_wrappers(mut words: &[String]) -> &[String] {
    let is_wrappers_own = |word: &String| regex!(r"^(-|\w+=|[\d.]+[smh]?$|\{\}$)").is_match(word);
    while let [first, rest @ ..] = words
        && has(WRAPPERS, first)
    {
        let own = rest.iter().take_while(|word| is_wrappers_own(word)).count();
        words = &rest[own..];
    }
    words
}

/// The arguments that name what a file command changes.
fn changed_paths(words: &[String]) -> Vec<&String> {
    let Some((program, arguments)) = words.split_first() else {
        return Vec::new();
    };
    let has_flag = |flag: &str| arguments.iter().any(|word| word.starts_with(flag));
    let paths = arguments.iter().filter(|word| !word.starts_with('-'));

    match words::program(program).as_str() {
        "rm" | "rmdir" | "mv" | "mkdir" | "touch" | "chmod" | "tee" => paths.collect(),
        "cp" | "ln" => paths.rev().take(1).collect(),
        "sed" if has_flag("-i") => paths.rev().take(1).collect(),
        "find" if has_flag("-delete") || has_flag("-exec") => paths.take(1).collect(),
        _ => Vec::new(),
    }
}

/// The home folder is taken to lie outside every tree.
fn expanded(word: &str) -> &str {
    if regex!(r"^(~|\$\{?HOME\b)").is_match(word) {
        "/"
    } else {
        word
    }
}

/// Whether an absolute path lies in the tree, outside git's directory, or is a temporary file.
pub fn is_within(path: &Path, root: &Path) -> bool {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(tidy.pop()),
            part => tidy.push(part),
        }
    }

    // The tree may itself be in a temporary folder, and what lies around it is not scratch.
    let is_temporary = |folder: &Path| tidy.starts_with(folder) && !root.starts_with(folder);
    match tidy.strip_prefix(root) {
        Ok(inside) => !inside.starts_with(".git"),
        Err(_) => is_temporary(&std::env::temp_dir()) || is_temporary(Path::new("/tmp")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::permissions::Project;

    fn for_npm() -> Permissions {
        let checks = ["npm test", "hugo --minify"].map(crate::checks::PlannedCheck::to_run);
        Permissions::for_work(&Project::default(), &checks, &["docker ps *".into()])
    }

    #[test]
    fn ordinary_work_is_allowed() {
        for line in [
            "mkdir -p a && mv b a/ && rm -r /repo/c /tmp/d",
            "cd sub && cp a ../b",
            "CI=1 timeout 20 npx vitest 2>&1 | tail -5",
            "echo '[]' | workboard edit split A --from -",
            "sed -i /old/d notes.txt",
            "cp /usr/share/dict/words .",
            "./t.sh; hugo --minify -D; docker ps",
        ] {
            assert_eq!(for_npm().refusal(line, "/repo".as_ref()), None, "{line}");
        }
    }

    #[test]
    fn each_refusal_has_a_remedy_that_fits_it() {
        for (action, remedy) in [
            ("cd sub && CI=1 cargo test", r#"["cargo *"]"#),
            ("git commit -m x", r#"["git commit *"]"#),
            ("echo $(curl example.com)", r#"["curl *"]"#),
            (
                "timeout 9 git push",
                r#"meant, but `allow = ["git push *"]"#,
            ),
            ("npx vercel --prod", "that is meant"),
            ("bash -c 'npm publish'", "that is meant"),
            ("rm -rf ~/work", "outside the work tree"),
            ("cd .. && rm -r other", "outside the work tree"),
            ("rm -rf .git", "outside the work tree"),
            ("cd a && cd b && node x.js", "refuses that form"),
            ("WebSearch rust", r#"["WebSearch"]"#),
            ("web_fetch ", r#"["WebFetch"]"#),
            ("mcp__db__query ", r#"["mcp__db__query"]"#),
            ("Write .npmrc", "guards that file"),
        ] {
            let given = for_npm().remedy(action, "/repo".as_ref());
            assert!(given.contains(remedy), "{action}: {given}");
        }
    }
}
