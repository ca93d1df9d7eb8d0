use lab_testkit::tool;

use super::*;

fn module() -> World {
    let mut world = world!();
    put_on_path(&mut world, &tool("LAB_TEST_GO"));
    // Go would compile its standard library again for each test.
    world.set("GOCACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("go"));
    for (name, value) in [
        ("GOPROXY", "off"),
        ("GOTOOLCHAIN", "local"),
        ("CGO_ENABLED", "0"),
    ] {
        world.set(name, value);
    }
    world.write("go.mod", "module example.com/walls\ngo 1.22\n");
    world
}

#[test]
#[ignore = "needs Go"]
fn go_test_is_read() {
    let world = module();
    let tests = |body: &str| {
        let head =
            "package a\nimport (\"fmt\"; \"os\"; \"testing\")\nvar _, _ = fmt.Sprint, os.Exit\n";
        world.write(
            "a/a_test.go",
            head.to_owned() + &body.replace("()", "(t *testing.T)").replace("{}", "()"),
        );
    };
    world.write("b/b.go", "package b\n");
    expect(&world, "", "sin_pruebas 0/0/0");
    tests("func TestRoom() { t.Run(\"a\", func() { t.Skip{} }) }");
    expect(&world, "", "sin_pruebas 0/0/2");

    tests(
        "func TestWallA() { t.Parallel{}; fmt.Println(\"FAIL to connect\\npanic: no\") }
         func TestDoor() { t.Parallel{}; t.Run(\"sill\", func() { t.Errorf(\"got 3.048, want 10\") }) }
         func TestWallB() { t.Parallel{} }",
    );
    let run = expect(&world, "", "fallido 2/2/0");
    assert_eq!(causes(&run), ["TestDoor C2", "TestDoor/sill C2"]);
    assert!(
        !fields(&run, "salida").contains("Action") && fields(&run, "salida").contains("got 3.048")
    );
    expect(&world, "TestWall*", "correcto 2/0/0");
    with_command(&world, "go test -v ./... | cat");
    expect(&world, "", "fallido 2/2/0");
    with_command(&world, "go test -count=2 -run Wall ./...");
    expect(&world, "TestWallB", "correcto 2/0/0");

    with_command(&world, "go test ./...");
    for ending in ["var m map[int]int; m[1] = 1", "os.Exit(3)"] {
        tests(&format!(
            "func TestWallA() {{ }}\nfunc TestDoor() {{ {ending} }}\nfunc TestWallB() {{ t.Fail{{}} }}"
        ));
        expect(&world, "TestWall*", "fallido 1/0/0");
    }
    tests("func TestWallA() { }");
    world.write(
        "b/b.go",
        "package b\nimport \"strings\"\nvar A = strings.Reverse(\"a\")\n",
    );
    assert_eq!(
        causes(&expect(&world, "TestWall*", "fallido 1/0/0")),
        ["strings.Reverse A1"]
    );
}

#[test]
#[ignore = "needs Go"]
fn go_errors_get_causes() {
    let world = module();
    world.write(
        "own/own.go",
        "package own\ntype Wall struct{}\nfunc Make(n int) Wall { return Wall{} }\n",
    );
    let cases = [
        ("A1", "strings.Reverse(\"a\")"),
        ("A1", "new(strings.Builder).Append(\"a\")"),
        ("A2", "strings.Repeat(\"a\")"),
        ("A2", "strings.Repeat(\"a\", \"b\")"),
        ("A2", "a := strings.Cut(\"a\", \"b\"); _ = a"),
        ("B1", "own.Build()"),
        ("B1", "own.Make(1).Flip()"),
        ("B1", "own.Make(strings.ToUpper(\"a\"))"),
        ("B1", "fmt.Println()"),
    ];
    let functions = cases
        .iter()
        .zip(0..)
        .map(|((_, line), number)| format!("func F{number}() {{ {line} }}\n"));
    world.write(
        "a.go",
        format!(
            "package a\nimport (\"strings\"; \"example.com/walls/own\")\n{}",
            functions.collect::<String>()
        ),
    );
    world.sh("inicio A").exits(0);
    let found = |world: &World| {
        let errors = world.value("build A", 1)["errores"].take();
        errors
            .as_array()
            .unwrap()
            .iter()
            .map(|error| fields(error, "causa"))
            .collect::<Vec<_>>()
    };
    assert_eq!(found(&world), cases.map(|(cause, _)| cause));
    for (import, cause) in [
        ("strings/extra", "A1"),
        ("example.com/walls/absent", "B1"),
        ("example.org/absent", "D1"),
    ] {
        world.write("a.go", format!("package a\nimport _ \"{import}\"\n"));
        assert_eq!(found(&world), [cause]);
    }
    world.write("a.go", "package a\nfunc init() { panic(\"early\") }\n");
    world.write(
        "a_test.go",
        "package a\nimport \"testing\"\nfunc TestA(t *testing.T) {}\n",
    );
    world.sh("build A").exits(0);
    assert_eq!(
        fields(&world.value("run A", 1)["errores"][0], "causa mensaje"),
        "B1 early"
    );
}
