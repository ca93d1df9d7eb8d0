//! `lab audit`: the rules that a harness's own files must keep. It reads files and runs nothing.

mod list;
mod notes;
mod scripts;
pub mod violations;

use std::path::Path;

use lab_agents::model::Client;
use lab_base::file::{Unreadable, read};
use lab_protocol::selftest::Finding;

use crate::contract::Contract;
use crate::features::{EVIDENCE, FeatureList};
use crate::layout::Layout;

/// A rule that a harness's own files must keep.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AuditRule {
    Placeholder,
    DoneWithoutEvidence,
    DependencyCycle,
    DanglingDependency,
    DoubleActive,
    GhostId,
    MissingCommand,
    MissingHooks,
    DuplicateId,
    Unreadable,
}

impl AuditRule {
    /// Its name in a finding.
    pub const fn id(self) -> &'static str {
        match self {
            Self::Placeholder => "placeholder",
            Self::DoneWithoutEvidence => "done-without-evidence",
            Self::DependencyCycle => "dependency-cycle",
            Self::DanglingDependency => "dangling-dependency",
            Self::DoubleActive => "double-active",
            Self::GhostId => "ghost-id",
            Self::MissingCommand => "missing-command",
            Self::MissingHooks => "missing-hooks",
            Self::DuplicateId => "duplicate-id",
            Self::Unreadable => "unreadable",
        }
    }

    fn fix(self) -> &'static str {
        match self {
            Self::Placeholder => "Replace it with the real text.",
            Self::DoneWithoutEvidence => {
                "Run the check and record its result in `evidence`, or set the feature back to not done."
            }
            Self::DependencyCycle => "Remove one dependency of the cycle.",
            Self::DanglingDependency => "Correct the id, or add that feature.",
            Self::DoubleActive => "Finish one feature, or set it back, so that only one is active.",
            Self::GhostId => "Correct the id, or add that feature to the list.",
            Self::MissingCommand => "Add the script to package.json, or correct its name.",
            Self::MissingHooks => "Run `lab repair`, or restore the settings file.",
            Self::DuplicateId => "Give each feature its own id.",
            Self::Unreadable => "Correct the file: no rule can be checked on it until then.",
        }
    }

    fn at(self, file: &str, line: usize, message: String) -> Finding {
        Finding {
            rule: self.id().into(),
            file: file.into(),
            line,
            message,
            fix: self.fix().into(),
        }
    }
}

fn unreadable(problem: &Unreadable) -> Finding {
    AuditRule::Unreadable.at(&problem.file, problem.line, problem.message.clone())
}

/// A harness, as far as it could be read.
pub struct Harness {
    pub layout: Layout,
    pub list: Option<FeatureList>,
    pub contract: Option<Contract>,
    /// The prose and script files, each with its text.
    texts: Vec<(String, String)>,
    problems: Vec<Unreadable>,
}

impl Harness {
    /// Reads the harness at `root`. What cannot be read becomes a finding.
    pub fn read(root: &Path) -> Self {
        fn kept<T>(result: Result<T, Unreadable>, problems: &mut Vec<Unreadable>) -> Option<T> {
            result.map_err(|problem| problems.push(problem)).ok()
        }
        let layout = Layout::find(root);
        let mut problems = layout.problems.clone();
        let list = layout
            .features
            .as_ref()
            .and_then(|file| kept(FeatureList::read(root, file), &mut problems));
        let contract = layout
            .contract
            .as_ref()
            .and_then(|file| kept(Contract::read(root, file), &mut problems));
        let others = [
            &layout.contract,
            &layout.progress,
            &layout.handoff,
            &layout.gate,
            &layout.powershell_gate,
        ];
        let files = layout
            .instructions
            .iter()
            .chain(others.into_iter().flatten());
        let texts = files
            .filter_map(|file| Some((file.clone(), kept(read(root, file), &mut problems)?)))
            .collect();
        problems.dedup();
        Self {
            layout,
            list,
            contract,
            texts,
            problems,
        }
    }

    /// The readable ones among `files`, each with its text.
    pub fn texts<'a>(
        &'a self,
        files: impl IntoIterator<Item = &'a String>,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        let text = |file: &String| self.texts.iter().find(|(name, _)| name == file);
        files
            .into_iter()
            .filter_map(text)
            .map(|(file, text)| (file.as_str(), text.as_str()))
    }

    /// Whether done needs evidence here: a feature has the field, there is a contract, or the rules ask for it.
    pub fn wants_evidence(&self) -> bool {
        let Some(list) = &self.list else { return false };
        let rules = list.document["rules"].to_string();
        let mut prose = self
            .texts(&self.layout.instructions)
            .map(|(_, text)| text)
            .chain([rules.as_str()]);
        let asks = |text: &str| {
            text.to_lowercase().lines().any(|line| {
                line.contains("evidenc")
                    && ["done", "feature", "complet"]
                        .iter()
                        .any(|word| line.contains(word))
            })
        };
        list.spelling(EVIDENCE).is_some() || self.layout.contract.is_some() || prose.any(asks)
    }

    /// The findings that keep an agent from stopping: done without evidence, or a list that cannot show it.
    pub fn unproven(&self) -> Vec<Finding> {
        let hiding = self
            .problems
            .iter()
            .filter(|problem| self.list.is_none() && problem.file.ends_with(".json"));
        hiding
            .map(unreadable)
            .chain(list::without_evidence(self))
            .collect()
    }

    /// Every broken rule.
    pub fn audit(&self) -> Vec<Finding> {
        let mut findings: Vec<Finding> = self.problems.iter().map(unreadable).collect();
        if self.layout.is_audited() {
            findings.extend(notes::placeholders(self));
            findings.extend(list::without_evidence(self));
            findings.extend(self.list.iter().flat_map(list::structure));
            findings.extend(notes::ghosts(self));
            findings.extend(scripts::missing(self));
            findings.extend(self.missing_hooks());
        }
        findings
    }

    /// Every file that the audit reads.
    pub fn files(&self) -> Vec<String> {
        let own = self
            .list
            .iter()
            .flat_map(|list| &list.features)
            .map(|feature| feature.file.clone());
        let mut files: Vec<String> = self
            .layout
            .files()
            .into_iter()
            .chain(own)
            .chain(lab_stacks::node::scripts::nested_packages(
                &self.layout.root,
            ))
            .collect();
        files.sort();
        files.dedup();
        files
    }

    fn missing_hooks(&self) -> Option<Finding> {
        let contract = self.layout.contract.as_ref()?;
        let enforces = |client: Client| {
            let settings = client.project_settings(&self.layout.root);
            settings.active_hooks().next().is_some() || settings.active_rules().next().is_some()
        };
        let client = Client::usual();
        if enforces(client)
            || Client::all().any(|other| other.is_configured(&self.layout.root) && enforces(other))
        {
            return None;
        }
        let (settings, shared) = (
            client.project_settings(&self.layout.root),
            client.files.settings[0],
        );
        let cause = match settings
            .files
            .iter()
            .find_map(|file| Some((file, file.dropped.as_ref()?)))
        {
            Some((file, (line, cause))) => {
                return Some(AuditRule::MissingHooks.at(
                    &file.shown,
                    *line,
                    format!("{} ignores this whole file: {cause}", client.agent.title),
                ));
            }
            None if self.layout.root.join(shared).exists() => "turns on no hook and no deny rule",
            None => "is missing",
        };
        Some(AuditRule::MissingHooks.at(
            contract,
            1,
            format!("nothing enforces the contract: {shared} {cause}"),
        ))
    }
}
