//! What a command line would run, found by parsing it. Nothing is ever executed.
//!
//! The walk follows `cd`, variables, loops over literal lists and the output of a few plain programs.
//! It takes every branch, so it lists what may run, not what must.

mod bash;
pub mod effects;
mod find;
mod output;
pub mod pattern;
mod powershell;
pub mod shown;
mod wrappers;

use std::collections::BTreeMap;
use std::ops::Range;

pub use bash::expand_braces;
use tree_sitter::{Node, Parser, Tree};

use crate::paths;

/// Stands in a word for text that only running the command would tell.
pub const UNKNOWN: char = '\u{fffc}';
/// Stands for a variable that nothing has set, which a shell replaces with nothing.
pub const UNSET: char = '\u{fffb}';

impl Dialect {
    /// The shell that runs a command line on this system.
    pub const NATIVE: Self = if cfg!(windows) {
        Self::PowerShell
    } else {
        Self::Bash
    };

    /// One word that the shell takes as it is. PowerShell counts typographic quotes as quotes.
    pub fn quoted(self, word: &str) -> String {
        if self == Self::PowerShell {
            format!("'{}'", crate::pattern!("['‘’‚‛]").replace_all(word, "$0$0"))
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    }
}

const MAX_DEPTH: usize = 200;
const MAX_STEPS: usize = 200_000;
/// The most values of one loop or one `{a,b}` that are followed.
const MAX_VALUES: usize = 64;
const MAX_WORD_BYTES: usize = 1 << 20;

/// The language of a command line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Bash,
    PowerShell,
}

/// Where a command line starts.
#[derive(Debug, Clone, Default)]
pub struct Environment {
    /// An absolute path in the form of [`paths`].
    pub cwd: String,
    /// The top of the project, if it is known.
    pub top: Option<String>,
    pub vars: BTreeMap<String, String>,
}

impl Environment {
    /// The absolute form of a path that is given to a tool, which may begin with `~/`.
    pub fn resolve(&self, path: &str) -> String {
        match path.strip_prefix("~/").zip(self.vars.get("HOME")) {
            Some((rest, home)) => format!("{home}/{rest}"),
            None => paths::join(&self.cwd, path),
        }
    }
}

/// One simple command. `sudo rm x` gives two: itself, and `rm x`.
#[derive(Debug, Clone)]
pub struct Command {
    pub dialect: Dialect,
    /// Unquoted and expanded. Empty for a bare redirection.
    pub words: Vec<String>,
    /// As it was typed, without its redirections.
    pub source: String,
    pub cwd: String,
    /// Targets of `>` and `>>`.
    pub writes: Vec<String>,
    /// Sources of `<`.
    pub reads: Vec<String>,
    /// It was found inside another command's argument: `sh -c`, `eval`, `find -exec`.
    pub quoted: bool,
    /// The wrappers that stand before it, such as `sudo`.
    pub via: Vec<String>,
    /// The variables that are set for it alone, each as `NAME=value`.
    pub settings: Vec<String>,
    /// The commands of the script whose output it gets: through a pipe, and in its arguments.
    pub fed_by: [Range<usize>; 2],
}

/// Everything that a command line may run.
#[derive(Debug, Default)]
pub struct Script {
    pub commands: Vec<Command>,
    /// A function that runs itself twice in a pipeline.
    pub fork_bomb: bool,
    /// The walk gave up: too long, or nested too deeply.
    pub incomplete: bool,
}

impl Command {
    /// The program, without its folder or `.exe`. PowerShell's names come in lower case, aliases resolved.
    pub fn name(&self) -> String {
        let name = paths::file_name(self.words.first().map_or("", String::as_str));
        let lower = name.to_lowercase();
        match (
            self.dialect,
            lower.strip_suffix(".exe").or(lower.strip_suffix(".com")),
        ) {
            (_, Some(program)) => program.to_owned(),
            (Dialect::Bash, None) => name.to_owned(),
            (Dialect::PowerShell, None) => powershell::cmdlet(&lower).to_owned(),
        }
    }

    /// The words after the program.
    pub fn args(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// The absolute path that an argument names, or `None` if even its start is unknown.
    pub fn path(&self, word: &str) -> Option<String> {
        let word = if self.dialect == Dialect::PowerShell {
            word.replace('\\', "/")
        } else {
            word.to_owned()
        };
        let path = paths::join(&self.cwd, &word);
        (!word.is_empty() && !word.starts_with([UNKNOWN, UNSET]) && !path.starts_with(UNKNOWN))
            .then_some(path)
    }
}

/// Walks a command line that starts in `env`.
pub fn analyse(dialect: Dialect, text: &str, env: &Environment) -> Script {
    let mut walk = Walk {
        env: env.clone(),
        ..Walk::default()
    };
    walk.text(dialect, text, &[]);
    walk.script
}

/// The same for a program that is started with no shell.
pub fn analyse_words(words: Vec<String>, env: &Environment) -> Script {
    let mut walk = Walk {
        env: env.clone(),
        ..Walk::default()
    };
    let source = words.join(" ");
    walk.run(walk.command(Dialect::Bash, words, &source), &[]);
    walk.script
}

/// The syntax tree.
pub fn parse(dialect: Dialect, text: &str) -> Option<Tree> {
    let language = match dialect {
        Dialect::Bash => tree_sitter_bash::LANGUAGE,
        Dialect::PowerShell => tree_sitter_powershell::LANGUAGE,
    };
    let mut parser = Parser::new();
    parser.set_language(&language.into()).ok()?;
    parser.parse(text, None)
}

/// The nodes just below `node`.
pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

/// A node and everything below it, in the order of the text.
pub fn descendants(root: Node<'_>) -> Vec<Node<'_>> {
    let (mut open, mut all) = (vec![root], Vec::new());
    while let Some(node) = open.pop() {
        all.push(node);
        open.extend(children(node).into_iter().rev());
    }
    all
}

/// What a command prints, as far as can be told: a line or a path each.
type Lines = Vec<String>;

#[derive(Default)]
struct Walk {
    script: Script,
    env: Environment,
    quoted: bool,
    /// The commands of the pipeline's earlier stages.
    piped: Range<usize>,
    depth: usize,
    steps: usize,
}

impl Walk {
    fn text(&mut self, dialect: Dialect, text: &str, input: &[String]) -> Lines {
        match dialect {
            Dialect::Bash => bash::walk(self, text, input),
            Dialect::PowerShell => powershell::walk(self, text),
        }
    }

    /// Runs one step of the walk, unless a limit has been reached.
    fn step<T: Default>(&mut self, step: impl FnOnce(&mut Self) -> T) -> T {
        self.steps += 1;
        if self.depth >= MAX_DEPTH || self.steps > MAX_STEPS {
            self.script.incomplete = true;
            return T::default();
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        result
    }

    /// As in a subshell: a `cd` or an assignment inside does not last.
    fn apart<T: Default>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (self.env.clone(), self.quoted);
        let result = self.step(inside);
        (self.env, self.quoted) = outer;
        result
    }

    /// One stage of a pipeline whose first command is number `first` of the script.
    fn stage<T>(&mut self, first: usize, stage: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.piped.clone();
        if first < self.script.commands.len() {
            self.piped = first..self.script.commands.len();
        }
        let result = stage(self);
        self.piped = outer;
        result
    }

    fn set(&mut self, name: &str, value: String) {
        let value = if value.len() > MAX_WORD_BYTES {
            UNKNOWN.into()
        } else {
            value
        };
        self.env.vars.insert(name.to_owned(), value);
    }

    fn command(&self, dialect: Dialect, words: Vec<String>, source: &str) -> Command {
        let (source, cwd) = (source.to_owned(), self.env.cwd.clone());
        Command {
            dialect,
            words,
            source,
            cwd,
            writes: Vec::new(),
            reads: Vec::new(),
            quoted: self.quoted,
            via: Vec::new(),
            settings: Vec::new(),
            fed_by: [self.piped.clone(), 0..0],
        }
    }

    /// Records a command, follows it into whatever it runs, and returns what it prints.
    fn run(&mut self, command: Command, input: &[String]) -> Lines {
        self.step(|walk| {
            walk.script.commands.push(command.clone());
            if matches!(&*command.name(), "cd" | "pushd" | "set-location") {
                let target = match command
                    .args()
                    .iter()
                    .find(|arg| !arg.starts_with('-') && *arg != "/d" || *arg == "-")
                {
                    Some(back) if back == "-" => walk.env.vars.get("OLDPWD"),
                    target => target.or(walk.env.vars.get("HOME")),
                };
                let known = target.and_then(|target| command.path(target));
                let left = std::mem::replace(
                    &mut walk.env.cwd,
                    known.map_or(UNKNOWN.into(), |folder| paths::tidy(&folder)),
                );
                walk.set("OLDPWD", left);
            } else if matches!(&*command.name(), "popd" | "pop-location") {
                walk.env.cwd = UNKNOWN.into();
            }
            wrappers::enter(walk, &command, input)
                .unwrap_or_else(|| output::of(&command, input, &walk.env))
        })
    }

    /// `~` and `~/x`, if the home folder is known.
    fn with_home(&self, word: String) -> String {
        match (word.strip_prefix('~'), self.env.vars.get("HOME")) {
            (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with(['/', '\\']) => {
                format!("{home}{rest}")
            }
            (Some(user), Some(home)) if user.starts_with(char::is_alphabetic) => {
                format!("{home}/../{user}")
            }
            _ => word,
        }
    }
}
