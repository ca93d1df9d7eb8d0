//! The files behind a hook: what it starts, and what those name in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use lab_base::shell::{self, Command, Dialect, Environment};
use lab_base::{paths, pattern, text};
use lab_stacks::node;

use super::{Client, Hook};

const MAX_FILES: usize = 64;
const SCRIPT_ENDINGS: &[&str] = &[
    "sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "php", "ps1", "lua",
];
const POLICY_ENDINGS: &[&str] = &[
    "json", "yaml", "yml", "toml", "txt", "conf", "cfg", "ini", "list", "rules",
];

/// Where a hook's command line starts, with the variables that any client would set.
pub fn environment(root: &str, home: Option<&str>) -> Environment {
    let vars = Client::all()
        .flat_map(|client| client.files.root_vars)
        .map(|name| (*name, root))
        .chain(home.map(|home| ("HOME", home)));
    Environment {
        cwd: root.to_owned(),
        top: Some(root.to_owned()),
        vars: vars
            .map(|(name, value)| (name.into(), value.into()))
            .collect(),
    }
}

/// Whether a file's name says that it is a script.
pub fn has_script_ending(path: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, ending)| SCRIPT_ENDINGS.contains(&ending))
}

/// Whether a file is a script, by its name or its shebang.
pub fn is_script(path: &str) -> bool {
    let mut start = [0; 2];
    let shebang = || {
        std::fs::File::open(path)
            .and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start))
            .is_ok()
    };
    Path::new(path).is_file() && (has_script_ending(path) || { shebang }() && start == *b"#!")
}

/// A data file that could hold a hook's rules. Logs and counters change all day, and hold none.
pub fn is_policy(path: &str) -> bool {
    let name = paths::file_name(path).to_lowercase();
    let folder = paths::file_name(path.rsplit_once('/').map_or("", |(folder, _)| folder));
    let mut words = name.split(|c: char| !c.is_alphabetic()).chain([folder]);
    let is_record =
        words.any(|word| ["log", "logs", "lock", "state", "count", "history"].contains(&word));
    !is_record
        && name.rsplit_once('.').map_or(
            path.contains("/.claude/") || pattern!("pattern|rule|block|deny|polic").is_match(&name),
            |(_, ending)| POLICY_ENDINGS.contains(&ending),
        )
        && Path::new(path).is_file()
}

/// The words of a hook that has `args`, with the placeholders that the client fills in.
pub fn exec_words(hook: &Hook, vars: &BTreeMap<String, String>) -> Option<Vec<String>> {
    let fill = |word: &str| {
        let known = [
            "CLAUDE_PROJECT_DIR",
            "CLAUDE_PLUGIN_ROOT",
            "CLAUDE_PLUGIN_DATA",
        ]
        .into_iter()
        .filter_map(|name| Some((name, vars.get(name)?)));
        known.fold(word.to_owned(), |word, (name, value)| {
            word.replace(&format!("${{{name}}}"), value)
        })
    };
    Some(
        [hook.command()?]
            .into_iter()
            .chain(hook.args()?)
            .map(fill)
            .collect(),
    )
}

/// The simple commands of a hook's own command line.
pub fn commands(hook: &Hook, env: &Environment) -> Vec<Command> {
    let mut env = env.clone();
    env.cwd = paths::tidy(&paths::join(
        &env.cwd,
        hook.folder.as_deref().unwrap_or("."),
    ));
    env.vars.extend(
        hook.plugin_root()
            .map(|root| ("CLAUDE_PLUGIN_ROOT".to_owned(), paths::text(root))),
    );
    match (hook.command(), exec_words(hook, &env.vars)) {
        (_, Some(words)) => shell::analyse_words(words, &env).commands,
        (Some(line), _) if hook.is_powershell() => {
            shell::analyse(
                Dialect::PowerShell,
                &line.replace("${CLAUDE_", "${env:CLAUDE_"),
                &env,
            )
            .commands
        }
        (Some(line), _) => shell::analyse(Dialect::Bash, line, &env).commands,
        (None, _) => Vec::new(),
    }
}

/// The scripts that a hook's command line names, as tidy absolute paths.
pub fn started_by(hook: &Hook, env: &Environment) -> Vec<String> {
    // The guard asks this on every write, and most hooks name no file.
    let names_a_file = |line: &str| {
        line.split(" #")
            .next()
            .unwrap_or_default()
            .contains(['/', '\\', '.'])
    };
    if !hook.label().lines().any(names_a_file) {
        return Vec::new();
    }
    // An unquoted space splits a path over two words.
    paths_in_command(hook, env, 3)
        .into_iter()
        .filter(|path| is_script(path))
        .collect()
}

/// Each word of a hook's command line as a tidy absolute path, whether or not anything is there.
pub fn named_by(hook: &Hook, env: &Environment) -> Vec<String> {
    paths_in_command(hook, env, 1)
}

fn paths_in_command(hook: &Hook, env: &Environment, most_words: usize) -> Vec<String> {
    let commands = commands(hook, env);
    let paths = commands.iter().flat_map(|command| {
        let runs = (1..=most_words).flat_map(|count| command.words.windows(count));
        runs.filter_map(|words| command.path(&words.join(" ")))
    });
    paths.map(|path| paths::tidy(&path)).collect()
}

/// Everything that can be read of what a hook does.
#[derive(Debug, Default, Clone)]
pub struct Source {
    /// Its command line, then the text of each script that it reaches.
    pub text: String,
    /// The text of the lists of patterns or rules that those name.
    pub policy: String,
    /// The files and folders that those name, as tidy absolute paths.
    pub paths: BTreeSet<String>,
    /// Whether any script of it was found.
    pub has_script: bool,
}

/// Reads what a hook reaches, without running any of it.
pub fn source(hook: &Hook, env: &Environment) -> Source {
    let mut source = Source {
        text: format!(
            "{}\n{}",
            hook.label(),
            hook.fields["prompt"].as_str().unwrap_or_default()
        ),
        ..Source::default()
    };
    let mut open = started_by(hook, env);
    open.extend(named_in(&source.text, &env.cwd, env));
    // A path on its author's computer usually ends in the path of the same script here.
    let moved = pattern!(r#"\.claude/[^\s"']+"#)
        .find(&source.text)
        .map(|found| format!("{}/{}", env.cwd, found.as_str()));
    open.extend(moved.filter(|path| is_script(path)));
    let mut scripts = 0;
    let mut packaged = node::scripts::reached_by(&source.text, env.cwd.as_ref());
    loop {
        for line in packaged
            .drain(..)
            .filter(|line| !source.text.contains(line))
            .collect::<Vec<_>>()
        {
            open.extend(named_in(&line, &env.cwd, env));
            source.text += &format!("\n{line}");
        }
        let Some(path) = open.pop() else {
            return source;
        };
        if !source.paths.insert(path.clone()) || scripts >= MAX_FILES {
            continue;
        } else if source.has_script
            && pattern!(r"\.(test|spec)\.[a-z]+$|/test_[^/]*\.py$").is_match(&path)
        {
            // A hook's own tests are full of what it refuses and what it allows.
            continue;
        } else if is_script(&path) {
            let text = text::read(Path::new(&path)).unwrap_or_default();
            open.extend(named_in(
                &text,
                path.rsplit_once('/').map_or("/", |(folder, _)| folder),
                env,
            ));
            packaged = node::scripts::reached_by(&text, env.cwd.as_ref());
            source.text += &format!("\n{text}");
            source.has_script = true;
            scripts += 1;
        } else if is_policy(&path)
            && pattern!(r"(?i)hook|pattern|polic|rule|block|den|^\.claude/[^/]+\.(txt|list|conf)$")
                .is_match(paths::below(&env.cwd, &path).unwrap_or(&path))
        {
            source.policy += &text::read(Path::new(&path)).unwrap_or_default();
        }
    }
}

/// The words of a script that name something real, from its own folder, the project or the home folder.
fn named_in(text: &str, folder: &str, env: &Environment) -> Vec<String> {
    // Python and JavaScript build a path from parts: `Path.home() / ".claude" / "x"`, `join(root, "a", "b")`.
    // The mode in `open(path, "a")` is no part.
    let joined = pattern!(r#", *["'][rwab+]{1,3}["']"#).replace_all(text, "");
    let joined = pattern!(r#"["']\)? *[/,] *["']"#).replace_all(&joined, "/");
    let joined = pattern!(r#"\$\{?[A-Z_]*(?:DIR|ROOT)\}?"?/"#).replace_all(&joined, " ");
    let joined = pattern!(r#"(?:home|homedir)\(\) *[/,] *["']"#).replace_all(&joined, " ~/");
    let words = pattern!(r"(~|\$\{?HOME\}?\x22?)?((?:[A-Za-z]:)?[^\s\x22'`$(){}\[\]<>|;,=:*~&]+)");
    let words = words
        .captures_iter(text)
        .chain(words.captures_iter(&joined));
    let words: BTreeSet<(bool, &str)> = words
        .filter_map(|found| Some((found.get(1).is_some(), found.get(2)?.as_str())))
        .collect();
    let home = env.vars.get("HOME");
    let named = words
        .into_iter()
        .filter(|(_, word)| word.contains(['/', '.']) && word.contains(char::is_alphabetic))
        .take(3000)
        .flat_map(|(at_home, word)| {
            let bases = if at_home {
                home.map(String::as_str).into_iter().collect()
            } else {
                vec![folder, &env.cwd]
            };
            let absolute = Some(paths::join(folder, word))
                .filter(|path| !at_home && (has_script_ending(path) || is_policy(path)));
            bases
                .into_iter()
                .map(move |base| format!("{base}/{word}"))
                .chain(absolute)
        });
    named
        .chain(imported(text, folder, &env.cwd))
        .map(|path| paths::tidy(&path))
        .filter(|path| Path::new(path).exists())
        .collect()
}

/// The files that a Python or JavaScript import could mean.
fn imported(text: &str, folder: &str, root: &str) -> Vec<String> {
    let python = pattern!(
        r"(?m)(?:^\s*(?:from|import)|python3? +-m) +\.?([a-z_][a-z0-9_.]*)(?: +import +([a-z_0-9]+))?"
    );
    let modules = python.captures_iter(text).flat_map(|found| {
        let module = found[1].replace('.', "/");
        let member = found
            .get(2)
            .map(|member| format!("{module}/{}", member.as_str()));
        [Some(module), member].into_iter().flatten()
    });
    let modules = modules.flat_map(|module| [folder, root].map(|base| format!("{base}/{module}")));
    let python = modules.flat_map(|module| {
        [".py", "/__init__.py", "/__main__.py"].map(|end| format!("{module}{end}"))
    });
    let javascript = pattern!(r#"(?:require\(|from +)["'](\.\.?/[^"']+)"#)
        .captures_iter(text)
        .flat_map(|found| {
            [".js", ".ts", "/index.js", "/index.ts"]
                .map(|end| format!("{folder}/{}{end}", &found[1]))
        });
    python.chain(javascript).collect()
}
