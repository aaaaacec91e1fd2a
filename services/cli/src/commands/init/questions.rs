//! What `init` asks for, where the flags leave it out.

use anyhow::Context;
use config::{KNOWN_PROVIDERS, file::values, variables::Variables};
use domain::{Language, Phrase, phrase};

use super::{
    Args, key_variable,
    messengers::{self, Messengers},
};
use crate::{
    output::{self, Usage},
    prompt::{
        self,
        Answer::{self, Optional, Required, Secret},
    },
};

struct Asker(Language);

impl Asker {
    /// Leaves what is known already. `advice` follows an answer that `read` refuses.
    fn fill<T>(
        &self,
        field: &mut Option<T>,
        kind: Answer,
        [question, advice]: [Phrase; 2],
        read: impl Fn(&str) -> Option<T>,
    ) -> anyhow::Result<()> {
        if field.is_none() {
            *field = prompt::ask(&question.in_language(self.0), kind, |typed| {
                read(typed).ok_or_else(|| advice.in_language(self.0))
            })?;
        }
        Ok(())
    }

    fn number(&self, field: &mut Option<u64>, kind: Answer, question: Phrase) -> anyhow::Result<()> {
        self.fill(field, kind, [question, phrase!("init-wrong-number")], |typed| typed.parse().ok())
    }

    fn key(&self, field: &mut Option<String>, question: Phrase) -> anyhow::Result<()> {
        self.fill(field, Secret, [question, "".into()], |typed| Some(typed.into()))
    }
}

/// Takes what the config would take for a key of this format.
fn formed(format: &'static str) -> impl Fn(&str) -> Option<String> {
    move |typed| values::check(format, typed).ok().map(|()| typed.into())
}

impl Args {
    pub(super) fn ask_language(&mut self) -> anyhow::Result<()> {
        let code = |typed: &str| match typed.to_lowercase().as_str() {
            "en" | "english" | "английский" => Ok("en".to_owned()),
            "ru" | "ру" | "russian" | "русский" => Ok("ru".to_owned()),
            _ => Err("Write en or ru. Напишите en или ru.".to_owned()),
        };
        if self.language.is_none() {
            self.language = prompt::ask("Language / Язык: en, ru [en]", Optional, code)?;
        }
        Ok(())
    }

    pub(super) fn ask(&mut self, variables: &Variables, language: Language) -> anyhow::Result<()> {
        let asker = Asker(language);
        self.ask_model(&asker, variables)?;
        self.messengers.ask_usual(&asker)?;
        asker.fill(
            &mut self.timezone,
            Optional,
            [phrase!("init-timezone"), phrase!("init-wrong-zone")],
            formed("time zone"),
        )?;
        let service =
            |typed: &str| formed("url")(typed).or(typed.eq_ignore_ascii_case("duckduckgo").then(|| typed.into()));
        asker.fill(&mut self.search, Optional, [phrase!("init-search"), phrase!("init-wrong-search")], service)?;
        self.tidy = self.tidy || prompt::confirm(&phrase!("init-tidy").in_language(language), false)?;
        self.console = self.console || prompt::confirm(&phrase!("init-console").in_language(language), false)?;
        self.messengers.ask_others(&asker)
    }

    fn ask_model(&mut self, asker: &Asker, variables: &Variables) -> anyhow::Result<()> {
        if self.model.is_none() {
            let known: Vec<_> = KNOWN_PROVIDERS.iter().map(|known| known.name).collect();
            output::remark(phrase!("init-about-models", known = known.join(", ")).in_language(asker.0));
        }
        asker.fill(&mut self.model, Required, [phrase!("init-model"), phrase!("init-wrong-model")], |typed| {
            let (provider, id) = typed.split_once('/').unwrap_or(("local", typed));
            (values::name(provider).is_ok() && !id.is_empty()).then(|| format!("{provider}/{id}"))
        })?;
        self.model.as_ref().context(Usage("no model was named; see `llmagent init --help`".into()))?;
        let (provider, _) = self.provider_and_model()?;
        if KNOWN_PROVIDERS.iter().all(|known| known.name != provider) {
            asker.fill(
                &mut self.base_url,
                Required,
                [phrase!("init-base-url"), phrase!("init-wrong-url")],
                formed("url"),
            )?;
        }
        if provider != "ollama" && variables.get(&key_variable(&provider)).is_none() {
            asker.key(&mut self.api_key, phrase!("init-api-key"))?;
        }
        Ok(())
    }
}

impl Messengers {
    fn ask_others(&mut self, asker: &Asker) -> anyhow::Result<()> {
        let mut named = None;
        asker.fill(&mut named, Optional, [phrase!("init-others"), phrase!("init-wrong-others")], |typed| {
            let names: Vec<_> =
                typed.split([',', ' ']).filter(|name| !name.is_empty()).map(str::to_lowercase).collect();
            names.iter().all(|name| ["discord", "slack", "whatsapp"].contains(&name.as_str())).then_some(names)
        })?;
        let wants = |name: &str| named.iter().flatten().any(|named| named == name);
        if wants("discord") {
            asker.key(&mut self.discord_token, phrase!("init-discord-token"))?;
        }
        if self.discord_token.is_some() {
            asker.number(&mut self.discord_user, Optional, phrase!("init-discord-user"))?;
        }
        if wants("slack") {
            asker.key(&mut self.slack_token, phrase!("init-slack-token"))?;
        }
        if self.slack_token.is_some() {
            asker.key(&mut self.slack_app_token, phrase!("init-slack-app-token"))?;
            let words = [phrase!("init-slack-user"), phrase!("init-wrong-member")];
            asker.fill(&mut self.slack_user, Optional, words, |typed| messengers::member(typed).ok())?;
        }
        if wants("whatsapp") {
            let words = [phrase!("init-whatsapp-user"), phrase!("init-wrong-phone")];
            asker.fill(&mut self.whatsapp_user, Optional, words, |typed| messengers::number(typed).ok())?;
        }
        Ok(())
    }

    fn ask_usual(&mut self, asker: &Asker) -> anyhow::Result<()> {
        let token =
            |typed: &str| typed.split_once(':').and_then(|(bot, _)| bot.parse::<u64>().ok()).map(|_| typed.into());
        asker.fill(
            &mut self.telegram_token,
            Secret,
            [phrase!("init-telegram-token"), phrase!("init-wrong-token")],
            token,
        )?;
        if self.telegram_token.is_some() {
            asker.number(&mut self.telegram_user, Optional, phrase!("init-telegram-user"))?;
            let words = [phrase!("init-telegram-proxy"), phrase!("init-wrong-proxy")];
            asker.fill(&mut self.telegram_proxy, Optional, words, formed("proxy"))?;
        }
        asker.key(&mut self.vk_token, phrase!("init-vk-token"))?;
        if self.vk_token.is_some() {
            asker.number(&mut self.vk_group, Required, phrase!("init-vk-group"))?;
            asker.number(&mut self.vk_user, Optional, phrase!("init-vk-user"))?;
        }
        Ok(())
    }
}
