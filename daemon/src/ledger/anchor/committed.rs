//! Cited lines that git holds need no copy.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use lab_protocol::Checkout;

use super::{Cited, Quote, follow, hashes};
use crate::core::Request;
use crate::core::git::Git;
use crate::core::store::locked;

const REMEMBERED: usize = 500;

/// A file as it was committed: its blob, and the hash of each line.
type Blob = Arc<(String, Vec<u32>)>;

/// The files that git was lately asked for, so that citing one again runs no program.
#[derive(Default)]
pub struct Committed(Mutex<HashMap<PathBuf, Blob>>);

impl Committed {
    /// Puts the lines' place in git in the place of their copy, if the last commit has them.
    pub fn spare_copy(&self, request: &Request, worktree: &Path, cited: &mut Cited) {
        let (Some(Quote::Copy(_)), Some(lines), Some(snapshot)) =
            (&cited.quote, cited.place.lines, &cited.snapshot)
        else {
            return;
        };
        let (path, block) = (&cited.place.path, &snapshot[lines.first - 1..lines.last]);
        let find = |known: Blob| {
            let line = follow::occurrences(block, &known.1).next()?.start as u32;
            Some(Quote::InGit {
                blob: known.0.clone(),
                line,
            })
        };
        let known = locked(&self.0).get(&worktree.join(path)).cloned();
        let held = known
            .and_then(find)
            .or_else(|| find(self.ask(request, worktree, path)?));
        if held.is_some() {
            cited.quote = held;
        }
    }

    fn ask(&self, request: &Request, worktree: &Path, path: &str) -> Option<Blob> {
        Checkout::at(worktree)?;
        let (id, text) = Git::new(request, worktree)
            .blobs(&[&format!("HEAD:{path}")])
            .ok()?
            .pop()?;
        let (blob, mut known) = (Arc::new((id, hashes(path, &text))), locked(&self.0));
        if known.len() >= REMEMBERED {
            known.clear();
        }
        known.insert(worktree.join(path), blob.clone());
        Some(blob)
    }
}
