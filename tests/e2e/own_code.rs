//! A worktree tests its own code, however the project's tools find it.

use crate::harness::*;

/// The checkout's `file` says 1, and `check` compares what the tools see with WANTED. If they saw
/// the checkout, work that breaks the check would land and work that meets it would not.
fn tests_its_own(file: &str, check: &str, variables: &str, project: impl Fn(Repo) -> Repo) {
    for (wanted, landed) in [("1", ""), ("20", "A")] {
        let task = task("A").with("commands", [check.replace("WANTED", wanted)]);
        // A fresh clone has nothing installed.
        let repo = project(Repo::new([task]).without_fresh_clone_check()).worker(&format!(
            "sed -i.old s/1/20/ {file}; rm {file}.old; $AFTER_EDIT; ok"
        ));
        let ran = repo.sh(&format!(
            "{variables} ralphloop start-task --agent-cmd worker"
        ));

        ran.says(if landed.is_empty() {
            "A rejected"
        } else {
            "A accepted: proven"
        });
        assert_eq!(repo.landed(), landed);
    }
}

#[test]
fn node_workspaces() {
    let check = r#"cd apps/web; test $(node -p 'require("tax") + require("zero")') = WANTED"#;
    tests_its_own("libs/tax/index.js", check, "", |repo| {
        repo.write("apps/web/node_modules/zero/index.js", "module.exports = 0");
        repo.sh("mkdir node_modules; ln -s ../libs/tax node_modules/tax")
            .ok();
        repo.with_tools("node")
            .commit(".gitignore", "node_modules\n")
            .commit("apps/web/package.json", "{}")
            .commit("libs/tax/index.js", "module.exports = 1")
    });
}

const RATE: &str = "src/tax.py";
const IMPORTS: &str = "python -B -c 'import tax; assert tax.RATE == WANTED'";

/// What `pip install -e .` does to the environment whose Python runs it.
const INSTALL: &str = "import os, site
print(os.path.abspath('src'), file=open(site.getsitepackages()[0] + '/tax.pth', 'w'))";

fn installed_in(venv: &str, repo: Repo) -> Repo {
    let repo = repo
        .commit(".gitignore", ".venv\n__pycache__\n")
        .commit("pyproject.toml", "")
        .commit("install.py", INSTALL)
        .commit(RATE, "RATE = 1\n");
    repo.sh(&format!(
        "/usr/bin/python3 -m venv --without-pip {venv} && {venv}/bin/python install.py"
    ))
    .ok();
    repo
}

fn activate(venv: &str) -> String {
    format!(". {venv}/bin/activate;")
}

#[test]
fn an_editable_install_in_an_active_environment_inside_or_outside_the_checkout() {
    for venv in [".venv", "~/envs/tax"] {
        tests_its_own(RATE, IMPORTS, &activate(venv), |repo| {
            installed_in(venv, repo)
        });
    }
}

#[test]
fn an_editable_install_in_an_environment_that_is_called_by_its_path() {
    let check = format!(".venv/bin/{IMPORTS}");
    tests_its_own(RATE, &check, "", |repo| installed_in(".venv", repo));
}

#[test]
fn setup_leaves_the_person_s_environment_leading_to_their_checkout() {
    for venv in [".venv", "~/envs/tax"] {
        let repo = installed_in(venv, Repo::of("A").config("setup = 'python install.py'"));
        repo.sh(&format!(
            "{} ralphloop start-task --agent-cmd worker",
            activate(venv)
        ))
        .ok();

        repo.sh(&format!(
            "{venv}/bin/python -c 'import tax; print(tax.__file__)'"
        ))
        .says(&repo.root.join(RATE).to_string_lossy());
    }
}

#[test]
fn a_cargo_target_folder_that_the_checkout_shares() {
    let target = r#"CARGO_TARGET_DIR="$OUT/target""#;
    // Cargo goes by time, so a build of the checkout after the worker's edit would pass for fresh.
    let build = format!(r#"cd "$OUT/../my project"; touch src/main.rs; {target} cargo build -q"#);
    let variables = format!("{target} AFTER_EDIT=build-checkout");
    let check = "test $(cargo run -q) = WANTED";
    tests_its_own("src/main.rs", check, &variables, |repo| {
        repo.with_tools("cargo")
            .program("build-checkout", &build)
            .commit(".gitignore", "target\nCargo.lock\n")
            .commit("Cargo.toml", "[package]\nname = 'tax'\nedition = '2021'\n")
            .commit("src/main.rs", r#"fn main() { print!("1") }"#)
    });
}

#[test]
fn a_neighbour_of_the_checkout_is_found_by_the_same_relative_path() {
    let check = "test $(cat rate ../rates/base | tr -d '\\n') = WANTED5";
    tests_its_own("rate", check, "", |repo| {
        repo.write("../rates/base", "5");
        repo.commit("Makefile", "include ../rates/base\n")
            .commit("rate", "1")
    });
}

#[test]
fn a_check_that_asks_a_running_server_waits_for_the_person_to_choose() {
    let check = "curl -f localhost:3000/health";
    for (choice, asks) in [
        ("in_place = true".to_owned(), true),
        (format!("checks.run = ['{check}']"), true),
        (format!("checks.skip = ['{check}']"), false),
    ] {
        // This `curl` is a script, so nothing is really asked.
        let repo = Repo::new([task("A").with("commands", [check]), task("B")])
            .program("curl", "signal asked");
        repo.run("")
            .exits(3)
            .says("running already")
            .says("`checks.run`");
        assert_eq!(repo.launches(), "B");
        assert!(!repo.out.join("asked").exists());

        let repo = repo.config(&choice);
        repo.run("").ok();
        assert_eq!(repo.out.join("asked").exists(), asks, "{choice}");
    }
}
