//! Each story is a table: what the scheduler hears, and what it must say to that.

use super::*;
use crate::model::judgement::Judgement;
use crate::util::error::Error;

struct Story {
    scheduler: Scheduler,
    requests: Requests,
    now: i64,
}

impl Story {
    fn new(jobs: u32, change: impl FnOnce(&mut Plan)) -> Self {
        let mut plan = Plan {
            agents: vec!["first".into()],
            ..Plan::default()
        };
        plan.limits.max_wait = Duration::from_hours(1);
        change(&mut plan);

        let scheduler = Scheduler::new(plan, 1..=jobs, None, Timestamp::UNIX_EPOCH);
        Self {
            scheduler,
            requests: Requests::default(),
            now: 0,
        }
    }

    #[track_caller]
    fn goes(&mut self, table: &[(&str, &str)]) {
        for (heard, expected) in table {
            let input = self.input(heard);
            let now = Timestamp::from_second(self.now).unwrap();
            let commands = self.scheduler.handle(input, &self.requests, now);
            let said: Vec<String> = commands.iter().filter_map(describe).collect();
            assert_eq!(said.join(", "), *expected, "after `{heard}`");
        }
    }

    fn input(&mut self, heard: &str) -> Input {
        match heard.split(' ').collect::<Vec<_>>()[..] {
            ["tick"] => {}
            ["at", seconds] => self.now = seconds.parse().unwrap(),
            ["pause"] => self.requests.is_paused = true,
            ["resume"] => self.requests.is_paused = false,
            ["stop"] => self.requests.should_stop = true,
            ["skip", task] => self.requests.skip = Some(task.into()),
            [slot, ref words @ ..] => return Input::Job(slot.parse().unwrap(), event(words)),
            [] => unreachable!(),
        }
        Input::Tick
    }
}

fn event(words: &[&str]) -> JobEvent {
    let cycled = |task: &str, judgement, left| {
        JobEvent::Cycled(Box::new(Cycled {
            judgement,
            task: task.into(),
            had_worker: true,
            has_changed: true,
            has_promised: false,
            cost: 1.0,
            left,
        }))
    };
    let work = Left::Work { needs_worker: true };
    let judged = |verdict| Judgement::new(verdict, "why");

    match *words {
        ["picked", task] => JobEvent::Picked(Picked {
            task: task.into(),
            files: Vec::new(),
            needs_worker: true,
        }),
        ["passed", task] => JobEvent::PassedBy(task.into(), Stop::new(3, "unchecked")),
        ["waits"] => JobEvent::OthersAreInTheWay,
        ["nothing"] => JobEvent::NothingLeft(Stop::new(0, "done")),
        ["accepted", task] => cycled(task, judged(Verdict::Accepted), Left::Nothing),
        ["rejected", task] => cycled(task, judged(Verdict::Rejected), work),
        ["limited", task] => cycled(task, judged(Verdict::Limited), work),
        ["lost", task] => cycled(task, judged(Verdict::Interrupted), Left::LostClaim),
        ["error", task] => cycled(
            task,
            Judgement::halting(Verdict::Error, Error::new("no key")),
            Left::BareClaim,
        ),
        ["retry"] => JobEvent::Answered(Reply::TryAgain { needs_worker: true }),
        ["alone"] => JobEvent::Answered(Reply::NobodyIsThere),
        ["freed"] => JobEvent::Freed,
        ["failed"] => JobEvent::Failed(Stop::new(1, "a bug")),
        _ => panic!("{words:?}"),
    }
}

fn describe(command: &Command) -> Option<String> {
    Some(match command {
        Command::Job(slot, JobOrder::Pick(wanted)) => {
            let busy = wanted.busy.keys().map(|task| format!(" beside {task}"));
            format!("{slot} pick{}", busy.collect::<String>())
        }
        Command::Job(slot, JobOrder::Cycle { agent: 0, .. }) => format!("{slot} cycle"),
        Command::Job(slot, JobOrder::Cycle { .. }) => format!("{slot} fallback"),
        Command::Job(slot, JobOrder::Ask(_)) => format!("{slot} ask"),
        Command::Job(slot, JobOrder::Park(_)) => format!("{slot} park"),
        Command::Job(slot, order) => format!("{slot} {order:?}").to_lowercase(),
        Command::Enter(phase) if phase.state == State::Running => return None,
        Command::Enter(phase) => phase.state.to_string(),
        Command::BeginHalting => "halting".to_owned(),
        Command::Finish(stop) => format!("exit {}", stop.exit),
    })
}

#[test]
fn jobs_pick_one_at_a_time_and_never_wait_for_a_cycle() {
    Story::new(2, |_| {}).goes(&[
        ("tick", "1 pick"),
        ("tick", ""),
        ("1 picked A", "1 cycle, 2 pick beside A"),
        ("2 picked B", "2 cycle"),
        ("2 accepted B", "2 pick beside A"),
        ("2 waits", ""),
        ("1 accepted A", "1 pick"),
        ("1 nothing", "exit 0"),
    ]);
}

#[test]
fn a_task_that_lands_during_a_pick_has_it_made_again_at_once() {
    Story::new(2, |_| {}).goes(&[
        ("tick", "1 pick"),
        ("1 picked A", "1 cycle, 2 pick beside A"),
        ("1 accepted A", ""),
        ("2 waits", "1 pick"),
    ]);
}

#[test]
fn budgets_count_what_is_under_way() {
    Story::new(3, |plan| plan.limits.tasks = Some(1)).goes(&[
        ("tick", "1 pick"),
        ("1 picked A", "1 cycle"),
        ("1 accepted A", "exit 0"),
    ]);
    Story::new(2, |plan| {
        plan.limits.iterations = Some(2);
        plan.limits.retries = 5;
    })
    .goes(&[
        ("tick", "1 pick"),
        ("1 picked A", "1 cycle, 2 pick beside A"),
        ("1 rejected A", ""),
        ("2 waits", "1 cycle"),
        ("1 rejected A", "1 leave"),
        ("1 freed", "exit 0"),
    ]);
}

#[test]
fn a_failure_is_retried_and_then_parked_or_put_to_the_person() {
    let start = [("tick", "1 pick"), ("1 picked A", "1 cycle")];
    let story = |change: fn(&mut Plan), rest: &[(&str, &str)]| {
        Story::new(1, change).goes(&[&start, rest].concat());
    };

    story(
        |plan| plan.limits.retries = 1,
        &[("1 rejected A", "1 cycle"), ("1 rejected A", "1 ask")],
    );
    story(
        |plan| plan.limits.keep_going = true,
        &[("1 rejected A", "1 park"), ("1 freed", "1 pick")],
    );
    story(
        |plan| plan.limits.iterations = Some(1),
        &[("1 rejected A", "1 ask"), ("1 retry", "1 cycle")],
    );
    story(
        |_| {},
        &[
            ("1 rejected A", "1 ask"),
            ("1 alone", "halting, 1 leave"),
            ("1 freed", "exit 1"),
        ],
    );
    story(
        |plan| plan.is_shared = true,
        &[("1 rejected A", "1 ask"), ("1 alone", "halting, 1 park")],
    );
    story(
        |_| {},
        &[("1 error A", "halting, 1 release"), ("1 freed", "exit 1")],
    );
    story(|_| {}, &[("1 lost A", "1 leave"), ("1 freed", "1 pick")]);
    story(|_| {}, &[("skip A", ""), ("1 rejected A", "1 park")]);
}

#[test]
fn a_limit_is_waited_out_or_passed_to_a_fallback_and_costs_no_iteration() {
    Story::new(1, |plan| plan.limits.iterations = Some(1)).goes(&[
        ("tick", "1 pick"),
        ("1 picked A", "1 cycle"),
        ("1 limited A", "waiting"),
        ("at 9", "waiting"),
        ("at 10", "1 cycle"),
    ]);
    Story::new(1, |plan| plan.agents.push("second".into())).goes(&[
        ("tick", "1 pick"),
        ("1 picked A", "1 cycle"),
        ("1 limited A", "1 fallback"),
    ]);
}

#[test]
fn a_pause_and_a_stop_wait_for_the_cycle() {
    Story::new(1, |plan| plan.limits.retries = 1).goes(&[
        ("tick", "1 pick"),
        ("1 picked A", "1 cycle"),
        ("pause", ""),
        ("1 rejected A", "1 suspend, paused"),
        ("tick", "paused"),
        ("resume", "1 cycle"),
        ("stop", ""),
        ("1 accepted A", "exit 0"),
    ]);
}

#[test]
fn one_job_s_failure_lets_the_others_finish_their_cycles() {
    Story::new(2, |_| {}).goes(&[
        ("tick", "1 pick"),
        ("1 picked A", "1 cycle, 2 pick beside A"),
        ("2 failed", "halting"),
        ("1 accepted A", "exit 1"),
    ]);
}

#[test]
fn a_task_that_was_passed_by_is_the_reason_given() {
    Story::new(1, |_| {}).goes(&[
        ("tick", "1 pick"),
        ("1 passed A", "1 pick"),
        ("1 nothing", "exit 3"),
    ]);
}

#[test]
fn an_idle_host_asks_the_remote_less_and_less_often() {
    let mut story = Story::new(1, |plan| {
        plan.is_shared = true;
        plan.limits.watch = true;
    });
    story.goes(&[("tick", "1 pick")]);
    for seconds in [1, 2, 4, 8, 16, 32, 62, 92] {
        story.goes(&[
            ("1 nothing", "waiting"),
            (&format!("at {}", seconds - 1), ""),
            (&format!("at {seconds}"), "1 pick"),
        ]);
    }
}
