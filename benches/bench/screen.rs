//! What `ralphloop ui` costs beside a large board and a worker that has said much.

use std::time::{Duration, Instant};

use crate::board::realistic;
use crate::harness::*;

const IDLE: Duration = Duration::from_secs(20);

pub fn screen() {
    let said = json!({"type": "assistant", "message": {"content": [
        {"type": "text", "text": "The parser is next. ".repeat(40)}
    ]}});
    let worker = format!("yes '{said}' | head -19000; touch \"$OUT/said\"; await go; work; ok");
    let repo = Repo::new(realistic(10_000, false)).worker(&worker);
    let run = repo.start("--agent-format claude iterations:1 --timeout 10m");
    until("the worker's words", || repo.out.join("said").exists());

    let began = Instant::now();
    let mut screen = Terminal::open(&repo, "exec ralphloop ui");
    screen.displays("The parser is next");
    let opened = began.elapsed().as_millis();

    let process = screen.child.id();
    std::thread::sleep(Duration::from_secs(1));
    let before = busy_seconds(process);
    std::thread::sleep(IDLE);
    let idle = 100.0 * (busy_seconds(process) - before) / IDLE.as_secs_f64();
    screen.types("t");
    std::thread::sleep(Duration::from_secs(2));
    let peak = peak_megabytes(process);

    let transcript = repo.state_file("transcripts/1-1-worker.log");
    let megabytes = transcript.metadata().unwrap().len() as f64 / 1e6;
    println!(
        "| Board and transcript | Opens in | Peak memory | Idle |\n|---|---|---|---|\n\
         | 10,000 tasks, {megabytes:.0} MB | {opened} ms | {peak:.0} MB | {idle:.1}% of a core |"
    );

    screen.types("q").exits(0);
    repo.signal("go");
    run.finish();
}

fn busy_seconds(process: u32) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{process}/task")).unwrap();
    let nanoseconds = threads.map(|thread| {
        let counts = std::fs::read_to_string(thread.unwrap().path().join("schedstat")).unwrap();
        first_number(&counts)
    });
    nanoseconds.sum::<f64>() / 1e9
}

fn peak_megabytes(process: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    first_number(status.split_once("VmHWM:").unwrap().1) / 1000.0
}

fn first_number(text: &str) -> f64 {
    text.split_whitespace().next().unwrap().parse().unwrap()
}
