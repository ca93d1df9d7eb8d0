use super::*;

fn project(settings: &str, items: &str) -> String {
    format!(
        "<Project Sdk='Microsoft.NET.Sdk'><PropertyGroup><TargetFramework>net10.0</TargetFramework><ImplicitUsings>enable</ImplicitUsings>
         <NuGetAudit>false</NuGetAudit>{settings}</PropertyGroup><ItemGroup>{items}</ItemGroup></Project>"
    )
}

#[test]
#[ignore = "needs dotnet"]
fn vstest_is_read() {
    let mut world = world!();
    world.set("PLAN", world.root.join("plan"));
    world.write(
        "Walls.TestAdapter.csproj",
        project(
            "<IsTestProject>true</IsTestProject><GenerateRuntimeConfigurationFiles>true</GenerateRuntimeConfigurationFiles>",
            "<Reference Include='$(MSBuildExtensionsPath)testhost.dll;$(MSBuildExtensionsPath)Microsoft.VisualStudio.TestPlatform.ObjectModel.dll'/>",
        ),
    );
    world.write("Planned.cs", include_str!("../data/adapter.cs"));
    let plan = |tests: &str| world.write(world.root.join("plan"), tests.replace(", ", "\n"));
    plan("Wall_A Passed, Door Failed, Room Skipped, Wall_B Passed");
    assert_eq!(causes(&expect(&world, "", "fallido 2/1/1")), ["Door B1"]);
    assert!(!world.project.join("TestResults").exists());
    with_command(
        &world,
        "dotnet test --no-build --logger 'console;verbosity=quiet'",
    );
    expect(&world, "Wall_*", "correcto 2/0/0");
    expect(&world, "Room", "sin_pruebas");
    plan("Wall_A Passed, Door Failed, Roof Exit, Wall_B Failed");
    expect(&world, "Wall_*", "fallido");

    // Here only its lines are read, and those of tests that took no time have no duration.
    plan("Wall_A Passed, Door Failed, Wall_B Failed");
    world.write(
        "test.sh",
        "dotnet test --no-build --logger 'console;verbosity=normal'",
    );
    with_command(&world, "sh test.sh");
    expect(&world, "Wall_*", "fallido 1/1/0");
    world.write(
        "lab.toml",
        "[run]\ncommand = 'dotnet vstest bin/Debug/*/Walls.TestAdapter.dll --logger:trx'\nresults = 'TestResults'",
    );
    expect(&world, "", "fallido 1/2/0");
}

#[test]
#[ignore = "needs dotnet"]
fn causes_follow_what_a_project_refers_to() {
    let mut world = world!();
    world.write("Cad/Cad.csproj", project("", ""));
    world.write(
        "Cad/Cad.cs",
        "namespace Cad; public class Wall { public Wall this[int n] => this; public Wall[] Joins() => []; }
         public class Tall : Wall {} public static class Units { public static int Feet() => 1; }",
    );
    world.write(
        "Lib/Lib.csproj",
        project("", "<ProjectReference Include='../Cad/Cad.csproj'/>"),
    );
    world.write(
        "Lib/Lib.cs",
        "namespace Billing; public class Invoice {} public static class More { public static int Cost(this Cad.Wall wall) => 1; }",
    );
    world.write(
        "Tests/Tests.csproj",
        project(
            "",
            r"<ProjectReference Include='..\Lib\Lib.csproj'/><Using Include='Cad'/><Using Include='Cad.Units' Static='true'/>
              <Reference Include='../Json.dll'/>",
        ),
    );
    let sdks = std::fs::read_dir(Path::new(&world.env["DOTNET_ROOT"]).join("sdk")).unwrap();
    let json = sdks
        .map(|sdk| sdk.unwrap().path().join("Newtonsoft.Json.dll"))
        .find(|path| path.exists());
    std::fs::copy(json.unwrap(), world.project.join("Json.dll")).unwrap();
    world.project = world.project.join("Tests");
    world.sh("inicio A").exits(0);
    world.sh("build A").exits(0);
    world.write(
        "api-surface.tsv",
        world
            .sh("api inventory bin/Debug/net10.0/Cad.dll")
            .exits(0)
            .stdout,
    );
    let cases = [
        ("B1", "new Invoice();"),
        ("B1", "wall.Cost();"),
        ("B1", "new JsonTextReader(null);"),
        ("A1", "new WallJoin();"),
        ("A1", "wall.Flip();"),
        ("A1", "Metres();"),
        ("A2", "Tall tall = wall[0];"),
        ("A2", "foreach (var join in wall.Joins) {}"),
        ("D1", "new Serilog.LoggerConfiguration();"),
    ];
    let methods = cases
        .iter()
        .zip(0..)
        .map(|((_, line), number)| format!("void M{number}(Wall wall) {{ {line} }}\n"));
    world.write(
        "Cases.cs",
        format!(
            "class Cases {{ {}}}\nclass Own : Wall {{ void M() {{ Redraw(); }} }}",
            methods.collect::<String>()
        ),
    );
    let mut errors = world.value("build A", 1)["errores"]
        .as_array()
        .unwrap()
        .clone();
    errors.sort_by_key(|error| error["linea"].as_u64());
    let found: Vec<String> = errors.iter().map(|error| fields(error, "causa")).collect();
    assert_eq!(
        found,
        [&cases.map(|(cause, _)| cause)[..], &["A1"]].concat(),
        "{errors:#?}"
    );
}
