//! The command line, as typed in a POSIX shell or in PowerShell.

use std::ffi::OsString;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use lab_protocol::{Error, Result};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{Answer, Session, bench, daemon, ledger, overview, selftest, study, tasks, usage};

const HELP: &str = include_str!("help.txt");

#[derive(Parser)]
#[command(name = "lab", bin_name = "lab", version, override_help = HELP, max_term_width = 110)]
struct Cli {
    /// Print exactly one JSON value
    #[arg(long, global = true)]
    json: bool,
    /// For the PowerShell module: print each result as JSON together with its text
    #[arg(long, hide = true)]
    objects: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// This project's brakes, stale checkpoints, open task and cost today, with what to type next
    #[command(after_help = "Examples:\n  lab status\n  lab status ../shop --json")]
    Status {
        /// Only the project that holds this folder
        dir: Option<std::path::PathBuf>,
    },
    #[command(flatten)]
    Selftest(selftest::Command),
    #[command(flatten)]
    Ledger(ledger::Command),
    #[command(flatten)]
    Tasks(tasks::Command),
    #[command(flatten)]
    Usage(usage::Command),
    #[command(flatten)]
    Bench(bench::Command),
    #[command(flatten)]
    Study(study::Command),
    #[command(flatten)]
    Daemon(daemon::Command),
}

pub fn run(args: Vec<OsString>, session: &mut Session) -> Result<Answer> {
    let has_one_dash = |arg: &OsString| {
        matches!(
            arg.as_encoded_bytes(),
            [b'-', b'a'..=b'z' | b'A'..=b'Z', ..]
        )
    };
    let args = if args.iter().any(has_one_dash) {
        with_double_dashes(&whole_grammar(), args)
    } else {
        args
    };
    let parsed = Cli::command()
        .no_binary_name(true)
        .try_get_matches_from(args)
        .and_then(|found| Cli::from_arg_matches(&found));
    let cli = match parsed.map_err(with_guess) {
        Ok(cli) => cli,
        Err(error) if session.json && error.use_stderr() => {
            let text = error.to_string();
            let (message, hint) = text
                .trim_start_matches("error: ")
                .split_once("\n\n")
                .unwrap_or((&text, ""));
            return Err(Error::invalid(message).hint(hint.trim()));
        }
        Err(error) => {
            let _ = error.print();
            return Ok(Answer::Code(if error.use_stderr() { 2 } else { 0 }));
        }
    };
    (session.json, session.objects) = (cli.json, cli.objects && !cli.json);
    match cli.command {
        Command::Status { dir } => overview::run(dir, session),
        Command::Selftest(command) => selftest::run(command, session),
        Command::Ledger(command) => ledger::run(command, session),
        Command::Tasks(command) => tasks::run(command, session),
        Command::Usage(command) => usage::run(command, session),
        Command::Bench(command) => bench::run(command, session),
        Command::Study(command) => study::run(command, session),
        Command::Daemon(command) => daemon::run(command, session),
    }
}

/// For a word that people guess, the tip goes by what it means, and not by how it is spelt.
fn with_guess(mut error: clap::Error) -> clap::Error {
    let typed = error
        .get(ContextKind::InvalidSubcommand)
        .map(ToString::to_string);
    let is_top = error
        .get(ContextKind::Usage)
        .is_some_and(|usage| usage.to_string().contains("lab [OPTIONS]"));
    let meant: &[&str] = match typed.filter(|_| is_top).as_deref() {
        Some("cost" | "costs" | "tokens" | "spend" | "stats") => &["usage"],
        Some("test" | "verify") => &["selftest", "run"],
        Some("fix") => &["repair"],
        Some("install") => &["setup", "init"],
        Some("uninstall") => &["setup --remove"],
        Some("list" | "ls") => &["ledger", "show", "projects"],
        Some("record" | "remember") => &["checkpoint"],
        Some("supersede") => &["checkpoint --supersedes"],
        Some("stop") => &["finish", "daemon stop"],
        Some("version") => &["--version"],
        _ => return error,
    };
    let meant = meant.iter().map(ToString::to_string).collect();
    error.insert(
        ContextKind::SuggestedSubcommand,
        ContextValue::Strings(meant),
    );
    error
}

/// Parsing builds only the command that was typed, which keeps `lab` quick to start. This builds them all.
pub fn whole_grammar() -> clap::Command {
    let mut grammar = Cli::command();
    grammar.build();
    grammar
}

/// Parses one of the words of an enum of the protocol.
pub fn one_of<T: JsonSchema + DeserializeOwned + Clone + Send + Sync + 'static>()
-> impl TypedValueParser<Value = T> {
    let schema = schemars::schema_for!(T).to_value();
    let plain = schema["enum"].as_array().into_iter().flatten();
    let words = plain.filter_map(|word| Some(&*word.as_str()?.to_owned().leak()));
    PossibleValuesParser::new(words)
        .try_map(|word| serde_json::from_value(word.to_lowercase().into()))
}

/// JSON that is typed as an argument, or with `-`, piped in.
pub fn json_argument(given: String) -> Result<serde_json::Value> {
    let text = if given == "-" {
        lab_base::text::read_stdin()?
    } else {
        given
    };
    serde_json::from_str(&text).map_err(|error| {
        Error::invalid(format!("that is not JSON: {error}"))
            .hint("if your shell strips the quotes, give - and pipe the JSON in")
    })
}

/// Rewrites PowerShell's `-dificultad 3`, `-Dificultad:3` and `-dificultad: 3` as `--dificultad`.
/// Only the exact name of an option of the command is rewritten, so a user's text stays as it is.
fn with_double_dashes(mut command: &clap::Command, args: Vec<OsString>) -> Vec<OsString> {
    let mut options_ended = false;
    let rewrite = |arg: OsString| {
        let Some(text) = arg.to_str().filter(|_| !options_ended) else {
            return arg;
        };
        options_ended = text == "--";
        if let Some(inner) = command.find_subcommand(text) {
            command = inner;
        }
        let Some(option) = text.strip_prefix('-') else {
            return arg;
        };
        let (name, value) = option.split_once([':', '=']).unwrap_or((option, ""));
        let options = command.get_arguments().flat_map(|arg| {
            arg.get_long()
                .into_iter()
                .chain(arg.get_all_aliases().unwrap_or_default())
        });
        match options
            .chain(["json", "help"])
            .find(|long| long.eq_ignore_ascii_case(name))
        {
            Some(long) if value.is_empty() => format!("--{long}").into(),
            Some(long) => format!("--{long}={value}").into(),
            None => arg,
        }
    };
    args.into_iter().map(rewrite).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grammar_is_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn the_help_is_short_and_has_each_name_of_each_command() {
        let grammar = whole_grammar();
        let shown = grammar
            .get_subcommands()
            .filter(|command| !command.is_hide_set() && command.get_name() != "help");
        for name in shown.flat_map(clap::Command::get_name_and_visible_aliases) {
            assert!(
                HELP.split([' ', ',', '(', ')', '\n'])
                    .any(|word| word == name),
                "{name}"
            );
        }
        assert!(HELP.lines().count() <= 45);
    }

    #[test]
    fn each_command_shows_an_example() {
        fn lacking(command: &clap::Command) -> Vec<String> {
            let has_one = command
                .get_after_help()
                .is_some_and(|help| help.to_string().contains("Example"));
            let own =
                (!has_one && !command.has_subcommands()).then(|| command.get_name().to_owned());
            let inner = command
                .get_subcommands()
                .filter(|inner| !inner.is_hide_set() && inner.get_name() != "help")
                .flat_map(lacking);
            own.into_iter().chain(inner).collect()
        }
        assert_eq!(lacking(&whole_grammar()), [""; 0]);
    }

    #[test]
    fn powershell_options_are_rewritten_and_text_is_not() {
        let start = clap::Command::new("inicio")
            .alias("start")
            .arg(clap::Arg::new("d").long("dificultad"));
        let grammar = clap::Command::new("lab").subcommand(start);
        for (typed, meant) in [
            ("inicio A -dificultad 3", "inicio A --dificultad 3"),
            (
                "start A -Dificultad:3 -json",
                "start A --dificultad=3 --json",
            ),
            ("inicio A -dificultad: 3", "inicio A --dificultad 3"),
            (
                "inicio -other:3 -- -dificultad",
                "inicio -other:3 -- -dificultad",
            ),
        ] {
            let rewritten =
                with_double_dashes(&grammar, typed.split(' ').map(OsString::from).collect());
            assert_eq!(rewritten.join(" ".as_ref()), meant);
        }
    }
}
