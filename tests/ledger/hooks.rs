use lab_testkit::{Output, World, signal, world};
use serde_json::{Value, json};

use crate::{each, patient, record, view};

/// What the hook tells the agent.
pub fn hook(world: &World, event: &str, mut payload: Value) -> String {
    payload["hook_event_name"] = json!(event);
    payload["cwd"] = json!(world.project);
    payload
        .as_object_mut()
        .unwrap()
        .entry("session_id")
        .or_insert(json!("s1"));
    let output =
        Output::with_input(&mut world.lab_command(&["hook"]), payload.to_string()).exits(0);
    if output.stdout.is_empty() {
        return String::new();
    }
    let told = &output.json()["hookSpecificOutput"];
    assert_eq!(told["hookEventName"], event);
    told["additionalContext"].as_str().unwrap().to_owned()
}

pub fn bash(world: &World, session: &str, command: &str, passes: bool) -> String {
    let payload =
        json!({"session_id": session, "tool_name": "Bash", "tool_input": {"command": command}});
    hook(
        world,
        if passes {
            "PostToolUse"
        } else {
            "PostToolUseFailure"
        },
        payload,
    )
}

#[test]
fn the_brief_keeps_its_size_and_has_room_for_every_kind() {
    let world = patient();
    world.write("a.txt", "one\n");
    record(
        &world,
        &["validation", "Old but anchored", "--file", "a.txt:1"],
    );
    record(&world, &["constraint", "Never block"]);
    let dropped = record(&world, &["decision", "Dropped idea"]);
    let mut socket = world.socket();
    for n in 0..60 {
        let summary = format!("{n} {}", "决定".repeat(200));
        socket.call(
            "record_checkpoint",
            json!({"project": world.project, "type": "decision", "summary": summary}),
        );
    }
    record(
        &world,
        &["decision", "Newest idea", "--supersedes", &dropped],
    );
    world.write("a.txt", "two\n");
    for source in ["startup", "compact"] {
        let brief = hook(&world, "SessionStart", json!({"source": source}));
        assert!((3000..=4000).contains(&brief.len()), "{}", brief.len());
        for text in [
            "Old but anchored [a.txt:1 changed]",
            "Never block",
            "Newest idea",
            "Current but not shown",
        ] {
            assert!(brief.contains(text), "no {text} in {brief}");
        }
        assert!(!brief.contains("Dropped idea"));
    }
}

#[test]
fn a_failure_that_was_fixed_is_asked_about_once_unless_the_agent_has_told() {
    let mut world = patient();
    assert_eq!(bash(&world, "a", "cargo test", false), "");
    assert_eq!(
        bash(&world, "a", "ls", true) + &bash(&world, "b", "cargo test", true),
        ""
    );
    assert!(bash(&world, "a", "cargo test -q", true).contains("record_comprehension_event"));
    assert_eq!(
        bash(&world, "a", "make", false) + &bash(&world, "a", "make", true),
        ""
    );

    bash(&world, "b", "make", false);
    world.set("CLAUDE_CODE_SESSION_ID", "b");
    record(&world, &["failure", "The flag was wrong"]);
    assert_eq!(bash(&world, "b", "make", true), "");
}

#[test]
fn execution_events_hold_names_and_paths_only() {
    let world = patient();
    let input = json!({"file_path": world.project.join("src/a.rs"), "content": "private"});
    let tool = json!({"tool_name": "Write", "tool_use_id": "t1", "tool_input": input, "tool_response": "private"});
    hook(&world, "UserPromptSubmit", json!({"prompt": "private"}));
    hook(&world, "PreToolUse", tool.clone());
    hook(&world, "PostToolUse", tool);
    hook(&world, "Stop", json!({"last_assistant_message": "private"}));
    let text = view(&world, "events");
    let events: Value = text
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .collect();
    assert_eq!(
        each(&events, "type"),
        [
            "agent_started",
            "tool_started",
            "tool_completed",
            "agent_settled"
        ]
    );
    assert_eq!(
        events[1]["data"],
        json!({"toolCallId": "t1", "toolName": "Write", "target": "src/a.rs"})
    );
    assert!(!text.contains("private"));
}

#[test]
fn the_agent_carries_on_after_bad_input_and_without_a_daemon() {
    let mut world = world!();
    for input in [
        "",
        "{",
        "[]",
        r#"{"hook_event_name": "Stop", "cwd": "/no/such/folder"}"#,
    ] {
        assert_eq!(
            Output::with_input(&mut world.lab_command(&["hook"]), input)
                .exits(0)
                .stdout,
            ""
        );
    }
    assert_eq!(world.json(&["hook"]), json!({}));
    let file = world.write("not-a-folder", "");
    world.set("LAB_HOME", file);
    assert_eq!(hook(&world, "SessionStart", json!({})), "");
}

#[test]
#[cfg_attr(windows, ignore = "sends Unix signals")]
fn a_daemon_that_hangs_does_not_hold_the_agent() {
    let world = world!();
    world.lab(&["ping"]).exits(0);
    let pid = world.json(&["daemon", "status"])["pid"].to_string();
    signal("STOP", &pid);
    let output = Output::with_input(
        &mut world.lab_command(&["hook"]),
        r#"{"hook_event_name": "SessionStart"}"#,
    );
    signal("CONT", &pid);
    // Had it waited for the connection to time out, it would have said so.
    assert_eq!((output.code, &*output.stdout, &*output.stderr), (0, "", ""));
}

#[test]
fn a_sessions_file_grows_in_place_and_follows_while_another_project_never_pauses() {
    let world = lab_testkit::world!();
    crate::record(&world, &["goal", "first"]);
    let events = world.json(&["comprehension"])["views"]["events"]
        .as_str()
        .unwrap()
        .to_owned();
    let mut held_open = std::fs::File::open(&events).unwrap();
    crate::record(&world, &["goal", "second"]);
    let (mut socket, mut text) = (world.socket(), String::new());
    lab_testkit::eventually("the open file has the second event", || {
        socket.call(
            "ledger.observe",
            json!({"project": world.home, "type": "turn_started"}),
        );
        std::io::Read::read_to_string(&mut held_open, &mut text).unwrap();
        text.contains("second")
    });
    assert_eq!(text.lines().count(), 2);
}
