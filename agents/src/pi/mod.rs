//! The Pi coding agent.

mod transcripts;

use crate::install::Folder;
use crate::{Agent, McpKeys, packaged};

struct Pi;

pub static AGENT: Agent = Agent {
    id: "pi",
    title: "Pi",
    session_var: "PI_SESSION_ID",
    private_vars: &[],
    home: ("PI_CODING_AGENT_DIR", ".pi/agent"),
    installs: "an extension with the ledger's tools, two commands and the brief",
    install: |home| {
        let files = packaged!("pi-extension": "index.ts", "daemon.ts");
        Box::new(Folder {
            path: home.join("extensions").join("lab"),
            files,
            before_program: "const LAB = ",
        })
    },
    mcp: McpKeys::NONE,
    transcripts: Some(&Pi),
    hooks: None,
    model: None,
    headless: None,
};
