use lab_testkit::{World, world};
use serde_json::json;

use crate::{commit, conclusion, each, record};

const LIMIT: &str = "fn limit(n: u32) -> u32 {\n    n.min(100)\n}\n";
const OTHERS: &str = "fn first() {\n    one();\n}\nfn second() {\n    two();\n}\n";

/// A decision about `limit`, on lines 7 to 9 of src/página.rs.
fn anchored() -> (World, String) {
    let world = world!();
    world.write("src/página.rs", [OTHERS, LIMIT].concat());
    let id = record(
        &world,
        &[
            "decision",
            "At most 100 rows",
            "--file",
            "src/página.rs:7-9",
        ],
    );
    (world, id)
}

/// Whether it is stale, and where its anchor is.
fn standing(world: &World, id: &str) -> (bool, String) {
    let found = conclusion(world, id);
    let anchor = &found["anchors"][0];
    let place = format!(
        "{}:{}-{}",
        anchor["path"].as_str().unwrap(),
        anchor["lines"]["first"],
        anchor["lines"]["last"]
    );
    (found["stale"].as_bool().unwrap(), place)
}

#[test]
fn a_change_makes_it_stale_until_it_is_reverted_or_confirmed() {
    let (world, id) = anchored();
    let changed = [OTHERS, &LIMIT.replace("100", "500")].concat();
    world.write("src/página.rs", &changed);
    assert_eq!(standing(&world, &id), (true, "src/página.rs:7-9".into()));
    assert_eq!(
        conclusion(&world, &id)["anchors"][0]["change"],
        json!(["-    n.min(100)", "+    n.min(500)"])
    );
    world
        .lab(&["comprehension"])
        .says("STALE At most 100 rows")
        .says("+    n.min(500)");
    world.lab(&["comprehension", "brief"]).says("STALE");

    world.write("src/página.rs", [OTHERS, LIMIT].concat());
    assert!(!standing(&world, &id).0);
    world.write("src/página.rs", &changed);
    world.lab(&["comprehension", "confirm", &id]).exits(0);
    assert!(!standing(&world, &id).0);
    world.write("src/página.rs", changed.replace("500", "900"));
    assert!(standing(&world, &id).0);
}

#[test]
fn lines_that_move_or_are_saved_another_way_stay_fresh() {
    let (world, id) = anchored();
    let utf16: Vec<u8> = ["\u{feff}", OTHERS, LIMIT]
        .concat()
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for (text, lines) in [
        (["// new\n\n", OTHERS, LIMIT].concat().into_bytes(), "9-11"),
        (
            [LIMIT, &OTHERS.replace("one", "uno")].concat().into_bytes(),
            "1-3",
        ),
        (
            ["\u{feff}", OTHERS, LIMIT]
                .concat()
                .replace('\n', " \r\n")
                .replace("    ", "\t")
                .into_bytes(),
            "7-9",
        ),
        (utf16, "7-9"),
    ] {
        world.write("src/página.rs", text);
        assert_eq!(
            standing(&world, &id),
            (false, format!("src/página.rs:{lines}"))
        );
    }
}

#[test]
fn indentation_counts_where_it_has_meaning() {
    let world = world!();
    world.write("job.py", "if ready:\n    start()\n    log()\n");
    let id = record(
        &world,
        &["invariant", "Only a start is logged", "--file", "job.py:3"],
    );
    world.write("job.py", "if ready:\n    start()\nlog()\n");
    assert!(standing(&world, &id).0);
}

#[test]
fn an_anchor_follows_a_rename_a_renamed_folder_and_a_move_to_another_file() {
    let (world, id) = anchored();
    let rename = |from: &str, to: &str| {
        std::fs::rename(world.project.join(from), world.project.join(to)).unwrap()
    };
    rename("src", "lib");
    assert_eq!(standing(&world, &id), (false, "lib/página.rs:7-9".into()));
    rename("lib/página.rs", "paging.rs");
    assert_eq!(standing(&world, &id), (false, "paging.rs:7-9".into()));

    world.write("paging.rs", [OTHERS, &LIMIT.replace("u32", "u64")].concat());
    assert_eq!(standing(&world, &id), (true, "paging.rs:7-9".into()));
    assert_eq!(
        each(&world.json(&["why", "paging.rs:8"])["current"], "id"),
        [&id]
    );

    rename("paging.rs", "lib/página.rs");
    rename("lib", "src");
    world.write("src/página.rs", OTHERS);
    world.write("src/limit.rs", ["// limits\n", LIMIT].concat());
    assert_eq!(standing(&world, &id), (false, "src/limit.rs:2-4".into()));
    assert_eq!(
        each(&world.json(&["why", "src/limit.rs:3"])["current"], "id"),
        [&id]
    );
}

#[test]
fn deleted_code_is_stale_though_another_worktree_still_has_it() {
    let (mut world, id) = anchored();
    commit(&world);
    world.git(&["worktree", "add", "-q", "nested"]);
    std::fs::remove_file(world.project.join("src/página.rs")).unwrap();
    assert_eq!(conclusion(&world, &id)["anchors"][0]["state"], "removed");
    assert!(standing(&world, &id).0);
    world
        .lab(&["comprehension", "confirm", &id])
        .exits(1)
        .says("is gone");
    world.project.push("nested");
    assert!(!standing(&world, &id).0);
}

#[test]
fn lines_that_do_not_exist_are_refused() {
    let (world, _) = anchored();
    world.write("../outside.rs", LIMIT);
    for (file, cause) in [
        ("src/página.rs:9-10", "ends at line 9"),
        ("src/página.rs:0", "names no lines"),
        ("src/página.rs:5-2", "names no lines"),
        ("src/none.rs:1", "cannot cite"),
        ("página.rs", "the nearest is src/página.rs"),
        ("src/página.rs::absent", "no definition of `absent`"),
        ("../outside.rs:1", "outside the project"),
    ] {
        world
            .lab(&["checkpoint", "decision", "x", "--file", file])
            .exits(2)
            .says(cause);
    }
}

#[test]
fn why_gives_what_cites_the_line_and_the_dead_ends_behind_it() {
    let (mut world, limit) = anchored();
    commit(&world);
    let guess = record(&world, &["hypothesis", "One call is enough"]);
    let second = record(
        &world,
        &[
            "revision",
            "It takes two",
            "--file",
            r"src\página.rs:4-6",
            "--supersedes",
            &guess,
        ],
    );
    world.project.push("src");
    let whole = record(
        &world,
        &["constraint", "No I/O here", "--file", "./página.rs"],
    );
    world.write("página.rs", ["\n\n\n", OTHERS, LIMIT].concat());

    let found = world.json(&["why", "página.rs:8"]);
    assert_eq!(
        (each(&found["current"], "id"), each(&found["history"], "id")),
        (vec![&*second, &whole], vec![&*guess])
    );
    assert_eq!(
        each(&world.json(&["why", "."])["current"], "id"),
        [&second, &limit, &whole]
    );
    assert_eq!(world.json(&["why", "página.rs", "--limit", "1"])["more"], 3);
    world
        .lab(&["why", "pagina.rs"])
        .exits(2)
        .says("there is no src/pagina.rs");
}

#[test]
fn a_copy_that_was_always_there_keeps_nothing_fresh() {
    let world = world!();
    let text = [OTHERS, LIMIT].concat();
    let [file, _] = ["a.rs", "copy.rs"].map(|name| world.write(name, &text));
    let id = record(
        &world,
        &["decision", "At most 100 rows", "--file", "a.rs:7-9"],
    );
    world.write("a.rs", OTHERS);
    assert!(standing(&world, &id).0);
    std::fs::remove_file(file).unwrap();
    assert!(standing(&world, &id).0);
    world.write("copy.rs", text + "// edited since\n");
    world.write("a.rs", [OTHERS, "const X: u32 = 1;\n"].concat());
    assert!(standing(&world, &id).0);
}

#[test]
fn a_copy_made_before_the_lines_were_rewritten_keeps_nothing_fresh() {
    for copy in ["src/página_old.rs", "src/página.bak"] {
        let (world, id) = anchored();
        world.write(copy, [OTHERS, LIMIT].concat());
        world.write(
            "src/página.rs",
            [OTHERS, "const LIMIT: u32 = 500;\n"].concat(),
        );
        assert_eq!(
            standing(&world, &id),
            (true, "src/página.rs:7-7".into()),
            "{copy}"
        );
    }
}

#[test]
fn a_renamed_file_is_followed_though_it_grows_or_another_takes_its_name() {
    let world = world!();
    let text = [OTHERS, LIMIT].concat();
    let old = world.write("a.rs", &text);
    let id = record(
        &world,
        &["decision", "At most 100 rows", "--file", "a.rs:8"],
    );
    std::fs::rename(&old, world.project.join("b.rs")).unwrap();
    world.write(
        "b.rs",
        (0..30)
            .map(|n| format!("const N{n}: u8 = {n};\n"))
            .collect::<String>()
            + &text,
    );
    assert_eq!(standing(&world, &id), (false, "b.rs:38-38".into()));
    world.write("a.rs", "pub use crate::b::*;\n");
    assert_eq!(standing(&world, &id), (false, "b.rs:38-38".into()));
    assert_eq!(
        each(&world.json(&["why", "b.rs:38"])["current"], "id"),
        [&id]
    );
}

#[test]
fn one_line_follows_its_function_to_another_file_but_not_a_copy_of_it() {
    let world = world!();
    world.write("a.rs", [OTHERS, LIMIT].concat());
    let id = record(
        &world,
        &["decision", "At most 100 rows", "--file", "a.rs:8"],
    );
    assert!(!standing(&world, &id).0);
    world.write("b.rs", LIMIT);
    world.write("a.rs", [OTHERS, &LIMIT.replace("100", "500")].concat());
    assert_eq!(standing(&world, &id), (true, "a.rs:8-8".into()));
    world.write("a.rs", OTHERS);
    assert_eq!(standing(&world, &id), (false, "b.rs:2-2".into()));
    world.write(
        "b.rs",
        "fn other(n: u32) {\n    n.min(100)\n        .into()\n}\n",
    );
    assert!(standing(&world, &id).0);
}

#[test]
fn why_knows_a_moved_file_by_its_new_folder_and_by_its_old_name() {
    let (world, id) = anchored();
    std::fs::rename(world.project.join("src"), world.project.join("lib")).unwrap();
    for asked in ["lib", "src/página.rs:8", "lib/página.rs:8:5"] {
        assert_eq!(
            each(&world.json(&["why", asked])["current"], "id"),
            [&id],
            "{asked}"
        );
    }
}

#[test]
fn a_change_in_an_old_code_page_is_a_change() {
    let world = world!();
    world.write("a.py", b"x = 'caf\xe9'\n");
    let id = record(&world, &["decision", "Spelt so", "--file", "a.py:1"]);
    assert!(!standing(&world, &id).0);
    world.write("a.py", b"x = 'caf\xe8'\n");
    assert!(standing(&world, &id).0);
}

#[test]
fn the_natural_spellings_of_a_citation_work() {
    let (world, _) = anchored();
    commit(&world);
    world.git(&["worktree", "add", "-q", "../side"]);
    world.write("../side/src/página.rs", LIMIT);
    for (written, meant) in [
        (
            "src/página.rs:1-2,4-5",
            json!(["src/página.rs:1-2", "src/página.rs:4-5"]),
        ),
        ("src/página.rs::limit", json!(["src/página.rs:7-9"])),
        ("src/página.rs#second()", json!(["src/página.rs:4-6"])),
        ("`src/página.rs (lines 1-2)`", json!(["src/página.rs:1-2"])),
        ("src/*.rs:2", json!(["src/página.rs:2"])),
        ("../side/src/página.rs:limit", json!(["src/página.rs:1-3"])),
    ] {
        let id = record(&world, &["decision", "x", "--file", written]);
        let found = world.json(&["search", &id]);
        assert_eq!(
            found["current"].get(0).unwrap_or(&found["history"][0])["citedLines"],
            meant,
            "{written}"
        );
    }
    world
        .lab(&["why", "../side/src/página.rs:2"])
        .says("At most 100 rows");
}

#[test]
fn a_deleted_check_is_stale_in_every_checkout_whatever_becomes_of_its_twin() {
    let handler = |name: &str, check: &str| {
        format!("def delete_{name}(request):\n{check}    return drop_{name}(request.id)\n")
    };
    let check =
        "    if not request.user.is_admin:\n        audit('denied')\n        raise Forbidden()\n";
    let mut world = world!();
    for name in ["users", "billing"] {
        world.write(format!("{name}.py"), handler(name, check));
    }
    let id = record(
        &world,
        &["constraint", "Admins only", "--file", "users.py:2-4"],
    );
    world.write("users.py", handler("users", ""));
    world.write("billing.py", handler("billing", check) + "# note\n");
    assert_eq!(standing(&world, &id), (true, "users.py:1-2".into()));
    std::fs::remove_file(world.project.join("billing.py")).unwrap();
    world.write("invoices.py", handler("billing", check));
    world.write("later.py", handler("later", check));
    commit(&world);
    world.git(&["worktree", "add", "-q", "../second"]);
    world.project = world.root.join("second");
    assert!(standing(&world, &id).0);
}

#[test]
fn a_formatter_stales_nothing() {
    let world = world!();
    let files = [
        ("a.rs", "let n = add(1,2);\n", "let n = add(1, 2);\n", "1-1"),
        (
            "b.js",
            "send(host, port, 'x')\n",
            "send(\n  host,\n  port,\n  \"x\",\n);\n",
            "1-5",
        ),
        (
            "c.py",
            "MODE = 'strict'\n",
            "\nMODE = (\n    \"strict\"\n)\n",
            "2-3",
        ),
    ];
    for (path, before, after, lines) in files {
        world.write(path, before);
        let id = record(&world, &["decision", "x", "--file", &format!("{path}:1")]);
        world.write(path, after);
        assert_eq!(standing(&world, &id), (false, format!("{path}:{lines}")));
    }
}

#[test]
fn code_that_moved_and_changed_is_followed_and_removed_code_is_found_in_its_function() {
    let world = world!();
    let body = "    lex = Lexer(text)\n    out = []\n    for token in lex:\n        out.append(token)\n    return out\n";
    world.write(
        "a.py",
        format!(
            "import x\n\ndef split(text):\n{body}\ndef send(x):\n    check(x)\n    return post(x)\n"
        ),
    );
    let [split, check] = ["a.py::split", "a.py:11"]
        .map(|place| record(&world, &["constraint", "x", "--file", place]));
    world.write(
        "a.py",
        "import x\n\ndef log(x):\n    print(x)\n\ndef send(x):\n    return post(x)\n",
    );
    world.write("b.py", format!("import y\n\ndef split(text: str):\n{body}"));
    assert_eq!(standing(&world, &split), (true, "b.py:3-8".into()));
    assert_eq!(
        conclusion(&world, &split)["anchors"][0]["change"],
        json!(["-def split(text):", "+def split(text: str):"])
    );
    for (asked, found) in [
        ("b.py:5", vec![&*split]),
        ("a.py::send", vec![&*check]),
        ("a.py::log", vec![]),
    ] {
        assert_eq!(
            each(&world.json(&["why", asked])["current"], "id"),
            found,
            "{asked}"
        );
    }
}
