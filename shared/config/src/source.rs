//! The core's live config: always a good one, following the files.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use notify::{
    EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher,
    event::{AccessKind, AccessMode, ModifyKind},
};
use tokio::sync::{mpsc, watch};

use crate::{Config, Errors, Home, Problem};

/// In the core's state folder.
pub const LAST_GOOD: &str = "last-good-config.yaml";
/// Editors save in several steps, so the files are read once they have been quiet this long.
const SETTLE: Duration = Duration::from_millis(100);
/// The first half of a file can be a valid config, so a writer that has not closed it yet gets longer.
const SETTLE_WHILE_OPEN: Duration = Duration::from_millis(750);

/// The config, or if that is broken the last one that the core ran on, with a warning that says so.
pub fn load_or_last_good(home: &Home) -> Result<Config, Errors> {
    let (mut config, errors) = with_fallback(home, &home.state(bus::names::CORE))?;
    config.warnings.extend(errors.map(|errors| format!("using the last good config, because: {errors}")));
    Ok(config)
}

fn with_fallback(home: &Home, state: &Path) -> Result<(Config, Option<Errors>), Errors> {
    crate::load(home).map(|config| (config, None)).or_else(|errors| {
        let kept = crate::read_text(&state.join(LAST_GOOD)).ok().flatten();
        match kept.and_then(|text| crate::parse(home, &text).ok()) {
            Some(config) => Ok((config, Some(errors))),
            None => Err(errors),
        }
    })
}

#[derive(Clone)]
pub struct Source(Arc<Shared>);

struct Shared {
    home: Home,
    last_good: PathBuf,
    current: watch::Sender<Arc<Config>>,
    problem: watch::Sender<Option<String>>,
    /// The paths whose changes matter.
    files: watch::Sender<BTreeSet<PathBuf>>,
    /// Its lock also keeps reloads in order. `None` if the system has no watch to spare.
    watcher: Mutex<Option<RecommendedWatcher>>,
}

impl Source {
    /// Call it inside a tokio runtime. `state` is where the last good text is kept.
    pub fn open(home: Home, state: &Path) -> Result<Self, Errors> {
        let opened = std::time::SystemTime::now();
        let (config, errors) = with_fallback(&home, state)?;
        let (files, relevant) = watch::channel(BTreeSet::new());
        let (changed, changes) = mpsc::unbounded_channel();
        let watcher = watcher(relevant, changed.clone()).inspect_err(
            |error| tracing::warn!(%error, "cannot watch the config; edits need `llmagent gateway restart`"),
        );
        let shared = Arc::new(Shared {
            home,
            last_good: state.join(LAST_GOOD),
            current: watch::Sender::new(Arc::new(config.clone())),
            problem: watch::Sender::new(errors.map(|errors| errors.to_string())),
            files,
            watcher: Mutex::new(watcher.ok()),
        });
        shared.adopt(&config)?;
        shared.watch(&mut shared.watcher.lock().unwrap_or_else(PoisonError::into_inner), &config);
        // An edit between the reading and the watching raised no event. File times lag the clock by a tick.
        let edited =
            |path: &PathBuf| path.metadata().and_then(|file| file.modified()).is_ok_and(|at| at + SETTLE >= opened);
        if shared.files.borrow().iter().any(edited) {
            changed.send(SETTLE).ok();
        }
        tokio::spawn(follow(Arc::downgrade(&shared), changes));
        Ok(Self(shared))
    }

    pub fn current(&self) -> watch::Receiver<Arc<Config>> {
        self.0.current.subscribe()
    }

    /// Why the files as they are now have not been applied.
    pub fn problem(&self) -> watch::Receiver<Option<String>> {
        self.0.problem.subscribe()
    }

    /// Applies the files as they are now, or says why not.
    pub async fn reload(&self) -> Result<(), Errors> {
        let shared = self.0.clone();
        let done = tokio::task::spawn_blocking(move || shared.reload()).await;
        done.map_err(|error| Problem::general(format!("the reload was interrupted: {error}")))?
    }
}

/// Sends, for each change, how long to wait for the next. The `notify` debouncers wait alike for a file that is still open.
fn watcher(
    files: watch::Receiver<BTreeSet<PathBuf>>,
    changed: mpsc::UnboundedSender<Duration>,
) -> notify::Result<RecommendedWatcher> {
    let on_event = move |event: notify::Result<notify::Event>| {
        let settle = match event {
            Ok(event) if !event.need_rescan() && !event.paths.iter().any(|path| files.borrow().contains(path)) => {
                return;
            }
            Ok(notify::Event { kind: EventKind::Access(kind), .. }) if kind != AccessKind::Close(AccessMode::Write) => {
                return;
            }
            Ok(notify::Event { kind: EventKind::Create(_) | EventKind::Modify(ModifyKind::Data(_)), .. }) => {
                SETTLE_WHILE_OPEN
            }
            _ => SETTLE,
        };
        changed.send(settle).ok();
    };
    let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
    RecommendedWatcher::new(on_event, notify::Config::default().with_event_kinds(kinds))
}

async fn follow(shared: Weak<Shared>, mut changes: mpsc::UnboundedReceiver<Duration>) {
    while let Some(mut settle) = changes.recv().await {
        while let Ok(Some(next)) = tokio::time::timeout(settle, changes.recv()).await {
            settle = next;
        }
        let Some(shared) = shared.upgrade() else { return };
        // A failure is published as the problem.
        Source(shared).reload().await.ok();
    }
}

impl Shared {
    fn reload(&self) -> Result<(), Errors> {
        let mut watcher = self.watcher.lock().unwrap_or_else(PoisonError::into_inner);
        let running = self.current.borrow().clone();
        let loaded = crate::load(&self.home);
        // Also what a rejected config refers to: creating the missing file mends it.
        self.watch(&mut watcher, loaded.as_ref().unwrap_or(&running));
        let outcome = loaded.and_then(|config| self.apply(config, &running, &mut watcher));
        if outcome.is_err() {
            // New jobs and keys need not wait for config.yaml to be mended.
            crate::parse(&self.home, running.text.expose())
                .and_then(|config| self.apply(config, &running, &mut watcher))
                .ok();
        }
        let problem = outcome.as_ref().err().map(Errors::to_string);
        self.problem.send_if_modified(|known| std::mem::replace(known, problem.clone()) != problem);
        outcome
    }

    fn apply(&self, config: Config, running: &Config, watcher: &mut Option<RecommendedWatcher>) -> Result<(), Errors> {
        let new_gaps = config.facts.gaps.iter().filter(|gap| running.facts.gaps.iter().all(|old| old != *gap));
        let remedy = |gap: &crate::Gap| if gap.variable.is_some() { "; set it in .env" } else { "" };
        let problems: Vec<_> =
            new_gaps.map(|gap| config.facts.problem(&gap.key, format!("{}{}", gap.cause, remedy(gap)))).collect();
        if !problems.is_empty() {
            return Err(Errors(problems));
        }
        if config != *running {
            self.adopt(&config)?;
            // A new agent's folder can only be watched now that it exists.
            self.watch(watcher, &config);
            self.current.send_replace(Arc::new(config));
        }
        Ok(())
    }

    fn adopt(&self, config: &Config) -> Result<(), Errors> {
        self.home.prepare(config).map_err(|error| Problem::general(error.to_string()))?;
        if let Err(error) = config.register.write(&self.home) {
            tracing::warn!(%error, "cannot note who is who; rename no contact until this is mended");
        }
        let text = config.text.expose();
        if crate::read_text(&self.last_good).ok().flatten().as_deref() != Some(text)
            && let Err(error) = crate::write_private(&self.last_good, text)
        {
            tracing::warn!(%error, "cannot keep a copy of the config for a start with a broken one");
        }
        Ok(())
    }

    /// Watches folders, because editors replace files; for a link, also the folder of its target.
    fn watch(&self, watcher: &mut Option<RecommendedWatcher>, config: &Config) {
        let Some(watcher) = watcher else { return };
        for file in config.files(&self.home) {
            let in_real_folder = || Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?));
            for path in in_real_folder().into_iter().chain(file.canonicalize()) {
                let Some(folder) = path.parent().filter(|_| !self.files.borrow().contains(&path)) else { continue };
                let known = self.files.borrow().iter().any(|other| other.parent() == Some(folder));
                match if known { Ok(()) } else { watcher.watch(folder, RecursiveMode::NonRecursive) } {
                    Ok(()) => self.files.send_modify(|files| files.extend([path.clone()])),
                    Err(error) => tracing::warn!(%error, folder = %folder.display(), "cannot watch for config changes"),
                }
            }
        }
    }
}
