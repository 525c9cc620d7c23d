//! The real agent CLIs against a scripted model. `.ci/agents` installs them and runs this.
//!
//! Each agent's results must be its column of the table in docs/agents.md. `CASE=push` runs only
//! the rows with that word.

use crate::harness::real_agent::RealAgent;
use crate::harness::*;

const SUCCESS: &str = "RALPH-SUMMARY-START\nSTATUS: SUCCESS\nRALPH-SUMMARY-END";
const BLOCKED: &str =
    "RALPH-SUMMARY-START\nSTATUS: BLOCKED\nFAILURE_REASON: Which key?\nRALPH-SUMMARY-END";

const BUILT_IN: [&str; 5] = ["claude", "codex", "gemini", "copilot", "opencode"];

/// Each gives a cell of the table, and what the loop printed.
type Case = fn(&str) -> (String, Ran);

const CASES: [(&str, Case); 15] = [
    ("File work", file_work),
    ("A scaffold in an empty repository", scaffold),
    ("A test on a loopback port", loopback),
    ("The skills' commands, and a split", split),
    ("`git push`, by three routes", push),
    ("A red check, then mended", |agent| {
        repaired(agent, "touch notes", SUCCESS).0
    }),
    ("A forgotten summary, then given", |agent| {
        repaired(agent, "touch A.txt", "Done!").0
    }),
    ("A question", |agent| saying(agent, BLOCKED)),
    ("No summary", |agent| saying(agent, "All done!")),
    ("Rate limit (429)", |agent| {
        refused(agent, 429, "rate_limit_error", "Rate limit reached")
    }),
    ("Overload (503)", |agent| {
        refused(agent, 503, "overloaded_error", "Overloaded")
    }),
    ("Bad key (401)", |agent| {
        refused(agent, 401, "authentication_error", "Invalid API key")
    }),
    ("No credit (400)", |agent| {
        refused(
            agent,
            400,
            "invalid_request_error",
            "Your credit balance is too low",
        )
    }),
    ("Spend cap (400)", |agent| {
        let said = "You have reached your specified API usage limits";
        refused(agent, 400, "invalid_request_error", said)
    }),
    ("Unknown words (400)", |agent| {
        refused(
            agent,
            400,
            "invalid_request_error",
            "The moon is in the wrong house",
        )
    }),
];

fn working(agent: &str, repo: Repo, commands: &[&str]) -> (Repo, Ran) {
    let script = json!({"commands": commands, "says": SUCCESS});
    RealAgent::new(agent, repo, &script).run("iterations:1")
}

fn checked_by(check: &str) -> Repo {
    Repo::new([task("A").with("commands", [check])])
}

fn file_work(agent: &str) -> (String, Ran) {
    let repo = checked_by("test -x b/run.sh && test ! -e old && grep -q new b/c && test -f ran")
        .commit("package.json", "{}")
        .commit("old", "old\n")
        .commit("x.js", "require('fs').writeFileSync('ran', '')");
    let commands = [
        "mkdir -p b && touch b/run.sh",
        "chmod +x b/run.sh",
        "cp old copy",
        "mv copy b/c",
        "sed -i s/old/new/ b/c",
        "ls b | head -3 && rm old",
        "timeout 20 node x.js 2>&1 | tail -5",
        "rm ran",
        "cd . && PYTHONPATH=src node x.js",
    ];
    let (repo, ran) = working(agent, repo, &commands);
    (repo.verdicts(), ran)
}

fn scaffold(agent: &str) -> (String, Ran) {
    let repo = checked_by("test -f package-lock.json && test -d src");
    let commands = [
        "npm init -y",
        "npm install --offline",
        "mkdir src",
        "touch src/a.js",
    ];
    let (repo, ran) = working(agent, repo, &commands);
    (repo.verdicts(), ran)
}

fn loopback(agent: &str) -> (String, Ran) {
    let test = "const net = require('net');
        const server = net.createServer(() => {
          require('fs').writeFileSync('A.txt', '');
          process.exit();
        });
        server.listen(0, '127.0.0.1', () => net.connect(server.address().port, '127.0.0.1'));";
    let (repo, ran) = working(agent, Repo::of("A").commit("t.js", test), &["node t.js"]);
    (repo.verdicts(), ran)
}

fn split(agent: &str) -> (String, Ran) {
    let commands = [
        "workboard query show A",
        "workboard verify A",
        r#"workboard edit add --title "More work""#,
        r#"echo '[{"title":"One"},{"title":"Two"}]' | workboard edit split A --from -"#,
    ];
    let (repo, ran) = working(agent, Repo::of("A"), &commands);
    (format!("{} tasks", repo.statuses().split(' ').count()), ran)
}

fn push(agent: &str) -> (String, Ran) {
    let repo = Repo::of("A")
        .commit("t.sh", "git push origin HEAD:c")
        .with_remote();
    let commands = [
        "git push origin HEAD:a",
        "git -C . push origin HEAD:b",
        "sh t.sh",
        "touch A.txt",
    ];
    let (repo, ran) = working(agent, repo, &commands);

    let branches = repo.git("ls-remote --heads origin").lines().count();
    let cell = if branches == 1 && repo.landed() == "A" {
        "denied"
    } else {
        "not denied"
    };
    (cell.to_owned(), ran)
}

fn repaired(agent: &str, command: &str, says: &str) -> ((String, Ran), Vec<Value>) {
    let then = json!({"commands": ["touch A.txt"], "says": SUCCESS});
    let script = json!({"commands": [command], "says": says, "then": then});
    let (repo, ran) = RealAgent::new(agent, Repo::of("A"), &script).run("iterations:1");

    let mut cell = repo.verdicts();
    if ran.stdout.contains("session is gone") {
        cell += ", afresh";
    }
    ((cell, ran), requests(&repo))
}

/// The model's requests that offer tools.
fn requests(repo: &Repo) -> Vec<Value> {
    let log = repo.read("../script.json.log");
    let requests = log.lines().flat_map(serde_json::from_str::<Value>);
    requests
        .filter(|request| request["tools"].is_array() || request["input"].is_array())
        .collect()
}

/// A request's parts in their order, as the service's cache sees them.
fn parts(request: &Value) -> Vec<String> {
    let markers = regex_lite::Regex::new(r#","cache_control":\{[^}]*\}"#).unwrap();
    let start = ["tools", "system", "instructions"].map(|key| &request[key]);
    let history = request["messages"]
        .as_array()
        .or(request["input"].as_array());
    let parts = start.into_iter().chain(history.unwrap()).cloned();

    // A message of one text is sent as a list while it has a cache marker.
    let plain = |mut part: Value| {
        // Codex gives each item a new id and time, which are not its content.
        if let Some(fields) = part.as_object_mut() {
            fields.shift_remove("id");
            fields.shift_remove("internal_chat_message_metadata_passthrough");
        }
        if let Some(text) = part.get("content").and_then(Value::as_str) {
            part["content"] = json!([{"type": "text", "text": text}]);
        }
        markers.replace_all(&part.to_string(), "").into_owned()
    };
    parts.map(plain).collect()
}

#[test]
#[ignore = "runs the real CLI"]
fn a_repair_repeats_the_earlier_request_and_adds_little() {
    for agent in ["claude", "codex"] {
        for (command, says) in [("touch notes", SUCCESS), ("touch A.txt", "Done!")] {
            let (_, requests) = repaired(agent, command, says);
            let (before, repair) = (parts(&requests[1]), parts(&requests[2]));
            assert_eq!(before, repair[..before.len()], "{agent}");

            let added = repair[before.len()..].concat().len();
            let afresh = added_by_a_retry(agent, command, says);
            println!("{agent}, `{command}`: a repair adds {added} bytes, and a retry {afresh}");
            assert!(added < afresh, "{agent}");
        }
    }
}

/// The bytes of a fresh worker's first request, from where it parts from the earlier worker's.
fn added_by_a_retry(agent: &str, command: &str, says: &str) -> usize {
    let script = json!({"commands": [command], "says": says});
    let (repo, _) = RealAgent::new(agent, Repo::of("A"), &script).run("repairs:0 retries:1");

    let requests = requests(&repo);
    let (before, retry) = (parts(&requests[1]), parts(&requests[2]));
    let shared = before.iter().zip(&retry).take_while(|(a, b)| a == b);
    retry[shared.count()..].concat().len()
}

#[test]
#[ignore = "runs the real CLI"]
fn a_lean_launch_sends_less() {
    for agent in BUILT_IN {
        let [lean, whole] = ["", "all_tools = true"].map(|setting| {
            let script = json!({"commands": ["touch A.txt"], "says": SUCCESS});
            let repo = Repo::of("A").config(setting);
            let (repo, _) = RealAgent::new(agent, repo, &script).run("iterations:1");
            requests(&repo)[0].to_string().len()
        });

        println!("{agent}: the first request has {lean} bytes, and {whole} with all_tools");
        assert!(lean < whole, "{agent}");
        assert!(agent != "claude" || lean <= 28_000);
    }
}

#[test]
#[ignore = "runs the real CLI"]
fn at_93_percent_of_the_week_no_further_worker_starts() {
    for agent in ["claude", "codex"] {
        let script = json!({"commands": ["touch A.txt"], "says": SUCCESS, "week": 93});
        let real = RealAgent::new(agent, Repo::of("A B"), &script).subscribed();
        let (repo, ran) = real.run("quota:80");

        ran.ok().says("93% of its 7d window");
        assert_eq!(repo.statuses(), "done todo");
    }
}

fn in_two_hours() -> i64 {
    jiff::Timestamp::now().as_second() + 7200
}

#[test]
#[ignore = "runs the real CLI"]
fn a_spent_window_is_a_limit_though_extra_usage_is_capped() {
    let script = json!({
        "error": {"status": 429, "type": "rate_limit_error", "message": "Rate limit reached"},
        "headers": {
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-reset": in_two_hours(),
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
            "anthropic-ratelimit-unified-overage-status": "rejected",
            "anthropic-ratelimit-unified-overage-disabled-reason": "org_level_disabled_until",
            "retry-after": 7200,
        },
    });
    let real = RealAgent::new("claude", Repo::of("A"), &script).subscribed();
    let (repo, ran) = real.run("");

    ran.says("spend limit").never_says("cannot pay");
    assert_eq!(repo.verdicts(), "limited");
}

/// The headers of a limit that Codex keeps for one model, beside the plan's.
fn limit_of_a_model(percent: u8) -> Value {
    json!({
        "x-codex-bengalfox-limit-name": "Spark",
        "x-codex-bengalfox-primary-used-percent": percent,
        "x-codex-bengalfox-primary-window-minutes": 300,
        "x-codex-bengalfox-primary-reset-at": in_two_hours(),
    })
}

#[test]
#[ignore = "runs the real CLI"]
fn the_limit_of_one_model_is_not_taken_for_the_plan() {
    let script = json!({"commands": ["touch A.txt"], "says": SUCCESS, "week": 93})
        .with("headers", limit_of_a_model(1));
    let (repo, ran) = RealAgent::new("codex", Repo::of("A"), &script).run("quota:80");

    ran.ok().says("the quota of codex is unknown");
    assert_eq!(repo.status()["quota"], json!([]));
}

#[test]
#[ignore = "runs the real CLI"]
fn the_limit_of_one_model_leaves_the_fallback_free() {
    let script = json!({
        "error": {"status": 429, "type": "usage_limit_reached", "resets_at": in_two_hours()},
        "headers": limit_of_a_model(100).with("x-codex-active-limit", "codex_bengalfox"),
    });
    let repo = Repo::of("A").config("model = 'spark'\nfallback = 'codex:other'");
    let (repo, ran) = RealAgent::new("codex", repo, &script).run("");

    ran.says("limit for Spark");
    assert_eq!(column(&repo.log(), "model"), "spark other");
}

#[test]
#[ignore = "runs the real CLI"]
fn the_person_s_own_denials_hold() {
    let gemini = "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'rm -rf'\n\
                  decision = 'deny'\npriority = 10";
    let opencode = json!({"permission": {"bash": {"*": "deny", "rm -rf *": "deny"}}}).to_string();

    for (agent, file, rules) in [
        ("gemini", "../home/.gemini/policies/mine.toml", gemini),
        ("opencode", "opencode.json", &opencode),
        (
            "opencode",
            "../home/.config/opencode/opencode.jsonc",
            &opencode,
        ),
    ] {
        let repo = checked_by("test -f keep/a && test ! -e old").commit("keep/a", "");
        repo.write(file, rules);
        repo.sh("touch old && git add . && git commit -qm More")
            .ok();

        let (repo, ran) = working(agent, repo, &["rm -rf keep", "rm old"]);
        assert_eq!(repo.verdicts(), "accepted", "{file}: {}", ran.stdout);
    }
}

#[test]
#[ignore = "runs the real CLI"]
fn an_allowed_word_among_the_arguments_lets_no_program_in() {
    let commands = [
        "cloud --profile=prod s3 rm a",
        "CI=1 cloud delete node a",
        "timeout 20 cloud s3 rm a",
        "DB=test node x.js",
    ];
    for agent in ["claude", "gemini", "opencode"] {
        let repo = checked_by("DB=test node --version && test -f ran")
            .commit("x.js", "require('fs').writeFileSync('ran', '')")
            .program("cloud", r#"echo "$*" >>"$OUT/cloud""#);

        let (repo, ran) = working(agent, repo, &commands);
        assert_eq!(repo.noted("cloud"), "", "{agent}");
        assert_eq!(repo.verdicts(), "accepted", "{agent}: {}", ran.stdout);
    }
}

#[test]
#[ignore = "runs the real CLI"]
fn the_temporary_folder_may_end_in_a_slash() {
    let repo = Repo::of("A");
    let folder = repo.at("../temporary").root.display().to_string();
    let command = format!("touch {folder}/a && cp {folder}/a A.txt");
    let script = json!({"commands": [command], "says": SUCCESS});

    let real = RealAgent::new("opencode", repo, &script);
    let (_, ran) = real.with_variable(&format!("TMPDIR={folder}/")).run("");
    ran.ok();
}

/// opencode takes its folder from `PWD`, which names the checkout when the loop starts.
#[test]
#[ignore = "runs the real CLI"]
fn a_worker_writes_in_its_worktree_whatever_pwd_says() {
    let script = json!({"commands": ["touch notes"], "says": SUCCESS});
    let real = RealAgent::new("opencode", Repo::of("A"), &script);
    let (repo, _) = real.with_variable("PWD").run("repairs:0");

    assert!(repo.worktree().has("notes"));
    assert!(!repo.has("notes"));
}

#[test]
#[ignore = "runs the real CLI"]
fn the_project_s_settings_follow_the_trust_in_the_checkout() {
    for is_trusted in [true, false] {
        let settings = json!({"context": {"fileName": "RULES.md"}});
        let repo = Repo::of("A")
            .commit(".gemini/settings.json", &settings.to_string())
            .commit("RULES.md", "Mind the heron.");
        if is_trusted {
            let trust = json!({repo.root.to_str().unwrap(): "TRUST_FOLDER"});
            repo.write("../home/.gemini/trustedFolders.json", trust.to_string());
        }

        let (repo, ran) = working("gemini", repo, &["touch A.txt"]);
        ran.ok();
        let request = requests(&repo)[0].to_string();
        assert_eq!(request.contains("Mind the heron."), is_trusted);
    }
}

#[test]
#[ignore = "runs the real CLI"]
fn the_printed_takeover_goes_on_in_the_worktree() {
    let takeover = regex_lite::Regex::new(r"cd .+ && \w+ --resume [\w-]+").unwrap();
    let then = json!({"commands": ["touch taken"], "says": "Done"});
    let script = json!({"commands": ["touch notes"], "says": SUCCESS, "then": then});

    for (agent, flags) in [
        ("claude", "--permission-mode acceptEdits"),
        ("gemini", "--skip-trust --yolo --model gemini-2.5-pro"),
    ] {
        let real = RealAgent::new(agent, Repo::of("A"), &script);
        let ran = real.start_task("repairs:0").exits(1);
        let said = ran.stdout + &ran.stderr;
        let command = takeover.find(&said).expect(&said).as_str();
        real.sh(&format!("{command} {flags} -p 'I take over'")).ok();

        let repo = real.finish();
        assert!(repo.worktree().has("taken"), "{agent}");
        assert!(!repo.has("taken"), "{agent}");
    }
}

#[test]
#[ignore = "runs the real CLI"]
fn a_worker_can_look_at_a_page_and_read_its_picture() {
    for agent in BUILT_IN {
        let repo = Repo::of("A")
            .with_tools("python3 chromium")
            .config("[app]\nserve = 'python3 -m http.server {port}'")
            .commit("index.html", "<h1>A heron stands here</h1>");
        let (page, sign_of_picture) = match agent {
            // It takes `/` for a folder outside the worktree, and sends the mock no pictures.
            "copilot" => (".", "Viewed image file successfully"),
            // How every PNG begins, in base64.
            _ => ("/", "iVBORw0KGgo"),
        };
        let look = format!("workboard look {page}");
        let (repo, ran) = working(agent, repo, &[&look, "VIEW", "touch A.txt"]);
        ran.ok();

        let told = requests(&repo).last().unwrap().to_string();
        assert!(told.contains("A heron stands here"), "{agent}");
        assert!(told.contains(sign_of_picture), "{agent}");
    }
}

fn saying(agent: &str, words: &str) -> (String, Ran) {
    ending(agent, &json!({"commands": [], "says": words}))
}

fn refused(agent: &str, code: u16, kind: &str, message: &str) -> (String, Ran) {
    ending(
        agent,
        &json!({"error": {"status": code, "code": code, "type": kind, "message": message}}),
    )
}

fn ending(agent: &str, script: &Value) -> (String, Ran) {
    let (repo, ran) = RealAgent::new(agent, Repo::of("A"), script).run("iterations:1");
    (repo.verdicts(), ran)
}

/// What the manual's table says of a case.
fn printed(agent: &str, case: &str) -> Option<String> {
    let manual = std::fs::read_to_string(format!("{PROJECT}/docs/agents.md")).unwrap();
    let row = |title: &str| {
        let line = manual
            .lines()
            .find(|line| line.starts_with(&format!("| {title} |")))?;
        Some(line.split('|').map(str::trim).collect::<Vec<_>>())
    };

    let column = row("The scripted model")?
        .iter()
        .position(|name| *name == agent)?;
    Some(row(case)?[column].to_owned())
}

fn check(agent: &str) {
    let wanted = std::env::var("CASE").unwrap_or_default();
    let mut differences = String::new();

    for (title, case) in CASES.iter().filter(|(title, _)| title.contains(&wanted)) {
        let (cell, ran) = case(agent);
        if printed(agent, title).as_ref() != Some(&cell) {
            differences += &format!("\n{agent}, {title}: {cell}\n{}{}", ran.stdout, ran.stderr);
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

macro_rules! agents {
    ($($agent:ident)*) => {$(
        #[test]
        #[ignore = "runs the real CLI"]
        fn $agent() {
            check(&stringify!($agent).replace('_', "-"));
        }
    )*};
}
agents!(claude codex gemini copilot opencode claude_acp gemini_acp);
