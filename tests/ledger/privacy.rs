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
    world.write(".env", format!("ANYTHING={secret}\n"));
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
