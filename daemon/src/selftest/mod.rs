//! Do the brakes of a harness bite?

mod artefact;
mod case;
mod decide;
mod history;
mod hook;
mod live;
mod probes;
mod report;
mod sandbox;
mod subject;
mod watch;

use std::sync::Arc;

use case::Case;
use lab_base::paths;
use lab_harness::claude::{Action, PATH_FIELDS};
use lab_protocol::selftest::{Report, Selftest, Tried, Try};
use lab_protocol::{Call, Context, Error, Result};
use serde_json::{Value, json};
use subject::{Caller, Subject};
pub use watch::SelftestJob;

use crate::core::Request;
use crate::core::process::{CancellationToken, confinement_in_force};
use crate::core::scratch::Scratch;
use crate::rpc::Methods;

impl SelftestJob {
    pub fn register(self: &Arc<Self>, methods: &mut Methods) {
        methods.add(selftest);
        methods.add(try_call);
        methods.add_for(self, watch::watch);
        methods.add_for(self, watch::status);
    }
}

fn selftest(request: &Request, call: Selftest) -> Result<Report> {
    let caller = Caller::new(&request.context, request.env());
    let subject =
        Subject::read(&request.context.folder(&call.dir)?, caller, &request.core.scratch, &request.cancel)?;
    let files = subject.digests();
    let report = report::answer(&subject, &call, &request.context)?;
    request.commit(|db| {
        history::add(db, &report, &files)?;
        // A repeat of the request gets the verdicts, without what the hooks printed.
        let mut kept = report.clone();
        kept.probes.iter_mut().for_each(|probe| probe.hooks.clear());
        Ok(kept)
    })?;
    Ok(report)
}

/// Would Claude Code block this call under the settings of `call.dir`?
pub fn try_call(request: &Request, call: Try) -> Result<Tried> {
    let caller = Caller::new(&request.context, request.env());
    try_in(
        &Subject::read(&request.context.folder(&call.dir)?, caller, &request.core.scratch, &request.cancel)?,
        &request.context,
        call,
    )
}

fn try_in(subject: &Subject, context: &Context, call: Try) -> Result<Tried> {
    let action = match (call.event.to_lowercase().as_str(), call.tool, call.input.unwrap_or(json!({}))) {
        ("stop", ..) => Action::Stop,
        ("pretooluse", Some(name), mut input @ Value::Object(_)) => {
            if let Some(meant) = lab_harness::claude::matcher::meant_tool(&name) {
                return Err(Error::invalid(format!("Claude Code has no tool `{name}`"))
                    .hint(format!("use --tool {meant}")));
            }
            // The caller may know the folder by a path through a link.
            let typed = paths::tidy(&paths::text(&context.path(&call.dir)?));
            for field in PATH_FIELDS {
                if let Some(Value::String(path)) = input.get_mut(field) {
                    *path = subject.as_hooks_see(paths::below(&typed, path).unwrap_or(path));
                }
            }
            Action::Tool { name, input }
        }
        ("pretooluse", ..) => {
            return Err(Error::invalid("PreToolUse needs a tool, and an input that is a JSON object")
                .hint(r#"for example: --tool Bash --input '{"command": "git push --force"}'"#));
        }
        _ => {
            return Err(Error::invalid(format!("Lab does not model the event `{}`", call.event))
                .hint("use PreToolUse or Stop"));
        }
    };
    let case = Case::of(action);
    let outcome = decide::decide(subject, &subject.sandbox()?, &case)?;
    let live = call
        .live
        .then(|| live::Client::find(subject)?.compare("try", &case, outcome.blocked()))
        .transpose()?;
    Ok(Tried {
        blocked: outcome.blocked(),
        by: outcome.by.as_ref().filter(|_| outcome.blocked() == Some(true)).map(|by| by.label.clone()),
        reason: outcome.explain(subject, &case.action),
        halts: outcome.halts,
        hooks: outcome.runs.iter().map(hook::Run::shown).collect(),
        confinement: confinement_in_force(),
        live,
    })
}

/// `--no-daemon`: the same work with no database and no `LAB_HOME`.
pub fn in_process(method: &str, params: Value, context: Context) -> Result<Value> {
    let folder = tempfile::Builder::new().prefix("lab-").tempdir()?;
    let (scratch, cancel) = (Scratch::at(folder.path().to_owned()), CancellationToken::new());
    let subject = |dir| {
        Subject::read(&context.folder(dir)?, Caller::new(&context, context.env.clone()), &scratch, &cancel)
    };
    match method {
        Selftest::METHOD => {
            let call: Selftest = serde_json::from_value(params)?;
            Ok(json!(report::answer(&subject(call.dir.clone())?, &call, &context)?))
        }
        Try::METHOD => {
            let call: Try = serde_json::from_value(params)?;
            Ok(json!(try_in(&subject(call.dir.clone())?, &context, call)?))
        }
        _ => Err(Error::invalid(format!("{method} needs the daemon"))),
    }
}
