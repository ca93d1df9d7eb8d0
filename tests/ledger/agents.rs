//! The real agents, offline, against scripted models on loopback.

use std::path::PathBuf;

use lab_testkit::claude::{Model, Turn};
use lab_testkit::{Output, World, tool};
use serde_json::{Value, json};

use crate::{each, holding, patient, view};

const MARKER: &str = "MARKER7c1e9";
const SUMMARY: &str = "Sizes above 100 are refused";
const ASK: &str = "something that failed earlier now passes";
/// Prints the marker, and passes only once the file is there.
const CHECK: &str = "sh check.sh MARKER7c1e9";

fn project(agent: &str) -> World {
    let mut world = patient();
    world.set("PLANTED", MARKER);
    world.write("page.py", "LIMIT = 100\n");
    world.write("check.sh", "echo \"$PLANTED\"; test -f fixed\n");
    world.lab(&["setup", agent]).exits(0);
    world
}

fn checkpoint() -> Value {
    json!({"type": "decision", "summary": SUMMARY, "relatedFiles": ["page.py:1"]})
}

/// The types of the latest session's events.
fn types(world: &World) -> Vec<String> {
    let events: Value = view(world, "events")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .collect();
    each(&events, "type")
        .into_iter()
        .map(String::from)
        .collect()
}

fn assert_recorded_without_the_marker(world: &World, last_request: &Value) {
    let sent = last_request.to_string();
    assert!(sent.contains(MARKER) && sent.contains("sem-"), "{sent}");
    assert_eq!(sent.matches(ASK).count(), 1, "{sent}");
    let types = types(world);
    for kind in [
        "session_started",
        "agent_started",
        "tool_started",
        "tool_failed",
        "tool_completed",
        "decision",
        "agent_settled",
        "session_shutdown",
    ] {
        assert!(
            types.iter().any(|found| found == kind),
            "no {kind} in {types:?}"
        );
    }
    // This reads the agents' transcripts, which are full of the marker.
    assert!(
        world.json(&["usage"])["totals"]["responses"]
            .as_u64()
            .unwrap()
            > 0
    );
    assert_eq!(holding(&world.lab_home, MARKER), [] as [PathBuf; 0]);
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_code_records_a_checkpoint_and_gets_it_back_in_its_next_session() {
    let world = project("claude");
    let claude = |args: &[&str]| {
        Output::of(
            world
                .command(tool("LAB_TEST_CLAUDE"))
                .envs(Model::new(vec![]).env())
                .args(args),
        )
    };
    claude(&[
        "plugin",
        "validate",
        world.config.join("skills/lab").to_str().unwrap(),
    ])
    .exits(0);
    claude(&[
        "plugin",
        "validate",
        lab_testkit::repository()
            .join("packaging")
            .to_str()
            .unwrap(),
    ])
    .exits(0);
    let session = |prompt: &str, options: &[&str], script| {
        let model = Model::new(script);
        Output::of(model.client(&world, prompt).args(options)).exits(0);
        model.requests()
    };
    let record = || {
        Turn::tool(
            "mcp__plugin_lab_lab__record_comprehension_event",
            checkpoint(),
        )
    };
    let allowed = "--allowedTools=Bash,Write,mcp__plugin_lab_lab";
    let fix = Turn::tool(
        "Write",
        json!({"file_path": world.project.join("fixed"), "content": MARKER}),
    );
    let first = session(
        MARKER,
        &[allowed],
        vec![
            Turn::bash(CHECK),
            fix,
            Turn::bash(CHECK),
            record(),
            Turn::text(MARKER),
        ],
    );
    assert!(!first[0].to_string().contains(SUMMARY));
    assert_recorded_without_the_marker(&world, first.last().unwrap());

    // The MCP server is told the wrong session after --continue.
    session("more", &[allowed, "--continue"], vec![record()]);
    assert_eq!(
        types(&world)
            .iter()
            .filter(|kind| *kind == "decision")
            .count(),
        2
    );
    assert_eq!(
        world.json(&["comprehension", "status"])["sessions"]
            .as_array()
            .unwrap()
            .len(),
        1
    );

    assert!(
        session("go", &[], vec![])[0]
            .to_string()
            .contains(&format!("{SUMMARY} [page.py:1]"))
    );
    world.write("page.py", "LIMIT = 500\n");
    session(
        "/compact",
        &["--continue"],
        vec![Turn::text(&format!("<summary>{MARKER}</summary>"))],
    );
    assert!(view(&world, "events").contains("Session started (compact)"));

    for (command, name, shown) in [
        ("/comprehension", "comprehension", "STALE Sizes"),
        ("/comprehension-status", "comprehension_status", "By type"),
    ] {
        let requests = session(
            command,
            &[],
            vec![Turn::tool(
                &format!("mcp__plugin_lab_lab__{name}"),
                json!({}),
            )],
        );
        assert!(
            requests[0]
                .to_string()
                .contains(&format!("Call Lab's `{name}` tool")),
            "{}",
            requests[0]["messages"]
        );
        assert!(requests[0].to_string().contains("lab:selftest"));
        assert!(
            requests[1].to_string().contains(shown),
            "{}",
            requests[1]["messages"]
        );
    }
    world.lab(&["setup", "claude", "--remove"]).exits(0);
    assert!(!session("go", &[], vec![])[0].to_string().contains(SUMMARY));
    assert_eq!(holding(&world.lab_home, MARKER), [] as [PathBuf; 0]);
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_code_is_given_an_old_rule_before_it_edits_its_lines_and_so_is_a_subagent() {
    let (world, _) = crate::with_rule();
    crate::crowd(&world, 200);
    world.lab(&["setup", "claude"]).exits(0);
    let file = world.project.join("retry.py");
    let read = || Turn::tool("Read", json!({"file_path": file}));
    let helper = json!({"description": "Look", "prompt": "HELPER", "subagent_type": "general-purpose", "run_in_background": false});
    let model = Model::new(vec![
        Turn::bash("cat retry.py").in_conversation("HELPER"),
        Turn::text("seen").in_conversation("HELPER"),
        read(),
        Turn::tool("Agent", helper),
        read(),
        Turn::tool(
            "Edit",
            json!({"file_path": file, "old_string": "ATTEMPTS = 3", "new_string": "ATTEMPTS = 5"}),
        ),
    ]);
    model.run(&world, "Read,Edit,Bash,Agent");
    let (helpers, own): (Vec<_>, Vec<_>) = model
        .requests()
        .into_iter()
        .partition(|request| request["messages"][0].to_string().contains("HELPER"));
    let times = |requests: &[Value], text: &str| {
        requests
            .iter()
            .map(|request| request["messages"].to_string().matches(text).count())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        times(&own, "on the code that you just read"),
        [0, 1, 1, 1, 1]
    );
    assert_eq!(
        times(&own, "your edit made these checkpoints STALE"),
        [0, 0, 0, 0, 1]
    );
    assert_eq!(
        times(
            &helpers,
            "At most 3 attempts [retry.py:3] Because: The API bans a fourth"
        ),
        [0, 1]
    );
}

/// Runs one session of Pi in which the model calls these tools, and returns what the model was sent.
fn pi(world: &World, calls: &[(&str, Value)]) -> Vec<Value> {
    let script = world.write(
        "../script.json",
        json!({"prompt": MARKER, "reply": MARKER, "calls": calls}).to_string(),
    );
    let rig = lab_testkit::repository().join("tests/ledger/pi.cjs");
    let requests = Output::of(
        world
            .command("node")
            .arg(rig)
            .arg(tool("LAB_TEST_PI"))
            .arg(script),
    )
    .exits(0)
    .json();
    requests.as_array().unwrap().clone()
}

#[test]
#[ignore = "needs Pi and Node"]
fn pi_records_a_checkpoint_and_gets_it_back_in_its_next_session() {
    let mut world = project("pi");
    let check = || ("bash", json!({"command": CHECK}));
    let fix = ("write", json!({"path": "fixed", "content": MARKER}));
    let first = pi(
        &world,
        &[
            check(),
            fix,
            check(),
            ("record_comprehension_event", checkpoint()),
        ],
    );
    assert!(!first[0].to_string().contains(SUMMARY));
    assert_recorded_without_the_marker(&world, first.last().unwrap());
    assert!(
        types(&world).contains(&"turn_ended".into())
            && view(&world, "events").contains(r#""target":"fixed""#)
    );

    world.lab(&["daemon", "stop"]).exits(0);
    let second = pi(&world, &[("why", json!({"path": "page.py:1"}))]);
    assert!(
        second[0]
            .to_string()
            .contains(&format!("{SUMMARY} [page.py:1]"))
    );
    assert!(second[1].to_string().contains("Important Decisions"));
    let edit = (
        "write",
        json!({"path": "page.py", "content": "LIMIT = 500\n"}),
    );
    let third = pi(&world, &[("read", json!({"path": "page.py"})), edit]);
    assert!(
        third[1]
            .to_string()
            .contains("on the code that you just read")
    );
    assert!(
        third[2]
            .to_string()
            .contains("your edit made these checkpoints STALE")
    );

    let file = world.write("not-a-folder", "");
    let home = world.env.insert("LAB_HOME".into(), file.into()).unwrap();
    assert_eq!(
        pi(
            &world,
            &[("record_comprehension_event", checkpoint()), check()]
        )
        .len(),
        3
    );
    world.set("LAB_HOME", home);
}

#[test]
#[ignore = "needs Pi and Node"]
fn pi_has_the_two_commands() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::Stdio;

    let world = project("pi");
    crate::record(&world, &["decision", SUMMARY]);
    let mut command = world.command(tool("LAB_TEST_PI"));
    let mut pi = command
        .args(["--mode", "rpc"])
        .env("PI_OFFLINE", "1")
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(pi.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    for (typed, shown) in [
        ("/comprehension", SUMMARY),
        ("/comprehension-status", "mental-model.md"),
    ] {
        writeln!(
            pi.stdin.as_mut().unwrap(),
            "{}",
            json!({"type": "prompt", "message": typed})
        )
        .unwrap();
        let notice = lines
            .find(|line| line.contains("notify") || line.contains(r#""success":false"#))
            .unwrap();
        assert!(notice.contains(shown), "{notice}");
    }
    pi.wait().unwrap();
}

#[test]
#[ignore = "needs Codex"]
fn codex_reads_the_server_that_setup_adds() {
    let world = project("codex");
    let server = Output::of(
        world
            .command(tool("LAB_TEST_CODEX"))
            .args(["mcp", "get", "lab", "--json"]),
    )
    .exits(0)
    .json();
    let transport = &server["transport"];
    assert_eq!(
        json!([
            transport["command"],
            transport["args"],
            transport["env_vars"][0]
        ]),
        json!([world.exe, ["mcp"], "LAB_HOME"])
    );
}

#[test]
#[ignore = "needs Codex"]
fn codex_records_a_checkpoint_unasked_and_runs_no_build_unasked() {
    let mut world = patient();
    let calls = "for (const call of [() => tools.mcp__lab__record_comprehension_event({type: 'goal', summary: 'Unasked'}),\
                 () => tools.mcp__lab__build({id: 'A'}), () => tools.mcp__lab__run({id: 'A'})])\
                 { try { await call() } catch (error) { text(String(error)) } }";
    let mock = lab_testkit::responses::Mock::new("exec", json!(calls));
    mock.serve_codex(&mut world, "gpt-6.2-sol");
    world.write(
        "lab.toml",
        "[build]\ncommand = 'touch ../ran'\n[run]\ncommand = 'touch ../ran'\n",
    );
    world.lab(&["setup", "codex"]).exits(0);
    world.lab(&["inicio", "A"]).exits(0);
    Output::of(
        world
            .command(tool("LAB_TEST_CODEX"))
            .args(["exec", "--skip-git-repo-check", "go"]),
    )
    .exits(0);
    world.lab(&["comprehension"]).says("Unasked");
    assert!(!world.root.join("ran").exists());
    assert_eq!(world.json(&["show", "A"])["intentos"], json!([]));
}
