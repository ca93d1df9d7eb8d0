//! `lab mcp`: Lab's methods as MCP tools, over standard input and output.

pub mod tools;

use lab_agents::{AGENTS, McpKeys};
use lab_protocol::ledger::whole_characters;
use lab_protocol::{Cause, MAX_REQUEST_BYTES, Result, VERSION};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};

use crate::Session;

const INSTRUCTIONS: &str = "Lab keeps this project's conclusions across sessions. If you were given no brief, call \
    `brief` first. Ask `why` before changing unfamiliar code. Record decisions, constraints and dead ends with \
    `record_comprehension_event`, and supersede what turns out wrong.";

struct Server {
    /// Each call forks it, so that a build holds up no other call.
    session: std::sync::Mutex<Session>,
    tools: Vec<tools::Entry>,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("lab", VERSION))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            self.tools
                .iter()
                .filter(|entry| entry.is_listed)
                .map(|entry| entry.tool.clone())
                .collect(),
        ))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let entry = self
            .tools
            .iter()
            .find(|entry| entry.tool.name == call.name)
            .cloned();
        let entry = entry.ok_or_else(|| {
            ErrorData::invalid_params(format!("Lab has no tool `{}`", call.name), None)
        })?;
        let mut session = self
            .session
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
            .fork();
        let meta = |key: fn(&McpKeys) -> Option<&'static str>| {
            AGENTS.iter().find_map(|agent| {
                context
                    .meta
                    .get(key(&agent.mcp)?)?
                    .as_str()
                    .map(String::from)
            })
        };
        let by_input = || {
            let cwd = session
                .context
                .cwd
                .as_ref()
                .filter(|_| meta(|keys| keys.session).is_none())?;
            Some(lab_agents::hooks::call_id(
                cwd,
                &call.name,
                &serde_json::json!(call.arguments),
            ))
        };
        session.context.tool_use_id = meta(|keys| keys.call).or_else(by_input);
        session.context.session = meta(|keys| keys.session).or(session.context.session);
        let (mut spare, arguments) = (session.fork(), call.arguments.unwrap_or_default());
        let stop = tools::cancellation(&call.name, &arguments);
        let answered = tokio::task::spawn_blocking(move || entry.call(&mut session, arguments));
        let Some(answered) = context.ct.run_until_cancelled(answered).await else {
            tokio::task::spawn_blocking(move || stop.map(|stop| spare.call(&stop)));
            return Err(ErrorData::internal_error("the call was cancelled", None));
        };
        let result =
            answered.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(result
            .unwrap_or_else(|error| {
                CallToolResult::error(vec![ContentBlock::text(error.to_string())])
            })
            .into())
    }
}

/// Standard input, mended: rmcp leaves a line that it cannot parse unanswered.
fn input() -> tokio::io::DuplexStream {
    let (mut writer, reader) = tokio::io::duplex(1 << 16);
    tokio::spawn(async move {
        let (mut stdin, mut line) = (tokio::io::BufReader::new(tokio::io::stdin()), Vec::new());
        let (limit, mut is_too_long) = (MAX_REQUEST_BYTES as u64, false);
        while let Ok(1..) = (&mut stdin).take(limit).read_until(b'\n', &mut line).await {
            let is_whole = line.ends_with(b"\n") || line.len() < MAX_REQUEST_BYTES;
            if is_whole && !is_too_long {
                let line = whole_characters(String::from_utf8_lossy(&line).trim_end()) + "\n";
                let _ = writer.write_all(line.as_bytes()).await;
            } else if !is_too_long {
                let message = format!(
                    "the message is larger than the limit of {} MiB",
                    limit >> 20
                );
                let error = ErrorData::invalid_request(message, None);
                println!(
                    "{}",
                    serde_json::json!({"jsonrpc": "2.0", "id": null, "error": error})
                );
            }
            is_too_long = !is_whole;
            line.clear();
        }
    });
    reader
}

pub fn run(session: &Session) -> Result<()> {
    let server = Server {
        session: session.fork().into(),
        tools: tools::all(&session.context),
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let served = runtime.block_on(async {
        match server.serve((input(), tokio::io::stdout())).await {
            Ok(running) => running.waiting().await.map(drop).cannot("serve MCP"),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(error).cannot("begin an MCP session"),
        }
    });
    // Leaving hangs up on the daemon, which ends any build that is still running for this agent.
    runtime.shutdown_background();
    served
}
