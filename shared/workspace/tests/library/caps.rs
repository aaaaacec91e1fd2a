use super::*;

#[tokio::test]
async fn a_command_that_hits_a_cap_is_told_which() {
    for mut bench in Bench::each_sandbox().await.into_iter().map(Bench::with_full_shell) {
        bench.agent().exec.caps = domain::settings::Caps { memory: 60 << 20, processes: 10, file_size: 1 << 20 };
        let hold = "perl -e '$x = q(x); $x x= 25e6; sleep 100'";
        for (line, cap) in [
            (format!("{hold} & {hold} & setsid {hold}; wait").as_str(), "60.0 MiB of memory (tools.exec.maxMemory)"),
            ("for i in {1..12}; do sleep 100 & done; wait", "10 processes (tools.exec.maxProcesses)"),
            ("head -c 2M /dev/zero > big", "1.0 MiB (tools.exec.maxFileSize)"),
            ("trap '' XFSZ; head -c 2M /dev/zero > big", "tools.exec.maxFileSize"),
        ] {
            let told = bench.fails("exec", json!({"command": line})).await;
            assert!(told.contains(cap) && told.matches("tools.exec.").count() == 1, "{line}: {told}");
        }
        assert_eq!(bench.path("big").metadata().unwrap().len(), 1 << 20);
        // Memory that forked processes share counts once.
        bench
            .ok("exec", json!({"command": "perl -e '$x = q(x); $x x= 25e6; fork; fork; select $_, $_, $_, 0.3'"}))
            .await;
    }
}

#[tokio::test]
async fn cargo_builds_within_the_usual_caps() {
    for bench in Bench::each_sandbox().await.into_iter().map(Bench::with_full_shell) {
        let line = "cargo new -q --vcs none hello && cd hello && cargo run -q --offline";
        assert_eq!(bench.ok("exec", json!({"command": line})).await, "Hello, world!");
    }
}
