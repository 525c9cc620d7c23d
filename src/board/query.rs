//! Short answers about a board.

use std::collections::BTreeMap;

use serde::Serialize;

use super::task::STATUSES;
use super::{Board, Status};
use crate::util::error::{Error, Result};
use crate::util::text;

pub fn in_group(board: &Board, at: usize, group: Option<&str>) -> bool {
    group.is_none_or(|group| board.label(at, "group_id").eq_ignore_ascii_case(group))
}

pub fn require_group(board: &Board, group: Option<&str>) -> Result<()> {
    let Some(name) = group else {
        return Ok(());
    };

    if (0..board.rows().len()).any(|at| in_group(board, at, group)) {
        return Ok(());
    }

    let groups = stats(board).by_group;
    Err(Error::new(format!("there is no group `{name}`"))
        .suggest(name, groups.keys().map(String::as_str))
        .hint("`workboard query stats` lists the groups"))
}

/// The next startable task, or why there is none.
pub fn next(board: &Board, group: Option<&str>) -> Result<usize> {
    require_group(board, group)?;
    let startable =
        (0..board.rows().len()).filter(|at| in_group(board, *at, group) && board.is_startable(*at));
    match startable.min_by_key(|at| board.rows()[*at].rank) {
        Some(at) => board.require(&board.rows()[at].id),
        None => Err(why_none(board, group)),
    }
}

pub fn why_none(board: &Board, group: Option<&str>) -> Error {
    let left: Vec<usize> = board
        .unfinished()
        .filter(|at| in_group(board, *at, group))
        .collect();
    if left.is_empty() {
        let cause = if board.rows().is_empty() {
            "the board has no tasks"
        } else {
            "every task is done"
        };

        return Error::needs_person(format!("nothing is startable: {cause}"))
            .hint("`ralphloop plan \"an idea\"` or `workboard edit add --title TITLE` adds work");
    }

    let mut roots: Vec<usize> = left
        .iter()
        .copied()
        .filter(|at| is_root(board, *at))
        .collect();
    if roots.is_empty() {
        roots.push(left[0]);
    }

    let reason = |at: &usize| {
        format!(
            "{}: {}",
            board.rows()[*at].id,
            obstacle(board, *at).unwrap_or_default()
        )
    };

    let reasons: Vec<String> = roots
        .iter()
        .take(3)
        .map(|at| text::fit(&reason(at), 160))
        .collect();
    let left = text::count(left.len(), "unfinished task");
    let error = Error::needs_person(format!(
        "nothing is startable among {left}; {}",
        reasons.join("; ")
    ))
    .hint(format!(
        "`workboard query why {}` shows what holds it",
        text::quoted(&board.rows()[roots[0]].id)
    ));
    let has_stale_block = roots.iter().any(|at| {
        board
            .task(*at)
            .is_ok_and(|task| super::lint::is_stale(board, &task))
    });
    if !has_stale_block {
        return error;
    }

    error.hint("`workboard lint --fix` clears each `blocked_by` that names only finished tasks")
}

/// Whether something other than an unfinished dependency holds the task, or nothing does.
fn is_root(board: &Board, at: usize) -> bool {
    let row = &board.rows()[at];
    let dangles = || board.unmet(at).any(|id| board.find(id).is_none());
    row.status != Status::Todo || row.held || board.unmet(at).next().is_none() || dangles()
}

/// The nearest reason why a task cannot be claimed.
pub fn obstacle(board: &Board, at: usize) -> Result<String> {
    let row = &board.rows()[at];
    let unmet = board.unmet(at).min_by_key(|id| board.find(id).is_some());
    Ok(match (&row.status, unmet) {
        (Status::Done | Status::InProgress, _) => format!("it is {}", row.status),
        _ if row.held => format!(
            "it is blocked by {}",
            text::join_limited(board.task(at)?.list("blocked_by"), 3)
        ),
        (Status::Todo, Some(id)) => match board.status_of(id) {
            Some(status) => format!("it depends on {id}, which is {status}"),
            None => format!("it depends on {id}, which does not exist"),
        },
        (Status::Todo, None) => "it is ready to start".to_owned(),
        (status, _) => format!("it is {status}"),
    })
}

#[derive(Debug, Serialize)]
pub struct Why {
    pub id: String,
    pub status: String,
    pub startable: bool,
    /// The task's own unmet dependencies.
    pub waits_for: Vec<String>,
    /// The tasks at the far end of what it waits for, which someone can act on.
    pub causes: Vec<Cause>,
}

#[derive(Debug, Serialize)]
pub struct Cause {
    pub id: String,
    pub reason: String,
}

impl Why {
    /// Twenty lines at most.
    pub fn describe(&self) -> String {
        let state = if self.startable {
            "ready to start"
        } else {
            &self.status
        };

        let waits = if self.waits_for.is_empty() {
            String::new()
        } else {
            format!(", and waits for {}", text::join_limited(&self.waits_for, 8))
        };

        let mut lines = vec![text::line(&format!("{} is {state}{waits}", self.id))];
        lines.extend(self.causes.iter().take(18).map(|cause| {
            format!(
                "  {}",
                text::fit(&format!("{}: {}", cause.id, cause.reason), 300)
            )
        }));
        lines.extend(
            (self.causes.len() > 18).then(|| format!("  and {} more", self.causes.len() - 18)),
        );
        lines.join("\n")
    }
}

pub fn why(board: &Board, at: usize) -> Result<Why> {
    let row = &board.rows()[at];
    let mut causes = Vec::new();
    if !board.is_done(at) && !board.is_startable(at) {
        let upstream = board.upstream(at);
        for &root in upstream.iter().filter(|at| is_root(board, **at)) {
            causes.push(Cause {
                id: board.rows()[root].id.clone(),
                reason: obstacle(board, root)?,
            });
        }

        let upstream: foldhash::HashSet<usize> = upstream.into_iter().collect();
        if let Some(edge) = board
            .cyclic_edges()
            .into_iter()
            .find(|(a, b)| upstream.contains(a) && upstream.contains(b))
        {
            let ids: Vec<&str> = board
                .cycle_through(edge)
                .iter()
                .map(|at| board.rows()[*at].id.as_str())
                .collect();
            causes.push(Cause {
                id: ids[0].to_owned(),
                reason: format!("it is in a cycle: {}", ids.join(" → ")),
            });
        }
    }

    let status = row.status.as_str().to_owned();
    let waits_for = board.unmet(at).cloned().collect();
    Ok(Why {
        id: row.id.clone(),
        status,
        startable: board.is_startable(at),
        waits_for,
        causes,
    })
}

#[derive(Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default)]
pub struct Filter {
    /// Only tasks with this status; several may be joined by commas
    #[arg(long)]
    pub status: Option<String>,
    /// Only tasks of this group
    #[arg(long)]
    pub group: Option<String>,
    /// Only tasks with this priority; several may be joined by commas
    #[arg(long)]
    pub priority: Option<String>,
    /// Only startable tasks, in the order that they would be taken
    #[arg(long)]
    pub ready: bool,
    /// Only tasks that hold this text, in any field and any letter case
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub search: Option<String>,
    /// Finished tasks too
    #[arg(long)]
    pub all: bool,
    /// At most this many [default: 50 as text, all as JSON]
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
}

pub fn list(board: &Board, filter: &Filter) -> Result<Vec<usize>> {
    require_group(board, filter.group.as_deref())?;
    let words = |list: &Option<String>| {
        list.iter()
            .flat_map(|l| l.split(','))
            .map(|w| w.trim().to_owned())
            .collect()
    };

    let statuses: Vec<String> = words(&filter.status);
    let priorities: Vec<String> = words(&filter.priority);
    let statuses: Vec<Status> = statuses.iter().map(|status| Status::read(status)).collect();
    let search = filter.search.as_ref().map(|text| text.to_lowercase());
    let holds = |at: usize, text: &str| {
        board.task(at).is_ok_and(|task| {
            task.0
                .values()
                .any(|v| crate::util::json::prose(v).to_lowercase().contains(text))
        })
    };

    let wanted = |at: &usize| {
        let status = &board.rows()[*at].status;
        let priority = || {
            priorities
                .iter()
                .any(|priority| board.label(*at, "priority").eq_ignore_ascii_case(priority))
        };

        let named = || {
            statuses
                .iter()
                .any(|wanted| wanted.as_str().eq_ignore_ascii_case(status.as_str()))
        };

        (if statuses.is_empty() {
            filter.all || *status != Status::Done
        } else {
            named()
        }) && (priorities.is_empty() || priority())
            && in_group(board, *at, filter.group.as_deref())
            && search.as_ref().is_none_or(|text| holds(*at, text))
    };

    let order = if filter.ready {
        board.ready()
    } else {
        (0..board.rows().len()).collect()
    };

    Ok(order.into_iter().filter(wanted).collect())
}

#[derive(Debug, Serialize)]
pub struct Stats {
    pub total: usize,
    pub startable: usize,
    pub by_status: BTreeMap<String, usize>,
    pub by_group: BTreeMap<String, BTreeMap<String, usize>>,
}

pub fn stats(board: &Board) -> Stats {
    let by_status = STATUSES
        .iter()
        .map(|status| (status.to_string(), 0))
        .collect();
    let mut stats = Stats {
        total: board.rows().len(),
        startable: board.ready().len(),
        by_status,
        by_group: BTreeMap::new(),
    };

    for (at, row) in board.rows().iter().enumerate() {
        let group = stats
            .by_group
            .entry(board.label(at, "group_id").into_owned())
            .or_default();
        for counts in [group, &mut stats.by_status] {
            *counts.entry(row.status.as_str().to_owned()).or_default() += 1;
        }
    }
    stats
}
