//! Runs the `console` blocks of the README and of each page of the manual, and compares what they print.
//!
//! A page is one shell session, in an empty project that has `examples/`. A `$` line must exit 0, or N if
//! it ends in `# exit N`. The words that the page shows below it must be in its output, in that order;
//! numbers, ids and paths may differ. A page that has `<!-- needs: TOOL -->` is ignored by default.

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
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut pages: Vec<PathBuf> =
        docs.filter(|path| path.extension().is_some_and(|end| end == "md")).collect();
    pages.push(repository().join("README.md"));
    let mut trials = Vec::new();
    for page in pages {
        let (name, text) =
            (page.file_name().unwrap().display().to_string(), fs::read_to_string(&page).unwrap());
        let steps = steps(&text);
        if !steps.is_empty() {
            let ignored = cfg!(windows) || text.contains("<!-- needs:");
            trials.push(Trial::test(format!("{name} runs"), move || run(&steps)).with_ignored_flag(ignored));
        }
        trials.push(Trial::test(format!("{name} has no dead link"), move || check_links(&page, &text)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for block in page.split("```console\n").skip(1) {
        for line in block.lines().take_while(|line| *line != "```") {
            match (line.strip_prefix("$ "), steps.last_mut()) {
                (Some(command), _) => steps.push(Step { command: command.into(), shown: String::new() }),
                (None, Some(step)) if step.command.ends_with('\\') => step.command += &format!("\n{line}"),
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
    ["examples", "runner"].iter().for_each(|folder| world.copy(folder, folder));
    let script: String = steps.iter().map(|step| format!("{}\necho \"{END}$?\"\n", step.command)).collect();
    let script = world.write("../page.sh", format!("exec 2>&1\n{script}"));
    let output = Output::of(world.command("bash").arg(script)).stdout;
    let mut rest = output.as_str();
    for Step { command, shown } in steps {
        let (printed, after) = rest.split_once(END).ok_or(format!("`{command}` ended the shell:\n{rest}"))?;
        let code;
        (code, rest) = after.split_once('\n').unwrap();
        let expected = command.rsplit_once("# exit ").map_or("0", |(_, code)| code.trim());
        if code != expected {
            return Err(format!("`{command}` exits {code}:\n{printed}").into());
        }
        let mut real = words(printed);
        if let Some(word) = words(shown).find(|word| !real.any(|other| other == *word)) {
            return Err(
                format!("`{command}` does not print `{word}` where the page has it:\n{printed}").into()
            );
        }
    }
    Ok(())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_steady = |word: &&str| !word.contains(|c: char| c.is_ascii_digit() || c == '/' || c == '…');
    text.split_whitespace().filter(is_steady).filter(|word| word.contains(char::is_alphabetic))
}

fn check_links(page: &Path, text: &str) -> Result<(), Failed> {
    for target in text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
        if !target.contains("://") && !page.with_file_name("").join(target).exists() {
            return Err(format!("nothing is at {target}").into());
        }
    }
    Ok(())
}
