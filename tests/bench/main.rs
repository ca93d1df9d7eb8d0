//! `lab bench`, and the conditions of tasks, through the real executable.

mod claude;
mod commands;
mod contests;
mod mining;
mod suites;

use lab_testkit::{Output, World, world};
use serde_json::Value;

/// A project with a suite of one task, `T`, whose check wants `answer` to hold 42.
fn with_suite() -> World {
    let world = world!();
    world.write(
        "suite/suite.toml",
        "[check]\ncommand = ['sh', 'check.sh']\n",
    );
    world.write("suite/T/task.toml", "difficulty = 2\n");
    world.write("suite/T/statement.md", "Write the answer.\nIn a file.\n");
    world.write(
        "suite/T/check/check.sh",
        "# LAB-HIDDEN\ngrep -qx 42 answer\n",
    );
    world.write("suite/base/lab.toml", LAB_TOML);
    world.write("suite/base/try.sh", "echo THE-RUN-SAYS; test -f answer\n");
    world.write("suite/base/acme.tsv", INVENTORY);
    world.write("suite/base/manual/walls.md", "THE-MANUAL-SAYS\n");
    world
}

const LAB_TOML: &str = "[build]\ncommand = ['true']\n[run]\ncommand = ['sh', 'try.sh']\n\
                        [api]\ninventory = 'acme.tsv'\n[conditions]\ndocumentation = ['manual']\n";
const INVENTORY: &str =
    "namespace\ttype\tmember\tsignature\nAcme\tWall\tHeight\tTHE-INVENTORY-SAYS\n";

fn bench(world: &World, args: &[&str]) -> Output {
    world.lab(&[&["bench", "run", "suite", "--yes", "--json"], args].concat())
}

/// One field of each trial.
fn column(run: &Value, field: &str) -> Value {
    listed(run, "trials", field)
}

fn listed(answer: &Value, list: &str, field: &str) -> Value {
    let entries = answer[list].as_array().unwrap();
    entries.iter().map(|entry| entry[field].clone()).collect()
}

/// Makes a client's name stand for the pinned client.
fn put_on_path(world: &mut World, id: &str) {
    let folder = world.home.join("bin");
    std::fs::create_dir_all(&folder).unwrap();
    world.link(
        folder.join(id),
        lab_testkit::tool(&format!("LAB_TEST_{}", id.to_uppercase())),
    );
    let path = std::env::split_paths(&world.env["PATH"]).collect::<Vec<_>>();
    world.set(
        "PATH",
        std::env::join_paths([folder].into_iter().chain(path)).unwrap(),
    );
}
