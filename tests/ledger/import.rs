use lab_testkit::{repository, world};
use serde_json::{Value, json};

use crate::{each, view};

fn sample(name: &str, file: &str) -> String {
    std::fs::read_to_string(
        repository()
            .join("tests/ledger/samples")
            .join(name)
            .join(file),
    )
    .unwrap()
}

#[test]
fn an_imported_ledger_keeps_its_bytes_and_its_conclusions_and_a_second_import_adds_nothing() {
    for name in ["all-types", "page-size"] {
        let (events, expected) = (sample(name, "events.jsonl"), sample(name, "expected.json"));
        let expected: Value = serde_json::from_str(&expected).unwrap();
        let pages = [events.clone(), format!("\u{feff}{}\r\n", events.replace('\n', "\r\n"))].map(|saved| {
            let world = world!();
            world.write(".pi/comprehension/s/events.jsonl", saved);
            assert_eq!(world.json(&["comprehension", "import", ".pi"])["imported"], events.lines().count());
            let again = world.json(&["comprehension", "import", ".pi/comprehension/s/events.jsonl"]);
            assert_eq!((&again["imported"], &again["skipped"]), (&json!(0), &json!([])));
            let model = world.json(&["comprehension"]);
            assert_eq!(
                json!({"current": each(&model["current"], "id"), "not_current": each(&model["history"], "id")}),
                expected
            );
            assert_eq!(view(&world, "events"), events);
            view(&world, "mental_model")
        });
        assert_eq!(pages[0], pages[1]);
    }
}

#[test]
fn torn_lines_are_reported_and_dangling_links_are_kept() {
    let world = world!();
    let event = |id: &str, supersedes: &[&str]| {
        json!({"id": id, "timestamp": "?", "family": "semantic", "type": "validation", "summary": id, "supersedes": supersedes,
               "attempts": [{"label": "run", "ok": true}]})
    };
    let lines = format!(
        "{}\n{{\"id\":\"sem-torn\",\"time{}\n[1]\n{}",
        event("a", &["late"]),
        event("b", &["c"]),
        event("c", &[])
    );
    world.write("one.jsonl", [lines.as_bytes(), b"\n\xff\xfe\n"].concat());
    let report = world.json(&["comprehension", "import", "one.jsonl"]);
    let lines: Vec<&Value> = report["skipped"]
        .as_array()
        .unwrap()
        .iter()
        .map(|skipped| &skipped["line"])
        .collect();
    assert_eq!(
        json!([report["imported"], lines, report["dangling"]]),
        json!([3, [2, 3, 5], ["late"]])
    );

    world.write(
        "two.jsonl",
        format!("{}\n{}", event("late", &[]), event("a", &["b"])),
    );
    world
        .lab(&["comprehension", "import", "two.jsonl"])
        .exits(0)
        .says("line 2: a different event already has the id a");
    let model = world.json(&["comprehension"]);
    assert_eq!(
        (each(&model["current"], "id"), each(&model["history"], "id")),
        (vec!["a", "b"], vec!["c", "late"])
    );
    assert_eq!(each(&model["current"], "support"), ["claimed"; 2]);

    world.write("notes.txt", "not a ledger");
    world
        .lab(&["comprehension", "import", "notes.txt"])
        .exits(2)
        .says("holds no event");
}

#[test]
fn an_imported_checkpoint_is_unchecked_and_keeps_its_lines() {
    let (author, rule) = crate::with_rule();
    let world = world!();
    world.write("retry.py", crate::RETRY);
    world.write("events.jsonl", view(&author, "events"));
    world
        .lab(&["comprehension", "import", "events.jsonl"])
        .exits(0);
    world
        .lab(&["comprehension"])
        .says("[unchecked] At most")
        .says("0 stale, 1 unchecked");
    world
        .lab(&["why", "retry.py:1"])
        .says("No checkpoint cites this code");
    world.lab(&["comprehension", "confirm", &rule]).exits(0);
    world.write("retry.py", crate::RETRY.replace("= 3", "= 5"));
    world.lab(&["why", "retry.py:3"]).says("STALE");
}
