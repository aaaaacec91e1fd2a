//! Why it answered so.

use std::collections::HashMap;

use domain::{
    Language, Phrase, Settings,
    admin::replies::{ModelCallMade, Tokens, ToolCallMade, Why},
    chat::{Fault, Message},
    guard::Decision,
    phrase,
    session::{Entry, ModelCall, Route},
    text::shorten,
};
use futures::{FutureExt, future::BoxFuture};
use serde_json::Value;

use super::Reports;
use crate::{
    format::{count, dollars, duration, local},
    ports::JournalError,
    records::{Ending, OutboxItem, Purpose, Turn},
    sheet::Sheet,
    tools::READ,
};

const MAX_ENTRIES: u64 = 2000;

impl Reports {
    /// With `requests`, it has their exact bodies.
    pub(crate) fn why(&self, turn: Turn, requests: bool) -> BoxFuture<'_, Result<Why, JournalError>> {
        async move {
            let mut entries = self.journal.entries(&turn.session, turn.first_seq, MAX_ENTRIES).await?;
            entries.retain(|entry| entry.turn == turn.id);
            let made = |(call, body): (ModelCall, Option<String>)| ModelCallMade {
                call,
                request: body.and_then(|body| serde_json::from_str(&body).ok()),
            };
            let model_calls = self.journal.model_calls(&turn.id, requests).await?.into_iter().map(made).collect();
            let mut delegates = Vec::new();
            for id in &turn.delegates {
                if let Some(nested) = self.journal.turn(id).await? {
                    delegates.push(self.why(nested, requests).await?);
                }
            }
            let undelivered = self.journal.undelivered_of(&turn.id).await?;
            let language = turn.actor.language(&self.env.settings());
            let mut why = self.assemble(turn, &entries, model_calls, delegates);
            note_undelivered(&mut why, undelivered, language);
            Ok(why)
        }
        .boxed()
    }

    fn assemble(&self, turn: Turn, entries: &[Entry], model_calls: Vec<ModelCallMade>, delegates: Vec<Why>) -> Why {
        let messages = || entries.iter().filter_map(Entry::message).map(|(message, _)| message);
        let abouts = || entries.iter().filter_map(Entry::message).map(|(_, about)| about);
        let asked = messages().filter(|it| matches!(it, Message::User { .. }) && !it.text().is_empty());
        let answer = messages().next_back().filter(|it| matches!(it, Message::Assistant(_)) && it.calls().is_empty());
        let tool_calls = tool_calls(entries);
        let (tokens, cost) = totals(&model_calls, &delegates);
        let ended_at = turn.ended.as_ref().map_or_else(|| self.env.now(), |ending| ending.at);
        Why {
            turn: turn.id,
            started: turn.started,
            millis: (ended_at - turn.started).num_milliseconds().max(0) as u64,
            outcome: turn.ended.as_ref().map_or("running", |ending| &ending.outcome).into(),
            owner: turn.actor.is_owner(&self.env.settings()),
            person: turn.actor.person,
            chat: turn.actor.chat,
            woken_by: if let Purpose::Wake { source, .. } = turn.purpose { Some(source) } else { None },
            agent: turn.actor.agent,
            space: turn.actor.space,
            session: turn.session.name,
            route: turn.actor.route,
            asked: asked.map(|message| message.text().into()).collect(),
            answer: answer.map(|message| message.text().into()),
            failure: turn.ended.filter(|ending| !ending.is_answer()).map(|ending| ending.text),
            prompt: turn.prompt,
            notes: abouts().flat_map(|about| about.notes.clone()).collect(),
            unheard: abouts().flat_map(|about| about.unheard.clone()).collect(),
            skills: abouts()
                .filter_map(|about| about.skill.clone())
                .chain(tool_calls.iter().filter_map(skill_read))
                .collect(),
            request: model_calls
                .iter()
                .rfind(|made| made.call.purpose == ModelCall::ANSWER)
                .and_then(|it| it.request.clone()),
            model_calls,
            tool_calls,
            delegates,
            tokens,
            cost,
        }
    }
}

fn note_undelivered(why: &mut Why, undelivered: Vec<(OutboxItem, String)>, language: Language) {
    if why.outcome == Ending::ANSWERED && undelivered.iter().flat_map(|(item, _)| &item.cause).any(|it| it.is_result) {
        why.outcome = "undelivered".into();
    }
    let line = |(item, reason): (OutboxItem, String)| {
        let why = phrase!("not-delivered", to = item.delivery.to, why = reason);
        phrase!("why-undelivered", why = why).in_language(language)
    };
    let failures: Vec<_> = why.failure.take().into_iter().chain(undelivered.into_iter().map(line)).collect();
    why.failure = (!failures.is_empty()).then(|| failures.join("; "));
}

fn tool_calls(entries: &[Entry]) -> Vec<ToolCallMade> {
    let calls = entries.iter().filter_map(Entry::message).flat_map(|(message, _)| message.calls());
    let calls: HashMap<_, _> = calls.map(|call| (&call.id, call)).collect();
    let made = |entry: &Entry| {
        let (Message::Tool { call_id, text, failed, .. }, about) = entry.message()? else { return None };
        let call = calls.get(call_id)?;
        Some(ToolCallMade {
            name: call.name.clone(),
            arguments: serde_json::from_str(&call.arguments).unwrap_or_else(|_| Value::from(call.arguments.as_str())),
            result: text.clone(),
            failed: *failed,
            millis: about.millis.unwrap_or(0),
            at: entry.at,
            guard: about.guard.clone(),
            origin: about.origin.clone().unwrap_or_default(),
        })
    };
    entries.iter().filter_map(made).collect()
}

fn skill_read(call: &ToolCallMade) -> Option<String> {
    let (folder, file) =
        call.arguments["path"].as_str().filter(|_| call.name == READ && !call.failed)?.rsplit_once('/')?;
    file.eq_ignore_ascii_case("SKILL.md").then(|| folder.rsplit('/').next().unwrap_or(folder).to_owned())
}

fn totals(calls: &[ModelCallMade], delegates: &[Why]) -> (Tokens, f64) {
    let own = calls.iter().map(|ModelCallMade { call, .. }| {
        (Tokens { input: call.usage.input, cached: call.usage.cache_read, output: call.usage.output }, call.cost)
    });
    let mut sum = Tokens::default();
    let mut dollars = 0.0;
    for (tokens, cost) in own.chain(delegates.iter().map(|nested| (nested.tokens, nested.cost))) {
        sum.input += tokens.input;
        sum.cached += tokens.cached;
        sum.output += tokens.output;
        dollars += cost;
    }
    (sum, dollars)
}

pub(crate) fn why_sheet(settings: &Settings, why: &Why) -> Sheet {
    let at = local(settings, why.started);
    let mut sheet = Sheet::titled(match why.outcome.as_str() {
        Ending::ANSWERED => phrase!("why-answered", id = why.turn, at = at, took = duration(why.millis)),
        outcome => phrase!("why-unanswered", id = why.turn, at = at, outcome = outcome, took = duration(why.millis)),
    });
    sheet.rows(phrase!("why-asked"), why.asked.iter().map(|text| shorten(text, 160)));
    sheet.row(phrase!("why-who"), who(why));
    let chosen = (why.agent != why.route.agent).then(|| phrase!("why-chosen", agent = why.agent));
    sheet.rows(phrase!("why-route"), [route(&why.route)].into_iter().chain(chosen));
    sheet.row(phrase!("label-session"), phrase!("in-space", name = why.session, space = why.space));
    let parts: Vec<_> = why.prompt.iter().map(|part| format!("{} {}", part.name, count(part.tokens))).collect();
    sheet.rows(
        phrase!("why-prompt"),
        (!parts.is_empty()).then(|| phrase!("why-prompt-parts", parts = parts.join(" · "))),
    );
    let notes = why.notes.iter().map(|note| format!("{} [{}]", shorten(&note.text, 160), note.source).into());
    sheet.rows(phrase!("why-notes"), notes.chain(why.unheard.iter().map(|name| phrase!("why-unheard", name = name))));
    sheet.rows(phrase!("why-skills"), why.skills.clone());
    sheet.rows(phrase!("why-steps"), steps(why));
    sheet.rows(phrase!("why-answer"), why.answer.iter().map(|text| shorten(text, 160)));
    sheet.rows(phrase!("why-failure"), why.failure.iter().map(|text| shorten(text, 400)));
    let Tokens { input, cached, output } = why.tokens;
    sheet.row(
        phrase!("why-total"),
        phrase!(
            "why-tokens",
            input = count(input),
            cached = count(cached),
            output = count(output),
            cost = dollars(why.cost)
        ),
    );
    sheet
}

fn who(why: &Why) -> Phrase {
    let role = if why.owner { phrase!("why-owner") } else { phrase!("why-guest") };
    let place = match &why.woken_by {
        Some(source) => source.as_str().into(),
        None if why.chat.is_console() => phrase!("why-console"),
        None if why.chat.is_web() => phrase!("why-api"),
        None if why.chat.is_terminal() => phrase!("why-terminal"),
        None => why.chat.to_string().into(),
    };
    Phrase::from(format!("{} (", why.person)) + role + "), " + place
}

fn route(Route { agent, rule, line }: &Route) -> Phrase {
    let rule = if rule == Route::DEFAULT_RULE { phrase!("why-default-agent") } else { rule.as_str().into() };
    Phrase::from(format!("{agent} ← ")) + rule + line.map(|line| format!(", config.yaml:{line}")).unwrap_or_default()
}

fn steps(why: &Why) -> Vec<Phrase> {
    let mut steps: Vec<_> = why.model_calls.iter().map(|made| (made.call.at, vec![model_line(&made.call)])).collect();
    for ToolCallMade { name, arguments, result, failed, millis, at, guard, origin } in &why.tool_calls {
        let mark = if *failed { "✗" } else { "→" };
        let line = format!("{name} {} {mark} {} · ", shorten(&arguments.to_string(), 100), shorten(result, 100));
        let decided = guard.iter().map(|Decision { about, reason }| {
            let reason = serde_json::json!(reason).as_str().unwrap_or_default().to_owned();
            phrase!("guard-reason", about = shorten(about, 100), reason = reason)
        });
        let brought = (!origin.is_empty()).then(|| phrase!("guard-brought", origin = origin.words()));
        let notes = decided.chain(brought).map(|note| Phrase::from("  ") + note);
        steps.push((*at, [Phrase::from(line) + duration(*millis)].into_iter().chain(notes).collect()));
    }
    for nested in &why.delegates {
        let lines = self::steps(nested).into_iter().map(|line| Phrase::from(format!("  ↳ {}: ", nested.agent)) + line);
        steps.push((nested.started, lines.collect()));
    }
    steps.sort_by_key(|(at, _)| *at);
    steps.into_iter().flat_map(|(_, lines)| lines).collect()
}

fn model_line(call: &ModelCall) -> Phrase {
    let mut name = Phrase::from(format!("{}/{}", call.provider, call.model));
    if call.purpose != ModelCall::ANSWER {
        name = name + " (" + phrase!("why-purpose", purpose = call.purpose) + ")";
    }
    if let Some(fault) = call.fault {
        return name + " ✗ " + phrase!("why-fault", fault = fault_name(fault)) + " · " + duration(call.millis);
    }
    let input = format!("{}{}", if call.estimated { "≈" } else { "" }, count(call.usage.input));
    let percent = call.usage.input * 100 / call.context_window.max(1);
    let tokens = phrase!("why-model-call", input = input, output = count(call.usage.output), percent = percent);
    Phrase::join([name, tokens, dollars(call.cost).into(), duration(call.millis)], " · ")
}

/// As the catalogs select on it.
fn fault_name(fault: Fault) -> &'static str {
    match fault {
        Fault::Auth => "auth",
        Fault::Billing => "billing",
        Fault::RateLimited => "rate-limited",
        Fault::Overflow => "overflow",
        Fault::TooLarge => "too-large",
        Fault::Unavailable => "unavailable",
        Fault::TimedOut => "timed-out",
        Fault::Rejected => "rejected",
    }
}
