//! Review studies, through the real executable, on the example study.

mod freeze;
mod gates;
mod reviews;
mod runs;

use lab_testkit::{Output, World, world};
use serde_json::Value;

const TASKS: [&str; 3] = ["small", "medium", "large"];

fn example() -> World {
    let world = world!();
    world.copy("examples/study", ".");
    world
}

/// Runs `lab study` with the words of a line.
fn study(world: &World, line: &str) -> Output {
    world.lab(
        &["study"]
            .into_iter()
            .chain(line.split(' '))
            .collect::<Vec<_>>(),
    )
}

fn read(world: &World, file: &str) -> Value {
    serde_json::from_str(&world.read(file)).unwrap()
}

/// Replaces the first `from` in a file, which must hold it.
#[track_caller]
fn edit(world: &World, file: &str, from: &str, to: &str) {
    let text = world.read(file);
    assert!(text.contains(from), "no `{from}` in {file}");
    world.write(file, text.replacen(from, to, 1));
}

/// Prepares work/TASK, and does what the agent would.
fn work(world: &World, task: &str) {
    study(world, &format!("prepare tasks/{task}.json work/{task}")).exits(0);
    world.write(
        format!("work/{task}/postage.sh"),
        world.read(format!("scripted/{task}/postage.sh")),
    );
}

fn import(world: &World, task: &str) -> Output {
    study(
        world,
        &format!("import-run tasks/{task}.json work/{task} scripted/{task}/events.jsonl {task}"),
    )
}

fn register(world: &World, task: &str) -> Output {
    let files = ["current", "post-hoc", "runtime"]
        .map(|name| format!("scripted/{task}/{name}.json"))
        .join(" ");
    study(
        world,
        &format!("register-artifacts {task} {files} scripted/metadata.json"),
    )
}

fn audit(world: &World, task: &str) -> Output {
    study(
        world,
        &format!("audit-run {task} scripted/{task}/audit.json"),
    )
}

/// Takes each task as far as an audited run, in a folder of its name.
fn audited(world: &World, tasks: &[&str]) {
    for task in tasks {
        work(world, task);
        import(world, task).exits(0);
        register(world, task).exits(0);
        audit(world, task).exits(0).says("audit-complete");
    }
}

/// The paths of all the files under a folder, sorted.
fn files(folder: &std::path::Path) -> Vec<String> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.file_type().unwrap().is_dir() {
            found.extend(
                files(&entry.path())
                    .iter()
                    .map(|inner| format!("{name}/{inner}")),
            );
        } else {
            found.push(name);
        }
    }
    found.sort();
    found
}
