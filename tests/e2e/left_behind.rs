//! What a worker may leave behind, row by row as the manual has it.

use crate::harness::*;

const MODES: [&str; 2] = ["", "--in-place"];
const KEY: &str = "echo '-----BEGIN OPENSSH PRIVATE KEY-----'";

fn naming(files: &[&str]) -> Repo {
    Repo::new([task("A").with("files", files)])
}

#[test]
fn an_ignored_file_lands_if_the_task_names_it_or_the_worker_forces_it() {
    for mode in MODES {
        let repo = naming(&["src/lib/util.py", "dist/app.js", ".env"])
            .commit(".gitignore", "lib/\ndist/\n.env\n*.gen\n")
            .worker(
                "mkdir -p src/lib dist; touch src/lib/util.py src/lib/other.py dist/app.js \
                 dist/map
                 echo KEY=1 >.env; touch a.gen; git add --force a.gen .env; work; ok",
            );
        repo.run(mode).ok();

        let expected = "A.txt a.gen dist/app.js docs/workboard.json src/lib/util.py";
        assert_eq!(repo.files_of("HEAD"), expected, "{mode}");
        assert_eq!(repo.git("status --porcelain"), "");
    }
}

#[test]
fn a_named_ignored_file_is_parked_and_comes_back() {
    let repo = naming(&["local.cfg"])
        .commit(".gitignore", "*.cfg\n")
        .worker("if once A; then echo set >local.cfg; blocked Why; else work; ok; fi");
    repo.run("--keep-going").exits(3);
    assert!(!repo.has("local.cfg"));

    repo.sh("workboard edit unblock A").ok();
    repo.run("").ok();
    assert_eq!(repo.git("show HEAD:local.cfg"), "set");
}

#[test]
fn a_named_ignored_file_that_was_the_person_s_needs_them() {
    for (mode, on_disk, kept) in [("", "mine", "worker"), ("--in-place", "worker\n", "mine")] {
        let repo = naming(&["local.cfg"])
            .commit(".gitignore", "*.cfg\n")
            .worker("work; echo worker >local.cfg; ok");
        repo.write("local.cfg", "mine");
        repo.run(mode).exits(3).says("local.cfg");

        assert_eq!(repo.landed(), "");
        assert_eq!(repo.read("local.cfg"), on_disk);
        assert!(repo.named_copies().contains(kept));
    }
}

#[test]
fn other_ignored_files_are_kept_and_reported_if_the_checks_need_them() {
    for mode in MODES {
        let repo = Repo::new([
            task("A"),
            task("B")
                .with("commands", ["sh gen/util.sh"])
                .with("depends_on", ["A"]),
        ])
        .commit(".gitignore", "gen/\n*.tmp\n")
        .worker(
            "work; if [ $id = A ]; then echo spare >a.tmp; else mkdir gen; echo ': only' \
             >gen/util.sh; fi; ok",
        );
        repo.run(mode).ok();

        assert_eq!(column(&repo.log(), "grade"), "proven doubtful");
        repo.report()
            .says("B: it fails `sh gen/util.sh` in a fresh clone")
            .says(": gen/util.sh");
        assert!(repo.has("gen/util.sh") || repo.named_copies().contains(": only"));
    }
}

#[test]
fn a_scaffold_s_files_land_and_its_git_is_kept_aside() {
    let scaffold =
        "mkdir web; (cd web; echo app >app.js; git init -q; git add .; git commit -qm First)";
    for then in [
        "",
        "git add -A 2>/dev/null",
        "git add -A 2>/dev/null; git commit -qm Own",
    ] {
        for mode in MODES {
            let repo = Repo::new([task("A").with("commands", ["test -f web/app.js"])])
                .worker(&format!("{scaffold}; {then}\nok"));
            repo.run(mode).ok();

            assert_eq!(
                repo.tree("HEAD"),
                "docs/workboard.json web/app.js",
                "{then} {mode}"
            );
            assert!(!repo.has("web/.git") && repo.named_copies().contains("First"));
        }
    }
}

#[test]
fn the_person_s_own_repository_in_a_subfolder_is_left_alone() {
    let repo = Repo::of("A").worker("work; git add -A 2>/dev/null; ok");
    repo.sh("git init -q tools && cd tools && touch t && git add t && git commit -qm Tools")
        .ok();
    repo.run("--in-place").ok();

    assert_eq!(repo.files_of("HEAD"), "A.txt docs/workboard.json");
    assert!(repo.has("tools/.git"));
}

#[test]
fn a_change_in_a_submodule_is_not_done_until_it_is_pushed() {
    let patch = "cat .git/ralphloop/main/*/kept/*work.patch | git -C lib apply";
    for (mode, remedy, fetch) in [
        ("", "apply the patch", patch),
        ("--in-place", "commit and push them there", ":"),
    ] {
        for edit in [
            "echo v2 >lib/lib.txt",
            "echo v2 >lib/lib.txt; git -C lib commit -qam v2",
        ] {
            let repo = Repo::new([task("A").with("commands", ["grep -q v2 lib/lib.txt"])])
                .with_submodule()
                .worker(&format!("{edit}; ok"));
            repo.run(mode)
                .exits(3)
                .says("would not get its changes in the submodule lib")
                .says(remedy);
            repo.sh(fetch).ok();
            repo.sh("ralphloop accept A");
            assert_eq!(repo.landed(), "");

            repo.sh("cd lib; git commit -qam v2; git push -q origin HEAD:main")
                .ok();
            repo.sh("ralphloop accept A").ok();
            assert_eq!(repo.files_of("HEAD"), "docs/workboard.json lib");
        }
    }
}

#[test]
fn parking_takes_a_submodule_s_changes_out_and_keeps_them() {
    for mode in MODES {
        let repo = Repo::new([
            task("A"),
            task("B")
                .with("files", ["A.txt"])
                .with("commands", ["grep -q v1 lib/lib.txt"]),
        ])
        .with_submodule()
        .worker("work; [ $id = B ] || { echo broken >lib/lib.txt; echo added >lib/new; }; ok");
        repo.run(&format!("--keep-going {mode}")).exits(3);

        assert_eq!(repo.landed(), "B");
        assert_eq!(repo.git("-C lib status --porcelain"), "");
        let kept = repo.named_copies();
        assert!(
            kept.contains("+broken") && kept.contains("+added"),
            "{kept}"
        );
    }
}

#[test]
fn secrets_dependencies_and_large_files_are_left_out_and_reported() {
    let litter = format!(
        "echo KEY=1 >.env; echo KEY= >.env.example; {KEY} >deploy_key; truncate -s 51M model.ckpt
         mkdir -p node_modules/a env/lib; touch node_modules/a/a.js env/pyvenv.cfg env/lib/a.py"
    );
    for (then, mode) in [
        ("", ""),
        ("git add -A", ""),
        ("git add -A; git commit -qm Own", ""),
        ("", "--in-place"),
        ("git add -A", "--in-place"),
    ] {
        let repo = Repo::of("A").worker(&format!("{litter}; work; {then}\nok"));
        repo.run(mode).ok();

        assert_eq!(
            repo.files_of("HEAD"),
            ".env.example A.txt docs/workboard.json"
        );
        assert_eq!(repo.git("diff --cached --name-only"), "");
        repo.report()
            .says(".env, deploy_key")
            .says("model.ckpt")
            .says("env/, node_modules/");
    }
}

#[test]
fn what_the_task_names_or_the_repository_tracks_lands_all_the_same() {
    let repo = naming(&[".env.test", "test.pem", "web/node_modules"])
        .commit("node_modules/old.js", "")
        .worker(&format!(
            "work; echo A=1 >.env.test; {KEY} >test.pem; mkdir -p web/node_modules
             touch node_modules/new.js web/node_modules/a.js; ok"
        ));
    repo.run("").ok();

    let expected =
        ".env.test A.txt docs/workboard.json node_modules/new.js test.pem web/node_modules/a.js";
    assert_eq!(repo.files_of("HEAD"), expected);
}

#[test]
fn a_large_file_of_git_lfs_lands_and_parked_ones_reach_the_remote() {
    let repo = Repo::of("A B").worker(
        "work; if [ $id = A ]; then truncate -s 51M a.bin; ok; else echo parked >b.bin; blocked \
         Why; fi",
    );
    repo.sh(
        "git lfs install >/dev/null && git lfs track '*.bin' && git add -A && git commit -qm LFS",
    )
    .ok();
    let repo = repo.with_remote();
    repo.run("--shared --keep-going").exits(3);

    repo.sh("git show HEAD~:a.bin").says("oid sha256:");
    repo.sh("grep -rh parked ../remote.git/lfs").ok();
}

#[test]
fn a_worker_s_own_commit_holds_none_of_the_person_s_files_and_its_secret_is_not_pushed() {
    let repo = Repo::of("A")
        .commit("old.txt", "old\n")
        .with_remote()
        .worker("work; echo KEY=1 >.env; git add -A; git commit -qm All; ok");
    repo.sh("echo mine >>old.txt; echo mine >notes").ok();
    repo.run("--push").ok();

    assert_eq!(repo.files_of("origin/main"), "A.txt docs/workboard.json");
    assert_eq!(repo.git("log --format=%s origin/main -- .env"), "");
}

#[test]
fn files_that_a_worker_stops_ignoring_stay_the_person_s() {
    let repo = Repo::of("A")
        .commit(".gitignore", ".env\nprivate/\ndist/\n")
        .worker("work; echo node_modules >.gitignore; git add -A; ok");
    repo.sh("mkdir private dist; for f in .env private/notes dist/old.js; do echo mine >$f; done")
        .ok();
    repo.run("").ok();

    assert_eq!(
        repo.files_of("HEAD"),
        ".gitignore A.txt docs/workboard.json"
    );
    assert_eq!(repo.git("diff --cached --name-only"), "");
    repo.report().says(".env").says("private/");
}
