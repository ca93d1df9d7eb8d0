//! Whether the sandbox, rather than the hook, may have caused an answer. No verdict rests on such an answer.

use std::path::Path;

use lab_agents::model::scripts;
use lab_base::{paths, pattern, text};

use super::hook::{Run, name};
use super::subject::Subject;
use crate::core::process::confinement_in_force;

pub fn suspect(run: &Run, subject: &Subject) -> Option<String> {
    if subject.fault_of(&run.hook.origin).is_some() {
        return None;
    }
    let output = format!("{}\n{}", run.answer.stderr, run.answer.stdout);
    // A hook that tries to refuse the call has recognised it, so it lacked nothing that it needed.
    let recognised = run.reaction.fix.is_some()
        && pattern!(r"(?i-u)\b(blocked|blocking|denied|refus\w+|forbidden|not allowed)\b|\x22(deny|block)\x22").is_match(&output)
        && !pattern!("Traceback|Connection refused").is_match(&output);
    let lack = || {
        let source = subject.source(run.hook);
        network(source)
            .or_else(|| missing_file(run, subject, &output))
            .or_else(|| withheld_variable(source, subject))
            .or_else(|| write_outside(source, subject))
    };
    let cause = refusal(&output).or_else(|| lack().filter(|_| !recognised))?;
    Some(format!("{}: {cause}", name(run.hook)))
}

fn refusal(output: &str) -> Option<String> {
    let refused = pattern!(
        r"(?m)^.*(: (Permission denied|Operation not permitted)|\[Errno (1|13|-3)\]|EACCES|EPERM|EAI_AGAIN|ENOTCACHED|os error 13|etwork.*disabled|cannot connect to the daemon).*$"
    );
    let line = refused
        .find(output)
        .filter(|_| confinement_in_force().sockets)?;
    Some(format!(
        "the confinement stopped it ({})",
        text::brief(line.as_str(), 160)
    ))
}

fn network(source: &str) -> Option<String> {
    pattern!(r"(?m)^\s*(import|from) .*(urllib\.request|requests|httpx|http\.client|socket)|await fetch\(|/dev/tcp/")
        .is_match(source)
        .then(|| "it uses the network, which hooks cannot reach here".into())
}

fn missing_file(run: &Run, subject: &Subject, output: &str) -> Option<String> {
    let complaints = pattern!(
        r"(?im)^.*(no such file|nonexistent|not found|cannot find|can't open|cannot open|no module).*$"
    );
    let misses_one = complaints.is_match(output);
    // The scratch home has few of the real one's files, and not all of its folders.
    let in_home = |path: &&str| {
        subject
            .caller
            .home
            .as_ref()
            .is_some_and(|home| Path::new(path).starts_with(home))
            && paths::below(&subject.env.cwd, path).is_none()
            && Path::new(path).parent().is_some_and(Path::exists)
            && !scripts::has_script_ending(path)
    };
    let missed = complaints
        .find_iter(output)
        .flat_map(|line| line.as_str().split([' ', '\'', '"']))
        .map(|word| word.trim_end_matches(':'))
        .find(in_home);
    let names = |path: &String| {
        subject
            .hooks()
            .any(|(hook, source)| hook.origin == run.hook.origin && source.paths.contains(path))
    };
    let left_out = subject
        .blueprint()
        .ok()?
        .left_out
        .iter()
        .find(|path| misses_one || names(path));
    let path = missed.or(left_out.map(String::as_str))?;
    Some(format!(
        "it may need {}, which the sandbox lacks",
        subject.shown(path)
    ))
}

fn withheld_variable(source: &str, subject: &Subject) -> Option<String> {
    let is_withheld = |name: &&str| {
        !pattern!("^(PATH|HOME|USERPROFILE|PWD|OLDPWD|TMPDIR|TEMP|TMP|SHELL|TERM|LAB_HOME)$")
            .is_match(name)
            && !name.starts_with(&subject.client.agent.id.to_uppercase())
            && subject.caller.withheld.contains(*name)
            && !subject.settings.env.contains_key(*name)
            && !source.contains(&format!("{name}="))
    };
    let read = pattern!(r#"(?:\$\{?|environ\W+(?:get\W+)?|getenv\W+|env\.|env:)([A-Z][A-Z0-9_]+)"#);
    let name = read
        .captures_iter(source)
        .filter_map(|found| Some(found.get(1)?.as_str()))
        .find(is_withheld)?;
    Some(format!("it reads ${name}, which hooks do not get here"))
}

/// A hook may hide the error of a write that the confinement refused, and give up.
fn write_outside(source: &str, subject: &Subject) -> Option<String> {
    let write = pattern!(
        r#"(?m)(?:^|[;&|] *|if +!? *)[ \t]*(?:(?:echo|printf|cat|date|:) [^"'\n]*(?:"[^"\n]*"[^"'\n]*|'[^'\n]*'[^"'\n]*)*>>?|touch|mkdir(?: -p)?) *["']?(/[^\s"';|&)]+)|open\(["'](/[^"']+)["'], *["'][aw]"#
    );
    let is_outside = |path: &&str| {
        let in_tmp = path.strip_prefix("/tmp/").is_some_and(|rest| {
            !rest
                .split_once('/')
                .is_some_and(|(top, _)| Path::new("/tmp").join(top).is_dir())
        });
        !in_tmp && !path.starts_with("/dev/") && paths::below(&subject.env.cwd, path).is_none()
    };
    let mut paths = write
        .captures_iter(source)
        .filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()));
    let path = paths
        .find(is_outside)
        .filter(|_| confinement_in_force().writes)?;
    Some(format!("it writes {path}, which the confinement forbids"))
}
