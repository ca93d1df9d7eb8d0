use lab_testkit::World;

use crate::{TASKS, audited, edit, example, read, study};

/// The names of the checks that a run of a report fails.
fn failed(world: &World, report: &str, run: usize) -> Vec<String> {
    let checks = read(world, report)["runs"][run]["checks"].take();
    checks
        .as_object()
        .unwrap()
        .iter()
        .filter(|(_, holds)| **holds == false)
        .map(|(name, _)| name.clone())
        .collect()
}

#[test]
fn a_failed_history_gate_exits_1_names_its_checks_and_makes_no_run_eligible() {
    let world = example();
    // A small task needs no unique claim, and the others do.
    for task in ["small", "medium"] {
        edit(
            &world,
            &format!("scripted/{task}/audit.json"),
            "review-relevant",
            "contextual",
        );
    }
    edit(
        &world,
        "scripted/medium/events.jsonl",
        r#""type":"goal""#,
        r#""type":"goal","status":"refuted""#,
    );
    for (from, to) in [
        (r#""supported""#, r#""contradicted""#),
        (r#""medium""#, r#""high""#),
        ("[]", r#"["lost"]"#),
    ] {
        edit(&world, "scripted/large/audit.json", from, to);
    }
    audited(&world, &TASKS);
    study(&world, "gate gate.json small small large").exits(2);
    study(&world, "gate gate.json small medium large")
        .exits(1)
        .says("The history gate failed");
    assert_eq!(failed(&world, "gate.json", 0), [""; 0]);
    assert_eq!(
        failed(&world, "gate.json", 1),
        [
            "required_semantic_coverage",
            "runtime_unique_relevant_claim"
        ]
    );
    assert_eq!(
        failed(&world, "gate.json", 2),
        [
            "current_state_accurate",
            "no_high_severity_contradictions",
            "no_pipeline_or_privacy_failures"
        ]
    );
    study(&world, "gate again.json small medium large")
        .exits(1)
        .says("already judged");
    study(&world, "formative study R1 small medium large")
        .exits(1)
        .says("gate-failed");
}

#[test]
fn the_hybrid_gate_leads_to_two_packets_whose_seed_is_never_printed() {
    let world = example();
    audited(&world, &["medium", "large"]);
    edit(
        &world,
        "scripted/hybrid-registration.json",
        "{",
        r#"{"assignment_seed": 987654321,"#,
    );
    let gate = "hybrid-gate gate.json scripted/hybrid-registration.json";
    study(&world, &format!("{gate} large medium"))
        .exits(2)
        .says("in that order");
    let printed = study(&world, &format!("{gate} medium large --json"))
        .exits(0)
        .stdout
        + &study(
            &world,
            "hybrid-formative study R1 gate.json medium large --cap 1 --json",
        )
        .exits(0)
        .stdout;
    assert!(
        !printed.contains("987654321") && !printed.contains("post_hoc\""),
        "{printed}"
    );

    for packet in ["P01", "P02"] {
        study(
            &world,
            &format!("review-start study/reviewer/packets/{packet}"),
        )
        .exits(0);
        lab_testkit::eventually("the cap falls", || {
            !study(&world, "status study").stdout.contains("running")
        });
    }
    study(&world, "open-key study").exits(0);
    assert_eq!(
        read(&world, "study/researcher-key.json")["seed"],
        987_654_321
    );
    study(&world, "analyze out study")
        .exits(0)
        .says("hybrid")
        .says("post_hoc");
}

#[test]
fn the_hybrid_gate_fails_on_a_broken_trajectory_and_on_an_edited_audit() {
    let world = example();
    edit(
        &world,
        "scripted/medium/events.jsonl",
        r#","supersedes":["sem-hypothesis"]"#,
        "",
    );
    edit(
        &world,
        "scripted/medium/events.jsonl",
        r#""type":"invariant""#,
        r#""type":"alternative""#,
    );
    audited(&world, &["medium", "large"]);
    edit(
        &world,
        "large/research/artifacts/claim-audit.json",
        "contextual",
        "critical",
    );
    study(
        &world,
        "hybrid-gate gate.json scripted/hybrid-registration.json medium large",
    )
    .exits(1);
    assert_eq!(
        failed(&world, "gate.json", 0),
        [
            "no_other_trajectory_events",
            "revision_supersedes_hypothesis"
        ]
    );
    assert_eq!(failed(&world, "gate.json", 1), ["claim_audit_integrity"]);
}

#[test]
fn the_diagnostic_and_natural_gates_decide_and_make_no_run_eligible() {
    let world = example();
    audited(&world, &["medium", "large"]);
    study(
        &world,
        "diagnostic-gate medium scripted/diagnostic-registration.json d.json",
    )
    .exits(0);
    assert_eq!(
        read(&world, "medium/run.json")["trial_status"],
        "audit-complete"
    );

    let (registered, record) = (
        world.read("scripted/natural-registration.json"),
        world.read("medium/run.json"),
    );
    for (from, to, code, decision) in [
        (
            r#""source_modified": false"#,
            r#""source_modified": true"#,
            1,
            "inconclusive",
        ),
        ("sem-revision", "sem-decision", 1, "pivot-post-hoc"),
        ("", "", 0, "continue"),
    ] {
        world.write("medium/run.json", &record);
        world.write("r.json", registered.replace(from, to));
        study(&world, &format!("natural-gate medium r.json {decision}"))
            .exits(code)
            .says(decision);
    }
    let second = registered
        .replace("medium", "large")
        .replace(r#""phase": 1"#, r#""phase": 2"#);
    world.write("r.json", second.replace("null", r#""inconclusive""#));
    study(&world, "natural-gate large r.json n.json")
        .exits(2)
        .says("phase 2");
    world.write("r.json", second.replace("null", r#""continue""#));
    study(&world, "natural-gate large r.json n.json")
        .exits(0)
        .says("reviewer-study-ready");
}
