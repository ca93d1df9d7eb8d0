//! Shared checkpoints, and `lab check`.

use lab_testkit::World;
use serde_json::{Value, json};

use crate::{RETRY, RULE, commit, conclusion, each, patient, record, with_rule};

fn share(world: &World, id: &str) -> String {
    let shared = world.json(&["comprehension", "share", id]);
    commit(world);
    shared["files"][0].as_str().unwrap().to_owned()
}

/// A clone with a home of its own, on a new branch.
fn colleague(of: &World, options: &[&str]) -> World {
    let world = patient();
    let address = format!("file://{}", of.project.display());
    world.git(&[&["clone", "-q"], options, &[&address, "."]].concat());
    world.git(&["switch", "-qc", "change"]);
    world
}

fn break_the_rule(world: &World) {
    world.write("retry.py", RETRY.replace("= 3", "= 500"));
    commit(world);
}

#[test]
fn a_second_clone_fails_the_check_on_the_change_that_breaks_a_shared_rule() {
    let (author, rule) = with_rule();
    record(&author, &["constraint", "Private", "--file", "retry.py:3"]);
    assert!(!author.project.join(".lab").exists());
    let text = author.read(share(&author, &rule[..12]));
    assert!(
        text.len() < 1000
            && text.contains("ATTEMPTS = 3")
            && text.contains("The API bans a fourth"),
        "{text}"
    );

    let world = colleague(&author, &[]);
    world.write(
        "retry.py",
        format!("'''Retries.'''\r\n{}", RETRY.replace(" = ", "=")),
    );
    world.lab(&["check"]).exits(0).says("leaves 1 rule fresh");
    break_the_rule(&world);
    let checked = world
        .lab(&[
            "check",
            "--base",
            "origin/main",
            "--json",
            "--sarif",
            "../lab.sarif",
        ])
        .exits(1)
        .json();
    assert_eq!(
        (&checked["ok"], each(&checked["stale"], "summary")),
        (&json!(false), vec![RULE])
    );
    let sarif: Value = serde_json::from_str(&world.read("../lab.sarif")).unwrap();
    let result = &sarif["runs"][0]["results"][0];
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(
        json!([
            result["level"],
            place["artifactLocation"]["uri"],
            place["region"]["startLine"]
        ]),
        json!(["error", "retry.py", 3])
    );
    world
        .lab(&["check", "--markdown"])
        .exits(1)
        .says("```diff\n  -ATTEMPTS = 3\n  +ATTEMPTS = 500\n");
    assert!(!world.lab_home.exists());

    world
        .lab(&["why", "retry.py:3"])
        .says("STALE At most 3 attempts");
    world.lab(&["check"]).exits(1);
    world.write("retry.py", RETRY.replace("= 3", "= 600"));
    world
        .lab(&["check", "--base", "HEAD"])
        .exits(0)
        .says("1 stale before it");
}

#[test]
fn a_confirmation_and_a_supersession_travel_and_merge_without_conflict() {
    let (author, rule) = with_rule();
    share(&author, &rule);
    let world = colleague(&author, &[]);
    break_the_rule(&world);
    world
        .lab(&[
            "comprehension",
            "confirm",
            &rule,
            "--because",
            "The ban was lifted",
        ])
        .exits(0)
        .says("so commit .lab/");
    commit(&world);
    let checked = colleague_on_change(&world).json(&["check", "--base", "origin/main"]);
    let made = &checked["confirmed"][0]["confirmations"][0];
    assert_eq!(
        json!([made["because"], made["change"]]),
        json!(["The ban was lifted", ["-ATTEMPTS = 3", "+ATTEMPTS = 500"]])
    );

    let between = record(
        &author,
        &["decision", "Never shared", "--supersedes", &rule],
    );
    let last = record(&author, &["decision", "No limit", "--supersedes", &between]);
    share(&author, &last);
    world.git(&["pull", "-q", "--no-rebase", "--no-edit", "origin", "main"]);
    let model = world.json(&["comprehension"]);
    assert_eq!(
        (each(&model["current"], "id"), each(&model["history"], "id")),
        (vec![&*last], vec![&*rule])
    );
    world.git(&["switch", "-q", "main"]);
    assert_eq!(
        each(&world.json(&["comprehension"])["current"], "id"),
        [&rule]
    );
}

fn colleague_on_change(of: &World) -> World {
    let world = patient();
    world.git(&["clone", "-q", of.project.to_str().unwrap(), "."]);
    world
}

#[test]
fn a_change_cannot_escape_by_deleting_or_editing_the_rules_file() {
    let (author, rule) = with_rule();
    let file = share(&author, &rule);
    let text = author.read(&file);
    for saved in [
        None,
        Some(text.replace("\"constraint\"", "\"goal\"")),
        Some("<<<<<<< HEAD\n".into()),
    ] {
        let world = colleague(&author, &[]);
        world.git(&["rm", "-q", &file]);
        saved.iter().for_each(|text| drop(world.write(&file, text)));
        break_the_rule(&world);
        let checked = world.lab(&["check", "--json"]).exits(1).json();
        let rule = &checked["stale"][0];
        assert_eq!(
            json!([
                rule["summary"],
                rule["section"],
                rule["stale"],
                rule["shared"],
                rule["anchors"][0]["path"]
            ]),
            json!([RULE, "constraints", true, true, "retry.py"])
        );
    }
}

/// The lists of `lab check` that are not empty, each with its rules.
fn listed(world: &World, base: &str) -> String {
    let checked = world.lab(&["check", "--json", "--base", base]).json();
    assert!(checked["base"].as_str().unwrap().contains(base));
    let lists = [
        "stale",
        "confirmed",
        "superseded",
        "already_stale",
        "unchecked",
    ];
    let rules = lists.iter().flat_map(|list| {
        each(&checked[list], "summary")
            .into_iter()
            .map(move |rule| format!("{list}: {rule}"))
    });
    rules.collect::<Vec<_>>().join("; ")
}

#[test]
fn a_confirmation_or_a_supersession_is_listed_only_for_the_change_that_needed_it() {
    for (verb, list) in [("confirm", "confirmed"), ("supersede", "superseded")] {
        let (world, rule) = with_rule();
        world.git(&["switch", "-qc", "topic"]);
        break_the_rule(&world);
        if verb == "confirm" {
            world.json(&["confirm", &rule, "--because", "The ban was lifted"]);
        } else {
            record(&world, &["decision", "No limit", "--supersedes", &rule]);
        }
        assert_eq!(listed(&world, "main"), format!("{list}: {RULE}"));
        world.write(
            "retry.py",
            RETRY.replace("= 3", "= 500").replace("2 **", "3 **"),
        );
        assert_eq!(listed(&world, "HEAD"), "");
    }
}

#[test]
fn a_change_answers_for_rules_alone_and_not_for_one_that_was_stale_before_it() {
    let (author, rule) = with_rule();
    let decision = record(
        &author,
        &["decision", "Pauses double", "--file", "retry.py:7"],
    );
    let [rule, decision] = [&rule, &decision].map(|id| share(&author, id));
    break_the_rule(&author);
    let world = colleague(&author, &[]);
    world.git(&["rm", "-q", &decision]);
    world.write(
        "retry.py",
        RETRY.replace("= 3", "= 600").replace("2 **", "3 **"),
    );
    assert_eq!(listed(&world, "main"), format!("already_stale: {RULE}"));
    world.write(&rule, world.read(&rule) + "# A remark.\n");
    assert_eq!(listed(&world, "main"), format!("already_stale: {RULE}"));
}

#[test]
fn a_private_rule_is_of_this_change_only_if_it_was_recorded_after_the_base() {
    let (world, _) = with_rule();
    break_the_rule(&world);
    world.git(&["switch", "-qc", "topic"]);
    world.write("jobs.py", "WORKERS = 4\n");
    commit(&world);
    record(
        &world,
        &["invariant", "Four workers", "--file", "jobs.py:1"],
    );
    world.write("jobs.py", "WORKERS = 9\n");
    world.write("retry.py", RETRY.replace("= 3", "= 600"));
    assert_eq!(
        listed(&world, "main"),
        format!("stale: Four workers; already_stale: {RULE}")
    );
}

#[test]
fn a_rule_is_checked_in_the_file_to_which_its_code_had_moved() {
    let (world, _) = with_rule();
    world.git(&["mv", "retry.py", "again.py"]);
    commit(&world);
    world.write("again.py", RETRY.replace("= 3", "= 500"));
    assert_eq!(listed(&world, "HEAD"), format!("stale: {RULE}"));
}

#[test]
fn a_damaged_file_is_named_and_costs_no_other_and_one_saved_by_windows_is_read() {
    let (author, rule) = with_rule();
    let other = record(
        &author,
        &["decision", "Pauses double", "--file", "retry.py:7"],
    );
    let [kept, torn] = [&rule, &other].map(|id| share(&author, id));
    let world = colleague(&author, &[]);
    world.write(
        &kept,
        format!(
            "\u{feff}{}",
            world
                .read(&kept)
                .replace('\n', "\r\n")
                .replace("3 attempts", "three attempts")
        ),
    );
    let whole = world.read(&torn);
    for end in [
        0,
        whole.len() / 4,
        whole.find("[[anchors]]").unwrap(),
        whole.len() - 9,
    ] {
        world.write(&torn, &whole[..end]);
        let model = world.json(&["comprehension"]);
        assert_eq!(
            each(&model["current"], "summary"),
            ["At most three attempts"]
        );
        assert!(
            model["damaged"][0].as_str().unwrap().starts_with(&torn),
            "{model}"
        );
    }
    world.lab(&["check"]).exits(2).says(&torn);
    world.write(&torn, format!("Status = \"refuted\"\n{whole}"));
    world.lab(&["check"]).exits(2).says("`Status`");
    world.git(&["checkout", "-q", "."]);
    assert_eq!(conclusion(&world, &rule)["summary"], RULE);
    assert_eq!(
        each(&world.json(&["search", "pauses"])["current"], "id"),
        [&other]
    );
}

#[test]
fn a_shallow_clone_is_told_what_to_fetch() {
    let (author, rule) = with_rule();
    share(&author, &rule);
    author.git(&["switch", "-qc", "topic"]);
    break_the_rule(&author);
    let world = colleague(&author, &["--depth=1"]);
    world.git(&["remote", "set-head", "origin", "--delete"]);
    for base in [&[][..], &["--base", "origin/main"]] {
        world
            .lab(&[&["check"], base].concat())
            .exits(2)
            .says("git fetch --unshallow origin +refs/heads/*:refs/remotes/origin/*");
    }
    world.git(&[
        "fetch",
        "-q",
        "--unshallow",
        "origin",
        "+refs/heads/*:refs/remotes/origin/*",
    ]);
    world.lab(&["check", "--base", "origin/main"]).exits(1);
}

#[test]
fn a_private_rule_counts_with_the_daemon_stopped_and_so_does_one_of_this_change() {
    let (world, _) = with_rule();
    world.git(&["switch", "-qc", "topic"]);
    world.write("jobs.py", "WORKERS = 4\n");
    record(
        &world,
        &["invariant", "Four workers", "--file", "jobs.py:1"],
    );
    record(&world, &["decision", "No rule", "--file", "retry.py:3"]);
    commit(&world);
    world.write("jobs.py", "WORKERS = 9\n");
    break_the_rule(&world);
    world.lab(&["daemon", "stop"]).exits(0);
    assert_eq!(
        each(
            &world.lab(&["check", "--json"]).exits(1).json()["stale"],
            "summary"
        ),
        [RULE, "Four workers"]
    );
    world.lab(&["daemon", "status"]).exits(1);
}

#[test]
fn nothing_secret_is_shared_and_a_redaction_deletes_the_file() {
    let (world, _) = with_rule();
    world.write(".gitignore", "local.txt\n");
    world.write("local.txt", "LOCALWORD\n");
    world.write("app.py", "API_KEY = \"q7Zk2mVx9LpR4tWc8NbY3hJd6FsG1aEu\"\n");
    let id = record(
        &world,
        &[
            "decision",
            "Keys",
            "--file",
            "local.txt:1",
            "--file",
            "app.py:1",
        ],
    );
    let file = share(&world, &id);
    let text = world.read(&file);
    assert!(
        text.contains("[redacted]") && !text.contains("q7Zk") && !text.contains("LOCALWORD"),
        "{text}"
    );
    assert_eq!(conclusion(&colleague(&world, &[]), &id)["unchecked"], true);
    world.lab(&["comprehension", "redact", &id]).exits(0);
    assert!(!world.project.join(file).exists());
}
