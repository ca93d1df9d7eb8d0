//! The cause of each C# error. The code alone never decides: CS1061 may be an invented member, one from
//! an older version, or a missing `using`. The inventories and the source tell them apart.

mod libraries;
mod members;
mod misuse;
mod names;
mod program;

use lab_base::pattern;
use lab_protocol::tasks::{FailureCause, Problem};
use libraries::Libraries;
use program::{File, Program};

use crate::api::{Api, Inventory, simple};
use crate::compilers::{Diagnostic, blame};
use crate::dotnet::projects::Projects;
use crate::sources::Sources;
use crate::syntax;

/// A reference that is missing, doubled, unreadable or too new, or a file that cannot be reached.
const ENVIRONMENT: [u32; 17] = [
    6, 9, 12, 16, 433, 518, 656, 1069, 1617, 1703, 1704, 1705, 2001, 2012, 7069, 8032, 9057,
];

/// What one build's errors are judged by.
struct Judge<'a> {
    program: &'a Program<'a>,
    current: &'a Inventory,
    previous: &'a [Inventory],
    libraries: Libraries<'a>,
    /// A `using` of the API's own namespace failed, so its assembly is not referenced.
    api_is_absent: bool,
    /// A `using` of some other library failed, which may be where an unknown type lives.
    library_is_absent: bool,
}

/// An error, and the place in the source that it points at.
struct Site<'a> {
    number: u32,
    quoted: Vec<&'a str>,
    message: &'a str,
    place: Option<(&'a File<'a>, usize)>,
}

impl<'a> Site<'a> {
    /// The token `offset` after the error's own, or nothing if the source is not at hand.
    fn token(&self, offset: isize) -> &'a str {
        self.place
            .and_then(|(file, at)| Some(file.text_at(at.checked_add_signed(offset)?)))
            .unwrap_or("")
    }

    /// The quoted name that is missing, and the one that it was looked for in. Languages order them
    /// differently, so the source decides where it can.
    fn name_and_owner(&self, name_is_first: bool) -> (&'a str, &'a str) {
        let first = self.quoted.first().copied().unwrap_or_default();
        let second = self
            .quoted
            .iter()
            .copied()
            .find(|other| *other != first)
            .unwrap_or(first);
        let is_here = |name: &str| {
            self.token(0) == simple(name) && self.token(-1) == "."
                || self.token(0) == "." && self.token(1) == simple(name)
        };
        if is_here(first) || name_is_first && !is_here(second) {
            (simple(first), second)
        } else {
            (simple(second), first)
        }
    }

    fn may_be_attribute(&self) -> bool {
        self.place.is_none()
            || self.token(-1) == "["
            || self.token(-1) == "," && ["]", "("].contains(&self.token(1))
    }

    /// The name of the class that the error is in.
    fn class(&self) -> Option<&'a str> {
        let (file, at) = self.place?;
        let mut open = std::iter::successors(syntax::enclosing(&file.tokens, at), |at| {
            syntax::enclosing(&file.tokens, *at)
        });
        open.find_map(|brace| {
            let head = (0..brace)
                .rev()
                .take_while(|at| !["{", "}", ";"].contains(&file.text_at(*at)));
            head.filter(|at| file.text_at(*at) == "class")
                .last()
                .map(|at| file.text_at(at + 1))
        })
    }

    fn is_in_using(&self) -> bool {
        let mut before = (1..20)
            .map(|back| self.token(-back))
            .take_while(|text| ![";", "{", "}", "(", ""].contains(text));
        before.any(|text| text == "using") && [".", ";"].contains(&self.token(1))
    }
}

pub fn classify(errors: &[Diagnostic], sources: &Sources, api: &Api) -> Vec<Problem> {
    if errors.is_empty() {
        return Vec::new();
    }
    let (projects, none) = (Projects::read(&sources.folder), Inventory::default());
    let current = api.current.as_ref().unwrap_or(&none);
    let sources = &libraries::with_siblings(sources, &projects, current);
    let program = Program::read(sources);
    let site = |error| site_of(error, sources, &program);
    let sites: Vec<Site> = errors.iter().map(site).collect();
    let mut judge = Judge {
        libraries: Libraries::of(&projects, current),
        program: &program,
        current,
        previous: &api.previous,
        api_is_absent: false,
        library_is_absent: false,
    };
    judge.api_is_absent = sites.iter().any(|site| judge.lacks_api(site));
    judge.library_is_absent = sites.iter().any(|site| judge.lacks_library(site));
    errors
        .iter()
        .zip(&sites)
        .map(|(error, site)| judge.cause(&error.code, site))
        .collect()
}

fn site_of<'a>(error: &'a Diagnostic, sources: &Sources, program: &'a Program<'a>) -> Site<'a> {
    let file = error
        .file
        .as_deref()
        .and_then(|printed| sources.find(printed))
        .map(|index| &program.files[index]);
    Site {
        number: error
            .code
            .strip_prefix("CS")
            .and_then(|digits| digits.parse().ok())
            .unwrap_or(0),
        quoted: error.quoted(),
        message: &error.message,
        place: file.and_then(|file| {
            Some((
                file,
                syntax::index_at(file.text, &file.tokens, error.line, error.column)?,
            ))
        }),
    }
}

impl Judge<'_> {
    fn cause(&self, code: &str, site: &Site) -> Problem {
        let symbol = site.quoted.first().copied();
        match site.number {
            0 if pattern!(r"^(?:MSB|NU|NETSDK|APPX|RG)\d").is_match(code) => {
                blame(FailureCause::D1, None, "")
            }
            0 if pattern!(r"^(?:BC|FS)\d").is_match(code) => Problem {
                note: Some("cannot tell: Lab reads C# only".into()),
                ..Problem::default()
            },
            number if ENVIRONMENT.contains(&number) => blame(FailureCause::D1, symbol, ""),
            579 if site.place.is_none() => blame(
                FailureCause::D1,
                symbol,
                "generated files are compiled twice; look for a stray obj folder",
            ),
            103 | 246 => self.unknown_name(site),
            234 => self.unknown_in_namespace(site),
            117 | 426 | 1061 | 1929 => self.unknown_member(site),
            115 | 539 => self.unknown_override(site),
            612 | 618 | 619 => self.obsolete(site),
            number if misuse::CODES.iter().any(|codes| codes.contains(&number)) => {
                self.misuse(site)
            }
            _ => blame(FailureCause::B1, symbol, ""),
        }
    }

    /// Whether the error's file has a `using` of this namespace.
    fn imports(&self, site: &Site, namespace: &str) -> bool {
        site.place.is_some_and(|(file, _)| {
            file.usings.contains(&namespace) || self.program.global_usings.contains(&namespace)
        })
    }

    fn is_api_type(&self, name: &str) -> bool {
        self.current.has_type(name) && !self.program.types.contains(name)
    }

    /// `problem`, unless only an inventory could tell.
    fn if_known(&self, problem: Problem) -> Problem {
        match self.current.is_empty() {
            true => Problem {
                symbol: problem.symbol,
                note: Some(
                    "cannot tell the cause with no API inventory; `lab api inventory` makes one"
                        .into(),
                ),
                ..Problem::default()
            },
            false => problem,
        }
    }
}

/// A3, with the last version that had it.
fn outdated(
    symbol: &str,
    version: &str,
    replacement: Option<String>,
    nearest: Vec<String>,
) -> Problem {
    let note = format!("this is how version {version} had it");
    let nearest = if replacement.is_some() {
        Vec::new()
    } else {
        nearest
    };
    Problem {
        version: Some(version.to_owned()),
        replacement,
        nearest,
        ..blame(FailureCause::A3, Some(symbol), note)
    }
}

/// How many keys apart two names are, if few enough for a slip.
fn slip(a: &str, b: &str) -> Option<usize> {
    let allowed = if a.len() >= 8 { 2 } else { 1 };
    (a != b && a.len() > 2 && a.len().abs_diff(b.len()) <= allowed)
        .then(|| strsim::osa_distance(&a.to_lowercase(), &b.to_lowercase()))
        .filter(|distance| *distance <= allowed)
}
