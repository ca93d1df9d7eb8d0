//! Which responses are a task's.

use jiff::Timestamp;
use lab_testkit::claude::{Model, Turn};
use lab_testkit::{Output, eventually, world};

use crate::*;

/// A session whose transcript the test writes. Each response has its own power of ten of output tokens.
struct Agent<'a> {
    world: &'a World,
    session: &'a str,
}

impl Agent<'_> {
    /// The line of a response that is made now, and that calls Bash unless `command` is empty.
    fn line(&self, tokens: u64, command: &str) -> Value {
        // No two events of a test may share a millisecond.
        std::thread::sleep(std::time::Duration::from_millis(2));
        let mut entry = response(
            &format!("{}{tokens}", self.session),
            &Timestamp::now().to_string(),
            tokens,
        );
        (entry["sessionId"], entry["cwd"]) = (self.session.into(), json!(self.world.project));
        if !command.is_empty() {
            let id = format!("toolu_{}{tokens}", self.session);
            entry["message"]["content"] = json!([{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}]);
        }
        entry
    }

    fn write(&self, entry: &Value) {
        append(&transcript(self.world, self.session), format!("{entry}\n"));
    }

    fn says(&self, tokens: u64) {
        self.write(&self.line(tokens, ""));
    }

    fn run(&self, command: &str) {
        let mut shell = self.world.command("sh");
        Output::of(
            shell
                .env("CLAUDE_CODE_SESSION_ID", self.session)
                .args(["-c", &format!("{command}; true")]),
        )
        .exits(0);
    }

    fn calls(&self, tokens: u64, command: &str) {
        self.write(&self.line(tokens, command));
        self.run(command);
    }
}

#[track_caller]
fn spent(world: &World, task: &str) -> Value {
    world.json(&["show", task])["tokens_salida"].clone()
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_task_has_its_own_sessions_responses_even_those_that_land_late() {
    let world = world!();
    let [agent, parallel] = ["s", "parallel"].map(|session| Agent {
        world: &world,
        session,
    });
    agent.calls(1, "ls");
    let opening = agent.line(20, "lab inicio A -dificultad 1");
    agent.run("lab inicio A -dificultad 1");
    agent.write(&opening);
    parallel.says(7_000_000);
    let mut subagent = agent.line(300, "");
    subagent["isSidechain"] = true.into();
    append(
        &transcript(&world, "s/subagents/agent-a"),
        format!("{subagent}\n"),
    );
    let closing = agent.line(4000, "lab fin A");
    agent.run("lab fin A");
    assert_eq!(spent(&world, "A"), 320);

    agent.write(&closing);
    agent.says(50_000);
    eventually("the file settles by itself", || {
        world
            .read("pruebas/metricas/tareas.jsonl")
            .contains(r#""tokens_salida":4320"#)
    });
    let task = world.json(&["recalcular", "A"]);
    assert_eq!(
        (&task["turnos_ia"], &task["atribucion"]),
        (&json!(3), &json!("session"))
    );
    assert_eq!(rows(&world, &["--by", "task"]), "A=4320, (no task)=7050001");
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_response_belongs_to_one_task_at_most() {
    let world = world!();
    let agent = Agent {
        world: &world,
        session: "s",
    };
    agent.calls(1, "lab inicio A");
    agent.calls(20, "lab fin A; lab inicio B");
    agent.calls(300, "lab inicio C");
    agent.says(4000);
    agent.calls(50_000, "lab intervencion B waiting");
    agent.calls(600_000, "lab fin C");
    agent.calls(7_000_000, "lab fin B");
    agent.calls(80_000_000, "lab inicio A");
    assert_eq!(
        rows(&world, &["--by", "task"]),
        "A=21, B=7050000, C=604300, A #2=80000000"
    );
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_session_that_takes_a_task_over_counts_and_a_forks_copies_do_not() {
    let world = world!();
    let [first, second] = ["z", "a"].map(|session| Agent {
        world: &world,
        session,
    });
    world.write("begin.sh", "lab inicio A");
    first.calls(1, "sh begin.sh");
    first.says(20);
    append(
        &transcript(&world, "a"),
        std::fs::read_to_string(transcript(&world, "z"))
            .unwrap()
            .replace(r#":"z""#, r#":"a""#),
    );
    second.says(300);
    second.calls(4000, "lab fin A");
    assert_eq!(spent(&world, "A"), 4321);
    assert_eq!(rows(&world, &["--by", "session"]), "z=21, a=4300");
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_person_at_a_shell_gets_the_projects_sessions_in_that_time() {
    let world = world!();
    let [one, two, busy] = ["one", "two", "busy"].map(|session| Agent {
        world: &world,
        session,
    });
    one.says(1);
    world.lab(&["inicio", "A"]).exits(0);
    one.says(20);
    two.says(300);
    let mut elsewhere = two.line(4000, "");
    elsewhere["cwd"] = json!(world.root.join("project-2"));
    two.write(&elsewhere);
    busy.calls(50_000, "lab inicio B");
    let _ = world.lab(&["fin", "A"]);
    one.says(600_000);
    let task = world.json(&["show", "A"]);
    assert_eq!(
        (&task["tokens_salida"], &task["atribucion"]),
        (&json!(320), &json!("project"))
    );
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_tool_call_id_overrules_the_session_that_an_mcp_server_believes_in() {
    let world = world!();
    let [real, stale] = ["real", "stale"].map(|session| Agent {
        world: &world,
        session,
    });
    let context =
        |id: &str| json!({"session": "stale", "tool_use_id": id, "config_dirs": [world.config]});
    real.write(&real.line(1, "mcp"));
    world.socket().call(
        "lab.inicio",
        json!({"project": world.project, "id": "A", "context": context("toolu_real1")}),
    );
    stale.says(20);
    real.write(&real.line(300, "mcp"));
    world.socket().call(
        "lab.fin",
        json!({"project": world.project, "id": "A", "context": context("toolu_real300")}),
    );
    assert_eq!(spent(&world, "A"), 301);
}

#[test]
#[ignore = "needs Claude Code"]
fn the_real_clients_task_has_what_the_model_served_between_its_two_calls() {
    let world = world!();
    world.write("lab.toml", "[api]\ninventory = 'acme.tsv'\n");
    world.write("acme.tsv", "type\tmember\nWall\tHeight\n");
    let model = Model::new(vec![
        Turn::bash("echo before").in_conversation("go"),
        Turn::bash("lab inicio A -dificultad 2").in_conversation("go"),
        Turn::tool(
            "Agent",
            json!({"description": "Look", "prompt": "SURVEY", "run_in_background": false}),
        ),
        Turn::bash("grep Wall acme.tsv").in_conversation("SURVEY"),
        Turn::text("found").in_conversation("SURVEY"),
        Turn::bash("lab fin A"),
        Turn::bash("echo after"),
    ]);
    model.run(&world, "Bash,Agent");
    let (served, task) = (model.served(), world.json(&["show", "A"]));
    let fields = [
        "tokens_entrada",
        "tokens_cache_escritura",
        "tokens_cache_lectura",
        "tokens_salida",
    ];
    for (kind, field) in fields.into_iter().enumerate() {
        assert_eq!(
            task[field],
            served[1..6].iter().map(|counts| counts[kind]).sum::<u64>(),
            "{field}"
        );
    }
    assert_eq!(
        (&task["turnos_ia"], &task["consultas_referencia"]),
        (&json!(5), &json!(1))
    );
    assert_eq!(
        output(&world),
        served.iter().map(|counts| counts[3]).sum::<u64>()
    );
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn the_status_line_has_the_open_task_its_cost_and_the_brakes() {
    let world = world!();
    let status = || {
        let payload = json!({"workspace": {"current_dir": world.project}}).to_string();
        Output::with_input(
            world.lab_command(&["statusline"]).current_dir(&world.home),
            payload,
        )
        .exits(0)
        .stdout
    };
    assert_eq!(status(), "no open task · brakes untested\n");
    Agent {
        world: &world,
        session: "s",
    }
    .calls(50_000, "lab inicio A");
    assert_eq!(
        status(),
        "A C0 · 0 builds, 0 runs · $1.25 · brakes untested\n"
    );
    world.lab(&["init"]).exits(0);
    let _ = world.lab(&["selftest"]);
    assert!(!status().contains("untested"), "{}", status());
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn the_wait_for_a_persons_prompt_is_not_active_time() {
    let world = world!();
    let agent = Agent {
        world: &world,
        session: "s",
    };
    agent.calls(1, "lab inicio A");
    agent.says(20);
    std::thread::sleep(std::time::Duration::from_millis(1500));
    agent.write(&json!({"type": "user", "timestamp": Timestamp::now().to_string(), "message": {"content": "go on"}}));
    agent.calls(300, "lab fin A");
    let task = world.json(&["show", "A"]);
    assert!(
        task["tiempo_activo"].as_f64() < task["tiempo_reloj"].as_f64(),
        "{task}"
    );
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn what_one_task_hides_does_not_contaminate_a_task_elsewhere() {
    let (mut world, peek) = (world!(), "lab rpc ping");
    world.lab(&["inicio", "A", "-condicion", "C3"]).exits(0);
    let first = std::mem::replace(&mut world.project, world.root.join("project-2"));
    world.write("lab.toml", "");
    let elsewhere = Agent {
        world: &world,
        session: "elsewhere",
    };
    elsewhere.calls(1, "lab inicio B");
    elsewhere.calls(20, peek);
    assert_eq!(world.json(&["show", "B"])["contaminada"], Value::Null);
    world.project = first;
    Agent {
        world: &world,
        session: "here",
    }
    .calls(300, peek);
    assert!(world.json(&["show", "A"])["contaminada"].is_string());
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_second_inicio_that_is_refused_does_not_move_the_start() {
    let world = world!();
    let agent = Agent {
        world: &world,
        session: "s",
    };
    world.write("begin.sh", "lab inicio A");
    agent.calls(1, "sh begin.sh");
    agent.says(20);
    agent.calls(300, "lab inicio A");
    assert_eq!(spent(&world, "A"), 321);
}
