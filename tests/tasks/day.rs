//! One batch as its first user types it: in PowerShell, against a host that shows dialogs and crashes.

use lab_testkit::{repository, tool};

use crate::*;

/// `TROUBLE` is the number of the build, and decides what goes wrong in it.
const TESTS: &str = r#"
using Example.Cad;
using Lab.Runner;
public static class Exports
{
    static readonly int Build = TROUBLE;
    [LabTest("EXP-01")] public static void Link(Application app)
    {
        if (Build == 1) Wall.Create(app.NewDocument(), Line.Between(Point.Origin, new Point(1, 0)));
    }
    [LabTest("EXP-02")] public static void Query() => _ = (Build == 2 ? [] : new[] { 1 }).First();
    [LabTest("EXP-03")] public static void Import(Application app)
    {
        if (Build is 1 or 2 or 7) app.ShowDialog("¿Sobrescribir el archivo?");
    }
    [LabTest("EXP-10")] public static void Dgn()
    {
        if (Build is 3 or 5) { new Thread(() => throw new Exception()).Start(); Thread.Sleep(-1); }
    }
    [LabTest("EXP-FASE", Diagnostico = true)] public static void WhichPhase() => LabAssert.True(false, "it comes from the import");
}"#;

const SCRIPT: &str = r#"
Import-Module $env:MODULE
function Open-Host {
    $start = New-Object Diagnostics.ProcessStartInfo 'dotnet', "`"$env:HOST_DLL`""
    $start.UseShellExecute = $false
    $start.RedirectStandardInput = $start.RedirectStandardOutput = $start.RedirectStandardError = $true
    $script:cad = [Diagnostics.Process]::Start($start)
    lab runners -wait
}
function Edit-Code($build) {
    [IO.File]::WriteAllText("$PWD/Exports.cs", [IO.File]::ReadAllText("$PWD/../exports.txt").Replace('TROUBLE', "$build"))
    lab build LOTE-EXP
}
function Close-NextDialog { $script:cad.StandardInput.WriteLine(); $script:cad.StandardInput.Flush() }

try {
    Open-Host
    lab inicio LOTE-EXP -dificultad 3 -condicion C0
    Edit-Code 1
    lab run LOTE-EXP
    Close-NextDialog
    lab run LOTE-EXP -pruebas 'EXP-*'
    lab intervencion LOTE-EXP 'cerró un diálogo'
    lab corregir LOTE-EXP -tipo entorno -motivo 'no fue una pista'

    Edit-Code 2
    Close-NextDialog
    lab run LOTE-EXP
    lab intervencion LOTE-EXP 'cerró un diálogo' -tipo entorno
    lab run LOTE-EXP -diagnostico EXP-FASE
    lab nota LOTE-EXP 'El diálogo viene de la "importación", no de la exportación.'

    foreach ($build in 3, 5) {
        Edit-Code $build
        lab run LOTE-EXP
        Open-Host
        lab intervencion LOTE-EXP 'reabrió el programa' -tipo entorno
        Edit-Code ($build + 1)
    }

    Edit-Code 7
    Close-NextDialog
    lab run LOTE-EXP
    lab intervencion LOTE-EXP 'cerró un diálogo' -tipo entorno
    lab fin LOTE-EXP resuelto -causa C5
    lab nota LOTE-EXP 'Lo difícil no fue el código.'
    lab informe -markdown informe.md -html informe.html
} finally {
    $script:cad.Kill()
}
exit $LASTEXITCODE"#;

#[test]
#[ignore = "needs dotnet and PowerShell"]
fn a_batch_with_dialogs_and_crashes_reaches_the_report_with_no_edit_by_hand() {
    let world = runner::example();
    world.write("../exports.txt", TESTS);
    world.write(
        "lab.toml",
        world.read("lab.toml") + "\n[limits]\ninterventions = 0\n",
    );
    let mut pwsh = world.command(tool("LAB_TEST_PWSH"));
    pwsh.args(["-NoProfile", "-ExecutionPolicy", "Bypass", "-File"])
        .arg(world.write("../day.ps1", format!("\u{feff}{SCRIPT}")))
        .env("MODULE", repository().join("packaging/powershell/Lab"))
        .env("HOST_DLL", world.root.join("host/Lab.Runner.Console.dll"));
    let day = Output::of(&mut pwsh).exits(0).says("name its tests");

    let report = world.read("informe.md");
    let row =
        r"| LOTE-EXP | — | C0 | 3 | 7 (0) | 5 (4) | 5 | — | — | — | resuelto | B1, C1, C5\* |";
    assert!(report.contains(row), "{report}\n{}", day.stdout);
    assert!(
        report.contains("## Notes on LOTE-EXP\n\n- El diálogo viene de la \"importación\""),
        "{report}"
    );
    let page = world.read("informe.html");
    for (text, times) in [
        ("crashed the host", 2),
        ("¿Sobrescribir el archivo?", 3),
        ("counts for nothing", 2),
        ("Lo difícil", 1),
    ] {
        assert_eq!(
            page.split("<ol>").nth(1).unwrap().matches(text).count(),
            times,
            "{text}"
        );
    }
    assert!(page.contains("intervencion-1.tipo"));
}
