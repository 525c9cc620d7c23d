//! A worktree gets copies of what the checkout has outside git. They never land or come back.

use crate::harness::*;

fn chain() -> Repo {
    Repo::new([task("A"), task("B").with("depends_on", ["A"])])
}

/// Its worker notes which of `paths` it finds.
fn looking_for(paths: &str) -> Repo {
    Repo::of("A").worker(&format!(
        r#"echo $(ls -d {paths} 2>/dev/null) >"$OUT/saw"; work; ok"#
    ))
}

#[test]
fn ignored_files_and_local_settings_are_copied_but_no_build_log_or_draft() {
    let copied = ".claude/settings.local.json .env AGENTS.md gen/api.js web/.env.local";
    let all = format!("{copied} debug.log dist/app.js draft.txt");
    for mode in ["", "--branch night"] {
        let repo = looking_for(&all).commit(".gitignore", ".env*\ngen\ndist\n*.log\n");
        all.split(' ').for_each(|path| repo.write(path, "{}"));
        repo.run(mode).ok();

        assert_eq!(repo.noted("saw").trim(), copied);
        let tip = mode.strip_prefix("--branch ").unwrap_or("HEAD");
        assert_eq!(repo.files_of(tip), "A.txt docs/workboard.json");
    }
}

#[test]
fn a_large_file_is_copied_only_if_it_is_asked_for() {
    let repo = looking_for("*.bin data/*")
        .commit(".gitignore", "*.bin\ndata\n")
        .commit(".worktreeinclude", "# The tests read it.\nincluded.*\n")
        .config("copy = ['data']");
    repo.sh("mkdir data; truncate -s 51M included.bin other.bin data/set")
        .ok();
    repo.run("").ok();

    assert_eq!(repo.noted("saw").trim(), "data/set included.bin");
}

#[test]
fn each_task_gets_fresh_secrets_and_databases_and_the_person_s_do_not_change() {
    let repo = chain()
        .commit(".gitignore", ".env\ndev.db\n")
        .worker(r#"cat .env dev.db >>"$OUT/saw"; echo B=2 >>.env; echo fixture >dev.db; work; ok"#);
    repo.sh("echo A=1 >.env; echo rows >dev.db").ok();
    repo.run("").ok();

    assert_eq!(repo.noted("saw"), "A=1\nrows\n".repeat(2));
    assert_eq!(repo.read(".env") + &repo.read("dev.db"), "A=1\nrows\n");
    assert_eq!(
        repo.tree("HEAD"),
        ".gitignore A.txt B.txt docs/workboard.json"
    );
}

#[test]
fn a_copy_keeps_its_time_and_follows_the_person_s_file() {
    let repo = chain()
        .commit(".gitignore", "gen\n")
        .worker(r#"echo $(cat gen/api) $(date -r gen/api +%Y) >>"$OUT/saw"; work; ok"#);
    for (text, time) in [("old", "200101010000"), ("new", "200201010000")] {
        repo.sh(&format!(
            "mkdir -p gen; echo {text} >gen/api; touch -t {time} gen/api"
        ))
        .ok();
        repo.run("tasks:1").ok();
    }

    assert_eq!(repo.noted("saw"), "old 2001\nnew 2002\n");
}

#[test]
fn paths_into_the_checkout_lead_into_the_worktree() {
    let repo = Repo::of("A").commit(".gitignore", ".env\nlink\n").worker(
        r#". ./.env; touch "$IN_FILE/by-file" "$IN_VARIABLE/by-variable" link/by-link; work; ok"#,
    );
    repo.sh(r#"echo "IN_FILE='$PWD/docs'" >.env; ln -s "$PWD/docs" link
        IN_VARIABLE=$PWD/docs ralphloop start-task --agent-cmd worker"#)
        .ok();

    let expected = "A.txt docs/by-file docs/by-link docs/by-variable docs/workboard.json";
    assert_eq!(repo.files_of("HEAD"), expected);
}

#[test]
fn a_loop_of_links_in_a_dependency_folder_is_copied_as_links() {
    let repo = looking_for("node_modules/a/*").commit(".gitignore", "node_modules\n");
    repo.sh("mkdir -p node_modules/a; cd node_modules/a; ln -s .. up; ln -s self self")
        .ok();
    repo.run("").ok();

    assert_eq!(
        repo.noted("saw").trim(),
        "node_modules/a/self node_modules/a/up"
    );
}

#[test]
fn a_board_that_git_ignores_is_there_and_stays_out_of_the_commits() {
    let repo = Repo::empty().commit(".gitignore", "docs\n");
    repo.write(BOARD, json!({"tasks": tasks("A B")}).to_string());
    let repo = repo.worker("grep -q 'Do B' docs/workboard.json && work; ok");
    repo.run("").ok();

    assert_eq!(repo.statuses(), "done done");
    assert_eq!(repo.tree("HEAD"), ".gitignore A.txt B.txt");
}

#[test]
fn a_check_that_is_red_for_want_of_a_copy_costs_no_worker_and_names_the_remedies() {
    let repo = Repo::of("A")
        .commit(".gitignore", "*.bin\n")
        .config("checks.always = ['ls model.bin']")
        .without_fresh_clone_check(); // No clone has the model.
    repo.sh("truncate -s 51M model.bin").ok();
    repo.run("")
        .exits(1)
        .says("| ls: ")
        .says("not copied there: model.bin")
        .says(".worktreeinclude")
        .says("`setup`")
        .says("`in_place = true`");
    assert_eq!(repo.launches() + &repo.statuses(), "todo");

    repo.commit(".worktreeinclude", "model.bin\n").run("").ok();
}

/// A raises the version in a lockfile and `installs`, B fails, and C notes what is installed.
fn raising_a_dependency(installs: &str) -> Repo {
    let repo = Repo::of("A B C")
        .commit(".gitignore", "node_modules\n.env\n")
        .commit("web/package-lock.json", "1\n")
        .worker(&format!(
            r#"case $id in
                 A) echo 2 >web/package-lock.json; {installs} ;;
                 B) echo broken >web/node_modules/version; blocked Why; exit ;;
                 C) cp web/node_modules/version "$OUT/saw" ;;
               esac
               work; ok"#
        ));
    repo.write("web/node_modules/version", "1\n");
    repo
}

const INSTALL: &str = "cp web/package-lock.json web/node_modules/version";

#[test]
fn what_a_landed_task_installed_outlasts_a_parked_one_and_the_person_is_told_to_install() {
    let repo = raising_a_dependency(INSTALL);
    repo.run("--keep-going").exits(3);

    assert_eq!(repo.noted("saw"), "2\n");
    assert_eq!(repo.read("web/node_modules/version"), "1\n");
    repo.report()
        .says("A changed web/package-lock.json")
        .says("cd web/ && npm ci");
}

#[test]
fn setup_runs_after_the_copies_and_again_for_a_changed_lockfile() {
    let repo = raising_a_dependency(":").config(&format!("setup = 'test -f .env && {INSTALL}'"));
    repo.write(".env", "A=1\n");
    repo.run("--keep-going").exits(3);

    assert_eq!(repo.noted("saw"), "2\n");
    assert_eq!(repo.read("web/node_modules/version"), "1\n");
}
