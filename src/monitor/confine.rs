//! What goes around workers and checks: the person's `wrap`, and with `--sandbox` the places that stay writable.

use std::path::PathBuf;

use super::settings::Settings;
use crate::git::Git;
use crate::process::sandbox;
use crate::util::error::Result;
use crate::util::files;

pub fn command(git: &Git, root: &std::path::Path, settings: &Settings) -> Result<Vec<String>> {
    let config = &settings.config;
    let mut wrap: Vec<String> = config
        .wrap
        .iter()
        .map(|word| word.replace("{root}", &root.to_string_lossy()))
        .collect();
    if config.sandbox {
        let home = files::home().unwrap_or_default();
        let own = settings
            .agents
            .iter()
            .filter_map(|agent| agent.format)
            .flat_map(|adapter| adapter.state)
            .map(|state| home.join(state));
        let mut writable: Vec<PathBuf> = own.collect();
        // A folder that is not there yet could not be made from inside.
        writable
            .iter()
            .filter(|state| state.extension().is_none())
            .for_each(|state| drop(std::fs::create_dir_all(state)));
        writable.extend(
            ["CLAUDE_CONFIG_DIR", "CODEX_HOME"]
                .iter()
                .filter_map(std::env::var_os)
                .map(PathBuf::from),
        );
        writable.extend(config.writable.iter().map(|folder| {
            folder
                .strip_prefix("~/")
                .map_or(root.join(folder), |inside| home.join(inside))
        }));
        writable.push(git.top.clone());
        let hooks = git
            .top
            .join(git.run(&["rev-parse", "--git-path", "hooks"])?);
        let _ = std::fs::create_dir_all(&hooks);
        let sealed = [git.common.clone(), git.top.join(".git"), hooks];
        wrap.splice(
            ..0,
            sandbox::command(files::folder_of(&git.common), &writable, &sealed)?,
        );
    }
    Ok(wrap)
}
