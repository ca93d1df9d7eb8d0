//! Rates that are fair: what the agent did outside Lab counts, and what Lab could not see is said to be unknown.

use lab_testkit::responses::Mock;
use lab_testkit::tool;
use serde_json::json;

use crate::*;

/// A task of one session of Claude Code, in which each of `calls` is a command, its exit code and its output.
fn after_calls(calls: &[(&str, i32, &str)]) -> (World, Value) {
    let mut world = scripted();
    world.set("CLAUDE_CODE_SESSION_ID", "session");
    world.sh("inicio A").exits(0);
    let mut lines = String::new();
    for (number, (command, code, output)) in calls.iter().enumerate() {
        let id = format!("msg_{number}");
        let call =
            json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}});
        let said = if *code == 0 {
            output.to_string()
        } else {
            format!("Exit code {code}\n{output}")
        };
        let result = json!({"type": "tool_result", "tool_use_id": id, "is_error": *code != 0, "content": said});
        for (kind, block) in [("assistant", call), ("user", result)] {
            std::thread::sleep(std::time::Duration::from_millis(2));
            let message = json!({"id": id, "model": "claude-sonnet-4-5", "usage": {"output_tokens": 1}, "content": [block]});
            let line = json!({"type": kind, "sessionId": "session", "cwd": world.project, "timestamp": jiff::Timestamp::now().to_string(), "message": message});
            lines += &format!("{line}\n");
        }
    }
    world.write(world.config.join("projects/p/session.jsonl"), lines);
    world.sh("run A").exits(0);
    world.sh("fin A").exits(0);
    let task = world.value("recalcular A", 0);
    (world, task)
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_failure_outside_lab_counts_like_any_other() {
    let edit = ("sed -i s/a/b/ walls.py", 0, "");
    let cases: [(&[_], _); 9] = [
        (&[("dotnet build", 1, "")], "resuelto 1 1 0 1"),
        (
            &[("pytest -q", 1, ""), edit, ("pytest", 0, "")],
            "primer_intento 0 0 0 2",
        ),
        (&[edit, ("uv run pytest -q", 1, "")], "resuelto 0 0 1 1"),
        (
            &[
                ("sh run.sh", 1, ""),
                ("./run.sh", 1, ""),
                ("npm test", 1, ""),
            ],
            "resuelto 0 0 2 3",
        ),
        (
            &[
                edit,
                ("pytest 2>&1 | tail -1", 0, "1 failed, 2 passed in 0.1s"),
            ],
            "resuelto 0 0 1 1",
        ),
        (
            &[
                edit,
                (
                    "cargo build 2>&1 | head",
                    0,
                    "error: could not compile `walls`",
                ),
            ],
            "resuelto 1 1 0 1",
        ),
        (
            &[
                edit,
                ("pytest && git diff --exit-code", 1, "2 passed in 0.1s"),
            ],
            "primer_intento 0 0 0 1",
        ),
        (
            &[edit, ("pytest", 127, "bash: pytest: command not found")],
            "primer_intento 0 0 0 1",
        ),
        (
            &[
                edit,
                ("cargo run -- --wrong", 2, "usage"),
                ("python3 -c 1/0", 1, ""),
            ],
            "primer_intento 0 0 0 1",
        ),
    ];
    for (calls, expected) in cases {
        let (_, task) = after_calls(calls);
        let counts = "resultado compilaciones compilaciones_fallidas ejecuciones_fallidas compilaciones_externas";
        assert_eq!(fields(&task, counts), expected, "{calls:?}");
        assert!(task["intentos_sin_ver"].is_null(), "{calls:?}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_trial_whose_attempts_were_not_seen_is_left_out_of_pass_at_1() {
    let (world, task) = after_calls(&[("pytest > out.log; true", 0, "")]);
    assert_eq!(
        fields(&task, "resultado intentos_sin_ver"),
        "primer_intento true"
    );
    assert_eq!(
        fields(
            &world.value("informe", 0),
            "pass_at_1 resueltas/n intentos_sin_ver"
        ),
        "null 1 1"
    );
    world
        .sh("informe")
        .exits(0)
        .says("pass@1 also leaves out 1 trial");
}

#[test]
#[ignore = "needs Codex"]
fn codex_is_read_in_code_mode() {
    let script = r#"const start = await tools.exec_command({cmd: "lab inicio A -condicion C2", login: false});
        await tools.exec_command({cmd: "echo x > a.py", login: false});
        for (const step of ["build", "run"]) await tools.exec_command({cmd: `sh ${step}.sh`, login: false});"#;
    let fails = r#"await tools.exec_command({cmd: "sh build.sh", login: false});"#;
    for (id, script, expected) in [
        (
            "A",
            script.to_owned(),
            "1 2 the agent ran the code outside `lab run`",
        ),
        (
            "B",
            format!("await tools.exec_command({{cmd: 'lab inicio B', login: false}}); {fails}"),
            "1 2 null",
        ),
    ] {
        let mut world = scripted();
        world.write("build.sh", "exit 3");
        world.sh("daemon start").exits(0);
        let mock = Mock::new("exec", script.into());
        mock.serve_codex(&mut world, "gpt-6.2-sol");
        let options = [
            "exec",
            "--skip-git-repo-check",
            "--sandbox",
            "danger-full-access",
            "go",
        ];
        Output::of(world.command(tool("LAB_TEST_CODEX")).args(options)).exits(0);
        world.sh(&format!("fin {id}")).exits(0);
        let task = world.value(&format!("recalcular {id}"), 0);
        assert_eq!(
            fields(&task, "fallos_externos turnos_ia contaminada"),
            expected,
            "{task:#}"
        );
    }
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn what_lab_could_not_observe_is_not_measured_and_never_zero() {
    let world = scripted();
    world.sh("inicio A").exits(0);
    world
        .attempt("run", "A", "TypeError: walls.flip is not a function", 1)
        .exits(1);
    assert_eq!(
        fields(
            &world.value("fin A", 0),
            "tokens_totales turnos_ia consultas_referencia"
        ),
        "null null null"
    );
    world.write(
        "../old.jsonl",
        r#"{"id": "B", "resultado": "resuelto", "compilaciones": "a few", "compilaciones_fallidas": 7, "intervenciones_humanas": 5}"#,
    );
    world.sh("import ../old.jsonl").exits(1).says("a few");
    assert_eq!(
        fields(
            &world.value("show B", 0),
            "compilaciones compilaciones_fallidas ejecuciones"
        ),
        "null 7 null"
    );
    world.sh("informe").exits(0).says("? (7)");
    let findings = || {
        let all = world.value("informe", 0)["hipotesis"].take();
        all.as_array()
            .unwrap()
            .iter()
            .map(|one| fields(one, "conclusion"))
            .collect::<Vec<_>>()
    };
    assert_eq!(findings(), ["not measured"; 7]);
    for id in 0..6 {
        for step in ["inicio", "run", "fin"] {
            world.write("run.sh", "");
            world.sh(&format!("{step} T{id}")).exits(0);
        }
    }
    assert_eq!(
        [1, 3, 6].map(|at| findings()[at].clone()),
        ["not seen", "not measured", "not measured"]
    );
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_correction_takes_back_a_cutoff_that_was_wrong() {
    let world = scripted();
    let cut_off = |id: &str| {
        world
            .sh(&format!("inicio {id} --max-intervenciones 1"))
            .exits(0);
        world
            .sh(&format!("intervencion {id} a+slip"))
            .exits(0)
            .says("closed");
    };
    let withdraw = |id: &str| {
        world.value(
            &format!("corregir {id} --ensayo 1 --quitar-intervencion 1 --motivo slip"),
            0,
        )
    };
    cut_off("A");
    assert_eq!(
        fields(
            &withdraw("A"),
            "resultado motivo restantes/intervenciones correcciones/1/campo"
        ),
        "null null 1 reabierta"
    );
    world.sh("run A").exits(0);
    assert_eq!(world.value("fin A", 0)["resultado"], "primer_intento");
    assert_eq!(world.rows("tareas.jsonl")[0]["resultado"], "primer_intento");

    cut_off("B");
    world.sh("inicio B").exits(0);
    assert!(
        fields(&withdraw("B"), "resultado motivo")
            .starts_with("no_resuelto it was closed at a limit that its corrected")
    );

    world.sh("inicio C --max-fallos 1").exits(0);
    let run = fields(&world.attempt("run", "C", "", 1).json(), "intento");
    world
        .sh(&format!(
            "corregir C --intento {run} --esperado --motivo meant"
        ))
        .exits(0);
    assert_eq!(
        fields(
            &world.value("fin C", 0),
            "resultado ejecuciones_fallidas intentos/0/estado motivo"
        ),
        "no_resuelto 0 fallo_esperado no run has passed since the one that was meant to fail"
    );
}
