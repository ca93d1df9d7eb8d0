use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use lab_testkit::{World, eventually, world};
use serde_json::{Value, json};

use crate::{conclusion, each, record};

/// An MCP client, which closes the server's input when it is dropped.
struct Client(Child, BufReader<ChildStdout>);

impl Client {
    fn new(world: &World) -> Self {
        let mut child = world
            .lab_command(&["mcp"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        let mut client = Self(child, replies);
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        assert_eq!(client.ask("initialize", hello)["serverInfo"]["name"], "lab");
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    /// `HALF` stands for half an emoji and a whole one, which no Rust string can hold.
    fn send(&mut self, message: Value) {
        writeln!(
            self.0.stdin.as_mut().unwrap(),
            "{}",
            message.to_string().replace("HALF", r"\ud83d \ud83d\ude00")
        )
        .unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        let mut line = String::new();
        self.1.read_line(&mut line).unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value, fails: bool) -> Value {
        let result = self.ask("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_eq!(result["isError"], fails, "{result}");
        result
            .get("structuredContent")
            .unwrap_or(&result["content"][0]["text"])
            .clone()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

#[test]
fn the_recording_tool_keeps_its_parameters_and_what_it_records_can_be_asked_for() {
    let world = world!();
    world.write("a.txt", "one\n");
    let mut client = Client::new(&world);
    let tools = client.ask("tools/list", json!({}))["tools"].take();
    assert!(
        each(&tools, "description")
            .iter()
            .all(|text| (20..300).contains(&text.len())),
        "{tools}"
    );
    let schema = &tools[0]["inputSchema"];
    let parameters: Vec<&String> = schema["properties"].as_object().unwrap().keys().collect();
    assert_eq!(
        json!([
            tools[0]["name"],
            parameters,
            schema["required"],
            schema["additionalProperties"]
        ]),
        json!([
            "record_comprehension_event",
            [
                "type",
                "summary",
                "status",
                "because",
                "evidence",
                "supersedes",
                "relatedFiles",
                "relatedSymbols"
            ],
            ["type", "summary"],
            false
        ])
    );

    let checkpoint =
        json!({"type": "decision", "summary": "Keep one", "relatedFiles": ["a.txt:1"]});
    let id = client.call("record_comprehension_event", checkpoint, false)["id"].take();
    assert_eq!(
        conclusion(&world, id.as_str().unwrap())["summary"],
        "Keep one"
    );
    for (tool, arguments) in [
        ("why", json!({"path": "a.txt:1"})),
        ("search_checkpoints", json!({"query": "keep"})),
        ("comprehension", json!({})),
    ] {
        assert!(
            client
                .call(tool, arguments, false)
                .as_str()
                .unwrap()
                .contains(" decision: Keep one\n      at a.txt:1")
        );
    }
    let cut = client.call(
        "record_comprehension_event",
        json!({"type": "goal", "summary": r"\ud83d HALF"}),
        false,
    );
    assert_eq!(
        conclusion(&world, cut["id"].as_str().unwrap())["summary"],
        "\\ud83d \u{fffd} 😀"
    );
    let refused = client.call(
        "record_comprehension_event",
        json!({"type": "goal", "summary": "x", "supersedes": ["sem-0"]}),
        true,
    );
    assert!(refused.as_str().unwrap().contains("no checkpoint"));
    client.call(
        "record_comprehension_event",
        json!({"type": "goal", "summary": "x", "project": "/"}),
        true,
    );
}

#[test]
fn a_task_runs_through_the_tools_and_a_validation_that_cites_its_run_is_observed() {
    let world = world!();
    world.write(
        "lab.toml",
        "[build]\ncommand = ['sh', '-c', 'true']\n[run]\ncommand = ['sh', '-c', 'echo checking; test -f fixed']\n",
    );
    let mut client = Client::new(&world);
    let task = json!({"id": "T-1"});
    client.call(
        "inicio",
        json!({"id": "T-1", "dificultad": 2, "condicion": "C0"}),
        false,
    );
    client.call("build", json!({"id": "T-1", "vigilar": true}), true);
    client.call("build", task.clone(), false);
    let red = client.call("run", task.clone(), true);
    assert_eq!(red["salida"], "checking\n");
    world.write("fixed", "");
    client.call("build", task.clone(), false);
    let green = client.call("run", task.clone(), false);
    assert_eq!(client.call("fin", task, false)["ejecuciones"], 2);

    let [red, green] = [&red, &green].map(|attempt| attempt["intento"].as_str().unwrap());
    for (evidence, support, shown) in [
        (&*format!("see {green}."), "observed", "[observed] Claim"),
        (red, "observed", "[observed to fail] Claim"),
        (
            &format!("https://ci.example/{green}/log"),
            "claimed",
            "[claimed] Claim",
        ),
        ("the tests pass", "claimed", "[claimed] Claim"),
    ] {
        let id = record(&world, &["validation", "Claim", "--evidence", evidence]);
        assert_eq!(conclusion(&world, &id)["support"], support);
        world.lab(&["search", &id]).says(shown);
    }
    world
        .lab(&["checkpoint", "validation", "Claim", "--evidence", "run-999"])
        .exits(1)
        .says("recorded no run-999");
}

#[test]
fn cancelling_a_call_ends_its_build() {
    let world = world!();
    world.write("lab.toml", "[build]\ncommand = ['sleep', '600']\n");
    let mut client = Client::new(&world);
    client.call("inicio", json!({"id": "A"}), false);
    let build = json!({"name": "build", "arguments": {"id": "A"}});
    client.send(json!({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": build}));
    let state = || world.json(&["show", "A"])["intentos"][0]["estado"].clone();
    eventually("the build begins", || state() == "en_curso");
    client.send(
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}),
    );
    eventually("the build ends", || state() == "interrumpido");
    let id = record(
        &world,
        &["validation", "It builds", "--evidence", "build-1"],
    );
    assert_eq!(conclusion(&world, &id)["support"], "claimed");
}

#[test]
fn the_selftest_tool_reports_on_the_servers_project() {
    let world = world!();
    world.lab(&["init"]).exits(0);
    let report = Client::new(&world).call("selftest", json!({}), false);
    assert_eq!(
        each(&report["probes"], "verdict"),
        each(
            &world.lab(&["selftest", "--json"]).json()["probes"],
            "verdict"
        )
    );
    assert_eq!(report["dir"], json!(world.project));
}

#[test]
fn only_the_tools_that_run_a_projects_programs_are_marked_as_able_to_do_harm() {
    let world = world!();
    let names = || {
        Client::new(&world).ask("tools/list", json!({}))["tools"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(names(), 8, "the ledger's tools and the selftest");
    world.write("lab.toml", "");
    assert_eq!(names(), 15, "those of tasks too");
    let listed = Client::new(&world).ask("tools/list", json!({}));
    for hint in ["destructiveHint", "openWorldHint"] {
        let tools = listed["tools"].as_array().unwrap().iter();
        let marked: Value = tools
            .filter(|tool| tool["annotations"][hint] != false)
            .cloned()
            .collect();
        assert_eq!(
            each(&marked, "name"),
            ["selftest", "inicio", "build", "run"]
        );
    }
}

#[test]
fn a_message_past_the_limit_is_refused_and_the_next_is_answered() {
    let world = world!();
    let mut client = Client::new(&world);
    client.send(json!("x".repeat(20 << 20)));
    let mut line = String::new();
    client.1.read_line(&mut line).unwrap();
    assert!(line.contains("larger than the limit of 8 MiB"), "{line}");
    assert!(
        client
            .call("brief", json!({}), false)
            .to_string()
            .contains("empty")
    );
}
