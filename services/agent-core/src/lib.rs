//! The agent: journal, bus, built-in tools, delivery and config source.
//!
//! The decisions are the engine's. This crate connects it to SQLite, NATS, the models and the disk.

mod channels;
mod events;
mod inbox;
mod journal;
mod metrics;
mod models;
mod note_files;
mod pictures;
mod requests;
mod services;
mod toolbox;
mod upkeep;
mod workspaces;

use std::{fs::File, process::ExitCode, sync::Arc};

use anyhow::Context;
use engine::{Engine, ports::Ports};
use service::Service;

/// The parts that the background tasks share.
struct Core {
    service: Service,
    engine: Arc<Engine>,
    config: config::Source,
    journal: Arc<journal::Sqlite>,
    services: Arc<services::Services>,
    listeners: events::Listeners,
    note_files: note_files::NoteFiles,
    pictures: pictures::Pictures,
}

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
        let core = start(service).await?;
        core.clone().answer_requests().await?;
        tokio::spawn(core.clone().follow_config());
        tokio::spawn(core.clone().follow_note_files());
        tokio::spawn(core.clone().keep_tidy());
        tokio::spawn(metrics::keep_measured(core.engine.clone()));
        core.service.stopping.run_until_cancelled(core.take_arrivals()).await;
        core.engine.stop().await;
        Ok(())
    })
}

fn lock(service: &Service) -> anyhow::Result<File> {
    let path = service.state.join("core.lock");
    let file = File::create(&path).with_context(|| format!("cannot create {}", path.display()))?;
    file.try_lock()
        .with_context(|| format!("another core is running on {}; stop it first", service.state.display()))?;
    Ok(file)
}

async fn start(service: Service) -> anyhow::Result<Arc<Core>> {
    let home = config::Home::from_env()?;
    let config = config::Source::open(home.clone(), &service.state)?;
    let journal = journal::Sqlite::open(&service.state, service.pulse.clone()).await?;
    let pictures = pictures::Pictures::new(&service.state);
    let services = Arc::new(services::Services::new(service.bus.clone(), config.clone()));
    let toolkit = Arc::new(workspace::Toolkit::new(home.root(), &service.state));
    let workspaces =
        Arc::new(workspaces::Workspaces { toolkit, pictures: pictures.clone(), services: services.clone() });
    let config_tools = Arc::new(toolbox::ConfigTools { home, source: config.clone() });
    let ports = Ports {
        clock: Arc::new(SystemClock),
        journal: journal.clone(),
        models: Arc::new(models::Models::new(pictures.clone())),
        tools: Arc::new(toolbox::Toolbox { workspaces: workspaces.clone(), services: services.clone(), config_tools }),
        workspaces,
        channels: Arc::new(channels::Channels(services.clone())),
        telemetry: Arc::new(metrics::Metrics::new(service.pulse.clone())),
    };
    let settings = config.current().borrow().settings.clone();
    // Before the engine resumes any turn, so that those stay in their traces.
    service::telemetry::configure(&config.current().borrow().slice(bus::names::CORE).telemetry);
    let engine = Arc::new(Engine::start(ports, settings, service.private).await?);
    let (listeners, note_files) = Default::default();
    Ok(Arc::new(Core { service, engine, config, journal, services, listeners, note_files, pictures }))
}
