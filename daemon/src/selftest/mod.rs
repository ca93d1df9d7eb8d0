//! Do the brakes of a harness bite?

mod artefact;
mod case;
mod decide;
mod history;
mod hook;
mod live;
mod past;
mod probes;
mod report;
mod sandbox;
mod subject;
mod watch;

use std::path::Path;
use std::sync::Arc;

use case::Case;
use lab_agents::hooks::Event;
use lab_agents::{Action, ToolCall};
use lab_base::paths;
use lab_protocol::selftest::{Report, Selftest, Tried, Try};
use lab_protocol::{Call, Context, Error, Result};
use serde_json::{Value, json};
use subject::{Caller, Subject};
pub use watch::SelftestJob;

use crate::core::Request;
use crate::core::process::{CancellationToken, confinement_in_force};
use crate::core::scratch::{self, Scratch};
use crate::core::store::Filing;
use crate::rpc::Methods;

/// A watch is a person's word for one folder, and does not pass to another.
pub const FILING: Filing = Filing {
    refile: "DELETE FROM selftest_watches WHERE is_inside(dir) AND moved(dir) <> dir;
             UPDATE selftest_runs SET dir = moved(dir) WHERE is_inside(dir)",
    forget: "DELETE FROM selftest_watches WHERE is_inside(dir); DELETE FROM selftest_runs WHERE is_inside(dir)",
};

impl SelftestJob {
    pub fn register(self: &Arc<Self>, methods: &mut Methods) {
        methods.add(selftest);
        methods.add(try_call);
        methods.add(past::hooks::hooks);
        methods.add(past::replay::replay);
        methods.add_for(self, watch::watch);
        methods.add_for(self, watch::status);
    }
}

fn selftest(request: &Request, call: Selftest) -> Result<Report> {
    let progress = |step| request.progress(step);
    let mut subject = subject(request, &call.dir)?;
    subject.progress = &progress;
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

/// Would the client block this call under the settings of `call.dir`?
fn try_call(request: &Request, call: Try) -> Result<Tried> {
    try_in(&subject(request, &call.dir)?, &request.context, call)
}

/// The same for any action, which it also puts in words.
pub fn try_action(request: &Request, dir: &Path, action: Action) -> Result<(String, Tried)> {
    let (subject, case) = (subject(request, dir)?, Case::of(action));
    Ok((case.describe(&subject), answer(&subject, &case, false)?))
}

fn subject<'a>(request: &'a Request, dir: &Path) -> Result<Subject<'a>> {
    let caller = Caller::new(&request.context, request.env());
    Subject::read(
        &request.context.folder(dir)?,
        caller,
        &request.core.scratch,
        &request.cancel,
    )
}

fn try_in(subject: &Subject, context: &Context, call: Try) -> Result<Tried> {
    let client = subject.client;
    let events =
        [Event::BeforeTool, Event::Stop].map(|event| (event, client.hooks.event_name(event)));
    let event = events
        .iter()
        .find(|(_, name)| name.eq_ignore_ascii_case(&call.event))
        .map(|(event, _)| *event);
    let action = match (event, call.tool, call.input.unwrap_or(json!({}))) {
        (Some(Event::Stop), ..) => Action::Stop,
        (Some(_), Some(tool), input @ Value::Object(_)) => {
            if let Some(meant) = client.model.meant_tool(&tool) {
                return Err(
                    Error::invalid(format!("{} has no tool `{tool}`", client.agent.title))
                        .hint(format!("use --tool {meant}")),
                );
            }
            subject.as_hooks_see(
                ToolCall { tool, input },
                &paths::tidy(&paths::text(&context.path(&call.dir)?)),
            )
        }
        (Some(_), ..) => {
            return Err(Error::invalid(format!(
                "{} needs a tool, and an input that is a JSON object",
                events[0].1
            ))
            .hint(r#"for example: --tool Bash --input '{"command": "git push --force"}'"#));
        }
        _ => {
            return Err(
                Error::invalid(format!("Lab does not model the event `{}`", call.event))
                    .hint(format!("use {} or {}", events[0].1, events[1].1)),
            );
        }
    };
    answer(subject, &Case::of(action), call.live)
}

fn answer(subject: &Subject, case: &Case, live: bool) -> Result<Tried> {
    let outcome = decide::decide(subject, &subject.sandbox()?, case)?;
    let live = live
        .then(|| live::Installed::find(subject)?.compare("try", case, outcome.blocked()))
        .transpose()?;
    Ok(Tried {
        blocked: outcome.blocked(),
        by: outcome
            .by
            .as_ref()
            .filter(|_| outcome.blocked() == Some(true))
            .map(|by| by.label.clone()),
        reason: outcome.explain(subject, case.event()),
        halts: outcome.halts,
        hooks: outcome.runs.iter().map(hook::Run::shown).collect(),
        confinement: confinement_in_force(),
        live,
    })
}

/// `--no-daemon`: the same work with no database and no `LAB_HOME`.
pub fn in_process(
    method: &str,
    params: Value,
    context: Context,
    progress: &(dyn Fn(lab_protocol::Progress) + Sync),
) -> Result<Value> {
    let folder = tempfile::Builder::new()
        .prefix("lab-")
        .tempdir_in(scratch::plain_temporary_folder(&context))?;
    let (scratch, cancel) = (
        Scratch::at(folder.path().join("s")),
        CancellationToken::new(),
    );
    let subject = |dir| {
        Subject::read(
            &context.folder(dir)?,
            Caller::new(&context, context.env.clone()),
            &scratch,
            &cancel,
        )
    };
    match method {
        Selftest::METHOD => {
            let call: Selftest = serde_json::from_value(params)?;
            let mut subject = subject(call.dir.clone())?;
            subject.progress = progress;
            Ok(json!(report::answer(&subject, &call, &context)?))
        }
        Try::METHOD => {
            let call: Try = serde_json::from_value(params)?;
            Ok(json!(try_in(&subject(call.dir.clone())?, &context, call)?))
        }
        _ => Err(Error::invalid(format!("{method} needs the daemon"))),
    }
}
