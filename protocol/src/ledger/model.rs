//! Events, and the conclusions that they add up to.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::SessionViews;

/// The kind of claim.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Kind {
    Goal,
    Hypothesis,
    Evidence,
    Decision,
    Alternative,
    Failure,
    Revision,
    Constraint,
    Tradeoff,
    Invariant,
    Validation,
}

/// How the claim stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Standing {
    Active,
    Confirmed,
    Refuted,
    Superseded,
}

/// A line of `events.jsonl`. Type and status are text, since an imported ledger may hold any.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    pub id: String,
    pub timestamp: String,
    pub family: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub because: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub supersedes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub related_files: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub related_symbols: Vec<String>,
    /// `PATH:FIRST-LAST`, as numbered when the event was recorded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cited_lines: Vec<String>,
    /// Where it was recorded: the branch, the commit that was checked out, and git's name for the user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
}

impl Event {
    /// It is a checkpoint, and no execution event.
    pub fn is_checkpoint(&self) -> bool {
        self.family == "semantic"
    }

    /// Its text was removed.
    pub fn is_redacted(&self) -> bool {
        self.summary == crate::REDACTED
    }

    /// Its type, if that is one of Lab's.
    pub fn known_kind(&self) -> Option<Kind> {
        serde_json::from_value(self.kind.as_str().into()).ok()
    }

    /// Its status, if that is one of Lab's.
    pub fn standing(&self) -> Option<Standing> {
        serde_json::from_value(self.status.as_deref()?.into()).ok()
    }

    /// It says what must hold.
    pub fn is_rule(&self) -> bool {
        matches!(self.known_kind(), Some(Kind::Constraint | Kind::Invariant))
    }

    /// It says what was tried and dropped.
    pub fn is_dead_end(&self) -> bool {
        match (self.known_kind(), self.standing()) {
            (Some(Kind::Alternative), Some(Standing::Active)) => false,
            (Some(Kind::Failure), standing) => {
                !matches!(standing, Some(Standing::Refuted | Standing::Superseded))
            }
            (Some(Kind::Alternative), standing) => standing != Some(Standing::Superseded),
            (kind, standing) => {
                kind == Some(Kind::Hypothesis) && standing == Some(Standing::Refuted)
            }
        }
    }

    /// Who recorded it and where, as far as is known: `by Ana on main at 1a2b3c4`.
    pub fn provenance(&self) -> Option<String> {
        let parts = [
            self.author.as_ref().map(|author| format!("by {author}")),
            self.branch.as_ref().map(|branch| format!("on {branch}")),
            self.commit.as_ref().map(|commit| format!("at {commit:.7}")),
        ];
        Some(parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
            .filter(|text| !text.is_empty())
    }

    /// Its own status says that it is not current.
    pub fn is_withdrawn(&self) -> bool {
        matches!(
            self.standing(),
            Some(Standing::Refuted | Standing::Superseded)
        )
    }
}

/// The form of an id that Lab prints, and takes back: `sem-` and the first group of its UUID.
pub fn short_id(id: &str) -> &str {
    let is_usual = id.len() == 40 && id.starts_with("sem-") && id.as_bytes()[12] == b'-';
    if is_usual { &id[..12] } else { id }
}

/// A checkpoint, with all that later events and the code say about it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Conclusion {
    #[serde(flatten)]
    pub event: Event,
    pub session: String,
    pub section: Section,
    /// It is current, and lines that it cites have changed or are gone.
    pub stale: bool,
    /// It is not stale, and Lab could not check all that it cites.
    #[serde(default)]
    pub unchecked: bool,
    /// This checkout has its file under `.lab/checkpoints`.
    #[serde(default)]
    pub shared: bool,
    /// The oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub confirmations: Vec<Confirmation>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub anchors: Vec<Anchor>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub superseded_by: Vec<String>,
    /// Other current checkpoints that supersede the same one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts_with: Vec<String>,
    /// Every validation has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub support: Option<Support>,
    /// The recorded builds and runs among its evidence.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<CitedAttempt>,
}

impl Conclusion {
    /// It counts in this checkout, and is neither superseded nor refuted.
    pub fn is_current(&self) -> bool {
        !matches!(self.section, Section::History | Section::Elsewhere)
    }

    /// Words that qualify the claim, such as `refuted`, `open` or `claimed`.
    pub fn labels(&self) -> Vec<String> {
        let status = match self.event.status.as_deref() {
            _ if self.section == Section::Open => Some("open"),
            _ if self.event.standing() == Some(Standing::Active) => None,
            status => status,
        };
        let support = self.support.map(|support| match support {
            Support::Claimed => "claimed",
            Support::Observed if self.attempts.iter().all(|attempt| attempt.ok) => "observed",
            Support::Observed => "observed to fail",
        });
        let elsewhere = (self.section == Section::Elsewhere).then(|| match &self.event.branch {
            Some(branch) => format!("from branch {branch}"),
            None => "from other work".into(),
        });
        let was_changed = self
            .confirmations
            .iter()
            .any(|made| !made.change.is_empty());
        let marks = [
            (self.unchecked, "unchecked"),
            (was_changed, "confirmed after a change"),
        ];
        let marks = marks
            .into_iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, mark)| mark);
        status
            .into_iter()
            .chain(support)
            .chain(marks)
            .map(String::from)
            .chain(elsewhere)
            .collect()
    }
}

/// Someone's word that a checkpoint holds for code that has changed.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Confirmation {
    pub id: String,
    pub timestamp: String,
    pub author: Option<String>,
    pub because: Option<String>,
    /// What had changed: lines that begin with `-` or `+`.
    pub change: Vec<String>,
}

impl Display for Confirmation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.author
            .iter()
            .try_for_each(|author| write!(f, "by {author} "))?;
        write!(
            f,
            "on {:.10}: {}",
            self.timestamp,
            self.because.as_deref().unwrap_or("no reason was given")
        )
    }
}

/// What a validation rests on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Support {
    /// It cites a build or a run that Lab recorded.
    Observed,
    Claimed,
}

/// A recorded build or run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CitedAttempt {
    pub label: String,
    pub ok: bool,
}

impl Display for CitedAttempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}",
            self.label,
            if self.ok { "passed" } else { "FAILED" }
        )
    }
}

/// Where a conclusion stands in the mental model. Each stands in one place.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Section {
    Goal,
    #[default]
    Implementation,
    Decisions,
    Constraints,
    Open,
    Validation,
    DeadEnds,
    History,
    /// Its work is not in this checkout.
    Elsewhere,
}

impl Section {
    /// Each section with its heading, in the order of a page.
    pub const TITLES: [(Self, &str); 9] = [
        (Self::Goal, "Goal"),
        (Self::Implementation, "Current Implementation"),
        (Self::Decisions, "Important Decisions"),
        (Self::Constraints, "Constraints and Invariants"),
        (Self::Open, "Open Hypotheses and Alternatives"),
        (Self::Validation, "Validation"),
        (Self::DeadEnds, "Failed Paths and Rejected Alternatives"),
        (Self::History, "History (Superseded or Refuted)"),
        (Self::Elsewhere, "From Other Branches"),
    ];
}

/// Lines of a file, counted from 1, both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Lines {
    pub first: usize,
    pub last: usize,
}

/// A file, from the top of the checkout and with `/` between folders, and perhaps lines of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Location {
    pub path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lines: Option<Lines>,
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lines {
            None => f.write_str(&self.path),
            Some(Lines { first, last }) if first == last => write!(f, "{}:{first}", self.path),
            Some(Lines { first, last }) => write!(f, "{}:{first}-{last}", self.path),
        }
    }
}

/// Code that a checkpoint cites, at the place where it is now.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Anchor {
    #[serde(flatten)]
    pub place: Location,
    pub state: AnchorState,
    /// The place that was cited, if it is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub was: Option<String>,
    /// What changed: lines that begin with `-` or `+`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub change: Vec<String>,
}

/// What has become of cited code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AnchorState {
    Intact,
    Changed,
    /// The lines, or their file, were deleted. The place is where they stood.
    Removed,
    /// The file was only named, and Lab has never seen it.
    Missing,
    /// Lab never saw the lines, or the time to look for them in other files ran out.
    Unchecked,
}

impl AnchorState {
    /// Whether it makes a checkpoint stale.
    pub fn is_stale(self) -> bool {
        matches!(self, Self::Changed | Self::Removed)
    }
}

impl Display for Anchor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = match self.state {
            AnchorState::Intact => "",
            AnchorState::Changed => " changed",
            AnchorState::Removed => " removed",
            AnchorState::Missing => " (missing)",
            AnchorState::Unchecked => " (not checked)",
        };
        write!(f, "{}{state}", self.place)?;
        self.was
            .iter()
            .try_for_each(|was| write!(f, " (was {was})"))
    }
}

/// All that is believed about a project.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Model {
    /// In the order of recording.
    pub current: Vec<Conclusion>,
    /// Every semantic event that is not current in this checkout.
    pub history: Vec<Conclusion>,
    pub conflicts: Vec<Conflict>,
    /// Shared files that cannot be read, each with the cause.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub damaged: Vec<String>,
    /// The files of the caller's session, or else of the latest.
    pub views: Option<SessionViews>,
    /// For a project with no checkpoint: another that has some, and may be the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub likely_match: Option<std::path::PathBuf>,
}

/// Current checkpoints that each claim to replace the same one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Conflict {
    pub superseded: String,
    pub by: Vec<String>,
}
