use lab_testkit::{Output, eventually, world};
use serde_json::json;

use crate::{commit, conclusion, each, record, view};

#[test]
fn superseding_moves_a_conclusion_to_history_and_names_its_successor() {
    let world = world!();
    let guess = record(&world, &["hypothesis", "  Two   schedulers\nrace "]);
    assert_eq!(conclusion(&world, &guess)["summary"], "Two schedulers race");
    world
        .lab(&["comprehension"])
        .exits(0)
        .says("[open] Two schedulers race");
    let cause = record(
        &world,
        &[
            "Revision",
            "It is the retry loop",
            "--supersedes",
            &guess[..12],
        ],
    );
    let refuted = record(
        &world,
        &[
            "alternative",
            "Deduplicate afterwards",
            "--status",
            "refuted",
        ],
    );

    let model = world.json(&["comprehension"]);
    assert_eq!(each(&model["current"], "id"), [&cause]);
    assert_eq!(each(&model["history"], "id"), [&guess, &refuted]);
    assert_eq!(model["history"][0]["superseded_by"], json!([cause]));
    let page = view(&world, "mental_model");
    assert_eq!(page.matches("It is the retry loop").count(), 1);
    assert!(
        page.contains(&format!(
            "Two schedulers race\n  - Status: superseded\n  - Superseded by: {cause}"
        )),
        "{page}"
    );
}

#[test]
fn a_link_to_an_unknown_id_is_refused_with_near_matches_and_records_nothing() {
    let world = world!();
    let id = record(&world, &["decision", "Clamp the size"]);
    for slip in [
        format!("{}x", &id[..39]),
        id[..39].to_owned(),
        id[4..].to_owned(),
    ] {
        world
            .lab(&["checkpoint", "decision", "Refuse it", "--supersedes", &slip])
            .exits(1)
            .says(&format!("{id} (Clamp"));
    }
    world
        .lab(&[
            "checkpoint",
            "validation",
            "It works",
            "--evidence",
            "sem-00000000",
        ])
        .exits(1);
    assert_eq!(world.json(&["comprehension", "status"])["total"], 1);
}

#[test]
fn rival_successors_are_a_conflict_until_one_is_superseded() {
    let world = world!();
    let first = record(&world, &["decision", "Poll"]);
    let [push, stream] =
        ["Push", "Stream"].map(|way| record(&world, &["decision", way, "--supersedes", &first]));
    assert_eq!(
        world.json(&["comprehension"])["conflicts"],
        json!([{"superseded": first, "by": [push, stream]}])
    );
    world.lab(&["comprehension"]).says("CONFLICT Push");
    record(
        &world,
        &["failure", "Push needs a port", "--supersedes", &push],
    );
    assert_eq!(world.json(&["comprehension"])["conflicts"], json!([]));
}

#[test]
fn limits_count_characters_and_a_raw_caller_needs_no_context() {
    let world = world!();
    let mut socket = world.socket();
    let mut send = |mut params: serde_json::Value| {
        params["project"] = json!(world.project);
        socket.request("record_checkpoint", params).unwrap()
    };
    let longest = json!({"type": "goal", "summary": "𠀀".repeat(500), "because": ["a", "a "], "request_id": "1"});
    let id = send(longest.clone())["result"]["id"].clone();
    assert_eq!(send(longest)["result"]["id"], id);
    for bad in [
        json!({"type": "goal", "summary": "x".repeat(501)}),
        json!({"type": "goal", "summary": " \n"}),
        json!({"type": "musing", "summary": "x"}),
        json!({"type": "goal", "summary": "x", "reasoning": "y"}),
        json!({"type": "goal", "summary": "x", "because": vec!["y"; 21]}),
    ] {
        assert_eq!(send(bad.clone())["error"]["code"], -32602, "{bad}");
    }
    let current = &world.json(&["comprehension"])["current"];
    assert_eq!(
        (current.as_array().unwrap().len(), &current[0]["because"]),
        (1, &json!(["a"]))
    );
}

#[test]
fn the_model_spans_sessions_and_worktrees_but_not_projects() {
    let mut world = world!();
    commit(&world);
    world.git(&["worktree", "add", "-q", "../second"]);
    world.set("CLAUDE_CODE_SESSION_ID", "one");
    let old = record(&world, &["decision", "Poll"]);
    let first = world.json(&["comprehension"])["views"]["mental_model"]
        .as_str()
        .unwrap()
        .to_owned();
    world.set("CLAUDE_CODE_SESSION_ID", "../two");
    world.project = world.root.join("second");
    let new = record(&world, &["decision", "Push", "--supersedes", &old]);

    // Nobody asks for the first session's view, and it follows all the same.
    eventually("the view names the successor", || {
        world.read(&first).contains(&new)
    });
    assert_eq!(
        each(
            &world.json(&["comprehension", "status"])["sessions"],
            "session"
        ),
        ["___two", "one"]
    );
    let other = Output::of(
        world
            .lab_command(&["comprehension", "--json"])
            .current_dir(&world.home),
    )
    .json();
    assert_eq!(
        (&other["current"], &other["history"]),
        (&json!([]), &json!([]))
    );
}

#[test]
fn a_view_keeps_what_a_person_wrote_and_one_that_cannot_be_written_is_reported() {
    let world = world!();
    record(&world, &["goal", "First"]);
    let path = std::path::PathBuf::from(
        world.json(&["comprehension"])["views"]["mental_model"]
            .as_str()
            .unwrap(),
    );
    world.write(&path, "my own notes");
    record(&world, &["goal", "Second"]);
    assert!(view(&world, "mental_model").contains("Second"));
    assert_eq!(crate::holding(&world.lab_home, "my own notes").len(), 1);

    std::fs::remove_file(&path).unwrap();
    std::fs::create_dir(&path).unwrap();
    record(&world, &["goal", "Third"]);
    assert!(
        world.json(&["comprehension", "status"])["errors"][0]
            .as_str()
            .unwrap()
            .contains("mental-model.md")
    );
    std::fs::remove_dir(&path).unwrap();
    assert_eq!(
        world.json(&["comprehension", "status"])["errors"],
        json!([])
    );
}

#[test]
fn search_finds_english_spanish_and_chinese_and_takes_no_word_for_an_operator() {
    let world = world!();
    let english = record(
        &world,
        &[
            "decision",
            "Retry only idempotent calls",
            "--symbol",
            "Http::send",
        ],
    );
    let spanish = record(
        &world,
        &[
            "constraint",
            "Las conexiones del año usan validación previa",
        ],
    );
    let chinese = record(&world, &["failure", "导出任务在重试时写入了重复的行CSV"]);
    for (query, found) in [
        ("retries", vec![&english]),
        ("http::send", vec![&english]),
        (&english[..12], vec![&english]),
        ("CONEXIÓN validacion", vec![&spanish]),
        ("validacio\u{301}n", vec![&spanish]),
        ("重试", vec![&chinese]),
        ("行 csv", vec![&chinese]),
        ("试重", vec![]),
        ("retry OR \"conexiones NEAR(", vec![]),
    ] {
        assert_eq!(
            each(&world.json(&["search", query])["current"], "id"),
            found,
            "{query}"
        );
    }
}
