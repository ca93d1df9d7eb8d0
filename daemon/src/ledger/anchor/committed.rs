//! Cited lines that git holds need no copy.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::source::{Source, significant};
use super::{Cited, Quote, hash, range};
use crate::core::Request;
use crate::core::git::Git;
use crate::core::store::locked;

const REMEMBERED: usize = 2000;

/// A file as it was committed: its blob, and the hash of each line.
type Blob = Option<Arc<(String, Vec<u32>)>>;

/// The files that git was lately asked for, by `COMMIT:PATH`, so that citing one again runs no program.
#[derive(Default)]
pub struct Committed(Mutex<HashMap<String, Blob>>);

impl Committed {
    /// Puts the lines' place in git in the place of their copy, if `commit` has them. Returns those that it lacks.
    pub fn spare_copy(
        &self,
        request: &Request,
        root: &Path,
        commit: &str,
        cited: &mut Cited,
    ) -> Vec<String> {
        let path = &cited.place.path;
        let Ok(source) = Source::read(root, path) else {
            return Vec::new();
        };
        let known = self.ask(request, root, &format!("{commit}:{path}"));
        let lines: Vec<&str> = significant(path, &source.text).collect();
        let lines = match cited.place.lines {
            Some(cited) => lines.get(range(cited)).unwrap_or_default(),
            None if known.is_none() => &lines,
            None => return Vec::new(),
        };
        let block: Vec<u32> = lines.iter().copied().map(hash).collect();
        let old = known.as_ref().map_or(&[][..], |known| &known.1);
        let held = old
            .windows(block.len().max(1))
            .position(|window| window == block);
        if let Some((known, line)) = known.as_ref().zip(held).filter(|_| cited.quote.is_some()) {
            cited.quote = Some(Quote::InGit {
                blob: known.0.clone(),
                line: line as u32,
            });
        }
        lines
            .iter()
            .filter(|line| !old.contains(&hash(line)))
            .map(|line| (*line).to_owned())
            .collect()
    }

    fn ask(&self, request: &Request, root: &Path, name: &str) -> Blob {
        if let Some(known) = locked(&self.0).get(name) {
            return known.clone();
        }
        let found = Git::new(request, root).blobs(&[name]).ok()?.pop();
        let blob =
            found.map(|(id, text)| Arc::new((id, significant(name, &text).map(hash).collect())));
        let mut known = locked(&self.0);
        if known.len() >= REMEMBERED {
            known.clear();
        }
        known.insert(name.to_owned(), blob.clone());
        blob
    }
}
