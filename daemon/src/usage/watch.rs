//! Follows transcripts in the background, so that they are counted before their agent deletes them
//! and tasks settle by themselves. A task's own transcripts are read without it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender};
use std::time::Duration;

use lab_agents::transcripts::facts::Millis;
use lab_protocol::{Context, Result};
use notify::event::ModifyKind;
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};

use super::roots::{self, Root};
use super::{index, span, sync};
use crate::core::Request;
use crate::usage::UsageJob;

/// An agent writes many lines at once, and each commit waits for the disk.
const GATHER: Duration = Duration::from_millis(50);

pub enum Message {
    /// There may be new roots.
    Roots,
    Changed(notify::Result<Event>),
    /// Responses in this time were written.
    Indexed(RangeInclusive<Millis>),
}

/// Sleeps between messages, so an idle daemon uses no processor.
pub fn run(job: &UsageJob, messages: &Receiver<Message>) {
    let mut watcher = Watcher {
        sender: job.watcher.clone(),
        notify: None,
        watched: BTreeMap::new(),
        roots: Vec::new(),
        was_refused: false,
    };
    while let Ok(first) = messages.recv() {
        if !matches!(first, Message::Roots) {
            std::thread::sleep(GATHER);
        }
        let Ok(_work) = job.core.life.begin_work() else {
            return;
        };
        let request = Request::internal(&job.core, Context::default());
        if let Err(error) = watcher.handle(
            job,
            &request,
            std::iter::once(first).chain(messages.try_iter()),
        ) {
            tracing::warn!(cause = %error.message, "cannot follow the transcripts");
        }
    }
}

struct Watcher {
    sender: Sender<Message>,
    notify: Option<RecommendedWatcher>,
    watched: BTreeMap<PathBuf, RecursiveMode>,
    roots: Vec<Root>,
    was_refused: bool,
}

impl Watcher {
    fn handle(
        &mut self,
        job: &UsageJob,
        request: &Request,
        messages: impl Iterator<Item = Message>,
    ) -> Result<()> {
        let (mut files, mut whole, mut indexed) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for message in messages {
            match message {
                Message::Roots => {
                    let all = request.core.store.read(roots::all)?;
                    whole.extend(
                        all.iter()
                            .filter(|root| !self.roots.contains(root))
                            .map(|root| root.id),
                    );
                    self.roots = all;
                }
                Message::Changed(Ok(event)) if !event.need_rescan() => {
                    self.sort(event, &mut files, &mut whole)
                }
                Message::Changed(lost) => {
                    self.was_refused |= lost.is_err();
                    whole.extend(self.roots.iter().map(|root| root.id));
                }
                Message::Indexed(time) => indexed.push(time),
            }
        }
        span::announce(job, &indexed)?;
        if !whole.is_empty() {
            job.is_watching
                .store(self.place_watches(), std::sync::atomic::Ordering::Relaxed);
        }
        for root in &self.roots {
            let own: Vec<PathBuf> = files
                .iter()
                .filter(|(id, _)| *id == root.id)
                .map(|(_, path)| path.clone())
                .collect();
            if whole.contains(&root.id) {
                sync::catch_up(job, request, std::slice::from_ref(root))?;
            } else if !own.is_empty() {
                sync::read(
                    job,
                    request,
                    root,
                    index::survey_places(&request.core.store, root, own.into_iter())?,
                    drop,
                )?;
            }
        }
        Ok(())
    }

    /// Decides which files, or which whole roots, an event calls into question.
    fn sort(
        &mut self,
        event: Event,
        files: &mut BTreeSet<(i64, PathBuf)>,
        whole: &mut BTreeSet<i64>,
    ) {
        let came_or_went = matches!(
            event.kind,
            EventKind::Create(_) | EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))
        );
        for path in event.paths {
            if came_or_went && self.watched.remove(&path).is_some() {
                self.notify
                    .iter_mut()
                    .for_each(|notify| drop(notify.unwatch(&path)));
            }
            for root in &self.roots {
                let inside = root.trees().any(|tree| path.starts_with(tree));
                if came_or_went && root.trees().any(|tree| tree.starts_with(&path)) {
                    whole.insert(root.id);
                // Files can be written in a new folder before its watch is in place.
                } else if inside && (root.format().holds(&path) || came_or_went && path.is_dir()) {
                    files.insert((root.id, path.clone()));
                }
            }
        }
    }

    /// Watches each tree, or the nearest folder above one that does not exist yet. False if one is refused.
    fn place_watches(&mut self) -> bool {
        let mut placed = BTreeMap::new();
        // More folders may appear while the watches go in, unseen by them.
        while let wanted = self.wanted()
            && wanted != placed
        {
            if let Err(error) = self.watch_only(&wanted) {
                tracing::warn!(%error, "cannot watch a folder of transcripts; it is read when asked for");
                self.was_refused = true;
            }
            placed = wanted;
        }
        !self.was_refused
    }

    fn wanted(&self) -> BTreeMap<PathBuf, RecursiveMode> {
        let mut wanted = BTreeMap::new();
        for tree in self.roots.iter().flat_map(Root::trees) {
            match tree.ancestors().find(|folder| folder.is_dir()) {
                Some(folder) if folder == tree => {
                    wanted.insert(tree, RecursiveMode::Recursive);
                }
                Some(folder) => {
                    wanted
                        .entry(folder.to_owned())
                        .or_insert(RecursiveMode::NonRecursive);
                }
                None => {}
            }
        }
        wanted
    }

    fn watch_only(&mut self, wanted: &BTreeMap<PathBuf, RecursiveMode>) -> notify::Result<()> {
        let notify = match &mut self.notify {
            Some(notify) => notify,
            none => {
                let sender = self.sender.clone();
                // Without the mask, Lab's own reading would wake it.
                let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
                none.insert(RecommendedWatcher::new(
                    move |event| drop(sender.send(Message::Changed(event))),
                    config,
                )?)
            }
        };
        for (path, _) in self
            .watched
            .extract_if(.., |path, mode| wanted.get(path) != Some(mode))
        {
            // It fails if the folder has gone, and the watch with it.
            let _ = notify.unwatch(&path);
        }
        let mut outcome = Ok(());
        for (path, mode) in wanted {
            if self.watched.insert(path.clone(), *mode).is_none() {
                outcome = outcome.and(notify.watch(path, *mode));
            }
        }
        outcome
    }
}
