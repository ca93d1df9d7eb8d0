//! What more than one command relies on gives each of them the same answer.

use lab_testkit::world;

#[test]
fn a_misspelt_table_is_refused_by_the_selftest_and_by_tasks() {
    let world = world!();
    world.lab(&["init"]).exits(0);
    world.write(
        "lab.toml",
        "[[break]]\nid = 'push'\ndeny = 'git push'\nallow = 'ls'\n",
    );
    world
        .lab(&["selftest"])
        .exits(1)
        .says("lab.toml:1: there is no table `break`; write [[brake]]");
    world.lab(&["inicio", "A"]).exits(2).says("write [[brake]]");
}

#[test]
fn a_token_that_a_checkpoint_hides_reaches_no_task_record() {
    let mut world = world!();
    world.set("DEPLOY_TOKEN", "Zq81xLmm42Pv");
    world.lab(&["inicio", "A"]).exits(0);
    world
        .lab(&["intervencion", "A", "log in with Zq81xLmm42Pv"])
        .exits(0);
    world
        .lab(&[
            "fin",
            "A",
            "imposible_api",
            "--motivo",
            "Zq81xLmm42Pv expired",
        ])
        .exits(0);
    let rows = world.read("pruebas/metricas/tareas.jsonl");
    assert!(
        rows.contains("log in with [redacted]") && !rows.contains("Zq81"),
        "{rows}"
    );
}

#[test]
fn a_task_runs_the_tool_that_the_gate_runs() {
    let python = if cfg!(windows) {
        "python -m pytest"
    } else {
        "python3 -m pytest"
    };
    for (file, in_gate, in_task) in [
        ("pnpm-lock.yaml", "pnpm run test", "pnpm test"),
        ("pyproject.toml", python, python),
    ] {
        let world = world!();
        world.write(file, "");
        if file.starts_with("pnpm") {
            world.write("package.json", r#"{"scripts": {"test": "vitest"}}"#);
        }
        world.lab(&["init"]).exits(0);
        assert!(world.read("init.sh").contains(in_gate));
        assert!(world.json(&["inicio", "A"]).to_string().contains(in_task));
    }
}

#[test]
fn a_condition_keeps_the_line_ends_and_the_layout_of_the_settings() {
    let world = world!();
    let (file, own) = (
        ".claude/settings.local.json",
        "{\r\n    \"model\": \"a\",\r\n    \"hooks\": {\r\n      \"Stop\": []\r\n    }\r\n}\r\n",
    );
    world.write(file, own);
    world.lab(&["inicio", "A", "--condicion", "C1"]).exits(0);
    assert!(world.read(file).contains("\"guard\",\r\n"));
    world.lab(&["fin", "A"]);
    assert_eq!(world.read(file), own);
}

#[test]
fn an_empty_git_folder_above_a_project_is_no_repository() {
    let world = world!();
    std::fs::create_dir(world.root.join(".git")).unwrap();
    world.lab(&["init"]).exits(0);
    world.lab(&["selftest"]).exits(0);
    world.lab(&["review"]).exits(0);
    assert_eq!(
        world.json(&["comprehension", "status"])["project"],
        world.project.to_str().unwrap()
    );
}
