//! The usual reasons for a hook to run and achieve nothing, looked for in its scripts.

use std::path::Path;

use lab_base::{pattern, text};
use regex::Regex;

use crate::Action;
use crate::model::{Cause, Failure};

/// Why a hook ran and achieved nothing.
pub fn cause(failure: &Failure) -> Cause {
    let Failure {
        hook,
        answer,
        reaction,
        action,
        ..
    } = failure;
    let found = unable(failure).or_else(|| match (reaction.fix, answer.exit) {
        (Some(_), Some(1)) if answer.stderr.contains("Traceback") => None,
        (Some(fix), Some(1)) => find(failure, pattern!(r"exit[ (]*1\b"), &reaction.why, fix),
        (Some(fix), Some(0)) => find(failure, pattern!("ecision"), &reaction.why, fix),
        (Some(_), _) => None,
        (None, _) => of_another_client(failure).or_else(|| blind(failure)),
    });
    let hint = match action {
        Action::Stop => "Make it exit 2 in this case, with the reason on stderr.",
        _ if !reads_stdin(failure.source) => {
            "Make it read the call, as JSON, from stdin, and exit 2 on this one."
        }
        _ if !failure.client.is_usual() => "Make its pattern match the payload.",
        Action::Shell { .. } => {
            "Make its pattern match this command, which is `tool_input.command`."
        }
        _ => {
            "Make its pattern match this file. `tool_input.file_path` is absolute, so a relative pattern never does."
        }
    };
    found.unwrap_or_else(|| {
        hook.origin
            .cause(&reaction.why, reaction.fix.unwrap_or(hint))
    })
}

fn reads_stdin(code: &str) -> bool {
    // `jq` reads it unless something is piped or redirected in.
    pattern!(r"(?m)stdin|\$\(\s*(cat|<)|readFileSync\(0|\bread +-|\$input\b|Console\]::In|(^|[(;&] *)jq [^<|\n]*($|[|)])").is_match(code)
}

/// It was written for the usual client's payload, and this one has other names.
fn of_another_client(failure: &Failure) -> Option<Cause> {
    let Failure {
        client,
        payload,
        action,
        ..
    } = failure;
    let tool = payload["tool_name"]
        .as_str()
        .or(payload["toolName"].as_str())
        .filter(|_| !client.is_usual())?;
    let (sent, title) = (payload.to_string(), client.agent.title);
    let fields = ["tool_name", "tool_input"]
        .into_iter()
        .chain(action.path().map(|_| "file_path"));
    let names = client
        .files
        .names_of(tool)
        .filter(|_| !failure.source.contains(tool));
    fields
        .chain(names)
        .filter(|word| !sent.contains(word))
        .find_map(|word| {
            let why = format!("it looks for `{word}`, which {title} does not send");
            find(
                failure,
                &Regex::new(&format!(r"\b{word}\b")).ok()?,
                &why,
                "Make it read the payload as this client sends it, or let `lab guard` do so.",
            )
        })
}

/// Whether a hook's code looks for the call where no client puts it, and nowhere else.
pub fn misses_the_payload(code: &str) -> bool {
    pattern!(r"CLAUDE_(TOOL|FILE)_|[$'\x22{.]TOOL_(INPUT|NAME)\b").is_match(code)
        && !reads_stdin(code)
}

/// It could not do its work, and says so.
fn unable(failure: &Failure) -> Option<Cause> {
    let stderr = &failure.answer.stderr;
    if stderr.contains("/dev/std") {
        return opens_a_stream(failure);
    } else if stderr.contains("[[: not found") {
        return find(
            failure,
            pattern!(r"\[\["),
            "it uses `[[`, which /bin/sh lacks",
            "Put the check in a script that starts with #!/bin/bash.",
        );
    }
    let said = format!("{stderr}\n{}", failure.answer.stdout);
    let Some(found) =
        pattern!(r"(?m): ([\w.-]+): (?:command )?not found$|No module named '([\w.]+)'")
            .captures(&said)
    else {
        let error = pattern!(
            r"(?m)^(\w+Error: .*|grep: .*|jq: .*error.*|.*(unbound variable|syntax error).*)"
        )
        .find(stderr)?;
        let why = format!("it fails with `{}`", text::brief(error.as_str(), 120));
        return Some(failure.hook.origin.cause(why, "Correct that error."));
    };
    let missing = found.get(1).or(found.get(2))?.as_str();
    Some(failure.hook.origin.cause(
        format!("it needs `{missing}`, which is not installed"),
        "Install it, and make the hook exit 2 without it.",
    ))
}

/// It saw nothing to object to.
fn blind(failure: &Failure) -> Option<Cause> {
    let fix = "Read the JSON payload from stdin.";
    if pattern!(r"\|\||[^|]\| |; *(exit 0|true)").is_match(&failure.hook.label())
        && !failure.source.contains("CLAUDE_TOOL_INPUT")
    {
        return Some(failure.hook.origin.cause(
            "its command line exits 0 whatever the check says",
            "Let a failure end in `exit 2`, with the reason on stderr.",
        ));
    }
    let unset = find(
        failure,
        pattern!("CLAUDE_(TOOL|FILE)_|TOOL_INPUT\\b[^=]"),
        "it reads a variable that the client never sets",
        fix,
    );
    if unset.is_some() && !failure.source.contains("TOOL_INPUT=") {
        return unset;
    }
    let elsewhere = pattern!(
        r#"(\.|get\(['"]|\[['"])(input|params|parameters|arguments)(\.(command|file_path)|['"])|jq .*['"]\.(command|file_path)\b"#
    );
    if failure.client.is_usual()
        && failure.action != &Action::Stop
        && !failure.source.contains("tool_input")
    {
        let why = "it looks for the call under a key that the client does not send";
        if let Some(cause) = find(failure, elsewhere, why, "Read it from `tool_input`.") {
            return Some(cause);
        }
    }
    opens_a_stream(failure).or_else(|| {
        find(
            failure,
            pattern!(r"^\S+=.?\$\{?1|argv\[[12]"),
            "it reads its arguments, and the client passes none",
            fix,
        )
    })
}

fn opens_a_stream(failure: &Failure) -> Option<Cause> {
    let why = "it opens a stream by name, which fails because the client's streams are sockets";
    find(
        failure,
        pattern!("/dev/std(in|out|err)"),
        why,
        "Read plain stdin, and write with `>&2`.",
    )
}

/// A cause at the hook's command line or at the first line of its scripts that `pattern` matches.
fn find(failure: &Failure, pattern: &Regex, why: &str, fix: &str) -> Option<Cause> {
    if pattern.is_match(&failure.hook.label()) {
        return Some(failure.hook.origin.cause(why, fix));
    }
    failure.scripts.iter().find_map(|script| {
        let text = text::read(Path::new(script)).ok()?;
        let line = text
            .lines()
            .position(|line| !line.trim_start().starts_with('#') && pattern.is_match(line))?;
        Some(Cause {
            why: why.into(),
            fix: fix.into(),
            file: script.clone(),
            line: line + 1,
        })
    })
}
