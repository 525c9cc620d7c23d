//! `ralphloop demo`: a small real project in a temporary repository, for the real monitor, gate and
//! git to work on.

use std::path::Path;

use crate::board::store::{DEFAULT_PATH, Store};
use crate::config;
use crate::git::Git;
use crate::util::error::{IoContext, Result};
use crate::util::files::{self, Encoding};
use crate::util::text;

const README: &str =
    "# tally\n\nCounts the words of a text: `sh tally.sh < FILE`. It needs only a POSIX shell.\n";
const PROGRAM: &str = "#!/bin/sh\necho 'tally: not written yet' >&2\nexit 1\n";
const SETTINGS: &str = "[checks]\nalways = [\"sh -n tally.sh\"]\n";

const FILES: &[(&str, &str)] = &[
    ("README.md", README),
    ("tally.sh", PROGRAM),
    ("test.sh", include_str!("test.sh")),
    (config::FILE_NAME, SETTINGS),
    (DEFAULT_PATH, include_str!("workboard.json")),
];

/// The person's own identity, signing and hooks have no part in a demonstration.
const GIT_SETTINGS: &[(&str, &str)] = &[
    ("user.name", "ralphloop demo"),
    ("user.email", "demo@example.com"),
    ("commit.gpgsign", "false"),
    ("core.hooksPath", ".git/no-hooks"),
];

const WORKER_PATH: &str = ".git/scripted-worker.sh";
const SESSION_PATH: &str = ".git/scripted-session.sh";

/// The command of the project's scripted worker, which speaks the Agent Client Protocol.
pub fn scripted_worker(store: &Store) -> String {
    format!(
        "sh {}",
        text::quoted(&store.root().join(SESSION_PATH).to_string_lossy())
    )
}

/// Makes the project, and returns its board. The folder is left for the person to look at.
pub fn make() -> Result<Store> {
    let folder = tempfile::Builder::new()
        .prefix("ralphloop-demo-")
        .tempdir()
        .to("make", "a temporary folder")?
        .keep();
    let root = folder.canonicalize().to("find", &folder)?;

    for (name, text) in FILES {
        files::write(&root.join(name), text, Encoding::Utf8)?;
    }
    make_repository(&root)?;

    let worker = include_str!("worker.sh");
    files::write(&root.join(WORKER_PATH), worker, Encoding::Utf8)?;
    let session = include_str!("session.sh");
    files::write(&root.join(SESSION_PATH), session, Encoding::Utf8)?;

    let path = root.join(DEFAULT_PATH);
    Ok(Store { path })
}

fn make_repository(root: &Path) -> Result<()> {
    let git = Git::with_own_folder(root);

    git.run(&["init", "--quiet"])?;
    for (key, value) in GIT_SETTINGS {
        git.run(&["config", key, value])?;
    }

    git.run(&["add", "--force", "."])?;
    git.run(&["commit", "--quiet", "--message", "Plan tally"])?;
    Ok(())
}

/// A line for each of the project's commits, with its task and grade.
pub fn commits(store: &Store) -> Result<String> {
    let format = "--format=%h %s  %(trailers:key=Task,key=Proof,key=Criteria,separator=%x20%x20)";

    Git::find(store.root())?.run(&["log", "--no-show-signature", format])
}
