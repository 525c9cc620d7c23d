//! The bubblewrap command that confines a worker's writes.

use std::path::{Path, PathBuf};

use super::Process;
use crate::util::error::{Error, Result};
use crate::util::{files, text};

/// Build caches, from the home folder.
const CACHES: &[&str] = &[
    ".cache",
    ".cargo",
    ".npm",
    ".yarn",
    ".bun/install",
    ".local/share/pnpm/store",
    ".m2",
    ".gradle",
    "go/pkg",
];
/// What lies within those and is later run outside the sandbox.
const PROGRAMS: &[&str] = &[
    ".cargo/bin",
    ".cargo/env",
    ".cargo/config.toml",
    ".yarn/bin",
    ".gradle/init.d",
];

/// The command to put before another.
///
/// Later layers cover earlier ones: all is read-only, then temporary folders are writable, then
/// the home folder and `around` are not, then `writable` is, then `sealed` is not.
pub fn command(around: &Path, writable: &[PathBuf], sealed: &[PathBuf]) -> Result<Vec<String>> {
    let mut argv = vec!["bwrap".to_owned()];
    argv.extend(["--die-with-parent", "--unshare-pid", "--cap-drop", "ALL"].map(String::from));
    argv.extend(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"].map(String::from));
    if rustix::process::geteuid().is_root() {
        // Without this, root cannot start a further sandbox inside, as Codex does for each command.
        argv.extend(["--cap-add", "CAP_SETFCAP"].map(String::from));
    }

    let mut private = Vec::from_iter(files::home());
    private.push(around.to_owned());
    private.retain(|folder| !std::env::temp_dir().starts_with(folder));

    bind(&mut argv, "--bind", &["/tmp".into(), "/var/tmp".into()]);
    bind(&mut argv, "--bind", &named_by(&["TMPDIR"]));
    bind(&mut argv, "--ro-bind", &private);
    bind(&mut argv, "--bind", &at_home(CACHES));
    bind(
        &mut argv,
        "--bind",
        &named_by(&["CARGO_TARGET_DIR", "XDG_CACHE_HOME"]),
    );
    bind(&mut argv, "--bind", writable);
    bind(&mut argv, "--ro-bind", &at_home(PROGRAMS));
    bind(&mut argv, "--ro-bind", sealed);
    argv.push("--".to_owned());

    try_out(&argv, around)?;
    Ok(argv)
}

/// Mounts each of the paths that exist over itself.
fn bind(argv: &mut Vec<String>, flag: &str, paths: &[PathBuf]) {
    for path in paths.iter().filter_map(|path| path.canonicalize().ok()) {
        let path = path.display().to_string();
        argv.extend([flag.to_owned(), path.clone(), path]);
    }
}

fn at_home(names: &[&str]) -> Vec<PathBuf> {
    let Some(home) = files::home() else {
        return Vec::new();
    };

    names.iter().map(|name| home.join(name)).collect()
}

fn named_by(variables: &[&str]) -> Vec<PathBuf> {
    let values = variables.iter().filter_map(std::env::var_os);
    values.map(PathBuf::from).collect()
}

fn try_out(sandbox: &[String], folder: &Path) -> Result<()> {
    let argv = [sandbox, &super::shell(":")].concat();
    let cause = match Process::new(&argv, folder).output() {
        Ok(output) if output.ending.succeeded() => return Ok(()),
        Ok(output) => text::fit(&output.stderr.text(), 200),
        Err(error) => format!("bwrap: {error}"),
    };

    let cause = format!("the sandbox cannot start, so nothing was run: {cause}");
    Err(Error::new(cause).hint(
        "it needs Linux, user namespaces and `apt-get install bubblewrap`; \
         elsewhere use `wrap` in ralphloop.toml",
    ))
}
