//! What a folder's project files reach: other projects, resources, libraries and global `using`s. MSBuild's
//! conditions are not evaluated, so this is all that a build may use.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use lab_base::{paths, pattern, text};
use roxmltree::{Document, Node};
use sha2::{Digest, Sha256};

use crate::sources::{self, Role};

const MAX_FILES: usize = 500;
const BUILT_IN: [&str; 10] = [
    "Compile",
    "EmbeddedResource",
    "Resource",
    "Content",
    "None",
    "Page",
    "ApplicationDefinition",
    "AdditionalFiles",
    "SplashScreen",
    "AvaloniaResource",
];

/// The projects in a folder, and those that they refer to.
#[derive(Default)]
pub struct Projects {
    /// The folders of the projects that lie outside it.
    pub others: BTreeSet<PathBuf>,
    /// As they would stand after `global using`.
    pub(crate) usings: Vec<String>,
    /// Libraries, by path or by package.
    pub(crate) assemblies: BTreeSet<PathBuf>,
    /// The project files and what they import, and each file that they name as an input.
    named: BTreeSet<PathBuf>,
    top: PathBuf,
}

type Properties = HashMap<String, String>;

impl Projects {
    pub fn read(folder: &Path) -> Self {
        let mut projects = Self {
            top: folder.to_owned(),
            ..Self::default()
        };
        for path in sources::files(folder) {
            match path.extension().and_then(|end| end.to_str()) {
                Some("csproj" | "fsproj" | "vbproj") => projects.add(&path),
                Some("sln" | "slnx") => {
                    let solution = text::read(&path).unwrap_or_default();
                    for found in pattern!(r#""([^"]+\.(?:cs|fs|vb)proj)""#).captures_iter(&solution)
                    {
                        projects.add(&paths::typed_in(path.parent().unwrap_or(folder), &found[1]));
                    }
                }
                _ => {}
            }
        }
        projects
    }

    fn add(&mut self, project: &Path) {
        let project = paths::real_path(project);
        let Some(folder) = project
            .parent()
            .filter(|_| project.is_file() && !self.named.contains(&project))
        else {
            return;
        };
        if !folder.starts_with(&self.top) {
            self.others.insert(folder.to_owned());
        }
        let mut properties =
            Properties::from([("msbuildprojectdirectory".into(), paths::text(folder))]);
        let above = |name: &str| {
            folder
                .ancestors()
                .map(|dir| dir.join(name))
                .find(|path| path.is_file())
        };
        let files = [
            above("Directory.Build.props"),
            above("Directory.Packages.props"),
            Some(project.clone()),
            above("Directory.Build.targets"),
        ];
        self.named.insert(project.clone());
        for file in files.into_iter().flatten() {
            self.import(&file, folder, &mut properties, &mut Vec::new());
        }
        self.assemblies.extend(packages(folder).unwrap_or_default());
    }

    fn import(
        &mut self,
        file: &Path,
        folder: &Path,
        properties: &mut Properties,
        seen: &mut Vec<PathBuf>,
    ) {
        let file = paths::real_path(file);
        if seen.contains(&file) || seen.len() > MAX_FILES {
            return;
        }
        seen.push(file.clone());
        let Ok(source) = text::read(&file) else {
            return;
        };
        self.named.insert(file.clone());
        let Ok(document) = Document::parse(&source) else {
            return;
        };
        let own = file.parent().unwrap_or(folder);
        for node in document.descendants().filter(Node::is_element) {
            properties.insert("msbuildthisfiledirectory".into(), paths::text(own) + "/");
            let name = node.tag_name().name();
            let values = |text: Option<&str>| {
                let whole = expanded(text.unwrap_or_default(), properties);
                whole
                    .split(';')
                    .map(str::trim)
                    .filter(|item| !item.is_empty() && !item.contains("$("))
                    .map(String::from)
                    .collect::<Vec<_>>()
            };
            let included = values(node.attribute("Include").or(node.attribute("Update")));
            if node
                .parent()
                .is_some_and(|parent| parent.has_tag_name("PropertyGroup"))
            {
                let value = expanded(node.text().unwrap_or_default().trim(), properties);
                properties.insert(name.to_lowercase(), value);
            } else if name == "Import" {
                for path in values(node.attribute("Project")) {
                    self.import(&paths::typed_in(own, &path), folder, properties, seen);
                }
            } else if name == "ProjectReference" {
                included
                    .iter()
                    .flat_map(|glob| sources::matching(folder, glob))
                    .for_each(|other| self.add(&other));
            } else if name == "Reference" {
                let hint = node
                    .children()
                    .find(|child| child.has_tag_name("HintPath"))
                    .and_then(|hint| hint.text());
                let named = values(node.attribute("HintPath").or(hint))
                    .into_iter()
                    .chain(included);
                self.assemblies.extend(
                    named
                        .filter(|path| path.ends_with(".dll"))
                        .flat_map(|glob| sources::matching(folder, &glob)),
                );
            } else if name == "Using" {
                let is_static = node
                    .attribute("Static")
                    .is_some_and(|value| value.eq_ignore_ascii_case("true"));
                let prefix = node
                    .attribute("Alias")
                    .map_or(if is_static { "static " } else { "" }.into(), |alias| {
                        format!("{alias} = ")
                    });
                self.usings
                    .extend(included.iter().map(|name| format!("{prefix}{name}")));
            } else if BUILT_IN.contains(&name) {
                let files = included
                    .iter()
                    .flat_map(|glob| sources::matching(folder, glob));
                let is_output = |path: &PathBuf| {
                    path.strip_prefix(folder)
                        .is_ok_and(|inside| inside.starts_with("bin") || inside.starts_with("obj"))
                };
                self.named.extend(files.filter(|path| !is_output(path)));
            }
        }
    }

    /// Changes whenever anything does that the build is made from.
    pub fn digest(&self) -> String {
        let is_code = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            Role::of(&name) == Role::Code && !pattern!(r"\.(?:toml|sh|ps1|py)$").is_match(&name)
        };
        let code = self
            .others
            .iter()
            .chain([&self.top])
            .flat_map(|folder| sources::files(folder))
            .filter(is_code);
        let mut sum = Sha256::new();
        for path in code.chain(self.named.iter().cloned()) {
            sum.update(path.file_name().unwrap_or_default().as_encoded_bytes());
            sum.update(
                text::read_bytes(&path)
                    .unwrap_or_else(|_| lab_base::file::stamp(&path).unwrap_or_default().into()),
            );
        }
        hex::encode(sum.finalize())
    }
}

/// `text` with each `$(Name)` that is known put in.
fn expanded(text: &str, properties: &Properties) -> String {
    let value = |found: &regex::Captures| {
        properties
            .get(&found[1].to_lowercase())
            .cloned()
            .unwrap_or_else(|| found[0].to_owned())
    };
    let whole = pattern!(r"\$\((\w+)\)").replace_all(text, value);
    whole[..whole.floor_char_boundary(1 << 16)].to_owned()
}

/// The libraries of a project's packages, as its last restore listed them.
fn packages(folder: &Path) -> Option<Vec<PathBuf>> {
    let (_, assets) = lab_base::file::read_json(folder, "obj/project.assets.json").ok()?;
    let mut found = Vec::new();
    for (package, parts) in assets["targets"]
        .as_object()?
        .values()
        .next()?
        .as_object()?
    {
        let inside = assets["libraries"][package]["path"]
            .as_str()
            .unwrap_or_default();
        for file in parts["compile"]
            .as_object()
            .into_iter()
            .flat_map(|files| files.keys())
        {
            let stores = assets["packageFolders"].as_object()?.keys();
            found.extend(
                stores
                    .map(|store| Path::new(store).join(inside).join(file))
                    .find(|path| path.is_file()),
            );
        }
    }
    Some(found)
}
