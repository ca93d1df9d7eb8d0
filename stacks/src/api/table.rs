//! Reads an inventory's TSV by its header, whoever made it.

use std::path::Path;

use lab_protocol::tasks::ApiEntry;
use lab_protocol::{Cause, Error, Result};
use unicode_normalization::UnicodeNormalization;

use super::{Inventory, simple};

const MAX_BYTES: u64 = 256 << 20;
/// How far down the header may stand, under titles and comments.
const MAX_PREAMBLE: usize = 50;

/// For each column, the titles that it goes by, the surest first.
const KIND: &[&str] = &[
    "kind",
    "memberkind",
    "membertype",
    "tipomiembro",
    "tipodemiembro",
    "categoria",
    "category",
];
const NAMESPACE: &[&str] = &[
    "namespace",
    "ns",
    "espacio",
    "espaciodenombres",
    "espacionombres",
];
const TYPE: &[&str] = &[
    "declaringtype",
    "typename",
    "type",
    "tipo",
    "fulltype",
    "typefullname",
    "class",
    "classname",
    "clase",
    "fullname",
    "owner",
];
const MEMBER: &[&str] = &["member", "membername", "miembro", "name", "nombre"];
const SIGNATURE: &[&str] = &["signature", "firma", "declaration", "declaracion", "sig"];
const BASES: &[&str] = &[
    "bases",
    "base",
    "basetype",
    "basetypes",
    "baseclass",
    "inherits",
    "extends",
    "hereda",
    "tipobase",
    "clasebase",
];
const OBSOLETE: &[&str] = &[
    "obsolete",
    "obsoleto",
    "obsoleta",
    "isobsolete",
    "deprecated",
];
const ASSEMBLY: &[&str] = &["assembly", "ensamblado", "dll"];

const TYPE_KINDS: &[&str] = &[
    "type",
    "tipo",
    "t",
    "class",
    "clase",
    "struct",
    "interface",
    "interfaz",
    "enum",
    "delegate",
];
const MEMBER_KINDS: &[&str] = &[
    "method",
    "metodo",
    "property",
    "propiedad",
    "field",
    "campo",
    "event",
    "evento",
    "constructor",
    "ctor",
];

/// Reads an inventory's file.
pub fn read(path: &Path) -> Result<Inventory> {
    let hint = "make one with `lab api inventory API.dll`, or mend [api] in lab.toml";
    let found = path
        .metadata()
        .at("read the inventory", path)
        .map_err(|error| error.hint(hint))?;
    let invalid = |problem: &str| {
        Error::invalid(format!("the inventory {} {problem}", path.display())).hint(hint)
    };
    if !found.is_file() || found.len() > MAX_BYTES {
        return Err(invalid(&format!(
            "is not a regular file of at most {} MiB",
            MAX_BYTES >> 20
        )));
    }
    let text = lab_base::text::decode(&std::fs::read(path).at("read", path)?);
    let mut inventory = parse(&text).map_err(|problem| invalid(&problem))?;
    // People know a version by the number in the file's name, such as Revit's year.
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    match stem.find(|c: char| c.is_ascii_digit()) {
        Some(digit) if stem[digit..].len() >= 4 || inventory.version.is_empty() => {
            inventory.version = stem[digit..].to_owned()
        }
        _ if inventory.version.is_empty() => inventory.version = stem.into_owned(),
        _ => {}
    }
    Ok(inventory)
}

/// Lower case, and only letters: `Tipo de miembro` and `tipo_de_miembro` are one title.
fn folded(title: &str) -> String {
    title
        .nfd()
        .filter(char::is_ascii_alphabetic)
        .collect::<String>()
        .to_lowercase()
}

/// Reads an inventory's text.
pub fn parse(text: &str) -> Result<Inventory, String> {
    let mut rest = text;
    for _ in 0..MAX_PREAMBLE {
        let (line, after) = rest.split_once(['\n', '\r']).unwrap_or((rest, ""));
        let is_header = |separator: &char| {
            let has = |names: &[&str]| {
                line.split(*separator)
                    .any(|title| names.contains(&&*folded(title)))
            };
            has(TYPE) && (has(MEMBER) || has(SIGNATURE))
        };
        if let Some(separator) = ['\t', ';', ',', '|'].into_iter().find(is_header) {
            return rows(rest, separator);
        }
        rest = after;
    }
    Err("has no header with the columns `type` and `member` (or `tipo` and `miembro`)".into())
}

fn rows(text: &str, separator: char) -> Result<Inventory, String> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator as u8)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let unreadable = |error: csv::Error| format!("cannot be read: {error}");
    let titles: Vec<String> = reader
        .headers()
        .map_err(unreadable)?
        .iter()
        .map(folded)
        .collect();
    let records: Vec<csv::StringRecord> = reader
        .records()
        .collect::<Result<_, _>>()
        .map_err(unreadable)?;
    let holds_rows =
        |cell: &str| cell.contains('\n') && cell.matches(separator).count() >= titles.len();
    if let Some(record) = records.iter().find(|record| record.iter().any(holds_rows)) {
        let row = record.position().map_or(0, csv::Position::record);
        return Err(format!("has a quote in row {row} that is not closed"));
    }
    let columns = |names: &'static [&str]| {
        names
            .iter()
            .filter_map(|name| titles.iter().position(|title| title == name))
    };
    // `tipo`, `type` and `clase` may each head the kinds, which the values give away.
    let holds_kinds = |column: &usize| {
        let kinds = records.iter().take(200).filter(|row| {
            [TYPE_KINDS, MEMBER_KINDS]
                .concat()
                .contains(&&*folded(row.get(*column).unwrap_or("")))
        });
        kinds.count() * 2 > records.len().min(200)
    };
    let kind = columns(KIND)
        .next()
        .or_else(|| columns(TYPE).find(holds_kinds));
    let owner = columns(TYPE)
        .find(|column| Some(*column) != kind)
        .ok_or("has no column that names the type")?;
    let [
        namespace,
        member,
        signature,
        bases,
        obsolete,
        assembly,
        version,
    ] = [
        NAMESPACE,
        MEMBER,
        SIGNATURE,
        BASES,
        OBSOLETE,
        ASSEMBLY,
        &["version"],
    ]
    .map(|names| columns(names).next());

    let mut inventory = Inventory::default();
    inventory.knows_bases = bases.is_some();
    for row in &records {
        let cell = |column: Option<usize>| {
            column
                .and_then(|at| row.get(at))
                .filter(|text| *text != "-")
                .unwrap_or("")
                .to_owned()
        };
        let mut entry = ApiEntry {
            kind: cell(kind),
            namespace: cell(namespace),
            owner: cell(Some(owner)),
            member: cell(member),
            signature: cell(signature),
            bases: cell(bases),
            obsolete: cell(obsolete),
            assembly: cell(assembly),
            version: cell(version),
        };
        if entry.owner.is_empty()
            || row.get(0).is_some_and(|first| first.starts_with('#'))
            || folded(&entry.owner) == titles[owner]
                && folded(&entry.member) == member.map_or("", |at| &titles[at])
        {
            continue;
        }
        tidy(&mut entry, member.is_some());
        if inventory.version.is_empty() {
            inventory.version.clone_from(&entry.version);
        }
        inventory.add(entry);
    }
    if inventory.is_empty() {
        Err("lists no type".into())
    } else {
        Ok(inventory)
    }
}

/// Brings another tool's spellings to Lab's.
fn tidy(entry: &mut ApiEntry, has_member_column: bool) {
    let plain = entry.owner.split('<').next().unwrap_or_default();
    if let Some(inner) = entry.owner.strip_prefix(&format!("{}.", entry.namespace)) {
        entry.owner = inner.to_owned();
    } else if let Some((namespace, _)) = plain
        .rsplit_once('.')
        .filter(|_| entry.namespace.is_empty())
    {
        (entry.namespace, entry.owner) = (
            namespace.to_owned(),
            entry.owner[namespace.len() + 1..].to_owned(),
        );
    }
    entry.owner = entry.owner.replace('+', ".");
    let kind = folded(&entry.kind);
    if entry.signature.is_empty() && entry.member.contains('(') {
        entry.signature.clone_from(&entry.member);
    }
    let written = if has_member_column {
        &entry.member
    } else {
        &entry.signature
    };
    let name = written
        .split(['(', '{', '<', '`'])
        .next()
        .unwrap_or_default()
        .split(" :")
        .next()
        .unwrap_or_default();
    let name = simple(name.split_whitespace().last().unwrap_or_default());
    let is_own_name = name == simple(&entry.owner);
    entry.member = match name {
        _ if TYPE_KINDS.contains(&&*kind) && is_own_name => String::new(),
        _ if is_own_name || ["ctor", "#ctor"].contains(&name) || kind == "constructor" => {
            ".ctor".into()
        }
        name => name.to_owned(),
    };
    if ["false", "falso", "no", "n"].contains(&&*folded(&entry.obsolete)) || entry.obsolete == "0" {
        entry.obsolete.clear();
    }
}
