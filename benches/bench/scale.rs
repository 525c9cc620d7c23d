//! What a big commit, a crowded tree, a long journal and a slow gate cost.

use crate::board::median;
use crate::harness::*;
use crate::monitor::{numbered, seconds};

pub fn scale() {
    println!("| Case | Measured |\n|---|---|");
    big_commit();
    crowded_tree();
    long_journal();
    long_report();
    huge_diff();
    slow_gate();
}

/// A command that writes `count` files, no two alike, in folders of 500.
pub fn many_files(top: &str, count: usize) -> String {
    format!(
        r#"mkdir {top} && cd {top} && perl -e 'for $folder (1..{}) {{
             mkdir $folder;
             for (1..500) {{ open $file, ">$folder/$_"; print $file "$folder $_\n" }}
           }}'"#,
        count / 500
    )
}

/// The files are written beforehand. Each side moves them into the tree and commits them.
fn big_commit() {
    let [ours, theirs] = [(); 2].map(|()| {
        let repo = Repo::of("A");
        repo.sh(&many_files("\"$OUT\"/made", 50_000)).ok();
        repo.program("worker", r#"mv "$OUT/made" .; work; ok"#)
    });

    let plain = r#"mv "$OUT/made" .; git add -A; git -c gc.auto=0 commit -qm A"#;
    let plain = seconds(|| theirs.sh(plain).ok());
    let cycle = seconds(|| ours.run("").ok());
    assert_eq!(ours.git("ls-files made").lines().count(), 50_000);
    println!(
        "| A cycle that commits 50,000 new files | {cycle:.1} s; `git add` and `git commit` take \
         {plain:.1} s |"
    );
}

/// No worktree gets the files, but each pick and each landing looks at them in the checkout.
fn crowded_tree() {
    let repo = Repo::new(numbered(10)).program("worker", "work; ok");
    repo.sh(&many_files("mine", 20_000)).ok();

    let cycle = seconds(|| repo.run("iterations:10").ok()) / 10.0;
    let journal = repo.state_file("journal.jsonl").metadata().unwrap().len();
    println!(
        "| A cycle beside 20,000 untracked files, in a run of ten | {cycle:.1} s, and {:.0} KB of \
         journal |",
        journal as f64 / 10_000.0
    );
}

/// Fifty cycles are run, and their journal is repeated for the board's other tasks.
fn long_journal() {
    let batch = |batch: usize| {
        let status = if batch == 0 { "todo" } else { "done" };
        (0..50).map(move |n| task(&format!("BATCH{batch}-{n}")).with("status", status))
    };
    let repo = Repo::new((0..100).flat_map(batch)).program("worker", "work; ok");
    repo.run("iterations:50").ok();

    let path = repo.state_file("journal.jsonl");
    let real = std::fs::read_to_string(&path).unwrap();
    let repeated = (0..100).map(|batch| real.replace("BATCH0-", &format!("BATCH{batch}-")));
    std::fs::write(&path, repeated.collect::<String>()).unwrap();

    let time = median(|_| repo.command("exec ralphloop status"));
    let megabytes = path.metadata().unwrap().len() as f64 / 1e6;
    println!("| `status` after 5,000 cycles, a journal of {megabytes:.0} MB | {time:.0} ms |");
}

fn long_report() {
    let repo = Repo::new(numbered(2000)).program("worker", "work; ok");
    repo.run("iterations:2000 --quick").ok();

    let time = median(|_| repo.command("exec ralphloop report --all"));
    println!("| `report --all` after 2,000 cycles | {time:.0} ms |");
}

fn huge_diff() {
    let write = "for n in 1 2 3; do yes $(printf %0999d $n) | head -48000 >$n.csv; done";
    let repo = Repo::of("A").program("worker", &format!("{write}; work; ok"));
    repo.run("--quick").ok();

    // git's own memory would count as that of the process that waits for it.
    let watch = r#"ralphloop show A >"$OUT/shown" &
        while peak=$(grep VmHWM /proc/$!/status); do echo "$peak" >"$OUT/peak"; done"#;
    repo.sh(watch);
    assert!(repo.noted("shown").contains("3.csv"));
    let kilobytes = repo
        .noted("peak")
        .replace(|c: char| !c.is_ascii_digit(), "");
    let peak = kilobytes.parse::<f64>().expect("kilobytes") / 1000.0;
    println!("| `show` of a task that added 144 MB | a peak of {peak:.0} MB |");
}

/// A's gate runs again while A has the turn to land, and goes on until C's worker has begun.
fn slow_gate() {
    let note_time = |name: &str| format!(r#"date +%s.%N >"$OUT/{name}""#);
    let gate = format!(
        r#"if [ -e moved.txt ]; then
             [ -e "$OUT/gating" ] || {}; touch "$OUT/gating"
             for _ in $(yes | head -200); do [ -e "$OUT/began" ] || sleep 0.05; done
           fi"#,
        note_time("gate")
    );
    let worker = format!(
        r#"case $id in
             A) await started; work; ok
                cd "$OUT/../my project"; touch moved.txt
                git add moved.txt; git commit -qm Move moved.txt ;;
             B) signal started; await gating; blocked Why ;;
             C) {}; work; ok ;;
           esac"#,
        note_time("began")
    );
    let tasks = [task("A").with("commands", [gate]), task("B"), task("C")];
    let repo = Repo::new(tasks).worker(&worker);
    repo.run("iterations:unlimited jobs:2 --keep-going")
        .exits(3);

    assert_eq!(repo.landed(), "A C");
    let time = |name: &str| repo.noted(name).trim().parse::<f64>().expect("seconds");
    println!(
        "| One job is parked and picks again, while another lands behind a gate of 10 s | its \
         next worker begins after {:.1} s |",
        time("began") - time("gate")
    );
}
