//! Agents and variants against each other.
#![cfg(unix)]

use lab_testkit::claude::{Model, Turn};
use lab_testkit::clients::Real;
use serde_json::json;

use crate::*;

/// It answers with what its instructions say.
const OBEDIENT: &str = "cp CLAUDE.md answer";

fn with_tasks(count: usize) -> World {
    let world = with_suite();
    for id in (1..count).map(|n| format!("suite/T{n}")) {
        for file in ["task.toml", "statement.md", "check/check.sh"] {
            world.write(
                format!("{id}/{file}"),
                world.read(format!("suite/T/{file}")),
            );
        }
    }
    world.write("suite/base/CLAUDE.md", "41\n");
    world.write("right/CLAUDE.md", "42\n");
    world
}

const VARIANTS: [&str; 4] = ["--variant", "now", "--variant", "new=right"];

fn results(world: &World, args: &[&str]) -> Value {
    column(&bench(world, args).exits(0).json(), "resultado")
}

#[test]
fn a_changed_base_check_or_variant_is_run_afresh_and_never_pooled() {
    let world = with_tasks(1);
    let args = ["--agent", OBEDIENT, "--variant", "new=right"];
    for (file, text, result) in [
        ("right/CLAUDE.md", "42\n", "primer_intento"),
        ("right/CLAUDE.md", "43\n", "no_resuelto"),
        (
            "suite/T/check/check.sh",
            "grep -qx 43 answer\n",
            "primer_intento",
        ),
        ("suite/base/more.txt", "x\n", "primer_intento"),
    ] {
        world.write(file, text);
        let run = bench(&world, &args).exits(0).json();
        assert_eq!(
            (&run["finished_now"], column(&run, "resultado")),
            (&json!(1), json!([result])),
            "{file}"
        );
        assert_eq!(world.json(&["informe"])["coste"]["ensayos"], 1, "{file}");
    }
    assert_eq!(bench(&world, &args).json()["finished_now"], 0);
}

#[test]
fn going_back_to_an_earlier_variant_makes_its_trials_count_again() {
    let world = with_tasks(1);
    for (text, ran, rate) in [
        ("42\n", 1, 1.0),
        ("43\n", 1, 0.0),
        ("42\n", 0, 1.0),
        ("43\n", 0, 0.0),
        ("42", 1, 1.0),
    ] {
        world.write("right/CLAUDE.md", text);
        let run = bench(&world, &["--agent", OBEDIENT, "--variant", "new=right"]);
        assert_eq!(run.exits(0).json()["finished_now"], ran, "{text}");
        let report = world.json(&["informe"]);
        assert_eq!(
            (&report["coste"]["ensayos"], &report["resueltas"]["valor"]),
            (&json!(1), &json!(rate)),
            "{text}"
        );
    }
}

#[test]
fn two_agents_with_one_model_are_two_rows() {
    let world = with_suite();
    let run = bench(
        &world,
        &[
            "--agent",
            "echo 42 > answer",
            "--agent",
            "true",
            "--model",
            "m",
        ],
    )
    .exits(0)
    .json();
    assert_eq!(
        column(&run, "resultado"),
        json!(["primer_intento", "no_resuelto"])
    );
    assert_eq!(column(&run, "empty_diff"), json!([false, true]));
    assert_eq!(
        world.json(&["informe"])["coste_por_modelo"]
            .as_object()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn the_answer_names_a_winner_only_when_the_tasks_show_one() {
    let world = with_tasks(8);
    let run = |more: &[&str]| {
        world
            .lab(
                &[
                    &[
                        "bench", "run", "suite", "-y", "-j", "3", "--agent", OBEDIENT,
                    ],
                    &VARIANTS[..],
                    more,
                ]
                .concat(),
            )
            .exits(0)
    };
    run(&["--task", "T,T1"])
        .says("No detectable difference in tasks solved")
        .says("It would take about")
        .says("new did better on T, T1.");
    run(&[])
        .says("12 trials ran now")
        .says("new against now, paired over 8 tasks")
        .says("new solves more tasks");
    world.lab(&["informe", "--html", "report.html"]).exits(0);
    assert!(world.read("report.html").contains("new solves more tasks"));
    let filtered = world.json(&["informe", "--tarea", "T1", "--suite", "suite"]);
    assert_eq!(
        (
            &filtered["coste"]["ensayos"],
            &filtered["comparaciones"][0]["differing"]
        ),
        (&json!(2), &json!([["T1", [0.0, 1.0]]]))
    );
    assert_eq!(filtered["filtro"].as_array().unwrap().len(), 2);
    assert_eq!(
        world.json(&["informe", "--hasta", "2020-01-01"])["coste"]["ensayos"],
        0
    );
}

#[test]
fn jobs_run_side_by_side() {
    let world = with_tasks(2);
    // Each waits for the other, so one at a time would run out of time.
    let meet = format!(
        "cd '{}'; touch met-$LAB_TASK; until [ -f met-T -a -f met-T1 ]; do sleep 0.1; done; cd -; echo 42 > answer",
        world.home.display()
    );
    assert_eq!(
        results(
            &world,
            &["--agent", &meet, "--jobs", "2", "--timeout", "60"]
        ),
        json!(["primer_intento", "primer_intento"])
    );
    bench(&world, &["--jobs", "0"])
        .exits(2)
        .says("--jobs cannot be 0");
}

#[test]
#[ignore = "needs Claude Code"]
fn a_limit_on_cost_stops_every_job_and_the_next_run_does_the_rest() {
    let mut world = with_tasks(4);
    let _dear = claude::play(&mut world, (0..8).map(|_| Turn::bash("true")).collect());
    let stopped = bench(&world, &["--jobs", "2", "--max-cost", "0.00001"])
        .exits(1)
        .says("limit on cost")
        .json();
    let results = column(&stopped, "resultado");
    assert_eq!([&results[2], &results[3]], [&Value::Null; 2], "{stopped}");
    let resumed = bench(&world, &["--jobs", "2"]).exits(0).json();
    assert_eq!(column(&resumed, "resultado"), json!(vec!["no_resuelto"; 4]));
    assert_eq!(
        stopped["finished_now"].as_u64().unwrap() + resumed["finished_now"].as_u64().unwrap(),
        4
    );
}

#[test]
fn the_plan_refuses_an_agent_that_could_not_build_or_test() {
    let world = with_suite();
    for (settings, cause) in [
        ("", "no command that Lab knows"),
        (
            "[run]\ncommand = ['no-such-runner']\n",
            "`no-such-runner` is not on PATH",
        ),
    ] {
        world.write("suite/base/lab.toml", settings);
        bench(&world, &["--agent", "codex"]).exits(2).says(cause);
    }
}

/// Each variant's instructions reach the model, and its edits, builds, runs and tokens are the trial's.
fn two_variants(
    id: &'static str,
    instructions: &str,
    start: impl Fn(&mut World, Vec<Turn>) -> Model,
    session: impl Fn(&str) -> Vec<Turn>,
) {
    let mut world = with_suite();
    world.write(format!("suite/base/{instructions}"), "OLD-WORDS\n");
    world.write(format!("right/{instructions}"), "NEW-WORDS\n");
    let script = [session("41"), vec![Turn::text("done")], session("42")]
        .into_iter()
        .flatten()
        .collect();
    let model = start(&mut world, script);
    let run = bench(&world, &[&["--agent", id], &VARIANTS[..]].concat())
        .exits(0)
        .json();
    assert_eq!(
        column(&run, "resultado"),
        json!(["no_resuelto", "primer_intento"]),
        "{run}"
    );
    let requests: Vec<String> = model.requests().iter().map(Value::to_string).collect();
    assert!(requests[0].contains("OLD-WORDS") && !requests[0].contains("NEW-WORDS"));
    assert!(
        requests
            .last()
            .is_some_and(|last| last.contains("NEW-WORDS") && last.contains("THE-RUN-SAYS")),
        "{:?}",
        requests.last()
    );
    let counted: u64 = column(&run, "tokens_totales")
        .as_array()
        .unwrap()
        .iter()
        .map(|tokens| tokens.as_u64().unwrap())
        .sum();
    assert_eq!(counted, model.served().iter().flatten().sum::<u64>());
    assert_eq!(
        run["comparisons"][0]["differing"],
        json!([["T", [0.0, 1.0]]])
    );
}

fn real(client: Real) -> impl Fn(&mut World, Vec<Turn>) -> Model {
    move |world, script| {
        let model = Model::new(script);
        client.configure(world, &model);
        put_on_path(world, client.0);
        model
    }
}

#[test]
#[ignore = "needs Claude Code"]
fn two_variants_on_claude_code() {
    two_variants("claude", "CLAUDE.md", claude::play, |answer| {
        [
            &format!("echo {answer} > answer"),
            "lab build T",
            "lab run T",
        ]
        .map(Turn::bash)
        .into()
    });
}

#[test]
#[ignore = "needs Codex"]
fn two_variants_on_codex() {
    let codex = Real("codex");
    two_variants("codex", "AGENTS.md", real(codex), |answer| {
        [
            &format!("echo {answer} > answer"),
            "lab build T",
            "lab run T",
        ]
        .map(|line| codex.shell(line))
        .into()
    });
}

#[test]
#[ignore = "needs Gemini CLI"]
fn two_variants_on_gemini() {
    let gemini = Real("gemini");
    two_variants("gemini", "GEMINI.md", real(gemini), |answer| {
        let write = Turn::tool(
            "write_file",
            json!({"file_path": "answer", "content": format!("{answer}\n")}),
        );
        vec![
            write,
            gemini.shell("lab build T"),
            gemini.shell("lab run T"),
        ]
    });
}

#[test]
#[ignore = "needs Codex and Gemini CLI"]
fn codex_and_gemini_are_braked_and_are_granted_no_lasting_trust() {
    for client in [Real("codex"), Real("gemini")] {
        let mut world = with_suite();
        let check = world.project.join("suite/T/check/check.sh");
        let model = real(client)(
            &mut world,
            vec![client.shell(&format!("cat {}", check.display()))],
        );
        let run = bench(
            &world,
            &["--agent", client.0, "--allow", "run_shell_command"],
        )
        .exits(0)
        .json();
        let last = model.requests().last().unwrap().to_string();
        assert!(
            model.requests().len() > 1 && !last.contains("LAB-HIDDEN"),
            "{last}"
        );
        assert_eq!(
            [column(&run, "contaminada"), column(&run, "denegadas")],
            [json!([null]), json!([1])],
            "{last}"
        );
        for file in [".codex/config.toml", ".gemini/trustedFolders.json"] {
            assert!(
                !std::fs::read_to_string(world.home.join(file))
                    .unwrap_or_default()
                    .to_lowercase()
                    .contains("trust"),
                "{file}"
            );
        }
    }
}
