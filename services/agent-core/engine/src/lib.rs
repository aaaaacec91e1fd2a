//! The agent's decisions, over the traits in [`ports`].
//!
//! The journal is the truth. What is in memory is loaded from it at the start, and every change is written through.
//!
//! Each module may use only those that are declared before it here, and a test holds that. News travels the other way
//! as a returned value or on a channel.

// Plain values and functions. The blank lines keep rustfmt from sorting the order away.
mod burst;
mod format;
mod ids;
mod occasion;
mod silence;
mod wake_answers;
mod wake_texts;

mod error;
mod history;
pub mod records;
mod sheet;

pub mod ports;

mod env;
mod table;

// The parts that own state.
mod approvals;
mod crashes;
mod overheard;
mod people;
mod queue;

mod progress;
mod store;

mod background;
mod exposure;
mod outbox;
mod state;
mod stops;
mod tidying;

mod budget;
mod decisions;
mod trust;

mod gateway;
mod tools;

mod catalog;
mod erasing;
mod reminders;

// The parts that do the work.
mod context;
mod reports;
mod runner;

mod admin;
mod intake;
mod turn;

mod console;
mod sessions;

#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use domain::{Phrase, Settings, inbound::Arrival, tool::Announcement};
use tokio::sync::watch;

pub use crate::{admin::Admin, erasing::Erasing, store::Durable};
use crate::{
    approvals::Approvals,
    background::Commands,
    budget::Budget,
    catalog::Catalog,
    context::Context,
    crashes::Crashes,
    decisions::Decisions,
    env::Env,
    gateway::ModelGateway,
    intake::Intake,
    outbox::Outbox,
    overheard::Overheard,
    people::People,
    ports::{JournalError, Ports},
    progress::ProgressSender,
    queue::Queue,
    reminders::Reminders,
    reports::Reports,
    runner::ToolRunner,
    sessions::Sessions,
    stops::Stops,
    store::Store,
    table::Facts,
    tidying::TidyTimes,
    trust::Trust,
    turn::Turns,
};

/// How long a stop waits for running tools and deliveries.
const STOP_GRACE: Duration = Duration::from_secs(5);

/// Wires the parts, and starts and stops them. No part is given the engine.
pub struct Engine {
    env: Env,
    settings: watch::Sender<Arc<Settings>>,
    outbox: Arc<Outbox>,
    catalog: Arc<Catalog>,
    intake: Intake,
    admin: Admin,
    sessions: Arc<Sessions>,
}

impl Engine {
    /// Loads the journal, and takes up whatever was unfinished. A `one_command` engine serves one terminal command.
    pub async fn start(ports: Ports, settings: Arc<Settings>, one_command: bool) -> Result<Self, JournalError> {
        let Ports { clock, journal, models, tools, workspaces, memory, channels, telemetry } = ports;
        let stored = journal.load().await?;
        let facts = &Facts { rows: stored.facts, journal: &*journal };
        let settings = watch::Sender::new(settings);
        let env = Env {
            clock,
            settings: settings.subscribe(),
            telemetry,
            one_command,
            stopping: Default::default(),
            effects: Default::default(),
        };

        let (queue, with_work) = Queue::new(facts, one_command);
        let queue = Arc::new(queue);
        let (store, commits) = Store::new(journal.clone(), queue.clone());
        let store = Arc::new(store);
        let crashes = Arc::new(Crashes::new(facts));
        let people = Arc::new(People::new(env.clone(), facts));
        let approvals = Arc::new(Approvals::new(env.clone(), facts));
        let outbox = Arc::new(Outbox::new(
            env.clone(),
            facts,
            store.clone(),
            people.clone(),
            approvals.clone(),
            channels.clone(),
        ));
        let commands = Arc::new(Commands::new(env.clone(), facts, store.clone(), queue.clone()));
        let stops = Arc::new(Stops {
            env: env.clone(),
            queue: queue.clone(),
            people: people.clone(),
            outbox: outbox.clone(),
            commands: commands.clone(),
        });
        let budget = Arc::new(Budget::new(env.clone(), facts, stored.spending, store.clone(), outbox.clone()));
        let decisions = Arc::new(Decisions::new(people.clone(), approvals.clone(), outbox.clone()));
        let trust = Arc::new(Trust::new(env.clone(), facts, outbox.clone(), workspaces.clone()));
        let tidy_times = Arc::new(TidyTimes::new(env.clone(), facts, store.clone()));
        let gateway = Arc::new(ModelGateway::new(env.clone(), store.clone(), budget.clone(), outbox.clone(), models));
        let own_tools = tools::own(people.clone(), outbox.clone(), budget.clone(), workspaces.clone());
        let catalog =
            Arc::new(Catalog::new(env.clone(), facts, store.clone(), tools.clone(), workspaces.clone(), own_tools));

        let reports = Arc::new(Reports {
            env: env.clone(),
            queue: queue.clone(),
            people: people.clone(),
            approvals: approvals.clone(),
            outbox: outbox.clone(),
            catalog: catalog.clone(),
            commands: commands.clone(),
            journal: journal.clone(),
            trust: trust.clone(),
            workspaces: workspaces.clone(),
        });
        let turns = Turns {
            env: env.clone(),
            store: store.clone(),
            queue: queue.clone(),
            crashes: crashes.clone(),
            outbox: outbox.clone(),
            catalog: catalog.clone(),
            progress: ProgressSender::new(people.clone(), approvals.clone(), channels),
            gateway: gateway.clone(),
            workspaces: workspaces.clone(),
            memory: memory.clone(),
            tidy_times: tidy_times.clone(),
            context: Context {
                env: env.clone(),
                catalog: catalog.clone(),
                people: people.clone(),
                outbox: outbox.clone(),
                gateway: gateway.clone(),
                tidy_times: tidy_times.clone(),
                tools,
                workspaces: workspaces.clone(),
            },
            tools: ToolRunner {
                env: env.clone(),
                catalog: catalog.clone(),
                approvals: approvals.clone(),
                decisions: decisions.clone(),
                commands: commands.clone(),
                people: people.clone(),
                trust: trust.clone(),
                gateway,
                workspaces: workspaces.clone(),
            },
        };
        let admin = Admin {
            env: env.clone(),
            store: store.clone(),
            queue: queue.clone(),
            people: people.clone(),
            stops: stops.clone(),
            budget: budget.clone(),
            decisions: decisions.clone(),
            catalog: catalog.clone(),
            reports: reports.clone(),
            erasing: Erasing {
                env: env.clone(),
                store: store.clone(),
                queue: queue.clone(),
                people: people.clone(),
                outbox: outbox.clone(),
                commands: commands.clone(),
                trust: trust.clone(),
                tidy_times: tidy_times.clone(),
            },
        };
        let intake = Intake {
            env: env.clone(),
            store: store.clone(),
            queue: queue.clone(),
            people,
            approvals: approvals.clone(),
            outbox: outbox.clone(),
            stops: stops.clone(),
            budget,
            decisions,
            catalog: catalog.clone(),
            overheard: Overheard::new(facts),
            reminders: Reminders::new(env.clone(), facts, outbox.clone(), catalog.clone()),
            reports,
            trust,
            workspaces,
            memory,
        };
        let sessions = Arc::new(Sessions { env: env.clone(), store, queue, crashes, approvals, stops, turns });

        outbox.start(stored.outbox, commits);
        sessions.recover(stored.turns, stored.inputs);
        commands.report_lost();
        if !one_command {
            tokio::spawn(tidy_times.keep_starting());
        }
        tokio::spawn(sessions.clone().keep_running(with_work));
        Ok(Self { env, settings, outbox, catalog, intake, admin, sessions })
    }

    /// Deals with one arrival; they must come one at a time, in order. Acknowledge it once the result resolves.
    pub async fn admit(&self, source: &str, arrival: Arrival) -> Durable {
        self.intake.admit(source, arrival).await
    }

    pub fn admin(&self) -> &Admin {
        &self.admin
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.env.settings()
    }

    /// A running turn sees the new settings from its next step, unless they no longer have its person, group or agent.
    pub fn apply(&self, settings: Arc<Settings>) {
        self.settings.send_replace(settings);
        self.catalog.rebuild();
        self.sessions.stop_the_removed();
    }

    /// Tells the owners that the config has a mistake, once for each mistake. None: it is mended.
    pub fn report_config(&self, mistake: Option<&str>) {
        self.outbox.report_config(mistake);
    }

    /// Whether `text` has reached the person. It needs no journal, and is not tried again. `id` is the delivery's.
    pub async fn tell_at_once(&self, person: &str, id: &str, text: &Phrase) -> bool {
        self.outbox.tell_at_once(person, id, text).await
    }

    /// Tells the owners, unless `source` has used this `id` before. Returns once that is stored.
    pub async fn alert(&self, source: &str, id: &str, text: &Phrase) {
        self.outbox.alert_once(format!("{source}:{id}"), text).await;
    }

    /// Takes what a service offers. Returns the tools that were left out, each with the reason.
    pub async fn announce(&self, service: &str, announcement: Announcement) -> Vec<String> {
        self.catalog.announce(service, announcement).await
    }

    /// The enabled services that may offer tools, each with what it last announced.
    pub fn offers(&self) -> Vec<(String, Option<Announcement>)> {
        self.catalog.offers()
    }

    /// Lets running tools and deliveries end. Turns go on from their last step at the next start.
    pub async fn stop(&self) {
        let Env { stopping, effects, .. } = &self.env;
        stopping.cancel();
        effects.close();
        if tokio::time::timeout(STOP_GRACE, effects.wait()).await.is_err() {
            tracing::warn!(unfinished = effects.len(), "stopping in the middle of a tool call or a delivery");
        }
        self.sessions.note_orderly_stop().await;
    }
}
