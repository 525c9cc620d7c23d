//! What the journal holds. Users have stored these shapes, so fields are only ever added.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::board::Task;
use crate::git::CommitId;
use crate::model::Slot;
use crate::model::identity::Identity;
use crate::model::quota::Reading;
use crate::model::record::{Notice, Record};
use crate::model::session::Session;
use crate::model::stop::{Phase, Stop};
use crate::model::work::TaskWork;
use crate::util::text::{self, regex};

pub const VERSION: u32 = 2;

/// One line of the journal.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    /// The format's version.
    pub v: u32,
    #[schemars(with = "String")]
    pub at: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Run(Start),
    /// A slot takes up a task, or lets it go. Slot 0 is the person's checkout, and the others are
    /// worktrees.
    Hold {
        slot: Slot,
        #[serde(rename = "holding")]
        work: Option<Box<TaskWork>>,
    },
    /// A step of a cycle is about to be taken.
    Step(Box<Checkpoint>),
    /// A cycle has ended, and left this behind.
    Cycle {
        slot: Slot,
        record: Box<Record>,
        #[serde(rename = "holding")]
        work: Option<Box<TaskWork>>,
    },
    /// A task's unfinished work has left its slot for a branch. With a reason, the task is blocked.
    #[serde(rename = "shelved")]
    Parked {
        slot: Slot,
        task: String,
        branch: Option<String>,
        reason: Option<String>,
        /// The work also stays in the slot's worktree, to be mended there.
        #[serde(default)]
        stays: bool,
    },
    /// What version 1 left unfinished has been taken over.
    Migrated,
    Phase(Phase),
    /// The loop waits for a person's answer.
    Ask {
        task: Option<String>,
        question: String,
        /// The only answers that it takes. With none, any words are an answer, and go to the next
        /// worker.
        #[serde(default)]
        choices: Vec<String>,
    },
    Note {
        task: Option<String>,
        text: String,
        /// It is for the worker that is running.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        now: bool,
        /// It is for every worker, until it is withdrawn.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        always: bool,
    },
    /// The worker in a slot has this session.
    Session {
        slot: Slot,
        session: Box<Session>,
    },
    Quota(Reading),
    Control {
        order: Order,
        task: Option<String>,
    },
    Stop(Stop),
    Notice(Notice),
    /// This is what the task with this id says now.
    Identify {
        task: String,
        identity: Identity,
    },
    /// The person has dealt with all that this task needed from them.
    Ack {
        task: String,
    },
    /// This commit took a task's change out again.
    Undone {
        task: String,
        commit: CommitId,
    },
    /// The person has given back the claim on a task that a job holds.
    Released {
        task: String,
    },
    /// A note is taken back.
    Withdraw {
        task: Option<String>,
        text: String,
    },
    /// A worker has added these to the `files` of a task.
    Named {
        task: String,
        files: Vec<String>,
    },
    /// A task has brought the project's first test commands. These are the ones that pass.
    FirstTests {
        commands: Vec<String>,
    },
    /// The task is gone, and a later one with its id inherits nothing from it.
    Forget {
        task: String,
    },
}

impl Event {
    /// The version that it is written as. One that has not changed stays at 1, so that a loop of
    /// the earlier release that is still running can read a note or an order.
    pub fn version(&self) -> u32 {
        match self {
            Self::Run(_)
            | Self::Hold { .. }
            | Self::Step(_)
            | Self::Cycle { .. }
            | Self::Parked { .. }
            | Self::Migrated
            | Self::FirstTests { .. }
            | Self::Released { .. }
            | Self::Stop(_)
            | Self::Notice(_) => VERSION,
            _ => 1,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Start {
    pub pid: u32,
    /// The arguments that start this run again.
    pub args: Vec<String>,
    /// Where they were typed.
    #[serde(default)]
    pub folder: String,
    pub agent: String,
    /// The flags that choose the same agent.
    #[serde(default)]
    pub agent_args: Vec<String>,
    #[serde(default)]
    pub shared: bool,
    #[serde(default)]
    pub in_place: bool,
    /// The file of its `--progress`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<String>,
    /// The branch of its own that it lands on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The machine will not go to sleep by itself during the run.
    #[serde(default)]
    pub is_kept_awake: bool,
}

impl Start {
    /// The line that says how to start this run again, with `first_task` if one is given.
    pub fn how_to_go_on(&self, first_task: Option<&str>) -> String {
        let mut args = self.args.clone();
        if let Some(id) = first_task {
            let before_agents_own = args.iter().take_while(|arg| *arg != "--").count();
            args.insert(before_agents_own, format!("--task={id}"));
        }
        let typed = |word: String| match regex!(r"^[\w:@./=-]+$").is_match(&word) {
            true => word,
            false => text::quoted(&word),
        };
        let line = args
            .into_iter()
            .map(typed)
            .collect::<Vec<String>>()
            .join(" ");

        if line.len() > 200 || line.contains('\n') {
            return "to go on, run the same command".to_owned();
        }
        format!("to go on, run `ralphloop {line}`")
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Worker,
    Gate,
    Commit,
}

/// An open cycle, as it was before its latest step.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Progress")]
pub struct Checkpoint {
    pub slot: Slot,
    pub step: Step,
    pub record: Record,
    #[serde(rename = "holding")]
    pub work: TaskWork,
    /// The task as it is to be judged.
    pub task: Option<Task>,
    /// The line by which this cycle's commit can be found.
    #[serde(default)]
    pub trailer: String,
    /// Its worker's session can be interrupted with a note, and go on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub can_be_reached: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Pause,
    Resume,
    Stop,
    StopNow,
    Retry,
    Accept,
    Skip,
}
