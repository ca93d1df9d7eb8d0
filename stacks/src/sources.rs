//! The project's own source files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use lab_base::pattern;
use sha2::{Digest, Sha256};

/// Enough for any project; it only stops a task that was started in a home folder from reading it all.
const MAX_ENTRIES: usize = 200_000;

/// Source files under one folder.
#[derive(Default)]
pub struct Sources {
    pub folder: PathBuf,
    pub files: Vec<Source>,
}

/// A file and its text.
#[derive(Clone)]
pub struct Source {
    pub path: PathBuf,
    pub text: String,
}

/// A line that is not trivial.
pub struct Line<'a> {
    /// Of the trimmed text, and of how many equal lines came before it.
    pub hash: u64,
    pub text: &'a str,
}

impl Sources {
    /// The files under `folder` with one of `extensions`, less those that git ignores.
    pub fn read(folder: &Path, extensions: &[&str]) -> Self {
        let wanted = files(folder).filter(|path| {
            path.extension()
                .is_some_and(|end| extensions.iter().any(|e| end.eq_ignore_ascii_case(e)))
        });
        let files = wanted.filter_map(|path| {
            Some(Source {
                text: lab_base::text::read(&path).ok()?,
                path,
            })
        });
        Self {
            folder: folder.to_owned(),
            files: files.collect(),
        }
    }

    /// The lines of all the files.
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let mut seen = HashMap::<&str, u32>::new();
        let lines = self
            .files
            .iter()
            .flat_map(|file| file.text.lines())
            .map(str::trim);
        lines.filter(|text| text.len() > 2).map(move |text| {
            let repeat = seen
                .entry(text)
                .and_modify(|count| *count += 1)
                .or_default();
            let digest = Sha256::new()
                .chain_update(text)
                .chain_update(repeat.to_le_bytes())
                .finalize();
            Line {
                hash: u64::from_le_bytes(digest.as_chunks().0[0]),
                text,
            }
        })
    }

    /// The file that a compiler's path means. A build in a container prints other leading folders, so
    /// the longest common end decides.
    pub fn find(&self, printed: &str) -> Option<usize> {
        let shared = |file: &Source| {
            let ends = file.path.iter().rev().zip(printed.rsplit(['/', '\\']));
            ends.take_while(|(ours, theirs)| ours.eq_ignore_ascii_case(theirs))
                .count()
        };
        let scored = self
            .files
            .iter()
            .enumerate()
            .map(|(index, file)| (shared(file), index));
        scored
            .filter(|(shared, _)| *shared > 0)
            .max_by_key(|&(shared, index)| {
                (
                    shared,
                    std::cmp::Reverse(self.files[index].path.iter().count()),
                )
            })
            .map(|(_, index)| index)
    }
}

/// The files under `folder` in order of name, less those that git ignores or that a tool made or fetched.
pub fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.git_global(false)
        .hidden(false)
        .sort_by_file_name(Ord::cmp);
    walk.filter_entry(|entry| {
        entry.depth() == 0
            || !entry.file_type().is_some_and(|kind| kind.is_dir())
            || holds_sources(entry.path())
    });
    let entries = walk.build().take(MAX_ENTRIES).flatten();
    entries
        .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()))
        .map(ignore::DirEntry::into_path)
}

fn holds_sources(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let has_beside = |other: &str| folder.with_file_name(other).exists();
    match &*name {
        ".cargo" | ".config" | ".mvn" => true,
        // Outside .NET, this one holds scripts.
        "bin" => {
            !has_beside("obj")
                && !has_beside("pyvenv.cfg")
                && matching(folder.parent().unwrap_or(folder), "*.*proj").is_empty()
        }
        "build" => !has_beside("build.gradle") && !has_beside("build.gradle.kts"),
        name if name.starts_with('.')
            || name.ends_with(".egg-info")
            || crate::is_generated(name) =>
        {
            false
        }
        _ => !folder.join("pyvenv.cfg").exists(),
    }
}

/// The files that a glob from `folder` matches, ignored or not. One that names a folder gives all that is in it.
pub fn matching(folder: &Path, glob: &str) -> Vec<PathBuf> {
    let glob = glob.replace('\\', "/");
    let fixed = glob.find(['*', '?', '{']).map_or(glob.len(), |at| {
        glob[..at].rfind('/').map_or(0, |slash| slash + 1)
    });
    let (top, rest) = (folder.join(&glob[..fixed]), &glob[fixed..]);
    let is_deep = rest.is_empty() || rest.contains("**");
    let mut walk = ignore::WalkBuilder::new(&top);
    walk.standard_filters(false).sort_by_file_name(Ord::cmp);
    walk.max_depth((!is_deep).then(|| rest.split('/').count()));
    walk.filter_entry(|entry| {
        entry.file_name() != ".git" && !crate::is_dependency(&entry.file_name().to_string_lossy())
    });
    let is_match = |inside: &Path| {
        rest.is_empty() || lab_base::wildcard::matches_path(rest, &lab_base::paths::text(inside))
    };
    let fits = |path: &PathBuf| path.strip_prefix(&top).is_ok_and(is_match) && path.is_file();
    walk.build()
        .take(MAX_ENTRIES)
        .flatten()
        .map(ignore::DirEntry::into_path)
        .filter(fits)
        .collect()
}

/// What a file is to a project's tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Code, or the settings of a build.
    Code,
    /// The versions of its packages, which tools write unasked.
    Lock,
    /// Anything else that the code may read.
    Data,
    /// A note, a document or a log.
    Prose,
}

impl Role {
    /// By its path from the project's top.
    pub fn of(path: &str) -> Self {
        const CODE: &str = "cs csproj props targets sln slnx xaml axaml razor cshtml resx addin fs fsproj vb vbproj rs toml \
            ts tsx mts cts js jsx mjs cjs vue svelte py pyi pyx go c cc cpp h hpp java kt kts gradle groovy scala rb php \
            swift ex exs lua sql proto sh bash ps1 psm1 ini cfg";
        const DOCUMENTS: &str =
            "md markdown mdx rst adoc org pdf doc docx odt rtf pptx log png jpg jpeg gif";
        let path = path.to_lowercase();
        let name = lab_base::paths::file_name(&path);
        let is_one_of = |endings: &str| {
            name.rsplit_once('.')
                .is_some_and(|(_, end)| endings.split(' ').any(|own| own == end))
        };
        let is_note = pattern!(
            r"(?:^|/)(?:docs?|not[ae]s)/|(?:^|[/._-])(?:not[ae]s?|todo|readme|changelog|changes|licen[cs]e|plan|progress)(?:[._-][^/]*)?$|(?:^|/)(?:informe|feature_list)\."
        );
        let is_built_in =
            pattern!(r"(?:^|/)(?:src|resources|fixtures|testdata|tests?|__snapshots__)/")
                .is_match(&path);
        if is_one_of(CODE)
            || [
                "go.mod",
                "package.json",
                "pom.xml",
                "makefile",
                "tsconfig.json",
            ]
            .contains(&name)
        {
            Self::Code
        } else if pattern!(r"[.-]lock(?:b|\.json|\.yaml)?$|^go\.sum$").is_match(name) {
            Self::Lock
        } else if is_one_of("log")
            || name.starts_with("readme")
            || !is_built_in && (is_one_of(DOCUMENTS) || is_note.is_match(&path))
        {
            Self::Prose
        } else {
            Self::Data
        }
    }
}

/// Whether a path from the project's top is that of a test, or of what tests use, by the usual names.
pub fn is_test_file(path: &str) -> bool {
    pattern!(
        r"(?:^|/)(?:(?i:tests?|specs?|pruebas|testdata|fixtures)|__tests__|__snapshots__|[^/]*\.Tests?)/|(?:^|/)(?:test[_.-]|tests\.|conftest\.)[^/]*$|(?:[_.-](?:tests?|spec)|[a-z0-9](?:Tests?|IT))\.\w+$"
    )
    .is_match(path)
}

/// Whether a framework would take a file for tests, and not for what they use.
pub fn holds_tests(path: &str) -> bool {
    pattern!(r"(?:^|/)test_[^/]*\.py$|_test\.py$|[._-](?:test|spec)\.[cm]?[jt]sx?$|(?:^|/)(?:test|__tests__)/(?:[^/]+/)*[^/]+\.[cm]?[jt]sx?$").is_match(path)
        && !pattern!(r"(?:^|/)(?:_*fixtures?_*|helpers?|support|utils)/").is_match(path)
}

/// Whether a file is a program's source, by its name.
pub fn is_code(path: &str) -> bool {
    pattern!(r"\.(?:pyi?|[cm]?[jt]sx?|rs|go|cs|fs|java|kt|scala|rb|php|swift|c|cc|cpp|h|hpp|sh|ps1|lua|exs?|vue|svelte)$").is_match(path)
}
