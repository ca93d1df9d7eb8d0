//! The ledger, through the real executable.

mod agents;
mod anchors;
mod branches;
mod checkpoints;
mod hooks;
mod import;
mod mcp;
mod notices;
mod overview;
mod privacy;
mod review;
mod setup;
mod team;

use std::path::{Path, PathBuf};

use lab_testkit::World;
use serde_json::Value;

/// Records a checkpoint and returns its id.
#[track_caller]
fn record(world: &World, args: &[&str]) -> String {
    world.json(&[&["checkpoint"], args].concat())["id"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// A repository whose `retry.py` allows three attempts, and the constraint that says so.
fn with_rule() -> (World, String) {
    let world = patient();
    world.write("retry.py", RETRY);
    commit(&world);
    let id = record(
        &world,
        &[
            "constraint",
            RULE,
            "--because",
            "The API bans a fourth",
            "--file",
            "retry.py:3",
        ],
    );
    (world, id)
}

const RETRY: &str = "import time\n\nATTEMPTS = 3\n\n\ndef pause(n):\n    time.sleep(2 ** n)\n";
const RULE: &str = "At most 3 attempts";

/// Records `count` constraints about another file.
fn crowd(world: &World, count: usize) {
    world.write(
        "other.py",
        (0..count)
            .map(|n| format!("n{n} = {n}\n"))
            .collect::<String>(),
    );
    let mut socket = world.socket();
    for n in 1..=count {
        let files = [format!("other.py:{n}")];
        let rule = serde_json::json!({"project": world.project, "type": "constraint", "summary": format!("Rule {n}"), "relatedFiles": files});
        socket.call("record_checkpoint", rule);
    }
}

/// A world whose hooks wait for the daemon, however busy the machine is.
fn patient() -> World {
    let mut world = lab_testkit::world!();
    world.set("LAB_HOOK_TIMEOUT", "60");
    world.set("CLAUDE_CODE_SESSIONEND_HOOKS_TIMEOUT_MS", "60000");
    world
}

/// One text field of each member of a list.
#[track_caller]
fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].as_str().unwrap())
        .collect()
}

/// A current conclusion, as `lab comprehension` shows it.
#[track_caller]
fn conclusion(world: &World, id: &str) -> Value {
    world.json(&["comprehension"])["current"]
        .as_array()
        .unwrap()
        .iter()
        .find(|found| found["id"] == id)
        .unwrap()
        .clone()
}

/// `events` or `mental_model` of the latest session.
fn view(world: &World, name: &str) -> String {
    world.read(
        world.json(&["comprehension", "status"])["sessions"][0][name]
            .as_str()
            .unwrap(),
    )
}

fn commit(world: &World) {
    world.git(&["init", "-q"]);
    world.git(&["add", "-A"]);
    world.git(&["commit", "-q", "--allow-empty", "-m", "work"]);
}

/// The files under a folder whose bytes hold `text`.
fn holding(folder: &Path, text: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let holds = |file: &Path| {
        std::fs::read(file).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    };
    entries
        .flat_map(|path| {
            if path.is_dir() {
                holding(&path, text)
            } else {
                Vec::from_iter(holds(&path).then_some(path))
            }
        })
        .collect()
}
