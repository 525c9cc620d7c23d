//! `ralphloop grade`.

use super::agent::AgentArgs;
use super::{Context, Reply};
use crate::commands::grade::{self, Graded};
use crate::config::Config;
use crate::git;
use crate::model::crew::Crew;
use crate::model::criteria::{self, THE_CHECKS};
use crate::model::evidence;
use crate::model::settings::Settings;
use crate::ui::console;
use crate::ui::reporter::Terminal;
use crate::util::error::{Result, exit};
use crate::util::text;
use crate::workspace::Worktree;

#[derive(Debug, clap::Args)]
pub struct GradeArgs {
    /// A finished task, a commit or a range [default: your uncommitted changes]
    #[arg(value_name = "ID|COMMIT|A..B")]
    what: Option<String>,
    /// A check for work that has no task [default: `checks.always`, else the test command]
    #[arg(long, value_name = "COMMAND")]
    check: Vec<String>,
    /// Also ask a read-only agent for its opinion
    #[arg(long)]
    review: bool,
    #[command(flatten)]
    agent: AgentArgs,
}

pub fn grade(context: &Context, args: GradeArgs) -> Result<Reply> {
    let config = Config::load(context.store.root())?;
    let mut crew = Crew::default();
    if args.review {
        crew = Crew::of(args.agent.resolve(&config)?);
    }
    let settings = Settings {
        review: args.review,
        in_place: false,
        ..Settings::new(config, crew)
    };
    if context.json {
        console::use_json();
    }

    let checkout = Worktree::checkout(context.store.clone(), settings, Terminal::plain())?;
    let mut exits = Vec::new();
    grade::grade(&checkout, args.what.as_deref(), &args.check, |graded| {
        exits.push(graded.exit());
        match context.json {
            true => console::json(&serde_json::to_string(&graded).expect("a grade is JSON")),
            false => console::say(&describe(&graded)),
        }
    })?;

    let worst = [exit::FAILED, exit::NEEDS_PERSON]
        .into_iter()
        .find(|code| exits.contains(code));
    Ok(Reply::default().exits(worst.unwrap_or(exit::OK)))
}

fn describe(graded: &Graded) -> String {
    let commit = graded
        .commit
        .as_deref()
        .map(|commit| format!("{} ", git::short(commit)));
    let mut lines = vec![format!(
        "{}{}",
        commit.unwrap_or_default(),
        text::fit(&graded.subject, 90)
    )];
    let Some(grade) = graded.grade else {
        lines.push(format!(
            "  red: {}",
            graded.reason.as_deref().unwrap_or_default()
        ));
        let failed = graded.checks.iter().filter(|check| check.failed());
        lines.extend(failed.map(|check| text::indent(&text::tail(&check.output, 600), "  | ")));
        return lines.join("\n");
    };

    lines.push(format!(
        "  {}",
        evidence::grade_with_count(grade, &graded.criteria)
    ));
    let against = graded
        .evidence
        .iter()
        .filter(|found| found.is_doubt() || !found.unused.is_empty());
    lines.extend(against.map(|found| format!("  {}: {}", found.kind, found.detail)));
    for (number, criterion) in criteria::worst_first(&graded.criteria) {
        if criterion.text != THE_CHECKS {
            lines.push(format!(
                "  {number}. {}: {}",
                criterion.result,
                text::line(&criterion.text)
            ));
        }
        lines.push(format!("     {}", criterion.detail));
    }
    if let Some(review) = &graded.review {
        let verdict = if review.is_approved {
            "approves"
        } else {
            "rejects it"
        };
        lines.push(text::line(&format!(
            "the reviewer {verdict}. {}",
            review.reasons
        )));
    }
    lines.join("\n")
}
