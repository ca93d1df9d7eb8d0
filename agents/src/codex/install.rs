//! Lab's entry in Codex's `config.toml`. The rest of the file keeps its comments and its order.

use std::path::{Path, PathBuf};

use lab_base::rewrite::Rewrite;
use lab_protocol::{Cause, Error, Result};
use toml_edit::{Array, DocumentMut, Item, Table, value};

use crate::install::{Found, Installation};

const SERVERS: &str = "mcp_servers";
/// Codex would otherwise give up on a build after a minute.
const TOOL_SECONDS: i64 = 1800;

pub struct Config(pub PathBuf);

impl Config {
    fn read(&self) -> Result<(DocumentMut, Rewrite)> {
        let unusable = |cause: &str| {
            Error::invalid(format!("cannot use {}: {cause}", self.0.display()))
                .hint("Lab left it untouched; mend it first")
        };
        crate::model::written::ensure_readable(&self.0, crate::model::written::Syntax::Toml)?;
        let file = Rewrite::open("".as_ref(), &self.0.to_string_lossy())
            .map_err(|problem| unusable(&problem.message))?;
        let text = &file.after;
        // The parser's full message quotes the line, which may hold a key.
        let document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
            let line = lab_base::text::line_at(text, error.span().unwrap_or_default().start);
            unusable(&format!("line {line}: {}", error.message()))
        })?;
        if document
            .get(SERVERS)
            .is_some_and(|servers| !servers.is_table_like())
        {
            return Err(unusable("mcp_servers is not a table"));
        }
        Ok((document, file))
    }

    fn save(&self, document: &DocumentMut, mut file: Rewrite) -> Result<()> {
        file.after = document.to_string();
        file.apply("".as_ref(), lab_base::file::Kind::Private)
            .at("write", &self.0)
    }
}

impl Installation for Config {
    fn path(&self) -> &Path {
        &self.0
    }

    fn find(&self) -> Result<Found> {
        let (document, _) = self.read()?;
        let Some(entry) = document.get(SERVERS).and_then(|servers| servers.get("lab")) else {
            return Ok(Found::Nothing);
        };
        let args = entry.get("args").and_then(Item::as_array);
        let serves = args.is_some_and(|args| args.iter().map(|arg| arg.as_str()).eq([Some("mcp")]));
        let program = entry
            .get("command")
            .and_then(Item::as_str)
            .map(PathBuf::from);
        let lab = program.filter(|program| {
            serves
                && program
                    .file_stem()
                    .is_some_and(|name| name.to_string_lossy().starts_with("lab"))
        });
        Ok(lab.map_or(Found::Foreign, |lab| Found::Ours { lab, whole: true }))
    }

    fn install(&self, lab: &str) -> Result<()> {
        let (mut document, before) = self.read()?;
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let servers = document.entry(SERVERS).or_insert(implicit.into());
        if servers.get("lab").is_none() {
            let mut entry = Table::new();
            entry["command"] = value(lab);
            entry["args"] = value(Array::from_iter(["mcp"]));
            // Codex hides most of the environment from a server.
            entry["env_vars"] = value(Array::from_iter(["LAB_HOME", "XDG_DATA_HOME"]));
            entry["tool_timeout_sec"] = value(TOOL_SECONDS);
            servers["lab"] = if servers.is_inline_table() {
                value(entry.into_inline_table())
            } else {
                entry.into()
            };
        }
        servers["lab"]["command"] = value(lab);
        self.save(&document, before)
    }

    fn remove(&self) -> Result<()> {
        let (mut document, before) = self.read()?;
        document[SERVERS]
            .as_table_like_mut()
            .and_then(|servers| servers.remove("lab"));
        if document.to_string().is_empty() && !self.0.is_symlink() {
            return std::fs::remove_file(&self.0).at("delete", &self.0);
        }
        self.save(&document, before)
    }
}
