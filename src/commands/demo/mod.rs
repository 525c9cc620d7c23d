//! `ralphloop demo`: a small real project in a temporary repository, for the real monitor, gate and git to work on.

use std::path::Path;

use crate::board::store::{DEFAULT_PATH, Store};
use crate::git::Git;
use crate::util::error::{IoContext, Result};
use crate::util::files::{self, Encoding};

const README: &str =
    "# tally\n\nCounts the words of a text: `sh tally.sh < FILE`. It needs only a POSIX shell.\n";
const PROGRAM: &str = "#!/bin/sh\necho 'tally: not written yet' >&2\nexit 1\n";
const SETTINGS: &str = "[checks]\nalways = [\"sh -n tally.sh\"]\nprotect = [\"test.sh\"]\n";

/// Makes the project, and returns its board and the command of its scripted worker. The folder is left for the
/// person to look at.
pub fn make() -> Result<(Store, String)> {
    let folder = tempfile::Builder::new()
        .prefix("ralphloop-demo-")
        .tempdir()
        .to("make", "a temporary folder")?
        .keep();
    let root = folder.canonicalize().to("find", &folder)?;
    let write = |name: &str, text: &str| files::write(&root.join(name), text, Encoding::Utf8);
    let project = [
        ("README.md", README),
        ("tally.sh", PROGRAM),
        ("test.sh", include_str!("test.sh")),
        (crate::config::FILE_NAME, SETTINGS),
        (DEFAULT_PATH, include_str!("workboard.json")),
    ];
    project
        .iter()
        .try_for_each(|(name, text)| write(name, text))?;
    let git = Git {
        top: root.clone(),
        dir: root.join(".git"),
        common: root.join(".git"),
    };
    git.run(&["init", "--quiet"])?;
    // The person's own identity, signing and hooks have no part in a demonstration.
    for (key, value) in [
        ("user.name", "ralphloop demo"),
        ("user.email", "demo@example.com"),
        ("commit.gpgsign", "false"),
        ("core.hooksPath", ".git/no-hooks"),
    ] {
        git.run(&["config", key, value])?;
    }
    git.run(&["add", "--force", "."])?;
    git.run(&["commit", "--quiet", "--message", "Plan tally"])?;
    write(".git/scripted-worker.sh", include_str!("worker.sh"))?;
    Ok((
        Store {
            path: root.join(Path::new(DEFAULT_PATH)),
        },
        "sh .git/scripted-worker.sh".to_owned(),
    ))
}
