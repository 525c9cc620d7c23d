//! What the person saves, commits or pulls while a task is under way is theirs.

use crate::harness::*;

const APP: &str = "old\n2\n3\n4\n";

/// A changes the first line of `app`. The person types `line` while its worker, its gate or the
/// trial without its change waits.
fn meanwhile(moment: &str, line: &str) -> (Repo, Ran) {
    let task = task("A").with("files", ["app"]).with("commands", ["check"]);
    let repo = Repo::new([task])
        .commit("app", APP)
        .commit("readme", "")
        .with_remote()
        .program(
            "at",
            &format!("[ $1 != {moment} ] || {{ signal now; await typed; }}"),
        )
        .program(
            "check",
            "if grep -q new app; then at gate; else at trial; false; fi",
        )
        .worker("sed -i.old s/old/new/ app; rm app.old; at worker; ok");
    repo.cloned("teammate")
        .sh("echo theirs >>app; git commit -qam Theirs; git push -q")
        .ok();

    let running = repo.start("");
    repo.await_signal("now");
    repo.sh(line).ok();
    repo.signal("typed");
    (repo, running.finish())
}

const MOMENTS: [&str; 3] = ["worker", "gate", "trial"];

#[test]
fn what_they_save_or_commit_neither_lands_with_the_task_nor_goes_with_its_undo() {
    for moment in MOMENTS {
        let (repo, ran) = meanwhile(
            moment,
            "echo mine >idea; git add idea; git commit -qm Idea
             echo mine >>readme; echo mine >notes",
        );
        ran.ok();
        assert_eq!(repo.files_of("HEAD"), "app docs/workboard.json", "{moment}");

        repo.sh("ralphloop undo A").ok();
        assert_eq!(
            repo.read("app") + &repo.read("idea"),
            format!("{APP}mine\n")
        );
        assert_eq!(repo.changes(), " M readme\n?? notes", "{moment}");
    }
}

#[test]
fn what_they_pull_is_built_on() {
    for moment in MOMENTS {
        let (repo, ran) = meanwhile(moment, "git pull -q --ff-only");
        ran.ok();

        assert_eq!(repo.read("app"), "new\n2\n3\n4\ntheirs\n", "{moment}");
        assert_eq!(repo.changes(), "");
    }
}

#[test]
fn what_they_save_in_the_task_s_own_file_holds_up_the_landing() {
    for moment in MOMENTS {
        let (repo, ran) = meanwhile(moment, "echo mine >>app");
        ran.exits(3).says("would overwrite your changes in app");

        assert_eq!(repo.read("app"), format!("{APP}mine\n"), "{moment}");
        assert_eq!(repo.git("show ralph/A:app"), "new\n2\n3\n4");
    }
}

#[test]
fn nothing_lands_on_a_branch_that_they_switch_to() {
    for moment in MOMENTS {
        let (repo, ran) = meanwhile(moment, "git switch -qc side");
        ran.exits(3).says("go back to main");
        assert_eq!(repo.landed() + &repo.changes(), "", "{moment}");

        repo.git("switch -q main");
        repo.run("").ok();
        assert_eq!(repo.landed() + &repo.launches(), "AA", "{moment}");
    }
}
