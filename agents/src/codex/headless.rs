//! `codex exec`.

use serde_json::json;

use super::Codex;
use crate::headless::{Ending, Headless, Order};

impl Headless for Codex {
    fn allowed(&self, _: &[String]) -> Vec<String> {
        [
            "any command inside its sandbox, with the network",
            "every enabled hook without review",
        ]
        .map(String::from)
        .into()
    }

    fn is_given_its_session(&self) -> bool {
        false
    }

    /// Its sandbox counts the daemon's socket as network. The workspace is trusted for this one run.
    fn args(&self, order: &Order) -> Vec<String> {
        let start: &[&str] = if order.resumes {
            &["exec", "resume", "--last"]
        } else {
            &["exec"]
        };
        let mut args: Vec<String> = [start, &["--json", "--dangerously-bypass-hook-trust"]]
            .concat()
            .into_iter()
            .map(String::from)
            .collect();
        let trust = format!(
            "projects={{{}={{trust_level='trusted'}}}}",
            json!(order.workspace)
        );
        let settings = [
            "sandbox_mode='workspace-write'",
            "sandbox_workspace_write.network_access=true",
            "features.hooks=true",
            // A login shell may set a PATH that has no `lab`.
            "allow_login_shell=false",
            &trust,
        ];
        let web = (!order.may_use_the_web).then_some("web_search='disabled'");
        args.extend(
            settings
                .into_iter()
                .chain(web)
                .map(|setting| format!("--config={setting}")),
        );
        args.extend(order.model.map(|model| format!("--model={model}")));
        args.push("-".into());
        args
    }

    fn ending(&self, stdout: &str, _: &str) -> Option<Ending> {
        crate::headless::events_backwards(stdout).find_map(|event| {
            match event["type"].as_str()? {
                "turn.completed" => Some(Ending::Itself),
                "turn.failed" => Some(Ending::of_error(event["error"]["message"].as_str()?)),
                _ => None,
            }
        })
    }
}
