//! Why it answered so.

use std::collections::HashMap;

use domain::{
    Settings,
    chat::{Call, Message},
    settings::Language,
    text::shorten,
};
use futures::{FutureExt, future::BoxFuture};
use serde_json::{Value, json};

use super::Sheet;
use crate::{
    Engine,
    ports::JournalError,
    records::{About, Entry, ModelCall, Purpose, Turn},
    words::{self, count, dollars, millis, say},
};

const MAX_ENTRIES: u64 = 2000;

/// All that the journal has on one turn.
struct Story {
    turn: Turn,
    entries: Vec<Entry>,
    calls: Vec<(ModelCall, Option<String>)>,
    delegates: Vec<Story>,
    read_at: domain::Time,
}

struct ToolUse<'a> {
    call: &'a Call,
    at: domain::Time,
    result: &'a str,
    failed: bool,
    millis: u64,
}

impl Engine {
    pub(crate) async fn why_report(
        &self,
        settings: &Settings,
        turn: Turn,
        language: Language,
        requests: bool,
    ) -> Result<(Sheet, Value), JournalError> {
        let story = self.story(turn, requests).await?;
        Ok((story.sheet(settings, language), story.json(settings)))
    }

    fn story(&self, turn: Turn, requests: bool) -> BoxFuture<'_, Result<Story, JournalError>> {
        async move {
            let journal = &self.ports.journal;
            let mut entries = journal.entries(&turn.session, turn.first_seq, MAX_ENTRIES).await?;
            entries.retain(|entry| entry.turn == turn.id);
            let (calls, mut delegates) = (journal.model_calls(&turn.id, requests).await?, Vec::new());
            for id in &turn.delegates {
                if let Some(nested) = journal.turn(id).await? {
                    delegates.push(self.story(nested, requests).await?);
                }
            }
            Ok(Story { turn, entries, calls, delegates, read_at: self.now() })
        }
        .boxed()
    }
}

impl Story {
    fn messages(&self) -> impl DoubleEndedIterator<Item = (&Message, &About)> {
        self.entries.iter().filter_map(Entry::message)
    }

    fn asked(&self) -> impl Iterator<Item = &str> {
        self.messages()
            .filter(|(m, _)| matches!(m, Message::User { .. }) && !m.text().is_empty())
            .map(|(m, _)| m.text())
    }

    fn answer(&self) -> Option<&str> {
        let (last, _) = self.messages().next_back()?;
        (matches!(last, Message::Assistant(_)) && last.calls().is_empty()).then(|| last.text())
    }

    fn tool_uses(&self) -> Vec<ToolUse<'_>> {
        let calls: HashMap<_, _> = self.messages().flat_map(|(m, _)| m.calls()).map(|call| (&call.id, call)).collect();
        let uses = self.entries.iter().filter_map(|entry| match entry.message()? {
            (Message::Tool { call_id, text, failed, .. }, about) => Some(ToolUse {
                call: calls.get(call_id)?,
                at: entry.at,
                result: text,
                failed: *failed,
                millis: about.millis.unwrap_or(0),
            }),
            _ => None,
        });
        uses.collect()
    }

    /// Those named by `/skill`, and those whose file the model read.
    fn skills(&self) -> Vec<String> {
        let read =
            self.tool_uses().into_iter().filter(|used| used.call.name == "read" && !used.failed).filter_map(|used| {
                let arguments: Value = serde_json::from_str(&used.call.arguments).ok()?;
                let (folder, file) = arguments["path"].as_str()?.rsplit_once('/')?;
                file.eq_ignore_ascii_case("SKILL.md").then(|| folder.rsplit('/').next().unwrap_or(folder).to_owned())
            });
        self.messages().filter_map(|(_, about)| about.skill.clone()).chain(read).collect()
    }

    fn all_calls(&self) -> Vec<&ModelCall> {
        self.calls.iter().map(|(call, _)| call).chain(self.delegates.iter().flat_map(Self::all_calls)).collect()
    }

    /// Input, cached and output tokens, and dollars, with the delegates'.
    fn totals(&self) -> (u64, u64, u64, f64) {
        let add = |(input, cached, output, cost), call: &ModelCall| {
            (input + call.usage.input, cached + call.usage.cache_read, output + call.usage.output, cost + call.cost)
        };
        self.all_calls().into_iter().fold((0, 0, 0, 0.0), add)
    }

    fn millis(&self) -> u64 {
        let end = self.turn.ended.as_ref().map_or(self.read_at, |ending| ending.at);
        (end - self.turn.started).num_milliseconds().max(0) as u64
    }

    fn outcome(&self) -> &str {
        self.turn.ended.as_ref().map_or("running", |ending| &ending.outcome)
    }

    fn steps(&self, language: Language) -> Vec<String> {
        let mut steps: Vec<_> =
            self.calls.iter().map(|(call, _)| (call.at, vec![model_line(call, language)])).collect();
        for used in self.tool_uses() {
            let mark = if used.failed { "✗" } else { "→" };
            let (name, arguments, result) =
                (&used.call.name, shorten(&used.call.arguments, 100), shorten(used.result, 100));
            steps.push((used.at, vec![format!("{name} {arguments} {mark} {result} · {}", millis(used.millis))]));
        }
        for nested in &self.delegates {
            let lines =
                nested.steps(language).into_iter().map(|line| format!("  ↳ {}: {line}", nested.turn.actor.agent));
            steps.push((nested.turn.started, lines.collect()));
        }
        steps.sort_by_key(|(at, _)| *at);
        steps.into_iter().flat_map(|(_, lines)| lines).collect()
    }

    fn sheet(&self, settings: &Settings, language: Language) -> Sheet {
        let (turn, actor) = (&self.turn, &self.turn.actor);
        let (id, at, outcome, took) =
            (&turn.id, words::local(settings, turn.started), self.outcome().replace('_', " "), millis(self.millis()));
        let mut sheet = Sheet::titled(match outcome.as_str() {
            "answered" => say!(language, "Turn {id}, {at}: answered in {took}", "Ход {id}, {at}: ответ за {took}"),
            _ => say!(language, "Turn {id}, {at}: {outcome} after {took}", "Ход {id}, {at}: {outcome}, прошло {took}"),
        });
        sheet.rows(say!(language, "Asked", "Вопрос"), self.asked().map(|text| shorten(text, 160)));
        let role = if actor.is_owner(settings) {
            say!(language, "owner", "владелец")
        } else {
            say!(language, "guest", "гость")
        };
        let place = match &turn.purpose {
            Purpose::Wake { source, .. } => source.clone(),
            _ if actor.chat.is_terminal() => say!(language, "the terminal", "терминал"),
            _ => actor.chat.to_string(),
        };
        sheet.row(say!(language, "Who", "Кто"), format!("{} ({role}), {place}", actor.person));
        let line = actor.route.line.map(|line| format!(", config.yaml:{line}")).unwrap_or_default();
        let chosen = (actor.agent != actor.route.agent)
            .then(|| say!(language, "{} was chosen over that", "вместо него выбран {}", actor.agent));
        sheet.rows(
            say!(language, "Route", "Маршрут"),
            [format!("{} ← {}{line}", actor.route.agent, actor.route.rule)].into_iter().chain(chosen),
        );
        sheet.row(
            say!(language, "Session", "Сессия"),
            say!(language, "{}, in the space {}", "{}, пространство {}", turn.session.name, actor.space),
        );
        let parts = turn
            .prompt
            .iter()
            .map(|part| format!("{} {}", part.name, count(part.tokens)))
            .collect::<Vec<_>>()
            .join(" · ");
        sheet.rows(
            say!(language, "Prompt", "Промпт"),
            (!parts.is_empty()).then(|| say!(language, "{parts} (tokens, estimated)", "{parts} (токены, оценка)")),
        );
        let notes = self
            .messages()
            .flat_map(|(_, about)| &about.notes)
            .map(|note| format!("{} [{}]", shorten(&note.text, 160), note.source));
        let unheard = self.messages().flat_map(|(_, about)| &about.unheard);
        let unheard = unheard.map(|name| say!(language, "{name} did not answer in time", "{name} не ответил вовремя"));
        sheet.rows(say!(language, "Notes", "Заметки"), notes.chain(unheard));
        sheet.rows(say!(language, "Skills", "Навыки"), self.skills());
        sheet.rows(say!(language, "Steps", "Шаги"), self.steps(language));
        sheet.rows(say!(language, "Answer", "Ответ"), self.answer().map(|text| shorten(text, 160)));
        let failure = turn.ended.iter().filter(|ending| ending.outcome != "answered");
        sheet.rows(say!(language, "Failure", "Сбой"), failure.map(|ending| shorten(&ending.text, 400)));
        let (input, cached, output, cost) = self.totals();
        let (input, cached, output, cost) = (count(input), count(cached), count(output), dollars(cost));
        let total = say!(
            language,
            "{input} tokens in ({cached} cached), {output} out, {cost}",
            "{input} токенов на вход ({cached} из кэша), {output} на выход, {cost}"
        );
        sheet.row(say!(language, "Total", "Итого"), total);
        sheet
    }

    fn json(&self, settings: &Settings) -> Value {
        let (turn, actor, (input, cached, output, cost)) = (&self.turn, &self.turn.actor, self.totals());
        let request = |body: &Option<String>| body.as_ref().and_then(|body| serde_json::from_str::<Value>(body).ok());
        let model_call = |(call, body): &(ModelCall, Option<String>)| {
            let mut json = json!(call);
            json["request"] = json!(request(body));
            json
        };
        let tool_call = |used: ToolUse<'_>| {
            let arguments = serde_json::from_str(&used.call.arguments).unwrap_or_else(|_| json!(used.call.arguments));
            json!({"name": used.call.name, "arguments": arguments, "result": used.result, "failed": used.failed, "millis": used.millis})
        };
        json!({
            "turn": turn.id,
            "started": turn.started,
            "millis": self.millis(),
            "outcome": self.outcome(),
            "person": actor.person,
            "owner": actor.is_owner(settings),
            "chat": actor.chat,
            "agent": actor.agent,
            "space": actor.space,
            "session": turn.session.name,
            "route": actor.route,
            "asked": self.asked().collect::<Vec<_>>(),
            "answer": self.answer(),
            "failure": turn.ended.as_ref().filter(|ending| ending.outcome != "answered").map(|ending| &ending.text),
            "prompt": turn.prompt,
            "notes": self.messages().flat_map(|(_, about)| &about.notes).collect::<Vec<_>>(),
            "unheard": self.messages().flat_map(|(_, about)| &about.unheard).collect::<Vec<_>>(),
            "skills": self.skills(),
            "modelCalls": self.calls.iter().map(model_call).collect::<Vec<_>>(),
            "toolCalls": self.tool_uses().into_iter().map(tool_call).collect::<Vec<_>>(),
            "delegates": self.delegates.iter().map(|nested| nested.json(settings)).collect::<Vec<_>>(),
            "tokens": {"input": input, "cached": cached, "output": output},
            "cost": cost,
            "request": self.calls.iter().rfind(|(call, _)| call.purpose == "answer").and_then(|(_, body)| request(body)),
        })
    }
}

fn model_line(call: &ModelCall, language: Language) -> String {
    let purpose = if call.purpose == "answer" { String::new() } else { format!(" ({})", call.purpose) };
    let (name, took) = (format!("{}/{}{purpose}", call.provider, call.model), millis(call.millis));
    if let Some(fault) = call.fault {
        return format!("{name} ✗ {fault:?} · {took}");
    }
    let (about, fill) = (if call.estimated { "≈" } else { "" }, call.usage.input * 100 / call.context_window.max(1));
    let (input, output, cost) = (count(call.usage.input), count(call.usage.output), dollars(call.cost));
    say!(
        language,
        "{name} · {about}{input} in, {output} out · {fill}% of the window · {cost} · {took}",
        "{name} · вход {about}{input}, выход {output} · {fill}% окна · {cost} · {took}"
    )
}
