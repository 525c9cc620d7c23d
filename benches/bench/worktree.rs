//! How long a task waits for its worktree, beside a large `node_modules`.

use crate::harness::*;
use crate::monitor::seconds;
use crate::scale::many_files;

pub fn worktree() {
    let note_time = r#"date +%s.%N >>"$OUT/times""#;
    let mut times = [Vec::new(), Vec::new(), Vec::new()];
    for _ in 0..5 {
        let repo = Repo::of("A B")
            .commit(".gitignore", "node_modules\n")
            .program("worker", &format!("{note_time}; work; ok"));
        repo.sh(&many_files("node_modules", 50_000)).ok();

        times[0].push(seconds(|| repo.sh("cp -a node_modules ../copy").ok()));
        let run = format!("{note_time}; ralphloop start-task iterations:1 --agent-cmd worker");
        for _ in 0..2 {
            seconds(|| repo.sh(&run).ok());
        }
        let noted = repo.noted("times");
        let noted: Vec<f64> = noted
            .lines()
            .map(|time| time.parse().expect("seconds"))
            .collect();
        times[1].push(noted[1] - noted[0]);
        times[2].push(noted[3] - noted[2]);
    }

    let [copy, first, later] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[2]
    });
    println!("| Beside 50,000 files of `node_modules` | Seconds |\n|---|---|");
    println!("| `cp -a` of them | {copy:.2} |");
    println!("| From the start of a run to its first worker | {first:.2} |");
    println!("| The same for a later task | {later:.2} |");
}
