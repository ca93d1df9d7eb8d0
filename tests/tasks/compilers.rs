//! Real compilers.

use lab_testkit::tool;

use crate::*;

fn causes(attempt: &Value) -> Vec<String> {
    let mut found = crate::causes(attempt, "linea codigo causa");
    found.sort();
    found
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_cargo_project_needs_no_settings() {
    let world = world!();
    world.copy("examples/cargo", "");
    let (source, manifest) = (world.read("src/lib.rs"), world.read("Cargo.toml"));
    world.write(
        "Cargo.toml",
        format!("{manifest}\n[dependencies]\ncad = {{ path = 'cad' }}\n"),
    );
    world.write(
        "cad/Cargo.toml",
        "[package]\nname = 'cad'\nedition = '2024'\n",
    );
    world.write(
        "cad/src/lib.rs",
        "pub struct Wall;\nimpl Wall {\n    pub fn flip(&self, _: bool) {}\n}\n",
    );
    world.sh("inicio A -dificultad 1").exits(0);
    let slips = [
        "struct Own; fn own(_: u8) {}",
        "fn a(wall: cad::Wall) { wall.set_height(3); }",
        "fn b(wall: cad::Wall) { wall.flip(); }",
        "fn c() { Own.flip(); }",
        "fn d() { own(\"a\"); }",
        "fn e() { let _ = HashMap::<u8, u8>::new(); }",
        "fn f() { cad::regenerate(); }",
        "fn g() { \"a\".lenght(); }",
        "use std::{net::TcpStream, time::SystemTime}; fn h(_: SystemTime, a: TcpStream) { a.send(); }",
    ];
    world.write("src/lib.rs", slips.join("\n"));
    let expected = [
        "2 E0599 A1",
        "3 E0061 A2",
        "4 E0599 B1",
        "5 E0308 B1",
        "6 E0433 B1",
        "7 E0425 A1",
        "8 E0599 B1",
        "9 E0599 B1",
    ];
    assert_eq!(causes(&world.value("build A", 1)), expected);

    let run = |source: &str, code| {
        world.write("src/lib.rs", source);
        world.sh("build A").exits(0);
        fields(
            &world.value("run A", code),
            "estado errores/0/simbolo errores/0/causa",
        )
    };
    assert_eq!(run("", 1), "sin_pruebas ? ?");
    assert_eq!(
        run(&source.replace(" * METRES_PER_FOOT", ""), 1),
        "fallido area_is_in_square_metres C2"
    );
    assert_eq!(run(&source, 0), "correcto ? ?");
    assert_eq!(world.value("fin A", 0)["resultado"], "resuelto");
}

#[test]
#[ignore = "needs tsc and Node"]
fn tsc_errors_get_causes() {
    let world = world!();
    let scripts = serde_json::json!({"scripts": {"build": format!("{} --noEmit", tool("LAB_TEST_TSC").display()), "test": "node --test"}});
    world.write("package.json", scripts.to_string());
    world.write(
        "tsconfig.json",
        r#"{"compilerOptions": {"strict": true, "types": [], "module": "nodenext"}}"#,
    );
    world.write(
        "node_modules/cad/index.d.ts",
        "export class Wall { flip(now: boolean): void }",
    );
    let slips = [
        "import { Wall } from 'cad'; class Own {} function own(n: number) {}",
        "new Wall().setHeight(3);",
        "new Wall().flip();",
        "new Wall().flip('a');",
        "new Own().flip();",
        "own('a');",
        "import { Roof } from 'cad';",
        "import { x } from 'absent';",
        "'a'.lenght;",
    ];
    world.write("main.ts", slips.join("\n"));
    world.sh("inicio A").exits(0);
    let expected = [
        "2 TS2339 A1",
        "3 TS2554 A2",
        "4 TS2345 A2",
        "5 TS2339 B1",
        "6 TS2345 B1",
        "7 TS2305 A1",
        "8 TS2307 D1",
        "9 TS2551 B1",
    ];
    assert_eq!(causes(&world.value("build A", 1)), expected);

    world.write("main.ts", "");
    world.sh("build A").exits(0);
    assert_eq!(world.value("run A", 1)["estado"], "sin_pruebas");
    let test = |body: &str| {
        format!(
            "import test from 'node:test'; import assert from 'node:assert';\ntest('height', () => {{ {body} }});"
        )
    };
    for (body, code, expected) in [
        ("assert.strictEqual(3.048, 10)", 1, "height false C2"),
        ("null.x", 1, "height false B1"),
        ("", 0, "height true ?"),
    ] {
        world.write("a.test.mjs", test(body));
        assert_eq!(
            fields(
                &world.value("run A", code),
                "pruebas/0/id pruebas/0/ok errores/0/causa"
            ),
            expected
        );
    }
}

#[test]
#[ignore = "needs dotnet"]
fn csharp_slips_get_their_causes_from_the_real_compiler() {
    let world = world!();
    let project = |items: &str| {
        format!(
            "<Project Sdk='Microsoft.NET.Sdk'><PropertyGroup><TargetFramework>net10.0</TargetFramework></PropertyGroup>{items}</Project>"
        )
    };
    for (version, source, year) in [
        (1, include_str!("data/old.cs"), 2024),
        (2, include_str!("data/new.cs"), 2027),
    ] {
        let api = world.root.join(format!("api{version}"));
        world.write(
            api.join("Acme.Cad.csproj"),
            project(&format!(
                "<PropertyGroup><Version>{version}.0.0</Version></PropertyGroup>"
            )),
        );
        world.write(api.join("Api.cs"), source);
        Output::of(
            world
                .command("dotnet")
                .args(["build", "--disable-build-servers", "-o", "out"])
                .current_dir(&api),
        )
        .exits(0);
        let inventory = world
            .lab(&[
                "api",
                "inventory",
                api.join("out/Acme.Cad.dll").to_str().unwrap(),
            ])
            .exits(0)
            .stdout;
        assert_eq!(
            inventory,
            world.read(
                lab_testkit::repository().join(format!("tests/tasks/data/api-surface-{year}.tsv"))
            )
        );
    }
    with_inventories(&world);
    world.write(
        "Client.csproj",
        project("<ItemGroup><Reference Include='Acme.Cad' HintPath='../api2/out/Acme.Cad.dll'/></ItemGroup>"),
    );
    let own = "class Helper { public static void Move(Acme.Cad.Wall wall) {} public void Delete(int n) {} }
               class Tall : Acme.Cad.Wall { public int Storeys => 2; }
               namespace Own { static class More { public static int Twice(this Acme.Cad.Wall wall) => 2; } }";
    world.write("Own.cs", own);
    let cases: Vec<(&str, &str)> = include_str!("data/statements.txt")
        .lines()
        .skip(1)
        .filter_map(|line| line.split_once(' '))
        .collect();
    for (number, (_, statement)) in cases.iter().enumerate() {
        let method = format!(
            "void Run(Model model, Wall wall, Level level, EntityId id) {{\n\t/* año 😀 */ {statement}\n}}"
        );
        world.write(
            format!("{number}.cs"),
            format!("\u{feff}using Acme.Cad;\r\nclass Case{number} {{ {method} }}"),
        );
    }
    world.sh("inicio A").exits(0);
    for language in ["ja", "tr", "en"] {
        world.write(
            "Directory.Build.props",
            format!("<Project><PropertyGroup><PreferredUILang>{language}</PreferredUILang></PropertyGroup></Project>"),
        );
        let attempt = world.value("build A", 1);
        assert_eq!(
            attempt
                .to_string()
                .contains("does not contain a definition"),
            language == "en"
        );
        let wrong = cases
            .iter()
            .enumerate()
            .filter_map(|(number, (cause, statement))| {
                let own = attempt["errores"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter(|error| error["archivo"] == format!("{number}.cs"));
                let own: Vec<String> = own
                    .map(|error| fields(error, "causa codigo simbolo mensaje"))
                    .collect();
                (own.is_empty() || own.iter().any(|found| !found.starts_with(cause)))
                    .then(|| format!("{cause} {statement} {own:?}"))
            });
        let wrong: Vec<String> = wrong.collect();
        assert!(wrong.is_empty(), "in {language}:\n{}", wrong.join("\n"));
    }

    (0..cases.len()).for_each(|number| {
        std::fs::remove_file(world.project.join(format!("{number}.cs"))).unwrap()
    });
    let declarations = [
        "using Acme.Cad; using Acme.Cad.Analysis;",
        "class A : IUpdater {}",
        "class B : Wall { public override void Redraw() {} }",
        "class C : Point {}",
        "class D { Task<Wall> a; }",
        "class E { Helpre a; }",
        "class F : Wall { public override void Flip() {} }",
        "class G { [Obsolete] Table a; }",
    ];
    world.write("Declared.cs", declarations.join("\n"));
    assert_eq!(
        causes(&world.value("build A", 1)),
        [
            "1 CS0234 A1",
            "2 CS0246 A1",
            "3 CS0115 A1",
            "4 CS0509 A2",
            "5 CS0246 B1",
            "6 CS0246 B1",
            "7 CS0506 A2",
            "8 CS0246 A1",
            "8 CS0246 B1",
            "8 CS0246 B1"
        ]
    );
    world.write("Declared.cs", "");
    world.sh("build A").exits(0);
    assert_eq!(world.value("run A", 1)["estado"], "sin_pruebas");
}
