//! Real test frameworks, through passes, failures, skips, aborts, retries and parallel runs.

mod cargo;
mod dotnet;
mod go;
mod jvm;
mod node;
mod python;

use std::path::Path;

use crate::*;

fn put_on_path(world: &mut World, folder: &Path) {
    let inherited = std::env::split_paths(&world.env["PATH"]);
    let path = std::env::join_paths([folder.to_owned()].into_iter().chain(inherited));
    world.set("PATH", path.unwrap());
}

/// Has `lab run` take this line for the shell.
fn with_command(world: &World, line: &str) {
    world.write(
        "lab.toml",
        format!("[run]\ncommand = {}", serde_json::json!(line)),
    );
}

/// The first run of a new trial, whose batch is `wanted` unless that is empty.
fn first_run(world: &World, wanted: &str) -> Value {
    let batch = ["--pruebas", wanted];
    world
        .lab(
            &[
                &["inicio", "T"],
                &batch[..if wanted.is_empty() { 0 } else { 2 }],
            ]
            .concat(),
        )
        .exits(0);
    let run = world.sh("run T --json");
    world.sh("fin T detenida --motivo next").exits(0);
    let mut value = run.json();
    assert_eq!(run.code == 0, value["verde"] == true, "{run:?}");
    value["salida"] = run.stderr.into();
    value
}

/// Demands a first run's state and its tests that passed, failed and were skipped, as in `fallido 2/1/0`.
#[track_caller]
fn expect(world: &World, wanted: &str, expected: &str) -> Value {
    let run = first_run(world, wanted);
    let count = |ok: bool, more: &str| {
        let named = run["pruebas"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|test| test["ok"] == ok);
        named.count() as u64 + run[more].as_u64().unwrap_or(0)
    };
    let (passed, failed) = (
        count(true, "pruebas_sin_listar"),
        count(false, "fallos_sin_listar"),
    );
    let skipped = run["pruebas_omitidas"].as_u64().unwrap_or(0);
    let found = format!("{} {passed}/{failed}/{skipped}", fields(&run, "estado"));
    assert!(
        found.starts_with(expected),
        "{found}, not {expected}: {run:#}\n{}",
        fields(&run, "salida")
    );
    run
}

/// Each error's test or name and its cause, sorted.
fn causes(run: &Value) -> Vec<String> {
    let mut causes = crate::causes(run, "simbolo causa");
    causes.sort();
    causes
}
