//! A caller that knows only the endpoint and JSON-RPC.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use interprocess::local_socket::prelude::*;
use interprocess::local_socket::{GenericFilePath, Stream};
use serde_json::{Value, json};

pub struct Socket(BufReader<Stream>);

impl Socket {
    pub fn connect(endpoint: &Path) -> io::Result<Self> {
        Ok(Self(BufReader::new(Stream::connect(
            endpoint.to_fs_name::<GenericFilePath>()?,
        )?)))
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.0.get_mut().write_all(bytes.as_ref())
    }

    pub fn receive(&mut self) -> io::Result<Value> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }

    /// The whole response, with its `result` or its `error`.
    pub fn request(&mut self, method: &str, params: Value) -> io::Result<Value> {
        self.send(format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        ))?;
        self.receive()
    }

    /// The result of a call that must succeed.
    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let mut response = self.request(method, params).unwrap();
        assert!(response.get("result").is_some(), "{method}: {response}");
        response["result"].take()
    }
}
