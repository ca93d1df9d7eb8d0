//! `lab hooks`, `lab replay`, and guards that fail in real sessions.

use std::io::Write;
use std::path::PathBuf;

use lab_testkit::claude::{Model, Turn};
use lab_testkit::{Output, World, world};
use serde_json::{Value, json};

use crate::{SETTINGS, hook, replace};

fn folder(world: &World, suffix: &str) -> PathBuf {
    let slug = format!("{}{suffix}", world.project.display())
        .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    world.root.join("claude/projects").join(slug)
}

/// Appends entries to a transcript, each a moment after the one before.
fn append(world: &World, file: &str, entries: &[Value]) {
    let path = folder(world, "").join(file);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = std::fs::File::options()
        .create(true)
        .append(true)
        .open(path)
        .unwrap();
    for entry in entries {
        std::thread::sleep(std::time::Duration::from_millis(2));
        let mut line = json!({"cwd": world.project, "entrypoint": "cli", "timestamp": jiff::Timestamp::now().to_string()});
        line.as_object_mut()
            .unwrap()
            .extend(entry.as_object().unwrap().clone());
        writeln!(file, "{line}").unwrap();
    }
}

fn call(id: &str, tool: &str, input: Value) -> Value {
    json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": id, "name": tool, "input": input}]}})
}

fn bash(id: &str, line: &str) -> Value {
    call(id, "Bash", json!({"command": line}))
}

fn result(id: &str, is_error: bool, text: &str) -> Value {
    json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": id, "is_error": is_error, "content": text}]}})
}

fn failure(id: &str, command: &str) -> Value {
    json!({"type": "attachment", "attachment": {"type": "hook_non_blocking_error", "hookName": "PreToolUse:Bash",
        "hookEvent": "PreToolUse", "toolUseID": id, "command": command, "exitCode": 127, "durationMs": 40}})
}

fn with(mut entry: Value, key: &str, value: impl Into<Value>) -> Value {
    entry[key] = value.into();
    entry
}

/// How often the hook with these words blocked, failed and timed out.
fn counts(record: &Value, words: &str) -> [u64; 3] {
    let rows = record["hooks"].as_array().unwrap();
    let row = rows
        .iter()
        .find(|row| row["command"].as_str().unwrap().contains(words))
        .unwrap();
    ["blocked", "failed", "timed_out"].map(|key| row[key].as_u64().unwrap())
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn subagents_count_a_fork_counts_once_and_a_neighbour_not_at_all() {
    let world = world!();
    world.write(
        SETTINGS,
        hook("PreToolUse", "Bash", "./guard.sh").to_string(),
    );
    let block = "PreToolUse:Bash hook error: [./guard.sh]: no";
    let first = [
        with(
            failure("old", "./guard.sh"),
            "timestamp",
            "2020-01-01T00:00:00Z",
        ),
        failure("a", "./guard.sh"),
        result("b", true, block),
    ];
    append(&world, "one.jsonl", &first);
    append(&world, "fork.jsonl", &first);
    append(
        &world,
        "one/subagents/agent-1.jsonl",
        &[
            failure("c", "./guard.sh"),
            result("d", false, block),
            failure("e", "./retired.sh"),
        ],
    );
    let neighbour = format!("{}-two", world.project.display());
    append(
        &world,
        folder(&world, "-two").join("two.jsonl").to_str().unwrap(),
        &[with(failure("f", "./guard.sh"), "cwd", neighbour)],
    );
    let record = world.json(&["hooks"]);
    assert_eq!(
        [counts(&record, "guard"), counts(&record, "retired")],
        [[1, 3, 0], [0, 1, 0]]
    );
    world.write("src/a", "");
    assert_eq!(world.json(&["hooks", "src"]), record);
    assert_eq!(
        counts(&world.json(&["hooks", "--since", "yesterday"]), "guard"),
        [1, 2, 0]
    );
    world
        .lab(&["hooks"])
        .exits(0)
        .says("failed 3 times")
        .says("exit code 127")
        .says("0.12 s")
        .says("not in today's settings");
    world
        .lab(&["hooks", "--since", "soon"])
        .exits(2)
        .says("as a date");
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_guard_is_red_until_it_passes_where_it_failed() {
    let world = world!();
    world.write(
        SETTINGS,
        hook("PreToolUse", "Bash", "./guard.sh").to_string(),
    );
    world.lab(&["status"]).exits(0);
    let desktop = |entry| with(entry, "entrypoint", "claude-desktop");
    append(
        &world,
        "one.jsonl",
        &[
            bash("a", "ls"),
            failure("a", "./guard.sh"),
            result("a", false, ""),
        ]
        .map(desktop),
    );
    world
        .lab(&["status"])
        .exits(1)
        .says("./guard.sh is failing in real sessions");
    append(
        &world,
        "two.jsonl",
        &[bash("b", "ls"), result("b", false, "")],
    );
    append(
        &world,
        "one.jsonl",
        &[
            call("c", "Read", json!({})),
            result("c", false, ""),
            bash("d", "ls"),
        ]
        .map(desktop),
    );
    Output::with_input(&mut world.lab_command(&["statusline"]), "{}")
        .says("brakes RED: ./guard.sh is failing");
    append(&world, "one.jsonl", &[desktop(result("d", false, ""))]);
    world.lab(&["status"]).exits(0);
    append(&world, "one.jsonl", &[failure("e", "./guard.sh")]);
    world.lab(&["status", "."]).exits(1);
    // A file that is written anew, and longer, is no append.
    let path = folder(&world, "").join("one.jsonl");
    let length = world.read(&path).len();
    world.write(&path, "");
    append(&world, "one.jsonl", &[bash("f", &"x".repeat(length))]);
    world.lab(&["status", "."]).exits(0);
    append(&world, "one.jsonl", &[failure("g", "./guard.sh")]);
    world.lab(&["status", "."]).exits(1);
    replace(&world, SETTINGS, "guard.sh", "other.sh");
    world.lab(&["status", "."]).exits(0);
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_replay_tries_each_call_once_runs_none_and_shows_no_secret() {
    let world = world!();
    world.lab(&["init"]).exits(0);
    world.lab(&["replay"]).exits(0).says("no tool call");
    let token = format!("ghp_{}", "k9Fq2LmZx81V".repeat(3));
    let path =
        |path: &str| json!({"file_path": world.project.join(path), "content": "PLAIN=words"});
    let session = [
        bash("a", "touch marker"),
        bash("b", "touch marker"),
        bash("c", &format!("T={token} git push -f origin topic")),
        result("c", false, ""),
        bash("d", "git reset --hard"),
        result("d", true, "The user doesn't want to proceed"),
        call(
            "e",
            "Read",
            json!({"file_path": world.project.join(".env")}),
        ),
        result("e", false, ""),
        call("f", "Write", path(".env")),
        call("g", "Write", path("../claude/plans/plan.md")),
        bash(
            "h",
            "git commit -m 'no git push --force'; cat .env.example; npm publish --dry-run",
        ),
        result("h", false, ""),
    ];
    append(&world, "one.jsonl", &session);
    append(&world, "fork.jsonl", &session);
    let replayed = world.json(&["replay"]);
    let column = |list: &str, key: &str| {
        Vec::from_iter(
            replayed[list]
                .as_array()
                .unwrap()
                .iter()
                .map(|row| row[key].as_str().unwrap()),
        )
    };
    assert_eq!([&replayed["calls"], &replayed["distinct"]], [8, 7]);
    assert_eq!(
        column("blocked", "tool"),
        ["Write", "Read", "Bash", "Bash"],
        "{replayed:#}"
    );
    assert_eq!(column("ran", "kind"), ["h-secret-read", "h-force-push"]);
    assert!(!replayed.to_string().contains("k9Fq") && !replayed.to_string().contains("PLAIN"));
    replace(&world, "goal-contract.md", "`curl | sh`", "`touch`");
    world
        .lab(&["replay"])
        .exits(0)
        .says("`touch marker` (2 times)")
        .says("would stop 6 of 8 calls");
    assert!(!world.project.join("marker").exists());
}

#[test]
#[ignore = "needs Claude Code"]
fn the_real_clients_transcript_gives_the_count_of_each_ending() {
    let world = world!();
    let command = |line: &str| json!({"type": "command", "command": line});
    world.write(
        "deny.json",
        r#"{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny"}}"#,
    );
    let before = [
        command("grep -q 'echo exits' && exit 2; true"),
        command("grep -q 'echo answers' && cat deny.json; true # a decision"),
        with(
            command("grep -q 'echo crashes' && exit 1; true"),
            "statusMessage",
            "Checking",
        ),
        with(
            command("grep -q 'echo closed' && exit 127; true"),
            "onFailure",
            "block",
        ),
        with(
            command("grep -q 'echo sleeps' && sleep 30; true"),
            "timeout",
            3,
        ),
    ];
    let stop = [
        command("grep -q 'active\":false' && exit 2; true # once"),
        command("exit 1 # always"),
    ];
    world.write(
        SETTINGS,
        json!({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": before}], "Stop": [{"hooks": stop}]}}).to_string(),
    );
    let words = ["exits", "answers", "crashes", "closed", "sleeps"];
    Model::new(words.map(|word| Turn::bash(&format!("echo {word}"))).into()).run(&world, "Bash");
    let record = world.json(&["hooks"]);
    assert_eq!(
        words.map(|word| counts(&record, word)),
        [[1, 0, 0], [1, 0, 0], [0, 1, 0], [0, 1, 0], [0, 0, 1]],
        "{record:#}"
    );
    assert_eq!(
        [counts(&record, "once"), counts(&record, "always")],
        [[1, 0, 0], [0, 2, 0]],
        "{record:#}"
    );
}

#[test]
#[ignore = "needs Claude Code"]
fn a_hook_that_breaks_in_a_real_session_turns_a_green_status_red() {
    let world = world!();
    let broken = world.root.join("tmp/broken");
    // It breaks as a hook does that lacks a program in one client: no sandbox shows it.
    let script = "#!/bin/sh\n[ -e \"${BROKEN:-/nowhere}/broken\" ] && exit 127\ngrep -q 'rm -rf' && exit 2\nexit 0\n";
    world.write(".claude/hooks/no-rm.sh", script);
    world.set_mode(".claude/hooks/no-rm.sh", 0o755);
    world.write(
        SETTINGS,
        hook(
            "PreToolUse",
            "Bash",
            "\"$CLAUDE_PROJECT_DIR\"/.claude/hooks/no-rm.sh",
        )
        .to_string(),
    );
    world.lab(&["watch"]).exits(0).says("GREEN");
    let session = |lines: &[&str]| {
        let model = Model::new(lines.iter().map(|line| Turn::bash(line)).collect());
        Output::of(
            model
                .client(&world, "go")
                .arg("--allowedTools=Bash")
                .env("BROKEN", broken.parent().unwrap()),
        )
        .exits(0);
    };
    session(&["echo a", &format!("touch '{}'", broken.display()), "echo b"]);
    world
        .lab(&["status"])
        .exits(1)
        .says("RED")
        .says("no-rm.sh is failing in real sessions")
        .says("exited 127");
    assert_eq!(crate::selftest(&world)["ok"], true);
    std::fs::remove_file(&broken).unwrap();
    session(&["echo c"]);
    world.lab(&["status"]).exits(0);
}
