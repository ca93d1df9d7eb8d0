use std::path::PathBuf;

use lab_testkit::world;
use serde_json::json;

use crate::{conclusion, each, holding, record, view};

const NOWHERE: [PathBuf; 0] = [];

#[test]
fn secrets_in_text_in_cited_code_and_in_imports_are_never_stored() {
    let world = world!();
    let secret = "q7Zk2mVx9LpR4tWc8NbY3hJd6FsG1aEu";
    let token = format!("ghp_{secret}");
    world.write("app.py", format!("API_KEY = \"{secret}\"\n"));
    world.write(".env", "ANYTHING=PLAINWORD\n");
    let because = format!("https://bob:{secret}@db/x");
    let id = record(
        &world,
        &[
            "evidence",
            &format!("Uses {token}"),
            "--because",
            &because,
            "--file",
            "app.py:1",
            "--file",
            ".env:1",
        ],
    );
    let event = json!({"id": "e", "timestamp": "", "family": "execution", "type": "x", "summary": "", "data": {"target": token, "password": secret}});
    world.write("old.jsonl", event.to_string());
    world
        .lab(&["comprehension", "import", "old.jsonl"])
        .exits(0);

    assert_eq!(conclusion(&world, &id)["summary"], "Uses [redacted]");
    assert_eq!(holding(&world.lab_home, secret), NOWHERE);
    assert_eq!(holding(&world.lab_home, "PLAINWORD"), NOWHERE);
    world.write(".env", "ANYTHING=else\n");
    assert_eq!(conclusion(&world, &id)["stale"], true);
}

#[test]
fn a_credential_from_the_callers_environment_is_known_by_its_value() {
    let mut world = world!();
    world.set("DEPLOY_TOKEN", "correct-horse");
    world.set("DB_PASSWORD", "postgres");
    let id = record(&world, &["evidence", "postgres takes correct-horse"]);
    assert_eq!(
        conclusion(&world, &id)["summary"],
        "postgres takes [redacted]"
    );
}

#[test]
fn redaction_leaves_no_trace_in_any_file_and_an_import_does_not_bring_it_back() {
    let world = world!();
    world.write("a.txt", "quokka code\n");
    let old = record(&world, &["decision", "Earlier"]);
    let params = json!({"project": world.project, "request_id": "r", "type": "decision", "summary": "Ask quokka",
                        "because": ["quokka said"], "supersedes": [old], "relatedFiles": ["a.txt:1"]});
    let id = world.socket().call("record_checkpoint", params)["id"]
        .as_str()
        .unwrap()
        .to_owned();
    world.write("copy.jsonl", view(&world, "events"));
    let page = world.json(&["comprehension"])["views"]["mental_model"]
        .as_str()
        .unwrap()
        .to_owned();
    world.write(&page, world.read(&page) + "my own note");
    let kept = record(&world, &["goal", "Keep the wombat"]);
    world.lab(&["review"]).exits(0);
    assert!(view(&world, "mental_model").contains("quokka"));
    assert!(holding(&world.lab_home, "quokka").len() >= 5);

    world.lab(&["comprehension", "redact", &id]).exits(0);
    assert_eq!(holding(&world.lab_home, "quokka"), NOWHERE);
    assert_eq!(holding(&world.lab_home, "my own note").len(), 1);
    assert_eq!(
        world.json(&["comprehension", "import", "copy.jsonl"])["imported"],
        0
    );
    assert_eq!(holding(&world.lab_home, "quokka"), NOWHERE);
    assert_eq!(
        each(&world.json(&["comprehension"])["history"], "id"),
        [&old]
    );
    assert_eq!(
        each(&world.json(&["search", "wombat"])["current"], "id"),
        [&kept]
    );
}

#[test]
fn a_cited_line_that_git_holds_is_not_copied_and_its_change_still_shows() {
    let world = world!();
    world.write("a.py", "\u{feff}top = 1\r\nlimit = OLDVALUE\r\nend = 3\r\n");
    crate::commit(&world);
    world.write(
        "a.py",
        "new = UNCOMMITTED\ntop = 1\nlimit = OLDVALUE\nend = 3\n",
    );
    let held = record(&world, &["constraint", "held", "--file", "a.py:2-3"]);
    let copied = record(&world, &["constraint", "copied", "--file", "a.py:1"]);
    assert_eq!(holding(&world.lab_home, "OLDVALUE"), NOWHERE);
    world.write("a.py", "new = 0\ntop = 1\nlimit = 5\nend = 3\n");
    let change = |id: &str| conclusion(&world, id)["anchors"][0]["change"].clone();
    assert_eq!(change(&held), json!(["-limit = OLDVALUE", "+limit = 5"]));
    assert_eq!(change(&copied), json!(["-new = UNCOMMITTED", "+new = 0"]));
}

#[test]
fn the_review_page_holds_no_key_under_any_files_name() {
    let world = world!();
    world.write(".gitignore", ".env\n");
    world.write(".env", "MAPS=Secret1a2b3c4d5e6f7g\n");
    crate::commit(&world);
    let key = format!(
        "-----BEGIN {0}-----\nSecretBody\n-----END {0}-----\n",
        "PRIVATE KEY"
    );
    world.write("deploy_key", &key);
    world.write("account.json", json!({"private_key": key}).to_string());
    world.write(".git-credentials", "SecretLine");
    world.write("app.py", "fetch(Secret1a2b3c4d5e6f7g)\nshown = ORDINARY\n");
    world.write("dump.bin", vec![7; 2 << 20]);
    let written = world.json(&["review"]);
    assert_eq!(written["changed_files"], 5);
    let page = world.read(written["path"].as_str().unwrap());
    assert!(page.contains("ORDINARY") && page.contains("larger than 1 MiB"));
    for secret in ["SecretBody", "SecretLine", "Secret1a2b"] {
        assert!(!page.contains(secret), "{secret}");
    }
}

#[test]
fn a_redaction_that_a_kill_cut_short_is_finished_at_the_next_start() {
    let world = world!();
    record(&world, &["goal", "PLANTEDWORD"]);
    world.lab(&["review"]).exits(0);
    assert!(view(&world, "events").contains("PLANTEDWORD"));
    world.lab(&["daemon", "stop"]).exits(0);
    // What the redaction's one transaction leaves.
    let db = rusqlite::Connection::open(world.lab_home.join("lab.db")).unwrap();
    db.execute_batch(
        "UPDATE ledger_events SET line = json_set(line, '$.summary', '[redacted]');
         INSERT INTO ledger_words (ledger_words) VALUES ('delete-all');
         INSERT INTO removals SELECT NULL, project, session FROM ledger_events",
    )
    .unwrap();
    drop(db);
    world.lab(&["ping"]).exits(0);
    assert_eq!(holding(&world.lab_home, "PLANTEDWORD"), NOWHERE);
}

#[test]
fn a_change_of_nothing_but_a_secret_still_shows_as_a_change() {
    let world = world!();
    world.write("a.py", "password = \"first-1234\"\n");
    crate::commit(&world);
    let id = record(&world, &["decision", "x", "--file", "a.py:1"]);
    world.write("a.py", "password = \"other-1234\"\n");
    let shown = json!([
        "-password = \"[redacted]\"",
        "+password = \"[redacted, and changed]\""
    ]);
    assert_eq!(conclusion(&world, &id)["anchors"][0]["change"], shown);
    assert_eq!(world.json(&["review"])["unexplained_lines"], 2);
}
