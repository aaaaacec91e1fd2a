use domain::workspace::Background;

use super::*;

impl Bench {
    pub(crate) async fn start(&self, command: &str) -> Background {
        let outcome = self.call("exec", json!({"command": command, "background": true})).await;
        let started = outcome.started.unwrap_or_else(|| panic!("{:?}", outcome.output));
        has(&outcome.output.text, &format!("\"sessionId\":\"{}\"", started.id));
        started
    }

    async fn process(&self, action: &str, of: &Background) -> Outcome {
        self.call("process", json!({"action": action, "sessionId": of.id})).await
    }
}

#[tokio::test]
async fn a_background_command_takes_input_and_gives_its_output_as_it_comes() {
    for bench in Bench::each_sandbox().await {
        let command = bench.start("read name; echo \"Привет, $name\"; cat; exit 3").await;
        let write = |data: &str, eof| {
            bench.ok("process", json!({"action": "write", "sessionId": command.id, "data": data, "eof": eof}))
        };
        write("Анна\n", false).await;
        let mut polled = bench.process("poll", &command).await;
        while polled.output.text.starts_with('\n') {
            polled = bench.process("poll", &command).await;
        }
        assert!(polled.output.text.starts_with("Привет, Анна\n[Running") && polled.seen_ended.is_none());
        has(&bench.ok("process", json!({"action": "list"})).await, "Running");
        write("rest", true).await;
        assert_eq!(command.end.await.0, "Привет, Анна\nrest\n[Exit status 3.]");
        let last = bench.call("process", json!({"action": "poll"})).await;
        assert_eq!((last.output.text.as_str(), last.seen_ended), ("rest\n[Exit status 3.]", Some(command.id)));
    }
}

#[tokio::test]
async fn background_commands_are_bounded_in_number_and_time_and_belong_to_their_conversation() {
    let mut bench = Bench::new();
    let first = bench.start("cat").await;
    let second = bench.start("cat").await;
    has(&bench.fails("exec", json!({"command": "cat", "background": true})).await, "maxBackground allows 2");

    bench.scope.conversation = "another".into();
    assert!(bench.process("kill", &first).await.output.failed);
    bench.scope.conversation.clear();
    assert_eq!(bench.process("kill", &first).await.output.text, "[Stopped.]");
    drop(second.end);
    let poll = json!({"action": "poll", "sessionId": second.id});
    while bench.call("process", poll.clone()).await.seen_ended.is_none() {}

    bench.agent().exec.background_timeout = Duration::from_millis(200);
    has(&bench.start("cat").await.end.await.0, "tools.exec.backgroundTimeout allows 200ms");
}
