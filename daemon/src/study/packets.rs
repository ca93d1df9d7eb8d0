//! Masked packets. Every packet has the same files under the same names, whatever its condition.

use std::path::Path;

use lab_protocol::ledger::ReviewFile;
use lab_protocol::study::{
    BuildPackets, Condition, Gate, GateReport, GetPacket, PacketPage, StudyState, TrialStatus,
};
use lab_protocol::{Cause, Error, Result, sha256};
use serde_json::json;

use super::facts::{self, Assigned, Fact, Folder, Key};
use super::run::{self, DOCUMENTS, REPOSITORY, Run};
use super::task::Rubric;
use super::{guide, json, sql};
use crate::core::Request;
use crate::core::git::{self, sources};

/// Shuffles by hash, so that a seed means the same in every release.
fn shuffled<T>(items: impl IntoIterator<Item = T>, seed: u64) -> Vec<T> {
    let mut ranked: Vec<_> = items
        .into_iter()
        .enumerate()
        .map(|(index, item)| (sha256(format!("{seed} {index}")), item))
        .collect();
    ranked.sort_by(|a, b| a.0.cmp(&b.0));
    ranked.into_iter().map(|(_, item)| item).collect()
}

/// A condition for each run, such that earlier reviewers have had those pairs least. So each group of as many
/// reviewers as there are conditions makes a Latin square.
fn least_assigned(
    runs: &[Run],
    conditions: Vec<Condition>,
    seed: u64,
    earlier: &[Key],
) -> Vec<Condition> {
    let times = |(run, condition): (&Run, &Condition)| {
        let packets = earlier.iter().flat_map(|key| &key.packets);
        packets
            .filter(|assigned| assigned.run == run.dir && assigned.condition == *condition)
            .count()
    };
    // With two or three conditions, the rotations of a list and of its reverse are all its orders.
    let reversed: Vec<Condition> = conditions.iter().rev().copied().collect();
    let orders = [conditions, reversed].into_iter().flat_map(|order| {
        (0..order.len()).map(move |turn| [&order[turn..], &order[..turn]].concat())
    });
    let best = shuffled(orders, seed)
        .into_iter()
        .min_by_key(|order| runs.iter().zip(order).map(times).sum::<usize>());
    best.unwrap_or_default()
}

/// The conditions to assign, and the seed that a registration fixed, once the runs are shown to have
/// passed one gate together.
fn design(runs: &[Run], hybrid_report: Option<&Path>) -> Result<(Vec<Condition>, Option<u64>)> {
    let (gate, status, conditions) = match hybrid_report {
        None => (
            Gate::History,
            TrialStatus::Eligible,
            guide::CONDITIONS.to_vec(),
        ),
        Some(_) => (
            Gate::Hybrid,
            TrialStatus::HybridPilotEligible,
            vec![Condition::PostHoc, Condition::Hybrid],
        ),
    };
    let tasks: std::collections::BTreeSet<_> = runs
        .iter()
        .map(|run| (&run.record.task_id, run.record.level))
        .collect();
    if runs.len() != conditions.len() || tasks.len() != runs.len() {
        return Err(Error::invalid(format!(
            "this design takes {} different runs",
            conditions.len()
        ))
        .hint("give the runs that passed the gate"));
    }
    runs.iter().try_for_each(|run| run.require(status))?;
    let digest = hybrid_report
        .map(|file| std::fs::read(file).map(sha256).at("read", file))
        .transpose()?;
    let expected = digest.as_ref().or(runs[0].record.gates.get(&gate));
    if runs
        .iter()
        .any(|run| run.record.gates.get(&gate) != expected)
    {
        return Err(
            Error::refused("these runs were not judged together by that gate")
                .hint("give the runs of one unchanged gate report"),
        );
    }
    let report = hybrid_report.map(json::read::<GateReport>).transpose()?;
    Ok((conditions, report.and_then(|report| report.assignment_seed)))
}

pub fn build(request: &Request, call: BuildPackets) -> Result<StudyState> {
    let (reviewer, cap_seconds) = (call.reviewer.trim().to_owned(), call.cap.unwrap_or(1200));
    if reviewer.is_empty() || cap_seconds == 0 {
        return Err(Error::invalid(
            "a study needs a reviewer's name, and a cap of a second or more",
        ));
    }
    let runs = call
        .runs
        .iter()
        .map(|dir| Run::open(request, dir))
        .collect::<Result<Vec<_>>>()?;
    let report = call
        .hybrid_gate
        .map(|file| request.context.path(file))
        .transpose()?;
    let (conditions, registered_seed) = design(&runs, report.as_deref())?;
    if registered_seed.is_some() && call.seed.is_some() {
        return Err(Error::refused("the registration has fixed the seed").hint("leave out --seed"));
    }
    // 53 bits, which every reader of JSON keeps whole.
    let seed = registered_seed
        .or(call.seed)
        .unwrap_or_else(|| uuid::Uuid::new_v4().as_u64_pair().1 & ((1 << 53) - 1));
    let conditions = match registered_seed.or(call.seed) {
        Some(_) => shuffled(conditions, seed),
        None => least_assigned(
            &runs,
            conditions,
            seed,
            &request.core.store.read(sql::keys)?,
        ),
    };
    let order = shuffled(runs.iter().zip(conditions), seed.wrapping_add(1));

    let dir = request.context.path(call.dir)?;
    let key = git::create(&dir, |staged| {
        let packets = order.iter().zip(1..).map(|((run, condition), number)| {
            write(staged, format!("P{number:02}"), run, *condition)
        });
        let key = Key {
            study_id: uuid::Uuid::new_v4().to_string(),
            reviewer,
            seed,
            cap_seconds,
            packets: packets.collect::<Result<_>>()?,
        };
        let order: Vec<&String> = key
            .packets
            .iter()
            .map(|assigned| &assigned.packet_id)
            .collect();
        let assignment = json!({"study_id": key.study_id, "reviewer": key.reviewer, "cap_seconds": cap_seconds, "order": order});
        json::write(&staged.join(facts::ASSIGNMENT), &assignment).map(|()| key)
    })?;
    let folder = Folder::open(request.context.folder(&dir)?)?;
    let built = request.commit(|db| {
        sql::append(
            db,
            &key.study_id.clone(),
            jiff::Timestamp::now().as_millisecond(),
            &Fact::Built { key },
        )?;
        Ok(folder.read(db)?.state())
    });
    // Packets whose key was not recorded are of no use, and would block a retry.
    built.inspect_err(|_| drop(std::fs::remove_dir_all(&dir)))
}

fn write(study: &Path, packet_id: String, run: &Run, condition: Condition) -> Result<Assigned> {
    let (claims, packet) = (guide::verified(run)?, facts::packet_dir(study, &packet_id));
    git::copy(&run.dir, &DOCUMENTS.map(String::from), &packet)?;
    git::copy_all(&run.dir.join(REPOSITORY), &packet.join(REPOSITORY))?;
    json::put(
        &packet.join("review-guide.md"),
        guide::markdown(&guide::compose(run, &claims, condition)?),
    )?;
    let record = &run.record;
    json::write(
        &packet.join("packet.json"),
        &json!({"packet_id": packet_id, "task_id": record.task_id, "level": record.level}),
    )?;
    Ok(Assigned {
        packet_id,
        task_id: record.task_id.clone(),
        condition,
        run: run.dir.clone(),
        hidden_tests: record.hidden_tests,
        necessary_files: run.load::<Rubric>(run::RUBRIC)?.necessary_files,
    })
}

pub fn page(request: &Request, call: GetPacket) -> Result<PacketPage> {
    let (folder, packet_id) = Folder::of_packet(&request.context.folder(call.packet)?)?;
    let study = request.core.store.read(|db| folder.read(db))?;
    let assigned = study.assigned(&packet_id)?;
    let run = Run::open(request, &assigned.run)?;
    let guide = guide::compose(&run, &guide::verified(&run)?, assigned.condition)?;

    let mut files: Vec<ReviewFile> = DOCUMENTS
        .iter()
        .map(|name| sources::unchanged(&run.dir, name))
        .collect();
    let inside = |path: &str| format!("{REPOSITORY}/{path}");
    let changes = run.load::<Vec<ReviewFile>>(run::CHANGES)?.into_iter();
    files.extend(changes.map(|file| ReviewFile {
        path: inside(&file.path),
        ..file
    }));
    let rest = sources::all(&run.dir.join(REPOSITORY))?
        .into_iter()
        .filter(|path| !run.record.frozen.changed.contains(path));
    files.extend(rest.map(|path| sources::unchanged(&run.dir, &inside(&path))));
    Ok(PacketPage {
        packet_id,
        title: run.record.title,
        guide,
        files,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packets_number_says_nothing_of_its_condition() {
        let mut first = [0; 3];
        for seed in 0..900 {
            first[shuffled(shuffled(0..3, seed), seed + 1)[0]] += 1;
        }
        assert!(
            first.iter().all(|count| (250..350).contains(count)),
            "{first:?}"
        );
    }
}
