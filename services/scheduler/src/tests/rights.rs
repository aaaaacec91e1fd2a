use serde_json::json;
use service::{Arguments, Scope, ToolCall};

use super::*;
use crate::tool::Cron;

pub(super) fn person(name: &str) -> Scope {
    Scope {
        agent: "main".into(),
        person: name.into(),
        conversation: name.into(),
        owner: name == "me",
        ..Scope::default()
    }
}

fn in_group(name: &str) -> Scope {
    Scope { group: true, conversation: "telegram:-100".into(), ..person(name) }
}

fn reminder(text: &str) -> Value {
    json!({"action": "add", "at": "tomorrow 9:00", "text": text, "message": "", "to": ""})
}

impl World {
    async fn call_as(&self, id: &str, scope: &Scope, arguments: Value) -> Result<String, String> {
        let call = ToolCall { id: id.into(), scope: scope.clone(), ..ToolCall::default() };
        self.step(async |ledger| Cron::parse(&arguments).unwrap().answer(ledger, &call).await).await
    }

    pub(super) async fn call(&self, scope: &Scope, arguments: Value) -> Result<String, String> {
        self.call_as(&bus::join::random_id(), scope, arguments).await
    }

    pub(super) async fn seen_by(&self, scope: &Scope) -> String {
        self.call(scope, json!({"action": "list"})).await.unwrap()
    }
}

#[test]
fn the_tool_is_cheap_to_describe() {
    let spec = Cron::spec();
    let bytes = spec.description.len() + spec.parameters.to_string().len();
    assert!(bytes < 1000, "{bytes}");
}

#[tokio::test]
async fn a_repeated_call_adds_one_job_which_fires_with_its_creators_scope() {
    let mut world = World::at("2027-01-04 12:00").await;
    let answer = world.call_as("call-1", &person("anna"), reminder("Call mum")).await.unwrap();
    assert!(answer.ends_with("next Tue 2027-01-05 09:00:00 Europe/Berlin"), "{answer}");
    assert_eq!(world.call_as("call-1", &person("anna"), reminder("Call mum")).await.unwrap(), answer);
    let wakes = world.fire_at(utc("2027-01-05 08:00")).await;
    assert_eq!(wakes.into_iter().map(|wake| wake.creator).collect::<Vec<_>>(), [Some(person("anna"))]);
}

#[tokio::test]
async fn each_sees_and_changes_only_what_is_theirs_to_see() {
    let world = World::at("2027-01-04 12:00").await;
    for (scope, text) in [(person("me"), "ring"), (person("anna"), "party"), (in_group("me"), "standup")] {
        world.call(&scope, reminder(text)).await.unwrap();
    }
    for (scope, expected) in [
        (person("me"), vec!["ring", "standup"]),
        (person("anna"), vec!["party"]),
        (Scope { agent: "family".into(), ..person("anna") }, vec![]),
        (in_group("me"), vec!["standup"]),
        (in_group("anna"), vec![]),
        (Scope { ceiling: Some(vec!["cron".into()]), ..person("me") }, vec![]),
    ] {
        let seen = world.seen_by(&scope).await;
        assert_eq!(
            ["ring", "party", "standup"].into_iter().filter(|text| seen.contains(text)).collect::<Vec<_>>(),
            expected
        );
    }
    let owners = world.job("ring").await.id;
    for action in ["remove", "run"] {
        let refusal = world.call(&person("anna"), json!({"action": action, "id": owners})).await.unwrap_err();
        assert!(refusal.starts_with("there is no job"));
    }
    world.call(&person("anna"), json!({"action": "remove", "name": "party"})).await.unwrap();
    assert_eq!(world.seen_by(&person("anna")).await, "No jobs.");
}

#[tokio::test]
async fn a_guest_cannot_aim_at_others_flood_or_hoard() {
    let world = World::at("2027-01-04 12:00").await;
    let anna = person("anna");
    for (key, value, expected) in [
        ("to", "me", "only an owner"),
        ("to", "telegram:1001", "only an owner"),
        ("agent", "family", "only an owner"),
        ("cron", "0,1 9 * * *", "at most every 5 minutes"),
    ] {
        let mut arguments = json!({"action": "add", "cron": "0 9 * * *", "text": "x"});
        arguments[key] = value.into();
        assert!(world.call(&anna, arguments).await.unwrap_err().contains(expected), "{key}");
    }
    for number in 0..20 {
        world
            .call(&anna, json!({"action": "add", "every": "1h", "text": number.to_string(), "to": "Anna"}))
            .await
            .unwrap();
    }
    assert!(world.call(&anna, reminder("x")).await.unwrap_err().contains("20 jobs"));
}

#[tokio::test]
async fn a_jobs_turn_may_set_some_one_off_reminders_and_starts_nothing_else() {
    let world = World::at("2027-01-04 12:00").await;
    world.add(json!({"name": "digest", "every": "1d", "message": "x"})).await.unwrap();
    let job = Scope { unattended: true, ..person("me") };
    for arguments in [
        json!({"action": "add", "every": "1h", "text": "x"}),
        json!({"action": "add", "cron": "0 9 * * *", "message": "x"}),
        json!({"action": "add", "at": "1s", "message": "x"}),
        json!({"action": "run", "name": "digest"}),
        json!({"action": "update", "name": "digest", "every": "1s"}),
        json!({"action": "enable", "name": "digest"}),
    ] {
        assert!(world.call(&job, arguments).await.unwrap_err().contains("a job"));
    }
    assert_eq!(world.seen_by(&job).await.lines().count(), 1);
    for number in 0..50 {
        world.call(&job, reminder(&number.to_string())).await.unwrap();
    }
    assert!(world.call(&job, reminder("x")).await.unwrap_err().contains("50 reminders"));
    world.call(&person("me"), reminder("x")).await.unwrap();
}

#[tokio::test]
async fn an_argument_that_does_not_fit_the_action_is_refused_by_name() {
    let world = World::at("2027-01-04 12:00").await;
    let me = person("me");
    world.call(&me, reminder("tea")).await.unwrap();
    world.call(&me, reminder("milk")).await.unwrap();
    let id = world.job("tea").await.id;
    for (arguments, named) in [
        (json!({"action": "add", "id": id, "at": "1h", "text": "x"}), "`id`"),
        (json!({"action": "run", "id": id, "at": "1h", "to": "anna"}), "`at`, `to`"),
        (json!({"action": "remove", "id": id, "name": "milk"}), "`name`"),
        (json!({"action": "list", "agent": "family"}), "`agent`"),
    ] {
        assert!(world.call(&me, arguments).await.unwrap_err().contains(named), "{named}");
    }
    assert!(!world.call(&me, json!({"action": "list", "id": id})).await.unwrap().contains("milk"));
    world.call(&me, json!({"action": "remove", "id": id, "name": "Tea", "text": ""})).await.unwrap();
}
