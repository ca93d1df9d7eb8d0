//! The Go compiler's errors. The API is the standard library and any other module.

use std::collections::HashSet;
use std::path::Path;

use lab_base::pattern;
use lab_protocol::tasks::{FailureCause, Problem};

use crate::compilers::{Compiler, Diagnostic, blame};
use crate::sources::Sources;

/// The first parts of the standard library's import paths.
const STANDARD: &str = "archive bufio bytes cmp compress container context crypto database debug embed encoding errors \
    expvar flag fmt go hash html image index io iter log maps math mime net os path plugin reflect regexp runtime slices \
    sort strconv strings sync syscall testing text time unicode unique unsafe weak";

pub const COMPILER: Compiler = Compiler {
    failed: r"# \S+.*\n\S+\.go:[0-9]+:[0-9]+: |FAIL\t\S+ \[(?:build|setup) failed\]",
    parse,
    blame: |errors, sources, _| {
        let module = (!errors.is_empty()).then(|| Module::read(&sources.folder));
        module
            .iter()
            .flat_map(|module| errors.iter().map(|error| module.cause(error)))
            .collect()
    },
};

fn parse(output: &str) -> Vec<Diagnostic> {
    let error = pattern!(
        r"(?m)^(?:vet: )?(?:\.[/\\])?(\S+\.go):([0-9]+):([0-9]+): (.*)((?:\n\t.*)*)|^go: (.*(?:go\.mod|go\.sum|GOPROXY|requires go).*)"
    );
    let mut seen = HashSet::new();
    let errors = error.captures_iter(output).map(|found| {
        let part = |group: usize| found.get(group).map_or("", |part| part.as_str());
        Diagnostic {
            code: "go".into(),
            message: [part(4), part(6)].concat(),
            file: found.get(1).map(|file| file.as_str().into()),
            line: part(2).parse().unwrap_or(0),
            column: part(3).parse().unwrap_or(0),
            notes: part(5).into(),
        }
    });
    errors
        .filter(|error| error.message != "too many errors" && seen.insert(error.clone()))
        .collect()
}

/// What the project declares.
struct Module {
    path: String,
    /// The modules that it requires.
    required: Vec<String>,
    sources: Sources,
    packages: HashSet<String>,
    functions: HashSet<String>,
}

impl Module {
    fn read(folder: &Path) -> Self {
        let manifest = lab_base::text::read(&folder.join("go.mod")).unwrap_or_default();
        let mut sources = Sources::read(folder, &["go"]);
        let is_apart = |dir: &Path| dir.ends_with("vendor") || dir.join("go.mod").is_file();
        sources.files.retain(|file| {
            !file
                .path
                .ancestors()
                .take_while(|dir| *dir != folder)
                .any(is_apart)
        });
        let declared = |pattern: &regex::Regex| {
            let found = sources
                .files
                .iter()
                .flat_map(|file| pattern.captures_iter(&file.text));
            found.map(|found| found[1].to_owned()).collect()
        };
        let required = pattern!(r"(?m)^\s*(?:require\s+)?(\S+) v[0-9]").captures_iter(&manifest);
        Self {
            path: pattern!(r"(?m)^module\s+(\S+)")
                .captures(&manifest)
                .map_or(String::new(), |found| found[1].into()),
            required: required.map(|found| found[1].into()).collect(),
            packages: declared(pattern!(r"(?m)^package (\w+)")),
            functions: declared(pattern!(r"(?m)^func (?:\([^)]*\) )?(\w+)")),
            sources,
        }
    }

    fn text_of(&self, error: &Diagnostic) -> &str {
        let file = error
            .file
            .as_deref()
            .and_then(|file| self.sources.find(file));
        file.map_or("", |file| &self.sources.files[file].text)
    }

    /// Whether `name` is what the error's file calls a package from outside the module.
    fn is_foreign_package(&self, name: &str, error: &Diagnostic) -> bool {
        let imports = pattern!(r#"(?m)(?:^\s*|import\s*\(?\s*|;\s*)(?:(\w+)\s+)?"([\w./-]+)""#);
        let imported = imports.captures_iter(self.text_of(error)).find(|import| {
            let alias = import
                .get(1)
                .map(|alias| alias.as_str())
                .filter(|alias| *alias != "import");
            let last = import[2]
                .rsplit('/')
                .find(|part| !pattern!("^v[0-9]+$").is_match(part));
            alias.or(last.and_then(|last| last.trim_start_matches("go-").split('.').next()))
                == Some(name)
        });
        imported.is_some_and(|import| !is_within(&import[2], &self.path))
    }

    /// Whether a type, such as `*http.Client`, is named in another module. A slice or a map of it is Go's own.
    fn is_foreign_type(&self, written: &str) -> bool {
        let name = pattern!(r#"^\*?"?(?:[\w./-]+/)?(\w+)"?\.[A-Z]"#).captures(written);
        name.is_some_and(|name| !self.packages.contains(&name[1]))
    }

    /// Whether an expression calls or names something of the API, such as `strings.Cut` or `client.Do`.
    fn is_foreign_use(&self, expression: &str, error: &Diagnostic) -> bool {
        let flat = without_arguments(expression);
        let Some((owner, member)) = flat.rsplit_once('.') else {
            return false;
        };
        self.is_foreign_package(owner, error)
            || member.starts_with(char::is_uppercase)
                && !self.functions.contains(member)
                && !self.has_field(member)
                && !self.packages.contains(owner)
    }

    fn has_field(&self, name: &str) -> bool {
        let declares = |line: &str| {
            line.split_whitespace()
                .next()
                .is_some_and(|first| first.split(['(', ',']).next() == Some(name))
        };
        self.sources
            .files
            .iter()
            .any(|file| file.text.split(['\n', '{', ';']).any(declares))
    }

    fn cause(&self, error: &Diagnostic) -> Problem {
        let message = &*error.message;
        let absent = pattern!(
            r"^(?:no required module provides package|cannot find module providing package|cannot find package|missing go.sum entry for module providing package|package) \x22?([\w./-]+\w)"
        );
        if error.file.is_none() {
            return blame(FailureCause::D1, None, "");
        }
        if let Some(found) = absent.captures(message) {
            return self.absent_package(&found[1], message);
        }
        if let Some(found) = pattern!(r"^undefined: (\w+)\.(\w+)").captures(message) {
            let fault = if self.is_foreign_package(&found[1], error) {
                FailureCause::A1
            } else {
                FailureCause::B1
            };
            return blame(
                fault,
                Some(&format!("{}.{}", &found[1], &found[2])),
                format!("{} has no {}", &found[1], &found[2]),
            );
        }
        let member = pattern!(r"\(type (?<owner>\S+) has no field or method (?<name>\w+)");
        let field =
            pattern!(r"^unknown field (?<name>\w+) in struct literal of type (?<owner>[^\s,]+)");
        if let Some(found) = member.captures(message).or_else(|| field.captures(message)) {
            let (owner, name) = (found["owner"].trim_start_matches('*'), &found["name"]);
            let fault = if self.is_foreign_type(owner) {
                FailureCause::A1
            } else {
                FailureCause::B1
            };
            return blame(
                fault,
                Some(&format!("{owner}.{name}")),
                format!("{owner} has no {name}"),
            );
        }
        let subject = pattern!(
            r"in (?:call|argument) to ([^\s:,]+)|^assignment mismatch: .* but (\S+) returns|^(?:cannot use|cannot range over|multiple-value|cannot call non-function|invalid operation: cannot call|invalid operation: cannot index|cannot assign to|cannot convert) (?:non-function )?(.+?) \((?:value|variable|no value|neither|untyped|constant)|^(.+?) (?:\(no value\) used as value|(?:\([^()]*\) )?is not a type|\(type\) is not an expression|undefined \(cannot refer to unexported)"
        );
        let subjects = subject
            .captures_iter(message)
            .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()));
        // In `cannot use x as T in argument to f`, the callee decides.
        if let Some(subject) = subjects
            .last()
            .filter(|subject| self.is_foreign_use(subject, error))
        {
            return blame(FailureCause::A2, Some(&without_arguments(subject)), "");
        }
        let wanted = pattern!(
            r"as (\S+) value in (?:struct literal|variable declaration)|mismatched types (\S+) and (\S+?)\)|does not implement (\S+)|not exported by package (\w+)|unexported field \w+ in struct literal of type (\S+)"
        );
        let found = wanted.captures(message);
        let mut types = found
            .iter()
            .flat_map(|found| found.iter().skip(1).flatten())
            .map(|name| name.as_str());
        match types.find(|name| self.is_foreign_type(name) || self.is_foreign_package(name, error))
        {
            Some(name) if !message.contains("argument to") => {
                blame(FailureCause::A2, Some(name), "")
            }
            _ => blame(FailureCause::B1, None, ""),
        }
    }

    fn absent_package(&self, path: &str, message: &str) -> Problem {
        let is_standard = STANDARD.split(' ').any(|first| is_within(path, first));
        let is_required = self
            .required
            .iter()
            .any(|module| is_within(path, module) && path != module);
        if is_within(path, &self.path) {
            blame(
                FailureCause::B1,
                Some(path),
                "the project has no such package",
            )
        } else if is_standard || message.contains("is not in std") {
            blame(
                FailureCause::A1,
                Some(path),
                "the standard library has no such package",
            )
        } else if is_required && message.starts_with("no required module") {
            blame(
                FailureCause::A1,
                Some(path),
                "its module has no such package",
            )
        } else {
            blame(
                FailureCause::D1,
                Some(path),
                "no module in go.mod provides it",
            )
        }
    }
}

fn is_within(path: &str, parent: &str) -> bool {
    path.strip_prefix(parent)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// `a.B.C` for `a.B(x.Y).C(z)`.
fn without_arguments(expression: &str) -> String {
    let mut depth = 0;
    let outside = expression.chars().filter(|c| {
        depth += i32::from("([{".contains(*c));
        let is_outside = depth == 0;
        depth -= i32::from(")]}".contains(*c));
        is_outside
    });
    outside.collect()
}
