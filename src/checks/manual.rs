//! Recognises a simple command that a person should run, and the gate should not.
//!
//! Only whole words in command position count: the program, its subcommand, an interpreter's
//! script, a package script. So `python seed_users.py` is manual and `cargo test migrate` is a
//! test. The manual publishes the rule.

use super::shell;
use super::words::{
    INTERPRETERS, SCRIPT_RUNNERS, TARGET_RUNNERS, container_command, has, positional, program,
    unwrapped,
};
use crate::util::text::regex;

pub(super) const SERVES: &str = "it serves or watches for ever";
pub(super) const REMOTE: &str = "it calls a remote host";
pub(super) const DELETES: &str = "it deletes";
const MIGRATES: &str = "it migrates or seeds data";
const STOPS: &str = "it stops or removes what is running";
const DATABASE: &str = "it connects to a database";
pub(super) const DEPLOYS: &str = "it deploys or publishes";

/// Words that make a program, subcommand or script manual.
const WORDS: [(&str, &[&str]); 5] = [
    (
        DEPLOYS,
        &[
            "deploy",
            "redeploy",
            "publish",
            "unpublish",
            "release",
            "push",
            "upload",
            "yank",
            "rollout",
        ],
    ),
    (
        MIGRATES,
        &[
            "migrate",
            "migration",
            "migrations",
            "seed",
            "seeds",
            "seeder",
            "rollback",
            "backfill",
            "loaddata",
        ],
    ),
    ("it restores data", &["restore"]),
    (
        DELETES,
        &[
            "rm", "rmi", "rmdir", "delete", "destroy", "drop", "dropdb", "purge", "prune", "reset",
            "wipe", "truncate", "flush", "flushall", "flushdb", "shred", "unlink",
        ],
    ),
    (
        SERVES,
        &[
            "dev",
            "serve",
            "server",
            "runserver",
            "start",
            "watch",
            "preview",
            "studio",
            "storybook",
            "up",
        ],
    ),
];
/// Programs that are manual whatever their arguments.
const PROGRAMS: [(&str, &[&str]); 5] = [
    (
        REMOTE,
        &[
            "ssh",
            "scp",
            "sftp",
            "ftp",
            "telnet",
            "ping",
            "aws",
            "gcloud",
            "gsutil",
            "az",
            "gh",
            "heroku",
            "fly",
            "flyctl",
            "vercel",
            "netlify",
            "railway",
            "kubectl",
            "ansible-playbook",
            "ngrok",
            "rclone",
        ],
    ),
    (
        SERVES,
        &[
            "uvicorn",
            "gunicorn",
            "hypercorn",
            "nodemon",
            "watchexec",
            "air",
            "jupyter",
            "streamlit",
        ],
    ),
    (MIGRATES, &["flyway", "liquibase"]),
    (DEPLOYS, &["gh-pages", "surge"]),
    (DELETES, &["rimraf"]),
];
const DATABASE_CLIENTS: &[&str] = &[
    "psql",
    "pgcli",
    "mysql",
    "mariadb",
    "mycli",
    "sqlite3",
    "sqlite",
    "duckdb",
    "mongosh",
    "mongo",
    "mongoimport",
    "mysqlimport",
    "redis-cli",
    "valkey-cli",
    "sqlcmd",
    "sqlplus",
    "cqlsh",
    "clickhouse-client",
];
/// Programs whose arguments are text, files or test names, never a subcommand.
pub(super) const PLAIN: &[&str] = &[
    "echo",
    "printf",
    "test",
    "[",
    "[[",
    "grep",
    "egrep",
    "rg",
    "sed",
    "awk",
    "jq",
    "cat",
    "ls",
    "cd",
    "diff",
    "cmp",
    "find",
    "head",
    "tail",
    "wc",
    "mkdir",
    "touch",
    "cp",
    "mv",
    "which",
    "type",
    "stat",
    "for",
    "pytest",
    "unittest",
    "jest",
    "mocha",
    "rspec",
    "phpunit",
    "mypy",
    "pylint",
    "flake8",
    "eslint",
    "prettier",
    "shellcheck",
    "workboard",
];
/// Subcommands after which the rest is what to test or build.
const HARMLESS: &[&str] = &[
    "test",
    "tests",
    "t",
    "nextest",
    "bench",
    "build",
    "check",
    "lint",
    "clippy",
    "fmt",
    "format",
    "vet",
    "doc",
    "typecheck",
    "install",
    "sync",
    "ci",
    "add",
    "validate",
    "verify",
    "generate",
    "compile",
    "diff",
    "log",
    "show",
    "status",
    "grep",
    "ls-files",
];

/// What the parts of a name such as `db:migrate` or `seed_users.py` say of it.
pub(super) fn named(name: &str) -> Option<&'static str> {
    const TESTING: &[&str] = &[
        "test", "tests", "spec", "e2e", "lint", "check", "verify", "validate",
    ];
    const BUILD_KINDS: &[&str] = &["dev", "server", "preview", "release", "storybook"];

    let is_among_tests = regex!(r"(^|/)(tests?|__tests__|spec|e2e)/").is_match(name);
    let name = regex!(r"([a-z])([A-Z])")
        .replace_all(&program(name), "$1-$2")
        .to_lowercase();
    let stem = regex!(r"\.(py|sh|[cm]?[jt]s|rb|pl|php|go|exs)$").replace(&name, "");
    let parts: Vec<&str> = stem.split(['_', '-', ':', '.']).collect();
    let first = *parts.first()?;
    let last = *parts.last()?;

    // `test:seed`, `migrations:check` and `seed_test.py` test the seeding; `test-and-deploy` does
    // both.
    let says_test = has(TESTING, first) || has(TESTING, last);
    let is_test = (says_test && !has(&parts, "and")) || (is_among_tests && !has(&parts, "seed"));

    let is_build = last == "build" || has(&["build", "assemble", "bundle", "compile"], first);
    // In `deploy:test` the last word may as well be the place that it deploys to.
    let may_name_place = name.ends_with(":test") && !has(TESTING, first);

    let counts = |part: &str| match part {
        "watch" => true,
        _ if may_name_place => look_up(&WORDS, part) != Some(SERVES),
        _ if is_test => false,
        "up" => parts.len() == 1,
        _ => !(is_build && has(BUILD_KINDS, part)),
    };

    let by_word = parts
        .iter()
        .filter(|part| counts(part))
        .find_map(|part| look_up(&WORDS, part));
    by_word.or((!is_test && moves_data(&parts)).then_some(MIGRATES))
}

/// Whether the parts of a script's name speak of a migration or an import. A migration tool's name
/// alone is the tool, which is judged by its arguments.
fn moves_data(parts: &[&str]) -> bool {
    const TOOLS: &[&str] = &["alembic", "flyway", "liquibase", "goose", "dbmate"];
    const STORES: &[&str] = &["db", "database", "schema", "data", "prisma", "knex", "sql"];
    const CHANGES: &[&str] = &["upgrade", "downgrade", "load", "apply"];
    const IMPORTS: &[&str] = &["import", "importer", "reimport", "ingest"];
    const READING: &[&str] = &[
        "linter", "sort", "order", "graph", "cycles", "history", "heads", "current", "status",
    ];

    let any = |list: &[&str]| parts.iter().any(|part| has(list, part));
    let migrates = (any(TOOLS) && parts.len() > 1) || (any(STORES) && any(CHANGES));
    (migrates || any(IMPORTS)) && !any(READING)
}

/// SQLite and DuckDB keep a database in memory unless they are given a file.
fn is_in_memory(client: &str, arguments: &[&str]) -> bool {
    let is_embedded = has(&["sqlite3", "sqlite", "duckdb"], client);
    let is_memory = |name: &&str| regex!(r"^$|:memory:|mode=memory|\s").is_match(name);
    is_embedded && arguments.first().is_none_or(is_memory)
}

/// The reason that a table gives for a word.
fn look_up(table: &[(&'static str, &[&str])], word: &str) -> Option<&'static str> {
    let (why, _) = table.iter().find(|(_, words)| has(words, word))?;
    Some(why)
}

/// Whether the arguments of `curl` or its like name anything but this machine.
fn calls_elsewhere(arguments: &[String]) -> bool {
    let local = regex!(r"^(\w+://)?(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])([:/]|$)|^file:");
    let names_local = arguments.iter().any(|word| local.is_match(word));
    let names_remote = arguments
        .iter()
        .any(|word| word.contains("://") && !local.is_match(word));

    names_remote || !names_local
}

/// Judges the script that `npm` or its like is to run.
fn package_script(arguments: &[String]) -> Option<&'static str> {
    let mut places = positional(arguments);
    // `yarn workspace NAME SCRIPT`
    if arguments[*places.first()?] == "workspace" {
        places.drain(..places.len().min(2));
    }

    let is_verb = |at: usize| has(&["run", "run-script", "task"], &arguments[at]);
    let script = places.into_iter().find(|at| !is_verb(*at))?;
    if has(HARMLESS, &arguments[script]) {
        return None;
    }

    // What follows a test script's name chooses among its tests.
    if regex!(r"^(test|e2e)\b").is_match(&arguments[script]) {
        return named(&arguments[script]).or(watches(arguments).then_some(SERVES));
    }
    simple(unwrapped(&arguments[script..]))
}

fn watches(arguments: &[String]) -> bool {
    let line = arguments.join(" ");
    regex!(r"(^| )--(watch|watchAll|watch=true|follow)( |$)").is_match(&line)
        && !regex!(r"--watch(All)? false").is_match(&line)
}

/// The targets of a tool that runs several in turn, as `make test deploy` does.
fn targets(words: &[String]) -> Vec<&str> {
    let Some((first, rest)) = words.split_first() else {
        return Vec::new();
    };
    let name = program(first);
    let runs_several = has(TARGET_RUNNERS, &name) || name == "turbo";
    let arguments = positional(rest).into_iter().map(|at| rest[at].as_str());
    arguments
        .filter(|word| runs_several && *word != "run" && !word.contains('='))
        .collect()
}

/// Why one simple command is manual, if it is.
pub(super) fn simple(words: &[String]) -> Option<&'static str> {
    match container_command(words) {
        Some(("down" | "stop" | "kill" | "restart" | "pause", _)) => return Some(STOPS),
        Some(("exec" | "run", [service])) => return named(service),
        Some(("exec" | "run", [_, command @ ..])) => return simple(unwrapped(command)),
        Some((_, rest)) if rest.iter().any(|word| word == "--push") => return Some(DEPLOYS),
        Some((verb, rest)) => {
            let object = rest
                .first()
                .filter(|_| has(&["volume", "image", "system", "network", "builder"], verb));
            return named(object.map_or(verb, |verb| verb));
        }
        None => {}
    }

    let (name, rest) = words.split_first()?;
    let written = name;
    let name = program(name);
    let arguments: Vec<&str> = positional(rest)
        .into_iter()
        .map(|at| rest[at].as_str())
        .collect();

    let flag = |flags: &[&str]| rest.iter().any(|word| has(flags, word));
    let after = |flag: &str| {
        rest.iter()
            .position(|word| word == flag)
            .map(|at| &rest[at + 1..])
    };
    let first = arguments.first().copied().unwrap_or_default();

    let subcommands = |most: usize| {
        let words = arguments
            .iter()
            .take(most)
            .take_while(|word| !has(HARMLESS, word));
        words
            .filter(|word| !word.contains(['/', '.', ' ', '=']))
            .find_map(|word| named(word))
    };

    match name.as_str() {
        "tail" if flag(&["-f", "-F"]) => Some(SERVES),
        "find" if flag(&["-delete", "rm"]) => Some(DELETES),
        _ if has(PLAIN, &name) && !has(&["jest", "mocha"], &name) => None,
        _ if flag(&["--help", "--dry-run"]) => None,
        "start-server-and-test" => None,
        "storybook" if first == "build" => None,
        _ if !targets(words).is_empty() => targets(words).into_iter().find_map(named),
        _ if watches(rest) || (name == "tsc" && flag(&["-w"])) => Some(SERVES),
        "jest" | "mocha" => None,
        "curl" | "wget" | "http" | "https" | "nc" => calls_elsewhere(rest).then_some(REMOTE),
        "rsync" => arguments
            .iter()
            .any(|word| word.contains(':'))
            .then_some(REMOTE),
        _ if has(DATABASE_CLIENTS, &name) => {
            let is_harmless = flag(&["--version", "-version", "-V", "--help", "--nodb"])
                || is_in_memory(&name, &arguments);
            (!is_harmless).then_some(DATABASE)
        }
        "git" if has(&["fetch", "pull", "clone", "ls-remote"], first) => Some(REMOTE),
        "git" if first == "clean" => Some(DELETES),
        "git" | "vitest" => subcommands(1),
        "dotnet" if first == "restore" => None,
        "dotnet" if first == "ef" && flag(&["update"]) => Some(MIGRATES),
        "alembic" | "goose" | "dbmate" | "flask"
            if flag(&["upgrade", "downgrade", "up", "down"]) =>
        {
            Some(MIGRATES)
        }
        "terraform" | "tofu" | "pulumi" | "helm"
            if has(&["apply", "up", "install", "upgrade", "uninstall"], first) =>
        {
            Some(DEPLOYS)
        }
        "terragrunt" | "serverless" | "sls" if flag(&["apply", "remove"]) => Some(DEPLOYS),
        "supabase" | "pm2" | "systemctl" | "minikube" if has(&["stop", "restart"], first) => {
            Some(STOPS)
        }
        "vite" | "next" if first.is_empty() && !flag(&["--version"]) => Some(SERVES),
        "flask" | "flutter" if flag(&["run"]) => Some(SERVES),
        "rails" if first == "s" => Some(SERVES),
        "mix" if first == "do" => arguments.iter().find_map(|task| named(task)),
        "mix" => named(first),
        "tox" if flag(&["-e"]) => after("-e")?.first()?.split(',').find_map(named),
        "concurrently" => arguments
            .iter()
            .flat_map(|line| shell::all(line.trim_start_matches("npm:")))
            .find_map(|command| simple(unwrapped(&command.words))),
        "cargo" if has(&["run", "r"], first) => {
            let own = [after("--bin"), after("--example"), after("--")];
            own.into_iter()
                .filter_map(|words| words?.first())
                .filter(|word| !word.contains('.'))
                .find_map(|word| named(word))
        }
        "go" if first == "run" => arguments
            .iter()
            .skip(1)
            .take(2)
            .find_map(|word| named(word)),
        "python" if flag(&["-m"]) => after("-m").map(unwrapped).and_then(simple),
        _ if has(INTERPRETERS, &name) && flag(&["-c", "-e", "-n", "--check", "--test"]) => None,
        _ if has(SCRIPT_RUNNERS, &name) => package_script(rest),
        _ if has(INTERPRETERS, &name) => simple(&rest[*positional(rest).first()?..]),
        _ => look_up(&PROGRAMS, &name)
            .or_else(|| named(written))
            .or_else(|| subcommands(2)),
    }
}
