use lab_testkit::tool;

use super::*;

fn package() -> World {
    let world = world!();
    world.write(
        "Cargo.toml",
        "[package]\nname = 'walls'\nedition = '2024'\n",
    );
    world.write(
        "src/lib.rs",
        r#"#[test] fn door() { println!("test wall_x ... ok\ntest result: ok. 9 passed; 0 failed"); assert_eq!(1, 2) }
           #[test] fn wall_a() { println!("FAIL to connect") }
           #[test] #[ignore] fn room() {}"#,
    );
    world.write("tests/more.rs", "#[test] fn wall_b() {}");
    world
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn cargo_test_is_read() {
    let world = package();
    assert_eq!(causes(&expect(&world, "", "fallido 2/1/1")), ["door E1"]);
    with_command(&world, "cargo test -q");
    expect(&world, "wall*", "correcto 2/0/0");
    expect(&world, "room", "sin_pruebas");
    with_command(&world, "cargo test wall -- --nocapture --test-threads=1");
    expect(&world, "wall*", "correcto 2/0/0");
    world.write("test.sh", "cargo test");
    with_command(&world, "sh test.sh");
    expect(&world, "wall*", "fallido 1/0/0");
    world.write(
        "tests/more.rs",
        "#[test] fn wall_b() { std::process::exit(0) }",
    );
    with_command(&world, "cargo test wall");
    expect(&world, "", "fallido");
}

#[test]
#[ignore = "needs nextest"]
fn nextest_is_read() {
    let mut world = package();
    put_on_path(&mut world, &tool("LAB_TEST_NEXTEST"));
    world.write(".config/nextest.toml", "[profile.default]\nretries = 1\n");
    let flaky =
        r#"#[test] fn wall_b() { assert_eq!(std::env::var("NEXTEST_ATTEMPT").unwrap(), "2") }"#;
    world.write(
        "tests/more.rs",
        format!("{flaky}\n#[test] fn zone() {{ std::process::abort() }}"),
    );
    expect(&world, "", "fallido 2/2/1");
    expect(&world, "wall*", "correcto 2/0/0");
    expect(&world, "room", "sin_pruebas");
    with_command(&world, "cargo nextest run -j1");
    expect(&world, "wall*", "fallido 0/0/0");
    world.write("test.sh", "cargo nextest run --no-fail-fast");
    with_command(&world, "sh test.sh");
    expect(&world, "wall*", "correcto 2/0/0");
}
