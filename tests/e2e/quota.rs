//! The person's plan: how much of it is used, what a task takes, and which model takes it.

use crate::harness::*;

const START: &str = "ralphloop start-task";

/// Each task takes a tenth of the week, from 50%.
const TENTHS: &str = "used 0.$((4 + n)); work; used 0.$((5 + n)); ok | result";

#[test]
fn no_worker_starts_that_is_likely_to_pass_the_mark() {
    let repo = Repo::of("A B C D").claude(TENTHS);
    repo.sh(&format!("{START} --dry-run"))
        .says("cannot tell yet");

    repo.sh(&format!("{START} quota:75"))
        .ok()
        .says("70% of its 7d window")
        .says("10% of 7d");

    assert_eq!(repo.statuses(), "done done todo todo");
    let quota = &repo.status()["quota"][0];
    assert_eq!(
        (&quota["window"], &quota["used"]),
        (&json!("7d"), &json!(70.0))
    );
    repo.sh("ralphloop status").says("claude 7d 70%");
    repo.report().says("claude 7d 70%").says("10% of 7d");
    repo.sh(&format!("{START} --dry-run week:95"))
        .says("room for about 2 tasks");

    repo.sh(&format!("{START} week:75")).ok();
    assert_eq!(repo.launches(), "A B");

    repo.advance(4 * 24 * 3600);
    assert_eq!(repo.status()["quota"], json!([]));
    repo.sh(&format!("{START} week:75 tasks:1")).ok();
    assert_eq!(repo.launches(), "A B C");
}

#[test]
fn at_the_mark_a_fallback_takes_over_and_nothing_is_paid_extra() {
    let extra = r#"'"status":"rejected","isUsingOverage":true,"rateLimitType":"seven_day",'"#;
    let repo = Repo::of("A B")
        .config("quota = 100\nfallback = 'own'\nagents.own.argv = ['worker']")
        .claude(&format!("used 0.5 {extra}; work; ok | result"));

    repo.sh(START).ok().says("paid extra usage");
    assert_eq!(column(&repo.log(), "agent"), "claude own");
}

#[test]
fn a_record_that_has_changed_is_unknown_and_said_once() {
    let repo = Repo::of("A B").claude(r#"used '"half"'; work; ok | result"#);

    let ran = repo.sh(&format!("{START} quota:50")).ok();

    assert_eq!(ran.stdout.matches("is unknown").count(), 1);
    assert_eq!(repo.status()["quota"], json!([]));
}

#[test]
fn codex_s_quota_and_tokens_come_from_its_record_of_the_thread() {
    let count = json!({"type": "event_msg", "payload": {
        "type": "token_count",
        "info": {"total_token_usage": {"input_tokens": 90, "cached_input_tokens": 60, "output_tokens": 5}},
        "rate_limits": {"primary": {"used_percent": 25.0, "window_minutes": 300}},
    }});
    let repo = Repo::of("A").program(
        "codex",
        &format!(
            r#"day=$HOME/.codex/sessions/2027/01/02; mkdir -p "$day"
            echo '{{"type":"thread.started","thread_id":"t1"}}'
            echo '{count}' >"$day/rollout-2027-t1.jsonl"; kill -9 $$"#
        ),
    );

    repo.sh(START).exits(1).says("35 tokens and 60 cached");
    assert_eq!(repo.status()["quota"][0]["used"], 25.0);
}

#[test]
fn a_limit_on_one_model_falls_back_to_another() {
    for (window, expected) in [
        ("seven_day_opus", "limited accepted"),
        ("seven_day", "limited"),
    ] {
        let limit = format!(r#"'"status":"rejected","rateLimitType":"{window}",'"#);
        let repo = Repo::of("A")
            .config("fallback = 'claude:small'")
            .claude(&format!(
                "case $* in *small*) work; ok | result ;; *) used 0.5 {limit}; limited ;; esac"
            ));

        repo.sh(&format!("{START} --max-wait 0"));
        assert_eq!(repo.verdicts(), expected);
    }
}

#[test]
fn jobs_share_the_cost_and_reaching_it_blames_no_task() {
    let repo = Repo::of("A B C").claude(
        r#"all=$(echo "$*" | sed 's/.*--max-budget-usd \([^ ]*\).*/\1/')
        echo "{\"type\":\"result\",\"subtype\":\"error_max_budget_usd\",\"total_cost_usd\":$all}""#,
    );

    repo.sh(&format!("{START} jobs:3 cost:6 --keep-going"))
        .ok()
        .says("cost:6 is reached");

    assert_eq!(repo.status()["cost_usd"], 6.0);
    assert!(!repo.statuses().contains("blocked"));
}

#[test]
fn routes_choose_the_model_and_the_report_compares_them() {
    let repo = Repo::new([task("A"), task("B").with("priority", "low")])
        .config("model = 'big'\nroutes = [{ priority = 'low', model = 'small', effort = 'low' }]")
        .claude("work; ok | result 0.25");

    repo.sh(&format!("{START} --dry-run"))
        .says("claude (small, low)");
    repo.sh(START).ok();

    assert_eq!(column(&repo.log(), "model"), "big small");
    assert!(repo.noted("argv-2").contains("--effort low"));
    repo.sh("ralphloop report --all")
        .says("claude small: 1 landed; 100% first time (1 of 1); a landed task took $0.25");
}

#[test]
fn a_route_that_matches_no_task_is_pointed_out() {
    let routes = "routes = [{ id = 'a', model = 'small' }, { priority = 'lwo', model = 'small' }]";
    let repo = Repo::of("A").config(routes).claude("work; ok | result");

    let run = repo.sh(START);
    run.ok().says("route 2 of").never_says("route 1 of");
}

#[test]
fn bad_limits_and_routes_are_refused_before_any_launch() {
    for (config, flags, said) in [
        ("", "quota:0", "1 to 100"),
        ("", "week:101", "1 to 100"),
        ("quota = 0.8", "", "1 to 100"),
        ("", "quota:80", "reports none"),
        ("", "time:25:00", "time of day"),
        (
            "routes = [{ id = 'A', agent = 'clod' }]",
            "",
            "route 1: there is no agent `clod`",
        ),
        ("routes = [{ model = 'small' }]", "", "which tasks"),
    ] {
        let repo = Repo::of("A").config(config);
        repo.run(flags).exits(2).says(said);
        assert_eq!(repo.launches(), "");
    }
}

#[test]
fn a_time_of_day_ends_the_run() {
    let repo = Repo::of("A B").worker(r#"work; echo 86400 >"$OUT/clock"; ok"#);
    repo.run("time:07:00").ok().says("time:07:00 is reached");
    assert_eq!(repo.launches(), "A");
}

#[test]
fn the_cost_limit_holds_though_a_worker_dies_without_telling_its_cost() {
    let repo = Repo::of("A").claude("call ls; kill -9 $$");

    repo.sh(&format!("{START} cost:1 retries:3"))
        .ok()
        .says("$1.00 counts towards");
    assert_eq!(repo.launches(), "A");
}

#[test]
fn a_task_whose_share_is_unknown_is_left_out_of_the_mean() {
    let repo = Repo::of("A B").claude("[ $id = A ] && used 0.1 && used 0.2; work; ok | result");

    repo.sh(START).ok();
    repo.sh("ralphloop report --all")
        .says("a landed task took 10% of 7d");
}
