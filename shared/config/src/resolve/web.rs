//! The console and its hooks.

use bus::{names::WEB, slices};
use domain::{Address, Secret, settings::ToolService};

use super::Resolver;
use crate::{
    MIN_WEB_TOKEN_CHARS,
    file::{self, values::Key},
};

const LISTEN: &str = "127.0.0.1:8787";
const PROMPT: &str = "Tell me briefly what matters in this.";

impl Resolver<'_> {
    /// After the other services, which its slice names.
    pub(super) fn web(&mut self) {
        let Some(given) = &self.file.web else { return };
        let token = self.token("web", &given.token);
        let hooks = given.hooks.iter().map(|(name, hook)| (name.clone(), self.hook(name, hook, &token))).collect();
        let url = given.url.as_ref().map(|url| url.0.clone());
        if url.as_ref().and_then(|url| url::Url::parse(url).ok()).is_some_and(|url| url.path() != "/") {
            self.wrong("web.url", "the console needs a host or a port of its own; leave out the path");
        }
        let settings = &self.settings;
        let mut agents: Vec<_> = settings.agents.iter().collect();
        agents.sort_by_key(|agent| !agent.default);
        let mut spaces: Vec<_> = settings.space_names().into_iter().cloned().collect();
        spaces.sort_by_key(|space| agents.first().is_none_or(|agent| agent.space != *space));
        let slice = slices::Web {
            listen: given.listen.as_ref().map_or(LISTEN, |listen| &listen.0).into(),
            language: settings.language_of(&settings.person(&Address::console())),
            timezone: settings.timezone.name().into(),
            agents: agents.iter().map(|agent| agent.id.clone()).collect(),
            contacts: settings.contacts.iter().map(|contact| contact.name.clone()).collect(),
            services: self.services.iter().map(|service| service.name.clone()).collect(),
            spaces,
            url,
            token,
            hooks,
        };
        let wake_tools = slice.hooks.values().flat_map(|hook| hook.tools.clone()).collect();
        self.settings.hooks = Some(ToolService { wake_tools, ..ToolService::default() });
        self.service(WEB, &slice);
    }

    fn hook(&mut self, name: &str, given: &file::Hook, own_token: &Secret) -> slices::Hook {
        let part = format!("web.hooks.{name}");
        let token = self.token(&part, &given.token);
        if token == *own_token && given.token.is_some() {
            self.wrong(
                &format!("{part}.token"),
                "this would give the hook's caller the whole console; use another token",
            );
        }
        let agent = given.agent.as_ref().map(|agent| agent.0.clone());
        if let Some(Err(unknown)) = agent.as_ref().map(|agent| self.settings.named_agent(agent)) {
            self.wrong(&format!("{part}.agent"), unknown.to_string());
        }
        let is_known = |to: &String| self.settings.contact(to).is_some() || to.parse::<Address>().is_ok();
        if !given.to.iter().all(is_known) {
            self.wrong(
                &format!("{part}.to"),
                "expected a contact of the addressbook, or an address such as telegram:1001",
            );
        }
        let prompt = given.prompt.clone().unwrap_or_else(|| PROMPT.into());
        slices::Hook { token, prompt, to: given.to.clone(), agent, tools: given.tools.clone() }
    }

    fn token(&mut self, part: &str, given: &Option<Key>) -> Secret {
        let remedy = "`openssl rand -hex 24` makes one; keep it in .env, and write ${NAME} here";
        match given.as_ref().map(|key| key.0.expose()) {
            None => self.wrong(part, format!("it needs a `token`: {remedy}")),
            Some(token) if token.chars().count() < MIN_WEB_TOKEN_CHARS => {
                let message = format!("a token needs at least {MIN_WEB_TOKEN_CHARS} characters: {remedy}");
                self.wrong(&format!("{part}.token"), message);
            }
            Some(_) => {}
        }
        given.as_ref().map(|key| key.0.clone()).unwrap_or_default()
    }
}
