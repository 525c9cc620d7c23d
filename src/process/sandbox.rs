//! The bubblewrap command that confines a worker's writes.

use std::path::{Path, PathBuf};

use super::Process;
use crate::util::error::{Error, Result};
use crate::util::{files, text};

/// Build caches, from the home folder.
const CACHES: &str =
    ".cache .cargo .npm .yarn .bun/install .local/share/pnpm/store .m2 .gradle go/pkg";
/// What lies within those and is later run outside the sandbox.
const PROGRAMS: &str = ".cargo/bin .cargo/env .cargo/config.toml .yarn/bin .gradle/init.d";

/// The command to put before another. Later layers cover earlier ones: all is read-only, then temporary folders
/// are writable, then the home folder and `around` are not, then `writable` is, then `sealed` is not.
pub fn command(around: &Path, writable: &[PathBuf], sealed: &[PathBuf]) -> Result<Vec<String>> {
    let at_home = |names: &str| {
        files::home().map_or(Vec::new(), |home| {
            names.split(' ').map(|n| home.join(n)).collect()
        })
    };
    let variables = |names: &str| {
        names
            .split(' ')
            .filter_map(std::env::var_os)
            .map(PathBuf::from)
            .collect::<Vec<_>>()
    };
    let layers = [
        (
            "--bind",
            [vec!["/tmp".into(), "/var/tmp".into()], variables("TMPDIR")].concat(),
        ),
        (
            "--ro-bind",
            files::home()
                .into_iter()
                .chain([around.to_owned()])
                .filter(|p| !std::env::temp_dir().starts_with(p))
                .collect(),
        ),
        (
            "--bind",
            [
                at_home(CACHES),
                variables("CARGO_TARGET_DIR XDG_CACHE_HOME"),
                writable.to_vec(),
            ]
            .concat(),
        ),
        ("--ro-bind", [at_home(PROGRAMS), sealed.to_vec()].concat()),
    ];
    let base = "bwrap --die-with-parent --unshare-pid --cap-drop ALL --ro-bind / / --dev /dev --proc /proc";
    let mut argv: Vec<String> = base.split(' ').map(String::from).collect();
    if rustix::process::geteuid().is_root() {
        // Without this, root cannot start a further sandbox inside, as Codex does for each command.
        argv.extend(["--cap-add", "CAP_SETFCAP"].map(String::from));
    }
    for (flag, paths) in layers {
        for path in paths
            .iter()
            .filter_map(|path| path.canonicalize().ok())
            .map(|path| path.display().to_string())
        {
            argv.extend([flag.to_owned(), path.clone(), path]);
        }
    }
    argv.push("--".to_owned());
    let trial = Process::new(&[&argv[..], &super::shell(":")].concat(), around).output();
    let cause = match trial {
        Ok(output) if output.ending.succeeded() => return Ok(argv),
        Ok(output) => text::fit(&output.stderr.text(), 200),
        Err(error) => format!("bwrap: {error}"),
    };
    Err(Error::new(format!("the sandbox cannot start, so nothing was run: {cause}")).hint(
        "it needs Linux, user namespaces and `apt-get install bubblewrap`; elsewhere use `wrap` in ralphloop.toml",
    ))
}
