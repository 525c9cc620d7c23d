//! Finds tasks that would waste a worker's run, before the run is spent.

use std::collections::BTreeSet;
use std::path::Path;

use foldhash::{HashMap, HashSet};
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use super::lint_commands::Commands;
use super::task::Listed;
use super::{Board, Status, Task};
use crate::config::Checks;
use crate::util::error::Result;
use crate::util::text;

const MOST_CRITERIA: usize = 12;
const MOST_FILES: usize = 12;
const MOST_BYTES: usize = 8000;

const SHARED_FILE: &str = "shared-file";

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub code: &'static str,
    pub task: String,
    pub reason: String,
    pub remedy: String,
}

impl Finding {
    /// One job takes tasks one after the other, whatever files they share.
    pub fn matters(&self, jobs: u32) -> bool {
        self.code != SHARED_FILE || jobs > 1
    }

    pub fn describe(&self) -> String {
        format!(
            "{} [{}] {}\n  {}",
            text::line(&self.task),
            self.code,
            text::line(&self.reason),
            text::line(&self.remedy)
        )
    }
}

/// Whether the task is held only by tasks that are done.
pub fn is_stale(board: &Board, task: &Task) -> bool {
    let holds = task.list("blocked_by");
    !holds.is_empty()
        && holds
            .iter()
            .all(|id| board.status_of(id) == Some(&Status::Done))
}

/// Frees the tasks that are held only by finished ones, and names them.
pub fn fix(board: &mut Board) -> Result<Vec<String>> {
    let mut freed = Vec::new();
    for at in board
        .unfinished()
        .filter(|at| board.rows()[*at].held)
        .collect::<Vec<usize>>()
    {
        let task = board.task(at)?;
        if is_stale(board, &task) {
            freed.push(board.unblock(&task.id())?.id());
        }
    }

    Ok(freed)
}

pub fn lint(board: &Board, root: &Path, checks: &Checks) -> Result<Vec<Finding>> {
    let tasks: Vec<(usize, Task)> = board
        .unfinished()
        .map(|at| Ok((at, board.task(at)?)))
        .collect::<Result<_>>()?;
    let missing = missing_docs(&tasks, root);

    let mut commands = Commands::new(root, checks, &tasks);
    let mut findings: Vec<(usize, Finding)> = Vec::new();
    for (at, task) in &tasks {
        let found = alone(board, task, &mut commands, &missing);
        findings.extend(found.into_iter().map(|finding| (*at, finding)));
    }

    findings.extend(duplicates(&tasks));
    findings.extend(shared_files(board, &tasks));
    findings.sort_by_key(|(at, _)| *at);
    Ok(findings.into_iter().map(|(_, finding)| finding).collect())
}

/// The docs that do not exist, and that no task will write.
fn missing_docs(tasks: &[(usize, Task)], root: &Path) -> HashSet<String> {
    let listed = |field: &str| -> HashSet<String> {
        let lists = tasks.iter().map(|(_, task)| task.list(field));
        lists.flatten().collect()
    };
    let planned = Listed::of(listed("files"));

    let mut docs = listed("docs");
    docs.retain(|doc| {
        let path = doc.split('#').next().unwrap_or(doc).trim();
        let fixed_part = match path.split_once(['*', '?']) {
            Some((stem, _)) => stem.rsplit_once('/').unwrap_or_default().0,
            None => path,
        };
        !(path.contains("://") || root.join(fixed_part).exists() || planned.covers(path))
    });
    docs
}

fn alone(
    board: &Board,
    task: &Task,
    commands: &mut Commands<'_>,
    missing_docs: &HashSet<String>,
) -> Vec<Finding> {
    let id = text::quoted(&task.id());
    let mut findings = Vec::new();
    let mut add = |code: &'static str, reason: String, remedy: String| {
        findings.push(Finding {
            code,
            task: task.id(),
            reason,
            remedy,
        });
    };

    let criteria = task.list("acceptance_criteria");
    if criteria.is_empty() {
        let remedy =
            format!("workboard edit append {id} acceptance_criteria \"what can be observed\"");
        add("no-criteria", "nothing says when it is done".into(), remedy);
    }

    for (code, reason, remedy) in commands.faults_of(task) {
        add(code, reason, remedy);
    }

    for doc in task
        .list("docs")
        .iter()
        .filter(|doc| missing_docs.contains(*doc))
    {
        let remedy = format!(
            "write it, or: workboard edit remove {id} docs {}",
            text::quoted(doc)
        );
        add(
            "missing-doc",
            format!("{doc} does not exist, and no task lists it under `files`"),
            remedy,
        );
    }

    let sizes = [
        (criteria.len(), MOST_CRITERIA, "criteria"),
        (task.list("files").len(), MOST_FILES, "files"),
        (task.describe().len(), MOST_BYTES, "bytes of text"),
    ];
    if let Some((size, most, what)) = sizes.into_iter().find(|(size, most, _)| size > most) {
        let reason = format!("{size} {what} are more than the {most} that suit one context");
        add(
            "too-big",
            reason,
            format!("workboard edit split {id} --from pieces.json"),
        );
    }

    if is_stale(board, task) {
        let reason = format!(
            "`blocked_by` names only finished tasks: {}",
            text::join_limited(task.list("blocked_by"), 5)
        );
        add("stale-blocker", reason, "workboard lint --fix".into());
    }
    findings
}

fn words(text: &str) -> BTreeSet<String> {
    let words = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase);
    let telling = words.filter(|word| {
        !["a", "an", "the", "to", "of", "for", "and", "in"].contains(&word.as_str())
    });
    telling
        .map(|word| {
            if word.len() > 3 {
                word.trim_end_matches('s').to_owned()
            } else {
                word
            }
        })
        .collect()
}

/// Titles that have the same words, or the same but for one added to three or more.
fn duplicates(tasks: &[(usize, Task)]) -> Vec<(usize, Finding)> {
    let mut whole = HashMap::<_, &Task>::default();
    let mut shortened = HashMap::<_, &Task>::default();
    let mut findings = Vec::new();
    for (at, task) in tasks {
        // A set of words is known by the sum of their hashes, so leaving one out is a subtraction.
        let hash = |word: &String| u128::from(xxh3_64(word.as_bytes()));
        let hashes: Vec<u128> = words(&task.title()).iter().map(hash).collect();
        let title: u128 = hashes.iter().sum();

        let shorter: Vec<u128> = match hashes.len() {
            4..40 => hashes.iter().map(|word| title - word).collect(),
            _ => Vec::new(),
        };
        let twin = whole
            .get(&title)
            .or_else(|| shortened.get(&title))
            .or_else(|| shorter.iter().find_map(|t| whole.get(t)));
        if let Some(twin) = twin
            && !hashes.is_empty()
        {
            let reason = format!(
                "its title is nearly that of {}: {}",
                twin.id(),
                text::fit(&twin.title(), 60)
            );
            let remedy = format!(
                "say how they differ, or: workboard edit delete {}",
                text::quoted(&task.id())
            );
            findings.push((
                *at,
                Finding {
                    code: "duplicate",
                    task: task.id(),
                    reason,
                    remedy,
                },
            ));
        }

        shortened.extend(shorter.into_iter().map(|title| (title, task)));
        whole.entry(title).or_insert(task);
    }
    findings
}

/// Two tasks that list one file while neither waits for the other. Sharing a folder is ordinary,
/// and passes.
fn shared_files(board: &Board, tasks: &[(usize, Task)]) -> Vec<(usize, Finding)> {
    let order = board.order(|_| true);
    let by_place: HashMap<usize, &Task> = tasks.iter().map(|(at, task)| (*at, task)).collect();
    let mut latest = HashMap::<String, usize>::default();
    let mut pairs = Vec::new();
    let mut shared = Vec::new();

    // In order of work, each user of a file need only wait for the one before it.
    for (place, at) in order.iter().enumerate() {
        let mut seen = HashSet::from_iter(board.dependencies(*at).chain([*at]));
        for file in single_files(by_place[at]) {
            if let Some(earlier) = latest.insert(file.clone(), place)
                && seen.insert(order[earlier])
            {
                pairs.push((place, earlier));
                shared.push((*at, order[earlier], file));
            }
        }
    }

    let finding = |(at, other, file): (usize, usize, String)| {
        let task = board.rows()[at].id.clone();
        let other = text::quoted(&board.rows()[other].id);
        let id = text::quoted(&task);
        let finding = Finding {
            code: SHARED_FILE,
            reason: format!("it can run together with {other}, and both list {file}"),
            remedy: format!("if order matters: workboard edit append {id} depends_on {other}"),
            task,
        };
        (at, finding)
    };
    let unordered = shared.into_iter().zip(board.waits_for(&order, &pairs));
    unordered
        .filter(|(_, waits)| !waits)
        .map(|(shared, _)| finding(shared))
        .collect()
}

fn single_files(task: &Task) -> impl Iterator<Item = String> {
    let is_file = |file: &String| {
        let looks_like_one = Path::new(file).extension().is_some() || !file.contains('/');
        looks_like_one && !file.ends_with('/')
    };
    let files = task.list("files").into_iter().filter(is_file);
    files.map(|file| file.trim_start_matches("./").to_owned())
}
