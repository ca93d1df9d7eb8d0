//! Where a change begins.

use lab_protocol::{Error, Result};

use super::Git;

/// The usual names of the branch that work is merged into.
pub const TRUNKS: [&str; 4] = ["main", "master", "trunk", "develop"];

/// The commit at which this branch left another.
pub struct Base {
    pub commit: String,
    /// The other branch.
    pub name: String,
}

impl Base {
    /// With no name, the nearest fork from a trunk, since a local `main` may be far behind its remote.
    pub fn find(git: &Git, given: Option<&str>) -> Result<Option<Self>> {
        let fork = |name: &str| {
            git.line(&["merge-base", "--end-of-options", name, "HEAD"])
                .ok()
        };
        let found = match given {
            Some(name) => fork(name).map(|commit| (name.to_owned(), commit)),
            None => {
                let forks = git
                    .trunks()?
                    .into_iter()
                    .filter_map(|name| Some((name.clone(), fork(&name)?)));
                forks.reduce(|best, next| {
                    let is_nearer = next.1 != best.1
                        && git
                            .run(&["merge-base", "--is-ancestor", &best.1, &next.1])
                            .is_ok();
                    if is_nearer { next } else { best }
                })
            }
        };
        if let Some((name, commit)) = found {
            return Ok(Some(Self { commit, name }));
        } else if git.line(&["rev-parse", "--is-shallow-repository"])? == "true" {
            let name = given.unwrap_or("main");
            let branch = name.strip_prefix("origin/").unwrap_or(name);
            return Err(
                Error::invalid(format!("this clone is shallow, and does not reach back to where it left {name}")).hint(format!(
                    "run `git fetch --unshallow origin +refs/heads/*:refs/remotes/origin/*` (in GitHub Actions, set `fetch-depth: 0`), \
                 and give --base origin/{branch}"
                )),
            );
        }
        // A repository with no commit has no base.
        let name = given.unwrap_or("HEAD").to_owned();
        let commit = if given.is_some() {
            Some(git.commit(&name)?)
        } else {
            git.commit(&name).ok()
        };
        Ok(commit.map(|commit| Self { commit, name }))
    }

    pub fn label(&self) -> String {
        format!("{} ({:.7})", self.name, self.commit)
    }
}

impl Git<'_> {
    /// The trunks that this repository has: its own first, then the remote's, with the remote's default branch.
    pub fn trunks(&self) -> Result<Vec<String>> {
        let local = TRUNKS.map(|name| format!("refs/heads/{name}"));
        let remote = TRUNKS
            .iter()
            .chain(&["HEAD"])
            .map(|name| format!("refs/remotes/origin/{name}"));
        let names: Vec<String> = local.into_iter().chain(remote).collect();
        let command = [
            "for-each-ref",
            "--format=%(if)%(symref)%(then)%(symref:short)%(else)%(refname:short)%(end)",
        ];
        let listed = self.run(
            &command
                .into_iter()
                .chain(names.iter().map(String::as_str))
                .collect::<Vec<_>>(),
        )?;
        let mut trunks: Vec<String> = listed.lines().map(String::from).collect();
        trunks.dedup();
        Ok(trunks)
    }
}
