//! The runner's check by the guard: it gathers the facts for `domain::guard`, and asks an owner where that says so.

use std::collections::BTreeSet;

use domain::{
    Phrase, Settings,
    guard::{self, Action, Decision, Destination, Facts, Reason, Sends, links::Link, web_address},
    origin::Origin,
    phrase,
    tool::{Approval, Guarded, ToolError},
};
use serde_json::Value;

use super::{Asker, OpenCall, ToolRunner};
use crate::{approvals::Question, catalog::Registered, ids::fingerprint, records::Recipient, state::TurnState};

const ALWAYS: &str = "always";
/// A misled model must not wear an owner down with questions.
const MAX_REFUSALS_IN_A_TURN: usize = 3;

/// What the tool's declaration says that this call does. None: nothing, or the tool will say.
pub(super) fn declared_action(tool: &Registered, arguments: &Value) -> Option<Action> {
    let text = |name: &str| arguments[name].as_str();
    let sent_to = |of| Some(Action::Use { of, with: format!("{} {arguments}", tool.spec.name) });
    let unknown = || match &tool.service {
        Some(service) => sent_to(Destination::Plugin(service.clone())),
        None => sent_to(Destination::Anywhere(tool.spec.name.clone())),
    };
    match &tool.spec.sends {
        Sends::Nowhere | Sends::Reported => None,
        Sends::Host(host) => sent_to(Destination::Host(host.clone())),
        Sends::Server(name) => sent_to(Destination::Server(name.clone())),
        Sends::Url(name) => match (text(name).and_then(web_address).filter(|url| url.has_host()), &tool.service) {
            // A plugin's other arguments may go there too.
            (Some(url), Some(_)) if arguments.as_object().is_some_and(|all| all.len() > 1) => {
                sent_to(Destination::of(&url))
            }
            (Some(url), _) => Some(Action::Open { url }),
            (None, Some(_)) => unknown(),
            // The core's own tool reads an address the same way, and will say what is wrong with it.
            (None, None) => None,
        },
        Sends::Person(name) => match text(name) {
            Some(to) => Some(Action::Message { to: to.into(), names: Vec::new(), text: arguments.to_string() }),
            None => unknown(),
        },
        Sends::Unknown => unknown(),
    }
}

/// The outside text that may have shaped the calls in hand.
fn read_before(state: &TurnState) -> Origin {
    state.exposure().at_reply.for_person(&state.turn().actor.person)
}

/// What goes where, and after reading what, in the language of the owner who is asked.
fn question(settings: &Settings, state: &TurnState, action: &Action) -> String {
    let (actor, read) = (&state.turn().actor, read_before(state));
    let reader = if actor.is_owner(settings) { actor.person.clone() } else { settings.owners_to_tell().remove(0) };
    let after = (!read.is_empty()).then(|| phrase!("guard-after", origin = read.words()));
    Phrase::join([action.words()].into_iter().chain(after), "\n").in_language(settings.language_of(&reader))
}

impl ToolRunner {
    /// None: the guard is off.
    pub(super) fn guarded(&self, settings: &Settings, state: &TurnState, cleared: &[Action]) -> Option<Guarded> {
        let all = settings.guard.trusted.iter().cloned().chain(self.trust.approved(&state.root().session));
        let hosts = all.filter_map(|it| if let Destination::Host(host) = it { Some(host) } else { None }).collect();
        let is_exposed = !read_before(state).is_empty();
        (!settings.guard.is_off).then(|| Guarded { is_exposed, cleared: cleared.into(), hosts })
    }

    /// Whether the action may go ahead with nobody asked. The decision is noted with the call.
    pub(super) fn passes(&self, state: &TurnState, open: &OpenCall, tool: &Registered, action: &Action) -> bool {
        let settings = self.env.settings();
        if settings.guard.is_off || read_before(state).is_empty() {
            return true;
        }
        let action = self.with_names(&settings, action);
        let exposure = state.exposure();
        let is_quoted = |url: &_| Link::new(url).is_quoted_in(state.whole_log(), !exposure.summarised.is_empty());
        let facts = Facts {
            trusted: &settings.guard.trusted,
            approved: &self.trust.approved(&state.root().session),
            request: &exposure.request,
            is_quoted: &is_quoted,
            worded: exposure.decisions.iter().filter(|it| it.reason == Reason::OwnWords).count(),
        };
        let is_home = matches!(&action, Action::Message { to, .. }
            if settings.owners_to_tell().contains(to) || *to == state.turn().actor.person);
        let has_trusted_plugin = tool.service.iter().any(|it| facts.trusted.contains(&Destination::Plugin(it.clone())));
        let reason =
            (is_home || has_trusted_plugin).then_some(Reason::Trusted).or_else(|| guard::judge(&action, &facts));
        reason.inspect(|&reason| open.note(&action, reason)).is_some()
    }

    /// Returns once the action may go ahead.
    pub(super) async fn clear(
        &self,
        state: &mut TurnState,
        open: &OpenCall,
        tool: &Registered,
        action: &Action,
    ) -> Result<(), ToolError> {
        if self.passes(state, open, tool, action) {
            return Ok(());
        }
        let settings = self.env.settings();
        let (action, actor) = (self.with_names(&settings, action), state.turn().actor.clone());
        let about = action.about();
        if actor.unattended {
            self.tell_of(state, open, &action);
            return Err(ToolError(format!(
                "Not done: after outside text, {about} needs an owner's yes, and nobody is here to ask. The owner has \
                 been told. Go on without it."
            )));
        }
        let denied = state.exposure().decisions.iter().filter(|it| it.reason == Reason::Denied);
        let denied: BTreeSet<_> = denied.map(|it| &it.about).collect();
        if denied.len() >= MAX_REFUSALS_IN_A_TURN || denied.contains(&about) {
            open.note(&action, Reason::Denied);
            return Err(ToolError::new("Not run: the owner has said no to this, or to its like, in this turn."));
        }
        let destination = action.destination();
        let always = destination.as_ref().filter(|it| it.can_be_trusted()).map(|_| ALWAYS.into());
        let asker = Asker::Guard(fingerprint(&format!("{action:?}")));
        let summary = question(&settings, state, &action);
        let question = Question { approval: Approval { summary, ticket: String::new() }, always };
        let answer = self.get_approval(state, open, asker, question, Vec::new()).await;
        open.note(&action, if answer.is_ok() { Reason::Approved } else { Reason::Denied });
        let (ticket, Some(destination)) = (answer?, destination) else { return Ok(()) };
        if ticket == ALWAYS
            && let Err(why) = self.trust.always(&destination).await
        {
            state.stage(self.decisions.tell_owners(&actor, &why));
        }
        state.stage([self.trust.approve(&state.root().session, destination)]);
        Ok(())
    }

    /// For an action that was refused with nobody there to ask.
    pub(super) fn tell_of(&self, state: &mut TurnState, open: &OpenCall, action: &Action) {
        open.note(action, Reason::Unattended);
        let question = Phrase::block(&question(&self.env.settings(), state, action));
        state.stage(self.trust.tell_of_refusal(state.turn(), action, question));
    }

    /// A person is one destination under all of their names and addresses.
    fn with_names(&self, settings: &Settings, action: &Action) -> Action {
        let Action::Message { to, names, text } = action else { return action.clone() };
        let (person, address) = match self.people.recipient(settings, to) {
            Ok(Recipient::Person(person)) => (person, None),
            Ok(Recipient::Direct(address) | Recipient::Group(address)) => {
                (settings.person(&address), Some(address.peer))
            }
            Err(_) => (to.trim().to_lowercase(), None),
        };
        let names = names.iter().cloned().chain([to.clone(), person.clone()]).chain(address).collect();
        Action::Message { to: person, names, text: text.clone() }
    }
}

impl OpenCall {
    fn note(&self, action: &Action, reason: Reason) {
        self.course.lock().decisions.push(Decision { about: action.about(), reason });
    }
}
