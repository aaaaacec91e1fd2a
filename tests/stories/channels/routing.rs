//! Guilds, roles, teams and phone numbers, from the messenger to the agent.

use domain::inbound::{Arrival, Inbound, Peer, PeerKind};
use llmagent_tests::{Stack, discord::GUILD, eventually, messenger::Chat, model::Answer, slack::TEAM};
use serde_json::json;

async fn routed(stack: &Stack, flags: &str) -> String {
    let words: Vec<_> = ["agents", "route"].into_iter().chain(flags.split(' ')).collect();
    stack.cli_json(&words).await["agent"].as_str().unwrap().into()
}

async fn answerer(chat: Chat) -> String {
    chat.mentions("who are you?");
    chat.next_reply().await
}

#[tokio::test]
async fn a_role_a_guild_a_team_and_a_number_are_routed_as_agents_route_says() {
    let agents = ["main", "mods", "server", "forum", "work", "family"];
    let stack = Stack::prepare(json!({
        "models": {"providers": {"fake": {"models": agents.map(|id| json!({"id": id}))}}},
        "agents": {"defaults": {"model": "fake/main"}, "list": agents.map(|id| json!({"id": id, "model": format!("fake/{id}")}))},
        "bindings": [
            {"agentId": "server", "match": {"channel": "discord", "guildId": GUILD}},
            {"agentId": "mods", "match": {"channel": "discord", "guildId": GUILD, "roles": [31]}},
            {"agentId": "forum", "match": {"channel": "discord", "peer": {"kind": "channel", "id": 50_002}}},
            {"agentId": "work", "match": {"channel": "slack", "teamId": TEAM}},
            {"agentId": "family", "match": {"channel": "whatsapp", "peer": {"kind": "direct", "id": "+7 (900) 123-45-67"}}},
        ],
        "channels": {
            "discord": {"groups": {GUILD.to_string(): {"allowFrom": ["*"]}}},
            "slack": {"groups": {"C000000042": {"allowFrom": ["*"]}}},
            "whatsapp": {"allowFrom": ["79001234567"]},
        },
    }))
    .await;
    stack.up_only(&["agent-core", "discord", "slack"]).await;
    stack.model.set_brain(|request| Answer::say(request.model()));
    stack.discord.give_role(7, 31);
    let guild = format!("--channel discord --guild {GUILD}");
    let chats = [
        (stack.discord.group(50_001, 7), format!("{guild} --peer group:50001 --role 31"), "mods"),
        (stack.discord.group(50_001, 8), format!("{guild} --peer group:50001"), "server"),
        (
            stack.discord.group(50_002, 7).topic(50_003),
            format!("{guild} --peer group:50003 --parent group:50002 --role 31"),
            "forum",
        ),
        (stack.slack.group(-42, 7), format!("--channel slack --team {TEAM} --peer group:C000000042"), "work"),
    ];
    for (chat, flags, agent) in chats {
        assert_eq!([answerer(chat).await, routed(&stack, &flags).await], [agent; 2]);
    }
    assert!(!stack.cli(&["doctor"]).await.stdout.contains("never match"));

    // The test plays the WhatsApp service. A stranger's message is answered with nothing, not even a code.
    let whatsapp = stack.bus_as("whatsapp").await;
    for number in ["+79990000000", "+79001234567"] {
        let chat = Peer { kind: PeerKind::Direct, id: number.into() };
        let message = Inbound {
            id: number.into(),
            account: "default".into(),
            chat,
            sender: number.into(),
            text: "hi".into(),
            ..Inbound::default()
        };
        whatsapp.submit(&Arrival::Message(Box::new(message))).await.unwrap();
    }
    eventually("the number's agent is asked", async || stack.model.last_request().model() == "family").await;
    assert_eq!(routed(&stack, "--channel whatsapp --peer direct:79001234567").await, "family");
    assert_eq!(
        (stack.model.requests().len(), stack.cli_json(&["pairing", "list"]).await.to_string().contains("7999")),
        (5, false)
    );
}

#[tokio::test]
async fn messengers_that_are_not_configured_have_no_process_and_no_word_in_the_prompt() {
    let stack = super::start("channels: {telegram: {}}").await;
    stack.ask("hi").await;
    let everything = format!("{:?} {}", stack.processes(), stack.model.last_request().sent()).to_lowercase();
    assert!(!["discord", "slack", "whatsapp"].iter().any(|name| everything.contains(name)), "{everything}");
}
