//! Chat commands. Only compaction, `/delegate` and `/skill` wait for a model.

use domain::{Settings, commands::COMMANDS, inbound::Inbound, outbound::DeliveryKind, text::shorten, workspace::Skill};

use crate::{
    Engine,
    admit::{self, choice_key, current_key},
    facts::Choice,
    people::Visit,
    records::{Actor, Change, SessionKey, Task},
    reports::Sheet,
    words::{self, escape, say},
};

const MAX_MISSED: usize = 30;

pub(crate) struct Command {
    name: String,
    rest: String,
}

/// None: it is an ordinary message, such as one that begins with a path.
pub(crate) fn parse(text: &str) -> Option<Command> {
    let text = text.trim();
    if ["stop", "стоп"].contains(&text.trim_end_matches(['!', '.']).to_lowercase().as_str()) {
        return Some(Command { name: "stop".into(), rest: String::new() });
    }
    let (word, rest) = first_word(text.strip_prefix('/').filter(|rest| !rest.starts_with(char::is_whitespace))?);
    let is_name = (1..=32).contains(&word.len()) && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| Command { name: word.to_lowercase(), rest: rest.into() })
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

pub(crate) fn session_name(settings: &Settings, name: &str) -> Result<String, String> {
    let name = name.trim().to_lowercase();
    if (1..=64).contains(&name.chars().count()) && name.chars().all(|c| c.is_alphanumeric() || "-_. ".contains(c)) {
        return Ok(name);
    }
    Err(say!(
        settings.language,
        "A session's name has 1 to 64 letters, digits, blanks, `-`, `_` or `.`.",
        "В имени сессии от 1 до 64 букв, цифр, пробелов и знаков `-`, `_`, `.`."
    ))
}

/// One command in hand.
struct Handler<'a> {
    engine: &'a Engine,
    settings: &'a Settings,
    actor: &'a Actor,
    session: &'a SessionKey,
    changes: Vec<Change>,
}

impl Engine {
    /// The error is the answer to a command that was wrong.
    pub(crate) async fn run_command(
        &self,
        settings: &Settings,
        actor: Actor,
        session: SessionKey,
        command: Command,
        message: Box<Inbound>,
    ) -> Result<Vec<Change>, String> {
        let (name, rest) = (command.name.as_str(), command.rest.as_str());
        let name = match name {
            "start" | "commands" => "help",
            "reset" => "new",
            "models" => "model",
            "tools" => "can",
            name => name,
        };
        if COMMANDS.iter().any(|known| known.name == name && known.owners_only) && !actor.is_owner(settings) {
            return Err(say!(
                settings.language,
                "Only an owner may use /{name}.",
                "Команда /{name} доступна только владельцу."
            ));
        }
        let mut handler = Handler { engine: self, settings, actor: &actor, session: &session, changes: Vec::new() };
        let task = match (name, first_word(rest)) {
            ("compact", _) => Task::Compact { message, focus: rest.into() },
            ("session", ("compact", focus)) => Task::Compact { message, focus: focus.into() },
            ("delegate", _) => handler.delegation(rest, message)?,
            ("skill", (skill, _)) => Task::Chat { skill: Some(handler.skill(skill)?), message },
            _ => {
                let text = handler.answer(name, rest).await?;
                handler.changes.push(self.reply(&actor, DeliveryKind::Answer, text, &message.id).into());
                return Ok(handler.changes);
            }
        };
        self.queue(settings, actor, session, task)
    }
}

impl Handler<'_> {
    async fn answer(&mut self, name: &str, rest: &str) -> Result<String, String> {
        let Self { engine, settings, actor, session, .. } = *self;
        let language = settings.language;
        let show = |sheet: Sheet| if actor.chat.is_terminal() { sheet.plain() } else { sheet.markdown() };
        Ok(match name {
            "help" => self.help(),
            "status" => show(engine.conversation_report(settings, actor, session).await.map_err(|e| e.to_string())?),
            "usage" => show(engine.usage_report(settings, Some(actor), language).0),
            "can" => show(engine.can_report(settings, actor, language).await.0),
            "skills" => show(engine.skills_report(settings, actor, language).0),
            "why" => show(self.why(rest).await?),
            "new" => self.new_session().await?,
            "session" => self.session(rest).await?,
            "stop" => self.stop(),
            "missed" => self.missed().await?,
            "seen" => "✓".into(),
            "model" | "agent" | "space" => self.choose(name, rest)?,
            "approve" | "deny" => {
                let (id, manner) = first_word(rest);
                let (text, changes) = engine.decide(
                    settings,
                    Some(id).filter(|id| !id.is_empty()),
                    name == "approve" && manner != "deny",
                )?;
                self.changes.extend(changes);
                text
            }
            _ => {
                return Err(say!(
                    language,
                    "I have no command /{name}. /help lists them.",
                    "Команды /{name} нет. Список покажет /help."
                ));
            }
        })
    }

    fn help(&self) -> String {
        let (language, owner) = (self.settings.language, self.actor.is_owner(self.settings));
        let lines = COMMANDS.iter().filter(|command| owner || !command.owners_only).map(|command| {
            let hint = if self.actor.chat.is_terminal() { command.hint.into() } else { escape(command.hint) };
            let meaning = if language == domain::settings::Language::Ru { command.ru } else { command.en };
            format!("\n- {} — {meaning}", format!("/{} {hint}", command.name).trim_end())
        });
        say!(language, "Just write to me. The commands are:", "Просто пишите мне. Команды:")
            + &lines.collect::<String>()
    }

    /// A guest is told only of their own turns, and a group only of the group's.
    async fn why(&self, id: &str) -> Result<Sheet, String> {
        let Self { engine, settings, actor, .. } = *self;
        let journal = &engine.ports.journal;
        let turn =
            if id.is_empty() { journal.last_turn(Some(&actor.conversation)).await } else { journal.turn(id).await };
        let visible = |turn: &crate::records::Turn| {
            let here = turn.actor.conversation == actor.conversation && turn.actor.group == actor.group;
            actor.is_private(settings) || (here && (actor.is_owner(settings) || turn.actor.person == actor.person))
        };
        let turn = turn.map_err(|error| error.to_string())?.filter(visible);
        let turn = turn.ok_or_else(|| {
            say!(settings.language, "I have no such turn of yours to explain.", "У меня нет такого вашего хода.")
        })?;
        Ok(engine.why_report(settings, turn, settings.language, false).await.map_err(|error| error.to_string())?.0)
    }

    async fn session_names(&self) -> Result<Vec<crate::records::SessionRow>, String> {
        let mut rows =
            self.engine.ports.journal.sessions(Some(&self.actor.conversation)).await.map_err(|e| e.to_string())?;
        rows.retain(|row| row.key.agent == self.session.agent && row.key.space == self.session.space);
        Ok(rows)
    }

    async fn new_session(&mut self) -> Result<String, String> {
        let taken = self.session_names().await?;
        let today = self.engine.now().with_timezone(&self.settings.timezone).date_naive();
        let free = |name: &String| *name != self.session.name && taken.iter().all(|row| row.key.name != *name);
        let name = (1..).map(|number| format!("{today}-{number}")).find(free).unwrap_or_else(crate::new_id);
        self.changes.push(self.engine.facts.current.put(&current_key(self.actor), name.clone()));
        let old = &self.session.name;
        Ok(say!(
            self.settings.language,
            "A new session has begun: `{name}`. `/session use {old}` returns to the last one.",
            "Начата новая сессия: `{name}`. Вернуться к прежней: `/session use {old}`."
        ))
    }

    async fn session(&mut self, rest: &str) -> Result<String, String> {
        let (language, current) = (self.settings.language, &self.session.name);
        match first_word(rest) {
            ("use", name) => {
                let name = session_name(self.settings, name)?;
                self.changes.push(self.engine.facts.current.put(&current_key(self.actor), name.clone()));
                Ok(say!(
                    language,
                    "This conversation goes on in the session `{name}`.",
                    "Разговор продолжится в сессии `{name}`."
                ))
            }
            ("" | "list", _) => {
                let rows = self.session_names().await?;
                let line = |row: &crate::records::SessionRow| {
                    format!("\n- `{}`: {}, {}", row.key.name, row.entries, words::local(self.settings, row.updated))
                };
                let title = say!(
                    language,
                    "The current session is `{current}`. Sessions, with their entries and last use:",
                    "Текущая сессия: `{current}`. Сессии, число записей и время:"
                );
                Ok(title + &rows.iter().take(50).map(line).collect::<String>())
            }
            _ => Err(say!(
                language,
                "Write `/session list`, `/session use NAME` or `/session compact`.",
                "Напишите `/session list`, `/session use ИМЯ` или `/session compact`."
            )),
        }
    }

    fn stop(&mut self) -> String {
        self.changes.extend(self.engine.stop_turns(self.settings, self.actor, self.session));
        match self.changes.is_empty() {
            true => say!(self.settings.language, "Nothing of yours is running.", "Сейчас ничего не выполняется."),
            false => say!(self.settings.language, "Stopped.", "Остановлено."),
        }
    }

    async fn missed(&mut self) -> Result<String, String> {
        let Self { engine, settings, actor, .. } = *self;
        if actor.group {
            return Err(say!(
                settings.language,
                "/missed works only in a direct chat.",
                "/missed работает только в личном чате."
            ));
        }
        // A script that runs `ask` says nothing of what the person has read.
        let counts = |visit: &Visit| actor.chat.is_terminal() || !visit.address.is_terminal();
        let since = engine.presence(&actor.person).into_iter().find(counts).map(|visit| visit.at).unwrap_or_default();
        let mut missed =
            engine.ports.journal.delivered_to(&actor.person, since).await.map_err(|error| error.to_string())?;
        missed.retain(|parcel| {
            !parcel.delivery.to.same_peer(&actor.chat)
                || !(actor.chat.is_terminal() || parcel.delivery.to == actor.chat)
        });
        let (total, shown) = (missed.len(), missed.len().min(MAX_MISSED));
        for first in missed.split_off(total - shown) {
            let text = format!(
                "{}, {}:\n\n{}",
                first.delivery.to.channel,
                words::local(settings, first.created),
                first.delivery.text
            );
            let mut copy = engine.parcel(actor.chat.clone(), None, DeliveryKind::Notice, text);
            copy.delivery.files = first.delivery.files;
            copy.delivery.buttons =
                Some(first.delivery.buttons).filter(|buttons| engine.is_still_asked(buttons)).unwrap_or_default();
            self.changes.push(copy.into());
        }
        Ok(match total {
            0 => say!(
                settings.language,
                "Nothing went to your other addresses since you last wrote.",
                "С вашего последнего сообщения на другие адреса ничего не уходило."
            ),
            _ => say!(
                settings.language,
                "That is the latest {shown} of {total} that you missed.",
                "Это последние {shown} из {total} пропущенных."
            ),
        })
    }

    /// `/model`, `/agent` and `/space`: with no name they list, and `default` undoes the choice.
    fn choose(&mut self, what: &str, name: &str) -> Result<String, String> {
        let Self { engine, settings, actor, .. } = *self;
        let own_model = || settings.agent(&actor.agent).and_then(|agent| agent.models.first().cloned());
        let (now, options): (String, Vec<String>) = match what {
            "agent" => (actor.agent.clone(), settings.agents.iter().map(|agent| agent.id.clone()).collect()),
            "space" => (actor.space.clone(), admit::spaces(settings).into_iter().collect()),
            _ => {
                let named = |model: &domain::settings::Model| {
                    model.aliases.iter().fold(model.name(), |all, a| format!("{all} ({a})"))
                };
                (
                    actor.model.clone().or_else(own_model).unwrap_or_default(),
                    settings.models.iter().map(named).collect(),
                )
            }
        };
        let (language, list) =
            (settings.language, options.iter().map(|option| format!("\n- `{option}`")).collect::<String>());
        if name.is_empty() || (name == "list" && !options.iter().any(|option| option == name)) {
            return Ok(say!(
                language,
                "Now: `{now}`. To change it, write `/{what} NAME` or `/{what} default`.{list}",
                "Сейчас: `{now}`. Сменить: `/{what} ИМЯ` или `/{what} default`.{list}"
            ));
        }
        let found = match what {
            "model" => settings.model(name).map(|model| model.name()),
            _ => options.into_iter().find(|option| option.eq_ignore_ascii_case(name)),
        };
        if found.is_none() && !name.eq_ignore_ascii_case("default") {
            let name = escape(&shorten(name, 64));
            return Err(say!(
                language,
                "There is no {what} “{name}”. The choices are:{list}",
                "«{name}» не найдено. Можно выбрать:{list}"
            ));
        }
        let before = engine.facts.choices.get(&choice_key(actor)).unwrap_or_default();
        let choice = match what {
            // Another agent comes with its own space and model.
            "agent" => Choice { agent: found.clone().filter(|id| *id != actor.route.agent), ..Choice::default() },
            "space" => Choice { space: found.clone(), ..before },
            _ => Choice { model: found.clone(), ..before },
        };
        self.changes.push(engine.facts.choices.put(&choice_key(actor), choice));
        Ok(match found {
            Some(found) => say!(
                language,
                "This conversation now uses the {what} `{found}`.",
                "Теперь в этом разговоре /{what}: `{found}`."
            ),
            None => say!(
                language,
                "This conversation uses its default {what} again.",
                "В этом разговоре снова /{what} по умолчанию."
            ),
        })
    }

    fn delegation(&self, rest: &str, message: Box<Inbound>) -> Result<Task, String> {
        let (first, after) = first_word(rest);
        let (agent, work) = self.settings.agent(first).map_or((&self.actor.agent, rest), |agent| (&agent.id, after));
        if work.is_empty() {
            return Err(say!(
                self.settings.language,
                "Write `/delegate [AGENT] TASK`.",
                "Напишите `/delegate [АГЕНТ] ЗАДАЧА`."
            ));
        }
        Ok(Task::Delegate { message, agent: agent.clone(), work: work.into() })
    }

    fn skill(&self, name: &str) -> Result<String, String> {
        let (language, shown) = (self.settings.language, escape(&shorten(name, 64)));
        let skill =
            self.engine.skills_of(self.settings, self.actor).into_iter().find(|s| s.name.eq_ignore_ascii_case(name));
        match skill {
            None => Err(say!(
                language,
                "There is no skill “{shown}”. /skills lists them.",
                "Навыка «{shown}» нет. Список покажет /skills."
            )),
            Some(Skill { inactive: Some(why), .. }) => {
                Err(say!(language, "The skill “{shown}” is inactive: {why}", "Навык «{shown}» неактивен: {why}"))
            }
            Some(skill) if !skill.user_invocable => Err(say!(
                language,
                "The skill “{shown}” is only for the model to choose.",
                "Навык «{shown}» выбирает только сама модель."
            )),
            Some(skill) => Ok(skill.name),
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
