//! Finds, among the words of a simple command, the program that it really runs and its arguments.

use crate::util::text::regex;

/// Programs that run the command after them, with the subcommand that they need for it.
const WRAPPERS: &[&str] = &[
    "sudo",
    "env",
    "time",
    "timeout",
    "nohup",
    "nice",
    "exec",
    "command",
    "xargs",
    "npx",
    "bunx",
    "pnpx",
    "uvx",
    "cross-env",
    "dotenv",
    "xvfb-run",
    "npm:exec",
    "pnpm:exec",
    "pnpm:dlx",
    "yarn:exec",
    "yarn:dlx",
    "bun:x",
    "uv:run",
    "poetry:run",
    "pipenv:run",
    "pdm:run",
    "bundle:exec",
];
pub const INTERPRETERS: &[&str] = &[
    "python", "node", "bash", "sh", "zsh", "dash", "ruby", "perl", "php", "tsx", "ts-node", "deno",
    "bun", "source", ".",
];
pub const SCRIPT_RUNNERS: &[&str] = &[
    "npm", "pnpm", "yarn", "bun", "deno", "composer", "turbo", "nx",
];
/// Programs of which every argument is a target.
pub const TARGET_RUNNERS: &[&str] = &[
    "make", "just", "task", "rake", "gradle", "gradlew", "mvn", "mvnw",
];
/// Flags that take the next word as their value.
const VALUED: &[&str] = &[
    "-p",
    "--package",
    "-C",
    "--prefix",
    "--filter",
    "-F",
    "-w",
    "--workspace",
    "--cwd",
    "--dir",
    "-f",
    "--file",
    "-e",
    "--env-file",
    "--manifest-path",
    "--project",
    "--config",
    "--with",
    "--features",
    "-u",
    "-n",
    "-I",
    "-r",
    "--require",
    "--import",
];

pub fn has(list: &[&str], word: &str) -> bool {
    list.contains(&word)
}

/// A program's name without its folder, package version or interpreter version.
pub fn program(word: &str) -> String {
    let name = word.rsplit('/').next().unwrap_or(word);
    regex!(r"^(python)[\d.]*$|(.)@.*$")
        .replace(name, "$1$2")
        .into_owned()
}

/// The command that a wrapper such as `sudo`, `npx` or `uv run` stands before.
pub fn unwrapped(mut words: &[String]) -> &[String] {
    while let [first, rest @ ..] = words {
        let name = program(first);
        words = match rest {
            [flag, ..] if name == "command" && flag == "-v" => return &[],
            [second, rest @ ..] if has(WRAPPERS, &format!("{name}:{second}")) => rest,
            _ if has(WRAPPERS, &name) => rest,
            _ => break,
        };

        let own = |word: &&String| regex!(r"^(\w+=|[\d.]+[smh]?$)").is_match(word);
        let next = positional(words).into_iter().find(|at| !own(&&words[*at]));
        words = &words[next.unwrap_or(words.len())..];
    }
    words
}

/// The places of the arguments that are neither flags nor their values.
pub fn positional(words: &[String]) -> Vec<usize> {
    let is_value = |at: usize| at > 0 && has(VALUED, &words[at - 1]);
    (0..words.len())
        .filter(|at| !words[*at].starts_with(['-', '+']) && !is_value(*at))
        .collect()
}
