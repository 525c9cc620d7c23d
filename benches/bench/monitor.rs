//! The monitor's own time and memory, and how it scales over jobs and hosts.

use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::board::{NEXT, jq, realistic};
use crate::harness::*;

pub fn seconds(run: impl FnOnce() -> Ran) -> f64 {
    // What the set-up wrote is not to be flushed at the cost of what is timed.
    std::process::Command::new("sync").status().expect("sync");
    let began = Instant::now();
    run();
    began.elapsed().as_secs_f64()
}

pub fn numbered(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|n| task(&format!("T{n}")))
}

/// Beside a shell loop that picks with jq, runs the same worker, marks with jq and commits, and
/// proves nothing.
pub fn cycle() {
    println!(
        "| Tasks on the board | ralphloop, ms a cycle | With `--quick` | Shell loop |\n\
         |---|---|---|---|"
    );
    for (size, cycles) in [(100, 10), (10_000, 3)] {
        let [ours, quick, theirs] = [(); 3].map(|()| {
            Repo::new(realistic(size, false))
                .config("[checks]\nalways = ['test -d docs']")
                .program("worker", "work; ok")
        });
        let shell = format!(
            r#"for _ in {{1..{cycles}}}; do
                 id=$({jq} -r '{NEXT} | .id' {BOARD})
                 RALPH_TASK_ID=$id worker >/dev/null
                 {jq} --arg id $id '(.tasks[] | select(.id == $id)).status = "done"' {BOARD} >new
                 mv new {BOARD}; git add -A; git commit -qm $id
               done"#,
            jq = jq().display()
        );

        // They take turns, so that a slow spell of the machine's falls on both.
        let mut times = [Vec::new(), Vec::new(), Vec::new()];
        for _ in 0..5 {
            let limit = format!("iterations:{cycles}");
            times[0].push(seconds(|| ours.run(&limit).ok()));
            times[1].push(seconds(|| quick.run(&format!("{limit} --quick")).ok()));
            times[2].push(seconds(|| theirs.sh(&shell).ok()));
        }
        let [ours, quick, theirs] = times.map(|mut times| {
            times.sort_by(f64::total_cmp);
            times[2] * 1000.0 / f64::from(cycles)
        });
        println!("| {size} | {ours:.0} | {quick:.0} | {theirs:.0} |");
    }
}

pub fn memory() {
    // The worker reads its monitor's figures from /proc.
    let note = "grep VmHWM /proc/$PPID/status | tr -dc '0-9\\n' >>\"$OUT/peaks\"";
    let peaks = |repo: &Repo| {
        repo.noted("peaks")
            .lines()
            .map(|line| line.parse::<f64>().expect("kilobytes") / 1000.0)
            .collect::<Vec<f64>>()
    };
    println!("| Worker prints 200 MB as | Monitor's peak, MB |\n|---|---|");
    let event = r#"yes '{"type":"assistant","message":{"content":[{"type":"text","text":"a line of the transcript"}]}}'"#;
    for (name, source, format) in [
        ("text", "yes some text", "text"),
        ("events", event, "claude"),
        (
            "one line, not UTF-8",
            "tr '\\0' '\\377' </dev/zero",
            "claude",
        ),
    ] {
        let repo =
            Repo::of("A").program("worker", &format!("{source} | head -c 200000000; {note}"));
        repo.run(&format!("--agent-format {format}")).exits(1);
        println!("| {name} | {:.0} |", peaks(&repo)[0]);
    }

    // No two tasks share a check, so each gate runs as many stand-ins as it may.
    let repo = Repo::new(numbered(1000).map(|task| {
        let check = format!("test -f one.txt -a {}", task["id"]);
        task.with("files", ["one.txt"]).with("commands", [check])
    }));
    let repo = repo.program(
        "worker",
        &format!("{note}; date +%s.%N >>\"$OUT/times\"; echo $id >one.txt; ok"),
    );
    repo.run("iterations:1000").ok();
    let times: Vec<f64> = repo
        .noted("times")
        .lines()
        .map(|time| time.parse().expect("seconds"))
        .collect();
    println!("\n| Cycles | ms a cycle | Monitor's peak so far, MB |\n|---|---|---|");
    for (from, to) in [(0, 99), (450, 549), (900, 999)] {
        println!(
            "| {} to {} | {:.0} | {:.1} |",
            from + 1,
            to + 1,
            (times[to] - times[from]) * 1000.0 / 99.0,
            peaks(&repo)[to]
        );
    }
}

pub fn jobs() {
    let time = |tasks: Vec<Value>, jobs: u32| {
        let repo = Repo::new(tasks).worker("sleep 2; work; ok");
        (
            seconds(|| repo.run(&format!("iterations:unlimited jobs:{jobs}"))),
            repo.landed().split(' ').count(),
        )
    };
    let [(one, _), (four, landed)] = [1, 4].map(|jobs| time(numbered(24).collect(), jobs));
    println!(
        "{landed} independent tasks of 2 s: jobs:1 {one:.1} s, jobs:4 {four:.1} s, {:.2} × faster",
        one / four
    );
    let Some(path) = std::env::var_os("GRAPH") else {
        return;
    };
    let board: Value =
        serde_json::from_slice(&std::fs::read(path).expect("GRAPH is a board")).expect("JSON");
    let edges = |old: &Value| {
        let status = if old["status"] == "done" {
            "done"
        } else {
            "todo"
        };
        task(old["id"].as_str().expect("an id"))
            .with("status", status)
            .with("depends_on", old["depends_on"].clone())
            .with("priority", old["priority"].clone())
    };
    let tasks: Vec<Value> = board["tasks"]
        .as_array()
        .expect("tasks")
        .iter()
        .map(edges)
        .collect();
    let path = Repo::new(tasks.clone()).sh("workboard graph --json").json()["critical_path"]
        .as_array()
        .map_or(0, Vec::len);
    for jobs in [4, 16] {
        let (seconds, landed) = time(tasks.clone(), jobs);
        println!(
            "GRAPH, {landed} tasks of 2 s, critical path {} s: jobs:{jobs} {seconds:.1} s",
            path * 2
        );
    }
}

/// 100 tasks in 20 chains, with a worker of 2 s. In the rough runs two hosts are killed and the
/// remote goes away.
pub fn hosts() {
    println!(
        "| Hosts | Remote | Seconds | Pushes a task | Gate runs a task | Workers a task \
         |\n|---|---|---|---|---|---|"
    );
    for (count, by_daemon, is_rough) in [
        (2, false, false),
        (8, false, false),
        (16, false, false),
        (8, false, true),
        (8, true, true),
    ] {
        let before =
            |n: usize| Vec::from_iter(n.checked_sub(20).map(|before| format!("T{before}")));
        let tasks = numbered(100).enumerate().map(|(n, task)| {
            task.with("depends_on", before(n)).with(
                "commands",
                ["echo >>\"$OUT/gates\"; test -f $RALPH_TASK_ID.txt"],
            )
        });
        let repo = Repo::new(tasks)
            .with_remote()
            .worker("echo $id >\"$OUT/busy-$HOST\"; sleep 2; rm \"$OUT/busy-$HOST\"; work; ok")
            .before_git("case \" $* \" in *' push '*) echo >>\"$OUT/pushes\" ;; esac");
        let port = std::net::TcpListener::bind("127.0.0.1:0")
            .and_then(|free| free.local_addr())
            .expect("a free port")
            .port();
        let serve = format!(
            "exec $(git --exec-path)/git-daemon --listen=127.0.0.1 --port={port} --export-all \
             --enable=receive-pack --base-path=\"$OUT/..\""
        );
        let mut daemon = by_daemon.then(|| {
            repo.command(&serve)
                .stderr(Stdio::null())
                .spawn()
                .expect("git daemon")
        });
        let clones: Vec<Repo> = (0..count)
            .map(|n| repo.cloned(&format!("host{n}")))
            .collect();
        for clone in clones.iter().filter(|_| by_daemon) {
            clone.git(&format!(
                "remote set-url origin git://127.0.0.1:{port}/remote.git"
            ));
            until("the daemon", || clone.sh("git fetch").code == Some(0));
        }
        let began = Instant::now();
        let start = |(n, clone): (usize, &Repo)| {
            clone.spawn(&format!(
                "env HOST={n} ralphloop start-task --agent-cmd worker iterations:unlimited \
                 --shared --lease 20s"
            ))
        };
        let mut runs: Vec<Running> = clones.iter().enumerate().map(start).collect();
        if is_rough {
            for n in [count - 1, count - 2] {
                until("some work", || {
                    repo.noted("launches").lines().count() > 20
                        && repo.out.join(format!("busy-{n}")).exists()
                });
                runs.remove(n).send(Signal::KILL);
            }
            repo.sh("mv ../remote.git ../away").ok();
            std::thread::sleep(Duration::from_secs(5));
            repo.sh("mv ../away ../remote.git").ok();
        }
        while !runs.iter_mut().all(Running::has_ended) {
            std::thread::sleep(Duration::from_millis(100));
        }
        let (seconds, remote) = (began.elapsed().as_secs_f64(), repo.at("../remote.git"));
        daemon
            .iter_mut()
            .for_each(|daemon| drop((daemon.kill(), daemon.wait())));
        runs.into_iter()
            .for_each(|running| drop(running.finish().ok()));
        let landed: Vec<String> = remote.landed().split(' ').map(String::from).collect();
        let place = |n: usize| {
            landed
                .iter()
                .position(|id| *id == format!("T{n}"))
                .expect("every task landed")
        };
        assert!(
            landed.len() == 100 && (20..100).all(|n| place(n - 20) < place(n)),
            "each task lands once, after its dependency"
        );
        assert_eq!(
            remote.git("rev-list --merges main") + &remote.git("for-each-ref refs/ralph/claims"),
            "",
            "a linear history, and no claim left"
        );
        let each = |name: &str| repo.noted(name).lines().count() as f64 / 100.0;
        let how = format!(
            "{}{}",
            if by_daemon { "git daemon" } else { "path" },
            if is_rough {
                "; two hosts killed, away for 5 s"
            } else {
                ""
            }
        );
        println!(
            "| {count} | {how} | {seconds:.0} | {:.1} | {:.1} | {:.2} |",
            each("pushes"),
            each("gates"),
            each("launches")
        );
    }
}
