//! A checkpoint counts where its work is.

use lab_testkit::World;

use crate::{RETRY, RULE, commit, conclusion, each, record, with_rule};

const QUEUE: &str = "import redis\n\nQUEUE = 'jobs'\n";

fn git(world: &World, lines: &str) {
    lines
        .split("; ")
        .for_each(|line| drop(world.git(&line.split(' ').collect::<Vec<_>>())));
}

fn current(world: &World) -> Vec<String> {
    each(&world.json(&["comprehension"])["current"], "summary")
        .into_iter()
        .map(String::from)
        .collect()
}

/// Records a goal before any work, and a decision before the commit of its lines.
fn work(world: &World, rule: &str) {
    record(world, &["goal", "Queue", "--supersedes", rule]);
    world.write("jobs.py", QUEUE);
    record(world, &["decision", "Named jobs", "--file", "jobs.py:3"]);
    commit(world);
}

#[test]
fn a_dropped_branch_changes_nothing_and_its_dead_ends_are_still_found() {
    let (world, rule) = with_rule();
    let brief = world.json(&["comprehension", "brief"]);
    git(&world, "config user.name Tester; switch -qc spike");
    work(&world, &rule);
    let failure = record(
        &world,
        &["failure", "Redis drops jobs", "--file", "retry.py:7"],
    );
    assert_eq!(current(&world), ["Queue", "Named jobs", "Redis drops jobs"]);
    let own = conclusion(&world, &failure);
    assert_eq!(
        [&own["branch"], &own["author"], &own["commit"]],
        ["spike", "Tester", world.git(&["rev-parse", "HEAD"]).trim()]
    );

    for step in ["switch -q main", "branch -qD spike", "switch -qc spike"] {
        git(&world, step);
        assert_eq!(world.json(&["comprehension", "brief"]), brief, "{step}");
    }
    for asked in [["why", "retry.py"], ["search", "redis"]] {
        world
            .lab(&asked)
            .says("[from branch spike] Redis drops jobs");
    }
    let review = world.json(&["review"]);
    assert!(
        review["stale"] == 0
            && !world
                .read(review["path"].as_str().unwrap())
                .contains("Named jobs")
    );
}

#[test]
fn work_counts_once_it_is_merged_in_any_way() {
    for merge in [
        "merge -q --no-edit topic",
        "merge -q --squash topic; commit -qm Squashed",
        "switch -q topic; rebase -q main; switch -q main; merge -q topic",
        "cherry-pick topic~1 topic",
    ] {
        let (world, rule) = with_rule();
        git(&world, "switch -qc topic");
        work(&world, &rule);
        world.write("jobs.py", [QUEUE, "WORKERS = 4\n"].concat());
        commit(&world);
        record(&world, &["tradeoff", "Four workers"]);
        git(&world, "switch -q main");
        world.write("readme.txt", "Meanwhile.\n");
        commit(&world);
        assert_eq!(current(&world), [RULE]);
        git(&world, &format!("{merge}; branch -qD topic"));
        assert_eq!(
            current(&world),
            ["Queue", "Named jobs", "Four workers"],
            "{merge}"
        );

        world.write("jobs.py", "rewritten = True\n");
        commit(&world);
        git(
            &world,
            "reflog expire --expire=now --all; gc -q --prune=now; switch -qc later",
        );
        world.lab(&["daemon", "stop"]).exits(0);
        assert_eq!(current(&world).len(), 3, "{merge}");
    }
}

#[test]
fn a_worktrees_work_counts_after_a_squash_though_nobody_asked_before_it_was_removed() {
    let (mut world, rule) = with_rule();
    let main = world.project.clone();
    git(&world, "worktree add -q ../topic");
    world.project = world.root.join("topic");
    work(&world, &rule);
    world.project = main;
    git(
        &world,
        "merge -q --squash topic; commit -qm Squashed; worktree remove ../topic; branch -qD topic",
    );
    assert_eq!(current(&world), ["Queue", "Named jobs"]);
}

#[test]
fn uncommitted_work_takes_its_checkpoints_to_a_new_branch_and_a_renamed_one() {
    let (world, _) = with_rule();
    world.write("jobs.py", QUEUE);
    record(&world, &["decision", "Named jobs", "--file", "jobs.py:3"]);
    git(&world, "switch -qc first");
    world.write("jobs.py", [QUEUE, "WORKERS = 4\n"].concat());
    record(&world, &["goal", "Queue"]);
    git(&world, "branch -m second");
    assert_eq!(current(&world), [RULE, "Named jobs", "Queue"]);
    commit(&world);
    git(&world, "commit -q --amend -m Amended");
    assert_eq!(current(&world), [RULE, "Named jobs", "Queue"]);
    git(&world, "switch -q main");
    assert_eq!(current(&world), [RULE]);
}

#[test]
fn a_later_rule_of_the_trunk_counts_in_an_older_branch_that_has_its_lines() {
    let (world, rule) = with_rule();
    git(&world, "branch old");
    world.write("retry.py", RETRY.replace("= 3", "= 5"));
    commit(&world);
    record(
        &world,
        &[
            "constraint",
            "At most 5",
            "--file",
            "retry.py:3",
            "--supersedes",
            &rule,
        ],
    );
    let pause = record(
        &world,
        &["invariant", "Pauses double", "--file", "retry.py:7"],
    );
    git(&world, "switch -q old");
    world.write("retry.py", RETRY.replace("2 **", "3 **"));
    assert_eq!(current(&world), [RULE, "Pauses double"]);
    assert_eq!(conclusion(&world, &pause)["stale"], true);
}

#[test]
fn a_confirmation_adds_a_version_and_leaves_a_trace() {
    let (mut world, rule) = with_rule();
    let main = world.project.clone();
    git(&world, "worktree add -q ../side");
    world.project = world.root.join("side");
    world.write("retry.py", RETRY.replace("= 3", "= 500"));
    world.set("CLAUDE_CODE_SESSION_ID", "agent");
    world
        .lab(&["comprehension", "confirm", &rule])
        .exits(2)
        .says("must say why");
    world
        .lab(&[
            "comprehension",
            "confirm",
            &rule,
            "--because",
            "The ban was lifted",
        ])
        .exits(0);
    for asked in [
        &["why", "retry.py"][..],
        &["check"],
        &["check", "--markdown"],
    ] {
        world
            .lab(asked)
            .exits(0)
            .says("The ban was lifted")
            .says("-ATTEMPTS = 3");
    }
    let review = world.json(&["review"]);
    assert!(
        review["confirmed"] == 1
            && world
                .read(review["path"].as_str().unwrap())
                .contains("The ban was lifted")
    );
    assert_eq!(conclusion(&world, &rule)["stale"], false);
    world.project = main;
    let own = conclusion(&world, &rule);
    assert!(
        own["stale"] == false && own["confirmations"].is_null(),
        "{own}"
    );

    world
        .lab(&[
            "comprehension",
            "confirm",
            &rule,
            "--because",
            "It is about this",
            "--file",
            "retry.py:7",
        ])
        .exits(0);
    world.write("retry.py", RETRY.replace("2 **", "3 **"));
    assert_eq!(conclusion(&world, &rule)["stale"], true);
}

#[test]
fn a_checkpoint_of_a_detached_worktree_counts_there_and_where_its_work_goes() {
    let (mut world, _) = with_rule();
    git(&world, "worktree add -q --detach ../side");
    world.project = world.root.join("side");
    record(&world, &["goal", "Queue"]);
    assert_eq!(current(&world), [RULE, "Queue"]);
    world.write("jobs.py", QUEUE);
    commit(&world);
    git(&world, "branch kept");
    for (step, count) in [
        ("switch -q --detach main", 1),
        ("switch -qc other", 1),
        ("switch -q kept", 2),
    ] {
        git(&world, step);
        assert_eq!(current(&world).len(), count, "{step}");
    }
}

#[test]
fn a_goal_goes_on_only_in_the_branch_that_is_made_for_it() {
    let (world, _) = with_rule();
    git(&world, "branch older; switch -qc plan");
    record(&world, &["goal", "Queue"]);
    for (step, count) in [
        ("switch -qc work", 2),
        ("switch -qc second", 1),
        ("switch -q older", 1),
        ("switch -q main", 1),
        ("switch -q plan", 2),
    ] {
        git(&world, step);
        assert_eq!(current(&world).len(), count, "{step}");
    }
}

#[test]
fn a_branch_made_from_before_the_work_has_none_of_it() {
    let (world, rule) = with_rule();
    git(&world, "switch -qc topic");
    work(&world, &rule);
    git(&world, "switch -qc other main");
    assert_eq!(current(&world), [RULE]);
    world.write("readme.txt", "Meanwhile.\n");
    commit(&world);
    git(&world, "switch -q main; merge -q --no-ff --no-edit other");
    assert_eq!(current(&world), [RULE]);
}

#[test]
fn the_work_of_a_removed_worktree_is_known_by_its_branch_or_by_the_name_in_its_merge() {
    let gone = "worktree remove ../topic";
    for (steps, count) in [
        (
            format!("{gone}; merge -q --squash topic; commit -qm Squashed"),
            2,
        ),
        (
            format!("merge -q --no-ff --no-edit topic; {gone}; branch -qD topic"),
            2,
        ),
        (
            format!("merge -q --no-ff -m Queue topic; {gone}; branch -qD topic"),
            2,
        ),
        (
            format!("merge -q --no-ff --no-edit other; {gone}; branch -qD topic"),
            1,
        ),
        (
            format!("commit -q --allow-empty -m topic; {gone}; branch -qD topic"),
            1,
        ),
    ] {
        let (mut world, _) = with_rule();
        let main = world.project.clone();
        git(
            &world,
            "switch -qc other; commit -q --allow-empty -m Other; switch -q main; worktree add -q ../topic",
        );
        world.project = world.root.join("topic");
        record(&world, &["goal", "Queue"]);
        world.write("jobs.py", QUEUE);
        commit(&world);
        world.project = main;
        git(&world, &steps);
        assert_eq!(current(&world).len(), count, "{steps}");
    }
}
