//! `lab init`, `lab audit` and `lab repair`, none of which needs the daemon.

use std::path::Path;

use lab_agents::Agent;
use lab_agents::model::{Client, scripts};
use lab_base::file::Unreadable;
use lab_base::paths;
use lab_base::rewrite::Rewrite;
use lab_harness::audit::Harness;
use lab_harness::init::{self, Launcher};
use lab_harness::repair;
use lab_protocol::selftest::{Report, Selftest, Verdict};
use lab_protocol::{Cause, Error, Result};
use serde_json::json;

use crate::output::{bold, count, green, plain, red};
use crate::{Answer, Session};

fn unusable(problem: Unreadable) -> Error {
    Error::invalid(problem.to_string()).hint("nothing was written; correct that file and try again")
}

fn write(root: &Path, files: &[Rewrite]) -> Result<()> {
    files
        .iter()
        .filter(|file| file.changes())
        .try_for_each(|file| {
            file.apply(root, lab_base::file::Kind::Shared)
                .at("write", &root.join(&file.file))
        })
}

pub fn init(session: &Session, dir: &Path, agents: &[&'static Agent]) -> Result<Answer> {
    let root = session.context.folder(dir)?;
    if session
        .context
        .home_dir()
        .and_then(|home| dunce::canonicalize(home).ok())
        .as_ref()
        == Some(&root)
    {
        return Err(
            Error::refused("this is your home folder, whose settings bind every project")
                .hint("run `lab init` in a project"),
        );
    }
    let named =
        Client::all().filter(|client| agents.iter().any(|agent| agent.id == client.agent.id));
    let clients = if agents.is_empty() {
        init::usual_clients(&root)
    } else {
        named.collect()
    };
    let mut plan = init::plan(&root, &clients, &Launcher::find()?).map_err(unusable)?;
    plan.notes
        .extend(super::harness_above(&root, session).map(|above| {
            format!(
                "There is a harness in {} too. This one binds the sessions that start here.",
                above.display()
            )
        }));
    write(&root, &plan.files)?;
    plan.notes.extend(init::obstacles(&root, &clients));
    if clients[0].is_usual() {
        plan.notes
            .extend(crate::agent::version::shortfall(&session.context));
    }
    let action = |file: &Rewrite| {
        if file.before.is_none() {
            "created"
        } else if file.changes() {
            "updated"
        } else {
            "kept"
        }
    };
    let files: Vec<_> = plan
        .files
        .iter()
        .map(|file| json!({"file": file.file, "action": action(file)}))
        .collect();
    let changed = plan.files.iter().any(Rewrite::changes);
    session.show(
        &json!({"ok": true, "changed": changed, "kinds": plan.kinds, "files": files, "notes": plan.notes}),
        |_| {
            let lines = plan
                .files
                .iter()
                .map(|file| format!("{:8} {}", action(file), file.file))
                .chain(plan.notes.iter().cloned());
            let next = if changed {
                "Read the goal contract, then run `lab selftest`."
            } else {
                "The harness was already complete."
            };
            plain(&lines.chain([next.to_owned()]).collect::<Vec<_>>().join("\n"))
        },
    )?;
    Ok(Answer::Yes)
}

pub fn audit(session: &Session, dir: &Path) -> Result<Answer> {
    let root = session.context.folder(dir)?;
    let harness = Harness::read(&root);
    let findings = harness.audit();
    if findings.is_empty() && !harness.layout.is_audited() {
        let message = format!(
            "{} has no feature list and no goal contract, so there is nothing to audit",
            root.display()
        );
        session.show(
            &json!({"ok": false, "findings": [{"rule": "no-harness", "file": ".", "line": 1, "message": message, "fix": "Run `lab init`."}]}),
            |_| plain(&format!("{message}. `lab init` writes both.")),
        )?;
        return Ok(Answer::No);
    }
    session.show(
        &json!({"ok": findings.is_empty(), "findings": findings}),
        |_| {
            let lines = findings.iter().map(|found| {
                plain(&format!(
                    "{}:{}: {} [{}]\n  {}\n",
                    found.file, found.line, found.message, found.rule, found.fix
                ))
            });
            lines.collect::<String>()
                + &if findings.is_empty() {
                    green("No findings.")
                } else {
                    red(format!("{}.", count(findings.len(), "finding")))
                }
        },
    )?;
    Ok(findings.is_empty().into())
}

pub fn repair(session: &mut Session, dir: &Path, apply: bool) -> Result<Answer> {
    let root = session.context.folder(dir)?;
    let env = scripts::environment(
        &paths::text(&root),
        session
            .context
            .home_dir()
            .map(|home| paths::text(&home))
            .as_deref(),
    );
    let plan = repair::plan(
        &root,
        &env,
        session.context.var("PATH").unwrap_or_default(),
        &Launcher::find()?,
    )
    .map_err(unusable)?;
    let mut selftest = || {
        super::call(
            session,
            true,
            &Selftest {
                dir: root.clone(),
                agent: Some(Client::usual().agent.id.into()),
                ..Selftest::default()
            },
        )
    };
    let before = selftest()?;
    let applied = apply && !plan.files.is_empty();
    let after = if applied {
        write(&root, &plan.files).and_then(|()| selftest())?
    } else {
        before.clone()
    };
    let verdict = |report: &Report, id: &str| {
        report
            .probes
            .iter()
            .find(|probe| probe.id == id)
            .map_or(Verdict::Skipped, |probe| probe.verdict)
    };
    let proofs: Vec<_> = after
        .probes
        .iter()
        .map(|probe| (&probe.id, verdict(&before, &probe.id), probe.verdict))
        .filter(|(_, was, is)| was != is)
        .collect();
    let closed: Vec<_> = before
        .gaps
        .iter()
        .filter(|gap| {
            gap.rule != "wiring"
                && !after
                    .gaps
                    .iter()
                    .any(|own| (&own.rule, &own.message) == (&gap.rule, &gap.message))
        })
        .collect();
    let mut left: Vec<String> = plan
        .left
        .iter()
        .map(|problem| {
            format!(
                "{}:{}: {}. {}",
                problem.cause.file, problem.cause.line, problem.cause.why, problem.cause.fix
            )
        })
        .collect();
    if applied || plan.files.is_empty() {
        let dead = after
            .probes
            .iter()
            .filter(|probe| probe.verdict == Verdict::Dead);
        left.extend(dead.map(|probe| {
            format!(
                "{}: {}. {}",
                probe.id,
                probe.reason,
                probe.fix.as_deref().unwrap_or_default()
            )
        }));
    }
    let diff: String = plan.files.iter().map(Rewrite::diff).collect();
    let ok = left.is_empty() && (applied || plan.files.is_empty());
    let value = json!({
        "ok": ok,
        "applied": applied,
        "fixes": plan.fixes.iter().map(|fix| json!({"file": fix.file, "line": fix.line, "fault": fix.fault})).collect::<Vec<_>>(),
        "diff": diff,
        "proof": proofs.iter().map(|(id, was, is)| json!({"id": id, "before": was, "after": is})).collect::<Vec<_>>(),
        "closed_gaps": closed,
        "left": left,
    });
    session.show(&value, |_| {
        let section = |title: &str, lines: Vec<String>| match lines.is_empty() {
            true => String::new(),
            false => format!(
                "{}\n{}\n",
                bold(title),
                plain(
                    &lines
                        .iter()
                        .map(|line| format!("  {line}\n"))
                        .collect::<String>()
                )
            ),
        };
        let proved = proofs
            .iter()
            .map(|(id, was, is)| format!("{id}: {} -> {}", was.name(), is.name()));
        let proved = proved.chain(
            closed
                .iter()
                .map(|gap| format!("{} no longer {}", gap.rule, gap.message)),
        );
        let wiring = applied.then(|| {
            format!(
                "wiring faults: {} -> {}",
                before.wiring.len(),
                after.wiring.len()
            )
        });
        let end = match (plan.files.is_empty(), applied) {
            (true, _) if left.is_empty() => "Nothing to repair.",
            (true, _) => "Nothing here has one right answer.",
            (false, true) => "Written.",
            (false, false) => {
                "Nothing was written. `lab repair --apply` writes this and reruns the probes."
            }
        };
        let fixes = plan
            .fixes
            .iter()
            .map(|fix| format!("{}:{}: {}", fix.file, fix.line, fix.fault))
            .collect();
        let diff = if diff.is_empty() {
            String::new()
        } else {
            plain(&diff) + "\n"
        };
        [
            section("To mend", fixes),
            diff,
            section(
                "Proved by rerunning the probes",
                proved.chain(wiring).collect(),
            ),
            section("Left for you", left.clone()),
            end.into(),
        ]
        .concat()
    })?;
    Ok(ok.into())
}
