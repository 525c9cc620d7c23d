//! Pushes a run's own branch, and opens or updates its one pull request through `gh`.

use std::path::Path;

use serde::Deserialize;

use crate::git::Git;
use crate::git::upstream::{self, PATIENCE, Upstream};
use crate::journal::branch_board::BranchBoard;
use crate::journal::control::Control;
use crate::model::settings::Delivery;
use crate::process::{self, Process};
use crate::util::error::{Error, IoContext, Result};
use crate::util::files::{self, Encoding};
use crate::util::text::{self, regex};

/// GitHub takes 65,536 characters.
const BODY_BYTES: usize = 60_000;

/// It ends the body of each pull request of ours. GitHub does not show it.
const MARK: &str = "<!-- written by ralphloop -->";

/// Refuses what cannot be delivered, and returns any warning.
pub fn prepare(git: &Git, branch: &str, delivery: Delivery) -> Result<Option<&'static str>> {
    if delivery == Delivery::None {
        return Ok(None);
    }
    Upstream::of_own_branch(git, branch)?;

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

    let upstream = Upstream::of_own_branch(git, &branch.name)?;
    let again = format!(
        "`git push {} {}` tries again",
        text::quoted(&upstream.remote),
        text::quoted(&branch.name)
    );
    upstream.push(git, &branch.full_name()).map_err(|error| {
        Error::new(format!("the work is here, but not pushed: {}", error.cause)).hint(again)
    })?;

    let pushed = format!("pushed {} to {}", branch.name, upstream.remote);
    if delivery == Delivery::Push {
        return Ok(pushed);
    }

    let opened = pull_request(git, &branch, &upstream.remote, body)?;
    Ok(format!("{pushed}\n{opened}"))
}

/// An open pull request, as `gh` lists it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PullRequest {
    url: String,
    body: String,
    is_cross_repository: bool,
    head_repository_owner: Option<Owner>,
}

#[derive(Deserialize)]
struct Owner {
    login: String,
}

impl PullRequest {
    /// `gh` lists those from any fork's branch of that name.
    fn is_from(&self, owner: Option<&str>) -> bool {
        match owner.zip(self.head_repository_owner.as_ref()) {
            Some((ours, theirs)) => ours.eq_ignore_ascii_case(&theirs.login),
            None => !self.is_cross_repository,
        }
    }
}

/// Who owns a remote on a forge.
fn owner_of(git: &Git, remote: &str) -> Option<String> {
    let setting = |key: &str| {
        git.setting(&format!("remote.{remote}.{key}"))
            .ok()
            .flatten()
    };
    let url = setting("pushurl").or_else(|| setting("url"))?;
    let found = regex!(r"^(?:\w+://[^/]+/|[^/]+:)([^/]+)/[^/]+/?$").captures(&url)?;
    Some(found[1].to_owned())
}

fn pull_request(git: &Git, branch: &BranchBoard, remote: &str, body: &str) -> Result<String> {
    let file = branch.folder().join("pull-request.md");
    let body = text::head(&text::clean(body), BODY_BYTES);
    files::write(&file, &format!("{body}\n\n{MARK}\n"), Encoding::Utf8)?;
    let file = file.to_string_lossy();

    let name = &branch.name;
    let base = branch.about().made_from;
    let base_remote = match git.setting("remote.upstream.url")? {
        Some(_) => "upstream".to_owned(),
        None => upstream::fetch_remote(git, base.as_deref().unwrap_or(name))?,
    };
    let owner = owner_of(git, remote);
    let head = match &owner {
        Some(fork) if owner != owner_of(git, &base_remote) => format!("{fork}:{name}"),
        _ => name.clone(),
    };

    let title = format!("Tasks on {name}");
    let mut create = vec![
        "pr",
        "create",
        "--head",
        &head,
        "--title",
        &title,
        "--body-file",
        &file,
    ];
    // A base that the remote lacks is left to `gh`, which takes the default branch.
    if let Some(base) = &base
        && git
            .resolve(&format!("refs/remotes/{base_remote}/{base}"))?
            .is_some()
    {
        create.extend(["--base", base]);
    }
    let words: Vec<String> = create.iter().map(|word| text::quoted(word)).collect();
    let by_hand = format!("gh {}", words.join(" "));
    if !has_gh() {
        return Ok(format!("next: {by_hand}"));
    }

    let fields = "url,title,body,isCrossRepository,headRepositoryOwner";
    let list = [
        "pr", "list", "--head", name, "--state", "open", "--json", fields,
    ];
    let open: Vec<PullRequest> =
        serde_json::from_str(&gh(git, &list, &by_hand)?).unwrap_or_default();
    let Some(open) = open.iter().find(|open| open.is_from(owner.as_deref())) else {
        return Ok(format!(
            "opened {}",
            text::line(&gh(git, &create, &by_hand)?)
        ));
    };

    let url = text::line(&open.url);
    let by_hand = format!(
        "gh pr edit {} --body-file {}",
        text::quoted(&url),
        text::quoted(&file)
    );
    if !open.body.contains(MARK) {
        return Ok(format!(
            "{url} has a text that is not ours, so it stays; to replace it: {by_hand}"
        ));
    }
    gh(git, &["pr", "edit", &url, "--body-file", &file], &by_hand)?;
    Ok(format!("updated {url}"))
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
