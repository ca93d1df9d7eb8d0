//! Green is about the code as it stands.

use crate::*;

/// A task whose tests are the lines of `results`, a file outside the project.
fn listed(start: &str) -> World {
    let world = scripted();
    world.write("run.sh", "cat ../results; ! grep -q FAIL ../results");
    world.write("src/walls.py", "one");
    world.write("tests/test_walls.py", "one");
    world.write("tests/data.json", "1");
    world.write("NOTES.md", "one");
    world.sh(start).exits(0);
    world
}

fn run(world: &World, results: &str) -> Output {
    world.write("../results", results.replace(", ", "\n"));
    world.sh("run A")
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn an_edit_after_the_green_run_needs_another_run() {
    let world = listed("inicio A");
    for file in ["src/walls.py", "src/new.py", "tests/data.json"] {
        run(&world, "PASS a").exits(0);
        world.write(file, "two");
        assert_eq!(world.value("show A", 0)["verde"], false);
        world
            .sh("fin A")
            .exits(1)
            .says(&format!("{file} has changed"))
            .says("lab run A");
    }
    world.sh("build A").exits(0);
    run(&world, "PASS a").exits(0);
    std::fs::remove_file(world.project.join("src/new.py")).unwrap();
    world
        .sh("fin A resuelto")
        .exits(1)
        .says("src/new.py has changed");

    // The same content again is no change, and nor are notes, reports and what tools make.
    for file in [
        "src/new.py",
        "NOTES.md",
        "docs/plan.txt",
        "out.json",
        "target/a.rs",
        ".claude/settings.json",
    ] {
        world.write(file, "two");
    }
    assert_eq!(
        fields(&world.value("fin A", 0), "resultado archivos_de_prueba"),
        r#"primer_intento ["tests/data.json"]"#
    );

    world.sh("inicio A").exits(0);
    run(&world, "PASS a").exits(0);
    world.write("src/walls.py", "three");
    assert_eq!(
        fields(&world.value("fin A no_resuelto", 0), "resultado motivo"),
        "no_resuelto src/walls.py has changed since the last run"
    );
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn what_a_run_writes_is_no_edit_but_an_edit_during_it_is() {
    let world = listed("inicio A");
    world.write("run.sh", "echo $$ > tests/data.json; echo $$ > made.py");
    world.sh("run A").exits(0);
    assert_eq!(world.value("show A", 0)["verde"], true);
    world.write("run.sh", "echo $$ > src/walls.py");
    world.sh("run A").exits(0);
    world.sh("fin A").exits(1).says("src/walls.py has changed");
    // By now it is known to be the run's own output.
    world.sh("run A").exits(0);
    world.sh("fin A primer_intento").exits(0);
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_refusal_tells_no_withheld_result() {
    for results in ["PASS a", "FAIL a"] {
        let world = listed("inicio A -condicion C2");
        run(&world, results).exits(0);
        world.write("src/walls.py", "two");
        world.sh("fin A").exits(1).says("has changed");
    }
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_test_that_failed_must_be_seen_to_pass_or_be_excused() {
    let world = listed("inicio A");
    run(&world, "FAIL add, FAIL old, PASS zero")
        .exits(1)
        .says("baseline");
    world.write("tests/test_walls.py", "two");
    for results in ["PASS zero", "SKIP add, PASS old, PASS zero"] {
        run(&world, results).exits(1).says("not seen to pass: add");
    }
    world
        .sh("fin A resuelto")
        .exits(1)
        .says("add failed earlier");
    run(&world, "PASS add, PASS zero")
        .exits(1)
        .says("not seen to pass: old");
    world
        .sh("corregir A --excusar zero --motivo why")
        .exits(1)
        .says("no test named zero has failed");
    world
        .sh("corregir A --excusar old --motivo removed")
        .exits(0);
    let task = world.value("fin A", 0);
    assert_eq!(
        fields(
            &task,
            "resultado ejecuciones_fallidas causa_fallos correcciones/0/despues archivos_de_prueba"
        ),
        r#"primer_intento 0 [] old ["tests/test_walls.py"]"#
    );
    world.sh("comprehension redact A").exits(0);
    assert_eq!(world.value("show A", 0)["resultado"], "primer_intento");
    assert!(
        !world
            .read("pruebas/metricas/intentos.jsonl")
            // An id in hexadecimal may hold these letters too.
            .split(|c: char| !c.is_alphanumeric() && c != '-')
            .any(|word| word == "add")
    );

    let world = listed("inicio A");
    run(&world, "FAIL probe, PASS zero").exits(1);
    run(&world, "PASS zero").exits(1);
    world
        .sh("corregir A --intento run-1 --esperado --motivo a+probe")
        .exits(0);
    world.sh("fin A primer_intento").exits(0);
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn only_a_first_run_of_unedited_code_is_a_baseline() {
    let world = listed("inicio A");
    let failures = |world: &World| {
        fields(
            &world.value("show A", 0),
            "ejecuciones ejecuciones_fallidas restantes/fallos",
        )
    };
    world.write("NOTES.md", "a plan");
    world.write("Cargo.lock", "made by a tool");
    world.sh("build A").exits(0);
    run(&world, "FAIL a").exits(1);
    assert_eq!(failures(&world), "1 0 10");
    run(&world, "FAIL a").exits(1);
    assert_eq!(failures(&world), "2 1 9");

    let world = listed("inicio A");
    world.write("src/walls.py", "two");
    world.sh("build A").exits(0);
    run(&world, "FAIL a").exits(1);
    assert_eq!(failures(&world), "1 1 9");
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_named_result_file_decides_if_this_run_wrote_it() {
    let world = world!();
    world.write(
        "lab.toml",
        "[run]\ncommand = ['sh', 'run.sh']\nresults = 'out\\*.xml'",
    );
    world.sh("inicio A --max-fallos 0").exits(0);
    let run = |cases: &str, code| {
        world.write("../results", format!("\u{feff}<testsuite>\r\n{cases}"));
        world.write(
            "run.sh",
            "echo FAIL to connect; mkdir -p out; cp ../results out/a.xml",
        );
        fields(&world.value("run A", code), "estado pruebas/0/id")
    };
    assert_eq!(
        run(
            "<testcase classname='C' name='a'><error/></testcase></testsuite>",
            1
        ),
        "fallido C.a"
    );
    assert_eq!(
        run(
            "<testcase classname='C' name='a'><skipped/></testcase></testsuite>",
            1
        ),
        "sin_pruebas ?"
    );
    assert_eq!(
        run("<testcase classname='C' name='a'/>", 1),
        "sin_veredicto ?"
    );
    assert_eq!(
        run("<testcase classname='C' name='a'/></testsuite>", 0),
        "correcto C.a"
    );
    world.write("run.sh", "");
    world
        .sh("run A")
        .exits(1)
        .says("did not write")
        .says("costs no attempt");
    assert_eq!(
        fields(
            &world.value("show A", 0),
            "verde ejecuciones ejecuciones_fallidas"
        ),
        "false 3 2"
    );
}
