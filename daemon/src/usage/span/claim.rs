//! Which responses a span lays claim to, and who wins when two do. Nothing here does I/O.

use std::path::Path;

use lab_agents::activity::StepKind;
use lab_agents::transcripts::facts::Millis;

use crate::usage::rows::{Stored, Workplace};

/// A task command, matched to the response that made it if that has been read.
#[derive(Debug, Clone)]
pub struct Anchor {
    pub kind: StepKind,
    /// When the command ran.
    pub ran: Millis,
    pub session: Option<String>,
    /// The key and the time of the calling response.
    pub response: Option<(i64, Millis)>,
}

impl Anchor {
    fn at(&self) -> Millis {
        self.response.map_or(self.ran, |(_, at)| at)
    }
}

#[derive(Debug, Clone)]
pub struct Claim {
    pub span: i64,
    pub worktree: String,
    /// The roots of its callers.
    pub roots: Vec<i64>,
    pub open: Anchor,
    pub work: Vec<Anchor>,
    pub close: Option<Anchor>,
}

impl Claim {
    fn anchors(&self) -> impl Iterator<Item = &Anchor> {
        std::iter::once(&self.open)
            .chain(&self.work)
            .chain(&self.close)
    }

    pub fn sessions(&self) -> impl Iterator<Item = &str> {
        self.anchors()
            .filter_map(|anchor| anchor.session.as_deref())
    }

    pub fn start(&self) -> Millis {
        self.open.at()
    }

    /// Inclusive. A subagent that the closing response started may answer until the command runs.
    pub fn end(&self) -> Millis {
        self.close
            .as_ref()
            .map_or(Millis::MAX, |close| close.at().max(close.ran))
    }

    pub fn covers(&self, response: &Stored, place: &Workplace) -> bool {
        let mut sessions = self.sessions().peekable();
        let by_place = sessions.peek().is_none();
        (self.start()..=self.end()).contains(&response.at)
            && self.roots.contains(&response.root)
            && if by_place {
                self.holds(place)
            } else {
                sessions.any(|session| session == place.session)
            }
    }

    /// A checkout inside this one is another's work. In a plain folder, everything below is the project.
    fn holds(&self, place: &Workplace) -> bool {
        place.worktree == self.worktree
            || Path::new(&place.worktree).starts_with(&self.worktree)
                && place.project == place.worktree
    }

    fn closed_before(&self, other: &Self) -> bool {
        self.close
            .as_ref()
            .is_some_and(|close| (close.ran, self.span) < (other.open.ran, other.span))
    }

    /// The task that the response closed; else the one that its session last named.
    fn strength(&self, response: &Stored, place: &Workplace) -> impl Ord {
        let closed_it = self
            .close
            .as_ref()
            .is_some_and(|close| close.response.is_some_and(|(_, at)| at == response.at));
        let own = self.anchors().filter(|anchor| {
            anchor
                .session
                .as_ref()
                .is_none_or(|own| *own == place.session)
        });
        let last_named = own
            .filter(|anchor| anchor.at() <= response.at)
            .map(|anchor| (anchor.at(), anchor.ran))
            .max();
        (
            closed_it,
            self.sessions().next().is_some(),
            last_named,
            self.span,
        )
    }
}

/// The one span that a response belongs to. A task that ended before another began keeps the response
/// that did both, so a closed task need not be weighed against any later one.
pub fn owner(claims: &[Claim], response: &Stored, place: &Workplace) -> Option<i64> {
    let covering: Vec<&Claim> = claims
        .iter()
        .filter(|claim| claim.covers(response, place))
        .collect();
    let first_in_line = covering
        .iter()
        .filter(|claim| !covering.iter().any(|other| other.closed_before(claim)));
    first_in_line
        .max_by_key(|claim| claim.strength(response, place))
        .map(|claim| claim.span)
}
