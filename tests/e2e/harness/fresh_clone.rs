//! The product's first promise, as an invariant of every test: a commit that landed with no
//! doubt and no skipped command passes its checks in a fresh clone. It is checked
//! when the test ends.

use std::fs;
use std::path::{Path, PathBuf};

use super::{BOARD, Value, shell};

pub fn check_all(scratch: &Path) {
    for repository in folders_in(scratch) {
        let records = believed_records(&repository);
        if records.is_empty() {
            continue;
        }

        let clone = tempfile::tempdir_in(scratch).unwrap();
        let source = repository.display();
        run(
            scratch,
            clone.path(),
            &format!("git clone -q --no-checkout '{source}' ."),
        );
        for record in records {
            check(scratch, clone.path(), &record);
        }
    }
}

fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.is_dir()).collect()
}

fn believed_records(repository: &Path) -> Vec<Value> {
    let mut records = Vec::new();
    for state in folders_in(&repository.join(".git/ralphloop/main")) {
        let journal = fs::read_to_string(state.join("journal.jsonl")).unwrap_or_default();
        for line in journal
            .lines()
            .filter(|line| line.contains(r#""event":"cycle""#))
        {
            let Ok(entry) = serde_json::from_str::<Value>(line) else {
                continue;
            };
            let record = &entry["record"];
            let is_believed = record["grade"] == "proven" || record["grade"] == "green";
            let mut checks = record["checks"].as_array().into_iter().flatten();
            if record["commit"].is_string()
                && is_believed
                && checks.all(|check| check["result"] == "pass")
            {
                records.push(record.clone());
            }
        }
    }
    records
}

fn check(scratch: &Path, clone: &Path, record: &Value) {
    let commit = record["commit"].as_str().unwrap();
    // A journal that a test brought as a fixture speaks of another repository's commits.
    let mut exists = shell(scratch, clone, &format!("git cat-file -e {commit}"));
    if !exists.output().unwrap().status.success() {
        return;
    }

    let checkout = format!(
        "git checkout -q --force {commit} && git clean -qffdx && if [ -f .gitmodules ]; then git \
         submodule -q update --init --recursive; fi && git show --format= --name-only"
    );
    let changed = run(scratch, clone, &checkout);
    let root = changed.lines().find_map(|path| path.strip_suffix(BOARD));

    let id = record["task"].as_str().unwrap_or_default();
    for check in record["checks"].as_array().unwrap() {
        let line = format!(
            "export RALPH_TASK_ID='{id}'\n{}",
            check["command"].as_str().unwrap()
        );
        run(scratch, &clone.join(root.unwrap_or_default()), &line);
    }
}

fn run(scratch: &Path, folder: &Path, line: &str) -> String {
    // Through a file, since a check may leave a child that would hold a pipe open.
    let log = tempfile::NamedTempFile::new_in(scratch).unwrap();
    let mut command = shell(scratch, folder, line);
    command.stdin(std::process::Stdio::null());
    command
        .stdout(log.reopen().unwrap())
        .stderr(log.reopen().unwrap());

    let status = command.status().unwrap();
    let output = String::from_utf8_lossy(&fs::read(log.path()).unwrap()).into_owned();
    assert!(
        status.success(),
        "in a fresh clone of what landed, this fails:\n{line}\n{output}"
    );
    output
}
