//! `lab usage`, `lab doctor` and the tokens of tasks, through the real executable.

mod agents;
mod counting;
mod explain;
mod export;
mod reports;
mod spans;

use std::io::Write;
use std::path::{Path, PathBuf};

use lab_testkit::World;
use serde_json::{Value, json};

const FIELDS: [&str; 5] = ["input", "cache_write", "cache_read", "output", "responses"];

/// A response of session `s` whose only tokens are `output`.
fn response(id: &str, timestamp: &str, output: u64) -> Value {
    json!({
        "type": "assistant", "sessionId": "s", "cwd": "/home/dev/shop", "timestamp": timestamp,
        "message": {"id": format!("msg_{id}"), "model": "claude-opus-5", "usage": {"output_tokens": output}},
    })
}

fn line(id: &str, output: u64) -> String {
    format!("{}\n", response(id, "2026-03-01T10:00:00Z", output))
}

fn transcript(world: &World, session: &str) -> PathBuf {
    world
        .config
        .join(format!("projects/-home-dev-shop/{session}.jsonl"))
}

fn append(path: &Path, text: impl AsRef<[u8]>) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)
        .unwrap()
        .write_all(text.as_ref())
        .unwrap();
}

#[track_caller]
fn output(world: &World) -> u64 {
    world.json(&["usage"])["totals"]["output"].as_u64().unwrap()
}

/// The key and the output tokens of each row.
#[track_caller]
fn rows(world: &World, args: &[&str]) -> String {
    let report = world.json(&[&["usage"], args].concat());
    let rows = report["rows"].as_array().unwrap().iter();
    rows.map(|row| format!("{}={}", row["key"].as_str().unwrap(), row["output"]))
        .collect::<Vec<_>>()
        .join(", ")
}
