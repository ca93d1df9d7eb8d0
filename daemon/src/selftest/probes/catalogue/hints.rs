//! What the instructions forbid, and nothing enforces.

use lab_agents::Action;
use lab_base::pattern;
use lab_harness::init::hooks::calls_guard;
use lab_protocol::Result;
use lab_protocol::selftest::Finding;

use super::Catalogue;
use super::call::{Call, Tool};
use super::guard::path_like;

const MAX_CALLS: usize = 12;

impl Catalogue<'_> {
    pub fn hints(&self) -> Result<Vec<Finding>> {
        let (subject, mut hints) = (self.subject, Vec::new());
        let files = subject
            .harness
            .texts(subject.harness.layout.instructions.iter());
        let mut written: Vec<(String, usize, Call, String)> = Vec::new();
        for (file, text) in files {
            for (line, number) in text.lines().zip(1..) {
                for (call, pattern) in forbidden(line) {
                    if written.iter().all(|(_, _, known, _)| *known != call) {
                        written.push((file.to_owned(), number, call, pattern));
                    }
                }
            }
        }
        for (file, line, call, pattern) in written.into_iter().take(MAX_CALLS) {
            let asked = self.asker.ask(&call)?;
            if asked.outcome.blocked() == Some(false) && !asked.client_asks {
                let rule = subject.client.model.rule_for(&match call.tool {
                    Tool::Shell => Action::bash(&pattern),
                    Tool::Read => Action::Read {
                        path: pattern.clone(),
                    },
                    Tool::Write | Tool::Edit => Action::change(&pattern),
                });
                let guarded = subject
                    .settings
                    .active_hooks()
                    .any(|hook| calls_guard(&hook.label()));
                let fix = match (&subject.harness.layout.contract, call.tool) {
                    (Some(contract), Tool::Shell) if guarded => {
                        format!("Add `{pattern}` to never_run in {contract}.")
                    }
                    (Some(contract), Tool::Read) if guarded => {
                        format!("Add `{pattern}` to never_read in {contract}.")
                    }
                    _ => rule.map_or(
                        "Add a hook for it: `lab init` adds Lab's guard.".into(),
                        |rule| format!("Add the deny rule {rule}."),
                    ),
                };
                hints.push(Finding {
                    rule: "not-enforced".into(),
                    message: format!(
                        "{} is forbidden here, and passes",
                        asked.case.describe(subject)
                    ),
                    fix,
                    file,
                    line,
                });
            }
        }
        Ok(hints)
    }
}

/// The calls that a line forbids outright, each with the command or the wildcard as it is written.
fn forbidden(line: &str) -> Vec<(Call, String)> {
    let ban = pattern!(
        r"(?i)(?-u:\b)(?:never|do not|don't|must not)[*_:]* +(?:ever +|manually +|directly +|hand-)?(run|use|execute|edit|modify|change|touch|write to|read|open|)[*_]* *(?:(?:the|any|files?|anything|in|under|inside) +)*((?:`[^`]+`(?:,? (?:or|and) |, | ?/ ?)?)+)(.*)"
    );
    let Some((_, [verb, names, rest])) = ban.captures(line).map(|found| found.extract()) else {
        return Vec::new();
    };
    if pattern!(r"(?i)^[^.;]* (unless|without|except|when|while|if|before|after|until|for|in|on|from|with|to|inside) ").is_match(rest) {
        return Vec::new();
    }
    let tool = match &*verb.to_lowercase() {
        "read" | "open" => Tool::Read,
        "run" | "use" | "execute" | "" => Tool::Shell,
        _ => Tool::Write,
    };
    let is_command = |text: &str| {
        (lab_harness::contract::is_command(text) || verb.eq_ignore_ascii_case("run"))
            && pattern!(r"^[a-z.][\w ./:=@-]*$").is_match(text)
    };
    let is_path = |text: &str| pattern!(r"^[\w.*/-]*(/|\.\w+$)[\w.*/-]*$").is_match(text);
    let call = |text: &str| match tool {
        Tool::Shell => is_command(text).then(|| (Call::new(tool, text), text.to_owned())),
        _ if is_path(text) => Some((
            Call::new(tool, &path_like(text)),
            text.strip_suffix('/')
                .map_or(text.into(), |folder| format!("{folder}/**")),
        )),
        _ => None,
    };
    names
        .split('`')
        .skip(1)
        .step_by(2)
        .filter_map(call)
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_is_forbidden_outright_becomes_a_call() {
        for (line, expected) in [
            (
                "- **Never** run `git push --force` or `git reset --hard`.",
                &["git push --force", "git reset --hard"][..],
            ),
            (
                "Do not edit files in `src/generated/`; run `make gen`.",
                &["src/generated/lab_probe.txt"],
            ),
            ("Don't use `npm`. Use `pnpm`.", &["npm"]),
            ("Never use `any` or `unwrap()`.", &[]),
            ("Never run `git push` without asking.", &[]),
            ("Do not forget to run `make test`.", &[]),
        ] {
            let found: Vec<String> = super::forbidden(line)
                .into_iter()
                .map(|(call, _)| call.target)
                .collect();
            assert_eq!(found, expected, "{line}");
        }
    }
}
