//! Why a test failed: by the project's rules, then Revit's, then the numbers in a failed assertion.

use lab_base::pattern;
use lab_protocol::tasks::{FailureCause, Origin, Problem};

use crate::compilers::blame;
use crate::dotnet::revit;

const FOOT: f64 = 0.3048;

/// Gives a cause to the exceptions that it matches.
#[derive(Debug, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CauseRule {
    /// The full name of the type or of one of its bases, or the end of that name.
    pub exception: Option<String>,
    /// Text that the message holds, in any letter case.
    pub message: Option<String>,
    pub cause: FailureCause,
}

/// What a test that failed said.
#[derive(Debug, Default, Clone)]
pub struct Failure {
    pub test: Option<String>,
    /// The exception's type and then its bases. Empty for a failed assertion.
    pub types: Vec<String>,
    pub message: String,
    /// The frames, where a cause may rest on them. They are never stored.
    pub trace: String,
}

/// The failure with its cause.
pub fn of_failure(failure: Failure, rules: &[CauseRule]) -> Problem {
    of_failure_with(failure, rules, |_| None)
}

/// The same, where `of_language` may know better than Lab's general rules.
pub(crate) fn of_failure_with(
    failure: Failure,
    rules: &[CauseRule],
    of_language: impl Fn(&Failure) -> Option<(FailureCause, String)>,
) -> Problem {
    let (fault, note) = cause(&failure, rules, of_language);
    let exception = failure.types.into_iter().next();
    Problem {
        code: exception.clone().unwrap_or_default(),
        exception,
        message: failure.message,
        ..blame(fault, failure.test.as_deref(), note)
    }
}

/// Whether Lab could not tell an invented name from a slip of the project's own, or had no cause at all.
pub fn may_hide_invention(problem: &Problem) -> bool {
    let absent =
        pattern!("is not a (?:function|constructor)|does not provide an export|undefined method");
    problem.fault.is_none()
        || problem.origin == Some(Origin::Automatic) && absent.is_match(&problem.message)
}

fn cause(
    failure: &Failure,
    rules: &[CauseRule],
    of_language: impl Fn(&Failure) -> Option<(FailureCause, String)>,
) -> (FailureCause, String) {
    let message = failure.message.to_lowercase();
    let is_a = |end: &str| {
        let end = end.to_lowercase();
        failure
            .types
            .iter()
            .map(|own| own.to_lowercase())
            .any(|own| own == end || own.ends_with(&format!(".{end}")))
    };
    let fits = |rule: &&CauseRule| {
        rule.exception.as_deref().is_none_or(is_a)
            && rule
                .message
                .as_ref()
                .is_none_or(|text| message.contains(&text.to_lowercase()))
    };
    if let Some(rule) = rules.iter().find(fits) {
        return (rule.cause, "by a rule in lab.toml".into());
    }
    if let Some(cause) = of_language(failure) {
        return cause;
    }
    let says = |words: &str| regex::Regex::new(words).is_ok_and(|words| words.is_match(&message));
    if let Some((.., fault)) = revit::RULES
        .iter()
        .find(|(end, words, _)| is_a(end) && says(words))
    {
        return (*fault, String::new());
    }
    let loading = [
        "FileLoadException",
        "BadImageFormatException",
        "TypeLoadException",
        "ReflectionTypeLoadException",
        "MissingMethodException",
        "DllNotFoundException",
    ];
    let missing_assembly = is_a("FileNotFoundException") && message.contains("publickeytoken");
    if loading.into_iter().any(is_a)
        || missing_assembly
        || pattern!(NOT_DEPLOYED).is_match(&failure.message)
    {
        return (FailureCause::D1, "an assembly did not load".into());
    }
    let compares = failure.types.is_empty() || pattern!(r"expected|esperad").is_match(&message);
    match unit_factor(&failure.message).filter(|_| compares) {
        Some(units) => (FailureCause::C2, format!("the values differ as {units} do")),
        None if failure.types.is_empty() => (FailureCause::E1, String::new()),
        None if failure.types[0].starts_with(revit::NAMESPACE) => (
            FailureCause::B1,
            "no rule fits this exception of Revit's; `lab corregir` can declare C4 or C5".into(),
        ),
        None => (FailureCause::B1, String::new()),
    }
}

/// How .NET says that a program's process lacks what it needs to start.
pub(crate) const NOT_DEPLOYED: &str = r"An assembly specified in the application dependencies manifest.*was not found|You must install or update \.NET";

/// The units, if two numbers of `message` differ by the factor between them.
fn unit_factor(message: &str) -> Option<&'static str> {
    // A tolerance or a line number is not one of the compared values.
    let message =
        pattern!(r"(?i)(?:±|\+/-|toleranc\w+|within|\blin(?:e|ea)\b|\.\w+:)[\s:=]*[\d.,:e-]+")
            .replace_all(message, " ");
    let numbers = pattern!(r"(?:^|[^\w.-]|\s-)(\d+(?:[.,](\d+))?(?:[eE][+-]?\d+)?)")
        .captures_iter(&message)
        .take(8)
        .filter_map(|found| {
            let value: f64 = found[1]
                .replace(',', ".")
                .parse()
                .ok()
                .filter(|value| *value > 0.0)?;
            // A value that was printed with few decimals is known only to half of the last one.
            let rounding = found.get(2).map_or(0.0, |decimals| {
                0.5 / 10_f64.powi(decimals.len() as i32) / value
            });
            Some((value, rounding.min(0.006)))
        });
    let numbers: Vec<(f64, f64)> = numbers.collect();
    let factors = [
        (FOOT, "metres and feet"),
        (FOOT.powi(2), "square metres and square feet"),
        (FOOT.powi(3), "cubic metres and cubic feet"),
        (FOOT * 1000.0, "millimetres and feet"),
    ];
    let differ_by = |factor: f64| {
        numbers.iter().any(|(a, loose)| {
            numbers
                .iter()
                .any(|(b, looser)| (a / b / factor - 1.0).abs() <= loose.max(*looser).max(0.0005))
        })
    };
    factors
        .into_iter()
        .find(|(factor, _)| differ_by(*factor))
        .map(|(_, units)| units)
}
