//! Tells a project's test, lint and type-check commands from its files. It runs none of them.

use std::path::Path;

use super::{reading, running};
use crate::git::Git;
use crate::util::text::{self, regex};
use crate::util::{files, json};

/// A project with more parts than this has a command of its own for them all.
const MOST_FOLDERS: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Job {
    Test,
    Lint,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Found {
    pub job: Job,
    /// Ways to do that job, the likeliest first.
    pub commands: Vec<String>,
    /// Its script migrates, seeds or asks a server, so it must not run unasked.
    pub may_do_harm: bool,
}

/// Where the project's files are read.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    Disk,
    /// With the way from the top of the repository to the project, which is empty or ends in `/`.
    Commit(&'a Git, &'a str, &'a str),
}

/// The project's root, or a folder directly in it.
struct Folder<'a> {
    root: &'a Path,
    place: Place<'a>,
    /// Empty, or ending in `/`.
    path: String,
    names: Vec<String>,
}

type Toolchain = fn(&Folder<'_>) -> Vec<Found>;

/// A toolchain at the root covers its subfolders. `make test` serves where none is known.
pub fn all(root: &Path, place: Place<'_>) -> Vec<Found> {
    let top = Folder::open(root, place, String::new());
    let is_no_part = regex!(
        r"(?i)\.|^(docs?|examples?|samples?|bench\w*|fuzz|tests?|e2e|fixtures|templates|vendor|third.party|node_modules|venv|env|target|build|dist)$"
    );
    let parts = top.names.iter().filter(|name| !is_no_part.is_match(name));
    let parts: Vec<Folder<'_>> = parts.map(|name| top.within(name)).collect();

    let toolchains: [Toolchain; 4] = [node, python, go, one_command];
    let mut found = Vec::new();
    for toolchain in toolchains {
        let at_top = toolchain(&top);
        if !has_tests(&at_top) {
            let of_parts = parts.iter().map(toolchain).filter(|own| !own.is_empty());
            found.extend(of_parts.take(MOST_FOLDERS).flatten());
        }
        found.extend(at_top);
    }
    if !has_tests(&found) {
        found.extend(make(&top));
    }
    found.sort_by_key(|one| one.job != Job::Test);
    found
}

pub fn has_tests(found: &[Found]) -> bool {
    found.iter().any(|one| one.job == Job::Test)
}

/// The likeliest command for each part's tests.
pub fn test_commands(found: &[Found]) -> Vec<String> {
    let tests = found
        .iter()
        .filter(|one| one.job == Job::Test && !one.may_do_harm);
    tests.map(|one| one.commands[0].clone()).collect()
}

impl<'a> Folder<'a> {
    fn open(root: &'a Path, place: Place<'a>, path: String) -> Self {
        let mut names = match place {
            Place::Disk => files::entries(&root.join(&path))
                .iter()
                .map(|entry| files::name_of(entry))
                .collect(),
            Place::Commit(git, commit, prefix) => {
                let tree = format!("{commit}:{prefix}{path}");
                git.call(&["ls-tree", "--name-only", "-z", &tree])
                    .records()
                    .unwrap_or_default()
            }
        };
        names.sort();
        Self {
            root,
            place,
            path,
            names,
        }
    }

    fn within(&self, name: &str) -> Self {
        Self::open(self.root, self.place, format!("{}{name}/", self.path))
    }

    /// Whether it has any of these `names`, which spaces separate.
    fn has(&self, names: &str) -> bool {
        names
            .split(' ')
            .any(|name| self.names.iter().any(|own| own == name))
    }

    /// The text of each of these `names` that it has.
    fn read(&self, names: &str) -> String {
        let read = |name: &str| match self.place {
            Place::Disk => files::read(&self.root.join(&self.path).join(name)),
            Place::Commit(git, commit, prefix) => {
                let bytes = git.read_file(commit, &format!("{prefix}{}{name}", self.path))?;
                Ok(files::decode(bytes)?.0)
            }
        };
        let texts: Vec<String> = names
            .split(' ')
            .filter(|name| self.has(name))
            .flat_map(read)
            .collect();
        texts.join("\n")
    }

    fn found(&self, job: Job, commands: &[&str]) -> Found {
        let in_folder = |command: &&str| match self.path.trim_end_matches('/') {
            "" => (*command).to_owned(),
            folder => format!("cd {} && {command}", text::quoted(folder)),
        };
        Found {
            job,
            commands: commands.iter().map(in_folder).collect(),
            may_do_harm: false,
        }
    }
}

fn node(folder: &Folder<'_>) -> Vec<Found> {
    let package = json::parse(&folder.read("package.json")).unwrap_or_default();
    let declared = json::prose(&package["packageManager"]);
    let managers = [
        ("pnpm", "pnpm-lock.yaml"),
        ("yarn", "yarn.lock"),
        ("bun", "bun.lock bun.lockb"),
    ];
    let is_used = |(name, lockfiles): &(&str, &str)| {
        let at_root = |lockfile: &str| folder.root.join(lockfile).exists();
        declared.starts_with(name) || folder.has(lockfiles) || lockfiles.split(' ').any(at_root)
    };
    let manager = managers
        .into_iter()
        .find(is_used)
        .map_or("npm", |(name, _)| name);

    // A script that rewrites files, or never ends, is no check.
    let is_no_check = regex!(r"no test specified|--(fix|write|watch(All)?|ui)(\s|$)");
    let is_check = |name: &&str| {
        package["scripts"][*name]
            .as_str()
            .is_some_and(|script| !is_no_check.is_match(script))
    };

    let is_harmful = |name: String| {
        let script = package["scripts"][name].as_str().unwrap_or_default();
        script.split("&&").any(reading::is_harmful)
            || (running::asks_something(script) && !running::starts_something(script))
    };
    let of_script = |job: Job, name: &str| {
        let run = if name == "test" && manager != "bun" {
            ""
        } else {
            " run"
        };
        let may_do_harm = ["pre", "", "post"]
            .iter()
            .any(|when| is_harmful(format!("{when}{name}")));
        let script = package["scripts"][name].as_str().unwrap_or_default();
        let once = if watches(script) { "CI=true " } else { "" };
        Found {
            may_do_harm,
            ..folder.found(job, &[&format!("{once}{manager}{run} {name}")])
        }
    };

    let scripts = [
        (Job::Test, "test test:run test:unit"),
        (Job::Lint, "lint"),
        (
            Job::Lint,
            "typecheck type-check check-types check:types test:types tsc check",
        ),
    ];
    let first_of =
        |(job, names): (Job, &str)| Some(of_script(job, names.split(' ').find(is_check)?));
    let mut found: Vec<Found> = scripts.into_iter().filter_map(first_of).collect();
    if !has_tests(&found) && folder.has("bun.lock bun.lockb") {
        found.push(folder.found(Job::Test, &["bun test"]));
    }
    found
}

/// Whether a script's runner waits for changes unless `CI` is set, as older Vitest does.
fn watches(script: &str) -> bool {
    regex!(r"\b(vitest|(react-scripts|craco|react-app-rewired) test)\b").is_match(script)
        && !regex!(r"vitest run\b|--run\b|--no-watch|--watch(All)?=false|\bCI=").is_match(script)
}

fn python(folder: &Folder<'_>) -> Vec<Found> {
    const SETTINGS: &str =
        "pyproject.toml setup.py setup.cfg tox.ini requirements.txt requirements-dev.txt";
    let is_test = |name: &String| regex!(r"^test_.*\.py$|_test\.py$").is_match(name);
    let holds_tests =
        |name: &&str| folder.has(name) && folder.within(name).names.iter().any(is_test);
    let test_folder = ["tests", "test"].into_iter().find(holds_tests);
    let is_marked = folder.has(SETTINGS) || folder.has("pytest.ini manage.py");
    // Loose files in an unmarked folder may be someone's scripts.
    let has_loose_tests = folder.names.iter().any(is_test) && (is_marked || folder.path.is_empty());
    if !is_marked && !has_loose_tests && test_folder.is_none() {
        return Vec::new();
    }
    let settings = folder.read(SETTINGS);
    let python = python_of(folder.root, &folder.path);
    let module = |name: &str| format!("{python} -m {name}");

    let uses_pytest = settings.contains("pytest") || folder.has("pytest.ini conftest.py");
    let has_tests = has_loose_tests || folder.has("tests test");
    let (pytest, django) = (module("pytest"), format!("{python} manage.py test"));

    let mut found = Vec::new();
    match (uses_pytest, folder.has("manage.py")) {
        (true, true) => found.push(folder.found(Job::Test, &[&pytest, &django])),
        (true, false) => found.push(folder.found(Job::Test, &[&pytest])),
        (false, true) => found.push(folder.found(Job::Test, &[&django])),
        (false, false) if has_tests => {
            let discover = format!("unittest discover -s {}", test_folder.unwrap_or("tests"));
            let ways = [&*pytest, &module("unittest"), &module(&discover)];
            found.push(folder.found(Job::Test, &ways))
        }
        (false, false) => {}
    }
    if settings.contains("[tool.ruff") || folder.has("ruff.toml .ruff.toml") {
        found.push(folder.found(
            Job::Lint,
            &[&module("ruff check --no-fix"), "ruff check --no-fix"],
        ));
    }
    if regex!(r"\[(tool\.)?mypy\]").is_match(&settings) || folder.has("mypy.ini") {
        found.push(folder.found(Job::Lint, &[&module("mypy"), &module("mypy .")]));
    }
    found
}

/// The Python that has the dependencies of the project in a `folder` of `root`.
pub fn python_of(root: &Path, folder: &str) -> String {
    let has = |name: &str| root.join(folder).join(name).exists();
    let above = if folder.is_empty() { "" } else { "../" };
    let mut environments = ["", above]
        .into_iter()
        .flat_map(|place| [".venv", "venv", "env"].map(|name| format!("{place}{name}")));

    if has("uv.lock") {
        "uv run python".to_owned()
    } else if let Some(environment) = environments.find(|path| has(&format!("{path}/pyvenv.cfg"))) {
        format!("{environment}/bin/python")
    } else if has("poetry.lock") {
        "poetry run python".to_owned()
    } else {
        "python3".to_owned()
    }
}

fn go(folder: &Folder<'_>) -> Vec<Found> {
    let commands = [(Job::Test, "go test ./..."), (Job::Lint, "go vet ./...")];
    let own = commands.into_iter().filter(|_| folder.has("go.mod"));
    own.map(|(job, command)| folder.found(job, &[command]))
        .collect()
}

/// The toolchains whose one command compiles and tests.
fn one_command(folder: &Folder<'_>) -> Vec<Found> {
    let is_workspace = folder.read("Cargo.toml").contains("[workspace]");
    let is_gradle = folder.has("build.gradle build.gradle.kts settings.gradle settings.gradle.kts");
    let is_dotnet = folder
        .names
        .iter()
        .any(|name| regex!(r"\.(slnx?|[cf]sproj)$").is_match(name));
    let toolchains = [
        (
            folder.has("Cargo.toml"),
            if is_workspace {
                "cargo test --workspace"
            } else {
                "cargo test"
            },
        ),
        (
            folder.has("pom.xml"),
            if folder.has("mvnw") {
                "./mvnw -B test"
            } else {
                "mvn -B test"
            },
        ),
        (
            is_gradle,
            if folder.has("gradlew") {
                "./gradlew test"
            } else {
                "gradle test"
            },
        ),
        (is_dotnet, "dotnet test"),
        (folder.has("mix.exs"), "mix test"),
    ];
    let used = toolchains.into_iter().filter(|(is_used, _)| *is_used);
    used.map(|(_, command)| folder.found(Job::Test, &[command]))
        .collect()
}

fn make(folder: &Folder<'_>) -> Vec<Found> {
    let rules = folder.read("Makefile makefile GNUmakefile");
    let targets = regex!(r"(?m)^(test|lint) *:").captures_iter(&rules);
    let found = |target: &str| {
        let job = if target == "test" {
            Job::Test
        } else {
            Job::Lint
        };
        folder.found(job, &[&format!("make {target}")])
    };
    targets.map(|target| found(&target[1])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_told_from_files() {
        const TEST: &str = r#"{"scripts": {"test": "vitest run"}}"#;
        const WATCHES: &str = r#"{"scripts": {"test": "vitest"}}"#;
        const ALL: &str =
            r#"{"scripts": {"test": "jest", "lint": "eslint .", "typecheck": "tsc"}}"#;
        const NONE: &str =
            r#"{"scripts": {"test": "echo no test specified", "lint": "eslint --fix ."}}"#;
        let cases: [(&[(&str, &str)], &str); 17] = [
            (
                &[("package.json", ALL), ("yarn.lock", "")],
                "yarn test; yarn run lint; yarn run typecheck",
            ),
            (&[("package.json", NONE)], ""),
            (&[("package.json", WATCHES)], "CI=true npm test"),
            (
                &[("package.json", TEST), ("web/package.json", TEST)],
                "npm test",
            ),
            (
                &[("package.json", TEST), ("go.mod", "")],
                "npm test; go test ./...; go vet ./...",
            ),
            (
                &[("examples/package.json", TEST), ("Makefile", "test:\n")],
                "make test",
            ),
            (
                &[
                    ("front end/package.json", TEST),
                    ("api/pytest.ini", ""),
                    ("api/poetry.lock", ""),
                ],
                "cd 'front end' && npm test; cd api && poetry run python -m pytest",
            ),
            (
                &[("api/manage.py", ""), (".venv/pyvenv.cfg", "")],
                "cd api && ../.venv/bin/python manage.py test",
            ),
            (
                &[
                    ("pyproject.toml", "[tool.ruff]"),
                    ("uv.lock", ""),
                    ("tests/a.py", ""),
                ],
                "uv run python -m pytest; uv run python -m ruff check --no-fix",
            ),
            (&[("requirements.txt", "flask")], ""),
            (
                &[("api/tests/test_a.py", "")],
                "cd api && python3 -m pytest",
            ),
            (&[("scripts/test_login.py", ""), ("tests/a.js", "")], ""),
            (
                &[("Cargo.toml", "[workspace]"), ("core/Cargo.toml", "")],
                "cargo test --workspace",
            ),
            (&[("pom.xml", ""), ("mvnw", "")], "./mvnw -B test"),
            (&[("settings.gradle.kts", "")], "gradle test"),
            (&[("Notes.sln", "")], "dotnet test"),
            (&[("mix.exs", "")], "mix test"),
        ];
        for (project, expected) in cases {
            let root = tempfile::tempdir().unwrap();
            for (path, text) in project {
                files::write(&root.path().join(path), text, files::Encoding::Utf8).unwrap();
            }
            let found = all(root.path(), Place::Disk);
            let likeliest: Vec<&str> = found.iter().map(|one| &*one.commands[0]).collect();
            assert_eq!(likeliest.join("; "), expected);
        }
    }
}
