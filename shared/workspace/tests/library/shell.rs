use super::*;

#[tokio::test]
async fn a_line_of_allowed_programs_has_the_whole_shell() {
    for bench in Bench::each_sandbox().await {
        bench.put("a.txt", "один\n");
        bench.put("sub/b.txt", "два\n");
        for (line, output) in [
            ("cat *.txt sub/*.txt | cat > all && cat all", "один\nдва"),
            ("cat none 2>/dev/null || echo absent; X=1; echo \"$X $((X + 1))\"", "absent\n1 2"),
            ("cat <<END\n$(cat a.txt) `cat sub/b.txt`\nEND", "один два"),
            ("cd sub && [ -f b.txt ] && printf '%s!' \"$(cat <(cat b.txt))\"", "два!"),
            ("for f in a.txt all; do cat < $f >> /dev/stdout; done", "один\nодин\nдва"),
        ] {
            assert_eq!(bench.ok("exec", json!({"command": line})).await, output, "{line}");
        }
    }
}

#[tokio::test]
async fn a_miss_anywhere_in_a_line_is_named_and_none_of_the_line_runs() {
    let bench = Bench::new();
    for (line, told) in [
        ("git --version | head -1", "head is not in tools.exec.allow"),
        ("cat \"${X:-$(id)}\" <(date)", "date, id are not in"),
        ("eval git status", "the built-in `eval`"),
        ("$PAGER a", "`$PAGER`"),
        ("PATH=. git", "the variable `PATH`"),
        ("git 'unclosed", "a mistake in the syntax"),
        (&"$(".repeat(40_000), "Nothing was run"),
    ] {
        has(&bench.fails("exec", json!({"command": format!("echo ran > mark; {line}")})).await, told);
    }
    assert!(!bench.path("mark").exists());
}

#[tokio::test]
async fn full_runs_any_line_and_the_sandbox_still_holds() {
    for bench in Bench::each_sandbox().await.into_iter().map(Bench::with_full_shell) {
        let line = format!("f() {{ eval \"$1\"; }}; f 'seq 2 | tac'; cat {}/.env", bench.home.display());
        assert!(bench.fails("exec", json!({"command": line})).await.starts_with("2\n1\ncat: "));
    }
}

#[tokio::test]
async fn always_is_offered_only_for_programs_that_can_be_named() {
    let mut bench = Bench::new();
    bench.agent().exec.ask_on_miss = true;
    let line = json!({"command": "seq 3 | tac | cat"});
    let asked = bench.call("exec", line.clone()).await;
    has(&asked.output.approval.as_ref().unwrap().summary, "adds seq, tac to tools.exec.allow");
    let once = bench.call_approved("exec", line.clone(), Some(asked.output.approval.unwrap().ticket)).await;
    assert!(once.output.text == "3\n2\n1" && bench.always_allowed.lock().is_empty());
    assert_eq!(bench.call_approved("exec", line, asked.always).await.output.text, "3\n2\n1");
    assert_eq!(*bench.always_allowed.lock(), ["seq", "tac"]);

    assert!(bench.call("exec", json!({"command": "seq 1; eval seq 2"})).await.always.is_none());
    assert_eq!(bench.approve("seq 1; eval seq 2").await.1.text, "1\n1\n2");
    has(&bench.fails("exec", json!({"command": "no-such-program"})).await, "not installed");
}
