//! One call of the API, as a terminal of its own on the bus: from its message to its answer.

use std::sync::Arc;

use axum::http::StatusCode;
use bus::{Received, Subscription, join::random_id, names::CORE};
use domain::{
    admin::{GetWhy, replies::Tokens},
    inbound::{Arrival, Inbound},
    outbound::{Delivery, DeliveryKind, Live, Receipt, Sign},
};

use super::{Refusal, call::Call};
use crate::{
    app::{self, App},
    scrollback::keep_files,
};

pub(super) struct Exchange {
    app: Arc<App>,
    signs: Subscription<Live>,
    deliveries: Subscription<Delivery>,
    message: String,
    /// Sent if the caller leaves before the end.
    stop: Option<Inbound>,
    /// The core repeats a delivery whose receipt was lost.
    taken: Vec<String>,
    /// What has come so far.
    answer: Answer,
    /// A line for each file that has come.
    files: Vec<String>,
}

pub(super) enum Step {
    /// All that the model has said so far in its present step.
    Draft(String),
    /// What it said in a step that is over.
    Remark(String),
    End(Result<Answer, Refusal>),
}

#[derive(Default)]
pub(super) struct Answer {
    /// The turn's own words before its end.
    pub(super) remarks: Vec<String>,
    pub(super) text: String,
    pub(super) notices: Vec<String>,
    pub(super) turn: Option<String>,
    pub(super) tokens: Tokens,
}

impl Exchange {
    pub(super) async fn begin(app: &Arc<App>, agent: &str, call: &mut Call) -> Result<Self, bus::Error> {
        let (bus, account) = (&app.service.bus, random_id());
        let empty =
            || Inbound { agent: Some(agent.into()), session: Some(call.session.clone()), ..app::message(&account) };
        let (mut message, stop) = (empty(), Inbound { text: "/stop".into(), mentioned: true, ..empty() });
        (message.text, message.forwards) = (std::mem::take(&mut call.text), std::mem::take(&mut call.earlier));
        for file in call.files.drain(..) {
            message.attachments.push(app.attach(file.name, file.mime, &file.bytes).await?);
        }
        let exchange = Self {
            app: app.clone(),
            signs: bus.subscribe_account(&account).await?,
            deliveries: bus.subscribe_account(&account).await?,
            message: message.id.clone(),
            stop: Some(stop),
            taken: Vec::new(),
            answer: Answer::default(),
            files: Vec::new(),
        };
        app.submit(Arrival::Message(Box::new(message))).await.map(|()| exchange)
    }

    pub(super) async fn next(&mut self) -> Step {
        loop {
            let received = tokio::select! {
                // Signs first, since they were sent before the delivery that ends them.
                biased;
                Some(live) = self.signs.next() => match live.body.sign {
                    Sign::Text { text } => return Step::Draft(text),
                    Sign::Typing | Sign::Progress { .. } => continue,
                },
                received = self.deliveries.next() => received,
            };
            let Some(received) = received else { return Step::End(Err(bus::Error::Absent(CORE.into()).into())) };
            if let Some(step) = self.take(received).await {
                return step;
            }
        }
    }

    async fn take(&mut self, Received { body: mut delivery, responder, .. }: Received<Delivery>) -> Option<Step> {
        if delivery.kind == DeliveryKind::Approval {
            // The core then asks in the console, or in a messenger.
            responder.reply(Ok(Receipt::Unreachable { reason: "a program cannot approve".into() })).await;
            return None;
        }
        if self.taken.contains(&delivery.id) {
            responder.reply(Ok(Receipt::Delivered)).await;
            return None;
        }
        let (kept, receipt) = keep_files(&self.app, &mut delivery).await;
        responder.reply(Ok(receipt)).await;
        self.files
            .extend(kept.iter().map(|file| format!("[{}](/files/{})", domain::markdown::escape(&file.name), file.id)));
        self.files.extend(delivery.files.iter().map(|file| format!("({} could not be sent)", file.name)));
        if delivery.answers.contains(&self.message) {
            self.stop = None;
            return Some(Step::End(self.answer(delivery).await));
        }
        self.taken.push(delivery.id);
        let list = if delivery.turn.is_some() { &mut self.answer.remarks } else { &mut self.answer.notices };
        list.extend(Some(delivery.text.clone()).filter(|text| !text.is_empty()));
        delivery.turn.map(|_| Step::Remark(delivery.text))
    }

    async fn answer(&mut self, Delivery { kind, text, turn, .. }: Delivery) -> Result<Answer, Refusal> {
        self.app.service.pulse.worked("answered a call");
        let why = match &turn {
            Some(turn) => self.app.ask_core(&GetWhy { turn: Some(turn.clone()), brief: true }).await.ok(),
            None => None,
        };
        if kind == DeliveryKind::Failure {
            let outcome = why.as_ref().map_or("refused", |why| &why.data.outcome);
            let status = match outcome {
                "quota_spent" | "price_unknown" => StatusCode::TOO_MANY_REQUESTS,
                "refused" | "prompt_too_large" => StatusCode::BAD_REQUEST,
                _ => StatusCode::BAD_GATEWAY,
            };
            return Err(Refusal::new(status, outcome, text));
        }
        let parts: Vec<_> = [text].into_iter().chain(self.files.drain(..)).filter(|part| !part.is_empty()).collect();
        let tokens = why.map(|why| why.data.tokens).unwrap_or_default();
        Ok(Answer { text: parts.join("\n\n"), turn, tokens, ..std::mem::take(&mut self.answer) })
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let (Some(stop), app) = (self.stop.take(), self.app.clone()) else { return };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        runtime.spawn(async move {
            if let Err(error) = app.submit(Arrival::Message(Box::new(stop))).await {
                tracing::warn!(%error, "a turn whose caller has left was not stopped");
            }
        });
    }
}
