//! What a person adds to a task: notes, a check by eye, later names, a second project.

use crate::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\nnot much of a picture";

#[test]
fn a_note_and_its_image_reach_the_report_and_another_machine_until_they_are_redacted() {
    let world = world!();
    let image = world.write("../shot.png", PNG);
    world.sh("nota A lost").exits(1).says("no task A");
    world.sh("inicio A").exits(0);
    world
        .lab(&[
            "nota",
            "A",
            "<b>first</b> token=ghp_0123456789abcdefghijABCDEFGHIJ",
        ])
        .exits(0);
    world.sh("fin A").exits(0);
    world.write("fake.png", "<svg onload=x>");
    world
        .sh("nota A x --imagen fake.png")
        .exits(2)
        .says("is no PNG");
    let mut piped = world.lab_command(&[
        "note",
        "A",
        "-",
        "--image",
        image.to_str().unwrap(),
        "--json",
    ]);
    let task = Output::with_input(&mut piped, "two\r\nlines\r\n")
        .exits(0)
        .json();
    assert_eq!(
        fields(&task, "notas/0/texto notas/1/texto"),
        "<b>first</b> token=[redacted] two\nlines"
    );
    let copy = world
        .project
        .join("pruebas/metricas")
        .join(fields(&task, "notas/1/imagen"));
    assert_eq!(std::fs::read(&copy).unwrap(), PNG);

    let other = world!();
    other
        .lab(&["import", world.project.to_str().unwrap()])
        .exits(0);
    other.sh("nota A third").exits(0);
    world
        .lab(&["import", other.project.to_str().unwrap()])
        .exits(0);
    std::fs::remove_file(&copy).unwrap();
    for world in [&other, &world] {
        assert_eq!(
            fields(&world.value("show A", 0), "notas/2/texto notas/3"),
            "third ?"
        );
        world
            .sh("informe")
            .exits(0)
            .says("Notes on A\n- <b>first</b>");
        world.sh("informe --html r.html").exits(0);
        let page = world.read("r.html");
        assert!(
            page.contains("&lt;b&gt;first")
                && page.contains(r#"<img src="data:image/png;base64,iVBORw0K"#)
        );
    }

    world.sh("comprehension redact A").exits(0);
    world.sh("informe --html r.html").exits(0);
    let kept = world.read("r.html") + &world.read("pruebas/metricas/tareas.jsonl");
    assert!(!kept.contains("third") && !kept.contains("base64,"));
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn an_eye_closes_a_task_that_no_test_contradicts() {
    let world = scripted();
    world.sh("inicio UI").exits(0);
    world.attempt("build", "UI", "", 1).exits(1);
    world
        .sh("fin UI --visto fine")
        .exits(1)
        .says("the last build failed");
    world.attempt("build", "UI", "", 0).exits(0);
    world
        .attempt("run", "UI", "FAIL one\nPASS two\n", 1)
        .exits(1);
    world
        .sh("fin UI --visto fine")
        .exits(1)
        .says("the last run failed");
    world.attempt("build", "UI", "", 0).exits(0);
    world
        .sh("fin UI --visto fine")
        .exits(1)
        .says("one failed, and has not been seen to pass");
    world
        .sh("corregir UI --excusar one --motivo needs+a+screen")
        .exits(0);
    world
        .sh("fin UI --visto it+docks")
        .exits(0)
        .says("resuelto (by eye)");
    assert_eq!(
        fields(&world.rows("tareas.jsonl")[0], "visto verde"),
        "it docks true"
    );

    world.sh("inicio TESTED").exits(0);
    world.attempt("run", "TESTED", "PASS one\n", 0).exits(0);
    assert_eq!(
        fields(&world.value("fin TESTED --visto too", 0), "visto motivo"),
        "? too"
    );
    world
        .sh("informe")
        .exits(0)
        .says("resuelto (by eye)")
        .says("no test, closed 1 trial.");
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn the_kind_of_an_intervention_is_corrected_and_the_result_follows() {
    let world = scripted();
    world.sh("inicio A").exits(0);
    world.sh("intervencion A closed+a+dialog").exits(0);
    world.attempt("run", "A", "PASS one\n", 0).exits(0);
    world.sh("fin A").exits(0).says("resuelto_con_ayuda");
    world
        .sh("corregir A --intervencion 2 --tipo entorno --motivo x")
        .exits(1);
    world
        .sh("corregir A --tipo observacion --motivo x")
        .exits(1);
    let task = world.value(
        "corregir A --intervencion 1 --tipo entorno --motivo no+help",
        0,
    );
    assert_eq!(
        fields(
            &task,
            "resultado intervenciones_humanas correcciones/0/antes correcciones/0/despues"
        ),
        "primer_intento 1 pista entorno"
    );
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_commands_batch_can_be_named_at_its_first_run() {
    let world = scripted();
    world.sh("inicio LOTE").exits(0);
    world.write("run.sh", "echo PASS a; echo FAIL other; exit 1");
    world.sh("run LOTE --pruebas typo").exits(1);
    world.sh("run LOTE --pruebas a").exits(0);
    world.sh("run LOTE").exits(0);
    assert_eq!(
        fields(&world.value("fin LOTE", 0), "pruebas ejecuciones resultado"),
        r#"["a"] 2 primer_intento"#
    );
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_second_project_counts_as_a_build_and_leaves_the_tasks_own_standing() {
    let world = scripted();
    with_inventories(&world);
    world.write("probe/lab.toml", "[build]\ncommand = ['sh', 'make.sh']\n");
    world.write(
        "probe/make.sh",
        format!("[ \"$1\" = -p:V=2 ] && exit; echo \"{INVENTED}\"; exit 1"),
    );
    world.sh("inicio A").exits(0);
    world.sh("build A").exits(0);
    world.attempt("run", "A", "PASS one\n", 0).exits(0);
    world.sh("build A probe").exits(1).says("of probe failed");
    world
        .sh("build A probe -- -p:V=2")
        .exits(0)
        .says("of probe -p:V=2 passed");
    world.sh("build A -- -p:V=2").exits(1).says("is fixed");
    world.sh("build A absent").exits(2).says("does not exist");
    assert_eq!(
        fields(
            &world.value("fin A", 0),
            "compilaciones compilaciones_fallidas causa_fallos resultado"
        ),
        r#"3 1 ["A1"] resuelto"#
    );
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_watch_ends_with_its_task() {
    let world = scripted();
    world.write("run.sh", "echo PASS one");
    world.sh("inicio A").exits(0);
    let mut watch = world
        .lab_command(&["vigilar", "A"])
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    lab_testkit::eventually("it is green", || world.value("show A", 0)["verde"] == true);
    world.sh("fin A").exits(0);
    lab_testkit::eventually("the watch ends", || watch.try_wait().unwrap().is_some());
    assert!(watch.wait().unwrap().success());
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_test_host_that_lacks_an_assembly_is_the_environments_fault() {
    let world = scripted();
    world.sh("inicio A").exits(0);
    let said = "Testhost process for source(s) 'T.dll' exited with error: Error:\n  An assembly specified in the application dependencies manifest (testhost.deps.json) was not found:\n    package: 'X'\nTest Run Aborted.\n";
    assert_eq!(
        fields(
            &world.attempt("run", "A", said, 1).json(),
            "errores/0/causa"
        ),
        "D1"
    );
}
