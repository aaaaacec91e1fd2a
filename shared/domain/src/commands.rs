//! The chat commands, as `/help` and the messengers' menus list them.

use crate::settings::Language;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Command {
    /// Without the slash.
    pub name: &'static str,
    /// Its arguments; empty if it takes none.
    pub hint: &'static str,
    pub owners_only: bool,
    pub en: &'static str,
    pub ru: &'static str,
}

pub const COMMANDS: &[Command] = &[
    anyone("help", "", "List the commands", "Список команд"),
    anyone("status", "", "Show the agent, model and session", "Агент, модель и сессия"),
    anyone("new", "", "Start a new session", "Начать новую сессию"),
    anyone("session", "[list|use NAME|compact]", "Show or switch sessions", "Показать или сменить сессию"),
    anyone("compact", "", "Summarise the history so far", "Сжать историю разговора"),
    anyone("stop", "", "Stop the current work", "Остановить текущую работу"),
    anyone("delegate", "[AGENT] TASK", "Hand a task to an agent", "Поручить задачу агенту"),
    anyone("usage", "", "Show tokens, cost and quotas", "Токены, расходы и лимиты"),
    anyone("why", "", "Explain the last answer", "Объяснить последний ответ"),
    anyone("can", "", "Show what the agent may do", "Что агенту разрешено"),
    anyone("skills", "", "List the skills", "Список навыков"),
    anyone("skill", "NAME", "Use a skill", "Применить навык"),
    anyone("missed", "", "Send here what went to my other addresses", "Прислать сюда то, что ушло на другие адреса"),
    owner("model", "[NAME]", "Show or switch the model", "Показать или сменить модель"),
    owner("agent", "[ID]", "Show or switch the agent", "Показать или сменить агента"),
    owner("space", "[NAME]", "Show or switch the memory space", "Показать или сменить пространство памяти"),
    owner("approve", "[ID]", "Allow the action that waits", "Разрешить ожидающее действие"),
    owner("deny", "[ID]", "Refuse the action that waits", "Отклонить ожидающее действие"),
];

impl Command {
    pub fn description(&self, language: Language) -> &'static str {
        match language {
            Language::En => self.en,
            Language::Ru => self.ru,
        }
    }
}

const fn anyone(name: &'static str, hint: &'static str, en: &'static str, ru: &'static str) -> Command {
    Command { name, hint, owners_only: false, en, ru }
}

const fn owner(name: &'static str, hint: &'static str, en: &'static str, ru: &'static str) -> Command {
    Command { name, hint, owners_only: true, en, ru }
}
