//! The figures that the page draws.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use lab_agents::transcripts::facts::timestamp;
use lab_protocol::Result;
use lab_protocol::usage::{By, Conversation, Pictures};

use super::cells;
use super::period::Periods;
use super::table::{Table, Tally};
use crate::usage::prices::PriceList;
use crate::usage::roots::Root;
use crate::usage::rows::{Stored, Workplaces};

const SESSIONS: usize = 10;

pub fn of(
    responses: &[Stored],
    roots: &[Root],
    zone: &TimeZone,
    list: &PriceList,
    places: &mut Workplaces,
) -> Result<Pictures> {
    let agent = |id| {
        roots
            .iter()
            .find(|root| root.id == id)
            .map_or("", |root| &root.folder.agent)
            .to_owned()
    };
    let (mut periods, mut days) = (Periods::new(By::Day, zone), BTreeMap::<_, f64>::new());
    let (mut projects, mut sessions) = (Table::default(), Table::default());
    for cell in cells::of(responses, list).iter() {
        let (place, model) = (places.of(cell.thread)?, list.name(cell.model));
        *days
            .entry((
                periods.of(cell.at).to_owned(),
                agent(cell.root),
                model.to_owned(),
            ))
            .or_default() += cell.sum.totals().priced_cost_usd;
        projects.row(&place.project, None).add(&cell.sum, model);
        sessions
            .row(&place.session, Some(&place.project))
            .add(&cell.sum, model);
    }
    let mut conversations: Vec<(Tally, Vec<(&Stored, bool)>)> = dearest(sessions)
        .take(SESSIONS)
        .map(|session| (session, Vec::new()))
        .collect();
    for response in responses {
        let place = places.of(response.thread)?;
        if let Some((_, own)) = conversations
            .iter_mut()
            .find(|(session, _)| session.key == place.session)
        {
            own.push((response, response.turn && !place.subagent));
        }
    }
    let conversation = |(session, mut own): (Tally, Vec<(&Stored, bool)>)| {
        own.sort_by_key(|(response, _)| response.at);
        let main = own.iter().filter(|(_, is_main)| *is_main);
        let turns = main
            .map(|(response, _)| {
                (
                    response.counts.prompt(),
                    list.rebuild(response, &session.key),
                )
            })
            .collect();
        Conversation {
            row: session.into_row(),
            agent: agent(own[0].0.root),
            started: timestamp(own[0].0.at),
            turns,
        }
    };
    Ok(Pictures {
        days: days
            .into_iter()
            .map(|((day, agent, model), cost)| (day, agent, model, cost))
            .collect(),
        projects: dearest(projects).map(Tally::into_row).collect(),
        sessions: conversations.into_iter().map(conversation).collect(),
    })
}

fn dearest(mut table: Table<'_>) -> impl Iterator<Item = Tally<'_>> {
    table.rows.sort_by(|a, b| {
        b.sum
            .totals()
            .priced_cost_usd
            .total_cmp(&a.sum.totals().priced_cost_usd)
    });
    table.rows.into_iter()
}
