//! Which tests a run is for: the task's, a part of them, new names for a batch, or diagnostics.

use lab_base::redact::Redactor;
use lab_protocol::tasks::{Attempt, Ending, RunTask};
use lab_protocol::{Error, Result};
use lab_stacks::test_output::names;

use super::lookup::checked_text;
use super::trial::Trial;

#[derive(Default)]
pub struct Batch {
    /// Each must have a result.
    pub wanted: Vec<String>,
    /// The part of the task's tests that was asked for. Empty means all.
    pub part: Vec<String>,
    /// Those of `wanted` that are not the task's yet.
    new: Vec<String>,
    /// The task's id. If a runner has a test of that name, no other names can take its place.
    pub implied: Option<String>,
    is_diagnostic: bool,
    /// Nothing has said yet which tests decide the task.
    is_unnamed: bool,
}

impl Batch {
    pub fn of(trial: &Trial, call: &RunTask, redactor: &Redactor) -> Result<Self> {
        let checked = |tests: &[String]| {
            tests
                .iter()
                .map(|test| checked_text(test, "a test's name", redactor))
                .collect::<Result<Vec<_>>>()
        };
        let (asked, diagnostics, own) = (
            checked(&call.tests)?,
            checked(&call.diagnostics)?,
            trial.named_tests(),
        );
        let is_own = |test: &String| own.iter().any(|own| own.eq_ignore_ascii_case(test));
        let new: Vec<String> = asked.iter().filter(|test| !is_own(test)).cloned().collect();
        let is_fixed = !trial.terms.tests.is_empty() || trial.terms.bench.is_some();

        if trial.commands().runner.is_none() {
            if is_fixed && !asked.is_empty() || !diagnostics.is_empty() || call.instance.is_some() {
                return Err(Error::refused(format!("{} runs a command, which is fixed", trial.task))
                    .hint("a part of a batch, --diagnostico and --instancia are for a runner inside a host"));
            }
            let is_unnamed = own.is_empty() && !new.is_empty();
            return Ok(Self {
                wanted: [own, new.clone()].concat(),
                new,
                is_unnamed,
                ..Self::default()
            });
        }
        if !diagnostics.is_empty() {
            if !asked.is_empty() {
                return Err(Error::invalid(
                    "a run is of the task's tests or of diagnostics, not both",
                )
                .hint("give --pruebas in one run, and --diagnostico in another"));
            }
            return Ok(Self {
                wanted: diagnostics.clone(),
                part: diagnostics,
                is_diagnostic: true,
                ..Self::default()
            });
        }
        if is_fixed && let Some(other) = new.first() {
            return Err(Error::refused(format!(
                "{other} is not one of the tests that `lab inicio` named"
            ))
            .hint(format!(
                "choose among {}, or run it with --diagnostico, so that it counts for nothing",
                trial.tests().join(", ")
            )));
        }
        let implied =
            (trial.terms.tests.is_empty() && !is_own(&trial.task)).then(|| trial.task.clone());
        let wanted = if asked.is_empty() {
            trial.tests()
        } else {
            asked.clone()
        };
        Ok(Self {
            wanted,
            part: asked,
            new,
            implied,
            is_diagnostic: false,
            is_unnamed: own.is_empty() && !is_fixed,
        })
    }

    /// Notes on a run what it was for. A name that no test has does not join the task.
    pub fn mark(self, run: &mut Attempt) {
        let ran = || run.tests.iter().map(|test| &test.id).chain(&run.unfinished);
        let exists = |pattern: &String| ran().any(|test| names(pattern, test));
        let has_ended = matches!(run.ending, Ending::Passed | Ending::NoTests)
            || run.ending == Ending::Failed && run.tests.iter().any(|test| test.ok);
        let mut named: Vec<String> = self
            .new
            .into_iter()
            .filter(|test| !has_ended || exists(test))
            .collect();
        let implied = self
            .implied
            .filter(|id| exists(id) && !named.iter().any(|own| own.eq_ignore_ascii_case(id)));
        run.selected = self.part;
        if !run.selected.is_empty() {
            run.selected.extend(implied.clone());
        }
        named.extend(implied);
        run.named = named;
        run.uncounted = self.is_diagnostic
            || self.is_unnamed && run.ending == Ending::NoTests && run.tests.is_empty();
    }
}
