//! Tasks, through the real executable. Most tests script the build and the tests with `sh`.

mod agent;
mod causes;
mod compilers;
mod conditions;
mod day;
mod faults;
mod files;
mod frameworks;
mod keeping;
mod notes;
mod rates;
mod report;
mod results;
mod runner;
mod shared_logic;
mod standing;
mod tables;

use lab_testkit::{Output, World, world};
use serde_json::Value;

/// A project whose build and tests are the scripts `build.sh` and `run.sh`. Both pass at first.
fn scripted() -> World {
    let world = world!();
    world.write(
        "lab.toml",
        "[build]\ncommand = ['sh', 'build.sh']\n[run]\ncommand = ['sh', 'run.sh']\n",
    );
    world.write("build.sh", "");
    world.write("run.sh", "");
    world
}

trait Tasks {
    /// Runs `lab` with the words of `line`, which a `+` joins into one argument.
    fn sh(&self, line: &str) -> Output;

    /// The JSON that `line` prints. It must exit with `code`.
    fn value(&self, line: &str, code: i32) -> Value;

    /// Has the task's next `step` print `text` and exit with `code`, and takes that step.
    fn attempt(&self, step: &str, id: &str, text: &str, code: i32) -> Output;

    fn rows(&self, file: &str) -> Vec<Value>;
}

impl Tasks for World {
    fn sh(&self, line: &str) -> Output {
        let words: Vec<String> = line
            .split_whitespace()
            .map(|word| word.replace('+', " "))
            .collect();
        self.lab(&words.iter().map(String::as_str).collect::<Vec<_>>())
    }

    #[track_caller]
    fn value(&self, line: &str, code: i32) -> Value {
        self.sh(&format!("{line} --json")).exits(code).json()
    }

    fn attempt(&self, step: &str, id: &str, text: &str, code: i32) -> Output {
        self.write("said.txt", text);
        self.write(format!("{step}.sh"), format!("cat said.txt; exit {code}"));
        self.lab(&[step, id, "--json"])
    }

    fn rows(&self, file: &str) -> Vec<Value> {
        self.read(format!("pruebas/metricas/{file}"))
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }
}

/// The named fields of `value`, as one line.
fn fields(value: &Value, names: &str) -> String {
    let text = |name: &str| {
        value
            .pointer(&format!("/{name}"))
            .map_or("?".into(), |field| {
                field.as_str().map_or(field.to_string(), String::from)
            })
    };
    names.split(' ').map(text).collect::<Vec<_>>().join(" ")
}

/// Copies the inventories of the made-up Acme API into the project.
fn with_inventories(world: &World) {
    world.write(
        "api-surface-2024.tsv",
        include_str!("data/api-surface-2024.tsv"),
    );
    world.write(
        "api-surface-2027.tsv",
        include_str!("data/api-surface-2027.tsv"),
    );
}

const INVENTED: &str =
    "Case.cs(1,1): error CS1061: 'Wall' does not contain a definition for 'GetWidth'\n";

/// Those fields of each of an attempt's errors.
fn causes(attempt: &Value, names: &str) -> Vec<String> {
    let errors = attempt["errores"].as_array().unwrap();
    errors.iter().map(|error| fields(error, names)).collect()
}
