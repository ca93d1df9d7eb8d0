//! What a project refers to besides the API: its sibling projects, and other libraries.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::PathBuf;

use lab_base::pattern;

use crate::api::{Inventory, simple};
use crate::dotnet::projects::Projects;
use crate::dotnet::{self, metadata};
use crate::sources::{Source, Sources};

/// How many libraries are read in search of a name.
const MAX_LIBRARIES: usize = 100;

/// The first parts of common packages' namespaces.
const PACKAGES: &str = "Amazon AutoMapper Autofac Azure BenchmarkDotNet Bogus ClosedXML CommunityToolkit CsvHelper Dapper \
    DocumentFormat FluentAssertions FluentValidation Google Grpc HtmlAgilityPack Humanizer MailKit MediatR MongoDB Moq \
    Newtonsoft NLog NodaTime Npgsql NSubstitute NUnit OfficeOpenXml Polly RestSharp Serilog Shouldly SixLabors SkiaSharp \
    Spectre StackExchange Xunit YamlDotNet log4net";

pub fn is_package(name: &str) -> bool {
    PACKAGES.split(' ').any(|own| own == name)
}

/// The project's C#, with that of the projects that it refers to and its project files' `using`s. The API may be
/// such a project too, and its names are not the project's own.
pub fn with_siblings(own: &Sources, projects: &Projects, api: &Inventory) -> Sources {
    let declares_api = |file: &Source| {
        let mut names =
            pattern!(r"\b(?:class|struct|interface|enum|record)\s+(\w+)").captures_iter(&file.text);
        let is_here = |namespace: &str| file.text.contains(&format!("namespace {namespace}"));
        names.any(|name| {
            api.types_named(&name[1])
                .iter()
                .any(|known| is_here(&known.entry.namespace))
        })
    };
    let siblings = projects
        .others
        .iter()
        .flat_map(|folder| dotnet::sources(folder).files);
    let usings = Source {
        path: PathBuf::new(),
        text: projects
            .usings
            .iter()
            .map(|name| format!("global using {name};\n"))
            .collect(),
    };
    let files = own
        .files
        .iter()
        .cloned()
        .chain(siblings.filter(|file| !declares_api(file)));
    Sources {
        folder: own.folder.clone(),
        files: files.chain([usings]).collect(),
    }
}

/// The other libraries. They are read only when a name is about to be called invented.
pub struct Libraries<'a> {
    projects: &'a Projects,
    api: &'a Inventory,
    /// The namespace of each type, and of each extension method under its name with a dot before it.
    names: OnceCell<HashMap<String, String>>,
}

impl<'a> Libraries<'a> {
    pub fn of(projects: &'a Projects, api: &'a Inventory) -> Self {
        Self {
            projects,
            api,
            names: OnceCell::new(),
        }
    }

    pub fn namespace_of_type(&self, name: &str) -> Option<&str> {
        self.names
            .get_or_init(|| self.read())
            .get(name)
            .map(String::as_str)
    }

    pub fn namespace_of_extension(&self, name: &str) -> Option<&str> {
        self.namespace_of_type(&format!(".{name}"))
    }

    fn read(&self) -> HashMap<String, String> {
        let is_other = |path: &&PathBuf| {
            let name = path.file_stem().unwrap_or_default();
            !self
                .api
                .types()
                .any(|known| name.eq_ignore_ascii_case(&known.entry.assembly))
        };
        let others = self
            .projects
            .assemblies
            .iter()
            .filter(is_other)
            .take(MAX_LIBRARIES);
        let entries = others.flat_map(|path| metadata::read(path).unwrap_or_default());
        let named = entries.filter_map(|entry| match entry.member.is_empty() {
            true => Some((simple(&entry.owner).to_owned(), entry.namespace)),
            false => entry
                .signature
                .contains("(this ")
                .then(|| (format!(".{}", entry.member), entry.namespace)),
        });
        named.collect()
    }
}
