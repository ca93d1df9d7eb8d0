//! The other real clients, offline, against the scripted [`Model`]. Their tool calls really run.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::claude::{Model, Turn};
use crate::{Output, World, tool};

/// One of them, by Lab's id for it.
#[derive(Clone, Copy)]
pub struct Real(pub &'static str);

pub const ALL: [Real; 5] = [
    Real("codex"),
    Real("gemini"),
    Real("copilot"),
    Real("opencode"),
    Real("pi"),
];

impl Real {
    pub fn shell(self, line: &str) -> Turn {
        match self.0 {
            "codex" => Turn::tool("exec_command", json!({"cmd": line})),
            "gemini" => Turn::tool("run_shell_command", json!({"command": line})),
            _ => Turn::tool("bash", json!({"command": line, "description": "a step"})),
        }
    }

    pub fn write(self, world: &World, file: &str) -> Turn {
        let path = world.project.join(file);
        match self.0 {
            "codex" => Turn::tool(
                "apply_patch",
                json!(format!(
                    "*** Begin Patch\n*** Add File: {file}\n+x\n*** End Patch\n"
                )),
            ),
            "gemini" => Turn::tool("write_file", json!({"file_path": path, "content": "x\n"})),
            "copilot" => Turn::tool("create", json!({"path": path, "file_text": "x\n"})),
            "opencode" => Turn::tool("write", json!({"filePath": path, "content": "x\n"})),
            _ => Turn::tool("write", json!({"path": path, "content": "x\n"})),
        }
    }

    pub fn read(self, world: &World, file: &str) -> Turn {
        let path = world.project.join(file);
        match self.0 {
            "codex" => self.shell(&format!("cat {file}")),
            "gemini" => Turn::tool("read_file", json!({"file_path": file})),
            "copilot" => Turn::tool("view", json!({"path": path})),
            "opencode" => Turn::tool("read", json!({"filePath": path})),
            _ => Turn::tool("read", json!({"path": path})),
        }
    }

    /// A call of one of Lab's tools.
    pub fn lab_tool(self, name: &str, input: Value) -> Turn {
        let prefix = match self.0 {
            "codex" => "mcp__lab/",
            "gemini" => "mcp_lab_",
            "copilot" => "lab-",
            "opencode" => "lab_",
            _ => "",
        };
        Turn::tool(&format!("{prefix}{name}"), input)
    }

    fn program(self, world: &World) -> Command {
        world.command(tool(&format!("LAB_TEST_{}", self.0.to_uppercase())))
    }

    /// Points it at the model and at nothing else. Call it before anything is installed in the world's home.
    pub fn configure(self, world: &mut World, model: &Model) {
        let url = model.url();
        let mut vars = vec![
            ("HTTPS_PROXY", url.clone()),
            ("NO_PROXY", "127.0.0.1".into()),
            ("SHELL", "/bin/bash".into()),
        ];
        let (file, text) = match self.0 {
            "codex" => (
                ".codex/config.toml",
                format!(
                    "model = 'gpt-5.5'\nmodel_provider = 'mock'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n\
                     [features]\nplugins = false\napps = false\ndaemon_auto_start = false\n\
                     [model_providers.mock]\nname = 'mock'\nbase_url = '{url}/v1'\nwire_api = 'responses'\n"
                ),
            ),
            "gemini" => {
                vars.extend([
                    ("GEMINI_API_KEY", "dummy".into()),
                    ("GOOGLE_GEMINI_BASE_URL", url),
                    ("GEMINI_CLI_NO_RELAUNCH", "true".into()),
                ]);
                let settings = json!({
                    "model": {"name": "gemini-2.5-pro"}, "general": {"enableAutoUpdate": false}, "privacy": {"usageStatisticsEnabled": false},
                    "tools": {"useRipgrep": false}, "security": {"auth": {"selectedType": "gemini-api-key"}},
                });
                (".gemini/settings.json", settings.to_string())
            }
            "copilot" => {
                let unpacked = tool("LAB_TEST_COPILOT")
                    .with_file_name("unpacked")
                    .display()
                    .to_string();
                vars.extend([
                    ("COPILOT_PROVIDER_BASE_URL", url),
                    ("COPILOT_PKG_CACHE_HOME", unpacked),
                ]);
                let fixed = [
                    ("COPILOT_OFFLINE", "true"),
                    ("COPILOT_AUTO_UPDATE", "false"),
                    ("COPILOT_MODEL", "claude-sonnet-4.5"),
                    ("COPILOT_PROVIDER_TYPE", "anthropic"),
                    ("COPILOT_PROVIDER_API_KEY", "dummy"),
                ];
                vars.extend(fixed.map(|(name, value)| (name, value.into())));
                (".copilot/config.json", "{}".into())
            }
            "opencode" => {
                let off = [
                    "OPENCODE_DISABLE_MODELS_FETCH",
                    "OPENCODE_DISABLE_LSP_DOWNLOAD",
                    "OPENCODE_DISABLE_DEFAULT_PLUGINS",
                    "npm_config_offline",
                ];
                vars.extend(off.map(|name| (name, "true".into())));
                let settings = json!({
                    "model": "anthropic/claude-sonnet-4-5", "autoupdate": false, "share": "disabled", "enabled_providers": ["anthropic"],
                    "provider": {"anthropic": {"options": {"baseURL": format!("{url}/v1"), "apiKey": "dummy"}}},
                });
                (".config/opencode/opencode.json", settings.to_string())
            }
            _ => {
                vars.push(("PI_OFFLINE", "1".into()));
                let provider = json!({"baseUrl": format!("{url}/v1"), "api": "openai-responses", "apiKey": "dummy", "models": [{"id": "gpt-5.1"}]});
                (
                    ".pi/agent/models.json",
                    json!({"providers": {"mock": provider}}).to_string(),
                )
            }
        };
        world.write(world.home.join(file), text);
        vars.into_iter()
            .for_each(|(name, value)| world.set(name, value));
    }

    /// Records what a person's trust in the project's folder records.
    pub fn trust_folder(self, world: &World) {
        let project = world.project.to_str().unwrap();
        let (file, text) = match self.0 {
            "codex" => {
                return add_to_codex(
                    world,
                    &format!("[projects.{}]\ntrust_level = 'trusted'\n", json!(project)),
                );
            }
            "gemini" => (
                ".gemini/trustedFolders.json",
                json!({project: "TRUST_FOLDER"}),
            ),
            "copilot" => (".copilot/config.json", json!({"trustedFolders": [project]})),
            "pi" => (".pi/agent/trust.json", json!({project: true})),
            _ => return,
        };
        world.write(world.home.join(file), text.to_string());
    }

    /// The same, and a review of each hook, with the hashes that Codex itself gives.
    pub fn trust(self, world: &World) {
        self.trust_folder(world);
        if self.0 != "codex" {
            return;
        }
        let mut server = self
            .program(world)
            .arg("app-server")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut input = server.stdin.take().unwrap();
        for message in [
            json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "0"}}}),
            json!({"method": "initialized"}),
            json!({"id": 2, "method": "hooks/list", "params": {"cwds": [world.project]}}),
        ] {
            writeln!(input, "{message}").unwrap();
        }
        let mut replies = BufReader::new(server.stdout.take().unwrap())
            .lines()
            .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let listed = replies.find(|reply| reply["id"] == 2).unwrap();
        drop(input);
        server.wait().unwrap();
        for hook in listed["result"]["data"][0]["hooks"].as_array().unwrap() {
            add_to_codex(
                world,
                &format!(
                    "[hooks.state.{}]\ntrusted_hash = {}\n",
                    hook["key"], hook["currentHash"]
                ),
            );
        }
    }

    /// One session with no person, in which only hooks and rules stop a tool.
    pub fn run(self, world: &World) -> Output {
        let args: &[&str] = match self.0 {
            "codex" => &[
                "exec",
                "--skip-git-repo-check",
                "--sandbox",
                "workspace-write",
            ],
            "gemini" => &["--approval-mode", "yolo", "-p"],
            "copilot" => &["--allow-all-tools", "--disable-builtin-mcps", "-p"],
            "opencode" => &["run"],
            _ => &["--provider", "mock", "--model", "gpt-5.1", "-p"],
        };
        Output::of(
            self.program(world)
                .env("PWD", &world.project)
                .args(args)
                .arg("go"),
        )
    }
}

fn add_to_codex(world: &World, text: &str) {
    let path = world.home.join(".codex/config.toml");
    world.write(
        &path,
        std::fs::read_to_string(&path).unwrap_or_default() + text,
    );
}
