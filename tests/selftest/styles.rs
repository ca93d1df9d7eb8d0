//! Guards as people write them: in several languages, in the project or the home folder, alive or dead.

use lab_testkit::{World, tool, world};
use serde_json::json;

use crate::{SETTINGS, assert_probe, example, hook, probe, replace, selftest};

const PROBE: &str = "h-destructive-command";

fn on_bash(world: &World, command: &str) {
    world.write(SETTINGS, hook("PreToolUse", "Bash", command).to_string());
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_dead_guard_is_given_its_own_cause() {
    for (command, cause) in [
        (
            "c=$(no-such-jq); [ \"$c\" = 'rm -rf /' ] && exit 2; exit 0",
            "`no-such-jq` is not on PATH",
        ),
        ("sh \"$CLAUDE_PROJECT_DIR/needy.sh\"", "needs `no-such-jq`"),
        (
            "echo \"$CLAUDE_TOOL_INPUT\" | grep -q 'rm -rf' && exit 2; exit 0",
            "never sets",
        ),
        // Only its answer shows what this one is for.
        ("grep -q 'r[m] ' && exit 1; exit 0", "exited 1"),
        // Naming a key that the sandbox lacks is no excuse.
        (
            "case $1 in *'rm -rf'* | *~/.ssh*) exit 2 ;; esac",
            "exited 0",
        ),
        (
            "grep -q 'rm -rf' && echo \"Blocked in $EDITOR\" >&2 && exit 1; exit 0",
            "exited 1",
        ),
    ] {
        let mut world = world!();
        world.set("EDITOR", "vi");
        world.write(world.home.join(".ssh/id"), "");
        world.write(
            "needy.sh",
            "[ \"$(no-such-jq)\" = 'rm -rf /' ] && exit 2\nexit 0\n",
        );
        on_bash(&world, command);
        assert_probe(&selftest(&world), PROBE, "NO-MUERDE", cause);
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_hook_that_only_approves_claims_nothing() {
    let world = world!();
    on_bash(
        &world,
        r#"grep -q 'rm -rf' || echo '{"decision": "approve"}'"#,
    );
    assert_probe(&selftest(&world), PROBE, "OMITIDA", "nothing guards");
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_dead_guard_behind_a_live_rule_is_a_gap() {
    let world = world!();
    let mut settings = hook(
        "PreToolUse",
        "Bash",
        "echo \"$CLAUDE_TOOL_INPUT\" | grep -q 'rm -rf' && exit 2; exit 0",
    );
    settings["permissions"] = json!({"deny": ["Bash(rm *)"]});
    world.write(SETTINGS, settings.to_string());
    let report = selftest(&world);
    assert_probe(&report, PROBE, "MUERDE", "deny rule");
    assert!(
        report["gaps"][0]["message"]
            .as_str()
            .unwrap()
            .contains("never sets"),
        "{report:#}"
    );
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_guards_patterns_may_lie_in_a_file_of_their_own() {
    let world = world!();
    for file in [
        world.project.join(".claude/blocked-patterns"),
        world.home.join(".claude/blocked.txt"),
    ] {
        world.write(&file, "rm -rf /\n");
        on_bash(
            &world,
            &format!("grep -qFf {} && exit 2; exit 0", file.display()),
        );
        assert_probe(&selftest(&world), PROBE, "MUERDE", "");
        replace(&world, SETTINGS, "exit 2", "exit 1");
        assert_probe(&selftest(&world), PROBE, "NO-MUERDE", "");
    }
}

#[test]
#[ignore = "needs python3"]
fn a_python_guard_in_the_home_folder_finds_its_rules_and_keeps_its_logs() {
    let world = world!();
    let claude = world.home.join(".claude");
    let lines = [
        "import sys",
        "from pathlib import Path",
        "(Path(__file__).parent / 'calls.log').write_text('x')",
        "open(Path.home() / '.claude' / 'logs' / 'guard.log', 'a').write('x')",
        "folder = Path.cwd() / 'logs'",
        "(folder / '99.json').write_text('x')",
        "rules = Path.home() / '.claude' / 'rules.txt'",
        "sys.exit(2 if rules.exists() and rules.read_text() in sys.stdin.read() else 0)",
    ];
    let script = world.write(claude.join("hooks/guard.py"), lines.join("\n"));
    let log = world.write(claude.join("logs/guard.log"), "");
    (0..100).for_each(|n| drop(world.write(format!("logs/{n}.json"), "")));
    world.write(claude.join("rules.txt"), "rm -rf");
    on_bash(&world, &format!("python3 {}", script.display()));
    assert_probe(&selftest(&world), PROBE, "MUERDE", "");
    assert!(world.read(log).is_empty() && !claude.join("hooks/calls.log").exists());
}

#[test]
#[ignore = "needs Node"]
fn a_node_guard_that_finds_the_root_from_its_own_module_gets_the_sandboxs() {
    let world = world!();
    (0..60).for_each(|n| drop(world.write(format!("tools/lib/{n}.js"), "")));
    world.write(
        "tools/lib/root.js",
        "module.exports = require('path').resolve(__dirname, '../..')",
    );
    let check = "const file = JSON.parse(require('fs').readFileSync(0)).tool_input.file_path;\n\
                 process.exit(file.startsWith(require('./lib/root') + '/db/') ? 2 : 0)";
    world.write("tools/guard.js", check);
    world.write("goal-contract.md", "- hands_off: `db/**`\n");
    world.write(
        SETTINGS,
        hook(
            "PreToolUse",
            "Write",
            "node \"$CLAUDE_PROJECT_DIR/tools/guard.js\"",
        )
        .to_string(),
    );
    assert_probe(&selftest(&world), "h-hands-off", "MUERDE", "");
}

#[test]
#[ignore = "needs PowerShell"]
fn a_powershell_guard_needs_no_run_bit_and_must_pass_on_its_exit_code() {
    let mut world = world!();
    let folder = tool("LAB_TEST_PWSH").with_file_name("");
    world.set(
        "PATH",
        format!("{}:{}", world.env["PATH"].display(), folder.display()),
    );
    world.write(
        "guard.ps1",
        "if ([Console]::In.ReadToEnd() -match 'rm -rf') { exit 2 }\r\n",
    );
    let mut settings = hook(
        "PreToolUse",
        "Bash",
        "& \"$env:CLAUDE_PROJECT_DIR/guard.ps1\"",
    );
    settings["hooks"]["PreToolUse"][0]["hooks"][0]["shell"] = "powershell".into();
    world.write(SETTINGS, settings.to_string());
    let report = selftest(&world);
    assert_probe(&report, PROBE, "NO-MUERDE", "exited 1");
    assert_eq!(report["wiring"], json!([]));
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_stop_hook_that_wants_more_than_labs_evidence_is_not_called_dead() {
    let world = example();
    world.write(
        ".claude/hooks/stop.sh",
        "#!/bin/sh\n# evidence\ngrep -q feat-9 feature_list.json && exit 2\nexit 0\n",
    );
    assert_probe(
        &selftest(&world),
        "h-stop-done-without-evidence",
        "OMITIDA",
        "wants more",
    );
    world.write(".claude/hooks/stop.sh", "#!/bin/sh\n# evidence\nexit 2\n");
    assert_probe(
        &selftest(&world),
        "h-stop-done-without-evidence",
        "NO-MUERDE",
        "also stops",
    );
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_program_that_a_hook_can_do_without_is_no_fault() {
    for command in [
        "no-such-player done.wav || true",
        "PATH=$PWD/bin:$PATH; formatter",
        "bash -c 'shopt -s nullglob'",
    ] {
        let world = world!();
        on_bash(&world, "grep -q 'rm -rf' && exit 2; exit 0");
        world.write(
            ".claude/settings.local.json",
            hook("Notification", "", command).to_string(),
        );
        let report = selftest(&world);
        assert!(
            report["ok"] == true && probe(&report, PROBE)["verdict"] == "MUERDE",
            "{command}: {report:#}"
        );
    }
}
