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
mod team;
mod watch;

use std::path::Path;
use std::sync::Arc;

use case::Case;
pub use history::all_runs;
use lab_agents::hooks::Event;
use lab_agents::model::Client;
use lab_agents::{Action, ToolCall};
use lab_base::paths;
use lab_base::shell::Environment;
use lab_protocol::selftest::{Report, Selftest, Tried, Try};
use lab_protocol::{Call, Context, Error, Result};
use serde_json::{Value, json};
use subject::{Caller, Subject};
use team::Team;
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
    let caller = Caller::new(&request.context, request.env());
    let mut team = Team::read(
        &request.context.folder(&call.dir)?,
        call.agent.as_deref(),
        call.trusted,
        &caller,
        &request.core.scratch,
        &request.cancel,
    )?;
    team.subjects
        .iter_mut()
        .for_each(|subject| subject.progress = &progress);
    let files = team.digests();
    let report = report::answer(&team, &call, &request.context)?;
    request.commit(|db| {
        if team.is_as_it_stands {
            history::add(db, &report, &files)?;
        }
        // A repeat of the request gets the verdicts, without what the hooks printed.
        let mut kept = report.clone();
        kept.probes.iter_mut().for_each(|probe| probe.hooks.clear());
        Ok(kept)
    })?;
    Ok(report)
}

/// Would the client block this call under the settings of `call.dir`?
fn try_call(request: &Request, call: Try) -> Result<Tried> {
    try_in(
        &request.context,
        Caller::new(&request.context, request.env()),
        &request.core.scratch,
        &request.cancel,
        call,
    )
}

/// The same for any action in a trusted folder, which it also puts in words.
pub fn try_action(
    request: &Request,
    client: Client,
    dir: &Path,
    action: Action,
) -> Result<(String, Tried)> {
    let caller = Caller::new(&request.context, request.env());
    let subject = Subject::of(
        client,
        true,
        &request.context.folder(dir)?,
        caller,
        &request.core.scratch,
        &request.cancel,
    )?;
    let case = Case::of(action);
    Ok((case.describe(&subject), answer(&subject, &case, false)?))
}

fn try_in(
    context: &Context,
    caller: Caller,
    scratch: &Scratch,
    cancel: &CancellationToken,
    call: Try,
) -> Result<Tried> {
    let (client, start) = (
        team::client(call.agent.as_deref())?,
        context.folder(&call.dir)?,
    );
    let subject = Subject::of(
        client,
        call.trusted,
        client.project_of(&start),
        caller,
        scratch,
        cancel,
    )?;
    let folder = paths::text(start.strip_prefix(&subject.root).unwrap_or(&start));
    let typed = paths::tidy(&paths::text(&context.path(&call.dir)?));
    let here = Environment {
        cwd: paths::text(&start),
        ..subject.env.clone()
    };
    let place = |path: &str| paths::tidy(&here.resolve(paths::below(&typed, path).unwrap_or(path)));
    let names =
        [Event::BeforeTool, Event::Stop].map(|event| Client::usual().hooks.event_name(event));
    let mut events = [client, Client::usual()]
        .into_iter()
        .flat_map(|client| client.hooks.events());
    let event = events
        .find(|(name, _)| name.eq_ignore_ascii_case(&call.event))
        .map(|(_, event)| *event);
    let plain = [
        call.shell.map(|line| Action::bash(&line)),
        call.write.map(|path| Action::change(&place(&path))),
        call.read.map(|path| Action::Read { path: place(&path) }),
    ];
    let mut plain: Vec<Action> = plain.into_iter().flatten().collect();
    let action = match (event, call.tool, call.input.unwrap_or(json!({}))) {
        (Some(Event::Stop), ..) if plain.is_empty() => Action::Stop,
        (Some(Event::BeforeTool), None, _) if plain.len() == 1 => plain.remove(0),
        (Some(Event::BeforeTool), Some(tool), input)
            if plain.is_empty()
                && (input.is_object() || input.is_string() && !client.is_usual()) =>
        {
            if let Some(meant) = client
                .model
                .meant_tool(&tool)
                .filter(|_| client.hooks.tool(&tool).is_none())
            {
                return Err(
                    Error::invalid(format!("{} has no tool `{tool}`", client.agent.title))
                        .hint(format!("use --tool {meant}")),
                );
            }
            subject.as_hooks_see(ToolCall { tool, input }, place)
        }
        (Some(Event::BeforeTool | Event::Stop), ..) => {
            return Err(Error::invalid(format!(
                "{} needs a tool, and an input that is a JSON object, or one of --shell, --write and --read",
                names[0]
            ))
            .hint(r#"for example: --shell 'git push --force', or --tool Bash --input '{"command": "ls"}'"#));
        }
        _ => {
            return Err(
                Error::invalid(format!("Lab does not model the event `{}`", call.event))
                    .hint(format!("use {}", names.join(" or "))),
            );
        }
    };
    answer(
        &subject,
        &Case {
            folder,
            ..Case::of(action)
        },
        call.live,
    )
}

fn answer(subject: &Subject, case: &Case, live: bool) -> Result<Tried> {
    if let Some(cause) = &subject.settings.refusal {
        return Ok(Tried {
            blocked: Some(case.action != Action::Stop),
            by: Some(format!("{} itself", subject.client.agent.title)),
            reason: format!(
                "{}:{}: {}. {}",
                cause.file, cause.line, cause.why, cause.fix
            ),
            halts: true,
            hooks: Vec::new(),
            confinement: confinement_in_force(),
            live: None,
        });
    }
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
    let caller = Caller::new(&context, context.env.clone());
    match method {
        Selftest::METHOD => {
            let call: Selftest = serde_json::from_value(params)?;
            let mut team = Team::read(
                &context.folder(&call.dir)?,
                call.agent.as_deref(),
                call.trusted,
                &caller,
                &scratch,
                &cancel,
            )?;
            team.subjects
                .iter_mut()
                .for_each(|subject| subject.progress = progress);
            Ok(json!(report::answer(&team, &call, &context)?))
        }
        Try::METHOD => {
            let call: Try = serde_json::from_value(params)?;
            Ok(json!(try_in(&context, caller, &scratch, &cancel, call)?))
        }
        _ => Err(Error::invalid(format!("{method} needs the daemon"))),
    }
}
