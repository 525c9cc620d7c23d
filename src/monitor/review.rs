//! `--review`: a second, read-only worker judges the diff against the criteria, once the checks have passed.

use super::cycle::Cycle;
use super::event::Verdict;
use super::verdict::{self, Judgement};
use super::workspace::is_lockfile;
use crate::agent::Agent;
use crate::agent::permissions::Permissions;
use crate::agent::summary::{Status, Summary};
use crate::skills::prompt::escape_mentions;
use crate::util::error::Result;
use crate::util::text;

const DIFF_BYTES: usize = 60_000;

impl Cycle<'_> {
    pub fn review(&mut self, agent: &Agent) -> Result<Option<Judgement>> {
        let git = &self.space.git;
        let head = self
            .holding
            .tree
            .as_ref()
            .and_then(|tree| tree.head.clone());
        let paths = self
            .holding
            .paths
            .iter()
            .filter(|path| !is_lockfile(path))
            .cloned()
            .collect();
        let work = git.tree_with(head.as_deref(), &paths, None)?;
        let base = self
            .holding
            .base
            .clone()
            .map_or_else(|| git.tree_with(None, &Default::default(), None), Ok)?;
        let diff = git.run(&[
            "diff",
            "--no-ext-diff",
            "--no-color",
            "--stat",
            "--patch",
            &base,
            &work,
            "--",
        ])?;
        let prompt = format!(
            "# Review a change\n\nAnother agent made the change below for this task, and its checks pass. You are its reviewer: \
             read what you need, and change nothing. Reject it only if a criterion is not met, a test was weakened, or it \
             breaks something. Matters of taste are no reason.\n\n# The task\n\n{}\n\n# The diff\n\n{}\n\n# Your answer\n\n\
             End your final message with this block. SUCCESS approves. FAILURE rejects, and your reasons go to the next \
             worker.\n\nRALPH-SUMMARY-START\nSTATUS: SUCCESS|FAILURE\nFAILURE_REASON: <what to mend, or none>\nRALPH-SUMMARY-END\n",
            escape_mentions(&self.task.clone().unwrap_or_default().describe()),
            escape_mentions(&text::head(&diff, DIFF_BYTES)),
        );
        self.run.doing(self.space.slot, "review");
        let before = self.holding.tree.clone().unwrap_or_default();
        let finished = self.launch(agent, "reviewer", &prompt, &Permissions::read_only())?;
        let found = self.inspect(false)?;
        let touched = self
            .space
            .changes(&before, &self.holding.tree.clone().unwrap_or_default());
        let rejected = |reason: String| Some(Judgement::new(Verdict::Rejected, reason));
        Ok(
            match (
                verdict::of_ending(&finished),
                Summary::parse(&finished.report.message),
            ) {
                _ if found.is_some() => found,
                _ if !touched.is_empty() => rejected(format!(
                    "{} changed during the review, after the checks",
                    text::join_limited(&touched, 5)
                )),
                (Some(ended), _) => Some(
                    Judgement {
                        reason: format!("in the review: {}", ended.reason),
                        ..ended
                    }
                    .standing(),
                ),
                (None, None) => Some(
                    Judgement::new(Verdict::Failed, "the reviewer gave no verdict")
                        .showing(&finished.report.message)
                        .standing(),
                ),
                (
                    None,
                    Some(Summary {
                        status: Status::Success,
                        ..
                    }),
                ) => None,
                (None, Some(summary)) => {
                    let reasons = summary
                        .failure_reason
                        .unwrap_or_else(|| text::fit(&finished.report.message, 600));
                    rejected(format!("the reviewer rejected it: {reasons}"))
                        .map(|judgement| judgement.showing(&reasons))
                }
            },
        )
    }
}
