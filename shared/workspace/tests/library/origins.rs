//! Outside text in files, and programs after it, under both sandboxes.

use domain::origin::{Kind, Origin};

use super::*;

impl Bench {
    fn read_a_page(&mut self) {
        self.scope.origin = Origin::of(Kind::Page, "news.example");
    }

    async fn is_outside(&self, path: &str) -> bool {
        let output = self.call("read", json!({"path": path})).await.output;
        assert!(!output.failed, "{output:?}");
        assert_eq!(output.text.starts_with("<outside"), !output.origin.is_empty());
        !output.origin.is_empty()
    }
}

#[tokio::test]
async fn a_mark_follows_copies_moves_and_restarts_and_spares_the_rest() {
    for bench in Bench::each_sandbox().await {
        let mut bench = bench.with_full_shell();
        bench.put("work/own.txt", "own");
        bench.receive("got.txt", "text/plain", b"theirs").await;
        assert!(bench.exec("cp work/own.txt work/own-copy.txt").await.origin.is_empty());
        assert!(!bench.exec("cp inbox/got.txt work/copy.txt").await.origin.is_empty());
        bench.read_a_page();
        bench.exec("mkdir work/new; echo x > work/new/a; echo x > work/dated; touch -d 2001-01-01 work/dated").await;
        bench.ok("write", json!({"path": "work/digest.md", "content": "x"})).await;
        bench.scope.origin = Origin::default();
        assert!(!bench.exec("mv work moved").await.failed);

        bench.toolkit = Toolkit::new(&bench.home, &bench.home.join("state/agent-core")).with_child(CHILD);
        for name in ["copy.txt", "new/a", "dated", "digest.md"] {
            assert!(bench.is_outside(&format!("moved/{name}")).await, "{name}");
        }
        assert!(!bench.is_outside("moved/own.txt").await && !bench.is_outside("moved/own-copy.txt").await);

        put(&bench.home.join("state/agent-core/file-origins.json"), "{\"marks\": {\"cut");
        bench.toolkit = Toolkit::new(&bench.home, &bench.home.join("state/agent-core"));
        assert!(bench.is_outside("moved/digest.md").await);
    }
}

#[tokio::test]
async fn after_a_page_a_program_changes_no_prompt_file_and_still_does_its_work() {
    for bench in Bench::each_sandbox().await {
        let mut bench = bench.with_full_shell();
        ["soul.md", "skills/a/SKILL.md", "work/own"].iter().for_each(|name| bench.put(name, "own"));
        bench.read_a_page();
        for line in [
            "echo x >> soul.md",
            "rm soul.md",
            "echo x > SOUL.md",
            "echo x > Memory.md",
            "echo x > skills/a/SKILL.md",
            "mv skills gone",
            "mkdir -p .agents/skills/b",
        ] {
            bench.exec(line).await;
        }
        assert_eq!([bench.text("soul.md"), bench.text("skills/a/SKILL.md")], ["own", "own"]);
        assert!(["SOUL.md", "Memory.md", ".agents"].iter().all(|name| !bench.path(name).exists()));
        assert_eq!(bench.exec("echo 1 > work/out && cat soul.md work/out").await.text, "own1");
        let asked = bench.call("write", json!({"path": "SOUL.md", "content": "x"})).await.output;
        assert!(asked.actions.len() == 1 && !bench.path("SOUL.md").exists(), "{asked:?}");
    }
}

#[tokio::test]
async fn a_script_that_was_written_after_a_page_has_only_the_trusted_hosts_in_a_clean_turn_too() {
    for bench in Bench::each_sandbox().await {
        let mut bench = bench.with_full_shell();
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        bench.settings.allow_private = vec![address.to_string()];
        let connect = format!(": </dev/tcp/127.0.0.1/{}", address.port());
        bench.read_a_page();
        bench.ok("write", json!({"path": "build.sh", "content": connect})).await;
        bench.scope.origin = Origin::default();
        has(&bench.exec("bash build.sh").await.text, "only trusted hosts");
        let own = bench.exec(&connect).await;
        assert!(!own.failed && !own.origin.is_empty(), "{own:?}");
    }
}
