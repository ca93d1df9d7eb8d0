//! The database: refusals, backups, and the files of earlier releases.

use std::fs;

use lab_testkit::{Output, repository, world};
use rusqlite::Connection;

use crate::*;

fn with_one_checkpoint_at_rest() -> (World, std::path::PathBuf) {
    let world = world!();
    checkpoint(&world, "first");
    world.lab(&["backup", "saved.db"]).exits(0);
    world.lab(&["daemon", "stop"]).exits(0);
    let database = world.lab_home.join("lab.db");
    (world, database)
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn a_damaged_database_is_refused_untouched_until_a_backup_is_restored() {
    let (world, database) = with_one_checkpoint_at_rest();
    let whole = fs::read(&database).unwrap();
    let mut torn = whole.clone();
    torn[4096..8192].fill(0xAB);
    for damaged in [
        b"not a database, and long enough to have a header".repeat(20),
        torn,
        whole[..5000].to_vec(),
    ] {
        fs::write(&database, &damaged).unwrap();
        world
            .lab(&["checkpoint", "goal", "second"])
            .exits(2)
            .says("is damaged")
            .says("lab restore");
        assert!(fs::read(&database).unwrap() == damaged);
    }
    fs::rename(&database, world.root.join("aside.db")).unwrap();
    world.lab(&["restore", "saved.db"]).exits(0);
    assert_eq!(summaries(&world), ["first"]);
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn a_newer_format_or_another_programs_database_is_refused_untouched() {
    for (change, cause) in [
        ("PRAGMA user_version = 999", "newer Lab"),
        ("PRAGMA application_id = 7", "another program"),
    ] {
        let (world, database) = with_one_checkpoint_at_rest();
        Connection::open(&database)
            .unwrap()
            .execute_batch(change)
            .unwrap();
        let before = fs::read(&database).unwrap();
        world.lab(&["ping"]).exits(2).says(cause);
        assert!(fs::read(&database).unwrap() == before);
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn backup_and_restore_work_while_the_daemon_runs_and_lose_nothing() {
    let world = world!();
    checkpoint(&world, "first");
    world.lab(&["backup", "saved.db"]).exits(0);
    checkpoint(&world, "second");
    world
        .lab(&["backup", "saved.db"])
        .exits(1)
        .says("already exists");
    for (name, content) in [
        ("empty.db", ""),
        ("notes.txt", "these are notes, and no database"),
    ] {
        world.write(name, content);
        world
            .lab(&["restore", name])
            .exits(2)
            .says("nothing was restored");
    }
    assert_eq!(summaries(&world), ["first", "second"]);

    let restored = world.json(&["restore", "saved.db"]);
    assert_eq!(summaries(&world), ["first"]);
    world
        .lab(&["restore", restored["previous"].as_str().unwrap()])
        .exits(0);
    assert_eq!(summaries(&world), ["first", "second"]);
}

/// See `formats/README.md`.
#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn the_database_of_each_release_opens_whole() {
    let formats = fs::read_dir(repository().join("tests/daemon/formats"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let databases: Vec<_> = formats
        .filter(|path| path.extension().is_some_and(|end| end == "db"))
        .collect();
    assert!(!databases.is_empty());
    for database in databases {
        let world = world!();
        let copy = world.write(world.lab_home.join("lab.db"), fs::read(&database).unwrap());
        move_paths(
            &Connection::open(copy).unwrap(),
            world.root.to_str().unwrap(),
        );
        world.write(
            "study/reviewer/assignment.json",
            world.read(database.with_extension("assignment.json")),
        );
        for line in world.read(database.with_extension("answers")).lines() {
            let (command, rest) = line.split_once(" => ").unwrap();
            let (pointer, expected) = rest.split_once(' ').unwrap();
            let answer = world
                .lab(&command.split(' ').chain(["--json"]).collect::<Vec<_>>())
                .json();
            assert_eq!(
                answer.pointer(pointer).map(ToString::to_string).as_deref(),
                Some(expected),
                "{line}: {answer}"
            );
        }
    }
}

/// Makes the fixture speak of this test's folders.
fn move_paths(db: &Connection, root: &str) {
    let sql = "SELECT t.name, c.name FROM pragma_table_list t, pragma_table_info(t.name) c
               WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' AND c.type = 'TEXT'";
    let mut query = db.prepare(sql).unwrap();
    let columns: Vec<(String, String)> = query
        .query_map([], |row| row.try_into())
        .unwrap()
        .map(Result::unwrap)
        .collect();
    db.pragma_update(None, "foreign_keys", false).unwrap();
    for (table, column) in columns {
        let update = format!(
            r#"UPDATE {table} SET "{column}" = replace("{column}", ?1, ?2) WHERE instr("{column}", ?1)"#
        );
        db.execute(&update, ["/tmp/lab-format", root]).unwrap();
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn records_follow_a_folder_that_moves_but_not_a_copy_or_a_backup() {
    let mut world = world!();
    let move_to = |world: &mut World, name: &str| {
        fs::rename(&world.project, world.root.join(name)).unwrap();
        world.project = world.root.join(name);
    };
    world.git(&["init", "-q"]);
    world.write(
        "src/lab.toml",
        "[build]\ncommand = 'true'\n[run]\ncommand = 'test -e lab.toml'\n",
    );
    world
        .lab(&["checkpoint", "decision", "kept", "--file", "src/lab.toml:2"])
        .exits(0);
    Output::of(
        world
            .lab_command(&["inicio", "A"])
            .current_dir(world.project.join("src")),
    )
    .exits(0);
    world.lab(&["comprehension", "status"]).exits(0);

    move_to(&mut world, "año nuevo");
    world.lab(&["why", "src/lab.toml:2"]).exits(0).says("kept");
    ["build", "run", "fin"]
        .iter()
        .for_each(|step| drop(world.json(&[step, "A"])));
    assert_eq!(world.json(&["informe"])["pass_at_1"], 1.0);
    world.lab(&["comprehension", "status"]).exits(0);
    assert_eq!(world.lab_home.join("ledger").read_dir().unwrap().count(), 1);

    move_to(&mut world, "backup");
    Output::of(world.command("cp").args(["-a", ".", "../año nuevo"])).exits(0);
    assert_eq!(summaries(&world), [""; 0]);
    world.project = world.root.join("año nuevo");
    assert_eq!(summaries(&world), ["kept"]);
}
