//! The SDK of whatever offers tools or notes, or listens to events.

use std::{collections::HashMap, sync::Arc, time::Duration};

use bus::{
    lifecycle::GetConfig,
    names::CORE,
    tools::{Cancel, Events, GetNotes},
};
use domain::{
    event::Event,
    tool::{Announcement, Arguments, Instructions, Note, ToolCall, ToolError, ToolOutput, ToolSpec},
};
use futures::{FutureExt, StreamExt, future::BoxFuture};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::Service;

/// A tool is its arguments and this one function. `S` is the provider's shared state.
///
/// When the core cancels a call, its future is dropped.
pub trait Tool<S = ()>: Arguments + Send + 'static {
    fn call(self, state: &S, call: &ToolCall) -> impl Future<Output = Result<ToolOutput, ToolError>> + Send;
}

/// The part of an announcement that may change while the provider runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Offer {
    pub tools: Vec<ToolSpec>,
    /// Lines for `can`.
    pub abilities: Vec<String>,
    pub instructions: Vec<Instructions>,
}

type Handler<S, In, Out> = Box<dyn Fn(Arc<S>, In) -> BoxFuture<'static, Out> + Send + Sync>;
type ToolHandler<S> = Handler<S, ToolCall, Result<ToolOutput, ToolError>>;

pub struct Provider<S> {
    state: Arc<S>,
    announcement: Announcement,
    tools: HashMap<String, ToolHandler<S>>,
    other_tools: Option<ToolHandler<S>>,
    offers: Option<watch::Receiver<Offer>>,
    notes: Option<Handler<S, GetNotes, anyhow::Result<Vec<Note>>>>,
    events: Option<Handler<S, Vec<Event>, anyhow::Result<()>>>,
}

impl Default for Provider<()> {
    fn default() -> Self {
        Self::new(Arc::new(()))
    }
}

impl<S: Send + Sync + 'static> Provider<S> {
    pub fn new(state: Arc<S>) -> Self {
        let announcement = Announcement { instance: bus::join::random_id(), ..Announcement::default() };
        Self { state, announcement, tools: HashMap::new(), other_tools: None, offers: None, notes: None, events: None }
    }

    pub fn tool<T: Tool<S>>(mut self) -> Self {
        self.announcement.tools.push(T::spec());
        let handler =
            |state: Arc<S>, call: ToolCall| async move { T::parse(&call.arguments)?.call(&state, &call).await }.boxed();
        self.tools.insert(T::NAME.into(), Box::new(handler));
        self
    }

    /// Adds what `offers` holds to the announcement, and announces again whenever that changes.
    pub fn offering(mut self, offers: watch::Receiver<Offer>) -> Self {
        self.offers = Some(offers);
        self
    }

    /// Answers the calls of the tools in an [`Offer`].
    pub fn other_tools<F>(mut self, handler: impl Fn(Arc<S>, ToolCall) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<ToolOutput, ToolError>> + Send + 'static,
    {
        self.other_tools = Some(Box::new(move |state, call| handler(state, call).boxed()));
        self
    }

    /// Offers notes for each message. The turn does not wait for more than half a second.
    pub fn notes<F>(mut self, handler: impl Fn(Arc<S>, GetNotes) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = anyhow::Result<Vec<Note>>> + Send + 'static,
    {
        self.announcement.notes = true;
        self.notes = Some(Box::new(move |state, request| handler(state, request).boxed()));
        self
    }

    /// Listens to these kinds of event, in order. After an error or a crash, the same events come again.
    pub fn events<F>(
        mut self,
        kinds: &[&str],
        handler: impl Fn(Arc<S>, Vec<Event>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        self.announcement.events = kinds.iter().map(|&kind| kind.into()).collect();
        self.events = Some(Box::new(move |state, events| handler(state, events).boxed()));
        self
    }

    /// Serves until the service is told to stop, and then finishes the calls in hand.
    pub async fn serve(self, service: Service) -> anyhow::Result<()> {
        let provider = Arc::new(self);
        let calls = TaskTracker::new();
        provider.clone().answer_calls(&service, calls.clone()).await?;
        provider.clone().answer_notes_and_events(&service).await?;
        let announcing = service.stopping.run_until_cancelled(provider.keep_announced(&service));
        announcing.await.transpose()?;
        calls.close();
        calls.wait().await;
        Ok(())
    }

    async fn answer_calls(self: Arc<Self>, service: &Service, calls: TaskTracker) -> Result<(), bus::Error> {
        let running = Arc::new(Mutex::new(HashMap::<String, CancellationToken>::new()));
        let cancellable = running.clone();
        let cancel = move |Cancel { id }, _| {
            cancellable.lock().get(&id).inspect(|call| call.cancel());
            std::future::ready(Ok(()))
        };
        service.bus.serve(cancel).await?;
        let pulse = service.pulse.clone();
        let call = move |call: ToolCall, _| {
            let id = call.id.clone();
            let name = call.name.clone();
            let cancelled = CancellationToken::new();
            running.lock().insert(id.clone(), cancelled.clone());
            let work = self.tools.get(&name).or(self.other_tools.as_ref()).map(|tool| tool(self.state.clone(), call));
            let running = running.clone();
            let pulse = pulse.clone();
            calls.track_future(async move {
                let output = match work {
                    Some(work) => cancelled.run_until_cancelled(work).await,
                    None => Some(Err(ToolError(format!("There is no tool {name} any more.")))),
                };
                running.lock().remove(&id);
                pulse.worked(format!("ran {name}"));
                Ok(output.ok_or("the call was cancelled")?.unwrap_or_else(Into::into))
            })
        };
        service.bus.serve(call).await
    }

    async fn answer_notes_and_events(self: Arc<Self>, service: &Service) -> Result<(), bus::Error> {
        let provider = self.clone();
        let pulse = service.pulse.clone();
        let notes = move |request: GetNotes, _| {
            let work = provider.notes.as_ref().map(|notes| notes(provider.state.clone(), request));
            reported(pulse.clone(), "offered notes", work)
        };
        service.bus.serve(notes).await?;
        let pulse = service.pulse.clone();
        let events = move |Events { events }, _| {
            reported(pulse.clone(), "took events", self.events.as_ref().map(|take| take(self.state.clone(), events)))
        };
        service.bus.serve(events).await
    }

    async fn keep_announced(&self, service: &Service) -> anyhow::Result<()> {
        let mut changes = service.bus.core_changes().await?;
        let (_unchanging, none) = watch::channel(Offer::default());
        let mut offers = self.offers.clone().unwrap_or(none);
        loop {
            let mut announcement = self.announcement.clone();
            let offer = offers.borrow_and_update().clone();
            announcement.tools.extend(offer.tools);
            announcement.abilities = offer.abilities;
            announcement.instructions = offer.instructions;
            let answer = service.bus.request(CORE, &announcement).await;
            match &answer {
                Ok(left_out) => {
                    let problem = (!left_out.is_empty()).then(|| format!("tools left out: {}", left_out.join("; ")));
                    service.pulse.problem("announcement", problem);
                    service.pulse.ready();
                }
                Err(bus::Error::Absent(_)) => {}
                Err(error) => service.pulse.problem("announcement", Some(format!("it is not announced: {error}"))),
            }
            // A provider that has no config of its own learns of the collector only here.
            if answer.is_ok()
                && let Ok(slice) = service.bus.request(CORE, &GetConfig {}).await
            {
                crate::telemetry::configure(&slice);
            }
            tokio::select! {
                _ = changes.next() => {}
                Ok(()) = offers.changed() => {}
                () = tokio::time::sleep(Duration::from_secs(2)), if answer.is_err() => {}
            }
        }
    }
}

async fn reported<T: Default>(
    pulse: crate::Pulse,
    what: &'static str,
    work: Option<BoxFuture<'static, anyhow::Result<T>>>,
) -> Result<T, String> {
    let Some(work) = work else { return Ok(T::default()) };
    let result = work.await.map_err(|error| format!("{error:#}"));
    pulse.problem(what, result.as_ref().err().cloned());
    result.inspect(|_| pulse.worked(what))
}
