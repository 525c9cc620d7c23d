use super::*;

fn paths(names: &str) -> Paths {
    names.split_whitespace().map(String::from).collect()
}

/// A name that ends in `+` is a new file.
fn snapshot(names: &str) -> Snapshot {
    let mut snapshot = Snapshot::default();
    for name in names.split_whitespace() {
        let path = name.trim_end_matches('+').to_owned();
        if name.ends_with('+') {
            snapshot.new.insert(path.clone());
        }
        snapshot.files.insert(path, String::new());
    }
    snapshot
}

fn changed(files: &str) -> Changes {
    Changes {
        files: paths(files),
        ..Changes::default()
    }
}

fn describe(ownership: &Ownership) -> String {
    let own = Vec::from_iter(ownership.paths.iter().cloned()).join(" ");
    match ownership.dispute() {
        Some(dispute) => format!("{own}; {dispute:?}").replace(['"', '{', '}'], ""),
        None => own,
    }
}

fn after_attempt(then: &str, now: &str, changes: &Changes) -> Ownership {
    let mut ownership = Ownership::default();
    let interval = Interval {
        then: &snapshot(then),
        now: &snapshot(now),
        changes,
    };
    ownership.take_changes(interval, |path| path == "named", |path| path == "coverage");
    ownership.observe(interval.now);
    ownership
}

#[test]
fn an_attempt_s_changes_are_the_task_s_unless_they_meet_the_person_s() {
    let ignored = |files| Changes {
        were_ignored: paths(files),
        ..changed(files)
    };
    let committed = |files| Changes {
        committed: paths(files),
        ..Changes::default()
    };

    for (then, now, changes, expected) in [
        ("mine", "mine a+", changed("a"), "a"),
        ("mine", "mine", changed("mine"), "mine; AlsoEdited(mine)"),
        ("mine", "", changed("mine"), "; AlsoEdited(mine)"),
        ("coverage+", "coverage+", changed("coverage"), "coverage"),
        ("", ".env+", ignored(".env"), "; Exposed(.env)"),
        ("", "named+", ignored("named"), "named; AlsoEdited(named)"),
        ("mine", "", committed("a mine"), "; Swept(mine)"),
        ("mine", "mine", committed("a"), ""),
    ] {
        assert_eq!(
            describe(&after_attempt(then, now, &changes)),
            expected,
            "{changes:?}"
        );
    }
}

#[test]
fn after_a_halt_edits_count_but_not_stray_files_or_the_person_s_own() {
    for (then, now, files, expected) in [
        ("", "old", "old", "old"),
        ("", "scratch+ covered+", "scratch covered", "covered"),
        ("mine", "mine", "mine", ""),
        // The worker threw this away, and the person has put it back.
        ("", "wiped", "wiped", ""),
    ] {
        let mut ownership = after_attempt("wiped", "", &changed("wiped"));
        let interval = Interval {
            then: &snapshot(then),
            now: &snapshot(now),
            changes: &changed(files),
        };
        let counted = ownership.take_changes_since_halt(interval, |path| path == "covered");
        assert_eq!(counted, paths(expected), "{files}");
    }
}

#[test]
fn taking_back_a_worker_s_commit_parts_its_files_from_the_person_s() {
    let changes = Changes {
        committed: paths("a mine"),
        ..Changes::default()
    };
    let mut ownership = after_attempt("mine", "", &changes);

    let interval = Interval {
        then: &snapshot(""),
        now: &snapshot("a+ mine"),
        changes: &changed("a mine"),
    };
    ownership.take_changes_since_halt(interval, |_| false);
    ownership.forget_commits_but(&Paths::new());

    assert_eq!(describe(&ownership), "a");
    assert!(!ownership.has_commits());
}

#[test]
fn during_a_wait_nothing_becomes_the_task_s() {
    let mut ownership = after_attempt("", "a+", &changed("a"));
    let interval = Interval {
        then: &snapshot("a+"),
        now: &snapshot("a+ b"),
        changes: &changed("a b"),
    };
    ownership.note_changes_while_waiting(interval);
    assert_eq!(describe(&ownership), "a; AlsoEdited(a)");

    ownership.adopt_changes(&changed("b"));
    assert_eq!(describe(&ownership), "a b");
}
