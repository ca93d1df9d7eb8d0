//! Maven and Gradle projects.

use std::collections::HashSet;
use std::path::Path;

use lab_base::pattern;
use lab_protocol::tasks::Problem;

use crate::compilers::{Compiler, Diagnostic};
use crate::test_output::lines::Lines;
use crate::test_output::{Files, Place, Report, TestFormat, junit};
use crate::{Commands, Stack};

pub const MAVEN: Stack = Stack {
    name: "Maven",
    markers: &["pom.xml"],
    generated: &["target"],
    caches: &[".m2/repository"],
    toolchains: &[".sdkman"],
    locations: &["JAVA_HOME"],
    programs: &["mvn"],
    builds: &[
        "{mvn,mvnw} {clean,compile,test-compile,test,package,verify,install}",
        "javac",
    ],
    frameworks: &[MAVEN_TESTS.name],
    commands: |folder| {
        let maven = wrapper(folder, "mvnw", "cmd").unwrap_or("mvn".into());
        Commands::of(
            &format!("{maven} -B test-compile"),
            &format!("{maven} -B test"),
        )
    },
    ..Stack::BLANK
};

pub const GRADLE: Stack = Stack {
    name: "Gradle",
    markers: &[
        "build.gradle",
        "build.gradle.kts",
        "settings.gradle",
        "settings.gradle.kts",
    ],
    generated: &[".gradle"],
    caches: &[".gradle/caches"],
    programs: &["gradle"],
    builds: &["{gradle,gradlew} {clean,build,assemble,classes,testclasses,compile*,test,check}"],
    frameworks: &[GRADLE_TESTS.name],
    commands: |folder| {
        let gradle = wrapper(folder, "gradlew", "bat").unwrap_or("gradle".into());
        Commands::of(&format!("{gradle} testClasses"), &format!("{gradle} test"))
    },
    ..Stack::BLANK
};

/// The project's own script that starts its build tool. That of a module is in a folder above it.
fn wrapper(folder: &Path, name: &str, on_windows: &str) -> Option<String> {
    let name = if cfg!(windows) {
        format!("{name}.{on_windows}")
    } else {
        name.to_owned()
    };
    let up = folder
        .ancestors()
        .take(4)
        .position(|dir| dir.join(&name).is_file())?;
    Some(if up == 0 {
        format!("./{name}")
    } else {
        "../".repeat(up) + &name
    })
}

/// Surefire has no option for another folder, so its own files are read where they lie.
pub const MAVEN_TESTS: TestFormat = TestFormat {
    name: "Maven",
    command: r"mvnw?(?:\.cmd)?(?: \S+)* (?:test|package|verify|install|surefire:test)",
    files: Some(Files {
        place: Place::Project("**/target/{surefire,failsafe}-reports/TEST-*.xml"),
        read,
    }),
    lines: Lines {
        summary: r"^(?:\[\w+\] )?(Tests run: [0-9]+, Failures: [0-9]+, Errors: [0-9]+, Skipped: [0-9]+)(?:, Flakes: [0-9]+)?$",
        stops: r"^\[INFO\] .* \.+ SKIPPED$|The forked VM terminated without properly saying goodbye|There was a timeout",
        ..Lines::BLANK
    },
    stops_early: "skipAfterFailureCount",
    may_be_silent: true,
    ..TestFormat::BLANK
};

/// Tests that Gradle calls up to date would leave no result of this run.
const ALWAYS_TEST: &str = "allprojects { tasks.withType(Test).configureEach {
    outputs.upToDateWhen { false }
    outputs.cacheIf { false }
} }";

pub const GRADLE_TESTS: TestFormat = TestFormat {
    name: "Gradle",
    command: r"gradlew?(?:\.bat)?(?: \S+)* (?:\S*:)?(?:\w*[tT]est|check|build)",
    ask: |run, launch| {
        let script = run.path("always-test.gradle");
        std::fs::write(&script, ALWAYS_TEST)?;
        let options = ["--init-script", &script, "--continue"];
        let count = if run.is_batch && !launch.has("--continue") {
            3
        } else {
            2
        };
        for program in ["gradle", "gradlew"] {
            launch.insert(program, None, &options[..count]);
        }
        Ok(())
    },
    files: Some(Files {
        place: Place::Project("**/build/test-results/*/TEST-*.xml"),
        read,
    }),
    lines: Lines {
        summary: "^([0-9]+ tests? completed, .*)",
        none: "did not discover any tests|No tests found for given includes",
        stops: r"Process 'Gradle Test Executor [0-9]+' finished with non-zero|Could not complete execution for Gradle Test Executor",
        ..Lines::BLANK
    },
    stops_early: "--fail-fast",
    may_be_silent: true,
    ..TestFormat::BLANK
};

fn read(text: &str, folder: &Path) -> Option<Report> {
    Some(Report {
        lists_retries: true,
        ..junit::read(text, folder)?
    })
}

/// javac and kotlinc, alone or under a build tool.
pub const COMPILER: Compiler = Compiler {
    failed: r"\[ERROR\] COMPILATION ERROR|> Compilation (?:failed|error)",
    parse,
    blame: |errors, _, _| {
        let unknown = |_| Problem {
            note: Some("cannot tell: Lab has no causes for Java or Kotlin".into()),
            ..Problem::default()
        };
        errors.iter().map(unknown).collect()
    },
};

fn parse(output: &str) -> Vec<Diagnostic> {
    let error = pattern!(
        r"(?m)^(?:\[ERROR\] (.+\.java):\[([0-9]+),[0-9]+\]| *(.+\.java):([0-9]+): error:|e: (?:file://)?(.+\.kts?):([0-9]+):[0-9]+) (.*)"
    );
    let mut seen = HashSet::new();
    let errors = error.captures_iter(output).map(|found| {
        let (_, [file, line, message]) = found.extract();
        Diagnostic {
            code: if file.ends_with(".java") {
                "javac"
            } else {
                "kotlinc"
            }
            .into(),
            message: message.into(),
            file: Some(file.into()),
            line: line.parse().unwrap_or(0),
            ..Diagnostic::default()
        }
    });
    errors.filter(|error| seen.insert(error.clone())).collect()
}
