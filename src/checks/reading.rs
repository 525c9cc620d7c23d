//! The one reading of a task's command: a check, a manual command, or both at once.
//!
//! To skip a command that holds both would drop a check on a guess, and to run it could do harm. So
//! that is for the person to decide.

use super::manual::{self, DELETES, DEPLOYS, PLAIN, REMOTE, SERVES};
use super::purpose::Purpose;
use super::shell::{self, Simple};
use super::words::{has, positional, program, unwrapped};
use crate::config::Checks;
use crate::util::text::regex;

const PLACEHOLDER: &str = "it holds a placeholder";

/// Programs that only prepare or report, and so judge nothing.
const NEUTRAL: &str = ". : cat cd chmod cp echo exit export kill ln ls mkdir mktemp mv nvm popd \
    printf pushd pwd rm set sleep source touch trap true unset wait";

/// With why a part of it is manual.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reading {
    Check,
    Manual(&'static str),
    Undecided(&'static str),
}

impl Reading {
    /// Why the gate does not run it, if it does not.
    pub fn reason(self) -> Option<&'static str> {
        match self {
            Self::Check => None,
            Self::Manual(why) | Self::Undecided(why) => Some(why),
        }
    }
}

/// The person's `checks` overrule the guess.
pub fn read(command: &str, checks: &Checks) -> Reading {
    if is_listed(command, &checks.skip) {
        Reading::Manual("`checks.skip` names it")
    } else if is_listed(command, &checks.run) {
        Reading::Check
    } else {
        guess(command)
    }
}

pub fn guess(line: &str) -> Reading {
    let commands = shell::all(line);
    if has_placeholder(line, &commands) {
        let mut parts = regex!(r"&&|;|\n")
            .split(line)
            .filter(|part| part.len() < line.len());
        return match parts
            .any(|part| !has_placeholder(part, &shell::all(part)) && holds_check(part))
        {
            true => Reading::Undecided(PLACEHOLDER),
            false => Reading::Manual(PLACEHOLDER),
        };
    }

    match why_manual(line, &commands) {
        None => Reading::Check,
        Some(why) if holds_check(line) => Reading::Undecided(why),
        Some(why) => Reading::Manual(why),
    }
}

/// Why any of `commands`, which are from this `line`, is manual.
fn why_manual(line: &str, commands: &[Simple]) -> Option<&'static str> {
    commands.iter().find_map(|command| {
        let why = manual::simple(unwrapped(&command.words))?;
        (why != DELETES || !deletes_only_inside(line, command)).then_some(why)
    })
}

/// Whether a line has a command that judges something, and not merely what a manual one prints.
fn holds_check(line: &str) -> bool {
    shell::all(line).iter().any(|command| {
        let Some((first, arguments)) = unwrapped(&command.words).split_first() else {
            return false;
        };
        let name = program(first);
        let verb = positional(arguments).first().map(|at| &*arguments[*at]);
        let installs = matches!(verb, Some("install" | "ci" | "sync" | "pull"));
        let is_neutral = installs || NEUTRAL.split_whitespace().any(|neutral| neutral == name);

        let with_substitutions = shell::all(&command.written.join(" "));
        // What a remote host or a server prints is no judgement of this work.
        let judges_pipe =
            name == "grep" && !matches!(why_manual(line, &shell::all(line)), Some(REMOTE | SERVES));
        let is_own_step = (judges_pipe || !command.is_after_pipe) && command.script().is_none();

        match why_manual(line, &with_substitutions) {
            None => is_own_step && !is_neutral,
            Some(REMOTE) => false,
            Some(_) => also_names_check(arguments),
        }
    })
}

/// Whether a manual command also names something that judges, as `make seed check` does.
fn also_names_check(arguments: &[String]) -> bool {
    let judges = |word: &String| {
        let is_name = regex!(r"^[\w: -]+$").is_match(word);
        let is_check = [Purpose::Test, Purpose::Lint].contains(&Purpose::of_line(word));
        is_name && (is_check || has(&["test", "check", "verify"], word))
    };
    let mut words = positional(arguments).into_iter().map(|at| &arguments[at]);
    words.any(judges) && !arguments.iter().any(|word| word.contains("watch"))
}

/// Whether a command deletes files of the worktree alone, or a temporary folder of its own line's.
fn deletes_only_inside(line: &str, command: &Simple) -> bool {
    let is_temporary = |path: &str| {
        let variable = regex!(r"^\$\{?(\w+)").captures(path);
        variable.is_some_and(|name| {
            line.replace('"', "")
                .contains(&format!("{}=$(mktemp", &name[1]))
        })
    };
    let is_inside = |path: &str| {
        let path = &regex!(r"^\$(PWD|\{PWD\}|\(pwd\))/").replace(path, "");
        let leads_out = regex!(r"^[/~]|[$`]|(^|/)\.(\.|git)(/|$)").is_match(path);
        !leads_out || (is_temporary(path) && !path.contains(".."))
    };
    let stays_inside = shell::all(line).iter().all(|other| match &other.words[..] {
        [cd, rest @ ..] if has(&["cd", "pushd"], cd) => {
            rest.last().is_some_and(|folder| is_inside(folder))
        }
        _ => true,
    });

    // Behind a wrapper, such as `xargs` or `sudo`, it is not known what goes.
    let [first, arguments @ ..] = &command.words[..] else {
        return false;
    };
    let operands = arguments.iter().filter(|word| !word.starts_with('-'));
    let paths: Vec<&String> = match &*program(first) {
        "rm" | "rmdir" | "unlink" | "truncate" | "rimraf" => operands.collect(),
        "npx" if arguments.first().is_some_and(|tool| tool == "rimraf") => operands.collect(),
        "find" => arguments
            .iter()
            .take_while(|word| !word.starts_with('-'))
            .collect(),
        "git" if arguments.first().is_some_and(|verb| verb == "clean") => Vec::new(),
        _ => return false,
    };
    stays_inside && paths.into_iter().all(|path| is_inside(path))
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
    guess(command).reason() == Some(DEPLOYS)
}

/// Whether it is manual for more than never ending.
pub fn is_harmful(command: &str) -> bool {
    guess(command)
        .reason()
        .is_some_and(|reason| reason != SERVES)
}

/// Whether a command may be run again unasked. One that only `checks.run` allows may deploy or
/// delete.
pub fn is_repeatable(command: &str, checks: &Checks) -> bool {
    checks.is_always(command) || guess(command) == Reading::Check
}

/// Whether a line holds something like `<your-host>`. A shell would read that as redirections, so
/// it is looked for in the text.
fn has_placeholder(line: &str, commands: &[Simple]) -> bool {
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
            "rm -rf ../data",
            "rm -rf ~/.cache/app",
            "rm -rf \"$UPLOADS\"",
            "cd /var/app && rm -rf data",
            "rm -rf .git",
            "find / -name '*.log' -delete",
            "docker compose -f dev.yml down -v",
            "docker volume rm data",
            "docker compose exec -T api alembic upgrade head",
            "docker compose run --rm migrate",
            "uv run --directory backend alembic upgrade head",
            "poetry -C backend run python manage.py migrate",
            "curl -s https://example.com/health | grep ok",
            "test \"$(curl -s example.com)\" = ok",
            "pnpm install && pnpm dev",
            "python3 -m dotenv run -- python -W error seed.py",
            "infisical run -- npm run seed",
            "python3 -m flask --app app db upgrade",
            "./scripts/deploy.sh",
            "bash -c 'cd web && make deploy'",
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
            "npm run deployProd",
            "./gradlew publishToMavenCentral",
            "docker buildx build --push -t app .",
            "tox -e release",
            "npx gh-pages -d dist",
            "npx rimraf ~/data",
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
            assert!(
                matches!(read(command, &Checks::default()), Reading::Manual(_)),
                "{command}"
            );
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
            "npm run server:test",
            "./gradlew testDebugUnitTest assembleRelease",
            "npx rimraf dist && npm test",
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
            "rm -rf dist .next && sh test.sh",
            "cd web && rm -f out/*.json; npm test",
            "find . -name '*.pyc' -delete && pytest",
            "d=$(mktemp -d); sh build.sh \"$d\"; rm -rf \"$d\"",
            "uv run --extra dev pytest",
            "uv sync --extra dev && uv run pytest",
            "npm run test:unit -- reset",
            "npm run e2e:reset-password",
            "node tests/reset-password.js",
            "npx jest --watch false",
            "npm run storybook:build",
            "npx start-server-and-test dev 3000 test",
            "npx wrangler deploy --dry-run",
            "rm -rf $PWD/dist && npm test",
            "docker compose --profile dev run --rm server pytest",
            "docker compose exec -T server npm test",
            "docker compose config -q",
        ];
        for command in runnable {
            assert_eq!(
                read(command, &Checks::default()),
                Reading::Check,
                "{command}"
            );
        }
    }

    #[test]
    fn a_check_beside_a_manual_part_is_for_the_person_to_decide() {
        for command in [
            "npm run db:migrate && npm test",
            "npm run build; npm run deploy",
            "make test deploy",
            "make seed check",
            "npm run test-and-deploy",
            "npm run deploy:test",
            "mvn -B verify deploy",
            "sbt test publish",
            "mix do ecto.reset + test",
            "bundle exec rails db:migrate test",
            "docker compose up --exit-code-from tests",
            "npx concurrently 'npm run deploy' 'npm test'",
            "npx turbo run test deploy",
            "python3 cli.py import x.csv | grep '3 rows'",
            "rm -rf /srv/uploads && test -f a.txt",
            "bash -c 'pytest && make deploy'",
            "docker compose up -d && docker compose exec api pytest",
            "npm test && curl https://<your-host>/health",
        ] {
            assert!(
                matches!(read(command, &Checks::default()), Reading::Undecided(_)),
                "{command}"
            );
        }
    }

    #[test]
    fn the_settings_overrule_the_heuristic() {
        let checks = Checks {
            run: vec!["npm run db:*".into()],
            skip: vec!["* e2e*".into()],
            ..Checks::default()
        };
        assert_eq!(read("npm run db:migrate", &checks), Reading::Check);
        assert_eq!(
            read("make e2e DIR=a/b", &checks),
            Reading::Manual("`checks.skip` names it")
        );
    }
}
