//! `lab bench mine` and `lab bench add`.

use std::path::PathBuf;

use lab_protocol::Result;
use lab_protocol::bench::{Mine, Mined};

use crate::output::{count, dim, green, plain, yellow};
use crate::{Answer, Session};

#[derive(clap::Args)]
pub struct Source {
    /// The suite's folder, best outside the repository. It is made if need be
    suite: PathBuf,
    /// For a new suite: the line that installs the project's dependencies
    #[arg(long, value_name = "COMMAND")]
    install: Option<String>,
}

pub fn run(Source { suite, install }: Source, call: Mine, session: &mut Session) -> Result<Answer> {
    let mined = session.call(&Mine {
        suite: suite.clone(),
        install,
        project: ".".into(),
        ..call
    })?;
    session.show(&mined, |mined| text(mined, &suite.to_string_lossy()))?;
    Ok((!mined.tasks.is_empty()).into())
}

fn text(mined: &Mined, suite: &str) -> String {
    let mut lines = Vec::new();
    for dropped in &mined.dropped {
        lines.push(dim(plain(&format!(
            "no    {:.8}  {}\n      {}",
            dropped.commit, dropped.subject, dropped.reason
        ))));
    }
    for task in &mined.tasks {
        lines.push(format!(
            "{}  {}  {}",
            green("task"),
            task.id,
            plain(&task.subject)
        ));
        lines.extend(
            task.flags
                .iter()
                .map(|flag| yellow(format!("      {}", plain(flag)))),
        );
    }
    let tried = mined.tasks.len() + mined.dropped.len();
    lines.push(format!(
        "{} from {tried} tried, of {}.",
        count(mined.tasks.len(), "task"),
        count(mined.commits as usize, "commit")
    ));
    if mined.tasks.iter().any(|task| !task.flags.is_empty()) {
        lines.push("Rewrite the statement.md of each flagged task, or delete its folder.".into());
    }
    if !mined.tasks.is_empty() {
        lines.push(format!("Next: lab bench run {} --plan", plain(suite)));
    }
    lines.join("\n")
}
