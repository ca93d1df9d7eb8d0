//! Splits a cost by its causes. What a prompt was made of is read from the transcripts when it is asked for, and
//! only names and sizes are taken from them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use lab_agents::transcripts::facts::{Counts, Facts, Millis, Place, Response};
use lab_agents::transcripts::{Interest, file};
use lab_protocol::usage::{CostCause, Explanation, Reason, Saving};
use lab_protocol::{Error, Progress, Result};
use rayon::prelude::*;

use crate::core::Request;
use crate::usage::index;
use crate::usage::prices::PriceList;
use crate::usage::roots::Root;
use crate::usage::rows::{Stored, Workplaces};

const OUTPUT: &str = "output";
const START: &str = "session start";
const PROMPTS: &str = "prompts";
const REPLIES: &str = "replies";
const SUBAGENTS: &str = "subagents";
const COMPACTION: &str = "compaction";
const REBUILDS: &str = "cache rebuilds";
const SEARCHES: &str = "web searches";
const UNEXPLAINED: &str = "unexplained";
const MAX_SAVINGS: usize = 4;

/// Tokens, or dollars, by cause.
type Parts = BTreeMap<String, f64>;

fn add(parts: &mut Parts, cause: &str, amount: f64) {
    match parts.get_mut(cause) {
        Some(known) => *known += amount,
        None if amount > 0.0 => _ = parts.insert(cause.into(), amount),
        None => {}
    }
}

/// Shares `amount` out as `weights` are.
fn share(parts: &mut Parts, weights: &Parts, amount: f64) {
    let whole: f64 = weights.values().sum();
    weights
        .iter()
        .for_each(|(cause, weight)| add(parts, cause, amount * weight / whole));
}

struct Explainer<'a, 'db> {
    /// The responses that no transcript has explained yet.
    left: HashMap<i64, &'a Stored>,
    list: &'a PriceList,
    places: &'a mut Workplaces<'db>,
    costs: Parts,
    /// By reason, what the rebuilds cost above reading the same tokens.
    excess: BTreeMap<Reason, f64>,
    whole: Explanation,
}

pub fn explain(
    request: &Request,
    roots: &[Root],
    responses: &[Stored],
    list: &PriceList,
    places: &mut Workplaces,
) -> Result<Explanation> {
    let mut sessions = BTreeSet::new();
    for thread in responses
        .iter()
        .map(|response| response.thread)
        .collect::<BTreeSet<_>>()
    {
        sessions.insert(
            places
                .of(thread)?
                .session
                .chars()
                .take(8)
                .collect::<String>(),
        );
    }
    let files = transcripts(roots, responses, &sessions);
    let left = responses
        .iter()
        .map(|response| (response.key, response))
        .collect();
    let mut explainer = Explainer {
        left,
        list,
        places,
        costs: Parts::new(),
        excess: BTreeMap::new(),
        whole: Explanation::default(),
    };
    let interest = Interest {
        since: Millis::MIN,
        tasks: Vec::new(),
        explains: true,
    };
    let (mut done, mut at_once) = (0, 4);
    while done < files.len() && !explainer.left.is_empty() {
        if request.cancel.is_cancelled() {
            return Err(Error::failed("the explanation was interrupted"));
        }
        let some = &files[done..files.len().min(done + at_once)];
        let read = |buffer: &mut Vec<u8>, (root, path): &(&Root, PathBuf)| {
            Some(
                file::read(root.format(), path, None, &interest, buffer)
                    .ok()?
                    .facts,
            )
        };
        for facts in some
            .par_iter()
            .map_init(Vec::new, read)
            .flatten()
            .collect::<Vec<_>>()
        {
            explainer.follow(&facts)?;
        }
        (done, at_once) = (done + some.len(), 256.min(at_once * 2));
        request.progress(Progress::Step {
            label: "Explaining".into(),
            done: done as u64,
            total: files.len() as u64,
        });
    }
    Ok(explainer.finish())
}

/// The files that may hold the responses. Where the sessions are few, those that are named for them come first.
fn transcripts<'r>(
    roots: &'r [Root],
    responses: &[Stored],
    sessions: &BTreeSet<String>,
) -> Vec<(&'r Root, PathBuf)> {
    let (earliest, mut files) = (
        responses
            .iter()
            .map(|response| response.at)
            .min()
            .unwrap_or(0),
        Vec::new(),
    );
    for root in roots
        .iter()
        .filter(|root| responses.iter().any(|response| response.root == root.id))
    {
        index::walk(root, |path, file| {
            let changed = file
                .modified()
                .ok()
                .and_then(|time| jiff::Timestamp::try_from(time).ok());
            let is_older = changed.is_some_and(|time| time.as_millisecond() < earliest);
            let is_named = sessions.len() <= 50
                && sessions
                    .iter()
                    .any(|session| path.to_string_lossy().contains(session));
            files.push(((!is_named, is_older, root.folder.path.join(path)), root));
        });
    }
    files.sort_by(|a, b| a.0.cmp(&b.0));
    files
        .into_iter()
        .map(|((.., path), root)| (root, path))
        .collect()
}

/// The calls of one MCP server count together.
fn cause_of(tool: &str) -> String {
    let server = tool
        .strip_prefix("mcp__")
        .and_then(|rest| rest.split_once("__"))
        .or_else(|| tool.strip_prefix("mcp_")?.split_once('_'));
    server.map_or_else(
        || format!("tool: {tool}"),
        |(server, _)| format!("mcp: {server}"),
    )
}

impl Explainer<'_, '_> {
    /// Walks a file's conversations, keeping what each prompt is made of.
    fn follow(&mut self, facts: &Facts) -> Result<()> {
        let mut sightings: HashMap<i64, Response> = HashMap::new();
        for response in &facts.responses {
            sightings
                .entry(response.key)
                .and_modify(|known| known.merge(response))
                .or_insert_with(|| response.clone());
        }
        let mut results: HashMap<i64, Parts> = HashMap::new();
        let made: HashMap<i64, i64> = facts
            .calls
            .iter()
            .filter_map(|call| Some((call.key, call.response?)))
            .collect();
        for (call, (tool, size)) in &facts.tools {
            if let Some(response) = made.get(call) {
                add(
                    results.entry(*response).or_default(),
                    &cause_of(tool),
                    (*size).max(1) as f64,
                );
            }
        }
        let mut prompts: HashMap<i64, Parts> = HashMap::new();
        for &(key, place) in &facts.places {
            let size = sightings[&key].counts.prompt() as f64;
            let (mut old, mut new) = (Parts::new(), Parts::new());
            match place {
                Place::First | Place::Summary => add(&mut new, START, size),
                Place::Compacted(before) => {
                    let start = prompts
                        .remove(&before)
                        .and_then(|parts| parts.get(START).copied())
                        .unwrap_or(0.0)
                        .min(size);
                    add(&mut old, START, start);
                    add(&mut new, COMPACTION, size - start);
                }
                Place::After(before) => {
                    let (held, counts) = (
                        prompts.remove(&before).unwrap_or_default(),
                        sightings[&before].counts,
                    );
                    let growth = size - size.min(held.values().sum());
                    share(&mut old, &held, size - growth);
                    let reply = growth.min(counts.output as f64);
                    add(&mut new, REPLIES, reply);
                    match results.get(&before) {
                        Some(sizes) => share(&mut new, sizes, growth - reply),
                        None => add(&mut new, PROMPTS, growth - reply),
                    }
                }
            }
            if let Some(response) = self.left.remove(&key) {
                self.charge(response, place, &old, &new)?;
            }
            new.iter()
                .for_each(|(cause, tokens)| add(&mut old, cause, *tokens));
            prompts.insert(key, old);
        }
        Ok(())
    }

    /// `old` is what its prompt kept of the one before, and `new` the rest.
    fn charge(&mut self, response: &Stored, place: Place, old: &Parts, new: &Parts) -> Result<()> {
        let (list, counts, none) = (self.list, response.counts, Counts::default());
        let mut cost = list.charge(response).totals().priced_cost_usd;
        let workplace = self.places.of(response.thread)?;
        if place == Place::Summary {
            add(&mut self.costs, COMPACTION, cost);
            return Ok(());
        }
        let mut take = |costs: &mut Parts, cause: &str, amount: f64| {
            add(costs, cause, amount.min(cost));
            cost -= amount.min(cost);
        };
        let mut fresh = (counts.input + counts.cache_write) as f64;
        if let Some(rebuild) = list.rebuild(response, &workplace.session) {
            let (paid, as_read) = (
                rebuild.cost_usd.unwrap_or(0.0),
                list.dollars(
                    response,
                    Counts {
                        cache_read: rebuild.tokens,
                        ..none
                    },
                ),
            );
            take(&mut self.costs, REBUILDS, paid);
            *self.excess.entry(rebuild.reason).or_default() += paid - as_read;
            fresh -= fresh.min(rebuild.tokens as f64);
            self.whole.rebuilds.push(rebuild);
        }
        if workplace.subagent || !response.turn {
            take(&mut self.costs, SUBAGENTS, f64::MAX);
            return Ok(());
        }
        take(
            &mut self.costs,
            OUTPUT,
            list.dollars(
                response,
                Counts {
                    output: counts.output,
                    ..none
                },
            ),
        );
        take(
            &mut self.costs,
            SEARCHES,
            list.dollars(
                response,
                Counts {
                    searches: counts.searches,
                    ..none
                },
            ),
        );
        // What is new is paid for in full first. All else is spread over what was carried along.
        let for_new = (fresh.min(new.values().sum()) * list.fresh_rate(response)).min(cost);
        share(&mut self.costs, new, for_new);
        match [old, new].into_iter().find(|parts| !parts.is_empty()) {
            Some(carried) => share(&mut self.costs, carried, cost - for_new),
            None => add(&mut self.costs, START, cost),
        }
        Ok(())
    }

    fn finish(mut self) -> Explanation {
        let unexplained = self
            .left
            .values()
            .map(|response| self.list.charge(response).totals().priced_cost_usd)
            .sum();
        add(&mut self.costs, UNEXPLAINED, unexplained);
        let mut whole = self.whole;
        whole
            .rebuilds
            .sort_by(|a, b| (a.at, &a.session).cmp(&(b.at, &b.session)));
        for (reason, cost_usd) in self.excess {
            let advice = match reason {
                Reason::Idle => {
                    "Not coming back to a long conversation after its cache has expired: compact it or start anew before a pause"
                }
                Reason::Model => "Not changing the model in the middle of a conversation",
                Reason::Other => {
                    "Not changing tools, MCP servers or instructions in the middle of a conversation"
                }
            };
            whole.savings.push(Saving {
                advice: advice.into(),
                cost_usd,
            });
        }
        for (cause, cost_usd) in self.costs.into_iter().filter(|(_, cost)| *cost >= 1e-10) {
            let halved = match cause.split_once(": ") {
                Some((_, name)) => Some(format!("Results of {name} that are half as long")),
                None if cause == START => {
                    Some("Half as much in instructions, skills and tool definitions".into())
                }
                None => None,
            };
            whole.savings.extend(halved.map(|advice| Saving {
                advice,
                cost_usd: cost_usd / 2.0,
            }));
            let exact = [OUTPUT, SUBAGENTS, REBUILDS, SEARCHES, UNEXPLAINED].contains(&&*cause);
            whole.causes.push(CostCause {
                cause,
                cost_usd,
                exact,
            });
        }
        whole
            .causes
            .sort_by(|a, b| b.cost_usd.total_cmp(&a.cost_usd));
        whole.savings.retain(|saving| saving.cost_usd > 0.0);
        whole
            .savings
            .sort_by(|a, b| b.cost_usd.total_cmp(&a.cost_usd));
        whole.savings.truncate(MAX_SAVINGS);
        whole
    }
}
