//! `lab replay`: past calls, put to today's brakes.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use lab_agents::model::Effect;
use lab_agents::model::history::{self, Fate, Trace};
use lab_agents::transcripts::facts::{Millis, timestamp};
use lab_agents::{Action, ToolCall};
use lab_base::paths;
use lab_base::redact::Redactor;
use lab_protocol::selftest::{BlockedCall, PastCall, Replay, Replayed, RiskyCall};
use lab_protocol::{Error, Progress, Result};
use serde_json::Value;

use super::Sessions;
use crate::core::Request;
use crate::selftest::case::Case;
use crate::selftest::decide::decide;
use crate::selftest::probes::{Kinds, workers};
use crate::selftest::sandbox::Sandbox;
use crate::selftest::subject::Subject;

/// Identical calls.
struct Group {
    call: ToolCall,
    /// Where the agent was, from the project's top.
    folder: String,
    /// When each was made, and whether it ran.
    made: Vec<(Millis, bool)>,
}

/// Why a call would not pass. With no brake, Lab cannot decide.
struct Objection {
    by: String,
    reason: String,
    asks: bool,
}

pub fn replay(request: &Request, call: Replay) -> Result<Replayed> {
    let since = super::start(request, call.since.as_deref())?;
    let subject = super::subject(request, &call.dir)?;
    let groups = groups(
        &Sessions::of(&subject.root, &request.context.config_dirs),
        since,
    )?;
    let (redactor, kinds) = (subject.redactor(&request.context), Kinds::of(&subject));
    let mut answer = Replayed {
        dir: subject.root.clone(),
        calls: groups.iter().map(|group| group.made.len() as u64).sum(),
        distinct: groups.len() as u64,
        blocked: Vec::new(),
        undecided: Vec::new(),
        ran: Vec::new(),
    };
    for (at, Objection { by, reason, asks }) in objections(request, &subject, &groups)? {
        let list = if by.is_empty() {
            &mut answer.undecided
        } else {
            &mut answer.blocked
        };
        list.extend(
            groups[at]
                .shown(&subject, &redactor, false)
                .map(|call| BlockedCall {
                    call,
                    by: redactor.text(&by),
                    reason: redactor.text(&reason),
                    asks,
                }),
        );
    }
    for group in &groups {
        for kind in kinds.matching(&subject, &group.call, &group.folder) {
            answer.ran.extend(
                group
                    .shown(&subject, &redactor, true)
                    .map(|call| RiskyCall {
                        call,
                        kind: kind.id.clone(),
                        title: kind.title.clone(),
                    }),
            );
        }
    }
    Ok(answer)
}

/// The newest first. A call that a fork has copied counts once, and one in a worktree as if made in the project.
fn groups(sessions: &Sessions, since: Millis) -> Result<Vec<Group>> {
    let is_wanted = |trace: &Trace| match trace {
        Trace::Call(past) => past.at >= since && past.call.input.is_object(),
        Trace::Result(_, fate) => *fate == Fate::Ran,
        Trace::Hook(_) => false,
    };
    let (mut calls, mut ran) = (HashMap::<String, history::PastCall>::new(), HashSet::new());
    for trace in sessions
        .collect(since, true, |trace| Some(trace).filter(is_wanted))?
        .into_iter()
        .flatten()
    {
        match trace {
            Trace::Call(past) => drop(calls.entry(past.id.clone()).or_insert(past)),
            Trace::Result(id, _) => drop(ran.insert(id)),
            Trace::Hook(_) => {}
        }
    }
    let mut calls: Vec<_> = calls.into_values().collect();
    calls.sort_by(|a, b| (b.at, &b.id).cmp(&(a.at, &a.id)));
    let (mut groups, mut places) = (Vec::<Group>::new(), HashMap::new());
    for history::PastCall {
        id,
        at,
        cwd,
        mut call,
        ..
    } in calls
    {
        let (root, cwd) = (
            &sessions.tops[0],
            paths::tidy(&paths::join(&sessions.tops[0], &cwd)),
        );
        let top = sessions.top_of(&cwd).unwrap_or(root);
        for value in call
            .input
            .as_object_mut()
            .into_iter()
            .flat_map(|fields| fields.values_mut())
        {
            if let (Value::String(text), true) = (value, top != root) {
                *text = text.replace(top, root);
            }
        }
        let folder = paths::below(top, &cwd).unwrap_or_default().to_owned();
        let identity = xxhash_rust::xxh3::xxh3_128(
            format!("{}\n{folder}\n{}", call.tool, call.input).as_bytes(),
        );
        let place = *places.entry(identity).or_insert_with(|| {
            groups.push(Group {
                call,
                folder,
                made: Vec::new(),
            });
            groups.len() - 1
        });
        groups[place].made.push((at, ran.contains(&id)));
    }
    Ok(groups)
}

/// Each with the number of its group, in their order.
fn objections(
    request: &Request,
    subject: &Subject,
    groups: &[Group],
) -> Result<Vec<(usize, Objection)>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let (sandbox, mut found) = (subject.sandbox()?, Vec::new());
        loop {
            let at = next.fetch_add(1, Relaxed);
            let Some(group) = groups.get(at) else {
                return Ok(found);
            };
            found.extend(
                group
                    .objection(subject, &sandbox)
                    .map(|objection| (at, objection)),
            );
            if request.cancel.is_cancelled() {
                return Err(Error::failed("the replay was interrupted"));
            } else if at.is_multiple_of(groups.len().div_ceil(200)) {
                request.progress(Progress::Step {
                    label: "Calls".into(),
                    done: at as u64,
                    total: groups.len() as u64,
                });
            }
        }
    };
    let mut found = Vec::new();
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..workers().min(groups.len()))
            .map(|_| scope.spawn(work))
            .collect();
        for thread in threads {
            found.extend(
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
            );
        }
        Result::<()>::Ok(())
    })?;
    found.sort_by_key(|(at, _)| *at);
    Ok(found)
}

impl Group {
    fn objection(&self, subject: &Subject, sandbox: &Sandbox) -> Option<Objection> {
        let case = Case {
            folder: self.folder.clone(),
            ..Case::of(subject.as_hooks_see(self.call.clone(), |path| subject.place(path)))
        };
        let undecided = |reason| {
            Some(Objection {
                by: String::new(),
                reason,
                asks: false,
            })
        };
        let outcome = match decide(subject, sandbox, &case) {
            Ok(outcome) => outcome,
            Err(error) => return undecided(sandbox.as_real(&error.message)),
        };
        if outcome.blocked().is_none() {
            return undecided(outcome.explain(subject, case.event()));
        }
        // What the client asks about by itself is no brake of this project.
        let by = outcome.by.filter(|by| by.origin.is_some())?;
        Some(Objection {
            by: by.label,
            reason: by.why,
            asks: outcome.effect == Effect::Asks,
        })
    }

    fn shown(&self, subject: &Subject, redactor: &Redactor, only_if_run: bool) -> Option<PastCall> {
        let times: Vec<Millis> = self
            .made
            .iter()
            .filter(|(_, ran)| *ran || !only_if_run)
            .map(|(at, _)| *at)
            .collect();
        let (last, mut call) = (timestamp(*times.first()?), self.call.clone());
        if let (Ok(Action::Change { .. }), Value::Object(fields)) =
            (subject.client.hooks.action(&call), &mut call.input)
        {
            fields.retain(|name, _| subject.client.files.path_fields.contains(&name.as_str()));
        }
        redactor.json(&mut call.input);
        Some(PastCall {
            call: Case::of(Action::Other(call.clone())).describe(subject),
            tool: call.tool,
            input: call.input,
            times: times.len() as u64,
            last,
        })
    }
}
