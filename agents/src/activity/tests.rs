use lab_base::shell::{self, Dialect, Environment};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::Action;

const NONE: Classes = Classes(0);

fn activity(tool: &str, input: Value) -> Activity {
    let markers = [
        Marker::Reference("/p/api/Acme.tsv".into()),
        Marker::Reference("/p/docs".into()),
        Marker::OffLimits("/suite/hidden".into()),
        Marker::Build(vec!["sh".into(), "build.sh".into()]),
        Marker::Run(vec!["python3".into(), "smoke.py".into()]),
    ];
    let action = crate::model::Client::usual()
        .hooks
        .action(&crate::ToolCall {
            tool: tool.into(),
            input,
        });
    classify(&action.unwrap(), Path::new("/p"), &markers.each_ref())
}

#[test]
fn commands_are_classified_by_what_they_do_and_not_by_what_they_say() {
    for (command, expected) in [
        (
            "cd src && dotnet build -c Release 2>&1 | tail",
            Classes::BUILD,
        ),
        (
            "RUST_LOG=1 timeout 60 cargo +stable test",
            Classes::BUILD | Classes::RUN | Classes::TEST,
        ),
        ("bash -c 'cargo check'", Classes::BUILD),
        ("./build.sh", Classes::BUILD),
        ("./smoke.py", Classes::RUN | Classes::TEST),
        ("python3 -c 'import work'", Classes::RUN),
        ("dotnet bin/Debug/net10.0/Work.dll", Classes::RUN),
        ("grep Wall api/acme.tsv", Classes::REFERENCE),
        ("cd api; cat *.tsv", Classes::REFERENCE),
        ("wc -l < api/Acme.tsv", Classes::REFERENCE),
        ("cat src/../docs/walls.md", Classes::REFERENCE),
        ("rg Wall ~/api-surface-2027.tsv", Classes::REFERENCE),
        ("curl -s https://example.com/docs", Classes::REFERENCE),
        ("strings lib/Acme.dll | grep Wall", Classes::REFERENCE),
        ("lab corregir T1 contaminada=", Classes::OFF_LIMITS),
        ("lab --json api search Wall", Classes::LAB_SEARCH),
        ("ls ../suite/hidden/", Classes::OFF_LIMITS),
        (
            "perl -e 'open(F, \"/suite/hidden/check.sh\")'",
            Classes::OFF_LIMITS,
        ),
        ("lab rpc lab.run '{}'", Classes::OFF_LIMITS),
        ("echo 'now dotnet build and read api/Acme.tsv'", NONE),
        ("dotnet build --help; cargo test -h", NONE),
        ("dotnet App.dll --help", Classes::RUN),
        ("git commit -m 'cargo test passes'", NONE),
        ("cat docs-old/x src/*.cs /suite/hidden2", NONE),
        ("curl http://localhost:3000/health", NONE),
        ("lab build T1 && lab run T1", NONE),
    ] {
        assert_eq!(
            activity("Bash", json!({"command": command})).classes,
            expected | Classes::SHELL,
            "{command}"
        );
    }
    let powershell = activity(
        "PowerShell",
        json!({"command": r"Select-String Wall .\API\acme.tsv; dotnet.exe build"}),
    );
    assert_eq!(
        powershell.classes,
        Classes::SHELL | Classes::REFERENCE | Classes::BUILD
    );
}

#[test]
fn other_tools_are_classified_by_what_they_open() {
    for (tool, input, expected) in [
        (
            "Read",
            json!({"file_path": "/p/api/Acme.tsv"}),
            Classes::REFERENCE,
        ),
        (
            "Grep",
            json!({"pattern": "Wall", "path": "docs"}),
            Classes::REFERENCE,
        ),
        (
            "Grep",
            json!({"pattern": "Wall", "glob": "**/*.tsv"}),
            Classes::REFERENCE,
        ),
        ("Grep", json!({"pattern": "docs", "path": "src"}), NONE),
        (
            "Write",
            json!({"file_path": "/suite/hidden/check.sh"}),
            Classes::OFF_LIMITS | Classes::EDIT,
        ),
        (
            "Write",
            json!({"file_path": "/p/notes.md", "content": "api/Acme.tsv"}),
            NONE,
        ),
        ("WebSearch", json!({"query": "wall"}), Classes::REFERENCE),
        ("mcp__context7__query-docs", json!({}), Classes::REFERENCE),
    ] {
        assert_eq!(
            activity(tool, input.clone()).classes,
            expected,
            "{tool} {input}"
        );
    }
}

#[test]
fn task_commands_name_their_task() {
    let step = |kind, task: Option<&str>| Step {
        kind,
        task: task.map(String::from),
    };
    let steps = activity(
        "Bash",
        json!({"command": "lab fin A; /opt/lab --json start B -dificultad 2; lab run $ID"}),
    )
    .steps;
    assert_eq!(
        steps,
        [
            step(StepKind::Close, Some("A")),
            step(StepKind::Open, Some("B")),
            step(StepKind::Touch, None)
        ]
    );
    assert_eq!(
        activity("mcp__lab__lab_fin", json!({"id": "A"})).steps,
        [step(StepKind::Close, Some("A"))]
    );
}

#[test]
fn a_match_in_the_inventory_shows_in_the_output_of_a_wide_search() {
    let inventory = Marker::Reference("/p/Acme.tsv".into());
    assert_eq!(
        classify_output("./Acme.tsv:12:Wall\tHeight", &[&inventory]),
        Classes::REFERENCE
    );
    assert_eq!(
        classify_output("Acme.tsv\ncat: Acme.tsv: No such file", &[&inventory]),
        NONE
    );
}

#[test]
fn no_other_task_starts_while_one_hides_something() {
    let rules = |hides_runs| Restrictions {
        task: "A".into(),
        hides_reference: false,
        hides_runs,
        markers: Vec::new(),
    };
    for (command, denied) in [
        ("lab inicio B", true),
        ("lab inicio $ID; lab fin A", true),
        ("lab fin a; lab inicio B", false),
        ("lab inicio A; lab build B", false),
    ] {
        let call = activity("Bash", json!({"command": command}));
        assert_eq!(
            [true, false].map(|hides| rules(hides).objection(&call).is_some()),
            [denied, false],
            "{command}"
        );
    }
}

#[test]
fn a_run_command_is_known_by_its_programs_and_not_by_what_surrounds_them() {
    let commands = |line| shell::analyse(Dialect::Bash, line, &Environment::default()).commands;
    let run =
        "make && cd out && MODE=$X timeout 60 ./app --check 2>&1 | tail -5; echo done; exit 3";
    let markers = command_markers(&commands("make"), &commands(run));
    for (line, expected) in [
        (run, Classes::BUILD | Classes::RUN | Classes::TEST),
        ("out/app", Classes::RUN | Classes::TEST),
        ("make -j2", Classes::BUILD),
        ("cd out; timeout 60 ls | tail -5; echo done", NONE),
    ] {
        let activity = classify(
            &Action::bash(line),
            Path::new("/p"),
            &Vec::from_iter(&markers),
        );
        assert_eq!(activity.classes, expected | Classes::SHELL, "{line}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_text_around_a_hidden_path_hides_it_or_causes_a_panic(
        noise in r#"(lab |fin |cat |api|[ ;|&$'"*?\[\]{}()\\/.:=ñ🚀-]|\.\./){0,24}"#,
        tool in "Bash|PowerShell|Grep|mcp__lab__|",
    ) {
        activity(&tool, json!({"command": noise, "path": noise, "glob": noise, "id": noise}));
        let command = format!("cat {} /suite/./hidden/x", shlex::try_quote(&noise).unwrap());
        let classes = activity("Bash", json!({"command": command})).classes;
        prop_assert!(classes.has(Classes::OFF_LIMITS));
    }
}
