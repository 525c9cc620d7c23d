//! The monitor is killed, or cannot write, at each step of a cycle.

use std::io::Write;

use crate::harness::*;

#[test]
fn a_surviving_worker_is_ended_and_its_task_lands_once() {
    let repo = Repo::of("A B").worker(
        "if once run; then echo half >half.txt; sed -i.old 's/test -f B.txt/true/' \
         docs/workboard.json; rm docs/*.old; hang; fi
         kill -0 \"$(cat \"$OUT/pid\")\" 2>/dev/null && ! grep -qs ') Z' \"/proc/$(cat \
         \"$OUT/pid\")/stat\" && signal two-workers; work; ok",
    );
    let running = repo.start("");
    let survivor = repo.await_signal("pid");
    running.send(Signal::KILL);
    assert!(is_alive(&survivor) && repo.status()["state"] == "interrupted");
    repo.run("").ok().says("outlived its monitor");
    assert!(!is_alive(&survivor) && !repo.out.join("two-workers").exists());
    assert_eq!(
        (
            repo.landed(),
            repo.files_of("HEAD~"),
            &repo.task("B")["commands"]
        ),
        (
            "A B".into(),
            "A.txt docs/workboard.json half.txt".into(),
            &task("B")["commands"]
        )
    );
}

#[test]
fn a_kill_in_the_gate_or_the_commit_costs_no_worker_and_no_second_commit() {
    let pause = "if once here; then echo $PPID >\"$OUT/git\"; echo junk >\"$JUNK\"; hang; fi";
    for (place, kills_git) in [
        ("check", false),
        ("pre-commit", true),
        ("post-commit", true),
        ("commit-msg", false),
    ] {
        let script = format!(
            "JUNK={}; {pause}",
            if place == "check" {
                "junk.txt"
            } else {
                "/dev/null"
            }
        );
        let repo = Repo::new([task("A").with("commands", ["check"])]).program("check", "");
        let repo = if place == "check" {
            repo.program(place, &script)
        } else {
            repo.hook(place, &script)
        };
        let running = repo.start("");
        let pid = repo.await_signal("pid");
        running.send(Signal::KILL);
        if kills_git {
            repo.sh(&format!(
                "kill -9 {} {}",
                repo.noted("git").trim(),
                pid.trim()
            ))
            .ok();
        }
        repo.run("").ok();
        assert_eq!(
            (repo.landed(), repo.launches(), repo.files_of("HEAD")),
            ("A".into(), "A".into(), "A.txt docs/workboard.json".into()),
            "{place}"
        );
        assert_eq!(repo.git("status --porcelain -uno"), "", "{place}");
    }
}

#[test]
fn a_commit_that_outlives_the_monitor_holds_all_of_the_work() {
    // More paths than a pipe holds, each 128 bytes as git is given it, so that a list cut short
    // would look whole.
    let repo = Repo::new([task("A").with("commands", ["true"])])
        .worker("n=0; while [ $((n += 1)) -le 600 ]; do : >a$(printf %0116d $n); done; ok")
        .before_git("case $* in *' commit '*) once kill && kill -9 $PPID ;; esac");
    assert_eq!(repo.run("").code, None);
    repo.run("").ok();
    assert_eq!(
        (
            repo.files_of("HEAD").split(' ').count(),
            repo.git("status --porcelain")
        ),
        (601, "".into())
    );
}

#[test]
fn the_journal_survives_a_torn_line_and_its_loss_costs_only_history() {
    let repo = Repo::of("A B C");
    repo.run("tasks:1").ok();
    std::fs::File::options()
        .append(true)
        .open(repo.state_file("journal.jsonl"))
        .unwrap()
        .write_all(b"{\"v\":1,\"at\":\"20")
        .unwrap();
    assert_eq!(repo.verdicts(), "accepted");
    repo.run("tasks:1").ok();
    assert_eq!(column(&repo.log(), "task"), "B");
    repo.sh("ralphloop status").ok().never_says("warning");
    repo.sh("echo '{\"v\": 1, \"event\": ' >>.git/ralphloop/main/*/journal.jsonl; ralphloop log")
        .ok()
        .says("warning: 1 line of .git/ralphloop")
        .says("B accepted");
    repo.sh("rm -r .git/ralphloop").ok();
    assert_eq!(repo.status()["state"], "idle");
    repo.run("").ok();
    assert_eq!(repo.landed(), "A B C");
}

#[test]
fn a_disk_that_takes_no_more_halts_cleanly() {
    let repo = Repo::new([task("A").with("description", "x".repeat(3000))]);
    for kilobytes in [0, 2, 4, 6] {
        repo.sh(&format!(
            "ulimit -f {kilobytes}; ralphloop start-task --agent-cmd 'touch A.txt; printf \
             \"RALPH-SUMMARY-START\\nSTATUS: SUCCESS\\nRALPH-SUMMARY-END\"'"
        ))
        .exits(1)
        .says("free some disk space");
        repo.sh("workboard validate").ok();
    }
    repo.run("").ok();
    assert_eq!(
        (repo.landed(), repo.git("status --porcelain")),
        ("A".into(), "".into())
    );
}

#[test]
fn a_read_only_board_halts_before_a_worker_is_spent() {
    let repo = Repo::of("A");
    // Permissions do not stop root.
    let prefix = if rustix::process::geteuid().is_root() {
        "bwrap --dev-bind / / --ro-bind docs \"$PWD/docs\""
    } else {
        "chmod a-w docs/workboard.json;"
    };
    if prefix.starts_with("chmod") || crate::proof::has_sandbox(&repo) {
        repo.sh(&format!("{prefix} ralphloop start-task --agent-cmd worker"))
            .exits(1)
            .says("read-only");
        assert_eq!(
            (repo.launches(), repo.statuses()),
            ("".into(), "todo".into())
        );
    }
}

#[test]
fn old_transcripts_are_pruned() {
    let repo = Repo::of("A B");
    repo.run("tasks:1").ok();
    (0..150).for_each(|n| {
        std::fs::write(repo.state_file(&format!("transcripts/old-{n}.log")), "x").unwrap()
    });
    repo.run("").ok();
    assert_eq!(
        std::fs::read_dir(repo.state_file("transcripts"))
            .unwrap()
            .count(),
        100
    );
}
