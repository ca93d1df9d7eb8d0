//! A caller that knows only the socket, well behaved or not.

use std::io::{Read, Write};
// A stand-in with the same methods, so that the tests compile where they are ignored.
#[cfg(windows)]
use std::net::TcpStream as UnixStream;
#[cfg(unix)]
use std::os::unix::net::UnixStream;

use lab_testkit::{repository, world};
use serde_json::{Value, json};

use crate::*;

const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;

fn stream(world: &World) -> UnixStream {
    UnixStream::connect(
        world.json(&["daemon", "start"])["endpoint"]
            .as_str()
            .unwrap(),
    )
    .unwrap()
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn each_bad_message_gets_its_error_and_the_connection_goes_on() {
    let world = world!();
    let mut socket = world.socket();
    let oversized = format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"eco","params":{{"text":"{}"}}}}"#,
        "x".repeat(9 << 20)
    );
    let deep = "[".repeat(100_000);
    for (line, code) in [
        (&b"not json"[..], -32700),
        (b"\xff\xfe\x00", -32700),
        (deep.as_bytes(), -32700),
        (b"[]", -32600),
        (b"7", -32600),
        (br#"{"id":1,"method":"ping"}"#, -32600),
        (br#"{"jsonrpc":"2.0","id":{},"method":"ping"}"#, -32600),
        (oversized.as_bytes(), -32600),
        (br#"{"jsonrpc":"2.0","id":1,"method":"nothing"}"#, -32601),
        (
            br#"{"jsonrpc":"2.0","id":1,"method":"eco","params":["by place"]}"#,
            -32602,
        ),
        (
            br#"{"jsonrpc":"2.0","id":1,"method":"eco","params":{"text":7}}"#,
            -32602,
        ),
        (
            br#"{"jsonrpc":"2.0","id":1,"method":"selftest","params":{"dir":"relative"}}"#,
            -32602,
        ),
    ] {
        socket.send([line, b"\n"].concat()).unwrap();
        assert_eq!(
            socket.receive().unwrap()["error"]["code"],
            code,
            "{}",
            line[..line.len().min(80)].escape_ascii()
        );
        assert_eq!(socket.call("ping", json!({})), "pong");
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn ids_batches_notifications_and_windows_framing_follow_the_standard() {
    let world = world!();
    let mut socket = world.socket();
    for id in [json!(-1), json!(1.5), json!("ñ\"id\":null"), Value::Null] {
        socket
            .send(format!(
                "\u{feff}{}\r\n\r\n",
                json!({"jsonrpc": "2.0", "id": id, "method": "ping"})
            ))
            .unwrap();
        assert_eq!(
            socket.receive().unwrap(),
            json!({"jsonrpc": "2.0", "id": id, "result": "pong"})
        );
    }
    let notification = r#"{"jsonrpc":"2.0","method":"ping"}"#;
    socket
        .send(format!("{notification}\n[{PING},{notification},5]\n"))
        .unwrap();
    let replies = socket.receive().unwrap();
    assert_eq!(replies.as_array().unwrap().len(), 2);
    assert_eq!(
        (&replies[0]["result"], &replies[1]["error"]["code"]),
        (&json!("pong"), &json!(-32600))
    );

    // As `printf … | nc -U` does: no line end, and the sending side closed at once.
    let (mut once, mut reply) = (stream(&world), String::new());
    once.write_all(PING.as_bytes()).unwrap();
    once.shutdown(std::net::Shutdown::Write).unwrap();
    once.read_to_string(&mut reply).unwrap();
    assert!(reply.contains("pong"), "{reply}");
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn callers_that_stall_or_never_read_hold_up_nobody() {
    let world = world!();
    let mut half_sent = stream(&world);
    half_sent.write_all(&PING.as_bytes()[..20]).unwrap();
    let mut deaf = stream(&world);
    deaf.set_write_timeout(Some(std::time::Duration::from_millis(500)))
        .unwrap();
    let echo = format!(
        "{}\n",
        json!({"jsonrpc": "2.0", "id": 1, "method": "eco", "params": {"text": "x".repeat(8000)}})
    );
    let taken = (0..5000)
        .take_while(|_| deaf.write_all(echo.as_bytes()).is_ok())
        .count();
    assert!(
        taken < 1000,
        "the daemon buffered {taken} replies that nobody reads"
    );
    checkpoint(&world, "still served");
    world.lab(&["daemon", "stop"]).exits(0);
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn connections_past_the_limit_are_told_so() {
    let world = world!();
    let status = world.json(&["daemon", "start"]);
    let connect = || UnixStream::connect(status["endpoint"].as_str().unwrap()).unwrap();
    let _first = connect();
    let held: Vec<_> = (1..512).map(|_| connect()).collect();
    let _spare = connect();
    let mut said = String::new();
    connect().read_to_string(&mut said).unwrap();
    assert!(said.contains("already has 512 connections"), "{said}");
    drop(held);
    eventually("there is room again", || world.lab(&["ping"]).code == 0);
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn a_repeated_request_id_repeats_the_answer_and_not_the_write() {
    let world = world!();
    let write = |summary| json!({"project": world.project, "type": "goal", "summary": summary, "request_id": "r1"});
    let first = world.socket().call("record_checkpoint", write("once"));
    world.lab(&["daemon", "stop"]).exits(0);
    assert_eq!(
        world.socket().call("record_checkpoint", write("once")),
        first
    );
    let clash = world
        .socket()
        .request("record_checkpoint", write("another"))
        .unwrap();
    assert!(
        clash["error"]["message"]
            .as_str()
            .unwrap()
            .contains("a different call"),
        "{clash}"
    );
    assert_eq!(summaries(&world), ["once"]);
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn a_daemon_that_leaves_says_so_after_its_last_reply() {
    let world = world!();
    let mut socket = world.socket();
    socket.call("daemon.stop", json!({}));
    assert_eq!(
        socket.receive().unwrap(),
        json!({"jsonrpc": "2.0", "method": "closing"})
    );
}

/// Every method gets parameters of the right names and the wrong kinds.
#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn no_parameters_make_a_method_panic() {
    let world = world!();
    let mut socket = world.socket();
    let mut random = fastrand::Rng::with_seed(9);
    let values = json!([
        null,
        true,
        -1,
        0,
        1e300,
        18446744073709551615_u64,
        "",
        " ",
        "\0",
        "ñ:1-0",
        "A",
        "C0",
        "goal",
        [],
        [""],
        {}
    ]);
    let document = socket.call("rpc.discover", json!({}));
    let goes_on =
        |method: &&Value| method["name"] != "daemon.stop" && method["name"] != "daemon.restore";
    for method in document["methods"]
        .as_array()
        .unwrap()
        .iter()
        .filter(goes_on)
    {
        for _ in 0..40 {
            let mut params = json!({"context": {"cwd": world.project}});
            for param in method["params"].as_array().unwrap() {
                let name = param["name"].as_str().unwrap();
                if name != "context" && (param["required"] == true || random.u8(..4) == 0) {
                    params[name] = random.choice(values.as_array().unwrap()).unwrap().clone();
                }
            }
            let name = method["name"].as_str().unwrap();
            let mut reply = socket.request(name, params.clone()).unwrap();
            while reply["method"] == "progress" {
                reply = socket.receive().unwrap();
            }
            assert!(
                !reply.to_string().contains("panicked"),
                "{name} {params}: {reply}"
            );
        }
    }
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn the_published_openrpc_document_is_the_one_served() {
    let served = world!().lab(&["rpc", "rpc.discover"]).exits(0).stdout;
    let published = std::fs::read_to_string(repository().join("docs/openrpc.json")).unwrap();
    assert!(
        served == published,
        "run `cargo run -- rpc rpc.discover > docs/openrpc.json`"
    );
}

#[test]
#[cfg_attr(windows, ignore = "assumes Unix signals and sh")]
fn under_json_even_a_failure_is_one_json_value() {
    let world = world!();
    for (args, code, kind) in [
        (["--json", "nonsense"], 2, "invalid"),
        (["--json", "eco"], 2, "invalid"),
        (["rpc", "nothing"], 2, "failed"),
    ] {
        assert_eq!(
            world.lab(&args).exits(code).json()["error"]["kind"],
            kind,
            "{args:?}"
        );
    }
}
