//! The Pi coding agent.

mod model;
mod transcripts;

use crate::install::Folder;
use crate::model::Files;
use crate::{Agent, McpKeys, packaged};

struct Pi;

pub static AGENT: Agent = Agent {
    id: "pi",
    title: "Pi",
    session_var: "PI_SESSION_ID",
    private_vars: &[],
    home: ("PI_CODING_AGENT_DIR", ".pi/agent"),
    below_variable: "",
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
    transcripts: &Pi,
    hooks: &Pi,
    model: &Pi,
    headless: None,
};

const FILES: Files = Files {
    folder: ".pi",
    settings: &[
        ".pi/extensions/lab-guard.ts",
        ".pi/extensions",
        ".pi/settings.json",
    ],
    hooks: ".pi/extensions",
    user_hooks: "extensions/",
    shell: "bash",
    reader: "read",
    editors: &["write", "edit"],
    usual_names: &[
        ("bash", "Bash"),
        ("write", "Write"),
        ("edit", "Edit"),
        ("read", "Read"),
    ],
    path_fields: &["path"],
    text_fields: &["content", "newText"],
    to_trust: "Start `pi` here and trust the folder, or give it --approve.",
    ..Files::PLAIN
};
