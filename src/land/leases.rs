//! This host's claims on a shared remote, which it renews as leases, and what it knows of others'.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::git::TreeId;
use crate::git::claims::{self, Claim};
use crate::git::upstream::{PATIENCE, Upstream};
use crate::model::stop::Phase;
use crate::process::signals;
use crate::util::error::{Error, IoContext, Result, exit};
use crate::util::sync::lock;
use crate::util::{clock, files, text};
use crate::workspace::Worktree;

const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(15);

pub struct Leases {
    checkout: Arc<Worktree>,
    pub upstream: Upstream,
    /// This clone's name, the same after a crash.
    me: String,
    empty_tree: TreeId,
    /// As last seen. Locked for the length of each network call, which must not overlap another.
    claims: Mutex<BTreeMap<String, Claim>>,
    /// The tasks whose claims we renew.
    wanted: Mutex<BTreeSet<String>>,
}

impl Leases {
    pub fn connect(checkout: Arc<Worktree>) -> Result<Self> {
        let upstream = Upstream::of(&checkout.git)?;
        let claims = claims::fetch(&checkout.git, &upstream, PATIENCE).map_err(|error| {
            error.hint("`--shared` needs the branch to be on the remote: `git push -u`")
        })?;

        // A hostname alone would not do: containers and CI runners often share one.
        let name = checkout.state.file("host");
        if !name.exists() {
            let system = rustix::system::uname();
            let host = system.nodename().to_string_lossy();
            let unique = format!("{host}-{:06x}", fastrand::u32(..1 << 24));
            std::fs::write(&name, unique).to("write", &name)?;
        }

        Ok(Self {
            me: text::line(&files::read(&name)?),
            empty_tree: checkout.git.empty_tree()?,
            claims: Mutex::new(claims),
            wanted: Mutex::default(),
            checkout,
            upstream,
        })
    }

    fn fetch(&self) -> Result<()> {
        let mut claims = lock(&self.claims);
        *claims = claims::fetch(&self.checkout.git, &self.upstream, PATIENCE)?;
        Ok(())
    }

    /// Fetches, waiting with growing delays while the remote is away.
    pub fn refresh(&self) -> Result<()> {
        let recorder = &self.checkout.recorder;
        let deadline = clock::after(clock::now(), self.checkout.settings.limits.max_wait);
        let mut delay = FIRST_DELAY;

        while let Err(error) = self.fetch() {
            if signals::interrupted() {
                return Err(error.exits(exit::INTERRUPTED));
            }
            if clock::now() > deadline || recorder.history(|history| history.run.stopping.is_some())
            {
                return Err(error.exits(exit::NEEDS_PERSON));
            }

            let reason = format!("the remote {} cannot be reached", self.upstream.remote);
            recorder.enter(Phase::waiting(reason, None))?;
            signals::sleep(delay);
            delay = (delay * 2).min(LONGEST_DELAY);
        }

        if delay > FIRST_DELAY {
            recorder.enter(Phase::running())?;
        }
        Ok(())
    }

    pub fn holds(&self, id: &str) -> bool {
        lock(&self.claims)
            .get(id)
            .is_some_and(|claim| claim.holder == self.me)
    }

    /// The tasks on which other hosts have live claims.
    pub fn held_elsewhere(&self) -> Vec<String> {
        let now = clock::now();
        let claims = lock(&self.claims);
        let live = claims
            .values()
            .filter(|claim| claim.holder != self.me && claim.expires_at > now);
        live.map(|claim| claim.task.clone()).collect()
    }

    /// Writes our claim, unless another host's live one was last seen.
    pub fn take(&self, id: &str) -> Result<()> {
        self.write_if(id, |seen| {
            seen.is_none_or(|seen| seen.holder == self.me || seen.expires_at <= clock::now())
        })
    }

    pub fn start_renewing(&self, id: &str) {
        lock(&self.wanted).insert(id.to_owned());
    }

    /// Renews each claim of ours that has used a third of its lease. A failure waits for the next
    /// call.
    pub fn renew(&self) {
        let soon = clock::after(clock::now(), self.checkout.settings.lease * 2 / 3);
        let is_due = |seen: &Claim| seen.holder == self.me && seen.expires_at < soon;

        let wanted = lock(&self.wanted).clone();
        for id in wanted {
            if self.write_if(&id, |seen| seen.is_some_and(is_due)).is_err() {
                let _ = self.fetch();
            }
        }
    }

    fn write_if(&self, id: &str, may_replace: impl Fn(Option<&Claim>) -> bool) -> Result<()> {
        let mut claims = lock(&self.claims);
        let seen = claims.get(id);
        if !may_replace(seen) {
            return Ok(());
        }

        let git = &self.checkout.git;
        let mut claim = Claim {
            task: id.to_owned(),
            holder: self.me.clone(),
            expires_at: clock::after(clock::now(), self.checkout.settings.lease),
            commit: String::new(),
        };
        let message = serde_json::to_string(&claim).expect("a claim is JSON");
        claim.commit = git
            .commit_tree(&self.empty_tree, &[], &message)?
            .to_string();

        let expected = seen.map_or("", |seen| &seen.commit);
        let write = format!("{}:{}", claim.commit, claims::name(id));
        claims::swap(git, &self.upstream, id, expected, &[write])?;
        claims.insert(id.to_owned(), claim);
        Ok(())
    }

    /// Deletes our claim, and with a `commit` moves the branch to it in the same push.
    pub fn end(&self, id: &str, commit: Option<&str>) -> Result<()> {
        let mut claims = lock(&self.claims);
        let Some(claim) = claims.get(id).filter(|claim| claim.holder == self.me) else {
            return match commit {
                Some(_) => Err(Error::new("the claim is no longer ours")),
                None => Ok(()),
            };
        };

        let mut refs = vec![format!(":{}", claims::name(id))];
        refs.extend(commit.map(|commit| format!("{commit}:{}", self.upstream.branch)));
        claims::swap(&self.checkout.git, &self.upstream, id, &claim.commit, &refs)?;

        claims.remove(id);
        lock(&self.wanted).remove(id);
        Ok(())
    }

    pub fn release(&self, id: &str) -> Result<()> {
        if self.end(id, None).is_ok() {
            return Ok(());
        }
        self.refresh()?;
        self.end(id, None)
    }

    pub fn release_all(&self) -> Result<()> {
        let ids: Vec<String> = lock(&self.claims).keys().cloned().collect();
        ids.iter().try_for_each(|id| self.release(id))
    }

    /// Deletes the claims of hosts that died. One that is renewed meanwhile stays.
    pub fn delete_expired(&self) {
        for claim in lock(&self.claims).values() {
            if claim.expires_at <= clock::now() {
                let delete = format!(":{}", claims::name(&claim.task));
                let _ = claims::swap(
                    &self.checkout.git,
                    &self.upstream,
                    &claim.task,
                    &claim.commit,
                    &[delete],
                );
            }
        }
    }
}
