//! Runs the agent that plans. Each way of doing so returns the agent's last words.

use std::time::Instant;

use super::Idea;
use crate::agent::Format;
use crate::agent::permissions::Project;
use crate::agent::worker::{self, Request};
use crate::journal::reporter::UiEvent;
use crate::model::record::Notice;
use crate::process::signals;
use crate::skills::Skill;
use crate::skills::prompt::escape_mentions;
use crate::util::error::{Error, IoContext, Result};
use crate::util::text::{self, regex};
use crate::workspace::Worktree;

const HEADLESS_RULES: &str = "\
# Rules that override all above

Nobody can answer you now. Rather than ask, decide, and record each assumption under \
\"Assumptions\" in the docs that you write. Treat your proposal as accepted: write the docs, then \
add the tasks with `workboard edit add`. Leave existing tasks as they are, and don't commit.";

/// What takes the place of our own skill's steps that wait for the person.
const HEADLESS_STEPS: &str = include_str!("../../../skills/project-plan/headless.md");

const CONVERSATION_RULES: &str = "When the tasks are on the board, don't commit: tell the person \
                                  to leave this session, and the plan will be checked.";

/// A conversation's prompt is one argument, which cannot hold much more than this.
const MOST_ARGUMENT_BYTES: usize = 100_000;

/// The skill, as far as it applies when nobody is there to ask.
pub fn headless_instructions(skill: &Skill) -> String {
    if !skill.is_unedited() {
        return format!("{}\n\n{HEADLESS_RULES}", skill.body);
    }

    let ours = Skill::ours(&skill.name).expect("an unedited skill is ours");
    let waiting_steps = regex!(r"(?ms)^2\. .*?^4\. ");
    let body = waiting_steps.replace(&ours.body, format!("{HEADLESS_STEPS}4. "));
    format!("{body}\n\nLeave the commit to the monitor, which checks the plan first.")
}

pub fn run_headless(checkout: &Worktree, brief: &str) -> Result<String> {
    let settings = &checkout.settings;
    let reporter = &checkout.recorder.reporter;
    let agent = &settings.crew.agents[0];
    let request = Request {
        agent,
        role: "planner",
        prompt: brief,
        permissions: &settings.permissions(&Project::default(), &[]),
        model: agent.model.as_deref(),
        budget: settings.limits.cost,
        timeout: settings.timeout,
        session: None,
        exec: &checkout.exec,
        transcript: &checkout.state.file("transcripts/plan.log"),
        follows_up: false,
    };

    let began = Instant::now();
    let mut latest = String::new();
    let finished = worker::run(&request, &mut |news| {
        if let Some(action) = news.action {
            latest = action;
        }
        for charge in &news.charges {
            checkout
                .recorder
                .say_once(&Notice::of_charge(agent, charge).what);
        }
        let time = text::duration(began.elapsed().as_secs_f64());
        reporter.report(UiEvent::Live(&[format!("planning {time} {latest}")]));
        false
    });
    reporter.report(UiEvent::Quiet);

    let finished = finished?;
    for command in &finished.report.denied {
        let denial = request.permissions.explain(command, &checkout.exec.root);
        checkout.recorder.say(&format!("the planner was {denial}"));
    }
    finished.answer()
}

/// Has a headless planner mend the plan that it made.
pub fn mend(checkout: &Worktree, brief: &str, findings: &str) -> Result<String> {
    let findings = escape_mentions(&text::head(findings, 6000));
    let brief = format!(
        "{brief}\n\n# Findings\n\n\
         The plan is on the board already. Mend these in it, and add nothing twice:\n\n\
         {findings}"
    );

    run_headless(checkout, &brief)
}

/// Opens the person's own agent on the terminal, where its words are not ours to read.
pub fn converse(checkout: &Worktree, brief: &str, idea: &Idea) -> Result<String> {
    let agent = &checkout.settings.crew.agents[0];
    agent.require(checkout.store.root())?;
    if matches!(agent.format, Format::Acp) {
        let cause = "an agent that speaks ACP has no terminal of its own to talk in";
        return Err(Error::usage(cause).hint("add `--yes`, or pick another `--agent`"));
    }

    let brief = match &idea.file {
        Some(file) if brief.len() > MOST_ARGUMENT_BYTES => {
            let start = text::head(brief, 20_000);
            format!("{start}\n\nRead the rest in {}.", file.display())
        }
        _ => brief.to_owned(),
    };
    let argv = agent.conversation(&format!("{brief}\n\n{CONVERSATION_RULES}"));

    let mut process = checkout.exec.process(&argv, None);
    process.command.env("RALPH_ROLE", "planner");
    process.interactive().to("start", &argv[0])?;

    // Ctrl-C is how people leave some agents.
    signals::set_interrupted(false);
    Ok(String::new())
}
