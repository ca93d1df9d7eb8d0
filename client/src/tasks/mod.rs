//! Tasks: builds, runs, causes and results.

mod api;
mod arguments;
pub mod report;
mod text;
mod watch;

pub use arguments::Command;
use arguments::{TrialArgs, words};
use lab_protocol::tasks::*;
use lab_protocol::{Call, Error, Result};

use crate::{Answer, Session};

pub fn run(command: Command, session: &mut Session) -> Result<Answer> {
    let project = ".".into();
    match command {
        Command::Inicio {
            id,
            dificultad,
            condicion,
            pruebas,
            modelo,
            esfuerzo,
            max_fallos,
            max_intervenciones,
        } => {
            let call = StartTask {
                project,
                id,
                difficulty: dificultad,
                condition: condicion,
                tests: words(pruebas),
                model: modelo,
                effort: esfuerzo,
                max_failures: max_fallos,
                max_interventions: max_intervenciones,
            };
            reply(session, &call, text::started)
        }
        Command::Build {
            id,
            proyecto,
            argumentos,
            timeout,
        } => attempt(
            session,
            &BuildTask {
                project,
                id,
                timeout,
                other: proyecto,
                arguments: argumentos,
                watched: false,
            },
        ),
        Command::Run(args) => attempt(session, &args.call(false)),
        Command::Vigilar(args) => watch::run(session, &args.call(true)),
        Command::Intervencion {
            id,
            motivo,
            tipo,
            espera,
        } => reply(
            session,
            &Intervene {
                project,
                id,
                reason: motivo,
                kind: tipo,
                waited: espera,
            },
            text::intervened,
        ),
        Command::Nota {
            trial,
            texto,
            imagen,
        } => {
            let text = if texto == "-" {
                lab_base::text::read_stdin()?
            } else {
                texto
            };
            reply(
                session,
                &AddNote {
                    project,
                    id: trial.id,
                    trial: trial.ensayo,
                    text,
                    image: imagen,
                },
                text::noted,
            )
        }
        Command::Fin {
            id,
            resultado,
            razon,
            motivo,
            visto,
            causa,
        } => reply(
            session,
            &FinishTask {
                project,
                id,
                claim: resultado,
                reason: motivo.or(razon),
                seen: visto,
                faults: causa,
            },
            text::task,
        ),
        Command::Show { id: None, .. } => reply(session, &OpenTasks { project }, |open| {
            text::open_tasks(open)
        }),
        Command::Show {
            id: Some(id),
            ensayo,
        } => reply(
            session,
            &ShowTask {
                project,
                id,
                trial: ensayo,
            },
            text::task,
        ),
        Command::Recalcular(TrialArgs { id, ensayo }) => reply(
            session,
            &Recount(ShowTask {
                project,
                id,
                trial: ensayo,
            }),
            text::task,
        ),
        Command::Corregir {
            trial,
            campos,
            motivo,
            causa,
            intento,
            esperado,
            quitar_intervencion,
            intervencion,
            tipo,
            excusar,
        } => {
            let field = |pair: &String| match pair.split_once('=') {
                Some((name, value)) => Ok((name.to_owned(), value.into())),
                None => Err(Error::invalid(format!("`{pair}` is not FIELD=VALUE"))
                    .hint("for example: compilaciones=3")),
            };
            let call = Amend {
                project,
                id: trial.id,
                trial: trial.ensayo,
                reason: motivo,
                fields: campos.iter().map(field).collect::<Result<_>>()?,
                attempt: intento,
                faults: causa,
                expected: esperado,
                drop_intervention: quitar_intervencion,
                intervention: intervencion,
                kind: tipo,
                excused: excusar,
            };
            reply(session, &call, text::task)
        }
        Command::Import { archivos } => {
            let done = session.call(&Import {
                project,
                files: archivos,
            })?;
            session.show(&done, text::imported)?;
            Ok(done.skipped.is_empty().into())
        }
        Command::Runners { eco, wait } => {
            let runners = session.call(&ListRunners { eco, wait })?;
            session.show(&runners, |runners| text::runners(runners))?;
            Ok((!runners.is_empty()).into())
        }
        Command::Informe(args) => report::run(args, session),
        Command::Api(command) => api::run(command, session),
    }
}

/// Makes a call whose answer is always yes, and shows its reply.
pub fn reply<C: Call>(
    session: &mut Session,
    call: &C,
    text: impl FnOnce(&C::Reply) -> String,
) -> Result<Answer> {
    let reply = session.call(call)?;
    session.show(&reply, text).map(|()| Answer::Yes)
}

/// A withheld result exits 0, whatever it was.
fn attempt(session: &mut Session, call: &impl Call<Reply = Attempted>) -> Result<Answer> {
    let made = session.call(call)?;
    session.show(&made, text::attempted)?;
    Ok((made.attempt.ok != Some(false) && made.attempt.owed.is_empty()).into())
}
