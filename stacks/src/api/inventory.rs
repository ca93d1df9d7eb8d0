//! An inventory in memory, and the questions that it answers.

use std::collections::{BTreeSet, HashMap, HashSet};

use lab_protocol::tasks::ApiEntry;

/// Names less alike than this are not worth showing.
const NEAR: f64 = 0.45;

/// The types and members of one version of an API.
#[derive(Default)]
pub struct Inventory {
    /// Such as `2027`.
    pub version: String,
    /// By simple name. Two namespaces may each have a type of one name.
    types: HashMap<String, Vec<Type>>,
    member_names: HashSet<String>,
    /// With all their parents.
    namespaces: HashSet<String>,
    /// An inventory from elsewhere may have no such column.
    pub knows_bases: bool,
}

pub struct Type {
    pub name: String,
    pub entry: ApiEntry,
    pub bases: Vec<String>,
    pub members: Vec<Member>,
}

pub struct Member {
    pub entry: ApiEntry,
}

/// `Wall` for `Acme.Cad.Wall`, ``Wall`1``, `Wall<T>` or `Wall?`. An array keeps its brackets.
pub fn simple(name: &str) -> &str {
    let name = name
        .split(['<', '`', '('])
        .next()
        .unwrap_or(name)
        .trim()
        .trim_end_matches(['?', '&']);
    name.rsplit(['.', '+', ':']).next().unwrap_or(name)
}

/// Splits at the separators that no bracket encloses.
fn split_outside<'a>(text: &'a str, separators: &'a [char]) -> impl Iterator<Item = &'a str> {
    let mut depth = 0;
    let parts = text.split(move |c: char| {
        depth += i32::from("<([".contains(c)) - i32::from(">)]".contains(c));
        depth <= 0 && separators.contains(&c)
    });
    parts.map(str::trim).filter(|part| !part.is_empty())
}

impl Member {
    pub fn name(&self) -> &str {
        &self.entry.member
    }

    /// The simple name of its type, or of what it returns.
    pub fn returns(&self) -> Option<&str> {
        let signature = &self.entry.signature;
        let words: Vec<&str> = split_outside(signature, &[' ']).collect();
        match words.iter().position(|word| [":", "->"].contains(word)) {
            Some(arrow) => words.get(arrow + 1).copied().map(simple),
            None => words
                .iter()
                .rposition(|word| simple(word) == self.name())?
                .checked_sub(1)
                .map(|at| simple(words[at])),
        }
    }

    /// Each parameter as written, or `None` if the signature does not list them.
    pub fn parameters(&self) -> Option<Vec<&str>> {
        let (_, rest) = self.entry.signature.split_once('(')?;
        Some(split_outside(rest.rsplit_once(')')?.0, &[',']).collect())
    }

    pub fn parameter_type(&self, index: usize) -> Option<&str> {
        let mut words = split_outside(self.parameters()?.get(index)?, &[' ']);
        words
            .find(|word| !["this", "ref", "out", "in", "params"].contains(word))
            .map(simple)
    }

    pub fn takes(&self, count: usize) -> bool {
        self.parameters().is_some_and(|all| {
            let needed = all
                .iter()
                .filter(|one| !one.contains('=') && !one.starts_with("params "))
                .count();
            count >= needed
                && (count <= all.len()
                    || all.last().is_some_and(|last| last.starts_with("params ")))
        })
    }

    /// What the obsolete mark advises.
    pub fn advice(&self) -> Option<String> {
        advice(&self.entry)
    }

    /// `Wall.Create(Model model, …)`
    pub fn shown(&self) -> String {
        let ApiEntry { owner, member, .. } = &self.entry;
        let list = self
            .parameters()
            .map(|all| format!("({})", all.join(", ")))
            .unwrap_or_default();
        if member == ".ctor" {
            format!("new {owner}{list}")
        } else {
            format!("{owner}.{member}{list}")
        }
    }
}

impl Type {
    pub fn advice(&self) -> Option<String> {
        advice(&self.entry)
    }

    pub fn shown(&self) -> String {
        format!("{}.{}", self.entry.namespace, self.entry.owner)
            .trim_start_matches('.')
            .to_owned()
    }
}

fn advice(entry: &ApiEntry) -> Option<String> {
    let text = ["warning", "error"]
        .iter()
        .find_map(|level| entry.obsolete.strip_prefix(level))
        .unwrap_or(&entry.obsolete);
    Some(text.trim_start_matches([':', ' ']).to_owned()).filter(|text| text.contains(' '))
}

impl Inventory {
    pub(crate) fn add(&mut self, entry: ApiEntry) {
        let name = simple(&entry.owner).to_owned();
        let ends = entry
            .namespace
            .match_indices('.')
            .map(|(at, _)| at)
            .chain([entry.namespace.len()]);
        if !self.namespaces.contains(&entry.namespace) {
            self.namespaces
                .extend(ends.map(|end| entry.namespace[..end].to_owned()));
        }
        let namesakes = self.types.entry(name.clone()).or_default();
        let same = |known: &Type| {
            known.entry.namespace == entry.namespace && known.entry.owner == entry.owner
        };
        let index = namesakes.iter().position(same).unwrap_or_else(|| {
            let (namespace, owner) = (entry.namespace.clone(), entry.owner.clone());
            let entry = ApiEntry {
                kind: "type".into(),
                namespace,
                owner,
                ..ApiEntry::default()
            };
            namesakes.push(Type {
                name,
                entry,
                bases: Vec::new(),
                members: Vec::new(),
            });
            namesakes.len() - 1
        });
        let owner = &mut namesakes[index];
        if owner.bases.is_empty() {
            owner.bases = split_outside(&entry.bases, &[';', ',', '|'])
                .map(|base| simple(base).to_owned())
                .collect();
        }
        if entry.member.is_empty() {
            owner.entry = entry;
        } else {
            self.member_names.insert(entry.member.clone());
            owner.members.push(Member { entry });
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.types.is_empty()
    }

    pub(crate) fn types_named(&self, name: &str) -> &[Type] {
        self.types.get(name).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn has_type(&self, name: &str) -> bool {
        self.types.contains_key(name)
    }

    pub(crate) fn has_member(&self, name: &str) -> bool {
        self.member_names.contains(name)
    }

    pub(crate) fn has_namespace(&self, name: &str) -> bool {
        self.namespaces.contains(name)
    }

    pub(crate) fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.namespaces.iter().map(String::as_str)
    }

    pub(crate) fn types(&self) -> impl Iterator<Item = &Type> {
        self.types.values().flatten()
    }

    /// The name of a type and of all its bases, those from outside the API too.
    pub fn lineage<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        let mut names = vec![name];
        let mut next = 0;
        while let Some(name) = names.get(next) {
            for base in self.types_named(name).iter().flat_map(|known| &known.bases) {
                if !names.contains(&base.as_str()) {
                    names.push(base);
                }
            }
            next += 1;
        }
        names
    }

    /// A type's own members and those that it inherits.
    pub fn members(&self, owner: &str) -> Vec<&Member> {
        let lineage = self
            .lineage(owner)
            .into_iter()
            .flat_map(|name| self.types_named(name));
        let members = lineage.flat_map(|known| &known.members);
        members
            .filter(|member| member.name() != ".ctor" || simple(&member.entry.owner) == owner)
            .collect()
    }

    /// The overloads of a member of `owner`, or with no owner, of any type.
    pub fn overloads(&self, owner: Option<&str>, name: &str) -> Vec<&Member> {
        let own = owner.map(|owner| self.members(owner)).unwrap_or_default();
        let mut found: Vec<&Member> = own
            .into_iter()
            .filter(|member| member.name() == name)
            .collect();
        if owner.is_none() && self.has_member(name) {
            found = self
                .types()
                .flat_map(|known| &known.members)
                .filter(|member| member.name() == name)
                .collect();
            found.sort_by_key(|member| &member.entry.owner);
        }
        found
    }

    /// The members of `owner` that are most like `name`, however little.
    pub fn nearest_members(&self, owner: &str, name: &str) -> Vec<&Member> {
        let mut seen = HashSet::new();
        let usable =
            |member: &&Member| member.name() != ".ctor" && member.entry.obsolete.is_empty();
        let members = self
            .members(owner)
            .into_iter()
            .filter(usable)
            .filter(|member| seen.insert(member.name()));
        best(
            members
                .map(|member| (likeness(name, member.name()), member))
                .collect(),
            0.0,
        )
    }

    pub(crate) fn nearest_types(&self, name: &str) -> Vec<&Type> {
        let mut types: Vec<&Type> = self.types().collect();
        types.sort_by_key(|known| (&known.name, &known.entry.namespace));
        best(
            types
                .into_iter()
                .map(|known| (likeness(name, &known.name), known))
                .collect(),
            0.3,
        )
    }

    /// Every row, types before members and each in order of name.
    fn entries(&self) -> Vec<(&str, &ApiEntry)> {
        let members = self
            .types()
            .flat_map(|known| &known.members)
            .map(|member| (member.name(), &member.entry));
        let mut all: Vec<_> = self
            .types()
            .map(|known| (known.name.as_str(), &known.entry))
            .chain(members)
            .collect();
        all.sort_by_key(|(_, entry)| (!entry.member.is_empty(), &entry.owner, &entry.namespace));
        all
    }

    /// The rows that a search looks through, and the last part of its name. `Type.Member` narrows it.
    fn scope<'a>(&'a self, query: &'a str) -> (Vec<(&'a str, &'a ApiEntry)>, &'a str) {
        let (before, name) = query.rsplit_once('.').unwrap_or(("", query));
        let owner = self
            .types
            .keys()
            .filter(|known| known.eq_ignore_ascii_case(simple(before)))
            .min();
        let mut rows = match owner {
            Some(owner) => self
                .members(owner)
                .into_iter()
                .map(|member| (member.name(), &member.entry))
                .collect(),
            None => Vec::new(),
        };
        let inside = |entry: &ApiEntry| {
            let full = format!("{}.{}", entry.namespace, entry.owner).to_lowercase();
            entry.member.is_empty() && full.contains(&format!("{}.", before.to_lowercase()))
        };
        rows.extend(
            self.entries()
                .into_iter()
                .filter(|(_, entry)| before.is_empty() || inside(entry)),
        );
        (rows, name)
    }

    /// What has exactly this name, in any letter case. A type comes with its members.
    pub fn named<'a>(&'a self, query: &'a str) -> Vec<&'a ApiEntry> {
        let (rows, name) = self.scope(query);
        let mut found = Vec::new();
        for (own, entry) in rows
            .into_iter()
            .filter(|(own, _)| own.eq_ignore_ascii_case(name))
        {
            found.push(entry);
            if entry.member.is_empty() {
                found.extend(self.members(own).into_iter().map(|member| &member.entry));
            }
        }
        found
    }

    /// What has a longer name that holds this one.
    pub fn containing<'a>(&'a self, query: &'a str) -> Vec<&'a ApiEntry> {
        let (mut rows, name) = self.scope(query);
        rows.retain(|(own, _)| {
            own.len() > name.len() && own.to_lowercase().contains(&name.to_lowercase())
        });
        rows.sort_by_key(|(own, _)| own.len());
        rows.into_iter().map(|(_, entry)| entry).collect()
    }

    /// The entries whose names are nearest to `query`.
    pub fn near<'a>(&'a self, query: &'a str) -> Vec<&'a ApiEntry> {
        let (rows, name) = self.scope(query);
        let (rows, floor) = if rows.is_empty() {
            (self.entries(), NEAR)
        } else {
            (rows, if query == name { NEAR } else { 0.0 })
        };
        best(
            rows.into_iter()
                .map(|(own, entry)| (likeness(name, own), entry))
                .collect(),
            floor,
        )
    }
}

fn best<T>(mut scored: Vec<(f64, T)>, floor: f64) -> Vec<T> {
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    // Beside a close match, remote ones are noise.
    let floor = floor.max(scored.first().map_or(0.0, |top| top.0 * 0.6));
    scored
        .into_iter()
        .take(5)
        .filter(|(score, _)| *score >= floor)
        .map(|(_, item)| item)
        .collect()
}

/// From 0 to 1. An invented name often shares a word with the real one (`SetHeight`, `Height`) and a
/// slip shares its letters, so the better of the two measures counts.
pub fn likeness(a: &str, b: &str) -> f64 {
    fn words(name: &str) -> BTreeSet<String> {
        let mut spaced = String::new();
        let mut after_lower = false;
        for c in name.chars() {
            if c == '_' || c.is_uppercase() && after_lower {
                spaced.push(' ');
            }
            after_lower = c.is_lowercase();
            spaced.extend(c.to_lowercase().filter(|c| *c != '_'));
        }
        let telling = spaced
            .split_whitespace()
            .filter(|word| !["get", "set", "new", "is"].contains(word));
        telling
            .map(|word| word.trim_end_matches('s').to_owned())
            .collect()
    }
    let (ours, theirs) = (words(a), words(b));
    let shared =
        2.0 * ours.intersection(&theirs).count() as f64 / (ours.len() + theirs.len()).max(1) as f64;
    let letters = strsim::normalized_damerau_levenshtein(&a.to_lowercase(), &b.to_lowercase());
    0.9 * letters.max(shared) + 0.1 * letters.min(shared)
}
