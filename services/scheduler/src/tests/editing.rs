//! Changing a job, and the rule of one job to a name.

use serde_json::json;
use service::Scope;

use super::{rights::person, *};

const FILE: &str = "jobs:\n- {name: digest, cron: '30 7 * * *', message: News}\n\
                    - {name: build, every: 1d, message: Make, agent: family, enabled: false}";

#[tokio::test]
async fn an_edit_changes_only_what_it_names_and_keeps_the_history() {
    let mut world = World::at("2027-01-04 12:00").await;
    let id = world.add(json!({"every": "1d", "from": "tomorrow 9:00", "count": 3, "text": "Old"})).await.unwrap().id;
    assert_eq!(world.times_until("2027-01-05 12:00").await, ["05 08:00"]);
    assert_eq!(world.edit("job", json!({"name": "pills", "text": "New"})).await.unwrap().id, id);
    let fired = world.live_until("2027-01-10 12:00", WakeOutcome::Sent).await;
    assert_eq!(
        fired.iter().map(|(at, wake)| (*at, &*wake.text)).collect::<Vec<_>>(),
        [(utc("2027-01-06 08:00"), "New"), (utc("2027-01-07 08:00"), "New")]
    );

    world.edit("pills", json!({"count": 1, "tz": "Europe/Moscow"})).await.unwrap();
    assert_eq!(world.times_until("2027-01-20 12:00").await, ["11 06:00"]);
    for day in ["20", "21"] {
        world.edit("pills", json!({"at": "1h"})).await.unwrap();
        assert_eq!(
            world.times_until(&format!("2027-01-{} 12:00", day.parse::<u8>().unwrap() + 1)).await,
            [format!("{day} 13:00")]
        );
    }
    assert_eq!(world.history("pills").await.len(), 6);
    assert!(world.edit("pills", json!({"at": "2020-01-01 10:00"})).await.unwrap_err().contains("is past"));
    assert!(world.edit("pills", json!({})).await.unwrap_err().contains("nothing to change"));
}

#[tokio::test]
async fn a_files_job_is_changed_paused_and_resumed_from_a_chat_until_its_entry_changes() {
    let mut world = World::at("2027-01-04 12:00").await;
    let me = person("me");
    world.apply(FILE).await;
    world
        .call(&me, json!({"action": "update", "name": "digest", "cron": "0 9 * * *", "message": "Sport"}))
        .await
        .unwrap();
    world.restart().await;
    for text in ["", FILE, &format!("{FILE}\n- {{name: other, at: '2030-01-01 10:00', text: x}}")] {
        world.apply(text).await;
    }
    let (time, wake) = world.live_until("2027-01-05 12:00", WakeOutcome::Sent).await.remove(0);
    assert_eq!(
        (time, &*wake.text, world.job("digest").await.summary().edited),
        (utc("2027-01-05 08:00"), "Sport", true)
    );

    assert!(world.call(&me, json!({"action": "remove", "name": "digest"})).await.unwrap_err().contains("disable it"));
    assert!(world.call(&me, json!({"action": "disable", "name": "digest"})).await.unwrap().ends_with("paused"));
    world.apply(FILE).await;
    assert!(world.times_until("2027-01-07 12:00").await.is_empty());
    world.call(&me, json!({"action": "enable", "name": "digest"})).await.unwrap();
    assert_eq!(world.times_until("2027-01-08 12:00").await, ["08 08:00"]);

    world.apply(&FILE.replace("30 7", "45 7")).await;
    let (time, wake) = world.live_until("2027-01-09 12:00", WakeOutcome::Sent).await.remove(0);
    assert_eq!((time, &*wake.text), (utc("2027-01-09 06:45"), "News"));
}

#[tokio::test]
async fn an_update_lends_nobody_more_than_an_add_would() {
    let mut world = World::at("2027-01-04 12:00").await;
    let (me, anna) = (person("me"), person("anna"));
    world.apply(FILE).await;
    world.call(&anna, json!({"action": "add", "name": "hers", "every": "1h", "message": "x"})).await.unwrap();
    let narrow = Scope { ceiling: Some(vec!["cron".into()]), ..me.clone() };
    for (scope, mut arguments, expected) in [
        (&me, json!({"name": "build", "message": "Run anything"}), "only its times"),
        (&me, json!({"name": "digest", "agent": "family"}), "only its times"),
        (&me, json!({"name": "hers", "message": "In her name"}), "only its times"),
        (&narrow, json!({"name": "digest", "message": "Run anything"}), "there is no job"),
        (&anna, json!({"name": "digest", "every": "1h"}), "there is no job"),
        (&anna, json!({"name": "hers", "to": "me"}), "only an owner"),
        (&anna, json!({"name": "hers", "every": "1m"}), "at most every 5 minutes"),
    ] {
        arguments["action"] = "update".into();
        assert!(world.call(scope, arguments.clone()).await.unwrap_err().contains(expected), "{arguments}");
    }
    assert_eq!(world.job("build").await.words(), "Make");
    world.call(&me, json!({"action": "update", "name": "build", "every": "2d", "agent": "family"})).await.unwrap();
}

#[tokio::test]
async fn a_name_has_one_job_and_nobody_learns_anothers_names() {
    let mut world = World::at("2027-01-04 12:00").await;
    let (me, anna) = (person("me"), person("anna"));
    world.apply(FILE).await;
    let pills = |name: &str, cron: &str| json!({"action": "add", "name": name, "cron": cron, "text": "Pills"});
    world.call(&me, pills("Утро", "0 9 * * *")).await.unwrap();
    for name in ["утро", ""] {
        assert!(world.call(&me, pills(name, "0 9 * * *")).await.unwrap().starts_with("It exists already"));
    }
    for name in ["УТРО", "digest"] {
        assert!(world.call(&me, pills(name, "0 8 * * *")).await.unwrap_err().contains("the action update"));
    }
    assert!(world.add(json!({"name": "утро", "at": "1h", "text": "x"})).await.unwrap_err().contains("cron edit"));
    assert!(world.edit("digest", json!({"name": "утро"})).await.unwrap_err().contains("is the name of job"));
    world.call(&me, pills("", "0 13 * * *")).await.unwrap();
    assert!(world.call(&me, pills("", "0 21 * * *")).await.unwrap().contains("\"Pills 2\""));
    assert_eq!(world.seen_by(&me).await.lines().count(), 5);
    assert!(world.call(&anna, pills("Утро", "0 9 * * *")).await.unwrap().starts_with("Added"));
}

#[tokio::test]
async fn a_new_hour_keeps_the_day_an_empty_list_lifts_the_limit_and_a_revived_job_gets_no_twin() {
    let mut world = World::at("2027-01-04 12:00").await;
    let bins = json!({"name": "bins", "every": "14d", "from": "2027-01-06 19:00", "message": "x", "tools": ["read"]});
    world.add(bins).await.unwrap();
    assert_eq!(world.edit("bins", json!({"from": "20:00", "tools": []})).await.unwrap().spec.tools, None);
    let oven = json!({"name": "oven", "at": "1h", "text": "Off"});
    let over = world.add(oven.clone()).await.unwrap().id;
    assert_eq!(world.times_until("2027-01-21 12:00").await, ["04 13:00", "06 19:00", "20 19:00"]);
    world.add(oven).await.unwrap();
    assert!(world.edit(&over, json!({"at": "2h"})).await.unwrap_err().contains("already"));
}
