//! The daemon's life, protocol and storage, under faults too, and the ways in which Lab is installed.

mod crashes;
mod life;
mod machine;
mod powershell;
mod projects;
mod protocol;
mod service;
mod storage;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use lab_testkit::{World, eventually, is_alive, signal};

fn pid(world: &World) -> i32 {
    world.json(&["daemon", "status"])["pid"].as_i64().unwrap() as i32
}

fn kill_daemon(world: &World) {
    let pid = pid(world);
    signal("KILL", pid);
    eventually("the daemon dies", || !is_alive(pid));
}

#[track_caller]
fn checkpoint(world: &World, summary: &str) {
    world.lab(&["checkpoint", "decision", summary]).exits(0);
}

/// The summaries of the current checkpoints, sorted.
#[track_caller]
fn summaries(world: &World) -> Vec<String> {
    let model = world.json(&["comprehension"]);
    let current = model["current"].as_array().unwrap().iter();
    let mut summaries: Vec<String> = current
        .map(|event| event["summary"].as_str().unwrap().into())
        .collect();
    summaries.sort();
    summaries
}

/// Starts a build of task A, and returns once it runs. It ends when the project has a file named `go`.
fn held_build(world: &World, mut lab: Command) -> Child {
    world.write(
        "lab.toml",
        "[build]\ncommand = 'echo begun; until [ -e go ]; do sleep 0.05; done'\n",
    );
    let started = world
        .command(lab.get_program())
        .args(["inicio", "A"])
        .output()
        .unwrap();
    assert!(started.status.success(), "{started:?}");
    let mut build = lab
        .args(["build", "A"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut line = String::new();
    BufReader::new(build.stdout.as_mut().unwrap())
        .read_line(&mut line)
        .unwrap();
    assert_eq!(line, "begun\n");
    build
}

/// A transcript's line for a response whose only tokens are `output`.
fn response(id: u32, output: u64) -> String {
    let usage = serde_json::json!({"output_tokens": output});
    let message =
        serde_json::json!({"id": format!("msg_{id}"), "model": "claude-opus-5", "usage": usage});
    format!(
        r#"{{"type":"assistant","sessionId":"s","timestamp":"2026-03-01T10:00:00Z","message":{message}}}"#
    ) + "\n"
}
