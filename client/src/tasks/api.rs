//! `lab api`.

use std::io::Write;
use std::path::PathBuf;

use lab_protocol::tasks::{ApiEntry, ApiMatches, ListApi, SearchApi};
use lab_protocol::{Cause, Result};

use crate::output::{dim, plain, yellow};
use crate::{Answer, Session};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Print the public types and members of assemblies, as TSV
    #[command(
        after_help = "Example:\n  lab api inventory RevitAPI.dll RevitAPIUI.dll > api-surface-2027.tsv"
    )]
    Inventory {
        #[arg(required = true, value_name = "DLL")]
        assemblies: Vec<PathBuf>,
    },
    /// Find a type or a member in the project's inventory, or the nearest names
    #[command(
        after_help = "Exits 1 if nothing has the name.\n\nExamples:\n  lab api search Wall.Create\n  lab api search Height"
    )]
    Search {
        /// Member, Type or Type.Member
        name: String,
        /// Search this inventory, and not the project's
        #[arg(long, value_name = "TSV")]
        inventory: Option<PathBuf>,
        /// The most matches to print [default: 40]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
}

pub fn run(command: Command, session: &mut Session) -> Result<Answer> {
    match command {
        Command::Inventory { assemblies } => {
            let entries = session.call(&ListApi { assemblies })?;
            if session.json {
                session.show(&entries, |_| String::new())?;
            } else if let Err(error) = write_tsv(&entries)
                && error.kind() != std::io::ErrorKind::BrokenPipe
            {
                return Err(error).cannot("write the inventory");
            }
            Ok(Answer::Yes)
        }
        Command::Search {
            name,
            inventory,
            limit,
        } => {
            let found = session.call(&SearchApi {
                project: ".".into(),
                name: name.clone(),
                inventory,
                limit,
            })?;
            session.show(&found, |found| matches(&name, found))?;
            Ok(found.found.into())
        }
    }
}

fn write_tsv(entries: &[ApiEntry]) -> std::io::Result<()> {
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    writeln!(
        out,
        "kind\tnamespace\ttype\tmember\tsignature\tbases\tobsolete\tassembly\tversion"
    )?;
    for ApiEntry {
        kind,
        namespace,
        owner,
        member,
        signature,
        bases,
        obsolete,
        assembly,
        version,
    } in entries
    {
        let cells = [
            kind, namespace, owner, member, signature, bases, obsolete, assembly, version,
        ];
        writeln!(
            out,
            "{}",
            cells
                .map(|cell| cell.replace(char::is_control, " "))
                .join("\t")
        )?;
    }
    out.flush()
}

fn matches(name: &str, found: &ApiMatches) -> String {
    let mut lines = Vec::new();
    if let Some(version) = &found.removed_after {
        lines.push(yellow(plain(&format!(
            "{name} was in version {version}, and is gone."
        ))));
    }
    if !found.found {
        lines.push(plain(&format!(
            "Nothing is named {name}.{}",
            if found.matches.is_empty() {
                ""
            } else {
                " Nearest:"
            }
        )));
    }
    let mut last = String::new();
    for entry in &found.matches {
        let owner = format!("{}.{}", entry.namespace, entry.owner)
            .trim_start_matches('.')
            .to_owned();
        if owner != last {
            let bases = if entry.bases.is_empty() {
                String::new()
            } else {
                format!(" : {}", entry.bases)
            };
            lines.push(plain(&owner) + &dim(plain(&bases)));
            last = owner;
        }
        let shown = if !entry.signature.is_empty()
            && entry
                .signature
                .contains(entry.member.trim_start_matches(".ctor"))
        {
            entry.signature.clone()
        } else {
            format!("{} {}", entry.member, entry.signature)
        };
        let obsolete = if entry.obsolete.is_empty() {
            String::new()
        } else {
            yellow(plain(&format!("  obsolete, {}", entry.obsolete)))
        };
        if !entry.member.is_empty() || !obsolete.is_empty() {
            lines.push(format!("  {}{obsolete}", plain(&shown)));
        }
    }
    if found.more > 0 {
        lines.push(dim(format!(
            "and {} more; narrow it with Type.Member, or raise --limit",
            found.more
        )));
    }
    lines.join("\n")
}
