use lab_testkit::tool;

use super::*;

fn project() -> World {
    let mut world = world!();
    put_on_path(&mut world, &tool("LAB_TEST_PYTHON").join("bin"));
    world.set("PYTHONDONTWRITEBYTECODE", "1");
    world
}

const WALLS: &str = r#"
import pytest
@pytest.mark.parametrize("name", ["a b.c"])
def test_spaced(name): pass
def test_wall_ok(): print("\nFAILED to connect\nt.py::test_fake FAILED\n1 failed in 0.01s")
def test_other(): assert 3.048 == 10
def test_wall_late(): pass
@pytest.mark.parametrize("name", ["ok", pytest.param("a b", marks=pytest.mark.skip)])
def test_room(name): pass
tries = []
@pytest.mark.flaky(reruns=1)
def test_flaky():
    tries.append(1)
    assert len(tries) > 1
"#;

#[test]
#[ignore = "needs pytest"]
fn pytest_is_read_whatever_its_options() {
    let world = project();
    world.write("test_a.py", WALLS);
    let run = expect(&world, "", "fallido 5/1/1");
    assert_eq!(causes(&run), ["test_a.py::test_other C2"]);
    for options in ["-qq", "-v -s", "-n 2", "-q | tail -1"] {
        with_command(&world, &format!("pytest {options}"));
        expect(
            &world,
            "test_spaced,test_wall*,test_flaky",
            "correcto 4/0/0",
        );
    }
    expect(&world, "", "fallido 5/1/1");
    expect(&world, "test_room", "sin_pruebas 1/0/1");
    expect(&world, "test_absent", "sin_pruebas");
    with_command(&world, "pytest -x");
    expect(&world, "test_wall*", "fallido 1/0/0");
    with_command(&world, "pytest -k wall_ok && pytest -k other; true");
    expect(&world, "", "fallido");
    assert!(!world.project.join("pytest.xml").exists());
}

#[test]
#[ignore = "needs pytest"]
fn pytest_is_not_green_unless_a_test_ran_to_the_end() {
    let world = project();
    world.write("pyproject.toml", "");
    expect(&world, "", "sin_pruebas 0/0/0");
    for (body, expected) in [
        (
            "@pytest.mark.xfail\ndef test_b(): assert 0",
            "sin_pruebas 0/0/1",
        ),
        (
            "def test_a(): pass\ndef test_b(): pytest.exit('done', returncode=0)",
            "fallido",
        ),
        (
            "def test_a(): pass\ndef test_b(): os._exit(0)",
            "sin_veredicto",
        ),
        ("def test_a(): pass\ndef test_b(): os.abort()", "fallido"),
        (
            "def test_a(subtests):\n  for n in (0, 1, 2):\n    with subtests.test(n=n): assert n == 0",
            "fallido 0/1/0",
        ),
    ] {
        world.write("tests/test_a.py", format!("import os, pytest\n{body}"));
        expect(&world, "", expected);
    }
    world.write("tests/test_a.py", "def test_wall_a(): pass");
    world.write(
        "tests/test_b.py",
        "import absent_package\ndef test_wall_b(): pass",
    );
    with_command(&world, "pytest --continue-on-collection-errors");
    assert_eq!(
        causes(&expect(&world, "test_wall*", "fallido 1/0/0")),
        ["tests/test_b.py D1"]
    );

    world.write(
        "tests/test_a.py",
        "import unittest\nclass A(unittest.TestCase):\n  def test_a(self): pass\n  @unittest.skip('')\n  def test_b(self): pass",
    );
    with_command(&world, "python -m unittest tests.test_a");
    expect(&world, "", "correcto 1/0/1");
    expect(&world, "test_a", "sin_veredicto");
    with_command(&world, "python -m unittest -v tests.test_a");
    expect(&world, "test_a", "correcto 1/0/0");
}

#[test]
#[ignore = "needs pytest, uv and Poetry"]
fn the_projects_own_python_runs_the_tests() {
    let mut world = project();
    put_on_path(&mut world, tool("LAB_TEST_UV").parent().unwrap());
    let packages = Output::of(
        world
            .command("python")
            .args(["-c", "import pytest; print(pytest.__path__[0] + '/..')"]),
    );
    world.write(
        "pyproject.toml",
        "[project]\nname = 'walls'\nversion = '1'\n[tool.uv]\npackage = false\n",
    );
    world.write("test_a.py", "def test_a(): pass");
    Output::of(
        world
            .command("python")
            .args(["-m", "venv", "--without-pip", ".venv"]),
    )
    .exits(0);
    let run = expect(&world, "", "sin_veredicto");
    assert_eq!(
        fields(&run, "detalle restantes/fallos"),
        "pytest is not installed 10"
    );

    world.set("PYTHONPATH", packages.stdout.trim());
    world.set("UV_OFFLINE", "1");
    world.lab(&["daemon", "stop"]).exits(0);
    let command = || {
        expect(&world, "test_a", "correcto 1/0/0");
        fields(&world.value("show T", 0), "comando_run")
    };
    assert_eq!(command(), ".venv/bin/python -m pytest");
    std::fs::remove_dir_all(world.project.join(".venv")).unwrap();
    world.write("poetry.lock", "");
    assert_eq!(command(), "poetry run python -m pytest");
    Output::of(world.command("uv").arg("lock")).exits(0);
    assert_eq!(command(), "uv run python -m pytest");
    world.sh("inicio B").exits(0);
    world.sh("build B").exits(0).says("nothing to build");
    assert_eq!(world.value("show B", 0)["compilaciones"], 0);
}

#[test]
#[ignore = "needs pytest"]
fn python_exceptions_get_causes() {
    let world = project();
    world.write("own.py", "class Wall:\n    def flip(self): pass\n");
    let cases = [
        ("A1", "json.parse('1')"),
        ("A1", "from pathlib import Folder"),
        ("A1", "import json.stream"),
        ("A1", "pathlib.Path('.').read_json()"),
        (
            "A1",
            "import unittest.mock; unittest.mock.Mock().assert_called_times(1)",
        ),
        ("A2", "json.loads(text='1')"),
        ("A2", "json.loads({})"),
        ("A2", "pathlib.Path('.').name = 'a'"),
        ("B1", "own.Wall().flop()"),
        ("B1", "own.Wall().flip(1)"),
        ("B1", "own.build()"),
        ("B1", "'a'.contains('b')"),
        ("B1", "{}['key']"),
        ("B1", "re.compile('a')"),
        ("D1", "import absent_package"),
        ("E1", "assert json.loads('1') == 2, 'ValueError: no'"),
    ];
    let tests = cases
        .iter()
        .zip(10..)
        .map(|((_, line), number)| format!("def test_{number}():\n    {line}\n"));
    world.write(
        "test_a.py",
        format!("import json, pathlib, own\n{}", tests.collect::<String>()),
    );
    let expected = cases
        .iter()
        .zip(10..)
        .map(|((cause, _), number)| format!("test_a.py::test_{number} {cause}"));
    assert_eq!(
        causes(&expect(&world, "", "fallido 0/16/0")),
        expected.collect::<Vec<_>>()
    );

    with_command(&world, "python -c 'import json; json.parse(1)'");
    assert_eq!(causes(&expect(&world, "", "fallido")), ["null A1"]);
}
