//! A worktree's `.git`: a private repository that shares the checkout's objects.
//!
//! A linked git worktree would share the person's stash, settings and refs, could not be on their
//! branch, and would give hooks a `GIT_DIR` that leads a hook's tests into their repository. Here a
//! worker, a check or a hook may do anything to git, and we write it afresh. The layout is that of
//! gitrepository-layout(5).

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::Worktree;
use crate::git::{Git, names};
use crate::model::Slot;
use crate::util::error::{Error, IoContext, Result};
use crate::util::mirror::Listing;
use crate::util::{copy, files};

/// It names the checkout's board, for a person who types `ralphloop` in a worktree.
pub(super) const CHECKOUTS_BOARD: &str = "ralphloop-board";

/// What [`reset`] leaves alone, beside our own files.
const LASTING: [&str; 8] = [
    "HEAD",
    "config",
    "git-crypt",
    "hooks",
    "index",
    "info",
    "modules",
    "objects",
];

/// Makes it a repository. Its objects are the checkout's, so a commit made here is there too.
pub(super) fn link_to_checkout(git: &Git, checkout: &Worktree, slot: Slot) -> Result<()> {
    let common = &checkout.git.common;
    if !super::files_on_disk::is_folder(&git.dir) {
        copy::remove_path(&git.dir).to("remove", &git.dir)?;
    }
    fs::create_dir_all(git.dir.join("refs")).to("make", &git.dir)?;

    link(&common.join("objects"), &git.dir.join("objects"))?;
    link(
        &checkout.state.worktree_folder(slot),
        &git.dir.join("ralphloop"),
    )?;
    write(
        git,
        CHECKOUTS_BOARD,
        checkout.store.path.as_os_str().as_encoded_bytes(),
    )?;
    if !git.dir.join("HEAD").exists() {
        write(git, "HEAD", b"ref: refs/heads/main\n")?;
    }
    write(git, "config", settings(checkout)?.as_bytes())
}

/// Whether the worktree at `top` belongs to another repository that still exists.
pub(super) fn is_of_another_repository(top: &Path, checkout: &Git) -> bool {
    let objects = top.join(".git/objects").canonicalize();
    objects
        .is_ok_and(|objects| Some(objects) != checkout.common.join("objects").canonicalize().ok())
}

/// Makes the settings, hooks and ignore rules the person's again, whatever a worker did to them.
pub(super) fn repair(worktree: &Worktree) -> Result<()> {
    let Some(checkout) = &worktree.origin else {
        return Ok(());
    };
    if !worktree.git.dir.exists() && !worktree.store.exists() {
        let cause = format!(
            "the worktree {} has been deleted",
            worktree.git.top.display()
        );
        return Err(Error::new(cause).hint("run the loop again: it makes a new one"));
    }
    link_to_checkout(&worktree.git, checkout, worktree.slot)?;

    let Git { dir, common, .. } = &checkout.git;
    for (name, source) in [
        ("hooks", common),
        ("info/exclude", common),
        ("info/attributes", common),
        ("info/sparse-checkout", dir),
        ("shallow", common),
        ("git-crypt", common),
    ] {
        let source = source.join(name);
        let source = source.canonicalize().unwrap_or(source);
        let target = worktree.git.dir.join(name);
        Listing::of(&source).mirror_to(&target, &worktree.exec.relocation)?;
    }
    Ok(())
}

/// Makes it like a new clone that has the person's refs, and is on `branch` at `head`.
pub(super) fn reset(worktree: &Worktree, head: Option<&str>, branch: Option<&str>) -> Result<()> {
    let git = &worktree.git;
    for path in files::entries(&git.dir) {
        let name = files::name_of(&path);
        if !LASTING.contains(&&*name) && !name.starts_with("ralphloop") {
            copy::remove_path(&path).to("remove", &path)?;
        }
    }
    repair(worktree)?;

    let format = "--format=%(objectname) %(refname) %(symref)";
    let kinds = [
        "refs/heads",
        "refs/tags",
        "refs/remotes",
        "refs/notes",
        "refs/replace",
    ];
    let refs = worktree
        .origin()
        .git
        .call(&[&["for-each-ref", format], &kinds[..]].concat());
    let refs = refs.text()?;

    let mut packed = String::new();
    for line in refs.lines() {
        match line.split_whitespace().collect::<Vec<&str>>()[..] {
            [_, name, target] => write(git, name, format!("ref: {target}\n").as_bytes())?,
            [id, name] => packed += &format!("{id} {name}\n"),
            _ => {}
        }
    }
    write(git, "packed-refs", packed.as_bytes())?;
    point_head(git, head, branch)
}

/// Puts it on `branch` at `head`. No file changes.
pub(super) fn point_head(git: &Git, head: Option<&str>, branch: Option<&str>) -> Result<()> {
    let Some(branch) = branch else {
        return write(
            git,
            "HEAD",
            format!("{}\n", head.unwrap_or_default()).as_bytes(),
        );
    };

    let name = format!("refs/heads/{branch}");
    write(git, "HEAD", format!("ref: {name}\n").as_bytes())?;
    match head {
        Some(head) => write(git, &name, format!("{head}\n").as_bytes()),
        None => git.call(&["update-ref", "-d", &name]).done(),
    }
}

/// The text of its `config`. It includes the person's files, and so holds none of their secrets.
fn settings(checkout: &Worktree) -> Result<&String> {
    if let Some(settings) = checkout.clone_settings.get() {
        return Ok(settings);
    }
    let git = &checkout.git;
    let quoted = |path: &Path| serde_json::Value::from(path.to_string_lossy()).to_string();

    let mut text = "[include]\n".to_owned();
    for file in settings_files(git)? {
        text += &format!("path = {}\n", quoted(&file));
    }

    // `preciousObjects` keeps a `git gc` here from deleting the person's objects.
    let hash = git.run(&["rev-parse", "--show-object-format"])?;
    text += &format!("[extensions]\npreciousObjects = true\nobjectFormat = {hash}\n");
    text += "[gc]\nauto = 0\n[maintenance]\nauto = false\n[index]\nsparse = false\n";
    text += "[core]\nrepositoryFormatVersion = 1\nbare = false\nfsmonitor = false\nsplitIndex = false\n";

    let hooks = git.setting("core.hooksPath")?;
    if let Some(hooks) = hooks.filter(|folder| folder.starts_with(".git/")) {
        text += &format!("hooksPath = {}\n", quoted(&git.top.join(hooks)));
    }
    if git.setting("lfs.storage")?.is_none() {
        text += &format!("[lfs]\nstorage = {}\n", quoted(&git.common.join("lfs")));
    }
    Ok(checkout.clone_settings.get_or_init(|| text))
}

/// The files of settings that git reads in the checkout, and would not find for a worktree: the
/// repository's own, and those that an `includeIf` names for its place.
fn settings_files(git: &Git) -> Result<Vec<PathBuf>> {
    let list = [
        "config",
        "--list",
        "--show-origin",
        "--show-scope",
        "--name-only",
        "-z",
    ];
    let records = git.call(&list).records()?;

    // An included file's settings follow the `includeIf`, and have another origin.
    let mut found = Vec::new();
    let settings: Vec<&[String]> = records.chunks_exact(3).collect();
    for pair in settings.windows(2) {
        if let ([_, including, key], [scope, included, _]) = (pair[0], pair[1])
            && key.starts_with("includeif.")
            && scope == "global"
            && included != including
            && let Some(file) = included.strip_prefix("file:")
        {
            found.push(git.top.join(names::on_disk(file)));
        }
    }
    found.extend([git.common.join("config"), git.dir.join("config.worktree")]);
    Ok(found)
}

fn link(target: &Path, path: &Path) -> Result<()> {
    if fs::read_link(path).is_ok_and(|known| known == target) {
        return Ok(());
    }
    copy::remove_path(path).to("remove", path)?;
    symlink(target, path).to("make", path)
}

fn write(git: &Git, name: &str, bytes: &[u8]) -> Result<()> {
    let path = git.dir.join(name);
    if fs::read(&path).is_ok_and(|known| known == bytes) {
        return Ok(());
    }
    let folder = files::folder_of(&path);
    fs::create_dir_all(folder).to("make", folder)?;
    fs::write(&path, bytes).to("write", &path)
}
