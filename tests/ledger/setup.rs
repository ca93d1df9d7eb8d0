use lab_testkit::world;
use serde_json::Value;

#[test]
fn claude_and_pi_are_set_up_before_they_are_installed_and_left_as_they_were() {
    let world = world!();
    let settings = world.write(
        world.config.join("settings.json"),
        "{ \"model\": \"mine\" }",
    );
    let skill = world.write(world.config.join("skills/mine/SKILL.md"), "mine");
    for agent in ["claude", "pi"] {
        assert_eq!(world.json(&["setup", agent])["changed"], true);
        assert_eq!(world.json(&["setup", agent])["changed"], false);
    }
    let plugin = |name: &str| {
        serde_json::from_str::<Value>(&world.read(world.config.join("skills/lab").join(name)))
            .unwrap()
    };
    assert_eq!(
        plugin(".mcp.json")["mcpServers"]["lab"]["command"],
        world.exe.to_str().unwrap()
    );
    assert_eq!(
        plugin(".claude-plugin/plugin.json")["version"],
        env!("CARGO_PKG_VERSION")
    );
    assert!(
        !world
            .read(world.home.join(".pi/agent/extensions/lab/daemon.ts"))
            .contains("LAB = \"lab\"")
    );

    for agent in ["claude", "pi"] {
        assert_eq!(world.json(&["setup", agent, "--remove"])["changed"], true);
        assert_eq!(world.json(&["setup", agent, "--remove"])["changed"], false);
    }
    assert!(
        !world.config.join("skills/lab").exists()
            && !world.home.join(".pi/agent/extensions").exists()
    );
    assert_eq!(
        (&*world.read(settings), &*world.read(skill)),
        ("{ \"model\": \"mine\" }", "mine")
    );
}

#[test]
fn a_skill_of_the_users_with_the_same_name_is_left_alone() {
    let world = world!();
    let own = world.write(world.config.join("skills/lab/SKILL.md"), "mine");
    world
        .lab(&["setup", "claude"])
        .exits(1)
        .says("did not put there");
    world.lab(&["setup", "claude", "--remove"]).exits(0);
    assert_eq!(world.read(own), "mine");
}

#[test]
fn codex_keeps_its_other_settings_byte_for_byte() {
    let world = world!();
    let path = world.home.join(".codex/config.toml");
    let tables =
        "# mine\nmodel = \"m\"\n\n[mcp_servers.other]\ncommand = \"x\" # keep\n\n[tui]\nx = 1\n";
    for before in [
        tables,
        &tables.replace('\n', "\r\n"),
        "model = 'm'\n# last word\n",
        "# only a comment\n",
    ] {
        world.write(&path, before);
        world.lab(&["setup", "codex"]).exits(0);
        assert!(world.read(&path).contains("[mcp_servers.lab]"));
        world.lab(&["setup", "codex", "--remove"]).exits(0);
        assert_eq!(world.read(&path), before);
    }
    for (before, code) in [
        ("a = 1\nmodel = ", 2),
        ("[mcp_servers.lab]\ncommand = \"gitlab\"\n", 1),
    ] {
        world.write(&path, before);
        world.lab(&["setup", "codex"]).exits(code);
        assert_eq!(world.read(&path), before);
    }
}
