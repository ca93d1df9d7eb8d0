//! Causes, from output that real compilers and test frameworks printed.

use crate::*;

/// Replays `dotnet build` for each case of `data/builds.jsonl`, whose expected causes are model-labelled.
fn replay(world: &World, language: &str) -> Vec<(Value, Value)> {
    world.sh("inicio A --max-fallos 0").exits(0);
    let build = |line: &str| {
        let case: Value = serde_json::from_str(line).unwrap();
        world.write("Case.cs", fields(&case, "source"));
        let attempt = world
            .attempt("build", "A", &fields(&case, language), 1)
            .exits(1)
            .json();
        (case, attempt)
    };
    include_str!("data/builds.jsonl")
        .lines()
        .map(build)
        .collect()
}

#[track_caller]
fn all_are_right(replayed: &[(Value, Value)]) {
    for (case, attempt) in replayed {
        let mut found = causes(attempt, "codigo causa");
        found.dedup();
        assert_eq!(
            found,
            [fields(case, "codes/0 expected")],
            "{}: {attempt:#}",
            case["name"]
        );
    }
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn each_case_gets_its_cause_in_english_and_in_spanish() {
    let [english, spanish] = ["en", "es"].map(|language| {
        let world = scripted();
        with_inventories(&world);
        let replayed = replay(&world, language);
        all_are_right(&replayed);
        let detail = |(case, attempt): &(Value, Value)| {
            (
                fields(case, "name"),
                causes(attempt, "simbolo version reemplazo cercanos/0"),
            )
        };
        replayed
            .iter()
            .map(detail)
            .collect::<std::collections::BTreeMap<_, _>>()
    });
    assert_eq!(english, spanish);
    assert_eq!(
        english["removed-property"],
        ["EntityId.IntValue 2024 ? EntityId.Value"]
    );
    assert_eq!(
        english["obsolete-error"],
        ["Model.Rebuild 2024 Use Model.Regenerate instead. ?"]
    );
    assert_eq!(english["invented-type"], ["WallBuilder ? ? Acme.Cad.Wall"]);
    assert_eq!(
        english["overload-wrong-argument-type"],
        ["Model.Delete ? ? Model.Delete(EntityId id)"]
    );
    assert_eq!(english["bcl-static-missing-using"].len(), 2);
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn an_inventory_from_elsewhere_is_read_by_its_header() {
    let world = scripted();
    for (year, own) in [
        (2024, include_str!("data/api-surface-2024.tsv")),
        (2027, include_str!("data/api-surface-2027.tsv")),
    ] {
        let row = |line: &str| {
            let cells: Vec<&str> = line.split('\t').collect();
            format!(
                "{}\t{}\t{}.{}\t{}\r\n",
                cells[4],
                cells[0],
                cells[1],
                cells[2].replace('.', "+"),
                cells[3]
            )
        };
        let rows: String = own.lines().skip(1).map(row).collect();
        world.write(
            format!("api/v{year}.tsv"),
            format!("\u{feff}# Acme\r\n\r\nFirma\tClase\tTipo\tMiembro\r\n{rows}"),
        );
    }
    world.write(
        "lab.toml",
        world.read("lab.toml")
            + "[api]\ninventory = 'api\\v2027.tsv'\nprevious = ['api/v2024.tsv']\n",
    );
    all_are_right(&replay(&world, "en"));
    world.write("api/v2027.tsv", "a\tb\n1\t2\n");
    world
        .sh("build A")
        .exits(2)
        .says("has no header with the columns");
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn with_no_inventory_lab_says_that_it_cannot_tell() {
    for (case, attempt) in replay(&scripted(), "en") {
        for error in attempt["errores"].as_array().unwrap() {
            let cannot_tell =
                error["causa"].is_null() && fields(error, "nota").contains("cannot tell");
            let needs_inventory = fields(&case, "expected").starts_with('A');
            assert!(
                cannot_tell || !needs_inventory && ["B1", "D1"].contains(&&*fields(error, "causa")),
                "{}: {error}",
                case["name"]
            );
        }
    }
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn search_finds_members_near_names_and_what_was_removed() {
    let world = scripted();
    world
        .sh("api search Wall")
        .exits(2)
        .says("has no API inventory");
    with_inventories(&world);
    world
        .sh("api search wall.findproperty")
        .exits(0)
        .says("Property FindProperty(string name)");
    world
        .sh("api search Acme.Cad.Piping.Pipe")
        .exits(0)
        .says("double Diameter { get; set; }");
    world
        .sh("api search Rebuild")
        .exits(0)
        .says("obsolete, error: Use Model.Regenerate instead.");
    world
        .sh("api search Wall.GetWidth")
        .exits(1)
        .says("double Width");
    world
        .sh("api search Elevaton")
        .exits(1)
        .says("double Elevation");
    world
        .sh("api search IntValue")
        .exits(1)
        .says("was in version 2024");
    world
        .sh("api inventory lab.toml")
        .exits(2)
        .says("is not a .NET assembly");
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_failed_run_gets_its_exception_and_its_cause() {
    let world = scripted();
    world.write(
        "lab.toml",
        world.read("lab.toml")
            + "[[causes]]\nexception = 'StaleException'\nmessage = 'REGENERATE'\ncause = 'C4'\n",
    );
    world.sh("inicio A --max-fallos 0").exits(0);
    let revit = "Unhandled exception. Autodesk.Revit.Exceptions";
    for (text, expected) in [
        (
            &*format!(
                "{revit}.ModificationOutsideTransactionException: Attempt to modify\n   at A.B()"
            ),
            "C1",
        ),
        (
            &format!(
                "{revit}.InvalidOperationException: Starting a transaction outside of API context"
            ),
            "C1",
        ),
        (
            &format!("{revit}.ArgumentException: Invalid number of references."),
            "C3",
        ),
        ("System.ArgumentException: the curve's name is empty", "B1"),
        (
            "System.InvalidOperationException: Sequence contains no elements",
            "B1",
        ),
        (
            "System.IO.FileNotFoundException: Could not load file or assembly 'X, PublicKeyToken=null'",
            "D1",
        ),
        ("Acme.StaleException: regenerate first", "C4"),
        ("Acme.StaleException: something else", "B1"),
        (
            &format!(
                "System.Reflection.TargetInvocationException: x\n ---> {revit}.ModificationForbiddenException: y"
            ),
            "C1",
        ),
        ("Unhandled exception. Program+StaleException: boom", "B1"),
        ("FAIL height: got 9.8425, want 3", "C2"),
        ("9.8425 != 3.0\nFAIL height", "C2"),
        (
            "Error: expect(received).toBe(expected)\n\nExpected: 3\nReceived: 9.8425",
            "C2",
        ),
        ("expected 3, got 9.8425", "C2"),
        ("se esperaba 10 y se obtuvo 3,048", "C2"),
        (
            "Assert.Equal() Failure: Values differ\nExpected: 20\nActual:   215.278",
            "C2",
        ),
        ("expected 2, got 70.63", "C2"),
        ("expected -3, got -0.91", "C2"),
        ("expected 3, got 10", "E1"),
        ("expected 7, got 23", "E1"),
        ("expected 1 within 0.3048, got 2", "E1"),
        (
            "AssertionError [ERR_ASSERTION]: Expected values to be strictly equal:\n\n2 !== 5",
            "E1",
        ),
    ] {
        assert_eq!(
            causes(
                &world.attempt("run", "A", text, 1).exits(1).json(),
                "causa origen"
            ),
            [format!("{expected} automatica")],
            "{text}"
        );
    }
    for (text, code) in [
        ("PASS a", 139),
        ("thread 'a' has overflowed its stack", 101),
    ] {
        assert_eq!(
            fields(
                &world.attempt("run", "A", text, code).json(),
                "estado errores"
            ),
            "fallido []"
        );
    }
    let exception = &world.value("show A", 0)["excepciones"][0];
    assert_eq!(
        fields(exception, "tipo mensaje"),
        "Autodesk.Revit.Exceptions.ModificationOutsideTransactionException Attempt to modify"
    );

    let two = "  Failed T.Wall [3 ms]\n  Error Message:\n   Expected: 3\n  But was:  9.8425\n  Failed T.WallTop [1 ms]\n  Error Message:\n   System.NullReferenceException : Object reference not set\n";
    assert_eq!(
        causes(&world.attempt("run", "A", two, 1).json(), "simbolo causa"),
        ["T.Wall C2", "T.WallTop B1"]
    );
}
