//! Who someone is, whether they may talk, which agent answers them, and where they can be reached.

mod addresses;
mod admission;
mod guests;
mod places;
mod routing;

use chrono::NaiveDate;
use domain::admin::replies::Grant;

pub(crate) use self::{
    addresses::Visit,
    admission::{Admission, Pairing},
    routing::{Choice, session_name},
};
use crate::{
    env::Env,
    table::{Facts, Table},
};

pub(crate) struct People {
    env: Env,
    /// Each person's direct chats, the one that they wrote in last first. By the key of their data, as is the next.
    visits: Table<Vec<Visit>>,
    /// The `channel:peer` under which a contact talked before they had a name, by contact.
    former_names: Table<String>,
    /// The id under which a group is configured, by its present `channel:peer`.
    former_ids: Table<String>,
    /// By `channel:peer`.
    surroundings: Table<places::Surroundings>,
    /// By sender and guild.
    roles: Table<Vec<String>>,
    /// By code.
    pairings: Table<Pairing>,
    /// By agent and sender. One that cannot be read grants nothing.
    grants: Table<Grant>,
    /// By routed agent and conversation.
    choices: Table<Choice>,
    /// The name of the current session, by agent, space and conversation.
    current: Table<String>,
    /// How many messages each guest has left for an owner, and on which day.
    left_messages: Table<(NaiveDate, u32)>,
}

impl People {
    pub(crate) fn new(env: Env, facts: &Facts<'_>) -> Self {
        Self {
            env,
            visits: facts.table("presence"),
            former_names: facts.table("former-name"),
            former_ids: facts.table("former-id"),
            surroundings: facts.table("surroundings"),
            roles: facts.table("roles"),
            pairings: facts.table("pairing"),
            grants: facts.table("grant"),
            choices: facts.table("choice"),
            current: facts.table("current"),
            left_messages: facts.table("left-messages"),
        }
    }
}
