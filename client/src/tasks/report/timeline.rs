//! One trial on the page: its events in order, and where each stands on the time axis.

use lab_protocol::tasks::*;
use serde::Serialize;

use super::sections::{known_tokens, name};
use crate::html::charts::{percent, step_line};
use crate::output::thousands;
use crate::tasks::text::{self, advice, correction, terms, tests_passed};

#[derive(Serialize)]
pub struct Card {
    name: String,
    outcome: &'static str,
    terms: String,
    facts: Vec<(&'static str, String)>,
    lanes: Vec<&'static str>,
    events: Vec<Event>,
    /// The points of a step line in a 100 by 100 box, and what its top stands for.
    spending: Option<(String, String)>,
    ticks: Vec<(f64, String)>,
    corrections: Vec<String>,
    notes: Vec<Note>,
    by_eye: &'static str,
}

#[derive(Default, Serialize)]
struct Event {
    #[serde(skip)]
    minute: f64,
    time: String,
    lane: &'static str,
    /// `good`, `bad`, `person`, `note` or `idle`.
    tone: &'static str,
    /// In per cent of the trial's length.
    left: f64,
    width: f64,
    title: String,
    #[serde(skip)]
    causes: Vec<String>,
    /// Its causes, and those of the failures that follow too closely for labels of their own.
    label: String,
    /// A cause, or nothing, and a line of text.
    details: Vec<(String, String)>,
}

/// `m:ss`, or `h:mm:ss`.
fn clock(minutes: f64) -> String {
    match (minutes * 60.0).round() as u64 {
        seconds @ ..3600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        seconds => format!(
            "{}:{:02}:{:02}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        ),
    }
}

fn of_attempt(attempt: &Attempt) -> Event {
    let explain = |problem: &Problem| {
        // A note that names the symbol says it better than the compiler's long message.
        let what = problem
            .file
            .as_ref()
            .and(problem.note.as_ref())
            .unwrap_or(&problem.message);
        let parts = [&problem.code]
            .into_iter()
            .chain(&problem.symbol)
            .chain([what])
            .cloned();
        let text = parts
            .chain(advice(problem))
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join(" · ");
        (
            problem
                .fault
                .map(|fault| fault.to_string())
                .unwrap_or_default(),
            text,
        )
    };
    let mut details: Vec<(String, String)> = attempt.problems.iter().map(explain).collect();
    details.dedup();
    let mut causes: Vec<String> = details
        .iter()
        .filter(|_| attempt.can_fail())
        .map(|(cause, _)| cause.clone())
        .filter(|cause| !cause.is_empty())
        .collect();
    causes.sort();
    causes.dedup();
    details.extend(
        attempt
            .detail
            .iter()
            .chain(&attempt.journal)
            .map(|line| (String::new(), line.clone())),
    );
    Event {
        minute: attempt.minute,
        lane: if attempt.step == Step::Build {
            "Builds"
        } else {
            "Runs"
        },
        tone: match attempt.ending {
            Ending::Passed => "good",
            ending if ending.is_failure() && !attempt.uncounted => "bad",
            _ => "idle",
        },
        width: attempt.seconds / 60.0,
        title: format!(
            "{} {}{}{}",
            text::name(attempt),
            attempt.ending.meaning(),
            tests_passed(attempt),
            text::standing(attempt)
        ),
        causes,
        details,
        ..Event::default()
    }
}

fn spending(task: &Task, spent: &[Spent], length: f64) -> Option<(String, String)> {
    let last = spent.last().filter(|last| last.tokens > 0)?;
    let priced = task.cost_usd.is_some() && last.usd > 0.0;
    let share = |one: &Spent| {
        if priced {
            one.usd / last.usd
        } else {
            one.tokens as f64 / last.tokens as f64
        }
    };
    let top = if priced {
        format!("${:.2}", last.usd)
    } else {
        format!("{} tokens", thousands(last.tokens))
    };
    Some((
        step_line(spent.iter().map(|one| (one.minute / length, share(one)))),
        top,
    ))
}

fn label_causes(events: &mut [Event]) {
    /// How much of the axis a cause's code takes on a phone, in per cent.
    const WIDTH: f64 = 10.0;
    for lane in ["Builds", "Runs"] {
        let mut labelled: Option<&mut Event> = None;
        for event in events
            .iter_mut()
            .filter(|event| event.lane == lane && !event.causes.is_empty())
        {
            match &mut labelled {
                Some(last) if event.left < last.left + WIDTH * last.causes.len() as f64 => {
                    last.causes.append(&mut event.causes);
                    last.causes.sort();
                    last.causes.dedup();
                }
                _ => labelled = Some(event),
            }
        }
    }
    events
        .iter_mut()
        .for_each(|event| event.label = event.causes.join(" "));
}

pub fn card(task: &Task, timeline: &Timeline) -> Card {
    let mut events: Vec<Event> = task.attempts.iter().map(of_attempt).collect();
    events.extend(task.interventions.iter().map(|made| Event {
        minute: made.minute,
        lane: "People",
        tone: "person",
        title: format!("{}: {}", made.kind, made.reason),
        ..Event::default()
    }));
    for attempt in &task.attempts {
        events.extend(attempt.dialogs.iter().map(|dialog| Event {
            minute: attempt.minute + dialog.second / 60.0,
            lane: "People",
            tone: "person",
            title: text::dialog(dialog),
            ..Event::default()
        }));
    }
    events.extend(timeline.checkpoints.iter().map(|one| Event {
        minute: one.minute,
        lane: "Checkpoints",
        tone: "note",
        title: format!("{}: {}", one.kind, one.summary),
        ..Event::default()
    }));
    events.sort_by(|a, b| a.minute.total_cmp(&b.minute));
    let length = events
        .iter()
        .map(|event| event.minute + event.width)
        .fold(task.minutes.unwrap_or(0.0), f64::max)
        .max(0.001);
    for event in &mut events {
        event.time = clock(event.minute);
        [event.left, event.width] =
            [event.minute, event.width].map(|minutes| percent(minutes, length));
    }
    label_causes(&mut events);
    let facts = [
        ("Time", task.minutes.map(clock)),
        ("Without waiting", task.active_minutes.map(clock)),
        ("Cost", task.cost_usd.map(|cost| format!("${cost:.2}"))),
        ("Tokens", known_tokens(task, task.tokens).map(thousands)),
        ("Turns", known_tokens(task, task.turns).map(thousands)),
        ("Look-ups", task.lookups.map(|count| count.to_string())),
        (
            "Builds outside Lab",
            task.outside_builds.map(|count| count.to_string()),
        ),
        ("Reason", task.reason.clone()),
        ("A person saw", task.seen.clone()),
        ("Contaminated", task.contaminated.clone()),
    ];
    Card {
        name: name(task),
        outcome: task.outcome.map_or("open", Outcome::word),
        terms: terms(task).join(" · "),
        facts: facts
            .into_iter()
            .filter_map(|(label, value)| Some((label, value?)))
            .collect(),
        lanes: ["Builds", "Runs", "People", "Checkpoints"]
            .into_iter()
            .filter(|lane| events.iter().any(|event| event.lane == *lane))
            .collect(),
        spending: spending(task, &timeline.spending, length),
        ticks: [0.0, 25.0, 50.0, 75.0, 100.0]
            .map(|share| (share, clock(length * share / 100.0)))
            .into(),
        notes: task.notes.clone(),
        by_eye: text::by_eye(task),
        corrections: task.corrections.iter().map(correction).collect(),
        events,
    }
}
