//! Recognises commands that a person should run, and the gate should not.
//!
//! Only whole words in command position count: the program, its subcommand, an interpreter's
//! script, a package script. So `python seed_users.py` is manual and `cargo test migrate` is a
//! test. The manual publishes the rule.

use super::shell;
use super::words::{
    INTERPRETERS, SCRIPT_RUNNERS, TARGET_RUNNERS, has, positional, program, unwrapped,
};
use crate::config::Checks;
use crate::util::text::regex;

const SERVES: &str = "it serves or watches for ever";
const REMOTE: &str = "it calls a remote host";
const DELETES: &str = "it deletes";
const MIGRATES: &str = "it migrates or seeds data";
const DATABASE: &str = "it connects to a database";
const DEPLOYS: &str = "it deploys or publishes";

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
const PROGRAMS: [(&str, &[&str]); 3] = [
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
const PLAIN: &[&str] = &[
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
/// Why the gate leaves `command` to a person, if it does.
pub fn reason(command: &str, checks: &Checks) -> Option<&'static str> {
    if is_listed(command, &checks.skip) {
        return Some("`checks.skip` names it");
    }
    if is_listed(command, &checks.run) {
        return None;
    }

    let commands = shell::all(command);
    if has_placeholder(command, &commands) {
        return Some("it holds a placeholder");
    }

    commands
        .iter()
        .find_map(|command| simple(unwrapped(&command.words)))
}

/// Whether one of the globs of `checks.run` or `checks.skip` matches a command.
pub fn is_listed(command: &str, globs: &[String]) -> bool {
    let matches = |glob: &String| {
        glob == command
            || globset::Glob::new(glob)
                .is_ok_and(|glob| glob.compile_matcher().is_match(command.trim()))
    };
    globs.iter().any(matches)
}

pub fn deploys(command: &str) -> bool {
    reason(command, &Checks::default()) == Some(DEPLOYS)
}

/// Whether it is manual for more than never ending.
pub fn is_harmful(command: &str) -> bool {
    reason(command, &Checks::default()).is_some_and(|reason| reason != SERVES)
}

/// Whether a command may be run again unasked. One that only `checks.run` allows may deploy or
/// delete.
pub fn is_repeatable(command: &str, checks: &Checks) -> bool {
    checks.is_always(command) || reason(command, &Checks::default()).is_none()
}

/// Whether a line holds something like `<your-host>`. A shell would read that as redirections, so
/// it is looked for in the text.
fn has_placeholder(line: &str, commands: &[shell::Simple]) -> bool {
    let placeholder = regex!(r"(^|[^<])<[A-Za-z]([\w./:| -]*\w)?>");
    let unquoted = regex!(r#""(\\.|[^"\\])*"|'[^']*'"#).replace_all(line, "''");
    if placeholder.is_match(&unquoted) {
        return true;
    }

    // Between quotes, `<div>` is what a text tool or a one-line script looks for.
    let takes_text = |words: &[String]| {
        has(PLAIN, &program(&words[0])) || words.iter().any(|word| has(&["-c", "-e"], word))
    };
    commands
        .iter()
        .filter(|command| !takes_text(&command.words))
        .flat_map(|command| &command.words)
        .any(|word| placeholder.is_match(word))
}

/// What the parts of a name such as `db:migrate` or `seed_users.py` say of it.
fn named(name: &str) -> Option<&'static str> {
    const TESTING: &[&str] = &[
        "test", "tests", "spec", "lint", "check", "verify", "validate",
    ];
    const BUILD_KINDS: &[&str] = &["dev", "server", "preview", "release", "storybook"];

    let name = program(name).to_lowercase();
    let stem = regex!(r"\.(py|sh|[cm]?[jt]s|rb|pl|php|go|exs)$").replace(&name, "");
    let parts: Vec<&str> = stem.split(['_', '-', ':', '.']).collect();
    let first = *parts.first()?;
    let last = *parts.last()?;

    // `test:seed`, `migrations:check` and `seed_test.py` test the seeding; `test-and-deploy` does
    // both.
    let says_test = has(TESTING, first) || has(TESTING, last);
    let is_test = says_test && !has(&parts, "and");

    let counts = |part: &str| match part {
        "watch" => true,
        _ if is_test => false,
        "up" => parts.len() == 1,
        _ => !(first == "build" && has(BUILD_KINDS, part)),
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

    simple(unwrapped(&arguments[script..]))
}

/// Why one simple command is manual, if it is.
fn simple(words: &[String]) -> Option<&'static str> {
    let (name, rest) = words.split_first()?;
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
        _ if flag(&["--watch", "--watchAll", "--watch=true", "--follow"])
            || (name == "tsc" && flag(&["-w"])) =>
        {
            Some(SERVES)
        }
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
        "alembic" | "goose" | "dbmate" if flag(&["upgrade", "downgrade", "up", "down"]) => {
            Some(MIGRATES)
        }
        "terraform" | "tofu" | "pulumi" | "helm"
            if has(&["apply", "up", "install", "upgrade", "uninstall"], first) =>
        {
            Some(DEPLOYS)
        }
        "vite" | "next" if first.is_empty() && !flag(&["--version"]) => Some(SERVES),
        "flask" | "flutter" if flag(&["run"]) => Some(SERVES),
        "rails" if first == "s" => Some(SERVES),
        "mix" => named(first),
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
        "python" if flag(&["-m"]) => after("-m").and_then(simple),
        _ if has(INTERPRETERS, &name) && flag(&["-c", "-e", "-n", "--check", "--test"]) => None,
        _ if has(SCRIPT_RUNNERS, &name) => package_script(rest),
        _ if has(INTERPRETERS, &name) => simple(&rest[*positional(rest).first()?..]),
        _ if has(TARGET_RUNNERS, &name) => arguments
            .iter()
            .filter(|word| !word.contains('='))
            .find_map(|word| named(word)),
        _ => look_up(&PROGRAMS, &name)
            .or_else(|| named(&name))
            .or_else(|| subcommands(2)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_that_change_the_world_or_never_end_are_manual() {
        let manual = [
            "vercel deploy --prod",
            "npm run db:migrate",
            "npm run dev",
            "npm start",
            "curl https://<your-host>/health",
            "python seed_users.py",
            "python3.11 manage.py migrate",
            "cd web && pnpm --filter api dev",
            "npx prisma db push",
            "cargo publish",
            "cargo tauri dev",
            "cargo run --bin migrate",
            "rm -rf data",
            "./scripts/deploy.sh",
            "bash -c 'a && make deploy'",
            "A=1 sudo -u x env B=2 ./restore-db",
            "x=$(curl example.com)",
            "docker compose up",
            "git push",
            "npm run test:watch",
            "tsc -w",
            "uv run uvicorn app:app",
            "python -m http.server",
            "node dist/server.js",
            "mytool --id <task id>",
            "yarn seed",
            "curl $URL",
            "npm run test-and-deploy",
            "alembic upgrade head",
            "pg_restore x",
            "timeout 5 npm run preview",
            "npx tsx scripts/seed.ts",
            "bash scripts/alembic-upgrade-head.sh",
            "./scripts/upgrade_db.sh",
            "python scripts/import_users.py",
            "npm run import:csv",
            "psql -c 'select 1'",
            "sqlite3 app.db .tables",
            "redis-cli ping",
        ];
        for command in manual {
            assert!(reason(command, &Checks::default()).is_some(), "{command}");
        }
    }

    #[test]
    fn tests_and_builds_run_whatever_they_mention() {
        let runnable = [
            "cargo test -p app-server migrate",
            "cargo build --release",
            "pytest tests/test_seed.py -k delete",
            "npm test -- deploy",
            "npm run test:run",
            "npm run db:generate",
            "npm run build:dev",
            "python tests/test_migrate.py",
            "grep -q '<div>' index.html",
            "test -f deploy.sh",
            "bash -n deploy.sh",
            "curl -f http://localhost:3000/up",
            "sort <a >b",
            ". \"$HOME/.cargo/env\" && cargo clippy",
            "go test ./server/...",
            "git diff --exit-code",
            "npx vitest run server",
            "python -m pytest seed",
            "dotnet restore",
            "npm --prefix server test",
            "cd server && make test",
            "npm install --save-dev x",
            "python -c 'print(\"<b>\")'",
            "docker build -t server .",
            "./observer.sh",
            "cargo run -- notes.txt",
            "command -v rm",
            "bash scripts/check-migrations.sh",
            "bash scripts/alembic-check.sh",
            "npm run migrations:lint",
            "python scripts/test_import.py",
            "lint-imports",
            "python -c 'import app'",
            "alembic check",
            "sqlite3 :memory: 'create table a (b); insert into a values (1)'",
            "sqlite3 <schema.sql",
            "psql --version",
        ];
        for command in runnable {
            assert_eq!(reason(command, &Checks::default()), None, "{command}");
        }
    }

    #[test]
    fn the_settings_overrule_the_heuristic() {
        let checks = Checks {
            run: vec!["npm run db:*".into()],
            skip: vec!["* e2e*".into()],
            ..Checks::default()
        };
        assert_eq!(reason("npm run db:migrate", &checks), None);
        assert_eq!(
            reason("make e2e DIR=a/b", &checks),
            Some("`checks.skip` names it")
        );
    }
}
