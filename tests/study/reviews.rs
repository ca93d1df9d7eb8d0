use lab_testkit::{Output, World, eventually, repository, tool};
use serde_json::json;

use crate::{TASKS, audited, edit, example, files, read, study};

const PACKETS: [&str; 3] = [
    "study/reviewer/packets/P01",
    "study/reviewer/packets/P02",
    "study/reviewer/packets/P03",
];

fn eligible() -> World {
    let world = example();
    audited(&world, &TASKS);
    study(&world, "gate gate.json small medium large").exits(0);
    world
}

#[test]
fn a_study_goes_from_preparation_to_analysis_with_its_key_closed_until_the_end() {
    let world = eligible();
    let mut seen = study(&world, "formative study R1 small medium large --json")
        .exits(0)
        .stdout;
    let headings = |packet| {
        world
            .read(format!("{packet}/review-guide.md"))
            .lines()
            .filter(|line| line.starts_with('#'))
            .collect::<String>()
    };
    for packet in PACKETS {
        assert_eq!(
            files(&world.project.join(packet)),
            files(&world.project.join(PACKETS[0]))
        );
        assert_eq!(headings(packet), headings(PACKETS[0]));
    }
    seen.extend(
        files(&world.project.join("study"))
            .iter()
            .map(|path| world.read(format!("study/{path}")) + path),
    );
    for giveaway in [
        "ordinary",
        "post_hoc",
        "post-0",
        "run-0",
        "cur-0",
        "runtime",
        "sem-",
        "seed",
        "hidden_tests",
        "check.sh",
    ] {
        assert!(!seen.contains(giveaway), "{giveaway}");
    }

    study(&world, &format!("review-start {}", PACKETS[1]))
        .exits(1)
        .says("in order");
    for packet in PACKETS {
        study(&world, "open-key study")
            .exits(1)
            .says("stays closed");
        study(&world, &format!("review-open {packet} TASK.md")).exits(1);
        study(&world, &format!("review-start {packet}"))
            .exits(0)
            .says("review.html?until=");
        study(
            &world,
            &format!("review-open {packet} ../../../../gate.json"),
        )
        .exits(2);
        for path in [
            "repository/postage.sh",
            "repository/test.sh",
            "./repository/test.sh",
        ] {
            study(&world, &format!("review-open {packet} {path}"))
                .exits(0)
                .says("#!/bin/sh");
        }
        study(
            &world,
            &format!("review-finish {packet} scripted/answers.json"),
        )
        .exits(0)
        .says("completed");
        study(
            &world,
            &format!("review-finish {packet} scripted/answers.json"),
        )
        .exits(1);
    }
    study(&world, "open-key study")
        .exits(1)
        .says("P01 has no score");
    study(&world, "score study scripted/scores.json").exits(0);
    study(&world, "analyze out study")
        .exits(1)
        .says("is closed");
    study(&world, "open-key study")
        .exits(0)
        .says("The key was opened at");
    study(&world, "score study scripted/scores.json")
        .exits(1)
        .says("frozen");

    study(&world, "analyze out study")
        .exits(0)
        .says("formative-only");
    let (results, key) = (
        read(&world, "out/results.json"),
        read(&world, "study/researcher-key.json"),
    );
    // 10 points of 12, at a confidence of 4 in 5, which stands for 75.
    for condition in ["ordinary", "post_hoc", "runtime"] {
        assert!(
            world
                .read("out/report.md")
                .contains(&format!("| {condition} | 1 | 0 | 83.3 | 100.0 | 8.3 |"))
        );
    }
    for (index, packet) in PACKETS.iter().enumerate() {
        let (result, assigned) = (&results["reviews"][index], &key["packets"][index]);
        assert_eq!(
            json!([
                result["files_opened"],
                result["unnecessary_files_opened"],
                result["hidden_tests"]
            ]),
            json!([2.0, 1.0, "passed"])
        );
        let guide = format!(
            "{}/guides/{}/review-guide.md",
            assigned["run"].as_str().unwrap(),
            result["condition"].as_str().unwrap()
        );
        assert_eq!(
            world.read(format!("{packet}/review-guide.md")),
            world.read(guide)
        );
    }
}

#[test]
fn a_review_that_timed_out_gives_no_decision_and_enters_no_mean() {
    let world = eligible();
    study(&world, "formative study R1 small medium large --cap 1").exits(0);
    for packet in PACKETS {
        study(&world, &format!("review-start {packet}")).exits(0);
        eventually("the cap falls", || {
            study(&world, &format!("review-open {packet} TASK.md")).code == 1
        });
    }
    let late = study(
        &world,
        &format!("review-finish {} scripted/answers.json --json", PACKETS[0]),
    )
    .exits(0)
    .json();
    assert_eq!(
        json!([
            late["timed_out"],
            late["decision"],
            late["duration_seconds"]
        ]),
        json!([true, null, 1.0])
    );
    study(&world, "score study scripted/scores.json")
        .exits(1)
        .says("timed out");
    study(&world, "open-key study").exits(0);
    let analysis = study(&world, "analyze out study --json").exits(0).json();
    for each in analysis["conditions"].as_array().unwrap() {
        assert_eq!(
            json!([
                each["completed"],
                each["timed_out"],
                each["correctness"],
                each["duration_seconds"]
            ]),
            json!([0, 1, null, null])
        );
    }
}

#[test]
fn three_reviewers_make_a_latin_square() {
    let world = eligible();
    let mut guides = std::collections::HashSet::new();
    for reviewer in ["R1", "R2", "R3"] {
        study(
            &world,
            &format!("formative {reviewer} {reviewer} small medium large"),
        )
        .exits(0);
        for packet in PACKETS.map(|packet| packet.replace("study", reviewer)) {
            guides.insert([
                world.read(format!("{packet}/TASK.md")),
                world.read(format!("{packet}/review-guide.md")),
            ]);
        }
    }
    assert_eq!(guides.len(), 9);
}

#[test]
fn packets_are_not_built_from_a_run_that_changed_after_its_gate() {
    let world = eligible();
    edit(&world, "large/guides/runtime/review-guide.md", "No", "Yes");
    study(&world, "formative study R1 small medium large")
        .exits(1)
        .says("has changed since it was sealed");
    assert!(!world.project.join("study").exists());
}

#[test]
#[ignore = "needs Chromium and Node"]
fn a_packet_is_reviewed_in_its_page_which_reports_the_files_that_were_opened() {
    let world = eligible();
    study(&world, "formative study R1 small medium large").exits(0);
    let started = study(&world, &format!("review-start {} --json", PACKETS[0]))
        .exits(0)
        .json();
    let mut node = world.command("node");
    node.env("NODE_PATH", tool("LAB_TEST_WEB"))
        .arg(repository().join("tests/study/packet.cjs"));
    Output::of(node.args([started["page"].as_str().unwrap(), "answers.json"])).exits(0);
    study(
        &world,
        &format!("review-finish {} answers.json", PACKETS[1]),
    )
    .exits(1)
    .says("answers P01, not P02");
    let review = study(
        &world,
        &format!("review-finish {} answers.json --json", PACKETS[0]),
    )
    .exits(0)
    .json();
    assert_eq!(
        json!([review["outcome"], review["files_opened"]]),
        json!(["completed", ["TASK.md", "repository/postage.sh"]])
    );
}
