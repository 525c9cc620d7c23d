//! `workboard` beside jq and Backlog.md, doing the same jobs.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::harness::*;

pub const NEXT: &str = r#"(reduce (.tasks[] | select(.status == "done")) as $t ({}; .[$t.id] = true)) as $done
    | [.tasks[] | select(.status == "todo" and (.blocked_by | length) == 0 and all(.depends_on[]; $done[.]))]
    | min_by({critical: 0, high: 1, medium: 2}[.priority] // 3)"#;

pub fn jq() -> PathBuf {
    on_real_path("jq").expect("the benchmark needs jq")
}

/// About 1.1 KB a task, like the boards that people have. The first half is done.
pub fn realistic(size: usize, is_chain: bool) -> Vec<Value> {
    let mut rng = fastrand::Rng::with_seed(1);
    let words: Vec<&str> = "parse the session store and render each frame when a client sends \
                            input so that errors reach it"
        .split(' ')
        .collect();
    let task = |n: usize| {
        let mut sentence = |length: usize| {
            (0..length)
                .map(|_| words[rng.usize(..words.len())])
                .collect::<Vec<&str>>()
                .join(" ")
        };
        let (title, description, criteria) = (
            sentence(7),
            sentence(55),
            [sentence(14), sentence(14), sentence(14)],
        );
        let before = |n: usize| format!("T-{n}");
        let depends_on: Vec<String> = if is_chain {
            n.checked_sub(1).map(before).into_iter().collect()
        } else {
            (0..n.min(2)).map(|_| before(rng.usize(..n))).collect()
        };
        let (status, priority) = (
            if n < size / 2 { "done" } else { "todo" },
            ["critical", "high", "medium", "low"][rng.usize(..4)],
        );
        json!({"id": format!("T-{n}"), "title": title, "description": description, "status": status, "priority": priority,
            "group_id": format!("G{}", n % 12), "depends_on": depends_on, "blocked_by": [], "acceptance_criteria": criteria,
            "docs": ["docs/ARCHITECTURE.md", "docs/TESTING.md"], "files": [format!("src/part_{n}.rs")], "commands": ["test -d docs"]})
    };
    (0..size).map(task).collect()
}

/// The median of at least five runs after a first, in milliseconds. `command` is told which run it
/// is.
pub fn median(mut command: impl FnMut(usize) -> Command) -> f64 {
    let (mut times, began) = (Vec::new(), Instant::now());
    while times.len() < 6 || (times.len() < 200 && began.elapsed() < Duration::from_secs(1)) {
        let (mut command, started) = (command(times.len()), Instant::now());
        assert!(
            command
                .stdout(Stdio::null())
                .status()
                .expect("it starts")
                .success(),
            "{command:?}"
        );
        times.push(started.elapsed().as_secs_f64() * 1000.0);
    }
    times.remove(0);
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn peak_megabytes(command: &Command) -> f64 {
    let mut timed = Command::new("/usr/bin/time");
    timed
        .args(["-f", "%M"])
        .arg(command.get_program())
        .args(command.get_args())
        .current_dir(command.get_current_dir().expect("a folder"));
    String::from_utf8_lossy(&timed.output().expect("GNU time").stderr)
        .trim()
        .parse::<f64>()
        .expect("kilobytes")
        / 1000.0
}

fn write_backlog(repo: &Repo, tasks: &[Value]) {
    repo.write(
        "backlog/config.yml",
        "project_name: bench\nstatuses: [\"To Do\", \"Done\"]\ntask_prefix: t\nremote_operations: \
         false\ncheck_active_branches: false\n",
    );
    for task in tasks {
        let (id, status) = (
            task["id"].as_str().unwrap_or_default(),
            if task["status"] == "done" {
                "Done"
            } else {
                "To Do"
            },
        );
        let matter = format!(
            "id: {id}\ntitle: {}\nstatus: {status}\ndependencies: {}\ncreated_date: '2020-01-01'",
            task["title"], task["depends_on"]
        );
        repo.write(
            &format!("backlog/tasks/{} - task.md", id.to_lowercase()),
            format!(
                "---\n{matter}\n---\n## Description\n{}\n{}\n",
                task["description"], task["acceptance_criteria"]
            ),
        );
    }
}

pub fn speed() {
    println!(
        "| Tasks | Command | workboard, ms | jq, ms | Faster by | backlog, ms | Peak memory, MB \
         |\n|---|---|---|---|---|---|---|"
    );
    for (size, is_chain) in [
        (100, false),
        (1000, false),
        (10_000, false),
        (100_000, false),
        (100_000, true),
    ] {
        let (repo, tasks, id) = (
            Repo::empty(),
            realistic(size, is_chain),
            format!("T-{}", size * 3 / 4),
        );
        let backlog = std::env::var_os("BACKLOG")
            .filter(|_| size <= 1000)
            .map(PathBuf::from);
        backlog.iter().for_each(|_| write_backlog(&repo, &tasks));
        repo.write(
            BOARD,
            format!(
                "{:#}\n",
                json!({"last_updated": "2020-01-01", "tasks": tasks})
            ),
        );
        repo.sh("workboard schema board >docs/workboard.schema.json")
            .ok();
        let call = |program: PathBuf, args: &[&str]| {
            let mut command = Command::new(program);
            command
                .args(args)
                .current_dir(&repo.root)
                .env("HOME", repo.home())
                .env_remove("WORKBOARD_FILE")
                .env_remove("LD_LIBRARY_PATH");
            command
        };
        let (filter, find) = (
            "[.tasks[] | select(.priority == \"high\") | .id] | length",
            format!(".tasks[] | select(.id == \"{id}\")"),
        );
        let rewrite = format!(
            "{} '({find}).priority = \"low\"' {BOARD} >new.json && mv new.json copy.json",
            jq().display()
        );
        let priority = |run: usize| ["low", "high"][run % 2];
        let label = format!(
            "{size}{} ({:.1} MB)",
            if is_chain { ", one chain" } else { "" },
            repo.read(BOARD).len() as f64 / 1e6
        );
        for name in ["query next", "query show", "edit set", "query jq"]
            .into_iter()
            .take(if size > 10_000 { 3 } else { 4 })
        {
            let args = |run: usize| match name {
                "query next" => (
                    vec!["query", "next"],
                    call(jq(), &[NEXT, BOARD]),
                    vec!["task", "list", "--plain", "-s", "To Do"],
                ),
                "query show" => (
                    vec!["query", "show", &id],
                    call(jq(), &[&find, BOARD]),
                    vec!["task", &id, "--plain"],
                ),
                "edit set" => (
                    vec!["edit", "set", &id, "priority", priority(run)],
                    call("/bin/sh".into(), &["-c", &rewrite]),
                    vec!["task", "edit", &id, "--priority", priority(run)],
                ),
                _ => (
                    vec!["query", "jq", filter],
                    call(jq(), &[filter, BOARD]),
                    vec![],
                ),
            };
            let ours = |run: usize| call(env!("CARGO_BIN_EXE_workboard").into(), &args(run).0);
            let (time, memory) = (
                median(ours),
                peak_megabytes(&ours(0)).max(peak_megabytes(&ours(1))),
            );
            let theirs = (size <= 10_000).then(|| median(|run| args(run).1));
            let rival = backlog
                .as_ref()
                .filter(|_| name != "query jq")
                .map(|backlog| median(|run| call(backlog.clone(), &args(run).2)));
            let shown = |figure: Option<f64>, unit: &str| {
                figure.map_or(String::new(), |figure| {
                    format!("{figure:.*}{unit}", usize::from(figure < 100.0))
                })
            };
            println!(
                "| {label} | `{name}` | {} | {} | {} | {} | {memory:.0} |",
                shown(Some(time), ""),
                shown(theirs, ""),
                shown(theirs.map(|jq| jq / time), " ×"),
                shown(rival, "")
            );
        }
    }
}

/// No task is done. Each waits for 20 earlier ones, and lists three of 500 files.
pub fn lint() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut tasks = realistic(10_000, false);
    for (n, task) in tasks.iter_mut().enumerate() {
        let before: BTreeSet<String> = (0..n.min(20))
            .map(|_| format!("T-{}", random.usize(..n)))
            .collect();
        let files = [(); 3].map(|()| format!("src/part_{}.rs", random.usize(..500)));
        task["status"] = json!("todo");
        task["depends_on"] = json!(before);
        task["files"] = json!(files);
        task["commands"] = json!([format!("test -f out/part_{n}.txt")]);
    }

    let repo = Repo::new(tasks);
    let time = median(|_| repo.command("workboard lint --json; [ $? = 1 ]"));
    println!("`lint --json` on 10,000 tasks of 20 dependencies each: {time:.0} ms");
}
