//! `--review`: once the checks pass, a second, read-only worker judges the diff against the
//! criteria.

use super::launch::{AgentInput, Worker, launch};
use super::open_cycle::OpenCycle;
use super::{audit, judge};
use crate::agent::permissions::Permissions;
use crate::agent::summary::{Status, Summary};
use crate::git::CommitId;
use crate::model::judgement::{Judgement, NotLanded};
use crate::model::kinds;
use crate::model::record::Verdict;
use crate::model::work::Work;
use crate::proof::Checked;
use crate::skills::prompt::escape_mentions;
use crate::util::error::Result;
use crate::util::text;
use crate::workspace::Worktree;

const DIFF_BYTES: usize = 60_000;

pub fn run(
    cycle: &mut OpenCycle<'_>,
    checked: &Checked,
    worker: Option<Worker<'_>>,
) -> Result<(), NotLanded> {
    let (Some(worker), Some(task)) = (worker, &cycle.task) else {
        return Ok(());
    };
    if !cycle.worktree.settings.review || cycle.pieces.is_some() {
        return Ok(());
    }

    let prompt = prompt(
        cycle.worktree,
        &task.describe(),
        cycle.held.began_at(),
        checked.work(),
    )?;
    cycle.doing("review");
    let input = AgentInput {
        prompt: &prompt,
        permissions: &Permissions::read_only(),
        session: None,
    };
    let finished = launch(cycle, worker, input)?;

    audit::after_agent(cycle, false)?;
    if cycle.work() != checked.work() {
        let paths = cycle
            .worktree
            .git
            .changed_between(Some(&checked.work().tree), &cycle.work().tree)?;
        let paths = text::join_limited(paths, 5);
        let reason = format!("{paths} changed during the review, after the checks");
        return Err(Judgement::rejected(reason).into());
    }
    if let Err(mut ended) = judge::of_ending(&finished) {
        ended.reason = format!("in the review: {}", ended.reason);
        return Err(ended.resuming_at_gate().into());
    }

    let message = &finished.report.message;
    let Some(summary) = Summary::parse(message) else {
        let silent = Judgement::new(Verdict::Failed, "the reviewer gave no verdict");
        return Err(silent.showing(message).resuming_at_gate().into());
    };
    if summary.status == Status::Success {
        return Ok(());
    }

    let reasons = summary
        .failure_reason
        .unwrap_or_else(|| text::fit(message, 600));
    Err(
        Judgement::rejected(format!("the reviewer rejected it: {reasons}"))
            .showing(&reasons)
            .into(),
    )
}

/// All of the task's work, but for lockfiles.
fn diff(worktree: &Worktree, base: Option<&CommitId>, work: &Work) -> Result<String> {
    let git = &worktree.git;
    let base = git.or_empty_tree(base.map(|base| &**base))?;

    let style = ["diff", "--no-ext-diff", "--no-color", "--stat", "--patch"];
    let mut args = style.map(String::from).to_vec();
    args.extend([base, work.tree.to_string(), "--".to_owned()]);
    for entry in worktree.changes(work)? {
        if kinds::is_lockfile(&entry.path) {
            args.push(format!(":(exclude,literal){}", entry.path));
        }
    }
    git.call(&args).start_of_text(DIFF_BYTES)
}

/// Asks about `work`, which began from `base` and was done for this `task`.
pub fn prompt(
    worktree: &Worktree,
    task: &str,
    base: Option<&CommitId>,
    work: &Work,
) -> Result<String> {
    let task = escape_mentions(task);
    let diff = escape_mentions(&text::head(&diff(worktree, base, work)?, DIFF_BYTES));
    Ok(format!(
        "# Review a change\n\n\
         Another agent made the change below for this task, and its checks pass. You are its \
         reviewer: read what you need, and change nothing. Reject it only if a criterion is not \
         met, a test was weakened, or it breaks something. Matters of taste are no reason.\n\n\
         # The task\n\n{task}\n\n\
         # The diff\n\n{diff}\n\n\
         # Your answer\n\n\
         End your final message with this block. SUCCESS approves. FAILURE rejects, and your \
         reasons go to the next worker.\n\n\
         RALPH-SUMMARY-START\n\
         STATUS: SUCCESS|FAILURE\n\
         FAILURE_REASON: <what to mend, or none>\n\
         RALPH-SUMMARY-END\n"
    ))
}
