//! Nothing is lost and nothing is counted twice.

use std::fs;

use lab_testkit::{eventually, repository, world};

use crate::*;

#[test]
fn every_scenario_has_its_true_totals_and_no_folder_leaks_into_another() {
    let mut world = world!();
    let scenarios: Vec<_> = fs::read_dir(repository().join("tests/usage/transcripts"))
        .unwrap()
        .collect();
    assert_eq!(scenarios.len(), 15);
    let mut responses = 0;
    for scenario in scenarios.into_iter().map(|entry| entry.unwrap().path()) {
        let expected: Value =
            serde_json::from_slice(&fs::read(scenario.join("expected.json")).unwrap()).unwrap();
        responses += expected["responses"].as_u64().unwrap();
        world.set("CLAUDE_CONFIG_DIR", &scenario);
        for by in [
            "day", "week", "month", "session", "project", "model", "task", "block",
        ] {
            let report = world.json(&["usage", "--by", by]);
            for field in FIELDS {
                let rows = report["rows"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|row| row[field].as_u64().unwrap());
                assert_eq!(
                    report["totals"][field], expected[field],
                    "{field} of {scenario:?}"
                );
                assert_eq!(
                    rows.sum::<u64>(),
                    expected[field],
                    "{field} by {by} of {scenario:?}"
                );
            }
        }
        let health = &world.json(&["doctor"])["transcripts"];
        assert_eq!(
            (&health["gaps"], &health["skipped"]),
            (&json!([]), &json!([])),
            "{scenario:?}"
        );
    }
    assert_eq!(
        world.json(&["usage", "--all"])["totals"]["responses"],
        responses
    );
    assert_eq!(
        world.socket().call("usage", json!({}))["totals"]["responses"],
        responses
    );
}

#[test]
fn the_cost_of_a_capture_is_the_one_that_claude_code_recorded() {
    let mut world = world!();
    world.set(
        "CLAUDE_CONFIG_DIR",
        repository().join("tests/usage/transcripts/subagents"),
    );
    assert_eq!(world.json(&["usage"])["totals"]["cost_usd"], 0.3558612);
}

#[test]
fn a_file_that_is_half_written_rewritten_moved_or_deleted_loses_nothing() {
    let world = world!();
    let path = transcript(&world, "s");
    let second = line("b", 20);
    append(&path, line("a", 1) + &second[..60]);
    assert_eq!(output(&world), 1);
    world.lab(&["daemon", "stop"]).exits(0);
    append(&path, second[60..].trim_end());
    assert_eq!(output(&world), 21);
    fs::write(&path, line("a", 1) + &line("c", 300) + &line("d", 4000)).unwrap();
    assert_eq!(output(&world), 4321);
    fs::write(&path, line("a", 1) + &line("c", 300) + &line("e", 5000)).unwrap();
    assert_eq!(output(&world), 9321);
    fs::rename(&path, transcript(&world, "moved")).unwrap();
    assert_eq!(output(&world), 9321);
    fs::remove_dir_all(&world.config).unwrap();
    world.lab(&["daemon", "stop"]).exits(0);
    assert_eq!(output(&world), 9321);
}

#[test]
fn the_watcher_reads_a_folder_that_did_not_exist_and_one_that_was_made_again() {
    let world = world!();
    assert_eq!(output(&world), 0);
    let db = rusqlite::Connection::open(world.lab_home.join("lab.db")).unwrap();
    let stored = || {
        db.query_row("SELECT total(size) FROM usage_packs", [], |row| {
            row.get::<_, f64>(0)
        })
        .unwrap()
    };
    for (id, total) in [("a", 1.0), ("b", 2.0), ("c", 3.0)] {
        append(&transcript(&world, "s"), line(id, 1));
        eventually("the line is indexed with no query", || stored() == total);
        if id == "b" {
            fs::remove_dir_all(&world.config).unwrap();
        }
    }
}

#[test]
fn two_folders_that_share_a_response_count_it_once_and_each_keeps_its_own() {
    let mut world = world!();
    let other = world.root.join("other");
    append(&transcript(&world, "s"), line("a", 1) + &line("b", 20));
    append(&other.join("projects/p/s.jsonl"), line("a", 1));
    world.set(
        "CLAUDE_CONFIG_DIR",
        format!("{}, {}", world.config.display(), other.display()),
    );
    assert_eq!(output(&world), 21);
    append(
        &other.join("projects/p/s.jsonl"),
        response("b", "2026-03-05T10:00:00Z", 50).to_string(),
    );
    assert_eq!(output(&world), 51);
    world.set("CLAUDE_CONFIG_DIR", world.config.clone());
    assert_eq!(output(&world), 21);
    world.lab(&["usage"]).exits(0).says("1 other folder");
}

#[test]
fn a_side_conversation_that_replays_its_parent_adds_only_its_own_response() {
    let world = world!();
    append(&transcript(&world, "s"), line("a", 1));
    for (id, tokens) in [("a", 9000), ("aside", 20)] {
        let mut entry = response(id, "2026-03-01T10:05:00Z", tokens);
        (entry["isSidechain"], entry["requestId"]) = (true.into(), "req_new".into());
        append(
            &transcript(&world, "s/subagents/agent-aside"),
            format!("{entry}\n"),
        );
    }
    // A subagent's early line that lacks the flag is not the parent's, and does not outrank its last.
    append(
        &transcript(&world, "s/subagents/agent-aside"),
        line("aside", 2),
    );
    assert_eq!(output(&world), 21);
}

#[test]
fn mess_hides_no_readable_response_and_doctor_names_what_was_skipped() {
    let world = world!();
    let mut huge = response("huge", "2026-03-01T10:00:00Z", 50_000);
    huge["message"]["content"] = "x".repeat(9 << 20).into();
    let mut nulls = response("nulls", "", 600_000);
    (
        nulls["cwd"],
        nulls["message"]["model"],
        nulls["message"]["usage"]["input_tokens"],
    ) = Default::default();
    let cost_state = json!({"type": "cost-state", "sessionId": "s", "modelUsage": {"m": {"outputTokens": 654_421}}});
    let lines = [
        format!("\u{feff}{}", line("bom", 1)),
        "not json\n\n".to_owned(),
        line("torn", 9)[..70].to_owned() + &line("after", 20),
        line("glued", 300).replace('\n', "") + "\0\0" + &line("too", 4000),
        format!("{huge}\n{nulls}\n{cost_state}\n"),
    ];
    append(&transcript(&world, "s"), lines.concat());
    assert_eq!(output(&world), 654_321);
    let health = &world.json(&["doctor"])["transcripts"];
    let skipped: Vec<_> = health["skipped"]
        .as_array()
        .unwrap()
        .iter()
        .map(|line| line["line"].clone())
        .collect();
    assert_eq!(skipped, [2, 4, 5]);
    assert_eq!(health["gaps"][0]["missing_tokens"], 100);
    world
        .lab(&["doctor"])
        .exits(0)
        .says("s.jsonl:4: damaged JSON")
        .says("a gap of 100");
}

#[test]
fn a_transcript_that_cannot_be_read_makes_the_answer_incomplete() {
    let world = world!();
    append(&transcript(&world, "s"), line("a", 1));
    append(
        &world.home.join(".codex/sessions/rollout-x.jsonl.zst"),
        "not zstd",
    );
    assert_eq!(
        world.lab(&["usage", "--json"]).exits(2).json()["complete"],
        false
    );
    world
        .lab(&["usage"])
        .exits(2)
        .says("INCOMPLETE")
        .says("rollout-x.jsonl.zst");
    world.lab(&["doctor"]).exits(1).says("rollout-x.jsonl.zst");
}

#[test]
fn a_branch_that_is_marked_as_a_copy_never_takes_its_originals_response() {
    let world = world!();
    let mut copy = response("a", "2026-03-01T10:00:00Z", 1);
    (copy["sessionId"], copy["forkedFrom"]) = ("branch".into(), json!({"sessionId": "s"}));
    append(&transcript(&world, "branch"), format!("{copy}\n"));
    append(&transcript(&world, "s"), line("a", 1));
    assert_eq!(rows(&world, &["--by", "session"]), "s=1");
}
