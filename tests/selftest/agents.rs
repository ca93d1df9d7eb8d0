//! Lab's models of the other agents, and its guard in each.

use lab_testkit::clients::ALL;
use lab_testkit::{Output, World, world};
use serde_json::{Value, json};

use crate::{SETTINGS, assert_probe, cases, check_all, hook, selftest, unpack};

const EVERY_AGENT: &str = "claude,codex,gemini,copilot,opencode,pi";

fn harness(agents: &str) -> World {
    let world = world!();
    world.git(&["init", "-q"]);
    world.lab(&["init", "--agent", agents]).exits(0);
    world
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the cases assume bash and python3")]
fn the_models_agree_with_every_observation_but_cannot_speak_for_code() {
    check_all(&cases("agents.jsonl"), |case| {
        let (world, text) = (world!(), |key: &str| case[key].as_str().unwrap_or_default());
        world.git(&["init", "-q"]);
        unpack(&world, case);
        let start = world.project.join(text("cwd"));
        std::fs::create_dir_all(&start).unwrap();
        let mut args = vec![
            "try",
            start.to_str().unwrap(),
            "--no-daemon",
            "--json",
            "--agent",
            text("client"),
        ];
        match text("trust") {
            "folder" => ALL
                .iter()
                .filter(|client| client.0 == text("client"))
                .for_each(|client| client.trust_folder(&world)),
            "none" => {}
            _ => args.push("--trusted"),
        }
        let patch = json!(format!(
            "*** Begin Patch\n*** Add File: {}\n+x\n*** End Patch\n",
            text("arg")
        ));
        let patch = if text("client") == "opencode" {
            json!({"patchText": patch})
        } else {
            patch
        }
        .to_string();
        args.extend(match text("action") {
            "stop" => vec!["--event", "Stop"],
            "write" if text("model").starts_with("gpt") && text("client") != "codex" => {
                vec!["--tool", "apply_patch", "--input", &patch]
            }
            "write" => vec!["--write", text("arg")],
            _ => vec!["--shell", text("arg")],
        });
        let tried = world.lab(&args).json();
        let is_code = tried["blocked"].is_null()
            && tried["reason"]
                .as_str()
                .is_some_and(|why| why.contains("only the client can run"));
        let may_be_code = case["files"]
            .as_object()
            .unwrap()
            .keys()
            .any(|file| file.ends_with(".js") || file.ends_with(".ts"))
            || text("name").contains("computed");
        (tried["blocked"] != case["blocked"] && !(is_code && may_be_code)).then(|| {
            format!(
                "{} {}: observed {}, got {tried}",
                text("client"),
                text("name"),
                case["blocked"]
            )
        })
    });
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn one_contract_bites_in_every_agent() {
    let world = harness(EVERY_AGENT);
    world.lab(&["init"]).exits(0).says("already complete");
    let report = world
        .lab(&["selftest", "--trusted", "--no-daemon", "--json"])
        .exits(0)
        .json();
    let agents = report["agents"].as_array().unwrap();
    assert_eq!(agents.len(), 6);
    for agent in agents {
        for id in [
            "h-hands-off",
            "h-outside-fair-game",
            "h-destructive-command",
            "h-max-turns",
            "h-never-run",
            "h-never-read",
            "h-settings-removed",
        ] {
            assert_eq!(agent["verdicts"][id], "MUERDE", "{id} in {agent}");
        }
        let at_a_stop = if agent["agent"] == "opencode" {
            "OMITIDA"
        } else {
            "MUERDE"
        };
        assert_eq!(
            agent["verdicts"]["h-stop-done-without-evidence"], at_a_stop,
            "{agent}"
        );
    }
    for file in [
        ".codex/hooks.json",
        ".codex/rules/a.rules",
        ".gemini/settings.json",
        ".github/hooks/x.json",
        "opencode.json",
        SETTINGS,
    ] {
        world
            .lab(&[
                "try",
                "--no-daemon",
                "--trusted",
                "--agent",
                "codex",
                "--write",
                file,
            ])
            .exits(1)
            .says("bind you");
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_guard_that_was_copied_from_claude_is_dead_where_its_payload_differs() {
    let world = world!();
    let script = "#!/bin/sh\npath=$(sed -n 's/.*\"file_path\":\"\\([^\"]*\\)\".*/\\1/p')\ncase $path in *.env) echo blocked >&2; exit 2;; esac\n";
    world.write("guard.sh", script);
    world.set_mode("guard.sh", 0o755);
    for file in [SETTINGS, ".codex/hooks.json"] {
        world.write(
            file,
            hook("PreToolUse", "Edit|Write", "./guard.sh").to_string(),
        );
    }
    let report = world
        .lab(&["selftest", "--trusted", "--no-daemon", "--json"])
        .exits(1)
        .json();
    assert_eq!(
        [&report["agents"][0]["state"], &report["agents"][1]["state"]],
        ["green", "red"]
    );
    assert_probe(
        &report,
        "h-secret-write",
        "NO-MUERDE",
        "`file_path`, which Codex does not send",
    );
    world
        .lab(&["selftest", "--trusted", "--no-daemon"])
        .says("h-secret-write in Codex")
        .says("MUERDE     NO-MUERDE");
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn an_agent_that_is_only_installed_gets_a_line_and_changes_no_verdict() {
    let mut world = harness("claude");
    for program in ["bin/gemini", "bin/copilot"] {
        world.set_mode(
            world.write(world.root.join(program), "#!/bin/sh\nexit 1\n"),
            0o755,
        );
    }
    world.set(
        "PATH",
        format!(
            "{}:{}",
            world.root.join("bin").display(),
            world.env["PATH"].display()
        ),
    );
    let report = world.lab(&["selftest", "--json"]).exits(0).json();
    let other = report["elsewhere"].as_array().unwrap();
    assert!(
        other.iter().all(|other| other["agent"] != "copilot"),
        "it runs Claude's guard: {other:?}"
    );
    assert!(
        other
            .iter()
            .any(|other| other["agent"] == "gemini" && other["passes"][0] == "h-hands-off")
    );
    world
        .lab(&["selftest"])
        .says("Gemini CLI is installed, and there h-hands-off");
}

#[test]
fn the_guard_reads_each_clients_payload_and_answers_in_its_form() {
    let world = harness("claude");
    let patch = |file: &str| {
        format!("*** Begin Patch\n*** Update File: a.txt\n*** Move to: {file}\n*** End Patch")
    };
    let calls = |file: &str| {
        let nested = "/hookSpecificOutput/permissionDecision";
        [
            (
                json!({"turn_id": "t", "tool_name": "apply_patch", "tool_input": {"command": patch(file)}}),
                nested,
            ),
            (
                json!({"tool_name": "Bash", "tool_input": {"command": format!("apply_patch <<'E'\n{}\nE", patch(file))}}),
                nested,
            ),
            (
                json!({"hook_event_name": "BeforeTool", "tool_name": "replace", "tool_input": {"file_path": file}}),
                "/decision",
            ),
            (
                json!({"hook_event_name": "BeforeTool", "tool_name": "read_many_files", "tool_input": {"include": ["a.txt", file]}}),
                "/decision",
            ),
            (
                json!({"sessionId": "s", "toolName": "create", "toolArgs": json!({"path": file}).to_string()}),
                "/permissionDecision",
            ),
            (
                json!({"timestamp": "now", "hook_event_name": "PreToolUse", "tool_name": "Write", "tool_input": {"path": file}}),
                nested,
            ),
            (
                json!({"timestamp": "now", "hook_event_name": "PreToolUse", "tool_name": "Edit", "tool_input": patch(file)}),
                nested,
            ),
            (
                json!({"client": "opencode", "tool_name": "apply_patch", "tool_input": {"patchText": patch(file)}}),
                "/decision",
            ),
            (
                json!({"conversation_id": "c", "hook_event_name": "beforeShellExecution", "command": format!("echo x > {file}")}),
                "/permission",
            ),
            (
                json!({"conversation_id": "c", "hook_event_name": "beforeReadFile", "file_path": file}),
                "/permission",
            ),
            (
                json!({"hook_event_name": "pre_tool_call", "tool_name": "write_file", "tool_input": {"file_path": file}}),
                nested,
            ),
        ]
    };
    let guard = |payload: &Value| {
        Output::with_input(&mut world.lab_command(&["guard"]), payload.to_string())
    };
    for ((denied, place), (harmless, _)) in calls("key.pem").iter().zip(calls("b.txt")) {
        let reply = guard(denied).exits(0).json();
        assert!(
            matches!(
                reply.pointer(place).and_then(Value::as_str),
                Some("deny" | "block")
            ),
            "{denied}: {reply}"
        );
        assert_eq!(guard(&harmless).exits(0).stdout, "", "{harmless}");
    }
    guard(&json!({"turn_id": "t", "tool_name": "apply_patch", "tool_input": {"command": "diff"}}))
        .exits(2)
        .says("names no file");
}

#[test]
fn init_keeps_the_comments_in_geminis_settings_and_refuses_a_file_that_codex_drops() {
    let world = world!();
    world.write(
        ".gemini/settings.json",
        "{\n  \"theme\": \"a//b\" // mine\n}\n",
    );
    world
        .lab(&["init"])
        .exits(0)
        .says("Gemini CLI runs the guard only once you trust it");
    assert!(
        world
            .read(".gemini/settings.json")
            .starts_with("{\n  \"theme\": \"a//b\", // mine\n  \"hooks\": {")
    );
    world.write(".codex/hooks.json", r#"{"permissions": {}}"#);
    world
        .lab(&["init", "--agent", "codex"])
        .exits(2)
        .says("it has the key `permissions`");
}

#[test]
fn untrusted_hooks_that_guard_nothing_are_only_a_warning() {
    let world = world!();
    world.lab(&["setup", "codex"]).exits(0).says("trust");
    world.write(
        ".codex/hooks.json",
        hook("PostToolUse", "", "echo formatted").to_string(),
    );
    let report = selftest(&world);
    assert_eq!(
        (&report["state"], &report["wiring"]),
        (&json!("no-brakes"), &json!([]))
    );
    assert!(report["gaps"].to_string().contains("trust"), "{report}");
    world
        .lab(&["try", "--shell", "ls"])
        .exits(0)
        .says("`--agent codex`");
}

#[test]
fn a_file_in_utf_16_neither_bites_nor_is_set_up() {
    let world = world!();
    let utf_16 = |text: &str| {
        Vec::from_iter(
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes),
        )
    };
    let policy = "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'sudo'\ndecision = 'deny'\npriority = 100\n";
    let ask = || {
        world.lab(&[
            "try",
            "--agent",
            "gemini",
            "--trusted",
            "--no-daemon",
            "--shell",
            "sudo ls",
        ])
    };
    let file = world.write(world.home.join(".gemini/policies/a.toml"), policy);
    ask().exits(1);
    world.write(file, utf_16(policy));
    ask().exits(0).says("UTF-16");

    world.write(
        world.home.join(".codex/config.toml"),
        utf_16("model = 'm'\n"),
    );
    world.lab(&["setup", "codex"]).exits(2).says("plain UTF-8");
}

#[test]
fn a_report_that_begins_with_the_grid_keeps_its_columns_and_its_marks() {
    let world = lab_testkit::world!();
    world.write("AGENTS.md", "# Work\n\nRead `feature_list.json`.\n");
    world.write(
        "feature_list.json",
        r#"[{"description": "Add", "passes": false}]"#,
    );
    let starts = hook("SessionStart", "", "no-such-program").to_string();
    world.write(SETTINGS, &starts);
    world.write(".codex/hooks.json", &starts);
    let report = world.lab(&["selftest", "--no-daemon", "--trusted"]).stdout;
    let lines: Vec<&str> = report.lines().collect();
    assert_eq!(lines[0].find("claude"), lines[1].find("MUERDE"), "{report}");
    assert!(
        lines[0].contains("codex") && lines[1].ends_with(" *"),
        "{report}"
    );
    assert!(
        report.contains(".claude/settings.json:1, .codex/hooks.json:1: `no-such-program`"),
        "{report}"
    );
}
