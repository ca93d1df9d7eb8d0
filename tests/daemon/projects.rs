//! Records stay with their project, whatever happens to its path.

use std::fs;
use std::path::Path;

use lab_testkit::{World, world};
use serde_json::Value;

use crate::summaries;

/// Goes to a folder of the world, which it makes if need be.
fn enter(world: &mut World, folder: &str) {
    world.project = world.root.join(folder);
    fs::create_dir_all(&world.project).unwrap();
}

fn commit(world: &World, text: &str) {
    world.write("a.txt", text);
    world.git(&["init", "-q"]);
    world.git(&["add", "a.txt"]);
    world.git(&["commit", "-qm", text]);
}

fn clone(world: &mut World, from: &str, to: &str) {
    enter(world, to);
    world.git(&["clone", "-q", world.root.join(from).to_str().unwrap(), "."]);
}

fn note(world: &World, text: &str) {
    world.lab(&["checkpoint", "goal", text]).exits(0);
}

fn listed(world: &World) -> Vec<Value> {
    world.json(&["projects"])["projects"]
        .as_array()
        .unwrap()
        .clone()
}

const NONE: [&str; 0] = [];

#[test]
fn an_unrelated_repository_at_the_same_path_inherits_nothing() {
    let mut world = world!();
    enter(&mut world, "app");
    commit(&world, "first");
    note(&world, "private");
    world.lab(&["inicio", "OLD"]).exits(0);
    fs::rename(&world.project, world.root.join("archive")).unwrap();

    enter(&mut world, "app");
    commit(&world, "second");
    assert_eq!(summaries(&world), NONE);
    world
        .lab(&["show", "OLD"])
        .exits(1)
        .says("lab projects move");
    world.lab(&["inicio", "NEW"]).exits(0);
    assert!(!world.read("pruebas/metricas/tareas.jsonl").contains("OLD"));

    enter(&mut world, "archive");
    assert_eq!(summaries(&world), ["private"]);
    assert_eq!(world.json(&["show", "OLD"])["resultado"], Value::Null);
}

#[test]
fn a_fresh_clone_finds_the_records_here_or_elsewhere_even_without_work_that_was_never_pushed() {
    let mut world = world!();
    enter(&mut world, "remote/shop");
    commit(&world, "first");
    clone(&mut world, "remote/shop", "shop");
    commit(&world, "never pushed");
    note(&world, "kept");
    for place in ["shop", "other/disk/shop", "renamed"] {
        fs::remove_dir_all(&world.project).unwrap();
        clone(&mut world, "remote/shop", place);
        assert_eq!(summaries(&world), ["kept"], "{place}");
    }
    assert_eq!(listed(&world).len(), 1);
}

#[test]
fn two_clones_stay_apart_and_so_do_two_projects_of_one_template() {
    let mut world = world!();
    enter(&mut world, "template");
    commit(&world, "first");
    clone(&mut world, "template", "a");
    commit(&world, "of a");
    note(&world, "of a");
    clone(&mut world, "a", "twin");
    assert_eq!(summaries(&world), NONE);
    world.lab(&["comprehension"]).says(&format!(
        "lab projects move \"{}\"",
        world.root.join("a").display()
    ));

    fs::remove_dir_all(world.root.join("a")).unwrap();
    for (place, has_own_work) in [("fresh", false), ("b", true), ("a", true)] {
        clone(&mut world, "template", place);
        if has_own_work {
            commit(&world, "of another");
        }
        assert_eq!(summaries(&world), NONE, "{place}");
    }
}

#[test]
fn a_rewritten_history_keeps_its_records() {
    let world = world!();
    commit(&world, "first");
    note(&world, "kept");
    world.git(&["commit", "-q", "--amend", "-m", "other words"]);
    assert_eq!(summaries(&world), ["kept"]);
}

#[test]
fn a_folder_with_no_git_is_found_from_below_and_joins_a_repository_made_above_it() {
    let mut world = world!();
    enter(&mut world, "all/app");
    world.write("lab.toml", "");
    enter(&mut world, "all/app/src");
    world.write("a.py", "x = 1\n");
    world
        .lab(&["checkpoint", "goal", "kept", "--file", "a.py:1"])
        .exits(0);
    world.lab(&["inicio", "A"]).exits(0);
    enter(&mut world, "all/app");
    assert_eq!(summaries(&world), ["kept"]);

    enter(&mut world, "all");
    world.git(&["init", "-q"]);
    let found = world.json(&["why", "app/src/a.py:1"]);
    assert_eq!(found["current"][0]["anchors"][0]["state"], "intact");
    world
        .lab(&["fin", "A", "detenida", "--motivo", "moved"])
        .says("detenida");
}

#[test]
fn what_a_worktree_recorded_while_it_had_lost_its_repository_comes_back() {
    let mut world = world!();
    enter(&mut world, "app");
    commit(&world, "first");
    note(&world, "before");
    world.git(&["worktree", "add", "-q", "../tree", "-b", "work"]);
    fs::rename(&world.project, world.root.join("shop")).unwrap();
    enter(&mut world, "tree");
    note(&world, "meanwhile");
    enter(&mut world, "shop");
    assert_eq!(summaries(&world), ["before"]);
    world.git(&["worktree", "repair", "../tree"]);
    enter(&mut world, "tree");
    assert_eq!(summaries(&world), ["before", "meanwhile"]);
}

#[test]
fn a_submodules_file_has_the_reasons_of_both_projects_and_is_followed_when_renamed() {
    let mut world = world!();
    enter(&mut world, "library");
    commit(&world, "x = 1\ny = 2\nz = 3\n");
    enter(&mut world, "app");
    world.git(&["init", "-q"]);
    world.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "-q",
        "../library",
        "lib",
    ]);
    world
        .lab(&["checkpoint", "goal", "outer", "--file", "lib/a.txt:1-3"])
        .exits(0);
    enter(&mut world, "app/lib");
    world
        .lab(&["checkpoint", "goal", "inner", "--file", "a.txt:1-3"])
        .exits(0);
    world.git(&["mv", "a.txt", "b.txt"]);
    world.lab(&["why", "b.txt"]).says("outer").says("inner");
    enter(&mut world, "app");
    world
        .lab(&["why", "lib/b.txt:2"])
        .says("outer")
        .says("inner");
    assert_eq!(world.json(&["comprehension"])["current"][0]["stale"], false);
    fs::rename(&world.project, world.root.join("shop")).unwrap();
    enter(&mut world, "shop");
    world
        .lab(&["why", "lib/b.txt:2"])
        .says("outer")
        .says("inner");
}

#[test]
fn a_move_adds_to_what_the_folder_has_and_counts_no_record_twice() {
    let mut world = world!();
    let mut view = String::new();
    for name in ["old", "new"] {
        enter(&mut world, name);
        note(&world, name);
        world.lab(&["inicio", "A"]).exits(0);
        world
            .lab(&["fin", "A", "detenida", "--motivo", name])
            .says("detenida");
        view += world.json(&["comprehension"])["views"]["events"]
            .as_str()
            .filter(|_| name == "old")
            .unwrap_or("");
    }
    world.lab(&["comprehension", "import", &view]).exits(0);
    world.lab(&["import", "../old"]).exits(0);

    world.lab(&["projects", "move", "../old", "."]).exits(0);
    assert_eq!(summaries(&world), ["new", "old"]);
    assert_eq!(world.json(&["show", "A", "--ensayo", "1"])["motivo"], "old");
    assert_eq!(world.json(&["show", "A", "--ensayo", "2"])["motivo"], "new");
    let [project] = &listed(&world)[..] else {
        panic!("not one project")
    };
    assert_eq!([&project["checkpoints"], &project["trials"]], [2, 2]);
    let events = world.json(&["comprehension"])["views"]["events"].clone();
    let events = Path::new(events.as_str().unwrap());
    assert_eq!(world.read(events).lines().count(), 2);
    assert_eq!(
        events.parent().unwrap().read_dir().unwrap().count(),
        3,
        "nothing counts as edited"
    );
    world
        .lab(&["projects", "move", "../old", "."])
        .exits(1)
        .says("no records are filed under");
}

#[test]
fn a_forgotten_project_leaves_no_trace_and_its_neighbour_loses_nothing() {
    let mut world = world!();
    for name in ["kept", "PLANTEDNAME"] {
        enter(&mut world, name);
        world.write("a.py", format!("{name} = 1\n"));
        world
            .lab(&["checkpoint", "goal", name, "--file", "a.py:1"])
            .exits(0);
        world.lab(&["inicio", name]).exits(0);
        world.lab(&["search", name]).says(name);
    }
    world
        .lab(&["projects", "forget", "."])
        .exits(1)
        .says("open task");
    enter(&mut world, "kept");
    fs::remove_dir_all(world.root.join("PLANTEDNAME")).unwrap();
    world.lab(&["projects"]).says("PLANTEDNAME (gone)");
    world
        .lab(&["projects", "forget", "../PLANTEDNAME"])
        .exits(0);
    world.lab(&["search", "kept"]).says("goal");
    world.lab(&["daemon", "stop"]).exits(0);
    let database =
        String::from_utf8_lossy(&fs::read(world.lab_home.join("lab.db")).unwrap()).to_lowercase();
    assert!(!database.contains("plantedname"));
    assert!(world.lab_home.join("ledger").read_dir().unwrap().count() <= 1);
    assert_eq!(listed(&world).len(), 1);
}

#[test]
fn a_clone_takes_nothing_from_a_project_that_was_only_renamed() {
    let mut world = world!();
    enter(&mut world, "template");
    commit(&world, "first");
    clone(&mut world, "template", "shop");
    note(&world, "kept");
    fs::rename(&world.project, world.root.join("shop-old")).unwrap();
    clone(&mut world, "template", "blog");
    assert_eq!(summaries(&world), NONE);
    enter(&mut world, "shop-old");
    assert_eq!(summaries(&world), ["kept"]);
}

#[test]
fn an_import_that_is_moved_onto_its_original_costs_no_anchor() {
    let mut world = world!();
    enter(&mut world, "original");
    world.write("a.py", "x = 1\n");
    world
        .lab(&["checkpoint", "goal", "cited", "--file", "a.py:1"])
        .exits(0);
    world.write("a.py", "x = 2\n");
    let view = world.json(&["comprehension"])["views"]["events"].clone();
    enter(&mut world, "copy");
    world
        .lab(&["comprehension", "import", view.as_str().unwrap()])
        .exits(0);
    world
        .lab(&["projects", "move", ".", "../original"])
        .exits(0);
    enter(&mut world, "original");
    assert_eq!(world.json(&["comprehension"])["current"][0]["stale"], true);
}
