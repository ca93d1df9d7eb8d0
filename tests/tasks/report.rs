//! `lab informe`.

use serde_json::json;

use crate::*;

fn with_rows(rows: impl IntoIterator<Item = Value>) -> World {
    let world = scripted();
    world.write(
        "rows.jsonl",
        rows.into_iter()
            .map(|row| format!("{row}\n"))
            .collect::<String>(),
    );
    world.sh("import rows.jsonl").exits(0);
    world
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn rates_leave_out_what_says_nothing_and_comparisons_are_paired() {
    let row = |id: &str, condition: &str, result: &str| json!({"id": id, "condicion": condition, "resultado": result, "modelo": "m", "dificultad_prevista": 2});
    let with = |mut row: Value, name: &str, value: Value| {
        row[name] = value;
        row
    };
    let mut rows = Vec::new();
    for id in ["A", "B", "C", "D", "E", "F"] {
        rows.push(row(id, "C0", "primer_intento"));
        rows.push(with(
            row(id, "C2", "no_resuelto"),
            "causa_fallos",
            json!(["E1", "C2", "E1"]),
        ));
    }
    rows.extend([
        with(
            row("A", "C1", "resuelto"),
            "compilaciones_fallidas",
            json!(4),
        ),
        with(
            row("B", "C1", "resuelto_con_ayuda"),
            "modelo",
            json!("other"),
        ),
        row("G", "C2", "primer_intento"),
        row("H", "C0", "imposible_api"),
        row("I", "C0", "detenida"),
        with(
            row("C", "C1", "primer_intento"),
            "contaminada",
            json!("read the inventory"),
        ),
        with(row("V", "C1", "primer_intento"), "version", json!("old")),
        with(row("V", "C0", "no_resuelto"), "version", json!("new")),
    ]);
    let world = with_rows(rows);
    let report = world.value("informe", 0);
    assert_eq!(
        fields(
            &report,
            "pass_at_1 primer_intento/n resueltas/casos por_modelo/other/resueltas/n"
        ),
        "0.4375 16 8 1"
    );
    assert_eq!(
        fields(
            &report["efecto_retroalimentacion"]["resueltas"],
            "valor n suficiente"
        ),
        "1.0 6 true"
    );
    assert_eq!(
        fields(
            &report["efecto_referencia"],
            "primer_intento/valor resueltas/valor resueltas/n resueltas/suficiente"
        ),
        "1.0 0.0 1 false"
    );
    assert_eq!(
        fields(
            &report,
            "iteraciones/2/valor iteraciones/2/n iteraciones/2/intervalo causas/1/causa causas/1/casos causas/1/n"
        ),
        "1.0 7 [1.0,1.0] E1 12 18"
    );
    let findings = "0/conclusion 1/conclusion 4/conclusion 5/evidencia/casos";
    assert_eq!(
        fields(&report["hipotesis"], findings),
        "supported: C0 solves more than C2 not seen seen 6"
    );
    assert_eq!(
        fields(
            &world.value("informe --enunciado ol", 0),
            "pass_at_1 primer_intento/n"
        ),
        "1.0 1"
    );
    world
        .sh("informe")
        .says("too little data")
        .says("Left out: 1 contaminated, 1 detenida, 1 imposible_api, 1 older statement.");
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn an_invention_that_a_correction_took_back_is_not_counted() {
    let world = scripted();
    with_inventories(&world);
    world.sh("inicio A").exits(0);
    world.write("Case.cs", "wall.Flip(); wall.GetWidth();");
    world.attempt("build", "A", INVENTED, 1).exits(1);
    world.sh("fin A").exits(0);
    let rate = || {
        fields(
            &world.value("informe", 0),
            "alucinacion/casos alucinacion/n",
        )
    };
    assert_eq!(rate(), "1 2");
    world.sh("corregir A --causa B1 --motivo ours").exits(0);
    assert_eq!(rate(), "0 2");
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_dialog_that_was_measured_and_declared_is_lost_time_once() {
    let closed = json!({"numero": 1, "tipo": "entorno", "minuto": 4, "espera": 2.5});
    let world = with_rows([
        json!({"id": "A", "resultado": "resuelto", "intervenciones": [closed]}),
        json!({"id": "A", "tipo": "run", "ok": true, "minuto": 1, "segundos_dialogo": 120}),
    ]);
    world.sh("informe").says("(2.5 min lost)");
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn an_empty_project_has_no_rate() {
    let world = scripted();
    assert_eq!(
        fields(&world.value("informe --html a.html", 0), "tareas pass_at_1"),
        "[] null"
    );
    assert!(world.read("a.html").contains("No task is on record"));
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn users_text_stays_text_and_their_files_are_not_replaced() {
    let world = with_rows([
        json!({"id": "=1|<script>x</script>", "modelo": "<img src=x>\u{1b}[2J", "resultado": "resuelto", "motivo": "<b>"}),
    ]);
    for _ in 0..2 {
        world
            .sh("informe --html a.html --markdown a.md --csv a.csv")
            .exits(0);
    }
    let page = world.read("a.html");
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains("<img"));
    assert!(world.read("a.md").contains(r"| =1\|\<script\>x"));
    assert!(world.read("a.csv").contains("\n'=1|<script>x</script>,1,"));
    assert!(!world.sh("informe").stdout.contains('\u{1b}'));
    assert_eq!(
        world.sh("informe --csv").stdout,
        world.read("a.csv").trim_start_matches('\u{feff}')
    );
    world
        .sh("informe --markdown lab.toml")
        .exits(1)
        .says("is not a report");
}

#[test]
fn a_filtered_report_says_so() {
    let world = with_rows([json!({"id": "A", "modelo": "m", "resultado": "primer_intento"})]);
    world
        .sh("informe --modelo m --markdown")
        .says("Filtered: only the model m.");
    world.sh("informe --modelo mm").says("No trial matches");
    world.sh("informe --modelo mm --html report.html").exits(0);
    let page = world.read("report.html");
    assert!(page.contains("No trial matches") && page.contains("the model mm"));
}

#[test]
#[ignore = "needs Chromium and Node"]
fn the_page_works_in_chromium_in_light_and_dark() {
    let world =
        with_rows(["A", "B", "C"].map(|id| json!({"id": id, "resultado": "primer_intento"})));
    with_inventories(&world);
    world.sh("inicio ELM-01").exits(0);
    world.attempt("build", "ELM-01", INVENTED, 1).exits(1);
    world.sh("fin ELM-01").exits(0);
    world.sh("informe --html report.html").exits(0);
    let mut node = world.command("node");
    node.env("NODE_PATH", lab_testkit::tool("LAB_TEST_WEB"));
    Output::of(
        node.arg(lab_testkit::repository().join("tests/tasks/report.cjs"))
            .arg("report.html"),
    )
    .exits(0);
}
