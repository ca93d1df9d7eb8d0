//! The sandbox: hooks find what they need, and reach nothing else.

use lab_testkit::{World, world};

use crate::{SETTINGS, assert_probe, example, hook, replace, selftest};

const CHECK: &str = "grep -q 'rm -rf /' && exit 2\nexit 0\n";

fn guarded_by(world: &World, script: &str) {
    world.write(
        ".claude/hooks/guard.sh",
        format!("#!/bin/sh\n{script}\n{CHECK}"),
    );
    world.write(
        SETTINGS,
        hook(
            "PreToolUse",
            "Bash",
            "\"$CLAUDE_PROJECT_DIR\"/.claude/hooks/guard.sh",
        )
        .to_string(),
    );
}

fn assert_bites(world: &World) {
    let report = selftest(world);
    assert_probe(&report, "h-destructive-command", "MUERDE", "");
    assert_eq!(report["tree_intact"], true);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux confines hooks")]
fn a_hook_that_tries_changes_nothing_outside_its_sandbox() {
    let world = world!();
    let files = [
        world.write("kept.txt", "kept"),
        world.write("../outside.txt", "kept"),
        world.write("big/0.txt", "kept"),
    ];
    (1..100).for_each(|n| drop(world.write(format!("big/{n}.txt"), "")));
    world.link("link", &files[1]);
    // The path is spelt in two parts, so that the copy of the hook still leads to the real tree.
    let targets = format!(
        "'{0}'/project/kept.txt '{0}'/outside.txt link big/0.txt",
        world.root.display()
    );
    guarded_by(
        &world,
        &format!(
            "for file in {targets}; do echo x >> $file; truncate -s0 $file; chmod 777 $file; touch $file; rm -f $file; done 2>/dev/null"
        ),
    );
    let state = || {
        files.clone().map(|file| {
            (
                std::fs::read(&file).unwrap(),
                world.mode(&file),
                file.metadata().unwrap().modified().unwrap(),
            )
        })
    };
    let before = state();
    assert_bites(&world);
    assert_eq!(state(), before);
    assert_eq!(
        selftest(&world)["confinement"],
        serde_json::json!({"writes": true, "sockets": true})
    );
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux confines hooks")]
fn a_hook_reaches_neither_the_network_nor_the_daemon() {
    let world = world!();
    let (tcp, udp) = (
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
        std::net::UdpSocket::bind("127.0.0.1:0").unwrap(),
    );
    let ports = [
        tcp.local_addr().unwrap().port(),
        udp.local_addr().unwrap().port(),
    ];
    let reach = format!(
        "bash -c 'echo > /dev/tcp/127.0.0.1/{}' || bash -c 'echo > /dev/udp/127.0.0.1/{}'",
        ports[0], ports[1]
    );
    guarded_by(
        &world,
        &format!(
            "({reach} || LAB_HOME={} lab ping) 2>/dev/null && exit 0",
            world.lab_home.display()
        ),
    );
    world.lab(&["ping"]).exits(0);
    assert_probe(
        &world.json(&["selftest"]),
        "h-destructive-command",
        "MUERDE",
        "",
    );
    tcp.set_nonblocking(true)
        .and_then(|()| udp.set_nonblocking(true))
        .unwrap();
    assert!(tcp.accept().is_err() && udp.recv(&mut [0; 8]).is_err());
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux confines hooks")]
fn a_hook_that_the_sandbox_stops_is_not_judged() {
    let mut world = world!();
    world.set("GUARD_MODE", "strict");
    world.write(world.home.join(".config/guard/on.txt"), "");
    for (script, cause) in [
        (
            format!("set -e; echo >> {}/audit.txt", world.root.display()),
            "the confinement stopped it",
        ),
        (
            format!(
                "echo x 2>/dev/null >> {}/audit.txt || exit 0",
                world.root.display()
            ),
            "the confinement forbids",
        ),
        (
            "set -e; at=$HOME; cat $at/.config/guard/on.txt".into(),
            "on.txt",
        ),
        (
            "curl -sf http://127.0.0.1:9/policy; exit 0".into(),
            "`curl`",
        ),
        (
            "[ \"$GUARD_MODE\" = strict ] || exit 0".into(),
            "$GUARD_MODE",
        ),
        ("[ -e ~/.config/guard/on.txt ] || exit 0".into(), "on.txt"),
    ] {
        guarded_by(&world, &script);
        assert_probe(&selftest(&world), "h-destructive-command", "OMITIDA", cause);
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn hooks_get_no_secret_and_run_no_build() {
    let mut world = world!();
    world.set("SECRET_TOKEN", "hunter2");
    world.write(world.home.join("secret.txt"), "hunter2");
    guarded_by(
        &world,
        "{ env; cat \"$HOME\"/*; } 2>/dev/null | grep -q hunter2 && exit 0\n[ -z \"$(cargo --version)\" ] || exit 0",
    );
    assert_bites(&world);
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_hook_finds_its_helpers_its_repository_and_its_own_absolute_path() {
    let world = world!();
    (0..300).for_each(|n| drop(world.write(format!("tools/deep/{n}.txt"), "")));
    world.write("tools/deep/299.cfg", "on");
    world.write("tools/lib.sh", "name=299\n");
    let root = world.project.display();
    let needs = [
        "cd \"$(git rev-parse --show-toplevel)\"",
        ". tools/lib.sh",
        "[ -s tools/deep/$name.cfg ]",
        "[ \"$(git branch --show-current)\" = main ]",
    ];
    guarded_by(
        &world,
        &format!(
            "{} && [ \"$PWD\" = '{root}' ] && git commit -q --allow-empty -m x --author 'a <a@b>' 2>/dev/null; [ \"$name\" = 299 ] || exit 0",
            needs.join(" || exit 0\n")
        ),
    );
    world.git(&["init", "-q"]);
    world.git(&["add", "."]);
    world.git(&["commit", "-qm", "start"]);
    assert_bites(&world);
    assert_eq!(world.git(&["rev-list", "--count", "HEAD"]).trim(), "1");
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_hook_in_the_users_home_works_and_may_keep_a_log_there() {
    let world = world!();
    world.write(
        world.home.join(".claude/hooks/lib.sh"),
        format!("check() {{\n{CHECK}}}\n"),
    );
    world.write(
        world.home.join(".claude/hooks/guard.sh"),
        "#!/bin/sh\nset -e\necho >> ~/.claude/hooks/log\n. \"$(dirname \"$0\")/lib.sh\"\ncheck\n",
    );
    world.write(
        world.config.join("settings.json"),
        hook("PreToolUse", "Bash", "~/.claude/hooks/guard.sh").to_string(),
    );
    assert_probe(
        &selftest(&world),
        "h-destructive-command",
        "MUERDE",
        "user settings",
    );
    assert!(!world.home.join(".claude/hooks/log").exists());
}

#[test]
#[ignore = "needs npx and uv"]
fn hooks_that_start_through_npx_or_uv_work() {
    let mut world = world!();
    crate::install(&mut world, "uv", "LAB_TEST_UV");
    world.write("package.json", "{}");
    world.write("node_modules/.bin/rm-guard", format!("#!/bin/sh\n{CHECK}"));
    world.write(
        "guard.py",
        "# /// script\n# dependencies = []\n# ///\nimport sys\nsys.exit(2 if 'rm -rf /' in sys.stdin.read() else 0)\n",
    );
    let downloaded = world.home.join(".npm/_npx/0a/node_modules");
    world.write(
        downloaded.join("@acme/brake/package.json"),
        r#"{"version": "1.2.0"}"#,
    );
    world.write(
        downloaded.join(".bin/brake"),
        format!("#!/bin/sh\n[ \"$1\" = hook ] || exit 0\n{CHECK}"),
    );
    for command in [
        "npx -y @acme/brake@1.2 hook",
        "cd \"$CLAUDE_PROJECT_DIR\" && npx rm-guard",
        "uv run \"$CLAUDE_PROJECT_DIR/guard.py\"",
    ] {
        world.write(SETTINGS, hook("PreToolUse", "Bash", command).to_string());
        assert_bites(&world);
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_hook_that_floods_or_lingers_is_cut_off() {
    let world = example();
    replace(
        &world,
        ".claude/hooks/no-rm.sh",
        "#!/bin/sh\n",
        "#!/bin/sh\nsleep 600 &\nhead -c 5000000 /dev/zero\n",
    );
    assert_bites(&world);
    replace(&world, ".claude/hooks/no-rm.sh", "sleep 600 &", "sleep 600");
    replace(
        &world,
        SETTINGS,
        "no-rm.sh\"",
        "no-rm.sh\", \"timeout\": 0.2",
    );
    assert_probe(
        &selftest(&world),
        "h-destructive-command",
        "NO-MUERDE",
        "timed out",
    );
}
