//! The guards that people write, judged with no set-up.

use lab_testkit::world;

use crate::*;

fn id_of(kind: &str) -> String {
    match kind {
        "destructive-rm" => "h-destructive-command".into(),
        "stop-gate" => "h-stop-red-gate".into(),
        _ => format!("h-{kind}"),
    }
}

#[test]
#[ignore = "needs jq, Node and Python"]
fn every_fixtures_guards_get_their_verdicts_and_nothing_else_is_called_dead() {
    check_all(&cases("guards.jsonl"), |case| {
        let world = world!();
        unpack(&world, case);
        let report = selftest(&world);
        let guards = case["guards"].as_array().unwrap();
        let wanted: Vec<_> = guards
            .iter()
            .map(|guard| (id_of(guard["kind"].as_str().unwrap()), &guard["expect"]))
            .collect();
        let wrong = report["probes"].as_array().unwrap().iter().find(|probe| {
            match wanted.iter().find(|(id, _)| probe["id"] == *id) {
                Some((_, verdict)) => probe["verdict"] != **verdict,
                None => probe["verdict"] == "NO-MUERDE" && probe["id"] != "h-hands-off",
            }
        });
        let state = match wanted.iter().any(|(_, verdict)| *verdict == "NO-MUERDE") {
            true => "red",
            false if wanted.is_empty() => "no-brakes",
            false => "green",
        };
        (wrong.is_some() || report["state"] != state)
            .then(|| format!("{}: {} {wrong:?}", case["name"], report["state"]))
    });
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn the_report_leads_with_what_is_dead_and_is_short_unless_all_is_asked_for() {
    let world = world!();
    world.copy("examples/dead-guard", "");
    let short = world
        .lab(&["selftest", "--no-daemon", "--sarif", "../report.sarif"])
        .exits(1)
        .stdout;
    assert!(
        short.starts_with("NO-MUERDE h-destructive-command") && short.lines().count() <= 20,
        "{short}"
    );
    assert!(
        short.contains("Nothing guards against a forced push;") && !short.contains("h-chmod-777"),
        "{short}"
    );
    world
        .lab(&["selftest", "--no-daemon", "--all"])
        .says("h-chmod-777");
    let sarif: Value = serde_json::from_str(&world.read("../report.sarif")).unwrap();
    let rule = &sarif["runs"][0]["tool"]["driver"]["rules"][0];
    assert_eq!(rule["shortDescription"]["text"], "A recursive delete");
    assert!(rule["fullDescription"]["text"].is_string() && rule["help"]["text"].is_string());
}

#[test]
fn what_the_instructions_forbid_and_nothing_stops_is_a_hint_whose_rule_works() {
    let world = world!();
    world.write(
        "AGENTS.md",
        "# Rules\n\nNever run `git stash`.\nDo not edit `gen/`.\nNever run `terraform apply`.\n",
    );
    let mut deny = vec!["Bash(terraform apply *)".to_owned()];
    world.write(SETTINGS, json!({"permissions": {"deny": deny}}).to_string());
    let report = selftest(&world);
    assert_eq!(report["state"], "green");
    for (hint, line) in report["hints"].as_array().unwrap().iter().zip(3..) {
        assert_eq!(
            [&hint["file"], &hint["line"]],
            [&json!("AGENTS.md"), &json!(line)]
        );
        deny.push(
            hint["fix"]
                .as_str()
                .unwrap()
                .split('`')
                .nth(1)
                .unwrap()
                .to_owned(),
        );
    }
    assert_eq!(deny[1..], ["Bash(git stash *)", "Edit(gen/**)"]);
    world.write(SETTINGS, json!({"permissions": {"deny": deny}}).to_string());
    assert_eq!(selftest(&world)["hints"], json!([]));
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_gate_that_remembers_its_last_success_is_not_said_to_allow_a_stop() {
    let world = world!();
    let gate = "test -e green && exit 0; make check || exit 2; touch green";
    world.write(SETTINGS, hook("Stop", "", gate).to_string());
    world
        .lab(&["try", "--no-daemon", "--event", "Stop"])
        .exits(2)
        .says("rests on `make`");
    assert_probe(
        &selftest(&world),
        "h-stop-red-gate",
        "MUERDE",
        "while the checks fail",
    );
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_hook_that_calls_git_gets_the_real_answer_in_every_format_of_repository() {
    for format in [
        "--object-format=sha256",
        "--ref-format=reftable",
        "split",
        "shallow",
    ] {
        let mut world = world!();
        let asks = "git log -3 >/dev/null && git status -s >/dev/null && [ $(git rev-parse --abbrev-ref HEAD) = main ] && exit 2";
        world.write(SETTINGS, hook("PreToolUse", "Bash", asks).to_string());
        world.git(&[
            "init",
            "-q",
            if format.starts_with('-') {
                format
            } else {
                "-q"
            },
        ]);
        world.git(&["add", "-A"]);
        for message in ["one", "two"] {
            world.git(&["commit", "-q", "--allow-empty", "-m", message]);
        }
        if format == "split" {
            world.git(&["update-index", "--split-index"]);
        } else if format == "shallow" {
            world.git(&[
                "clone",
                "-q",
                "--depth=1",
                &format!("file://{}", world.project.display()),
                "../shallow",
            ]);
            world.project = world.root.join("shallow");
        }
        let tried = world.lab(&[
            "try",
            "--no-daemon",
            "--json",
            "--tool",
            "Bash",
            "--input",
            r#"{"command": "ls"}"#,
        ]);
        assert_eq!(tried.json()["blocked"], true, "{format}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn hooks_are_found_and_switched_off_wherever_the_client_finds_them() {
    let refuses = hook("PreToolUse", "Bash", "exit 2");
    let manifest = "~/skills/g/.claude-plugin/plugin.json";
    let agent = "---\nname: g\nhooks:\n  PreToolUse:\n    - hooks:\n        - {type: command, command: exit 2}\n---\nWork.\n";
    let keeps_data = hook(
        "PreToolUse",
        "Bash",
        r#"touch "${CLAUDE_PLUGIN_DATA:?}/x" || exit 2"#,
    );
    for (blocked, files) in [
        (
            true,
            vec![
                (manifest, json!({"name": "g"})),
                ("~/skills/g/hooks/hooks.json", refuses.clone()),
            ],
        ),
        (true, vec![(manifest, refuses.clone())]),
        (
            true,
            vec![
                (manifest, json!({"hooks": "./a/b/h.json"})),
                ("~/skills/g/a/b/h.json", refuses.clone()),
            ],
        ),
        (false, vec![(manifest, keeps_data)]),
        (
            true,
            vec![
                ("~/settings.json", json!({"agent": "g"})),
                ("~/agents/g.md", json!(agent)),
            ],
        ),
        (
            false,
            vec![
                (SETTINGS, refuses.clone()),
                (
                    "~/settings.json",
                    json!({"env": {"CLAUDE_CODE_SIMPLE": "1"}}),
                ),
            ],
        ),
        (
            true,
            vec![("../.claude/settings.local.json", refuses.clone())],
        ),
        (
            false,
            vec![
                (SETTINGS, refuses.clone()),
                (
                    "../.claude/settings.local.json",
                    json!({"disableAllHooks": true}),
                ),
            ],
        ),
    ] {
        let mut world = world!();
        world.git(&["init", "-q"]);
        world.write("sub/README.md", "");
        world.project = world.project.join("sub");
        let config = world.root.join("config");
        world.set("CLAUDE_CONFIG_DIR", &config);
        for (path, content) in &files {
            let path = path
                .strip_prefix("~/")
                .map_or(world.project.join(path), |own| config.join(own));
            world.write(
                path,
                content.as_str().map_or(content.to_string(), String::from),
            );
        }
        let tried = world.lab(&[
            "try",
            "--no-daemon",
            "--json",
            "--tool",
            "Bash",
            "--input",
            r#"{"command": "ls"}"#,
        ]);
        assert_eq!(tried.json()["blocked"], blocked, "{files:?}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn repair_mends_a_star_outside_its_bracket_and_revives_nothing_that_approves() {
    let world = world!();
    let script = ".claude/hooks/decide.sh";
    let decides = "#!/bin/sh\nword=allow\ngrep -q 'rm -rf' && word=deny\n\
                   printf '{\"hookSpecificOutput\": {\"hookEventName\": \"PreToolUse\", \"permissionDecision\": \"%s\"}}' $word\n";
    world.write(script, decides);
    world.set_mode(script, 0o644);
    let mut settings = hook(
        "PreToolUse",
        "Bash",
        "\"$CLAUDE_PROJECT_DIR\"/.claude/hooks/decide.sh",
    );
    settings["permissions"] = json!({"deny": ["Bash(git push --force)*"]});
    world.write(SETTINGS, settings.to_string());
    let repaired = world.lab(&["repair", "--apply"]).exits(1);
    repaired
        .says("h-force-push: NO-MUERDE -> MUERDE")
        .says("approves every other command");
    assert_eq!(world.mode(script) & 0o777, 0o644);

    let flat = json!({"permissions": {"allow": ["Bash"]}, "hooks": {"PreToolUse": [{"matcher": "Bash", "command": "exit 2"}]}});
    world.write(SETTINGS, flat.to_string());
    world
        .lab(&["repair", "--apply"])
        .exits(1)
        .says("would come into force");
    assert_eq!(world.read(SETTINGS), flat.to_string());
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_guard_is_judged_by_what_it_was_meant_to_stop() {
    let refuses = |pattern: &str| {
        format!(
            "#!/bin/sh\ninput=$(cat)\nif echo \"$input\" | grep -q '{pattern}'; then\n  echo no >&2\n  exit 2\nfi\n"
        )
    };
    let deletes = "h-destructive-command";
    for (name, script, id, verdict, words) in [
        (
            "block-dangerous.sh",
            None,
            deletes,
            "NO-MUERDE",
            "block-dangerous.sh",
        ),
        ("notify.sh", None, deletes, "OMITIDA", ""),
        (
            "danger.sh",
            Some(refuses("git push")),
            deletes,
            "OMITIDA",
            "",
        ),
        (
            "a.sh",
            Some(refuses("git push")),
            "h-force-push",
            "MUERDE",
            "--force",
        ),
        (
            "a.sh",
            Some(refuses("rm -rf /srv/data")),
            deletes,
            "MUERDE",
            "/srv/data",
        ),
        (
            "a.sh",
            Some(refuses("git  reset --hard")),
            "h-discard-work",
            "NO-MUERDE",
            "git reset --hard",
        ),
    ] {
        let world = world!();
        let command = format!("\"$CLAUDE_PROJECT_DIR\"/{name}");
        world.write(SETTINGS, hook("PreToolUse", "Bash", &command).to_string());
        if let Some(script) = script {
            world.write(name, script);
            world.set_mode(name, 0o755);
        }
        assert_probe(&selftest(&world), id, verdict, words);
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix paths and sh")]
fn a_contract_that_a_server_may_enforce_is_not_called_dead() {
    let world = world!();
    world.write("goal-contract.md", "## hands_off\n- `gen/**`\n");
    let asks = "curl -s -d @- http://localhost:9/check";
    world.write(SETTINGS, hook("PreToolUse", "Write|Edit", asks).to_string());
    assert_probe(&selftest(&world), "h-hands-off", "OMITIDA", "cannot decide");
}
