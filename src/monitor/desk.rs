//! Desks: the git worktrees in which parallel and shared jobs work, outside the person's tree.
//!
//! A desk is reused, so that builds stay warm. Between tasks it holds no work: what is unfinished goes to a branch.

use std::path::PathBuf;

use super::holding::Holding;
use super::queue::Tip;
use super::run::Run;
use super::workspace::{Workspace, is_lockfile};
use super::{gate, lock, park};
use crate::board::store::Store;
use crate::board::{Board, Status, merge};
use crate::checks;
use crate::config::Checks;
use crate::git::Git;
use crate::git::tree::Paths;
use crate::state::StateFolder;
use crate::ui::console;
use crate::util::error::{Error, IoContext, Result};
use crate::util::{clock, files, text};

/// Where the desks of a work tree and its state folder are, each under its slot's number.
pub fn folder_of(home: &Git, own: &StateFolder) -> PathBuf {
    let state = std::env::var_os("XDG_STATE_HOME")
        .map(PathBuf::from)
        .filter(|state| state.is_absolute());
    let state = state
        .or(files::home().map(|home| home.join(".local/state")))
        .unwrap_or_else(std::env::temp_dir);
    let key = xxhash_rust::xxh3::xxh3_64(own.path.as_os_str().as_encoded_bytes()) as u32;
    state
        .join("ralphloop/desks")
        .join(format!("{}-{key:08x}", files::name_of(&home.top)))
}

fn folder(run: &Run) -> PathBuf {
    folder_of(&run.home.git, &run.home.state)
}

/// The desk of a slot, if it has one.
pub fn existing(run: &Run, slot: u32) -> Result<Option<Workspace>> {
    let Ok(top) = folder(run).join(slot.to_string()).canonicalize() else {
        return Ok(None);
    };
    let is_ours = Git::find(&top).is_ok_and(|git| {
        git.top == top && git.common == run.home.git.common && !git.dir.join("locked").exists()
    });
    let board = run.home.board.as_ref().ok_or_else(|| {
        Error::new("parallel jobs need the board to be inside the repository")
            .hint("move it to docs/workboard.json")
    })?;
    is_ours
        .then(|| {
            Workspace::open(
                slot,
                Store {
                    path: top.join(board),
                },
                &run.settings,
            )
        })
        .transpose()
}

pub fn open(run: &Run, slot: u32, commit: &str) -> Result<Workspace> {
    if let Some(desk) = existing(run, slot)? {
        return Ok(desk);
    }
    let top = folder(run).join(slot.to_string());
    if top.exists() {
        // It was cut off half made, or belongs to a repository that is gone. Whatever it holds is not ours to delete.
        std::fs::rename(
            &top,
            top.with_extension(format!("old-{}", clock::now().as_millisecond())),
        )
        .to("move", &top)?;
    }
    std::fs::create_dir_all(folder(run)).to("make", folder(run))?;
    let _one_at_a_time = lock(&run.landing);
    run.home.git.run(&[
        "worktree",
        "add",
        "--quiet",
        "--force",
        "--force",
        "--detach",
        &top.to_string_lossy(),
        commit,
    ])?;
    existing(run, slot)?.ok_or_else(|| {
        Error::new(format!("git made no worktree at {}", top.display()))
            .hint("run `git worktree prune`")
    })
}

/// Makes a desk ready for a task that has just been claimed.
pub fn prepare(run: &Run, desk: &Workspace, holding: &mut Holding, tip: &Tip) -> Result<()> {
    let now = desk.snapshot()?;
    let strays: Paths = now
        .files
        .keys()
        .filter(|path| !desk.is_ours(path))
        .cloned()
        .collect();
    if !strays.is_empty() {
        let rescue = Holding {
            task: Some(format!("rescued-{}", desk.slot)),
            paths: strays,
            base: now.head.clone(),
            ..Holding::default()
        };
        park::save(
            desk,
            &rescue,
            "These changes were found in a worktree between tasks.",
        )?;
        desk.git.withdraw(&rescue.paths, &now)?;
        console::say(&format!(
            "changes found in {} are on the branch ralph/{}",
            desk.git.top.display(),
            rescue.id()
        ));
    }
    check_out(desk, &tip.commit)?;
    holding.base = Some(tip.commit.clone());
    show(desk, &as_seen(run, &tip.board, holding.id())?, None)?;
    for name in &run.settings.config.copy {
        let (from, to) = (
            run.home.store.root().join(name),
            desk.store.root().join(name),
        );
        if from.exists() {
            copy(&from, &to).to("copy", &from)?;
        }
    }
    if !run.settings.config.copy.is_empty() {
        let mut now = desk.snapshot()?;
        desk.disown(
            &now.files
                .keys()
                .filter(|path| !desk.is_ours(path))
                .cloned()
                .collect(),
            &mut now,
        )?;
    }
    set_up(run, desk)
}

/// Safe only when the desk's work is in a commit that a ref or the journal names.
fn check_out(desk: &Workspace, commit: &str) -> Result<()> {
    desk.git
        .run(&["checkout", "--quiet", "--force", "--detach", commit])
        .map(drop)
}

fn copy(from: &std::path::Path, to: &std::path::Path) -> std::io::Result<()> {
    if from.is_dir() {
        return files::entries(from)
            .iter()
            .try_for_each(|entry| copy(entry, &to.join(entry.file_name().unwrap_or_default())));
    }
    std::fs::create_dir_all(files::folder_of(to))?;
    std::fs::copy(from, to).map(drop)
}

/// Runs `setup` in a new desk, and again whenever it or a lockfile has changed.
pub fn set_up(run: &Run, desk: &Workspace) -> Result<()> {
    let Some(command) = &run.settings.config.setup else {
        return Ok(());
    };
    let lockfiles = files::entries(desk.store.root())
        .into_iter()
        .filter_map(|path| desk.git.name(&path))
        .filter(|name| is_lockfile(name));
    let mark = lockfiles.fold(command.clone(), |mark, name| {
        mark + &desk.git.fingerprint(&name)
    });
    let marker = desk.git.dir.join("ralphloop-setup");
    if std::fs::read_to_string(&marker).is_ok_and(|last| last == mark) {
        return Ok(());
    }
    let planned = checks::plan(
        &[],
        &Checks {
            always: vec![command.clone()],
            ..Checks::default()
        },
    );
    match gate::check_aside(desk, planned, &run.settings.config.checks)? {
        Some((reason, output)) => Err(Error::new(format!(
            "the setup of a worktree failed: {reason}: {}",
            text::tail(&output, 600)
        ))
        .hint("mend `setup` or `copy` in ralphloop.toml")),
        None => std::fs::write(&marker, mark).to("write", &marker),
    }
}

/// The board as a desk is to see and commit it: with its own task in progress, and no sign of other jobs' claims.
fn as_seen(run: &Run, latest: &Board, own: &str) -> Result<Board> {
    let mut board = latest.clone();
    let mut others: Vec<String> = run.history(|history| {
        history
            .shelved
            .keys()
            .cloned()
            .chain(history.holdings.values().map(|h| h.id().to_owned()))
            .collect()
    });
    others.retain(|id| id != own && latest.status_of(id) == Some(&Status::InProgress));
    others
        .iter()
        .try_for_each(|id| board.set_status(id, &Status::Todo).map(drop))?;
    if run.remote.is_some() && board.status_of(own) == Some(&Status::Todo) {
        board.set_status(own, &Status::InProgress)?;
    }
    Ok(board)
}

/// Writes a desk's board, and keeps `base`, the version that it grew from.
fn show(desk: &Workspace, base: &Board, edited: Option<&Board>) -> Result<()> {
    let board = edited.unwrap_or(base);
    files::write(&desk.store.path, board.text(), board.encoding)?;
    files::write(&desk.state.file("base.json"), base.text(), base.encoding)
}

pub fn base(desk: &Workspace) -> Result<Board> {
    Store {
        path: desk.state.file("base.json"),
    }
    .load()
}

/// Makes in `latest` the edits that were made at a desk.
pub fn carry_edits(desk: &Workspace, edited: &Board, latest: &mut Board) -> Result<()> {
    let outcome = merge::merge(&base(desk)?, latest, edited)?;
    outcome
        .conflicts
        .iter()
        .chain(&outcome.notes)
        .for_each(|line| console::say(&format!("  board: {}", text::line(line))));
    Ok(())
}

/// Moves a desk's work and board onto the tip. Conflicts are left as markers, and listed in the holding.
pub fn rebase(run: &Run, desk: &Workspace, holding: &mut Holding, tip: &Tip) -> Result<()> {
    let (git, edited) = (&desk.git, desk.store.load()?);
    let base = as_seen(run, &tip.board, holding.id())?;
    let mut board = base.clone();
    carry_edits(desk, &edited, &mut board)?;
    let head = git.resolve("HEAD");
    if head.as_ref() != Some(&tip.commit) {
        let from = holding.base.clone().unwrap_or_else(|| tip.commit.clone());
        let tree = git.tree_with(
            head.as_deref(),
            &holding.paths,
            desk.board
                .as_ref()
                .filter(|_| head != holding.base)
                .map(|board| (from.as_str(), board)),
        )?;
        let combined = git.combine(
            &tip.commit,
            &git.commit_tree(&tree, &[&from], "Work to land")?,
        )?;
        if !combined.conflicts.is_empty() {
            park::save(desk, holding, "It conflicts with work that landed first.")?;
            holding.saved = true;
        }
        // At every instant from here the desk's head and files hold the work, which is what recovery saves.
        check_out(
            desk,
            &git.commit_tree(&combined.tree, &[&tip.commit], "Work to land")?,
        )?;
        git.run(&["reset", "--quiet", &tip.commit])?;
        holding.paths = git
            .changed_between(Some(&tip.commit), &combined.tree)?
            .into_iter()
            .filter(|path| !desk.is_ours(path))
            .collect();
        (holding.conflicts, holding.base, holding.committed) = (
            combined.conflicts,
            Some(tip.commit.clone()),
            holding.committed && holding.paths.is_empty(),
        );
    }
    let _locked = desk.store.lock().ok();
    show(desk, &base, Some(&board))?;
    desk.state.freeze(&board)
}

/// Removes each desk that is clean and whose commit has landed.
pub fn clear_away(run: &Run, tip: &str) {
    for slot in files::entries(&folder(run))
        .iter()
        .filter_map(|path| files::name_of(path).parse().ok())
    {
        let Ok(Some(desk)) = existing(run, slot) else {
            continue;
        };
        let is_spare = desk.snapshot().is_ok_and(|now| {
            now.files.keys().all(|path| desk.is_ours(path))
                && now
                    .head
                    .is_some_and(|head| desk.git.is_ancestor(&head, tip))
        });
        // The force is for byproducts, which git cannot tell from work.
        if is_spare
            && run
                .home
                .git
                .run(&[
                    "worktree",
                    "remove",
                    "--force",
                    &desk.git.top.to_string_lossy(),
                ])
                .is_ok()
        {
            let _ = std::fs::remove_dir_all(files::folder_of(&desk.state.path));
        }
    }
    let _ = std::fs::remove_dir(folder(run));
}
