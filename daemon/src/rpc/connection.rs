//! One connection: a JSON-RPC message per line, answered concurrently and in bounded memory.

use std::sync::Arc;
use std::time::Duration;

use interprocess::local_socket::tokio::Stream;
use jsonrpsee::RpcModule;
use lab_protocol::daemon::{GetStatus, Stop};
use lab_protocol::{CLOSING, Call, MAX_REQUEST_BYTES, Progress};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use crate::core::Core;

/// Calls of one connection that run at once. Further lines wait unread.
const MAX_CALLS: u32 = 16;
const MAX_BATCH: usize = 100;
/// Lines that wait to be sent.
const OUTBOX: usize = 256;
/// A caller that reads nothing for this long is dropped.
const SEND_TIMEOUT: Duration = Duration::from_secs(60);

tokio::task_local! {
    static CALLER: Caller;
}

/// The way back to whoever sent the request that is being answered.
#[derive(Clone)]
pub struct Caller {
    id: Value,
    outbox: mpsc::Sender<String>,
    pub hung_up: CancellationToken,
    /// It has the daemon's rights. Any other may only replace the daemon.
    is_equal: bool,
}

impl Caller {
    pub fn current() -> Self {
        CALLER.get()
    }

    /// Called from a handler's thread. It waits for a slow reader, so that no output is lost, but
    /// not once the caller is gone or the daemon is stopping.
    pub fn notify(&self, progress: Progress) {
        let mut params = json!(progress);
        params["id"] = self.id.clone();
        let mut line =
            json!({"jsonrpc": "2.0", "method": "progress", "params": params}).to_string();
        while let Err(mpsc::error::TrySendError::Full(unsent)) = self.outbox.try_send(line) {
            if self.hung_up.is_cancelled() {
                return;
            }
            line = unsent;
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

pub async fn serve(
    stream: Stream,
    is_equal: bool,
    module: Arc<RpcModule<Core>>,
    stopping: CancellationToken,
    closing: CancellationToken,
) {
    let (outbox, mut lines) = mpsc::channel::<String>(OUTBOX);
    let caller = Caller {
        id: Value::Null,
        outbox,
        hung_up: stopping.child_token(),
        is_equal,
    };
    let _hang_up = caller.hung_up.clone().drop_guard();
    let send = async {
        while let Some(mut line) = lines.recv().await {
            line.push('\n');
            let sent =
                tokio::time::timeout(SEND_TIMEOUT, (&mut &stream).write_all(line.as_bytes())).await;
            if !matches!(sent, Ok(Ok(()))) {
                break;
            }
        }
    };
    let receive = async {
        let calls = Arc::new(Semaphore::new(MAX_CALLS as usize));
        let left = closing
            .run_until_cancelled(receive(&stream, module, &caller, &calls))
            .await
            .is_some();
        caller.hung_up.cancel();
        if !left {
            // It follows the last reply, so a request that has none by then was never begun.
            let _all_answered = calls.acquire_many(MAX_CALLS).await;
            let _ = caller
                .outbox
                .send(json!({"jsonrpc": "2.0", "method": CLOSING}).to_string())
                .await;
        }
        drop(caller);
        // A caller that only closed its sending side still gets its answers.
        std::future::pending::<()>().await;
    };
    tokio::select! {
        () = send => {}
        () = receive => {}
    }
}

async fn receive(
    stream: &Stream,
    module: Arc<RpcModule<Core>>,
    caller: &Caller,
    calls: &Arc<Semaphore>,
) {
    let mut reader = BufReader::new(stream);
    // True while the rest of a refused line is being thrown away.
    let mut skipping = false;
    loop {
        let mut line = Vec::new();
        let limit = if skipping {
            1 << 16
        } else {
            MAX_REQUEST_BYTES as u64 + 1
        };
        let Ok(1..) = (&mut reader).take(limit).read_until(b'\n', &mut line).await else {
            return;
        };
        let whole = line.ends_with(b"\n");
        if skipping {
            skipping = !whole;
        } else if !whole && line.len() > MAX_REQUEST_BYTES {
            skipping = true;
            let message = format!(
                "the message is longer than the limit of {} MiB",
                MAX_REQUEST_BYTES >> 20
            );
            let _ = caller
                .outbox
                .send(failure(&Value::Null, -32600, &message))
                .await;
        } else if !line.trim_ascii().is_empty() {
            let Ok(permit) = calls.clone().acquire_owned().await else {
                return;
            };
            let (module, caller) = (module.clone(), caller.clone());
            tokio::spawn(async move {
                if let Some(reply) = answer_line(&module, &caller, line).await {
                    let _ = caller.outbox.send(reply).await;
                }
                drop(permit);
            });
        }
    }
}

async fn answer_line(module: &RpcModule<Core>, caller: &Caller, line: Vec<u8>) -> Option<String> {
    // .NET's UTF-8 writer begins a stream with a byte order mark.
    match serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line)) {
        Err(error) => Some(failure(
            &Value::Null,
            -32700,
            &format!("the line is not JSON: {error}"),
        )),
        Ok(Value::Array(batch)) if batch.is_empty() || batch.len() > MAX_BATCH => Some(failure(
            &Value::Null,
            -32600,
            &format!("a batch holds 1 to {MAX_BATCH} requests"),
        )),
        Ok(Value::Array(batch)) => {
            let mut replies = Vec::new();
            for message in batch {
                replies.extend(answer(module, caller, message).await);
            }
            (!replies.is_empty()).then(|| format!("[{}]", replies.join(",")))
        }
        Ok(message) => answer(module, caller, message).await,
    }
}

/// `None` for a notification, which is carried out and gets no reply.
async fn answer(module: &RpcModule<Core>, caller: &Caller, mut message: Value) -> Option<String> {
    let id = message.get("id").cloned();
    let valid_id = !matches!(
        id,
        Some(Value::Bool(_) | Value::Array(_) | Value::Object(_))
    );
    if message["jsonrpc"] != "2.0" || !message["method"].is_string() || !valid_id {
        let id = id.filter(|_| valid_id).unwrap_or_default();
        return Some(failure(
            &id,
            -32600,
            r#"a request is {"jsonrpc": "2.0", "id": …, "method": "…", "params": {…}}"#,
        ));
    }
    if !caller.is_equal
        && message["method"] != GetStatus::METHOD
        && message["method"] != Stop::METHOD
    {
        let why = "only one of the daemon and this caller runs as administrator; any `lab` command from here replaces the daemon";
        return Some(failure(&id?, 2, why));
    }
    // jsonrpsee takes no notification and no negative or fractional id, so the real id goes on afterwards.
    message["id"] = Value::Null;
    let caller = Caller {
        id: id.clone().unwrap_or_default(),
        ..caller.clone()
    };
    let reply = CALLER
        .scope(caller, module.raw_json_request(&message.to_string(), 1))
        .await;
    let id = id?;
    Some(match reply {
        Ok((reply, _)) => reply
            .get()
            .replacen(r#""id":null"#, &format!(r#""id":{id}"#), 1),
        Err(error) => failure(&id, -32600, &error.to_string()),
    })
}

pub fn failure(id: &Value, code: i32, message: &str) -> String {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}).to_string()
}
