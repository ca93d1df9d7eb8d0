//! Which files a command shows, for the programs that people read code with.

use super::Command;
use super::effects::{Options, Parameters, git_parts};
use crate::pattern;

/// The first line and the last, counted from 1.
pub type Range = (usize, usize);

/// The arguments that `command` prints, as typed, each with its lines if only some are printed.
pub fn of(command: &Command) -> Vec<(String, Option<Range>)> {
    if saved_in(command).next().is_some() {
        return Vec::new();
    }
    printed(command)
}

/// The files that `command` prints into another file, each with that one.
pub fn copies(command: &Command) -> Vec<(String, String)> {
    let copy = |target: &String| {
        let target = target.clone();
        printed(command)
            .into_iter()
            .map(move |(file, _)| (file, target.clone()))
    };
    saved_in(command).flat_map(copy).collect()
}

fn saved_in(command: &Command) -> impl Iterator<Item = &String> {
    command
        .writes
        .iter()
        .filter(|target| *target != "/dev/null")
}

fn printed(command: &Command) -> Vec<(String, Option<Range>)> {
    let (name, args) = (command.name(), command.args());
    let with = |files: &[&str], range: Option<Range>| -> Vec<_> {
        let redirected = command.reads.iter().map(String::as_str);
        files
            .iter()
            .copied()
            .chain(redirected)
            .map(|file| (file.to_owned(), range))
            .collect()
    };
    let first = |count: Option<&str>| Some((1, count?.parse().ok()?));
    // The first operand is a pattern or a script, unless an option gave that.
    let after_script =
        |options: &Options<'_>| usize::from(options.values.is_empty()).min(options.operands.len());
    match &*name {
        "cat" | "bat" | "batcat" | "nl" | "less" | "more" | "tail" | "tac" | "type" => {
            with(&Options::of(args, &["-r", "-l"]).operands, None)
        }
        "base64" | "cut" | "diff" | "hexdump" | "od" | "sort" | "strings" | "uniq" | "xxd" => {
            with(&Options::of(args, &["-o"]).operands, None)
        }
        "head" => {
            let head = Options::of(args, &["-n", "-c", "--lines"]);
            let joined = args
                .iter()
                .filter_map(|arg| arg.strip_prefix('-'))
                .map(|flag| flag.trim_start_matches(|c: char| !c.is_ascii_digit()));
            with(
                &head.operands,
                first(
                    head.values
                        .first()
                        .copied()
                        .or(joined.into_iter().find(|count| !count.is_empty()))
                        .or(Some("10")),
                ),
            )
        }
        "sed" => {
            let sed = Options::of(args, &["-e", "--expression"]);
            let (script, files) = sed.operands.split_at(after_script(&sed));
            let script = [script, &sed.values].concat().join(";");
            let ranges: Vec<Range> = pattern!(r"(?:^|;) *([0-9]+)(?:,([0-9]+))? *p")
                .captures_iter(&script)
                .filter_map(|found| {
                    Some((
                        found[1].parse().ok()?,
                        found
                            .get(2)
                            .map_or(&found[1], |last| last.as_str())
                            .parse()
                            .ok()?,
                    ))
                })
                .collect();
            if sed.has('i', "in-place") {
                Vec::new()
            } else if ranges.is_empty() || !sed.has('n', "quiet") {
                with(files, None)
            } else {
                ranges
                    .into_iter()
                    .flat_map(|range| with(files, Some(range)))
                    .collect()
            }
        }
        // A pattern, or the value of an option, is seldom the name of a file.
        "grep" | "egrep" | "fgrep" | "rg" | "awk" => with(
            &Search::of(command)
                .map(|search| search.places)
                .unwrap_or_default(),
            None,
        ),
        "git" => match git_parts(command) {
            Some((_, "show" | "cat-file", rest)) => {
                let files = rest
                    .iter()
                    .filter_map(|object| Some(object.split_once(':')?.1));
                with(&files.collect::<Vec<_>>(), None)
            }
            _ => Vec::new(),
        },
        "get-content" | "gc" => {
            let given = Parameters::of(args);
            with(
                &given.value(&["path", "literalpath"], 0),
                first(given.named(&["totalcount", "head", "first"]).pop()),
            )
        }
        "select-string" | "sls" => with(
            &Parameters::of(args).value(&["path", "literalpath"], 1),
            None,
        ),
        _ => Vec::new(),
    }
}

/// The absolute paths of those files, and of any other that it gets on standard input. They may hold wildcards.
pub fn paths(command: &Command) -> Vec<String> {
    let printed = of(command).into_iter().map(|(file, _)| file);
    printed
        .chain(command.reads.clone())
        .filter_map(|file| command.path(&file))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::super::{Dialect, Environment, analyse};

    #[test]
    fn the_files_and_lines_that_are_printed_are_found() {
        for (dialect, line, expected) in [
            (
                Dialect::Bash,
                "cat a b | wc -l; cat c > d; rm e",
                vec![("a", None), ("b", None)],
            ),
            (
                Dialect::Bash,
                "sed -n '10,20p;30p' a; sed -i s/x/y/ b",
                vec![("a", Some((10, 20))), ("a", Some((30, 30)))],
            ),
            (
                Dialect::Bash,
                "head a; head -n 5 b; head -30 c",
                vec![
                    ("a", Some((1, 10))),
                    ("b", Some((1, 5))),
                    ("c", Some((1, 30))),
                ],
            ),
            (
                Dialect::Bash,
                "grep -n x a 2>/dev/null; grep -l x b",
                vec![("a", None)],
            ),
            (
                Dialect::PowerShell,
                "Get-Content a -TotalCount 3; cat b",
                vec![("a", Some((1, 3))), ("b", None)],
            ),
        ] {
            let found: Vec<_> = analyse(dialect, line, &Environment::default())
                .commands
                .iter()
                .flat_map(super::of)
                .collect();
            assert_eq!(
                found
                    .iter()
                    .map(|(file, range)| (&**file, *range))
                    .collect::<Vec<_>>(),
                expected,
                "{line}"
            );
        }
    }
}

/// A search that prints the lines that it finds.
#[derive(Default)]
pub struct Search<'a> {
    /// Regular expressions. With none, any line may be printed.
    pub patterns: Vec<&'a str>,
    /// Files and folders, as typed.
    pub places: Vec<&'a str>,
    /// It goes down into folders.
    pub recurses: bool,
    pub skips_hidden: bool,
    /// It leaves out what git ignores.
    pub skips_ignored: bool,
    /// The files to search and, after a `!`, those to leave out.
    pub globs: Vec<String>,
}

impl<'a> Search<'a> {
    /// `None` for any other command, and for a search that prints no line.
    pub fn of(command: &'a Command) -> Option<Self> {
        let (name, args) = (command.name(), command.args());
        let valued = [
            "-e",
            "-A",
            "-B",
            "-C",
            "-m",
            "-g",
            "-t",
            "--type",
            "--glob",
            "--include",
            "--exclude",
            "--exclude-dir",
        ];
        let options = Options::of(args, &valued);
        let lists_names = options.has('l', "files-with-matches")
            || options.has('q', "quiet")
            || options.has('c', "count");
        if lists_names || !["grep", "egrep", "fgrep", "rg", "awk"].contains(&&*name) {
            return None;
        }
        let values = |names: &[&str]| {
            let joined = args.iter().filter_map(|arg| arg.split_once('='));
            let apart = args.windows(2).map(|pair| (&*pair[0], &*pair[1]));
            let own = joined.chain(apart).filter(|(name, _)| names.contains(name));
            own.map(|(_, value)| value).collect::<Vec<&'a str>>()
        };
        let (mut patterns, mut places) = (values(&["-e"]), options.operands.clone());
        if patterns.is_empty() && !places.is_empty() {
            patterns.push(places.remove(0));
        }
        if options.has('v', "invert-match") {
            patterns.clear();
        }
        let (is_rg, unrestricted) = (name == "rg", options.has('u', "unrestricted"));
        let wanted = values(&["-g", "--glob", "--include"])
            .into_iter()
            .map(String::from);
        let unwanted = values(&["--exclude", "--exclude-dir"])
            .into_iter()
            .map(|glob| format!("!{glob}"));
        Some(Self {
            patterns,
            places,
            recurses: is_rg && values(&["-t", "--type"]).is_empty()
                || !is_rg
                    && (options.has('r', "recursive") || options.has('R', "dereference-recursive")),
            skips_hidden: is_rg
                && !options.has('.', "hidden")
                && !args.iter().any(|arg| arg.starts_with("-uu")),
            skips_ignored: is_rg && !unrestricted && !options.has(' ', "no-ignore"),
            globs: wanted.chain(unwanted).collect(),
        })
    }
}
