//! "Needs you": each thing that waits for the person, once, with the command that settles it.

use serde::Serialize;

use crate::board::{Board, Status, guard};
use crate::journal::control::Control;
use crate::journal::event::Event;
use crate::journal::history::History;
use crate::journal::inbox::{Item, RUN};
use crate::model::evidence::Unused;
use crate::model::judgement::how_to_answer;
use crate::model::record::Notice;
use crate::model::stop::{Phase, State, StopReason};
use crate::source::names;
use crate::util::error::{Error, Result, exit};
use crate::util::text::{self, regex};

const MOST_BLOCKED: usize = 30;

/// A file's path, and a line of it.
type Mention<'a> = (&'a str, &'a str);

#[derive(Debug, Serialize)]
pub struct Need {
    /// What `ralphloop ack` takes to tick it off.
    pub about: String,
    pub what: String,
    pub next: Vec<String>,
}

impl Need {
    fn new(about: &str, what: String, next: Vec<String>) -> Self {
        Self {
            about: about.to_owned(),
            what,
            next,
        }
    }

    /// One entry for all the `items` of one task that has landed.
    fn of_items(about: &str, items: &[&Item]) -> Self {
        let sentences = items.iter().map(|item| item.what.trim_end_matches('.'));
        let what = format!("{about} {}", sentences.collect::<Vec<&str>>().join(". It "));

        let id = text::quoted(about);
        let mut next: Vec<String> = items.iter().filter_map(|item| item.owed.clone()).collect();
        next.push(match next.len() == items.len() {
            true => then_ack(about),
            false => format!("ralphloop show {id}, then ralphloop ack {id} or ralphloop undo {id}"),
        });
        Self::new(about, what, next)
    }

    fn of_notice((about, notice): &(String, Notice)) -> Option<Self> {
        // Deleting a copy is also how a person says that they are done with it.
        if let Some(copy) = &notice.copy
            && std::fs::symlink_metadata(copy).is_err()
        {
            return None;
        }

        let mut next = notice.next.clone();
        next.push(then_ack(about));
        Some(Self::new(about, notice.what.clone(), next))
    }
}

fn then_ack(about: &str) -> String {
    format!("then: ralphloop ack {}", text::quoted(about))
}

/// The gravest come first: doubts, what has stopped work, what was not shown, and last what can
/// wait. `more` are items that the journal does not hold.
pub fn of(control: &Control, phase: &Phase, board: Option<&Board>, more: &[Item]) -> Vec<Need> {
    let history = &control.journal.history;
    let mut by_task: Vec<Vec<&Item>> = Vec::new();
    for item in open_items(control, board).into_iter().chain(more) {
        match by_task.iter_mut().find(|own| own[0].about == item.about) {
            Some(own) => own.push(item),
            None => by_task.push(vec![item]),
        }
    }
    let entries = |is_doubted: bool| {
        let chosen = by_task
            .iter()
            .filter(move |own| own.iter().any(|item| item.is_doubt) == is_doubted);
        chosen.map(|own| Need::of_items(&own[0].about, own))
    };
    let (proposals, mut blocked) = board
        .map(|board| of_blocked_tasks(history, board))
        .unwrap_or_default();

    let mut needs: Vec<Need> = entries(true).collect();
    if let Some(need) = of_run(
        history,
        phase,
        board,
        !blocked.is_empty() || !proposals.is_empty(),
    ) {
        blocked.retain(|other| other.about != need.about);
        needs.push(need);
    }
    needs.extend(blocked);
    needs.extend(
        board
            .into_iter()
            .flat_map(|board| of_earlier_branches(control, board)),
    );
    needs.extend(entries(false));
    needs.extend(history.notices.iter().filter_map(Need::of_notice));
    needs.extend(proposals);
    needs
}

/// Unused code needs nobody while an open task may still join it up, or once something has.
fn open_items<'c>(control: &'c Control, board: Option<&Board>) -> Vec<&'c Item> {
    let mut items: Vec<&Item> = control.journal.history.inbox.items.iter().collect();
    items.retain(|item| {
        item.unused.is_empty()
            || board.is_none_or(|board| board.open_dependent(&item.about).is_none())
    });
    let names: Vec<&str> = items
        .iter()
        .flat_map(|item| &item.unused)
        .map(|code| &*code.name)
        .collect();
    if names.is_empty() {
        return items;
    }

    let tip = control
        .branch()
        .map_or("HEAD".to_owned(), |branch| branch.full_name());
    let search = control.git.call(&[
        "grep",
        "--no-color",
        "-I",
        "-z",
        "-w",
        "-F",
        "-f",
        "-",
        &tip,
        "--",
    ]);
    let found = search
        .feed_lines(&names)
        .text_if_any()
        .ok()
        .flatten()
        .unwrap_or_default();
    let mentions = found
        .lines()
        .filter_map(|line| line.strip_prefix(&format!("{tip}:"))?.split_once('\0'));
    let mentions: Vec<Mention<'_>> = mentions
        .filter(|(path, _)| names::may_use_code(path))
        .collect();

    let is_still_unused = |code: &Unused| {
        let own = mentions
            .iter()
            .filter(|(_, line)| line.contains(&code.name));
        let (at_home, elsewhere): (Vec<&Mention<'_>>, Vec<&Mention<'_>>) =
            own.partition(|(path, _)| *path == code.path);
        let only_lists =
            |line: &str| regex!(r"^\s*(import|from|export|pub use|use|//|#)\b").is_match(line);
        let is_there = !at_home.is_empty() || code.path.contains(&code.name);
        is_there && elsewhere.iter().all(|(_, line)| only_lists(line))
    };
    items.retain(|item| item.unused.is_empty() || item.unused.iter().any(is_still_unused));
    items
}

/// Why the run stopped or waits, unless all went well or that has been settled since.
fn of_run(
    history: &History,
    phase: &Phase,
    board: Option<&Board>,
    has_blocked_tasks: bool,
) -> Option<Need> {
    let run = &history.run;
    let Some(stop) = &run.stop else {
        let about = history.asked_task().unwrap_or(RUN.to_owned());
        let is_waiting = phase.state == State::Interrupted || run.question.is_some();
        let is_open = is_waiting && !history.inbox.is_acked(&about);
        return is_open.then(|| Need::new(&about, phase.to_string(), history.next_steps(phase)));
    };

    let task = stop.task.as_deref().unwrap_or_default();
    let status = board.and_then(|board| board.status_of(task));
    let about = if status.is_some() { task } else { RUN };

    let is_settled = match status {
        Some(Status::Done) => true,
        Some(status) => stop.kind == StopReason::TaskIsBlocked && *status != Status::Blocked,
        // Either the blocked tasks have entries of their own, or the person has freed one.
        None => {
            let has_ready_task = board.is_some_and(|board| !board.ready().is_empty());
            stop.kind == StopReason::NothingIsStartable && (has_blocked_tasks || has_ready_task)
        }
    };
    if stop.exit == exit::OK || is_settled || history.inbox.is_acked(about) {
        return None;
    }

    let mut next = stop.next.clone();
    next.retain(|next| !next.contains("ralphloop report"));
    Some(Need::new(
        about,
        format!("The loop stopped: {}", stop.reason),
        next,
    ))
}

/// Workers' proposals, and the others.
fn of_blocked_tasks(history: &History, board: &Board) -> (Vec<Need>, Vec<Need>) {
    let rows = board.rows();
    let is_open =
        |at: &usize| rows[*at].status == Status::Blocked && !history.inbox.is_acked(&rows[*at].id);
    let blocked = (0..rows.len()).filter(is_open).take(MOST_BLOCKED);

    let (mut proposals, mut needs) = (Vec::new(), Vec::new());
    for task in blocked.filter_map(|at| board.task(at).ok()) {
        let reasons = task.list("blocked_by").join("; ");
        let id = text::quoted(&task.id());
        if guard::is_proposal(&task) {
            let what = format!(
                "{}, \"{}\", is {reasons}",
                task.id(),
                text::fit(&task.title(), 100)
            );
            let next = format!("workboard edit unblock {id}, or workboard edit delete {id}");
            proposals.push(Need::new(&task.id(), what, vec![next]));
            continue;
        }

        let what = format!("{} is blocked: {reasons}", task.id());
        let answer = how_to_answer(&task.id());
        let mut next = vec![format!("{answer} && workboard edit unblock {id}")];
        if let Some(command) = history.takeover(&task.id()) {
            next.push(format!("to talk to its worker, run `{command}`"));
        }
        needs.push(Need::new(&task.id(), what, next));
    }
    (proposals, needs)
}

/// The questions that were left on other branches, of tasks that this run has not taken up.
fn of_earlier_branches(control: &Control, board: &Board) -> Vec<Need> {
    let mut needs: Vec<Need> = Vec::new();
    for branch in control.earlier_branches() {
        let Ok(earlier) = branch.store.load() else {
            continue;
        };
        for Need { about, what, .. } in of_blocked_tasks(&control.journal.history, &earlier).1 {
            let is_listed = needs.iter().any(|need| need.about == about);
            if is_listed || board.status_of(&about) != Some(&Status::Todo) {
                continue;
            }

            let next = vec![how_to_answer(&about), then_ack(&about)];
            let what = format!("On the branch {}, {what}", branch.name);
            needs.push(Need::new(&about, what, next));
        }
    }
    needs
}

/// Ticks off all that a task needed.
pub fn ack(control: &mut Control, id: &str) -> Result<String> {
    let phase = control.phase()?;
    let board = control.board();
    let mut needs = of(control, &phase, board.as_ref().ok(), &[]);
    needs.retain(|need| need.about.eq_ignore_ascii_case(id));

    let task = match needs.first() {
        Some(need) => need.about.clone(),
        None if id == RUN => id.to_owned(),
        None => board?
            .get(id)
            .map_err(|error: Error| error.hint("`ralphloop report` shows what needs you"))?
            .id(),
    };
    control.journal.append(Event::Ack { task: task.clone() })?;
    if task == RUN {
        control.mark_as_read(&phase);
    }

    let mut lines: Vec<String> = needs
        .iter()
        .map(|need| format!("ticked off: {}", text::fit(&need.what, 200)))
        .collect();
    if task == RUN {
        lines.push("the runs so far count as read".to_owned());
    } else if lines.is_empty() {
        lines.push(format!("{} needs nothing from you", text::line(&task)));
    }
    Ok(lines.join("\n"))
}
