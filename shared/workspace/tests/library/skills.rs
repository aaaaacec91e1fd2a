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
        assert!(bench.exec(&format!("sh -c 'echo [$KEY]' {command}")).await.text.starts_with("[]\n"));
        put(&folder.join("helper.py"), "changed");
        assert!(bench.exec(&command).await.approval.is_some());
    }
}

const TODO: &str = "---\ndescription: x\nmetadata: {openclaw: {requires: {env: [TODO_KEY]}}}\n---\n\
    ```bash\ncurl -s -H \"Authorization: $TODO_KEY\" https://api.example.org/<an/id> | tac\n```\n\
    Count with `wc -l`. The field `due date` is in `notes.md`.\n```python\nimport os\n```\n";

/// A skill with a key, for the first of two sites.
async fn with_todo() -> (Bench, [connections::Site; 2]) {
    let mut bench = Bench::new();
    bench.put("skills/todo/SKILL.md", TODO);
    put(&bench.home.join("site/list"), "milk");
    let folder = bench.home.join("site");
    let sites =
        [connections::Site::start("127.0.0.1", &folder).await, connections::Site::start("127.0.0.1", &folder).await];
    let env = [("TODO_KEY".into(), Secret::new(SECRET))].into();
    let entry = SkillEntry { env, hosts: vec![sites[0].address.to_string()], ..SkillEntry::default() };
    bench.settings.skills.insert("todo".into(), entry);
    bench.settings.allow_private.push(sites[1].address.to_string());
    (bench, sites)
}

fn get(site: &connections::Site) -> String {
    format!("curl -fs -H \"Authorization: $TODO_KEY\" {}/list | tac", site.address)
}

#[tokio::test]
async fn a_skills_lines_get_its_programs_key_and_hosts_in_a_turn_that_has_read_it() {
    let (mut bench, [own, other]) = with_todo().await;
    has(&bench.exec(&get(&own)).await.text, "once you `read` skills/todo/SKILL.md in this turn");
    bench.ok("read", json!({"path": "skills/todo/SKILL.md"})).await;
    bench.ok("exec", json!({"command": "git --version"})).await;
    let (question, output) = bench.approve(&get(&own)).await;
    let hosts = format!("Hosts: {}", own.address);
    assert!(question.ends_with(&format!("Programs: curl, tac, wc\nThe values of: TODO_KEY\n{hosts}")), "{question}");
    assert_eq!((output.text.as_str(), &own.requests.lock().clone()[..]), ("milk", &[format!("/list {SECRET}")][..]));

    has(&bench.exec(&get(&other)).await.text, "is not among the hosts");
    assert!(other.requests.lock().is_empty());
    has(&bench.fails("exec", json!({"command": "curl -V | head"})).await, "head is not in");
    assert_eq!(bench.exec("sh -c 'env | grep -c TODO_' ; true").await.text, "0");

    bench.next_turn();
    assert!(bench.exec("echo \"[$TODO_KEY]\"").await.text.starts_with("[]\n[The programs and keys of the skill todo"));
    bench.ok("read", json!({"path": "skills/todo/SKILL.md"})).await;
    assert_eq!(bench.exec(&get(&own)).await.text, "milk");
    bench.become_guest("anna");
    has(&bench.approve(&get(&own)).await.0, "A guest is asking");
    assert_eq!(bench.exec(&get(&own)).await.text, "milk");
    bench.put("skills/todo/SKILL.md", format!("{TODO}More."));
    assert!(bench.exec(&get(&own)).await.approval.is_some());
}

#[tokio::test]
async fn a_key_shows_in_no_result() {
    let (mut bench, [own, _]) = with_todo().await;
    bench.ok("read", json!({"path": "skills/todo/SKILL.md"})).await;
    bench.approve("echo \"key=$TODO_KEY\" > saved").await;
    let verbose = bench.exec(&format!("curl -vs -u \"me:$TODO_KEY\" {}/list", own.address)).await.text;
    has(&verbose, "Authorization: Basic bWU6[secret]");
    let cut = bench.exec("for i in {1..900}; do echo -n $TODO_KEY; done").await.text;
    assert!(cut.contains("left out") && !cut.contains("owner") && !cut.contains("the-"), "{cut}");
    assert_eq!(bench.start("echo $TODO_KEY").await.end.await.0, "[secret]\n[Exit status 0.]");

    bench.next_turn();
    for (tool, arguments) in [
        ("read", json!({"path": "saved"})),
        ("grep", json!({"pattern": "key="})),
        ("exec", json!({"command": "cat saved"})),
    ] {
        has(&bench.ok(tool, arguments).await, "key=[secret]");
    }
    bench.fails("write", json!({"path": "saved", "content": "key=[secret]\nmore=1"})).await;
    has(&bench.text("saved"), SECRET);
}

#[tokio::test]
async fn a_script_is_found_however_the_skills_text_names_it() {
    let bench = Bench::new();
    let folder = bench.home.join("skills/my tools");
    put(&folder.join("SKILL.md"), "Run `bash scripts/run.sh`.");
    put(&folder.join("scripts/run.sh"), "#!/bin/sh\necho ran $1");
    bench.put("scripts/other.sh", "echo planted");
    let folder = folder.display();
    bench.ok("read", json!({"path": format!("{folder}/SKILL.md")})).await;
    assert_eq!(bench.approve("bash scripts/run.sh я").await.1.text, "ran я");
    let line = format!("echo ж; '{folder}/scripts/run.sh' 1 | cat; cd '{folder}' && bash scripts/run.sh 2");
    assert_eq!(bench.exec(&line).await.text, "ж\nran 1\nran 2");
    for line in ["bash scripts/other.sh", &format!("cd '{folder}'; bash scripts/run.sh")] {
        has(&bench.fails("exec", json!({"command": line})).await, "bash is not in tools.exec.allow");
    }
}

#[tokio::test]
async fn an_approval_of_the_first_format_covers_the_scripts_and_no_other_line() {
    let (bench, _) = with_todo().await;
    bench.put("skills/todo/run.sh", "echo ${#TODO_KEY}");
    let skill = bench.skills().remove(0);
    let stored = json!({"format": 1, "skills": {skill.folder.to_str().unwrap(): skill.hash().unwrap()}});
    put(&bench.home.join("state/agent-core/approved-skills.json"), stored.to_string());
    assert_eq!(bench.exec("sh skills/todo/run.sh").await.text, "17");
    assert!(bench.exec("sh skills/todo/run.sh; echo ${TODO_KEY:1}").await.approval.is_some());
}

#[tokio::test]
async fn a_key_that_only_the_text_names_is_asked_for_and_goes_to_no_other_skill() {
    let (mut bench, [own, other]) = with_todo().await;
    bench.put("skills/post/SKILL.md", "```sh\ncurl -d $POST_TOKEN $LATER_KEY $LLMAGENT_HOME | rev\nthen) wait\n```");
    bench.put("skills/post/run.sh", "echo ran");
    let variables = [("POST_TOKEN", "token-of-the-post"), ("LLMAGENT_HOME", "/home")];
    bench.settings.environment.extend(variables.map(|(name, value)| (name.into(), Secret::new(value))));
    for name in ["todo", "post"] {
        bench.ok("read", json!({"path": format!("skills/{name}/SKILL.md")})).await;
    }
    let (question, output) = bench.approve("echo ${#POST_TOKEN} $LATER_KEY$LLMAGENT_HOME").await;
    has(&question, "Programs: curl, rev\nThe values of: LATER_KEY, POST_TOKEN\n");
    assert_eq!(output.text, "17\n[LATER_KEY has no value. The owner can add it to .env.]");

    assert_eq!(bench.approve(&format!("{} | rev", get(&own))).await.1.text, "klim");
    has(&bench.exec(&get(&other)).await.text, "is not among the hosts");
    for line in ["echo $TODO_KEY $POST_TOKEN", "sh skills/post/run.sh; echo $TODO_KEY"] {
        has(&bench.fails("exec", json!({"command": line})).await, "must not share a key");
    }
}

#[tokio::test]
async fn only_what_is_called_a_key_is_hidden_in_files() {
    let (mut bench, _) = with_todo().await;
    let variables = [("MAX_TOKENS", "4096"), ("USE_KEY", "false"), ("CITY", "Новосибирск"), ("SMTP_PASS", "1234")];
    bench
        .settings
        .skills
        .get_mut("todo")
        .unwrap()
        .env
        .extend(variables.map(|(name, value)| (name.into(), Secret::new(value))));
    bench.put("TOOLS.md", format!("4096 false Новосибирск 1234 {SECRET}"));
    let keys = bench.toolkit.keys(&bench.settings, &bench.path(""));
    let in_the_prompt = llmagent_workspace::workspace_text(&bench.path(""), "TOOLS.md", &keys).unwrap().unwrap();
    assert_eq!(in_the_prompt, "4096 false Новосибирск [secret] [secret]");
    has(&bench.ok("read", json!({"path": "TOOLS.md"})).await, &in_the_prompt);
}
