//! The rows of a report, while they are being added up.

use std::collections::{BTreeSet, HashMap};

use lab_protocol::usage::Row;

use crate::usage::sum::Sum;

/// Rows, in the order of their first response.
#[derive(Default)]
pub struct Table<'a> {
    pub rows: Vec<Tally<'a>>,
    positions: HashMap<String, usize>,
}

impl<'a> Table<'a> {
    pub fn row(&mut self, key: &str, project: Option<&str>) -> &mut Tally<'a> {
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
pub struct Tally<'a> {
    pub key: String,
    pub project: Option<String>,
    pub sum: Sum,
    pub models: BTreeSet<&'a str>,
}

impl<'a> Tally<'a> {
    pub fn add(&mut self, sum: &Sum, model: &'a str) {
        self.sum.add(sum);
        self.models.insert(model);
    }

    pub fn into_row(self) -> Row {
        let key = if self.key.is_empty() {
            "(unknown)".into()
        } else {
            self.key
        };
        let models = self.models.into_iter().map(String::from).collect();
        Row {
            key,
            project: self.project,
            totals: self.sum.totals(),
            models,
        }
    }
}
