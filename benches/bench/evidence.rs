//! What it costs to try criteria and to open pages.

use crate::board::median;
use crate::harness::*;
use crate::monitor::seconds;

pub fn evidence() {
    println!("| Case | Measured |\n|---|---|");
    criteria();
    pages();
}

fn criteria() {
    let header = "import time, unittest\nfrom app import *\nclass Tests(unittest.TestCase):\n";
    let test = |n| {
        format!(
            "  def test_{n}(self): self.assertEqual(double({n}), {})\n",
            2 * n
        )
    };
    let task = task("A")
        .with("files", ["app.py"])
        .with("commands", ["python3 -m unittest"])
        .with("acceptance_criteria", vec!["It doubles"; 4]);
    let slow = "  def test_slow(self): self.assertIsNone(time.sleep(20))\n";
    let repo = Repo::new([task])
        .commit(".gitignore", "__pycache__\n")
        .commit("app.py", "def double(n): return n\n")
        .commit("test_old.py", &format!("{header}{slow}"))
        .with_tools("python3")
        .worker(
            r#"echo 'def double(n): return 2 * n' >app.py; cp "$OUT/test_new.py" .
               ok EVIDENCE: '1: test test_1' '2: test test_2' '3: test test_3' '4: test test_4'"#,
        );
    let tests: String = (1..=4).map(test).collect();
    repo.write("../out/test_new.py", format!("{header}{tests}"));

    let cycle = seconds(|| repo.run("").ok().says("proven, 4 of 4"));
    println!("| A cycle with four criteria, beside a suite of 20 s | {cycle:.1} s |");
}

fn pages() {
    let site = || {
        Repo::new([task("A")
            .with("files", ["index.html"])
            .with("commands", ["true"])])
        .commit("index.html", "<h1>Notes</h1>")
        .with_tools("python3 chromium")
        .worker(r#"echo '<p>New' >>index.html; ok EVIDENCE: '1: page /; see "New"'"#)
    };
    let serve = "app.serve = 'python3 -m http.server {port} --bind 127.0.0.1'";

    let added = |_| {
        let (plain, served) = (site(), site().config(serve));
        seconds(|| served.run("").ok().says("proven")) - seconds(|| plain.run("").ok())
    };
    let mut added: Vec<f64> = (0..5).map(added).collect();
    added.sort_by(f64::total_cmp);
    println!(
        "| What a `page` line adds to a task, on a static site | {:.1} s |",
        added[2]
    );

    let repo = site().config(serve);
    let look = median(|_| repo.command("exec workboard look /")) / 1000.0;
    println!("| One `workboard look` there | {look:.1} s |");
}
