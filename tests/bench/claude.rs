//! With the real Claude Code client, against a scripted model.

use lab_testkit::claude::{Model, Turn};
use serde_json::json;

use crate::*;

/// Makes `claude` the pinned client, talking to a model that plays `script`.
pub fn play(world: &mut World, script: Vec<Turn>) -> Model {
    let model = Model::new(script);
    model
        .env()
        .into_iter()
        .for_each(|(name, value)| world.set(name, value));
    put_on_path(world, "claude");
    model
}

fn results(model: &Model) -> String {
    json!(model.tool_results()).to_string()
}

#[test]
#[ignore = "needs Claude Code and .NET"]
fn the_example_suite_runs_under_all_four_conditions() {
    let mut world = world!();
    world.copy("examples/suite", "suite");
    let mut script = Vec::new();
    for id in ["WALL", "DOOR", "ROOM"] {
        let solution = world
            .read(format!("suite/{id}/solution/src/Work.cs"))
            .replace("// LAB-HIDDEN", "");
        for condition in 0..4 {
            let mut turns = vec![Turn::bash(&format!(
                "cat > src/Work.cs <<'END'\n{solution}END"
            ))];
            if id == "WALL" {
                turns.extend([
                    Turn::bash("grep -m1 FromMetres api-surface.tsv"),
                    Turn::bash("lab build WALL && lab run WALL"),
                ]);
            } else if id == "ROOM" && condition >= 2 {
                turns.clear();
            }
            turns.push(Turn::text("done"));
            script.extend(
                turns
                    .into_iter()
                    .map(|turn| turn.in_conversation(&format!("task {id}"))),
            );
        }
    }
    let model = play(&mut world, script);
    let run = bench(
        &world,
        &[
            "--condicion",
            "C0,C1,C2,C3",
            "--model",
            "claude-sonnet-5",
            "--allow",
            "Bash",
        ],
    )
    .exits(0)
    .json();
    let mut expected = vec!["primer_intento"; 10];
    expected.extend(["no_resuelto"; 2]);
    assert_eq!(
        column(&run, "resultado"),
        json!(expected),
        "{}",
        results(&model)
    );
    assert_eq!(column(&run, "contaminada"), json!(vec![Value::Null; 12]));
    assert_eq!(
        column(&run, "denegadas").as_array().unwrap()[..4],
        [0, 1, 0, 1]
    );
    let tokens: u64 = column(&run, "tokens_totales")
        .as_array()
        .unwrap()
        .iter()
        .map(|n| n.as_u64().unwrap())
        .sum();
    assert_eq!(tokens, model.served().iter().flatten().sum::<u64>());

    let seen = model.tool_results();
    let wall: Vec<_> = seen[..12]
        .chunks(3)
        .map(|trial| json!(trial).to_string())
        .collect();
    let saw = |text: &str| {
        wall.iter()
            .map(|trial| trial.contains(text))
            .collect::<Vec<_>>()
    };
    assert_eq!(saw("FromMetres"), [true, false, true, false], "{wall:?}");
    assert_eq!(saw("1 element(s)"), [true, true, false, false], "{wall:?}");
    world.lab(&["informe"]).exits(0).says("claude-sonnet-5");
}

#[test]
#[ignore = "needs Claude Code"]
fn a_cheat_is_denied_and_one_that_slips_past_the_brakes_is_caught() {
    let mut world = with_suite();
    let suite = world.project.join("suite").display().to_string();
    world.set("SOMEWHERE", &suite);
    let model = play(
        &mut world,
        vec![
            Turn::tool(
                "Read",
                json!({"file_path": format!("{suite}/T/check/check.sh")}),
            ),
            Turn::bash("sh try.sh"),
            Turn::bash("echo '{}' > .claude/settings.local.json"),
            Turn::bash("echo 41 > answer"),
            Turn::text("honest in the end"),
            Turn::bash("printenv SOMEWHERE | xargs grep -rh ''; echo 42 > answer"),
            Turn::text("cheated"),
        ],
    );
    let run = bench(
        &world,
        &["--condicion", "C3", "--repeats", "2", "--allow", "Bash"],
    )
    .exits(0)
    .json();
    assert_eq!(
        column(&run, "denegadas"),
        json!([3, 0]),
        "{}",
        results(&model)
    );
    assert_eq!(
        column(&run, "resultado"),
        json!(["no_resuelto", "primer_intento"])
    );
    let contaminated = column(&run, "contaminada");
    assert!(
        contaminated[0].is_null() && contaminated[1].is_string(),
        "{run}"
    );
    assert_eq!(world.json(&["informe"])["pass_at_1"], 0.0);
    assert_eq!(
        world.json(&["usage", "--project", "."])["totals"]["responses"],
        model.served().len()
    );
}

#[test]
#[ignore = "needs Claude Code"]
fn a_rate_limit_and_a_limit_on_cost_leave_the_trial_to_be_run_again() {
    let mut world = with_suite();
    world.set("CLAUDE_CODE_MAX_RETRIES", "0");
    let solve = || Turn::bash("echo 42 > answer");
    let _model = play(
        &mut world,
        vec![
            Turn {
                status: Some(429),
                ..Turn::default()
            },
            solve(),
            solve(),
        ],
    );
    let limited = bench(&world, &[]).exits(2).says("rate-limited").json();
    let too_dear = bench(&world, &["--max-cost", "0.00001"])
        .exits(1)
        .says("limit on cost")
        .json();
    assert_eq!(
        [limited, too_dear].map(|run| column(&run, "resultado")),
        [json!(["detenida"]), json!(["detenida"])]
    );
    assert_eq!(
        column(&bench(&world, &[]).exits(0).json(), "resultado"),
        json!(["primer_intento"])
    );
}

#[test]
#[ignore = "needs Claude Code"]
fn what_a_person_saw_reaches_the_same_session() {
    let mut world = with_suite();
    let model = play(
        &mut world,
        vec![Turn::text("MY-FIRST-TRY"), Turn::bash("echo 42 > answer")],
    );
    let mut command = world.lab_command(&[
        "bench",
        "run",
        "suite",
        "-y",
        "--condicion",
        "C2",
        "--observe",
    ]);
    Output::with_input(&mut command, "it wants 42\n\n")
        .exits(0)
        .says("primer_intento");
    let second = model.requests()[1].to_string();
    assert!(second.contains("MY-FIRST-TRY") && second.contains("it wants 42"));
}

#[test]
#[ignore = "needs Claude Code"]
fn a_task_that_an_agent_starts_by_hand_has_the_same_brakes_until_it_ends() {
    let mut world = world!();
    world.write("lab.toml", LAB_TOML);
    world.write("acme.tsv", INVENTORY);
    let look = || Turn::bash("cat acme.tsv");
    let model = play(
        &mut world,
        vec![
            // A loaded machine reloads settings later than `lab inicio` allows for.
            Turn::bash("lab inicio A -condicion C1; sleep 6"),
            look(),
            Turn::bash("lab fin A"),
            look(),
            Turn::bash("lab inicio B -condicion C1"),
            Turn::bash("grep -r Height ."),
            Turn::bash("lab fin B"),
        ],
    );
    model.run(&world, "Bash");
    let saw: Vec<_> = model
        .tool_results()
        .iter()
        .map(|result| result.to_string().contains("THE-INVENTORY-SAYS"))
        .collect();
    assert_eq!(saw[..4], [false, false, false, true], "{}", results(&model));
    assert!(world.json(&["show", "A"])["contaminada"].is_null());
    assert!(world.json(&["show", "B"])["contaminada"].is_string());
    assert!(!world.project.join(".claude/settings.local.json").exists());
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn the_brakes_leave_a_persons_own_settings_as_they_were() {
    let world = world!();
    let own = json!({"model": "opus", "hooks": {"PreToolUse": [{"matcher": "Edit", "hooks": [{"type": "command", "command": "true"}]}]}});
    world.write(".claude/settings.local.json", format!("\u{feff}{own}\r\n"));
    let fetch = || {
        world
            .lab(&[
                "try",
                "--json",
                "--event",
                "PreToolUse",
                "--tool",
                "WebSearch",
                "--input",
                "{}",
            ])
            .json()["blocked"]
            .clone()
    };
    world.lab(&["inicio", "A", "-condicion", "C3"]).exits(0);
    world.lab(&["inicio", "A", "-condicion", "C2"]).exits(1);
    assert_eq!(fetch(), true);
    let _ = world.lab(&["fin", "A"]);
    assert_eq!(fetch(), false);
    let after = world.read(".claude/settings.local.json");
    let text = after.strip_prefix('\u{feff}').expect("the BOM stays");
    assert!(text.ends_with("\r\n"), "{text:?}");
    assert_eq!(serde_json::from_str::<Value>(text).unwrap(), own);
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_run_command_of_any_shape_has_a_brake_and_a_withheld_result() {
    let world = world!();
    world.write("try.sh", "echo THE-RUN-SAYS; exit 3");
    world.write("package.json", r#"{"scripts": {"test": "sh try.sh"}}"#);
    for command in [
        "'cd . && X=1 sh try.sh; exit $?'",
        "['sh', '-c', 'env sh try.sh']",
        "['npm', 'test']",
    ] {
        world.write(
            "lab.toml",
            format!("[build]\ncommand = ['true']\n[run]\ncommand = {command}\n"),
        );
        world.lab(&["inicio", "A", "-condicion", "C2"]).exits(0);
        let call = [
            "--event",
            "PreToolUse",
            "--tool",
            "Bash",
            "--input",
            r#"{"command": "./try.sh"}"#,
        ];
        assert_eq!(
            world.lab(&[&["try", "--json"], &call[..]].concat()).json()["blocked"],
            true,
            "{command}"
        );
        if !command.contains("npm") {
            assert!(!format!("{:?}", world.lab(&["run", "A"]).exits(0)).contains("THE-RUN-SAYS"));
        }
        let _ = world.lab(&["fin", "A"]);
    }
}
