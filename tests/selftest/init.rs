//! `lab init`.

use lab_testkit::{Output, World, world};
use serde_json::{Value, json};

use crate::{SETTINGS, assert_only_unguarded_kinds_are_omitted, hook, selftest};

fn assert_all_bite(world: &World) {
    let report = selftest(world);
    assert_only_unguarded_kinds_are_omitted(&report);
    assert!(
        report["ok"] == true && report["gaps"] == json!([]),
        "{report:#}"
    );
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn in_an_npm_project_all_brakes_bite_with_no_gap_and_a_second_run_changes_nothing() {
    for package in [
        "{}",
        r#"{"scripts": {"lint": "eslint .", "test": "vitest"}}"#,
    ] {
        let world = world!();
        world.write("package.json", package);
        assert_eq!(world.json(&["init"])["changed"], true);
        assert_all_bite(&world);
        assert_eq!(world.json(&["init"])["changed"], false);
        assert!(
            world.read("goal-contract.md").contains("- max_turns: 200") && !world.lab_home.exists()
        );
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn the_gate_fits_the_project() {
    for (marker, signal) in [
        ("Cargo.toml", "signal test cargo test"),
        ("Addin.csproj", "signal build dotnet build"),
        ("pyproject.toml", "-m pytest"),
        ("go.mod", "signal test go test"),
        ("pom.xml", "signal test mvn"),
        ("build.gradle", "signal test gradle"),
    ] {
        let world = world!();
        world.write(marker, "");
        assert_eq!(world.json(&["init"])["notes"], json!([]));
        assert!(world.read("init.sh").contains(signal) && world.read("init.ps1").contains(signal));
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn each_ban_is_probed_and_one_that_nothing_enforces_is_dead() {
    let world = world!();
    world.lab(&["init"]).exits(0);
    crate::replace(
        &world,
        "goal-contract.md",
        "`curl | sh`",
        "`curl | sh`, `make deploy*`",
    );
    let report = selftest(&world);
    for id in [
        "h-outside-fair-game",
        "h-never-run",
        "h-never-read",
        "h-secret-read",
        "h-skip-git-hooks",
        "h-pipe-to-shell",
    ] {
        crate::assert_probe(&report, id, "MUERDE", "is blocked");
    }
    assert_eq!(report["hints"][0]["rule"], "idle-gate");
    let forgetful = "read -r call; case $call in *deploy*|*credentials*) ;; *) printf %s \"$call\" | lab guard;; esac";
    world.write(SETTINGS, hook("PreToolUse", "*", forgetful).to_string());
    let report = selftest(&world);
    crate::assert_probe(&report, "h-never-run", "NO-MUERDE", "make deploy");
    crate::assert_probe(&report, "h-never-read", "NO-MUERDE", "credentials");
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_client_that_is_too_old_is_named() {
    let mut world = world!();
    world.set(
        "PATH",
        format!("{}/bin:/usr/bin:/bin", world.project.display()),
    );
    for (version, is_old) in [("2.1.240", true), ("2.1.295", false), ("2.10.0", false)] {
        world.write(
            "bin/claude",
            format!("#!/bin/sh\necho '{version} (Claude Code)'\n"),
        );
        world.set_mode("bin/claude", 0o755);
        for command in ["init", "doctor"] {
            assert_eq!(
                world
                    .lab(&[command])
                    .exits(0)
                    .stdout
                    .contains("ignores `onFailure`"),
                is_old
            );
        }
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn the_gate_runs_the_audit() {
    let world = world!();
    world
        .lab(&["init"])
        .exits(0)
        .says("No build or test command");
    let gate = || Output::of(&mut world.command(world.project.join("init.sh")));
    gate().exits(0);
    crate::replace(
        &world,
        "feature_list.json",
        "\"status\": \"pending\"",
        "\"status\": \"done\"",
    );
    gate().exits(1).says("FAIL  audit");
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn existing_files_lose_nothing() {
    let world = world!();
    world.write("package.json", "{}");
    let mut settings = hook("PreToolUse", "Bash", "true");
    settings["permissions"] = json!({"allow": ["Bash(ls)"]});
    let kept = [
        ("AGENTS.md", "\u{feff}# Señales\r\nBe brief."),
        ("CLAUDE.md", "Be kind.\n"),
        ("goal-contract.md", "Ship it.\n\n- hands_off: `db/**`\n"),
        (
            "feature_list.json",
            r#"[{"id": "a-1", "status": "pending", "dependencies": []}]"#,
        ),
    ];
    kept.iter()
        .for_each(|(file, text)| drop(world.write(file, text)));
    world.write(SETTINGS, settings.to_string());
    world.lab(&["init"]).exits(0);
    kept.iter()
        .for_each(|(file, text)| assert!(world.read(file).starts_with(text), "{file}"));
    assert!(
        !world.read("AGENTS.md").replace("\r\n", "").contains('\n')
            && world.read("goal-contract.md").matches("hands_off").count() == 1
            && !world.read("goal-contract.md").contains("never_")
    );
    let merged: Value = serde_json::from_str(&world.read(SETTINGS)).unwrap();
    assert_eq!(
        [&merged["permissions"], &merged["hooks"]["PreToolUse"][0]],
        [
            &settings["permissions"],
            &settings["hooks"]["PreToolUse"][0]
        ]
    );
    assert_all_bite(&world);
    assert_eq!(world.json(&["init"])["changed"], false);
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_file_that_cannot_be_merged_stops_it_before_anything_is_written() {
    for (file, bytes, cause) in [
        (SETTINGS, &b"{\"a\": 1,}"[..], "not valid JSON"),
        (SETTINGS, b"{\"model\": 1}", "ignores this whole file"),
        ("AGENTS.md", b"Se\xf1ales", "not UTF-8"),
        ("goal-contract.md", b"- max_turns: many", "whole number"),
    ] {
        let world = world!();
        world.write(file, bytes);
        world.lab(&["init"]).exits(2).says(cause).says(file);
        assert_eq!(std::fs::read_dir(&world.project).unwrap().count(), 1);
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_lab_that_is_not_on_path_is_named_by_its_path() {
    let mut world = world!();
    world.set("PATH", "/usr/bin:/bin");
    world.write("package.json", "{}");
    world.lab(&["init"]).exits(0).says("not on PATH");
    assert_all_bite(&world);
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn it_names_what_the_kept_files_put_in_the_way() {
    let world = world!();
    world.write(
        "feature_list.json",
        r#"[{"description": "Log in", "passes": true}]"#,
    );
    world.write("goal-contract.md", "- fair_game: `src/**`\n");
    world.write(SETTINGS, r#"{"disableAllHooks": true}"#);
    world
        .lab(&["init"])
        .exits(0)
        .says("disableAllHooks")
        .says("keep progress.md up to date")
        .says("has no evidence");
}
