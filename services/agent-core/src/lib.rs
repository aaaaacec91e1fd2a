//! The agent: journal, bus, built-in tools, delivery and config source.
//!
//! The decisions are the engine's. This crate connects it to SQLite, NATS, the models and the disk.

mod channels;
mod events;
mod files;
mod inbox;
mod journal;
mod local_tools;
mod memory;
mod metrics;
mod models;
mod monitor;
mod note_files;
mod oversight;
mod pictures;
mod profiles;
mod reload;
mod requests;
mod services;
mod toolbox;
mod upkeep;
mod workspaces;

use std::{fs::File, process::ExitCode, sync::Arc, time::Duration};

use anyhow::Context;
use bus::{
    OldStreams,
    lifecycle::{Alert, GetConfig},
};
use engine::{Engine, ports::Ports};
pub use files::FileStore;
use service::Service;

/// A core that cannot start stays this long, so that the channels get their config and can tell the owners.
const LINGER: Duration = Duration::from_millis(500);

struct SystemClock;

impl engine::ports::Clock for SystemClock {
    fn now(&self) -> domain::Time {
        chrono::Utc::now()
    }
}

pub fn main() -> ExitCode {
    workspace::run_child_if_asked();
    service::run(bus::names::CORE, async |service| {
        let _only_core = lock(&service)?;
        let home = config::Home::from_env()?;
        let config = config::Source::open(home.clone(), &service.state)?;
        serve_config(&service, config.clone()).await?;
        let outcome = run(&service, home, config.clone()).await;
        if outcome.is_err() && !service.private && !config.current().borrow().settings.channels.is_empty() {
            service.bus.tell_core_changed().await?;
            tokio::time::sleep(LINGER).await;
        }
        outcome
    })
}

fn lock(service: &Service) -> anyhow::Result<File> {
    let path = service.state.join("core.lock");
    let file = File::create(&path).with_context(|| format!("cannot create {}", path.display()))?;
    file.try_lock()
        .with_context(|| format!("another core is running on {}; stop it first", service.state.display()))?;
    Ok(file)
}

async fn serve_config(service: &Service, config: config::Source) -> Result<(), bus::Error> {
    let slice = move |GetConfig {}, name: String| std::future::ready(Ok(config.current().borrow().slice(&name)));
    service.bus.serve(slice).await
}

async fn run(service: &Service, home: config::Home, config: config::Source) -> anyhow::Result<()> {
    let (journal, old) =
        tokio::join!(journal::Sqlite::open(&service.state, service.pulse.clone()), OldStreams::find(&service.bus));
    let journal = journal?;
    let store = FileStore::new(&service.state);
    let moving = old.move_files(async |object, bytes| store.keep_as(object, bytes).await);
    moving.await.context("cannot take over the files that wait on the bus")?;
    store.serve(&service.bus).await?;
    let models = Arc::new(monitor::ModelHealth::new(service.pulse.clone()));
    let engine = start(service, home, config.clone(), journal, store, models.clone()).await?;
    let monitor = match service.private {
        true => None,
        false => Some(monitor::Monitor::start(service, config, engine.clone(), models).await?),
    };
    let taking = service.stopping.run_until_cancelled(inbox::take_arrivals(service, &engine, old)).await;
    engine.stop().await;
    taking.transpose()?;
    if let Some(monitor) = monitor {
        monitor.note_orderly_stop().await;
    }
    Ok(())
}

/// Wires the parts, and starts their background work.
async fn start(
    service: &Service,
    home: config::Home,
    config: config::Source,
    journal: Arc<journal::Sqlite>,
    store: FileStore,
    models: Arc<monitor::ModelHealth>,
) -> anyhow::Result<Arc<Engine>> {
    let files = Arc::new(files::Files::new(store));
    let pictures = pictures::Pictures::new(&service.state);
    let profiles = profiles::Profiles::new(&service.state);
    let services = Arc::new(services::Services::new(service, config.clone()));
    let toolkit = Arc::new(workspace::Toolkit::new(home.root(), &service.state));
    let config_tools = Arc::new(local_tools::ConfigTools { home, source: config.clone() });
    let workspaces = Arc::new(workspaces::Workspaces {
        toolkit: toolkit.clone(),
        config: config_tools.clone(),
        pictures: pictures.clone(),
        profiles: profiles.clone(),
        services: services.clone(),
        files: files.clone(),
    });
    let ports = Ports {
        clock: Arc::new(SystemClock),
        journal: journal.clone(),
        models: Arc::new(models::Models::new(pictures.clone())),
        tools: Arc::new(toolbox::Toolbox { workspaces: workspaces.clone(), services: services.clone(), config_tools }),
        workspaces,
        memory: Arc::new(memory::Memory { services: services.clone(), config: config.clone() }),
        channels: Arc::new(channels::Channels::new(services.clone(), files.clone(), config.clone())),
        telemetry: Arc::new(metrics::Metrics::new(service.pulse.clone(), models)),
    };
    let settings = config.current().borrow().settings.clone();
    // Before the engine resumes any turn, so that those stay in their traces.
    service::telemetry::configure(&config.current().borrow().slice(bus::names::CORE));
    let engine = Arc::new(Engine::start(ports, settings, service.private).await?);
    if let Some(loss) = service::db::Loss::of(&service.state, "journal").filter(|_| !service.private) {
        let Alert { id, text } = loss.alert();
        engine.alert(bus::names::CORE, &id, &text).await;
        loss.told();
    }

    let pulse = &service.pulse;
    let listeners = Arc::new(events::Listeners::new(engine.clone(), journal.clone(), services.clone(), pulse.clone()));
    let note_files =
        Arc::new(note_files::NoteFiles::new(config.clone(), journal.clone(), toolkit.clone(), profiles, pulse.clone()));
    let oversight = oversight::Oversight { bus: service.bus.clone(), config: config.clone() };
    let reloader = Arc::new(reload::Reloader {
        config,
        service: service.clone(),
        engine: engine.clone(),
        listeners: listeners.clone(),
    });
    let requests = requests::Requests {
        engine: engine.clone(),
        reloader: reloader.clone(),
        listeners: listeners.clone(),
        note_files: note_files.clone(),
        journal: journal.clone(),
        pictures: pictures.clone(),
        services,
        oversight,
    };
    Arc::new(requests).answer().await?;
    tokio::spawn(reloader.follow_config());
    tokio::spawn(note_files.keep_following());
    tokio::spawn(files.keep_swept(journal.clone()));
    tokio::spawn(upkeep::keep_tidy(journal, pictures, toolkit, listeners));
    tokio::spawn(metrics::keep_measured(engine.clone()));
    Ok(engine)
}

/// A slow disk must not hold up the core's one thread. A panic there is passed on to whoever waits.
async fn on_disk<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // Only a runtime that is shutting down cancels it.
        Err(Err(_)) => std::future::pending().await,
    }
}
