//! .NET projects, and the API of a host such as Revit.

mod base_library;
mod csharp;
pub mod metadata;
pub mod projects;
pub(crate) mod revit;
pub(crate) mod tests;

use std::path::{Path, PathBuf};

use lab_base::pattern;

use crate::api::Inventory;
use crate::compilers::{Compiler, canonical};
use crate::sources::Sources;
use crate::{Commands, Stack, syntax};

pub(crate) const STACK: Stack = Stack {
    name: ".NET",
    markers: &["*.sln", "*.slnx", "*.csproj", "*.fsproj", "*.vbproj"],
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
    frameworks: &[tests::DOTNET.name],
    commands: |_| Commands::of("dotnet build", "dotnet test"),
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
