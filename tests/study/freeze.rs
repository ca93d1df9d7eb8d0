use lab_testkit::{Output, world};

use crate::{files, study};

#[test]
fn a_frozen_change_has_every_kind_of_edit_and_no_ignored_file_and_its_patch_applies() {
    let world = world!();
    for (name, text) in [
        (".gitignore", ".env\n"),
        ("kept.txt", "same\n"),
        ("edited.txt", "one\n"),
        ("gone.txt", "bye\n"),
    ] {
        world.write(name, text);
    }
    for line in [
        "init -q",
        "add -A",
        "commit -qm first",
        "clone -q . ../replay",
    ] {
        world.git(&line.split(' ').collect::<Vec<_>>());
    }
    world.write("committed.txt", "later\n");
    world.git(&["add", "-A"]);
    world.git(&["commit", "-qm", "second"]);
    world.write("edited.txt", "two\r\n");
    std::fs::remove_file(world.project.join("gone.txt")).unwrap();
    world.write("año nuevo/说明.md", "新\n");
    world.write("image.bin", [0, 159, 146, 150]);
    world.write(".env", "private");
    world.write(".pi/comprehension/s/events.jsonl", "private");
    world.git(&["config", "diff.noprefix", "true"]);
    let before = (
        world.git(&["status", "--porcelain"]),
        files(&world.project.join(".git")),
    );

    study(&world, "freeze . ../out")
        .exits(0)
        .says("Froze 6 files, 5 changed");
    let out = world.root.join("out");
    let names = [
        ".gitignore",
        "año nuevo/说明.md",
        "committed.txt",
        "edited.txt",
        "image.bin",
        "kept.txt",
    ];
    assert_eq!(files(&out.join("repository")), names);
    let patch = world.read(out.join("diff.patch"));
    assert!(
        patch.contains("说明.md") && !patch.contains("private"),
        "{patch}"
    );
    assert_eq!(
        (
            world.git(&["status", "--porcelain"]),
            files(&world.project.join(".git"))
        ),
        before
    );

    world.git(&["-C", "../replay", "apply", "../out/diff.patch"]);
    for name in names {
        let [replayed, frozen] = [world.root.join("replay"), out.join("repository")]
            .map(|top| std::fs::read(top.join(name)).unwrap());
        assert_eq!(replayed, frozen, "{name}");
    }
    assert!(!world.root.join("replay/gone.txt").exists());
    study(&world, "freeze . ../out")
        .exits(1)
        .says("already exists");
    study(&world, "freeze . inside --base HEAD")
        .exits(0)
        .says("Froze 6 files, 4 changed");
}

#[test]
#[cfg_attr(windows, ignore = "makes a Unix link")]
fn a_link_is_frozen_as_a_link() {
    let world = world!();
    world.git(&["init", "-q"]);
    let outside = world.write("../outside.txt", "private");
    world.link("link", &outside);
    study(&world, "freeze . ../out").exits(0);
    assert_eq!(
        std::fs::read_link(world.root.join("out/repository/link")).unwrap(),
        outside
    );
    assert!(!world.read("../out/diff.patch").contains("private"));
}

#[test]
fn a_folder_that_is_no_checkout_is_refused_and_leaves_nothing() {
    let world = world!();
    study(&world, "freeze . out")
        .exits(2)
        .says("not the top of a git checkout");
    assert_eq!(std::fs::read_dir(&world.project).unwrap().count(), 0);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux allows such a name")]
fn a_name_that_is_not_utf8_is_refused_and_not_dropped() {
    let world = world!();
    world.git(&["init", "-q"]);
    Output::of(
        world
            .command("sh")
            .args(["-c", r"echo x > $(printf 'a\361o.txt')"]),
    )
    .exits(0);
    study(&world, "freeze . ../out")
        .exits(2)
        .says("is not UTF-8");
}

#[test]
fn a_repository_that_a_scaffold_left_inside_is_frozen_as_plain_files() {
    let world = world!();
    for folder in [".", "app", "app/empty"] {
        world.git(&["init", "-q", folder]);
    }
    world.write(".gitignore", ".env\n");
    world.write("app/main.rs", "x");
    world.write("app/.env", "x");
    study(&world, "freeze . ../out").exits(0);
    assert_eq!(
        files(&world.root.join("out/repository")),
        [".gitignore", "app/main.rs"]
    );
}

#[test]
fn an_edit_that_git_was_told_to_overlook_is_in_the_diff() {
    let world = world!();
    let names = ["assume-unchanged", "skip-worktree"];
    names.iter().for_each(|name| drop(world.write(name, "old")));
    for args in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "x"]] {
        world.git(args);
    }
    for name in names {
        world.git(&["update-index", &format!("--{name}"), name]);
        world.write(name, "newer");
    }
    assert_eq!(
        study(&world, "freeze . ../out --json").exits(0).json()["changed"],
        serde_json::json!(names)
    );
}
