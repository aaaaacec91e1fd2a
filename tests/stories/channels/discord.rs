//! What only Discord has.

use domain::{inbound::PeerKind, outbound::Receipt};
use llmagent_tests::{
    OWNER, Signal,
    discord::{BOT, GUILD},
    messenger::{Fault, Writing},
};
use serde_json::json;

use super::stage::{IN_DISCORD, Stage};

#[tokio::test]
async fn a_thread_arrives_with_its_channel_its_guild_and_the_senders_roles() {
    let stage = Stage::start(IN_DISCORD).await;
    stage.nats.discord.give_role(1003, 31);
    let role = (BOT + 1000).to_string();
    let to_its_role =
        Writing { text: format!("<@&{role}> hello"), extra: json!({"mention_roles": [role]}), ..Writing::default() };
    stage.group().member(1003).topic(50_002).sends(to_its_role);
    stage.group().writes("in the channel");

    let message = stage.arrival().await;
    assert_eq!((&*message.text, message.mentioned, &*message.chat.id), ("hello", true, "50002"));
    assert_eq!(message.parent.map(|parent| (parent.kind, parent.id)), Some((PeerKind::Group, "50001".into())));
    assert_eq!((message.guild, message.roles), (Some(GUILD.to_string()), vec!["31".into()]));
    assert_eq!(stage.arrival().await.parent, None, "a category is no parent");
}

#[tokio::test]
async fn a_broken_connection_is_resumed_and_a_forgotten_session_is_read_back() {
    let stage = Stage::start(IN_DISCORD).await;
    stage.nats.discord.give_role(OWNER, 31);
    stage.nats.discord.ask_to_reconnect();
    stage.group().writes("one");
    let first = stage.arrival().await;
    stage.owner().writes("two");
    stage.arrival().await;
    assert_eq!((stage.calls("identify").len(), stage.calls("resume").len()), (1, 1));

    // What the cursor knows is stored before the next event is taken.
    stage.owner().writes("three");
    stage.arrival().await;
    stage.end(Signal::TERM).await;
    stage.nats.discord.forget_sessions();
    stage.group().writes("missed");
    stage.launch().await;
    let missed = stage.arrival_of("missed").await;
    assert_eq!((missed.guild, missed.roles, missed.chat), (first.guild, first.roles, first.chat));
}

#[tokio::test]
async fn a_missing_intent_is_named_and_costs_one_session() {
    let stage = Stage::prepare(IN_DISCORD).await;
    stage.nats.discord.allow_message_content(false);
    stage.launch().await;
    stage.complains("turn on Message Content Intent").await;
    let checks = stage.accounts(true).await.remove(0).checks;
    assert!(checks.iter().any(|check| !check.ok && check.detail.contains("Message Content")), "{checks:?}");
    stage.called("get_my_application", 4).await;
    assert_eq!(stage.calls("identify").len(), 1);

    stage.nats.discord.allow_message_content(true);
    stage.polled().await;
}

#[tokio::test]
async fn a_send_whose_answer_is_lost_shows_once_and_notifies_nobody() {
    let stage = Stage::start(IN_DISCORD).await;
    let (group, text) = (stage.group(), "@everyone <@1003> <@&31> ||x|| https://example.org/a_b_c");
    let delivery = stage.notice(&group, text);
    stage.fail(IN_DISCORD.send, Fault::DropAfter, 1);
    assert!(matches!(stage.attempt(&delivery).await, Receipt::Unknown { .. }));
    stage.deliver(delivery).await;
    assert_eq!((group.texts(), &*group.shown()[0].styles), (vec![text.into()], &[][..]));
    assert_eq!(stage.calls(IN_DISCORD.send)[0].params["flags"], 1 << 2, "a link would get a preview");
}

#[tokio::test]
async fn an_empty_bucket_is_waited_for_and_never_overdrawn() {
    let stage = Stage::start(IN_DISCORD).await;
    for number in 0..6 {
        stage.deliver(stage.notice(&stage.owner(), &number.to_string())).await;
    }
    assert_eq!((stage.owner().shown().len(), stage.calls(IN_DISCORD.send).len()), (6, 6));
}

#[tokio::test]
async fn a_command_from_the_menu_arrives_as_text_and_an_unknown_id_is_refused() {
    let stage = Stage::start(IN_DISCORD).await;
    stage.registered_commands().await;
    stage.nats.discord.picks_command(OWNER, "model", "local/qwen");
    assert_eq!(stage.arrival().await.text, "/model local/qwen");
    stage.called(IN_DISCORD.answer_press, 1).await;

    let mut delivery = stage.notice(&stage.owner(), "Hello?");
    delivery.to.peer = "77777".into();
    let receipt = stage.attempt(&delivery).await;
    assert!(matches!(&receipt, Receipt::Refused { reason } if reason.contains("neither a channel")), "{receipt:?}");
}

impl Stage {
    pub(super) async fn registered_commands(&self) {
        let are_taken = async || {
            self.calls("bulk_set_application_commands")
                .iter()
                .any(|it| it.answer.as_ref().is_some_and(|it| it.is_array()))
        };
        llmagent_tests::eventually("the commands are registered", are_taken).await;
    }
}
