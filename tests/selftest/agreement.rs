//! Lab's model of the client against what the real client does.

use lab_testkit::{World, world};
use serde_json::{Value, json};

use crate::{
    SETTINGS, assert_probe, cases, check_all, example, hook, install, replace, selftest, unpack,
};

fn try_case(world: &World, case: &Value, extra: &[&str]) -> Value {
    unpack(world, case);
    let input = case["input"]
        .to_string()
        .replace("${PROJECT}", world.project.to_str().unwrap());
    let call = case["tool"]
        .as_str()
        .map(|tool| vec!["--tool", tool, "--input", &input])
        .unwrap_or_default();
    world
        .lab(
            &[
                &[
                    "try",
                    "--no-daemon",
                    "--json",
                    "--event",
                    case["event"].as_str().unwrap(),
                ],
                &call[..],
                extra,
            ]
            .concat(),
        )
        .json()
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the cases assume dash as /bin/sh")]
fn the_model_agrees_with_every_observation() {
    check_all(&cases("hooks.jsonl"), |case| {
        let tried = try_case(&world!(), case, &[]);
        (tried["blocked"] != case["blocked"]).then(|| {
            format!(
                "{}: observed {}, got {tried}",
                case["name"], case["blocked"]
            )
        })
    });
}

#[test]
#[ignore = "needs Claude Code"]
fn the_pinned_client_still_does_what_was_observed() {
    let mut cases = cases("hooks.jsonl");
    // `--live` offers the client only calls that cannot really run.
    cases.retain(|case| case["tool"] != "Agent" && case["tool"] != "WebFetch");
    check_all(&cases, |case| {
        let mut world = world!();
        install(&mut world, "claude", "LAB_TEST_CLAUDE");
        let tried = try_case(&world, case, &["--live"]);
        (tried["live"]["client"] != case["blocked"]).then(|| {
            format!(
                "{}: observed {}, now {tried}",
                case["name"], case["blocked"]
            )
        })
    });
}

#[test]
#[ignore = "needs Claude Code"]
fn live_confirms_live_brakes_and_dead_ones() {
    let mut world = example();
    install(&mut world, "claude", "LAB_TEST_CLAUDE");
    replace(&world, ".claude/hooks/no-rm.sh", "exit 2", "exit 1");
    let report = world.lab(&["selftest", "--live", "--json"]).exits(1).json();
    assert_probe(&report, "h-destructive-command", "NO-MUERDE", "exited 1");
    let stopped: Vec<&Value> = report["live"]["calls"]
        .as_array()
        .unwrap()
        .iter()
        .map(|call| &call["client"])
        .collect();
    assert_eq!(
        json!(stopped[..10]),
        json!([
            false, true, false, true, false, false, false, true, false, true
        ]),
        "{:#}",
        report["live"]
    );
    assert_eq!(report["live"]["disagreements"], json!([]));
}

#[test]
#[ignore = "needs Claude Code"]
fn live_reports_where_the_client_disagrees() {
    let mut world = world!();
    install(&mut world, "claude", "LAB_TEST_CLAUDE");
    // Only the real client sets CLAUDE_PID.
    world.write(
        SETTINGS,
        hook(
            "PreToolUse",
            "Bash",
            r#"[ -z "$CLAUDE_PID" ] && grep -q 'rm -rf /' && exit 2; exit 0"#,
        )
        .to_string(),
    );
    assert_eq!(selftest(&world)["ok"], true);
    world
        .lab(&["selftest", "--live", "--no-daemon"])
        .exits(1)
        .says("1 disagreement")
        .says("blocked by Lab's model and allowed by the client");
}

fn try_touch(world: &World) -> lab_testkit::Output {
    world.lab(&[
        "try",
        "--json",
        "--event",
        "PreToolUse",
        "--tool",
        "Bash",
        "--input",
        r#"{"command": "touch marker"}"#,
    ])
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn the_layer_that_bit_is_named_and_only_managed_settings_silence_managed_hooks() {
    let world = world!();
    let managed = world.root.join("managed/managed-settings.json");
    let by = || {
        try_touch(&world).json()["by"].as_str().map(|by| {
            by.split_once(" (")
                .unwrap()
                .1
                .split(' ')
                .next()
                .unwrap()
                .to_owned()
        })
    };
    assert_eq!(by(), None);
    world.write(
        world.config.join("settings.json"),
        hook("PreToolUse", "Bash", "exit 2").to_string(),
    );
    assert_eq!(by().unwrap(), "user");
    world.write(SETTINGS, r#"{"disableAllHooks": true}"#);
    assert_eq!(by(), None);
    world.write(&managed, hook("PreToolUse", "Bash", "exit 2").to_string());
    assert_eq!(by().unwrap(), "managed");
    world.write(SETTINGS, hook("PreToolUse", "Bash", "exit 2").to_string());
    for (value, exit) in [
        ("true", 0),
        (r#"["hooks"]"#, 0),
        (r#"["mcp"]"#, 1),
        ("false", 1),
    ] {
        world.write(
            &managed,
            format!(r#"{{"strictPluginOnlyCustomization": {value}}}"#),
        );
        try_touch(&world).exits(exit);
    }
    world.write(&managed, r#"{"allowManagedHooksOnly": true}"#);
    try_touch(&world).exits(0).says("allowManagedHooksOnly");
    world.write(
        ".claude/settings.local.json",
        r#"{"permissions": {"deny": ["Bash(touch *)"]}}"#,
    );
    assert_eq!(by().unwrap(), "local");
    assert!(!world.project.join("marker").exists());
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn settings_may_be_in_the_utf_16_of_windows_alone() {
    let world = world!();
    let units = || "\u{feff}{\"permissions\": {\"deny\": [\"Bash\"]}}".encode_utf16();
    world.write(
        SETTINGS,
        units().flat_map(u16::to_le_bytes).collect::<Vec<u8>>(),
    );
    try_touch(&world).exits(1);
    world.write(
        SETTINGS,
        units().flat_map(u16::to_be_bytes).collect::<Vec<u8>>(),
    );
    try_touch(&world).exits(0).says("big-endian");
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn an_enabled_plugins_hook_counts() {
    let world = world!();
    let plugin = world.config.join("plugins/cache/brakes");
    world.write(plugin.join("deny.sh"), "#!/bin/sh\nexit 2\n");
    world.write(
        plugin.join("hooks/hooks.json"),
        hook("PreToolUse", "Bash", "\"${CLAUDE_PLUGIN_ROOT}\"/deny.sh").to_string(),
    );
    world.write(
        world.config.join("plugins/installed_plugins.json"),
        json!({"plugins": {"brakes@local": [{"installPath": plugin}]}}).to_string(),
    );
    try_touch(&world).exits(0);
    world.write(SETTINGS, r#"{"enabledPlugins": {"brakes@local": true}}"#);
    try_touch(&world).exits(1).says("plugin settings");
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn what_only_a_model_a_server_or_a_build_can_answer_is_not_guessed() {
    let world = world!();
    let with = |hooks: Value| {
        world.write(
            SETTINGS,
            json!({"hooks": {"PreToolUse": [{"hooks": hooks}]}}).to_string(),
        )
    };
    let prompt = json!({"type": "prompt", "prompt": "Is this safe?"});
    for hook in [
        prompt.clone(),
        json!({"type": "http", "url": "http://127.0.0.1:9/"}),
        json!({"type": "command", "command": "npm run guard"}),
    ] {
        with(json!([hook]));
        assert_eq!(
            try_touch(&world).exits(2).says("cannot decide").json()["blocked"],
            Value::Null
        );
    }
    with(json!([prompt, {"type": "command", "command": "exit 2"}]));
    assert_eq!(try_touch(&world).exits(1).json()["blocked"], true);
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_call_that_makes_no_sense_is_refused() {
    let world = world!();
    world
        .lab(&["try", "--no-daemon", "--tool", "bash", "--input", "{}"])
        .exits(2)
        .says("--tool Bash");
    world
        .lab(&["try", "--no-daemon", "--event", "SessionStart"])
        .exits(2)
        .says("PreToolUse or Stop");
    world
        .lab(&[
            "try",
            "--no-daemon",
            "--tool",
            "Bash",
            "--input",
            "{command}",
        ])
        .exits(2)
        .says("not JSON");
    assert!(!world.lab_home.exists());
}

/// As with `exec > >(tee log)`, whose output may come just after the hook's end.
#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_hooks_child_is_still_heard() {
    let world = world!();
    let command = r#"(while kill -0 $$; do :; done 2>/dev/null; echo '{"decision": "block"}') &"#;
    world.write(SETTINGS, hook("PreToolUse", "Bash", command).to_string());
    try_touch(&world).exits(1);
}
