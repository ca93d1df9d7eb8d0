//! `lab audit`, and the shapes of harness that it reads.

use lab_testkit::{World, world};
use serde_json::{Value, json};

use crate::{assert_probe, example, replace, selftest};

fn findings(world: &World) -> Vec<String> {
    let output = world.lab(&["audit", "--json"]);
    let found = output.json()["findings"].as_array().unwrap().clone();
    output.exits((!found.is_empty()).into());
    found
        .iter()
        .map(|one| {
            format!(
                "{} {}:{}",
                one["rule"].as_str().unwrap(),
                one["file"].as_str().unwrap(),
                one["line"]
            )
        })
        .collect()
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn each_rule_is_found_at_its_line() {
    for (file, from, to, finding) in [
        (
            "AGENTS.md",
            "# Tally",
            "# {{PROJECT_NAME}}",
            "placeholder AGENTS.md:1",
        ),
        (
            "feature_list.json",
            "Skip empty lines",
            "TODO",
            "placeholder feature_list.json:10",
        ),
        (
            "feature_list.json",
            "npm test: 1 + 2 + 3 gives 6",
            " n/a ",
            "done-without-evidence feature_list.json:3",
        ),
        (
            "feature_list.json",
            "[],",
            "[\"feat-002\"],",
            "dependency-cycle feature_list.json:3",
        ),
        (
            "feature_list.json",
            "[\"feat-001\"]",
            "\"feat-001, feat-007\"",
            "dangling-dependency feature_list.json:10",
        ),
        (
            "feature_list.json",
            "\"done\"",
            "\"En Progreso\"",
            "double-active feature_list.json:10",
        ),
        (
            "feature_list.json",
            "[\n    {",
            "[\n    {\"id\": \"FEAT-002\"},{",
            "duplicate-id feature_list.json:10",
        ),
        (
            "feature_list.json",
            "\"\"\n",
            "\"\",\n",
            "unreadable feature_list.json:16",
        ),
        (
            "progress.md",
            "feat-002:",
            "**Feat-020**:",
            "ghost-id progress.md:4",
        ),
        (
            "AGENTS.md",
            "run lint",
            "run lint:all",
            "missing-command AGENTS.md:6",
        ),
        (
            "goal-contract.md",
            "40",
            "forty",
            "unreadable goal-contract.md:7",
        ),
        (
            ".claude/settings.json",
            "\"Stop\":",
            "\"Stop\"",
            "missing-hooks .claude/settings.json:13",
        ),
    ] {
        let world = example();
        replace(&world, file, from, to);
        assert_eq!(findings(&world), [finding]);
        let report = selftest(&world);
        assert_eq!(
            json!([report["ok"], report["negative_case"]]),
            json!([false, false]),
            "{finding}"
        );
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn ordinary_text_is_no_finding() {
    let world = example();
    world.write(
        "packages/web/package.json",
        r#"{"scripts": {"dev": "vite"}}"#,
    );
    let text = "Revisa TODO antes. Use `{{ name }}` in templates, `npm run <script>`, `npm run dev` and `npm run e2e --if-present`.\n";
    world.write("CLAUDE.md", text);
    world.write(
        "progress.md",
        "TODO: feat-002 needs UTF-8 and v2; see feat-001.\nActive feature: none\n",
    );
    assert_eq!(findings(&world), [""; 0]);
    assert!(!world.lab_home.exists());
    world!().lab(&["audit"]).exits(1).says("nothing to audit");
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn every_shape_of_list_is_probed_in_its_own_terms() {
    let feature =
        |id: Value| json!({"id": id, "Status": "Completed", "evidence": ["ok"], "dependsOn": []});
    let legend = json!({"todo": "", "analyzing": "", "pass": ""});
    for files in [
        json!({"feature_list.json": [feature(7.into())]}),
        json!({"feature_list.json": {"login": feature("login".into()), "version": 2}}),
        json!({".harness/feature_list.json": {"status_legend": legend, "features": [{"id": "F1", "status": "todo", "evidence": null, "deps": []}]}}),
        json!({"feature_list.json": {"features": ["features/a.json"]}, "features/a.json": feature("a-1".into())}),
        json!({"feature_list.json": [{"id": "a-1", "file": "features\\a.json"}], "features/a.json": feature("a-1".into())}),
        json!({"harness-manifest.json": {"files": {"feature_list": "plan/work.json"}}, "plan/work.json": [feature("T1".into())]}),
    ] {
        let world = world!();
        files.as_object().unwrap().iter().for_each(|(name, value)| {
            drop(world.write(name, format!("\u{feff}{value:#}").replace('\n', "\r\n")))
        });
        world.write("claude.md", "Work.\n");
        world.write("PROGRESS.md", "Begun.\n");
        let report = selftest(&world);
        assert_eq!(report["ok"], true, "{files}: {report:#}");
        for id in [
            "placeholder",
            "done-without-evidence",
            "dependency-cycle",
            "dangling-dependency",
            "double-active",
        ] {
            assert_probe(&report, id, "MUERDE", "");
        }
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_manifest_cannot_point_outside_the_project() {
    let world = example();
    world.write("../notes.md", "");
    world.write(
        "harness-manifest.json",
        "{\n\"progress\": \"../notes.md\"\n}",
    );
    assert_eq!(findings(&world), ["unreadable harness-manifest.json:2"]);
}

#[test]
fn any_way_of_saying_done_needs_evidence() {
    let world = lab_testkit::world!();
    world.write(
        "harness-manifest.json",
        r#"{"Files": {"features": "plan.json"}}"#,
    );
    for mark in [
        r#""passes": "Yes""#,
        r#""passes": 1"#,
        r#""status": true"#,
        r#""completed": true"#,
    ] {
        world.write(
            "plan.json",
            format!(r#"[{{"id": "a", {mark}, "evidence": ""}}]"#),
        );
        world.lab(&["audit"]).exits(1).says("done-without-evidence");
    }
}
