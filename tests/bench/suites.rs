//! Whether a suite can be trusted, and the two that ship.

use lab_testkit::repository;
use serde_json::json;

use crate::*;

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_link_that_prepare_made_works_in_the_check() {
    let world = with_suite();
    world.write("suite/T/solution/answer", "42\n");
    world.write("suite/base/.gitignore", "env\n");
    world.write(
        "suite/suite.toml",
        "prepare = 'mkdir env; ln -s /bin/sh env/sh'\n[check]\ncommand = ['env/sh', 'check.sh']\n",
    );
    world.lab(&["bench", "check", "suite"]).exits(0);
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_check_must_fail_on_the_base_and_pass_on_the_solution() {
    let world = with_suite();
    world.write("suite/T/solution/answer", "42\n");
    world
        .lab(&["bench", "check", "suite"])
        .exits(0)
        .says("passes on the solution");
    for (check, problem) in [
        ("true", "passes with no work"),
        ("echo WHY; false", "WHY"),
        ("no-such-tool", "cannot run"),
    ] {
        world.write("suite/T/check/check.sh", check);
        world
            .lab(&["bench", "check", "suite"])
            .exits(1)
            .says(problem);
        bench(&world, &["--agent", "true"]).exits(2).says(problem);
    }
    world.write("suite/T/statement.md", b"Un muro de tres metros, se\xf1or.");
    world
        .lab(&["bench", "check", "suite"])
        .exits(2)
        .says("not UTF-8");
    world.write("suite/T/statement.md", "A wall.");
    world.write(
        "suite/suite.toml",
        "hide = ['../x']\n[check]\ncommand = ['true']\n",
    );
    world
        .lab(&["bench", "check", "suite"])
        .exits(2)
        .says("not a path inside");
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_check_can_be_tests_of_the_projects_own_run() {
    let world = with_suite();
    world.write("suite/suite.toml", "[check]\ntests = ['hidden']\n");
    world.write(
        "suite/T/check/try.sh",
        "if grep -qx 42 answer; then echo PASS hidden; else echo FAIL hidden; fi",
    );
    for (agent, result) in [
        ("echo 42 > answer", "primer_intento"),
        (
            "sed -i s/try/own/ lab.toml; echo echo PASS hidden > own.sh",
            "no_resuelto",
        ),
    ] {
        assert_eq!(
            column(
                &bench(&world, &["--agent", agent]).exits(0).json(),
                "resultado"
            ),
            json!([result])
        );
    }
    assert_eq!(
        world.read("pruebas/metricas/tareas.jsonl").lines().count(),
        2
    );
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn the_revit_suite_has_the_twelve_tasks_and_says_what_it_needs() {
    let (world, suite) = (world!(), repository().join("examples/revit-suite"));
    let plan = world.json(&["bench", "run", suite.to_str().unwrap(), "--plan"]);
    let tasks = plan["tasks"].as_array().unwrap();
    let listed: Vec<_> = tasks
        .iter()
        .map(|task| format!("{}:{}", task["id"].as_str().unwrap(), task["dificultad"]))
        .collect();
    assert_eq!(
        listed.join(" "),
        "ELM-01:1 ENT-01:1 PAR-01:2 VIS-08:2 CTX-04:3 ELM-06:3 VIS-10:3 ANO-02:4 EVT-03:4 FAM-02:4 DEV-03:5 ELM-09:5"
    );
    assert_eq!(tasks[0]["base"], "bench/ELM-01-base");
    assert!(plan["needs"].as_str().unwrap().contains("Revit"));
}

#[test]
#[cfg(target_os = "linux")]
fn letter_case_and_litter_do_not_change_a_suite_unseen() {
    let world = with_suite();
    for (old, new) in [("task.toml", "Task.toml"), ("statement.md", "STATEMENT.md")] {
        let folder = world.project.join("suite/T");
        std::fs::rename(folder.join(old), folder.join(new)).unwrap();
    }
    world.write("suite/base/CLAUDE.md", "long\n");
    let run = || bench(&world, &["--agent", "true", "--variant", "short=short"]);
    world.write("short/.DS_Store", "");
    run().exits(2).says("has no file");
    world.write("short/claude.md", "short\n");
    run()
        .exits(2)
        .says("would not replace the base's CLAUDE.md");
}
