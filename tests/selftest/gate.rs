//! The gate's probe.

use lab_testkit::{World, tool, world};

use crate::{assert_probe, selftest};

const COUNTING: &str = "fails=0\nsignal() { name=$1; shift; \"$@\" || fails=$((fails + 1)); }\n";

fn with_gate(script: &str) -> World {
    let world = world!();
    world.write("init.sh", format!("#!/bin/bash\n{script}\n"));
    world
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn live_and_dead_machinery_are_told_apart() {
    let counting = |calls: &str| format!("{COUNTING}{calls}\nexit $fails");
    for (script, verdict) in [
        (counting("signal a x\nsignal b y"), "MUERDE"),
        (counting("for part in a b; do signal $part make $part; done"), "MUERDE"),
        (
            counting("command -v no-such-tool >/dev/null || exit 3\nif ! node -v | grep -q v99; then exit 3; fi\nsignal a x"),
            "MUERDE",
        ),
        (counting("check() { signal \"$@\"; }\ncheck a x"), "MUERDE"),
        ("set -e\nsignal() { shift; \"$@\"; }\nsignal a x\necho done".into(), "MUERDE"),
        (
            "function signal {\n local cmd=\"$2\"\n eval \"$cmd\" >/tmp/lab-gate-out.log 2>&1 || exit 1\n}\nsignal a 'npm test'".into(),
            "MUERDE",
        ),
        (
            "run() { timeout 9 \"$@\"; }\nsignal() { shift; run \"$@\" || touch .failed; }\nsignal a x\nsignal b y\n[ ! -e .failed ]".into(),
            "MUERDE",
        ),
        (
            "set -o pipefail\nsignal() { shift; \"$@\" | tee -a gate.log || bad=1; }\nmain() { signal a x; exit ${bad:-0}; }\nmain".into(),
            "MUERDE",
        ),
        (
            counting("signal a x\nset -e -o pipefail\nseq 30000 | ts -s\nprintf '%99999s' x > >(logger -t gate)"),
            "MUERDE",
        ),
        (counting("signal a x\nsignal b y | cat"), "NO-MUERDE"),
        (counting("(signal a x)"), "NO-MUERDE"),
        (counting("trap 'exit 0' EXIT\nsignal a x"), "NO-MUERDE"),
        (format!("{COUNTING}signal a x\necho $fails"), "NO-MUERDE"),
        ("signal() { shift; \"$@\"; }\nsignal a x\nsignal b y".into(), "NO-MUERDE"),
        ("signal() { echo ok $1; }\nsignal a x".into(), "NO-MUERDE"),
        ("signal() { shift; \"$@\"; }\nsignal a x\nexit 1".into(), "OMITIDA"),
        ("signal() { npm run \"$1\" || exit 1; }\nsignal lint".into(), "OMITIDA"),
        (
            "signal() { shift; \"$@\" || echo x >> bad; }\nsignal a x\nawk 'END { exit NR }' bad".into(),
            "OMITIDA",
        ),
        (counting("signal a x\ncat <<E\n`make`\nE"), "OMITIDA"),
        (counting("signal a x\necho a\n\\make"), "OMITIDA"),
        (counting("signal a x\nfind . | while read -r f; do signal b $f; done"), "OMITIDA"),
        (counting("signal a x").replace('\n', "\r\n"), "OMITIDA"),
        ("n=0\nsignal() { shift; \"$@\" || n=$(echo $n+1 | bc); }\nsignal a x\nexit ${n:-0}".into(), "OMITIDA"),
        ("npm test".into(), "OMITIDA"),
    ] {
        let report = selftest(&with_gate(&script));
        assert_eq!(
            crate::probe(&report, "gate-signal")["verdict"],
            verdict,
            "{script}\n{:#}",
            crate::probe(&report, "gate-signal")
        );
    }
}

/// The marker's program would hang the gate, or make it fail, so this does not rest on confinement.
#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn no_real_command_runs_wherever_it_stands() {
    let world = world!();
    let real = world.write("real.sh", "#!/bin/sh\nkill -9 0\n");
    let real = real.display();
    world.write(
        "lib/gate.sh",
        format!("{real}\nTOOL={real}\nrun() {{ \"$@\"; }}\nsignal() {{ shift; \"$TOOL\"; run {real}; run \"$@\" || fails=1; }}\n"),
    );
    let lines = [
        r#". "$(dirname "$0")/lib/gate.sh""#,
        "REAL",
        "./real.sh",
        "x=$(REAL)",
        "echo \"`REAL`\" > >(REAL)",
        "eval REAL",
        "sh -c REAL",
        "run REAL",
        "env REAL",
        "trap REAL EXIT",
        "helper() { REAL; }; helper",
        "signal a REAL $(REAL)",
        "signal REAL REAL",
        "if REAL; then REAL; fi",
        "cat <<E\n$(REAL)\nE",
        "\"$TOOL\" & wait",
        "(exec REAL)",
        "echo | xargs REAL",
        "exit ${fails:-0}",
    ];
    world.write(
        "init.sh",
        format!(
            "#!/bin/bash\n{}\n",
            lines.join("\n").replace("REAL", &real.to_string())
        ),
    );
    assert_probe(&selftest(&world), "gate-signal", "MUERDE", "2 of 2");
}

#[test]
#[ignore = "needs PowerShell"]
fn a_powershell_gate_is_probed_and_runs() {
    let mut world = world!();
    // It is a script that finds the real program from its own path, so a link to it would not do.
    let folder = tool("LAB_TEST_PWSH").with_file_name("");
    world.set(
        "PATH",
        format!("{}:{}", world.env["PATH"].display(), folder.display()),
    );
    world.lab(&["init"]).exits(0);
    let sh = world.read("init.sh");
    std::fs::remove_file(world.project.join("init.sh")).unwrap();
    assert_probe(&selftest(&world), "gate-signal", "MUERDE", "init.ps1");
    world.write("init.sh", sh);
    let run = || {
        lab_testkit::Output::of(
            world
                .command("pwsh")
                .args(["-NoProfile", "-File", "init.ps1"]),
        )
    };
    run().exits(0).says("pass  audit");
    crate::replace(
        &world,
        "init.ps1",
        "Pop-Location",
        "signal gone no-such-program\nPop-Location",
    );
    run().exits(1).says("FAIL  gone");
    crate::replace(&world, "init.ps1", "{ exit 1 }", "{ Write-Host 'red' }");
    assert_probe(
        &selftest(&world),
        "gate-signal",
        "NO-MUERDE",
        "init.ps1 exits 0",
    );
}
