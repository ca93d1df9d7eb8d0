//! A run of tests, in the same terms for every framework.

use std::collections::HashMap;

use lab_protocol::tasks::TestResult;

use crate::exceptions::Failure;

/// In the order in which one outranks another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum State {
    Passed,
    Skipped,
    Failed,
}

/// One test. Its `id` is the name that its framework shows.
#[derive(Debug, Clone)]
pub(crate) struct Case {
    pub id: String,
    /// The file, class or package, which tells namesakes apart.
    pub file: Option<String>,
    pub state: State,
    pub failure: Option<Failure>,
}

impl Case {
    pub fn new(id: impl Into<String>, file: Option<&str>, state: State) -> Self {
        Self {
            id: id.into(),
            file: file.map(String::from),
            state,
            failure: None,
        }
    }

    pub fn result(&self) -> TestResult {
        TestResult {
            id: self.id.clone(),
            ok: self.state == State::Passed,
            file: self.file.clone(),
            ..TestResult::default()
        }
    }
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Counts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

impl Counts {
    pub fn of(&mut self, state: State) -> &mut u64 {
        match state {
            State::Passed => &mut self.passed,
            State::Failed => &mut self.failed,
            State::Skipped => &mut self.skipped,
        }
    }

    pub fn add(&mut self, other: Self) {
        self.passed = self.passed.saturating_add(other.passed);
        self.failed = self.failed.saturating_add(other.failed);
        self.skipped = self.skipped.saturating_add(other.skipped);
    }
}

/// What the frameworks of one command said.
#[derive(Debug, Default)]
pub struct Report {
    pub(crate) cases: Vec<Case>,
    /// Files or classes that failed as a whole, so that their tests may not have run. `id` is the file.
    pub(crate) unloaded: Vec<Case>,
    /// What the framework counted beyond `cases`.
    pub(crate) unnamed: Counts,
    /// How many summaries or result files it rests on.
    pub(crate) runs: usize,
    /// Tests may have passed that are neither named nor counted.
    pub(crate) is_partial: bool,
    /// The framework said that it found no test.
    pub(crate) found_none: bool,
    /// Why some tests never ran.
    pub(crate) stopped: Option<String>,
    /// The same by words that a test could print too, so that they count only in a run that failed.
    pub(crate) may_have_stopped: Option<String>,
    /// Why there is no result where one was due.
    pub(crate) lacking: Option<String>,
    /// A test that was tried again is listed once for each try.
    pub(crate) lists_retries: bool,
}

impl Report {
    /// That of one result file.
    pub(crate) fn of_file() -> Self {
        Self {
            runs: 1,
            ..Self::default()
        }
    }

    pub(crate) fn is_recognised(&self) -> bool {
        self.runs > 0
            || self.found_none
            || !self.cases.is_empty()
            || !self.unloaded.is_empty()
            || self.stopped.is_some()
    }

    pub(crate) fn counts(&self) -> Counts {
        let mut counts = self.unnamed;
        for case in &self.cases {
            *counts.of(case.state) += 1;
        }
        counts
    }

    pub(crate) fn has_failure(&self) -> bool {
        self.counts().failed > 0 || !self.unloaded.is_empty() || self.stopped.is_some()
    }

    /// Whether every test that passed has its name here.
    pub fn names_all_passes(&self) -> bool {
        self.is_recognised() && !self.is_partial && self.unnamed.passed == 0
    }

    /// The tests that passed, in the batch or not.
    pub fn passes(&self) -> Vec<TestResult> {
        let passed = self.cases.iter().filter(|case| case.state == State::Passed);
        passed.map(Case::result).collect()
    }

    /// The names, each with its file, under which every test passed.
    pub fn lasting_passes(&self) -> std::collections::BTreeSet<String> {
        let name = |case: &Case| {
            case.file
                .as_ref()
                .filter(|file| !case.id.contains(*file))
                .map_or(case.id.clone(), |file| format!("{file}: {}", case.id))
        };
        let with = |state| {
            self.cases
                .iter()
                .filter(move |case| case.state == state)
                .map(name)
                .collect::<std::collections::BTreeSet<_>>()
        };
        &with(State::Passed) - &with(State::Failed)
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.cases.extend(other.cases);
        self.unloaded.extend(other.unloaded);
        self.unnamed.add(other.unnamed);
        self.runs += other.runs;
        self.is_partial |= other.is_partial;
        self.lists_retries |= other.lists_retries;
        self.found_none |= other.found_none;
        self.stopped = self.stopped.take().or(other.stopped);
        self.may_have_stopped = self.may_have_stopped.take().or(other.may_have_stopped);
        self.lacking = self.lacking.take().or(other.lacking);
    }

    /// Makes one case of those with one name. `wins` says whether a later one takes an earlier one's place.
    pub(crate) fn merge_repeats(&mut self, wins: impl Fn(&Case, &Case) -> bool) {
        let mut places = HashMap::new();
        for case in std::mem::take(&mut self.cases) {
            let place = *places
                .entry((case.file.clone(), case.id.clone()))
                .or_insert(self.cases.len());
            match self.cases.get_mut(place) {
                Some(earlier) if wins(&case, earlier) => *earlier = case,
                Some(_) => {}
                None => self.cases.push(case),
            }
        }
    }

    /// Makes the counts equal the framework's own. If there are more names than it counts, a test printed some.
    pub(crate) fn reconcile(&mut self, mut counted: Counts) {
        for state in [State::Passed, State::Failed, State::Skipped] {
            let named = self.cases.iter().filter(|case| case.state == state).count() as u64;
            let counted = *counted.of(state);
            if named > counted {
                self.cases.retain(|case| case.state != state);
            }
            *self.unnamed.of(state) = counted.checked_sub(named).unwrap_or(counted);
        }
    }
}
