//! `gemini`, with its prompt on standard input.

use super::{FILES, Gemini, TRUST_VARIABLE};
use crate::headless::{Ending, Headless, Order};

impl Headless for Gemini {
    fn allowed(&self, more: &[String]) -> Vec<String> {
        let own = more
            .iter()
            .filter(|rule| rule.starts_with(char::is_lowercase))
            .cloned();
        [format!("{}(lab)", FILES.shell)]
            .into_iter()
            .chain(own)
            .collect()
    }

    fn env(&self) -> &'static [(&'static str, &'static str)] {
        &[(TRUST_VARIABLE, "true")]
    }

    fn args(&self, order: &Order) -> Vec<String> {
        let mut args = [
            "--output-format=stream-json",
            "--approval-mode=auto_edit",
            "--allowed-mcp-server-names=none",
        ]
        .map(String::from)
        .to_vec();
        args.push(format!(
            "{}={}",
            if order.resumes {
                "--resume"
            } else {
                "--session-id"
            },
            order.session
        ));
        args.extend(
            self.allowed(order.allowed)
                .iter()
                .map(|rule| format!("--allowed-tools={rule}")),
        );
        args.extend(order.model.map(|model| format!("--model={model}")));
        args
    }

    fn ending(&self, stdout: &str, _: &str) -> Option<Ending> {
        let result =
            crate::headless::events_backwards(stdout).find(|event| event["type"] == "result")?;
        Some(
            result["error"]["message"]
                .as_str()
                .map_or(Ending::Itself, Ending::of_error),
        )
    }
}
