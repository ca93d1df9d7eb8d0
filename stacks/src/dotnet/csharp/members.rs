//! Members that the compiler cannot find.

use lab_protocol::tasks::{FailureCause, Problem};

use super::{Judge, Site, outdated, slip};
use crate::api::{Inventory, Member, simple};
use crate::compilers::blame;
use crate::dotnet::{base_library, revit};

impl Judge<'_> {
    /// CS0117, CS0426, CS1061 and CS1929: a member that a type lacks.
    pub(super) fn unknown_member(&self, site: &Site) -> Problem {
        let (name, written) = site.name_and_owner(site.number == 426);
        let owner = if written.ends_with(']') {
            "Array"
        } else {
            simple(written)
        };
        // What a project's class lacks may have been expected of the API's class that it extends.
        let is_own = || {
            self.program
                .files
                .iter()
                .flat_map(|file| file.declared())
                .any(|own| own == name || slip(name, own).is_some())
        };
        let base = self
            .program
            .bases
            .get(owner)
            .copied()
            .filter(|base| self.is_api_type(base) && !is_own());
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
        base.map_or_else(
            || blame(FailureCause::B1, Some(name), ""),
            |base| self.member_of(site, base, name),
        )
    }

    pub(super) fn member_of(&self, site: &Site, owner: &str, name: &str) -> Problem {
        let symbol = format!("{owner}.{name}");
        let with = |fault, note: &str| blame(fault, Some(&symbol), note);
        let lineage = self.current.lineage(owner);
        let removed = lineage
            .iter()
            .find_map(|base| revit::removed(&format!("{base}.{name}")))
            .filter(|_| self.is_revit(site));
        let is_sequence = lineage.iter().any(|base| base_library::is_sequence(base))
            || !self
                .current
                .overloads(Some(owner), "GetEnumerator")
                .is_empty()
            || !self.current.knows_bases && site.number != 117;
        if self.program.types.contains(owner) || self.program.extensions.contains(name) {
            return with(FailureCause::B1, "it is the project's own");
        }
        if !self.current.has_type(owner) {
            let is_general = base_library::has_type(owner)
                || !owner.starts_with(char::is_uppercase)
                || base_library::is_linq(name, false);
            return match removed {
                Some((version, replacement)) => {
                    outdated(&symbol, version, Some(replacement.into()), Vec::new())
                }
                None if is_general => with(FailureCause::B1, ""),
                None => self.if_known(with(FailureCause::B1, "the type is not the API's")),
            };
        }
        let anywhere = self.current.overloads(None, name);
        let nearest = || {
            self.current
                .nearest_members(owner, name)
                .into_iter()
                .map(Member::shown)
                .collect()
        };
        let extends = |member: &&&Member| {
            member.entry.signature.contains("(this ")
                && member
                    .parameter_type(0)
                    .is_some_and(|on| lineage.contains(&on) || on.len() == 1)
        };
        if let Some(extension) = anywhere
            .iter()
            .find(extends)
            .filter(|found| !self.imports(site, &found.entry.namespace))
        {
            return with(
                FailureCause::B1,
                &format!(
                    "it is an extension method; add `using {};`",
                    extension.entry.namespace
                ),
            );
        }
        let own = self.current.overloads(Some(owner), name);
        if !own.is_empty() {
            return Problem {
                nearest: own.into_iter().map(Member::shown).collect(),
                ..with(
                    FailureCause::A2,
                    "the inventory has it, but not for this use",
                )
            };
        }
        if let Some((older, advice)) = self
            .previous
            .iter()
            .find_map(|older| Some((older, self.had(older, owner, name)?)))
        {
            let replacement = advice.or(removed.map(|(_, replacement)| replacement.into()));
            return outdated(&symbol, &older.version, replacement, nearest());
        }
        if let Some((version, replacement)) = removed {
            return outdated(&symbol, version, Some(replacement.into()), Vec::new());
        }
        if site.number != 117 && is_sequence && base_library::is_linq(name, true) {
            return with(
                FailureCause::B1,
                "it is LINQ's; `using System.Linq;` or a `Cast<T>()` is missing",
            );
        }
        if ["GetAwaiter", "GetEnumerator", "Deconstruct"].contains(&name) || site.number == 1929 {
            return with(FailureCause::A2, "the type cannot be used this way");
        }
        let is_derived = |member: &&&Member| {
            self.current
                .lineage(simple(&member.entry.owner))
                .contains(&owner)
        };
        let derived: Vec<String> = anywhere
            .iter()
            .filter(is_derived)
            .take(5)
            .map(|member| member.shown())
            .collect();
        if site.number == 1061 && !derived.is_empty() {
            return Problem {
                nearest: derived,
                ..with(FailureCause::A2, "a derived type has it; a cast is missing")
            };
        }
        if let Some(namespace) = self
            .libraries
            .namespace_of_extension(name)
            .filter(|_| site.number == 1061)
        {
            return with(
                FailureCause::B1,
                &format!("it is another library's extension method; add `using {namespace};`"),
            );
        }
        Problem {
            nearest: nearest(),
            ..with(FailureCause::A1, &format!("{owner} has no {name}"))
        }
    }

    /// Whether an older version had the member, and what its obsolete mark advised.
    fn had(&self, older: &Inventory, owner: &str, name: &str) -> Option<Option<String>> {
        // Where the older inventory lists no bases, today's stand in; failing those, any type counts.
        let lineage = self.current.lineage(owner);
        let mut members: Vec<&Member> = lineage
            .iter()
            .flat_map(|base| older.overloads(Some(base), name))
            .collect();
        if members.is_empty()
            && !older.knows_bases
            && !self.current.knows_bases
            && !self.current.has_member(name)
        {
            members = older.overloads(None, name);
        }
        let nested = older
            .types_named(name)
            .iter()
            .any(|own| own.entry.owner == format!("{owner}.{name}"));
        (nested || !members.is_empty()).then(|| members.iter().find_map(|member| member.advice()))
    }
}
