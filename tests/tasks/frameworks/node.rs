use lab_testkit::tool;

use super::*;

fn package(script: &str) -> World {
    let mut world = world!();
    world.link("node_modules", tool("LAB_TEST_JS"));
    put_on_path(&mut world, &tool("LAB_TEST_JS").join(".bin"));
    put_on_path(&mut world, &tool("LAB_TEST_BUN"));
    world.set("npm_config_update_notifier", "false");
    // Jest hides the tests that passed from an agent.
    world.set("CLAUDECODE", "1");
    with_script(&world, script);
    world
}

fn with_script(world: &World, script: &str) {
    world.write(
        "package.json",
        serde_json::json!({"scripts": {"test": script}}).to_string(),
    );
}

/// `head` brings `test` and `describe` in, and `retry` is a test that passes on its second try.
fn goes_through_every_ending(world: &World, head: &str, retry: &str, flaky: u8) {
    let file = |name: &str, body: &str| world.write(name, format!("{head}\n{body}\n"));
    file(
        "a.test.js",
        &format!(
            r#"describe("walls", () => {{
            test("wall height", () => console.error("✖ Name is required\nnot ok 1 - fake"));
            test("door", () => null.x);
            test.skip("room", () => {{}});
        }});
        let tries = 0;
        {retry}"#
        ),
    );
    file("b.test.js", "test('wall width', () => {});");
    let run = expect(world, "", &format!("fallido {}/1/1", 2 + flaky));
    assert!(
        causes(&run).concat().ends_with("walls > door B1"),
        "{run:#}"
    );
    expect(world, "wall h*,wall w*", "correcto 2/0/0");
    expect(world, "room", "sin_pruebas");

    file(
        "b.test.js",
        "require('./missing'); test('wall width', () => {});",
    );
    let run = expect(world, "wall h*", "fallido 1/0/0");
    assert_eq!(
        fields(&run, "sin_cargar errores/0/causa"),
        r#"["b.test.js"] B1"#
    );
    file(
        "b.test.js",
        "test('wall width', () => process.kill(process.pid, 'SIGKILL'));",
    );
    expect(world, "wall h*", "fallido");
    std::fs::remove_file(world.project.join("b.test.js")).unwrap();
    file("a.test.js", "test.skip('room', () => {});");
    expect(world, "", "sin_pruebas 0/0/1");
}

#[test]
#[ignore = "needs Jest"]
fn jest_is_read_under_an_agent() {
    let world = package("jest --maxWorkers=2");
    let retry = "jest.retryTimes(1); test('flaky', () => expect(++tries).toBe(2));";
    goes_through_every_ending(&world, "", retry, 1);

    world.write(
        "a.test.js",
        "test.only('wall a', () => {});\ntest('wall b', () => null.x);",
    );
    let run = expect(&world, "", "sin_pruebas 1/0/1");
    assert!(fields(&run, "detalle").contains("`.only` in a.test.js"));
    world.write(
        "a.test.js",
        "test('wall a', () => {}); test('door', () => null.x); // It is larger, and so runs first.",
    );
    world.write("b.test.js", "test('wall b', () => {});");
    for (script, expected) in [
        ("jest -i --bail --no-cache", "fallido"),
        (
            "NODE_OPTIONS=--experimental-vm-modules jest",
            "correcto 2/0/0",
        ),
        (
            "jest -t wall.a /a.test && jest /b.test && echo done",
            "correcto 2/0/0",
        ),
    ] {
        with_script(&world, script);
        expect(&world, "wall*", expected);
    }
}

#[test]
#[ignore = "needs Vitest"]
fn vitest_is_read() {
    let world = package("vitest --globals");
    let retry = "test('flaky', {retry: 1}, () => expect(++tries).toBe(2));";
    goes_through_every_ending(&world, "", retry, 1);
    world.write(
        "a.test.js",
        "test('wall', () => { Promise.reject(new Error('late')); }); test('door', () => null.x);",
    );
    expect(&world, "wall", "fallido 1/0/0");
}

#[test]
#[ignore = "needs Node"]
fn nodes_own_runner_is_read_under_every_package_manager() {
    let world = package("node --test");
    let head = "const { test, describe } = require('node:test');";
    goes_through_every_ending(&world, head, "", 0);
    // Node counts a file with no test as one that passed.
    world.write("a.test.js", "");
    expect(&world, "", "sin_pruebas 0/0/0");

    world.write(
        "a.test.js",
        format!("{head} describe('walls', () => test('height', () => {{}}));"),
    );
    with_script(&world, "node --test --test-reporter=dot");
    for (lock, command) in [
        ("bun.lock", "bun run test"),
        ("yarn.lock", "yarn test"),
        ("pnpm-lock.yaml", "pnpm test"),
    ] {
        world.write(lock, "");
        expect(&world, "height", "correcto 1/0/0");
        assert_eq!(world.value("show T", 0)["comando_run"], command);
    }
    // Behind a script, only its output is there to read.
    for reporter in ["tap", "spec"] {
        world.write(
            "test.sh",
            format!("node --test --test-reporter={reporter} a.test.js"),
        );
        with_command(&world, "sh test.sh");
        expect(&world, "", "correcto 1/0/0");
    }
}

#[test]
#[ignore = "needs Bun and Mocha"]
fn bun_and_mocha_are_read() {
    for script in ["bun test", "mocha a.test.js"] {
        let world = package(script);
        world.write(
            "a.test.js",
            "describe('walls', () => { it('height', () => {}); it('door', () => null.x); it.skip('room', () => {}); });",
        );
        expect(&world, "", "fallido 1/1/1");
        expect(&world, "height", "correcto 1/0/0");
    }
}
