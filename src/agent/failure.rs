//! Reads an agent's own report of a failure: what kind it is, and when a limit resets.
//!
//! Only an agent's error events and its stderr come here. The model's prose and the output of its
//! tools never do, because a task may well be about rate limits.

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use crate::util::clock;
use crate::util::text::{self, regex};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Limit,
    /// A limit that leaves the account's other models free.
    ModelLimit,
    /// The service is overloaded or unreachable.
    Unavailable,
    SignIn,
    Billing,
    /// The account needs its owner, as for new terms.
    Account,
    /// It has spent what `cost:` had left.
    Budget,
    /// It cannot start, or was given something that it does not know.
    Setup,
    /// The attempt failed, and another may not.
    Attempt,
    /// We do not know its words.
    Unknown,
}

#[derive(Debug, Clone, PartialEq)]
pub struct AgentFailure {
    pub kind: Kind,
    pub resets: Option<Timestamp>,
    pub message: String,
}

impl AgentFailure {
    pub fn new(kind: Kind, message: &str) -> Self {
        Self {
            kind,
            resets: None,
            message: text::fit(message, 300),
        }
    }

    pub fn read(status: Option<u64>, said: &str) -> Self {
        let said = text::head(said, 2000);
        let kind = classify(status.or_else(|| quoted_status(&said)), &said);
        let resets = match kind {
            Kind::Limit | Kind::ModelLimit => reset_time(&said, &clock::local(clock::now())),
            _ => None,
        };

        Self {
            kind,
            resets,
            message: text::fit(&said, 300),
        }
    }

    /// Takes `kind` if its own words did not tell one.
    pub(super) fn or(mut self, kind: Kind) -> Self {
        if self.kind == Kind::Unknown {
            self.kind = kind;
        }
        self
    }
}

fn quoted_status(said: &str) -> Option<u64> {
    let quoted = regex!(r#"(?i)(?:status|code|HTTP|API Error)"?:? *(\d{3})\b"#).captures(said)?;
    quoted[1].parse().ok()
}

fn classify(status: Option<u64>, said: &str) -> Kind {
    let billing = regex!(concat!(
        r"(?i)credit balance|billing_error|insufficient.(quota|credit|balance|funds)",
        r"|^quota exceeded\. check|out of credits|spend(ing)? (cap|limit)|plan, upgrade to",
        r"|specified API usage limit|extra usage is required|payment required",
    ));
    let account = regex!(concat!(
        r"(?i)terms (and|of|&) (privacy|service|use|conditions)|accept.{0,30} terms",
        r"|(account|organi[sz]ation|workspace) (has been|is|was) (suspended|deactivated|disabled)",
    ));
    let attempt = regex!(concat!(
        r"(?i)(prompt|input) is too long|context.(window|length)|exceeds the maximum number of",
        r"|max(imum)?.(number of |session )?turns|output token maximum|usage policy",
    ));
    let model_limit = regex!(r"(?i)usage limit for .+ switch to another model");
    let limit = regex!(concat!(
        r"(?i)(usage|rate|session|weekly|hour).limit|hit your.*limit|out of.*usage",
        r"|quota|exhausted|too many requests",
    ));
    let sign_in = regex!(concat!(
        r"(?i)authenticat|auth method|autherror|unauthori[sz]ed|api.key",
        r"|not (logged|signed) in|/login|could not be refreshed|(sign|log) in again",
        r"|token (has |is )?(expired|revoked)|invalid_grant",
        r"|IneligibleTier|Code Assist for individuals",
    ));
    let unavailable = regex!(concat!(
        r"(?i)overloaded|at capacity|high demand|unavailable|server.error|network|connect",
        r"|fetch failed|error sending request|timed out|ENOTFOUND|EAI_AGAIN",
        r"|stalled|idle timeout|partial response|socket hang up|ECONNRESET|stream (closed|ended)",
    ));
    let setup = regex!(concat!(
        r"(?i)model.*not (found|exist|supported)|unknown (option|argument)",
        r"|unexpected argument|root/sudo",
    ));

    match status {
        // An empty account is also reported as a 400 or a 429.
        _ if billing.is_match(said) => Kind::Billing,
        _ if account.is_match(said) => Kind::Account,
        _ if model_limit.is_match(said) => Kind::ModelLimit,
        Some(402) => Kind::Billing,
        Some(429) => Kind::Limit,
        Some(401 | 403) => Kind::SignIn,
        Some(408 | 500..=599) => Kind::Unavailable,
        _ if attempt.is_match(said) => Kind::Attempt,
        _ if limit.is_match(said) => Kind::Limit,
        _ if sign_in.is_match(said) => Kind::SignIn,
        _ if unavailable.is_match(said) => Kind::Unavailable,
        Some(404) => Kind::Setup,
        _ if setup.is_match(said) => Kind::Setup,
        _ => Kind::Unknown,
    }
}

/// When a message says that its limit ends.
fn reset_time(said: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    // "limit reached|1767225600"
    if let Some(epoch) = regex!(r"\|(\d{10})\b").captures(said) {
        return Timestamp::from_second(epoch[1].parse().ok()?).ok();
    }

    // "reset after 2h0m0s"
    let delay =
        regex!(r"(?i)(?:resets?|again|retry) (?:after|in) ((?:\d+(?:\.\d+)? ?[a-z]+,? ?)+)");
    if let Some(delay) = delay.captures(said) {
        return now.timestamp().checked_add(length_of(&delay[1])?).ok();
    }

    named_time(said, now)
}

/// Reads "2h0m0s" or "1 day, 3 hours".
fn length_of(delay: &str) -> Option<SignedDuration> {
    const UNITS: [(&str, f64); 5] = [
        ("ms", 0.001),
        ("d", 86_400.0),
        ("h", 3600.0),
        ("m", 60.0),
        ("s", 1.0),
    ];

    let mut total = 0.0;
    for part in regex!(r"([\d.]+) ?([a-z]+)").captures_iter(delay) {
        if let Ok(number) = part[1].parse::<f64>()
            && let Some((_, seconds)) = UNITS.iter().find(|(unit, _)| part[2].starts_with(unit))
        {
            total += number * seconds;
        }
    }

    SignedDuration::try_from_secs_f64(total).ok()
}

/// Reads "resets 5pm (Europe/Vilnius)" or "try again at Dec 28th, 2026 9:39 PM".
fn named_time(said: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    const MONTHS: [&str; 12] = [
        "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
    ];

    let pattern = regex!(concat!(
        r"(?i)(?:resets?|again)(?: at| on)? ",
        r"(?:(?<month>[a-z]{3})[a-z]* (?<day>\d\d?)(?:st|nd|rd|th)?,? (?:\d{4},? )?(?:at )?)?",
        r"(?<hour>\d\d?)(?::(?<minute>\d\d))? ?(?<half>[ap]m)?\.?",
        r"(?: \((?<zone>[\w/+-]+)\))?",
    ));
    let parts = pattern.captures(said)?;
    let word = |name: &str| parts.name(name).map(|part| part.as_str().to_lowercase());
    let number = |name: &str| word(name)?.parse::<i8>().ok();

    let hour = number("hour")?;
    let minute = number("minute");
    let hour = match word("half").as_deref() {
        Some("pm") => hour % 12 + 12,
        Some(_) => hour % 12,
        // A bare number is not a time.
        None if minute.is_none() => return None,
        None => hour,
    };
    let time = Time::new(hour, minute.unwrap_or(0), 0, 0).ok()?;

    let zone = parts
        .name("zone")
        .and_then(|zone| TimeZone::get(zone.as_str()).ok())
        .unwrap_or_else(|| now.time_zone().clone());
    let month = word("month")
        .and_then(|name| MONTHS.iter().position(|month| *month == name))
        .map(|index| index as i8 + 1);
    let is_named_day = |day: &Date| match month {
        Some(month) => day.month() == month && Some(day.day()) == number("day"),
        None => true,
    };

    // The time is rounded down, so one that has only just passed means now rather than tomorrow.
    let just_passed = now
        .timestamp()
        .checked_sub(SignedDuration::from_mins(10))
        .ok()?;
    let yesterday = now.with_time_zone(zone.clone()).date().yesterday().ok()?;

    yesterday
        .series(jiff::Span::new().days(1))
        .take(368)
        .filter(is_named_day)
        .filter_map(|day| zone.to_timestamp(day.to_datetime(time)).ok())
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
            (None, "IneligibleTierError: This client", Kind::SignIn),
            (
                None,
                "You’ve hit your usage limit for Spark. Switch to another model now",
                Kind::ModelLimit,
            ),
            (None, "Selected model is at capacity", Kind::Unavailable),
            (None, "error: unknown option '--nope'", Kind::Setup),
            (None, "Your workspace is out of credits.", Kind::Billing),
            (None, "You hit your spend cap.", Kind::Billing),
            (None, "With your plan, upgrade to Plus", Kind::Billing),
            (None, "Your usage limit. Upgrade to Pro", Kind::Limit),
            (Some(429), "Extra usage is required for it", Kind::Billing),
            (None, "out of extra usage · resets 9pm", Kind::Limit),
            (Some(400), "your specified API usage limits", Kind::Billing),
            (None, "Your token could not be refreshed", Kind::SignIn),
            (Some(400), "Our Terms and Privacy Policy", Kind::Account),
            (None, "Response stalled mid-stream", Kind::Unavailable),
            (Some(400), "Prompt is too long", Kind::Attempt),
            (Some(400), "The moon is full", Kind::Unknown),
        ] {
            assert_eq!(AgentFailure::read(status, said).kind, kind, "{said}");
        }
    }
}
