use llmagent_tests::outside_data;

use super::*;

const METERS: &str = "---\nname: meters\ndescription: Meters tool: sends the readings\n\
    metadata: {openclaw: {requires: {env: [METERS_TOKEN]}}}\n---\nRun `sh {baseDir}/send.sh`.\n";

#[tokio::test]
async fn a_new_skill_is_named_in_the_prompt_and_its_body_comes_on_demand() {
    let stack = Stack::start("").await;
    stack.write("workspace/skills/meters/SKILL.md", METERS);
    has(&stack.cli(&["skills", "list"]).await.ok(), "METERS_TOKEN");
    stack.ask("Hello").await;
    assert!(!stack.model.last_request().contains("Meters tool"));

    stack.edit_config("skills: {entries: {meters: {env: {METERS_TOKEN: token-of-the-meters}}}}").await;
    stack.ask("Hello").await;
    let request = stack.model.last_request();
    has(&request.system(), "meters (skills/meters/SKILL.md): Meters tool: sends the readings");
    assert!(!request.contains("send.sh"));

    let command = format!("sh {}/send.sh", stack.path("workspace/skills/meters").canonicalize().unwrap().display());
    stack.ask("/skill meters 12 and 34").await;
    has(&stack.model.last_request().last_user_text(), &command);
    has(&result_of(&stack, "read", json!({"path": "skills/meters/SKILL.md"})).await, &command);
}

#[tokio::test]
async fn a_skills_script_is_approved_once_for_its_current_content() {
    let stack = Stack::prepare("channels: {telegram: {}}").await;
    stack.write(".env", "METERS_TOKEN=token-of-the-meters\n");
    stack.write("skills/meters/SKILL.md", METERS);
    let script = stack.write("skills/meters/send.sh", "echo sent $1 with $METERS_TOKEN\n");
    stack.up().await;
    repeat_results(&stack);
    let chat = stack.telegram.user(OWNER);
    let send = |reading: u32| {
        stack.model.will_call("exec", json!({"command": format!("sh {} {reading}", script.display())}));
        chat.writes("Send the reading.");
    };
    send(12);
    let question = chat.sees("send.sh 12").await;
    has(&question.text, "METERS_TOKEN");
    chat.presses(&question, "Approve");
    chat.sees("result: sent 12 with [secret]").await;

    stack.restart().await;
    send(13);
    chat.sees("result: sent 13").await;

    stack.write("skills/meters/send.sh", "echo changed\n");
    send(14);
    assert_eq!(chat.sees("send.sh 14").await.labels(), ["Approve", "Deny"]);
}

#[tokio::test]
async fn published_skills_are_listed_with_their_descriptions_and_gates() {
    let Some(corpus) = outside_data("data/corpus/skills") else { return };
    let stack = Stack::start("").await;
    let mut texts = Vec::new();
    for folder in std::fs::read_dir(corpus).unwrap().flatten() {
        let name = folder.file_name().into_string().unwrap();
        let text = std::fs::read(folder.path().join("SKILL.md"));
        stack.write(format!("skills/{name}/SKILL.md"), text.as_ref().unwrap());
        texts.push((name, String::from_utf8(text.unwrap()).unwrap()));
    }
    let listed = stack.cli_json(&["skills", "list"]).await;
    let listed = listed.as_array().unwrap();
    assert_eq!(listed.len(), texts.len());
    let find = |name: &str| listed.iter().find(|skill| skill["name"] == name).unwrap_or_else(|| panic!("no {name}"));
    for (name, text) in &texts {
        let description = find(name)["description"].as_str().unwrap();
        match text.lines().find_map(|line| line.strip_prefix("description: ")) {
            Some(written) => assert_eq!(description, written.trim().trim_matches('"')),
            None => has(text, domain::text::head(description, 40)),
        }
    }
    let reasons = [
        ("apple-notes", "darwin"),
        ("discord", "channels.discord"),
        ("goplaces", "GOOGLE_PLACES_API_KEY"),
        ("hardware", "i2c"),
        ("trello", "TRELLO_TOKEN"),
        ("voice-call", "plugins.entries.voice-call.enabled"),
    ];
    reasons.iter().for_each(|(name, why)| has(find(name)["inactive"].as_str().unwrap(), why));
    for (name, text) in &texts {
        assert!(text.contains("\nmetadata:") || find(name)["inactive"].is_null(), "{name}");
    }
}

#[tokio::test]
async fn a_line_from_a_skills_text_gets_its_key_which_is_then_stored_nowhere() {
    const KEY: &str = "key-of-the-list";
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let site = listener.local_addr().unwrap();
    let answer = async |headers: axum::http::HeaderMap| {
        let given = headers["authorization"].to_str().unwrap().to_owned();
        if given == KEY { format!("milk for {given}") } else { "wrong key".into() }
    };
    tokio::spawn(async move { axum::serve(listener, axum::Router::new().fallback(answer)).await });
    let stack = Stack::prepare(format!(
        "{{channels: {{telegram: {{}}}}, skills: {{entries: {{todo: {{hosts: ['{site}']}}}}}}}}"
    ))
    .await;
    let line = format!("curl -s -H \"Authorization: $TODO_KEY\" {site}/items | sort");
    stack.write(".env", format!("TODO_KEY={KEY}\n"));
    let front = "description: x\nmetadata: {openclaw: {requires: {env: [TODO_KEY]}}}";
    stack.write("skills/todo/SKILL.md", format!("---\n{front}\n---\n```bash\n{line}\n```\n"));
    stack.up().await;
    repeat_results(&stack);
    let chat = stack.telegram.user(OWNER);
    stack.model.will_call("read", json!({"path": stack.path("skills/todo/SKILL.md")}));
    stack.model.will_call("exec", json!({"command": line}));
    chat.writes("What is on the list?");
    let question = chat.sees("Programs: curl, sort").await;
    stack.restart().await;
    chat.presses(&question, "Approve");
    chat.sees("result: milk for [secret]").await;
    has(&stack.cli(&["why"]).await.ok(), "todo");

    stack.model.will_call("exec", json!({"command": format!("{line}; echo again")}));
    chat.writes("/todo");
    chat.sees("result: milk for [secret]\nagain").await;
    stack.stop().await;
    let found =
        llmagent_tests::process::command("grep").args(["-rlF", KEY, "."]).current_dir(stack.path("")).output().await;
    assert_eq!(String::from_utf8_lossy(&found.unwrap().stdout), "./.env\n");
}
