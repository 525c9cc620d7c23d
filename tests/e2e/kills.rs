//! The monitor is killed at each of its calls of git in turn, and the next run must finish the
//! work.

use crate::harness::*;

/// What the monitor is killed in the middle of.
#[derive(Clone, Copy)]
struct Night<'a> {
    flags: &'a str,
    /// B is blocked and parked with half of its work, then freed, and lands with both halves.
    with_parking: bool,
    /// The program that is killed.
    program: &'a str,
}

const WORKER: &str = r#"if [ $id = B ] && [ ! -e "$OUT/freed" ]; then
  echo half >half.txt; rm -f old.txt; blocked Why
else
  work; ok
fi"#;

impl Night<'_> {
    /// The monitor is killed at its `nth` call of git, which then `goes_on` without it or never
    /// runs. Returns that call, unless it made fewer.
    fn survives_a_kill_at(self, nth: usize, goes_on: bool) -> Option<String> {
        let repo = Repo::of(if self.with_parking { "A B" } else { "A" })
            .commit("old.txt", "old")
            .commit("mine.txt", "old")
            .with_remote();
        // Working in place needs a clean checkout.
        if !self.flags.contains("--in-place") {
            repo.sh("echo staged >mine.txt; git add mine.txt").ok();
        }
        let uncommitted = repo.git("status --porcelain");
        if self.flags.contains("--push") {
            let edit = "workboard edit set A title Better && git commit -qam Better && git push -q";
            repo.cloned("teammate").sh(edit).ok();
        }

        let repo = repo.worker(WORKER).killing_at(nth, goes_on);
        if self.with_parking {
            self.run(&repo, 3);
            repo.signal("freed");
            repo.sh("workboard edit unblock B").ok();
            if self.flags == "--shared" {
                repo.sh("git commit -qm Unblock docs && git push -q").ok();
            }
        }
        self.run(&repo, 0);

        let (landed, files) = if self.with_parking {
            ("A B", "A.txt B.txt docs/workboard.json half.txt mine.txt")
        } else {
            ("A", "A.txt docs/workboard.json mine.txt old.txt")
        };
        let killed = repo.noted("killed");
        assert_eq!(
            repo.git("status --porcelain"),
            uncommitted,
            "killed at {killed}"
        );
        if self.flags == "--branch night" {
            assert_eq!(repo.landed(), "", "killed at {killed}");
            repo.git("merge -q --ff-only night");
        }
        assert_eq!(repo.landed(), landed, "killed at {killed}");
        assert_eq!(repo.tree("HEAD"), files, "killed at {killed}");

        if self.flags.contains("--push") {
            assert_eq!(
                repo.at("../remote.git").landed(),
                landed,
                "killed at {killed}"
            );
            assert_eq!(repo.task("A")["title"], "Better", "killed at {killed}");
        }
        Some(killed).filter(|call| !call.is_empty())
    }

    fn run(self, repo: &Repo, exit: i32) {
        let arguments = format!("start-task --agent-cmd worker --keep-going {}", self.flags);
        let program = if repo.noted("killed").is_empty() {
            self.program
        } else {
            "ralphloop"
        };

        let mut ran = repo.sh(&format!("COUNTED=1 exec {program} {arguments}"));
        if ran.code.is_none() {
            ran = repo.sh(&format!("ralphloop {arguments}"));
        }
        ran.exits(exit);
    }

    fn every_call(self) {
        let what = format!("{} start-task {}", self.program, self.flags);
        at_every_call(&what, |nth, goes_on| self.survives_a_kill_at(nth, goes_on));
    }
}

/// `survives` returns the call that it was killed at, unless the monitor made fewer. `AFTER=40`
/// leaves out the first 40 calls, and `EVERY=5` tries one call in five.
pub fn at_every_call(what: &str, survives: impl Fn(usize, bool) -> Option<String>) {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (mut kills, mut last) = (0, 0);
    for nth in (number("AFTER", 0) + 1..).step_by(number("EVERY", 1)) {
        let Some(call) = survives(nth, true) else {
            break;
        };
        (kills, last) = (kills + 1, nth);
        if !only_reads(&call) {
            survives(nth, false);
            kills += 1;
        }
    }

    assert!(last > 10);
    println!("{kills} kills, up to call {last}: {what}");
}

/// Whether it makes no difference if a call of git goes on.
fn only_reads(call: &str) -> bool {
    let readers = "cat-file diff-tree for-each-ref log ls-files ls-remote ls-tree merge-base \
                   rev-list rev-parse status version --get --bool";
    let is_reader = |word| readers.split(' ').any(|reader| reader == word);
    call.split_whitespace().any(is_reader) || call.contains("symbolic-ref --quiet")
}

fn whole_night(flags: &str) -> Night<'_> {
    Night {
        flags,
        with_parking: true,
        program: "ralphloop",
    }
}

#[test]
fn while_one_task_lands() {
    let night = Night {
        with_parking: false,
        ..whole_night("")
    };
    let calls = (1..)
        .take_while(|nth| night.survives_a_kill_at(*nth, nth % 2 == 0).is_some())
        .count();
    assert!(calls > 20);
}

macro_rules! long_nights {
    ($($name:ident: $flags:literal,)*) => {$(
        #[test]
        #[ignore = "takes minutes: cargo test --test e2e kills -- --ignored --nocapture"]
        fn $name() {
            whole_night($flags).every_call();
        }
    )*};
}

long_nights! {
    with_one_job: "",
    with_two_jobs: "jobs:2",
    while_pushing: "--push",
    while_pushing_with_two_jobs: "--push jobs:2",
    on_a_shared_remote: "--shared",
    in_place: "--in-place",
    on_a_branch: "--branch night",
}

#[test]
#[ignore = "needs RELEASED, the path of an earlier release's ralphloop"]
fn of_an_earlier_release() {
    let program = &std::env::var("RELEASED").expect("RELEASED names a ralphloop");
    for flags in ["", "jobs:2"] {
        Night {
            program,
            ..whole_night(flags)
        }
        .every_call();
    }
}
