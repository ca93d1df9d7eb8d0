//! `lab usage`: sums of responses, in rows.

mod cells;
mod explain;
mod period;
mod pictures;
mod table;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

pub use cells::Cache;
use cells::Cell;
use jiff::tz::TimeZone;
use lab_agents::Agent;
use lab_agents::transcripts::facts::Millis;
use lab_protocol::usage::{By, Report, Usage};
use lab_protocol::{Error, Project, Result};
use table::{Table, Tally};

use super::prices::{PriceList, Prices};
use super::roots::{self, Root};
use super::rows::{self, Scope, Stored, Workplaces};
use super::sum::Sum;
use super::{span, sync};
use crate::core::Request;
use crate::core::store::Connection;
use crate::usage::UsageJob;

const NO_TASK: &str = "(no task)";

/// A call, with its words resolved.
struct Query<'a> {
    job: &'a UsageJob,
    by: By,
    zone: TimeZone,
    time: Range<Millis>,
    project: Option<String>,
    session: Option<String>,
    /// The responses of the task that was asked about.
    of_task: Option<Vec<Stored>>,
    roots: Vec<Root>,
    prices: Prices,
}

#[derive(Default)]
struct Sums<'a> {
    table: Table<'a>,
    total: Sum,
    unpriced_models: BTreeSet<String>,
}

pub fn report(job: &UsageJob, request: &Request, call: Usage) -> Result<Report> {
    let zone = request.context.zone()?;
    let time = crate::core::dates::bounds(call.since.as_deref(), call.until.as_deref(), &zone)?;
    let prices = Prices::load(job.core.home.path())?;
    // The folder of a project may be long gone, and its history still wanted.
    let project = call
        .project
        .as_ref()
        .map(|folder| request.context.path(folder))
        .transpose()?;
    let project = project.map(|folder| Project::of(&lab_base::paths::real_path(&folder)).key());
    let (roots, other_folders) = wanted_roots(job, request, &call)?;
    let unreadable = sync::catch_up(job, request, &roots)?;
    let time_zone = zone
        .iana_name()
        .or(request.context.time_zone.as_deref())
        .unwrap_or("local")
        .to_owned();
    job.core.store.read(|db| {
        let session = call
            .session
            .as_deref()
            .map(|start| session(db, start))
            .transpose()?;
        let owner = || {
            project.clone().map_or_else(
                || Ok(request.project(&request.context.folder(".")?)?.key()),
                Ok::<_, Error>,
            )
        };
        let of_task = call
            .task
            .as_deref()
            .map(|name| of_task(db, name, &owner()?, &roots))
            .transpose()?;
        let query = Query {
            job,
            by: call.by,
            zone,
            time,
            project,
            session,
            of_task,
            roots,
            prices,
        };
        let list = PriceList::new(db, &query.prices)?;
        let Sums {
            table,
            total,
            unpriced_models,
        } = query.sums(db, &list)?;
        let mut rows = if call.by == By::Task {
            query.task_rows(db, &list, total)?
        } else {
            table.rows
        };
        if matches!(call.by, By::Project | By::Model) {
            rows.sort_by_key(|row| std::cmp::Reverse(row.sum.totals().tokens()));
        }
        let (mut places, explains) = (Workplaces::new(db), call.explain || call.pictures);
        let responses = if explains {
            query.responses(db, &mut places)?
        } else {
            Vec::new()
        };
        Ok(Report {
            explanation: explains
                .then(|| explain::explain(request, &query.roots, &responses, &list, &mut places))
                .transpose()?,
            pictures: call
                .pictures
                .then(|| pictures::of(&responses, &query.roots, &query.zone, &list, &mut places))
                .transpose()?,
            by: call.by,
            totals: total.totals(),
            rows: rows
                .into_iter()
                .filter(|row| row.sum != Sum::default())
                .map(Tally::into_row)
                .collect(),
            complete: unreadable.is_empty(),
            unreadable,
            unpriced_models: unpriced_models.into_iter().collect(),
            prices_as_of: query.prices.as_of(),
            time_zone,
            folders: query.roots.iter().map(|root| root.folder.clone()).collect(),
            other_folders,
        })
    })
}

fn session(db: &Connection, start: &str) -> Result<String> {
    match &rows::sessions_like(db, start)?[..] {
        [first, _] if first != start => Err(Error::invalid(format!(
            "more than one session begins with `{start}`"
        ))
        .hint("give more of its id")),
        [first, ..] => Ok(first.clone()),
        [] => Err(Error::invalid(format!("no session begins with `{start}`"))
            .hint("`lab usage --by session` lists them")),
    }
}

fn of_task(db: &Connection, name: &str, project: &str, roots: &[Root]) -> Result<Vec<Stored>> {
    let mut trials = span::tasks(db)?;
    trials
        .retain(|task| task.project == project && task.name.to_lowercase() == name.to_lowercase());
    if trials.is_empty() {
        return Err(Error::invalid(format!("this project has no task {name}"))
            .hint("`lab usage --by task` lists them"));
    }
    Ok(trials
        .iter()
        .map(|task| span::responses(db, task.span, roots))
        .collect::<Result<Vec<_>>>()?
        .concat())
}

/// The roots that the call covers, and how many more `all` would add.
pub(super) fn wanted_roots(
    job: &UsageJob,
    request: &Request,
    call: &Usage,
) -> Result<(Vec<Root>, usize)> {
    let own = sync::caller_roots(job, request)?;
    let mut known = request.core.store.read(roots::all)?;
    let only = call.agent.as_deref().map(Agent::named).transpose()?;
    known.retain(|root| only.is_none_or(|agent| agent.id == root.folder.agent));
    let (wanted, others): (Vec<_>, Vec<_>) = known
        .into_iter()
        .partition(|root| call.all || own.contains(root));
    Ok((wanted, others.iter().filter(|root| root.exists()).count()))
}

impl Query<'_> {
    fn cells(
        &self,
        db: &Connection,
        list: &PriceList,
        time: &Range<Millis>,
    ) -> Result<Vec<Arc<[Cell]>>> {
        if let Some(own) = &self.of_task {
            return Ok(vec![cells::of(
                &Vec::from_iter(
                    own.iter()
                        .copied()
                        .filter(|response| time.contains(&response.at)),
                ),
                list,
            )]);
        }
        cells::load(
            db,
            &self.job.cells,
            &Scope::new(&self.roots),
            time,
            &self.prices,
            list,
        )
    }

    fn wants(&self, places: &mut Workplaces, thread: i64) -> Result<bool> {
        if self.project.is_none() && self.session.is_none() {
            return Ok(true);
        }
        let place = places.of(thread)?;
        Ok(self
            .project
            .as_ref()
            .is_none_or(|own| *own == place.project)
            && self
                .session
                .as_ref()
                .is_none_or(|own| *own == place.session))
    }

    /// All that the filters leave.
    fn responses(&self, db: &Connection, places: &mut Workplaces) -> Result<Vec<Stored>> {
        let (mut found, mut failure) = (Vec::new(), Ok(()));
        let mut visit = |response: Stored| match self.wants(places, response.thread) {
            Ok(wanted) => {
                found.extend((wanted && self.time.contains(&response.at)).then_some(response))
            }
            Err(error) => failure = Err(error),
        };
        match &self.of_task {
            Some(own) => own.iter().copied().for_each(visit),
            None => rows::each(db, &Scope::new(&self.roots), self.time.clone(), &mut visit)?,
        }
        failure.map(|()| found)
    }

    fn sums<'a>(&self, db: &Connection, list: &'a PriceList) -> Result<Sums<'a>> {
        let (mut sums, mut places) = (Sums::default(), Workplaces::new(db));
        // A block begins with the account's first response, whether or not a filter hides that one.
        let mut periods = period::Periods::new(self.by, &self.zone);
        if self.by == By::Block && self.time.start > Millis::MIN {
            let earlier = self.cells(db, list, &(Millis::MIN..self.time.start))?;
            earlier
                .iter()
                .flat_map(|day| day.iter())
                .for_each(|cell| _ = periods.of(cell.at));
        }
        for cell in self
            .cells(db, list, &self.time)?
            .iter()
            .flat_map(|day| day.iter())
        {
            let (period, model) = (periods.of(cell.at), list.name(cell.model));
            if !self.wants(&mut places, cell.thread)? {
                continue;
            }
            let (key, project) = match self.by {
                By::Day | By::Week | By::Month | By::Block | By::Task => (period, None),
                By::Session => places
                    .of(cell.thread)
                    .map(|place| (&*place.session, Some(&*place.project)))?,
                By::Project => (&*places.of(cell.thread)?.project, None),
                By::Model => (model, None),
            };
            sums.table.row(key, project).add(&cell.sum, model);
            sums.total.add(&cell.sum);
            if cell.sum.unpriced > 0 {
                let mode = if list.model(cell.model).fast {
                    " (fast)"
                } else {
                    ""
                };
                sums.unpriced_models.insert(format!("{model}{mode}"));
            }
        }
        Ok(sums)
    }

    /// A row for each task, and one for what is left of `total`.
    fn task_rows<'a>(
        &self,
        db: &Connection,
        list: &'a PriceList,
        total: Sum,
    ) -> Result<Vec<Tally<'a>>> {
        let (mut rows, mut places) = (Vec::new(), Workplaces::new(db));
        let mut rest = Tally {
            key: NO_TASK.into(),
            sum: total,
            ..Tally::default()
        };
        for task in span::tasks(db)? {
            let number = (self.job.trial_number)(db, task.span)?;
            let key = if number > 1 {
                format!("{} #{number}", task.name)
            } else {
                task.name
            };
            let mut row = Tally {
                key,
                project: Some(task.project),
                ..Tally::default()
            };
            for response in span::responses(db, task.span, &self.roots)? {
                let is_asked = self
                    .of_task
                    .as_ref()
                    .is_none_or(|own| own.iter().any(|known| known.key == response.key));
                if is_asked
                    && self.time.contains(&response.at)
                    && self.wants(&mut places, response.thread)?
                {
                    row.add(&list.charge(&response), list.name(response.model));
                }
            }
            rest.sum.subtract(&row.sum);
            rows.push(row);
        }
        rows.push(rest);
        Ok(rows)
    }
}
