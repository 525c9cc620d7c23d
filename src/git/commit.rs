//! Makes commits that the person's hooks and signing apply to, and moves their branch.

use std::time::{Duration, SystemTime};

use super::Git;
use super::index::{CHECKOUT_PATIENCE, OwnIndex};
use super::names::CommitId;
use super::objects::commit_tree_args;
use crate::process::{Ending, terminal};
use crate::util::error::{Error, Result};
use crate::util::text;

/// A signer may be waiting for a passphrase that nobody is there to type.
const SIGNER_PATIENCE: Duration = Duration::from_mins(2);

#[derive(Debug)]
pub enum Answer {
    Committed,
    /// A hook said no to the files, with this output.
    RefusedFiles(String),
    RefusedMessage(String),
}

impl Git {
    /// Commits what `index` holds. The person's own index is left as it was.
    pub fn commit(&self, index: &OwnIndex, message: &str, timeout: Duration) -> Result<Answer> {
        let drafted_before = self.message_drafted_at();
        let commit = [
            "commit",
            "--quiet",
            "--allow-empty",
            "--cleanup=whitespace",
            "--message",
            message,
        ];
        let run = || index.call(&commit).within(timeout).interruptible().output();
        let may_ask = terminal::has_reader() && self.is_enabled("commit.gpgsign")?;
        let output = if may_ask { terminal::lend(run) } else { run() }?;

        let printed = String::from_utf8_lossy(&output.stdout).into_owned() + &output.stderr.text();
        let said = text::clean(&printed).trim().to_owned();
        // git itself dies with 128, and a hook's refusal is 1. It drafts the message only once the
        // pre-commit hook has passed.
        match output.ending {
            Ending::Exited(0) => Ok(Answer::Committed),
            Ending::Exited(1) if self.message_drafted_at() == drafted_before => {
                Ok(Answer::RefusedFiles(said))
            }
            Ending::Exited(1) => Ok(Answer::RefusedMessage(said)),
            ending => {
                self.require_identity()?;
                let cause = format!("`git commit` {ending}: {}", text::fit(&said, 400));
                Err(Error::new(cause).hint(
                    "mend what git reports, then run the loop again: it will check and commit \
                     the work without a worker",
                ))
            }
        }
    }

    fn message_drafted_at(&self) -> Option<SystemTime> {
        self.dir
            .join("COMMIT_EDITMSG")
            .metadata()
            .ok()?
            .modified()
            .ok()
    }

    /// Puts another tree in the place of the head's, under the same message and with no hook.
    pub fn replace_head(&self, head: &str, tree: &str, parent: Option<&str>) -> Result<CommitId> {
        let message = self.message_of(head)?;
        let commit = self.commit_without_hooks(tree, parent.as_slice(), &message)?;
        self.move_head(head, Some(&commit))?;
        Ok(commit)
    }

    /// Signed, if the person's commits are. No branch moves.
    pub fn commit_without_hooks(
        &self,
        tree: &str,
        parents: &[&str],
        message: &str,
    ) -> Result<CommitId> {
        let mut args = commit_tree_args(tree, parents, message);
        if !self.is_enabled("commit.gpgsign")? {
            return self.run(&args).map(CommitId);
        }
        args.push("--gpg-sign");
        let sign = self.call(&args).within(SIGNER_PATIENCE).interruptible();
        terminal::lend(|| sign.text()).map(CommitId)
    }

    /// Moves the branch, if it is still at `from`. No file changes, and neither does the index.
    pub fn move_head(&self, from: &str, to: Option<&str>) -> Result<()> {
        match to {
            Some(to) => self.call(&["update-ref", "HEAD", to, from]).done(),
            None => self.call(&["update-ref", "-d", "HEAD", from]).done(),
        }
    }

    /// Moves `branch` on to a descendant, unless that would overwrite a file of which git has no
    /// copy.
    pub fn fast_forward(&self, branch: Option<&str>, commit: &str) -> Result<()> {
        // The person's options for merges, such as --squash, would make this something else.
        let no_options = format!("branch.{}.mergeOptions=", branch.unwrap_or("HEAD"));
        let merge = [
            "-c",
            &no_options,
            "merge",
            "--quiet",
            "--ff-only",
            "--no-squash",
            "--no-verify-signatures",
            "--no-autostash",
            "--no-overwrite-ignore",
            commit,
        ];
        self.move_files(&merge)
    }

    /// The same for any commit. Uncommitted changes to other files stay.
    pub fn reset_branch(&self, branch: &str, commit: &str) -> Result<()> {
        let checkout = [
            "checkout",
            "--quiet",
            "--no-overwrite-ignore",
            "-B",
            branch,
            commit,
        ];
        self.move_files(&checkout)
    }

    /// Safe only when all work in the tree is held by a commit.
    pub fn force_checkout(&self, commit: &str) -> Result<()> {
        let checkout = ["checkout", "--quiet", "--force", "--no-recurse-submodules"];
        self.move_files(&[&checkout[..], &["--detach", commit]].concat())
    }

    /// No hook runs, since a `post-merge` or `post-checkout` hook could change the person's files.
    fn move_files(&self, args: &[&str]) -> Result<()> {
        let args = [&["-c", "core.hooksPath=/dev/null"], args].concat();
        self.call(&args).within(CHECKOUT_PATIENCE).done()
    }
}
