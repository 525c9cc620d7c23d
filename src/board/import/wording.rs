//! What the headings and marks of a Markdown plan say about the work under them.

use crate::util::text::regex;

/// The label of each keyword by which superpowers, ralphex, BMAD and their like know a task.
pub(super) const TASK: &str = "task";
pub(super) const PUT_OFF: &str = "the plan marks it as not for now";

/// How a heading counts: `Task 3: …`, `Etapa 1 — …`, `第2阶段`, `US-001`, or a bare `1.2`.
#[derive(Debug)]
pub(super) struct Number<'a> {
    /// The words before the number, in lower case.
    pub label: String,
    /// `3`, `B`, `Final`, or a task's whole id such as `US-001`.
    pub value: &'a str,
    pub title: &'a str,
    /// Whether punctuation sets it off, which it does not in `Python 3 support`.
    pub is_marked: bool,
}

impl PartialEq for Number<'_> {
    fn eq(&self, other: &Self) -> bool {
        (&self.label, self.value) == (&other.label, other.value)
    }
}

impl<'a> Number<'a> {
    pub fn of(heading: &'a str) -> Option<Self> {
        let task = regex!(concat!(
            r"^(?i:(?:optional|stretch|future|bonus)\W+)?",
            r"(?:(?i:task|iteration|story)\s+#?([A-Z]?\d+(?:\.\d+)*[a-z]?|[A-Z]\b)",
            r"|(?i:task\s+)?((?:US-|TASK-|STORY-|T-?)\d+)",
            r"|(?i:(final|last|bonus|optional) task))\b[*\]]*\s*(?:[:.)–—-]+\**\s*)?(.*)$"
        ));
        let any = regex!(concat!(
            r"^((?:[^\s\d:]+ )??[^\s\d:]*?)[ #-]*",
            r"(?:(\d{1,3}(?:\.\d+)*[a-z]?)\b|([一二三四五六七八九十]+)| ([A-Z]|[IVX]+)\b)",
            r"(?:$|[^-]|-\s)"
        ));
        let heading = &heading[regex!(r"^[# ]*(\[.\])?").find(heading)?.end()..];
        let heading = heading.trim_start_matches(|c: char| !c.is_alphanumeric());
        let line = heading.lines().next()?;

        let (label, value, title) = if let Some(found) = task.captures(line) {
            let value = found.get(1).or(found.get(2)).or(found.get(3))?;
            (TASK.to_owned(), value, found.get(4)?.as_str())
        } else {
            let found = any.captures(line)?;
            let value = found.get(2).or(found.get(3)).or(found.get(4))?;
            (found[1].trim().to_lowercase(), value, line)
        };
        Some(Self {
            label,
            value: value.as_str(),
            title,
            is_marked: regex!(r"^\**\s*([:：(–—-]|$)").is_match(&line[value.end()..]),
        })
    }

    pub fn is_task(&self) -> bool {
        self.label == TASK
    }
}

pub(super) fn lists_tasks(heading: &str) -> bool {
    const NAMES: &str = r"(implementation )?(tasks|to-?dos?|task (list|breakdown))(\W+subtasks)?";
    regex!(&format!(r"(?i)^[^a-z]*{NAMES}\W*$")).is_match(heading)
}

pub(super) fn states_priority(heading: &str) -> bool {
    regex!(r"(?i)^\W*(\w+ priority|priority\W+\w+|p[0-4]\b|critical\W*$)").is_match(heading)
}

pub(super) fn lists_commands(heading: &str) -> bool {
    regex!(r"(?i)^\W*(validation|verification|test) commands?\W*$").is_match(heading)
}

/// Whether what follows says when the work is over, rather than what to do.
pub(super) fn lists_criteria(heading: &str) -> bool {
    regex!(concat!(
        r"(?i)^[^a-z]*(overall |final |phase \d+ )?",
        r"((success|acceptance|completion|exit|done) criteria|definition of done|done when",
        r"|success (metrics|measures|indicators)",
        r"|(validation|verification|completion|final|review|qa",
        r"|(smoke|manual)[ -]test\w*) checklist)",
        r"( checklist)?\W*(\(.*\)\W*)?$"
    ))
    .is_match(heading)
}

const NOT_NOW: &str = "optional|future|deferred|skipped|skip|postponed|on hold|cancell?ed\
    |out[ -]of[ -]scope|not in scope|non-goals?|nice[ -]to[ -]haves?|stretch|someday|later|icebox\
    |post-mvp|won'?t (do|fix|have)|blocked|bonus";

const THINGS: &str = "work|tasks?|items?|features?|enhancements?|improvements?|ideas?|goals?\
    |extras?|phases?|considerations?|extensions?|follow-ups?|plans?|polish|clean-?up|steps?|next";

/// A mark with a reason or a date. "Skip if empty" is none, and nor is "blocked by task 2".
const NOT_NOW_BECAUSE: &str = concat!(
    r"(deferred|postponed|on hold|out[ -]of[ -]scope|not in scope) (to|until|for|in|per) [^()]+",
    r"|blocked (by|on) [^()\d]+"
);

/// Whether the work under a heading is not to be done now. "Optional chaining" is no such heading.
pub(super) fn sets_section_aside(heading: &str) -> bool {
    const PHASE: &str = r"(phase|milestone|stage) [\d+]+\W+";

    let whole = regex!(&format!(
        r"(?i)^[^a-z]*({PHASE})?(({NOT_NOW})( and| or|\W)*)+({THINGS}|for \w+)?\W*([:(].*)?$"
    ));
    whole.is_match(heading) || sets_aside(heading)
}

/// Whether a title is struck out, or marked as in `(optional)` and `Deferred: …`.
pub(super) fn sets_aside(title: &str) -> bool {
    fn mark() -> String {
        let until = r"(for|in|to) (now|later|(the )?mvp|(v|phase )\d[\d.]*)";
        format!("{NOT_NOW_BECAUSE}|({NOT_NOW})( ({THINGS}|{until}))?")
    }

    let marks = [
        regex!(&format!(r"(?i)[(\[]\W*({})\s*([)\]:,]|[-–—] )", mark())),
        regex!(&format!(r"(?i)^[\W\d]*({NOT_NOW})( ({THINGS}))?\**:")),
        regex!(&format!(r"(?i)[-–—] ({})\W*$", mark())),
        regex!(r"[-–—] (SKIPPED|DEFERRED|CANCELL?ED|BLOCKED)\b"),
        regex!(&format!(r"(?i)^\W*({NOT_NOW})\W+task \d")),
        regex!(r"^[\d. ]*~~.*~~"),
    ];
    // In "Add `due` (optional) to the form" it is the field that is optional.
    let is_at_an_end = |mark: regex_lite::Match<'_>| {
        let has_words = |text: &str| text.contains(char::is_alphabetic);
        let is_closed = mark.as_str().ends_with([')', ']']);
        !has_words(&title[..mark.start()]) || !is_closed || !has_words(&title[mark.end()..])
    };
    let mut found = marks.iter().filter_map(|mark| mark.find(title));
    found.any(is_at_an_end)
}

/// Whether a task's text opens as in "Deferred to v2." or "Optional: if time permits".
pub(super) fn opens_by_setting_aside(body: &str) -> bool {
    const LATER: &str = r"(deferred|postponed|skipped|out of scope)( (to|until|for) [\w ]+)?";
    regex!(&format!(r"(?i)^\W*(optional|{LATER})[*_]*[:.]")).is_match(body)
}

/// The state that a `Status:` line gives, without what follows it in "Deferred to v2".
pub(super) fn stated_status(body: &str) -> Option<&str> {
    let line = regex!(r"(?im)^[-*_ ]*status[*_]*:[^\w\n]*([a-z][a-z' _-]*[a-z])");
    let stated = line.captures(body)?.get(1)?.as_str();
    let held = regex!(&format!(r"(?i)^({NOT_NOW})\b")).find(stated);
    let names_a_task = regex!(r"(?i)\b(by|on) t(ask)?\b").is_match(stated);

    let held = held.filter(|_| !names_a_task);
    Some(held.map_or(stated, |held| held.as_str()))
}

pub(super) fn says_done(heading: &str) -> bool {
    regex!(r"✅|✓|✔|\[[xX]\]|(?i:[(\[](done|completed?)([)\]]| [-\d]))|\b(DONE|COMPLETED?)\W*$")
        .is_match(heading)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbered_headings() {
        for (heading, expected) in [
            ("[x] Task 1.2 - Sign in", Some(("task", "1.2"))),
            ("Final Task: Tidy up", Some(("task", "Final"))),
            ("🚀 Этап 2: Выпуск", Some(("этап", "2"))),
            ("第二阶段：发布", Some(("第", "二"))),
            ("Work package B — Sync", Some(("work package", "B"))),
            ("3. Store", Some(("", "3"))),
            ("Loop 2026-05-05", None),
            ("M3-M7", None),
            ("Task list", None),
        ] {
            let number = Number::of(heading);
            let found = number.as_ref().map(|found| (&*found.label, found.value));
            assert_eq!(found, expected, "{heading}");
        }
    }

    #[test]
    fn titles_that_are_set_aside() {
        for (title, expected) in [
            ("Sync (deferred to v2)", true),
            ("Sync (out of scope for v1)", true),
            ("Sync (skipped for now)", true),
            ("Sync (future enhancement)", true),
            ("Sync (blocked by the vendor)", true),
            ("Sync - deferred until spring", true),
            ("Stretch goal: sync", true),
            ("Sync (blocked by Task 2)", false),
            ("Make the folder (skip if it exists)", false),
            ("Add `due` (optional parameter)", false),
            ("Add `due` (optional) to the form", false),
        ] {
            assert_eq!(sets_aside(title), expected, "{title}");
        }
    }

    #[test]
    fn sections_that_are_set_aside() {
        for (heading, expected) in [
            ("Future Enhancements", true),
            ("🚫 Out of scope", true),
            ("Phase 4: Polish (optional)", true),
            ("5. Nice to have (after launch)", true),
            ("Deferred / future work", true),
            ("Optional chaining", false),
            ("Phase 2: Future-proof the schema", false),
            ("Skip list", false),
        ] {
            assert_eq!(sets_section_aside(heading), expected, "{heading}");
        }
    }
}
