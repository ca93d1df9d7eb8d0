//! What Lab's pages share: the shell, the stylesheet and the charts. A page is one file that loads nothing.

pub mod charts;

use std::io::Read;
use std::path::Path;

use lab_protocol::{Cause, Error, Result};
use serde_json::Value;

/// Fills a template that extends `shell.html`, and escapes every value. The shell itself takes `mark`, the
/// generator's tag, and `style`. A page that runs code adds `script`, and the JSON text `data` for it.
pub fn render(template: &str, values: Value) -> Result<String> {
    let mut templates = minijinja::Environment::new();
    templates.add_template("shell.html", include_str!("shell.html"))?;
    templates.add_template("style.css", include_str!("style.css"))?;
    templates.add_template("charts.html", include_str!("charts.html"))?;
    Ok(templates.render_named_str("page.html", template, minijinja::value::Serde(values))?)
}

/// Whether a file has `mark` near its start, as each of Lab's documents does.
pub fn has_mark(path: &Path, mark: &str) -> Result<bool> {
    let mut start = Vec::new();
    if path.is_file() {
        std::fs::File::open(path)
            .and_then(|file| file.take(1024).read_to_end(&mut start))
            .at("read", path)?;
    }
    Ok(lab_base::text::decode(&start).contains(mark))
}

/// A document takes the place of an earlier one, never of a person's file.
pub fn ensure_replaceable(path: &Path, mark: &str, what: &str) -> Result<()> {
    if !path
        .metadata()
        .is_ok_and(|found| found.is_file() && found.len() > 0)
        || has_mark(path, mark)?
    {
        return Ok(());
    }
    Err(
        Error::refused(format!("{} exists, and is not {what}", path.display()))
            .hint("choose another name, or delete that file"),
    )
}
