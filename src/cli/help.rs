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
    let examples: Vec<(&str, &str)> = examples
        .lines()
        .filter_map(|line| line.split_once(": "))
        .collect();

    add_examples(command, "", &examples)
}

fn add_examples(mut command: clap::Command, path: &str, all: &[(&str, &str)]) -> clap::Command {
    let own: Vec<&str> = all
        .iter()
        .filter(|(of, _)| *of == path)
        .map(|(_, example)| *example)
        .collect();

    if !own.is_empty() {
        let plural = if own.len() == 1 { "" } else { "s" };
        command = command.after_help(format!("Example{plural}:\n  {}", own.join("\n  ")));
    }

    command.mut_subcommands(|inner| {
        let path = format!("{path} {}", inner.get_name());
        add_examples(inner, path.trim_start(), all)
    })
}

/// Headings, each with the names of its commands.
pub type Groups = [(&'static str, &'static str)];

/// Lists the commands under several headings, where clap knows only one. That hides them from
/// completions and man pages, so the result is only for printing help.
pub fn grouped(program: clap::Command, groups: &Groups) -> clap::Command {
    let header = *program.get_styles().get_header();
    let literal = *program.get_styles().get_literal();
    let mut listing = String::new();

    for (heading, names) in groups {
        listing += &format!("{header}{heading}:{header:#}\n");
        for name in names.split(' ') {
            let command = program.find_subcommand(name);
            let about = command.and_then(clap::Command::get_about);
            let about = about.expect("each command has its help");
            listing += &format!("  {literal}{name:11}{literal:#}  {about}\n");
        }
        listing += "\n";
    }

    let template =
        format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}{{all-args}}{{after-help}}");
    program
        .help_template(template)
        .mut_subcommands(|command| command.hide(true))
}
