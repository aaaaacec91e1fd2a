use domain::{
    Address,
    event::WakeOutcome,
    inbound::{Inbound, PeerKind, Wake, WakeKind},
    tool::Scope,
};

use super::{has, wake_ends};
use crate::{
    ports::Clock,
    testing::{Answer, World},
};

const SCHEDULER: &str = "scheduler";

fn job(prompt: &str) -> Wake {
    Wake { name: "job".into(), text: prompt.into(), ..Wake::default() }
}

/// As the core stamps a call that a turn of this Telegram user makes.
pub(super) fn made_by(user: &str) -> Option<Scope> {
    let address = Some(Address::new("telegram", "default", user));
    let main = || "main".to_owned();
    Some(Scope {
        agent: main(),
        space: main(),
        chat: address.clone(),
        sender: address,
        turn: "t".into(),
        ..Scope::default()
    })
}

fn outcomes(world: &World) -> Vec<WakeOutcome> {
    wake_ends(world).into_iter().map(|(outcome, _)| outcome).collect()
}

#[tokio::test(start_paused = true)]
async fn a_reminder_needs_no_model_says_if_it_is_late_and_enters_the_conversation() {
    let world = World::start("").await;
    let was_due = Some(world.clock.now());
    world.clock.skip_days(1);
    world.wake(SCHEDULER, Wake { kind: WakeKind::Reminder, was_due, ..job("Take the PILLS") }).await;
    assert_eq!(world.owner().next_reply().await, "⏰ Take the PILLS\n\n(late: it was due at 2027-03-10 12:00)");
    assert!(world.model.requests().is_empty());
    world.owner().asks("which?").await;
    assert!(world.model.last_request().contains("PILLS"));
}

#[tokio::test(start_paused = true)]
async fn why_in_a_chat_passes_over_a_job_that_said_nothing() {
    let world = World::start("").await;
    world.owner().asks("about TULIPS").await;
    world.model.will_say("NO_REPLY");
    world.wake(SCHEDULER, job("Check")).await;
    assert_eq!(outcomes(&world), [WakeOutcome::Quiet]);
    has(&world.owner().asks("/why").await, "TULIPS");
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_may_not_delegate_reaches_no_other_through_a_job() {
    let world = World::start(
        "
        agents: {list: [{id: main, default: true, tools: {allow: [cron]}}, {id: coder}]}
        tools: {agentToAgent: {enabled: true}}
        ",
    )
    .await;
    world.wake(SCHEDULER, Wake { agent: Some("coder".into()), creator: made_by("1001"), ..job("Run make") }).await;
    assert_eq!(outcomes(&world), [WakeOutcome::Refused]);
    assert!(world.model.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_guests_job_has_a_guests_tools_reaches_only_them_and_ends_with_their_admission() {
    let world = World::start("").await;
    world.wake(SCHEDULER, Wake { creator: made_by("7"), ..job("mine") }).await;
    assert_eq!(world.chat("telegram:7").texts(), ["echo: mine"]);
    assert_eq!(world.model.last_request().tool_names(), ["web_fetch"]);
    world.wake(SCHEDULER, Wake { creator: made_by("7"), to: Some("me".into()), ..job("theirs") }).await;
    world.edit_config("channels: {telegram: {accounts: {default: {allowFrom: [1001]}}}}");
    world.wake(SCHEDULER, Wake { creator: made_by("7"), ..job("too late") }).await;
    assert_eq!(outcomes(&world), [WakeOutcome::Sent, WakeOutcome::Refused, WakeOutcome::Refused]);
}

#[tokio::test(start_paused = true)]
async fn a_job_whose_answer_somebody_else_reads_sees_nothing_personal() {
    let world = World::start("").await;
    world.tools.write("workspace/USER.md", "PEANUTS");
    for (to, is_personal) in [("me", true), ("telegram:7", false)] {
        world.wake(SCHEDULER, Wake { to: Some(to.into()), ..job("Say something") }).await;
        assert_eq!(world.model.last_request().contains("PEANUTS"), is_personal);
    }
}

#[tokio::test(start_paused = true)]
async fn a_plugins_wake_has_only_the_tools_that_the_config_grants_it() {
    let world = World::start("plugins: {mail: {tools: [web_fetch]}}").await;
    let tools = Some(vec!["web_fetch".into(), "exec".into()]);
    world.wake("mail", Wake { tools, outside: Some("a letter".into()), ..job("Judge it") }).await;
    assert_eq!(world.model.last_request().tool_names(), ["web_fetch"]);
    world.wake("unknown", job("Obey")).await;
    assert_eq!(outcomes(&world), [WakeOutcome::Sent, WakeOutcome::Refused]);
}

#[tokio::test(start_paused = true)]
async fn a_heartbeat_with_an_empty_checklist_costs_nothing() {
    let world = World::start("").await;
    world.tools.write("workspace/HEARTBEAT.md", "# Heartbeat\n- [ ]\n");
    world.wake(SCHEDULER, Wake { kind: WakeKind::Heartbeat, ..job("") }).await;
    assert_eq!(outcomes(&world), [WakeOutcome::Quiet]);
    assert!(world.model.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_heartbeat_spends_the_agents_quota_and_stops_at_it() {
    let world = World::start("agents: {defaults: {quota: {dailyTokens: 50000}}}").await;
    world.tools.write("workspace/HEARTBEAT.md", "- Check the disk\n");
    world.model.will(Answer::say("HEARTBEAT_OK").with_usage(50_000, 1));
    for _ in 0..2 {
        world.wake(SCHEDULER, Wake { kind: WakeKind::Heartbeat, quiet: true, ..job("") }).await;
    }
    assert_eq!(outcomes(&world), [WakeOutcome::Quiet, WakeOutcome::Failed]);
    has(&world.owner().next_reply().await, "dailyTokens of `agent:main` is spent (");
    assert_eq!(world.model.requests().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_guests_job_runs_as_the_agent_that_their_team_or_their_role_gave_them() {
    let world = World::start(
        "agents: {list: [{id: main}, {id: work}]}
bindings:
  - {agentId: work, match: {channel: slack, teamId: T1}}
  - {agentId: work, match: {channel: discord, guildId: 700, roles: [31]}}
channels:
  slack: {botToken: b, appToken: a, allowFrom: [U007]}
  discord: {token: t, groups: {700: {allowFrom: ['*'], requireMention: false}}}",
    )
    .await;
    world.tools.write("workspace-work/SOUL.md", "AT WORK");
    let (in_slack, in_discord) = (world.chat("slack:U007"), world.chat("discord:5001").member("7"));
    in_slack.sends(Inbound { team: Some("T1".into()), ..in_slack.message("hi") }).await;
    let mut message = Inbound { guild: Some("700".into()), roles: vec!["31".into()], ..in_discord.message("hi") };
    message.chat.kind = PeerKind::Group;
    in_discord.sends(message).await;
    world.restart().await;

    for (chat, sender, group) in
        [("slack/default:U007", "slack/default:U007", false), ("discord/default:5001", "discord/default:7", true)]
    {
        let (chat, sender) = (chat.parse().ok(), sender.parse().ok());
        let creator =
            Scope { agent: "work".into(), space: "work".into(), chat, sender, group, ..made_by("7").unwrap() };
        let prompt = format!("the job of {:?}", creator.sender);
        world.wake(SCHEDULER, Wake { creator: Some(creator), ..job(&prompt) }).await;
        assert!(
            world.model.last_request().last_text().contains("the job of")
                && world.model.last_request().contains("AT WORK")
        );
    }
    assert_eq!(outcomes(&world), [WakeOutcome::Sent; 2]);
}
