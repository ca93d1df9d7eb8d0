//! `lab status`, and the names that people guess.

use lab_testkit::world;
use serde_json::json;

use crate::*;

#[test]
fn a_project_that_lab_has_never_seen_is_shown_the_way_in() {
    let world = world!();
    world
        .lab(&["status"])
        .exits(0)
        .says("next: lab selftest")
        .says("next: lab setup")
        .says("next: lab start")
        .says("next: lab usage");
    let status = world.json(&["status"]);
    assert_eq!(
        [
            &status["ok"],
            &status["harnesses"],
            &status["project"]["errors"]
        ],
        [&json!(true), &json!([]), &json!([])]
    );
    assert_eq!(world.project.read_dir().unwrap().count(), 0);
}

#[test]
fn what_is_stale_open_and_spent_shows_with_its_command_and_leaves_the_exit_code_alone() {
    let (world, id) = with_rule();
    world.write("retry.py", RETRY.replace('3', "5"));
    world.lab(&["start", "T"]).exits(0);
    let response = |name: &str, cwd: &Path| {
        let message =
            json!({"id": name, "model": "claude-opus-5", "usage": {"output_tokens": 100_000}});
        // With no time of its own, it has its file's.
        json!({"type": "assistant", "cwd": cwd, "message": message}).to_string()
    };
    world.write(
        world.config.join("projects/p/s.jsonl"),
        format!(
            "{}\n{}\n",
            response("msg_1", &world.project),
            response("msg_2", Path::new("/elsewhere"))
        ),
    );
    world
        .lab(&["status"])
        .exits(0)
        .says("1 checkpoint, 1 stale")
        .says("next: lab stale")
        .says("T open")
        .says("$2.50 for 1 response");
    assert_eq!(
        world.json(&["stale"])["stale"],
        world.json(&["ledger"])["current"]
    );
    world
        .lab(&["confirm", &id, "--because", "Five now"])
        .exits(0);
    world
        .lab(&["stale"])
        .exits(0)
        .says("No checkpoint is stale");
    world.lab(&["brief"]).exits(0).says(RULE);

    world.write(world.lab_home.join("prices.toml"), "not toml");
    world
        .lab(&["status"])
        .exits(0)
        .says("none stale")
        .says("prices.toml");
}

#[test]
#[cfg(unix)]
fn setup_with_no_name_takes_the_agents_that_are_installed() {
    let mut world = world!();
    let programs = world.home.join("bin");
    world.set_mode(world.write(programs.join("codex"), ""), 0o755);
    world.set("PATH", programs);
    std::fs::create_dir_all(&world.config).unwrap();
    let said = world
        .lab(&["setup"])
        .exits(0)
        .says("\"mcp__plugin_lab_lab__why\"")
        .stdout;
    assert_eq!(
        (said.matches("mcp__").count(), said.contains("selftest")),
        (7, false),
        "{said}"
    );
    let removed = world.json(&["setup", "--remove"]);
    let agents: Vec<_> = removed["agents"]
        .as_array()
        .unwrap()
        .iter()
        .map(|done| json!([done["agent"], done["changed"]]))
        .collect();
    assert_eq!(agents, [json!(["claude", true]), json!(["codex", true])]);

    // One that fails does not keep the others from it.
    world.write(world.config.join("skills/lab/SKILL.md"), "mine");
    world
        .lab(&["setup"])
        .exits(1)
        .says("did not put there")
        .says("Lab is set up for Codex");
}

#[test]
fn a_guessed_word_is_pointed_to_what_it_means() {
    let world = world!();
    world.lab(&["cost"]).exits(2).says("'usage'");
    world.lab(&["fix"]).exits(2).says("'repair'");
    assert!(
        !world
            .lab(&["bench", "test"])
            .exits(2)
            .stderr
            .contains("selftest")
    );
}
