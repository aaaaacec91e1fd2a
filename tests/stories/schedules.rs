//! Jobs and the heartbeat, with the real clock. The scheduler's own tests cover other times.

use bus::{
    names::SCHEDULER,
    scheduler::{AddJob, JobSpec},
};
use llmagent_tests::{OWNER, Signal, Stack, eventually, model::Answer, process};
use serde_json::{Value, json};

const TELEGRAM: &str = "{timezone: Europe/Moscow, channels: {telegram: {}}}";

async fn cron(stack: &Stack, line: &str) -> Value {
    stack.cli_json(&["cron"].into_iter().chain(line.split(' ')).collect::<Vec<_>>()).await
}

/// The oldest first.
async fn outcomes(stack: &Stack, job: &str) -> Vec<String> {
    let runs = cron(stack, &format!("runs {job}")).await;
    runs.as_array().unwrap().iter().rev().map(|run| run["outcome"].as_str().unwrap().into()).collect()
}

async fn has_ended(stack: &Stack, job: &str, outcome: &str, times: usize) {
    let enough = async || {
        let seen = outcomes(stack, job).await;
        if seen.iter().filter(|each| *each == outcome).count() >= times { Ok(()) } else { Err(seen) }
    };
    eventually(&format!("{job} is {outcome} {times} times"), enough).await;
}

#[tokio::test]
async fn a_reminder_asked_for_in_a_chat_arrives_with_no_model_and_enters_the_conversation() {
    let stack = Stack::start(TELEGRAM).await;
    let chat = stack.telegram.user(OWNER);
    stack.model.will_call("cron", json!({"action": "add", "at": "2s", "text": "Выключи духовку"})).will_say("I will.");
    chat.writes("Remind me of the oven");
    chat.sees("I will.").await;
    assert!(stack.model.last_request().last_tool_result().contains("Europe/Moscow"));
    chat.sees("⏰ Выключи духовку").await;
    assert_eq!(stack.model.requests().len(), 2);
    chat.writes("Done that");
    assert!(stack.model.request_where(|request| request.contains("Done that")).await.contains("⏰ Выключи духовку"));
    assert_eq!(cron(&stack, "list").await, json!([]));
}

#[tokio::test]
async fn jobs_are_managed_with_no_stack_running_and_fire_only_when_asked() {
    let stack = Stack::prepare(TELEGRAM).await;
    let job = cron(&stack, "add --name digest --cron @daily --tz Europe/Berlin --message Summarise").await;
    cron(&stack, "add --name soon --at 1s --text Soon").await;
    assert!(job["nextRun"].as_str().unwrap().parse::<domain::Time>().unwrap() > chrono::Utc::now());
    assert_eq!(cron(&stack, "disable digest").await["nextRun"], Value::Null);
    assert_eq!(cron(&stack, &format!("enable {}", job["id"].as_str().unwrap())).await["enabled"], true);
    stack.model.will_say("The digest.");
    assert_eq!(cron(&stack, "run digest").await["outcome"], "sent");
    assert!(outcomes(&stack, "soon").await.is_empty());
    assert!(stack.cli(&["cron", "run", "nothing"]).await.fails(1).contains("there is no job"));
    assert!(stack.cli(&["cron", "add", "--name=x", "--every=often", "--text=x"]).await.fails(1).contains("1h30m"));
    stack.cli(&["cron", "add", "--name=x", "--text=x"]).await.fails(2);

    stack.up().await;
    stack.telegram.user(OWNER).sees("The digest.").await;
    stack.telegram.user(OWNER).sees("Soon").await;
    assert_eq!(stack.status().await["nextJobs"][0]["name"], "digest");
    cron(&stack, "remove digest").await;
    assert_eq!(cron(&stack, "list").await, json!([]));
}

#[tokio::test]
async fn every_reminder_arrives_exactly_once_while_everything_is_being_killed() {
    let stack = Stack::start(TELEGRAM).await;
    let jobs: String =
        (1..=12).map(|n| format!("- {{name: r{n}, at: {}ms, text: 'r{n}.'}}\n", 700 + n * 300)).collect();
    stack.write("jobs.yaml", format!("jobs:\n{jobs}"));
    let chat = stack.telegram.user(OWNER);
    for (seen, service) in [(1, "scheduler"), (3, "agent-core"), (5, "scheduler"), (8, "scheduler")] {
        chat.until("more reminders arrive", |shown| shown.len() >= seen).await;
        stack.kill(service).await;
    }
    // A command reports a service that keeps dying, rather than wait for it.
    stack.ready("scheduler").await;
    has_ended(&stack, "r12", "sent", 1).await;
    chat.sees("r12.").await;
    let count = |n| chat.texts().iter().filter(|text| text.contains(&format!("r{n}."))).count();
    assert_eq!((1..=12).map(count).collect::<Vec<_>>(), [1; 12]);
}

#[tokio::test]
async fn a_reminder_that_waited_for_the_core_is_marked_late() {
    let stack = Stack::start(TELEGRAM).await;
    let core = stack.pid("agent-core").await;
    let bus = stack.bus().await;
    process::signal(core, Signal::STOP);
    let job = JobSpec { name: "tea".into(), at: Some("1s".into()), text: Some("Tea".into()), ..JobSpec::default() };
    let due = bus.request(SCHEDULER, &AddJob { job }).await.unwrap().next_run.unwrap();
    eventually("its time is well past", async || (chrono::Utc::now() - due).num_seconds() >= 3).await;
    process::signal(core, Signal::KILL);
    assert!(stack.telegram.user(OWNER).next_reply().await.contains("late: it was due at"));
}

#[tokio::test]
async fn a_slow_job_does_not_overlap_itself_and_a_failing_one_alerts_once() {
    let stack = Stack::start(TELEGRAM).await;
    let held = stack.model.will_hold(Answer::say("NO_REPLY"));
    stack.model.set_brain(|_| Answer::fail(401, "bad key"));
    cron(&stack, "add --name watch --every 1s --message Look").await;
    has_ended(&stack, "watch", "skipped", 1).await;
    assert_eq!(stack.model.requests().len(), 1);
    held.release();
    let chat = stack.telegram.user(OWNER);
    assert!(chat.next_reply().await.contains("keeps failing"));
    stack.cli(&["cron", "run", "watch"]).await.fails(1);
    cron(&stack, "add --name last --at 1s --text Last").await;
    assert!(chat.next_reply().await.contains("Last"), "a reminder needs no provider, and no second alert came");
}

#[tokio::test]
async fn a_broken_jobs_file_is_reported_once_and_its_last_good_jobs_go_on() {
    let stack = Stack::start(TELEGRAM).await;
    let good = "jobs:\n  - name: water\n    every: 1h\n    text: Drink\n";
    stack.write("jobs.yaml", good);
    eventually("the file is applied", async || cron(&stack, "list").await[0]["name"] == "water").await;
    stack.write("jobs.yaml", good.replace("1h", "hourly"));
    let chat = stack.telegram.user(OWNER);
    assert!(chat.next_reply().await.contains("line 3, job `water`"));
    stack.restart().await;
    let listing = stack.cli(&["cron", "list"]).await;
    assert!(listing.ok().contains("every 1h") && listing.stderr.contains("line 3"));
    assert!(stack.service("scheduler").await["problems"][0].as_str().unwrap().contains("line 3"));
    cron(&stack, "run water").await;
    assert!(chat.next_reply().await.contains("Drink"));
}

#[tokio::test]
async fn a_heartbeat_is_free_when_empty_quiet_when_well_and_speaks_when_not() {
    let stack = Stack::prepare(TELEGRAM).await;
    stack.edit_config("agents: {defaults: {heartbeat: {every: 1s, to: me, suppressOk: true}}}").await;
    stack.write("workspace/HEARTBEAT.md", "# Checks\n\n- [ ]\n");
    stack.up().await;
    let chat = stack.telegram.user(OWNER);
    has_ended(&stack, "heartbeat-main", "quiet", 2).await;
    assert!(stack.model.requests().is_empty());

    chat.asks("A long private chat").await;
    stack.model.will_say("HEARTBEAT_OK").will_say("The disk is full.").set_brain(|_| Answer::say("HEARTBEAT_OK"));
    stack.write("workspace/HEARTBEAT.md", "- Check the disk\n");
    assert_eq!(chat.next_reply().await, "The disk is full.");
    let beat = stack.model.request_where(|request| request.contains("Check the disk")).await;
    assert!(!beat.assistant_texts().concat().contains("A long private chat"));
    assert_eq!(beat.user_texts().len(), 1);
}

#[tokio::test]
async fn a_guests_job_has_a_guests_tools_and_stops_when_the_guest_is_shut_out() {
    let stack = Stack::start("channels: {telegram: {accounts: {default: {allowFrom: [1001, 1003]}}}}").await;
    let guest = stack.telegram.user(1003);
    stack.model.will_call("cron", json!({"action": "add", "name": "news", "every": "1h", "message": "Find news"}));
    guest.asks("Every hour, find news").await;
    stack.model.will_say("No news.");
    cron(&stack, "run news").await;
    assert_eq!(guest.next_reply().await, "No news.");
    let turn = stack.model.last_request();
    assert!(turn.has_tool("web_fetch") && !turn.has_tool("read") && !turn.has_tool("exec"));

    stack.edit_config("channels: {telegram: {accounts: {default: {allowFrom: [1001]}}}}").await;
    stack.cli(&["cron", "run", "news"]).await.fails(1);
    assert_eq!(outcomes(&stack, "news").await, ["sent", "refused"]);
}

#[tokio::test]
async fn a_heartbeat_whose_key_is_refused_alerts_the_owner_once() {
    let stack = Stack::prepare(TELEGRAM).await;
    stack.edit_config("agents: {defaults: {heartbeat: {every: 1s, to: me}}}").await;
    stack.write("workspace/HEARTBEAT.md", "- Check the disk\n");
    stack.model.require_key("a-newer-key");
    stack.up().await;
    let chat = stack.telegram.user(OWNER);
    assert!(chat.next_reply().await.contains("keeps failing"));
    stack.cli(&["cron", "run", "heartbeat-main"]).await.fails(1);
    cron(&stack, "add --name last --at 1s --text Last").await;
    assert!(chat.next_reply().await.contains("Last"), "a second alert came");
}

#[tokio::test]
async fn a_job_that_is_removed_in_mid_turn_stops_unless_the_turn_removed_it() {
    let stack = Stack::start(TELEGRAM).await;
    let _held = stack.model.will_hold(Answer::say("Too late."));
    let job = cron(&stack, "add --name slow --at 1s --message Think").await;
    stack.model.next_request().await;
    cron(&stack, "remove slow").await;
    has_ended(&stack, job["id"].as_str().unwrap(), "stopped", 1).await;

    stack.model.will_call("cron", json!({"action": "remove", "name": "watch"})).will_say("It has come.");
    cron(&stack, "add --name watch --every 1s --message Look").await;
    assert_eq!(stack.telegram.user(OWNER).next_reply().await, "It has come.");
    assert_eq!(cron(&stack, "list").await, json!([]));
}

#[tokio::test]
async fn a_reminder_is_put_off_by_its_button_and_a_watching_job_is_edited_and_knows_its_last_run() {
    let stack = Stack::start(TELEGRAM).await;
    let chat = stack.telegram.user(OWNER);
    cron(&stack, "add --name oven --at 1s --text Oven").await;
    chat.presses(&chat.sees("⏰ Oven").await, "Later");
    chat.sees("I will remind you again").await;
    eventually("it is a job again", async || cron(&stack, "list").await[0]["source"] == "me").await;

    cron(&stack, "add --name price --every 1d --count 7 --message Watch --disabled").await;
    let edited = cron(&stack, "edit price --every 14d --from 2030-01-02T09:00 --count 0 --disabled=false").await;
    assert_eq!([&edited["schedule"], &edited["nextRun"]], ["every 14d from 2030-01-02 09:00", "2030-01-02T06:00:00Z"]);
    stack.model.will_say("It costs 48271.").will_say("The same. NO_REPLY");
    assert_eq!(cron(&stack, "run price").await["outcome"], "sent");
    assert_eq!(cron(&stack, "run price").await["outcome"], "quiet");
    assert!(stack.model.last_request().contains("It costs 48271."));
}
