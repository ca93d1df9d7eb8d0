//! Harnesses where PowerShell is one of the agent's shells, and where a shell changes its own `PATH`.

use lab_testkit::{Output, tool, world};
use serde_json::json;

use crate::{SETTINGS, assert_probe, hook, install, selftest};

const NO_FORCE: &str = "grep -q 'push --force' && echo no >&2 && exit 2; exit 0";

#[test]
#[ignore = "needs PowerShell"]
fn a_brake_for_bash_alone_is_dead_where_the_agent_has_powershell() {
    let mut world = world!();
    install(&mut world, "pwsh", "LAB_TEST_PWSH");
    let rules = |rules: &[&str]| json!({"permissions": {"deny": rules}});
    let (bash, both) = (
        ["Bash(git push --force *)"],
        ["Bash(git push --force *)", "PowerShell(git push --force *)"],
    );
    for (settings, verdict, words) in [
        (
            hook("PreToolUse", "Bash", NO_FORCE),
            "NO-MUERDE",
            "Add PowerShell to the matcher",
        ),
        (
            hook("PreToolUse", "Bash|PowerShell", NO_FORCE),
            "MUERDE",
            "",
        ),
        (
            rules(&bash),
            "NO-MUERDE",
            "Add the rule `PowerShell(git push --force *)`",
        ),
        (rules(&both), "MUERDE", ""),
    ] {
        world.write(SETTINGS, settings.to_string());
        world.set("CLAUDE_CODE_USE_POWERSHELL_TOOL", "0");
        assert_probe(&selftest(&world), "h-force-push", "MUERDE", "");
        world.set("CLAUDE_CODE_USE_POWERSHELL_TOOL", "1");
        assert_probe(&selftest(&world), "h-force-push", verdict, words);
    }
    std::fs::remove_file(world.project.join(SETTINGS)).unwrap();
    world.write("package.json", "{}");
    world.lab(&["init"]).exits(0);
    crate::assert_only_unguarded_kinds_are_omitted(&selftest(&world));
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_stand_in_comes_first_even_after_a_launcher_has_changed_the_path() {
    let world = world!();
    world.write("own/curl", "#!/bin/sh\necho the real one\n");
    world.write("notify.sh", "curl x; echo done");
    world.write(
        SETTINGS,
        hook("PreToolUse", "Bash", "PATH=$PWD/own:$PATH bash notify.sh").to_string(),
    );
    let tried = world.lab(&[
        "try",
        "--tool",
        "Bash",
        "--input",
        r#"{"command": "ls"}"#,
        "--json",
        "--no-daemon",
    ]);
    assert_eq!(tried.json()["hooks"][0]["stdout"], "done\n");
}

/// Windows PowerShell makes an error of each line of a redirected stderr. `Invoke-AsOfOld` does the same.
#[test]
#[ignore = "needs PowerShell"]
fn the_gate_goes_by_exit_codes_when_stderr_is_redirected() {
    let world = world!();
    world.lab(&["init"]).exits(0);
    assert!(world.read("init.ps1").starts_with('\u{feff}'));
    crate::replace(
        &world,
        "init.ps1",
        "Pop-Location",
        "signal warns Invoke-AsOfOld\nPop-Location",
    );
    for code in [0, 1] {
        world.write("check.sh", format!("echo warning >&2; exit {code}"));
        let mut pwsh = world.command(tool("LAB_TEST_PWSH"));
        let line = "function Invoke-AsOfOld { [CmdletBinding()] param() sh check.sh 2>&1 | ForEach-Object { $PSCmdlet.WriteError($_) } }
            $ErrorActionPreference = 'Stop'; ./init.ps1 2>&1; exit $LASTEXITCODE";
        Output::of(pwsh.args(["-NoProfile", "-Command", line]))
            .exits(code)
            .says("warns");
    }
}
