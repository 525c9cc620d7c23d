//! `--shared`: many clones work one board, with the git remote as their only meeting place.
//!
//! A host holds a task through a claim ([`claims`]), which it renews as a lease. Landing moves the branch and deletes
//! the claim in one atomic push, so a host whose claim was taken over cannot land. The branch itself is never forced.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use super::event::Phase;
use super::lock;
use super::queue::Tip;
use super::run::Run;
use super::workspace::Workspace;
use crate::board::Board;
use crate::git::claims::{self, CLAIMS, Claim, SEEN_PARKED};
use crate::git::shelf::{branch_of, ref_name};
use crate::git::upstream::{PATIENCE, Upstream};
use crate::process::signals;
use crate::util::error::{Error, IoContext, Result, exit};
use crate::util::{clock, files, text};

#[derive(Debug)]
pub struct Remote {
    upstream: Upstream,
    /// This clone's name, the same after a crash.
    me: String,
    lease: Duration,
    empty_tree: String,
    /// The claims as last seen. Locked for the length of each network call, which must not overlap another.
    claims: Mutex<BTreeMap<String, Claim>>,
    /// The tasks whose claims we renew.
    wanted: Mutex<Vec<String>>,
}

impl Remote {
    pub fn connect(home: &Workspace, lease: Duration) -> Result<Self> {
        let (git, name) = (&home.git, home.state.file("host"));
        let upstream = Upstream::of(git)?;
        let claims = claims::fetch(git, &upstream, PATIENCE).map_err(|error| {
            error.hint("`--shared` needs the branch to be on the remote: `git push -u`")
        })?;
        let tree = home.snapshot()?;
        // A new hostname alone would not do: containers and CI runners often share one.
        if !name.exists() {
            let host = rustix::system::uname()
                .nodename()
                .to_string_lossy()
                .into_owned();
            std::fs::write(&name, format!("{host}-{:06x}", fastrand::u32(..1 << 24)))
                .to("write", &name)?;
        }
        if home.board.as_ref().is_none_or(|board| tree.has(board))
            || !git.is_ancestor("HEAD", Upstream::SEEN)
        {
            return Err(Error::needs_person(format!(
                "`--shared` works from {}, which lacks commits or board changes that you have here",
                upstream.remote
            ))
            .hint("commit the board, then `git pull --rebase && git push`"));
        }
        let (me, empty_tree) = (text::line(&files::read(&name)?), git.run(&["mktree"])?);
        Ok(Self {
            upstream,
            me,
            lease,
            empty_tree,
            claims: Mutex::new(claims),
            wanted: Mutex::default(),
        })
    }

    /// Fetches, waiting with growing delays while the remote is away.
    fn refresh(&self, run: &Run) -> Result<()> {
        let (since, mut delay) = (clock::now(), Duration::from_millis(500));
        loop {
            let mut claims = lock(&self.claims);
            let error = match claims::fetch(&run.home.git, &self.upstream, PATIENCE) {
                Ok(fetched) => {
                    *claims = fetched;
                    drop(claims);
                    return if delay > Duration::from_millis(500) {
                        run.enter(Phase::running())
                    } else {
                        Ok(())
                    };
                }
                Err(error) => error,
            };
            drop(claims);
            if clock::now() > clock::after(since, run.limits.max_wait)
                || signals::interrupted()
                || run.history(|history| history.run.stopping.is_some())
            {
                return Err(error.exits(if signals::interrupted() {
                    exit::INTERRUPTED
                } else {
                    exit::NEEDS_PERSON
                }));
            }
            run.enter(Phase::waiting(
                format!("the remote {} cannot be reached", self.upstream.remote),
                None,
            ))?;
            signals::sleep(delay);
            delay = (delay * 2).min(Duration::from_secs(15));
        }
    }

    pub fn tip(&self, run: &Run) -> Result<Tip> {
        self.refresh(run)?;
        let git = &run.home.git;
        let commit = git.run(&["rev-parse", Upstream::SEEN])?;
        let board = git
            .call(&[
                "cat-file",
                "--filters",
                &format!("{commit}:{}", run.home.board.as_deref().unwrap_or_default()),
            ])
            .bytes()?;
        Ok(Tip {
            commit,
            board: Board::from_bytes(board)
                .map_err(|error| error.within("the board on the remote"))?,
        })
    }

    pub fn holds(&self, id: &str) -> bool {
        lock(&self.claims)
            .get(id)
            .is_some_and(|claim| claim.holder == self.me)
    }

    /// The live claims of other hosts.
    pub fn others(&self) -> Vec<Claim> {
        lock(&self.claims)
            .values()
            .filter(|claim| claim.holder != self.me && claim.expires_at > clock::now())
            .cloned()
            .collect()
    }

    /// Writes our claim over the one last seen, unless that is a live one of another host's.
    fn write_claim(&self, run: &Run, id: &str, renewing: bool) -> Result<bool> {
        let mut claims = lock(&self.claims);
        let seen = claims.get(id);
        if !seen.map_or(!renewing, |seen| {
            seen.holder == self.me || (!renewing && seen.expires_at <= clock::now())
        }) {
            return Ok(false);
        }
        let mut claim = Claim {
            task: id.to_owned(),
            holder: self.me.clone(),
            expires_at: clock::after(clock::now(), self.lease),
            commit: String::new(),
        };
        claim.commit = run.home.git.commit_tree(
            &self.empty_tree,
            &[],
            &serde_json::to_string(&claim).expect("a claim is JSON"),
        )?;
        let (expected, write) = (
            seen.map_or("", |seen| &seen.commit),
            format!("{}:{}", claim.commit, claims::name(id)),
        );
        claims::swap(&run.home.git, &self.upstream, id, expected, &[write])?;
        Ok(claims.insert(id.to_owned(), claim).is_some() || !renewing)
    }

    /// Claims a task, and returns the tip as it is after that. `None` means that another host was quicker.
    pub fn claim(&self, run: &Run, id: &str) -> Result<Option<Tip>> {
        let mut refusal = None;
        for _ in 0..3 {
            refusal = self.write_claim(run, id, false).err();
            // The task may have landed between our look and our claim, and a push that seemed to fail may have arrived.
            let tip = self.tip(run)?;
            let is_free = tip
                .board
                .find(id)
                .is_some_and(|at| tip.board.is_startable(at));
            if self.holds(id) && is_free {
                lock(&self.wanted).push(id.to_owned());
                return self.adopt_parked(run, id).map(|()| Some(tip));
            }
            if !is_free || self.others().iter().any(|claim| claim.task == id) {
                return self.release(run, id).map(|()| None);
            }
        }
        refusal.map_or(Ok(None), |error| {
            Err(error.hint(format!(
                "`--shared` needs a remote that takes atomic pushes under {CLAIMS}/"
            )))
        })
    }

    /// Makes the local branch of a task hold what another host parked.
    fn adopt_parked(&self, run: &Run, id: &str) -> Result<()> {
        let (git, branch) = (&run.home.git, branch_of(id));
        match git.resolve(&format!("{SEEN_PARKED}/{}", ref_name(id))) {
            Some(parked) if !git.is_ancestor(&parked, &format!("refs/heads/{branch}")) => git
                .shelve(
                    &branch,
                    &git.run(&["rev-parse", &format!("{parked}^{{tree}}")])?,
                    Some(&parked),
                    "Take up parked work",
                )
                .map(drop),
            _ => Ok(()),
        }
    }

    /// Renews each claim of ours that has used a third of its lease. A failure waits for the next call.
    pub fn renew(&self, run: &Run) {
        let soon = clock::after(clock::now(), self.lease * 2 / 3);
        let wanted = lock(&self.wanted).clone();
        for id in wanted.iter().filter(|id| {
            lock(&self.claims)
                .get(*id)
                .is_some_and(|claim| claim.expires_at < soon)
        }) {
            if self.write_claim(run, id, true).is_err() {
                let mut claims = lock(&self.claims);
                *claims = claims::fetch(&run.home.git, &self.upstream, PATIENCE)
                    .unwrap_or_else(|_| claims.clone());
            }
        }
    }

    /// Deletes our claim, and with a `commit` moves the branch to it in the same push.
    fn end_claim(&self, run: &Run, id: &str, commit: Option<&str>) -> Result<()> {
        let mut claims = lock(&self.claims);
        let Some(claim) = claims.get(id).filter(|claim| claim.holder == self.me) else {
            return commit.map_or(Ok(()), |_| Err(Error::new("the claim is no longer ours")));
        };
        let refs: Vec<String> = commit
            .map(|commit| format!("{commit}:{}", self.upstream.branch))
            .into_iter()
            .chain([format!(":{}", claims::name(id))])
            .collect();
        claims::swap(&run.home.git, &self.upstream, id, &claim.commit, &refs)?;
        claims.remove(id);
        lock(&self.wanted).retain(|wanted| wanted != id);
        Ok(())
    }

    pub fn release(&self, run: &Run, id: &str) -> Result<()> {
        self.end_claim(run, id, None).or_else(|_| {
            self.refresh(run)
                .and_then(|()| self.end_claim(run, id, None))
        })
    }

    /// Gives up claims that an earlier run of this clone left.
    pub fn release_all(&self, run: &Run) -> Result<()> {
        let ids: Vec<String> = lock(&self.claims).keys().cloned().collect();
        ids.iter().try_for_each(|id| self.release(run, id))
    }

    /// False means that the branch moved or the claim was lost, and the caller must look again.
    pub fn land(&self, run: &Run, id: &str, commit: &str, parent: &str) -> Result<bool> {
        let mut tries = 0;
        loop {
            let Err(refusal) = self.end_claim(run, id, Some(commit)) else {
                return Ok(true);
            };
            self.refresh(run)?;
            let tip = run.home.git.run(&["rev-parse", Upstream::SEEN])?;
            tries += 1;
            match tip == parent && self.holds(id) {
                false => return Ok(run.home.git.is_ancestor(commit, &tip)),
                true if tries == 5 => {
                    return Err(
                        refusal.within("the remote refuses the push, and nothing is forced")
                    );
                }
                // Another push may hold the branch's lock.
                true => std::thread::sleep(Duration::from_millis(fastrand::u64(..100 * tries))),
            }
        }
    }

    pub fn push_branch(&self, run: &Run, branch: &str) -> Result<()> {
        let args = [
            "push",
            "--quiet",
            "--no-verify",
            &self.upstream.remote,
            &format!("refs/heads/{branch}:refs/heads/{branch}"),
        ];
        let push = || run.home.git.call(&args).bounded(PATIENCE, false).done();
        push().or_else(|_| self.refresh(run).and_then(|()| push()))
    }

    /// Deletes the expired claims of hosts that died, and brings the person's branch up to the remote's if their
    /// tree allows it.
    pub fn catch_up(&self, run: &Run) {
        if self.refresh(run).is_ok() {
            for claim in lock(&self.claims)
                .values()
                .filter(|claim| claim.expires_at <= clock::now())
            {
                let delete = format!(":{}", claims::name(&claim.task));
                let _ = claims::swap(
                    &run.home.git,
                    &self.upstream,
                    &claim.task,
                    &claim.commit,
                    &[delete],
                );
            }
            let _ = run.home.git.fast_forward(Upstream::SEEN);
        }
    }
}
