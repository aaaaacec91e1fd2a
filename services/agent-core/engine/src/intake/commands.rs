//! Chat commands. Only `/compact`, `/delegate`, a skill and the words after `/new` wait for a model.

use std::sync::Arc;

use domain::{
    Phrase, Settings,
    commands::COMMANDS,
    inbound::Inbound,
    model::Effort,
    outbound::DeliveryKind,
    phrase,
    session::{SessionKey, SessionRow},
    settings::Model,
    text::shorten,
    workspace::Skill,
};

use super::Intake;
use crate::{
    approvals::Answer,
    format::local,
    ids::new_id,
    people::{Choice, Visit, session_name},
    records::{Actor, Cause, Change, Task, Turn},
    reports::{Reports, why_sheet},
    sheet::Sheet,
};

const MAX_MISSED: usize = 30;
const MAX_SESSIONS_LISTED: usize = 50;

pub(super) struct Command {
    name: String,
    rest: String,
}

/// None: it is an ordinary message, such as one that begins with a path.
pub(super) fn parse(text: &str) -> Option<Command> {
    let text = text.trim();
    if ["stop", "стоп"].contains(&text.trim_end_matches(['!', '.']).to_lowercase().as_str()) {
        return Some(Command { name: "stop".into(), rest: String::new() });
    }
    let (word, rest) = first_word(text.strip_prefix('/').filter(|rest| !rest.starts_with(char::is_whitespace))?);
    let is_name = (1..=64).contains(&word.len()) && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let name = match word.to_lowercase().as_str() {
        "start" | "commands" => "help",
        "reset" => "new",
        "models" => "model",
        "thinking" => "think",
        "tools" => "can",
        "id" => "whoami",
        name => name,
    }
    .into();
    is_name.then(|| Command { name, rest: rest.into() })
}

/// Whether it is a command with a slash, for this bot or, as in `/weather@other_bot`, for another.
pub(super) fn is_for_a_bot(text: &str) -> bool {
    text.starts_with('/') && parse(first_word(text).0.split('@').next().unwrap_or_default()).is_some()
}

fn is_built_in(name: &str) -> bool {
    ["seen", "done", "later"].contains(&name) || COMMANDS.iter().any(|known| known.name == name)
}

/// A messenger's commands have no hyphen, so `/shopping_list` stands for the skill `shopping-list`.
fn is_called(skill: &Skill, name: &str) -> bool {
    let spelled = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_");
    spelled(&skill.name) == spelled(name)
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

/// Each item on a line of its own, after whatever comes before.
fn list(items: impl Iterator<Item = Phrase>) -> Phrase {
    Phrase::join([Phrase::from("")].into_iter().chain(items), "\n- ")
}

/// One command in hand. Each method returns its answer, or as an error the answer to a command that was wrong.
struct Handler<'a> {
    intake: &'a Intake,
    settings: &'a Arc<Settings>,
    actor: &'a Actor,
    session: &'a SessionKey,
    changes: Vec<Change>,
}

impl Intake {
    pub(super) async fn has_command(&self, settings: &Arc<Settings>, actor: &Actor, text: &str) -> bool {
        let Some(Command { name, .. }) = parse(text) else { return false };
        is_built_in(&name) || self.reports.skills_of(settings, actor).await.iter().any(|skill| is_called(skill, &name))
    }

    pub(super) async fn run_command(
        &self,
        settings: &Arc<Settings>,
        actor: &Actor,
        session: &SessionKey,
        Command { name, rest }: Command,
        message: Box<Inbound>,
    ) -> Result<Vec<Change>, Phrase> {
        let name = name.as_str();
        if COMMANDS.iter().any(|known| known.name == name && known.owners_only) && !actor.is_owner(settings) {
            return Err(phrase!("owners-only", name = name));
        }
        let mut handler = Handler { intake: self, settings, actor, session, changes: Vec::new() };
        let task = match (name, first_word(&rest)) {
            ("compact", _) => Task::Compact { message, focus: rest },
            ("session", ("compact", focus)) => Task::Compact { message, focus: focus.into() },
            ("delegate", _) => handler.delegation(&rest, message)?,
            ("skill", (skill, _)) => {
                let unknown = || phrase!("no-such-skill", name = shorten(skill, 64));
                let skill = handler.skill(skill).await?.ok_or_else(unknown)?;
                return self.enqueue_chat(settings, actor, session, message, Some(skill));
            }
            ("new", _) if !rest.is_empty() => return handler.new_session_with(rest, message).await,
            _ if !is_built_in(name) => {
                let skill = handler.skill(name).await?.ok_or_else(|| phrase!("no-such-command", name = name))?;
                return self.enqueue_chat(settings, actor, session, message, Some(skill));
            }
            _ => {
                let answer = handler.answer(name, &rest).await?;
                handler.changes.push(self.outbox.reply(actor, DeliveryKind::Answer, answer, &message.id).into());
                return Ok(handler.changes);
            }
        };
        self.enqueue(settings, actor, session, task)
    }
}

impl Handler<'_> {
    async fn answer(&mut self, name: &str, rest: &str) -> Result<Phrase, Phrase> {
        let Self { intake, settings, actor, session, .. } = *self;
        match name {
            "help" => Ok(self.help()),
            "status" => Ok(self.show(&intake.reports.conversation(settings, actor, session).await?)),
            "usage" => Ok(self.show(&intake.budget.sheet_for(settings, actor))),
            "can" => Ok(self.show(&intake.reports.can(settings, actor).await.0)),
            "skills" => Ok(self.show(&intake.reports.skills(settings, actor).await.0)),
            "context" => Ok(self.show(&intake.reports.context(settings, actor, session).await?)),
            "whoami" => Ok(self.show(&Reports::who(settings, actor))),
            "memory" => intake.memory.command(&actor.scope(settings, session, ""), rest).await,
            "why" => self.why(rest).await,
            "new" => self.new_session().await,
            "session" => self.session(rest).await,
            "stop" => Ok(self.stop()),
            "undo" => self.undo().await,
            "trust" => intake.trust.command(rest).await,
            "missed" => self.missed().await,
            "seen" => Ok("✓".into()),
            "done" => Ok(intake.reminders.close(actor, rest, &mut self.changes)),
            "later" => intake.reminders.postpone(actor, session, rest, &mut self.changes),
            "model" | "agent" | "space" => self.choose(name, rest),
            "think" => self.think(rest),
            "approve" | "deny" => self.decide(name == "approve", rest),
            _ => Err(phrase!("no-such-command", name = name)),
        }
    }

    fn show(&self, sheet: &Sheet) -> Phrase {
        sheet.for_a_chat(self.actor.language(self.settings))
    }

    fn help(&self) -> Phrase {
        let owner = self.actor.is_owner(self.settings);
        let lines = COMMANDS.iter().filter(|command| owner || !command.owners_only).map(|command| {
            Phrase::from(format!("/{} {}", command.name, command.hint).trim_end()) + " — " + command.description()
        });
        phrase!("help") + list(lines)
    }

    /// A guest is told only of their own turns, and a group only of the group's.
    async fn why(&self, id: &str) -> Result<Phrase, Phrase> {
        let Self { intake, settings, actor, .. } = *self;
        let journal = intake.store.journal();
        let turn =
            if id.is_empty() { journal.last_turn(Some(&actor.conversation)).await? } else { journal.turn(id).await? };
        let visible = |turn: &Turn| {
            let here = turn.actor.conversation == actor.conversation && turn.actor.group == actor.group;
            actor.is_private(settings) || (here && (actor.is_owner(settings) || turn.actor.person == actor.person))
        };
        let turn = turn.filter(visible).ok_or_else(|| phrase!("no-such-turn"))?;
        Ok(self.show(&why_sheet(settings, &intake.reports.why(turn, false).await?)))
    }

    async fn own_sessions(&self) -> Result<Vec<SessionRow>, Phrase> {
        let mut rows = self.intake.store.journal().sessions(Some(&self.actor.conversation)).await?;
        rows.retain(|row| row.key.agent == self.session.agent && row.key.space == self.session.space);
        Ok(rows)
    }

    async fn new_session(&mut self) -> Result<Phrase, Phrase> {
        let name = self.free_session_name().await?;
        Ok(self.begin_session(&name))
    }

    /// `text` is the new session's first message.
    async fn new_session_with(mut self, text: String, mut message: Box<Inbound>) -> Result<Vec<Change>, Phrase> {
        let Self { intake, settings, actor, .. } = self;
        let name = self.free_session_name().await?;
        message.text = text;
        let waiting = intake.enqueue_chat(settings, actor, &actor.session(&name), message, None)?;
        let begun = self.begin_session(&name);
        self.changes.push(intake.outbox.to_actor(actor, DeliveryKind::Notice, begun).into());
        Ok(self.changes.into_iter().chain(waiting).collect())
    }

    async fn free_session_name(&self) -> Result<String, Phrase> {
        let taken = self.own_sessions().await?;
        let today = self.intake.env.now().with_timezone(&self.settings.timezone).date_naive();
        let free = |name: &String| *name != self.session.name && taken.iter().all(|row| row.key.name != *name);
        Ok((1..).map(|number| format!("{today}-{number}")).find(free).unwrap_or_else(new_id))
    }

    fn begin_session(&mut self, name: &str) -> Phrase {
        self.changes.push(self.intake.people.switch_session(self.actor, name));
        phrase!("session-begun", name = name, old = self.session.name)
    }

    async fn session(&mut self, rest: &str) -> Result<Phrase, Phrase> {
        match first_word(rest) {
            ("use", name) => {
                let name = session_name(name)?;
                self.changes.push(self.intake.people.switch_session(self.actor, &name));
                Ok(phrase!("session-chosen", name = name))
            }
            ("" | "list", _) => {
                let line = |row: &SessionRow| {
                    Phrase::code(&row.key.name) + format!(": {}, {}", row.entries, local(self.settings, row.updated))
                };
                let rows = self.own_sessions().await?;
                let list = list(rows.iter().take(MAX_SESSIONS_LISTED).map(line));
                Ok(phrase!("session-list", name = self.session.name) + list)
            }
            _ => Err(phrase!("session-usage")),
        }
    }

    fn stop(&mut self) -> Phrase {
        self.changes.extend(self.intake.stops.by_command(self.settings, self.actor, self.session));
        if self.changes.is_empty() { phrase!("nothing-to-stop") } else { phrase!("stopped") }
    }

    fn decide(&mut self, approve: bool, rest: &str) -> Result<Phrase, Phrase> {
        // OpenClaw's users write `/approve ID deny` and `/approve ID allow-always`.
        let is_always = |word: &str| ["always", "allow-always", "всегда"].contains(&word.to_lowercase().as_str());
        let (id, manner) = if is_always(rest) { ("", rest) } else { first_word(rest) };
        let answer = match manner {
            _ if !approve || manner == "deny" => Answer::No,
            _ if is_always(manner) => Answer::Always,
            _ => Answer::Yes,
        };
        let (told, changes) = self.intake.decisions.decide((!id.is_empty()).then_some(id), answer)?;
        self.changes.extend(changes);
        Ok(told)
    }

    /// The model is told too, or it would take its changes for still being there.
    async fn undo(&mut self) -> Result<Phrase, Phrase> {
        let Self { intake, settings, actor, session, .. } = *self;
        if intake.queue.running_in(session).is_some() {
            return Err(phrase!("undo-busy"));
        }
        let report = intake.workspaces.undo(settings, &actor.scope(settings, session, "")).await?;
        let task = Task::Sent { occasion: "[The person sent /undo.]".into(), text: report.to_string() };
        self.changes.push(intake.input(actor.clone(), session.clone(), task));
        Ok(report)
    }

    async fn missed(&mut self) -> Result<Phrase, Phrase> {
        let Self { intake, settings, actor, .. } = *self;
        if actor.group {
            return Err(phrase!("missed-in-group"));
        }
        // A script that runs `ask` says nothing of what the person has read.
        let counts = |visit: &Visit| actor.chat.is_terminal() || !visit.address.is_terminal();
        let since = intake.people.visits(&actor.person).into_iter().find(counts).map(|it| it.at).unwrap_or_default();
        let mut missed = intake.store.journal().delivered_to(&actor.person, since).await?;
        missed.retain(|item| {
            item.delivery.to != actor.chat && !(actor.chat.is_terminal() && item.delivery.to.same_peer(&actor.chat))
        });
        missed.retain(|item| intake.outbox.reader_of(item).as_ref() == Some(&actor.person));
        let total = missed.len();
        let shown = total.min(MAX_MISSED);
        for first in missed.split_off(total - shown) {
            let heading = format!("{}, {}:\n\n", first.delivery.to.channel, local(settings, first.created));
            let mut copy =
                intake.outbox.to_chat(&actor.chat, DeliveryKind::Notice, Phrase::from(heading) + first.words());
            copy.cause = Cause::result(actor, None);
            copy.delivery.files = first.delivery.files;
            if intake.approvals.can_be_answered_by(&first.delivery.buttons) {
                copy.delivery.buttons = first.delivery.buttons;
            }
            self.changes.push(copy.into());
        }
        Ok(if total == 0 { phrase!("missed-nothing") } else { phrase!("missed-shown", shown = shown, total = total) })
    }

    /// `/model`, `/agent` and `/space`: with no name they list, and `default` undoes the choice.
    fn choose(&mut self, what: &str, name: &str) -> Result<Phrase, Phrase> {
        let Self { intake, settings, actor, .. } = *self;
        let (now, options) = self.options(what);
        let list = list(options.iter().map(|option| Phrase::code(option)));
        if name.is_empty() || (name == "list" && !options.iter().any(|option| option == name)) {
            return Ok(phrase!("choice-now", now = now, what = what) + list);
        }
        let found = match what {
            "model" => settings.model(name).map(|model| model.name()),
            _ => options.into_iter().find(|option| option.eq_ignore_ascii_case(name)),
        };
        if found.is_none() && !name.eq_ignore_ascii_case("default") {
            return Err(phrase!("choice-unknown", what = what, name = shorten(name, 64)) + list);
        }
        let choice = match what {
            // Another agent comes with its own space and model.
            "agent" => Choice { agent: found.clone().filter(|id| *id != actor.route.agent), ..Choice::default() },
            "space" => Choice { space: found.clone(), ..intake.people.choice(actor) },
            _ => Choice { model: found.clone(), ..intake.people.choice(actor) },
        };
        self.changes.push(intake.people.choose(actor, choice));
        Ok(match found {
            Some(found) => phrase!("choice-made", what = what, name = found),
            None => phrase!("choice-undone", what = what),
        })
    }

    fn think(&mut self, level: &str) -> Result<Phrase, Phrase> {
        let Self { intake, settings, actor, .. } = *self;
        let levels = Effort::ALL.map(Effort::name).join(", ");
        if level.is_empty() {
            let now = actor.effort.or_else(|| settings.model(&self.options("model").0)?.effort);
            return Ok(phrase!("think-now", now = now.map_or("default", Effort::name), levels = levels));
        }
        let effort = Effort::named(level);
        // `adaptive` is OpenClaw's word.
        if effort.is_none() && !["default", "adaptive"].contains(&level.to_lowercase().as_str()) {
            return Err(phrase!("think-unknown", name = shorten(level, 64), levels = levels));
        }
        self.changes.push(intake.people.choose(actor, Choice { effort, ..intake.people.choice(actor) }));
        Ok(effort.map_or(phrase!("think-undone"), |effort| phrase!("think-chosen", name = effort.name())))
    }

    /// What is in use now, and what can be chosen.
    fn options(&self, what: &str) -> (String, Vec<String>) {
        let Self { settings, actor, .. } = *self;
        let own_model = || settings.agent(&actor.agent)?.models.first().cloned();
        let with_aliases =
            |model: &Model| model.aliases.iter().fold(model.name(), |all, alias| format!("{all} ({alias})"));
        match what {
            "agent" => (actor.agent.clone(), settings.agents.iter().map(|agent| agent.id.clone()).collect()),
            "space" => (actor.space.clone(), settings.space_names().into_iter().cloned().collect()),
            _ => (
                actor.model.clone().or_else(own_model).unwrap_or_default(),
                settings.models.iter().map(with_aliases).collect(),
            ),
        }
    }

    fn delegation(&self, rest: &str, message: Box<Inbound>) -> Result<Task, Phrase> {
        let (first, after) = first_word(rest);
        let (agent, work) = self.settings.agent(first).map_or((&self.actor.agent, rest), |agent| (&agent.id, after));
        if work.is_empty() {
            return Err(phrase!("delegate-usage"));
        }
        Ok(Task::Delegate { message, agent: agent.clone(), work: work.into() })
    }

    /// Returns the skill's own spelling of its name. None: there is no such skill.
    async fn skill(&self, name: &str) -> Result<Option<String>, Phrase> {
        let shown = shorten(name, 64);
        let skills = self.intake.reports.skills_of(self.settings, self.actor).await.into_iter();
        match skills
            .filter(|skill| is_called(skill, name))
            .min_by_key(|it| (!it.name.eq_ignore_ascii_case(name), it.inactive.is_some()))
        {
            None => Ok(None),
            Some(Skill { inactive: Some(why), .. }) => Err(phrase!("skill-inactive", name = shown, why = why)),
            Some(skill) if !skill.user_invocable => Err(phrase!("skill-for-the-model", name = shown)),
            Some(skill) => Ok(Some(skill.name)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_a_slash_and_a_name_and_a_path_is_not() {
        let read = |text| parse(text).map(|command| (command.name, command.rest));
        assert_eq!(read(" /Model\u{a0} fast \n"), Some(("model".into(), "fast".into())));
        assert_eq!(read("Стоп!"), Some(("stop".into(), String::new())));
        for text in ["/etc/hosts is what?", "/ hello", "/", "stop the war", "/привет"] {
            assert!(read(text).is_none(), "{text}");
        }
    }
}
