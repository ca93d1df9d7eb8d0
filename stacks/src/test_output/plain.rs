//! Formats that belong to no stack, and that any script may print.

use lab_base::pattern;

use super::lines::Lines;
use super::{Report, State, TestFormat};

pub const TAP: TestFormat = TestFormat {
    name: "TAP",
    lines: Lines {
        cases: &[
            r"^ *(?:(?<ok>ok)|not ok) [0-9]+ (?:- )?(?<id>[^#\n]+?) *(?:# *(?:(?<skip>(?i:skip|todo))|time=).*)?$",
        ],
        none: r"^1\.\.0(?: |$)",
        headings: "not ok |ok [0-9]",
        ..Lines::BLANK
    },
    refine: check_plan,
    ..TestFormat::BLANK
};

/// `PASS name`, `FAIL name` and `SKIP name`.
pub const WORDS: TestFormat = TestFormat {
    name: "`PASS name`, `FAIL name`",
    lines: Lines {
        // A number alone is a count, as in `FAIL: 0`.
        cases: &[
            r"^(?:(?<ok>PASS)|(?<skip>SKIP)|FAIL):? (?<id>[^\s(0-9]\S*?|[0-9]+[^\s0-9,/]\S*?):?(?: .*)?$",
        ],
        headings: "FAIL|PASS",
        ..Lines::BLANK
    },
    refine: |_, report| {
        report.merge_repeats(|later, earlier| later.state > earlier.state);
        // A script may name only what failed.
        report.is_partial = report.cases.iter().all(|case| case.state != State::Passed);
    },
    ..TestFormat::BLANK
};

/// The plan is TAP's summary. Node's has a fuller one, and is a format of its own.
fn check_plan(output: &str, report: &mut Report) {
    if pattern!(r"(?m)^# pass [0-9]+\n# fail [0-9]+\n# cancelled").is_match(output) {
        *report = Report::default();
        return;
    }
    let plans = pattern!(r"(?m)^1\.\.([0-9]+)$").captures_iter(output);
    let planned: Vec<u32> = plans.filter_map(|plan| plan[1].parse().ok()).collect();
    let results = || pattern!(r"(?m)^(not )?ok(?: .*)?$").captures_iter(output);
    if planned.is_empty() && report.cases.is_empty() {
        return;
    }
    report.runs = planned.len();
    for nameless in
        results().filter(|line| pattern!("^(?:not )?ok(?: [0-9]+)? *$").is_match(&line[0]))
    {
        *report.unnamed.of(if nameless.get(1).is_some() {
            State::Failed
        } else {
            State::Passed
        }) += 1;
    }
    let (planned, reported) = (
        planned.iter().map(|plan| *plan as usize).sum::<usize>(),
        results().count(),
    );
    if let Some(bail) = pattern!("(?m)^Bail out!.*").find(output) {
        report.stopped = Some(bail.as_str().into());
    } else if planned > reported {
        report.stopped = Some(format!(
            "{planned} tests were planned, and {reported} reported"
        ));
    }
}
