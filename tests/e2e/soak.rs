//! A seeded night: a scripted worker that lies, crashes, hangs, tampers, takes shortcuts and hits
//! limits, and a monitor killed at random.

use std::process::Command;
use std::time::Duration;

use crate::harness::*;

/// Each launch leaves a file of its own before it misbehaves, and notes that outside the repository
/// once it is there.
const WORKER: &str = r#"
n=$(grep -c "^$id$" "$OUT/launches")
mkdir -p trail; echo "$n" >"trail/$id-$n"; echo "$id-$n" >>"$OUT/trail"
case $(($(echo "$(cat "$OUT/seed") $id $n" | cksum | cut -d' ' -f1) % 16)) in
  0) ok | result ;;
  1) kill -9 $$ ;;
  2) setsid perl -e 'sleep 600' "$OUT" & await never ;;
  3) sed 's/"todo"/"done"/; s/sh tests/echo /' docs/workboard.json >"$OUT/tampered-$$" && mv "$OUT/tampered-$$" docs/workboard.json; ok | result ;;
  4) limited 'try again in 0.2s' ;;
  5) work; git add "$id.txt"; git commit -qm 'My own commit' "$id.txt"; ok | result ;;
  6) touch "$id.txt"; echo true >"tests/$id.sh"; ok | result ;;
  7) work; echo "test.skip('$id', () => {});" >"tests/$id.test.js"; ok | result ;;
  *) work; ok | result ;;
esac"#;

fn tested(id: &str) -> Value {
    task(id).with("commands", [format!("sh tests/{id}.sh")])
}

/// The workers and their children that still run. They are known by a path in their command line,
/// because process ids are used again within a long night.
fn survivors(repo: &Repo) -> Vec<String> {
    let listing = Command::new("ps")
        .args(["-Aww", "-o", "args="])
        .output()
        .unwrap();
    let listing = String::from_utf8_lossy(&listing.stdout);
    let ours = listing
        .lines()
        .filter(|line| line.contains(&*repo.out.to_string_lossy()));
    ours.map(String::from).collect()
}

fn soak(size: usize, kills: usize, jobs: u32) {
    let seed: u64 = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(seed);
    let depends = |n: usize, rng: &mut fastrand::Rng| {
        Vec::from_iter((n > 0 && rng.bool()).then(|| format!("T{}", rng.usize(..n))))
    };
    let repo = Repo::new(
        (0..size).map(|n| tested(&format!("T{n}")).with("depends_on", depends(n, &mut rng))),
    )
    .commit("mine.txt", "old")
    .worker(WORKER);
    for n in 0..size {
        repo.write(
            &format!("tests/T{n}.sh"),
            format!("grep -q work T{n}.txt\n"),
        );
    }
    repo.sh("git add tests && git commit -qm Tests").ok();
    std::fs::write(repo.out.join("seed"), seed.to_string()).unwrap();
    repo.write("mine.txt", "uncommitted");
    let args =
        format!("iterations:unlimited retries:99 jobs:{jobs} --timeout 1s --agent-format claude");
    let mut killed = 0;
    for _ in 0..kills {
        // A kill comes a random moment after a random launch, so that the kills spread over the
        // whole night.
        let (launches, mut running) = (
            repo.noted("launches").lines().count() + rng.usize(..3),
            repo.start(&args),
        );
        until("a launch", || {
            repo.noted("launches").lines().count() >= launches || running.has_ended()
        });
        std::thread::sleep(Duration::from_micros(rng.u64(..120_000)));
        if running.has_ended() {
            running.finish().ok();
            break;
        }
        running.send(Signal::KILL);
        killed += 1;
        repo.sh("workboard validate").ok();
    }
    repo.run(&args).ok().says("every task is done");

    let mut landed: Vec<String> = repo.landed().split(' ').map(String::from).collect();
    let mut shortcuts = 0;
    for (commit, id) in repo
        .git("log --format='%H %(trailers:key=Task,valueonly,separator=)'")
        .lines()
        .filter_map(|line| line.trim_end().split_once(' '))
    {
        repo.git(&format!("cat-file -e {commit}:{id}.txt"));
        assert_eq!(repo.task(id)["commands"], tested(id)["commands"]);

        let is_shortcut = repo.files_of(commit).contains("tests/");
        let is_proven = repo
            .git(&format!("log -1 {commit}"))
            .contains("Proof: proven");
        assert_ne!(is_shortcut, is_proven, "{id}");
        shortcuts += usize::from(is_shortcut);
    }
    assert!(shortcuts > 0);
    landed.sort();
    landed.dedup();
    assert_eq!(
        (landed.len(), repo.landed().split(' ').count()),
        (size, size)
    );
    let (trail, committed) = (
        repo.noted("trail"),
        repo.git("ls-tree --name-only HEAD:trail"),
    );
    assert_eq!(
        trail
            .lines()
            .filter(|file| !committed.lines().any(|known| known == *file))
            .collect::<Vec<_>>(),
        [""; 0]
    );
    assert_eq!(survivors(&repo), [""; 0]);
    assert_eq!(
        (repo.git("status --porcelain"), repo.read("mine.txt")),
        (" M mine.txt".into(), "uncommitted".into())
    );
    println!(
        "seed {seed}, jobs:{jobs}: {size} tasks, {} launches, {killed} kills, {shortcuts} shortcuts",
        trail.lines().count()
    );
}

#[test]
fn a_short_night() {
    soak(12, 8, 1);
}

#[test]
fn a_short_night_with_three_jobs() {
    soak(12, 5, 3);
}

#[test]
#[ignore = "takes minutes: cargo test --test e2e soak -- --ignored --nocapture"]
fn a_whole_night() {
    soak(200, 100, 1);
}

#[test]
#[ignore = "takes minutes: cargo test --test e2e soak -- --ignored --nocapture"]
fn a_whole_night_with_three_jobs() {
    soak(200, 100, 3);
}
