//! Every command line that a skill or the README quotes is run, and every link in the manual leads
//! somewhere.

use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Parser, Tag};

use crate::harness::*;

fn skills() -> Vec<PathBuf> {
    std::fs::read_dir(Path::new(PROJECT).join("skills"))
        .unwrap()
        .map(|entry| entry.unwrap().path().join("SKILL.md"))
        .collect()
}

fn commands(path: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(path).unwrap();
    let (mut found, mut in_shell) = (Vec::new(), false);
    for event in Parser::new(&text) {
        match event {
            Event::Code(code) => found.push(code.to_string()),
            Event::Start(Tag::CodeBlock(kind)) => in_shell = format!("{kind:?}").contains("\"sh\""),
            Event::End(_) => in_shell = false,
            Event::Text(block)
                if in_shell && (block.contains("\\\n") || block.starts_with("echo")) =>
            {
                found.push(block.to_string())
            }
            Event::Text(block) if in_shell => found.extend(block.lines().map(String::from)),
            _ => {}
        }
    }
    found.retain(|line| {
        ["workboard ", "ralphloop ", "echo "]
            .iter()
            .any(|start| line.starts_with(start))
    });
    found
}

#[test]
fn every_quoted_command_works() {
    let mut all: Vec<String> = skills()
        .into_iter()
        .chain([Path::new(PROJECT).join("README.md")])
        .flat_map(|path| commands(&path))
        .collect();
    all.sort();
    all.dedup();
    // The screen needs a terminal, and has tests on one.
    all.retain(|line| line != "ralphloop ui");
    assert!(all.len() > 40);
    for line in all {
        let repo = Repo::new([task("ID")
            .with("commands", ["test -d docs"])
            .with("files", json!([]))
            .with("docs", ["README.md"])])
        .commit("README.md", "");
        let repo = repo.commit("fix_plan.md", "- [ ] One").program(
            "claude",
            "[ \"$1\" = auth ] && exit; [ $RALPH_ROLE = planner ] && workboard edit add --title \
             New >&2; [ -e \"$OUT/hold\" ] && hang; ok | result",
        );
        let needs_loop = ["wait", "pause", "resume", "stop"]
            .iter()
            .any(|order| line.starts_with(&format!("ralphloop {order}")));
        let running = needs_loop.then(|| {
            repo.signal("hold");
            (repo.spawn("ralphloop start-task"), repo.await_signal("pid")).0
        });
        if line.starts_with("ralphloop undo") {
            repo.run("iterations:1").ok();
        }
        if line.starts_with("ralphloop grade") {
            repo.write("ralphloop.toml", "checks.always = ['true']\n");
            repo.write("README.md", "Changed\n");
        }
        // Without a terminal, planning needs `--yes`; and `wait` would take its whole timeout.
        let line = line
            .replace("--timeout 100", "--timeout 0")
            .replace("ralphloop plan ", "ralphloop plan --yes ");
        let line = if line == "ralphloop wait" {
            line + " --timeout 0"
        } else {
            line
        };
        let is_name = ["workboard edit", "workboard query"].contains(&line.as_str());
        repo.feed(
            &if is_name {
                format!("{line} --help")
            } else {
                line.clone()
            },
            r#"[{"title": "a"}, {"title": "b"}]"#,
        )
        .ok();
        if line.contains("--detach") {
            repo.await_state("finished");
        }
        running.map(|running| running.send(Signal::TERM));
    }
}

#[test]
fn skills_are_short_and_never_reach_for_the_file() {
    assert_eq!(skills().len(), 5);
    for path in skills() {
        let (text, name) = (
            std::fs::read_to_string(&path).unwrap(),
            path.parent()
                .unwrap()
                .file_name()
                .unwrap()
                .to_str()
                .unwrap(),
        );
        assert!(
            text.len() < 2500
                && text.starts_with(&format!("---\nname: {name}\ndescription: Use when")),
            "{name}: {} bytes",
            text.len()
        );
        assert!(
            !text.contains("jq") && !text.contains("workboard.json"),
            "{name}"
        );
    }
}

#[test]
fn the_manual_s_links_lead_somewhere_and_our_own_board_is_sound() {
    let pages = std::fs::read_dir(Path::new(PROJECT).join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    for page in pages
        .filter(|path| path.extension().is_some_and(|end| end == "md"))
        .chain(["README.md", "AGENTS.md"].map(|name| Path::new(PROJECT).join(name)))
    {
        for event in Parser::new(&std::fs::read_to_string(&page).unwrap()) {
            if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event {
                let file = dest_url.split('#').next().unwrap();
                assert!(
                    file.contains("://") || page.with_file_name(file).exists() || file.is_empty(),
                    "{}: {dest_url}",
                    page.display()
                );
            }
        }
    }
    Repo::empty()
        .sh(&format!("workboard --board '{PROJECT}/{BOARD}' validate"))
        .ok();
}
