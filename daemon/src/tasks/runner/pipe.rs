//! A connection to a runner: JSON-RPC lines, read with a time limit on every platform.

use std::io;
use std::path::Path;
use std::time::Duration;

use interprocess::local_socket::GenericFilePath;
use interprocess::local_socket::tokio::Stream;
use interprocess::local_socket::tokio::prelude::*;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::runtime::Runtime;
use tokio::time::timeout;

/// A runner answers `ping` off the host's API thread, and so at once.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_LINE: usize = 8 << 20;

pub struct Pipe {
    stream: BufReader<Stream>,
    /// The start of a line whose end has not come yet.
    line: Vec<u8>,
    /// Named pipes have no read timeout outside an event loop.
    runtime: Runtime,
}

pub enum Received {
    Message(Value),
    Nothing,
    Closed,
}

impl Pipe {
    pub fn connect(endpoint: &Path) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let name = endpoint.to_fs_name::<GenericFilePath>()?;
        let stream =
            runtime.block_on(async { timeout(PATIENCE, Stream::connect(name)).await })??;
        Ok(Self {
            stream: BufReader::new(stream),
            line: Vec::new(),
            runtime,
        })
    }

    pub fn send(&mut self, method: &str, params: Value) -> io::Result<()> {
        let line = format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        );
        self.runtime
            .block_on(async { timeout(PATIENCE, self.stream.write_all(line.as_bytes())).await })?
    }

    pub fn receive(&mut self, within: Duration) -> Received {
        let mut rest = (&mut self.stream).take(MAX_LINE.saturating_sub(self.line.len()) as u64);
        match self
            .runtime
            .block_on(async { timeout(within, rest.read_until(b'\n', &mut self.line)).await })
        {
            Err(_) => Received::Nothing,
            Ok(Ok(_)) if self.line.ends_with(b"\n") => {
                serde_json::from_slice(&std::mem::take(&mut self.line))
                    .map_or(Received::Nothing, Received::Message)
            }
            Ok(_) => Received::Closed,
        }
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Option<Value> {
        self.send(method, params).ok()?;
        match self.receive(PATIENCE) {
            Received::Message(mut reply) => reply.get_mut("result").map(Value::take),
            _ => None,
        }
    }
}
