use llmagent_tests::OWNER;

use super::start;

const FAMILY_BOT: &str = "222222:family-token-000000000000000000000";

#[tokio::test]
async fn each_bot_reaches_its_own_agent_and_a_guest_gets_nothing_personal() {
    let (stack, owner) = start(format!(
        "
        agents: {{list: [{{id: main, default: true}}, {{id: family}}]}}
        bindings: [{{agentId: family, match: {{channel: telegram, accountId: family}}}}]
        channels:
          telegram:
            accounts:
              default: {{allowFrom: [{OWNER}, 7]}}
              family: {{botToken: '{FAMILY_BOT}', allowFrom: [{OWNER}]}}
        "
    ))
    .await;
    let family = stack.telegram.bot(FAMILY_BOT);
    stack.write("workspace/USER.md", "The owner is allergic to PEANUTS.");
    stack.write("workspace-family/SOUL.md", "FAMILYSOUL");
    let seen = || ["PEANUTS", "FAMILYSOUL"].map(|mark| stack.model.last_request().contains(mark));

    owner.asks("hello").await;
    assert_eq!(seen(), [true, false]);
    family.user(OWNER).asks("hello").await;
    assert_eq!(seen(), [false, true]);
    stack.telegram.user(7).asks("hello").await;
    assert_eq!(seen(), [false, false]);
}

#[tokio::test]
async fn a_stranger_is_let_in_by_the_owners_button() {
    let (stack, owner) = start("channels: {telegram: {accounts: {default: {dmPolicy: pairing}}}}").await;
    let stranger = stack.telegram.user(1);
    assert!(stranger.asks("let me in").await.contains("pairing code"));
    let pending = stack.cli_json(&["pairing"]).await["pending"].clone();
    assert_eq!(pending[0]["address"], "telegram/default:1");

    owner.presses(&owner.next_message().await, "Allow");
    assert!(stranger.next_reply().await.contains("You are in"));
    assert!(stranger.asks("hello").await.ends_with("hello"));
    stack.cli(&["pairing", "approve", pending[0]["code"].as_str().unwrap()]).await.fails(1);
}
