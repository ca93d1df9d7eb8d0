//! Starting, finding, replacing and stopping the daemon.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use lab_testkit::{Output, world};

use crate::*;

fn endpoint(world: &World) -> PathBuf {
    world.json(&["daemon", "status"])["endpoint"]
        .as_str()
        .unwrap()
        .into()
}

/// This executable with another version number of the same length.
fn release(world: &World, digit: &str) -> PathBuf {
    let own = env!("CARGO_PKG_VERSION");
    let other = own.replace(|c: char| c.is_ascii_digit(), digit);
    let exe = world.root.join(format!("lab-{other}"));
    let script = format!(
        r#"LC_ALL=C sed 's/{}/{other}/g' "$0" > "$1" && chmod +x "$1""#,
        own.replace('.', r"\.")
    );
    Output::of(
        world
            .command("sh")
            .args(["-c", &script])
            .args([&world.exe, &exe]),
    )
    .exits(0);
    exe
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn it_starts_on_first_use_and_stops_when_told() {
    let world = world!();
    world
        .lab(&["daemon", "status"])
        .exits(1)
        .says("No daemon runs");
    assert!(!world.lab_home.exists(), "asking creates nothing");
    assert_eq!(world.json(&["eco", "año ñ 中"]), "año ñ 中");
    let (first, socket) = (pid(&world), endpoint(&world));
    assert_eq!(world.json(&["daemon", "start"])["pid"], first);
    world.lab(&["daemon", "run"]).exits(2).says("already runs");
    assert_eq!(world.json(&["daemon", "stop"])["pid"], first);
    eventually("it exits", || !is_alive(first));
    assert!(!socket.exists());
    assert_eq!(world.json(&["daemon", "stop"])["stopped"], false);
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn in_the_foreground_it_says_when_it_listens_and_ends_cleanly_on_a_signal() {
    let world = world!();
    let mut daemon = world
        .lab_command(&["daemon", "run", "--json"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut line = String::new();
    BufReader::new(daemon.stdout.as_mut().unwrap())
        .read_line(&mut line)
        .unwrap();
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&line).unwrap()["pid"],
        daemon.id()
    );
    checkpoint(&world, "kept");
    Output::of(
        world
            .command("sh")
            .args(["-c", &format!("kill {}", daemon.id())]),
    )
    .exits(0);
    assert!(daemon.wait().unwrap().success());
    assert_eq!(
        world
            .lab_home
            .join("lab.db-wal")
            .metadata()
            .map_or(0, |log| log.len()),
        0
    );
    assert_eq!(summaries(&world), ["kept"]);
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn fifty_clients_at_once_start_one_daemon() {
    let world = world!();
    let start = |_| {
        world
            .lab_command(&["rpc", "daemon.status"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let clients: Vec<Child> = (0..50).map(start).collect();
    let replies: Vec<Output> = clients
        .into_iter()
        .map(|client| client.wait_with_output().unwrap().into())
        .collect();
    let daemon = pid(&world);
    replies
        .into_iter()
        .for_each(|reply| assert_eq!(reply.exits(0).json()["pid"], daemon));
    assert_eq!(
        world
            .read(world.lab_home.join("log/daemon.log"))
            .matches("ready")
            .count(),
        1
    );
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn a_stale_socket_or_a_deleted_folder_is_put_right() {
    let world = world!();
    checkpoint(&world, "kept");
    let socket = endpoint(&world);
    kill_daemon(&world);
    assert!(socket.exists());
    assert_eq!(summaries(&world), ["kept"]);

    let daemon = pid(&world);
    fs::remove_dir_all(socket.parent().unwrap()).unwrap();
    assert_eq!(summaries(&world), ["kept"]);
    assert_eq!(pid(&world), daemon);
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn a_write_after_the_home_was_deleted_goes_to_a_new_database() {
    // A long path puts the socket outside the home, where it outlives the deletion.
    for name in ["short".to_owned(), "long ñ ".repeat(20)] {
        let mut world = world!();
        let home = world.root.join(name);
        world.set("LAB_HOME", &home);
        checkpoint(&world, "old");
        let daemon = pid(&world);
        eventually("the home is deleted", || fs::remove_dir_all(&home).is_ok());
        checkpoint(&world, "new");
        eventually("the old daemon exits", || !is_alive(daemon));
        assert_eq!(summaries(&world), ["new"]);
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn lab_home_alone_finds_the_daemon_however_it_is_spelt() {
    let mut world = world!();
    let long = world.root.join("a long name ñ/".repeat(12));
    world.set("LAB_HOME", &long);
    world.lab(&["ping"]).exits(0);
    let daemon = pid(&world);
    world.link("../link", &long);
    let mut other = world.lab_command(&["daemon", "status", "--json"]);
    other
        .env("LAB_HOME", "../link")
        .env("HOME", "/nowhere")
        .env("TMPDIR", "/nowhere");
    assert_eq!(Output::of(&mut other).exits(0).json()["pid"], daemon);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
fn it_keeps_no_folder_pipe_or_secret_of_its_first_caller() {
    let world = world!();
    let mut first = world.command("sh");
    Output::of(
        first
            .args(["-c", "lab ping 7>held.txt"])
            .env("API_TOKEN", "first-callers-secret"),
    )
    .exits(0);
    let process = PathBuf::from(format!("/proc/{}", pid(&world)));
    assert_eq!(process.join("cwd").read_link().unwrap(), Path::new("/"));
    assert!(
        !world
            .read(process.join("environ"))
            .contains("first-callers-secret")
    );
    for open in fs::read_dir(process.join("fd"))
        .unwrap()
        .flat_map(|entry| entry.unwrap().path().read_link())
    {
        assert!(
            !open.starts_with(&world.project) && !open.to_string_lossy().starts_with("pipe:"),
            "{open:?}"
        );
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn a_newer_client_waits_for_running_work_and_then_replaces_the_daemon() {
    let world = world!();
    let old = release(&world, "0");
    let mut build = held_build(&world, world.command(&old));
    let first = pid(&world);
    let mut newer = world
        .lab_command(&["ping"])
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut said = String::new();
    BufReader::new(newer.stderr.as_mut().unwrap())
        .read_line(&mut said)
        .unwrap();
    assert!(said.starts_with("Replacing the daemon"), "{said}");
    assert_eq!(pid(&world), first);
    world.write("go", "");
    assert!(build.wait().unwrap().success() && newer.wait().unwrap().success());

    let status = Output::of(world.command(&old).args(["rpc", "daemon.status"]))
        .exits(0)
        .json();
    assert_eq!(
        status["version"],
        env!("CARGO_PKG_VERSION"),
        "an older client replaces nothing"
    );
    assert_eq!(world.json(&["show", "A"])["compilaciones"], 1);
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn writers_lose_nothing_and_see_no_error_while_the_daemon_comes_and_goes() {
    let world = world!();
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let write = |writer| (0..15).for_each(|n| checkpoint(&world, &format!("{writer} {n}")));
        let writers: Vec<_> = (0..4)
            .map(|writer| scope.spawn(move || write(writer)))
            .collect();
        scope.spawn(|| {
            while !done.load(SeqCst) {
                world.lab(&["daemon", "stop", "--when-idle"]).exits(0);
            }
        });
        let failed = writers
            .into_iter()
            .filter_map(|writer| writer.join().err())
            .count();
        done.store(true, SeqCst);
        assert_eq!(failed, 0);
    });
    assert_eq!(summaries(&world).len(), 60);
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn stop_interrupts_a_build() {
    let world = world!();
    let mut build = held_build(&world, world.lab_command(&[]));
    world.lab(&["daemon", "stop"]).exits(0);
    assert!(!build.wait().unwrap().success());
    assert_eq!(
        world.json(&["show", "A"])["intentos"][0]["estado"],
        "interrumpido"
    );
}
