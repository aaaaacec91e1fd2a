//! The ways in which a turn ends with no answer, and what the person is told.

use domain::{
    Settings,
    chat::{Fault, ModelError},
    text::shorten,
};

use crate::{
    budget::Standing,
    words::{count, escape, say},
};

#[derive(Debug)]
pub(crate) enum Failure {
    Stopped,
    Model {
        model: String,
        error: Box<ModelError>,
    },
    UnknownModel(String),
    EmptyReply,
    Quota(Standing),
    /// The instructions and tools alone leave no room for a conversation.
    PromptTooLarge {
        model: String,
        tokens: u64,
        window: u64,
    },
    OutOfSteps {
        limit: u32,
    },
    Looping {
        tool: String,
    },
    /// Already worded for the person.
    Declined(String),
    AgentGone,
    Crashed,
    Internal,
}

impl Failure {
    /// Safe for logs and metrics.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Stopped => "stopped",
            Self::Model { .. } => "model_failed",
            Self::UnknownModel(_) => "unknown_model",
            Self::EmptyReply => "empty_reply",
            Self::Quota(_) => "quota_spent",
            Self::PromptTooLarge { .. } => "prompt_too_large",
            Self::OutOfSteps { .. } => "out_of_steps",
            Self::Looping { .. } => "looping",
            Self::Declined(_) => "declined",
            Self::AgentGone => "agent_gone",
            Self::Crashed => "crashed",
            Self::Internal => "internal_error",
        }
    }

    /// With `details`, it quotes the provider, which only an owner should read.
    pub(crate) fn explain(&self, settings: &Settings, details: bool) -> String {
        let language = settings.language;
        match self {
            Self::Stopped => say!(language, "Stopped.", "Остановлено."),
            Self::Model { model, error } => {
                let mut text = explain_fault(settings, &escape(model), error.fault);
                if details && !error.detail.is_empty() {
                    let status = error.status.map(|status| format!("HTTP {status}: ")).unwrap_or_default();
                    text += &format!("\n({status}{})", escape(&shorten(&error.detail, 300)));
                }
                text
            }
            Self::UnknownModel(model) => say!(
                language,
                "The model {model} is not in the config any more. Choose another with /model.",
                "Модели {model} больше нет в конфигурации. Выберите другую: /model."
            ),
            Self::EmptyReply => say!(
                language,
                "The model gave an empty answer. Please ask again.",
                "Модель вернула пустой ответ. Спросите, пожалуйста, ещё раз."
            ),
            Self::Quota(standing) => {
                let (account, key, day, zone) =
                    (&standing.account, standing.limit.key(), standing.resets_on, settings.timezone);
                say!(
                    language,
                    "Sorry, I cannot answer now: the quota is spent ({key} of `{account}`). It resets on {day} at 00:00, {zone}.",
                    "Извините, сейчас ответить не могу: квота исчерпана ({key} у `{account}`). Она обновится {day} в 00:00, {zone}."
                )
            }
            Self::PromptTooLarge { model, tokens, window } => {
                let (tokens, window) = (count(*tokens), count(*window));
                say!(
                    language,
                    "My instructions and tools take about {tokens} tokens, which leaves no room in the {window}-token window of \
                     {model}. Raise its `contextWindow`, shorten the workspace's files, or narrow `tools.allow`.",
                    "Мои инструкции и инструменты занимают около {tokens} токенов, и в окне модели {model} ({window}) не остаётся \
                     места. Увеличьте `contextWindow`, сократите файлы рабочей папки или сузьте `tools.allow`."
                )
            }
            Self::OutOfSteps { limit } => say!(
                language,
                "I stopped at my limit of {limit} steps (`maxSteps`) without finishing. Tell me to go on, and I will.",
                "Я остановился на пределе в {limit} шагов (`maxSteps`), не закончив. Скажите «продолжай», и я продолжу."
            ),
            Self::Looping { tool } => say!(
                language,
                "I stopped, because the same call of `{tool}` kept failing. /why shows what went wrong.",
                "Я остановился: один и тот же вызов `{tool}` раз за разом не удаётся. Подробности покажет /why."
            ),
            Self::Declined(text) => text.clone(),
            Self::AgentGone => say!(
                language,
                "The agent that was answering has been removed from the config. Please write again.",
                "Агент, который отвечал, удалён из конфигурации. Напишите, пожалуйста, ещё раз."
            ),
            Self::Crashed => say!(
                language,
                "I crashed three times while working on this message, so I have given it up. Please try another way.",
                "Я трижды аварийно завершился, работая над этим сообщением, и оставил его. Попробуйте иначе."
            ),
            Self::Internal => say!(
                language,
                "Something broke inside me while I worked on this. The log has the details; please try again.",
                "Во время работы у меня что-то сломалось. Подробности в журнале; попробуйте ещё раз."
            ),
        }
    }
}

fn explain_fault(settings: &Settings, model: &str, fault: Fault) -> String {
    let language = settings.language;
    match fault {
        Fault::Auth => say!(
            language,
            "The model {model} failed: its key is missing or refused. Check the provider's `apiKey`.",
            "Модель {model} недоступна: ключ не задан или отклонён. Проверьте `apiKey` провайдера."
        ),
        Fault::Billing => say!(
            language,
            "The model {model} failed: the account has no credit. Top it up, or choose another with /model.",
            "Модель {model} недоступна: на счёте нет средств. Пополните его или выберите другую: /model."
        ),
        Fault::RateLimited => say!(
            language,
            "The model {model} failed: its rate limit is reached. Please try again in a minute.",
            "Модель {model} недоступна: превышен лимит запросов. Повторите через минуту."
        ),
        Fault::Overflow => say!(
            language,
            "The model {model} failed: this does not fit its context window. Send less, start anew with /new, or correct \
             its `contextWindow`.",
            "Это не помещается в контекст модели {model}. Сократите сообщение, начните заново (/new) или исправьте \
             `contextWindow`."
        ),
        Fault::Unavailable => say!(
            language,
            "The model {model} failed: its server is unavailable. Please try again later.",
            "Модель {model} недоступна: её сервер не отвечает. Повторите позже."
        ),
        Fault::TimedOut => say!(
            language,
            "The model {model} failed: it did not answer in time. Please try again.",
            "Модель {model} не ответила вовремя. Повторите, пожалуйста."
        ),
        Fault::Rejected => say!(
            language,
            "The model {model} failed: its server rejected the request. /new or /model may help.",
            "Модель {model} отклонила запрос. Может помочь /new или /model."
        ),
    }
}
