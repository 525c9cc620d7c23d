//! Backlog.md: a Markdown file with front matter for each task, in `tasks/` and `completed/`.

use std::path::{Path, PathBuf};

use super::{Item, Parent, Source, natural, priority, take_criteria};
use crate::util::error::Result;
use crate::util::json::{prose, strings};
use crate::util::{files, markdown};

pub fn is_task(text: &str) -> bool {
    markdown::front_matter(text)
        .is_ok_and(|(matter, _)| matter.get("id").and(matter.get("title")).is_some())
}

pub fn is_folder(folder: &Path) -> bool {
    files_of(folder)
        .iter()
        .any(|path| files::read(path).is_ok_and(|text| is_task(&text)))
}

fn files_of(path: &Path) -> Vec<PathBuf> {
    let folders = match path.join("tasks") {
        _ if path.is_file() => return vec![path.to_owned()],
        tasks if tasks.is_dir() || path.join("completed").is_dir() => {
            [tasks, path.join("completed")]
        }
        _ => [path.to_owned(), path.join("../completed")],
    };

    let mut paths: Vec<PathBuf> = folders
        .iter()
        .flat_map(|folder| files::entries(folder))
        .filter_map(|p| p.canonicalize().ok())
        .collect();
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
            source.lost.extend(
                (!name.eq_ignore_ascii_case("readme.md"))
                    .then(|| (format!("{name}, which has no id"), 1)),
            );
            continue;
        }

        let id = prose(&matter["id"]);
        let (criteria, description) = take_criteria(body);
        source.items.push(Item {
            title: prose(&matter["title"]),
            state: if files::folder_of(&file).ends_with("completed") {
                "done".into()
            } else {
                prose(&matter["status"])
            },
            priority: priority(&prose(&matter["priority"])),
            group: id
                .rsplit_once('-')
                .map_or("", |(prefix, _)| prefix)
                .to_owned(),
            waits_for: strings(&matter["dependencies"]),
            parent: strings(&matter["parent_task_id"]).pop().map(Parent::Id),
            docs: strings(&matter["documentation"]),
            id,
            description,
            criteria,
            ..Item::default()
        });
        source.lose_fields(
            &matter,
            &[
                "id",
                "title",
                "status",
                "priority",
                "dependencies",
                "parent_task_id",
                "documentation",
            ],
        );
    }

    for folder in ["drafts", "archive/tasks"] {
        let left = files::entries(&path.join(folder))
            .into_iter()
            .filter(|p| files::read(p).is_ok_and(|text| is_task(&text)));
        for _ in left {
            source.lose(format!("tasks in {folder}/"));
        }
    }

    source.items.sort_by_cached_key(|item| natural(&item.id));
    // The prefix can be renamed, after which old edges still say `task-208` for `BACK-208`.
    let number = |id: &str| {
        id.rsplit('-')
            .next()
            .unwrap_or(id)
            .trim_start_matches('0')
            .to_owned()
    };

    let ids: foldhash::HashMap<String, String> = source
        .items
        .iter()
        .rev()
        .map(|i| (number(&i.id), i.id.clone()))
        .collect();
    for item in &mut source.items {
        let parent = if let Some(Parent::Id(id)) = &mut item.parent {
            Some(id)
        } else {
            None
        };

        for id in item.waits_for.iter_mut().chain(parent) {
            *id = ids.get(&number(id)).unwrap_or(id).clone();
        }
    }

    Ok(source)
}
