//! `lab daemon install`, and completion scripts.

use lab_testkit::{Output, world};

use crate::*;

fn with_awkward_home() -> (World, String) {
    let mut world = world!();
    let home = format!("{}/año 100% <\"a\" & $b>", world.root.display());
    world.set("LAB_HOME", &home);
    (world, home)
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "installs a systemd unit")]
fn the_unit_is_enabled_removed_and_never_put_over_the_users_own() {
    let world = world!();
    let folder = world.home.join(".config/systemd/user");
    let (unit, link) = (
        folder.join("lab.service"),
        folder.join("default.target.wants/lab.service"),
    );
    for _ in 0..2 {
        world.lab(&["daemon", "install"]).exits(0);
        assert!(
            world
                .read(&link)
                .contains(&format!("LAB_HOME={}", world.lab_home.display()))
        );
    }
    world.lab(&["daemon", "install", "--remove"]).exits(0);
    assert!(!unit.exists() && !link.is_symlink());

    world.write(&unit, "[Service]\n");
    world
        .lab(&["daemon", "install"])
        .exits(1)
        .says("not one that Lab wrote");
    world.lab(&["daemon", "install", "--remove"]).exits(1);
    assert_eq!(world.read(&unit), "[Service]\n");
}

#[test]
#[ignore = "needs systemd-analyze"]
fn systemd_reads_the_unit_as_meant() {
    let (world, home) = with_awkward_home();
    let unit = world.write(
        "lab.service",
        world
            .lab(&["daemon", "install", "--print", "systemd"])
            .exits(0)
            .stdout,
    );
    let mut verify = world.command("systemd-analyze");
    verify
        .args(["verify", "--man=no"])
        .arg(unit)
        .env("SYSTEMD_LOG_LEVEL", "debug");
    Output::of(&mut verify)
        .exits(0)
        .says(&format!("Environment: LAB_HOME={home}\n"))
        .says("lab daemon run");
}

#[test]
#[ignore = "needs Python"]
fn the_launchd_agent_is_a_property_list_that_holds_the_home() {
    let (world, home) = with_awkward_home();
    let plist = world
        .lab(&["daemon", "install", "--print", "launchd"])
        .exits(0)
        .stdout;
    let read =
        "import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))";
    let agent = Output::with_input(world.command("python3").args(["-c", read]), plist)
        .exits(0)
        .json();
    assert_eq!(agent["EnvironmentVariables"]["LAB_HOME"], home);
    assert_eq!(
        agent["ProgramArguments"],
        serde_json::json!([world.exe, "daemon", "run"])
    );
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn bash_completes_commands() {
    let script = r#"eval "$(lab completions bash)"
        COMP_WORDS=(lab selft); COMP_CWORD=1; _lab lab selft lab; echo "${COMPREPLY[@]}""#;
    assert_eq!(
        Output::of(world!().command("bash").args(["-c", script]))
            .exits(0)
            .stdout,
        "selftest\n"
    );
}
