//! A seeded property test. Whatever a worker does to files, and whatever the person has
//! uncommitted, what lands is the worker's, whole, and every byte of the person's is in place or in
//! a named copy.
//!
//! `SEEDS=500` tries more, and `SEED=7` just one.

use fastrand::Rng;

use crate::harness::*;

const FILES: usize = 5;

/// `N` is the number of a file that is the worker's to change.
const OPERATIONS: [&str; 13] = [
    "echo edited >>wN",
    "rm wN",
    "mv wN movedN",
    "git mv wN 'new name N'",
    "chmod +x wN",
    "rm wN; ln -s docs wN",
    "rm wN; mkdir wN; echo inner >wN/file",
    "rm -r dN; echo flat >dN",
    "rm -r dN; ln -s docs dN",
    "mkdir -p deep/N; echo new >deep/N/é.txt",
    "echo staged >>wN; git add wN; echo again >>wN",
    "echo forced >fN.tmp; git add --force fN.tmp",
    "echo own >ownN; git add ownN; git commit -qm Own ownN",
];

/// `N` is the number of a file of the person's, and `mine-N-…` the text that must survive.
const UNCOMMITTED: [&str; 7] = [
    "echo mine-N-edited >>pN",
    "echo mine-N-staged >>pN; git add pN",
    "echo mine-N-index >pN; git add pN; echo mine-N-file >pN",
    "echo mine-N-added >addedN; git add addedN",
    "mkdir -p notes; echo mine-N-untracked >notes/N",
    "echo mine-N-ignored >iN.tmp",
    "git update-index --skip-worktree pN; echo mine-N-hidden >>pN",
];

/// What a worker may do first, with no thought for the person.
const CARELESS: [&str; 7] = [
    ":",
    ":",
    "git checkout -q -- p0 p1 p2 p3 p4",
    "git clean -qfdx",
    "git reset -q",
    "git stash -qu -- . ':!docs'",
    "for file in *.tmp notes/*; do [ ! -f $file ] || echo overwritten >$file; done",
];

#[derive(Debug, Clone, Copy)]
enum Mode {
    OneJob,
    TwoJobs,
    Parking,
}

fn some_of(choices: &[&str], rng: &mut Rng) -> String {
    let mut script = String::new();
    for n in 0..FILES {
        if rng.u8(..4) > 0 {
            script += &choices[rng.usize(..choices.len())].replace('N', &n.to_string());
            script.push('\n');
        }
    }
    script
}

fn repository() -> Repo {
    let repo = Repo::of("A");
    repo.sh(&format!(
        "for ((n = 0; n < {FILES}; n++)); do mkdir d$n; echo $n >w$n; echo $n >d$n/x; echo $n \
         >p$n; done
         echo '*.tmp' >.gitignore; git add -A; git commit -qm Files"
    ))
    .ok();
    repo
}

/// Every mode, blob and path of the head, but for the board's.
fn listing(repo: &Repo) -> String {
    repo.sh("git ls-tree -r HEAD | grep -v workboard.json")
        .ok()
        .stdout
}

fn holds(seed: u64, mode: Mode) {
    let mut rng = Rng::with_seed(seed);
    let work = some_of(&OPERATIONS, &mut rng) + "echo done >A.txt\n";
    let mine = some_of(&UNCOMMITTED, &mut rng);
    let careless = CARELESS[rng.usize(..CARELESS.len())];
    let story =
        format!("seed {seed}, {mode:?}\n-- the person:\n{mine}-- the worker:\n{careless}\n{work}");

    // The oracle is plain git, in a repository with nothing of the person's.
    let alone = repository();
    alone
        .sh(&format!("{work}git add -A; git commit -qm All"))
        .ok();

    let ending = match mode {
        Mode::Parking => "blocked Why",
        Mode::OneJob | Mode::TwoJobs => "ok",
    };
    let repo = repository().worker(&format!(
        "once work || {{ ok; exit; }}\n{careless}\n{work}{ending}"
    ));
    repo.sh(&mine).ok();

    // A careless worker halts the loop, so that the person can look. They just go on.
    let flags = match mode {
        Mode::OneJob => "",
        Mode::TwoJobs => "jobs:2",
        Mode::Parking => "--keep-going",
    };
    let mut output = repo.run(flags).stdout;
    for next in ["workboard edit unblock A; RUN", "ralphloop accept A"] {
        if repo.landed().is_empty() {
            let run = format!("ralphloop start-task --agent-cmd worker {flags}");
            output += &repo.sh(&next.replace("RUN", &run)).stdout;
        }
    }

    let overwrote_notes = careless.contains("overwritten") && mine.contains("untracked");
    if !overwrote_notes || matches!(mode, Mode::TwoJobs) {
        assert_eq!(listing(&repo), listing(&alone), "{story}{output}");
    }
    repo.sh("git grep mine- HEAD").exits(1);

    let everything = repo
        .sh("grep -rh mine- --exclude-dir=.git .; git diff --cached")
        .stdout
        + &repo.named_copies();
    for text in mine
        .split_whitespace()
        .filter(|word| word.starts_with("mine-"))
    {
        assert!(everything.contains(text), "{text} is lost: {story}{output}");
    }
}

fn holds_for_each_seed(mode: Mode) {
    let number = |name| {
        std::env::var(name)
            .ok()
            .map(|text| text.parse::<u64>().unwrap())
    };
    let seeds = match number("SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number("SEEDS").unwrap_or(10),
    };
    for seed in seeds {
        holds(seed, mode);
    }
}

#[test]
fn with_one_job() {
    holds_for_each_seed(Mode::OneJob);
}

#[test]
fn with_two_jobs() {
    holds_for_each_seed(Mode::TwoJobs);
}

#[test]
fn with_parking() {
    holds_for_each_seed(Mode::Parking);
}
