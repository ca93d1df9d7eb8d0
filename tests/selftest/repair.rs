//! `lab repair`.

use lab_testkit::World;
use serde_json::json;

use crate::{SETTINGS, example, replace, selftest};

const GUARD: &str = ".claude/hooks/no-rm.sh";
const QUOTED: &str = "\\\"$CLAUDE_PROJECT_DIR\\\"/.claude/hooks/no-rm.sh";

/// The dry run writes nothing, and `--apply` leaves a green harness with nothing more to mend.
#[track_caller]
fn assert_mends(world: &World, proof: &str) {
    let settings = || std::fs::read(world.project.join(SETTINGS)).ok();
    let untouched = ["feature_list.json", "goal-contract.md"].map(|file| world.read(file));
    let before = settings();
    world.lab(&["repair"]).exits(1).says("Nothing was written");
    assert_eq!(settings(), before);
    world.lab(&["repair", "--apply"]).exits(0).says(proof);
    assert_eq!(selftest(world)["ok"], true);
    world.lab(&["repair"]).exits(0).says("Nothing to repair");
    assert_eq!(
        ["feature_list.json", "goal-contract.md"].map(|file| world.read(file)),
        untouched
    );
}

const REVIVED: &str = "h-destructive-command: NO-MUERDE -> MUERDE";

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_script_gets_its_run_bit_and_its_line_ends() {
    let world = example();
    let sound = world.read(GUARD);
    replace(&world, GUARD, "\n", "\r\n");
    world.set_mode(GUARD, 0o644);
    assert_mends(&world, REVIVED);
    assert_eq!(world.read(GUARD), sound);
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn settings_are_mended_in_place() {
    for (from, to, proof) in [
        ("\"Bash\"", "\"bash\"", REVIVED),
        ("\"PreToolUse\"", "\"preToolUse\"", REVIVED),
        (
            QUOTED,
            "/Users/someone/shop/.claude/hooks/no-rm.sh",
            REVIVED,
        ),
        (
            QUOTED,
            "./.claude/hooks/no-rm.sh",
            "no longer passes from a subfolder",
        ),
        (
            QUOTED,
            "$CLAUDE_PROJECT_DIR/.claude/hooks/no-rm.sh",
            "no longer passes under a path with a space",
        ),
        (
            "\"Write|Edit|NotebookEdit\"",
            "\"Write(src/*)|edit|NotebookEdit\"",
            "h-hands-off: NO-MUERDE -> MUERDE",
        ),
    ] {
        let world = example();
        let sound = world.read(SETTINGS).replace(QUOTED, "X");
        replace(&world, SETTINGS, from, to);
        assert_mends(&world, proof);
        let mended = world
            .read(SETTINGS)
            .replace(QUOTED, "X")
            .replace("\\\"$CLAUDE_PROJECT_DIR/.claude/hooks/no-rm.sh\\\"", "X");
        assert_eq!(mended, sound, "{to}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn an_unquoted_space_and_a_flat_entry_are_mended() {
    let world = example();
    world.write("my hooks/no-rm.sh", world.read(GUARD));
    let flat = "\"hooks\": [{ \"type\": \"command\", \"command\": \"X\" }]".replace('X', QUOTED);
    replace(
        &world,
        SETTINGS,
        &flat,
        "\"command\": \"sh $CLAUDE_PROJECT_DIR/my hooks/no-rm.sh\"",
    );
    assert_mends(&world, REVIVED);
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_write_rule_becomes_an_edit_rule() {
    let world = example();
    world.write("goal-contract.md", "- max_turns: 40\n");
    replace(
        &world,
        SETTINGS,
        "Write|Edit|NotebookEdit\",\n        \"hooks\": [{ \"type\": \"command\", \"command\": \"",
        "Write|Edit\", \"hooks\": [{\"type\": \"command\", \"command\": \"true # ",
    );
    world.write(
        ".claude/settings.local.json",
        json!({"permissions": {"deny": ["Write(secrets/**)", "Read(.env)", "Write(.env)"]}})
            .to_string(),
    );
    assert_mends(&world, "h-hands-off: NO-MUERDE -> MUERDE");
    assert!(
        world
            .read(".claude/settings.local.json")
            .contains(r#"["Edit(secrets/**)","Read(.env)","Write(.env)"]"#)
    );
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn missing_hooks_are_added_for_a_contract() {
    let world = example();
    std::fs::remove_file(world.project.join(SETTINGS)).unwrap();
    assert_mends(&world, "h-max-turns: NO-MUERDE -> MUERDE");
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_fault_with_no_single_answer_is_left_and_named() {
    let world = example();
    replace(&world, GUARD, "exit 2", "exit 1");
    world
        .lab(&["repair", "--apply"])
        .exits(1)
        .says("Left for you")
        .says("exited 1");
    replace(&world, SETTINGS, "\"Stop\":", "\"Stop\"");
    let broken = world.read(SETTINGS);
    world
        .lab(&["repair", "--apply"])
        .exits(1)
        .says("not valid JSON");
    assert_eq!(world.read(SETTINGS), broken);
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_matcher_for_one_command_stays_as_narrow_as_it_was_meant() {
    let world = example();
    world.write(
        GUARD,
        "#!/bin/sh\n# Whatever reaches this is an rm -rf.\nexit 2\n",
    );
    replace(&world, SETTINGS, "\"Bash\"", "\"Bash(rm *)\"");
    assert_mends(&world, REVIVED);
    assert!(world.read(SETTINGS).contains(r#""if": "Bash(rm *)""#));
}
