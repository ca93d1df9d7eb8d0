//! Codex CLI and Pi, by the files that the real programs write.

use lab_testkit::responses::Mock;
use lab_testkit::{Output, tool, world};

use crate::*;

#[track_caller]
fn assert_counted(mock: &Mock, world: &World) {
    let responses = mock.served();
    assert_eq!(responses, 4);
    let sum: u64 = (1..=responses).sum();
    let report = world.json(&["usage", "--by", "session"]);
    let counted = FIELDS.map(|field| report["totals"][field].as_u64().unwrap());
    assert_eq!(
        counted,
        [870 * sum, 30 * sum, 100 * sum, 10 * sum, responses]
    );
    let sessions: Vec<_> = report["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["output"].clone())
        .collect();
    assert_eq!(sessions, [30, 70], "the fork has only its own responses");
    assert_eq!(report["rows"][0]["models"], json!(["gpt-5.1"]));
    assert_eq!(report["rows"][0]["project"], json!(world.project));
}

fn only_session(world: &World) -> String {
    world.json(&["usage", "--by", "session"])["rows"][0]["key"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
#[ignore = "needs Codex CLI"]
fn codex_sessions_and_their_forks_count_what_the_model_served() {
    let mut world = world!();
    let mock = Mock::new("exec_command", json!({"cmd": "true"}));
    mock.serve_codex(&mut world, "gpt-5.1");
    let codex = |args: &[&str]| {
        Output::of(
            world
                .command(tool("LAB_TEST_CODEX"))
                .args(["exec", "--skip-git-repo-check"])
                .args(args),
        )
        .exits(0)
    };
    codex(&["go"]);
    codex(&["fork", &only_session(&world), "again"]);
    assert_counted(&mock, &world);
}

#[test]
#[ignore = "needs Pi"]
fn pi_sessions_and_their_forks_count_what_the_model_served() {
    let mut world = world!();
    let mock = Mock::new("bash", json!({"command": "true"}));
    let provider = json!({"baseUrl": mock.url(), "api": "openai-responses", "apiKey": "dummy", "models": [{"id": "gpt-5.1"}]});
    world.write(
        world.home.join(".pi/agent/models.json"),
        json!({"providers": {"mock": provider}}).to_string(),
    );
    world.set("PI_OFFLINE", "1");
    let pi = |args: &[&str]| {
        let model = ["-p", "--provider", "mock", "--model", "gpt-5.1"];
        Output::of(world.command(tool("LAB_TEST_PI")).args(model).args(args)).exits(0)
    };
    pi(&["go"]);
    pi(&["--fork", &only_session(&world), "again"]);
    assert_counted(&mock, &world);
}

fn entry(kind: &str, payload: Value) -> String {
    json!({"timestamp": "2026-03-01T10:00:00Z", "type": kind, "payload": payload}).to_string()
        + "\n"
}

fn count(total: u64, last: u64) -> String {
    let info = json!({"total_token_usage": {"output_tokens": total}, "last_token_usage": {"output_tokens": last}});
    entry("event_msg", json!({"type": "token_count", "info": info}))
}

/// A Codex session with 4,021 tokens of output, and a subagent with 300 that replays 21 of those.
fn parent_and_child() -> [String; 2] {
    let record = |id: &str, output: u64| {
        entry(
            "token_usage_record",
            json!({"response_id": id, "usage": {"output_tokens": output}}),
        )
    };
    let header = entry("session_meta", json!({"id": "a"}));
    let source = json!({"subagent": {"thread_spawn": {"parent_thread_id": "a"}}});
    let child = [
        entry("session_meta", json!({"id": "b", "source": source})),
        header.clone() + &count(1, 1) + &count(21, 20),
        record("own", 300) + &count(321, 300),
    ];
    let parent = [
        header,
        count(1, 1),
        record("x", 1),
        record("y", 20),
        count(21, 20),
        record("compaction", 4000),
    ];
    [parent.concat(), child.concat()]
}

#[test]
#[ignore = "needs DuckDB and chdb"]
fn a_replay_on_one_machine_and_its_parent_on_another_are_pooled_once() {
    let team = world!();
    for (name, lines) in ["parent", "child"].into_iter().zip(parent_and_child()) {
        let machine = world!();
        append(&machine.home.join(".codex/sessions/rollout.jsonl"), lines);
        machine
            .lab(&["export", team.project.join(name).to_str().unwrap()])
            .exits(0);
    }
    for engine in ["duckdb", "clickhouse"] {
        let sums = &export::pooled(&team, &team.project, engine)[0][0];
        assert_eq!([&sums[3], &sums[4]], [4321, 4], "{engine}");
    }
}

#[test]
fn a_codex_subagent_that_replays_running_totals_without_their_records_adds_only_its_own() {
    let (world, [parent, child]) = (world!(), parent_and_child());
    append(&world.home.join(".codex/sessions/rollout-b.jsonl"), child);
    assert_eq!(
        output(&world),
        321,
        "the replay stands in for a parent that is missing"
    );
    append(&world.home.join(".codex/sessions/rollout-a.jsonl"), parent);
    assert_eq!(rows(&world, &["--by", "session"]), "a=4321");
    assert_eq!(world.json(&["usage"])["totals"]["responses"], 4);
}

#[test]
fn older_codex_files_count_each_running_total_once_even_when_replayed_or_compressed() {
    let world = world!();
    let parent =
        entry("session_meta", json!({"id": "a"})) + &count(1, 1) + &count(1, 1) + &count(21, 20);
    let replay = parent.replace("03-01", "03-02");
    let fork = entry("session_meta", json!({"id": "b", "forked_from_id": "a"}))
        + &replay
        + &count(321, 300);
    append(
        &world
            .home
            .join(".codex/sessions/2026/03/01/rollout-a.jsonl"),
        &parent,
    );
    append(
        &world
            .home
            .join(".codex/sessions/2026/03/02/rollout-b.jsonl"),
        fork,
    );
    // A zstd frame with one stored block.
    let other = entry("session_meta", json!({"id": "c"})) + &count(1, 1);
    let header = [
        &[0x28, 0xb5, 0x2f, 0xfd, 0, 0x58],
        &(other.len() << 3 | 1).to_le_bytes()[..3],
    ]
    .concat();
    append(
        &world
            .home
            .join(".codex/archived_sessions/rollout-c.jsonl.zst"),
        [header, other.into()].concat(),
    );
    let mut sessions: Vec<_> = rows(&world, &["--by", "session"])
        .split(", ")
        .map(String::from)
        .collect();
    sessions.sort();
    assert_eq!(sessions, ["a=21", "b=300", "c=1"]);
    assert_eq!(rows(&world, &["--agent", "claude"]), "");
}

#[test]
fn every_other_clients_sessions_count_what_was_served_less_what_it_records_nowhere() {
    let homes: Vec<_> = std::fs::read_dir(lab_testkit::repository().join("tests/usage/homes"))
        .unwrap()
        .flatten()
        .collect();
    assert_eq!(homes.len(), 10);
    for home in homes {
        let mut world = world!();
        world.env.remove("CLAUDE_CONFIG_DIR");
        world.copy(
            &format!("tests/usage/homes/{}", home.file_name().display()),
            &world.home,
        );
        let expected: Value =
            serde_json::from_str(&world.read(world.home.join("expected.json"))).unwrap();
        let report = world.json(&["usage", "--by", "project"]);
        for field in FIELDS {
            let recorded = expected[field].as_u64().unwrap()
                - expected["unrecorded"][field].as_u64().unwrap_or(0);
            assert_eq!(report["totals"][field], recorded, "{field} of {home:?}");
        }
        assert_eq!(report["totals"]["unpriced_tokens"], 0, "{home:?}");
        assert_eq!(
            world.json(&["doctor"])["transcripts"]["skipped"],
            json!([]),
            "{home:?}"
        );
        assert!(
            !world
                .home
                .join(".local/share/opencode/opencode.db-wal")
                .exists()
        );
    }
}

#[test]
fn codexs_priority_tier_costs_its_factor() {
    let world = world!();
    let tier = |tier: &str| {
        entry(
            "event_msg",
            json!({"type": "thread_settings_applied", "thread_settings": {"service_tier": tier}}),
        )
    };
    let start = entry("session_meta", json!({"id": "a"}))
        + &entry("turn_context", json!({"model": "gpt-5.5"}));
    append(
        &world.home.join(".codex/sessions/rollout-a.jsonl"),
        start + &tier("priority") + &count(1000, 1000) + &tier("default") + &count(2000, 1000),
    );
    let cost = world.json(&["usage"])["totals"]["cost_usd"]
        .as_f64()
        .unwrap();
    assert!((cost - 0.03 * 3.5).abs() < 1e-9, "{cost}");
}
