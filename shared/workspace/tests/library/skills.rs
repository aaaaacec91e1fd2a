use std::os::unix::fs::symlink;

use domain::settings::SkillEntry;
use llmagent_workspace::Skill;

use super::*;

impl Bench {
    fn skills(&self) -> Vec<Skill> {
        self.toolkit.skills(&self.settings, &self.settings.agents[0], "main")
    }
}

fn skill(description: &str, metadata: &str) -> String {
    format!("---\ndescription: {description}\nmetadata: {metadata}\n---\nRun {{baseDir}}/run.sh\n")
}

#[tokio::test]
async fn skills_come_change_and_go_without_a_restart() {
    let bench = Bench::new();
    let descriptions = || {
        bench
            .skills()
            .into_iter()
            .filter(|s| s.listing.inactive.is_none())
            .map(|s| s.listing.description)
            .collect::<Vec<_>>()
    };
    assert!(descriptions().is_empty());
    put(&bench.home.join("skills/group/notes/SKILL.md"), skill("shared", ""));
    assert_eq!(descriptions(), ["shared"]);
    let shared = bench.skills().remove(0);
    let body = format!("Run {}/skills/group/notes/run.sh", bench.home.display());
    assert_eq!(bench.toolkit.skill_body(&shared).unwrap(), body);
    has(&bench.ok("read", json!({"path": shared.listing.location})).await, &body);
    for description in ["own 1", "own 2"] {
        bench.put("skills/notes/skill.md", skill(description, ""));
        assert_eq!(descriptions(), [description]);
    }
    assert_eq!(
        bench.skills()[1].listing.inactive.as_ref().map(ToString::to_string).as_deref(),
        Some("skills/notes/skill.md has the same name")
    );
    fs::remove_dir_all(bench.path("skills/notes")).unwrap();
    assert_eq!(descriptions(), ["shared"]);
}

#[test]
fn each_inactive_skill_says_why() {
    let mut bench = Bench::new();
    let gates = [
        ("{requires: {bins: ['sh'], anyBins: ['no-such', 'sh'], env: ['SET'], config: ['channels.vk']}}", None),
        ("{requires: {bins: ['sh', 'no-such']}}", Some("it needs the program no-such")),
        ("{requires: {anyBins: ['no-a', 'no-b']}}", Some("it needs the program no-a or no-b")),
        (
            "{requires: {env: ['UNSET'], config: ['channels.v']}}",
            Some("it needs the variable UNSET, the config key channels.v"),
        ),
        ("{always: true, requires: {env: ['UNSET']}}", None),
        ("{always: true, os: ['darwin']}", Some("it is only for darwin")),
        ("{skillKey: 'keyed', primaryEnv: 'KEY', requires: {env: ['KEY']}}", None),
        ("{skillKey: 'off'}", Some("skills.entries.off.enabled is false")),
        ("{requires: [", Some("its metadata is neither YAML nor JSON5 of at most 200 lists and maps")),
    ];
    for (place, (gate, _)) in gates.iter().enumerate() {
        bench.put(&format!("skills/{place}/SKILL.md"), skill("x", &format!("{{openclaw: {gate}}}")));
    }
    bench.settings.environment.insert("SET".into(), Secret::new("1"));
    bench.settings.truthy.push("channels.vk.token".into());
    bench
        .settings
        .skills
        .insert("keyed".into(), SkillEntry { api_key: Some(Secret::new("k")), ..SkillEntry::default() });
    bench.settings.skills.insert("off".into(), SkillEntry { disabled: true, ..SkillEntry::default() });
    let reasons: Vec<_> =
        bench.skills().into_iter().map(|skill| skill.listing.inactive.map(|why| why.to_string())).collect();
    assert_eq!(reasons, gates.map(|(_, reason)| reason.map(String::from)));
}

#[tokio::test]
async fn only_the_home_may_link_to_a_skill_elsewhere() {
    let bench = Bench::new();
    let elsewhere = bench.folder.path().join("repository/notes");
    put(&elsewhere.join("SKILL.md"), skill("linked", ""));
    bench.put("skills/.keep", "");
    symlink(&elsewhere, bench.path("skills/planted")).unwrap();
    has(&bench.skills()[0].listing.inactive.as_ref().unwrap().to_string(), "link out of the workspace");
    bench.fails("read", json!({"path": "skills/planted/SKILL.md"})).await;
    fs::create_dir(bench.home.join("skills")).unwrap();
    symlink(&elsewhere, bench.home.join("skills/notes")).unwrap();
    has(&bench.ok("read", json!({"path": bench.skills()[0].listing.location})).await, "linked");
}

#[tokio::test]
async fn a_script_runs_with_its_grants_until_the_skill_changes() {
    for mut bench in Bench::each_sandbox().await {
        let folder = bench.home.join("skills/shop");
        put(&folder.join("SKILL.md"), skill("x", "{llmagent: {browser: true}, openclaw: {requires: {env: ['KEY']}}}"));
        put(&folder.join("run.sh"), "#!/bin/sh\necho \"$1 $KEY ${#KEY} ${LLMAGENT_CDP_URL#ws://} [$OTHER]\"\n");
        bench.settings.environment.extend(["KEY", "OTHER"].map(|name| (name.into(), Secret::new(SECRET))));
        let command = format!("{}/run.sh", folder.display());

        let stale = bench.exec(&format!("{command} one")).await.approval.unwrap();
        ["run.sh one", "values of: KEY", "control of the browser"].iter().for_each(|part| has(&stale.summary, part));
        put(&folder.join("helper.py"), "");
        let again = bench.call_approved("exec", json!({"command": format!("{command} one")}), Some(stale.ticket)).await;
        let ticket = again.output.approval.unwrap().ticket;
        let ran = bench.call_approved("exec", json!({"command": format!("{command} one")}), Some(ticket)).await;
        assert_eq!(ran.output.text, "one [secret] 17 lent/180 []");

        bench.toolkit = Toolkit::new(&bench.home, &bench.home.join("state/agent-core")).with_child(CHILD);
        has(&bench.exec(&format!("bash {command} two")).await.text, "two [secret] 17");
        assert_eq!(bench.exec(&format!("sh -c 'echo [$KEY]' {command}")).await.text, "[]");
        put(&folder.join("helper.py"), "changed");
        assert!(bench.exec(&command).await.approval.is_some());
    }
}
