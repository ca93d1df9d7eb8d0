//! `find`: which paths it selects, and what it runs on them.

use super::{Command, Lines, UNKNOWN, Walk};

/// Tests that leave only some files, by something other than their name.
const FILTERS: &[&str] = &[
    "-path", "-ipath", "-regex", "-iregex", "-mtime", "-mmin", "-atime", "-ctime", "-newer",
    "-size", "-empty", "-user", "-perm", "-xtype",
];

pub(super) fn enter(walk: &mut Walk, command: &Command) -> Lines {
    let args: Vec<&str> = command
        .args()
        .iter()
        .map(String::as_str)
        .skip_while(|arg| ["-H", "-L", "-P"].contains(arg))
        .collect();
    let (roots, expression) = args.split_at(
        args.iter()
            .position(|arg| arg.starts_with(['-', '(', '!']))
            .unwrap_or(args.len()),
    );
    let is_exec = |arg: &&str| ["-exec", "-execdir", "-ok"].contains(arg);
    // A test that follows `-delete` comes too late to spare anything.
    let tests = expression
        .split(|arg| is_exec(arg) || *arg == "-delete")
        .next()
        .unwrap_or_default();
    let negated = |at: usize| {
        at > 0 && ["!", "-not"].contains(&tests[at - 1])
            || tests.get(at + 2) == Some(&"-prune") && tests.contains(&"-o")
    };
    let used = |names: &'static [&str]| {
        (0..tests.len()).filter(move |at| names.contains(&tests[*at]) && !negated(*at))
    };
    let deep = if tests.windows(2).any(|pair| pair == ["-maxdepth", "1"]) {
        ""
    } else {
        "**/"
    };
    let mut patterns: Vec<String> = used(&["-name", "-iname"])
        .filter_map(|at| tests.get(at + 1))
        .map(|name| format!("{deep}{name}"))
        .collect();
    if patterns.is_empty() {
        patterns.push(if used(FILTERS).next().is_some() {
            UNKNOWN.into()
        } else {
            "*".into()
        });
    }
    let roots = if roots.is_empty() { &["."] } else { roots };
    let found: Lines = roots
        .iter()
        .flat_map(|root| patterns.iter().map(move |name| format!("{root}/{name}")))
        .collect();

    walk.quoted = true;
    let mut actions: Vec<Vec<&str>> = expression
        .split(is_exec)
        .skip(1)
        .map(|action| {
            action
                .iter()
                .copied()
                .take_while(|word| ![";", "+"].contains(word))
                .collect()
        })
        .collect();
    if expression.contains(&"-delete") {
        actions.push(vec!["rm", "{}"]);
    }
    for mut action in actions {
        // find does the descending, so the command has the reach of its recursive form.
        if matches!(action.first(), Some(&("rm" | "chmod" | "chown"))) {
            action.insert(1, "-R");
        }
        for path in &found {
            let words: Vec<String> = action.iter().map(|word| word.replace("{}", path)).collect();
            let inner = walk.command(command.dialect, words, &command.source);
            walk.run(inner, &[]);
        }
    }
    found
}
