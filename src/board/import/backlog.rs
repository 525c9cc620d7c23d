//! Backlog.md: a Markdown file with front matter for each task, in `tasks/` and `completed/`.

use std::path::{Path, PathBuf};

use super::{Item, Parent, Source, natural, prefix, priority, take_criteria};
use crate::util::error::Result;
use crate::util::json::{prose, strings};
use crate::util::text::regex;
use crate::util::{files, markdown};

const CARRIED: &str = "id title status priority dependencies parent_task_id documentation";

pub fn is_task(text: &str) -> bool {
    let (matter, _) = markdown::front_matter(text).unwrap_or_default();
    matter.get("id").and(matter.get("title")).is_some()
}

fn is_task_file(path: &Path) -> bool {
    files::read(path).is_ok_and(|text| is_task(&text))
}

pub fn is_folder(folder: &Path) -> bool {
    files_of(folder).iter().any(|path| is_task_file(path))
}

fn files_of(path: &Path) -> Vec<PathBuf> {
    let folders = match [path.join("tasks"), path.join("completed")] {
        _ if path.is_file() => return vec![path.to_owned()],
        inner if inner.iter().any(|folder| folder.is_dir()) => inner,
        _ => [path.to_owned(), path.join("../completed")],
    };

    let listed = folders.iter().flat_map(|folder| files::entries(folder));
    let mut paths: Vec<PathBuf> = listed.filter_map(|path| path.canonicalize().ok()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.dedup();
    paths
}

pub fn read(path: &Path) -> Result<Source> {
    let mut source = Source::default();
    for file in files_of(path) {
        let text = markdown::tidy(&files::read(&file)?);
        let (matter, body) =
            markdown::front_matter(&text).map_err(|error| error.within(files::shown(&file)))?;
        if matter.get("id").is_none() {
            let name = files::name_of(&file);
            if !name.eq_ignore_ascii_case("readme.md") {
                source.lose(format!("{name}, which has no id"), 1);
            }
            continue;
        }

        let id = prose(&matter["id"]);
        let (criteria, description) = take_criteria(body);
        let moved = files::folder_of(&file).ends_with("completed");
        let moved = moved.then(|| "done".to_owned());
        source.items.push(Item {
            title: prose(&matter["title"]),
            state: moved.unwrap_or(prose(&matter["status"])),
            priority: priority(&prose(&matter["priority"])),
            group: prefix(&id),
            waits_for: strings(&matter["dependencies"]),
            parent: strings(&matter["parent_task_id"]).pop().map(Parent::Id),
            docs: strings(&matter["documentation"]),
            id,
            description,
            criteria,
            ..Item::default()
        });
        source.lose_fields(&matter, CARRIED);
    }

    for folder in ["drafts", "archive/tasks"] {
        let mut left = files::entries(&path.join(folder));
        left.retain(|path| is_task_file(path));
        source.lose(format!("tasks in {folder}/"), left.len());
    }

    source.items.sort_by_cached_key(|item| natural(&item.id));
    // The prefix can be renamed, after which old edges still say `task-208` for `BACK-208`.
    let number = |id: &str| regex!(r"^(.*-)?0*").replace(id, "").into_owned();
    let by_number = |item: &Item| (number(&item.id), item.id.clone());
    let ids: foldhash::HashMap<_, _> = source.items.iter().rev().map(by_number).collect();
    let mend = |id: &mut String| *id = ids.get(&number(id)).unwrap_or(id).clone();
    for item in &mut source.items {
        item.waits_for.iter_mut().for_each(mend);
        if let Some(Parent::Id(id)) = &mut item.parent {
            mend(id);
        }
    }

    Ok(source)
}
