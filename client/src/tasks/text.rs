//! Tasks and attempts, for the terminal.

use lab_protocol::tasks::*;
use lab_protocol::usage::Attribution;

use crate::output::{bold, count, dim, green, plain, red, table, thousands, yellow};

/// How many errors of one attempt are explained.
const MAX_SHOWN: usize = 12;
const NO_TRANSCRIPT: &str = "unknown: no agent's transcript covers this task";

pub fn started(task: &Task) -> String {
    let difficulty = task
        .difficulty
        .map_or("no difficulty given".into(), |level| {
            format!("difficulty {level}")
        });
    let mut lines = vec![format!(
        "Started {} (trial {}, {difficulty}, {}).",
        bold(plain(&task.id)),
        task.trial,
        task.condition
    )];
    let unset = "none yet; fixed at first use";
    let no_build = if task.run_command.is_some() {
        "none"
    } else {
        unset
    };
    lines.push(field(
        "build",
        task.build_command.as_deref().unwrap_or(no_build),
    ));
    lines.push(field("run", task.run_command.as_deref().unwrap_or(unset)));
    if !task.tests.is_empty() {
        lines.push(field("tests", &task.tests.join(", ")));
    }
    if !task.condition.hides_runs() {
        lines.extend(limits(task.left, " or ").map(|limits| field("cutoff", &limits)));
    }
    if task.condition.hides_reference() {
        lines.push(yellow(
            "Do not consult the API inventory or its documentation during this task.",
        ));
    }
    if task.condition.hides_runs() {
        lines.push(yellow(
            "Run results are withheld until the task ends. Do not run the tests another way.",
        ));
    }
    lines.join("\n")
}

fn field(name: &str, value: &str) -> String {
    format!("  {} {}", dim(format!("{name:<13}")), plain(value))
}

fn limits(left: Limits, joint: &str) -> Option<String> {
    let parts = [
        (left.failures, "failed attempt"),
        (left.interventions, "intervention"),
    ];
    let parts: Vec<String> = parts
        .into_iter()
        .filter_map(|(left, noun)| Some(count(left? as usize, noun)))
        .collect();
    (!parts.is_empty()).then(|| parts.join(joint))
}

fn cut_off(id: &str) -> String {
    red(format!(
        "The cutoff is reached: {} is closed as no_resuelto.",
        plain(id)
    ))
}

pub fn intervened(task: &Task) -> String {
    let last = task.interventions.last().map_or(String::new(), |made| {
        format!("Recorded intervention {} ({}).", made.number, made.kind)
    });
    match (task.outcome, task.left.interventions) {
        (Some(_), _) => format!("{last}\n{}", cut_off(&task.id)),
        (None, Some(left)) => {
            format!(
                "{last} {} left before the cutoff.",
                count(left as usize, "intervention")
            )
        }
        (None, None) => last,
    }
}

pub fn noted(task: &Task) -> String {
    format!(
        "Recorded note {} of {}, trial {}.",
        task.notes.len(),
        plain(&task.id),
        task.trial
    )
}

/// A dialog, and what became of it.
pub fn dialog(dialog: &Dialog) -> String {
    let during = dialog
        .test
        .as_ref()
        .map(|test| format!(" during {test}"))
        .unwrap_or_default();
    let end = if dialog.closed {
        "closed"
    } else {
        "still open"
    };
    format!(
        "dialog{during}, {end} after {:.1} s: {}",
        dialog.seconds, dialog.text
    )
}

/// An attempt's name, and the project that it built if that is a second one.
pub fn name(attempt: &Attempt) -> String {
    attempt
        .other
        .as_ref()
        .map_or(attempt.name.clone(), |other| {
            format!("{} of {other}", attempt.name)
        })
}

/// What sets an attempt apart from those that count.
pub fn standing(attempt: &Attempt) -> &'static str {
    if attempt.uncounted {
        ", and counts for nothing"
    } else if attempt.baseline {
        ", as a baseline"
    } else {
        ""
    }
}

/// `, 2 of 3 tests passed`, or nothing if no test ran.
pub fn tests_passed(attempt: &Attempt) -> String {
    let passed = attempt.tests.iter().filter(|test| test.ok).count() + attempt.unlisted as usize;
    let skipped = if attempt.skipped > 0 {
        format!(", {} skipped", attempt.skipped)
    } else {
        String::new()
    };
    let was_cut_short = matches!(
        attempt.ending,
        Ending::TimedOut | Ending::Dialog | Ending::Crashed | Ending::Interrupted
    );
    match attempt.tests.len() + (attempt.unlisted + attempt.unlisted_failures) as usize {
        0 => skipped,
        // Nobody knows how many there would have been.
        all if was_cut_short => {
            let failed = if all > passed {
                format!(", {} failed", all - passed)
            } else {
                String::new()
            };
            format!(
                ", {} passed{failed}{skipped} and the rest did not finish",
                count(passed, "test")
            )
        }
        all => format!(", {passed} of {} passed{skipped}", count(all, "test")),
    }
}

/// A count, or a mark that it is not known.
pub fn known(count: Option<u64>) -> String {
    count.map_or("?".into(), |count| count.to_string())
}

fn minutes(minutes: Option<f64>) -> String {
    minutes.map_or("?".into(), |minutes| format!("{minutes:.1}"))
}

/// What to write in place of a wrong name.
pub fn advice(problem: &Problem) -> impl Iterator<Item = String> {
    let nearest =
        (!problem.nearest.is_empty()).then(|| format!("nearest: {}", problem.nearest.join("; ")));
    problem
        .replacement
        .iter()
        .map(|text| format!("replacement: {text}"))
        .chain(nearest)
}

pub fn terms(task: &Task) -> Vec<String> {
    let difficulty = task.difficulty.map(|level| format!("difficulty {level}"));
    [task.condition.to_string()]
        .into_iter()
        .chain(difficulty)
        .chain(task.model.clone())
        .collect()
}

pub fn correction(
    Correction {
        field,
        before,
        after,
        reason,
        ..
    }: &Correction,
) -> String {
    format!("{field}: {before} → {after} ({reason})")
}

fn headline(attempt: &Attempt) -> String {
    let paint = match attempt.ending {
        Ending::Passed => green,
        ending if ending.is_failure() && !attempt.uncounted => red,
        _ => yellow,
    };
    let mut line = format!(
        "{} {}",
        plain(&name(attempt)),
        paint(attempt.ending.meaning())
    );
    if attempt.seconds > 0.0 {
        line += &format!(" in {:.1} s", attempt.seconds);
    }
    line += &tests_passed(attempt);
    line += standing(attempt);
    line + &attempt
        .detail
        .as_ref()
        .map(|detail| format!(" ({})", plain(detail)))
        .unwrap_or_default()
}

fn problem(problem: &Problem) -> Vec<String> {
    let cause = problem.fault.map_or("?".into(), |fault| fault.to_string());
    let place = problem.file.as_ref().map(|file| {
        problem
            .line
            .map_or(file.clone(), |line| format!("{file}:{line}"))
    });
    let subject = [Some(&problem.code), problem.symbol.as_ref(), place.as_ref()]
        .into_iter()
        .flatten();
    let subject = subject
        .filter(|part| !part.is_empty())
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join("  ");
    let mut lines = vec![
        format!("  {} {}", bold(format!("{cause:<2}")), plain(&subject))
            .trim_end()
            .to_owned(),
    ];
    let declared = if problem.origin == Some(Origin::Declared) {
        " (declared)"
    } else {
        ""
    };
    let meaning = problem
        .fault
        .map(|fault| format!("{}{declared}", fault.meaning()));
    let why = [meaning, problem.note.clone()]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(": ");
    // A compiler has just printed its message itself.
    let message = problem.file.is_none().then(|| problem.message.clone());
    let details = message
        .into_iter()
        .chain([why])
        .chain(advice(problem))
        .filter(|text| !text.is_empty());
    lines.extend(details.map(|text| format!("     {}", plain(&text))));
    lines
}

fn attempt(attempt: &Attempt) -> Vec<String> {
    let mut lines = vec![headline(attempt)];
    lines.extend(attempt.problems.iter().take(MAX_SHOWN).flat_map(problem));
    if attempt.problems.len() > MAX_SHOWN {
        lines.push(dim(format!(
            "  and {} more; --json has them all",
            attempt.problems.len() - MAX_SHOWN
        )));
    }
    if !attempt.owed.is_empty() {
        let more = attempt.owed.len().saturating_sub(MAX_SHOWN);
        let more = if more > 0 {
            format!(" and {more} more")
        } else {
            String::new()
        };
        let names = plain(&attempt.owed[..attempt.owed.len().min(MAX_SHOWN)].join(", "));
        lines.push(red(format!(
            "  Failed earlier, and not seen to pass: {names}{more}"
        )));
    }
    lines.extend(
        attempt
            .dialogs
            .iter()
            .map(|one| format!("  {}", plain(&dialog(one)))),
    );
    lines.extend(
        attempt
            .journal
            .iter()
            .map(|line| format!("  {} {}", dim("journal:"), plain(line))),
    );
    lines
}

pub fn attempted(made: &Attempted) -> String {
    if made.attempt.name.is_empty() {
        return plain(made.attempt.detail.as_deref().unwrap_or_default());
    }
    let (mut lines, id) = (attempt(&made.attempt), plain(&made.attempt.id));
    if made.outcome.is_some() {
        lines.push(cut_off(&id));
    } else if made.attempt.ending == Ending::Withheld {
        lines.push(format!(
            "A person may say what they saw: lab intervencion {id} \"…\" --tipo observacion"
        ));
    } else if made.attempt.uncounted {
        let is_unnamed = made.attempt.ending == Ending::NoTests && made.attempt.selected.is_empty();
        lines.extend(is_unnamed.then(|| {
            format!("If {id} is a batch, name its tests: lab run {id} --pruebas TEST,TEST")
        }));
    } else if made.attempt.baseline {
        lines.push(
            "Nothing has been edited since `lab inicio`, so this first run is no failure.".into(),
        );
    } else if made.attempt.ending == Ending::Unknown {
        lines.push(format!(
            "Lab cannot tell whether the tests pass, so {id} is not green. This costs no attempt."
        ));
    } else if !made.attempt.owed.is_empty() {
        lines.push(format!(
            "{id} is not green until those run and pass. If one rightly went: lab corregir {id} --excusar TEST --motivo \"why\""
        ));
    } else if made.attempt.ending.is_failure() {
        lines.extend(made.left.failures.map(|left| {
            format!(
                "{} left before the cutoff.",
                count(left as usize, "failed attempt")
            )
        }));
    } else if made.green == Some(true) {
        lines.push(format!("{id} is green. `lab fin {id}` closes it."));
    }
    lines.join("\n")
}

/// Marks a result that rests on a person's check.
pub fn by_eye(task: &Task) -> &'static str {
    if task.seen.is_some() && task.outcome.is_some_and(Outcome::is_green) {
        " (by eye)"
    } else {
        ""
    }
}

pub fn outcome(task: &Task) -> String {
    match task.outcome {
        Some(outcome) if outcome.is_green() => green(outcome) + by_eye(task),
        Some(Outcome::Unsolved) => red(Outcome::Unsolved),
        Some(outcome) => yellow(outcome),
        None if task.green == Some(true) => format!("open, {}", green("green")),
        None => "open".into(),
    }
}

/// `A1, E1 ×2, C5*`, where the star marks a declared cause.
pub fn causes(task: &Task) -> String {
    let one = |tally: &Tally| {
        let times = if tally.times > 1 {
            format!(" ×{}", tally.times)
        } else {
            String::new()
        };
        format!(
            "{}{}{times}",
            tally.fault,
            if tally.origin == Origin::Declared {
                "*"
            } else {
                ""
            }
        )
    };
    task.tallies.iter().map(one).collect::<Vec<_>>().join(", ")
}

fn tokens(task: &Task) -> String {
    let [Some(input), Some(written), Some(read), Some(output)] =
        [task.input, task.cache_write, task.cache_read, task.output].map(|n| n.map(thousands))
    else {
        return task.tokens.map_or(
            if task.imported {
                "unknown"
            } else {
                NO_TRANSCRIPT
            }
            .into(),
            thousands,
        );
    };
    let cost = task
        .cost_usd
        .map(|cost| format!(", ${cost:.2}"))
        .unwrap_or_default();
    let turns = count(task.turns.unwrap_or(0) as usize, "turn");
    let mut text = format!(
        "{input} in, {written} cache write, {read} cache read, {output} out; {turns}{cost}"
    );
    if !task.rebuilds.is_empty() {
        text += &format!("; {}", crate::usage::rebuilds(&task.rebuilds));
    }
    match task.attribution {
        Attribution::Unknown if task.tokens == Some(0) => NO_TRANSCRIPT.into(),
        Attribution::Project => format!("{text} (every session in the project at the time)"),
        _ => text,
    }
}

pub fn task(task: &Task) -> String {
    let reason = task
        .reason
        .as_ref()
        .map(|reason| format!(" ({})", plain(reason)))
        .unwrap_or_default();
    let mut lines = vec![format!(
        "{}, trial {}: {}{reason}",
        bold(plain(&task.id)),
        task.trial,
        outcome(task)
    )];
    let more = [
        task.effort
            .as_ref()
            .map(|effort| format!("effort {effort}")),
        task.imported.then(|| "imported".into()),
    ];
    lines.push(field(
        "terms",
        &[terms(task), more.into_iter().flatten().collect()]
            .concat()
            .join(", "),
    ));
    lines.extend(task.seen.as_ref().map(|seen| field("seen", seen)));
    let counted = |count: Option<u64>| count.map_or("unknown".into(), |count| count.to_string());
    lines.push(field(
        "builds",
        &format!(
            "{} ({} failed)",
            counted(task.builds),
            counted(task.failed_builds)
        ),
    ));
    let failed_runs = task.failed_runs.map_or(
        if task.imported {
            "failures unknown"
        } else {
            "results withheld"
        }
        .into(),
        |failed| format!("{failed} failed"),
    );
    lines.push(field(
        "runs",
        &format!("{} ({failed_runs})", counted(task.runs)),
    ));
    if let Some(outside) = task.outside_builds.filter(|count| *count > 0) {
        let failed = match task.outside_failures {
            0 => String::new(),
            failed => format!("; {failed} counted above as failed"),
        };
        lines.push(field("also", &format!("{outside} outside Lab{failed}")));
    }
    if task.unseen {
        lines.push(field(
            "pass@1",
            "left out, since Lab saw no attempt, or not how one ended",
        ));
    }
    if !task.test_files.is_empty() {
        lines.push(field("tests changed", &task.test_files.join(", ")));
    }
    lines.push(field("interventions", &counted(task.intervention_count)));
    lines.push(field("look-ups", &counted(task.lookups)));
    if !task.tallies.is_empty() {
        let declared = task
            .tallies
            .iter()
            .any(|tally| tally.origin == Origin::Declared);
        lines.push(field(
            "causes",
            &(causes(task)
                + if declared {
                    "  (* declared, the rest automatic)"
                } else {
                    "  (automatic)"
                }),
        ));
    }
    lines.push(field("tokens", &tokens(task)));
    lines.push(field(
        "time",
        &format!(
            "{} min; {} without waiting for a person",
            minutes(task.minutes),
            minutes(task.active_minutes)
        ),
    ));
    if task.outcome.is_none() {
        lines.extend(limits(task.left, " and ").map(|limits| field("left", &limits)));
    }
    lines.extend(
        task.contaminated
            .as_ref()
            .map(|why| field("contaminated", why)),
    );

    let mut events: Vec<(f64, Vec<String>)> = task
        .attempts
        .iter()
        .map(|made| (made.minute, attempt(made)))
        .collect();
    let intervention = |made: &Intervention| {
        format!(
            "intervention {} ({}): {}",
            made.number,
            made.kind,
            plain(&made.reason)
        )
    };
    events.extend(
        task.interventions
            .iter()
            .map(|made| (made.minute, vec![intervention(made)])),
    );
    events.sort_by(|a, b| a.0.total_cmp(&b.0));
    lines.extend((!events.is_empty()).then(String::new));
    for (minute, event) in events {
        lines.push(format!(
            "{} {}",
            dim(format!("{minute:6.1} min")),
            event.join("\n           ")
        ));
    }
    lines.extend(
        task.corrections
            .iter()
            .map(|one| plain(&format!("corrected {}", correction(one)))),
    );
    for note in &task.notes {
        let image = note
            .image
            .as_ref()
            .map(|image| format!(" [{image}]"))
            .unwrap_or_default();
        let text: Vec<String> = note.text.lines().map(plain).collect();
        lines.push(format!(
            "{} {}{}",
            dim("note:"),
            text.join("\n      "),
            plain(&image)
        ));
    }
    lines.join("\n")
}

pub fn open_tasks(open: &[Task]) -> String {
    if open.is_empty() {
        return "No task is open here. `lab inicio ID -dificultad N` starts one, and `lab informe` lists them all.".into();
    }
    let row = |task: &Task| {
        vec![
            task.id.clone(),
            task.condition.to_string(),
            known(task.builds),
            known(task.runs),
            minutes(task.minutes),
        ]
    };
    table(
        &["Open task", "Condition", "Builds", "Runs", "Minutes"],
        &open.iter().map(row).collect::<Vec<_>>(),
    )
}

pub fn imported(done: &Imported) -> String {
    let [tasks, attempts, corrections, known] = [
        (done.tasks, "task"),
        (done.attempts, "attempt"),
        (done.corrections, "correction"),
        (done.known, "row"),
    ]
    .map(|(number, noun)| count(number as usize, noun));
    let skipped = done
        .skipped
        .iter()
        .map(|problem| format!("\n{} {}", yellow("left out:"), plain(problem)));
    format!("Imported {tasks}, {attempts} and {corrections}; {known} already known.")
        + &skipped.collect::<String>()
}

pub fn runners(runners: &[Runner]) -> String {
    if runners.is_empty() {
        return "No runner answers. Start the host with its add-in.".into();
    }
    let row = |runner: &Runner| {
        let state = runner
            .dialog
            .as_ref()
            .map_or(if runner.busy { "busy" } else { "idle" }.into(), |text| {
                format!("dialog: {text}")
            });
        vec![
            runner.name.clone(),
            runner.pid.to_string(),
            runner.host.clone(),
            state,
            runner.eco.clone().unwrap_or_default(),
        ]
    };
    let eco = if runners.iter().any(|runner| runner.eco.is_some()) {
        "Eco"
    } else {
        ""
    };
    table(
        &["Runner", "PID", "Host", "State", eco],
        &runners.iter().map(row).collect::<Vec<_>>(),
    )
}
