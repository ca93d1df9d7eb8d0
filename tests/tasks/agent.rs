//! A whole task, by the real Claude Code client and by a caller that has only the socket.

use lab_testkit::claude::{Model, Turn};
use lab_testkit::eventually;
use serde_json::json;

use crate::*;

const TOKENS: &str =
    "tokens_entrada tokens_cache_escritura tokens_cache_lectura tokens_salida turnos_ia";

#[test]
#[ignore = "needs Claude Code"]
fn the_tasks_tokens_are_what_the_model_served_from_inicio_to_fin() {
    let world = scripted();
    with_inventories(&world);
    let subagent = json!({"description": "look", "prompt": "find-the-wall", "subagent_type": "general-purpose", "run_in_background": false});
    let model = Model::new(vec![
        Turn::bash("lab api search Wall").in_conversation("find-the-wall"),
        Turn::text("found").in_conversation("find-the-wall"),
        Turn::bash("echo before"),
        Turn::bash("lab inicio ELM-01 -dificultad 2 -condicion C0"),
        Turn::tool("Agent", subagent),
        Turn::bash("sh build.sh"),
        Turn::bash("lab build ELM-01"),
        Turn::bash(
            "lab checkpoint decision 'Walls are made in one transaction' --evidence build-1",
        ),
        Turn::bash("lab run ELM-01"),
        Turn::bash("lab fin ELM-01"),
        Turn::bash("echo after"),
    ]);
    model.run(&world, "Bash,Agent");
    assert!(
        model
            .tool_results()
            .iter()
            .all(|result| result["is_error"] != true),
        "{:#?}",
        model.tool_results()
    );

    let served = model.served();
    let own = &served[1..served.len() - 2];
    let sums = [0, 1, 2, 3].map(|kind| {
        own.iter()
            .map(|counts| counts[kind])
            .sum::<u64>()
            .to_string()
    });
    let expected = format!("{} 9", sums.join(" "));
    eventually("the file has the tokens", || {
        fields(&world.rows("tareas.jsonl")[0], TOKENS) == expected
    });
    for command in ["show", "recalcular"] {
        let task = world.value(&format!("{command} ELM-01"), 0);
        assert_eq!(fields(&task, TOKENS), expected);
        assert_eq!(
            fields(
                &task,
                "resultado consultas_referencia compilaciones compilaciones_externas"
            ),
            "primer_intento 1 1 1"
        );
        assert_eq!(task["modelo"], model.requests()[0]["model"]);
    }
    world.sh("informe --html report.html").exits(0);
    let page = world.read("report.html");
    assert!(
        page.contains("decision: Walls are made in one transaction") && page.contains("<polyline")
    );
}

#[test]
#[cfg_attr(windows, ignore = "scripted with sh")]
fn a_caller_with_only_the_socket_does_a_whole_task() {
    let world = scripted();
    let (mut socket, project) = (world.socket(), &world.project);
    // Only such a caller can tell the daemon where transcripts are, and whose they are.
    let context = json!({"config_dirs": [world.config], "session": "s1"});
    socket.call(
        "lab.inicio",
        json!({"project": project, "id": "A", "dificultad": 2, "condicion": "C0", "context": context}),
    );
    let usage = json!({"input_tokens": 1, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 300, "output_tokens": 4000});
    let response = json!({"type": "assistant", "sessionId": "s1", "requestId": "r1", "cwd": project, "timestamp": jiff::Timestamp::now().to_string(),
        "message": {"id": "m1", "model": "claude-opus-5-5", "content": [], "usage": usage}});
    world.write(
        world.config.join("projects/p/s1.jsonl"),
        format!("{response}\n"),
    );

    let build = json!({"project": project, "id": "A", "request_id": "once"});
    assert_eq!(
        socket.call("lab.build", build.clone()),
        socket.call("lab.build", build)
    );
    socket.call(
        "record_checkpoint",
        json!({"project": project, "type": "decision", "summary": "One transaction"}),
    );
    let refused = socket
        .request(
            "lab.fin",
            json!({"project": project, "id": "A", "resultado": "resuelto"}),
        )
        .unwrap();
    assert_eq!(refused["error"]["code"], 1);
    socket.call(
        "lab.intervencion",
        json!({"project": project, "id": "A", "motivo": "opened the host", "tipo": "entorno"}),
    );
    assert_eq!(
        fields(
            &socket.call("lab.run", json!({"project": project, "id": "A"})),
            "ok errores"
        ),
        "true []"
    );
    let task = socket.call(
        "lab.fin",
        json!({"project": project, "id": "A", "resultado": "primer_intento"}),
    );
    assert_eq!(
        fields(&task, &format!("compilaciones modelo {TOKENS}")),
        "1 claude-opus-5-5 1 20 300 4000 1"
    );
}
