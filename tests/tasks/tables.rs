//! `lab import` of the tables that people keep.

use crate::*;

const DOCUMENT: &str = "\
# Métricas

| # | ID | Tarea |
|---|---|---|
| 1 | OTRA | No es un ensayo |

| ID | Modelo | Condición | Dif. prevista | Compilaciones | Ejecuciones | Interv. | Tokens salida | Tokens totales | Resultado | Causas |
|---|---|---|---|---|---|---|---|---|---|---|
| LOTE-PARVIS (23 pruebas) | opus | C0 | 3 | 2 (0 fallidas) | 5+ (2 crashes) | 5 | 18.138 | 3.127.911 | resuelto | E1 ×2, C5 + corregido |

Notas sobre PAR/VIS (hoy):
- Una cosa.
- Otra.

| ENT | opus | C0 | 4 | 2+9 manuales (7) | 1 (0) | 0 | — | — | **primer_intento** | ninguna |
";

#[test]
fn a_documents_table_comes_in_with_its_notes_and_follows_its_edits() {
    let world = world!();
    world.write(
        "m.md",
        format!("\u{feff}{}", DOCUMENT.replace('\n', "\r\n")),
    );
    world.sh("import m.md").exits(0).says("Imported 2 tasks");
    let counts = "dificultad_prevista compilaciones compilaciones_fallidas ejecuciones ejecuciones_fallidas intervenciones_humanas tokens_salida tokens_totales resultado causa_fallos";
    let batch = world.value("show LOTE-PARVIS", 0);
    assert_eq!(
        fields(&batch, counts),
        r#"3 2 0 5 2 5 18138 3127911 resuelto ["C5","E1"]"#
    );
    assert_eq!(
        fields(&batch, "causas/1/veces notas/1/texto notas/3/texto"),
        "2 ejecuciones: 5+ (2 crashes) Notas sobre PAR/VIS (hoy):\n- Una cosa.\n- Otra."
    );
    assert_eq!(
        fields(&world.value("show ENT", 0), counts),
        "4 11 7 1 0 0 null null primer_intento []"
    );

    world.write(
        "m.md",
        format!("{DOCUMENT}\nNotas sobre ENT: tarde.\n\nNotas sobre NADA: sin fila.\n"),
    );
    world
        .sh("import m.md")
        .exits(1)
        .says("Imported 1 task")
        .says("`Notas sobre NADA` names no row");
    assert_eq!(
        fields(
            &world.value("informe", 0),
            "tareas/1/notas/1/texto tareas/2"
        ),
        "Notas sobre ENT: tarde. ?"
    );
    world.write("other.md", "# Nothing\n");
    world
        .sh("import other.md")
        .exits(2)
        .says("no table with the columns");
}

#[test]
fn a_spreadsheet_gives_the_same_row_however_excel_saves_it() {
    let spanish = "ID;Condición;Inicio;Tiempo reloj;Tokens salida;Resultado;Contaminada;Notas;Sala\r\n;;;;;;;;\r\nAÑO-1;c0;03/10/2026 9:05;1.071,5;24.864;Resuelto;FALSO;\"diálogo; \"\"dos\"\"\";B\r\n";
    let plain = "id,condicion,inicio,tiempo_reloj,tokens_salida,resultado,notas,Sala\nAÑO-1,C0,2026-10-03T09:05,1071.5,24864,resuelto,\"diálogo; \"\"dos\"\"\",B\n";
    let ansi = |text: &str| text.chars().map(|c| c as u8).collect::<Vec<u8>>();
    let utf16 = format!("\u{feff}{spanish}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [
        ansi(spanish),
        ansi(&format!("sep=;\r\n{spanish}")),
        format!("\u{feff}{spanish}").into(),
        utf16,
        plain.into(),
    ] {
        let world = world!();
        world.write("t.CSV", bytes);
        world.sh("import t.CSV").exits(0).says("Imported 1 task");
        assert_eq!(
            fields(
                &world.value("show AÑO-1", 0),
                "inicio tiempo_reloj tokens_salida contaminada notas/0/texto notas/1/texto"
            ),
            r#"2026-10-03T09:05:00Z 1071.5 24864 null diálogo; "dos" Sala: B"#
        );
    }
}

#[test]
fn labs_own_csv_adds_nothing_and_a_rows_notes_are_kept() {
    let world = world!();
    for line in [
        "inicio A",
        "nota A one",
        "nota A two",
        "fin A",
        "informe --csv own.csv",
    ] {
        world.sh(line).exits(0);
    }
    world
        .sh("import own.csv")
        .exits(0)
        .says("Imported 0 tasks, 0 attempts and 0 corrections");
    world.write(
        "more.jsonl",
        r#"{"id": "B", "resultado": "resuelto", "Notas": ["x", "y"]}"#,
    );
    world.sh("import more.jsonl").exits(0);
    assert_eq!(
        fields(
            &world.value("informe", 0),
            "tareas/0/notas/2 tareas/1/notas/1/texto tareas/2"
        ),
        "? y ?"
    );
}

#[test]
fn a_loosely_typed_table_loses_no_row_and_gains_none() {
    let world = world!();
    world.write(
        "m.md",
        "ID | Cond. | Result | Causes\n-|-|-|-\nA | C1 | resuelto | 2xA1\n<!--\n| OLD | C0 | resuelto | |\n-->\n\
         ## Week 2\n| B | C2 | no_resuelto | |\n| **Total** | | | |\n",
    );
    world.sh("import m.md").exits(0).says("Imported 2 tasks");
    assert_eq!(
        fields(&world.value("show A", 0), "condicion causas/0/veces"),
        "C1 2"
    );
    assert_eq!(
        fields(&world.value("show B", 0), "condicion resultado"),
        "C2 no_resuelto"
    );
}

#[test]
fn a_number_that_may_have_thousands_or_decimals_is_named() {
    let world = world!();
    world.write(
        "a.csv",
        "ID,Resultado,Tiempo reloj,Inicio\nA,resuelto,\"1,234\",\nB,resuelto,\"1,234.5\",2026/11/04 16:05\n",
    );
    world.write(
        "b.csv",
        "ID;Resultado;Tiempo reloj\nC;resuelto;1.234\nD;resuelto;1,25\n",
    );
    world
        .sh("import a.csv")
        .exits(1)
        .says("a.csv:2: tiempo_reloj: cannot tell whether `1,234`");
    world
        .sh("import b.csv")
        .exits(1)
        .says("b.csv:2: tiempo_reloj: cannot tell whether `1.234`");
    for (id, minutes) in [("B", 1234.5), ("D", 1.25)] {
        assert_eq!(
            world.value(&format!("show {id}"), 0)["tiempo_reloj"],
            minutes
        );
    }
    assert!(world.value("show B", 0)["inicio"].is_string());
    world.write("c.xlsx", "PK");
    world
        .sh("import c.xlsx")
        .exits(2)
        .says("save its sheet as CSV");
}

#[test]
fn a_row_that_gives_no_time_has_none() {
    let world = world!();
    world.write(
        "t.csv",
        "id,resultado,tiempo_reloj,tiempo_activo\nA,resuelto,,\nB,resuelto,5,\nC,resuelto,,3\n",
    );
    world.sh("import t.csv").exits(0);
    for (id, times) in [("A", "null null"), ("B", "5.0 5.0"), ("C", "null 3.0")] {
        let task = world.value(&format!("show {id}"), 0);
        assert_eq!(fields(&task, "tiempo_reloj tiempo_activo"), times);
    }
    world.sh("show A").says("? min");
}
