//! `ralphloop report`: gathers from the journal, the board and git what needs the person, and what
//! landed.

use std::collections::BTreeMap;

use serde::Serialize;

use super::landed::{Landed, read_diffs};
use super::needs::{self, Need};
use super::opening::Opening;
use super::scores::{Score, scores};
use crate::git::CommitId;
use crate::journal::control::Control;
use crate::journal::event::{Event, Start};
use crate::journal::inbox::{Item, RUN};
use crate::model::record::{Record, Verdict};
use crate::model::stop::Phase;
use crate::util::clock;
use crate::util::error::Result;

#[derive(Debug, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub phase: Phase,
    #[serde(flatten)]
    pub opening: Opening,
    pub needs: Vec<Need>,
    pub landed: Vec<Landed>,
    pub cycles: Vec<Record>,
    /// How much of each plan is used now.
    #[serde(skip)]
    pub quota: Option<String>,
    /// Only in a report of every run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub agents: Vec<Score>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scope {
    /// The runs since the person last read a report, and at least the latest.
    Unread,
    EveryRun,
    /// The runs on the latest one's own branch.
    Branch,
}

impl Report {
    pub fn of(control: &mut Control, scope: Scope) -> Result<Self> {
        let phase = control.phase()?;
        let Runs {
            mut cycles,
            undone,
            starts,
        } = Runs::within(control, scope)?;
        if scope == Scope::Branch {
            drop_merged(control, &mut cycles)?;
        }

        let mut landed = Vec::new();
        let mut attempts: BTreeMap<&String, Vec<&Record>> = BTreeMap::new();
        for record in &cycles {
            if let Some(id) = &record.task {
                attempts.entry(id).or_default().push(record);
            }
        }
        for record in cycles
            .iter()
            .filter(|record| record.verdict == Verdict::Accepted)
        {
            let Some(commit) = &record.commit else {
                continue;
            };
            // Each cycle of a free prompt stands alone.
            let attempts = record
                .task
                .as_ref()
                .map_or(vec![record], |id| attempts[id].clone());
            let mut task = Landed::of(record, commit, &attempts);
            task.undone_by = undone.get(&**commit).cloned();
            landed.push(task);
        }
        read_diffs(control, &mut landed)?;

        let is_open = |task: &&Landed| {
            task.undone_by.is_none() && !control.journal.history.inbox.is_acked(task.name())
        };
        let flags: Vec<Item> = landed
            .iter()
            .filter(is_open)
            .flat_map(Landed::untold_flags)
            .collect();
        let board = control.board().ok();
        let mut needs = needs::of(control, &phase, board.as_ref(), &flags);
        let mut opening = Opening::of(
            control,
            &phase,
            board.as_ref(),
            &starts,
            &cycles,
            &landed,
            &needs,
        );
        for need in &mut needs {
            need.next.retain(|line| !opening.next.contains(line));
        }
        // A pull request is read far from the checkout, and is about its own tasks.
        if scope == Scope::Branch {
            let is_in_it = |id: &str| cycles.iter().any(|record| record.is_of(id));
            needs.retain(|need| need.about == RUN || is_in_it(&need.about));
            opening.next.clear();
        }

        let every = scope != Scope::Unread;
        Ok(Self {
            phase,
            opening,
            needs,
            landed,
            quota: control.journal.history.quota.describe(clock::now()),
            agents: if every { scores(&cycles) } else { Vec::new() },
            cycles,
        })
    }
}

/// Drops the cycles up to the last whose commit a pull request of the branch would not show.
fn drop_merged(control: &Control, cycles: &mut Vec<Record>) -> Result<()> {
    let Some(branch) = control.branch() else {
        return Ok(());
    };
    let base = branch.about().made_from.unwrap_or("HEAD".to_owned());
    let since = |base: &str| {
        let range = format!("{base}..{}", branch.full_name());
        control.git.log(&["--format=%H", "--first-parent", &range])
    };
    let shown = since(&format!("{base}@{{upstream}}"))
        .or_else(|_| since(&base))
        .or_else(|_| since("HEAD"))?;

    let is_gone = |commit: &CommitId| !shown.contains(&commit.to_string());
    let last_gone = cycles
        .iter()
        .rposition(|record| record.commit.as_ref().is_some_and(is_gone));
    if let Some(last) = last_gone {
        cycles.drain(..=last);
    }
    Ok(())
}

/// What the journal holds of the runs that a report covers.
#[derive(Default)]
struct Runs {
    starts: Vec<Start>,
    cycles: Vec<Record>,
    /// By commit, the one that undid it.
    undone: BTreeMap<String, CommitId>,
}

impl Runs {
    fn within(control: &Control, scope: Scope) -> Result<Self> {
        let from = if scope == Scope::Unread {
            control.unread_from()
        } else {
            0
        };
        let latest = control.journal.history.run.start.as_ref();
        let branch = latest.and_then(|start| start.branch.clone());

        let mut runs = Self::default();
        let mut is_in_scope = from == 0;
        control.journal.replay(from, |event| match event {
            // Nobody kept track of what was read of an earlier release's runs.
            Event::Migrated if scope == Scope::Unread => runs = Self::default(),
            Event::Run(start) => {
                is_in_scope = scope != Scope::Branch || start.branch == branch;
                runs.starts.extend(is_in_scope.then_some(start));
            }
            Event::Cycle { record, .. } if is_in_scope => runs.cycles.push(*record),
            Event::Undone { task, commit } => {
                let mut of_task = runs
                    .cycles
                    .iter()
                    .rev()
                    .filter(|record| record.is_of(&task));
                let landed = of_task.find_map(|record| record.commit.clone());
                runs.undone
                    .extend(landed.map(|landed| (landed.to_string(), commit)));
            }
            _ => {}
        })?;
        Ok(runs)
    }
}
