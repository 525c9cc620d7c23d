//! Examples, shell completions and man pages, which all come from the command lines' own
//! definitions.

use std::path::PathBuf;

use clap_complete::engine::{ArgValueCandidates, CompletionCandidate};
use clap_complete::env::Shells;

use super::Reply;
use crate::util::error::{IoContext, Result};
use crate::util::text;

/// The variable through which a shell asks for completions.
pub const COMPLETE: &str = "WORKBOARD_COMPLETE";

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Print the script that completes commands, flags and task ids
    Completions {
        /// The shell
        #[arg(value_parser = ["bash", "zsh", "fish", "elvish", "powershell"])]
        shell: String,
    },
    /// Print the man page, or write one for each command
    Man {
        /// The folder to write them in
        folder: Option<PathBuf>,
    },
}

impl Command {
    pub fn run(self, program: clap::Command) -> Result<Reply> {
        let name = program.get_name().to_owned();
        let mut out = Vec::new();
        match self {
            Self::Completions { shell } => {
                let shells = Shells::builtins();
                let shell = shells.completer(&shell).expect("clap allows only these");
                shell
                    .write_registration(COMPLETE, &name, &name, &name, &mut out)
                    .to("write", "the script")?;
            }
            Self::Man { folder: None } => clap_mangen::Man::new(program)
                .render(&mut out)
                .to("write", "the page")?,
            Self::Man {
                folder: Some(folder),
            } => {
                std::fs::create_dir_all(&folder).to("write in", &folder)?;
                clap_mangen::generate_to(program, &folder).to("write in", &folder)?;
                return Ok(Reply::text(format!(
                    "wrote the pages of {name} in {}",
                    folder.display()
                )));
            }
        }

        Ok(Reply::text(String::from_utf8_lossy(&out)))
    }
}

pub fn task_ids() -> ArgValueCandidates {
    ArgValueCandidates::new(|| {
        let Ok(board) = super::find_board(None).and_then(|store| store.load()) else {
            return Vec::new();
        };

        let candidate = |at: usize| {
            CompletionCandidate::new(text::line(&board.rows()[at].id))
                .help(Some(text::fit(&board.label(at, "title"), 60).into()))
        };

        (0..board.rows().len()).map(candidate).collect()
    })
}

/// Ends each command's help with its lines of `examples`, which read `query next: workboard query
/// next`.
pub fn with_examples(command: clap::Command, examples: &'static str) -> clap::Command {
    fn add(command: clap::Command, path: &str, examples: &[(&str, &str)]) -> clap::Command {
        let own: Vec<&str> = examples
            .iter()
            .filter(|(of, _)| *of == path)
            .map(|(_, example)| *example)
            .collect();
        let heading = if own.len() == 1 {
            "Example"
        } else {
            "Examples"
        };

        let command = if own.is_empty() {
            command
        } else {
            command.after_help(format!("{heading}:\n  {}", own.join("\n  ")))
        };

        command.mut_subcommands(|inner| {
            let path = format!("{path} {}", inner.get_name());
            add(inner, path.trim_start(), examples)
        })
    }
    add(
        command,
        "",
        &examples
            .lines()
            .filter_map(|line| line.split_once(": "))
            .collect::<Vec<(&str, &str)>>(),
    )
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;
    use std::path::Path;

    use super::super::setup::{SchemaName, schema};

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
        let mut stack: Vec<_> = [
            super::super::ralphloop::command(),
            super::super::workboard::command(),
        ]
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
            let example = command
                .get_after_help()
                .unwrap_or_else(|| panic!("`{path}` has no example"))
                .to_string();
            let example: Vec<_> = example.lines().skip(1).map(str::trim).collect();
            let level = if path.contains(' ') { "###" } else { "##" };
            write!(
                page,
                "\n{level} {path}\n\n{}.\n\n```sh\n{}\n```\n",
                command.get_about().unwrap(),
                example.join("\n")
            )
            .unwrap();
            let row = |arg: &clap::Arg| {
                let choices: Vec<_> = arg
                    .get_possible_values()
                    .iter()
                    .map(|value| value.get_name().to_owned())
                    .collect();
                let choices = if choices.is_empty() || !arg.get_action().takes_values() {
                    String::new()
                } else {
                    format!(": {}", choices.join(", "))
                };

                format!(
                    "| `{}` | {}{choices} |\n",
                    name(arg),
                    arg.get_help()
                        .unwrap_or_else(|| panic!("{path} {arg} has no help"))
                )
            };

            let (shared, rows): (Vec<String>, Vec<String>) = command
                .get_arguments()
                .map(row)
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

            run_flags = if path == "ralphloop" { rows } else { run_flags };
        }

        assert_generated("docs/commands.md", &page);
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
}
