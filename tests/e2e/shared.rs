//! `--shared`: several clones, one remote.

use crate::harness::*;

fn remote(repo: &Repo) -> Repo {
    repo.at("../remote.git")
}

fn claims(repo: &Repo) -> String {
    remote(repo).git("for-each-ref --format='%(refname:lstrip=3)' refs/ralph/claims")
}

#[test]
fn hosts_land_each_task_once_in_dependency_order() {
    let after = |n: usize| {
        task(&format!("T{n}")).with(
            "depends_on",
            Vec::from_iter(n.checked_sub(3).map(|before| format!("T{before}"))),
        )
    };
    let repo = Repo::new((0..9).map(after)).with_remote();
    let hosts = ["one", "two", "three"].map(|name| repo.cloned(name));
    let runs = hosts.each_ref().map(|host| host.start("--shared"));
    runs.into_iter()
        .for_each(|running| drop(running.finish().ok()));
    let landed = remote(&repo).landed();
    assert!(
        landed.split(' ').count() == 9
            && (3..9).all(|n| landed.find(&format!("T{}", n - 3)) < landed.find(&format!("T{n}"))),
        "{landed}"
    );
    assert_eq!(
        (
            repo.launches().split(' ').count(),
            claims(&repo),
            remote(&repo).git("rev-list --merges main")
        ),
        (9, "".into(), "".into())
    );
    assert_eq!(hosts[0].landed(), landed);
}

#[test]
fn an_expired_claim_is_taken_over_and_its_old_holder_cannot_land() {
    let repo = Repo::of("A")
        .with_remote()
        .worker("if once slow; then signal began; await go; echo slow >A.txt; else work; fi; ok");
    let slow = repo.start("--shared --lease 1h");
    repo.await_signal("began");
    let other = repo.cloned("other");
    let waiting = other.spawn(
        "env RALPH_CLOCK_FILE=\"$OUT/other-clock\" ralphloop start-task --agent-cmd worker \
         --shared",
    );
    assert_eq!(other.await_state("waiting")["claims"][0]["task"], "A");
    other.sh("ralphloop status").says("claim: A by");
    std::fs::write(repo.out.join("other-clock"), "3700").unwrap();
    waiting.finish().ok();
    repo.signal("go");
    slow.finish().ok().says("another host took the task over");
    assert_eq!(
        (
            remote(&repo).landed(),
            remote(&repo).git("show main:A.txt"),
            repo.git("show ralph/A:A.txt")
        ),
        ("A".into(), "work on A".into(), "slow".into())
    );
}

#[test]
fn a_claim_is_renewed_and_a_remote_that_is_away_is_waited_for() {
    let repo = Repo::of("A")
        .with_remote()
        .worker("signal began; await go; work; ok");
    let running = repo.start("--shared --lease 1h");
    repo.await_signal("began");
    let claim = || remote(&repo).git("rev-parse refs/ralph/claims/A");
    let first = claim();
    repo.advance(1500);
    until("a renewal", || claim() != first);
    repo.sh("mv ../remote.git ../away").ok();
    repo.signal("go");
    repo.await_state("waiting");
    repo.sh("mv ../away ../remote.git").ok();
    running.finish().ok();
    assert_eq!(
        (remote(&repo).landed(), claims(&repo)),
        ("A".into(), "".into())
    );
}

#[test]
fn parked_work_is_pushed_and_another_host_starts_from_it() {
    let repo = Repo::of("A B").with_remote().worker(
        "if [ $id = A ] && once A; then echo half >half.txt; blocked 'Which key?'; else work; ok; \
         fi",
    );
    repo.run("--shared --keep-going").exits(3);
    let other = repo.cloned("other");
    assert_eq!(
        (other.statuses(), claims(&repo)),
        ("blocked done".into(), "".into())
    );
    other.sh("workboard edit unblock A").ok();
    other.run("--shared").exits(3).says("commit the board");
    other.sh("git commit -qam Unblock && git push -q").ok();
    other.run("--shared").ok();
    assert_eq!(
        remote(&repo).files_of("main"),
        "A.txt docs/workboard.json half.txt"
    );
}

#[test]
fn a_remote_that_refuses_the_branch_is_not_forced_and_the_work_is_kept_there() {
    let repo = Repo::of("A").with_remote();
    repo.sh(
        "printf '#!/bin/sh\\ntest $1 != refs/heads/main' >../remote.git/hooks/update; chmod +x \
         ../remote.git/hooks/update",
    )
    .ok();
    repo.run("--shared").exits(1).says("nothing is forced");
    assert_eq!(
        (
            remote(&repo).landed(),
            remote(&repo).git("show ralph/A:A.txt"),
            claims(&repo)
        ),
        ("".into(), "work on A".into(), "".into())
    );
}

#[test]
fn the_entry_script_clones_and_works_the_board() {
    let repo = Repo::of("A B").with_remote();
    repo.at("../pod")
        .sh(&format!(
            "REPOSITORY=../remote.git sh '{PROJECT}/deploy/entry.sh' --agent-cmd worker"
        ))
        .ok();
    assert_eq!(remote(&repo).landed(), "A B");
}
