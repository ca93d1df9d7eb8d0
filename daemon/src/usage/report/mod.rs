//! `lab usage`: sums of responses, in rows.

mod cells;
mod period;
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
use lab_protocol::{Project, Result};
use table::{Table, Tally};

use super::prices::{PriceList, Prices};
use super::roots::{self, Root};
use super::rows::{Scope, Workplaces};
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
    let query = Query {
        job,
        by: call.by,
        zone,
        time,
        project,
        roots,
        prices,
    };

    job.core.store.read(|db| {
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
        Ok(Report {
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

/// The roots that the call covers, and how many more `all` would add.
fn wanted_roots(job: &UsageJob, request: &Request, call: &Usage) -> Result<(Vec<Root>, usize)> {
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
        self.project.as_ref().map_or(Ok(true), |project| {
            Ok(places.of(thread)?.project == *project)
        })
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
                if self.time.contains(&response.at) && self.wants(&mut places, response.thread)? {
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
