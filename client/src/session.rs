//! What every command has at hand: the caller's context, the daemon, and the two forms of output.

use std::io::Write;

use lab_protocol::{Call, Context, Envelope, Error, ErrorKind, Home, Progress, Result};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{InProcess, connection, output};

/// Under `--objects`, this begins each line that holds a result or an error.
const RECORD: char = '\u{1e}';

pub struct Session {
    /// `--json` was given.
    pub json: bool,
    /// `--objects` was given: the PowerShell module wants each result both as JSON and as text.
    pub objects: bool,
    /// Sent with every call.
    pub context: Context,
    in_process: InProcess,
}

impl Session {
    pub fn new(json: bool, in_process: InProcess) -> Self {
        Self {
            json,
            objects: false,
            context: lab_agents::identify(Context::capture()),
            in_process,
        }
    }

    /// A session with the same context, for another thread.
    pub fn fork(&self) -> Self {
        Self {
            context: self.context.clone(),
            ..*self
        }
    }

    /// Calls the daemon, starting it if need be, and shows the call's progress on the terminal. No connection
    /// is kept between calls: on Windows an idle one would keep the next daemon from taking the pipe's name.
    pub fn call<C: Call>(&mut self, call: &C) -> Result<C::Reply> {
        let mut display = output::ProgressDisplay::new(self.json || self.objects);
        self.call_with(call, &mut |progress| display.show(progress))
    }

    /// Answers a call with no daemon, if it is one of the few that can be.
    pub fn call_in_process<C: Call>(&self, call: &C) -> Result<C::Reply> {
        let display = std::sync::Mutex::new(output::ProgressDisplay::new(true));
        let show = |step| {
            display
                .lock()
                .into_iter()
                .for_each(|mut display| display.show(Progress::clone(&step)))
        };
        let reply = (self.in_process)(
            C::METHOD,
            serde_json::to_value(call)?,
            self.context.clone(),
            &show,
        )?;
        serde_json::from_value(reply).map_err(Error::from)
    }

    pub fn call_with<C: Call>(
        &mut self,
        call: &C,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<C::Reply> {
        let reply = self.call_raw(C::METHOD, serde_json::to_value(call)?, progress)?;
        serde_json::from_str(reply.get()).map_err(|error| {
            Error::failed(format!(
                "cannot read the daemon's reply to {}: {error}",
                C::METHOD
            ))
            .hint("the daemon may be a newer release: upgrade this `lab`, or run `lab daemon stop`")
        })
    }

    pub fn call_raw(
        &mut self,
        method: &str,
        mut params: Value,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Box<serde_json::value::RawValue>> {
        let envelope = Envelope {
            request_id: None,
            context: Some(self.context.clone()),
            stream: true,
        };
        if let (Value::Object(params), Value::Object(envelope)) = (&mut params, json!(envelope)) {
            for (name, value) in envelope {
                params.entry(name).or_insert(value);
            }
        }
        // A daemon that is on its way out begins nothing, so the call can safely go to its successor.
        let (home, mut tries) = (Home::locate()?, 0);
        loop {
            match connection::open(&home)?.call(method, &params, progress) {
                Err(error) if error.kind == ErrorKind::Stopping && tries < 100 => {
                    tries += 1;
                    std::thread::sleep(std::time::Duration::from_millis(tries * 2));
                }
                reply => return reply,
            }
        }
    }

    /// Prints a command's result: `value` under `--json`, and otherwise what `text` makes of it.
    /// Colours (see [`output`]) are dropped where the output is no terminal.
    pub fn show<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        if !self.objects {
            return self.show_document(value, text);
        }
        let text = anstream::adapter::strip_str(text(value).trim_end()).to_string();
        Ok(writeln!(
            std::io::stdout(),
            "{RECORD}{}",
            json!({"value": value, "text": text})
        )?)
    }

    /// Like [`Self::show`], for a text that is meant for a file, and so stays text in PowerShell too.
    pub fn show_document<T: Serialize>(
        &self,
        value: &T,
        text: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        let text = if self.json {
            serde_json::to_string_pretty(value)?
        } else {
            text(value)
        };
        let text = text.trim_end_matches('\n');
        let written = match self.json {
            true => writeln!(std::io::stdout(), "{text}"),
            false if text.is_empty() => Ok(()),
            false => writeln!(anstream::stdout(), "{text}"),
        };
        match written {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub fn fail(&self, error: &Error) {
        if self.objects {
            let _ = writeln!(
                std::io::stdout(),
                "{RECORD}{}",
                json!({"error": error, "text": output::plain(&error.to_string())})
            );
            return;
        } else if self.json {
            let _ = self.show(&json!({"ok": false, "error": error}), |_| String::new());
        }
        let _ = writeln!(
            anstream::stderr(),
            "{} {}",
            output::red("error:"),
            output::plain(&error.to_string())
        );
    }

    /// Something that a person should know beside the answer.
    pub fn remark(&self, text: &str) {
        if !self.json {
            let _ = writeln!(anstream::stderr(), "{}", output::dim(output::plain(text)));
        }
    }
}
