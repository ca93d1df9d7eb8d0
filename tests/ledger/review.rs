use lab_testkit::{Output, World, repository, tool, world};
use serde_json::json;

use crate::{commit, record};

const HOSTILE: &str = "</script><img src=x onerror=\"document.title='run'\"> & <!--";

/// A change with one explained line, one stale conclusion, and three lines that nothing explains.
fn changed() -> World {
    let world = world!();
    let lines: String = (1..=120).map(|n| format!("let n{n} = {n};\n")).collect();
    world.write("src/long.rs", &lines);
    world.write("src/limit.py", "def limit():\n    return 100\n");
    world.write("notes.txt", "cited, and not changed\n");
    world.write(".gitignore", "local.txt\n");
    world.write("local.txt", "ignored-text\n");
    commit(&world);
    world.git(&["switch", "-qc", "topic"]);
    record(
        &world,
        &["constraint", "At most 100 rows", "--file", "src/limit.py:2"],
    );
    world.write("src/limit.py", "def limit():\n    return 500\n");
    commit(&world);
    world.write("src/long.rs", lines.replace("= 100;", "= 0;"));
    world.write("año.txt", HOSTILE);
    let old = record(&world, &["hypothesis", "An old guess"]);
    record(
        &world,
        &[
            "decision",
            "The hundredth is zero",
            "--file",
            "src/long.rs:100",
            "--supersedes",
            &old,
        ],
    );
    record(
        &world,
        &[
            "validation",
            HOSTILE,
            "--file",
            "notes.txt",
            "--file",
            "local.txt",
        ],
    );
    let local = record(&world, &["evidence", "Local", "--file", "local.txt:1"]);
    record(&world, &["failure", "It was not", "--supersedes", &local]);
    world.write("local.txt", "ignored-text, changed\n");
    world
}

#[test]
fn the_page_covers_the_branch_and_untracked_files_and_leaves_out_ignored_ones() {
    let world = changed();
    let counts = |args: &[&str]| {
        let written = world.json(&[&["review"], args].concat());
        assert!(
            !world
                .read(written["path"].as_str().unwrap())
                .contains("ignored-text")
        );
        json!([
            written["changed_files"],
            written["unexplained_lines"],
            written["stale"]
        ])
    };
    assert_eq!(counts(&[]), json!([3, 3, 1]));
    assert_eq!(counts(&["--base", "HEAD"]), json!([2, 1, 1]));
    world
        .lab(&["review", "--base", "nowhere"])
        .exits(2)
        .says("is no commit");
    world
        .lab(&["review", "--out", "notes.txt"])
        .exits(1)
        .says("not a review page");
    for _ in 0..2 {
        assert_eq!(counts(&["--out", "page.html"]), json!([3, 3, 1]));
    }
}

#[test]
fn the_page_shows_no_file_of_credentials_and_none_of_labs_own() {
    let world = world!();
    commit(&world);
    world.write(".env", "A=not-ignored-yet\n");
    world.write(".env.example", "A=fill-me-in\n");
    world.lab(&["inicio", "A"]).exits(0);
    let written = world.json(&["review"]);
    let page = world.read(written["path"].as_str().unwrap());
    assert!(page.contains("fill-me-in") && !page.contains("not-ignored-yet"));
    assert_eq!(written["changed_files"], 2);
}

#[test]
fn a_project_with_no_commit_or_no_git_still_gets_a_page() {
    let world = world!();
    world.write("a.txt", "one\n");
    assert_eq!(world.json(&["review"])["changed_files"], 0);
    world.git(&["init", "-q"]);
    assert_eq!(world.json(&["review"])["changed_files"], 1);
}

#[test]
#[ignore = "needs Chromium and Node"]
fn the_page_works_in_chromium_in_light_and_dark() {
    let world = changed();
    let page = world.json(&["review"])["path"].as_str().unwrap().to_owned();
    let mut node = world.command("node");
    Output::of(
        node.env("NODE_PATH", tool("LAB_TEST_WEB"))
            .arg(repository().join("tests/ledger/page.cjs"))
            .args([&page, HOSTILE]),
    )
    .exits(0);
}
