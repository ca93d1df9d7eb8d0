//! The C# runner, in its console host.

use std::io::Write;
use std::process::{Child, Stdio};

use lab_testkit::{Socket, eventually};
use serde_json::json;

use crate::*;

struct Host(Child);

impl Host {
    fn start(world: &World) -> Self {
        let mut command = world.command("dotnet");
        command
            .arg(world.root.join("host/Lab.Runner.Console.dll"))
            .arg("example")
            .arg(world.root.join("journal.txt"));
        let host = Self(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        eventually("the host answers", || {
            world
                .sh("runners")
                .stdout
                .contains(&host.0.id().to_string())
        });
        host
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The .NET example, with its host built.
fn example() -> World {
    let mut world = world!();
    ["runner", "examples/dotnet", "examples/suite/api"]
        .iter()
        .for_each(|folder| world.copy(folder, folder));
    let build = [
        "build",
        "runner/Lab.Runner.Console",
        "--disable-build-servers",
        "-o",
        "../host",
    ];
    Output::of(world.command("dotnet").args(build)).exits(0);
    world.write(
        world.root.join("journal.txt"),
        "TaskDialog \"from before the run\"\n",
    );
    world.project = world.project.join("examples/dotnet");
    world
}

#[test]
#[ignore = "needs dotnet"]
fn from_an_invented_member_through_an_exception_to_green() {
    let world = example();
    let solution = world.read("WallTests.cs");
    world.write("WallTests.cs", "");
    world.sh("inicio ELM-01 -dificultad 1").exits(0);
    world.sh("run ELM-01").exits(1).says("has built nothing");

    let untransacted = solution.replace("transaction.Start();", "");
    world.write(
        "WallTests.cs",
        untransacted.replace("wall.Height = Units.FromMetres(3)", "wall.SetHeight(3)"),
    );
    world
        .sh("build ELM-01")
        .exits(1)
        .says("A1 CS1061  Wall.SetHeight  WallTests.cs:")
        .says("nearest: Wall.Height");
    world.write("WallTests.cs", untransacted);
    world.sh("build ELM-01").exits(0);
    world
        .sh("run ELM-01")
        .exits(2)
        .says("no runner named `example` answers");
    let _host = Host::start(&world);
    let run = world
        .sh("run ELM-01")
        .exits(1)
        .says("C1 Example.Cad.ModificationOutsideTransactionException");
    run.says("WallTests.cs:line 14")
        .says("8 failed attempts left");
    world.write("WallTests.cs", solution);
    world.sh("run ELM-01").exits(1).says("sources have changed");
    world.sh("build ELM-01").exits(0);
    let test = &world.value("run ELM-01", 0)["pruebas"];
    assert!(
        test[0]["memoria"].as_u64() > Some(0)
            && test[0]["milisegundos"].as_f64() > Some(0.0)
            && test[1].is_null()
    );
    world.sh("fin ELM-01").exits(0);

    let report = world.value("informe --html report.html", 0);
    let counts = "resultado compilaciones compilaciones_fallidas ejecuciones ejecuciones_fallidas causa_fallos";
    assert_eq!(
        fields(&report["tareas"][0], counts),
        r#"resuelto 3 1 2 1 ["A1","C1"]"#
    );
    let rates = "tareas/1 pass_at_1 resueltas/valor iteraciones/1/valor causas/0/valor causas/1/valor alucinacion/casos";
    assert_eq!(fields(&report, rates), "? 0.0 1.0 3.0 0.5 0.5 1");
    // 15 uses in the first draft, the invented one, and then the two mended lines' 3.
    assert_eq!(report["alucinacion"]["n"], 19);
    let page = world.read("report.html");
    let places = [
        "Wall has no SetHeight",
        "no open transaction",
        "passed, 1 of 1 test passed",
    ]
    .map(|text| page.rfind(text).unwrap());
    assert!(places.is_sorted());
}

#[test]
#[ignore = "needs dotnet"]
fn a_change_in_a_referenced_project_or_a_resource_makes_the_binary_stale() {
    let world = example();
    let _host = Host::start(&world);
    world.sh("inicio ELM-01").exits(0);
    for file in ["../../runner/Lab.Runner/More.cs", "Strings.resx"] {
        world.sh("build ELM-01").exits(0);
        world.write(file, "// changed\n");
        world.sh("run ELM-01").exits(1).says("sources have changed");
    }
}

const TROUBLE: &str = r#"
using Example.Cad;
using Lab.Runner;
public class Trouble
{
    static int runs;
    [LabTest] public void Fresh() => LabAssert.Equal(1, ++runs);
    [LabTest] public void Feet() => LabAssert.Near(3, Units.FromMetres(3));
    [LabTest] public void Short() => Line.Between(Point.Origin, Point.Origin);
    [LabTest] public async void Async() { await Task.Yield(); }
    [LabTest(EsperaExcepcion = typeof(ArgumentException))] public void Unthrown() {}
    [LabTest] public void Hang() { while (!File.Exists(Path.Combine(Path.GetTempPath(), "go"))) Thread.Sleep(10); }
    [LabTest] public void Modal(Application app) => app.ShowDialog("¿Guardar?");
    [LabTest] public void Wreck() { new Thread(() => throw new Exception()).Start(); Thread.Sleep(-1); }
    [LabShutdown] public static void Leave() => File.AppendAllText(Path.Combine(Path.GetTempPath(), "left"), "x");
}"#;

#[test]
#[ignore = "needs dotnet"]
fn failure_timeout_dialog_and_crash_are_told_apart() {
    let world = example();
    world.write("Trouble.cs", TROUBLE);
    world
        .sh("inicio L --max-fallos 0 --pruebas Fresh,TRX-*,Feet,Short,Async,Unthrown,Hang,Modal,Wreck,Absent")
        .exits(0);
    world.sh("build L").exits(0);
    let (mut host, other) = (Host::start(&world), Host::start(&world));
    world
        .sh("run L")
        .exits(2)
        .says("2 instances")
        .says(&other.0.id().to_string());
    world
        .sh(&format!(
            "run L --pruebas Fresh --instancia {}",
            other.0.id()
        ))
        .exits(0);
    drop(other);

    let run = |options: &str, code, names: &str| {
        fields(
            &world.value(&format!("run L --pruebas {options}"), code),
            names,
        )
    };
    for _ in 0..2 {
        assert_eq!(run("Fresh,TRX-*", 0, "pruebas/1/id verde"), "TRX-01 false");
    }
    assert_eq!(world.read(world.root.join("tmp/left")), "xxx");
    let causes = "estado errores/0/causa errores/1/causa errores/2/causa errores/3/causa";
    assert_eq!(
        run("Async,Feet,Short,Unthrown", 1, causes),
        "fallido B1 C2 C3 E1"
    );
    assert_eq!(run("Absent", 1, "estado"), "sin_pruebas");

    let endpoint = fields(&world.value("runners", 0), "0/endpoint");
    let mut pipe = Socket::connect(endpoint.as_ref()).unwrap();
    pipe.send("not json\n").unwrap();
    assert_eq!(pipe.receive().unwrap()["error"]["code"], -32600);
    let assembly = world.project.join("bin/Debug/net10.0/Walls.dll");
    assert_eq!(
        pipe.call("run", json!({"assemblies": [assembly], "tests": ["none"]})),
        json!({"unloaded": true})
    );

    let becomes_idle = || {
        eventually("the host is idle", || {
            world.value("runners", 0)[0]["busy"] == false
        })
    };
    assert_eq!(
        run("Fresh,Hang --timeout 12", 1, "estado detalle pruebas/0/ok"),
        "tiempo_agotado during Hang true"
    );
    assert_eq!(
        fields(&world.value("runners --eco año", 0), "0/busy 0/eco"),
        "true año"
    );
    world
        .sh("run L")
        .exits(2)
        .says("an earlier run is still going");
    world.write(world.root.join("tmp/go"), "");
    becomes_idle();

    let blocked = run("Modal --timeout 12", 1, "estado detalle journal");
    assert_eq!(
        blocked,
        r#"dialogo_modal during Modal: ¿Guardar? ["TaskDialog \"¿Guardar?\""]"#
    );
    host.0.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    becomes_idle();

    let crashed = run("Fresh,Wreck", 1, "estado detalle pruebas/0/ok journal/0");
    assert_eq!(
        crashed,
        "host_caido during Wreck true ExceptionCode=0xe0434352"
    );
    let partial = world.read(world.home.join(format!(
        ".lab/runners/example-{}/results.partial.jsonl",
        host.0.id()
    )));
    assert_eq!(
        fields(&serde_json::from_str(&partial).unwrap(), "id ok"),
        "Fresh true"
    );
    world.sh("runners").exits(1);
    let task = world.value("fin L", 0);
    assert!(task["tiempo_activo"].as_f64() < task["tiempo_reloj"].as_f64());
}
