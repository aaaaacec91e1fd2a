//! Each argument is taken or refused.

use super::*;

#[tokio::test]
async fn an_append_keeps_the_file_with_its_encoding_and_line_ends() {
    let bench = Bench::new();
    let append = |path: &str| json!({"path": path, "content": "чай\n", "append": true});
    for _ in 0..2 {
        has(&bench.ok("write", append("new/list.md")).await, "Appended");
    }
    assert_eq!(bench.text("new/list.md"), "чай\nчай\n");

    let utf16 = |text| domain::text::encode(encoding_rs::UTF_16LE, text).unwrap();
    bench.put("windows.txt", utf16("\u{feff}хлеб\r\n"));
    bench.ok("write", append("windows.txt")).await;
    assert_eq!(fs::read(bench.path("windows.txt")).unwrap(), utf16("\u{feff}хлеб\r\nчай\r\n"));

    bench.put("data.bin", b"\x01\0\x02");
    has(&bench.fails("write", append("data.bin")).await, "not plain text");
    bench.put("full.txt", vec![b'a'; llmagent_workspace::MAX_FILE_BYTES]);
    has(&bench.fails("write", append("full.txt")).await, "Start another");

    let write = Toolkit::specs(&bench.settings).into_iter().find(|spec| spec.name == "write").unwrap();
    assert_eq!(write.effect, domain::tool::Effect::Unknown, "a crash must not repeat an append");
}

#[tokio::test]
async fn a_list_of_edits_is_made_whole_or_not_at_all() {
    let bench = Bench::new();
    bench.put("a", "one two three");
    let edits = |pairs: &[(&str, &str)]| {
        let edits: Vec<_> = pairs.iter().map(|(old, new)| json!({"oldText": old, "newText": new})).collect();
        json!({"path": "a", "edits": edits})
    };
    has(&bench.fails("edit", edits(&[("one", "1"), ("four", "4")])).await, "is not in a");
    has(&bench.fails("edit", edits(&[("one t", "1"), ("two", "2")])).await, "overlap");
    let nested = json!({"path": "a", "edits": [{"oldText": "one", "newText": "1", "all": true}]});
    has(&bench.fails("edit", nested).await, "no `edits.0.all`");
    has(&bench.fails("edit", json!({"path": "a", "oldText": "one"})).await, "newText");
    bench.ok("edit", edits(&[("two", "one"), ("one", "two")])).await;
    bench.ok("edit", json!({"path": "a", "old_string": " three", "new_string": ""})).await;
    assert_eq!(bench.text("a"), "two one");
}

#[tokio::test]
async fn no_tool_acts_on_a_call_with_an_argument_that_it_lacks() {
    let bench = Bench::new();
    bench.put("sub/a", "inside");
    bench.put("a", "kept");
    for (tool, arguments, advice) in [
        ("write", json!({"path": "a", "content": "x", "mode": "a"}), "set `append`"),
        ("edit", json!({"path": "a", "oldText": "k", "newText": "", "replace_all": true}), "one edit for each"),
        ("exec", json!({"command": "sh -c 'rm a'", "working_dir": "sub"}), "did you mean `workdir`"),
        ("read", json!({"path": "a", "tail": 5}), "takes path, offset, limit"),
        ("ls", json!({"folder": "sub"}), "takes path"),
        ("grep", json!({"pattern": "a", "glob": "*.md"}), "takes pattern, path"),
        ("web_fetch", json!({"url": "ftp://a", "max_chars": 5}), "did you mean `maxChars`"),
    ] {
        has(&bench.fails(tool, arguments).await, advice);
    }
    assert_eq!(bench.text("a"), "kept");
    assert_eq!(bench.ok("exec", json!({"command": "cat a", "cwd": "sub", "env": {}, "host": null})).await, "inside");
}
