//! Exports from two machines, pooled by real engines.

use lab_testkit::{Output, repository, tool, world};

use crate::*;

fn said(id: u32, output: u64) -> String {
    let usage = json!({"input_tokens": 7, "cache_creation_input_tokens": 100, "cache_read_input_tokens": 2000, "output_tokens": output});
    let message = json!({"id": format!("msg_{id}"), "model": "claude-opus-5", "usage": usage, "content": [{"type": "text", "text": "a private word"}]});
    json!({"type": "assistant", "sessionId": "s", "cwd": "/home/ana/shop", "timestamp": format!("2026-03-0{id}T10:00:00Z"), "message": message}).to_string() + "\n"
}

/// What the shipped views hold, over a folder of exports.
pub fn pooled(world: &World, pool: &std::path::Path, engine: &str) -> Value {
    let mut python = world.command(tool("LAB_TEST_SQL"));
    python
        .current_dir(pool)
        .arg(repository().join("tests/usage/team.py"))
        .arg(engine)
        .arg(repository().join("packaging/team"));
    Output::of(&mut python).exits(0).json()
}

#[test]
#[ignore = "needs DuckDB and chdb"]
fn two_overlapping_machines_give_the_totals_of_their_union() {
    let (one, other, union) = (world!(), world!(), world!());
    // The second response was copied while it was still being written.
    for (world, lines) in [
        (&one, said(1, 10) + &said(2, 1)),
        (&other, said(2, 20) + &said(3, 300)),
    ] {
        append(&transcript(world, "s"), &lines);
        append(&transcript(&union, "s"), &lines);
    }
    one.copy("examples/dead-guard", &one.project);
    one.lab(&["selftest"]).exits(1);
    one.write(
        "lab.toml",
        "[build]\ncommand = 'true'\n[run]\ncommand = 'true'\n",
    );
    one.lab(&["inicio", "T-1"]).exits(0);
    one.lab(&["fin", "T-1"]);
    other
        .lab(&[
            "import",
            one.project.join("pruebas/metricas").to_str().unwrap(),
        ])
        .exits(0);
    let pool = union.root.join("pool");
    for (world, name) in [(&one, "one"), (&one, "again"), (&other, "other")] {
        let done = world.json(&["export", pool.join(name).to_str().unwrap()]);
        assert_eq!(
            (&done["responses"], &done["trials"]),
            (&json!(2), &json!(1))
        );
    }
    let totals = &union.json(&["usage"])["totals"];
    for engine in ["duckdb", "clickhouse"] {
        let views = pooled(&union, &pool, engine);
        for (at, field) in FIELDS.iter().chain(&["priced_cost_usd"]).enumerate() {
            assert!(
                (views[0][0][at].as_f64().unwrap() - totals[field].as_f64().unwrap()).abs() < 1e-9,
                "{field} in {engine}: {views}"
            );
        }
        assert_eq!(
            (&views[1], &views[2]),
            (&json!([[1, 0]]), &json!([["h-destructive-command"]])),
            "{engine}"
        );
    }
}

#[test]
fn an_export_has_no_text_and_no_path_and_replaces_only_an_export() {
    let world = world!();
    append(&transcript(&world, "s"), said(1, 10));
    for _ in 0..2 {
        world
            .lab(&["export", "out"])
            .exits(0)
            .says("Wrote 1 response, 0 trials, 0 verdicts");
    }
    let text = world.read("out/responses.jsonl");
    assert!(
        text.contains(r#""project":"shop""#)
            && !text.contains("private")
            && !text.contains("/home"),
        "{text}"
    );
    let manual = std::fs::read_to_string(repository().join("docs/export.md")).unwrap();
    for column in serde_json::from_str::<Value>(&text)
        .unwrap()
        .as_object()
        .unwrap()
        .keys()
    {
        assert!(manual.contains(&format!("`{column}`")), "{column}");
    }
    world.write("out/trials.jsonl", "mine\n");
    world.lab(&["export", "out"]).says("no export of Lab's");
    assert_eq!(world.read("out/trials.jsonl"), "mine\n");
}
