//! The messengers' accounts, and who may write to them.

use domain::{Address, address::DEFAULT_ACCOUNT, inbound::PeerKind, routing::Origin};
use serde_json::{Value, json};

use crate::{
    Import,
    addresses::{Messenger, SLACK, TELEGRAM, WHATSAPP},
    document, name,
    part::{self, Part},
    some,
};

pub(crate) const ANYONE: &str = "*";
/// OpenClaw's default, and our limit.
const USUAL_HISTORY_LINES: u64 = 50;
const MOST_HISTORY_LINES: u64 = 500;

pub(crate) struct Account {
    pub(crate) messenger: Messenger,
    /// What the router knows of all its chats.
    pub(crate) origin: Origin,
    /// For the report.
    pub(crate) what: String,
}

impl Import {
    pub(crate) async fn channels(&mut self, mut given: Part, history_limit: Part) -> anyhow::Result<()> {
        let usual = json!({"groupPolicy": given.take("defaults").take("groupPolicy").value(), "historyLimit": history_limit.value()});
        for (channel, block) in given.entries() {
            if let Some(messenger) = Messenger::named(&channel).filter(|_| block.is_set()) {
                self.channel(messenger, block, &usual).await?;
            } else {
                self.lost_senders |= block.value()["enabled"] != false;
                self.left(format!("channel {channel}"), "llmagent has no such messenger; it needs a plugin");
            }
        }
        Ok(())
    }

    async fn channel(&mut self, messenger: Messenger, mut given: Part, usual: &Value) -> anyhow::Result<()> {
        self.config["channels"][messenger.name]["enabled"] = json!(given.take("enabled").flag().filter(|on| !on));
        let mut accounts = given.take("accounts").entries();
        let keys = messenger.tokens.iter().map(|(key, _)| *key).chain(["tokenFile"]);
        let tokens = Value::from_iter(keys.map(|key| (key, given.take(key).value())));
        let has_token = |(key, variable): &(&str, &str)| {
            !tokens[key].is_null() || !tokens["tokenFile"].is_null() || self.secrets.get(variable).is_some()
        };
        let lacks_default = accounts.iter().all(|(id, _)| name(id) != DEFAULT_ACCOUNT);
        if accounts.is_empty() || lacks_default && messenger.tokens.first().is_some_and(has_token) {
            accounts.insert(0, (DEFAULT_ACCOUNT.into(), given.twin()));
        }
        let shared = with_older_keys(given).over(usual).value();
        let is_alone = accounts.len() == 1;
        for (id, own) in accounts {
            let id = name(&id);
            let own = with_older_keys(own).over(&shared);
            let own = if id == DEFAULT_ACCOUNT { own.over(&tokens) } else { own };
            let account = self.name_account(messenger, &id, is_alone);
            self.config["channels"][messenger.name]["accounts"][&id] = self.account(&account, own).await?;
        }
        Ok(())
    }

    /// A Slack account is in one team, which only a binding for that account tells.
    fn name_account(&self, messenger: Messenger, id: &str, is_alone: bool) -> Account {
        let places = self.bindings.iter().map(|binding| &binding.matches).filter(|it| it.channel == SLACK.name);
        let mut own =
            places.filter(|it| messenger == SLACK && it.account.as_ref().map_or(is_alone, |named| named == id));
        let team = own.find_map(|place| place.team.clone());
        let origin = Origin { channel: messenger.name.into(), account: id.into(), team, ..Origin::default() };
        Account { messenger, origin, what: format!("{} account {id}", messenger.title) }
    }

    async fn account(&mut self, account: &Account, mut given: Part) -> anyhow::Result<Value> {
        let Account { messenger, origin: Origin { account: id, .. }, what } = account;
        let key = format!("channels.{}.accounts.{id}", messenger.name);
        let mut senders = self.senders(*messenger, what, given.take("allowFrom")).unwrap_or_default();
        let groups = self.groups(account, &mut given, &senders);
        let policy = self.direct_chats(account, given.take("dmPolicy"), &mut senders).await?;
        let history_limit = given.take("historyLimit").read(Value::as_f64).map(|lines| lines as u64);
        let history_limit = history_limit.or((!groups.is_empty()).then_some(USUAL_HISTORY_LINES));
        let modes = [given.take("streaming").value(), given.take("streamMode").value()];
        let quiet = modes.iter().any(|mode| *mode == false || *mode == "off" || mode["mode"] == "off");
        self.carried(what, format!("dmPolicy {policy}; senders listed: {}; groups: {}", senders.len(), groups.len()));
        let mut written = json!({"enabled": given.take("enabled").flag().filter(|on| !on)});
        for token in messenger.tokens {
            written[token.0] = self.token(&key, id, *token, &mut given).into();
        }
        match *messenger {
            TELEGRAM => {
                written["apiRoot"] = json!(self.private(&format!("{key}.apiRoot"), given.take("apiRoot"), false))
            }
            SLACK => drop(given.take("mode").one_of(&["socket"])),
            WHATSAPP => {
                let flag = if id == DEFAULT_ACCOUNT { String::new() } else { format!(" --account {id}") };
                self.plan.report.ask(format!("Link the phone anew: `llmagent channels login whatsapp{flag}`."));
            }
            _ => {}
        }
        written["proxy"] = json!(self.private(&format!("{key}.proxy"), given.take("proxy"), false));
        written["dmPolicy"] = policy.into();
        written["allowFrom"] = json!(some(senders));
        written["groups"] = json!(Some(groups).filter(|groups| !groups.is_empty()));
        written["historyLimit"] = json!(history_limit.map(|lines| lines.min(MOST_HISTORY_LINES)));
        written["streaming"] = json!(quiet.then_some(false));
        Ok(written)
    }

    /// Returns the policy. Approved senders get a grant, or where that would not count, a place in `senders`.
    async fn direct_chats(
        &mut self,
        account: &Account,
        given: Part,
        senders: &mut Vec<String>,
    ) -> anyhow::Result<&'static str> {
        let Account { messenger, origin, what } = account;
        let stated = given.peek().is_string();
        let mut policy = match given.one_of(&["pairing", "allowlist", "open", "disabled"]) {
            None if !stated => "pairing",
            Some(policy) if policy != "open" || senders.iter().any(|sender| sender == ANYONE) => policy,
            _ => {
                self.changed(
                    what,
                    "its dmPolicy is unknown, or `open` without \"*\" in allowFrom, so it is `allowlist`",
                );
                "allowlist"
            }
        };
        let mut approved =
            if policy == "pairing" { self.approved(*messenger, &origin.account).await? } else { Vec::new() };
        if *messenger == WHATSAPP && !stated {
            senders.append(&mut approved);
            policy = "allowlist";
            self.changed(what, "a stranger gets no pairing code unless you set `dmPolicy: pairing`");
        }
        if policy != "disabled" && self.route(origin, PeerKind::Direct, ANYONE).is_none() {
            senders.append(&mut approved);
            self.lost_senders |= senders.iter().any(|sender| self.route(origin, PeerKind::Direct, sender).is_none());
            senders.retain(|sender| self.route(origin, PeerKind::Direct, sender).is_some());
            policy = "allowlist";
            self.changed(what, "OpenClaw refused chats with no binding, which here would reach the default agent, so only those with one are allowed");
        }
        for sender in approved {
            let agent = self.agents[self.route(origin, PeerKind::Direct, &sender).unwrap_or(0)].id.clone();
            self.carried(format!("approved sender {sender}"), format!("may talk to {agent}"));
            self.plan.grants.push((Address::new(messenger.name, &origin.account, &sender), agent));
        }
        Ok(policy)
    }

    fn token(&mut self, within: &str, account: &str, (name, usual): (&str, &str), given: &mut Part) -> String {
        let key = &format!("{within}.{name}");
        let file = given.take("tokenFile").text().map(|path| self.locate(&path));
        let from_file = file.as_ref().and_then(|file| document::text(file, config::MAX_FILE_BYTES).ok().flatten());
        if let (Some(file), None) = (&file, &from_file) {
            self.left(format!("the token file {}", self.short(file)), "it cannot be read");
        }
        let literal = self.secret(key, given.take(name));
        from_file.map(|token| self.keep(key, token.trim())).or(literal).unwrap_or_else(|| {
            let variable = if account == DEFAULT_ACCOUNT { usual.into() } else { self.secrets.name_for(key, "") };
            self.variable(&variable);
            format!("${{{variable}}}")
        })
    }

    /// Requests that were still pending are not approvals.
    async fn approved(&mut self, messenger: Messenger, account: &str) -> anyhow::Result<Vec<String>> {
        let channel = messenger.name;
        let sql = "SELECT entry FROM channel_pairing_allow_entries WHERE channel_key = ? AND account_id = ? ORDER BY sort_order";
        let mut entries: Vec<String> =
            self.state.rows::<(String,)>(sql, &[channel, account]).await?.into_iter().map(|(entry,)| entry).collect();
        let files = [
            Some(format!("{channel}-{account}-allowFrom.json")),
            (account == DEFAULT_ACCOUNT).then(|| format!("{channel}-allowFrom.json")),
        ];
        for file in files.into_iter().flatten() {
            let stored = self.state_file(&self.folder.join("credentials").join(file));
            entries.extend(stored["allowFrom"].as_array().into_iter().flatten().filter_map(part::text));
        }
        let sql = "SELECT 1 FROM channel_pairing_requests WHERE channel_key = ?";
        let pending = self.state.rows::<(i64,)>(sql, &[channel]).await?.len()
            + self.state_file(&self.folder.join(format!("credentials/{channel}-pairing.json")))["requests"]
                .as_array()
                .map_or(0, Vec::len);
        if pending > 0 {
            self.left(
                format!("pending pairing requests ({pending})"),
                "they were never approved; those senders can ask again",
            );
        }
        let ids: std::collections::BTreeSet<_> = entries.iter().filter_map(|entry| messenger.id(entry)).collect();
        Ok(ids.into_iter().collect())
    }

    pub(crate) fn senders(&mut self, messenger: Messenger, what: &str, given: Part) -> Option<Vec<String>> {
        let id = |entry: String| match messenger.id(&entry) {
            None if entry != ANYONE => {
                self.left(format!("{what}: the sender {entry}"), "only an id can be matched");
                self.lost_senders = true;
                self.plan
                    .report
                    .ask(format!("Add the id of {entry} to allowFrom: {}.", messenger.ids().about_senders()));
                None
            }
            id => Some(id.unwrap_or(entry)),
        };
        Some(given.texts()?.into_iter().filter_map(id).collect())
    }
}

/// Discord and Slack used to keep these under `dm`.
fn with_older_keys(mut given: Part) -> Part {
    let mut older = given.take("dm");
    if older.take("enabled").flag() == Some(false) {
        given.take("dmPolicy").value();
        given = given.over(&json!({"dmPolicy": "disabled"}));
    }
    let keys = [("dmPolicy", older.take("policy").value()), ("allowFrom", older.take("allowFrom").value())];
    given.over(&keys.into_iter().filter(|(_, value)| !value.is_null()).collect())
}
