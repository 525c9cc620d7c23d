//! Gives passing work its grade, and sends failing work to whoever can mend it.

use crate::checks::{Check, flaws, shell};
use crate::model::evidence::{self, Evidence, Grade, Kind};
use crate::model::judgement::{Judgement, NotLanded};
use crate::util::text;
use crate::workspace::left_out;
use crate::workspace::open_cycle::OpenCycle;

pub(super) fn give(cycle: &mut OpenCycle<'_>) -> Result<(), NotLanded> {
    let left_out = left_out_doubt(cycle);
    let record = &mut cycle.record;
    record.evidence.retain(|found| found.kind != Kind::LeftOut);
    record.evidence.extend(left_out);

    let grade = Grade::of(&record.checks, &record.evidence);
    if grade == Grade::Doubtful && cycle.space.settings.strict && !cycle.work.is_vouched_for() {
        let doubts = evidence::reasons(&record.evidence);
        let reason = format!("it is doubtful, which --strict refuses: {}", doubts[0]);
        let mut judgement = Judgement::rejected(reason).showing(&doubts[1..].join("\n"));
        judgement.is_mendable = record.evidence.iter().any(Evidence::is_mendable_doubt);
        return Err(judgement.into());
    }
    record.grade = Some(grade);
    Ok(())
}

fn left_out_doubt(cycle: &OpenCycle<'_>) -> Option<Evidence> {
    let paths = left_out::keys_and_large_files(cycle);
    if paths.is_empty() {
        return None;
    }
    let paths = text::join_limited(paths, 3);
    Some(Kind::LeftOut.doubt(format!(
        "the checks passed beside {paths}, which the commit leaves out as a key or a large file"
    )))
}

/// Blocks the task if a check failed that no worker could mend, so that no retry is spent on it.
pub(super) fn beyond_a_worker(cycle: &OpenCycle<'_>) -> Option<Judgement> {
    let mut failed = cycle.record.checks.iter().filter(|check| check.failed());
    failed.find_map(|check| {
        let (reason, remedy) = flaw(cycle, check)?;
        let judgement = Judgement::blocked_until(&reason, &remedy, cycle.work.task());
        Some(judgement.showing(&check.output))
    })
}

fn flaw(cycle: &OpenCycle<'_>, check: &Check) -> Option<(String, String)> {
    let name = check.name();
    let change_it = match cycle.work.task() {
        Some(id) if !cycle.space.settings.checks.is_always(&check.command) => {
            format!(
                "change it with `workboard edit set {} commands`",
                text::quoted(id)
            )
        }
        _ => "change `checks.always` in ralphloop.toml".to_owned(),
    };
    if flaws::is_prose(&check.command) && flaws::was_not_understood(check) {
        return Some((
            format!("the check {name} is a sentence, not a command"),
            change_it,
        ));
    }

    if shell::parse(&check.command).is_none() && flaws::was_not_understood(check) {
        return Some((format!("the shell cannot read the check {name}"), change_it));
    }

    let program = flaws::missing_program(check)?;
    if cycle
        .task
        .as_ref()
        .is_none_or(|task| task.may_provide(&program))
    {
        return None;
    }
    let reason = format!("the check {name} needs `{program}`, which is not installed");
    Some((reason, format!("install that, or {change_it}")))
}
