//! Runs the `console` blocks of the README and of each page of the manual, and compares what they print.
//!
//! A page is one shell session, in an empty project that has `examples/`. A `$` line must exit 0, or N if
//! it ends in `# exit N`. Each line that the page shows below it must be a whole line of its output, in
//! that order. `…` stands for any words. Ids, hashes, dates, times, measurements, absolute paths and Lab's
//! version may differ; a count may not. A page that has `<!-- needs: TOOL -->` is ignored by default.

use std::fs;
use std::path::{Path, PathBuf};

use lab_testkit::{Output, repository, world};
use libtest_mimic::{Arguments, Failed, Trial};

const END: &str = "\u{1e}exit ";

struct Step {
    command: String,
    shown: String,
}

fn main() {
    let docs = fs::read_dir(repository().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut pages: Vec<PathBuf> = docs
        .filter(|path| path.extension().is_some_and(|end| end == "md"))
        .collect();
    pages.push(repository().join("README.md"));
    let mut trials = vec![
        Trial::test("what varies may differ", what_varies_may_differ),
        Trial::test("a wrong count fails", a_wrong_count_fails),
    ];
    for page in pages {
        let (name, text) = (
            page.file_name().unwrap().display().to_string(),
            fs::read_to_string(&page).unwrap(),
        );
        let steps = steps(&text);
        if !steps.is_empty() {
            let ignored = cfg!(windows) || text.contains("<!-- needs:");
            trials.push(
                Trial::test(format!("{name} runs"), move || run(&steps)).with_ignored_flag(ignored),
            );
        }
        trials.push(Trial::test(format!("{name} has no dead link"), move || {
            check_links(&page, &text)
        }));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for block in page.split("```console\n").skip(1) {
        for line in block.lines().take_while(|line| *line != "```") {
            match (line.strip_prefix("$ "), steps.last_mut()) {
                (Some(command), _) => steps.push(Step {
                    command: command.into(),
                    shown: String::new(),
                }),
                (None, Some(step)) if step.command.ends_with('\\') => {
                    step.command += &format!("\n{line}")
                }
                (None, Some(step)) => step.shown += &format!("{line}\n"),
                (None, None) => panic!("a console block begins with `{line}`, which is no command"),
            }
        }
    }
    steps
}

fn run(steps: &[Step]) -> Result<(), Failed> {
    let world = world!();
    // Some examples refer to the runner's sources.
    ["examples", "runner"]
        .iter()
        .for_each(|folder| world.copy(folder, folder));
    let script: String = steps
        .iter()
        .map(|step| format!("{}\necho \"{END}$?\"\n", step.command))
        .collect();
    let script = world.write("../page.sh", format!("exec 2>&1\n{script}"));
    let output = Output::of(world.command("bash").arg(script)).stdout;
    let mut rest = output.as_str();
    for Step { command, shown } in steps {
        let (printed, after) = rest
            .split_once(END)
            .ok_or(format!("`{command}` ended the shell:\n{rest}"))?;
        let code;
        (code, rest) = after.split_once('\n').unwrap();
        let expected = command
            .rsplit_once("# exit ")
            .map_or("0", |(_, code)| code.trim());
        if code != expected {
            return Err(format!("`{command}` exits {code}:\n{printed}").into());
        }
        if let Some(line) = missing_line(shown, printed) {
            return Err(format!(
                "`{command}` does not print `{line}` where the page has it:\n{printed}"
            )
            .into());
        }
    }
    Ok(())
}

/// The first line of `shown` that `printed` does not have in its turn.
fn missing_line<'a>(shown: &'a str, printed: &str) -> Option<&'a str> {
    let mut printed = printed.lines().map(words);
    let mut shown = shown
        .lines()
        .filter(|line| !["", "…"].contains(&line.trim()));
    shown.find(|line| !printed.any(|real| fits(&words(line), &real)))
}

fn fits(shown: &[String], real: &[String]) -> bool {
    match shown {
        [] => real.is_empty(),
        [gap, rest @ ..] if gap == "…" => {
            (0..=real.len()).any(|skipped| fits(rest, &real[skipped..]))
        }
        [word, rest @ ..] => real.first() == Some(word) && fits(rest, &real[1..]),
    }
}

/// The words of a line, with the name of its kind in place of each that may differ.
fn words(line: &str) -> Vec<String> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let bare = |at: usize| {
        words
            .get(at)
            .map_or("", |word| word.trim_matches(['(', ')', ',', '.', ':']))
    };
    let masked = |at: usize| match varying(bare(at.wrapping_sub(1)), bare(at), bare(at + 1)) {
        Some(kind) => words[at].replacen(bare(at), kind, 1),
        None => words[at].to_owned(),
    };
    (0..words.len()).map(masked).collect()
}

fn varying(before: &str, word: &str, after: &str) -> Option<&'static str> {
    let shape = word.replace(|c: char| c.is_ascii_digit(), "0");
    let is_number = shape.starts_with('0') && shape.chars().all(|c| "0.,".contains(c));
    match shape.as_str() {
        "0000-00-00" => Some("<date>"),
        "00:00:00" => Some("<time>"),
        _ if word.starts_with("sem-") => Some("<id>"),
        _ if word.len() >= 12 && word.chars().all(|c| c.is_ascii_hexdigit()) => Some("<hash>"),
        _ if word.starts_with('/') && word[1..].contains('/') => Some("<path>"),
        _ if is_number && ["pid", "Lab"].contains(&before) => Some("<number>"),
        _ if is_number && ["ms", "s", "min", "bytes", "KiB"].contains(&after) => {
            Some("<measurement>")
        }
        _ => None,
    }
}

fn what_varies_may_differ() -> Result<(), Failed> {
    for (shown, printed) in [
        ("Recorded sem-6d1f0a52", "Recorded sem-00c0ffee"),
        ("ADD  1  536063a4098c", "ADD 1 0123456789ab"),
        (
            "14 bit at 2027-01-01 04:26:35, in /home/me/a.",
            "14 bit at 2028-02-03 11:00:00, in /tmp/b.",
        ),
        (
            "Lab 0.1.0 (pid 4120) passed in 0.1 s",
            "Lab 0.2.0 (pid 7) passed in 12.5 s",
        ),
        (
            "…\n2 files, …\n\n3 lines",
            "first\n2 files, 1 of them new\nbetween\n3 lines\nlast",
        ),
    ] {
        assert_eq!(missing_line(shown, printed), None, "{printed}");
    }
    Ok(())
}

fn a_wrong_count_fails() -> Result<(), Failed> {
    for (shown, printed) in [
        ("14 MUERDE, 0 OMITIDA.", "13 MUERDE, 0 OMITIDA."),
        ("1 failed", "2 failed, 1 skipped\n0 failed"),
        ("18", "17\n18 more"),
        ("total 8,000 $0.13", "total 8,001 $0.13"),
        ("total 8,000 $0.13", "total 8,000 $0.14"),
        ("[1/2] ADD", "[1/3] ADD"),
        ("at src/a.py:4", "at src/a.py:5"),
        ("in 0.1 s, 1 of 1 test", "in 0.1 s, 0 of 1 test"),
        ("… 2 stale", "2 current, 3 stale"),
        ("1 task\n2 tasks", "2 tasks\n1 task"),
    ] {
        assert_eq!(
            missing_line(shown, printed),
            shown.lines().last(),
            "{printed}"
        );
    }
    Ok(())
}

fn check_links(page: &Path, text: &str) -> Result<(), Failed> {
    for target in text
        .split("](")
        .skip(1)
        .filter_map(|rest| rest.split([')', '#']).next())
    {
        if !target.contains("://") && !page.with_file_name("").join(target).exists() {
            return Err(format!("nothing is at {target}").into());
        }
    }
    Ok(())
}
