//! `claude -p`.

use serde_json::Value;

use super::Claude;
use crate::headless::{Ending, Headless, Order};

impl Headless for Claude {
    fn allowed(&self, more: &[String]) -> Vec<String> {
        let own = ["Bash(lab *)", "PowerShell(lab *)", "WebFetch", "WebSearch"].map(String::from);
        [&own, more].concat()
    }

    fn args(&self, order: &Order) -> Vec<String> {
        let mut args = Vec::from(
            [
                "-p",
                "--output-format=json",
                "--permission-mode=acceptEdits",
                "--strict-mcp-config",
            ]
            .map(String::from),
        );
        args.push(format!(
            "{}={}",
            if order.resumes {
                "--resume"
            } else {
                "--session-id"
            },
            order.session
        ));
        args.push(format!(
            "--allowedTools={}",
            self.allowed(order.allowed).join(",")
        ));
        args.extend(order.model.map(|model| format!("--model={model}")));
        args.extend(
            order
                .dollars
                .map(|dollars| format!("--max-budget-usd={dollars}")),
        );
        args
    }

    fn ending(&self, stdout: &str, stderr: &str) -> Option<Ending> {
        let result = result(stdout)?;
        let said = lab_base::text::brief(result["result"].as_str().unwrap_or(stderr), 600);
        Some(
            match (
                result["subtype"].as_str(),
                result["api_error_status"].as_u64(),
            ) {
                (Some("error_max_budget_usd"), _) => Ending::OutOfMoney,
                _ if result["is_error"] != true || result["subtype"] == "error_max_turns" => {
                    Ending::Itself
                }
                (_, Some(429 | 529)) => Ending::RateLimited(said),
                _ => Ending::NoModel(said),
            },
        )
    }
}

/// What it prints at its end.
pub fn result(stdout: &str) -> Option<Value> {
    let printed = crate::headless::events_backwards(stdout).next()?;
    // With `verbose` among the user's settings, the result is the last of a list.
    let result = printed
        .as_array()
        .and_then(|list| list.last().cloned())
        .unwrap_or(printed);
    (result["type"] == "result").then_some(result)
}
