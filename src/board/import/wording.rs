//! What the headings and marks of a Markdown plan say about the work under them.

use crate::util::text::regex;

/// A heading that is a task, such as `Task 3: Store a note` or `US-001: Sign in`.
pub(super) struct TaskHeading<'a> {
    /// `3`, `Final`, or a whole id such as `US-001`.
    pub number: &'a str,
    pub title: &'a str,
}

pub(super) fn task(heading: &str) -> Option<TaskHeading<'_>> {
    let found = regex!(concat!(
        r"^(?:\[.\]|[^\w])*(?i:(?:optional|stretch|future|bonus)\W+)?",
        r"(?:(?i:task|iteration)\s+#?([A-Z]?\d+(?:\.\d+)*[a-z]?|[A-Z]\b)",
        r"|(?i:task\s+)?((?:US-|TASK-|STORY-|T-?)\d+)",
        r"|(?i:(final|last|bonus|optional) task))\b[*\]]*\s*(?:[:.)–—-]+\**\s*)?(.*)$"
    ))
    .captures(heading)?;

    Some(TaskHeading {
        number: found.get(1).or(found.get(2)).or(found.get(3))?.as_str(),
        title: found.get(4)?.as_str(),
    })
}

/// Whether the numbered headings below it are tasks.
pub(super) fn lists_tasks(heading: &str) -> bool {
    regex!(r"(?i)^[^a-z]*(implementation )?(tasks|task (list|breakdown))\W*$").is_match(heading)
}

/// `3. Store a note`, where such a heading is a task.
pub(super) fn numbered_task(heading: &str) -> Option<TaskHeading<'_>> {
    let found = regex!(r"^\W*(\d+)[.):]\**\s+(.*)$").captures(heading)?;

    Some(TaskHeading {
        number: found.get(1)?.as_str(),
        title: found.get(2)?.as_str(),
    })
}

/// `Phase 2`, of `Phase 2: Storage`.
pub(super) fn phase(heading: &str) -> Option<&str> {
    let found = regex!(r"(?i)^\W*((phase|milestone|stage|sprint|step) +\d+|M\d+)\b");
    Some(found.captures(heading)?.get(1)?.as_str())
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
    |extras?|phases?|considerations?|extensions?|follow-ups?|plans?|polish|clean-?up|steps?";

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
    marks
        .iter()
        .filter_map(|mark| mark.find(title))
        .any(is_at_an_end)
}

/// Whether a task's text opens as in "Deferred to v2." or "Optional: if time permits".
pub(super) fn opens_by_setting_aside(body: &str) -> bool {
    regex!(concat!(
        r"(?i)^\W*(optional|(deferred|postponed|skipped|out of scope)( (to|until|for) [\w ]+)?)",
        r"[*_]*[:.]"
    ))
    .is_match(body)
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
    regex!(r"✅|✓|✔|\[[xX]\]|(?i:[(\[](done|completed?)[)\]])|\b(DONE|COMPLETED?)\W*$")
        .is_match(heading)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn task_headings() {
        for (heading, expected) in [
            ("Task 3: Store a note", Some(("3", "Store a note"))),
            ("[x] Task 1.2 - Sign in", Some(("1.2", "Sign in"))),
            ("US-001: Sign in", Some(("US-001", "Sign in"))),
            ("Final Task: Tidy up", Some(("Final", "Tidy up"))),
            ("Task list", None),
            ("Tasks", None),
            ("Phase 1: Setup", None),
        ] {
            assert_eq!(
                task(heading).map(|task| (task.number, task.title)),
                expected
            );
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
