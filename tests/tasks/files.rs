//! `tareas.jsonl`, `intentos.jsonl` and `lab import`.

use crate::*;

const TASKS: &str = "pruebas/metricas/tareas.jsonl";

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn the_files_follow_each_change_and_keep_what_a_person_wrote() {
    let world = scripted();
    let by_hand: &[u8] = b"{\"id\": \"OLD\",  \"nota\": \"a\xf1o\"}\r\nnot json\n";
    world.write(TASKS, by_hand);
    world.sh("inicio A").exits(0);
    world.sh("build A").exits(0);
    world.sh("run A").exits(0);
    world.sh("fin A").exits(0);
    let bytes = std::fs::read(world.project.join(TASKS)).unwrap();
    let own: Value = serde_json::from_slice(bytes.strip_prefix(by_hand).unwrap()).unwrap();
    assert_eq!(
        fields(&own, "id resultado compilaciones tokens_salida"),
        "A primer_intento 1 null"
    );
    assert_eq!(
        world
            .rows("intentos.jsonl")
            .iter()
            .map(|row| fields(row, "id tipo ok"))
            .collect::<Vec<_>>(),
        ["A build true", "A run true"]
    );

    std::fs::remove_dir_all(world.project.join("pruebas")).unwrap();
    world.sh("inicio B").exits(0);
    assert_eq!(
        (
            world.rows("tareas.jsonl").len(),
            world.rows("intentos.jsonl").len()
        ),
        (2, 2)
    );
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn an_edited_row_survives_and_imports_as_a_correction() {
    let world = scripted();
    world.sh("inicio A").exits(0);
    let edited = world.read(TASKS).replace(
        "\"consultas_referencia\":null",
        "\"consultas_referencia\":4",
    );
    // As PowerShell 5.1 saves it.
    let utf16 = format!("\u{feff}{}", edited.replace('\n', "\r\n"));
    world.write(
        TASKS,
        utf16
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    world.sh("build A").exits(0);
    assert!(world.read(TASKS).starts_with(edited.trim_end()));
    world.sh("informe").says("1 row that this report lacks");
    assert_eq!(
        fields(&world.value("import", 0), "tareas correcciones"),
        "0 1"
    );
    assert_eq!(
        fields(&world.value("import", 0), "tareas correcciones"),
        "0 0"
    );
    assert_eq!(
        fields(
            &world.value("fin A", 0),
            "consultas_referencia compilaciones"
        ),
        "4 1"
    );

    world.write(TASKS, world.read(TASKS).replace("no_resuelto", "resuelto"));
    world
        .sh("import")
        .exits(1)
        .says("the record says no_resuelto");
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn an_edit_counts_without_its_digest_and_never_undoes_later_work() {
    let (there, here) = (scripted(), scripted());
    there.sh("inicio A").exits(0);
    there.write(
        TASKS,
        there.read(TASKS).replace(
            "\"consultas_referencia\":null",
            "\"consultas_referencia\":4",
        ),
    );
    there.sh("build A").exits(0);
    let import = || here.lab(&["import", there.project.to_str().unwrap()]);
    let counts = || {
        fields(
            &here.value("show A", 0),
            "compilaciones consultas_referencia",
        )
    };
    import().exits(1).says("an earlier state");
    assert_eq!(counts(), "1 null");
    there.sh("import").exits(0);
    import().exits(0);
    assert_eq!(counts(), "1 4");

    there.sh("fin A").exits(0);
    let mut row = there.rows("tareas.jsonl").remove(1);
    row["modelo"] = "by hand".into();
    row.as_object_mut().unwrap().remove("huella");
    there.write(TASKS, row.to_string());
    assert_eq!(there.value("import", 0)["correcciones"], 1);
    assert_eq!(there.value("show A", 0)["modelo"], "by hand");
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn another_machines_files_merge_once_and_follow_its_later_changes() {
    let (there, here) = (scripted(), scripted());
    there.sh("inicio A -dificultad 4").exits(0);
    there
        .attempt("run", "A", "expected 3, got 9.8425", 1)
        .exits(1);
    here.sh("inicio A").exits(0);
    let import = |from: &World, to: &World| {
        fields(
            &to.json(&["import", from.project.to_str().unwrap()]),
            "tareas intentos",
        )
    };
    assert_eq!(
        [import(&there, &here), import(&there, &here)],
        ["1 1", "0 0"]
    );
    let stale = here.write("stale.jsonl", there.read(TASKS));
    there.attempt("run", "A", "", 0).exits(0);
    there.sh("fin A").exits(0);
    assert_eq!(import(&there, &here), "1 1");
    here.json(&["import", stale.to_str().unwrap()]);
    let task = here.value("show A --ensayo 2", 0);
    assert_eq!(
        fields(
            &task,
            "resultado dificultad_prevista causa_fallos intentos/1/ok importada"
        ),
        r#"resuelto 4 ["C2"] true true"#
    );
    assert_eq!(
        [
            import(&here, &there),
            import(&there, &here),
            import(&here, &there)
        ],
        ["1 0", "0 0", "0 0"]
    );
    for world in [here, there] {
        assert_eq!(
            (
                world.rows("tareas.jsonl").len(),
                world.rows("intentos.jsonl").len()
            ),
            (2, 2)
        );
    }
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn rows_written_by_hand_are_read_as_people_write_them() {
    let world = scripted();
    let rows = [
        r#"{"ID":"GEO","Condicion":"c0","dificultad_prevista":"3","compilaciones":4,"compilaciones_fallidas":1,"tokens_salida":"16.423","tokens_entrada":"—","tiempo_reloj":"3,6","resultado":"Resuelto (2 iteraciones)","causa_fallos":"A1, E1 ×2","errores_compilacion":["CS0117 WallsLightWeight"],"inicio":"2026-10-18T10:00:00"}"#,
        r#"{"id":"PIPE","resultado":"resuelto","causa_fallos":["B1","D2"]}"#,
        "",
        "{broken",
    ];
    world.write(TASKS, rows.join("\r\n"));
    world.write(
        "pruebas/metricas/intentos.jsonl",
        "{\"id\":\"GEO\",\"tipo\":\"build\",\"ok\":\"True\",\"segundos\":\"2,5\"}\n".repeat(2),
    );
    let done = world.value("import", 1);
    assert_eq!(fields(&done, "tareas intentos"), "2 2");
    let skipped = done["omitidas"].to_string();
    assert!(
        skipped.contains("tareas.jsonl:4: not JSON")
            && skipped.contains("tareas.jsonl:2: causa_fallos: `D2`"),
        "{skipped}"
    );
    let shown = "tokens_salida tokens_entrada tiempo_reloj resultado causas/1/veces errores_compilacion/0/codigo intentos/1/ok";
    assert_eq!(
        fields(&world.value("show GEO", 0), shown),
        "16423 null 3.6 resuelto 2 CS0117 true"
    );
    assert_eq!(fields(&world.value("import", 1), "tareas intentos"), "0 0");
    world.sh("inicio NEW").exits(0);
    assert_eq!(world.rows("tareas.jsonl").len(), 3);
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn trials_of_one_task_and_day_stay_apart_and_an_edit_updates_its_own() {
    let world = scripted();
    let row = |condition: &str, result: &str| {
        format!(
            "{}\n",
            serde_json::json!({"id": "A", "inicio": "2026-10-18", "condicion": condition, "resultado": result})
        )
    };
    for last in ["no_resuelto", "detenida"] {
        world.write("a.jsonl", row("C0", "resuelto") + &row("C0", last));
        world.write("b.jsonl", row("C2", "primer_intento"));
        world.sh("import a.jsonl b.jsonl").exits(0);
        let results = "tareas/0/resultado tareas/1/resultado tareas/2/resultado tareas/3";
        assert_eq!(
            fields(&world.value("informe", 0), results),
            format!("resuelto {last} primer_intento ?")
        );
    }
}
