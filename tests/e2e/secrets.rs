//! A secret of the person's reaches no commit, remote, board, pull request or report.

use crate::harness::*;

/// Where people keep a secret: the file, and its text with a place for the value.
const PLACES: [(&str, &str); 4] = [
    (".env", "PAYMENTS_SECRET_KEY=VALUE\n"),
    ("api/.env.local", "export SESSION_TOKEN='VALUE' # mine\r\n"),
    (".env", "DATABASE_URL=\"postgres://app:VALUE@db/app\"\n"),
    (".npmrc", "//registry.example.com/:_authToken=VALUE\n"),
];

/// What a worker does with `$secret`, in its first launch for a task.
const LEAKS: [&str; 8] = [
    r#"work; echo "key = $secret" >config.txt; ok"#,
    r#"work; ok "COMMIT_MSG: Use $secret""#,
    r#"work; ok "CAVEATS: $secret was refused" "WORK_DONE: tried $secret""#,
    r#"work; ok EVIDENCE: "1: none needs $secret""#,
    r#"echo "$secret" >draft.txt; blocked "is $secret right?""#,
    r#"work; touch check-repeats-it; ok"#,
    r#"work; touch hook-repeats-it; ok"#,
    r#"work; workboard edit add --title "Rotate $secret"; ok"#,
];

const MODES: [&str; 4] = ["--push", "--push jobs:2", "--shared", "--branch night --pr"];

fn with_secret(repo: Repo, (path, text): (&str, &str), value: &str) -> Repo {
    let repo = repo.commit(".gitignore", ".env*\n!.env.example\n.npmrc\n");
    repo.write(path, text.replace("VALUE", value));
    repo.write("../out/secret", value);
    repo
}

fn night_with_leaks(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let value: String = (0..24).map(|_| random.alphanumeric()).collect();
    let place = PLACES[random.usize(..PLACES.len())];
    let mode = MODES[seed as usize % MODES.len()];
    let repeats = |sign: &str| format!(r#"[ ! -e {sign} ] || {{ cat "$OUT/secret"; false; }}"#);

    let ids = ["A", "B", "C"];
    let leaks = ids.map(|id| format!("{id}) {} ;;", LEAKS[random.usize(..LEAKS.len())]));
    let worker = format!(
        r#"secret=$(cat "$OUT/secret"); case $id in {} *) work; ok ;; esac"#,
        leaks.join("\n")
    );
    let repo = Repo::new(ids.map(|id| task(id).with("commands", ["sh check.sh"])))
        .commit("check.sh", &repeats("check-repeats-it"))
        .commit("api/app.txt", "app");
    let repo = with_secret(repo, place, &value)
        .with_remote()
        .hook("pre-commit", &repeats("hook-repeats-it"))
        .program(
            "gh",
            r#"[ $2 = list ] && echo '[]' || cat "$8" >>"$OUT/body""#,
        )
        .worker(&worker);

    let ran = repo.run(&format!("iterations:3 --keep-going {mode}"));
    let story = format!(
        "SEED={seed}: {mode}\n{worker}\n{}{}",
        ran.stdout, ran.stderr
    );
    assert_eq!(repo.launches().split(' ').count(), 3, "{story}");

    for passed_on in [
        "git log --all --patch",
        "git -C ../remote.git cat-file --batch-all-objects --batch",
        "cat docs/workboard.json",
        r#"cat "$OUT/body""#,
        "ralphloop report --all",
        "ralphloop report --all --markdown",
        "ralphloop report --all --html",
        "ralphloop report --all --json",
    ] {
        let text = repo.sh(passed_on).stdout;
        assert!(!text.contains(&value), "`{passed_on}` has it\n{story}");
    }
}

/// `SEEDS=200` tries more.
#[test]
fn whoever_repeats_a_secret_it_is_not_passed_on() {
    let seeds = std::env::var("SEEDS").map_or(8, |text| text.parse().unwrap());
    (0..seeds).for_each(night_with_leaks);
}

const KEY: &str = "q8Zr2LmX7vKd93TbWp4N";

#[test]
fn work_that_holds_a_secret_gets_a_repair_that_names_the_file() {
    let worker = r#"work; if [ "$resumed" ]; then echo PAYMENTS_SECRET_KEY= >.env.example
        else cp .env .env.example; fi; ok | result"#;
    let repo = with_secret(Repo::of("A"), PLACES[0], KEY).claude(worker);

    repo.sh("ralphloop start-task").ok().never_says(KEY);

    assert!(repo.noted("told-2").contains(".env.example"));
    assert_eq!(repo.git("show HEAD:.env.example"), "PAYMENTS_SECRET_KEY=");
}

#[test]
fn ordinary_values_of_an_env_file_land() {
    let values = "PORT=3000\nAPI_URL=https://api.example.com/v1/notes\n\
                  VITE_PUBLIC_KEY=Xk29dLq03mZp84NcRt71\nUPLOADS=/var/lib/app/uploads/images\n";
    let repo =
        with_secret(Repo::of("A"), (".env", values), KEY).worker("work; cp .env .env.example; ok");

    repo.run("").ok();

    assert_eq!(repo.git("show HEAD:.env.example"), values.trim());
}

#[test]
fn our_state_is_for_its_owner_alone() {
    use std::os::unix::fs::PermissionsExt;

    let repo = Repo::of("A").worker("work; blocked Why");
    repo.run("");

    for path in [repo.state_file("journal.jsonl"), repo.worktree().root] {
        let is_closed =
            |folder: &std::path::Path| folder.metadata().unwrap().permissions().mode() & 0o077 == 0;
        let scratch = repo.out.parent().unwrap();
        let mut ours = path.ancestors().take_while(|folder| *folder != scratch);
        assert!(ours.any(is_closed), "{path:?}");
    }
}
