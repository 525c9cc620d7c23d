//! The wall clock, and lengths of time as people write them.
//!
//! Waiting for a usage limit compares wall-clock times, because a laptop that sleeps stops the
//! monotonic clock. `RALPH_CLOCK_FILE` names a file that holds a number of seconds to add, so that
//! a test can move time on.

use std::time::Duration;

use jiff::civil::Time;
use jiff::{SignedDuration, Timestamp, ZonedDateTime, tz::TimeZone};

pub fn now() -> Timestamp {
    let offset =
        std::env::var_os("RALPH_CLOCK_FILE").and_then(|path| std::fs::read_to_string(path).ok());
    let offset = offset
        .and_then(|text| text.trim().parse().ok())
        .unwrap_or(0);
    Timestamp::now()
        .checked_add(SignedDuration::from_secs(offset))
        .unwrap_or_else(|_| Timestamp::now())
}

pub fn after(time: Timestamp, length: Duration) -> Timestamp {
    time.checked_add(length).unwrap_or(Timestamp::MAX)
}

pub fn seconds_between(earlier: Timestamp, later: Timestamp) -> f64 {
    later.duration_since(earlier).as_secs_f64()
}

/// A time in the person's zone. Listing the zone database takes longer than a whole edit, so the
/// usual case, a zone set by `/etc/localtime` alone, is read directly.
pub fn local(time: Timestamp) -> ZonedDateTime {
    let direct = || TimeZone::tzif("local", &std::fs::read("/etc/localtime").ok()?).ok();
    let zone = match std::env::var_os("TZ") {
        Some(_) => None,
        None => direct(),
    };

    time.to_zoned_datetime(zone.unwrap_or_else(TimeZone::system))
}

/// The first moment after `since` at which the person's clock shows this time.
pub fn next_at(time: Time, since: Timestamp) -> Timestamp {
    let today = local(since);
    let days = [Ok(today.clone()), today.tomorrow()];
    let moments = days
        .into_iter()
        .flatten()
        .flat_map(|day| day.with().time(time).build());
    let mut moments = moments.map(|moment| moment.timestamp());
    moments
        .find(|moment| *moment > since)
        .unwrap_or(Timestamp::MAX)
}

pub fn today() -> String {
    local(now()).date().to_string()
}

/// "14:05", with the day when it is not today.
pub fn shown(time: Timestamp) -> String {
    let time = local(time);
    let is_today = time.date() == local(now()).date();
    let format = if is_today { "%H:%M" } else { "%b %-d %H:%M" };

    time.strftime(format).to_string()
}

/// Reads "90s", "20m", "1h30m", "1.5h" or "2d". A bare number is seconds.
pub fn length(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let seconds = text
        .parse::<f64>()
        .ok()
        .or_else(|| Some(text.strip_suffix('d')?.parse::<f64>().ok()? * 86_400.0));
    let seconds = seconds.or_else(|| {
        text.parse::<SignedDuration>()
            .ok()
            .map(|length| length.as_secs_f64())
    });
    let length = seconds
        .filter(|seconds| *seconds < 1e9)
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    length.ok_or_else(|| format!("`{text}` is not a length of time like 90s, 20m or 1h30m"))
}
