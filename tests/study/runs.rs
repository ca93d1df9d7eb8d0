use lab_testkit::Output;
use serde_json::json;

use crate::{audit, edit, example, files, import, read, register, study, work};

#[test]
fn a_workspace_hides_the_rubric_and_the_hidden_test_and_a_failed_hidden_test_stops_nothing() {
    let world = example();
    study(&world, "prepare tasks/small.json work/small").exits(0);
    let visible: Vec<String> = files(&world.project.join("work/small"))
        .into_iter()
        .filter(|path| !path.starts_with(".git/"))
        .collect();
    assert_eq!(visible, [".gitignore", "TASK.md", "postage.sh", "test.sh"]);
    study(&world, "rubric tasks/small.json")
        .exits(0)
        .says("necessary_files");
    study(&world, "import-run tasks/large.json work/small - run")
        .exits(1)
        .says("not prepared for the task large");

    edit(
        &world,
        "scripted/small/events.jsonl",
        "{",
        "{\"id\":\"torn{",
    );
    edit(&world, "work/small/test.sh", "\n", "\ntouch litter\n");
    import(&world, "small").exits(0);
    let record = read(&world, "small/run.json");
    assert_eq!(
        json!([
            record["trial_status"],
            record["hidden_tests"],
            record["skipped_ledger_lines"]
        ]),
        json!(["awaiting-guides", "failed", [1]])
    );
    assert_eq!(files(&world.project.join("small/repository")), visible);
}

#[test]
fn a_run_that_cannot_go_on_says_why_and_a_failed_import_blocks_no_retry() {
    let world = example();
    work(&world, "small");
    study(&world, "import-run tasks/small.json work/small lab a")
        .exits(1)
        .says("capture-missing");
    Output::of(
        world
            .lab_command(&["checkpoint", "goal", "Refuse it"])
            .current_dir(world.project.join("work/small")),
    )
    .exits(0);
    study(&world, "import-run tasks/small.json work/small lab b")
        .exits(0)
        .says("awaiting-guides");

    edit(
        &world,
        "tasks/small.json",
        r#"["sh", "test.sh"]"#,
        r#"["no-such-program"]"#,
    );
    import(&world, "small").exits(2);
    edit(
        &world,
        "tasks/small.json",
        r#"["no-such-program"]"#,
        r#"["sh", "-c", "sleep 600"], "timeout": 1"#,
    );
    import(&world, "small")
        .exits(1)
        .says("visible-tests-failed (visible tests timed-out");
}

#[test]
fn faulty_claims_are_refused_by_name_and_leave_the_run_as_it_was() {
    let world = example();
    work(&world, "small");
    import(&world, "small").exits(0);
    let chinese = "这一句话没有空格所以不能只算作一个词语来计数";
    for (file, from, to, code, cause) in [
        (
            "current",
            r#""locator": "4""#,
            r#""locator": "40""#,
            2,
            "cur-001: `40` is not in repository/postage.sh",
        ),
        (
            "current",
            "ok: 1000 g",
            "all green",
            2,
            "`all green` is not in visible-tests.txt",
        ),
        (
            "current",
            "repository/postage.sh",
            "repository/../hidden-tests.txt",
            2,
            "or a file inside repository/",
        ),
        (
            "current",
            r#""impact""#,
            r#""flow""#,
            2,
            "no claim is in the section impact",
        ),
        ("current", "cur-002", "cur-001", 2, "used twice"),
        (
            "current",
            r#""section""#,
            r#""part""#,
            2,
            "unknown field `part`",
        ),
        (
            "post-hoc",
            "repository/postage.sh",
            "runtime:sem-goal",
            2,
            "only the runtime history",
        ),
        (
            "runtime",
            "runtime:sem-failure",
            "runtime:sem-none",
            2,
            "no event sem-none",
        ),
        (
            "runtime",
            "after a weight",
            "after sem-failure",
            1,
            "run-001 says `sem-failure`",
        ),
        ("runtime", "through.", chinese, 1, "not matched"),
    ] {
        let file = format!("scripted/small/{file}.json");
        let before = world.read(&file);
        edit(&world, &file, from, to);
        register(&world, "small").exits(code).says(cause);
        world.write(
            &file,
            format!(
                "\u{feff}{}",
                before
                    .trim_start_matches('\u{feff}')
                    .replace('\r', "")
                    .replace('\n', "\r\n")
            ),
        );
    }
    register(&world, "small").exits(0).says("awaiting-audit");
    register(&world, "small").exits(1);
    study(&world, "claims small")
        .exits(0)
        .says("repository/postage.sh:4\n    [ \"$grams\" -gt 0 ]");
}

#[test]
fn guides_are_deterministic_and_an_audit_needs_every_claim_and_unchanged_evidence() {
    let worlds = [example(), example()];
    let [first, second] = worlds.each_ref().map(|world| {
        work(world, "small");
        import(world, "small").exits(0);
        register(world, "small").exits(0);
        ["ordinary", "post_hoc", "runtime"]
            .map(|name| world.read(format!("small/guides/{name}/review-guide.md")))
    });
    assert_eq!(first, second);
    let [_, post_hoc, runtime] = first
        .each_ref()
        .map(|guide| guide.split_once("## History").unwrap());
    assert!(post_hoc.0 == runtime.0 && post_hoc.1 != runtime.1);

    let [world, other] = &worlds;
    edit(world, "scripted/small/audit.json", "cur-002", "cur-001");
    audit(world, "small").exits(2).says("cur-001 has 2 rows");
    edit(other, "small/repository/.gitignore", "local", "uncited");
    audit(other, "small")
        .exits(1)
        .says("repository has changed since it was sealed");
}
