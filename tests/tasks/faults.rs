//! Builds that are watched, cut off or timed by a wrong clock.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use lab_testkit::{eventually, is_alive, signal};

use crate::*;

/// Starts a build that never ends, and returns it with the process id of its grandchild.
fn endless_build(world: &World) -> (Child, String) {
    world.write("build.sh", "sh -c 'echo $$; exec sleep 600' & wait");
    world.sh("inicio A").exits(0);
    let mut command = world.lab_command(&["build", "A"]);
    // A test run that a script starts with `&` ignores Ctrl-C, and would hand that down.
    #[cfg(unix)]
    // SAFETY: `signal` may be called between fork and exec.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(&mut command, || {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        });
    }
    let mut build = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut pid = String::new();
    BufReader::new(build.stdout.as_mut().unwrap())
        .read_line(&mut pid)
        .unwrap();
    assert!(is_alive(&pid));
    (build, pid)
}

const STATE: &str = "intentos/0/estado compilaciones_fallidas intentos_interrumpidos";

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn output_streams_ping_answers_and_ctrl_c_ends_the_tree() {
    let world = scripted();
    let (mut build, grandchild) = endless_build(&world);
    world.sh("ping").exits(0);
    assert_eq!(fields(&world.value("show A", 0), STATE), "en_curso 0 0");
    for command in ["build A", "run A", "fin A"] {
        world.sh(command).exits(1).says("still going");
    }
    signal("INT", build.id());
    build.wait().unwrap();
    eventually("the tree ends", || !is_alive(&grandchild));
    eventually("it is recorded", || {
        fields(&world.value("show A", 0), STATE) == "interrumpido 0 1"
    });
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_build_that_the_daemons_death_cut_off_shows_as_interrupted() {
    let world = scripted();
    let (mut build, grandchild) = endless_build(&world);
    signal("KILL", &world.value("daemon status", 0)["pid"]);
    assert_eq!(build.wait().unwrap().code(), Some(2));
    eventually("the tree ends", || !is_alive(&grandchild));
    assert_eq!(fields(&world.value("show A", 0), STATE), "interrumpido 0 1");
    world.sh("show A").says("build-1 interrupted");
    assert_eq!(world.rows("intentos.jsonl")[0]["estado"], "interrumpido");
    world.sh("run A").exits(1).says("old binary");
    world.attempt("build", "A", "", 0).exits(0);
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_timeout_is_a_failure_and_a_missing_program_is_no_attempt() {
    let world = scripted();
    world.write(
        "lab.toml",
        "[build]\ncommand = ['no-such-program']\n[run]\ncommand = 'sleep 600'\n",
    );
    world.sh("inicio A").exits(0);
    world.sh("build A").exits(2).says("no such program");
    world.write("edited.sh", "exit");
    assert_eq!(
        world.value("run A --timeout 0.2", 1)["estado"],
        "tiempo_agotado"
    );
    assert_eq!(
        fields(
            &world.value("show A", 0),
            "intentos/0/tipo intentos/1 ejecuciones_fallidas"
        ),
        "run ? 1"
    );
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_clock_that_steps_back_gives_no_negative_time_or_wrong_order() {
    let world = scripted();
    world.sh("inicio A").exits(0);
    world.attempt("build", "A", "", 1).exits(1);
    world.sh("daemon stop").exits(0);
    // What is on record now lies ahead of the clock, and the build came ten minutes into the task.
    let db = rusqlite::Connection::open(world.lab_home.join("lab.db")).unwrap();
    let ahead =
        "UPDATE task_trials SET terms = json_set(terms, '$.started', '2100-01-01T00:00:00Z');
                 UPDATE task_facts SET at = 1000 * unixepoch('2100-01-01T00:10:00Z')";
    db.execute_batch(ahead).unwrap();
    drop(db);
    world.attempt("build", "A", "", 0).exits(0);
    world.sh("run A").exits(0);
    let task = world.value("fin A", 0);
    assert_eq!(
        fields(
            &task,
            "resultado intentos/0/ok intentos/1/ok intentos/2/tipo"
        ),
        "resuelto false true run"
    );
    let attempts = task["intentos"]
        .as_array()
        .unwrap()
        .iter()
        .map(|attempt| &attempt["minuto"]);
    let minutes: Vec<f64> = attempts
        .chain([&task["tiempo_reloj"]])
        .map(|minute| minute.as_f64().unwrap())
        .collect();
    assert!(minutes[0] == 10.0 && minutes.is_sorted(), "{minutes:?}");
    assert!(task["fin"].as_str() > task["inicio"].as_str());
    assert_eq!(world.value("inicio A", 0)["ensayo"], 2);
    world.sh("fin A").exits(0);
    assert_eq!(world.value("show A", 0)["ensayo"], 2);
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn vigilar_reruns_on_save_and_spends_none_of_the_cutoff() {
    let world = scripted();
    world.write("build.sh", "exit 1");
    world.sh("inicio A --max-fallos 1").exits(0);
    let mut watch = world
        .lab_command(&["vigilar", "A"])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let state = || {
        fields(
            &world.value("show A", 0),
            "compilaciones_fallidas ejecuciones restantes/fallos",
        )
    };
    eventually("the first build", || state() == "1 0 1");
    world.write("build.sh", "");
    eventually("the run after the save", || state() == "1 1 1");
    assert_eq!(world.value("fin A", 0)["resultado"], "resuelto");
    world.write("build.sh", "# saved again");
    assert!(watch.wait().unwrap().success());
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn raw_output_and_credentials_are_not_stored() {
    let mut world = scripted();
    let key = format!("sk-ant-api03-{}", "x7".repeat(20));
    world.set("SOME_KEY", "from-the-environment");
    world.write(
        "lab.toml",
        format!("[build]\ncommand = ['sh', 'build.sh', '{key}']\n"),
    );
    world.write(
        "build.sh",
        "echo raw-output $SOME_KEY; echo \"a.cs(1,1): error CS1029: $1 $SOME_KEY\"; exit 1",
    );
    world.sh("inicio A").exits(0);
    world
        .sh("build A")
        .exits(1)
        .says("raw-output from-the-environment")
        .says(&key);
    world.sh(&format!("intervencion A gave+{key}")).exits(0);
    world.sh("daemon stop").exits(0);
    let stored = String::from_utf8_lossy(&std::fs::read(world.lab_home.join("lab.db")).unwrap())
        .into_owned()
        + &world.read("pruebas/metricas/intentos.jsonl");
    assert!(stored.contains("CS1029"));
    for secret in [&key, "raw-output", "from-the-environment"] {
        assert!(!stored.contains(secret), "{secret}");
    }
}
