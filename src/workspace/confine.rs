//! What goes around workers and checks: the person's `wrap`, and with `--sandbox` bubblewrap.

use std::path::{Path, PathBuf};

use crate::git::Git;
use crate::model::settings::Settings;
use crate::process::sandbox;
use crate::util::error::Result;
use crate::util::files;

/// These move an agent's own files out of the home folder.
const STATE_VARIABLES: [&str; 2] = ["CLAUDE_CONFIG_DIR", "CODEX_HOME"];

/// `git` is the worktree, which may be the `checkout` itself.
pub fn command(git: &Git, checkout: &Git, root: &Path, settings: &Settings) -> Result<Vec<String>> {
    let mut words = Vec::new();
    if settings.sandbox {
        let hooks = git.hooks_folder()?;
        let _ = std::fs::create_dir_all(&hooks);
        let sealed = [checkout.common.clone(), git.top.join(".git"), hooks];

        let writable = writable(git, root, settings);
        words = sandbox::command(files::folder_of(&checkout.common), &writable, &sealed)?;
    }

    let root = root.to_string_lossy();
    let git_folder = checkout.common.to_string_lossy();
    let fill_in = |word: &String| word.replace("{root}", &root).replace("{git}", &git_folder);
    words.extend(settings.wrap.iter().map(fill_in));
    Ok(words)
}

fn writable(git: &Git, root: &Path, settings: &Settings) -> Vec<PathBuf> {
    let home = files::home().unwrap_or_default();
    let mut writable = Vec::new();

    let adapters = settings
        .crew
        .agents
        .iter()
        .filter_map(|agent| agent.format.adapter());
    for state in adapters.flat_map(|adapter| adapter.state) {
        let state = home.join(state);
        // A folder that is not there yet could not be made from inside.
        if state.extension().is_none() {
            let _ = std::fs::create_dir_all(&state);
        }
        writable.push(state);
    }
    writable.extend(
        STATE_VARIABLES
            .iter()
            .filter_map(std::env::var_os)
            .map(PathBuf::from),
    );

    for folder in &settings.writable {
        writable.push(match folder.strip_prefix("~/") {
            Some(inside) => home.join(inside),
            None => root.join(folder),
        });
    }
    writable.push(git.top.clone());
    writable
}
