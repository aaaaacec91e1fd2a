//! What the core's own tools meet: files, programs and the web.

use llmagent_tests::{Output, repository};
use serde_json::json;

use super::{capped, flood, has, is_unharmed, running, sparse, tools_say};

/// A GIF of one pixel on a canvas of this size.
pub(super) fn canvas(side: u16) -> Vec<u8> {
    let pixel = b"\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    [&b"GIF89a"[..], &side.to_le_bytes(), &side.to_le_bytes(), pixel].concat()
}

#[tokio::test]
async fn files_and_programs() {
    let stack = running("tools: {exec: {allow: [yes, echo], timeout: 1s}, ask: [write]}").await;
    stack.write("workspace/large/most.txt", "x".repeat(50 << 20));
    stack.write("workspace/lines.txt", "line\n".repeat(100_000));
    stack.write("workspace/small.gif", canvas(9));
    stack.write("workspace/vast.gif", canvas(60_000));
    stack.write("workspace/nested.pdf", format!("%PDF-1.4\n1 0 obj\n{}", "[".repeat(500_000)));
    sparse(&stack, "workspace/huge/file", 1 << 40);
    (0..600).for_each(|n| _ = stack.write(format!("workspace/many/{n}"), ""));
    let scan = repository().join("tests/fixtures/scan.pdf");
    Output::of(stack.program("pdfunite").args([&scan; 7]).arg(stack.path("workspace/scans.pdf")), b"").await.ok();
    let echo = |bytes: usize| json!({"command": format!("echo {}", "x".repeat(bytes - "echo ".len()))});
    let send = |files| json!({"target": "here", "message": "Here", "media": files});
    let cases = [
        ("read", json!({"path": "large/most.txt"}), "It has 52428800 characters. Read on"),
        ("read", json!({"path": "huge/file"}), "the limit is 50.0 MiB"),
        ("read", json!({"path": "lines.txt"}), "Lines 1-2000 of 100000. Read on with offset 2001"),
        ("read", json!({"path": "lines.txt", "limit": u32::MAX}), "Lines 1-9830 of 100000"),
        ("read", json!({"path": "small.gif"}), "9x9"),
        ("read", json!({"path": "vast.gif"}), "the limit is 120 megapixels"),
        ("read", json!({"path": "nested.pdf"}), "damaged"),
        ("read", json!({"path": "scans.pdf"}), "Pages 1-5 of 7. Read on with offset 6"),
        ("read", json!("[".repeat(100_000)), "JSON"),
        ("edit", json!({"path": "huge/file", "oldText": "a", "newText": "b"}), "the limit is 50.0 MiB"),
        ("write", json!({"path": "a", "content": "x".repeat(33 << 10)}), "too long to show (over 32 KiB). Split it"),
        ("ls", json!({"path": "many"}), "100 more entries are not shown"),
        ("grep", json!({"pattern": "line", "path": "lines.txt"}), "200: line\n[There are more matches. Narrow"),
        ("grep", json!({"pattern": "a", "path": "huge"}), "Not searched: 1 binary, oversized"),
        ("grep", json!({"pattern": "((a{999}){999}){999}"}), "size limit"),
        ("message", send(vec!["huge/file"]), "the limit is 50.0 MiB"),
        ("message", send(vec!["small.gif"; 10]), "Queued"),
        ("message", send(vec!["small.gif"; 900]), "at most 10 files"),
        ("exec", echo(100 << 10), "bytes left out"),
        ("exec", echo(1 << 20), "at most 100 KiB"),
        ("exec", json!({"command": "yes"}), "bytes left out"),
    ];
    tools_say(&stack, cases).await;
    is_unharmed(&stack).await;
}

#[tokio::test]
async fn the_files_that_go_into_the_prompt_and_into_memory() {
    let stack = running("").await;
    stack.write("workspace/SOUL.md", format!("The start.{}The end.", "x".repeat((256 << 10) - 18)));
    for file in ["workspace/USER.md", "workspace/memory/huge.md", "workspace/skills/huge/SKILL.md"] {
        sparse(&stack, file, 1 << 40);
    }
    let skill =
        |name, front: String| stack.write(format!("workspace/skills/{name}/SKILL.md"), format!("---\n{front}\n---\n"));
    skill("wordy", format!("name: {}\ndescription: {}", "n".repeat(9000), "d".repeat(200_000)));
    skill("nested", format!("description: a\nmetadata: {}", "[".repeat(200_000)));
    is_unharmed(&stack).await;

    let system = stack.model.last_request().system();
    ["The start.", "bytes left out", "The end.", "USER.md is left out"]
        .iter()
        .for_each(|words| has("the prompt", &system, words));
    assert!(system.len() < 50 << 10);
    for (letter, most) in [("n", 64), ("d", 1024)] {
        assert!(system.contains(&letter.repeat(most - 1)) && !system.contains(&letter.repeat(most + 1)), "{letter}");
    }
    let skills = stack.cli(&["skills", "list"]).await.ok();
    ["the limit is 256 KiB", "at most 200 lists and maps"].iter().for_each(|words| has("skills", &skills, words));
    stack.cli(&["memory", "list"]).await.ok();
    let problems = stack.service(bus::names::CORE).await["problems"].to_string();
    ["huge.md", "the limit is 256 KiB"].iter().for_each(|words| has("status", &problems, words));
}

#[tokio::test]
async fn the_number_of_note_files() {
    let stack = capped("").await;
    (0..=20_000).for_each(|n| drop(stack.write(format!("workspace/memory/{n}.md"), "")));
    stack.up_only(&[bus::names::CORE]).await;
    let named = async || stack.service(bus::names::CORE).await["problems"].to_string().contains("over 20000 of them");
    llmagent_tests::eventually("status names the folder", named).await;
}

#[tokio::test]
async fn the_folder_of_a_skill_with_scripts() {
    let stack = running("tools: {exec: {allow: [echo]}}").await;
    for name in ["heavy", "crowded"] {
        stack.write(format!("workspace/skills/{name}/SKILL.md"), "Run run.sh.");
        stack.write(format!("workspace/skills/{name}/run.sh"), "echo Ran.");
    }
    (0..10).for_each(|n| sparse(&stack, &format!("workspace/skills/heavy/{n}"), 50 << 20));
    (0..20_000).for_each(|n| _ = stack.write(format!("workspace/skills/crowded/{n}"), ""));
    let run = |name| ("exec", json!({"command": format!("sh skills/{name}/run.sh")}), "than 20000 files or 500 MiB");
    tools_say(&stack, ["heavy", "crowded"].map(run)).await;
    is_unharmed(&stack).await;
}

#[tokio::test]
async fn the_web() {
    let address = flood::start().await;
    let search = json!({"provider": "brave", "apiKey": "a-key", "baseUrl": format!("http://{address}/endless")});
    let stack = running(json!({"network": {"allowPrivate": [address]}, "tools": {"web": {"search": search}}})).await;
    let fetch = |path: &str| json!({"url": format!("http://{address}/{path}"), "maxChars": u32::MAX});
    let cases = [
        ("web_fetch", fetch("text/20971520"), "20971520 characters. Read on with offset 100000"),
        ("web_fetch", fetch("endless"), "over the limit of 20"),
        ("web_fetch", fetch("bomb"), "over the limit of 20"),
        ("web_fetch", fetch("redirects/10"), "arrived"),
        ("web_fetch", fetch("redirects/9000"), "more than 10 times"),
        ("web_fetch", fetch("nested/100"), "deep"),
        ("web_fetch", fetch("nested/30000"), "it is damaged, or needs more than"),
        ("web_search", json!({"query": "weather"}), "over the limit of 20"),
        ("web_search", json!({"query": "x".repeat(900_000)}), "400 characters"),
    ];
    tools_say(&stack, cases).await;
    is_unharmed(&stack).await;
}
