//! A seeded property test. Whatever a worker does to files, and whatever the person has
//! uncommitted, what lands is the worker's, whole, and every byte of the person's is in place.
//! What the person does meanwhile, at any call of git, stays theirs.
//!
//! `SEEDS=500` tries more, and `SEED=7` just one.

use fastrand::Rng;

use crate::harness::*;

const FILES: usize = 5;

/// About as many calls of git as one task takes.
const CALLS: usize = 90;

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

impl Mode {
    fn flags(self) -> &'static str {
        match self {
            Self::OneJob => "",
            Self::TwoJobs => "jobs:2",
            Self::Parking => "--keep-going",
        }
    }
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
    let before = the_person_s_files(&repo);

    let mut output = repo.run(mode.flags()).stdout;
    if matches!(mode, Mode::Parking) {
        repo.sh("workboard edit unblock A").ok();
        output += &repo.run(mode.flags()).stdout;
    }

    assert_eq!(listing(&repo), listing(&alone), "{story}{output}");
    repo.sh("git grep mine- HEAD").exits(1);

    assert_eq!(the_person_s_files(&repo), before, "{story}{output}");
}

/// Each line of theirs, by file, on disk and in the index.
fn the_person_s_files(repo: &Repo) -> String {
    repo.sh("grep -r mine- --exclude-dir=.git . | sort; git grep --cached mine-")
        .stdout
}

/// `N` is a number of its own. Each notes `mine-N-…` in a file that the worker leaves alone.
const MEANWHILE: [&str; 7] = [
    "echo mine-N-saved >>pN",
    "echo mine-N-new >savedN",
    "echo mine-N-ignored >iN.tmp",
    "echo mine-N-staged >>pN && git add pN",
    "echo mine-N-committed >>pN && git commit -qm Mine pN",
    "(cd ../teammate && echo mine-N-pulled >pulledN && git add . && git commit -qm Theirs &&
      git push -q) && git pull -q --no-rebase --no-edit",
    "git switch -qc sideN && echo mine-N-switched >switchedN",
];

/// The person acts just before some of the monitor's calls of git, in a shell of their own.
fn holds_meanwhile(seed: u64, mode: Mode) {
    let mut rng = Rng::with_seed(seed);
    let work = some_of(&OPERATIONS, &mut rng) + "echo done >A.txt\n";
    let repo = repository()
        .with_remote()
        .worker(&format!("once work || {{ ok; exit; }}\n{work}ok"));
    repo.cloned("teammate");
    let alone = repository();
    alone
        .sh(&format!("{work}git add -A; git commit -qm All"))
        .ok();

    // What is due after the last call is done after the run.
    let mut calls: Vec<usize> = (0..FILES).map(|_| rng.usize(1..CALLS)).collect();
    calls.sort();
    let acts: Vec<String> = (0..FILES)
        .map(|n| MEANWHILE[rng.usize(..MEANWHILE.len())].replace('N', &n.to_string()))
        .collect();
    let story = format!("seed {seed}, {mode:?}, at {calls:?}: {acts:#?}\n-- the worker:\n{work}");

    let mut pauses =
        r#"[ -z "$COUNTED" ] || { echo >>"$OUT/calls"; calls=$(wc -l <"$OUT/calls")"#.to_owned();
    for (n, call) in calls.iter().enumerate() {
        pauses += &format!("\n[ $calls -lt {call} ] || {{ signal due-{n}; await done-{n}; }}");
    }
    let repo = repo.before_git(&(pauses + "; }"));
    let mut running = repo.spawn(&format!(
        "env COUNTED=1 ralphloop start-task --agent-cmd worker {}",
        mode.flags()
    ));
    let mut theirs = String::new();
    for (n, act) in acts.iter().enumerate() {
        until("the person's turn", || {
            repo.out.join(format!("due-{n}")).exists() || running.has_ended()
        });
        assert_eq!(the_person_s_files(&repo), theirs, "before act {n}: {story}");
        // git may refuse them, as it does a pull over a staged file.
        repo.sh(act);
        theirs = the_person_s_files(&repo);
        repo.signal(&format!("done-{n}"));
    }
    let mut output = running.finish().stdout;
    assert_eq!(the_person_s_files(&repo), theirs, "{story}{output}");

    // A switch before the run has read its branch chooses where it lands. A later one halts it.
    let find_landed = || repo.git("log --format=%H --grep='^Task: A' --branches");
    if find_landed().is_empty() {
        let began_on = output
            .split_once("go back to ")
            .and_then(|(_, rest)| rest.split_once(','));
        if let Some((branch, _)) = began_on {
            repo.git(&format!("switch -q {branch}"));
        }
        theirs = the_person_s_files(&repo);
        output += &repo.run(mode.flags()).stdout;
    }
    let story = story + &output;

    let landed = find_landed();
    assert_eq!(landed.lines().count(), 1, "{story}");
    let change = |repo: &Repo, from: &str, to: &str| {
        repo.git(&format!(
            "diff --raw --no-renames --no-abbrev {from} {to} -- . ':!docs'"
        ))
    };
    let first = alone.git("log --format=%H --grep=Files");
    assert_eq!(
        change(&repo, &format!("{landed}~"), &landed),
        change(&alone, &first, "HEAD"),
        "{story}"
    );

    assert_eq!(the_person_s_files(&repo), theirs, "{story}");
    let strays =
        repo.sh("git status --porcelain -- . ':!docs' | grep -vE ' (p|saved|switched)[0-9]$'");
    assert_eq!(strays.stdout, "", "{story}");
}

fn for_each_seed(holds: fn(u64, Mode), mode: Mode) {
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
    for_each_seed(holds, Mode::OneJob);
}

#[test]
fn with_two_jobs() {
    for_each_seed(holds, Mode::TwoJobs);
}

#[test]
fn with_parking() {
    for_each_seed(holds, Mode::Parking);
}

#[test]
fn with_a_person_at_work() {
    for_each_seed(holds_meanwhile, Mode::OneJob);
}
