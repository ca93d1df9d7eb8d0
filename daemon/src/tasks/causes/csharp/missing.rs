//! Names that the compiler cannot find.

use lab_protocol::tasks::{Fault, Problem};

use super::{Judge, Site, outdated};
use crate::tasks::api::{Inventory, Member, Type, likeness, simple};
use crate::tasks::causes::{base_library, blame, revit};

impl<'a> Site<'a> {
    /// The quoted name that is missing, and the one that it was looked for in. Languages order them
    /// differently, so the source decides where it can.
    fn name_and_owner(&self, name_is_first: bool) -> (&'a str, &'a str) {
        let first = self.quoted.first().copied().unwrap_or_default();
        let second = self.quoted.iter().copied().find(|other| *other != first).unwrap_or(first);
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

    fn is_in_using(&self) -> bool {
        let mut before =
            (1..20).map(|back| self.token(-back)).take_while(|text| ![";", "{", "}", "(", ""].contains(text));
        before.any(|text| text == "using") && [".", ";"].contains(&self.token(1))
    }
}

/// How many keys apart two names are, if few enough for a slip.
fn slip(a: &str, b: &str) -> Option<usize> {
    let allowed = if a.len() >= 8 { 2 } else { 1 };
    (a != b && a.len() > 2 && a.len().abs_diff(b.len()) <= allowed)
        .then(|| strsim::osa_distance(&a.to_lowercase(), &b.to_lowercase()))
        .filter(|distance| *distance <= allowed)
}

impl Judge<'_> {
    pub(super) fn lacks_api(&self, site: &Site) -> bool {
        match (site.number, site.name_and_owner(true)) {
            (246, (name, _)) => !name.is_empty() && self.current.has_namespace(name),
            (234, (name, namespace)) => self.current.has_namespace(&format!("{namespace}.{name}")),
            _ => false,
        }
    }

    pub(super) fn lacks_library(&self, site: &Site) -> bool {
        let name = site.name_and_owner(true).0;
        let known = self
            .program
            .namespaces
            .iter()
            .copied()
            .chain(self.current.namespaces())
            .chain(["System", "Microsoft"]);
        let is_known = known
            .flat_map(|known| known.split('.'))
            .any(|known| known == name || slip(name, known).is_some());
        site.number == 246 && site.is_in_using() && site.token(-1) != "=" && !is_known
    }

    fn is_revit(&self, site: &Site) -> bool {
        self.current.has_namespace(revit::NAMESPACE)
            || site.place.is_some_and(|(file, _)| file.text.contains(revit::NAMESPACE))
    }

    fn nearest_types(&self, name: &str) -> Vec<String> {
        self.current.nearest_types(name).into_iter().map(Type::shown).collect()
    }

    fn older_type(&self, site: &Site, name: &str, fits: impl Fn(&Type) -> bool) -> Option<Problem> {
        let known = revit::removed(name).filter(|_| self.is_revit(site));
        let replacement = known.map(|(_, replacement)| replacement.to_owned());
        let found = self
            .previous
            .iter()
            .find_map(|older| Some((older, older.types_named(name).iter().find(|own| fits(own))?)));
        match found {
            Some((older, own)) => {
                Some(outdated(name, &older.version, own.advice().or(replacement), self.nearest_types(name)))
            }
            None => known.map(|(version, _)| outdated(name, version, replacement, Vec::new())),
        }
    }

    /// CS0103 and CS0246: a name that stands alone.
    pub(super) fn unknown_name(&self, site: &Site) -> Problem {
        let name = simple(site.quoted.first().unwrap_or(&""));
        let general = |note: String| blame(Fault::B1, Some(name), note);
        let environment = |note| blame(Fault::D1, Some(name), note);
        let usings = site.place.map(|(file, _)| [&file.usings[..], &self.program.global_usings].concat());
        if self.lacks_api(site) || self.api_is_absent && self.current.has_type(name) {
            return environment("the API has it, so the project does not reference the API's assembly");
        }
        if self.lacks_library(site) {
            return environment("no referenced assembly has this namespace");
        }
        if self.program.types.contains(name) || self.program.namespaces.contains(name) {
            return general("the project declares it; a `using` or a project reference is missing".into());
        }
        if let Some(own) = self.current.types_named(name).first() {
            let is_imported =
                |own: &Type| usings.as_ref().is_some_and(|all| all.contains(&own.entry.namespace.as_str()));
            return match own.entry.owner.split('<').next() {
                Some(nested) if nested.contains('.') => general(format!("it is nested: write {nested}")),
                _ if is_imported(own)
                    && site.number == 246
                    && self.current.types_named(name).len() == 1
                    && !site.place.is_some_and(|(file, _)| file.text.contains("using static")) =>
                {
                    environment(
                        "the inventory has it in an imported namespace, so its assembly is missing or is another version",
                    )
                }
                _ => general(format!("add `using {};`", own.entry.namespace)),
            };
        }
        // A name used as a value, and not as `Name.Member`, is a variable or one of the project's methods.
        let is_value =
            site.number == 103 && site.place.is_some() && site.token(1) != "." && site.token(1) != "<";
        if is_value || !name.starts_with(char::is_uppercase) {
            return general(String::new());
        }
        if let Some(older) = self.older_type(site, name, |_| true) {
            return older;
        }
        if base_library::has_type(name) || base_library::has_type(site.token(0)) {
            return general("it is a base-library name; a `using` is missing".into());
        }
        let locals: Vec<&str> =
            site.place.iter().flat_map(|(file, _)| file.declared()).filter(|_| site.number == 103).collect();
        let nearest = |names: &mut dyn Iterator<Item = &str>| {
            names.filter_map(|other| Some((slip(name, other)?, other.to_owned()))).min()
        };
        let from_api = nearest(&mut self.current.types().map(|own| own.name.as_str()))
            .map_or(usize::MAX, |(distance, _)| distance);
        let own = nearest(&mut self.program.types.iter().chain(&locals).copied())
            .filter(|(distance, _)| *distance <= from_api);
        let meant = own.or(nearest(&mut base_library::types().chain(["System"]).map(|name| name as &str))
            .filter(|(distance, _)| *distance == 1 && from_api > 1));
        if let Some((_, meant)) = meant {
            return general(format!("probably a slip for {meant}"));
        }
        let is_parameter =
            name.len() == 1 || name.starts_with('T') && name[1..].starts_with(char::is_uppercase);
        let names_api = |text: &str| self.current.has_type(text) || self.current.has_namespace(text);
        let is_apart = !self.current.is_empty()
            && self.program.global_usings.is_empty()
            && site.place.is_some_and(|(file, _)| !file.tokens.iter().any(|token| names_api(token.text)));
        if is_parameter || is_apart || locals.contains(&name) || site.is_in_using() {
            return general(String::new());
        }
        if self.library_is_absent {
            return environment("it may belong to the library that is not referenced");
        }
        let invented = blame(Fault::A1, Some(name), "neither the API, .NET nor the project has this type");
        self.if_known(Problem { nearest: self.nearest_types(name), ..invented })
    }

    /// CS0234: a name that is not in its namespace.
    pub(super) fn unknown_in_namespace(&self, site: &Site) -> Problem {
        let (name, namespace) = site.name_and_owner(true);
        let full = format!("{namespace}.{name}");
        let symbol = Some(full.as_str());
        let root = namespace.split('.').next().unwrap_or_default();
        if self.lacks_api(site)
            || self.current.types_named(name).iter().any(|own| own.entry.namespace == namespace)
        {
            return blame(
                Fault::D1,
                symbol,
                "the API has it, so the project does not reference its assembly",
            );
        }
        if let Some(older) = self.previous.iter().find(|older| older.has_namespace(&full)) {
            return outdated(&full, &older.version, None, Vec::new());
        }
        if !self.current.has_namespace(namespace) {
            let is_general =
                ["System", "Microsoft"].contains(&root) || self.program.namespaces.contains(root);
            let general = blame(Fault::B1, symbol, "");
            return if is_general { general } else { self.if_known(general) };
        }
        if let Some(older) = self.older_type(site, name, |own| own.entry.namespace == namespace) {
            return older;
        }
        if let Some(own) = self.current.types_named(name).first() {
            return Problem {
                nearest: vec![own.shown()],
                ..blame(Fault::A2, symbol, "the type is in another namespace")
            };
        }
        if self.program.namespaces.contains(name) && self.program.namespaces.contains(root) {
            return blame(Fault::B1, symbol, "the project declares it; a project reference is missing");
        }
        let mut nearest: Vec<String> =
            self.current.namespaces().filter(|own| own.starts_with(namespace)).map(String::from).collect();
        nearest
            .sort_by(|a, b| likeness(simple(b), name).total_cmp(&likeness(simple(a), name)).then(a.cmp(b)));
        nearest.truncate(5);
        let nearest =
            if site.is_in_using() || site.place.is_none() { nearest } else { self.nearest_types(name) };
        Problem { nearest, ..blame(Fault::A1, symbol, format!("{namespace} has no {name}")) }
    }

    /// CS0117, CS0426, CS1061 and CS1929: a member that a type lacks.
    pub(super) fn unknown_member(&self, site: &Site) -> Problem {
        let (name, written) = site.name_and_owner(site.number == 426);
        let owner = if written.ends_with(']') { "Array" } else { simple(written) };
        // What a project's class lacks may have been expected of the API's class that it extends.
        let is_own = || {
            self.program
                .files
                .iter()
                .flat_map(|file| file.declared())
                .any(|own| own == name || slip(name, own).is_some())
        };
        let base = self.program.bases.get(owner).copied().filter(|base| self.is_api_type(base) && !is_own());
        self.member_of(site, base.unwrap_or(owner), name)
    }

    /// CS0115 and CS0539: `override` or an explicit implementation of something that the base lacks.
    pub(super) fn unknown_override(&self, site: &Site) -> Problem {
        let name = simple(site.quoted.first().unwrap_or(&""));
        let base = site.place.and_then(|(file, at)| {
            let class = (0..at).rev().find(|&at| file.text_at(at) == "class")?;
            (class + 2..at)
                .map(|at| file.text_at(at))
                .take_while(|text| *text != "{")
                .find(|text| self.is_api_type(text))
        });
        base.map_or_else(|| blame(Fault::B1, Some(name), ""), |base| self.member_of(site, base, name))
    }

    fn member_of(&self, site: &Site, owner: &str, name: &str) -> Problem {
        let symbol = format!("{owner}.{name}");
        let with = |fault, note: &str| blame(fault, Some(&symbol), note);
        let lineage = self.current.lineage(owner);
        let removed = lineage
            .iter()
            .find_map(|base| revit::removed(&format!("{base}.{name}")))
            .filter(|_| self.is_revit(site));
        let is_sequence = lineage.iter().any(|base| base_library::is_sequence(base))
            || !self.current.overloads(Some(owner), "GetEnumerator").is_empty()
            || !self.current.knows_bases && site.number != 117;
        if self.program.types.contains(owner) || self.program.extensions.contains(name) {
            return with(Fault::B1, "it is the project's own");
        }
        if !self.current.has_type(owner) {
            let is_general = base_library::has_type(owner)
                || !owner.starts_with(char::is_uppercase)
                || base_library::is_linq(name, false);
            return match removed {
                Some((version, replacement)) => {
                    outdated(&symbol, version, Some(replacement.into()), Vec::new())
                }
                None if is_general => with(Fault::B1, ""),
                None => self.if_known(with(Fault::B1, "the type is not the API's")),
            };
        }
        let anywhere = self.current.overloads(None, name);
        let nearest = || self.current.nearest_members(owner, name).into_iter().map(Member::shown).collect();
        let extends = |member: &&&Member| {
            member.entry.signature.contains("(this ")
                && member.parameter_type(0).is_some_and(|on| lineage.contains(&on) || on.len() == 1)
        };
        if let Some(extension) = anywhere.iter().find(extends) {
            return with(
                Fault::B1,
                &format!("it is an extension method; add `using {};`", extension.entry.namespace),
            );
        }
        let own = self.current.overloads(Some(owner), name);
        if !own.is_empty() {
            return Problem {
                nearest: own.into_iter().map(Member::shown).collect(),
                ..with(Fault::A2, "the inventory has it, but not for this use")
            };
        }
        if let Some((older, advice)) =
            self.previous.iter().find_map(|older| Some((older, self.had(older, owner, name)?)))
        {
            let replacement = advice.or(removed.map(|(_, replacement)| replacement.into()));
            return outdated(&symbol, &older.version, replacement, nearest());
        }
        if let Some((version, replacement)) = removed {
            return outdated(&symbol, version, Some(replacement.into()), Vec::new());
        }
        if site.number != 117 && base_library::is_linq(name, is_sequence) {
            return with(
                Fault::B1,
                if is_sequence {
                    "it is LINQ's; `using System.Linq;` or a `Cast<T>()` is missing"
                } else {
                    "it is LINQ's"
                },
            );
        }
        if ["GetAwaiter", "GetEnumerator", "Deconstruct"].contains(&name) || site.number == 1929 {
            return with(Fault::A2, "the type cannot be used this way");
        }
        let is_derived =
            |member: &&&Member| self.current.lineage(simple(&member.entry.owner)).contains(&owner);
        let derived: Vec<String> =
            anywhere.iter().filter(is_derived).take(5).map(|member| member.shown()).collect();
        if site.number == 1061 && !derived.is_empty() {
            return Problem {
                nearest: derived,
                ..with(Fault::A2, "a derived type has it; a cast is missing")
            };
        }
        Problem { nearest: nearest(), ..with(Fault::A1, &format!("{owner} has no {name}")) }
    }

    /// Whether an older version had the member, and what its obsolete mark advised.
    fn had(&self, older: &Inventory, owner: &str, name: &str) -> Option<Option<String>> {
        // Where the older inventory lists no bases, today's stand in; failing those, any type counts.
        let lineage = self.current.lineage(owner);
        let mut members: Vec<&Member> =
            lineage.iter().flat_map(|base| older.overloads(Some(base), name)).collect();
        if members.is_empty()
            && !older.knows_bases
            && !self.current.knows_bases
            && !self.current.has_member(name)
        {
            members = older.overloads(None, name);
        }
        let nested = older.types_named(name).iter().any(|own| own.entry.owner == format!("{owner}.{name}"));
        (nested || !members.is_empty()).then(|| members.iter().find_map(|member| member.advice()))
    }
}
