//! The worker's part of a cycle: its prompt, its launch, and all that can be judged without the gate.

use super::cycle::Cycle;
use super::event::Verdict;
use super::settings::Work;
use super::verdict::{self, Judgement};
use super::{audit, progress};
use crate::agent::Agent;
use crate::agent::permissions::Permissions;
use crate::agent::summary::{self, Summary};
use crate::agent::worker::{self, Finished, Request};
use crate::board::{Board, Task};
use crate::checks;
use crate::git::tree::Paths;
use crate::skills::Skill;
use crate::skills::prompt::{self, Assignment};
use crate::ui::console;
use crate::util::error::Result;
use crate::util::{files, text};

impl Cycle<'_> {
    /// `None` means that the gate must judge.
    pub fn attempt(&mut self, agent: &Agent, board: Option<&Board>) -> Result<Option<Judgement>> {
        let (settings, mut planned) = (&self.run.settings, self.planned_checks());
        if settings.config.fail_first && self.record.attempt == 1 && !self.holding.has_work() {
            self.check_first()?;
        }
        if let (Some(board), None, false) = (board, &self.task, settings.is_free()) {
            let ready = board
                .ready()
                .into_iter()
                .take(20)
                .filter_map(|at| board.task(at).ok());
            planned = checks::plan(
                &ready
                    .flat_map(|task| task.list("commands"))
                    .collect::<Vec<String>>(),
                &settings.config.checks,
            );
        }
        let permissions = settings.permissions(&planned);
        if agent.adapter().is_some() {
            console::say_once(&format!(
                "  the worker {}",
                permissions.describe(&agent.name)
            ));
        }
        let finished = self.launch(agent, "worker", &self.prompt(board)?, &permissions)?;
        self.record.summary = Summary::parse(&finished.report.message);
        self.promised = settings.is_free()
            && summary::has_promise(&finished.report.message, settings.until.as_deref());
        if self.task.is_none() && !settings.is_free() {
            self.holding.task = audit::chosen(
                self.space,
                self.record
                    .summary
                    .as_ref()
                    .and_then(|summary| summary.task_id.as_deref()),
            )?;
            self.task = self
                .holding
                .task
                .as_ref()
                .zip(board)
                .map(|(id, board)| board.get(id))
                .transpose()?;
            (self.record.task, self.record.title) = (
                self.holding.task.clone(),
                self.task.as_ref().map(Task::title).unwrap_or_default(),
            );
        }
        let said = || {
            verdict::of_summary(
                self.record.summary.as_ref(),
                &finished.report.message,
                self.task.as_ref(),
                settings.is_free(),
            )
        };
        let judgement = verdict::of_ending(&finished).or_else(said);
        let named = [
            self.task.as_ref().map(|task| task.list("files")),
            self.record
                .summary
                .as_ref()
                .map(|s| s.files_changed.clone()),
        ];
        let named: Paths = named
            .iter()
            .flatten()
            .flatten()
            .map(|name| format!("{}{}", self.space.prefix, name.trim_start_matches("./")))
            .collect();
        self.space.reclaim(|path| named.contains(path))?;
        let found = self.inspect(judgement.is_none())?;
        let unchanged = || {
            verdict::of_no_change(
                self.task.as_ref(),
                self.holding.has_work() || self.pieces.is_some(),
            )
        };
        let judgement = match judgement {
            Some(stopped) if stopped.verdict == Verdict::Interrupted => Some(stopped),
            judgement => found.or(judgement).or_else(unchanged),
        };
        Ok(judgement)
    }

    fn prompt(&self, board: Option<&Board>) -> Result<String> {
        let settings = &self.run.settings;
        let mut handoff = self
            .run
            .history(|history| history.handoff(self.holding.id()));
        if let Some(relay) = progress::tail(self.space) {
            handoff.recent = relay;
        }
        if self.holding.has_work() {
            let (what, _) = handoff
                .failure
                .get_or_insert_with(|| ("It was cut short".to_owned(), String::new()));
            *what = format!("Earlier work on this is in the tree: build on it. {what}");
        }
        if !self.holding.conflicts.is_empty() {
            handoff.notes.push(format!(
                "First settle the conflict markers in {}, keeping both sides' work.",
                text::join_limited(&self.holding.conflicts, 8)
            ));
        }
        let free = |body: String| Skill {
            body,
            template: None,
            ..Skill::ours("start-task").expect("our own skill")
        };
        let skill = match &settings.work {
            Work::Tasks(skill) => skill.clone(),
            Work::File(path) => free(files::read(path)?),
            Work::Prompt(prompt) => free(prompt.clone()),
            _ => unreachable!("only tasks and prompts have workers"),
        };
        let assignment = match (board.filter(|_| !settings.is_free()), &self.task) {
            (Some(board), Some(task)) => Assignment::Task(board, task),
            (Some(board), None) => Assignment::Choice(board),
            (None, _) => Assignment::Free(settings.until.as_deref()),
        };
        prompt::render(&skill, &assignment, &handoff, &settings.config.checks)
    }

    pub fn launch(
        &mut self,
        agent: &Agent,
        role: &'static str,
        prompt: &str,
        permissions: &Permissions,
    ) -> Result<Finished> {
        let (run, slot, id) = (self.run, self.space.slot, self.holding.task.clone());
        let name = format!(
            "transcripts/{}-{}-{role}.log",
            run.history(|history| history.runs),
            self.record.cycle
        );
        let transcript = run.home.state.file(&name);
        let budget = run.limits.cost.map(|most| most - run.ledger().tally.cost);
        let model = self.record.model.clone().or(agent.model.clone());
        let (exec, timeout) = (&self.exec(), run.settings.timeout());
        let request = Request {
            agent,
            role,
            prompt,
            permissions,
            model: model.as_deref(),
            budget,
            timeout,
            exec,
            transcript: &transcript,
        };
        let mut skipped = false;
        let mut finished = worker::run(&request, &mut |action| {
            action.iter().for_each(|action| run.doing(slot, action));
            skipped = id.is_some() && run.journal().history.run.skip == id;
            skipped
        })?;
        if skipped {
            finished.ending = crate::process::Ending::Interrupted;
        }
        let report = &finished.report;
        run.ledger().tally.cost += report.cost.unwrap_or(0.0);
        self.record.cost_usd = report
            .cost
            .map(|cost| cost + self.record.cost_usd.unwrap_or(0.0))
            .or(self.record.cost_usd);
        if let Some(used) = report.tokens {
            let tokens = self.record.tokens.get_or_insert_default();
            (tokens.input, tokens.output) = (
                tokens.input.saturating_add(used.input),
                tokens.output.saturating_add(used.output),
            );
        }
        self.record.denied.extend(report.denied.iter().cloned());
        self.record
            .transcript
            .get_or_insert_with(|| transcript.display().to_string());
        Ok(finished)
    }
}
