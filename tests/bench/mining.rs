//! Tasks from history.
#![cfg(unix)]

use serde_json::json;

use crate::*;

fn commit(world: &World, message: &str, files: &[(&str, &str)]) {
    for (path, text) in files {
        world.write(path, text);
    }
    world.git(&["add", "--all"]);
    world.git(&["commit", "--quiet", "--message", message]);
}

const SUMS: &str = "Make add.sh print the sum of its two arguments";

fn history() -> World {
    let world = world!();
    world.git(&["init", "--quiet"]);
    let settings = "[run]\ncommand = 'for t in tests/*.sh; do sh $t || exit 1; done'\n";
    commit(
        &world,
        "Start",
        &[
            ("lab.toml", settings),
            ("add.sh", "echo 0\n"),
            ("tests/test_zero.sh", "true\n"),
        ],
    );
    commit(
        &world,
        SUMS,
        &[
            ("add.sh", "echo $(($1 + $2))\n"),
            ("tests/test_add.sh", "[ $(sh add.sh 40 2) = 42 ]\n"),
        ],
    );
    commit(
        &world,
        "Tidy",
        &[
            ("add.sh", "echo $(( $1 + $2 ))\n"),
            ("tests/test_add.sh", "[ $(sh add.sh 1 2) = 3 ]\n"),
        ],
    );
    commit(&world, "Describe it", &[("README.md", "Sums\n")]);
    commit(
        &world,
        "fix",
        &[
            ("neg.sh", "echo -$1\n"),
            ("tests/test_neg.sh", "[ \"$(sh neg.sh 1)\" = -1 ]\n"),
        ],
    );
    commit(
        &world,
        "Break it",
        &[
            ("neg.sh", "echo $1\n"),
            ("tests/test_neg.sh", "[ \"$(sh neg.sh 2)\" = -2 ]\n"),
        ],
    );
    world
}

#[test]
fn only_commits_whose_tests_fail_before_and_pass_after_become_tasks() {
    let world = history();
    let mined = world.json(&["bench", "mine", "../suite"]);
    assert_eq!(
        listed(&mined, "tasks", "subject"),
        json!(["fix", SUMS]),
        "{mined}"
    );
    assert_eq!(
        listed(&mined, "tasks", "flags"),
        json!([["the statement is too thin"], []])
    );
    assert_eq!(
        listed(&mined, "dropped", "subject"),
        json!(["Break it", "Tidy"])
    );
    assert_eq!(mined["dropped"][1]["reason"], "its tests pass before it");
    assert_eq!(
        world.json(&["bench", "mine", "../suite"])["tasks"],
        mined["tasks"]
    );
    world.lab(&["bench", "check", "../suite"]).exits(0);

    // The tests of its own task are hidden, and an agent that weakens the others gains nothing.
    let agent = "test ! -f tests/test_add.sh && echo 'expr $1 + $2' > add.sh; echo true > tests/test_neg.sh";
    let run = world.json(&["bench", "run", "../suite", "--yes", "--agent", agent]);
    let solved: Vec<_> = run["trials"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|trial| trial["resultado"] == "primer_intento")
        .map(|trial| &trial["id"])
        .collect();
    assert_eq!(solved, [&mined["tasks"][1]["id"]], "{run}");
}

#[test]
fn one_commit_is_added_or_refused_with_its_reason() {
    let world = history();
    world
        .lab(&["bench", "add", "../suite", "HEAD~2"])
        .exits(1)
        .says("it does not change both code and tests");
    world
        .lab(&["bench", "add", "../suite", "HEAD~4"])
        .exits(0)
        .says(SUMS);
}

#[test]
#[ignore = "needs Python"]
fn a_virtual_environment_is_made_once_and_imports_the_work_that_is_checked() {
    let world = world!();
    world.git(&["init", "--quiet"]);
    let settings =
        "[run]\ncommand = ['.venv/bin/python', '-m', 'unittest', 'discover', '-s', 'tests']\n";
    commit(
        &world,
        "Start",
        &[
            ("lab.toml", settings),
            (".gitignore", ".venv\n__pycache__\n"),
            ("src/sums.py", "def add(a, b): return 0\n"),
        ],
    );
    let test = "import sums, unittest\nclass T(unittest.TestCase):\n    def test_add(self): self.assertEqual(sums.add(40, 2), 42)\n";
    commit(
        &world,
        "Make add return the sum of its arguments",
        &[
            ("src/sums.py", "def add(a, b): return a + b\n"),
            ("tests/test_sums.py", test),
        ],
    );
    let log = world.home.join("installs");
    // What an editable install leaves.
    let install = format!(
        "echo once >> '{}'; python3 -m venv --without-pip .venv && echo $PWD/src > $(echo .venv/lib/python*)/site-packages/sums.pth",
        log.display()
    );
    world
        .lab(&["bench", "mine", "../suite", "--install", &install])
        .exits(0);
    let agents = [
        "--agent",
        "echo 'def add(a, b): return b + a' > src/sums.py",
        "--agent",
        "echo '# no' >> src/sums.py",
    ];
    let run = world.json(&[&["bench", "run", "../suite", "--yes"], &agents[..]].concat());
    assert_eq!(
        column(&run, "resultado"),
        json!(["primer_intento", "no_resuelto"]),
        "{run}"
    );
    assert_eq!(world.read(log), "once\nonce\n");
}

#[test]
fn a_test_that_hangs_without_its_fix_is_given_a_limit_of_its_own() {
    let world = history();
    commit(
        &world,
        "Spin",
        &[("neg.sh", "echo -$1\n"), ("stop.sh", "sleep 500\n")],
    );
    commit(
        &world,
        "Stop at once",
        &[
            ("stop.sh", "true\n"),
            ("tests/test_stop.sh", "sh stop.sh\n"),
        ],
    );
    let id = world.json(&["bench", "add", "../suite", "HEAD"])["tasks"][0]["id"].clone();
    let file = world.read(format!("../suite/{}/task.toml", id.as_str().unwrap()));
    assert!(file.contains("timeout = "), "{file}");
}

#[test]
fn an_edit_of_an_installed_dependency_does_not_reach_the_check() {
    let world = with_suite();
    world.git(&["init", "--quiet"]);
    commit(&world, "Start", &[("README.md", "x\n")]);
    world.write(
        "suite/suite.toml",
        "install = 'mkdir -p node_modules/a; echo 41 > node_modules/a/answer'\n[check]\ncommand = ['grep', '-q', '42', 'node_modules/a/answer']\n",
    );
    let run = bench(
        &world,
        &[
            "--agent",
            "test -f node_modules/a/answer || exit 75; echo 42 >> node_modules/a/answer",
        ],
    )
    .exits(0)
    .json();
    assert_eq!(column(&run, "resultado"), json!(["no_resuelto"]));
}
