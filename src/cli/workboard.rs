//! The `workboard` command line.

use std::path::PathBuf;

use clap::{ArgMatches, Args, CommandFactory, Parser, Subcommand};

use super::help::{self, Groups, task_ids};
use super::{Context, Global, Reply, edit, edit_args, inspect, mcp, parsed, query, setup};
use crate::board::import::Format;
use crate::board::query::Filter;
use crate::util::error::Result;

/// A task board for coding agents: short answers, and edits that change only the bytes they must
#[derive(Debug, Parser)]
#[command(name = "workboard", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// List the unfinished tasks; short for `query list`
    List(Filter),
    /// Show one task; short for `query show`
    Show(query::Show),
    /// Add a task; short for `edit add`
    Add {
        #[command(flatten)]
        task: Box<edit_args::New>,
        /// Print the diff, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Ask the board a question. This never runs a command
    #[command(subcommand)]
    Query(query::Query),
    /// Change the board. This never runs a command
    Edit {
        #[command(subcommand)]
        command: edit_args::Command,
        /// Print the diff, and change nothing
        #[arg(long, global = true)]
        dry_run: bool,
    },
    /// Run a task's checks as ralphloop would
    Verify {
        /// The task
        #[arg(add = task_ids())]
        id: String,
        /// Mark it done if they pass
        #[arg(long)]
        done: bool,
    },
    /// Open a page of the app in a browser, and print its text, its errors and a picture's path
    Look {
        /// The page, such as /notes
        path: String,
        /// width N, click "…", fill "…" "…", press KEY, see "…" or not "…"
        #[arg(value_name = "STEP")]
        steps: Vec<String>,
    },
    /// List schema and graph errors, with line and column
    Validate,
    /// Find tasks that would waste a run
    Lint {
        /// Clear each `blocked_by` that names only finished tasks
        #[arg(long)]
        fix: bool,
    },
    /// Print the exact prompt that a worker would get
    Prompt {
        /// The skill, such as start-task
        skill: String,
        /// The task [default: the next]
        #[arg(add = task_ids())]
        id: Option<String>,
        /// Use the skills that this agent would
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
    },
    /// Show the tasks in columns
    Board {
        /// Every task, rather than 15 a column
        #[arg(long)]
        all: bool,
    },
    /// Draw unfinished work, with the critical path marked
    Graph {
        /// The language to draw in
        #[arg(long, value_parser = ["mermaid", "dot"], default_value = "mermaid")]
        format: String,
        /// Short for --format dot
        #[arg(long, conflicts_with = "format")]
        dot: bool,
        /// Finished tasks too
        #[arg(long)]
        all: bool,
    },
    /// Set up a repository: the board, skills, instructions, settings and merge driver
    Init {
        /// Replace skills that shadow ours, keeping a backup
        #[arg(long)]
        replace: bool,
    },
    /// Install or list skills
    #[command(subcommand)]
    Skills(Skills),
    /// Add the tasks of another tool's plan
    Import {
        /// A file, or a folder that holds one; - is stdin
        path: PathBuf,
        /// The format [default: detected]
        #[arg(long, value_name = "FORMAT")]
        from: Option<Format>,
        /// Say what would be added, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Merge two boards by task and by field, as a git merge driver
    Merge {
        /// The common ancestor
        base: PathBuf,
        /// Our board, which gets the result
        ours: PathBuf,
        /// Their board
        theirs: PathBuf,
    },
    /// Serve the board to an agent over MCP, on stdio
    Mcp,
    /// Print a JSON Schema
    Schema {
        /// Of what
        name: setup::SchemaName,
    },
    #[command(flatten)]
    Help(help::Command),
}

#[derive(Debug, Subcommand)]
enum Skills {
    /// Write our five skills where agents find them
    Install {
        /// In the home folder, for every repository
        #[arg(long)]
        global: bool,
        /// Replace skills of the same names, keeping a backup
        #[arg(long)]
        replace: bool,
    },
    /// List the skills that a run could use, and where each comes from
    List,
}

const EXAMPLES: &str = "
: workboard list
list: workboard list --ready
show: workboard show AUTH-01
add: workboard add \"Log out\" --command \"npm test\"
query: workboard query list --ready
query next: workboard query next --group AUTH
query show: workboard query show AUTH-01 --fields status,commands
query list: workboard query list --all --search login
query why: workboard query why AUTH-02
query stats: workboard query stats --json
query jq: workboard query jq -r '.tasks[] | select(.priority == \"high\") | .id'
query path: workboard query path '$.tasks[?length(@.commands) == 0].id'
edit: workboard edit set AUTH-01 priority high --dry-run
edit add: workboard edit add --title \"Log out\" --group AUTH \
    --depends-on AUTH-01 --command \"npm test\"
edit set: workboard edit set AUTH-01 files '[\"src/auth.ts\"]'
edit append: workboard edit append AUTH-01 docs README.md
edit remove: workboard edit remove AUTH-02 depends_on AUTH-01
edit claim: workboard edit claim
edit done: workboard edit done AUTH-01
edit release: workboard edit release AUTH-01
edit block: workboard edit block AUTH-01 \"needs the API key\"
edit unblock: workboard edit unblock AUTH-01
edit split: echo '[{\"title\": \"Store it\"}, {\"title\": \"Expire it\"}]' \
    | workboard edit split AUTH-01 --from -
edit delete: workboard edit delete AUTH-02
edit batch: printf 'done AUTH-01\\nclaim AUTH-02\\n' | workboard edit batch -
verify: workboard verify AUTH-01 --done
look: workboard look /notes 'click \"Share\"' 'see \"Link copied\"'
validate: workboard validate
lint: workboard lint --fix
prompt: workboard prompt start-task AUTH-01
board: workboard board
graph: workboard graph --format dot
init: workboard init
skills: workboard skills list
skills install: workboard skills install --global
skills list: workboard skills list
import: workboard import fix_plan.md --dry-run
merge: workboard merge base.json ours.json theirs.json
mcp: claude mcp add workboard -- workboard mcp
schema: workboard schema config
completions: source <(workboard completions bash)
man: workboard man ~/.local/share/man/man1
";

const GROUPS: &Groups = &[
    ("Every day", "init list show add import lint verify"),
    ("For agents and scripts", "query edit mcp"),
    ("Looking closer", "look board graph validate prompt"),
    ("Setting up", "skills merge schema completions man"),
];

/// Workers call `query` all day, and building the other commands would take a fifth of its time.
pub fn bare() -> clap::Command {
    if std::env::args_os()
        .nth(1)
        .is_none_or(|first| first != "query")
    {
        return Cli::command();
    }
    let query = query::Query::augment_subcommands(clap::Command::new("query"));
    Global::augment_args(clap::Command::new("workboard"))
        .subcommand(query.subcommand_required(true))
}

pub fn command() -> clap::Command {
    help::with_examples(Cli::command(), EXAMPLES)
}

pub fn for_help() -> clap::Command {
    help::grouped(command().override_usage("workboard <COMMAND>"), GROUPS)
}

pub fn run(matches: &ArgMatches) -> Result<Reply> {
    let cli: Cli = parsed(matches);
    let context = &Context::of(&cli.global)?;

    match cli.command {
        Command::List(filter) => query::run(context, query::Query::List(filter)),
        Command::Show(task) => query::run(context, query::Query::Show(task)),
        Command::Add { task, dry_run } => {
            edit::run(context, edit_args::Command::Add(task), dry_run)
        }
        Command::Query(query) => query::run(context, query),
        Command::Edit { command, dry_run } => edit::run(context, command, dry_run),
        Command::Verify { id, done } => inspect::verify(context, &id, done),
        Command::Look { path, steps } => inspect::look(context, &path, &steps),
        Command::Validate => inspect::validate(context),
        Command::Lint { fix } => inspect::lint(context, fix),
        Command::Prompt { skill, id, agent } => {
            inspect::prompt(context, &skill, id.as_deref(), agent.as_deref())
        }
        Command::Board { all } => inspect::board(context, all),
        Command::Graph { format, dot, all } => inspect::graph(context, dot || format == "dot", all),
        Command::Init { replace } => setup::init(context, replace),
        Command::Skills(Skills::Install { global, replace }) => {
            setup::install_skills(context, global, replace)
        }
        Command::Skills(Skills::List) => Ok(setup::list_skills(context)),
        Command::Import {
            path,
            from,
            dry_run,
        } => setup::import(context, &path, from, dry_run),
        Command::Merge { base, ours, theirs } => setup::merge(context, [&base, &ours, &theirs]),
        Command::Mcp => {
            mcp::serve(context.store.clone())?;
            Ok(Reply::default())
        }
        Command::Schema { name } => Ok(Reply::text(setup::schema(name))),
        Command::Help(help) => help.run(command()),
    }
}
