//! Why it cost that.

use lab_testkit::{Output, world};

use crate::*;

/// A response at a minute of one hour, with its cache write, cache read and output, that calls some tools.
fn response(minute: u32, model: &str, [written, read, output]: [u64; 3], tools: &[&str]) -> String {
    let calls: Vec<Value> = tools
        .iter()
        .map(|name| json!({"type": "tool_use", "id": format!("{minute}{name}"), "name": name, "input": {}}))
        .collect();
    let usage = json!({"input_tokens": 0, "cache_creation_input_tokens": written, "cache_read_input_tokens": read, "output_tokens": output});
    let message =
        json!({"id": format!("msg_{minute}"), "model": model, "usage": usage, "content": calls});
    json!({"type": "assistant", "sessionId": "s", "cwd": "/<b>shop", "timestamp": format!("2026-03-01T10:{minute:02}:00Z"), "message": message}).to_string() + "\n"
}

fn result(id: &str, size: usize) -> String {
    let block = json!({"type": "tool_result", "tool_use_id": id, "content": "x".repeat(size - 2)});
    json!({"type": "user", "timestamp": "2026-03-01T10:00:30Z", "message": {"content": [block]}})
        .to_string()
        + "\n"
}

/// Opus costs 6.25 dollars for a million tokens written, 0.5 read and 25 out.
const OPUS: &str = "claude-opus-5";

fn causes(report: &Value) -> Vec<(String, u64)> {
    let micro = |cause: &Value| {
        (
            cause["cause"].as_str().unwrap().to_owned(),
            (cause["cost_usd"].as_f64().unwrap() * 1e6).round() as u64,
        )
    };
    let mut all: Vec<_> = report["causes"]
        .as_array()
        .unwrap()
        .iter()
        .map(micro)
        .collect();
    all.sort();
    let total = report["totals"]["priced_cost_usd"].as_f64().unwrap() * 1e6;
    assert!(
        (all.iter().map(|(_, cost)| *cost as f64).sum::<f64>() - total).abs() < 5.0,
        "{report}"
    );
    all
}

#[test]
fn each_tool_pays_for_its_results_and_for_carrying_them() {
    let world = world!();
    let lines = [
        response(0, OPUS, [20_000, 0, 100], &["Read", "mcp__db__query"]),
        result("0Read", 3000) + &result("0mcp__db__query", 1000),
        response(1, OPUS, [4100, 20_000, 0], &[]),
        response(2, OPUS, [200, 24_100, 0], &[]),
    ];
    append(&transcript(&world, "s"), lines.concat());
    let expected = [
        ("mcp: db", 6750),
        ("output", 2500),
        ("prompts", 1250),
        ("replies", 675),
        ("session start", 145_000),
        ("tool: Read", 20_250),
    ];
    let report = world.json(&["usage", "--explain", "--session", "s"]);
    assert_eq!(
        causes(&report),
        expected.map(|(cause, cost)| (cause.to_owned(), cost))
    );
    assert_eq!(report["rebuilds"], json!([]));
    let last = world.json(&["usage", "--explain", "--since", "2026-03-01T10:02"]);
    assert!(
        causes(&last).contains(&("tool: Read".into(), 1500)),
        "{last}"
    );
    world
        .lab(&["usage", "--explain", "--session", "t"])
        .exits(2)
        .says("no session");

    std::fs::remove_file(transcript(&world, "s")).unwrap();
    assert_eq!(
        causes(&world.json(&["usage", "--explain"])),
        [("unexplained".to_owned(), 176_425)]
    );
}

#[test]
fn a_rebuild_has_its_tokens_and_reason_and_a_compaction_or_a_subagent_is_none() {
    let world = world!();
    let lines = [
        response(0, OPUS, [50_000, 0, 0], &[]),
        response(10, OPUS, [41_000, 10_000, 0], &[]),
        response(11, "claude-sonnet-5", [52_000, 0, 0], &[]),
        response(12, "claude-sonnet-5", [33_000, 20_000, 0], &[]),
        json!({"type": "system", "subtype": "compact_boundary"}).to_string() + "\n",
        response(30, "claude-sonnet-5", [30_000, 10_000, 0], &[]),
    ];
    append(&transcript(&world, "s"), lines[..2].concat());
    let status = Output::with_input(
        &mut world.lab_command(&["statusline"]),
        r#"{"session_id": "s"}"#,
    );
    status.says("cache rebuilt (idle): 40,000 tokens, $0.25");
    append(&transcript(&world, "s"), lines[2..].concat());
    append(
        &transcript(&world, "s").with_file_name("s/subagents/agent-a.jsonl"),
        response(20, OPUS, [60_000, 0, 0], &[]),
    );
    append(&transcript(&world, "fork"), lines.concat());

    let report = world.json(&["usage", "--explain"]);
    let rebuilds: Vec<Value> = report["rebuilds"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| json!([one["session"], one["at"], one["tokens"], one["reason"]]))
        .collect();
    let expected = json!([
        ["s", "2026-03-01T10:10:00Z", 40_000, "idle"],
        ["s", "2026-03-01T10:11:00Z", 51_000, "model"],
        ["s", "2026-03-01T10:12:00Z", 32_000, "other"]
    ]);
    assert_eq!(json!(rebuilds), expected);
    let all = causes(&report);
    assert!(
        all.contains(&("subagents".into(), 375_000))
            && all.contains(&("cache rebuilds".into(), 457_500)),
        "{all:?}"
    );
    assert_eq!(
        report["savings"][0]["cost_usd"]
            .as_f64()
            .map(|cost| (cost * 1e6).round()),
        Some(230_000.0)
    );

    world
        .lab(&["usage", "--html", "cost.html", "--agent", "claude"])
        .exits(0);
    let page = world.read("cost.html");
    assert_eq!(page.matches("class=\"rebuild\"").count(), 3);
    assert!(
        page.contains("Filtered: only the agent claude")
            && page.contains("&lt;b&gt;shop")
            && !page.contains("<script")
    );
}

#[test]
fn a_tasks_record_has_its_rebuilds_and_it_can_be_explained_alone() {
    let mut world = world!();
    world.set("CLAUDE_CODE_SESSION_ID", "s");
    append(
        &transcript(&world, "s"),
        response(0, OPUS, [50_000, 0, 0], &[]),
    );
    world.lab(&["inicio", "T-1"]).exits(0);
    let now = jiff::Timestamp::now().to_string();
    append(
        &transcript(&world, "s"),
        response(1, OPUS, [50_000, 0, 0], &[]).replace("2026-03-01T10:01:00Z", &now),
    );
    world
        .lab(&["show", "T-1"])
        .says("1 cache rebuild paid for 50,000 tokens again (1 idle)");
    assert_eq!(
        causes(&world.json(&["usage", "--explain", "--task", "t-1"])),
        [("cache rebuilds".to_owned(), 312_500)]
    );
}
