//! Each story is a table: what the scheduler hears, and what it must say to that.

use super::*;
use crate::agent::quota::{Gauge, Window};
use crate::config::Percent;
use crate::model::judgement::Judgement;
use crate::model::quota::{Reading, Spent};
use crate::util::error::Error;

struct Story {
    scheduler: Scheduler,
    requests: Requests,
    now: i64,
}

impl Story {
    fn new(jobs: u32, change: impl FnOnce(&mut Plan)) -> Self {
        let mut plan = Plan {
            roster: Roster::new(vec!["first".into()], 1..1),
            ..Plan::default()
        };
        plan.limits.max_wait = Duration::from_hours(1);
        change(&mut plan);

        let scheduler = Scheduler::new(plan, 1..=jobs, Wanted::default(), Timestamp::UNIX_EPOCH);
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
            ["used", percent] => self.requests.quota.read(week(percent.parse().unwrap())),
            ["pause"] => self.requests.is_paused = true,
            ["resume"] => self.requests.is_paused = false,
            ["stop"] => self.requests.should_stop = true,
            ["skip", task] => _ = self.requests.skip.insert(task.into()),
            [slot, ref words @ ..] => return Input::Job(slot.parse().unwrap(), event(words)),
            [] => unreachable!(),
        }
        Input::Tick
    }
}

const WEEK: i64 = 7 * 24 * 3600;

fn week(used: f64) -> Reading {
    Reading {
        agent: "first".into(),
        gauge: Gauge {
            window: Window::Week,
            used,
            resets_at: Timestamp::from_second(WEEK).ok(),
            is_paid: false,
        },
        read_at: Timestamp::UNIX_EPOCH,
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
            agent: 0,
        }),
        ["saw"] => JobEvent::Saw { agent: 0 },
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
        Command::Job(slot, JobOrder::Look(_)) => format!("{slot} look"),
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
    Story::new(1, |plan| {
        plan.roster = Roster::new(vec!["first".into(), "second".into()], 1..2)
    })
    .goes(&[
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
        ("1 rejected A", "paused"),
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

#[test]
fn a_quota_stops_or_waits_only_when_there_is_more_to_do() {
    let story = |max_wait: u64, rest: &[(&str, &str)]| {
        let start = [
            ("tick", "1 pick"),
            ("1 picked A", "1 cycle"),
            ("used 93", ""),
            ("1 accepted A", "1 look"),
        ];
        let mut story = Story::new(1, |plan| {
            plan.limits.quota = Some(Percent(80));
            plan.limits.max_wait = Duration::from_hours(max_wait);
        });
        story.goes(&[&start, rest].concat());
    };

    story(1, &[("1 saw", "exit 0")]);
    story(200, &[("1 nothing", "exit 0")]);
    story(200, &[("1 saw", "waiting"), ("at 604800", "1 pick")]);
}

#[test]
fn jobs_share_the_cost() {
    let mut story = Story::new(3, |plan| plan.limits.cost = Some(4.5));
    let mut budgets = Vec::new();
    for heard in [
        "tick",
        "1 picked A",
        "2 picked B",
        "3 picked C",
        "1 accepted A",
        "1 picked D",
    ] {
        let input = story.input(heard);
        for command in story
            .scheduler
            .handle(input, &story.requests, Timestamp::UNIX_EPOCH)
        {
            if let Command::Job(_, JobOrder::Cycle { budget, .. }) = command {
                budgets.extend(budget);
            }
        }
    }
    assert_eq!(budgets, [1.5, 1.5, 1.5, 0.5]);
}

/// Runs tasks of these shares until the scheduler stops, and returns how much of the week is used.
fn simulate_week(jobs: u32, mark: u8, share: &mut dyn FnMut() -> f64) -> f64 {
    let mut story = Story::new(jobs, |plan| plan.limits.week = Some(Percent(mark)));
    let mut used = 0.0;
    let mut working = std::collections::VecDeque::new();
    let mut answers = vec!["tick".to_owned()];

    for number in 0.. {
        let heard = answers.pop().unwrap_or_else(|| {
            let slot = working.pop_front().expect("a job is at work");
            let taken = share();
            used += taken;
            story.requests.quota.read(week(used));
            story.requests.quota.spend(Spent {
                agent: "first".into(),
                shares: [(Window::Week, taken)].into(),
                ..Spent::default()
            });
            format!("{slot} accepted T")
        });

        let input = story.input(&heard);
        for command in story
            .scheduler
            .handle(input, &story.requests, Timestamp::UNIX_EPOCH)
        {
            match command {
                Command::Job(slot, JobOrder::Pick(_)) => {
                    answers.push(format!("{slot} picked T{number}"))
                }
                Command::Job(slot, JobOrder::Look(_)) => answers.push(format!("{slot} saw")),
                Command::Job(slot, JobOrder::Cycle { .. }) => working.push_back(slot),
                Command::Finish(_) => return used,
                _ => {}
            }
        }
    }
    unreachable!()
}

#[test]
fn a_week_of_tasks_uses_what_is_allowed_and_passes_it_by_one_task_at_most() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mark = random.u8(50..=95);
        let jobs = random.u32(1..=4);
        let mut largest: f64 = 0.0;

        // Most tasks are small, and a few take twenty times as much.
        let used = simulate_week(jobs, mark, &mut || {
            let share = 0.3 + 6.0 * random.f64().powi(3);
            largest = largest.max(share);
            share
        });

        let mark = f64::from(mark);
        assert!(
            (0.9 * mark..=mark + largest).contains(&used),
            "{seed}: {used} of {mark}"
        );
    }
}
