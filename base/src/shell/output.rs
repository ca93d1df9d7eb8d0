//! What a few plain programs print, so that `rm -rf "$(pwd)"` and `ls | xargs rm` can be judged.

use super::effects::{Options, Parameters};
use super::{Command, Environment, Lines, UNKNOWN};
use crate::paths;

pub(super) fn of(command: &Command, input: &[String], env: &Environment) -> Lines {
    let operands = Options::of(command.args(), &[]).operands;
    let tidy = |word: &str| {
        command
            .path(word)
            .map_or(UNKNOWN.into(), |path| paths::tidy(&path))
    };
    let parameters = Parameters::of(command.args());
    let inside = |folders: Vec<&str>, name: &str| {
        let folders = if folders.is_empty() {
            vec!["."]
        } else {
            folders
        };
        let list = |folder: &str| {
            if folder.contains('*') {
                folder.to_owned()
            } else {
                format!("{folder}/{name}")
            }
        };
        folders.into_iter().map(list).collect()
    };
    match &*command.name() {
        "echo" => vec![
            command
                .args()
                .iter()
                .skip_while(|arg| ["-n", "-e"].contains(&arg.as_str()))
                .cloned()
                .collect::<Vec<_>>()
                .join(" "),
        ],
        "printf" => match &operands[..] {
            [format] => vec![format.replace("\\n", "\n")],
            [_, values @ ..] => values.iter().map(|value| value.to_string()).collect(),
            [] => Lines::new(),
        },
        "pwd" | "get-location" => vec![command.cwd.clone()],
        "dirname" | "split-path" => operands
            .iter()
            .map(|path| tidy(&format!("{path}/..")))
            .collect(),
        "realpath" | "readlink" | "resolve-path" | "get-item" => {
            operands.into_iter().map(tidy).collect()
        }
        "join-path" => vec![operands.join("/")],
        "mktemp" => vec![format!("/tmp/{UNKNOWN}")],
        "git" if command.args().iter().any(|arg| arg == "--show-toplevel") => {
            vec![env.top.as_ref().unwrap_or(&command.cwd).clone()]
        }
        "ls" if Options::of(command.args(), &[]).has('d', "directory") => {
            operands.into_iter().map(String::from).collect()
        }
        "ls" => inside(operands, "*"),
        "get-childitem" => {
            let names = [
                parameters.named(&["filter", "include"]),
                parameters.positional(1),
            ]
            .concat();
            let deep = if parameters.switch("recurse") {
                "**/"
            } else {
                ""
            };
            let name = format!("{deep}{}", names.first().unwrap_or(&"*"));
            inside(parameters.value(&["path", "literalpath"], 0), &name)
        }
        "cat" if operands.is_empty() => input.to_vec(),
        "sort" | "uniq" | "tee" | "sort-object" => input.to_vec(),
        "grep" | "head" | "tail" | "where-object" | "select-object" => input
            .iter()
            .map(|path| {
                path.strip_suffix("/*")
                    .map_or(path.clone(), |folder| format!("{folder}/{UNKNOWN}"))
            })
            .collect(),
        _ => vec![UNKNOWN.into()],
    }
}
