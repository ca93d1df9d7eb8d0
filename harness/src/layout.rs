//! Where the files of a harness are. Paths start at its root and use `/`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use lab_agents::model::Client;
use lab_base::file::Unreadable;
use lab_base::paths::is_inside;
use serde_json::Value;

/// The file in which a harness says where its parts are.
pub const MANIFEST: &str = "harness-manifest.json";
/// The nearest folder, at or above `dir` and in its checkout, that has an agent's settings, a feature list or a
/// contract. The settings in `home` are the user's.
pub fn holding<'d>(dir: &'d Path, home: Option<&Path>) -> Option<&'d Path> {
    let top = lab_protocol::Checkout::above(dir)
        .map(|checkout| checkout.top)
        .unwrap_or_default();
    let is_harness = |dir: &&Path| {
        Some(*dir) != home
            && (Client::all().any(|client| client.is_configured(dir))
                || Layout::find(dir).is_audited())
    };
    dir.ancestors()
        .take_while(|dir| dir.starts_with(&top))
        .find(is_harness)
}

/// The folders that are searched, in order.
pub(crate) fn folders() -> impl Iterator<Item = &'static str> {
    ["", ".harness", Client::usual().files.folder].into_iter()
}

/// The files of a harness.
#[derive(Debug, Clone, Default)]
pub struct Layout {
    pub root: PathBuf,
    pub instructions: Vec<String>,
    pub features: Option<String>,
    pub progress: Option<String>,
    pub handoff: Option<String>,
    pub gate: Option<String>,
    pub powershell_gate: Option<String>,
    pub contract: Option<String>,
    /// What is wrong with the manifest.
    pub problems: Vec<Unreadable>,
}

impl Layout {
    /// Looks for each under its usual names, and where the manifest says.
    pub fn find(root: &Path) -> Self {
        let mut finder = Finder {
            root,
            listings: BTreeMap::new(),
        };
        let mut layout = Self {
            root: root.to_owned(),
            instructions: ["AGENTS.md"]
                .into_iter()
                .chain(
                    Client::all()
                        .map(|client| client.files.instructions)
                        .filter(|name| *name != "AGENTS.md"),
                )
                .filter_map(|name| finder.any(&[&name.to_lowercase()]))
                .collect(),
            features: finder.any(&["feature_list.json", "feature-list.json"]),
            progress: finder.any(&[
                "progress.md",
                "claude-progress.txt",
                "claude-progress.md",
                "progress.txt",
                "progress/current.md",
            ]),
            handoff: finder.any(&["session-handoff.md", "session_handoff.md"]),
            gate: finder.any(&["init.sh"]),
            powershell_gate: finder.any(&["init.ps1"]),
            contract: finder.any(&["goal-contract.md", "goal_contract.md"]),
            problems: Vec::new(),
        };
        if let Some(file) = finder.any(&[MANIFEST]) {
            match lab_base::file::read_json(root, &file) {
                Ok((text, manifest)) => layout.follow(&file, &text, &manifest),
                Err(problem) => layout.problems.push(problem),
            }
        }
        layout
    }

    fn follow(&mut self, file: &str, text: &str, manifest: &Value) {
        let mut keys = manifest.as_object().into_iter().flat_map(|all| all.keys());
        let table = keys.find(|key| {
            ["files", "paths"].contains(&&*key.to_lowercase()) && manifest[key].is_object()
        });
        for (key, value) in table
            .map_or(manifest, |key| &manifest[key])
            .as_object()
            .into_iter()
            .flatten()
        {
            let role: String = key
                .to_lowercase()
                .chars()
                .filter(char::is_ascii_alphanumeric)
                .collect();
            let Some(typed) = value.as_str() else {
                continue;
            };
            let path = typed.replace('\\', "/").trim_start_matches("./").to_owned();
            let mut instructions = None;
            let slot = match role
                .trim_end_matches("json")
                .trim_end_matches("md")
                .trim_end_matches("sh")
            {
                "instructions" | "agents" | "claude" => &mut instructions,
                "features" | "featurelist" => &mut self.features,
                "progress" => &mut self.progress,
                "handoff" | "sessionhandoff" => &mut self.handoff,
                "gate" | "init" if path.ends_with(".ps1") => &mut self.powershell_gate,
                "gate" | "init" => &mut self.gate,
                "contract" | "goalcontract" => &mut self.contract,
                _ => continue,
            };
            if is_inside(&path) && self.root.join(&path).is_file() {
                *slot = Some(path);
            } else {
                let line = lab_base::json::line(
                    text,
                    &lab_base::json::child(
                        &table.map(|key| format!("/{key}")).unwrap_or_default(),
                        key,
                    ),
                );
                self.problems.push(Unreadable {
                    file: file.into(),
                    line,
                    message: format!("`{key}` names {typed}, which is no file of this project"),
                });
            }
            if let Some(path) = instructions.filter(|path| !self.instructions.contains(path)) {
                self.instructions.insert(0, path);
            }
        }
    }

    /// Every file of the harness proper, and the places of the settings and the manifest, which may be empty.
    pub fn files(&self) -> Vec<String> {
        let single = [
            &self.features,
            &self.progress,
            &self.handoff,
            &self.gate,
            &self.powershell_gate,
            &self.contract,
        ];
        let manifests = folders().map(|folder| {
            format!("{folder}/{MANIFEST}")
                .trim_start_matches('/')
                .to_owned()
        });
        let fixed = Client::all()
            .flat_map(|client| client.files.settings.iter().copied())
            .filter(|name| {
                name.rsplit('/')
                    .next()
                    .is_some_and(|name| name.contains('.'))
            })
            .chain([lab_stacks::node::MANIFEST, "lab.toml"]);
        self.instructions
            .iter()
            .chain(single.into_iter().flatten())
            .cloned()
            .chain(fixed.map(String::from))
            .chain(manifests)
            .chain(
                Client::all()
                    .filter(|client| !client.is_usual())
                    .flat_map(|client| client.project_settings(&self.root).files)
                    .map(|file| file.shown),
            )
            .collect()
    }

    /// Lab's audit rules speak only of a harness that has a feature list or a contract.
    pub fn is_audited(&self) -> bool {
        self.features.is_some() || self.contract.is_some()
    }
}

/// Finds files whatever their letter case, reading each folder once.
struct Finder<'a> {
    root: &'a Path,
    listings: BTreeMap<String, BTreeMap<String, String>>,
}

impl Finder<'_> {
    fn any(&mut self, names: &[&str]) -> Option<String> {
        let mut candidates =
            folders().flat_map(|folder| names.iter().map(move |name| format!("{folder}/{name}")));
        candidates.find_map(|path| {
            self.actual(&path)
                .filter(|found| self.root.join(found).symlink_metadata().is_ok())
        })
    }

    fn actual(&mut self, path: &str) -> Option<String> {
        path.split('/')
            .filter(|part| !part.is_empty())
            .try_fold(String::new(), |folder, part| {
                let listing = self.listings.entry(folder.clone()).or_insert_with(|| {
                    let entries = fs::read_dir(self.root.join(&folder))
                        .into_iter()
                        .flatten()
                        .flatten();
                    let mut names: Vec<String> = entries
                        .filter_map(|entry| entry.file_name().into_string().ok())
                        .collect();
                    names.sort();
                    names
                        .into_iter()
                        .map(|name| (name.to_lowercase(), name))
                        .collect()
                });
                listing.get(part).map(|name| {
                    if folder.is_empty() {
                        name.clone()
                    } else {
                        format!("{folder}/{name}")
                    }
                })
            })
    }
}
