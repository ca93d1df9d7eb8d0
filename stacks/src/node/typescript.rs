//! tsc's errors. The API is whatever is declared neither in the project's sources nor by the language.

use std::collections::HashSet;
use std::path::Path;

use lab_base::pattern;
use lab_protocol::tasks::{FailureCause, Problem};

use crate::compilers::{Compiler, Diagnostic, blame, canonical};
use crate::sources::Sources;
use crate::syntax;

const LANGUAGE: &str = "string number boolean bigint symbol object never unknown void null undefined String Number Object Array \
    ReadonlyArray Map Set WeakMap Promise Date RegExp Error Math JSON Console console Record Partial parseInt parseFloat \
    ObjectConstructor ArrayConstructor NumberConstructor StringConstructor PromiseConstructor DateConstructor";

pub const COMPILER: Compiler = Compiler {
    failed: r".*\(\d+,\d+\): error TS\d+:",
    parse: |output| {
        canonical(output)
            .filter(|error| error.code.starts_with("TS"))
            .collect()
    },
    blame: |errors, sources, _| classify(errors, &sources.folder),
};

fn classify(errors: &[Diagnostic], folder: &Path) -> Vec<Problem> {
    if errors.is_empty() {
        return Vec::new();
    }
    let mut sources = Sources::read(folder, &["ts", "tsx", "mts", "cts"]);
    sources
        .files
        .retain(|file| !file.path.to_string_lossy().ends_with(".d.ts"));
    let declaration = pattern!(
        r"\b(?:class|interface|type|enum|function|namespace)\s+([\w$]+)|\b(?:const|let)\s+([\w$]+)\s*=\s*(?:async\s*)?\(|(?m:^)\s+(?:\w+ )*([\w$]+)\([^()]*\)\s*(?::[^;{]+)?\{"
    );
    let found = sources
        .files
        .iter()
        .flat_map(|file| declaration.captures_iter(&file.text));
    let mut own: HashSet<&str> = found
        .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
        .collect();
    own.extend(LANGUAGE.split_whitespace());
    errors
        .iter()
        .map(|error| cause(error, &sources, &own))
        .collect()
}

fn cause(error: &Diagnostic, sources: &Sources, own: &HashSet<&str>) -> Problem {
    let quoted = error.quoted();
    let (first, second) = (quoted.first().copied(), quoted.get(1).copied());
    let is_foreign = |name: &str| {
        let name = name.trim_start_matches("typeof ");
        let is_literal = name.ends_with("[]")
            || !name.starts_with(char::is_alphabetic)
            || name.starts_with("import(") && !name.contains("node_modules");
        !is_literal && !own.contains(name.split(['<', ' ']).next().unwrap_or(name))
    };
    let missing =
        |name: Option<&str>, owner: Option<&str>| match owner.filter(|owner| is_foreign(owner)) {
            Some(owner) => blame(
                FailureCause::A1,
                name,
                format!("{owner} has no such member"),
            ),
            None => blame(FailureCause::B1, name, ""),
        };
    match error.code[2..].parse().unwrap_or(0) {
        2339 | 2551 | 2353 | 2561 => missing(first, second),
        2305 | 2724 => missing(second, first.map(|module| module.trim_matches(['"', '@']))),
        2694 => missing(second, first),
        2307 if first.is_some_and(|module| module.starts_with('.')) => {
            blame(FailureCause::B1, first, "")
        }
        2307 | 2318 | 2580 | 2591 | 2688 | 2792 | 5000..=5999 | 6053 | 7016 | 18003 => {
            blame(FailureCause::D1, first, "")
        }
        2341 | 2445 | 2576 | 2540
            if quoted.last().is_some_and(|name| is_foreign(name)) && second.is_some() =>
        {
            blame(FailureCause::A2, first, "")
        }
        code @ (2345 | 2554 | 2555 | 2575 | 2769) => {
            let text = error
                .file
                .as_deref()
                .and_then(|file| sources.find(file))
                .map_or("", |index| &sources.files[index].text);
            let tokens = syntax::tokens(text);
            let at = syntax::index_at(text, &tokens, error.line, error.column);
            // Too few arguments are reported at the callee, and every other slip at an argument.
            let counts: Vec<u32> = pattern!(r"\d+")
                .find_iter(&error.message)
                .filter_map(|digits| digits.as_str().parse().ok())
                .collect();
            let too_few = matches!(code, 2554 | 2555) && counts.last() < counts.first();
            let callee = at.and_then(|at| match too_few {
                true => (at..tokens.len())
                    .find(|&next| tokens[next].text == "(")?
                    .checked_sub(1),
                false => syntax::enclosing_call(&tokens, at),
            });
            let Some(callee) = callee else {
                return blame(FailureCause::B1, first, "");
            };
            let receiver = callee
                .checked_sub(2)
                .filter(|_| tokens[callee - 1].text == ".")
                .map(|at| tokens[at].text);
            let built_in = pattern!(
                r"^(?:push|map|filter|reduce|slice|splice|concat|join|includes|indexOf|replace|split|toFixed|then)$"
            );
            let name = tokens[callee].text;
            let is_api = is_foreign(name)
                && !built_in.is_match(name)
                && receiver.is_none_or(|receiver| !own.contains(receiver));
            blame(
                if is_api {
                    FailureCause::A2
                } else {
                    FailureCause::B1
                },
                Some(name),
                "",
            )
        }
        _ => blame(FailureCause::B1, first, ""),
    }
}
