//! A machine that works against Lab: no room, no watches, a wrong clock, other users.

use lab_testkit::{Output, Socket, tool, world};

use crate::*;

const NOBODY: &str = "65534";

/// Runs a script with mounts and limits of its own.
fn in_namespace(world: &World, script: &str) -> Output {
    let script = format!("set -e; trap 'lab daemon stop >/dev/null' EXIT\n{script}");
    Output::of(
        world
            .command("unshare")
            .args(["--map-root-user", "--mount", "sh", "-c", &script]),
    )
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_refuses_writes_clearly_and_keeps_what_was_acknowledged() {
    let script = r#"
        mkdir "$LAB_HOME"; mount -t tmpfs -o size=4m small "$LAB_HOME"
        fill() { cat /dev/zero >>"$LAB_HOME/filler" 2>/dev/null || true; }
        fill
        lab ping 2>cannot-start.txt && exit 1
        rm "$LAB_HOME/filler"
        lab checkpoint goal before >/dev/null
        fill
        for n in $(seq 200); do lab checkpoint goal "number $n" >/dev/null 2>cannot-write.txt || break; done
        echo "$n" >refused.txt
        rm "$LAB_HOME/filler"
        lab checkpoint goal after >/dev/null
        lab daemon stop >/dev/null
        lab comprehension --json"#;
    let world = world!();
    let model = in_namespace(&world, script).exits(0).json();
    for file in ["cannot-start.txt", "cannot-write.txt"] {
        assert!(
            world.read(file).contains("disk"),
            "{file}: {}",
            world.read(file)
        );
    }
    let refused: usize = world.read("refused.txt").trim().parse().unwrap();
    assert_eq!(model["current"].as_array().unwrap().len(), refused - 1 + 2);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_read_only_home_names_the_way_out_and_spares_what_needs_no_daemon() {
    let mut world = world!();
    world.env.remove("LAB_HOME");
    world.copy("examples/harness", ".");
    let script = r#"
        mount -t tmpfs -o ro read-only "$HOME"
        lab audit; lab selftest --no-daemon
        lab ping || echo "ping: $?""#;
    in_namespace(&world, script)
        .exits(0)
        .says("Read-only file system")
        .says("set LAB_HOME")
        .says("ping: 2");
}

#[test]
#[ignore = "needs user namespaces"]
fn answers_are_right_with_no_watch_to_be_had() {
    for limit in ["max_inotify_watches", "max_inotify_instances"] {
        let world = world!();
        world.copy("examples/harness", ".");
        let transcript = world.write(world.config.join("projects/shop/s.jsonl"), response(1, 5));
        world.write("../second.jsonl", response(2, 7));
        let script = format!(
            "echo 0 >/proc/sys/user/{limit}
            lab usage >/dev/null; lab watch >/dev/null
            cat ../second.jsonl >>{}; rm .claude/settings.json
            lab status >../status.txt && exit 1
            lab usage --json",
            transcript.display()
        );
        assert_eq!(
            in_namespace(&world, &script).exits(0).json()["totals"]["output"],
            12
        );
        assert!(
            world.read("../status.txt").contains("h-hands-off"),
            "{}",
            world.read("../status.txt")
        );
        assert!(
            world
                .read(world.lab_home.join("log/daemon.log"))
                .contains("cannot watch")
        );
    }
}

#[test]
#[ignore = "needs libfaketime"]
fn a_clock_that_steps_back_changes_no_order_and_no_result() {
    let world = world!();
    let offset = world.write("../offset", "+0");
    let mut daemon = world.lab_command(&["daemon", "run"]);
    daemon
        .env("LD_PRELOAD", tool("LAB_TEST_FAKETIME"))
        .env("FAKETIME_TIMESTAMP_FILE", &offset);
    daemon
        .env("FAKETIME_NO_CACHE", "1")
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
        .stderr(Stdio::null());
    let mut daemon = daemon.spawn().unwrap();
    eventually("it listens", || world.lab(&["daemon", "status"]).code == 0);
    world.write(
        "lab.toml",
        "[build]\ncommand = 'test -e mended'\n[run]\ncommand = 'true'\n",
    );
    world.lab(&["inicio", "A"]).exits(0);
    world.lab(&["build", "A"]).exits(1);
    let first = world.json(&["checkpoint", "decision", "before the step"]);

    world.write("../offset.new", "-400d");
    std::fs::rename(world.root.join("offset.new"), offset).unwrap();
    world.write("mended", "");
    world.json(&[
        "checkpoint",
        "decision",
        "after the step",
        "--supersedes",
        first["id"].as_str().unwrap(),
    ]);
    ["build", "run"]
        .iter()
        .for_each(|step| drop(world.json(&[step, "A"])));
    let (task, model) = (world.json(&["fin", "A"]), world.json(&["comprehension"]));
    assert!(
        model["current"][0]["timestamp"].as_str() < model["history"][0]["timestamp"].as_str(),
        "no step"
    );
    assert_eq!(summaries(&world), ["after the step"]);
    assert_eq!(task["resultado"], "resuelto");
    assert!(
        (0.0..60.0).contains(&task["tiempo_reloj"].as_f64().unwrap()),
        "{task}"
    );
    world.lab(&["daemon", "stop"]).exits(0);
    assert!(daemon.wait().unwrap().success());
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "assumes Linux's file modes")]
fn nothing_in_the_home_is_open_to_others_whatever_the_umask() {
    let world = world!();
    world.copy("examples/harness", ".");
    let script = "umask 0; mkdir $LAB_HOME; lab checkpoint goal private && lab watch && lab usage && lab backup ../b.db";
    Output::of(world.command("sh").args(["-c", script])).exits(0);
    let entries = world
        .lab_home
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    for path in entries.chain([world.root.join("b.db")]) {
        assert_eq!(world.mode(&path) & 0o077, 0, "{path:?}");
    }
}

#[test]
#[ignore = "needs root"]
fn another_user_is_refused_even_if_the_socket_is_opened_to_all() {
    let world = world!();
    let endpoint = std::path::PathBuf::from(
        world.json(&["daemon", "start"])["endpoint"]
            .as_str()
            .unwrap(),
    );
    let connect = "import os, socket, sys; os.setgroups([]); os.setuid(int(sys.argv[2]))
s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); print('connected')
s.sendall(b'{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\\n'); print(s.recv(99))";
    let ping_as = |user| {
        Output::of(
            world
                .command("/usr/bin/python3")
                .args(["-c", connect])
                .arg(&endpoint)
                .arg(user),
        )
    };
    let open = |path: &std::path::Path| world.set_mode(path, 0o777);
    open(&world.root);
    ping_as("0").says("pong");
    ping_as(NOBODY).says("Permission denied");
    endpoint.ancestors().take(3).for_each(open);
    assert!(!ping_as(NOBODY).says("connected").stdout.contains("pong"));
    assert_eq!(
        Socket::connect(&endpoint)
            .unwrap()
            .call("ping", serde_json::json!({})),
        "pong"
    );
}

#[test]
#[cfg(unix)]
fn connections_leave_the_daemon_some_descriptors() {
    let world = lab_testkit::world!();
    lab_testkit::Output::of(world.command("sh").args(["-c", "ulimit -n 64; lab ping"])).exits(0);
    let endpoint = world.json(&["daemon", "status"])["endpoint"].take();
    let connect = |_| lab_testkit::Socket::connect(endpoint.as_str().unwrap().as_ref()).unwrap();
    let mut sockets: Vec<_> = (0..40).map(connect).collect();
    let refusal = sockets[39].receive().unwrap();
    assert_eq!(
        refusal["error"]["message"],
        "the daemon already has 32 connections"
    );
}
