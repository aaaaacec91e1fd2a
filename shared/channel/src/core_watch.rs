//! Tells the owners when the core is gone. Of everything else, the core tells them.

use std::{sync::Arc, time::Duration};

use bus::{Arrivals, join::random_id, names::CORE};
use domain::{Address, Phrase, outbound::Receipt, phrase};

use crate::{deliver::deliver, hub::Hub};

const ASK_EVERY: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(3);
/// Questions are counted and not seconds, so that a machine that slept raises no alarm. By then `up` has replaced a
/// core that hung.
const UNANSWERED_BEFORE_TELLING: u32 = 5;

pub(crate) async fn watch_core(hub: Arc<Hub>) {
    let mut unanswered = 0;
    let mut told = Vec::new();
    let mut id = random_id();
    let mut rounds = tokio::time::interval(ASK_EVERY);
    rounds.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        rounds.tick().await;
        let cause = hub.service.bus.request_within(CORE, &Arrivals::default(), PATIENCE).await.err();
        unanswered = if cause.is_some() { unanswered + 1 } else { 0 };
        let what = phrase!("fault-core-gone");
        let lasting = cause.as_ref().filter(|_| unanswered > 1);
        hub.service.pulse.problem("core", lasting.map(|cause| format!("no message can be answered, because {cause}")));
        if let Some(cause) = cause {
            // After the first attempt, ever more rarely.
            if unanswered >= UNANSWERED_BEFORE_TELLING && (unanswered - UNANSWERED_BEFORE_TELLING + 1).is_power_of_two()
            {
                let text = phrase!("fault-began", what = what) + "\n" + Phrase::from(cause);
                for owner in &hub.config().owners {
                    if !told.contains(owner) && tell(&hub, owner, &id, &text).await {
                        told.push(owner.clone());
                    }
                }
            }
        } else {
            for owner in std::mem::take(&mut told) {
                tell(&hub, &owner, &random_id(), &phrase!("fault-ended", what = what)).await;
            }
            id = random_id();
        }
    }
}

/// Through the first account that reaches them.
async fn tell(hub: &Hub, owner: &str, id: &str, text: &Phrase) -> bool {
    let text = text.to_markdown(hub.config().language_of(owner));
    let accounts: Vec<String> = hub.accounts.lock().keys().cloned().collect();
    for account in accounts {
        let to = Address::new(hub.service.bus.name(), &account, owner);
        if deliver(hub, domain::outbound::Delivery::notice(id, to, text.clone())).await == Receipt::Delivered {
            return true;
        }
    }
    false
}
