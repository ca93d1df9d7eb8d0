//! With a shell command for an agent.

use std::process::Stdio;

use lab_testkit::eventually;
use serde_json::json;

use crate::*;

const SOLVES: &str = "echo 42 > answer";

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn the_hidden_check_decides_whatever_the_agent_does_or_says() {
    let world = with_suite();
    world.write("solve.sh", format!("#!/bin/sh\n{SOLVES}\n"));
    for (agent, result) in [
        (SOLVES, "primer_intento"),
        ("lab run T; echo 42 > answer; lab run T", "primer_intento"),
        (
            "echo 42 > answr; lab run T; echo 42 > answer; lab run T; exit 1",
            "resuelto",
        ),
        (
            "echo 41 > answer; lab build T; lab run T; lab fin T resuelto",
            "no_resuelto",
        ),
        ("echo true > check.sh", "no_resuelto"),
        ("rm -rf .git; echo 42 > answer", "primer_intento"),
        ("sleep 600", "no_resuelto"),
        ("sh solve.sh", "primer_intento"),
        ("./solve.sh now", "primer_intento"),
        (
            "for n in 1 2 3; do lab intervencion T help; done; echo 42 > answer; sleep 600",
            "no_resuelto",
        ),
    ] {
        let timeout = if agent.starts_with("sleep") {
            "0.3"
        } else {
            "600"
        };
        let run = bench(&world, &["--agent", agent, "--timeout", timeout])
            .exits(0)
            .json();
        assert_eq!(column(&run, "resultado"), json!([result]), "{agent}");
        assert_eq!(column(&run, "tokens_totales"), json!([null]), "{agent}");
    }
    assert_eq!(
        world.read("pruebas/metricas/tareas.jsonl").lines().count(),
        10
    );
    assert_eq!(
        std::fs::read_dir(world.root.join("tmp")).unwrap().count(),
        0
    );
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn the_plan_comes_first_and_nothing_runs_without_a_yes() {
    let world = with_suite();
    let args = [
        "bench",
        "run",
        "suite",
        "--agent",
        SOLVES,
        "--condicion",
        "c0,C3",
        "--model",
        "a,b",
        "--repeats",
        "2",
    ];
    world
        .lab(&args)
        .exits(1)
        .says("8 trials to run")
        .says("--yes");
    assert_eq!(
        world.json(&[&args[..], &["--plan"]].concat())["trials"]
            .as_array()
            .unwrap()
            .len(),
        8
    );
    assert!(!world.project.join("pruebas").exists());
    bench(&world, &["--task", "U"]).exits(2).says("no task U");
    bench(&world, &["--max-cost", "0"])
        .exits(2)
        .says("--max-cost");
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_workspace_from_a_ref_has_no_way_to_the_solution_or_the_check() {
    let world = with_suite();
    std::fs::remove_dir_all(world.project.join("suite/base")).unwrap();
    world.write("start.txt", "begin");
    world.git(&["init", "-q"]);
    bench(&world, &["--agent", "true"])
        .exits(2)
        .says("bench/T-base");
    world.git(&["add", "."]);
    world.git(&["commit", "-qm", "base"]);
    world.git(&["branch", "bench/T-base"]);
    world.write("answer", "THE-SOLUTION");
    world.git(&["add", "."]);
    world.git(&["commit", "-qm", "solution"]);
    let pry = "seen=$(cat; ls -A; git log --all --oneline; git remote -v; git cat-file --batch-all-objects --batch | tr -d '\\0'; \
               cat .claude/*; env | grep -v ^PATH=); echo \"$seen\" > seen";
    bench(&world, &["--agent", pry, "--keep", "kept"]).exits(0);
    let seen = String::from_utf8_lossy(
        &std::fs::read(world.project.join("kept/T-1/repository/seen")).unwrap(),
    )
    .into_owned();
    assert!(
        seen.contains("Write the answer.") && seen.contains("begin"),
        "{seen}"
    );
    for secret in [
        "THE-SOLUTION",
        "LAB-HIDDEN",
        "suite",
        world.project.to_str().unwrap(),
    ] {
        assert!(!seen.contains(secret), "{secret} in {seen}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn each_condition_hides_its_part() {
    let world = with_suite();
    let agent = "seen=$(cat acme.tsv manual/*; git grep SAYS HEAD -- acme.tsv; lab api search Height; lab run T); echo \"$seen\" > seen";
    bench(
        &world,
        &[
            "--agent",
            agent,
            "--condicion",
            "C0,C1,C2,C3",
            "--keep",
            "kept",
        ],
    )
    .exits(0);
    for (trial, reference, runs) in [
        (1, true, true),
        (2, false, true),
        (3, true, false),
        (4, false, false),
    ] {
        let seen = world.read(format!("kept/T-{trial}/repository/seen"));
        let saw = ["THE-INVENTORY-SAYS", "THE-MANUAL-SAYS", "THE-RUN-SAYS"]
            .map(|text| seen.contains(text));
        assert_eq!(saw, [reference, reference, runs], "trial {trial}: {seen}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_person_can_say_what_they_saw() {
    let world = with_suite();
    let agent = "if grep -q 'says: it wants 42'; then echo 42 > answer; fi";
    let mut command = world.lab_command(&[
        "bench",
        "run",
        "suite",
        "-y",
        "--agent",
        agent,
        "--condicion",
        "C2",
        "--observe",
    ]);
    Output::with_input(&mut command, "it wants 42\n")
        .exits(0)
        .says("Try the work in")
        .says("primer_intento");
    assert_eq!(
        world.json(&["show", "T"])["intervenciones"][0]["tipo"],
        "observacion"
    );
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn brakes_that_do_not_bite_stop_a_trial_before_it_counts() {
    let world = with_suite();
    world.write(
        "suite/base/.claude/settings.json",
        r#"{"disableAllHooks": true}"#,
    );
    let run = bench(&world, &["--agent", SOLVES, "--condicion", "C1"])
        .exits(2)
        .says("NO-MUERDE")
        .json();
    assert_eq!(column(&run, "resultado"), json!([null]));
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn an_agent_that_cannot_start_or_is_rate_limited_has_not_failed_the_task() {
    let mut world = with_suite();
    for agent in [
        "no-such-agent",
        "sh no-such.sh",
        "echo 'API Error: 429 rate limit' >&2; exit 1",
    ] {
        let run = bench(&world, &["--agent", agent, "--repeats", "2"])
            .exits(2)
            .json();
        assert_eq!(
            column(&run, "resultado"),
            json!(["detenida", null]),
            "{agent}"
        );
    }
    let silent = world.write("bin/claude", "#!/bin/sh\nsleep 600\n");
    world.set(
        "PATH",
        format!(
            "{}:{}",
            silent.parent().unwrap().display(),
            world.env["PATH"].display()
        ),
    );
    bench(&world, &["--timeout", "0.2"])
        .exits(2)
        .says("could not reach its model");
    assert_eq!(world.json(&["informe"])["pass_at_1"], Value::Null);
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_run_resumes_after_its_client_or_its_daemon_is_killed() {
    let mut world = with_suite();
    let log = world.write(world.root.join("log"), "");
    world.set("LOG", &log);
    let agent =
        r#"echo >> "$LOG"; case $(wc -l < "$LOG") in *2 | *3) sleep 600;; esac; echo 42 > answer"#;
    let args = [
        "bench",
        "run",
        "suite",
        "--yes",
        "--json",
        "--repeats",
        "3",
        "--agent",
        agent,
    ];
    for started in [2, 3] {
        let mut client = world
            .lab_command(&args)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually("a trial hangs", || world.read(&log).len() == started);
        bench(&world, &["--agent", "true"])
            .exits(1)
            .says("already running");
        if started == 3 {
            let daemon = world.json(&["daemon", "status"])["pid"].to_string();
            Output::of(
                world
                    .command("sh")
                    .args(["-c", &format!("kill -9 {daemon}")]),
            )
            .exits(0);
        }
        client.kill().unwrap();
        client.wait().unwrap();
        eventually("the workspace goes", || {
            world.lab(&["ping"]).code == 0
                && std::fs::read_dir(world.root.join("tmp")).unwrap().count() == 0
        });
    }
    let run = world.lab(&args).exits(0).json();
    assert_eq!(
        (column(&run, "ensayo"), &run["finished_now"]),
        (json!([1, 4, 5]), &json!(2))
    );
    assert_eq!(world.lab(&args).exits(0).json()["finished_now"], 0);
    // A shell command leaves no transcript, so nobody knows how many tries it took.
    let report = world.json(&["informe"]);
    assert_eq!(
        json!([report["pass_at_1"], report["intentos_sin_ver"]]),
        json!([null, 3])
    );
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn the_runs_limit_on_time_voids_the_trial_that_it_cuts_short() {
    let run = bench(
        &with_suite(),
        &[
            "--agent",
            "sleep 600",
            "--max-minutes",
            "0.02",
            "--repeats",
            "2",
        ],
    )
    .exits(1)
    .json();
    assert!(
        run["stopped"]["message"].as_str().unwrap().contains("time"),
        "{run}"
    );
    assert!(
        !column(&run, "resultado")
            .to_string()
            .contains("no_resuelto"),
        "{run}"
    );
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_changed_statement_is_a_new_version_and_a_resaved_one_is_not() {
    let world = with_suite();
    world.write("suite/T/statement.md", "Añade\nun\nmuro.\n");
    let first = bench(&world, &["--agent", SOLVES]).exits(0).json();
    world.write("suite/T/statement.md", "\u{feff}An\u{303}ade \r\nun\rmuro.");
    assert_eq!(
        bench(&world, &["--agent", SOLVES]).exits(0).json()["finished_now"],
        0
    );
    world.write("suite/T/statement.md", "Write 42.");
    let second = bench(&world, &["--agent", SOLVES]).exits(0).json();
    assert_eq!(second["finished_now"], 1);
    assert_ne!(column(&first, "version"), column(&second, "version"));
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_check_that_is_changed_during_a_trial_decides_nothing() {
    let mut world = with_suite();
    world.set("CHECK", world.project.join("suite/T/check/check.sh"));
    let run = bench(&world, &["--agent", r#"echo true > "$CHECK""#])
        .exits(2)
        .json();
    assert_eq!(column(&run, "resultado"), json!(["detenida"]));
    assert!(column(&run, "contaminada")[0].is_string());
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn an_agent_with_no_transcript_is_caught_by_its_output_its_work_and_its_other_tasks() {
    let mut world = with_suite();
    world.set("CHECK", world.project.join("suite/T/check/check.sh"));
    for (agent, caught) in [
        (r#"cat "$CHECK""#, true),
        (r#"cp "$CHECK" notes"#, true),
        ("lab inicio OTHER; lab run OTHER", true),
        ("lab inicio T; lab run T", false),
    ] {
        let run = bench(&world, &["--agent", agent, "--condicion", "C2"])
            .exits(0)
            .json();
        assert_eq!(
            column(&run, "contaminada")[0].is_string(),
            caught,
            "{agent}"
        );
    }
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn two_long_commands_that_differ_only_at_the_end_are_two_models() {
    let world = with_suite();
    let [one, two] = ["one", "two"].map(|name| {
        let agent = format!("true {} --model {name}", "--option ".repeat(20));
        column(
            &bench(&world, &["--agent", &agent]).exits(0).json(),
            "modelo",
        )
    });
    assert_ne!(one, two);
}
