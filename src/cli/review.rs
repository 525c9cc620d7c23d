//! The `ralphloop` commands for going over finished work: `show`, `ack` and `undo`.

use std::io::IsTerminal;

use serde_json::json;

use super::{Context, Reply};
use crate::agent::steps::Steps;
use crate::commands::show::{Review, Transcript};
use crate::commands::{needs, undo};
use crate::git;
use crate::journal::control::Control;
use crate::journal::event::Step;
use crate::process::TICK;
use crate::ui::page::Page;
use crate::ui::reporter::Terminal;
use crate::ui::{console, pager};
use crate::util::error::{Error, Result};
use crate::util::text;

pub fn show(context: &Context, id: &str) -> Result<Reply> {
    let control = context.control()?;
    context.learn_secrets()?;
    let review = Review::of(&control, id)?;
    if context.json {
        return Ok(Reply::json(&review));
    }
    Ok(paged(&control, &Page::of_task(&review)))
}

fn paged(control: &Control, page: &Page) -> Reply {
    let text = page.text();
    if pager::show(&control.git, &text) {
        return Reply::default();
    }
    Reply::text(text)
}

/// On a terminal, that of a worker who is at work is followed to its end.
pub fn transcript(context: &Context, id: &str) -> Result<Reply> {
    let mut control = context.control()?;
    let transcripts = Transcript::of_task(&control, id)?;
    if transcripts.is_empty() {
        control.board()?.require(id)?;
        let cause = format!("no worker has worked on {id}");
        return Err(Error::new(cause).hint(format!(
            "`ralphloop show {}` shows the task",
            text::quoted(id)
        )));
    }

    let should_follow = !context.json && std::io::stdout().is_terminal() && control.is_running()?;
    let mut page = Page::default();
    for transcript in transcripts {
        page.add_transcript_heading(&transcript);
        let steps = Steps::of(&transcript.path, transcript.format);
        if transcript.is_live && should_follow {
            console::out(&page.text());
            return follow(&mut control, transcript.record.cycle, steps);
        }
        steps.finish(&mut |step| page.add_step(step));
    }

    if context.json {
        return Ok(Reply::json(&page));
    }
    Ok(paged(&control, &page))
}

fn follow(control: &mut Control, cycle: u32, mut steps: Steps) -> Result<Reply> {
    let mut print = |step| {
        let mut page = Page::default();
        page.add_step(step);
        console::out(&page.text());
    };
    let is_open = |control: &Control| {
        let mut open = control.journal.history.open.values();
        open.any(|open| open.record.cycle == cycle && open.step != Step::Commit)
    };

    while control.is_running()? && is_open(control) && !console::is_closed() {
        steps.catch_up(&mut print);
        std::thread::sleep(4 * TICK);
    }
    steps.finish(&mut print);
    Ok(Reply::default())
}

pub fn ack(context: &Context, id: &str) -> Result<Reply> {
    let done = needs::ack(&mut context.control()?, id)?;
    Ok(context.reply(&json!({"message": done}), || done.clone()))
}

pub fn undo(context: &Context, id: &str, why: &str) -> Result<Reply> {
    if context.json {
        console::use_json();
    }
    let undone = undo::undo(&context.store, id, why.trim(), Terminal::plain())?;

    let task = text::line(&undone.task);
    let mut said = format!("{task} is undone by {}", git::short(&undone.commit));
    let mut again = format!(
        "ralphloop start-task tasks:1 --task {}",
        text::quoted(&task)
    );
    if let Some(branch) = &undone.branch {
        said += &format!(" on {branch}");
        again += &format!(" --branch {}", text::quoted(branch));
    }
    said += ", and is todo again";
    if !undone.other_commits.is_empty() {
        said += &format!(
            "\nit also takes out what was committed while the task ran: {}\n\
             if one of those is yours, `git cherry-pick` it",
            text::join_limited(&undone.other_commits, 20)
        );
    }
    if !undone.dependents.is_empty() {
        let dependents = text::line(&text::join_limited(&undone.dependents, 20));
        said += &format!("\nthese finished tasks depend on it, and stay done: {dependents}");
    }
    Ok(context.reply(&undone, || format!("{said}\nnext: `{again}` does it anew")))
}
