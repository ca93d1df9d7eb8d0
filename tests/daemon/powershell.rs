//! The module in packaging/powershell, in the real `pwsh`.

use lab_testkit::{Output, repository, tool, world};

use crate::*;

/// What `script` prints, in a culture that writes decimals with a comma and a console that is not UTF-8.
#[track_caller]
fn pwsh(world: &World, script: &str) -> String {
    let module = repository().join("packaging/powershell/Lab");
    let start = "[cultureinfo]::CurrentCulture = 'es-ES'; [Console]::OutputEncoding = [Text.Encoding]::ASCII";
    let file = format!(
        "{start}\nImport-Module '{}'\n& {{\n{script}\n}} | Out-File ../out.txt -Width 200",
        module.display()
    );
    let mut pwsh = world.command(tool("LAB_TEST_PWSH"));
    let ran = Output::of(
        pwsh.args(["-NoProfile", "-File"])
            .arg(world.write("../test.ps1", file)),
    )
    .exits(0);
    assert!(!ran.stderr.contains("test.ps1"), "{}", ran.stderr);
    world.read("../out.txt").trim().to_owned()
}

#[test]
#[ignore = "needs PowerShell"]
fn a_task_works_as_typed_and_its_results_are_objects() {
    let world = world!();
    world.write(
        "año nuevo/lab.toml",
        "[build]\ncommand = 'echo compiling'\n[run]\ncommand = 'echo PASS A; echo PASS B'\n",
    );
    let script = r#"
        Set-Location 'año nuevo'
        (lab inicio ELM-01 -dificultad 3 -condicion C0).dificultad_prevista + 1
        (lab inicio ELM-02 -Dificultad:2 -condicion: C1).condicion
        (lab inicio LOTE -dificultad 5 -pruebas A,B).pruebas -join '|'
        @(lab build LOTE).Count
        (lab run LOTE).ok
        $null = lab intervencion LOTE 'cerró un diálogo' -tipo entorno -espera 2.5
        (lab fin LOTE).resultado
        (lab show | Sort-Object id).id -join '|'
        (lab show LOTE | ConvertTo-Json -Depth 9 | ConvertFrom-Json).intervenciones_humanas"#;
    assert_eq!(
        pwsh(&world, script),
        "4\nC1\nA|B\n1\nTrue\nprimer_intento\nELM-01|ELM-02\n1"
    );
    let mut show = world.lab_command(&["show", "LOTE"]);
    let text = Output::of(show.current_dir(world.project.join("año nuevo")))
        .says("cerró un diálogo")
        .stdout;
    assert_eq!(
        pwsh(&world, "Set-Location 'año nuevo'; lab show LOTE"),
        text.trim(),
        "the screen shows Lab's text"
    );
}

#[test]
#[ignore = "needs PowerShell"]
fn every_text_arrives_and_returns_whole() {
    let script = r#"
        $texts = 'año ñ 中 😀', '', 'say "hi"', 'C:\a b\', 'a\"b', '$(x) `n %PATH% *', "two`nlines", '2026-01-02T03:04:05Z'
        foreach ($text in $texts) { $back = lab eco $text; if ($back -isnot [string] -or $back -cne $text) { "lost: $text" } }
        lab eco 007; lab eco 1.50; lab eco 1e3; lab eco 2.5; lab eco (5 / 2); lab eco a,b; lab eco '--' -x
        '{"text": "cañón"}' | lab rpc eco -
        @(lab usage --csv)[0].GetType().Name
        lab ping --json"#;
    assert_eq!(
        pwsh(&world!(), script),
        "007\n1.50\n1e3\n2.5\n2.5\na,b\n-x\ncañón\nString\n\"pong\""
    );
}

#[test]
#[ignore = "needs PowerShell"]
fn exit_codes_carry_over_and_an_error_is_an_error_record() {
    let world = world!();
    world.copy("examples/dead-guard", "dead");
    let script = r#"
        $null = lab ping; "$? $LASTEXITCODE"
        $report = lab selftest dead; "$? $LASTEXITCODE $($report.ok)"
        $failure = lab selftest nowhere 2>&1; "$? $LASTEXITCODE $($failure.TargetObject.kind)"
        lab daemon status >$null && 'running'
        lab selftest dead >$null && 'false green'
        $ErrorActionPreference = 'Stop'
        try { lab selftest nowhere } catch { "caught $LASTEXITCODE" }"#;
    assert_eq!(
        pwsh(&world, script),
        "True 0\nFalse 1 False\nFalse 2 invalid\nrunning\ncaught 2"
    );
}

#[test]
#[ignore = "needs PowerShell"]
fn tab_completes_commands_options_values_and_open_tasks() {
    let world = world!();
    world.lab(&["inicio", "AÑO-01"]).exits(0);
    let script = r#"
        'lab inic', 'lab daemon st', 'lab inicio X -dif', 'lab inicio X --cond', 'lab inicio X -condicion ',
        'lab build ', 'lab fin X imp', 'lab usage -by we', 'Get-ChildItem -Recu' | ForEach-Object {
            (TabExpansion2 $_ $_.Length).CompletionMatches.CompletionText -join ' '
        }
        Import-Module (Get-Module Lab).Path -Force; Remove-Module Lab
        (TabExpansion2 'Get-ChildIt' 11).CompletionMatches.CompletionText"#;
    let expected = "inicio\nstart status stop\n-dificultad\n--condicion\nC0 C1 C2 C3\nAÑO-01\nimposible_api\nweek\n-Recurse\nGet-ChildItem";
    assert_eq!(pwsh(&world, script), expected);
}

#[test]
#[ignore = "needs PowerShell"]
fn files_are_read_in_each_encoding_that_windows_powershell_saves() {
    let script = r#"
        foreach ($encoding in 'unicode', 'bigendianunicode', 'utf8BOM') {
            "[build]`r`ncommand = 'echo año'`r`n" | Out-File lab.toml -Encoding $encoding
            (lab inicio $encoding).comando_build
        }"#;
    assert_eq!(pwsh(&world!(), script), ["echo año"; 3].join("\n"));
}

/// Windows PowerShell lacks these operators, and reads a file with no byte order mark in the ANSI code page.
#[test]
#[ignore = "needs PowerShell"]
fn the_module_is_written_as_windows_powershell_can_read_it() {
    let script = r#"
        $newer = 'QuestionMark', 'QuestionQuestion', 'QuestionQuestionEquals', 'QuestionDot', 'QuestionLBracket',
            'AndAnd', 'OrOr', 'Clean'
        $module = Test-ModuleManifest (Join-Path (Get-Module Lab).ModuleBase Lab.psd1)
        "$($module.Version)"
        foreach ($file in Get-ChildItem "$($module.ModuleBase)/*" -Include *.ps1, *.psm1, *.psd1) {
            $tokens = $faults = $null
            $null = [Management.Automation.Language.Parser]::ParseFile($file, [ref] $tokens, [ref] $faults)
            $faults += $tokens | Where-Object { "$($_.Kind)" -in $newer -or $_.Text -match '[^\x00-\x7F]' }
            "$($file.Name) $($faults.Count)"
        }"#;
    let files = "Completion.ps1 0\nInvoke-Lab.ps1 0\nLab.psd1 0\nLab.psm1 0";
    assert_eq!(
        pwsh(&world!(), script),
        format!("{}\n{files}", env!("CARGO_PKG_VERSION"))
    );
}
