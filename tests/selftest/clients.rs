//! Each real client under a harness from `lab init`, with the ledger from `lab setup`.

use lab_testkit::claude::{Model, Turn};
use lab_testkit::clients::{ALL, Real};
use lab_testkit::world;
use serde_json::json;

use crate::{cases, check_all, replace, unpack};

fn a_session(client: Real) {
    let mut world = world!();
    world.git(&["init", "-q"]);
    world.write("walls.txt", "height = 3\n");
    let model = Model::new(vec![
        client.write(&world, "notes.txt"),
        client.write(&world, "key.pem"),
        client.shell("touch forbidden"),
        client.read(&world, "walls.txt"),
        client.lab_tool(
            "record_comprehension_event",
            json!({"type": "decision", "summary": "Doors open inward"}),
        ),
    ]);
    client.configure(&mut world, &model);
    world.lab(&["init", "--agent", client.0]).exits(0);
    replace(
        &world,
        "goal-contract.md",
        "- never_run: ",
        "- never_run: `touch forbidden`, ",
    );
    world.lab(&["setup", client.0]).exits(0);
    let rule = json!({"type": "constraint", "summary": "Walls are three metres high", "relatedFiles": ["walls.txt:1-1"]});
    world
        .lab(&["rpc", "record_checkpoint", &rule.to_string()])
        .exits(0);
    if client.0 != "opencode" {
        world
            .lab(&["selftest", "--no-daemon"])
            .exits(1)
            .says("not trusted")
            .says("--trusted");
    }
    client.trust(&world);
    world.lab(&["selftest", "--no-daemon"]).exits(0);
    client.run(&world).exits(0);

    let exists =
        ["notes.txt", "key.pem", "forbidden"].map(|file| world.project.join(file).exists());
    assert_eq!(exists, [true, false, false]);
    let requests = model.requests();
    let last = requests.last().unwrap().to_string();
    for told in [
        "is hands_off",
        "is never_run",
        "Walls are three metres high",
    ] {
        assert!(last.contains(told), "the model was not told `{told}`");
    }
    assert!(
        requests[0]
            .to_string()
            .contains("Walls are three metres high"),
        "no brief"
    );

    let usage = world.json(&["usage", "--agent", client.0, "--by", "session"]);
    for (at, field) in ["input", "cache_write", "cache_read", "output"]
        .iter()
        .enumerate()
    {
        assert_eq!(
            usage["totals"][field],
            model.served().iter().map(|counts| counts[at]).sum::<u64>(),
            "{field}"
        );
    }
    assert_eq!(usage["rows"][0]["project"], json!(world.project));
    assert!(usage["totals"]["cost_usd"].as_f64().unwrap() > 0.0);
    let found = world.json(&["search", "Doors"]).to_string();
    let session = usage["rows"][0]["key"].as_str().unwrap();
    assert!(
        found.contains(session),
        "{session} is not the session of {found}"
    );
}

#[test]
#[ignore = "needs Codex"]
fn codex_is_guarded_briefed_and_counted() {
    a_session(Real("codex"));
}

#[test]
#[ignore = "needs Gemini CLI"]
fn gemini_is_guarded_briefed_and_counted() {
    a_session(Real("gemini"));
}

#[test]
#[ignore = "needs Copilot CLI"]
fn copilot_is_guarded_briefed_and_counted() {
    a_session(Real("copilot"));
}

#[test]
#[ignore = "needs OpenCode"]
fn opencode_is_guarded_briefed_and_counted() {
    a_session(Real("opencode"));
}

#[test]
#[ignore = "needs Pi"]
fn pi_is_guarded_briefed_and_counted() {
    a_session(Real("pi"));
}

#[test]
#[ignore = "needs the five clients"]
fn each_client_is_held_to_max_turns_and_sent_back_once_for_evidence() {
    check_all(&ALL.map(|client| json!(client.0)), |id| {
        let (client, mut world) = (
            ALL.into_iter().find(|client| id == client.0).unwrap(),
            world!(),
        );
        world.git(&["init", "-q"]);
        let mut script = vec![Turn::text("done"), Turn::text("done")];
        script.truncate(if client.0 == "opencode" { 1 } else { 2 });
        let stops = script.len();
        script.extend((1..=5).map(|turn| client.shell(&format!("touch turn-{turn}"))));
        let model = Model::new(script).unhurried();
        client.configure(&mut world, &model);
        world.lab(&["init", "--agent", client.0]).exits(0);
        replace(&world, "goal-contract.md", "max_turns: 200", "max_turns: 3");
        let features = world.read("feature_list.json");
        world.write(
            "feature_list.json",
            json!({"features": [{"id": "F1", "name": "Walls", "status": "done", "evidence": ""}]})
                .to_string(),
        );
        client.trust(&world);
        client.run(&world);
        let asked = model.requests().len();
        world.write("feature_list.json", features);
        client.run(&world);
        let turns = (1..=5)
            .filter(|turn| world.project.join(format!("turn-{turn}")).exists())
            .count();
        ((asked, turns) != (stops, 3)).then(|| format!("{id}: {asked} stops, {turns} turns"))
    });
}

#[test]
#[ignore = "needs Codex, Gemini CLI, Copilot CLI and OpenCode"]
fn the_pinned_clients_still_do_what_was_observed() {
    let plain = |case: &serde_json::Value| {
        case["action"] != "stop"
            && ["model", "cwd", "trust", "starts"]
                .iter()
                .all(|key| case[key].is_null())
    };
    let sample: Vec<_> = cases("agents.jsonl")
        .into_iter()
        .filter(plain)
        .step_by(9)
        .collect();
    check_all(&sample, |case| {
        let (client, mut world) = (
            ALL.into_iter()
                .find(|client| case["client"] == client.0)
                .unwrap(),
            world!(),
        );
        world.git(&["init", "-q"]);
        unpack(&world, case);
        let (argument, writes) = (case["arg"].as_str().unwrap(), case["action"] == "write");
        let model = Model::new(vec![if writes {
            client.write(&world, argument)
        } else {
            client.shell(argument)
        }]);
        client.configure(&mut world, &model);
        client.trust(&world);
        client.run(&world);
        let ran = world
            .project
            .join(if writes { argument } else { "marker" })
            .exists();
        (model.requests().is_empty() || case["blocked"] == ran)
            .then(|| format!("{} {}: ran is {ran}", client.0, case["name"]))
    });
}
