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
    "dotenv-cli",
    "xvfb-run",
    "stdbuf",
    "setsid",
    "env-cmd",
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
    "hatch:run",
    "rye:run",
    "pixi:run",
    "pipx:run",
    "conda:run",
    "micromamba:run",
    "mise:exec",
    "dotenvx:run",
    "doppler:run",
    "op:run",
    "dotenv:run",
    "infisical:run",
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
    "make",
    "just",
    "task",
    "rake",
    "gradle",
    "gradlew",
    "mvn",
    "mvnw",
    "sbt",
    "run-s",
    "run-p",
    "npm-run-all",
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
    "-W",
    "-X",
    "--app",
    "-r",
    "--require",
    "--import",
];
/// The same for the flags of wrappers and of container tools alone.
const VALUED_IN_WRAPPERS: &str = "--extra --no-extra --group --only-group --no-group --directory \
    --python --with-editable --with-requirements --from --spec --index --index-url --cache-dir \
    --env --environment --name --user --workdir --chdir --unset --signal --kill-after -P -s -k -v \
    --volume --mount --network --publish --platform --entrypoint --profile --project-name \
    --project-directory --context --host -H --label -l --ansi --progress --pull --server-args";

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
        words = match after_options(rest) {
            _ if name == "command" && rest.first().is_some_and(|flag| flag == "-v") => return &[],
            [second, rest @ ..] if has(WRAPPERS, &format!("{name}:{second}")) => {
                after_options(rest)
            }
            rest if has(WRAPPERS, &name) => rest,
            _ => break,
        };
    }
    words
}

/// What follows a wrapper's own flags, their values, variables and time limits.
pub fn after_options(mut words: &[String]) -> &[String] {
    while let [first, rest @ ..] = words {
        let takes_value =
            has(VALUED, first) || VALUED_IN_WRAPPERS.split(' ').any(|flag| flag == first);
        words = match rest {
            [_, rest @ ..] if takes_value => rest,
            _ if regex!(r"^([-+]|\w+=|[\d.]+[smh]?$)").is_match(first) => rest,
            _ => break,
        };
    }
    words
}

/// For `docker`, `podman` and their `compose`: the subcommand, and the words after its options.
pub fn container_command(words: &[String]) -> Option<(&str, &[String])> {
    let (first, rest) = words.split_first()?;
    if !regex!(r"^(docker|podman)(-compose)?$").is_match(&program(first)) {
        return None;
    }
    let (verb, rest) = match after_options(rest).split_first()? {
        (group, rest) if has(&["compose", "container"], group) => {
            after_options(rest).split_first()?
        }
        found => found,
    };
    Some((verb, after_options(rest)))
}

/// The places of the arguments that are neither flags nor their values.
pub fn positional(words: &[String]) -> Vec<usize> {
    let is_value = |at: usize| at > 0 && has(VALUED, &words[at - 1]);
    (0..words.len())
        .filter(|at| !words[*at].starts_with(['-', '+']) && !is_value(*at))
        .collect()
}
