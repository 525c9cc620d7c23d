//! What a detached night will be, in a few lines.

use std::collections::BTreeSet;

use super::preview;
use crate::checks::reading::Reading;
use crate::commands::preview::{PlannedTask, PlannedWork, Preview};
use crate::model::settings::Settings;
use crate::model::stop::IN_A_ROW;
use crate::util::{clock, text};

const MAY_SLEEP: &str = "warning: nothing keeps this machine awake, since `caffeinate` and `systemd-inhibit` are missing or refused; if it sleeps, the loop waits";
const STAYS_AWAKE: &str = "the machine stays awake until then, but a closed lid may still stop it";
const NEXT: &str = "next: `ralphloop report` in the morning; until then `ralphloop status`, `ralphloop chat` or `ralphloop stop`";

pub fn night(preview: Option<&Preview>, settings: &Settings, is_kept_awake: bool) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(PlannedWork::Tasks {
        reachable,
        within_limits,
    }) = preview.map(|preview| &preview.work)
    {
        lines.extend(tasks(
            &reachable[..*within_limits],
            reachable.len(),
            settings,
        ));
    }
    lines.extend(
        preview
            .filter(|preview| preview.forecast.is_some())
            .and_then(|preview| preview::forecast_line(preview, settings)),
    );
    lines.push(ending(settings));
    lines.push(
        if is_kept_awake {
            STAYS_AWAKE
        } else {
            MAY_SLEEP
        }
        .to_owned(),
    );
    lines.push(NEXT.to_owned());
    lines
}

fn tasks(planned: &[PlannedTask], reachable: usize, settings: &Settings) -> Vec<String> {
    let ids = |is_meant: fn(&PlannedTask) -> bool| {
        text::line(&text::join_limited(
            planned
                .iter()
                .filter(|task| is_meant(task))
                .map(|task| &task.id),
            8,
        ))
    };
    let place = match &settings.branch {
        Some(branch) => format!("the branch {}", text::line(branch)),
        None if settings.shared || settings.push => "your branch and its remote".to_owned(),
        None => "your branch".to_owned(),
    };
    let of_all = if planned.len() < reachable {
        format!(" of {reachable}")
    } else {
        String::new()
    };
    let mut lines = vec![format!(
        "up to {}{of_all} will land on {place}: {}",
        text::count(planned.len(), "task"),
        ids(|_| true)
    )];

    let waiting = ids(|task| {
        task.checks
            .iter()
            .any(|check| matches!(check.reading, Reading::Undecided(_)))
    });
    if !waiting.is_empty() {
        lines.push(format!("warning: {waiting} will be left alone until you decide on a command; `--dry-run` shows which"));
    }
    let missing: BTreeSet<&String> = planned.iter().flat_map(|task| &task.missing).collect();
    if !missing.is_empty() {
        let tasks = ids(|task| !task.missing.is_empty());
        let programs = text::line(&text::join_limited(missing, 8));
        lines.push(format!(
            "warning: the checks of {tasks} call what is not installed: {programs}"
        ));
    }
    let unchecked = ids(PlannedTask::is_unchecked);
    if !unchecked.is_empty() {
        lines.push(format!("warning: no check will run for {unchecked}"));
    }
    lines
}

fn ending(settings: &Settings) -> String {
    let limits = &settings.limits;
    let mut ends = Vec::new();
    if !limits.watch {
        ends.push("when the work is done".to_owned());
    }
    ends.push(match limits.keep_going {
        true => format!("when {IN_A_ROW} tasks in a row are parked"),
        false => "at the first task that fails (`--keep-going` goes on)".to_owned(),
    });
    ends.extend(
        limits
            .iterations
            .map(|most| format!("after {}", text::count(most as usize, "worker"))),
    );
    ends.extend(
        limits
            .tasks
            .map(|most| format!("after {}", text::count(most as usize, "task"))),
    );
    ends.extend(
        limits
            .time
            .map(|time| format!("at {}", clock::shown(time.falls(clock::now())))),
    );
    ends.extend(limits.cost.map(|most| format!("at ${most}")));
    if settings.crew.agents[0].reports_quota() {
        ends.extend(
            limits
                .quota
                .map(|most| format!("at {}% of your plan", most.0)),
        );
        ends.extend(
            limits
                .week
                .map(|most| format!("at {}% of your plan's week", most.0)),
        );
    }
    format!("it stops {}", ends.join(", or "))
}
