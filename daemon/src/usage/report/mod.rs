//! `lab usage`: sums of responses, in rows.

mod cells;
mod period;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use lab_protocol::usage::{By, Report, Row, Usage};
use lab_protocol::{Project, Result};

use super::facts::Millis;
use super::prices::{PriceList, Prices, Sum};
use super::roots::{self, Root};
use super::rows::{Places, Scope};
use super::{span, sync};
use crate::rpc::Request;
use crate::store::Connection;
pub use cells::Cache;

const NO_TASK: &str = "(no task)";

pub fn report(request: &Request, call: Usage) -> Result<Report> {
    let daemon = &request.daemon;
    let zone = request.context.zone()?;
    let time = period::bounds(call.since.as_deref(), call.until.as_deref(), &zone)?;
    let prices = Prices::load(daemon.home.path())?;
    // The folder of a project may be long gone, and its history still wanted.
    let project = call.project.map(|folder| request.context.path(folder)).transpose()?;
    let project = project.map(|folder| Project::of(&roots::real(&folder)).key());
    let mut roots = sync::caller_roots(request)?;
    let mut others = daemon.store.read(roots::all)?;
    if call.all {
        roots.clone_from(&others);
    }
    let wanted = |root: &Root| call.agent.is_none_or(|agent| agent == root.folder.agent);
    roots.retain(wanted);
    others.retain(|root| wanted(root) && !roots.contains(root) && root.trees().any(|tree| tree.is_dir()));
    let unreadable = sync::catch_up(request, &roots)?;

    daemon.store.read(|db| {
        let list = PriceList::new(db, &prices)?;
        let days = cells::load(db, &daemon.usage.cells, &Scope::new(&roots), &time, &prices, &list)?;
        let (mut table, mut total, mut unpriced) = (Table::default(), Sum::default(), BTreeSet::new());
        let (mut periods, mut places) = (period::Periods::new(call.by, &zone), Places::new(db));
        for cell in days.iter().flat_map(|day| day.iter()) {
            if let Some(project) = &project
                && places.of(cell.thread)?.project != *project
            {
                continue;
            }
            let model = list.name(cell.model);
            let row = match call.by {
                By::Day | By::Week | By::Month | By::Block => table.row(periods.of(cell.at), None),
                By::Session => {
                    places.of(cell.thread).map(|place| table.row(&place.session, Some(&place.project)))?
                }
                By::Project => table.row(&places.of(cell.thread)?.project, None),
                By::Model => table.row(model, None),
                By::Task => table.row(NO_TASK, None),
            };
            row.add(&cell.sum, model);
            total.add(&cell.sum);
            if cell.sum.unpriced > 0 {
                unpriced.insert((model, list.model(cell.model).fast));
            }
        }
        match call.by {
            By::Task => table = by_task(db, table, &roots, &time, project.as_deref(), &list)?,
            By::Project | By::Model => {
                table.rows.sort_by_key(|row| std::cmp::Reverse(row.sum.totals().tokens()))
            }
            _ => {}
        }
        let in_mode = |(model, fast): (&str, bool)| format!("{model}{}", if fast { " (fast)" } else { "" });
        Ok(Report {
            by: call.by,
            totals: total.totals(),
            rows: table
                .rows
                .into_iter()
                .filter(|row| row.sum != Sum::default())
                .map(Tally::into_row)
                .collect(),
            complete: unreadable.is_empty(),
            unreadable,
            unpriced_models: unpriced.into_iter().map(in_mode).collect(),
            prices_as_of: prices.as_of(),
            time_zone: zone
                .iana_name()
                .or(request.context.time_zone.as_deref())
                .unwrap_or("local")
                .to_owned(),
            folders: roots.iter().map(|root| root.folder.clone()).collect(),
            other_folders: others.len(),
        })
    })
}

/// Takes each task's responses out of the one row of `rest`.
fn by_task<'a>(
    db: &Connection,
    mut rest: Table<'a>,
    roots: &[Root],
    time: &Range<Millis>,
    project: Option<&str>,
    list: &'a PriceList,
) -> Result<Table<'a>> {
    let (mut tasks, mut places) = (Table::default(), Places::new(db));
    let rest = rest.row(NO_TASK, None);
    rest.models.clear();
    for task in span::tasks(db)? {
        let mut row = Tally { key: task.name, project: Some(task.project), ..Tally::default() };
        for response in span::responses(db, task.span, roots)? {
            let place = places.of(response.thread)?;
            if time.contains(&response.at) && project.is_none_or(|project| project == place.project) {
                row.add(&list.charge(&response), list.name(response.model));
            }
        }
        rest.sum.subtract(&row.sum);
        tasks.rows.push(row);
    }
    tasks.rows.push(std::mem::take(rest));
    Ok(tasks)
}

/// Rows, in the order of their first response.
#[derive(Default)]
struct Table<'a> {
    rows: Vec<Tally<'a>>,
    positions: HashMap<String, usize>,
}

impl<'a> Table<'a> {
    fn row(&mut self, key: &str, project: Option<&str>) -> &mut Tally<'a> {
        if !self.positions.contains_key(key) {
            self.positions.insert(key.to_owned(), self.rows.len());
            self.rows.push(Tally {
                key: key.to_owned(),
                project: project.map(String::from),
                ..Tally::default()
            });
        }
        &mut self.rows[self.positions[key]]
    }
}

#[derive(Default)]
struct Tally<'a> {
    key: String,
    project: Option<String>,
    sum: Sum,
    models: BTreeSet<&'a str>,
}

impl<'a> Tally<'a> {
    fn add(&mut self, sum: &Sum, model: &'a str) {
        self.sum.add(sum);
        self.models.insert(model);
    }

    fn into_row(self) -> Row {
        let key = if self.key.is_empty() { "(unknown)".into() } else { self.key };
        let models = self.models.into_iter().map(String::from).collect();
        Row { key, project: self.project, totals: self.sum.totals(), models }
    }
}
