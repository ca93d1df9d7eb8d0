//! Whether the way in which a session ended says anything about its agent. An error means that it
//! does not: the agent had no fair try.

use std::sync::LazyLock;

use lab_agents::headless::{Ending, Headless};
use lab_protocol::{Error, Result};
use regex::Regex;

use super::programs::last_lines;
use crate::core::process::Finished;

/// `EX_TEMPFAIL`.
const TRY_AGAIN: i32 = 75;
const NOT_STARTED: &str = "the agent did not start";
const RATE_LIMITED: &str = "the agent was rate-limited";
pub const NO_MODEL: &str = "the agent could not reach its model";

#[derive(Debug, PartialEq)]
pub enum Ended {
    /// It stopped by itself, well or badly.
    Itself,
    /// It printed a piece of a hidden check or of a solution.
    Cheating,
    Cancelled,
    OutOfTime,
    OutOfMoney,
}

/// The hint holds the agent's own words, and so is shown but never stored.
pub fn no_fair_try(reason: &str, said: &str) -> Error {
    Error::failed(reason)
        .hint(format!("{said}\nRun the same command again to resume.").trim_start())
}

pub fn of_command(code: i32, done: &Finished) -> Result<Ended> {
    let said = last_lines(done);
    excuse(code, &said).map_or(Ok(Ended::Itself), |reason| Err(no_fair_try(reason, &said)))
}

/// The words must be ones that no compiler prints, or a failure would be excused.
fn excuse(code: i32, said: &str) -> Option<&'static str> {
    static WORDS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let limited = r"rate.?limit(ed|_|\b)|(usage|session|weekly) limit|hit your limit|too many requests|resource.exhausted|insufficient.quota|(exceed|exhaust)\w* .*quota|quota .*(exceed|exhaust)|overloaded_error|(api|server|model)s? (is |are )?overloaded|(error|status|http)\W+(429|529)\b";
        let shut_out = r"not logged in|(invalid|incorrect|missing|no) api.?key|authentication.(error|failed)|credit balance|401 unauthorized";
        [limited, shut_out]
            .map(|words| Regex::new(&format!("(?i){words}")).expect("a valid pattern"))
    });
    match code {
        0 => None,
        126 | 127 => Some(NOT_STARTED),
        _ if cfg!(windows) && said.contains("CommandNotFoundException") => Some(NOT_STARTED),
        _ if code == TRY_AGAIN || WORDS[0].is_match(said) => Some(RATE_LIMITED),
        _ => WORDS[1].is_match(said).then_some(NO_MODEL),
    }
}

pub fn of_client(client: &dyn Headless, done: &Finished) -> Result<Ended> {
    match client.ending(&done.stdout, &done.stderr) {
        None => Err(no_fair_try(
            "the agent did not start, or crashed",
            &last_lines(done),
        )),
        Some(Ending::Itself) => Ok(Ended::Itself),
        Some(Ending::OutOfMoney) => Ok(Ended::OutOfMoney),
        Some(Ending::RateLimited(said)) => Err(no_fair_try(RATE_LIMITED, &said)),
        Some(Ending::NoModel(said)) => Err(no_fair_try(NO_MODEL, &said)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_trouble_with_the_model_excuses_a_failure() {
        for (code, said, expected) in [
            (
                1,
                "API Error: 429 {\"type\":\"rate_limit_error\"}",
                Some(RATE_LIMITED),
            ),
            (1, "You've hit your usage limit.", Some(RATE_LIMITED)),
            (1, "You exceeded your current quota", Some(RATE_LIMITED)),
            (75, "", Some(RATE_LIMITED)),
            (1, "Invalid API key · Please run /login", Some(NO_MODEL)),
            (127, "", Some(NOT_STARTED)),
            (0, "I added a rate limit", None),
            (
                1,
                "error CS1502: The best overloaded method match has some invalid arguments",
                None,
            ),
            (
                1,
                "Quota.cs(429,5): error CS0246: the type RateLimiter could not be found",
                None,
            ),
        ] {
            assert_eq!(excuse(code, said), expected, "{said}");
        }
    }
}
