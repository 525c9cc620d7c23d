//! What goes on beside a run's work: hearing `stop --now`, showing progress, renewing leases.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use super::context::Context;
use crate::journal::event::Order;
use crate::journal::recorder::Activity;
use crate::journal::reporter::UiEvent;
use crate::model::Slot;
use crate::process::{TICK, signals};
use crate::util::{clock, text};

/// A file whose time says when the monitor was last alive.
pub const HEARTBEAT: &str = "alive";

pub fn beside<T>(cx: &Context, work: impl FnOnce() -> T) -> T {
    let renewal = (cx.settings.lease / 6).min(Duration::from_secs(2));
    let result = std::thread::scope(|scope| {
        // Each helper ends when its sender is dropped, however the work ends.
        let (_watching, watcher) = mpsc::channel();
        let (_renewing, renewer) = mpsc::channel();
        scope.spawn(move || watch(cx, &watcher));
        scope.spawn(move || repeat(&renewer, renewal, || cx.target.claims.renew()));
        work()
    });

    cx.recorder.reporter.report(UiEvent::Quiet);
    result
}

fn repeat(end: &Receiver<()>, interval: Duration, mut each: impl FnMut()) {
    while end.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
        each();
    }
}

fn watch(cx: &Context, end: &Receiver<()>) {
    let mut written = BTreeMap::new();
    let mut written_at = Instant::now();
    let heartbeat = File::create(cx.checkout.state.file(HEARTBEAT));
    repeat(end, 2 * TICK, || {
        if let Ok(file) = &heartbeat {
            let _ = file.set_modified(SystemTime::now());
        }
        if cx.recorder.history(|history| history.run.stopping) == Some(Order::StopNow) {
            signals::set_interrupted(true);
        }

        let activities = cx.recorder.activities();
        let quota = cx
            .recorder
            .history(|history| history.quota.describe(clock::now()));
        let quota = quota.map(|quota| format!("[{quota}] ")).unwrap_or_default();
        let lines = activities.values().map(|activity| line(activity, &quota));
        let lines: Vec<String> = lines.collect();
        cx.recorder.reporter.report(UiEvent::Live(&lines));

        if activities != written && written_at.elapsed() > Duration::from_secs(1) {
            write_for_status(cx, &activities);
            written = activities;
            written_at = Instant::now();
        }
    });

    // Recovery takes a heartbeat file as a sign of a kill.
    let _ = std::fs::remove_file(cx.checkout.state.file(HEARTBEAT));
}

fn line(
    Activity {
        task,
        since,
        action,
    }: &Activity,
    quota: &str,
) -> String {
    let time = text::duration(since.elapsed().as_secs_f64());
    format!("{task} {time} {quota}{action}")
}

fn write_for_status(cx: &Context, activities: &BTreeMap<Slot, Activity>) {
    let actions: BTreeMap<&Slot, &String> = activities
        .iter()
        .map(|(slot, activity)| (slot, &activity.action))
        .collect();
    let json = serde_json::to_string(&actions).expect("actions are JSON");
    let _ = std::fs::write(cx.checkout.state.file("actions.json"), json);
}
