//! Which project a caller's folder belongs to, and where else its records may be.

use std::path::{Path, PathBuf};

use lab_protocol::{Checkout, Context, Project, Result};
use lab_stacks::Stack;

use super::config;
use super::store::Connection;
use lab_protocol::tasks::VIEWS;

/// The repository that holds `folder`. Without git, its top is the nearest folder that looks like one.
pub fn of(caller: &Context, folder: &Path) -> Project {
    let project = Project::of(folder);
    if Checkout::at(&project.worktree).is_some() {
        return project;
    }
    // The search stops short of the home and the root's children.
    let home = caller.home_dir();
    let above = folder.ancestors().take_while(|dir| {
        *dir == folder || Some(*dir) != home.as_deref() && dir.components().count() > 2
    });
    marked(above).map_or(project, Project::of)
}

/// The first of `folders` with a `lab.toml`, or else with a project file.
pub fn marked<'a>(mut folders: impl Iterator<Item = &'a Path> + Clone) -> Option<&'a Path> {
    let configured = folders.clone().find(|dir| dir.join(config::FILE).is_file());
    configured
        .or_else(|| folders.find(|dir| Stack::of(dir).next().is_some() || dir.join(VIEWS).is_dir()))
}

/// The name of records whose path another project has taken. It is no path of any folder.
pub fn displaced(root: &str) -> String {
    format!("{root}{DISPLACED}{:.3}>", jiff::Timestamp::now())
}

const DISPLACED: &str = " <until ";

/// The path that a project's records were made at.
pub fn last_path(root: &str) -> &Path {
    Path::new(root.split_once(DISPLACED).map_or(root, |(path, _)| path))
}

/// For a project with no record of some kind: another that has, and may be the one that the caller means.
/// `has_records` is a query of the project `?`.
pub fn likely_match(db: &Connection, root: &str, has_records: &str) -> Result<Option<PathBuf>> {
    let mut has_records = db.prepare_cached(has_records)?;
    if has_records.exists([root])? {
        return Ok(None);
    }
    let mut others = db.prepare_cached(
        "SELECT root, repository = '', first <> '' AND first = (SELECT first FROM projects WHERE root = ?1)
         FROM projects WHERE root <> ?1 ORDER BY rowid DESC",
    )?;
    let here = Path::new(root);
    for row in others.query_map([root], |row| <(String, bool, Option<bool>)>::try_from(row))? {
        let (other, is_plain_folder, shares_history) = row?;
        let path = last_path(&other);
        let is_near = is_plain_folder && (path.starts_with(here) || here.starts_with(path));
        let is_lost_namesake = path.file_name() == here.file_name() && !Path::new(&other).exists();
        if (shares_history == Some(true) || is_near || is_lost_namesake)
            && has_records.exists([&other])?
        {
            return Ok(Some(other.into()));
        }
    }
    Ok(None)
}
