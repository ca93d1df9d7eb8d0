//! What an agent is told as it reads and edits.

use lab_testkit::World;
use serde_json::{Value, json};

use crate::hooks::{bash, hook};
use crate::{RETRY, RULE, crowd, record, with_rule};

fn tool(world: &World, event: &str, name: &str, mut payload: Value) -> String {
    payload["tool_name"] = json!(name);
    payload["tool_input"]["file_path"] = json!(world.project.join("retry.py"));
    hook(world, event, payload)
}

fn read(world: &World, payload: Value) -> String {
    tool(world, "PostToolUse", "Read", payload)
}

fn edit(world: &World, text: &str) -> String {
    assert_eq!(tool(world, "PreToolUse", "Edit", json!({})), "");
    world.write("retry.py", text);
    tool(world, "PostToolUse", "Edit", json!({}))
}

#[test]
fn a_read_brings_the_rules_on_its_lines_once_for_each_reader() {
    let (world, _) = with_rule();
    record(
        &world,
        &[
            "failure",
            "Jitter did not help",
            "--file",
            "retry.py::pause",
        ],
    );
    record(&world, &["validation", "It pauses", "--file", "retry.py:7"]);
    let lower = read(&world, json!({"tool_input": {"offset": 5, "limit": 10}}));
    assert!(
        lower.contains("Jitter did not help [retry.py:6-7]")
            && !lower.contains(RULE)
            && !lower.contains("It pauses"),
        "{lower}"
    );
    let whole = read(&world, json!({}));
    assert!(
        whole.contains("At most 3 attempts [retry.py:3] Because: The API bans a fourth")
            && !whole.contains("Jitter"),
        "{whole}"
    );
    world.lab(&["daemon", "stop"]).exits(0);
    assert_eq!(read(&world, json!({})), "");
    for other in [json!({"agent_id": "helper"}), json!({"session_id": "s2"})] {
        assert!(read(&world, other).contains(RULE));
    }
    hook(&world, "SessionStart", json!({"source": "resume"}));
    assert_eq!(read(&world, json!({})), "");
    hook(&world, "SessionStart", json!({"source": "compact"}));
    assert!(read(&world, json!({})).contains(RULE));
}

#[test]
fn a_read_through_the_shell_or_in_another_worktree_counts() {
    let (world, _) = with_rule();
    world.git(&["worktree", "add", "-q", "../side"]);
    for (line, is_told) in [
        ("cat retry.py", true),
        ("cd .. && sed -n '2,4p' side/retry.py", true),
        ("grep -n ATTEMPTS retry.py | head", true),
        (
            "sed -n 6,7p retry.py; head -n 2 retry.py; ls retry.py",
            false,
        ),
    ] {
        assert_eq!(
            bash(&world, line, line, true).contains(RULE),
            is_told,
            "{line}"
        );
    }
    let payload =
        json!({"tool_name": "PowerShell", "tool_input": {"command": r"Get-Content .\retry.py"}});
    assert!(hook(&world, "PostToolUse", payload).contains(RULE));
}

#[test]
fn an_edit_is_told_what_it_made_stale_and_not_what_was() {
    let (world, _) = with_rule();
    record(
        &world,
        &["decision", "Pauses double", "--file", "retry.py:7"],
    );
    let tripled = RETRY.replace("2 **", "3 **");
    world.write("retry.py", &tripled);
    assert_eq!(edit(&world, &format!("# Retries.\n{tripled}")), "");
    let told = edit(&world, &tripled.replace("= 3", "= 5"));
    assert!(
        told.contains("STALE")
            && told.contains("The API bans a fourth")
            && !told.contains("Pauses"),
        "{told}"
    );
    assert_eq!(edit(&world, &tripled.replace("= 3", "= 6")), "");

    edit(&world, RETRY);
    world.write("retry.py", RETRY.replace("ATTEMPTS = 3\n", ""));
    assert!(
        bash(&world, "s1", "python3 tidy.py", true)
            .contains("At most 3 attempts [retry.py:2 removed")
    );
}

#[test]
fn a_notice_keeps_its_size_and_the_brief_finds_an_old_rule_among_many() {
    let (world, _) = with_rule();
    crowd(&world, 230);
    let told = bash(&world, "s", "cat other.py", true);
    assert!(
        (1500..=2000).contains(&told.len()) && told.contains("more: ask with the why tool"),
        "{told}"
    );
    world
        .lab(&["comprehension", "brief"])
        .says("Constraints:\n- sem-")
        .says("[retry.py:3] Because: The API");
    world.write("retry.py", RETRY.replace("= 3", "= 500"));
    world
        .lab(&["comprehension", "brief"])
        .says("At most 3 attempts [retry.py:3 changed]");
}
