//! Has a cycle's work checked, and turns what is found into its grade or its verdict.

use super::open_cycle::OpenCycle;
use super::{asked, audit, earlier_checks, prompt};
use crate::board::Status;
use crate::checks::{self, Check, flaws, reading, shell};
use crate::git;
use crate::journal::event::Step;
use crate::model::evidence::{self, Evidence, Grade, Kind};
use crate::model::judgement::{Judgement, NotLanded, halt};
use crate::model::kinds;
use crate::model::record::{Notice, Verdict};
use crate::model::settings::PromptSource;
use crate::model::work::{BeforeCommits, TaskWork};
use crate::proof::{self, Asked, Checked, Failure, Findings, Proof, Spec};
use crate::util::error::{Error, Result};
use crate::util::text;
use crate::workspace::{self, kept, outputs, parked, prepare, secrets, snapshot, submodules};

/// How many of the files that the checks made a record lists.
const LISTED: usize = 20;

const COMMIT_BY_FORCE: &str = "if a fresh clone should have it, commit it: `git add --force` takes \
                               an ignored file, and an empty folder needs a file in it";

pub fn check(cycle: &mut OpenCycle<'_>) -> Result<Checked, NotLanded> {
    if cycle.pieces.is_some() {
        // A split lands only the board, which the audit has judged.
        set_aside_for_first_piece(cycle)?;
        return Ok(Checked::no_change(cycle.worktree, cycle.work())?);
    }

    follow_person(cycle)?;
    let checked = loop {
        let spec = spec(cycle);
        checks::require_decided(&spec.checks, cycle.id()).map_err(halt)?;
        let proof = run(cycle, &spec)?;
        // A person may change the task's commands while the old ones run.
        follow_person(cycle)?;
        match proof {
            _ if cycle.planned_checks() != spec.checks => {}
            Proof::Passed(checked) => break checked,
            Proof::Failed(_, failure) => return Err(verdict_on(cycle, failure)),
        }
    };

    cycle.held.conflicts.clear();
    refuse_what_is_the_persons(cycle)?;
    refuse_changes_in_submodules(cycle)?;
    give_grade(cycle, &checked)?;
    Ok(checked)
}

/// Takes in the person's orders and their edits of the board, which may have cancelled the task.
pub(super) fn follow_person(cycle: &mut OpenCycle<'_>) -> Result<(), NotLanded> {
    if cycle
        .worktree
        .recorder
        .history(|history| history.run.skip.contains(cycle.id()))
    {
        return Err(Judgement::new(Verdict::Interrupted, "a person skipped it").into());
    }
    cycle.follow_board()?;
    if cycle.held.task.is_none() || cycle.target.claims.store().is_none() {
        return Ok(());
    }
    match cycle.task.as_ref().map(|task| task.status()) {
        Some(Status::InProgress | Status::Done) => Ok(()),
        // A task that its worker has just chosen is shown as it was before the claim.
        _ if cycle.target.claims.holds(cycle.id())? => Ok(()),
        status => Err(Judgement::cancelled(cycle.id(), status.as_ref()).into()),
    }
}

fn spec(cycle: &OpenCycle<'_>) -> Spec {
    let worktree = cycle.worktree;
    let settings = &worktree.settings;
    let checks = cycle.planned_checks();
    let commands: Vec<String> = checks.iter().map(|check| check.command.clone()).collect();

    let by_workers = worktree
        .recorder
        .history(|history| history.past.named_by_workers(cycle.id()));
    let by_workers = workspace::full_names(&worktree.prefix, &Vec::from_iter(by_workers));
    let board = worktree.store.load().ok();
    let summary = cycle.held.summary.as_ref();
    Spec {
        asked: match &cycle.task {
            Some(task) => asked::of(task, board.as_ref()),
            None => Asked {
                text: prompt::instructions(cycle),
                ..Asked::default()
            },
        },
        lines: summary
            .map(|summary| summary.evidence.clone())
            .unwrap_or_default(),
        earlier_pages: worktree
            .recorder
            .history(|history| history.past.latest_pages.clone().into()),
        earlier_checks: earlier_checks::for_gate(worktree, &commands),
        checks,
        commands: cycle.commands(),
        files: &cycle.named() - &by_workers,
        may_be_generated: cycle.named_or_reported(),
        conflicts: cycle.held.conflicts.clone(),
        left_out: cycle.outside.left_out.clone(),
        before_commits: cycle.held.before_commits.clone(),
        began_green: !settings.allow_red && !matches!(settings.source, PromptSource::ByHand),
        is_quick: settings.quick,
        exec: cycle.exec(),
    }
}

fn run(cycle: &mut OpenCycle<'_>, spec: &Spec) -> Result<Proof, NotLanded> {
    let before = cycle.work().clone();
    cycle.begin(Step::Gate)?;
    if cycle.held.conflicts.is_empty() {
        prepare::set_up_for_unlanded(cycle.worktree, &before)?;
    }

    let proof = proof::check(cycle.worktree, before.clone(), spec)?;
    match &proof {
        Proof::Passed(checked) => take_findings(cycle, checked.findings()),
        Proof::Failed(findings, _) => {
            take_findings(cycle, findings);
            let what = format!(
                "the work on {} as it was before the checks rewrote it",
                cycle.name()
            );
            kept::keep_undone(cycle.worktree, &what, &findings.work.tree, &before.tree)?;
        }
    }
    audit::after_checks(cycle, &before)?;
    Ok(proof)
}

fn take_findings(cycle: &mut OpenCycle<'_>, findings: &Findings) {
    cycle.held.work = Some(findings.work.clone());
    let record = &mut cycle.record;
    record.checks.clone_from(&findings.checks);
    record.evidence.clone_from(&findings.evidence);
    record.criteria.clone_from(&findings.criteria);
    record.gates += findings.gates;

    for path in findings
        .made
        .iter()
        .filter(|path| !kinds::is_lockfile(path))
    {
        if record.uncommitted.len() < LISTED && !record.uncommitted.contains(path) {
            record.uncommitted.push(path.clone());
        }
    }
}

fn verdict_on(cycle: &OpenCycle<'_>, failure: Failure) -> NotLanded {
    let blocked = matches!(failure, Failure::Red)
        .then(|| beyond_a_worker(cycle))
        .flatten();
    blocked.map_or_else(
        || judgement_of(failure, &cycle.record.checks),
        NotLanded::from,
    )
}

/// `checks` are as they ran.
pub fn judgement_of(failure: Failure, checks: &[Check]) -> NotLanded {
    let judgement = match failure {
        Failure::Red => {
            let (reason, output) = checks::failure(checks).expect("one is red");
            Judgement::rejected(reason).showing(&output).mendable()
        }
        Failure::BreaksEarlierTask(earlier, ran) => {
            let reason = format!("it breaks an earlier task: {}", earlier.describe(&ran));
            Judgement::rejected(reason).showing(&ran.output).mendable()
        }
        Failure::BreaksTheServer(said) => {
            let (what, output) = said.split_once('\n').unwrap_or((&said, ""));
            Judgement::rejected(format!("with this change, {what}"))
                .showing(output)
                .mendable()
        }
        Failure::ConflictMarkers(paths) => Judgement::rejected(format!(
            "conflict markers remain in {}",
            text::join_limited(paths, 5)
        )),
        Failure::AbsoluteLink(path) => {
            let path = text::line(&path);
            Judgement::rejected(format!(
                "the link {path} would break in any other checkout: make it relative"
            ))
        }
        Failure::HoldsSecret { path, name } => {
            let path = text::line(&path);
            let reason = format!("{path} holds the secret {name}, which may not be committed");
            let remedy = "Read it from the environment, or write another, made-up value there. If it \
                          is no secret, a person can commit it once, as in .env.example.";
            Judgement::rejected(reason).showing(remedy).mendable()
        }
        Failure::HeadKeepsMoving => {
            let error = Error::needs_person("commits kept being made while the checks ran");
            return halt(error.hint("if a check commits, mend it; otherwise run the loop again"));
        }
        Failure::Interrupted => {
            Judgement::new(Verdict::Interrupted, "the checks were stopped").resuming_at_gate()
        }
    };
    judgement.into()
}

/// Blocks the task if a check failed that no worker could mend, so that no retry is spent on it.
fn beyond_a_worker(cycle: &OpenCycle<'_>) -> Option<Judgement> {
    let mut failed = cycle.record.checks.iter().filter(|check| check.failed());
    failed.find_map(|check| {
        let in_english = in_english(cycle, check).ok().flatten();
        let (reason, remedy) = flaw_in_check(cycle, in_english.as_ref().unwrap_or(check))?;
        let judgement = Judgement::blocked_until(&reason, &remedy, cycle.held.task.as_deref());
        Some(judgement.showing(&check.output))
    })
}

/// A flaw is told by what the shell says, so a suspect check runs again where it speaks another
/// language.
fn in_english(cycle: &OpenCycle<'_>, check: &Check) -> Result<Option<Check>> {
    let mut locales = ["LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"]
        .into_iter()
        .flat_map(std::env::var);
    let is_foreign = locales.any(|locale| !text::regex!(r"^($|C\b|POSIX|en)").is_match(&locale));
    let settings = &cycle.worktree.settings.checks;
    if !is_foreign || !flaws::is_suspect(check) || !reading::is_repeatable(&check.command, settings)
    {
        return Ok(None);
    }
    let exec = cycle.exec().with("LC_ALL", "C").with("LANGUAGE", "en");
    let ran = checks::run_one(&check.command, settings.timeout(), &exec);
    outputs::clear_up(cycle.worktree, cycle.work(), |_, _| false)?;
    ran.map(Some)
}

/// What is wrong with the check itself, and the remedy.
fn flaw_in_check(cycle: &OpenCycle<'_>, check: &Check) -> Option<(String, String)> {
    let name = check.name();
    let change_it = match &cycle.held.task {
        Some(id) if !cycle.worktree.checks().is_always(&check.command) => {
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

/// The checks passed with a change to the person's own files, which no commit may hold.
fn refuse_what_is_the_persons(cycle: &mut OpenCycle<'_>) -> Result<(), NotLanded> {
    if let Some(before) = &cycle.held.before_commits
        && let Some(paths) = unfit_for_commits(cycle, before)?
    {
        let take_back = match &before.base {
            Some(base) => format!("git reset {}", git::short(base)),
            None => "git update-ref -d HEAD && git reset".to_owned(),
        };
        let cause = format!(
            "a commit made during the attempt holds what is not the task's to commit: {paths}"
        );
        let hint =
            format!("`{take_back}` takes it back, and the next run commits the task's files alone");
        return Err(halt(Error::needs_person(cause).hint(hint)));
    }

    let files = std::mem::take(&mut cycle.outside.users_files);
    if files.is_empty() {
        return Ok(());
    }
    let paths = text::join_limited(&files, 5);
    if cycle.worktree.is_checkout() {
        let cause = format!("your uncommitted changes and the worker's meet in {paths}");
        let hint = "the checks pass; look with `git diff`, and the next run commits the rest";
        return Err(halt(Error::needs_person(cause).hint(hint)));
    }

    snapshot::set_users_files_aside(cycle.worktree, cycle.id(), &files)?;
    let reason = format!("it changed its copy of your {paths}, which no commit holds");
    let remedy = "make that change yourself, from the copy that `ralphloop report` names";
    Err(Judgement::blocked_until(&reason, remedy, cycle.held.task.as_deref()).into())
}

/// What the commits that a worker made in the checkout hold, and must not.
fn unfit_for_commits(cycle: &OpenCycle<'_>, before: &BeforeCommits) -> Result<Option<String>> {
    if !before.swept.is_empty() && cycle.held.accepted_by_user.is_none() {
        return Ok(Some(text::join_limited(&before.swept, 5)));
    }
    let has_secret = secrets::is_in_commits(&cycle.worktree.git, before.base.as_deref())?;
    Ok(has_secret.then(|| "a secret".to_owned()))
}

fn refuse_changes_in_submodules(cycle: &mut OpenCycle<'_>) -> Result<(), NotLanded> {
    let worktree = cycle.worktree;
    let unpushed = submodules::unpushed(&worktree.git, &worktree.changes(cycle.work())?)?;
    let paths = text::join_limited(&unpushed | &cycle.outside.dirty_submodules, 3);
    if paths.is_empty() {
        return Ok(());
    }

    let mut remedy = "commit and push them there".to_owned();
    if !worktree.is_checkout() {
        submodules::set_aside(worktree, cycle.id(), cycle.work())?;
        cycle.take_snapshot()?;
        remedy = format!("apply the patch that `ralphloop report` names, {remedy}");
    }
    let reason = format!("a fresh clone would not get its changes in the submodule {paths}");
    Err(Judgement::blocked_until(&reason, &remedy, cycle.held.task.as_deref()).into())
}

fn give_grade(cycle: &mut OpenCycle<'_>, checked: &Checked) -> Result<(), NotLanded> {
    let evidence = &checked.findings().evidence;
    let grade = checked.grade();
    if grade == Grade::Doubtful
        && cycle.worktree.settings.strict
        && cycle.held.accepted_by_user.is_none()
    {
        let doubts = evidence::doubts(evidence);
        let reason = format!("it is doubtful, which --strict refuses: {}", doubts[0]);
        let mut judgement = Judgement::rejected(reason).showing(&doubts[1..].join("\n"));
        judgement.is_mendable = evidence.iter().any(Evidence::is_mendable_doubt);
        return Err(judgement.into());
    }

    for doubt in evidence
        .iter()
        .filter(|found| found.kind == Kind::FreshClone)
    {
        let what = format!("{}: {}", cycle.name(), doubt.detail);
        cycle.worktree.notice(Notice::new(what, COMMIT_BY_FORCE))?;
    }
    cycle.record.grade = Some(grade);
    Ok(())
}

/// What a worker wrote before it split its task waits for the first piece, on that piece's branch.
fn set_aside_for_first_piece(cycle: &mut OpenCycle<'_>) -> Result<()> {
    let worktree = cycle.worktree;
    let work = cycle.work().clone();
    let Some([first, ..]) = cycle.pieces.as_deref() else {
        return Ok(());
    };
    if worktree.changes(&work)?.is_empty() {
        return Ok(());
    }

    let mut piece = TaskWork::of(&first.id(), worktree.recorder.lineage_of(first)?);
    piece.was_refused = cycle.held.was_refused;
    let branch = parked::save(
        worktree,
        &piece,
        &work,
        "Written before its task was split.",
    )?;
    if !piece.was_refused {
        cycle.target.claims.share(&branch)?;
    }

    cycle.begin(Step::Gate)?;
    prepare::end_unlanded(worktree, cycle.id(), &work)?;
    cycle.held.work = Some(work.with_tree(worktree.tree()?));
    Ok(())
}
