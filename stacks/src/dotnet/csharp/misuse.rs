//! Errors about something that exists: the API's (A2, or A3 if an older version allowed it) or not (B1).

use lab_base::pattern;
use lab_protocol::tasks::{FailureCause, Problem};

use super::program::Use;
use super::{Judge, Site, outdated};
use crate::api::{Inventory, Member, simple};
use crate::compilers::blame;
use crate::dotnet::base_library;
use crate::syntax;

/// Errors at one argument of a call.
const AT_ARGUMENT: &[u32] = &[
    1502, 1503, 1510, 1593, 1615, 1620, 1660, 1739, 1740, 1744, 8323,
];
/// Errors at the name of what is called.
const AT_CALLEE: &[u32] = &[121, 305, 308, 411, 571, 1501, 1729, 1955, 7036];
/// Errors about a value. Its type alone is no misuse: `int n = wall;` is plain C#.
const AT_VALUE: &[u32] = &[
    19, 23, 29, 30, 37, 39, 131, 201, 206, 266, 446, 815, 1656, 8917,
];
/// Errors that quote a type first, and say what it cannot be or do.
const OF_TYPE: &[u32] = &[21, 718, 723, 1579, 1674, 1922];
/// Errors that quote the type or the member.
const OF_QUOTED: &[u32] = &[
    70, 79, 118, 119, 120, 122, 123, 143, 144, 154, 176, 191, 198, 200, 239, 271, 272, 310, 311,
    315, 428, 452, 453, 506, 507, 508, 509, 534, 535, 709, 712, 738, 1540, 1545, 1546, 1612, 1913,
    1914, 8852, 9035,
];
/// Misuses of a type or member that exists, which are A2 if it is the API's.
pub const CODES: [&[u32]; 5] = [AT_ARGUMENT, AT_CALLEE, AT_VALUE, OF_TYPE, OF_QUOTED];

/// `Wall` and `Create` for `Acme.Wall.Create<T>(Model)`.
fn owner_and_member(quoted: &str) -> Option<(&str, &str)> {
    let found =
        pattern!(r"^(?:\w+\.)*?(\w+)(?:<[^()]*?>)?\.(\w+)(?:<[^()]*>)?(?:\.[gs]et)?(?:[(\[].*)?$")
            .captures(quoted)?;
    Some((found.get(1)?.as_str(), found.get(2)?.as_str()))
}

impl<'a> Judge<'a> {
    pub(super) fn obsolete(&self, site: &Site) -> Problem {
        let written = site.quoted.first().copied().unwrap_or_default();
        let symbol = written.split('(').next().unwrap_or(written);
        let owner = owner_and_member(written).map_or(simple(written), |(owner, _)| owner);
        if !self.is_api_type(owner) {
            let general = blame(FailureCause::B1, Some(symbol), "");
            return if self.is_plainly_general(owner) {
                general
            } else {
                self.if_known(general)
            };
        }
        let usable = |older: &&Inventory| match owner_and_member(written) {
            Some((owner, name)) => {
                let name = if name == owner { ".ctor" } else { name };
                older
                    .overloads(Some(owner), name)
                    .iter()
                    .any(|member| !member.entry.obsolete.starts_with("error"))
            }
            None => older.has_type(owner),
        };
        let advice = site
            .message
            .split_once(written)
            .and_then(|(_, rest)| rest.split_once(':'));
        let replacement = advice.map(|(_, text)| text.trim().trim_matches(['\'', '"']).to_owned());
        match self.previous.iter().find(usable) {
            Some(older) => outdated(symbol, &older.version, replacement, Vec::new()),
            None => Problem {
                replacement,
                ..blame(FailureCause::A3, Some(symbol), "the API marks it obsolete")
            },
        }
    }

    fn is_plainly_general(&self, owner: &str) -> bool {
        self.program.types.contains(owner)
            || base_library::has_type(owner) && !self.current.is_empty()
            || !owner.starts_with(char::is_uppercase)
    }

    /// The member that an error is about: from the message where it names one, else from the source.
    fn subject<'s>(&'s self, site: &'s Site<'s>) -> Option<Use<'s>> {
        if OF_TYPE.contains(&site.number) {
            let name = site.quoted.first().filter(|name| !name.ends_with(']'))?;
            return Some(Use {
                owner: Some(simple(name)),
                name: "",
                arguments: None,
            });
        }
        let in_source = site.place.and_then(|(file, at)| {
            let name = match site.number {
                number if AT_ARGUMENT.contains(&number) => {
                    syntax::enclosing_call(&file.tokens, at)?
                }
                number if AT_CALLEE.contains(&number) => at,
                // It points at the variable, and is about its value.
                815 => syntax::chain_end(&file.tokens, at + 2)?,
                _ => syntax::chain_end(&file.tokens, at)?,
            };
            file.use_at(name, self.current)
        });
        if AT_VALUE.contains(&site.number) {
            let assigned = || {
                let (file, at) = site.place.filter(|_| site.token(-1) == "=")?;
                file.use_at(at.checked_sub(2)?, self.current)
            };
            // An indexer's result needs a cast, as a method's may.
            let indexed = || {
                let owner = site
                    .quoted
                    .first()
                    .map(|quoted| simple(quoted))
                    .filter(|name| self.is_api_type(name))?;
                (site.number == 266 && site.token(1) == "[").then_some(Use {
                    owner: Some(owner),
                    name: "",
                    arguments: None,
                })
            };
            return in_source
                .filter(|found| found.name != ".ctor")
                .or_else(assigned)
                .or_else(indexed);
        }
        let arguments = in_source.as_ref().and_then(|found| found.arguments);
        if AT_ARGUMENT.contains(&site.number) && site.place.is_some() {
            return in_source;
        }
        let members = site
            .quoted
            .iter()
            .filter_map(|quoted| owner_and_member(quoted));
        let members = members.filter(|(owner, _)| {
            !self
                .current
                .namespaces()
                .any(|space| simple(space) == *owner)
                || self.current.has_type(owner)
        });
        let named = members.min_by_key(|(owner, _)| !self.is_api_type(owner));
        if let Some((owner, name)) = named.filter(|_| !AT_ARGUMENT.contains(&site.number)) {
            return Some(Use {
                owner: Some(owner),
                name: if name == owner { ".ctor" } else { name },
                arguments,
            });
        }
        let api_type = site
            .quoted
            .iter()
            .map(|quoted| simple(quoted))
            .find(|name| self.is_api_type(name));
        let first = site.quoted.first().map(|quoted| simple(quoted));
        match site.number {
            1501 if site.place.is_none() => Some(Use {
                owner: None,
                name: first?,
                arguments,
            }),
            1501 => in_source,
            143 | 144 | 712 | 1729 => Some(Use {
                owner: first,
                name: ".ctor",
                arguments,
            }),
            _ => in_source.or(api_type.map(|owner| Use {
                owner: Some(owner),
                name: "",
                arguments,
            })),
        }
    }

    pub(super) fn misuse(&self, site: &Site) -> Problem {
        let Some(Use {
            owner,
            name,
            arguments,
        }) = self.subject(site)
        else {
            return blame(FailureCause::B1, site.quoted.first().copied(), "");
        };
        let symbol = match (owner, name) {
            (Some(owner), "" | ".ctor") => owner.to_owned(),
            (Some(owner), name) if owner.starts_with(char::is_alphabetic) => {
                format!("{owner}.{name}")
            }
            _ => name.to_owned(),
        };
        let general = blame(FailureCause::B1, Some(&symbol), "");
        let overloads = self.current.overloads(owner, name);
        let is_api = match owner {
            // LINQ's and the project's own extension methods are called on the API's types too.
            Some(owner) if self.is_api_type(owner) => {
                !overloads.is_empty()
                    || !base_library::is_linq(name, true)
                        && !self.program.extensions.contains(name)
                        && !["ToString", "Equals"].contains(&name)
            }
            Some(_) => false,
            // The type that the argument should have had tells whose method it is.
            None if site.number == 1503
                && site
                    .quoted
                    .get(1)
                    .is_some_and(|name| self.is_api_type(simple(name))) =>
            {
                let wanted = Some(simple(site.quoted[1]));
                let takes_it =
                    |member: &&Member| (0..20).any(|place| member.parameter_type(place) == wanted);
                overloads.iter().any(takes_it) && !base_library::is_everyday(name)
            }
            None => {
                !overloads.is_empty()
                    && !self.program.methods.contains(name)
                    && !base_library::is_everyday(name)
            }
        };
        if !is_api {
            let is_plain = owner.is_some_and(|owner| self.is_plainly_general(owner))
                || self.program.methods.contains(name);
            return if is_plain {
                general
            } else {
                self.if_known(general)
            };
        }
        let nearest: Vec<String> = overloads
            .iter()
            .take(5)
            .map(|member| member.shown())
            .collect();
        let allowed = |older: &'a Inventory| {
            let is_gone = |old: &&Member| {
                overloads
                    .iter()
                    .all(|now| now.entry.signature != old.entry.signature)
            };
            let fits = |member: &Member| fits(site, member, arguments);
            let old = older
                .overloads(owner, name)
                .into_iter()
                .filter(is_gone)
                .find(|old| fits(old))?;
            // Two tools may spell one signature differently, so the use must also fit no current overload.
            (!overloads.iter().any(|now| fits(now))).then_some((older, old))
        };
        match self.previous.iter().find_map(allowed) {
            Some((older, old)) => outdated(
                &symbol,
                &older.version,
                old.advice().or(nearest.first().cloned()),
                Vec::new(),
            ),
            None => Problem {
                nearest,
                ..blame(FailureCause::A2, Some(&symbol), "")
            },
        }
    }
}

/// Whether `member` would have accepted the use that the error complains of.
fn fits(site: &Site, member: &Member, arguments: Option<usize>) -> bool {
    let unquoted = pattern!(r#"'[^']*'|"[^"]*""#).replace_all(site.message, "");
    let number = pattern!(r"\d+")
        .find(&unquoted)
        .and_then(|digits| digits.as_str().parse::<usize>().ok());
    let is_quoted = |place: usize, own: Option<&str>| {
        own.is_some() && own == site.quoted.get(place).map(|quoted| simple(quoted))
    };
    match site.number {
        1501 | 1729 => number
            .or(arguments)
            .is_some_and(|count| member.takes(count)),
        7036 => arguments.is_some_and(|count| member.takes(count)),
        1503 => {
            let given = number.and_then(|place| member.parameter_type(place.checked_sub(1)?));
            arguments.is_none_or(|count| member.takes(count)) && is_quoted(0, given)
        }
        29 | 266 => is_quoted(1, member.returns()),
        200 | 272 => member.entry.signature.contains("set;"),
        122 | 143 => arguments.is_none_or(|count| member.takes(count)),
        _ => false,
    }
}
