//! What changed in the files behind Lab's back: git has checked out others, a person has written in them, or the
//! database was restored from a backup that is older than they are.

use std::collections::{HashMap, HashSet};

use lab_protocol::Result;
use serde_json::Value;

use super::row::{self, Row};
use super::{each_row, paths};
use crate::tasks::newer::Newer;
use crate::tasks::{TasksJob, sql};

/// Takes in rows that are newer than the record, and marks the trials whose rows are older or missing. False if the
/// project has no trial.
pub fn compare(job: &TasksJob, project: &str) -> Result<bool> {
    let store = &job.core.store;
    let trials = store.read(|db| sql::written(db, project))?;
    if trials.is_empty() {
        return Ok(false);
    }
    let [tasks, attempts] = paths(project);
    let (mut newer, mut behind) = (Newer::default(), Vec::new());
    // Each trial that has a row, and whether that tells of an attempt.
    let mut present = HashMap::new();
    store.read(|db| {
        each_row(&tasks, |row| {
            let uid = row::identity(&row);
            let Some((id, written)) = trials.get(&uid) else {
                return Ok(());
            };
            let mark = row.get("huella").and_then(Value::as_str);
            if mark.is_some() && mark != written.as_deref() && row::is_intact(&row) {
                let trial = sql::get(db, *id)?;
                let is_from_our_past = sql::row(db, project, mark.unwrap_or_default())?
                    .is_some_and(|row| row.is_object());
                if row.get("revision").and_then(Value::as_u64) < Some(trial.revision())
                    || is_from_our_past
                {
                    behind.push(*id);
                }
                newer.offer_task(&trial, &row);
            }
            present.insert(uid, mark.is_some() && tells_of_attempts(&row));
            Ok(())
        })
    })?;
    let mut with_attempts = HashSet::new();
    each_row(&attempts, |row| {
        with_attempts.extend(row::uid(&row).map(String::from));
        if row::uid(&row).is_some_and(|uid| newer.has(uid)) && row::is_intact(&row) {
            newer.offer_attempt(&row);
        }
        Ok(())
    })?;
    let is_whole = |uid: &String| {
        present
            .get(uid)
            .is_some_and(|tried| !tried || with_attempts.contains(uid))
    };
    behind.extend(
        trials
            .iter()
            .filter(|(uid, _)| !is_whole(uid))
            .map(|(_, (id, _))| id),
    );
    store.write(|db| {
        newer.take(job, db)?;
        sql::set_behind(db, &behind)
    })?;
    Ok(true)
}

fn tells_of_attempts(row: &Row) -> bool {
    ["compilaciones", "ejecuciones"]
        .iter()
        .any(|name| row.get(*name).is_some_and(|count| *count != 0))
}
