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

/// The faults that reviewers meet: deletions beside and under cited lines, changes in no line, and odd text.
fn awkward() -> World {
    let world = world!();
    let long: String = (1..=400)
        .map(|n| format!("value_{n} = compute({n})  # long enough to wrap in half a window\n"))
        .collect();
    let keep = "def keep():\n    return 1\n";
    world.write("a.py", &long);
    world.write(
        "auth.py",
        (1..=40).fold(keep.to_owned(), |text, n| {
            text + &format!("assert admin({n})\n")
        }),
    );
    for name in [
        "crlf.sh",
        "end.sh",
        "mode.sh",
        "old-name.txt",
        "Cargo.lock",
        "latin.py",
        "bidi.py",
    ] {
        world.write(name, format!("echo {name}\n"));
    }
    (0..40).for_each(|n| drop(world.write(format!("z/{n:02}.txt"), format!("{n}\n"))));
    commit(&world);
    world.git(&["switch", "-qc", "work"]);
    record(
        &world,
        &["decision", "Keep returns 1", "--file", "auth.py:1-2"],
    );
    record(
        &world,
        &["constraint", "Deleted later", "--file", "a.py:350-353"],
    );
    record(
        &world,
        &["constraint", "Far down, this año", "--file", "a.py:280-281"],
    );
    let old = record(&world, &["hypothesis", "A guess"]);
    for rival in ["One way", "Second way"] {
        record(
            &world,
            &["decision", rival, "--file", "a.py:20", "--supersedes", &old],
        );
    }
    let mut socket = world.socket();
    for n in 0..160 {
        let note = json!({"project": world.project, "type": "evidence", "summary": format!("Note {n}"), "relatedFiles": [format!("z/{:02}.txt", n % 40)]});
        socket.call("record_checkpoint", note);
    }
    let kept = long
        .lines()
        .zip(1..)
        .filter(|(_, n)| !(350..=353).contains(n));
    world.write(
        "a.py",
        kept.map(|(line, n)| if n == 10 { line.replace("compute", "guess") } else { line.into() } + "\n")
            .collect::<String>(),
    );
    world.write("auth.py", keep);
    world.write("crlf.sh", "echo crlf.sh\r\n");
    world.write("end.sh", "echo end.sh");
    world.set_mode("mode.sh", 0o755);
    world.git(&["mv", "old-name.txt", "new-name.txt"]);
    world.write("Cargo.lock", "version = 4\n");
    world.write("latin.py", b"# Se\xf1al\n");
    world.write("bidi.py", "# \u{202e}nimda\n");
    world
}

#[test]
#[cfg_attr(windows, ignore = "sets a file's mode")]
fn every_change_counts_but_a_lock_file_and_an_earlier_page() {
    let world = awkward();
    for page in ["review.html", "review2.html"] {
        let written = world.json(&["review", "--out", page]);
        assert_eq!(
            json!([
                written["changed_files"],
                written["unexplained_lines"],
                written["unexplained_files"]
            ]),
            json!([9, 50, 4])
        );
    }
}

#[test]
fn a_local_trunk_that_is_behind_its_remote_does_not_swell_the_change() {
    let world = world!();
    commit(&world);
    world.git(&["switch", "-qc", "topic"]);
    world.write("theirs.txt", "merged long ago\n");
    commit(&world);
    world.git(&["update-ref", "refs/remotes/origin/main", "HEAD"]);
    world.write("mine.txt", "one line\n");
    let written = world.json(&["review"]);
    assert!(
        written["changed_files"] == 1
            && written["base"].as_str().unwrap().starts_with("origin/main"),
        "{written}"
    );
}

#[test]
#[ignore = "needs Chromium and Node"]
fn the_page_keeps_the_readers_place_and_shows_every_change() {
    let world = awkward();
    let page = world.json(&["review"])["path"].as_str().unwrap().to_owned();
    let mut node = world.command("node");
    node.env("NODE_PATH", tool("LAB_TEST_WEB"))
        .arg(repository().join("tests/ledger/awkward.cjs"));
    Output::of(node.arg(page)).exits(0);
}
