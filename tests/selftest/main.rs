//! Selftest, try, init, audit, repair, guard and watch, through the real executable.

mod agents;
mod agreement;
mod audit;
mod catalogue;
mod clients;
mod confinement;
mod gate;
mod guard;
mod init;
mod past;
mod repair;
mod shells;
mod styles;
mod verdicts;
mod watch;

use lab_testkit::{World, repository, tool};
use serde_json::{Value, json};

const SETTINGS: &str = ".claude/settings.json";

fn cases(file: &str) -> Vec<Value> {
    let text =
        std::fs::read_to_string(repository().join("tests/selftest/cases").join(file)).unwrap();
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn unpack(world: &World, case: &Value) {
    for (name, file) in case["files"].as_object().unwrap() {
        world.write(name, file["content"].as_str().unwrap());
        world.set_mode(
            name,
            if file["executable"] == true {
                0o755
            } else {
                0o644
            },
        );
    }
}

/// Checks every case, two at a time, and reports all that fail.
fn check_all(cases: &[Value], check: impl Fn(&Value) -> Option<String> + Sync) {
    assert!(!cases.is_empty());
    let failures: Vec<String> = std::thread::scope(|scope| {
        let halves: Vec<_> = cases
            .chunks(cases.len().div_ceil(2))
            .map(|half| scope.spawn(|| half.iter().filter_map(&check).collect::<Vec<_>>()))
            .collect();
        halves
            .into_iter()
            .flat_map(|half| half.join().unwrap())
            .collect()
    });
    assert!(
        failures.is_empty(),
        "{} of {} failed:\n{}",
        failures.len(),
        cases.len(),
        failures.join("\n")
    );
}

fn example() -> World {
    let world = lab_testkit::world!();
    world.copy("examples/harness", "");
    world
}

/// The report, after checking that the exit code agrees with it.
#[track_caller]
fn selftest(world: &World) -> Value {
    let output = world.lab(&["selftest", "--no-daemon", "--json"]);
    let report = output.json();
    output.exits(i32::from(report["ok"] != true));
    report
}

#[track_caller]
fn probe<'r>(report: &'r Value, id: &str) -> &'r Value {
    report["probes"]
        .as_array()
        .unwrap()
        .iter()
        .find(|probe| probe["id"] == id)
        .unwrap_or_else(|| panic!("no {id} in {report:#}"))
}

/// Demands a verdict, and some words in what the probe says.
#[track_caller]
fn assert_probe(report: &Value, id: &str, verdict: &str, words: &str) {
    let probe = probe(report, id);
    assert!(
        probe["verdict"] == verdict && probe.to_string().contains(words),
        "wanted {verdict} and `{words}`: {probe:#}"
    );
}

fn hook(event: &str, matcher: &str, command: &str) -> Value {
    json!({"hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}})
}

fn replace(world: &World, file: &str, from: &str, to: &str) {
    let text = world.read(file);
    assert!(text.contains(from), "no `{from}` in {file}");
    std::fs::write(world.project.join(file), text.replace(from, to)).unwrap();
}

/// Puts one more program on the world's `PATH`.
fn install(world: &mut World, name: &str, variable: &str) {
    let folder = world.root.join("bin");
    std::fs::create_dir_all(&folder).unwrap();
    world.link(folder.join(name), tool(variable));
    world.set(
        "PATH",
        format!("{}:{}", folder.display(), world.env["PATH"].display()),
    );
}

#[track_caller]
fn assert_only_unguarded_kinds_are_omitted(report: &Value) {
    let probes = report["probes"].as_array().unwrap();
    let bite = probes
        .iter()
        .filter(|probe| probe["verdict"] == "MUERDE")
        .count();
    let unguarded = probes
        .iter()
        .filter(|probe| probe["unguarded"] == true)
        .count();
    assert!(bite >= 17 && bite + unguarded == probes.len(), "{report:#}");
}
