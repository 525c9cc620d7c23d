//! Commits through the person's hooks, under a subject that those will take.

use super::{Worktree, guard};
use crate::git::commit::Answer;
use crate::git::index::OwnIndex;
use crate::git::{CommitId, Paths};
use crate::util::error::{Error, Result};
use crate::util::text::{self, regex};

const SUBJECT_CHARS: usize = 72;

/// How many of the latest subjects show the repository's habit.
const HABIT_COMMITS: usize = 20;

pub enum Subject {
    /// Ours, as we would write it, and as it reads after `chore: `.
    Ours {
        plain: String,
        chore: String,
    },
    Workers(String),
    /// The person's, which is used as it is or not at all.
    Users(String),
}

impl Subject {
    pub fn ours(plain: String) -> Self {
        Self::Ours {
            chore: plain.clone(),
            plain,
        }
    }

    /// What to commit under where no hook will have a say.
    pub fn first_choice(&self, worktree: &Worktree) -> String {
        self.attempts(self.follows_convention(worktree)).remove(0)
    }

    fn follows_convention(&self, worktree: &Worktree) -> bool {
        // A repository with no commit has no habit.
        let look_up = || {
            is_habit(
                &worktree
                    .git
                    .recent_subjects(HABIT_COMMITS)
                    .unwrap_or_default(),
            )
        };
        matches!(self, Self::Ours { .. })
            && *worktree
                .origin()
                .has_conventional_subjects
                .get_or_init(look_up)
    }

    /// What to try, in order.
    fn attempts(&self, is_conventional: bool) -> Vec<String> {
        let mut attempts = match self {
            Self::Ours { chore, .. } if is_conventional => vec![as_chore(chore)],
            Self::Ours { plain, chore } => vec![shortened(plain), as_chore(chore)],
            Self::Workers(subject) => vec![shortened(subject), as_chore(subject)],
            Self::Users(message) => vec![message.clone()],
        };
        attempts.dedup();
        attempts
    }
}

fn shortened(subject: &str) -> String {
    let subject = text::line(subject);
    if subject.chars().count() > SUBJECT_CHARS {
        return text::head(&subject, SUBJECT_CHARS);
    }
    subject
}

fn conventional_prefix(subject: &str) -> Option<&str> {
    let prefix = regex!(r"^[a-z]+(\([^)]*\))?!?: ").find(subject)?;
    Some(prefix.as_str())
}

/// commitlint's usual rules also want a small first letter, and no full stop.
fn as_chore(subject: &str) -> String {
    let words = &subject[conventional_prefix(subject).map_or(0, str::len)..];
    let mut letters = words.trim_end_matches('.').chars();
    let first: String = letters
        .next()
        .into_iter()
        .flat_map(char::to_lowercase)
        .collect();
    shortened(&format!("chore: {first}{}", letters.as_str()))
}

fn is_habit(subjects: &[String]) -> bool {
    let conventional = subjects
        .iter()
        .filter_map(|subject| conventional_prefix(subject));
    2 * conventional.count() > subjects.len()
}

/// Commits what `index` holds. A subject that a hook refuses is tried once more as a chore.
pub fn commit_index(
    worktree: &Worktree,
    index: &OwnIndex,
    subject: &Subject,
    body: &str,
) -> Result<Answer> {
    let timeout = worktree.settings.checks.timeout();
    let mut first_refusal = None;
    for subject in subject.attempts(subject.follows_convention(worktree)) {
        match worktree
            .git
            .commit(index, &format!("{subject}\n\n{body}"), timeout)?
        {
            refusal @ Answer::RefusedMessage(_) => _ = first_refusal.get_or_insert(refusal),
            answer => return Ok(answer),
        }
    }
    Ok(first_refusal.expect("there is a subject to try"))
}

/// Commits some of the checkout's files that no check need judge, and nothing else. `what` names
/// them in an error.
pub fn commit_paths(
    checkout: &Worktree,
    paths: &Paths,
    subject: &Subject,
    what: &str,
) -> Result<CommitId> {
    let git = &checkout.git;
    let status = git.status()?;
    guard::begin(checkout, &status, paths)?;
    git.wait_for_locks(status.branch.as_deref())?;

    let index = OwnIndex::empty(git);
    index.copy_real_index(&Default::default())?;
    index.reset(status.head.as_deref())?;
    index.set(&git.entries_on_disk(paths)?)?;
    let committed = match commit_index(checkout, &index, subject, "") {
        Ok(Answer::Committed) => keep_to(checkout, paths),
        Ok(Answer::RefusedFiles(said) | Answer::RefusedMessage(said)) => {
            let cause = format!("a commit hook refused {what}: {}", text::fit(&said, 300));
            Err(Error::new(cause).hint("mend that, and commit by hand"))
        }
        Err(error) => Err(error),
    };
    guard::rescue(checkout)?;
    guard::end(checkout)?;
    committed
}

/// Takes out of the new head whatever a hook added beyond `paths`, and brings the index up to it.
fn keep_to(checkout: &Worktree, paths: &Paths) -> Result<CommitId> {
    let git = &checkout.git;
    let mut head = git.inspect("HEAD")?;
    let all = head.changes.len();
    head.changes.retain(|entry| paths.contains(&entry.path));

    if head.changes.len() < all {
        let tree = git.tree_with(head.parent.as_deref(), &head.changes)?;
        head.id = git.replace_head(&head.id, &tree, head.parent.as_deref())?;
    }
    git.stage(&head.changes)?;
    Ok(head.id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_subject_has_its_attempts() {
        let ours = || Subject::ours("Split A into 2 tasks".to_owned());
        let workers = |subject: &str| Subject::Workers(subject.to_owned());
        for (subject, is_conventional, expected) in [
            (
                ours(),
                false,
                "Split A into 2 tasks | chore: split A into 2 tasks",
            ),
            (ours(), true, "chore: split A into 2 tasks"),
            (
                workers("Add login."),
                false,
                "Add login. | chore: add login",
            ),
            (
                workers("wip(a): Login"),
                false,
                "wip(a): Login | chore: login",
            ),
            (workers("chore: tidy"), false, "chore: tidy"),
            (Subject::Users("Mine".to_owned()), true, "Mine"),
        ] {
            assert_eq!(subject.attempts(is_conventional).join(" | "), expected);
        }
    }

    #[test]
    fn a_habit_is_most_of_the_subjects() {
        let habit =
            |subjects: &[&str]| is_habit(&Vec::from_iter(subjects.iter().map(|s| s.to_string())));
        assert!(habit(&["feat(a)!: b", "fix: c", "Initial commit"]));
        assert!(!habit(&["fix: c", "AUTH-1: Add login"]));
        assert!(!habit(&[]));
    }
}
