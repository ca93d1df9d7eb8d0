//! Rules about the feature list itself.

use std::collections::HashMap;

use lab_protocol::selftest::Finding;

use super::{AuditRule, Harness};
use crate::features::{Feature, FeatureList, State};

fn at(rule: AuditRule, feature: &Feature, message: String) -> Finding {
    rule.at(&feature.file, feature.line, message)
}

pub fn without_evidence(harness: &Harness) -> Vec<Finding> {
    let features = harness
        .list
        .iter()
        .filter(|_| harness.wants_evidence())
        .flat_map(|list| &list.features);
    features
        .filter(|feature| feature.state == State::Done && !feature.has_evidence())
        .map(|feature| {
            at(
                AuditRule::DoneWithoutEvidence,
                feature,
                format!("{} is done and has no evidence", feature.label()),
            )
        })
        .collect()
}

pub fn structure(list: &FeatureList) -> Vec<Finding> {
    let (features, mut findings) = (&list.features, Vec::new());
    let mut index = HashMap::new();
    for (position, feature) in features.iter().enumerate() {
        if let Some(id) = &feature.id
            && *index.entry(id.to_lowercase()).or_insert(position) != position
        {
            findings.push(at(
                AuditRule::DuplicateId,
                feature,
                format!("two features have the id {id}"),
            ));
        }
    }
    // In a list without ids, a dependency names a feature by its name.
    for (position, feature) in features.iter().enumerate() {
        if let Some(name) = feature.fields.get("name").and_then(|name| name.as_str()) {
            index.entry(name.to_lowercase()).or_insert(position);
        }
    }
    let mut edges = vec![Vec::new(); features.len()];
    for (feature, edges) in features.iter().zip(&mut edges) {
        for id in feature.dependencies() {
            match index.get(&id.to_lowercase()) {
                Some(position) => edges.push(*position),
                None => findings.push(at(
                    AuditRule::DanglingDependency,
                    feature,
                    format!("{} depends on {id}, which no feature has", feature.label()),
                )),
            }
        }
    }
    for cycle in cycles(&edges) {
        let names: Vec<String> = cycle
            .iter()
            .chain(&cycle[..1])
            .map(|position| features[*position].label())
            .collect();
        let message = format!(
            "the dependencies form a cycle: {}",
            lab_base::text::brief(&names.join(" -> "), 200)
        );
        findings.push(at(AuditRule::DependencyCycle, &features[cycle[0]], message));
    }
    let active: Vec<&Feature> = features
        .iter()
        .filter(|feature| feature.state == State::Active)
        .collect();
    if active.len() > 1 && !list.allows_several_active() {
        let names: Vec<String> = active.iter().map(|feature| feature.label()).collect();
        let message = format!(
            "{} features are active at once: {}",
            active.len(),
            lab_base::text::brief(&names.join(", "), 200)
        );
        findings.push(at(AuditRule::DoubleActive, active[1], message));
    }
    findings
}

/// Cycles that share no member, by a depth-first search that keeps its own stack: a chain may be long.
fn cycles(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let (mut next_edge, mut on_path, mut reported) = (
        vec![0; edges.len()],
        vec![false; edges.len()],
        vec![false; edges.len()],
    );
    let mut found = Vec::new();
    for start in 0..edges.len() {
        let mut path = vec![start];
        while let Some(&node) = path.last() {
            on_path[node] = true;
            let Some(&target) = edges[node].get(next_edge[node]) else {
                on_path[node] = false;
                path.pop();
                continue;
            };
            next_edge[node] += 1;
            if !on_path[target] {
                path.push(target);
            } else if !reported[target] && !reported[node] {
                let cycle: Vec<usize> = path
                    .iter()
                    .copied()
                    .skip_while(|member| *member != target)
                    .collect();
                cycle.iter().for_each(|member| reported[*member] = true);
                found.push(cycle);
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::cycles;

    #[test]
    fn cycles_are_found_and_diamonds_are_not() {
        assert_eq!(
            cycles(&[vec![1, 2], vec![3], vec![3], vec![]]),
            Vec::<Vec<usize>>::new()
        );
        assert_eq!(
            cycles(&[vec![1], vec![2], vec![1], vec![3]]),
            [vec![1, 2], vec![3]]
        );
        let chain: Vec<Vec<usize>> = (1..=100_000).map(|next| vec![next % 100_000]).collect();
        assert_eq!(cycles(&chain)[0].len(), 100_000);
    }
}
