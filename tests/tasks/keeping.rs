//! What the record of tasks must not lose, leak or pile up.

use std::fs;

use lab_testkit::Output;

use crate::*;

fn shared(world: &World) -> String {
    ["tareas", "intentos"]
        .map(|name| world.read(format!("pruebas/metricas/{name}.jsonl")))
        .concat()
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_restore_costs_no_later_row_whichever_command_comes_first() {
    for first in ["import", "fin A", "inicio B"] {
        let world = scripted();
        world.sh("inicio A").exits(0);
        world.sh("build A").exits(0);
        world.sh("backup ../monday.db").exits(0);
        for step in [
            "run A",
            "fin A",
            "corregir A tokens_salida=7 --motivo counted",
        ] {
            world.sh(step).exits(0);
        }
        world.sh("restore ../monday.db").exits(0);
        let _ = world.sh(first);
        let expected = "primer_intento 1 1 7";
        let names = "resultado compilaciones ejecuciones tokens_salida";
        assert_eq!(
            fields(&world.value("show A", 0), names),
            expected,
            "{first}"
        );
        assert_eq!(
            fields(&world.rows("tareas.jsonl")[0], names),
            expected,
            "{first}"
        );
        assert_eq!(world.rows("intentos.jsonl").len(), 2, "{first}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_task_that_is_still_open_goes_on_after_a_restore_with_all_that_happened_since() {
    let world = scripted();
    world.sh("inicio A").exits(0);
    world.sh("backup ../monday.db").exits(0);
    world.attempt("build", "A", "", 1).exits(1);
    world.sh("intervencion A a+hint").exits(0);
    for _ in 0..2 {
        world.sh("restore ../monday.db").exits(0);
        world.attempt("build", "A", "", 0).exits(0);
    }
    world.sh("run A").exits(0);
    let names = "resultado compilaciones compilaciones_fallidas intervenciones_humanas importada";
    assert_eq!(
        fields(&world.value("fin A", 0), names),
        "resuelto_con_ayuda 3 1 1 false"
    );
    assert_eq!(world.rows("intentos.jsonl").len(), 4);
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn the_files_catch_up_after_git_has_checked_out_older_ones() {
    let world = scripted();
    world.sh("inicio A").exits(0);
    for line in ["init -q", "add .", "commit -qm open", "checkout -qb work"] {
        world.git(&line.split(' ').collect::<Vec<_>>());
    }
    world.sh("run A").exits(0);
    world.sh("fin A").exits(0);
    world.git(&["commit", "-qam", "closed"]);
    world.git(&["checkout", "-q", "main"]);
    world.sh("show A").exits(0);
    assert_eq!(
        world.git(&["status", "--porcelain"]),
        "",
        "a question changes no file"
    );
    world.sh("inicio B").exits(0);
    assert_eq!(world.rows("tareas.jsonl")[0]["resultado"], "primer_intento");
    assert_eq!(world.rows("intentos.jsonl").len(), 1);
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_row_counts_the_tests_that_passed_and_a_batch_is_still_proven() {
    let world = scripted();
    let passing: String = (0..2000)
        .map(|n| format!("test case_{n} ... ok\n"))
        .collect();
    world.sh("inicio A --pruebas case_*,case_1999").exits(0);
    let reply = world.attempt("run", "A", &passing, 0).exits(0).json();
    assert_eq!(reply["pruebas"].as_array().unwrap().len(), 2000);
    assert!(shared(&world).len() < 4000);
    assert_eq!(world.rows("intentos.jsonl")[0]["pruebas_sin_listar"], 1978);
    world.sh("show A").says("2,000 tests passed");
    assert_eq!(world.value("fin A", 0)["resultado"], "primer_intento");
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn labs_own_files_are_read_at_any_size() {
    let world = scripted();
    world.sh("inicio A").exits(0);
    world.sh("run A").exits(0);
    let rows = world.read("pruebas/metricas/intentos.jsonl");
    world.write(
        "pruebas/metricas/intentos.jsonl",
        (" ".repeat(1 << 20) + "\n").repeat(17) + &rows,
    );
    assert_eq!(world.value("import", 0)["omitidas"], serde_json::json!([]));
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_failing_test_leaks_no_key_and_no_path() {
    let mut world = scripted();
    let keys = [
        "k9Fq2LmZx81VbTe4RwYc7HnD",
        "p4Xw7NcQe02RmKd9TbLs5GvA",
        "z1Hs6YtUa93JnWq8CfMe2BkR",
    ];
    world.write(".env", format!("\u{feff}MAPS = {}\r\n", keys[0]));
    world.write(
        "packages/api/.env.local",
        format!("API_KEY='{}'\n", keys[1]),
    );
    world.set("SECRET_KEY_BASE", keys[2]);
    let (project, home) = (world.project.display(), world.home.display());
    let said = format!(
        "FAIL: test_a (t.T.test_a)\nAssertionError: {} in {project}/t.py or {home}/x\n",
        keys.join(" != ")
    );
    world.sh("inicio A").exits(0);
    world.attempt("run", "A", &said, 1).exits(1);
    world
        .sh("informe --html report.html --csv report.csv")
        .exits(0);
    let all = shared(&world) + &world.read("report.html") + &world.read("report.csv");
    assert!(
        all.contains("[redacted] != [redacted] != [redacted] in ./t.py or ~/x"),
        "{}",
        shared(&world)
    );
    for private in keys.iter().chain([&world.root.to_str().unwrap()]) {
        assert!(!all.contains(private), "{private}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn an_attempt_or_a_task_is_redacted_for_good_and_keeps_its_counts() {
    let world = scripted();
    let is_anywhere = |text: &str| {
        let mut grep = world.command("grep");
        let found = Output::of(grep.args(["-rl", text]).arg(&world.lab_home).arg("pruebas"));
        !found.stdout.is_empty()
    };
    world.sh("inicio A").exits(0);
    let said =
        "test sends_INNAME ... FAILED\n\n---- sends_INNAME stdout ----\nAssertionError: INRUN\n";
    let run = world.attempt("run", "A", said, 1).exits(1).json();
    world.sh("intervencion A INHINT").exits(0);
    world.sh("fin A imposible_api --motivo INREASON").exits(0);
    let before = ["tareas", "intentos"]
        .map(|name| format!("pruebas/metricas/{name}.jsonl"))
        .map(|path| (world.read(&path), path));
    world.write(
        &before[0].1,
        before[0]
            .0
            .replace("\"esfuerzo\":null", "\"esfuerzo\":\"mine\""),
    );
    assert!(is_anywhere("INRUN"));

    world
        .lab(&["comprehension", "redact", run["intento"].as_str().unwrap()])
        .exits(0);
    assert!(!is_anywhere("INRUN") && !is_anywhere("INNAME") && is_anywhere("INHINT"));
    world.sh("comprehension redact a").exits(0);
    assert!(!is_anywhere("INHINT") && !is_anywhere("INREASON") && shared(&world).contains("mine"));
    let names = "resultado ejecuciones_fallidas intervenciones_humanas";
    assert_eq!(
        fields(&world.value("show A", 0), names),
        "imposible_api 1 1"
    );

    // As after a checkout of a commit that still has them.
    before
        .iter()
        .for_each(|(text, path)| fs::write(world.project.join(path), text).unwrap());
    world.sh("import").exits(0);
    assert!(
        ["INRUN", "INHINT", "INREASON"]
            .iter()
            .all(|text| !is_anywhere(text))
    );
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn after_a_restore_attempts_keep_their_names_their_corrections_and_their_redactions() {
    let world = scripted();
    world.sh("inicio A").exits(0);
    world.sh("backup ../monday.db").exits(0);
    world.sh("inicio B").exits(0);
    world.sh("build B").exits(0);
    let run = || {
        world
            .attempt("run", "A", "Error: PLANTED", 1)
            .exits(1)
            .json()["intento"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let names = [run(), run()];
    world
        .sh(&format!(
            "corregir A --intento {} --esperado --motivo meant",
            names[0]
        ))
        .exits(0);
    world.sh("intervencion A PLANTED").exits(0);
    world.sh("backup ../tuesday.db").exits(0);
    world.sh("comprehension redact A").exits(0);
    for backup in ["tuesday", "monday"] {
        world.sh(&format!("restore ../{backup}.db")).exits(0);
        let task = world.value("recalcular A", 0);
        let expected = format!("1 {} {}", names[0], names[1]);
        assert_eq!(
            fields(
                &task,
                "ejecuciones_fallidas intentos/0/intento intentos/1/intento"
            ),
            expected
        );
        assert!(!shared(&world).contains("PLANTED"), "{backup}");
    }
    world
        .sh(&format!("checkpoint failure seen --evidence {}", names[1]))
        .exits(0);
    assert!(!names.contains(&run()));
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_later_row_of_another_machine_undoes_no_correction_or_redaction_made_here() {
    let (there, here) = (scripted(), scripted());
    let pull = || {
        here.write(
            "pruebas/metricas/tareas.jsonl",
            there.read("pruebas/metricas/tareas.jsonl"),
        )
    };
    there.sh("inicio A").exits(0);
    let _ = there.sh("fin A detenida --motivo PLANTED");
    pull();
    here.sh("import").exits(0);
    here.sh("corregir A modelo=mine --motivo mine").exits(0);
    here.sh("comprehension redact A").exits(0);
    for effort in ["low", "high"] {
        there
            .sh(&format!("corregir A esfuerzo={effort} --motivo theirs"))
            .exits(0);
    }
    pull();
    assert_eq!(
        fields(&here.value("show A", 0), "modelo esfuerzo motivo"),
        "mine high [redacted]"
    );
}

#[test]
fn a_row_written_by_hand_loses_only_its_words_to_a_redaction_and_git_marks_are_no_rows() {
    let world = world!();
    let row = r#"{"id":"OLD","resultado":"detenida","motivo":"e"}"#;
    world.write(
        "pruebas/metricas/tareas.jsonl",
        format!("<<<<<<< HEAD\n{row}\n=======\n>>>>>>> topic\n"),
    );
    assert_eq!(world.value("import", 0)["tareas"], 1);
    world.sh("comprehension redact OLD").exits(0);
    assert!(
        shared(&world).starts_with(&row.replace("\"e\"", "\"[redacted]\"")),
        "{}",
        shared(&world)
    );
    assert_eq!(world.value("import", 0)["tareas"], 0);
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn an_open_task_follows_its_worktree() {
    let mut world = scripted();
    for line in [
        "init -q",
        "add .",
        "commit -qm start",
        "worktree add -q ../tree",
    ] {
        world.git(&line.split(' ').collect::<Vec<_>>());
    }
    Output::of(
        world
            .lab_command(&["inicio", "A"])
            .current_dir(world.root.join("tree")),
    )
    .exits(0);
    world.git(&["worktree", "move", "../tree", "../moved"]);
    world.project = world.root.join("moved");
    world.sh("run A").exits(0);
}

#[test]
fn among_many_transcripts_a_tasks_own_is_read_at_once() {
    let mut world = world!();
    let folder = world.root.join("many");
    world.set("CLAUDE_CONFIG_DIR", &folder);
    world.set("CLAUDE_CODE_SESSION_ID", "own-session");
    (0..600).for_each(|n| drop(world.write(folder.join(format!("projects/other/{n}.jsonl")), "")));
    world.sh("usage").exits(0);
    let started = world.value("inicio A", 0)["inicio"].clone();
    let mut lines = String::new();
    for number in 1..=2 {
        let message = serde_json::json!({"id": format!("m{number}"), "model": "m", "usage": {"output_tokens": 500}});
        let line = serde_json::json!({"type": "assistant", "sessionId": "own-session", "cwd": world.project, "timestamp": started, "message": message});
        lines += &format!("{line}\n");
        world.write(folder.join("projects/shop/own-session.jsonl"), &lines);
        assert_eq!(world.value("show A", 0)["tokens_salida"], 500 * number);
    }
}
