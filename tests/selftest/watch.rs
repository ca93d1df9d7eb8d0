//! `lab watch` and `lab status`.

use lab_testkit::{World, eventually};
use serde_json::{Value, json};

use crate::{SETTINGS, example, replace};

const GUARD: &str = ".claude/hooks/no-rm.sh";

/// What the daemon has found by itself: this asks for no rerun.
fn known(world: &World) -> Value {
    world.json(&["rpc", "selftest.status", r#"{"cached": true}"#])["harnesses"][0].take()
}

fn runs(world: &World) -> usize {
    known(world)["history"].as_array().unwrap().len()
}

fn save_by_rename(world: &World, file: &str, text: String) {
    std::fs::rename(
        world.write(format!("{file}.tmp"), text),
        world.project.join(file),
    )
    .unwrap();
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "assumes Linux's file events")]
fn a_brake_that_dies_is_noticed_dated_and_blamed_across_a_restart() {
    let world = example();
    world.lab(&["status"]).exits(0).says("not tested yet");
    world.lab(&["watch"]).exits(0).says("17 brakes bit");
    let sound = world.read(GUARD);
    save_by_rename(&world, GUARD, sound.replace("exit 2", "exit 1"));
    eventually("the rerun", || runs(&world) == 2);
    world.lab(&["daemon", "stop"]).exits(0);
    replace(&world, "progress.md", "done", "finished");
    eventually("the rerun after a restart", || runs(&world) == 3);
    world
        .lab(&["status"])
        .exits(1)
        .says("h-destructive-command is dead since")
        .says(&format!("after a change to {GUARD}"));

    save_by_rename(&world, GUARD, sound);
    eventually("the recovery", || known(&world)["ok"] == true);
    world.write("src/tally.sh", "not part of the harness");
    world.lab(&["status"]).exits(0);
    assert_eq!(runs(&world), 4);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "assumes Linux's file events")]
fn status_is_right_without_waiting_for_an_event() {
    let world = example();
    world.lab(&["watch"]).exits(0);
    std::fs::remove_file(world.project.join(SETTINGS)).unwrap();
    let status = world.lab(&["status", "--json"]).exits(1).json();
    let dead = status["harnesses"][0]["dead"].as_array().unwrap();
    assert!(
        dead.len() == 9 && dead.iter().all(|death| death["after"] == json!([SETTINGS])),
        "{status:#}"
    );
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "assumes Linux's file events")]
fn a_folder_that_is_not_registered_is_never_rerun() {
    let world = example();
    world.lab(&["watch"]).exits(0);
    world.lab(&["watch", "--remove"]).exits(0);
    world
        .lab(&["watch", "--remove"])
        .exits(1)
        .says("not watched");
    replace(&world, GUARD, "exit 2", "exit 1");
    let status = world.lab(&["status", "src", "--json"]).exits(1).json();
    assert_eq!(status["harnesses"][0]["untested"], json!([GUARD]));
    assert_eq!(
        status["harnesses"][0]["history"].as_array().unwrap().len(),
        1
    );
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "assumes Linux's file events")]
fn a_script_that_is_removed_is_blamed_and_its_return_is_noticed() {
    let world = example();
    let sound = world.read(GUARD);
    world.write("tools/no-rm.sh", &sound);
    replace(&world, SETTINGS, GUARD, "tools/no-rm.sh");
    world.lab(&["watch"]).exits(0);
    std::fs::remove_file(world.project.join("tools/no-rm.sh")).unwrap();
    world
        .lab(&["status"])
        .exits(1)
        .says("after a change to tools/no-rm.sh");
    save_by_rename(&world, "tools/no-rm.sh", sound);
    eventually("the recovery", || known(&world)["ok"] == true);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "assumes Linux's file events")]
fn a_rerun_gets_the_variables_that_the_first_run_got() {
    let mut world = example();
    world.set("DOTNET_ROOT", "/opt/dotnet");
    replace(
        &world,
        GUARD,
        "#!/bin/sh\n",
        "#!/bin/sh\n[ \"$DOTNET_ROOT\" = /opt/dotnet ] || exit 0\n",
    );
    world.lab(&["watch"]).exits(0).says("17 brakes bit");
    world.lab(&["daemon", "stop"]).exits(0);
    world.env.remove("DOTNET_ROOT");
    replace(&world, "progress.md", "done", "finished");
    world.lab(&["status"]).exits(0).says("17 brakes bit");
}
