//! Reads an agent's own report of a failure: what kind it is, and when a limit resets.
//!
//! Only an agent's error events and its stderr come here. The model's prose and the output of its tools never do,
//! because a task may well be about rate limits.

use jiff::civil::Time;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use crate::util::clock;
use crate::util::text::{self, regex};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Limit,
    /// The service is overloaded or unreachable.
    Unavailable,
    SignIn,
    Billing,
    /// It cannot start, or was given something that it does not know.
    Setup,
    /// The attempt failed, and another may not.
    Other,
}

#[derive(Debug, Clone, PartialEq)]
pub struct AgentFailure {
    pub kind: Kind,
    pub resets: Option<Timestamp>,
    pub message: String,
}

impl AgentFailure {
    pub fn read(status: Option<u64>, said: &str) -> Self {
        let said = text::head(said, 2000);
        let quoted = || {
            regex!(r#"(?i)(?:status|code|HTTP|API Error)"?:? *(\d{3})\b"#).captures(&said)?[1]
                .parse()
                .ok()
        };
        let says = |pattern: &regex_lite::Regex| pattern.is_match(&said);
        let kind = match status.or_else(quoted) {
            _ if says(regex!(
                r"(?i)credit balance|billing_error|insufficient.quota|^quota exceeded\. check"
            )) =>
            {
                Kind::Billing
            }
            Some(402) => Kind::Billing,
            Some(429) => Kind::Limit,
            Some(401 | 403) => Kind::SignIn,
            Some(408 | 500..=599) => Kind::Unavailable,
            _ if says(regex!(
                r"(?i)(usage|rate|session|weekly|hour).limit|hit your.*limit|out of.*usage|quota|exhausted|too many requests"
            )) =>
            {
                Kind::Limit
            }
            _ if says(regex!(
                r"(?i)authenticat|auth method|autherror|unauthori[sz]ed|api.key|not (logged|signed) in|/login"
            )) =>
            {
                Kind::SignIn
            }
            _ if says(regex!(
                r"(?i)overloaded|at capacity|high demand|unavailable|server.error|network|connect|fetch failed|error sending request|timed out|ENOTFOUND|EAI_AGAIN"
            )) =>
            {
                Kind::Unavailable
            }
            Some(404) => Kind::Setup,
            _ if says(regex!(
                r"(?i)model.*not (found|exist|supported)|unknown (option|argument)|unexpected argument|root/sudo"
            )) =>
            {
                Kind::Setup
            }
            _ => Kind::Other,
        };
        let resets = (kind == Kind::Limit)
            .then(|| reset_time(&said, &clock::local(clock::now())))
            .flatten();
        Self {
            kind,
            resets,
            message: text::fit(&said, 300),
        }
    }
}

/// When a message says that its limit ends: "resets 5pm (Europe/Vilnius)", "try again at Dec 28th, 2026 9:39 PM",
/// "reset after 2h0m0s", "limit reached|1767225600".
fn reset_time(said: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    if let Some(epoch) = regex!(r"\|(\d{10})\b").captures(said) {
        return Timestamp::from_second(epoch[1].parse().ok()?).ok();
    }
    if let Some(span) =
        regex!(r"(?i)(?:resets?|again|retry) (?:after|in) ((?:\d+(?:\.\d+)? ?[a-z]+,? ?)+)")
            .captures(said)
    {
        let seconds = |part: regex_lite::Captures<'_>| {
            let units = [
                ("ms", 0.001),
                ("d", 86_400.0),
                ("h", 3600.0),
                ("m", 60.0),
                ("s", 1.0),
            ];
            Some(
                part[1].parse::<f64>().ok()?
                    * units.iter().find(|(unit, _)| part[2].starts_with(unit))?.1,
            )
        };
        let total: f64 = regex!(r"([\d.]+) ?([a-z]+)")
            .captures_iter(&span[1])
            .filter_map(seconds)
            .sum();
        return now
            .timestamp()
            .checked_add(SignedDuration::try_from_secs_f64(total).ok()?)
            .ok();
    }
    let named = regex!(
        r"(?i)(?:resets?|again)(?: at| on)? (?:([a-z]{3})[a-z]* (\d\d?)(?:st|nd|rd|th)?,? (?:\d{4},? )?(?:at )?)?(\d\d?)(?::(\d\d))? ?([ap]m)?\.?(?: \(([\w/+-]+)\))?"
    );
    let parts = named
        .captures(said)
        .filter(|parts| parts.get(4).or(parts.get(5)).is_some())?;
    let part = |at: usize| parts.get(at).map(|part| part.as_str().to_lowercase());
    let number = |at: usize| part(at)?.parse::<i8>().ok();
    let zone = parts
        .get(6)
        .and_then(|zone| TimeZone::get(zone.as_str()).ok())
        .unwrap_or_else(|| now.time_zone().clone());
    let hour = part(5).map_or(number(3), |half| {
        Some(number(3)? % 12 + if half == "pm" { 12 } else { 0 })
    })?;
    let time = Time::new(hour, number(4).unwrap_or(0), 0, 0).ok()?;
    let month = part(1)
        .and_then(|name| "janfebmaraprmayjunjulaugsepoctnovdec".find(&name))
        .map(|at| at as i8 / 3 + 1);
    let days = now
        .with_time_zone(zone.clone())
        .date()
        .yesterday()
        .ok()?
        .series(jiff::Span::new().days(1))
        .take(368);
    let days = days.filter(|day| {
        month.is_none_or(|month| (day.month(), Some(day.day())) == (month, number(2)))
    });
    // The time is rounded down, so one that has only just passed means now rather than tomorrow.
    let just_passed = now
        .timestamp()
        .checked_sub(SignedDuration::from_mins(10))
        .ok()?;
    days.filter_map(|day| zone.to_timestamp(day.to_datetime(time)).ok())
        .find(|time| *time > just_passed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reset_times_are_read_in_every_known_wording() {
        let now: ZonedDateTime = "2026-12-30T16:00:00+00:00[UTC]".parse().unwrap();
        for (said, expected) in [
            (
                "hit your limit · resets 5pm (Europe/Vilnius)",
                Some("2026-12-31T15:00:00Z"),
            ),
            (
                "out of extra usage · resets 9pm",
                Some("2026-12-30T21:00:00Z"),
            ),
            ("limit · resets 12:05am", Some("2026-12-31T00:05:00Z")),
            ("limit · resets 4pm", Some("2026-12-30T16:00:00Z")),
            (
                "weekly limit · resets Jan 2, 9:39pm (UTC)",
                Some("2027-01-02T21:39:00Z"),
            ),
            (
                "or try again at Dec 31st, 2026 9:39 AM.",
                Some("2026-12-31T09:39:00Z"),
            ),
            (
                "usage limit reached|1798700000",
                Some("2026-12-31T06:53:20Z"),
            ),
            (
                "Your quota will reset after 2h0m30s.]",
                Some("2026-12-30T18:00:30Z"),
            ),
            ("try again in 1 day 2 hours", Some("2026-12-31T18:00:00Z")),
            ("Please try again later", None),
            (
                "resets 99pm (Nowhere/At_All) soon 99:99",
                Some("2026-12-31T15:00:00Z"),
            ),
        ] {
            assert_eq!(
                reset_time(said, &now)
                    .map(|time| time.to_string())
                    .as_deref(),
                expected,
                "{said}"
            );
        }
    }

    #[test]
    fn each_failure_has_its_kind() {
        for (status, said, kind) in [
            (Some(429), "anything", Kind::Limit),
            (None, "You’ve hit your usage limit.", Kind::Limit),
            (
                None,
                "exceeded retry limit, last status: 429 Too Many Requests",
                Kind::Limit,
            ),
            (
                None,
                "exceeded retry limit, last status: 503",
                Kind::Unavailable,
            ),
            (
                None,
                "Quota exceeded. Check your plan and billing details.",
                Kind::Billing,
            ),
            (Some(400), "Credit balance is too low", Kind::Billing),
            (None, "unexpected status 401 Unauthorized", Kind::SignIn),
            (None, "API key not valid", Kind::SignIn),
            (None, "Selected model is at capacity", Kind::Unavailable),
            (None, "error: unknown option '--nope'", Kind::Setup),
            (Some(400), "Prompt is too long", Kind::Other),
        ] {
            assert_eq!(AgentFailure::read(status, said).kind, kind, "{said}");
        }
    }
}
