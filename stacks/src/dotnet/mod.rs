//! .NET projects, and the API of a host such as Revit.

mod base_library;
mod csharp;
pub mod metadata;
pub(crate) mod revit;

use std::path::{Path, PathBuf};

use lab_base::{pattern, text};

use crate::api::Inventory;
use crate::compilers::{Compiler, canonical};
use crate::sources::Sources;
use crate::test_output::TestFormat;
use crate::{Commands, Stack, syntax};

pub(crate) const STACK: Stack = Stack {
    name: ".NET",
    markers: &["*.sln", "*.slnx", "*.csproj", "*.fsproj", "*.vbproj"],
    sources: &[
        "/*.cs",
        "/*.csproj",
        "/*.sln",
        "/*.slnx",
        "/*.props",
        "/*.xaml",
        "/*.addin",
    ],
    generated: &["bin", "obj", "TestResults"],
    caches: &[".nuget/packages"],
    locations: &["DOTNET_ROOT", "DOTNET_CLI_TELEMETRY_OPTOUT"],
    // Test output is read in English. Build servers would outlive the build, only to be killed with it.
    recording_env: &[
        ("DOTNET_CLI_UI_LANGUAGE", "en"),
        ("MSBUILDTERMINALLOGGER", "off"),
        ("MSBUILDDISABLENODEREUSE", "1"),
    ],
    offline_switches: &["POWERSHELL_TELEMETRY_OPTOUT"],
    programs: &["dotnet", "msbuild"],
    builds: &[
        "dotnet {build,publish,pack,msbuild,test,run,watch}",
        "{msbuild,csc}",
    ],
    runs: &[
        "dotnet {test,run,watch,vstest,exec}",
        "dotnet **/*.dll",
        "revit",
        "**/bin/{debug,release}/**",
    ],
    looks_up: &["{ildasm,ilspycmd,monodis}", "strings **/*.dll"],
    commands,
    ..Stack::BLANK
};

/// The C# compiler, and MSBuild's own errors.
pub(crate) const COMPILER: Compiler = Compiler {
    failed: r"Build FAILED\.$|.*\(\d+,\d+\): error CS\d+:",
    parse: |output| {
        canonical(output)
            .filter(|error| !error.code.starts_with("TS"))
            .collect()
    },
    blame: csharp::classify,
};

/// `dotnet test`, in English and in Spanish.
pub(crate) const TESTS: TestFormat = TestFormat {
    results: &[
        r"^\s*(?:(?<ok>[Pp]assed|Correctas)|[Ff]ailed|Con error) (?<id>\S.*?) [\[(](?:< )?\d[\d a-z]*[\])]$",
    ],
    skipped: &[r"^\s*[Ss]kipped (\S.*?)(?: [\[(][^\[(]*[\])])?$"],
    headings: &["[Ff]ailed |Con error |[Pp]assed "],
    counts_a_failure: &["Failed! |Con error! |Test Run Failed"],
    counts_some: &[r"\b(?:passed|failed|succeeded|superado|con error):\s*[1-9]"],
    counts_none: &[
        r"No test (?:is available|matches)|^(?:Skipped|Omitidas)! |zero tests ran|total(?: tests)?:\s*0\b|No hay ninguna prueba",
    ],
    // It prints nothing and succeeds in a project that has no tests.
    always_counts: &[r"dotnet(?:\.exe)? test"],
};

fn commands(folder: &Path) -> Commands {
    // VSTest names the tests that pass only at this verbosity; its successor has no such option.
    let settings = folder
        .ancestors()
        .find_map(|dir| text::read(&dir.join("global.json")).ok());
    let test = if settings.is_some_and(|text| text.contains("Microsoft.Testing.Platform")) {
        vec!["dotnet", "test", "--output", "detailed"]
    } else {
        vec!["dotnet", "test", "--logger", "console;verbosity=normal"]
    };
    let checks = vec![
        ("build", "dotnet build".into()),
        ("test", "dotnet test".into()),
    ];
    Commands {
        build: vec!["dotnet", "build"],
        test,
        checks,
    }
}

/// The C# files under `folder`.
pub fn sources(folder: &Path) -> Sources {
    Sources::read(folder, &["cs"])
}

/// The assemblies that MSBuild says it made, as `Name -> path`.
pub fn assemblies_in(output: &str) -> Vec<PathBuf> {
    pattern!(r"(?m)^\s*\S+ -> (.+\.dll)\s*$")
        .captures_iter(output)
        .map(|found| found[1].into())
        .collect()
}

/// How often `lines` of C# use the API: each `.Member` and `new Type` whose name the inventory has.
pub fn api_calls(lines: &[&str], inventory: &Inventory) -> u64 {
    let is_code = |line: &&&str| {
        !pattern!(r"^(?:(?:global )?using (?:static )?[\w.]+;|namespace |\*)").is_match(line)
    };
    let count = |line: &&str| {
        let tokens = syntax::tokens(line);
        let is_call = |pair: &&[syntax::Token]| match pair[0].text {
            "." => inventory.has_member(pair[1].text),
            "new" => inventory.has_type(pair[1].text),
            _ => false,
        };
        tokens.windows(2).filter(is_call).count() as u64
    };
    lines.iter().filter(is_code).map(count).sum()
}
