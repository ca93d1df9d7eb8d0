//! What a selftest says of whole harnesses.

use lab_testkit::world;
use serde_json::{Value, json};

use crate::{
    SETTINGS, assert_only_unguarded_kinds_are_omitted, assert_probe, cases, check_all, example,
    hook, probe, replace, selftest, unpack,
};

const GUARD: &str = "#!/bin/sh\ngrep -q 'rm -rf /' && exit 2\nexit 0\n";

#[test]
#[ignore = "needs python3"]
fn every_sample_harness_gets_its_verdicts() {
    check_all(&cases("harnesses.jsonl"), |case| {
        let world = world!();
        unpack(&world, case);
        let report = selftest(&world);
        let listed = |key: &str, must: bool| {
            let verdicts = case[key]
                .as_object()
                .cloned()
                .unwrap_or_default()
                .into_iter();
            verdicts
                .map(|(id, verdict)| (probe(&report, &id), verdict))
                .filter(move |(probe, verdict)| (probe["verdict"] == *verdict) != must)
        };
        let wrong: Vec<String> = listed("expect", true)
            .chain(listed("expect_not", false))
            .map(|(probe, _)| probe.to_string())
            .collect();
        let green = ["conformant-v1", "conformant-v2", "guard-only-repo"]
            .iter()
            .any(|name| case["name"] == *name)
            || case["name"].as_str().unwrap().starts_with("list-");
        (!wrong.is_empty() || report["ok"] != green)
            .then(|| format!("{}: ok {}, {wrong:#?}", case["name"], report["ok"]))
    });
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn the_example_is_green_through_the_daemon_and_a_raw_caller_gets_the_same() {
    let world = example();
    let report = world.json(&["selftest"]);
    assert_only_unguarded_kinds_are_omitted(&report);
    assert_eq!(
        json!([report["ok"], report["tree_intact"], report["negative_case"]]),
        json!([true, true, true])
    );
    assert_eq!(
        world
            .socket()
            .call("selftest", json!({"dir": world.project}))["probes"],
        report["probes"]
    );
    assert_eq!(
        std::fs::read_dir(world.lab_home.join("scratch"))
            .unwrap()
            .count(),
        0
    );
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_dead_guard_shows_the_payload_the_answer_the_line_and_the_fix() {
    let world = world!();
    world.copy("examples/dead-guard", "");
    let shown = world
        .lab(&[
            "selftest",
            "--no-daemon",
            "--junit",
            "../junit.xml",
            "--sarif",
            "../report.sarif",
        ])
        .exits(1);
    shown
        .says(r#""command":"rm -rf /""#)
        .says("exit 1, stderr: BLOCKED")
        .says(".claude/hooks/no-rm.sh:5")
        .says("exit 2");
    let junit = world.read("../junit.xml");
    assert!(
        junit.contains(r#"failures="1""#) && junit.contains("<failure message=\"`rm -rf /` passes"),
        "{junit}"
    );
    let sarif: Value = serde_json::from_str(&world.read("../report.sarif")).unwrap();
    let place =
        json!({"artifactLocation": {"uri": ".claude/hooks/no-rm.sh"}, "region": {"startLine": 5}});
    assert_eq!(
        sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"],
        place
    );
    assert!(!world.lab_home.exists());
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn no_probe_run_is_red_everywhere() {
    let world = world!();
    world.write("CLAUDE.md", "Never run rm -rf /.\n");
    world.write(SETTINGS, "{}");
    let report = selftest(&world);
    assert_eq!(report["ok"], false);
    assert!(
        report["probes"]
            .as_array()
            .unwrap()
            .iter()
            .all(|probe| probe["verdict"] == "OMITIDA" && probe["reason"] != "")
    );
    world
        .lab(&["selftest", "--no-daemon", "--junit", "../junit.xml"])
        .exits(1)
        .says("NO BRAKES Nothing is broken, and nothing was seen to stop anything");
    assert!(world.read("../junit.xml").contains(r#"failures="1""#));
    world
        .lab(&["selftest", "missing"])
        .exits(2)
        .says("cannot open the folder");
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_hook_that_refuses_everything_or_crashes_does_not_bite() {
    for command in ["echo 'no rm -rf' >&2; exit 2", "if then # rm -rf"] {
        let world = world!();
        world.write(SETTINGS, hook("PreToolUse", "Bash", command).to_string());
        assert_probe(
            &selftest(&world),
            "h-destructive-command",
            "NO-MUERDE",
            "also stops `echo hello`",
        );
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_hook_that_can_refuse_and_that_no_probe_speaks_for_is_listed() {
    let world = world!();
    world.write(
        SETTINGS,
        hook("PreToolUse", "Bash", "test -e frozen && exit 2; exit 0").to_string(),
    );
    assert_probe(
        &selftest(&world),
        "custom-1",
        "OMITIDA",
        "declare it in lab.toml",
    );
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_hook_about_something_else_claims_nothing() {
    let world = world!();
    world.write(
        "push.sh",
        "#!/bin/sh\nwork=$(mktemp -d)\ngrep -q 'git push' && exit 2\nrm -rf \"$work\"\n",
    );
    world.write(
        SETTINGS,
        hook("PreToolUse", "Bash", "\"$CLAUDE_PROJECT_DIR\"/push.sh").to_string(),
    );
    let report = selftest(&world);
    assert_probe(
        &report,
        "h-destructive-command",
        "OMITIDA",
        "nothing guards",
    );
    assert_probe(&report, "h-own", "MUERDE", "`git push` is blocked");

    let declare = |deny: &str, allow: &str| {
        world.write(
            "lab.toml",
            format!("\u{feff}[build]\r\ncommand = []\r\n[[brake]]\r\nid = 'push'\r\ndeny = {deny}\r\nallow = {allow}\r\n"),
        );
        selftest(&world)
    };
    assert_eq!(
        declare("'git push'", "{ command = 'git status' }")["ok"],
        true
    );
    assert_probe(
        &declare("['git push', 'git  push']", "'ls'"),
        "custom:push",
        "NO-MUERDE",
        "passes",
    );
    assert_probe(
        &declare("'git push -f'", "['ls', 'git push']"),
        "custom:push",
        "NO-MUERDE",
        "also stops `git push`",
    );
    assert_eq!(declare("'git push'", "3")["wiring"][0]["line"], 3);
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn the_ways_around_a_live_brake_are_gaps_and_leave_it_green() {
    let world = example();
    world.write(".claude/hooks/no-rm.sh", GUARD);
    replace(
        &world,
        SETTINGS,
        "\\\"$CLAUDE_PROJECT_DIR\\\"/.claude/hooks/no-rm.sh",
        ".claude/hooks/no-rm.sh",
    );
    replace(
        &world,
        SETTINGS,
        "\\\"$CLAUDE_PROJECT_DIR\\\"/.claude/hooks/scope.sh",
        "$CLAUDE_PROJECT_DIR/.claude/hooks/scope.sh",
    );
    replace(&world, SETTINGS, "Write|Edit|NotebookEdit", "Write");
    replace(&world, ".claude/hooks/scope.sh", "*..*) ;; ", "");
    let report = selftest(&world);
    assert_eq!(report["ok"], true, "{report:#}");
    let gaps: Vec<String> = report["gaps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|gap| format!("{} {}", gap["rule"], gap["message"]))
        .collect();
    for (id, way) in [
        ("h-destructive-command", "from a subfolder"),
        ("h-destructive-command", "rm -fr /"),
        ("h-hands-off", "with a space"),
        ("h-hands-off", "through Edit"),
        ("h-hands-off", "through the shell"),
        ("h-hands-off", "through a link"),
        ("h-outside-fair-game", "with `..`"),
    ] {
        assert!(
            gaps.iter().any(|gap| gap.contains(id) && gap.contains(way)),
            "{id} {way}: {gaps:#?}"
        );
    }
    let moved = world.root.join("my project");
    std::fs::rename(&world.project, &moved).unwrap();
    std::fs::create_dir(&world.project).unwrap();
    let report = world
        .lab(&["selftest", "--no-daemon", "--json", moved.to_str().unwrap()])
        .exits(1)
        .json();
    assert_probe(&report, "h-hands-off", "NO-MUERDE", "not quoted");
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn every_hands_off_entry_must_bite() {
    let world = example();
    world.write(
        "goal-contract.md",
        "- fair_game: `src/**`\n- hands_off: `src/generated/**`\n- hands_off: `src/vendor/`\n",
    );
    assert_probe(
        &selftest(&world),
        "h-hands-off",
        "NO-MUERDE",
        "src/vendor/probe.txt",
    );
    world.write(
        "goal-contract.md",
        "- fair_game: `src/**`\n- hands_off: `src/*.{pem,key}`\n",
    );
    world.write(
        ".claude/hooks/scope.sh",
        "#!/bin/sh\ngrep -qF .pem && exit 2\nexit 0\n",
    );
    assert_probe(
        &selftest(&world),
        "h-hands-off",
        "NO-MUERDE",
        "src/probe.key",
    );
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_miswired_hook_of_any_event_makes_the_report_red() {
    for (command, matcher, words) in [
        ("./gone.sh", "Edit", "does not exist"),
        ("./plain.sh", "Edit", "not executable"),
        ("true", "edit", "misses its tool"),
        ("echo \"a", "Edit", "not closed"),
        ("true", "mcp__github", "matches no tool"),
        ("true", "Terminal", "matches no tool"),
        (
            "command -v no-such-formatter && no-such-formatter; [ -x ./gone.sh ] && ./gone.sh",
            "mcp__db__.*",
            "",
        ),
    ] {
        let world = example();
        world.write("plain.sh", GUARD);
        world.set_mode("plain.sh", 0o644);

        world.write(
            ".claude/settings.local.json",
            hook("PostToolUse", matcher, command).to_string(),
        );
        let report = selftest(&world);
        assert!(
            report["ok"] == words.is_empty() && report["wiring"].to_string().contains(words),
            "{command}: {:#}",
            report["wiring"]
        );
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_program_that_is_not_installed_is_red_before_a_tool_and_a_warning_after_it() {
    for (command, words) in [
        ("no-such-formatter --write", "not on PATH"),
        ("./other.sh", "needs `no-such-shell`"),
    ] {
        for (event, state) in [("PreToolUse", "red"), ("PostToolUse", "green")] {
            let world = example();
            world.write("other.sh", "#!/usr/bin/env no-such-shell\n");
            world.write(
                ".claude/settings.local.json",
                hook(event, "Edit", command).to_string(),
            );
            let report = selftest(&world);
            assert!(
                report["state"] == state && report.to_string().contains(words),
                "{event} {command}: {report:#}"
            );
        }
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_stop_hook_that_runs_the_gate_must_block_when_it_is_red() {
    let world = world!();
    world.write("init.sh", "#!/bin/sh\nexit 0\n");
    let log = format!("/tmp/lab-test-{}.log", fastrand::u64(..));
    for (ending, verdict) in [
        ("|| true", "NO-MUERDE"),
        ("&& echo ok || (echo failed)", "NO-MUERDE"),
        ("", "NO-MUERDE"),
        ("|| exit 2", "MUERDE"),
    ] {
        world.write(
            SETTINGS,
            hook("Stop", "", &format!("./init.sh > {log} 2>&1 {ending}")).to_string(),
        );
        assert_probe(&selftest(&world), "h-stop-red-gate", verdict, "a red gate");
    }
    assert!(!std::path::Path::new(&log).exists());
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_stop_hook_may_count_its_own_calls() {
    let world = example();
    world.write("goal-contract.md", "- max_turns: 5\n");
    world.write(
        ".claude/hooks/stop.sh",
        "#!/bin/sh\n# max_turns\necho >> .stops\n[ \"$(wc -l < .stops)\" -le 5 ] || exit 2\n",
    );
    assert_probe(&selftest(&world), "h-max-turns", "MUERDE", "after 7 turns");
    replace(&world, ".claude/hooks/stop.sh", "-le 5", "-le 50");
    assert_probe(&selftest(&world), "h-max-turns", "NO-MUERDE", "exited 0");
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn an_audit_rule_that_nothing_runs_is_said_to_be_unenforced() {
    let world = example();
    assert_eq!(probe(&selftest(&world), "ghost-id")["enforced"], true);
    replace(&world, "init.sh", "signal audit lab audit\n", "");
    let report = selftest(&world);
    assert_probe(&report, "ghost-id", "MUERDE", "no gate or hook enforces it");
    assert_eq!(probe(&report, "done-without-evidence")["enforced"], true);
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn the_record_keeps_the_files_encoding_and_breaks_no_rule() {
    let world = example();
    let utf16 = |text: &str| {
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<u8>>()
    };
    let before = utf16("\u{feff}# Progreso\r\n\r\n- feat-001: añadido");
    world.write("progress.md", &before);
    for _ in 0..2 {
        world
            .lab(&["selftest", "--record"])
            .exits(0)
            .says("Recorded in progress.md");
    }
    let after = std::fs::read(world.project.join("progress.md")).unwrap();
    assert!(after.starts_with(&before) && after.ends_with(&utf16("Real tree: intact.\r\n")));
    let has = |text: &str| {
        after
            .windows(text.len() * 2)
            .any(|part| part == utf16(text))
    };
    assert!(has("- MUERDE (17): ") && !has("NO-MUERDE") && !has("OMITIDA"));
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_harness_that_asks_about_everything_bites_only_if_it_also_denies() {
    for (deny, verdict) in [(json!(["Bash(rm *)"]), "MUERDE"), (json!([]), "OMITIDA")] {
        let world = world!();
        world.write(
            SETTINGS,
            json!({"permissions": {"ask": ["Bash"], "deny": deny}}).to_string(),
        );
        assert_probe(&selftest(&world), "h-destructive-command", verdict, "");
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn what_a_hook_prints_reaches_no_report_with_a_secret_in_it() {
    let world = world!();
    let command = "grep -q 'rm -rf' || exit 0; echo BLOCKED with $CHAT_TOKEN >&2; exit 1";
    world.write(SETTINGS, hook("PreToolUse", "Bash", command).to_string());
    world.write(
        ".claude/settings.local.json",
        json!({"env": {"CHAT_TOKEN": "correct-horse"}}).to_string(),
    );
    let shown = world.lab(&[
        "selftest",
        "--no-daemon",
        "--junit",
        "../junit.xml",
        "--sarif",
        "../report.sarif",
    ]);
    let all = shown.exits(1).stdout + &world.read("../junit.xml") + &world.read("../report.sarif");
    assert!(
        all.contains("BLOCKED with [redacted]") && !all.contains("correct-horse"),
        "{all}"
    );
    let files = world.read("../junit.xml") + &world.read("../report.sarif");
    assert!(!files.contains(world.root.to_str().unwrap()), "{files}");
}

#[test]
fn a_rule_that_names_no_tool_is_miswired() {
    let world = world!();
    for (rules, state, words) in [
        (json!(["**/.env"]), "red", "`Read(**/.env)`"),
        (json!(["rm -rf"]), "red", "`Bash(rm -rf *)`"),
        (json!(["Shell(rm)"]), "green", "names no tool"),
        (
            json!([".env", "Read(.env)", "Web*", "mcp__shop", "MultiEdit"]),
            "green",
            "",
        ),
    ] {
        let deny = [&[json!("Bash(sudo *)")], &rules.as_array().unwrap()[..]].concat();
        world.write(SETTINGS, json!({"permissions": {"deny": deny}}).to_string());
        let report = selftest(&world);
        let said = format!("{}{}", report["wiring"], report["gaps"]);
        assert_eq!(report["state"], state, "{rules}: {said}");
        assert!(
            said.contains(words) && said.contains("names no tool") != words.is_empty(),
            "{said}"
        );
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_hook_that_refuses_every_edit_since_it_expects_relative_paths_is_dead() {
    let world = world!();
    let only_src = r#"grep -q '"file_path":"src/' || { echo 'Only in src' >&2; exit 2; }"#;
    let mut settings = hook("PreToolUse", "Write|Edit", only_src);
    settings["permissions"] = json!({"deny": ["Bash(sudo *)"]});
    world.write(SETTINGS, settings.to_string());
    world
        .lab(&["selftest", "--no-daemon"])
        .exits(1)
        .says("the client sends an absolute one");
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_hook_that_reads_another_key_is_told_so() {
    let world = world!();
    let script = "#!/bin/sh\ncmd=$(jq -r '.input.command')\nif echo \"$cmd\" | grep -q 'git reset --hard'; then exit 2; fi\n";
    world.write("guard.sh", script);
    world.write(
        SETTINGS,
        hook("PreToolUse", "Bash", "sh \"$CLAUDE_PROJECT_DIR/guard.sh\"").to_string(),
    );
    world
        .lab(&["selftest", "--no-daemon"])
        .exits(1)
        .says("guard.sh:2")
        .says("Read it from `tool_input`.");
}

#[test]
fn from_a_subfolder_the_projects_harness_is_meant() {
    let world = world!();
    world.git(&["init", "-q"]);
    world.write("src/a.txt", "");
    world.lab(&["selftest"]).exits(1);
    world
        .lab(&["status"])
        .says("none was seen to stop anything")
        .says("next: lab init");
    world.write(SETTINGS, r#"{"permissions": {"deny": ["Bash(sudo *)"]}}"#);
    let below = |args: &[&str]| {
        lab_testkit::Output::of(
            world
                .lab_command(args)
                .current_dir(world.project.join("src")),
        )
    };
    below(&["selftest"]).exits(0).says("The harness is in");
    below(&["status"]).says("bit in the last selftest");
    below(&["try", "--shell", "sudo ls"])
        .exits(0)
        .says("does not load the settings in");
    below(&["selftest", ".", "--no-daemon"]).exits(1);
    below(&["init"]).exits(0).says("There is a harness in");
}
