//! The record decides the result.

use crate::*;

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn the_result_follows_from_the_attempts_and_a_false_claim_is_refused() {
    let world = scripted();
    world.sh("inicio A -dificultad 3 -condicion c0").exits(0);
    world.sh("fin A resuelto").exits(1).says("no test has run");
    world.attempt("build", "A", "", 1).exits(1);
    world.sh("run A").exits(1).says("old binary");
    world.attempt("build", "A", "", 0).exits(0);
    world.sh("run a").exits(0).says("A is green");
    world.sh("build A").exits(0);
    world
        .sh("fin A resuelto")
        .exits(1)
        .says("no test has run on the last build");
    world.sh("run A").exits(0);
    for claim in [
        "primer_intento",
        "resuelto_con_ayuda",
        "no_resuelto",
        "imposible_api because",
    ] {
        world
            .sh(&format!("fin A {claim}"))
            .exits(1)
            .says("the record says resuelto");
    }
    let counts = "resultado ensayo compilaciones compilaciones_fallidas ejecuciones ejecuciones_fallidas dificultad_prevista";
    assert_eq!(
        fields(&world.value("finish A resuelto", 0), counts),
        "resuelto 1 3 1 2 0 3"
    );
    world.sh("build A").exits(1).says("A is closed");

    world.sh("start A -dificultad:2").exits(0);
    world
        .sh("inicio A -dificultad 5")
        .exits(1)
        .says("already open");
    world.sh("run A").exits(0);
    assert_eq!(
        fields(&world.value("fin A resuelto", 0), counts),
        "primer_intento 2 0 0 1 0 2"
    );
    assert_eq!(world.value("show A --ensayo 1", 0)["resultado"], "resuelto");
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn only_a_hint_or_a_fix_is_help() {
    let world = scripted();
    for (kind, result) in [
        ("entorno", "primer_intento 1"),
        ("pista", "resuelto_con_ayuda 1"),
        ("arreglo", "resuelto_con_ayuda 1"),
    ] {
        world.sh("inicio A").exits(0);
        world
            .sh(&format!("intervencion A did+it --tipo {kind} --espera 30"))
            .exits(0)
            .says("2 interventions left");
        world.sh("run A").exits(0);
        let task = world.value("fin A", 0);
        assert_eq!(fields(&task, "resultado intervenciones_humanas"), result);
        assert!(task["tiempo_activo"] == 0.0 && task["tiempo_reloj"].as_f64() >= Some(0.0));
    }
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn stopping_needs_a_reason_and_causes_come_from_the_taxonomy() {
    let world = scripted();
    world.sh("inicio A -dificultad 6").exits(2).says("1 to 5");
    world
        .sh("inicio A -condicion C4")
        .exits(2)
        .says("C0, C1, C2, C3");
    world.sh("inicio A").exits(0);
    world
        .sh("fin A imposible_api")
        .exits(1)
        .says("needs a reason");
    world.sh("fin A detenida").exits(1).says("needs a reason");
    world
        .sh("fin A --causa D2")
        .exits(2)
        .says("not a cause in the taxonomy");
    let task = world.value("fin A imposible_api --motivo no+such+call --causa c5", 0);
    assert_eq!(
        fields(&task, "resultado motivo causa_fallos causas/0/origen"),
        r#"imposible_api no such call ["C5"] declarada"#
    );
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn the_cutoff_closes_the_task() {
    let world = scripted();
    world.sh("inicio A").exits(0);
    for left in (1..10).rev() {
        assert_eq!(
            world.attempt("build", "A", "", 1).exits(1).json()["restantes"]["fallos"],
            left
        );
    }
    world.sh("build A").exits(1).says("closed as no_resuelto");
    world
        .sh("build A")
        .exits(1)
        .says("limit of 10 failed attempts");
    world.sh("fin A resuelto").exits(1);
    assert_eq!(
        fields(&world.value("fin A", 0), "resultado compilaciones"),
        "no_resuelto 10"
    );

    world.sh("inicio B").exits(0);
    let results = [1, 2, 3].map(|_| fields(&world.value("intervencion B hint", 0), "resultado"));
    assert_eq!(results, ["null", "null", "no_resuelto"]);

    world.write(
        "lab.toml",
        world.read("lab.toml") + "[limits]\nfailures = 1\ninterventions = 7\n",
    );
    assert_eq!(
        fields(
            &world.value("inicio C --max-intervenciones 0", 0),
            "restantes/fallos restantes/intervenciones"
        ),
        "1 null"
    );
    assert_eq!(world.value("build C", 1)["resultado"], "no_resuelto");
    world.sh("inicio C").exits(0);
    world
        .sh("run C")
        .exits(1)
        .says("the last build in this folder did not pass");
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_batch_is_green_only_when_each_of_its_tests_passed() {
    let world = scripted();
    world.sh("inicio L --pruebas one,two").exits(0);
    let run = |text: &str, code| {
        fields(
            &world.attempt("run", "L", text, code).json(),
            "estado verde",
        )
    };
    assert_eq!(
        run(
            "test a::one ... ok\ntest a::two ... ignored\ntest a::not_two ... ok\n",
            0
        ),
        "sin_pruebas false"
    );
    assert_eq!(run("", 0), "sin_veredicto false");
    assert_eq!(run("PASS one\nFAIL two\n", 0), "fallido false");
    assert_eq!(
        run("PASS one\nPASS two\nSegmentation fault\n", 139),
        "fallido false"
    );
    assert_eq!(
        run("FAIL other\nPASS one\nPASS two\nTest Run Aborted.\n", 1),
        "fallido false"
    );
    assert_eq!(run("PASS one\nPASS two\nFAIL other\n", 1), "correcto true");
    world.sh("inicio M --pruebas one,two").exits(0);
    let text =
        "  Passed N.C.One [2 ms]\n  Passed N.C.Two(x: 1) [< 1 ms]\n  Failed N.C.Other [1 s]\n";
    assert_eq!(
        fields(&world.attempt("run", "M", text, 1).json(), "estado verde"),
        "correcto true"
    );
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_wildcard_does_not_cover_a_test_that_was_switched_off() {
    let world = scripted();
    world.sh("inicio L --pruebas wall* --max-fallos 0").exits(0);
    for (passed, skipped) in [
        ("test wall_a ... ok", "test wall_b ... ignored, slow"),
        ("  Passed N.WallA [2 ms]", "  Skipped N.WallB [1 ms]"),
        ("ok 1 - wall a", "ok 2 - wall b # SKIP"),
        ("t.py::wall_a PASSED", "t.py::wall_b SKIPPED (slow)"),
        (
            "wall_a (t.T.wall_a) ... ok",
            "wall_b (t.T.wall_b) ... skipped 'slow'",
        ),
        ("--- PASS: WallA (0.00s)", "--- SKIP: WallB (0.00s)"),
    ] {
        world.attempt("run", "L", passed, 0).exits(0);
        world
            .attempt("run", "L", &format!("{passed}\n{skipped}\n"), 0)
            .exits(1)
            .says("was skipped");
    }
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_pipe_that_hides_the_exit_code_hides_no_failure() {
    let world = scripted();
    world.sh("inicio A --max-fallos 0").exits(0);
    for summary in [
        "F.\ntest result: FAILED. 1 passed; 1 failed; 0 ignored",
        "Failed!  - Failed:     1, Passed:     2",
        "FAILED (errors=1)",
        "== 1 passed, 1 error in 0.01s ==",
        "Con error! - Con error: 1, Superado: 2",
        "ok 1 - a\nBail out! no database",
        "1..3\nok 1 - a",
        "FAIL\tcad/walls\t0.003s",
        "# pass 1\n# fail 1",
        "Tests:       1 failed, 2 passed, 3 total",
        "  2 passing\n  1 failing",
        "==== 1 failed, 2 passed in 0.12s ====",
    ] {
        assert_eq!(
            world.attempt("run", "A", summary, 0).exits(1).json()["estado"],
            "fallido",
            "{summary}"
        );
    }
    for harmless in [
        "PASS: 3\nFAIL: 0",
        "3 failed logins were logged\n# fail 0",
        "ok  \ta\t0.1s\n?   b [no test files]",
    ] {
        world.attempt("run", "A", harmless, 0).exits(0);
    }
    for failed in [
        INVENTED,
        "a.ts(1,1): error TS2304: x",
        "Build FAILED.\n",
        "error: could not compile `walls` (lib)",
    ] {
        world.attempt("build", "A", failed, 0).exits(1);
    }
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn another_tasks_failed_build_leaves_an_old_binary_too() {
    let world = scripted();
    for line in ["inicio A", "inicio B", "build A"] {
        world.sh(line).exits(0);
    }
    world.attempt("build", "B", "", 1).exits(1);
    world.sh("run A").exits(1).says("old binary");
    world.attempt("build", "B", "", 0).exits(0);
    world.sh("run A").exits(0);
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_slip_in_lab_toml_does_not_fall_back_on_another_command() {
    let world = scripted();
    for (text, said) in [
        ("[biuld]\ncommand = 'make'", "write [build]"),
        ("[Run]\ncommand = 'make'", "write [run]"),
        ("[test]\ncommand = 'make'", "write [run]"),
        ("command = 'make'", "belongs under a table"),
    ] {
        world.write("lab.toml", text);
        world.sh("inicio A").exits(2).says(said);
    }
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_run_that_found_no_test_is_red() {
    let world = scripted();
    world.sh("inicio A --max-fallos 0").exits(0);
    let empty = "running 0 tests\n\ntest result: ok. 0 passed; 0 failed; 0 ignored\n";
    for text in [
        empty,
        "No test is available in a.dll.",
        "# tests 0\n# pass 0\n",
        "ℹ tests 0\n",
        "no tests ran in 0.01s",
        " Test Files  1 passed (1)\n      Tests  4 skipped (4)\n",
        "1..0\n",
        "Skipped! - Failed: 0, Passed: 0, Skipped: 2, Total: 2",
        "Ran 1 test in 0.000s\n\nOK (skipped=1)\n",
        "?   \tcad/walls\t[no test files]\n",
    ] {
        assert_eq!(
            world.attempt("run", "A", text, 0).exits(1).json()["estado"],
            "sin_pruebas",
            "{text}"
        );
    }
    world
        .attempt(
            "run",
            "A",
            &format!("running 2 tests\n..\ntest result: ok. 2 passed; 0 failed\n{empty}"),
            0,
        )
        .exits(0);
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn commands_are_fixed_at_the_start() {
    let world = scripted();
    world.write("run.sh", "exit 1");
    world.sh("inicio A").exits(0);
    world.write("lab.toml", "[run]\ncommand = ['true']\n");
    world.sh("run A").exits(1);

    world.write("bin/npm", "#!/bin/sh\n");
    world.write("lab.toml", "[run]\ncommand = 'npm test'\n");
    world.write("package.json", r#"{"scripts": {"test": "node --test"}}"#);
    world.sh("inicio B").exits(0);
    world.write("package.json", r#"{"scripts": {"test": "true"}}"#);
    world
        .sh("run B")
        .exits(1)
        .says("has changed since the task began");
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_task_builds_in_its_own_folder_and_belongs_to_its_worktree() {
    let mut world = world!();
    world.write(
        "inner/lab.toml",
        "[build]\ncommand = ['test', '-f', 'deep/file']\n",
    );
    world.write("inner/deep/file", "");
    for args in [
        &["init", "-q"][..],
        &["add", "."],
        &["commit", "-qm", "x"],
        &["worktree", "add", "-q", "../other"],
    ] {
        world.git(args);
    }
    let main = world.project.clone();
    world.project = main.join("inner/deep");
    world.sh("inicio A").exits(0);
    world.project = main;
    world.sh("build A").exits(0);
    world.sh("build AB").exits(1).says("did you mean A?");
    world.project = world.root.join("other");
    world.sh("build A").exits(1).says("belongs to the worktree");
    assert_eq!(world.value("informe", 0)["tareas"][0]["compilaciones"], 1);

    world.sh("inicio B").exits(0);
    world.project = world.root.join("project");
    world.git(&["worktree", "remove", "--force", "../other"]);
    world.sh("fin B detenida --motivo gone").exits(0);
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn corrections_keep_the_original_and_never_turn_a_task_green() {
    let world = scripted();
    world.sh("inicio A -dificultad 2").exits(0);
    let failed = fields(
        &world
            .attempt("run", "A", "System.ArgumentNullException: roof", 1)
            .json(),
        "intento",
    );
    world.sh("intervencion A not+really").exits(0);
    world.attempt("run", "A", "", 0).exits(0);
    assert_eq!(
        fields(&world.value("fin A", 0), "resultado causa_fallos"),
        r#"resuelto_con_ayuda ["B1"]"#
    );

    let amend = |line: &str, code| world.value(&format!("corregir A {line} --motivo why"), code);
    let task = amend(&format!("--intento {failed} --causa C5"), 0);
    assert_eq!(
        fields(&task, "causa_fallos causas/0/origen correcciones/0/antes"),
        r#"["C5"] declarada ["B1"]"#
    );
    assert_eq!(
        fields(
            &amend("--quitar-intervencion 1", 0),
            "resultado intervenciones_humanas"
        ),
        "resuelto 0"
    );
    assert_eq!(
        fields(
            &amend(&format!("--intento {failed} --esperado"), 0),
            "resultado causa_fallos"
        ),
        "primer_intento []"
    );
    assert_eq!(
        fields(
            &amend("compilaciones=2 compilaciones_fallidas=1", 0),
            "resultado correcciones/3/antes"
        ),
        "resuelto 0"
    );
    for (line, code) in [
        ("dificultad_prevista=5", 1),
        ("compilaciones=0", 1),
        ("causa_fallos=D2", 2),
        ("turnos_ia=-1", 2),
        ("", 2),
    ] {
        amend(line, code);
    }
    assert_eq!(
        fields(
            &world.rows("tareas.jsonl")[0],
            "compilaciones correcciones/4/motivo correcciones/5"
        ),
        "2 why ?"
    );

    world.sh("inicio A").exits(0);
    let failed = fields(&world.attempt("run", "A", "", 1).json(), "intento");
    amend(&format!("--intento {failed} --esperado"), 0);
    assert_eq!(world.value("fin A", 0)["resultado"], "no_resuelto");
    amend("resultado=resuelto", 1);
    assert_eq!(
        amend("resultado=imposible_api", 0)["resultado"],
        "imposible_api"
    );
}
