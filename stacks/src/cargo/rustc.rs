//! rustc's errors. The compiler itself says whether a name exists anywhere in reach, so no inventory is
//! needed: the API is whatever is neither the crate's own nor the standard library's.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use lab_base::pattern;
use lab_protocol::tasks::{FailureCause, Problem};

use crate::compilers::{Compiler, Diagnostic, blame};
use crate::sources::Sources;

const STANDARD: &str = "std core alloc crate self super Self str String Vec VecDeque Option Result Box Rc Arc Cell RefCell \
    Mutex MutexGuard RwLock HashMap HashSet BTreeMap BTreeSet BinaryHeap Path PathBuf File Duration Instant Cow OsString \
    Iter IntoIter Map Filter Range Chars Lines Split Command Error Ordering Formatter Entry Keys Values Enumerate Zip \
    Rev Ref RefMut Stdin Stdout Child Output ExitStatus Metadata DirEntry OsStr JoinHandle Sender Receiver ParseIntError \
    bool char f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize";

const MISSING: [&str; 13] = [
    "E0599", "E0609", "E0560", "E0559", "E0026", "E0425", "E0412", "E0422", "E0405", "E0407",
    "E0432", "E0433", "E0531",
];
const MISUSED: [&str; 14] = [
    "E0061", "E0057", "E0107", "E0308", "E0277", "E0603", "E0616", "E0624", "E0615", "E0063",
    "E0046", "E0050", "E0053", "E0423",
];

pub const COMPILER: Compiler = Compiler {
    failed: "error: could not compile `",
    parse,
    blame: |errors, sources, _| classify(errors, &sources.folder),
};

fn parse(output: &str) -> Vec<Diagnostic> {
    let head = pattern!(r"^(?:(\S+?):(\d+):(\d+): )?error(?:\[(E\d{4})\])?: (.+)");
    let closing = pattern!(
        r"^(?:could not compile|aborting due to|(?:doc)?test failed|\d+ targets? failed|build failed|process didn't exit)"
    );
    let of_cargo = pattern!(
        r"^(?:failed to|no matching package|linking with|linker |could not find|cannot update|package |rustc )"
    );
    let starts: Vec<usize> = pattern!(r"(?m)^(?:\S+:\d+:\d+: )?(?:error|warning)[\[:]")
        .find_iter(output)
        .map(|found| found.start())
        .collect();
    let (mut seen, mut errors) = (HashSet::new(), Vec::new());
    for (index, &start) in starts.iter().enumerate() {
        let block = &output[start..starts.get(index + 1).copied().unwrap_or(output.len())];
        let Some(found) = head
            .captures(block)
            .filter(|found| !closing.is_match(&found[5]))
        else {
            continue;
        };
        let arrow = pattern!(r"--> (.+?):(\d+):(\d+)").captures(block);
        let place = |group: usize| {
            found
                .get(group)
                .or(arrow.as_ref().and_then(|arrow| arrow.get(group)))
                .map(|part| part.as_str())
        };
        let number = |group| {
            place(group)
                .and_then(|digits| digits.parse().ok())
                .unwrap_or(0)
        };
        let code = found.get(4).map_or("", |code| code.as_str()).to_owned();
        let error = Diagnostic {
            code,
            message: found[5].to_owned(),
            file: place(1).map(String::from),
            line: number(2),
            column: number(3),
            notes: String::new(),
        };
        let in_project = error
            .file
            .as_ref()
            .is_some_and(|file| file.ends_with(".rs") || file.ends_with(".toml"));
        if (in_project || of_cargo.is_match(&error.message)) && seen.insert(error.clone()) {
            errors.push(Diagnostic {
                notes: block.to_owned(),
                ..error
            });
        }
    }
    errors
}

fn classify(errors: &[Diagnostic], folder: &Path) -> Vec<Problem> {
    let mut crates = HashMap::<PathBuf, HashSet<String>>::new();
    let classify = |error: &Diagnostic| {
        let Some(file) = error.file.as_ref().filter(|file| file.ends_with(".rs")) else {
            return blame(FailureCause::D1, None, "");
        };
        // Cargo prints paths from the workspace's root, which may be above the task's folder.
        let path = folder
            .ancestors()
            .map(|dir| dir.join(file))
            .find(|path| path.is_file())
            .unwrap_or_else(|| folder.join(file));
        let root = path
            .ancestors()
            .find(|dir| dir.join("Cargo.toml").is_file())
            .unwrap_or(folder);
        cause(
            error,
            &error.notes,
            crates
                .entry(root.to_owned())
                .or_insert_with(|| declared(root)),
        )
    };
    errors.iter().map(classify).collect()
}

/// The items of the crate at `root`, less those of crates that are nested in it, and the names that it
/// takes from the standard library.
fn declared(root: &Path) -> HashSet<String> {
    let mut files = Sources::read(root, &["rs"]).files;
    files.retain(|file| {
        file.path
            .ancestors()
            .find(|dir| dir.join("Cargo.toml").is_file())
            .is_none_or(|dir| dir == root)
    });
    let item = pattern!(r"\b(?:struct|enum|trait|type|union|mod|fn)\s+(\w+)");
    let mut names: HashSet<String> = files
        .iter()
        .flat_map(|file| {
            item.captures_iter(&file.text)
                .map(|found| found[1].to_owned())
        })
        .collect();
    let of_std = pattern!(r"\b(?:std|core|alloc)(?:::\w+)*::(?:\{[^;]*\}|\w+)");
    let paths = files.iter().flat_map(|file| of_std.find_iter(&file.text));
    names.extend(
        paths
            .flat_map(|path| pattern!(r"\w+").find_iter(path.as_str()))
            .map(|name| name.as_str().to_owned()),
    );
    let manifest = lab_base::text::read(&root.join("Cargo.toml"))
        .unwrap_or_default()
        .parse::<toml::Table>()
        .ok();
    names.extend(manifest.and_then(|table| {
        Some(
            table
                .get("package")?
                .get("name")?
                .as_str()?
                .replace('-', "_"),
        )
    }));
    names
}

fn cause(error: &Diagnostic, block: &str, own: &HashSet<String>) -> Problem {
    let quoted = error.quoted();
    let is_foreign = |name: &str| {
        let name = name
            .trim_start_matches(['&', '*'])
            .trim_start_matches("mut ")
            .split('<')
            .next()
            .unwrap_or_default();
        let (root, last) = (
            name.split("::").next().unwrap_or_default(),
            name.rsplit("::").next().unwrap_or_default(),
        );
        let known =
            |part: &str| own.contains(part) || STANDARD.split_whitespace().any(|word| word == part);
        name.starts_with(char::is_alphabetic)
            && name.len() > 1
            && !known(root)
            && (root != last || !known(last))
    };
    let (symbol, code) = (quoted.first().copied(), error.code.as_str());
    if code == "E0463"
        || pattern!(r"unlinked crate|undeclared crate|missing crate").is_match(block)
            && !block.contains("consider importing")
    {
        return blame(FailureCause::D1, symbol, "the crate is not a dependency");
    }
    if MISSING.contains(&code) {
        // Where the name was looked for: the type or the module, which the message quotes too.
        let owner = match code {
            "E0560" | "E0559" | "E0026" => symbol,
            "E0432" => symbol.and_then(|path| Some(path.rsplit_once("::")?.0)),
            _ => quoted.get(1).copied(),
        };
        let symbol = if owner == symbol {
            quoted.get(1).copied()
        } else {
            symbol
        };
        let unimported =
            pattern!(r"consider importing|trait is in scope|but not in scope").is_match(block);
        let exists = pattern!(r"exists for|this is an associated function|field, not a method")
            .is_match(block);
        return match owner.filter(|owner| is_foreign(owner) && !unimported) {
            Some(_) if exists => blame(FailureCause::A2, symbol, ""),
            Some(owner) => blame(
                FailureCause::A1,
                symbol,
                format!("{owner} has no such item"),
            ),
            None => blame(FailureCause::B1, symbol, ""),
        };
    }
    if error.message.contains("use of deprecated") {
        return blame(FailureCause::A3, symbol, "");
    }
    let callee = pattern!(
        r"(?s)(?:defined here|required by a bound in[^\n]*)\s+--> ([^\n]+)(?:.*?\bfn (\w+))?"
    )
    .captures(block);
    match callee.filter(|_| MISUSED.contains(&code)) {
        Some(found)
            if !found[1].contains("library")
                && found.get(2).is_none_or(|name| {
                    !own.contains(name.as_str()) || !found[1].starts_with("src")
                }) =>
        {
            blame(
                FailureCause::A2,
                found.get(2).map(|name| name.as_str()).or(symbol),
                "",
            )
        }
        _ if ["E0603", "E0616", "E0624", "E0615"].contains(&code)
            && symbol.is_some_and(is_foreign)
            && quoted.last().is_some_and(|name| is_foreign(name)) =>
        {
            blame(FailureCause::A2, symbol, "")
        }
        _ => blame(FailureCause::B1, symbol, ""),
    }
}
