//! `kill -9` under load. `benchmarks/soak.sh` runs this with many more rounds.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use lab_testkit::{Socket, world};
use serde_json::json;

use crate::*;

const WRITERS: usize = 16;

/// One writer's checkpoints, by summary, with the ids that were acknowledged.
#[derive(Default)]
struct Writer {
    name: usize,
    acknowledged: BTreeMap<String, String>,
}

impl Writer {
    /// Sends the first checkpoint that has no acknowledgement, which a dead daemon may yet have stored.
    fn write(&mut self, world: &World, socket: &mut Socket) -> Option<()> {
        let summary = format!("writer {} number {}", self.name, self.acknowledged.len());
        let params = json!({"project": world.project, "type": "decision", "summary": summary, "request_id": summary});
        let reply = socket.request("record_checkpoint", params).ok()?;
        let id = reply["result"]["id"]
            .as_str()
            .unwrap_or_else(|| panic!("{reply}"));
        self.acknowledged.insert(summary, id.into());
        Some(())
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn no_acknowledged_write_is_lost_or_doubled() {
    let rounds: u64 = std::env::var("LAB_SOAK_ROUNDS").map_or(4, |rounds| rounds.parse().unwrap());
    let world = world!();
    let mut writers: Vec<Writer> = (0..WRITERS)
        .map(|name| Writer {
            name,
            ..Default::default()
        })
        .collect();
    for round in 0..rounds {
        let status = world.json(&["daemon", "start"]);
        let endpoint = Path::new(status["endpoint"].as_str().unwrap());
        std::thread::scope(|scope| {
            for writer in &mut writers {
                let (world, mut socket) = (&world, Socket::connect(endpoint).unwrap());
                scope.spawn(move || while writer.write(world, &mut socket).is_some() {});
            }
            std::thread::sleep(Duration::from_millis(
                fastrand::Rng::with_seed(round).u64(5..250),
            ));
            kill_daemon(&world);
        });
        // Read-only, so that it is the next daemon that recovers the write-ahead log.
        let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY;
        let db =
            rusqlite::Connection::open_with_flags(world.lab_home.join("lab.db"), flags).unwrap();
        let health: String = db
            .query_row("PRAGMA integrity_check", [], |row| row.get(0))
            .unwrap();
        assert_eq!(health, "ok", "round {round}");
    }

    let mut socket = world.socket();
    writers
        .iter_mut()
        .for_each(|writer| writer.write(&world, &mut socket).unwrap());
    let model = world.json(&["comprehension"]);
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let current = model["current"].as_array().unwrap().iter();
    let mut stored: Vec<_> = current
        .map(|event| (text(&event["summary"]), text(&event["id"])))
        .collect();
    let mut acknowledged: Vec<_> = writers
        .into_iter()
        .flat_map(|writer| writer.acknowledged)
        .collect();
    stored.sort();
    acknowledged.sort();
    assert!(
        stored == acknowledged,
        "{} stored, {} acknowledged",
        stored.len(),
        acknowledged.len()
    );
    println!(
        "{rounds} kills, {} checkpoints acknowledged, each stored once",
        stored.len()
    );
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
fn a_selftest_that_is_cut_off_leaves_no_hook_running_and_no_sandbox() {
    let world = world!();
    let nap = format!("sleep 600.{}", std::process::id());
    let hooks = json!([{"hooks": [{"type": "command", "command": nap}]}]);
    world.write(
        ".claude/settings.json",
        json!({"hooks": {"PreToolUse": hooks}}).to_string(),
    );
    let napping = || {
        let mut lines = std::fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .flat_map(|p| std::fs::read(p.path().join("cmdline")));
        lines.any(|line| String::from_utf8_lossy(&line).replace('\0', " ").trim() == nap)
    };
    let mut selftest = world
        .lab_command(&["selftest"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the hook runs", napping);
    let scratch = world.lab_home.join("scratch");
    kill_daemon(&world);
    assert_eq!(selftest.wait().unwrap().code(), Some(2));
    eventually("the hook is gone", || !napping());
    assert!(scratch.read_dir().unwrap().count() > 0);
    world.lab(&["ping"]).exits(0);
    assert!(!scratch.exists());
}
