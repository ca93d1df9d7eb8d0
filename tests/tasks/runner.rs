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
pub fn example() -> World {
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

    let copies = world
        .home
        .join(format!(".lab/runners/example-{}/run", host.0.id()));
    assert_eq!(std::fs::read_dir(copies).unwrap().count(), 0);
    let becomes_idle = || {
        eventually("the host is idle", || {
            world.value("runners", 0)[0]["busy"] == false
        })
    };
    assert_eq!(
        run("Fresh,Hang --timeout 12", 1, "estado detalle pruebas/0/ok"),
        "tiempo_agotado during Hang true"
    );
    world
        .sh("show L")
        .exits(0)
        .says("1 test passed and the rest did not finish (during Hang)");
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

const ADD_IN: &str = r#"
using System.Runtime.InteropServices;
using System.Xml.Serialization;
using Lab.Runner;
public class AddIn
{
    public class Item { public int N { get; set; } }
    [DllImport("own")] static extern int seven();
    static string Beside(string file) => Path.Combine(Path.GetDirectoryName(typeof(AddIn).Assembly.Location)!, file);
    [LabTest("A-1")] public void Icon() => LabAssert.Equal("icon", File.ReadAllText(Beside("icon.txt")));
    [LabTest("A-2")] public void Spanish() => LabAssert.Equal("hola", new System.Resources.ResourceManager("Walls.S", typeof(AddIn).Assembly).GetString("Hi", new("es")));
    [LabTest("A-3")] public void Native() => LabAssert.Equal(7, seven());
    [LabTest("A-4")] public void Xml() => new XmlSerializer(typeof(List<Item>)).Serialize(new StringWriter(), new List<Item> { new() });
}"#;

#[test]
#[ignore = "needs dotnet"]
fn an_add_in_finds_what_its_build_put_beside_it() {
    let world = example();
    world.write("AddIn.cs", ADD_IN);
    for (file, text) in [("S.resx", "hello"), ("S.es.resx", "hola")] {
        world.write(
            file,
            format!(r#"<root><data name="Hi"><value>{text}</value></data></root>"#),
        );
    }
    let source = world.write(
        "../own.rs",
        r#"#[no_mangle] pub extern "C" fn seven() -> i32 { 7 }"#,
    );
    let beside = world
        .write("bin/Debug/net10.0/icon.txt", "icon")
        .with_file_name("");
    Output::of(
        world
            .command("rustc")
            .args(["--crate-type=cdylib", "--out-dir"])
            .args([beside, source]),
    )
    .exits(0);
    let _host = Host::start(&world);
    world.sh("inicio A --pruebas A-*").exits(0);
    for _ in 0..2 {
        world.sh("build A").exits(0);
        world.sh("run A").exits(0).says("4 of 4 tests passed");
    }
}

#[test]
#[ignore = "needs dotnet"]
fn a_batch_goes_on_after_a_crash_if_lab_may_start_the_host() {
    let world = example();
    world.write(
        "Trouble.cs",
        TROUBLE.replace("] public void Wreck", "(\"G-crash\")] public void Wreck"),
    );
    let configure = |start: &str| {
        world.write(
            "lab.toml",
            format!("[run]\nrunner = 'example'\nstart = {start}\n"),
        )
    };
    configure("['lab', 'nonsense']");
    world.sh("inicio L --pruebas Fresh,G-*,TRX-01").exits(0);
    world.sh("build L").exits(0);
    world
        .sh("run L")
        .exits(2)
        .says("`start` command exited with 2");
    world.sh("runners --wait 0.2").exits(1);

    configure(&format!(
        "['dotnet', '{}']",
        world.root.join("host/Lab.Runner.Console.dll").display()
    ));
    let run = world.sh("run L --json");
    // The host outlives the call and the daemon.
    world.sh("daemon stop").exits(0);
    let hosts = world.value("runners", 0);
    let pid = fields(&hosts, "0/pid");
    if cfg!(windows) {
        Output::of(world.command("taskkill").args(["/F", "/PID", &pid])).exits(0);
    } else {
        lab_testkit::signal("KILL", pid);
    }
    assert_eq!(
        fields(
            &run.exits(1).json(),
            "estado inacabadas pruebas/0/id pruebas/1/id pruebas/1/ok"
        ),
        r#"host_caido ["G-crash"] Fresh TRX-01 true"#
    );
    assert_eq!(fields(&hosts, "1"), "?");
    assert_eq!(
        fields(&world.value("show L", 0), "ejecuciones verde"),
        "1 false"
    );
}

#[test]
#[ignore = "needs dotnet"]
fn no_later_name_and_no_diagnostic_hides_a_failure() {
    let world = example();
    world.write("Trouble.cs", TROUBLE);
    let _host = Host::start(&world);
    let standing = |id| {
        fields(
            &world.value(&format!("show {id}"), 0),
            "pruebas ejecuciones ejecuciones_fallidas verde",
        )
    };
    for id in ["Feet", "LOTE"] {
        world.sh(&format!("inicio {id}")).exits(0);
        world.write("More.cs", format!("// {id}"));
        world.sh(&format!("build {id}")).exits(0);
        if id == "Feet" {
            world
                .sh("run Feet --pruebas Fresh")
                .exits(1)
                .says("FAIL Feet");
            assert_eq!(standing(id), r#"["Fresh","Feet"] 1 1 false"#);
        }
    }
    world
        .sh("run LOTE --pruebas Frsh")
        .exits(1)
        .says("counts for nothing");
    world
        .sh("run LOTE --pruebas Fresh")
        .exits(0)
        .says("is green");
    world.sh("run LOTE --diagnostico Short").exits(1);
    assert_eq!(standing("LOTE"), r#"["Fresh"] 1 0 true"#);
    world.sh("run LOTE --pruebas Short").exits(1);
    assert_eq!(standing("LOTE"), r#"["Fresh","Short"] 3 2 false"#);
}
