//! Causes of Python's exceptions. The API is the standard library and whatever is installed, but not the built-in types.

use std::collections::HashSet;
use std::path::Path;

use lab_base::pattern;
use lab_protocol::tasks::FailureCause;

use crate::exceptions::Failure;
use crate::sources::Sources;

const BUILT_IN: &str = "NoneType bool int float complex str bytes bytearray list tuple dict set frozenset range object \
    type function method generator coroutine map filter zip enumerate reversed dict_keys dict_values dict_items module \
    builtin_function_or_method property list_iterator abs all any divmod format getattr hasattr isinstance iter len max \
    min next open print repr round sorted sum super append extend insert pop remove sort split join replace strip get \
    update add startswith endswith index count encode decode items keys values lower upper";

/// What the project declares.
pub struct Project {
    folder: String,
    /// Its modules and packages.
    modules: HashSet<String>,
    /// Its classes and functions.
    names: HashSet<String>,
    /// The text of the files that list what it needs, in lower case.
    needs: String,
}

type Cause = (FailureCause, String);

impl Project {
    pub fn read(folder: &Path) -> Self {
        let sources = Sources::read(folder, &["py", "pyi", "pyx"]);
        let inside = sources
            .files
            .iter()
            .filter_map(|file| file.path.strip_prefix(folder).ok());
        let parts = inside.flat_map(|path| {
            path.with_extension("")
                .iter()
                .map(|part| part.to_string_lossy().into_owned())
                .collect::<Vec<_>>()
        });
        let declaration = pattern!(
            r"(?m)^\s*(?:class|def|async def) (\w+)|^(\w+) = (?:\w+\.)?(?:namedtuple|NamedTuple|Enum)\("
        );
        let names = sources
            .files
            .iter()
            .flat_map(|file| declaration.captures_iter(&file.text));
        let lists =
            crate::sources::matching(folder, "{pyproject.toml,setup.*,requirements*.txt,Pipfile}");
        Self {
            folder: lab_base::paths::text(folder),
            modules: parts.collect(),
            names: names
                .map(|found| found.extract::<1>().1[0].to_owned())
                .collect(),
            needs: lists
                .iter()
                .filter_map(|path| lab_base::text::read(path).ok())
                .collect::<String>()
                .to_lowercase(),
        }
    }

    /// Whether `failure` is one of Python's that may be the API's.
    pub fn may_explain(failure: &Failure) -> bool {
        let is_python = pattern!(r#"\.py|^E   |File "<"#).is_match(&failure.trace);
        is_python && !failure.types.is_empty()
    }

    fn is_foreign_module(&self, module: &str) -> bool {
        !self
            .modules
            .contains(module.split('.').next().unwrap_or(module))
    }

    /// Of a class, a function or a method, such as `datetime.date` or `Path.mkdir`.
    fn is_foreign(&self, name: &str) -> bool {
        let parts: Vec<&str> = name.split('.').collect();
        let is_built_in = BUILT_IN.split(' ').any(|own| own == parts[0]);
        let is_own = parts
            .iter()
            .any(|part| part.starts_with(char::is_uppercase) && self.names.contains(*part))
            || self.names.contains(parts[0]);
        !is_built_in && !is_own && !name.contains('<') && !name.starts_with("Mock")
    }

    /// `None` leaves it a general error.
    pub fn cause(&self, failure: &Failure) -> Option<Cause> {
        let (kind, message) = (failure.types.first()?.as_str(), failure.message.as_str());
        if let Some(found) = pattern!(r"^No module named '([\w.]+)'").captures(message) {
            return self.absent_module(&found[1]);
        }
        let of_module = pattern!(r"^module '(?<owner>[\w.]+)' has no attribute '(?<name>\w+)'");
        let imported = pattern!(r"^cannot import name '(?<name>\w+)' from '(?<owner>[\w.]+)'");
        if let Some(found) = of_module
            .captures(message)
            .or_else(|| imported.captures(message))
        {
            let note = format!("{} has no {}", &found["owner"], &found["name"]);
            let is_installed =
                pattern!(r"(?:site|dist)-packages|[/\\][Ll]ib[/\\]python").is_match(message);
            return (is_installed || self.is_foreign_module(&found["owner"]))
                .then_some((FailureCause::A1, note));
        }
        if pattern!(r"^`[\w.]+` was removed|has been removed").is_match(message)
            && kind == "AttributeError"
        {
            return Some((
                FailureCause::A3,
                "the library says that it was removed".into(),
            ));
        }
        if let Some(found) = pattern!(r"^'(\w+)' is not a valid assertion").captures(message) {
            return Some((FailureCause::A1, format!("a mock has no {}", &found[1])));
        }
        let is_inside_api = self.was_raised_in_api(&failure.trace);
        let of_type =
            pattern!(r"^(?:type object )?'([\w.]+)' (?:object )?has no attribute '(\w+)'");
        if let Some(found) = of_type.captures(message) {
            if self.is_foreign(&found[1]) {
                return Some((
                    FailureCause::A1,
                    format!("{} has no {}", &found[1], &found[2]),
                ));
            }
            return is_inside_api.then(|| {
                (
                    FailureCause::A2,
                    "the API was given the wrong kind of object".into(),
                )
            });
        }
        if kind == "AttributeError" && is_inside_api && pattern!(r"^\w+$").is_match(message) {
            return Some((FailureCause::A1, format!("it has no {message}")));
        }
        let subject = pattern!(
            r"^([\w.<>]+)\(\) (?:got |missing |takes |argument|needs |must )|invalid keyword argument for ([\w.]+)\(\)|^'([\w.]+)' object (?:is not|does not|cannot be interpreted)|of '([\w.]+)' objects? (?:is not writable|has no setter)|^object of type '([\w.]+)' has no len|^Can't instantiate abstract class (\w+)"
        );
        if let Some(found) = subject
            .captures(message)
            .filter(|_| ["TypeError", "AttributeError"].contains(&kind))
        {
            let (_, [name]) = found.extract();
            if self.is_foreign(name) {
                return Some((
                    FailureCause::A2,
                    format!("{name} exists, but not for this use"),
                ));
            }
        }
        let is_misuse =
            ["TypeError", "AttributeError", "ValueError"].contains(&kind) && is_inside_api;
        is_misuse.then(|| (FailureCause::A2, "the API refused what it was given".into()))
    }

    fn absent_module(&self, module: &str) -> Option<Cause> {
        if !self.is_foreign_module(module) {
            return None;
        }
        if let Some((package, name)) = module.rsplit_once('.') {
            return Some((FailureCause::A1, format!("{package} has no {name}")));
        }
        let is_slip = self
            .modules
            .iter()
            .any(|own| own.len() > 3 && strsim::osa_distance(own, module) <= 1);
        // A test that is written first imports the module that is to come, and is named after it.
        let is_to_come = self.modules.contains(&format!("test_{module}"))
            && !self.needs.contains(&module.to_lowercase());
        (!is_slip && !is_to_come).then(|| (FailureCause::D1, format!("{module} is not installed")))
    }

    /// Whether the innermost frame of a traceback is in a library.
    fn was_raised_in_api(&self, trace: &str) -> bool {
        let frames = pattern!(r#"(?m)^ *File "(.+?)", line [0-9]+|^(\S.*?\.py):[0-9]+: "#)
            .captures_iter(trace);
        let Some(last) = frames.last() else {
            return false;
        };
        let file = last.extract::<1>().1[0].replace('\\', "/");
        let is_outside = (file.starts_with('/') || lab_base::paths::has_drive(&file))
            && !file.starts_with(&self.folder);
        !file.contains("/_pytest/")
            && !file.contains("/unittest/")
            && (is_outside || file.contains("-packages/") || file.contains("/lib/python"))
    }
}
