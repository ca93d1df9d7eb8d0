//! What Lab's own commands withhold under C1 to C3.

use crate::*;

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn without_the_reference_lab_gives_no_hint_until_the_end() {
    for condition in ["C1", "C3"] {
        let world = scripted();
        with_inventories(&world);
        world.sh("api search Wall.Width").exits(0);
        world
            .sh(&format!("inicio A -condicion {condition}"))
            .exits(0);
        world
            .sh("api search Wall.Width")
            .exits(1)
            .says("allows no API reference");
        world.sh("api inventory some.dll").exits(1);
        let built = world.attempt("build", "A", INVENTED, 1).exits(1).stdout;
        let views = world.read("pruebas/metricas/tareas.jsonl")
            + &world.read("pruebas/metricas/intentos.jsonl");
        for text in [built, views, world.sh("show A --json").stdout] {
            assert!(
                text.contains("CS1061") && !text.contains("Wall.Width") && !text.contains("\"A1\""),
                "{text}"
            );
        }
        let error = &world.value("fin A", 0)["errores_compilacion"][0];
        assert_eq!(fields(error, "causa cercanos/0"), "A1 Wall.Width");
        world.sh("api search Wall.Width").exits(0);
    }
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_blind_run_looks_the_same_whatever_it_did() {
    for condition in ["C2", "C3"] {
        let seen = [
            ("FAIL x\nSystem.Exception: boom", 1, "no_resuelto 1"),
            ("PASS x", 0, "primer_intento 0"),
        ]
        .map(|(text, code, result)| {
            let world = scripted();
            world
                .sh(&format!("inicio A -condicion {condition}"))
                .exits(0);
            let run = world.attempt("run", "A", text, code).exits(0);
            world
                .sh("intervencion A it+showed+nothing --tipo observacion")
                .exits(0);
            world
                .sh("corregir A --intento run-1 --causa C5 --motivo probe")
                .exits(1)
                .says("once it is closed");
            let views = ["tareas.jsonl", "intentos.jsonl"].map(|file| world.rows(file).remove(0));
            let mut seen = serde_json::json!([
                run.json(),
                run.stderr,
                world.value("show A", 0),
                world.value("informe", 0),
                views
            ]);
            without_times(&mut seen);
            let task = world.value("fin A resuelto", 0);
            assert_eq!(
                fields(
                    &task,
                    "resultado ejecuciones_fallidas intervenciones_humanas"
                ),
                format!("{result} 0")
            );
            assert_eq!(world.rows("intentos.jsonl")[0]["ok"], code == 0);
            seen
        });
        assert_eq!(seen[0], seen[1]);
    }
}

fn without_times(value: &mut Value) {
    let varying = [
        "fecha",
        "minuto",
        "inicio",
        "tiempo_reloj",
        "tiempo_activo",
        "uid",
        "huella",
        "carpeta",
        "proyecto",
        "excluidas",
    ];
    match value {
        Value::Object(fields) => {
            fields.retain(|name, _| !varying.contains(&name.as_str()));
            fields.values_mut().for_each(without_times);
        }
        Value::Array(items) => items.iter_mut().for_each(without_times),
        _ => {}
    }
}

#[test]
fn settings_that_would_be_misread_are_refused() {
    let world = world!();
    for (text, cause) in [
        (
            &b"# A\xf1o\n[[causes]]\nmessage = 'l\xednea'\ncause = 'C3'\n"[..],
            "line 3 is not UTF-8",
        ),
        (
            b"[conditions]\ndocumentation = [\"docs\\revit\"]\n",
            "is an escape",
        ),
        (
            b"[conditions]\ndocumentation = ['docs/*.md']\n",
            "no wildcard",
        ),
    ] {
        world.write("lab.toml", text);
        world.sh("inicio A").exits(2).says(cause);
    }
    world.write("lab.toml", "");
    world.write(
        "api-surface.tsv",
        "type\tmember\n\"Door\tWidth\nWall\tHeight\nRoof\tSlope\n",
    );
    world.sh("api search Wall").exits(2).says("not closed");
}
