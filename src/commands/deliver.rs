//! Pushes a run's own branch, and opens or updates its one pull request through `gh`.

use std::path::Path;

use serde_json::Value;

use crate::git::Git;
use crate::git::upstream::{PATIENCE, Upstream};
use crate::journal::branch_board::BranchBoard;
use crate::journal::control::Control;
use crate::model::settings::Delivery;
use crate::process::{self, Process};
use crate::util::error::{Error, IoContext, Result};
use crate::util::files::{self, Encoding};
use crate::util::text;

/// GitHub takes 65,536 characters.
const BODY_BYTES: usize = 60_000;

/// Refuses what cannot be delivered, and returns any warning.
pub fn prepare(git: &Git, branch: &str, delivery: Delivery) -> Result<Option<&'static str>> {
    if delivery == Delivery::None {
        return Ok(None);
    }
    Upstream::of_branch(git, branch)?;

    let lacks_gh = delivery == Delivery::PullRequest && !has_gh();
    Ok(lacks_gh.then_some(
        "`gh` is not installed, so the run will push the branch, and print the command that opens \
         its pull request",
    ))
}

fn has_gh() -> bool {
    process::find("gh", Path::new(".")).is_some()
}

/// Says what was done. `body` is for the pull request.
pub fn deliver(control: &Control, delivery: Delivery, body: &str) -> Result<String> {
    let git = &control.git;
    let Some(branch) = control.branch() else {
        return Ok("the branch is gone, so nothing is pushed".to_owned());
    };
    let tip = git.require(&branch.full_name())?;
    let base = branch.about().made_from;
    if git
        .is_ancestor(&tip, base.as_deref().unwrap_or("HEAD"))
        .unwrap_or(false)
    {
        return Ok(format!(
            "{} has nothing new, so it is not pushed",
            branch.name
        ));
    }

    let remote = Upstream::of_branch(git, &branch.name)?.remote;
    let again = format!(
        "`git push {} {}` tries again",
        text::quoted(&remote),
        text::quoted(&branch.name)
    );
    let upstream = Upstream {
        remote,
        branch: branch.full_name(),
    };
    upstream.push(git, &branch.full_name()).map_err(|error| {
        Error::new(format!("the work is here, but not pushed: {}", error.cause)).hint(again)
    })?;

    let pushed = format!("pushed {} to {}", branch.name, upstream.remote);
    if delivery == Delivery::Push {
        return Ok(pushed);
    }

    // A base that the remote lacks is left to `gh`, which takes the default branch.
    let is_there = |base: &String| {
        let name = format!("refs/remotes/{}/{base}", upstream.remote);
        git.resolve(&name).is_ok_and(|found| found.is_some())
    };
    let opened = pull_request(git, &branch, base.filter(is_there), body)?;
    Ok(format!("{pushed}\n{opened}"))
}

fn pull_request(
    git: &Git,
    branch: &BranchBoard,
    base: Option<String>,
    body: &str,
) -> Result<String> {
    let file = branch.folder().join("pull-request.md");
    files::write(&file, &text::head(body, BODY_BYTES), Encoding::Utf8)?;
    let file = file.to_string_lossy();

    let name = &branch.name;
    let title = format!("Tasks on {name}");
    let mut create = vec![
        "pr",
        "create",
        "--head",
        name,
        "--title",
        &title,
        "--body-file",
        &file,
    ];
    if let Some(base) = &base {
        create.extend(["--base", base]);
    }
    let words: Vec<String> = create.iter().map(|word| text::quoted(word)).collect();
    let by_hand = format!("gh {}", words.join(" "));
    if !has_gh() {
        return Ok(format!("next: {by_hand}"));
    }

    let list = [
        "pr", "list", "--head", name, "--state", "open", "--json", "url",
    ];
    let open: Value = serde_json::from_str(&gh(git, &list, &by_hand)?).unwrap_or_default();
    match open[0]["url"].as_str() {
        Some(url) => {
            let by_hand = format!(
                "gh pr edit {} --body-file {}",
                text::quoted(url),
                text::quoted(&file)
            );
            gh(git, &["pr", "edit", url, "--body-file", &file], &by_hand)?;
            Ok(format!("updated {}", text::line(url)))
        }
        None => Ok(format!(
            "opened {}",
            text::line(&gh(git, &create, &by_hand)?)
        )),
    }
}

fn gh(git: &Git, args: &[&str], by_hand: &str) -> Result<String> {
    let mut process = Process::new(&["gh"], &git.top);
    process.command.args(args).env("GH_PROMPT_DISABLED", "1");
    process.timeout = Some(PATIENCE);

    let output = process.output().to("run", "gh")?;
    if output.ending.succeeded() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let said = text::fit(&output.stderr.text(), 300);
    let cause = format!("the branch is pushed, but `gh` {}: {said}", output.ending);
    Err(Error::new(cause).hint(format!("mend that, then run: {by_hand}")))
}
