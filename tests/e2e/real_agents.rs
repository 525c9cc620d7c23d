//! The real agent CLIs against a scripted model. `.ci/agents` installs them and runs this.
//!
//! Each agent's results must be its column of the table in docs/agents.md. `CASE=push` runs only
//! the rows with that word.

use crate::harness::real_agent::RealAgent;
use crate::harness::*;

const SUCCESS: &str = "RALPH-SUMMARY-START\nSTATUS: SUCCESS\nRALPH-SUMMARY-END";
const BLOCKED: &str =
    "RALPH-SUMMARY-START\nSTATUS: BLOCKED\nFAILURE_REASON: Which key?\nRALPH-SUMMARY-END";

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
        "cd . && SOME=1 node x.js",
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
    for agent in ["claude", "codex", "gemini", "copilot", "opencode"] {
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

fn saying(agent: &str, words: &str) -> (String, Ran) {
    ending(agent, &json!({"commands": [], "says": words}))
}

fn refused(agent: &str, code: u16, kind: &str, message: &str) -> (String, Ran) {
    ending(
        agent,
        &json!({"error": {"code": code, "type": kind, "message": message}}),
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
