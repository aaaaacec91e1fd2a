//! Telegram's accounts, who may write to them, and their groups.

use domain::{
    Address,
    address::DEFAULT_ACCOUNT,
    inbound::{Peer, PeerKind},
    routing::{Binding, Match},
};
use serde_json::{Map, Value, json};

use crate::{
    Import, document, name,
    part::{self, Part},
    policy::Limits,
    routing::{TELEGRAM, telegram_id},
    some,
};

const ANYONE: &str = "*";
/// OpenClaw's default, and our limit.
const USUAL_HISTORY_LINES: u64 = 50;
const MOST_HISTORY_LINES: u64 = 500;
const GROUP_POLICIES: &[&str] = &["open", "allowlist", "disabled"];

impl Import {
    pub(crate) async fn channels(&mut self, mut given: Part, history_limit: Part) -> anyhow::Result<()> {
        let mut telegram = given.take(TELEGRAM);
        let defaults = given.take("defaults").take("groupPolicy").value();
        for (channel, block) in given.entries() {
            self.lost_senders |= block.value()["enabled"] != false;
            self.left(format!("channel {channel}"), "llmagent has Telegram and VK; another channel needs a plugin");
        }
        if !telegram.is_set() {
            return Ok(());
        }
        self.config["channels"][TELEGRAM]["enabled"] = json!(telegram.take("enabled").flag().filter(|on| !on));
        let mut accounts = telegram.take("accounts").entries();
        let tokens =
            json!({"botToken": telegram.take("botToken").value(), "tokenFile": telegram.take("tokenFile").value()});
        let has_token = !tokens["botToken"].is_null()
            || !tokens["tokenFile"].is_null()
            || self.secrets.get("TELEGRAM_BOT_TOKEN").is_some();
        if accounts.is_empty() || has_token && accounts.iter().all(|(id, _)| name(id) != DEFAULT_ACCOUNT) {
            accounts.insert(0, (DEFAULT_ACCOUNT.into(), telegram.twin()));
        }
        let shared = telegram.over(&json!({"groupPolicy": defaults, "historyLimit": history_limit.value()})).value();
        for (id, own) in accounts {
            let id = name(&id);
            let own = own.over(&shared);
            let own = if id == DEFAULT_ACCOUNT { own.over(&tokens) } else { own };
            self.config["channels"][TELEGRAM]["accounts"][&id] = self.account(&id, own).await?;
        }
        Ok(())
    }

    async fn account(&mut self, id: &str, mut given: Part) -> anyhow::Result<Value> {
        let key = format!("channels.telegram.accounts.{id}");
        let what = format!("Telegram account {id}");
        let mut senders = self.senders(&what, given.take("allowFrom")).unwrap_or_default();
        let groups = self.groups(id, &mut given, &senders);
        let stated = given.peek()["dmPolicy"].is_string();
        let mut policy = match given.take("dmPolicy").one_of(&["pairing", "allowlist", "open", "disabled"]) {
            None if !stated => "pairing",
            Some(policy) if policy != "open" || senders.iter().any(|sender| sender == ANYONE) => policy,
            _ => {
                self.changed(
                    &what,
                    "its dmPolicy is unknown, or `open` without \"*\" in allowFrom, so it is `allowlist`",
                );
                "allowlist"
            }
        };
        let mut approved = if policy == "pairing" { self.approved(id).await? } else { Vec::new() };
        if policy != "disabled" && self.route(id, PeerKind::Direct, ANYONE).is_none() {
            senders.append(&mut approved);
            self.lost_senders |= senders.iter().any(|sender| self.route(id, PeerKind::Direct, sender).is_none());
            senders.retain(|sender| self.route(id, PeerKind::Direct, sender).is_some());
            policy = "allowlist";
            self.changed(&what, "OpenClaw refused chats with no binding, which here would reach the default agent, so only those with one are allowed");
        }
        for sender in approved {
            let agent = self.agents[self.route(id, PeerKind::Direct, &sender).unwrap_or(0)].id.clone();
            self.carried(format!("approved sender {sender}"), format!("may talk to {agent}"));
            self.plan.grants.push((Address::new(TELEGRAM, id, &sender), agent));
        }
        let history_limit = given.take("historyLimit").read(Value::as_f64).map(|lines| lines as u64);
        let history_limit = history_limit.or((!groups.is_empty()).then_some(USUAL_HISTORY_LINES));
        let modes = [given.take("streaming").value(), given.take("streamMode").value()];
        let quiet = modes.iter().any(|mode| *mode == false || *mode == "off" || mode["mode"] == "off");
        self.carried(&what, format!("dmPolicy {policy}; senders listed: {}; groups: {}", senders.len(), groups.len()));
        Ok(json!({
            "enabled": given.take("enabled").flag().filter(|on| !on),
            "botToken": self.token(&format!("{key}.botToken"), id, &mut given),
            "apiRoot": self.private(&format!("{key}.apiRoot"), given.take("apiRoot"), false),
            "proxy": self.private(&format!("{key}.proxy"), given.take("proxy"), false),
            "dmPolicy": policy,
            "allowFrom": some(senders),
            "groups": Some(groups).filter(|groups| !groups.is_empty()),
            "historyLimit": history_limit.map(|lines| lines.min(MOST_HISTORY_LINES)),
            "streaming": quiet.then_some(false),
        }))
    }

    fn token(&mut self, key: &str, account: &str, given: &mut Part) -> String {
        let file = given.take("tokenFile").text().map(|path| self.locate(&path));
        let from_file = file.as_ref().and_then(|file| document::text(file, config::MAX_FILE_BYTES).ok().flatten());
        if let (Some(file), None) = (&file, &from_file) {
            self.left(format!("the token file {}", self.short(file)), "it cannot be read");
        }
        let literal = self.secret(key, given.take("botToken"));
        from_file.map(|token| self.keep(key, token.trim())).or(literal).unwrap_or_else(|| {
            let variable =
                if account == DEFAULT_ACCOUNT { "TELEGRAM_BOT_TOKEN".into() } else { self.secrets.name_for(key, "") };
            self.variable(&variable);
            format!("${{{variable}}}")
        })
    }

    /// Requests that were still pending are not approvals.
    async fn approved(&mut self, account: &str) -> anyhow::Result<Vec<String>> {
        let sql = "SELECT entry FROM channel_pairing_allow_entries WHERE channel_key = 'telegram' AND account_id = ? ORDER BY sort_order";
        let mut entries: Vec<String> =
            self.state.rows::<(String,)>(sql, &[account]).await?.into_iter().map(|(entry,)| entry).collect();
        let files = [
            Some(format!("telegram-{account}-allowFrom.json")),
            (account == DEFAULT_ACCOUNT).then(|| "telegram-allowFrom.json".into()),
        ];
        for file in files.into_iter().flatten() {
            let stored = self.state_file(&self.folder.join("credentials").join(file));
            entries.extend(stored["allowFrom"].as_array().into_iter().flatten().filter_map(part::text));
        }
        let pending = self.state.rows::<(i64,)>("SELECT 1 FROM channel_pairing_requests", &[]).await?.len()
            + self.state_file(&self.folder.join("credentials/telegram-pairing.json"))["requests"]
                .as_array()
                .map_or(0, Vec::len);
        if pending > 0 {
            self.left(
                format!("pending pairing requests ({pending})"),
                "they were never approved; those senders can ask again",
            );
        }
        let ids: std::collections::BTreeSet<_> = entries.iter().filter_map(|entry| telegram_id(entry)).collect();
        Ok(ids.into_iter().map(Into::into).collect())
    }

    fn senders(&mut self, what: &str, given: Part) -> Option<Vec<String>> {
        let id = |entry: String| match telegram_id(&entry) {
            None if entry != ANYONE => {
                self.left(format!("{what}: the sender {entry}"), "only a numeric id can be matched");
                self.lost_senders = true;
                self.plan.report.ask(format!("Add the numeric id of {entry} to allowFrom."));
                None
            }
            id => Some(id.unwrap_or(ANYONE).to_owned()),
        };
        Some(given.texts()?.into_iter().filter_map(id).collect())
    }

    fn groups(&mut self, account: &str, given: &mut Part, direct_senders: &[String]) -> Map<String, Value> {
        let what = format!("Telegram account {account}");
        let policy = given.take("groupPolicy").one_of(GROUP_POLICIES);
        let senders = self.senders(&what, given.take("groupAllowFrom")).unwrap_or_else(|| direct_senders.into());
        let mut listed = given.take("groups").entries();
        if listed.is_empty() && policy == Some("open") {
            listed.push((ANYONE.into(), Part::default()));
        }
        let any = listed.iter().find(|(id, _)| id == ANYONE).map(|(_, any)| any.peek().clone()).unwrap_or_default();
        let mut groups = Map::new();
        for (id, own) in listed {
            let mut own = own.over(&any);
            let Some(chat) = telegram_id(&id).or((id == ANYONE).then_some(ANYONE)) else {
                own.value();
                self.left(format!("group {id}"), "only a numeric id can be matched");
                continue;
            };
            let policy = own.take("groupPolicy").one_of(GROUP_POLICIES).or(policy);
            let usual = if policy == Some("open") { vec![ANYONE.into()] } else { senders.clone() };
            let mut group = Group {
                enabled: own.take("enabled").flag() != Some(false)
                    && policy != Some("disabled")
                    && self.route(account, PeerKind::Group, chat).is_some(),
                mention: own.take("requireMention").flag() != Some(false),
                senders: self.senders(&what, own.take("allowFrom")).unwrap_or(usual),
                limits: chat_limits(&mut own),
                agent: self.route(account, PeerKind::Group, chat),
            };
            for (topic, given) in own.take("topics").entries() {
                self.topic(account, &format!("{chat}:topic:{topic}"), given, &mut group);
            }
            self.restrict(chat, &group);
            groups.insert(chat.into(), json!({"enabled": (!group.enabled).then_some(false), "requireMention": group.mention, "allowFrom": group.senders}));
        }
        groups
    }

    /// Topics have no rules of their own here, so a topic's restriction holds for its whole group.
    fn topic(&mut self, account: &str, id: &str, mut given: Part, group: &mut Group) {
        let before = (group.enabled, group.mention, group.senders.clone());
        group.enabled &= given.take("enabled").flag() != Some(false)
            && given.take("groupPolicy").one_of(GROUP_POLICIES) != Some("disabled");
        group.mention |= given.take("requireMention").flag() == Some(true);
        if let Some(own) = self.senders(&format!("topic {id}"), given.take("allowFrom")) {
            group.senders = crate::policy::intersection(&group.senders, &own);
        }
        group.limits.add(chat_limits(&mut given));
        if before != (group.enabled, group.mention, group.senders.clone()) {
            self.changed(
                format!("topic {id}"),
                "a topic has no admission rules of its own, so its stricter ones hold for the whole group",
            );
        }
        if let Some(agent) = given.take("agentId").read(|id| self.agent(id.as_str()?)).filter(|_| !id.contains(ANYONE))
        {
            let peer = Some(Peer { kind: PeerKind::Group, id: id.into() });
            let matches = Match { channel: TELEGRAM.into(), account: Some(account.into()), peer, ..Match::default() };
            self.changed(format!("topic {id}"), format!("its agentId is now a binding to {}", self.agents[agent].id));
            self.bindings.insert(0, Binding { agent: self.agents[agent].id.clone(), matches, ..Binding::default() });
        }
    }

    /// Tools are granted to agents here, not to chats: whoever may answer in the group takes on its limits.
    fn restrict(&mut self, chat: &str, group: &Group) {
        if group.limits.is_empty() || !group.enabled {
            return;
        }
        let inside = |peer: &Peer| {
            peer.kind == PeerKind::Group && (chat == ANYONE || peer.id.split(":topic:").next() == Some(chat))
        };
        let bound = self.bindings.iter().filter(|binding| binding.matches.peer.as_ref().is_some_and(inside));
        for index in bound.filter_map(|binding| self.agent(&binding.agent)).chain(group.agent).collect::<Vec<_>>() {
            self.agents[index].limits.add(group.limits.clone());
            self.changed(
                format!("tools of the group {chat}"),
                format!("a group has no tool rules of its own, so they hold for {} everywhere", self.agents[index].id),
            );
        }
    }
}

struct Group {
    enabled: bool,
    mention: bool,
    senders: Vec<String>,
    limits: Limits,
    /// The one that answers outside any topic.
    agent: Option<usize>,
}

fn chat_limits(given: &mut Part) -> Limits {
    let mut limits = Limits::read(&mut given.take("tools"));
    given.take("toolsBySender").entries().into_iter().for_each(|(_, mut rules)| limits.add(Limits::read(&mut rules)));
    limits
}
