//! Looking at a loop and steering it from any terminal. There is no socket: orders are lines in its
//! journal.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::branch_board::BranchBoard;
use super::event::{Checkpoint, Entry, Event, Order, Step};
use super::log::Journal;
use super::past::WaitingNote;
use super::state::StateFolder;
use crate::board::store::Store;
use crate::board::{Board, Change, Status, Task};
use crate::git::{CommitId, Git};
use crate::model::Slot;
use crate::model::identity::Identity;
use crate::model::record::{Record, Verdict};
use crate::model::stop::{Phase, State};
use crate::process::TICK;
use crate::util::error::{Error, IoContext, Result};
use crate::util::{clock, text};

/// Of the notes that wait for a worker, its prompt is sure to have room for this much.
const NOTE_BYTES: usize = 1000;

/// It holds a place in the journal.
const READ_CURSOR: &str = "report.cursor";

pub struct Control {
    pub store: Store,
    pub git: Git,
    pub state: StateFolder,
    pub journal: Journal,
}

impl Control {
    pub fn open(store: Store) -> Result<Self> {
        let git = Git::find(store.root())?;
        let state = StateFolder::of(&git, &store.path);
        Ok(Self {
            journal: Journal::open(&state)?,
            store,
            git,
            state,
        })
    }

    /// The same, or that of another work tree of the repository, if the loop is there.
    pub fn find(store: Store) -> Result<Self> {
        let git = Git::find(store.root())?;
        let board = store.path.strip_prefix(&git.top).ok();
        let claim = |git: &Git, store: &Store| {
            let state = StateFolder::of(git, &store.path);
            let written = state.journal().metadata().and_then(|file| file.modified());
            (written.is_ok() && state.is_locked(), written.ok())
        };
        let (is_running, written) = claim(&git, &store);

        let others = git.work_trees().into_iter().filter_map(|tree| {
            let path = tree.top.join(board?);
            let store = Store { path };
            Some((claim(&tree, &store), store))
        });
        match others.max_by_key(|(claim, _)| *claim) {
            Some(((true, _), other)) if !is_running => Self::open(other),
            Some(((_, Some(_)), other)) if written.is_none() => Self::open(other),
            _ => Self::open(store),
        }
    }

    /// The latest run's own branch, while that exists.
    pub fn branch(&self) -> Option<BranchBoard> {
        let branch = BranchBoard::current(&self.state)?;
        branch.tip(&self.git).ok()?.map(|_| branch)
    }

    /// The branches of earlier runs that still exist.
    pub fn earlier_branches(&self) -> Vec<BranchBoard> {
        let mut branches = BranchBoard::earlier(&self.state);
        branches.retain(|branch| matches!(branch.tip(&self.git), Ok(Some(_))));
        branches
    }

    /// The branch and board to review a task on: the latest run's, unless its work lies unmerged
    /// on an earlier run's.
    pub fn place_of(&self, id: &str) -> Result<(Option<BranchBoard>, Board)> {
        let latest = self.board()?;
        if latest.status_of(id) != Some(&Status::Done)
            && let Some(branch) = self.earlier_branch_with(id)?
            && let Ok(board) = branch.store.load()
        {
            return Ok((Some(branch), board));
        }
        Ok((self.branch(), latest))
    }

    /// The earlier run's branch on which a task's work lies unmerged.
    fn earlier_branch_with(&self, id: &str) -> Result<Option<BranchBoard>> {
        let earlier = self.earlier_branches();
        // Finding the commit reads the whole journal.
        if earlier.is_empty() {
            return Ok(None);
        }
        let Some(commit) = self.standing_commit(id)? else {
            return Ok(None);
        };

        let is_on = |tip: &str| self.git.is_ancestor(&commit, tip).unwrap_or(false);
        if is_on("HEAD") {
            return Ok(None);
        }
        Ok(earlier
            .into_iter()
            .find(|branch| is_on(&branch.full_name())))
    }

    /// The commit that a task last landed as, unless that was undone.
    fn standing_commit(&self, id: &str) -> Result<Option<CommitId>> {
        let mut commit = None;
        self.journal.replay(0, |event| match event {
            Event::Cycle { record, .. } if record.is_of(id) => {
                commit = record
                    .commit
                    .filter(|_| record.verdict == Verdict::Accepted);
            }
            Event::Undone { task, .. } | Event::Forget { task }
                if task.eq_ignore_ascii_case(id) =>
            {
                commit = None;
            }
            _ => {}
        })?;
        Ok(commit)
    }

    /// Where the board is, as the loop sees it.
    pub fn board_store(&self) -> Store {
        self.branch()
            .map_or(self.store.clone(), |branch| branch.store)
    }

    pub fn board(&self) -> Result<Board> {
        self.board_store().load()
    }

    /// The loop's phase now. `each` is shown the entries that are new.
    pub fn follow(&mut self, each: impl FnMut(&Entry)) -> Result<Phase> {
        // A loop takes its lock before its first line and keeps it past its last, so look on both
        // sides of reading.
        let was_alive = self.state.is_locked();
        self.journal.catch_up(each)?;
        Ok(self
            .journal
            .history
            .phase(was_alive || self.state.is_locked()))
    }

    pub fn phase(&mut self) -> Result<Phase> {
        self.follow(|_| {})
    }

    pub fn is_running(&mut self) -> Result<bool> {
        Ok(self.phase()?.is_live())
    }

    /// What each slot's worker did last.
    pub fn actions(&self) -> BTreeMap<Slot, String> {
        let bytes = std::fs::read(self.state.file("actions.json")).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// The cycles of the latest run, or those of one task in any run.
    pub fn records(&self, task: Option<&str>) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        match task {
            Some(id) => return Ok(self.records_with_identity(id)?.0),
            None => self
                .journal
                .cycles(self.journal.run_start, |record| records.push(record))?,
        }
        Ok(records)
    }

    /// The cycles of this very task, and not those of an earlier one with its id.
    pub fn records_of(&self, task: &Task) -> Result<Vec<Record>> {
        let (records, identity) = self.records_with_identity(&task.id())?;
        let is_own = identity.is_none_or(|identity| identity.could_be(&Identity::of(task)));
        Ok(if is_own { records } else { Vec::new() })
    }

    /// With what their task was last known to say.
    fn records_with_identity(&self, id: &str) -> Result<(Vec<Record>, Option<Identity>)> {
        let mut records = Vec::new();
        let mut latest = None;
        let is_it = |task: &str| task.eq_ignore_ascii_case(id);
        self.journal.replay(0, |event| match event {
            Event::Cycle { record, .. } if record.is_of(id) => records.push(*record),
            Event::Forget { task } if is_it(&task) => records.clear(),
            Event::Identify { task, identity } if is_it(&task) => latest = Some(identity),
            Event::Step(step) if is_it(step.work.id()) => {
                latest = step.task.as_ref().map(Identity::of)
            }
            _ => {}
        })?;
        Ok((records, latest))
    }

    pub fn order(&mut self, order: Order, task: Option<String>) -> Result<&'static str> {
        if !self.is_running()? {
            return Err(no_loop(None));
        }
        let was_paused = self.journal.history.run.paused;
        self.journal.append(Event::Control { order, task })?;

        Ok(match order {
            Order::Pause => "it pauses after this cycle; `ralphloop resume` goes on",
            Order::Resume if was_paused => "it resumes",
            Order::Resume => "it was not paused",
            Order::Stop => "it stops after this cycle; `ralphloop stop --now` does not wait",
            Order::StopNow => "it is stopping now; unfinished work is kept",
            Order::Retry => "it tries again",
            Order::Accept => "it checks the work as it is",
            Order::Skip => "it parks the task, unless that is being pushed already",
        })
    }

    pub fn say(&mut self, words: &str, task: Option<&str>) -> Result<String> {
        self.note(words, task, false)
    }

    pub fn say_always(&mut self, words: &str) -> Result<String> {
        let text = require_words(words)?.to_owned();
        self.journal.append(Event::Note {
            task: None,
            text,
            now: false,
            always: true,
        })?;
        let number = self.journal.history.past.lasting_notes.len();
        Ok(format!(
            "noted for every worker, until `ralphloop notes --withdraw {number}`{}",
            self.warning_of_room("")
        ))
    }

    fn warning_of_room(&self, id: &str) -> &'static str {
        let waiting = self.journal.history.past.handoff(id).notes;
        if waiting.iter().map(|note| note.len() + 3).sum::<usize>() <= NOTE_BYTES {
            return "";
        }
        "; warning: a prompt may have room for only the last 1,000 bytes of its notes, so put more in a doc"
    }

    /// Says something to a running worker, or else to the next.
    pub fn say_now(&mut self, words: &str, task: Option<&str>) -> Result<String> {
        let is_running = self.is_running()?;
        let is_meant = |open: &&Checkpoint| {
            is_running && open.step == Step::Worker && task.is_none_or(|id| open.record.is_of(id))
        };
        let open = self.journal.history.open.values();
        let workers: Vec<Checkpoint> = open.filter(is_meant).cloned().collect();

        match &workers[..] {
            [] => Ok(format!(
                "no worker is running, so it is {}",
                self.say(words, task)?
            )),
            [worker] if !worker.can_be_reached => {
                let noted = self.say(words, task)?;
                Ok(format!(
                    "this agent cannot be reached as it works, so it is {noted}"
                ))
            }
            [worker] => {
                self.note(words, worker.work.task.as_deref(), true)?;
                Ok("the worker is interrupted with it, and goes on in its session".to_owned())
            }
            _ => {
                let tasks = workers.iter().map(|worker| worker.work.id());
                let cause = format!(
                    "several workers are running: {}",
                    text::join_limited(tasks, 8)
                );
                Err(Error::usage(cause).hint("name one with `--task ID`"))
            }
        }
    }

    fn note(&mut self, words: &str, task: Option<&str>, now: bool) -> Result<String> {
        let words = require_words(words)?;
        let task = task.map(|id| self.board()?.get(id)).transpose()?;
        if let Some(task) = &task {
            self.identify(task)?;
        }

        let id = task.as_ref().map(Task::id);
        let question = self.journal.history.run.question.as_ref();
        let chosen = question.and_then(|question| question.chosen(id.as_deref(), words).cloned());
        self.journal.append(Event::Note {
            task: id.clone(),
            text: words.to_owned(),
            now,
            always: false,
        })?;
        if let Some(choice) = chosen {
            return Ok(format!("answered: {choice}"));
        }

        let reply = match &id {
            Some(id) => format!("noted for every worker on {}", text::line(id)),
            None => "noted for the next worker".to_owned(),
        };
        Ok(reply + self.warning_of_room(&id.unwrap_or_default()))
    }

    /// The notes that wait for a worker, numbered from 1.
    pub fn list_notes(&self) -> String {
        let notes = self.journal.history.past.notes();
        if notes.is_empty() {
            return "no note is waiting".to_owned();
        }

        let line = |(note, number): (&WaitingNote, usize)| {
            let workers = if note.always {
                "every worker"
            } else {
                "the next worker"
            };
            let whom = note.task.as_deref().unwrap_or(workers);
            text::line(&format!("{number}. for {whom}: {}", note.text))
        };
        let lines: Vec<String> = notes.iter().zip(1..).map(line).collect();
        lines.join("\n")
    }

    pub fn withdraw_note(&mut self, number: usize) -> Result<String> {
        let notes = self.journal.history.past.notes();
        let Some(WaitingNote { task, text, .. }) = notes.into_iter().nth(number.wrapping_sub(1))
        else {
            return Err(Error::usage(format!("there is no note {number}"))
                .hint("`ralphloop notes` lists them"));
        };
        let done = format!("withdrawn: {}", text::fit(&text, 200));
        self.journal.append(Event::Withdraw { task, text })?;
        Ok(done)
    }

    /// Ties what is stored under a task's id from now on to this task.
    fn identify(&mut self, task: &Task) -> Result<()> {
        if self.journal.history.past.is_of_another(task) {
            self.journal.append(Event::Forget { task: task.id() })?;
        }
        self.journal.append(Event::Identify {
            task: task.id(),
            identity: Identity::of(task),
        })
    }

    /// Tells the journal of tasks with a past that an edit has deleted or reworded.
    pub fn note_edits(store: &Store, changes: &[Change]) -> Result<()> {
        let identity = |task: &Option<Task>| task.as_ref().map(Identity::of);
        let matters = |change: &&Change| {
            change.before.is_some() && identity(&change.before) != identity(&change.after)
        };
        let status = |task: &Option<Task>| task.as_ref().map(Task::status);
        let releases = |change: &&Change| {
            status(&change.before) != Some(Status::Todo)
                && change.before.is_some()
                && status(&change.after) == Some(Status::Todo)
        };
        if !changes
            .iter()
            .any(|change| matters(&change) || releases(&change))
        {
            return Ok(());
        }

        let mut journal = Self::open(store.clone())?.journal;
        for change in changes.iter().filter(releases) {
            let history = &journal.history;
            if !history.needs_migration && history.held.values().any(|held| held.id() == change.id)
            {
                journal.append(Event::Released {
                    task: change.id.clone(),
                })?;
            }
        }

        let mut landed = BTreeSet::new();
        let was_done = |change: &Change| {
            change
                .before
                .as_ref()
                .is_some_and(|task| task.status() == Status::Done)
        };
        if changes.iter().any(was_done) {
            journal.cycles(0, |record| landed.extend(record.task))?;
        }

        for change in changes.iter().filter(matters) {
            if !journal.history.past.knows(&change.id) && !landed.contains(&change.id) {
                continue;
            }
            let task = change.id.clone();
            journal.append(match &change.after {
                Some(after) => Event::Identify {
                    task,
                    identity: Identity::of(after),
                },
                None => Event::Forget { task },
            })?;
        }
        Ok(())
    }

    /// Where the runs begin that the person has not read a report of. The latest is always among them.
    pub fn unread_from(&self) -> u64 {
        let stored = std::fs::read_to_string(self.state.file(READ_CURSOR)).unwrap_or_default();
        let has_only_old_runs = self.journal.history.needs_migration;
        let read = if has_only_old_runs {
            u64::MAX
        } else {
            stored.parse().unwrap_or(0)
        };
        read.min(self.journal.run_start)
    }

    /// A run that is still going stays unread. If this fails, the next report merely covers more.
    pub fn mark_as_read(&self, phase: &Phase) {
        let read = if phase.is_live() {
            self.journal.run_start
        } else {
            self.journal.read
        };
        let _ = std::fs::write(self.state.file(READ_CURSOR), read.to_string());
    }

    /// Waits for a finished cycle, or a stop, that no earlier `wait` has reported.
    pub fn wait(&mut self, timeout: Option<Duration>) -> Result<(Vec<Record>, Phase)> {
        let began = Instant::now();
        let cursor = self.state.file("wait.cursor");
        let stored = std::fs::read_to_string(&cursor).unwrap_or_default();
        let mut from: u64 = stored.parse().unwrap_or(0);

        let mut records = Vec::new();
        let mut has_stopped = false;
        let mut was_live = false;
        loop {
            let phase = self.phase()?;
            if from > self.journal.read {
                from = 0;
            }
            self.journal
                .replay(from.max(self.journal.run_start), |event| match event {
                    Event::Cycle { record, .. } => records.push(*record),
                    Event::Stop(_) | Event::Ask { .. } => has_stopped = true,
                    _ => {}
                })?;
            from = self.journal.read;
            has_stopped |= was_live && !phase.is_live();
            was_live = phase.is_live();

            if !was_live && !has_stopped && records.is_empty() {
                return Err(no_loop(phase.reason));
            }
            let has_cycles = !records.is_empty() && !self.may_be_ending(&phase);
            let is_late = timeout.is_some_and(|timeout| began.elapsed() >= timeout);
            if has_stopped || !was_live || has_cycles || is_late {
                std::fs::write(&cursor, from.to_string()).to("write", &cursor)?;
                return Ok((records, phase));
            }
            std::thread::sleep(TICK);
        }
    }

    /// A run that ends with its last cycle says so within moments, and one reply is better than
    /// two.
    fn may_be_ending(&self, phase: &Phase) -> bool {
        let history = &self.journal.history;
        let quiet_for = clock::seconds_between(history.run.updated_at, clock::now());
        phase.state == State::Running && history.open.is_empty() && quiet_for <= 0.5
    }
}

fn require_words(note: &str) -> Result<&str> {
    let error =
        || Error::usage("the note is empty").hint("ralphloop say \"use the helper in src/db.rs\"");
    Some(note.trim())
        .filter(|words| !words.is_empty())
        .ok_or_else(error)
}

fn no_loop(last_reason: Option<String>) -> Error {
    let cause = match last_reason {
        Some(reason) => {
            format!(
                "no loop is running; the last one stopped: {}",
                text::fit(&reason, 200)
            )
        }
        None => "no loop is running here".to_owned(),
    };
    Error::new(cause).hint("`ralphloop start-task --detach` starts one")
}
