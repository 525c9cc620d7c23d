//! Shows long text through the pager that git would use.

use std::io::{IsTerminal, Write};
use std::process::Stdio;

use crate::git::Git;
use crate::process::{self, Process, signals};

/// Says whether it did. It does not if stdout is no terminal, or there is no pager.
pub fn show(git: &Git, text: &str) -> bool {
    if !std::io::stdout().is_terminal() {
        return false;
    }
    let Ok(pager) = git.run(&["var", "GIT_PAGER"]) else {
        return false;
    };

    let mut command = Process::new(&process::shell(&pager), &git.top).command;
    if std::env::var_os("LESS").is_none() {
        command.env("LESS", "FRX");
    }
    // Ctrl-C is the pager's, and must not end us under it.
    signals::listen();
    let Ok(mut child) = command.stdin(Stdio::piped()).spawn() else {
        return false;
    };

    if let Some(mut input) = child.stdin.take() {
        let _ = input.write_all(text.as_bytes());
    }
    child.wait().is_ok_and(|status| status.code() != Some(127))
}
