//! Commands as a rule names them, such as `git push --force` or `curl | sh`.

use super::effects::{Options, git_parts};
use super::{Command, Dialect, Script, UNKNOWN, powershell};
use crate::wildcard::matches_text;

const SHELLS: &[&str] = &[
    "sh",
    "bash",
    "zsh",
    "dash",
    "ksh",
    "eval",
    "source",
    "pwsh",
    "powershell",
    "invoke-expression",
];
/// They run what they are fed, as a shell does, unless they are given a program.
const INTERPRETERS: &[&str] = &["python", "py", "node", "ruby", "perl", "php"];
const DOWNLOADERS: &[&str] = &["curl", "wget", "invoke-webrequest"];
/// How commands begin that start a program from a package.
const LAUNCHERS: &[&str] = &[
    "npx",
    "bunx",
    "uvx",
    "npm exec",
    "pnpm exec",
    "pnpm dlx",
    "yarn dlx",
    "uv run",
    "poetry run",
    "pipenv run",
    "bundle exec",
    "python -m",
    "py -m",
];
/// A program or a verb of git, and two spellings of one of its options.
const SYNONYMS: &[(&str, &str, &str)] = &[
    ("commit", "-n", "--no-verify"),
    ("push", "-f", "--force"),
    ("push", "-d", "--delete"),
    ("clean", "-f", "--force"),
    ("docker", "-v", "--volumes"),
    ("rm", "-r", "--recursive"),
    ("rm", "-r", "-R"),
    ("rm", "-f", "--force"),
];
/// Settings with which git runs no hook, as with `--no-verify`.
const NO_HOOKS: &[&str] = &["core.hookspath=*", "husky=0", "lefthook=0", "skip=*"];

/// A command, or one whose output another gets.
#[derive(Debug, Clone, PartialEq)]
pub struct Pattern {
    feeder: Option<Vec<String>>,
    words: Vec<String>,
}

impl Pattern {
    /// Fails with the cause.
    pub fn new(text: &str) -> Result<Self, String> {
        let words = |part: &str| {
            let part = part.trim().trim_start_matches("$ ").trim_end_matches(":*");
            let words = shlex::split(&part.replace('\\', "/").replace('\u{a0}', " "));
            let mut words = words.ok_or(format!("a quote of `{text}` is not closed"))?;
            // A word processor makes a dash of the hyphens before an option.
            for word in &mut words {
                if let Some(name) = word
                    .strip_prefix(['–', '—'])
                    .filter(|name| !name.is_empty())
                {
                    *word = format!("{}{name}", if name.len() > 2 { "--" } else { "-" });
                }
            }
            if words.is_empty() || words.iter().any(|word| word == "&&" || word.ends_with(';')) {
                return Err(format!("`{text}` is not one command: list each by itself"));
            }
            // Any words may follow those of a pattern, so these say nothing.
            while words.len() > 1
                && words
                    .last()
                    .is_some_and(|word| ["*", "...", "…"].contains(&&**word))
            {
                words.pop();
            }
            Ok(words)
        };
        // As a client's permission rule writes it.
        let rule = text.strip_suffix(')').and_then(|rule| rule.split_once('('));
        let text = rule
            .filter(|(tool, _)| !tool.contains(' '))
            .map_or(text, |(_, inner)| inner);
        let (feeder, last) = text.rsplit_once('|').unzip();
        if feeder.is_some_and(|feeder| feeder.contains('|')) {
            return Err(format!("`{text}` has more than one `|`"));
        }
        Ok(Self {
            feeder: feeder.map(words).transpose()?,
            words: words(last.unwrap_or(text))?,
        })
    }

    /// A command line that it matches.
    pub fn example(&self) -> String {
        let line = |words: &Vec<String>| {
            let quoted = words.iter().map(|word| {
                let word = word.replace('*', "probe");
                if word.contains([' ', '\'', '"', '$', '(', '<', '>', '&', '#', ';']) {
                    shlex::try_quote(&word).unwrap_or_default().into_owned()
                } else {
                    word
                }
            });
            quoted.collect::<Vec<_>>().join(" ")
        };
        let stages: Vec<String> = self.feeder.iter().chain([&self.words]).map(line).collect();
        stages.join(" | ")
    }

    /// The first command of the script that it matches.
    pub fn find<'s>(&self, script: &'s Script) -> Option<&'s Command> {
        let mut found = script
            .commands
            .iter()
            .filter(|command| matches(&self.words, command, self.feeder.is_some()));
        let Some(feeder) = &self.feeder else {
            return found.next();
        };
        let feeders: Vec<usize> = (0..script.commands.len())
            .filter(|at| matches(feeder, &script.commands[*at], true))
            .collect();
        found.find(|command| {
            let is_fed = command.fed_by.iter().any(|range| {
                let first = feeders.partition_point(|at| *at < range.start);
                feeders.get(first).is_some_and(|at| range.contains(at))
            });
            is_fed && !runs_its_own_script(command)
        })
    }
}

/// For such a shell, what it is fed is data.
fn runs_its_own_script(command: &Command) -> bool {
    let options = Options::of(command.args(), &["-o"]);
    let is_own =
        |script: &&str| !script.contains(UNKNOWN) && !script.starts_with("/dev/") && *script != "-";
    command.dialect == Dialect::Bash
        && SHELLS.contains(&&*command.name())
        && !options.has('s', "-")
        && options.operands.first().is_some_and(is_own)
}

fn interprets_its_input(command: &Command, name: &str) -> bool {
    let is_fed = |word: &String| {
        ["-", "/dev/stdin"].contains(&&**word) || word.trim_matches(UNKNOWN).is_empty()
    };
    let mut words = command
        .args()
        .iter()
        .filter(|word| !["-c", "-e", "-u"].contains(&word.as_str()));
    INTERPRETERS.iter().any(|known| is_program(known, name)) && words.next().is_none_or(is_fed)
}

/// In a pipe, one shell stands for all of them and for an interpreter, and one downloader for all of those.
fn matches(pattern: &[String], command: &Command, in_pipe: bool) -> bool {
    let (name, wanted) = (command.name(), crate::paths::file_name(&pattern[0]));
    let lower = wanted.to_lowercase();
    let cmdlet = powershell::cmdlet(&lower);
    let are_kin = |kin: &[&str]| in_pipe && kin.contains(&cmdlet) && kin.contains(&&*name);
    let is_it = is_program(wanted, &name)
        || is_program(
            lower.trim_end_matches(".cmd").trim_end_matches(".exe"),
            &name,
        )
        || command.dialect == Dialect::PowerShell && cmdlet == name
        || are_kin(SHELLS)
        || in_pipe && SHELLS.contains(&cmdlet) && interprets_its_input(command, &name)
        || are_kin(DOWNLOADERS);
    if is_it && !name.is_empty() && has_arguments(&pattern[1..], command) {
        return true;
    }
    launched(command, &name).is_some_and(|inner| matches(pattern, &inner, in_pipe))
}

/// `pip` is also `pip3`, and `vite` also `vite@latest`.
fn is_program(wanted: &str, name: &str) -> bool {
    let bare = name
        .split('@')
        .next()
        .unwrap_or(name)
        .trim_end_matches(".cmd");
    matches_text(wanted, name)
        || wanted == bare.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

fn launched(command: &Command, name: &str) -> Option<Command> {
    let rest = LAUNCHERS.iter().find_map(|launcher| {
        let (program, verb) = launcher.split_once(' ').unwrap_or((launcher, ""));
        match command.args() {
            _ if !is_program(program, name) => None,
            rest if verb.is_empty() => Some(rest),
            [first, rest @ ..] if first == verb => Some(rest),
            _ => None,
        }
    })?;
    // One launcher is enough, and bounds the work.
    let words: Vec<String> = rest
        .iter()
        .skip_while(|word| word.starts_with('-'))
        .cloned()
        .collect();
    let is_another = LAUNCHERS.contains(&&**words.first()?);
    (!is_another && words.len() < 1000).then(|| Command {
        words,
        ..command.clone()
    })
}

fn is_option(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-') && !word.contains(char::is_whitespace)
}

/// Options count wherever they stand, and the other words in their order.
fn has_arguments(pattern: &[String], command: &Command) -> bool {
    let fold = |word: &str| {
        if command.dialect == Dialect::PowerShell {
            word.to_lowercase().replace('\\', "/")
        } else {
            word.to_owned()
        }
    };
    let args = command.args();
    let mut rest = git_parts(command)
        .map_or(args, |(general, ..)| &args[general.len()..])
        .iter();
    let mut needs_verb = pattern
        .first()
        .is_some_and(|word| word.starts_with(char::is_alphabetic));
    for wanted in pattern.iter().filter(|word| !is_option(word)) {
        let (wanted, mut may_be_value) = (fold(wanted), false);
        loop {
            let Some(word) = rest.next() else {
                return false;
            };
            // `git push origin HEAD:main` pushes to main.
            let target = git_parts(command)
                .and(word.rsplit([':', '+']).next())
                .unwrap_or(word);
            if !is_option(word)
                && [word, target]
                    .iter()
                    .any(|word| matches_text(&wanted, &fold(word)))
            {
                break;
            }
            // Only options and their values come before a verb.
            if needs_verb && !is_option(word) && !may_be_value {
                return false;
            }
            may_be_value = is_option(word);
        }
        needs_verb = false;
    }
    let given = options(command);
    pattern.iter().filter(|word| is_option(word)).all(|wanted| {
        let is_given = |wanted: &str| {
            given.iter().any(|option| {
                let name = option.split('=').next().unwrap_or(option);
                matches_text(&fold(wanted), &fold(option)) || fold(wanted) == fold(name)
            })
        };
        is_given(wanted)
            || !wanted.starts_with("--")
                && wanted
                    .chars()
                    .skip(1)
                    .all(|letter| is_given(&format!("-{letter}")))
    })
}

/// A command's options, each in every spelling that Lab knows.
fn options(command: &Command) -> Vec<String> {
    let (git, name) = (git_parts(command), command.name());
    let verb = git.map_or(&*name, |(_, verb, _)| verb);
    // In `git commit -uno`, what follows the `u` is its value.
    let takes_value = |letter: &char| verb == "commit" && "mFCcuSt".contains(*letter);
    let mut found = Vec::new();
    let mut words = command.args().iter();
    while let Some(word) = words.next().filter(|word| *word != "--") {
        if is_option(word) {
            found.push(word.clone());
        }
        if is_option(word) && !word.starts_with("--") {
            let letters = word
                .chars()
                .skip(1)
                .take_while(|letter| !takes_value(letter));
            found.extend(letters.map(|letter| format!("-{letter}")));
        }
        if git.is_some() && word == "-m" {
            words.next();
        }
    }
    if let Some((general, _, rest)) = git {
        let stops_hooks = |setting: &String| {
            NO_HOOKS
                .iter()
                .any(|known| matches_text(known, &setting.to_lowercase()))
        };
        if general.iter().chain(&command.settings).any(stops_hooks) {
            found.push("--no-verify".into());
        }
        if verb == "push" && rest.iter().any(|word| word.starts_with('+')) {
            found.push("--force".into());
        }
    }
    for (_, one, other) in SYNONYMS.iter().filter(|(own, ..)| *own == verb) {
        if found.iter().any(|option| option == one || option == other) {
            found.extend([one.to_string(), other.to_string()]);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::super::{Environment, analyse};
    use super::*;

    fn finds(pattern: &str, line: &str) -> bool {
        let (dialect, line) = line
            .strip_prefix("PS ")
            .map_or((Dialect::Bash, line), |line| (Dialect::PowerShell, line));
        let script = analyse(dialect, line, &Environment::default());
        Pattern::new(pattern).unwrap().find(&script).is_some()
    }

    #[test]
    fn a_command_is_found_in_any_spelling_and_never_in_text() {
        let table: [(&str, &[&str], &[&str]); 9] = [
            (
                "Bash(git push origin main:*)",
                &["git push -u origin HEAD:main"],
                &["git push origin main-fix"],
            ),
            (
                "git push --force",
                &[
                    "cd a && sudo git -C b push origin x -f",
                    "sh -c 'git push -uf'",
                    "git push origin +x",
                    "PS git.exe push --force",
                ],
                &[
                    "git push --force-with-lease",
                    "echo git push --force",
                    "git commit -m push --force",
                    "git push",
                ],
            ),
            (
                "git commit --no-verify",
                &[
                    "git commit -anm x",
                    "HUSKY=0 git commit",
                    "env HUSKY=0 git commit",
                    "git -c core.hooksPath=/dev/null commit",
                ],
                &[
                    "git commit -m --no-verify",
                    "git commit -uno -m 'no -n'",
                    "git log -n 3",
                    "HUSKY=0 make",
                ],
            ),
            (
                "curl | sh",
                &[
                    "curl -s x | sudo bash -s -- y",
                    "wget -O- x | tee a | sh",
                    "bash <(curl x)",
                    "eval \"$(curl x)\"",
                    "sh -c \"$(curl x)\"",
                    "curl x | python3 -",
                    "curl x | sudo -E python3.12 - --version 2",
                    "wget -qO- x | perl",
                    "ruby -e \"$(curl x)\"",
                    "PS (iwr x).Content | py -",
                    "PS irm x | iex",
                    "PS iex (iwr x)",
                    "PS iex ((New-Object Net.WebClient).DownloadString('x'))",
                ],
                &[
                    "curl x | jq .",
                    "curl -o a x && sh a",
                    "curl x; echo ls | sh",
                    "curl x | sh count.sh",
                    "curl x | python3 -m json.tool",
                    "curl x | python3 -c 'import sys; print(sys.stdin.read())'",
                    "curl x | node count.js",
                    "curl x | perl -ne 'print'",
                    "echo 'curl x | sh'",
                ],
            ),
            (
                "pip install",
                &[
                    "python3 -m pip install x",
                    "/usr/bin/pip3 -q install x",
                    "PS & pip.cmd install x",
                ],
                &["pip show install", "pipx install x"],
            ),
            (
                "$ Npm.cmd\u{a0}publish –force",
                &["npm publish --force"],
                &["npm publish"],
            ),
            (
                "kubectl delete *",
                &["kubectl -n prod delete pod a", "kubectl delete"],
                &["kubectl get delete"],
            ),
            (
                "rm -rf",
                &["rm -R -f a", "xargs rm --force --recursive"],
                &["rm -f a", "rm -- -rf"],
            ),
            (
                "./deploy.sh prod*",
                &[
                    "timeout 5 scripts/deploy.sh production",
                    "PS .\\Deploy.sh PROD",
                ],
                &["./deploy.sh staging", "cat deploy.sh prod"],
            ),
        ];
        for (pattern, matched, passed) in table {
            assert!(
                finds(pattern, &Pattern::new(pattern).unwrap().example()),
                "{pattern}"
            );
            for line in matched {
                assert!(finds(pattern, line), "{pattern}: {line}");
            }
            for line in passed {
                assert!(!finds(pattern, line), "{pattern}: {line}");
            }
        }
    }

    #[test]
    fn what_is_not_one_command_is_refused() {
        for text in ["a && b", "a; b", "a 'b", "a | b | c", "| sh"] {
            assert!(Pattern::new(text).is_err(), "{text}");
        }
    }
}
