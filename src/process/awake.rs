//! Keeps the machine from going to sleep, which no agent does during a gate or a wait.

use std::path::Path;
use std::time::{Duration, Instant};

use super::background::Background;
use super::{Process, find};

/// The program that holds the lock prints a line, and then lasts as long as our pipe to it.
const HOLDER: [&str; 3] = ["/bin/sh", "-c", "echo held; read -r _"];
const TIME_TO_REFUSE: Duration = Duration::from_secs(1);

/// The machine stays awake until the result is dropped, or we are killed. `None` if it cannot.
pub fn hold() -> Option<Background> {
    let pid = std::process::id().to_string();
    let ways = [
        vec!["caffeinate", "-i", "-w", &pid],
        vec![
            "systemd-inhibit",
            "--what=sleep",
            "--who=ralphloop",
            "--why=Agents are at work",
        ],
    ];
    let way = ways
        .into_iter()
        .find(|argv| find(argv[0], Path::new("/")).is_some())?;
    let argv: Vec<String> = way.into_iter().chain(HOLDER).map(String::from).collect();

    let holder = Background::start(move |watcher| {
        let mut process = Process::new(&argv, Path::new("/"));
        process.is_dialogue = true;
        process.run(watcher)
    });
    let began = Instant::now();
    while holder.ending().is_none()
        && holder.output().trim() != "held"
        && began.elapsed() < TIME_TO_REFUSE
    {
        std::thread::sleep(Duration::from_millis(2));
    }
    holder.ending().is_none().then_some(holder)
}
