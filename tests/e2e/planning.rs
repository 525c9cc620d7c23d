//! `init`, `skills`, `doctor`, `plan` and `lint`.

use crate::harness::*;

#[test]
fn init_is_safe_to_run_twice_and_keeps_a_person_s_text() {
    let repo = Repo::empty();
    repo.write("AGENTS.md", "# Mine\r\n");
    repo.write("CLAUDE.md", "Be brief.");
    repo.write(".claude/skills/start-task/SKILL.md", "My old skill");
    repo.at("sub")
        .sh("workboard init")
        .ok()
        .says("start-task/SKILL.md: it differs")
        .says("--replace");
    assert!(
        repo.read("AGENTS.md")
            .starts_with("# Mine\r\n\r\n<!-- workboard:start -->\r\n")
    );
    assert_eq!(repo.read("CLAUDE.md"), "Be brief.\n\n@AGENTS.md\n");
    repo.sh("git add -A && git commit -qm Init && workboard init && workboard validate")
        .ok()
        .never_says("made");
    assert_eq!(repo.git("status --porcelain"), "");

    repo.sh(
        "workboard skills install --replace && workboard skills install --global && workboard \
         skills list",
    )
    .ok()
    .says("edit-workboard");
    assert_eq!(
        repo.read(".claude/skills/start-task/SKILL.md.bak"),
        "My old skill"
    );
    assert_eq!(
        repo.read(".claude/skills/start-task/SKILL.md"),
        repo.read("../home/.agents/skills/start-task/SKILL.md")
    );
}

#[test]
fn init_adds_no_import_when_one_instruction_file_links_to_the_other() {
    for link in [
        "ln -s AGENTS.md CLAUDE.md",
        "echo Mine >CLAUDE.md; ln -s CLAUDE.md AGENTS.md",
    ] {
        let repo = Repo::empty();
        repo.sh(&format!(
            "{link}; workboard init && workboard init && (test -L AGENTS.md || test -L CLAUDE.md)"
        ))
        .ok();
        assert_eq!(
            (
                repo.read("CLAUDE.md").matches("workboard:start").count(),
                repo.read("CLAUDE.md").contains("@AGENTS")
            ),
            (1, false)
        );
    }
}

#[test]
fn doctor_gives_the_mending_command_for_each_fault() {
    let repo = Repo::empty().config("checks.always = ['test -f ready']");
    repo.git("config --global --unset user.email");
    repo.sh("ralphloop doctor")
        .exits(1)
        .says("git config user.name")
        .says("workboard init")
        .says("npm install -g")
        .says("`test -f ready` exited 1");
    let repo = repo.program("claude", "echo \"$@\" >>\"$OUT/calls\"; test -f ready");
    repo.sh("git config user.email test@example.com; workboard init; ralphloop doctor")
        .exits(1)
        .says("claude auth login");
    repo.sh("touch ready; git add ready; git commit -qm Ready; ralphloop doctor")
        .ok()
        .says("signed in");
    assert_eq!(repo.noted("calls"), "auth status\nauth status\n");
}

#[test]
fn one_command_goes_from_an_idea_to_proven_commits() {
    let draft = json!([
        task("B").with("depends_on", ["A"]),
        task("A").with("commands", json!([]))
    ]);
    let repo = Repo::empty().worker(&format!(
        "case $RALPH_ROLE:$prompt in
           planner:*no-check*) workboard edit append A commands 'test -f A.txt' ;;
           planner:*Assumptions*) echo \"$prompt\" | grep 'Share notes' >docs/plan.md; echo \
         '{draft}' | workboard edit add --from - ;;
           *) work; ok ;;
         esac"
    ));
    repo.write("spec.md", "# Share notes\n");
    repo.write("mine.txt", "mine");
    repo.sh("ralphloop plan @spec.md --agent-cmd worker")
        .exits(2)
        .says("--yes");
    repo.sh("ralphloop plan @spec.md --yes --run tasks:5 --agent-cmd worker")
        .ok()
        .says("A Do A\n  B Do B")
        .says("tasks:5");
    assert_eq!(
        (
            repo.launches(),
            repo.landed(),
            repo.git("status --porcelain")
        ),
        ("- - A B".into(), "A B".into(), "?? mine.txt".into())
    );
    assert_eq!(
        repo.files_of("HEAD~2"),
        "docs/plan.md docs/workboard.json docs/workboard.schema.json spec.md"
    );
}

#[test]
fn a_planner_that_touches_tasks_or_breaks_the_board_is_refused_and_its_draft_kept() {
    for (script, said) in [
        (
            "workboard edit set A title Draft",
            "changed existing tasks: A",
        ),
        ("echo Draft >docs/workboard.json", "invalid board"),
    ] {
        let repo = Repo::of("A").worker(script);
        repo.sh("ralphloop plan 'An idea' --yes --run --agent-cmd worker")
            .exits(1)
            .says(said)
            .says("draft is kept");
        repo.sh("cat .git/ralphloop/main/*/kept/*draft.json")
            .says("Draft");
        assert_eq!(repo.git("status --porcelain"), "");
    }
    Repo::of("A")
        .worker("echo 'What for?'")
        .sh("ralphloop plan 'An idea' --yes --agent-cmd worker")
        .exits(1)
        .says("added no task")
        .says("What for?");
}

#[test]
fn a_plan_sets_the_test_command_or_says_that_it_cannot() {
    let plan = "ralphloop plan 'An idea' --yes --agent-cmd worker";
    let planner = "workboard edit add --title New --criteria Seen --command 'test -f new'";
    let repo = || Repo::of("A").worker(planner);
    repo().sh(plan).ok().says("found no check");

    for (before, after) in [
        ("", "[checks]\nalways = [\"make test\"]\n"),
        (
            "[checks] # Mine\n",
            "[checks] # Mine\nalways = [\"make test\"]\n",
        ),
        ("checks.always = []\n", "checks.always = []\n"),
    ] {
        let repo = repo()
            .program("make", "true")
            .commit("Makefile", "test:\n")
            .commit("ralphloop.toml", before);
        repo.sh(plan).ok();
        assert_eq!(repo.read("ralphloop.toml"), after);
    }
}

#[test]
fn lint_finds_each_kind_of_bad_task_and_leaves_finished_ones_alone() {
    let repo = Repo::new([
        json!({"id": "DONE", "title": "Bad but finished", "status": "done"}),
        json!({"id": "BARE", "title": "Nothing", "status": "todo"}),
        task("SOFT").with("commands", ["npm test || true", "npm run dev"]),
        task("DOC").with("docs", ["gone.md", "SOFT.txt", "docs/workboard.json#part"]),
        task("BIG").with("files", Vec::from_iter((0..13).map(|n| format!("f{n}.rs")))),
        task("STALE")
            .with("blocked_by", ["DONE"])
            .with("status", "blocked"),
        task("HELD").with("blocked_by", ["DONE", "a key"]),
        task("ONE")
            .with("title", "Add the login form")
            .with("files", ["src/a.rs", "src/"]),
        task("TWO")
            .with("title", "Add login forms")
            .with("files", ["src/a.rs"]),
        task("LATER")
            .with("title", "Add logout form")
            .with("files", ["src/a.rs", "src/"])
            .with("depends_on", ["TWO"]),
    ]);
    let findings = repo.sh("workboard lint --json").exits(1).json();
    let findings = findings.as_array().unwrap();
    assert_eq!(
        column(findings, "task"),
        "BARE BARE SOFT SOFT DOC BIG STALE TWO TWO"
    );
    assert_eq!(
        column(findings, "code"),
        "no-criteria no-check cannot-fail manual-command missing-doc too-big stale-blocker \
         duplicate shared-file"
    );
    repo.sh("workboard lint --fix")
        .says("freed STALE")
        .never_says("shared-file");
    repo.sh("echo 'jobs = 2' >ralphloop.toml; workboard lint")
        .says("shared-file");
    assert_eq!(
        (
            &repo.task("STALE")["status"],
            &repo.task("HELD")["blocked_by"]
        ),
        (&json!("todo"), &json!(["DONE", "a key"]))
    );
    Repo::of("A B")
        .sh("workboard lint")
        .ok()
        .says("no findings");
}

#[test]
fn a_shared_file_is_no_finding_for_tasks_that_wait_for_each_other_indirectly() {
    // Every second task lists the file, and the chain is broken once.
    let link = |n: usize| {
        let before = (n != 0 && n != 500).then(|| format!("T{}", n - 1));
        task(&format!("T{n}"))
            .with("depends_on", Vec::from_iter(before))
            .with("files", [["a.rs"], ["src/"]][n % 2])
    };
    let findings = Repo::new((0..600).map(link))
        .sh("workboard lint --json")
        .json();

    assert_eq!(column(findings.as_array().unwrap(), "task"), "T500");
}
