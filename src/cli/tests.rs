//! Keeps the generated reference, the schemas and the list of released commands true.

use std::fmt::Write;
use std::path::Path;

use super::setup::{SchemaName, schema};
use super::{ralphloop, workboard};

/// `UPDATE=1 cargo test` writes what is generated.
fn assert_generated(path: &str, fresh: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(&path, fresh).unwrap();
    }

    assert!(
        std::fs::read_to_string(&path).unwrap() == fresh,
        "{} is stale: run `UPDATE=1 cargo test`",
        path.display()
    );
}

fn every_command() -> Vec<(String, clap::Command)> {
    let mut stack: Vec<_> = [ralphloop::command(), workboard::command()]
        .map(|c| (c.get_name().to_owned(), c))
        .into();
    let mut all = Vec::new();
    while let Some((path, command)) = stack.pop() {
        let inner: Vec<_> = command
            .get_subcommands()
            .map(|inner| (format!("{path} {}", inner.get_name()), inner.clone()))
            .collect();
        stack.extend(inner.into_iter().rev());
        all.push((path, command));
    }
    all
}

fn name(arg: &clap::Arg) -> String {
    let mut words = Vec::new();
    words.extend(arg.get_short().map(|short| format!("-{short},")));
    words.extend(arg.get_long().map(|long| format!("--{long}")));
    if arg.get_action().takes_values() {
        let values = arg.get_value_names().unwrap_or_default();
        words.extend(values.iter().map(ToString::to_string));
    }

    words.join(" ")
}

/// A command's heading, purpose and examples.
fn introduction(path: &str, command: &clap::Command) -> String {
    let Some(after_help) = command.get_after_help() else {
        panic!("`{path}` has no example");
    };
    let after_help = after_help.to_string();
    let examples: Vec<&str> = after_help.lines().skip(1).map(str::trim).collect();

    let level = if path.contains(' ') { "###" } else { "##" };
    let about = command.get_about().unwrap();
    format!(
        "\n{level} {path}\n\n{about}.\n\n```sh\n{}\n```\n",
        examples.join("\n")
    )
}

fn row(path: &str, arg: &clap::Arg) -> String {
    let Some(help) = arg.get_help() else {
        panic!("{path} {arg} has no help");
    };
    let mut meaning = help.to_string();

    let values = arg.get_possible_values();
    let choices: Vec<&str> = values.iter().map(|value| value.get_name()).collect();
    if !choices.is_empty() && arg.get_action().takes_values() {
        meaning += &format!(": {}", choices.join(", "));
    }

    format!("| `{}` | {meaning} |\n", name(arg))
}

#[test]
fn the_schemas_are_those_of_the_types() {
    for (name, file) in [
        (SchemaName::Board, "board"),
        (SchemaName::Summary, "summary"),
        (SchemaName::Config, "config"),
        (SchemaName::Journal, "journal"),
    ] {
        assert_generated(&format!("schemas/{file}.schema.json"), &schema(name));
    }
}

#[test]
fn the_reference_is_true_and_each_command_has_an_example() {
    let mut page = "# Commands\n\nGenerated from the programs by `UPDATE=1 cargo test`. \
         `--board` and `--json` work with every command.\n"
        .to_owned();
    let mut run_flags = Vec::new();
    for (path, command) in every_command() {
        command.clone().debug_assert();
        page += &introduction(&path, &command);

        let (shared, rows): (Vec<String>, Vec<String>) = command
            .get_arguments()
            .filter(|arg| !arg.is_hide_set())
            .map(|arg| row(&path, arg))
            .partition(|row| run_flags.contains(row));
        if !rows.is_empty() {
            write!(
                page,
                "\n| Argument | Meaning |\n|---|---|\n{}",
                rows.concat()
            )
            .unwrap();
        }

        if !shared.is_empty() {
            let which = if shared.len() > 10 {
                "the options"
            } else {
                "the agent options"
            };

            write!(
                page,
                "\nIt also takes {which} of [`ralphloop`](#ralphloop).\n"
            )
            .unwrap();
        }

        if path == "ralphloop" {
            run_flags = rows;
        }
    }

    assert_generated("docs/commands.md", &page);
}

#[test]
fn help_lists_every_command() {
    for mut program in [ralphloop::for_help(), workboard::for_help()] {
        let help = program.render_help().to_string();
        for name in program.get_subcommands().map(clap::Command::get_name) {
            assert!(
                name == "help" || help.contains(&format!("\n  {name} ")),
                "{name}"
            );
        }
    }
}

/// The file only ever grows: a line that was released must stay true.
#[test]
fn no_released_command_or_flag_is_missing() {
    let mut surface = Vec::new();
    for (path, command) in every_command() {
        for arg in command.get_arguments() {
            let longs = arg
                .get_long()
                .into_iter()
                .chain(arg.get_all_aliases().unwrap_or_default())
                .map(|long| format!("--{long}"));
            surface.extend(
                longs
                    .chain(arg.get_short().map(|short| format!("-{short}")))
                    .map(|flag| format!("{path} {flag}")),
            );
        }

        surface.push(path);
    }

    let path = "tests/fixtures/v1/commands.txt";
    let released =
        std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
    let missing: Vec<_> = released
        .lines()
        .filter(|line| !surface.iter().any(|known| known == line))
        .collect();
    assert!(
        missing.is_empty(),
        "these were released, and must keep working: {missing:?}"
    );
    surface.sort();
    assert_generated(path, &(surface.join("\n") + "\n"));
}
