use super::*;

#[tokio::test]
async fn a_makefile_cannot_read_the_secrets_the_config_or_another_agents_workspace() {
    let stack = Stack::prepare("agents: {list: [{id: main, default: true}, {id: family}]}").await;
    stack.write(".env", "TOKEN=secret-of-the-file\n");
    stack.set_env("OTHER_TOKEN", "secret-of-the-environment");
    stack.write("workspace-family/diary.md", "secret-of-the-family");
    stack.write("workspace/own.txt", "own file");
    stack.up().await;
    let home = stack.root();
    let core = stack.pid("agent-core").await;
    let files = [".env", "config.yaml", "workspace-family/diary.md", "state/agent-core/join.json"];
    let paths = files.map(|name| format!("../{name} {}", home.join(name).display())).join(" ");
    stack.write("workspace/Makefile", format!("all:\n\t@cat own.txt {paths} /proc/{core}/environ; env\n"));

    let confined = result_of(&stack, "exec", json!({"command": "make"})).await;
    has(&confined, "own file");
    assert!(!["secret-of", "test-key", "nats://"].iter().any(|secret| confined.contains(secret)), "{confined}");

    stack.edit_config("agents: {defaults: {sandbox: {mode: off}}}").await;
    let unconfined = result_of(&stack, "exec", json!({"command": "make"})).await;
    ["secret-of-the-file", "secret-of-the-family", "test-key"].iter().for_each(|secret| has(&unconfined, secret));
}

#[tokio::test]
async fn the_agent_writes_a_file_and_commits_it() {
    let stack = Stack::start("").await;
    stack.model.will_call("write", json!({"path": "план.md", "content": "Купить хлеб\n"}));
    for command in ["git init -q", "git add .", "git commit -m \"План; см. https://example.com/?a=1&b=2\""] {
        stack.model.will_call("exec", json!({"command": command}));
    }
    has(&result_of(&stack, "exec", json!({"command": "git show"})).await, "+Купить хлеб");
    has(
        &result_of(&stack, "exec", json!({"command": "curl x"})).await,
        "tools.exec.allow, which allows: git, go, make",
    );
}

/// Starts a `make` that notes its start and then waits. Returns the owner's chat.
async fn start_a_long_command(stack: &Stack) -> llmagent_tests::telegram::Chat {
    stack.write("workspace/Makefile", "all:\n\techo started >> runs; sleep 600\n");
    repeat_results(stack);
    stack.model.will_call("exec", json!({"command": "make"}));
    let chat = stack.telegram.user(OWNER);
    chat.writes("Build it.");
    eventually("the command runs", async || is_sleeping(stack)).await;
    chat
}

fn is_sleeping(stack: &Stack) -> bool {
    stack.processes().iter().any(|(_, command)| command.starts_with("sleep"))
}

#[tokio::test]
async fn a_command_dies_with_a_killed_core_and_is_not_run_again() {
    let stack = Stack::start("channels: {telegram: {}}").await;
    let chat = start_a_long_command(&stack).await;
    stack.kill("agent-core").await;
    has(&chat.next_reply().await, "outcome is unknown");
    eventually("the command is gone", async || !is_sleeping(&stack)).await;
    assert_eq!(stack.read("workspace/runs"), "started\n");
}

#[tokio::test]
async fn stop_ends_a_running_command() {
    let stack = Stack::start("channels: {telegram: {}}").await;
    let chat = start_a_long_command(&stack).await;
    chat.writes("/stop");
    eventually("the command is gone", async || !is_sleeping(&stack)).await;
    assert_eq!(chat.next_reply().await, "Stopped.");
    stack.model.will_say("Yes.");
    assert_eq!(chat.asks("Still there?").await, "Yes.");
    has(&stack.model.last_request().last_user_text(), "Still there?");
    assert_eq!(stack.read("workspace/runs"), "started\n");
}

#[tokio::test]
async fn a_guest_who_may_read_does_not_see_the_owners_notes() {
    let stack = Stack::start(
        "channels: {telegram: {accounts: {default: {allowFrom: [1001, 1003]}}}}\n\
         agents: {list: [{id: main, tools: {allow: [read, grep]}}]}",
    )
    .await;
    stack.write("workspace/USER.md", "The code is 4711.");
    stack.write("workspace/house.md", "The code of the gate is 1234.");
    repeat_results(&stack);
    for (person, sees_all) in [(1003, false), (OWNER, true)] {
        stack.model.will_call("grep", json!({"pattern": "code"}));
        has(&stack.telegram.user(person).asks("Which codes are there?").await, "1234");
        assert_eq!(stack.model.last_request().contains("4711"), sees_all);
    }
}

#[tokio::test]
async fn the_agent_clones_tests_in_the_background_and_edits_and_undo_restores_the_file() {
    let stack = Stack::start("channels: {telegram: {}}").await;
    stack.write("workspace/origin/greeting.txt", "привет\n");
    stack.write("workspace/origin/Makefile", "test:\n\t@until test -e ../go; do sleep 0.05; done; echo 3 passed\n");
    result_of(&stack, "exec", json!({"command": "cd origin && git init -q && git add . && git commit -qm first"}))
        .await;
    let chat = stack.telegram.user(OWNER);
    stack.model.will_call("exec", json!({"command": "git clone -q origin project"}));
    stack.model.will_call("exec", json!({"command": "make test", "workdir": "project", "background": true}));
    stack.model.will_call("edit", json!({"path": "project/greeting.txt", "oldText": "привет", "newText": "пока"}));
    stack.model.will_say("The tests are running.");
    assert_eq!(chat.asks("Clone it, test it and change the greeting.").await, "The tests are running.");
    assert_eq!(stack.read("workspace/project/greeting.txt"), "пока\n");
    has(&stack.cli(&["status"]).await.ok(), "make test");

    stack.write("workspace/go", "");
    has(&chat.next_reply().await, "3 passed");
    has(&chat.asks("/undo").await, "Restored: project/greeting.txt");
    assert_eq!(
        result_of(&stack, "exec", json!({"command": "git -C project status -sb | while read l; do echo x; done"}))
            .await,
        "x"
    );
    assert!(stack.path("workspace/go").exists());
}

#[tokio::test]
async fn a_background_command_dies_with_the_core_and_is_reported_as_lost() {
    let stack = Stack::start("{channels: {telegram: {}}, tools: {exec: {security: full}}}").await;
    let chat = stack.telegram.user(OWNER);
    stack.model.will_call("exec", json!({"command": "sleep 600", "background": true})).will_say("Started.");
    chat.asks("Wait.").await;
    eventually("the command runs", async || is_sleeping(&stack)).await;
    stack.kill("agent-core").await;
    has(&chat.next_reply().await, "It was lost");
    eventually("the command is gone", async || !is_sleeping(&stack)).await;
}

#[tokio::test]
async fn always_puts_the_programs_into_the_config_and_into_the_agents_own_list() {
    let config = "{channels: {telegram: {}}, language: ru, tools: {exec: {onMiss: ask}}, \
        agents: {list: [{id: main, tools: {exec: {allow: [git]}}}]}}";
    let stack = Stack::start(config).await;
    repeat_results(&stack);
    let chat = stack.telegram.user(OWNER);
    stack.model.will_call("exec", json!({"command": "seq 2 | tac"}));
    chat.writes("Посчитай.");
    let question = chat.sees("Нет в списке разрешённых: seq, tac").await;
    assert_eq!(question.labels(), ["Разрешить", "Всегда", "Отказать"]);
    chat.presses(&question, "Всегда");
    chat.sees("result: 2\n1").await;
    assert_eq!(result_of(&stack, "exec", json!({"command": "seq 3 | tac"})).await, "3\n2\n1");
    assert_eq!(stack.cli_json(&["can"]).await["programs"], json!(["git", "seq", "tac"]));
}

/// Runs its arguments under a seccomp filter that has a listener, as WSL does. A process can have only one such.
const WITH_A_LISTENER: &str = "
import ctypes, platform, struct, subprocess, sys
libc = ctypes.CDLL(None)
allow = ctypes.create_string_buffer(struct.pack('HBBI', 6, 0, 0, 0x7fff0000))
libc.prctl(38, 1, 0, 0, 0)
seccomp = {'x86_64': 317, 'aarch64': 277}[platform.machine()]
assert libc.syscall(seccomp, 1, 8, struct.pack('HP', 1, ctypes.addressof(allow))) >= 0
sys.exit(subprocess.call(sys.argv[1:]))";

#[tokio::test]
async fn where_the_guard_cannot_work_a_program_has_no_network_until_the_owner_grants_all_of_it() {
    let stack = Stack::prepare("tools: {exec: {allow: [curl]}}").await;
    let cli = async |arguments: &[&str]| {
        let mut python = stack.program("python3");
        python.args(["-c", WITH_A_LISTENER]).arg(llmagent_tests::binary("llmagent")).args(arguments);
        llmagent_tests::Output::of(&mut python, b"").await.ok()
    };
    let address = stack.model.url().split('/').nth(2).unwrap().to_owned();
    stack.edit_config(json!({"network": {"allowPrivate": [address]}})).await;
    for (network, can, told) in
        [("guarded", "cannot hold a program", "sandbox.network: open"), ("open", "WHOLE", "HTTP")]
    {
        stack.edit_config(json!({"agents": {"defaults": {"sandbox": {"network": network}}}})).await;
        has(&cli(&["can"]).await, can);
        stack.model.will_call("exec", json!({"command": format!("curl -sI {address}")})).will_say("Done.");
        cli(&["ask", "Try."]).await;
        has(&stack.model.last_request().last_tool_result(), told);
    }
}
