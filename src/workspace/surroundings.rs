//! What a worker would otherwise spend its first calls on finding out.

use crate::board::store::Store;
use crate::board::{Board, Task};
use crate::git::Git;
use crate::skills::prompt::Surroundings;

pub fn of(git: &Git, store: &Store, board: &Board, task: &Task) -> Surroundings {
    let mut paths = task.list("files");
    paths.retain(|path| !path.contains('*'));
    let (existing, missing) = paths
        .into_iter()
        .partition(|path| store.root().join(path).exists());

    let dependencies = task.list("depends_on").into_iter();
    let finished = dependencies.filter_map(|id| board.find(&id));
    let ids: Vec<String> = finished.map(|at| board.rows()[at].id.clone()).collect();
    let mut changed_by = git.files_of_tasks(&ids).unwrap_or_default();

    let board_name = git.name(&store.path);
    let prefix = git.name(store.root()).filter(|name| !name.is_empty());
    let prefix = prefix.map(|name| name + "/").unwrap_or_default();
    for files in changed_by.values_mut() {
        files.retain(|path| Some(path) != board_name.as_ref());
        for path in files {
            *path = path.strip_prefix(&prefix).unwrap_or(path).to_owned();
        }
    }

    Surroundings {
        existing,
        missing,
        changed_by,
        unused: Vec::new(),
    }
}
