//! The console's own words. They are apart from the chats' catalogs, so that no other process carries them.

use std::sync::OnceLock;

use domain::Language;
use fluent_bundle::{FluentArgs, FluentResource, FluentValue, concurrent::FluentBundle};

/// Each language's code, its name in itself, and its catalog.
pub(crate) const CATALOGS: [(&str, &str, &str); 2] =
    [("en", "English", include_str!("../locales/en.ftl")), ("ru", "Русский", include_str!("../locales/ru.ftl"))];
static BUNDLES: [OnceLock<FluentBundle<FluentResource>>; CATALOGS.len()] = [const { OnceLock::new() }; CATALOGS.len()];

/// `say!(view, "id", name = value)`: a message in that view's language, as plain text.
macro_rules! say {
    ($view:expr, $id:literal $(, $name:ident = $value:expr)* $(,)?) => {
        $view.words.say($id, vec![$((stringify!($name), fluent_bundle::FluentValue::from($value))),*])
    };
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Words(usize);

impl Words {
    /// What was chosen in the console; else the config's language, unless that is the default; else the browser's.
    pub(crate) fn choose(chosen: Option<&str>, configured: Language, accepted: &str) -> Self {
        let configured = Some(configured.to_string()).filter(|_| configured != Language::default());
        let accepted = accepted.split(',').filter_map(|range| range.trim().split([';', '-']).next());
        let mut codes = chosen.into_iter().chain(configured.as_deref()).chain(accepted);
        let known = |code: &str| CATALOGS.iter().position(|(own, ..)| own.eq_ignore_ascii_case(code));
        Self(codes.find_map(known).unwrap_or_default())
    }

    pub(crate) fn code(self) -> &'static str {
        CATALOGS[self.0].0
    }

    pub(crate) fn language(self) -> Language {
        self.code().parse().unwrap_or_default()
    }

    pub(crate) fn say(self, id: &str, values: Vec<(&str, FluentValue<'_>)>) -> String {
        let bundle = BUNDLES[self.0].get_or_init(|| {
            let mut bundle = FluentBundle::new_concurrent(self.code().parse().into_iter().collect());
            bundle.set_use_isolating(false);
            let catalog = FluentResource::try_new(CATALOGS[self.0].2.into());
            bundle.add_resource_overriding(catalog.unwrap_or_else(|(rest, _)| rest));
            bundle
        });
        let Some(pattern) = bundle.get_message(id).and_then(|message| message.value()) else { return id.into() };
        bundle.format_pattern(pattern, Some(&FluentArgs::from_iter(values)), &mut Vec::new()).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use regex::Regex;

    use super::*;

    fn messages(catalog: &str) -> BTreeMap<String, BTreeSet<String>> {
        let message = Regex::new(r"(?m)^([a-z-]+) =(.*(?:\n[ }].*)*)").unwrap();
        let value = Regex::new(r"\$([a-z]+)").unwrap();
        let values = |text: &str| value.captures_iter(text).map(|found| found[1].to_owned()).collect();
        message.captures_iter(catalog).map(|found| (found[1].to_owned(), values(&found[2]))).collect()
    }

    #[test]
    fn each_catalog_has_exactly_the_messages_that_the_pages_use_with_the_same_values() {
        let sources = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src/pages")).into_iter();
        let source: String = sources.filter_map(|file| std::fs::read_to_string(file.unwrap().path()).ok()).collect();
        let call = Regex::new(r#"say!\(\s*\w+,\s*"([a-z-]+)""#).unwrap();
        let used: BTreeSet<_> = call.captures_iter(&source).map(|found| found[1].to_owned()).collect();
        let english = messages(CATALOGS[0].2);
        let known = english.keys().cloned().collect();
        assert_eq!(used.symmetric_difference(&known).collect::<Vec<_>>(), [""; 0]);
        for (code, _, catalog) in CATALOGS {
            assert!(FluentResource::try_new(catalog.into()).is_ok(), "{code}");
            assert_eq!(messages(catalog), english, "{code}");
        }
    }

    #[test]
    fn a_choice_comes_before_the_config_and_that_before_the_browser() {
        let code =
            |chosen, configured: &str, accepted| Words::choose(chosen, configured.parse().unwrap(), accepted).code();
        assert_eq!(code(Some("en"), "ru", "ru"), "en");
        assert_eq!(code(Some("xx"), "ru", "en-US,en;q=0.9"), "ru");
        assert_eq!(code(None, "en", "de, ru-RU;q=0.8, en;q=0.5"), "ru");
        assert_eq!(code(None, "en", ""), "en");
    }
}
