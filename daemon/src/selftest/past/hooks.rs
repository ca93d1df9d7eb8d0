//! `lab hooks`: how often each hook blocked, failed and timed out.

use std::collections::HashMap;

use lab_agents::model::Hook;
use lab_agents::model::history::{Ending, HookRun, Trace};
use lab_agents::transcripts::facts::timestamp;
use lab_base::pattern;
use lab_harness::init::hooks::calls_guard;
use lab_protocol::Result;
use lab_protocol::selftest::{GetHooks, HookRecord, Hooks};

use super::Sessions;
use crate::core::Request;
use crate::selftest::hook::short;
use crate::selftest::subject::Subject;

pub fn hooks(request: &Request, call: GetHooks) -> Result<Hooks> {
    let since = super::start(request, call.since.as_deref())?;
    let subject = super::subject(request, &call.dir)?;
    let files = Sessions::of(&subject.root, &request.context.config_dirs).collect(
        since,
        false,
        |trace| match trace {
            Trace::Hook(run) if run.at >= since => Some(run),
            _ => None,
        },
    )?;
    let mut answer = Hooks {
        dir: subject.root.clone(),
        transcripts: files.len(),
        hooks: Vec::new(),
        unnamed_blocks: 0,
    };
    for hook in subject.settings.active_hooks() {
        row(&mut answer.hooks, &hook.event_name, &hook.label()).configured = true;
    }
    for run in distinct(&subject, files.into_iter().flatten()) {
        if run.hook.is_empty() && run.ending <= Ending::Blocked {
            answer.unnamed_blocks += u64::from(run.ending == Ending::Blocked);
        } else {
            add(row(&mut answer.hooks, &run.event_name, &run.hook), &run);
        }
    }
    let redactor = subject.redactor(&request.context);
    for row in &mut answer.hooks {
        row.command = redactor.text(&row.command);
        row.name = short(&row.command);
    }
    Ok(answer)
}

fn row<'r>(rows: &'r mut Vec<HookRecord>, event: &str, command: &str) -> &'r mut HookRecord {
    let known = rows
        .iter()
        .position(|row| row.event == event && row.command == command);
    let at = known.unwrap_or_else(|| {
        rows.push(HookRecord {
            command: command.into(),
            event: event.into(),
            ..HookRecord::default()
        });
        rows.len() - 1
    });
    &mut rows[at]
}

/// Runs come in order of time.
fn add(row: &mut HookRecord, run: &HookRun) {
    let at = Some(timestamp(run.at));
    match run.ending {
        Ending::Passed => {}
        Ending::Blocked => (row.blocked, row.last_blocked) = (row.blocked + 1, at),
        Ending::Failed => {
            (row.failed, row.last_failed, row.exit_code) = (row.failed + 1, at, run.exit)
        }
        Ending::TimedOut => (row.timed_out, row.last_timed_out) = (row.timed_out + 1, at),
    }
    if let Some(millis) = run.millis {
        row.timed_runs += 1;
        row.duration_ms = Some(row.duration_ms.unwrap_or(0).saturating_add(millis));
    }
}

/// Each run once, however many lines and forks tell of it, in order of time and under its hook's command.
pub fn distinct(subject: &Subject, runs: impl Iterator<Item = HookRun>) -> Vec<HookRun> {
    let (mut names, mut merged) = (HashMap::new(), HashMap::<_, HookRun>::new());
    for mut run in runs {
        let told = (
            run.event_name.clone(),
            run.tool.clone(),
            run.hook.clone(),
            run.ending,
        );
        run.hook = names
            .entry(told)
            .or_insert_with(|| command_of(subject, &run))
            .clone();
        let key = (
            run.occasion.clone(),
            run.event_name.clone(),
            run.hook.clone(),
        );
        merged
            .entry(key)
            .and_modify(|known| merge(known, &run))
            .or_insert(run);
    }
    let mut runs: Vec<HookRun> = merged.into_values().collect();
    runs.sort_by(|a, b| (a.at, &a.hook).cmp(&(b.at, &b.hook)));
    runs
}

/// Takes in what another line says of the same run.
pub fn merge(known: &mut HookRun, other: &HookRun) {
    known.millis = known.millis.or(other.millis);
    if other.ending > known.ending || other.ending == known.ending && known.exit.is_none() {
        (known.ending, known.exit) = (other.ending, other.exit);
    }
}

/// A block in JSON names no hook, though its reason may begin like a name. It goes to the only hook that could have made it.
fn command_of(subject: &Subject, run: &HookRun) -> String {
    let hooks = || {
        subject
            .settings
            .active_hooks()
            .filter(|hook| hook.event_name == run.event_name)
    };
    if let Some(hook) = hooks().find(|hook| hook.goes_by(&run.hook)) {
        return hook.label();
    } else if run.ending != Ending::Blocked || run.hook.contains(['/', '\\', ' ', '.']) {
        return run.hook.clone();
    }
    let answers_in_json = |hook: &&Hook| {
        let code = subject.source(hook);
        subject.client.model.selects(hook, &run.tool)
            && (hook.command().is_none()
                || calls_guard(code)
                || pattern!("[dD]ecision").is_match(code))
    };
    let mut able: Vec<String> = hooks().filter(answers_in_json).map(Hook::label).collect();
    able.dedup();
    if able.len() == 1 {
        able.remove(0)
    } else {
        String::new()
    }
}
