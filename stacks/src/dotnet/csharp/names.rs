//! Types and namespaces that the compiler cannot find.

use lab_base::pattern;
use lab_protocol::tasks::{FailureCause, Problem};

use super::{Judge, Site, libraries, outdated, slip};
use crate::api::{Type, likeness, simple};
use crate::compilers::blame;
use crate::dotnet::{base_library, revit};

/// An API with this many types has most of the words of its field.
const LARGE: usize = 50;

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

    pub(super) fn is_revit(&self, site: &Site) -> bool {
        self.current.has_namespace(revit::NAMESPACE)
            || site
                .place
                .is_some_and(|(file, _)| file.text.contains(revit::NAMESPACE))
    }

    fn nearest_types(&self, name: &str) -> Vec<String> {
        self.current
            .nearest_types(name)
            .into_iter()
            .map(Type::shown)
            .collect()
    }

    fn older_type(&self, site: &Site, name: &str, fits: impl Fn(&Type) -> bool) -> Option<Problem> {
        let known = revit::removed(name).filter(|_| self.is_revit(site));
        let replacement = known.map(|(_, replacement)| replacement.to_owned());
        let found = self
            .previous
            .iter()
            .find_map(|older| Some((older, older.types_named(name).iter().find(|own| fits(own))?)));
        match found {
            Some((older, own)) => Some(outdated(
                name,
                &older.version,
                own.advice().or(replacement),
                self.nearest_types(name),
            )),
            None => known.map(|(version, _)| outdated(name, version, replacement, Vec::new())),
        }
    }

    /// CS0103 and CS0246: a name that stands alone.
    pub(super) fn unknown_name(&self, site: &Site) -> Problem {
        let name = simple(site.quoted.first().unwrap_or(&""));
        let general = |note: String| blame(FailureCause::B1, Some(name), note);
        let environment = |note| blame(FailureCause::D1, Some(name), note);
        if self.lacks_api(site) || self.api_is_absent && self.current.has_type(name) {
            return environment(
                "the API has it, so the project does not reference the API's assembly",
            );
        }
        if self.lacks_library(site) {
            return environment("no referenced assembly has this namespace");
        }
        if self.program.types.contains(name) || self.program.namespaces.contains(name) {
            return general(
                "the project declares it; a `using` or a project reference is missing".into(),
            );
        }
        if let Some(own) = self.current.types_named(name).first() {
            let is_imported = |own: &Type| self.imports(site, &own.entry.namespace);
            return match own.entry.owner.split('<').next() {
                Some(nested) if nested.contains('.') => {
                    general(format!("it is nested: write {nested}"))
                }
                _ if is_imported(own)
                    && site.number == 246
                    && self.current.types_named(name).len() == 1
                    && !site
                        .place
                        .is_some_and(|(file, _)| file.text.contains("using static")) =>
                {
                    environment(
                        "the inventory has it in an imported namespace, so its assembly is missing or is another version",
                    )
                }
                _ => general(format!("add `using {};`", own.entry.namespace)),
            };
        }
        // A name used as a value, and not as `Name.Member`, is a variable or one of the project's methods.
        let is_value = site.number == 103
            && site.place.is_some()
            && site.token(1) != "."
            && site.token(1) != "<";
        if let Some(owner) = self.implied_owner(site, name).filter(|_| is_value) {
            return self.member_of(site, owner, name);
        }
        if is_value || !name.starts_with(char::is_uppercase) {
            return general(String::new());
        }
        if let Some(older) = self.older_type(site, name, |_| true) {
            return older;
        }
        if base_library::has_type(name)
            || site.may_be_attribute() && base_library::has_attribute(name)
        {
            return general("it is a base-library name; a `using` is missing".into());
        }
        if let Some(namespace) = self.libraries.namespace_of_type(name) {
            return general(format!("another library has it; add `using {namespace};`"));
        }
        // Only a namespace or an outer type stands before a dot in the name of a type.
        if site.token(1) == "."
            && (libraries::is_package(name) || site.number == 246 && !self.is_near_api(name))
        {
            return environment("no referenced assembly has this namespace");
        }
        let locals: Vec<&str> = site
            .place
            .iter()
            .flat_map(|(file, _)| file.declared())
            .filter(|_| site.number == 103)
            .collect();
        if let Some(meant) = self.meant(site, name, &locals) {
            return general(format!("probably a slip for {meant}"));
        }
        let is_parameter =
            name.len() == 1 || name.starts_with('T') && name[1..].starts_with(char::is_uppercase);
        let names_api =
            |text: &str| self.current.has_type(text) || self.current.has_namespace(text);
        let is_apart = !self.current.is_empty()
            && self.program.global_usings.is_empty()
            && site
                .place
                .is_some_and(|(file, _)| !file.tokens.iter().any(|token| names_api(token.text)));
        if is_parameter
            || is_apart && !self.library_is_absent
            || locals.contains(&name)
            || site.is_in_using()
        {
            return general(String::new());
        }
        if self.library_is_absent {
            return environment("it may belong to the library that is not referenced");
        }
        if self.is_foreign_to_api(name) {
            return general(
                "the API has nothing like it, so it may be the project's own and not yet written"
                    .into(),
            );
        }
        let invented = blame(
            FailureCause::A1,
            Some(name),
            "neither the API, .NET nor the project has this type",
        );
        self.if_known(Problem {
            nearest: self.nearest_types(name),
            ..invented
        })
    }

    fn is_near_api(&self, name: &str) -> bool {
        self.current.is_empty()
            || self
                .current
                .types()
                .any(|own| likeness(name, &own.name) > 0.6)
    }

    /// Whether a name of several words begins with one that none of a large API's types has, and does not end as one
    /// of them is named.
    fn is_foreign_to_api(&self, name: &str) -> bool {
        let Some(first) = pattern!("^I?([A-Z][a-z]{2,})[A-Z]").captures(name) else {
            return false;
        };
        self.current.types().count() >= LARGE
            && !self.current.types().any(|own| {
                let is_its_kind =
                    name.ends_with(&own.name) && own.name.matches(char::is_uppercase).count() > 1;
                is_its_kind || own.name.contains(&first[1])
            })
    }

    /// The API's type that a bare name was expected of: the base of its class, or one under `using static`.
    fn implied_owner<'s>(&'s self, site: &Site<'s>, name: &str) -> Option<&'s str> {
        let (file, _) = site.place?;
        let mut own = file.declared().chain(self.program.methods.iter().copied());
        let is_own = |own: &str| {
            own == name || own.starts_with(char::is_uppercase) && slip(name, own).is_some()
        };
        if !name.starts_with(char::is_uppercase) || own.any(is_own) {
            return None;
        }
        let base = site
            .class()
            .and_then(|class| self.program.bases.get(class).copied());
        let is_class = |name: &&str| {
            self.current
                .types_named(name)
                .iter()
                .any(|own| own.entry.kind != "interface")
        };
        let statics = file
            .usings
            .iter()
            .chain(&self.program.global_usings)
            .filter(|_| site.token(1) == "(");
        let statics = statics.filter(|name| {
            !self.current.has_namespace(name) && self.program.statics.contains(*name)
        });
        base.filter(is_class)
            .into_iter()
            .chain(statics.map(|name| simple(name)))
            .find(|name| self.is_api_type(name))
    }

    /// The project's or the base library's name that `name` is a slip for, unless the API has a nearer one.
    fn meant(&self, site: &Site, name: &str, locals: &[&str]) -> Option<String> {
        let nearest = |names: &mut dyn Iterator<Item = &str>| {
            names
                .filter_map(|other| Some((slip(name, other)?, other.to_owned())))
                .min()
        };
        let from_api = nearest(&mut self.current.types().map(|own| own.name.as_str()));
        let from_api = from_api.map_or(usize::MAX, |(distance, _)| distance);
        // In `Door door = Door.Create()`, the name is meant as a type and not as the variable.
        let members = self.current.overloads(None, site.token(2));
        let is_instance = members
            .iter()
            .any(|member| !member.entry.signature.contains("static "));
        let is_declared_type = site
            .place
            .is_some_and(|(file, _)| file.declares_one_of(name));
        let fits = |local: &&str| {
            local.starts_with(char::is_uppercase) || is_instance && !is_declared_type
        };
        let mut own = self
            .program
            .types
            .iter()
            .copied()
            .chain(locals.iter().copied().filter(fits));
        let mut general = base_library::types()
            .chain(["System"])
            .filter(|own| base_library::is_slip(name, own));
        let own = nearest(&mut own).filter(|(distance, _)| *distance <= from_api);
        let general = nearest(&mut general.by_ref().map(|own| own as &str));
        own.or(general.filter(|(distance, _)| *distance <= 1 && *distance < from_api))
            .map(|(_, meant)| meant)
    }

    /// CS0234: a name that is not in its namespace.
    pub(super) fn unknown_in_namespace(&self, site: &Site) -> Problem {
        let (name, namespace) = site.name_and_owner(true);
        let full = format!("{namespace}.{name}");
        let symbol = Some(full.as_str());
        let root = namespace.split('.').next().unwrap_or_default();
        if self.lacks_api(site)
            || self
                .current
                .types_named(name)
                .iter()
                .any(|own| own.entry.namespace == namespace)
        {
            return blame(
                FailureCause::D1,
                symbol,
                "the API has it, so the project does not reference its assembly",
            );
        }
        if let Some(older) = self
            .previous
            .iter()
            .find(|older| older.has_namespace(&full))
        {
            return outdated(&full, &older.version, None, Vec::new());
        }
        let is_package = namespace == "Microsoft" && !base_library::has_type(name)
            || namespace.starts_with("Microsoft.Extensions");
        if is_package
            && self
                .current
                .namespaces()
                .all(|own| slip(name, simple(own)).is_none())
        {
            return blame(
                FailureCause::D1,
                symbol,
                "no referenced assembly has this namespace",
            );
        }
        if !self.current.has_namespace(namespace) || namespace == "System" {
            let is_general =
                ["System", "Microsoft"].contains(&root) || self.program.namespaces.contains(root);
            let general = blame(FailureCause::B1, symbol, "");
            return if is_general {
                general
            } else {
                self.if_known(general)
            };
        }
        if let Some(older) = self.older_type(site, name, |own| own.entry.namespace == namespace) {
            return older;
        }
        if let Some(own) = self.current.types_named(name).first() {
            return Problem {
                nearest: vec![own.shown()],
                ..blame(FailureCause::A2, symbol, "the type is in another namespace")
            };
        }
        if self.program.namespaces.contains(name) && self.program.namespaces.contains(root) {
            return blame(
                FailureCause::B1,
                symbol,
                "the project declares it; a project reference is missing",
            );
        }
        let mut nearest: Vec<String> = self
            .current
            .namespaces()
            .filter(|own| own.starts_with(namespace))
            .map(String::from)
            .collect();
        nearest.sort_by(|a, b| {
            likeness(simple(b), name)
                .total_cmp(&likeness(simple(a), name))
                .then(a.cmp(b))
        });
        nearest.truncate(5);
        let nearest = if site.is_in_using() || site.place.is_none() {
            nearest
        } else {
            self.nearest_types(name)
        };
        Problem {
            nearest,
            ..blame(
                FailureCause::A1,
                symbol,
                format!("{namespace} has no {name}"),
            )
        }
    }
}
