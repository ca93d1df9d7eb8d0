//! `lab projects`.

use std::path::PathBuf;

use lab_protocol::Result;
use lab_protocol::project::{ForgetProject, ListProjects, MoveProject, Projects};

use crate::Session;
use crate::output::{self, plain, thousands};

pub const EXAMPLES: &str = "\
Examples:
  lab projects
  lab projects move ~/old/shop ~/code/shop
  lab projects forget ~/code/prototype";

#[derive(clap::Subcommand)]
pub enum Change {
    /// File a project's records under another folder, beside any that it has
    #[command(after_help = "Example:\n  lab projects move ~/old/shop .")]
    Move {
        /// As `lab projects` lists it
        old: PathBuf,
        new: PathBuf,
    },
    /// Remove a project's records from the database and its views, for good
    #[command(after_help = "Example:\n  lab projects forget ~/code/prototype")]
    Forget { dir: PathBuf },
}

pub fn run(change: Option<Change>, session: &mut Session) -> Result<()> {
    let (known, done) = match change {
        None => (session.call(&ListProjects {})?, None),
        Some(Change::Move { old, new }) => {
            let done = "Moved the records.".to_owned();
            (session.call(&MoveProject { old, new })?, Some(done))
        }
        Some(Change::Forget { dir }) => {
            let done = format!(
                "Forgot {}\nBackups, and the project's own pruebas/metricas, are as they were.",
                lab_base::paths::real_path(&session.context.path(&dir)?).display()
            );
            (session.call(&ForgetProject { path: dir })?, Some(done))
        }
    };
    session.show(&known, |known| {
        done.as_deref().map_or_else(|| table(known), plain)
    })
}

fn table(known: &Projects) -> String {
    if known.projects.is_empty() {
        return "No project has records yet.".into();
    }
    let rows = known.projects.iter().map(|project| {
        let gone = if project.exists { "" } else { " (gone)" };
        let counts = [
            project.checkpoints,
            project.sessions,
            project.trials,
            project.selftests,
        ];
        let name = plain(&format!("{}{gone}", project.path.display()));
        [name]
            .into_iter()
            .chain(counts.map(|count| thousands(count.into())))
            .collect()
    });
    output::table(
        &["Project", "Checkpoints", "Sessions", "Trials", "Selftests"],
        &rows.collect::<Vec<_>>(),
    )
}
