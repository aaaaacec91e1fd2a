//! What a person gives to a command, or saves in the home.

use llmagent_tests::eventually;

use super::{capped, commands_say, is_unharmed, running, sparse};

#[tokio::test]
async fn a_message_from_the_terminal() {
    let stack = running("").await;
    stack.model.set_brain(|_| llmagent_tests::model::Answer::say("Taken. Still there?"));
    let cases = [
        ("text '256 << 10' | llmagent ask --session 1 -", 0, "Taken."),
        ("endless | llmagent ask -", 1, "over 256 KiB; send it with --file"),
        ("(text '256 << 10'; echo) | llmagent chat --session 2", 0, "Taken."),
        ("endless | llmagent chat", 1, "over 256 KiB; shorten it, or send it as a file"),
        ("endless | LLMAGENT_HOME=new llmagent init", 1, "a line of stdin is over 256 KiB"),
        ("truncate -s 50M big && llmagent ask --session 3 --file big Look", 0, "Taken."),
        ("llmagent ask --file /dev/zero", 1, "larger than 50 MiB; send a part"),
        ("echo hi >a && llmagent ask --session 4 $(yes -- '--file a' | head -20)", 0, "Taken."),
        ("llmagent ask --session 5 $(yes -- '--file a' | head -100)", 0, "first 20 files of a message. Send the rest"),
    ];
    commands_say(&stack, &cases).await;
    is_unharmed(&stack).await;
}

#[tokio::test]
#[ignore = "is slow; run tests/run --full"]
async fn what_memory_takes() {
    let stack = running("").await;
    // As a messenger exports a chat. Read into a tree, it would take over a gigabyte.
    stack.write("export.json", format!(r#"{{"messages": [{}0]}}"#, "0,".repeat(12 << 20)));
    let cases = [
        ("llmagent memory add $(text '64 << 10')", 0, ""),
        ("llmagent memory add $(text 100000) $(text 100000)", 1, "at most 65536 bytes; split it"),
        ("llmagent memory search $(seq 50000)", 0, "Nothing found"),
        ("llmagent memory search x --limit 9999", 2, "1..=100"),
        (
            r#"printf '{"id": "%s", "text": "%s"}' $(text 256) $(text 65536) | llmagent memory import -"#,
            0,
            "Imported 1",
        ),
        (r#"printf '{"text": "%s"}' $(text 900000) | llmagent memory import -"#, 1, "may have 65536; shorten or split"),
        (r#"printf '{"id": "%s", "text": "a"}' $(text 9000) | llmagent memory import -"#, 1, "`id`: it has 9000 bytes"),
        ("llmagent memory import /dev/zero", 1, "over 256 MiB; split it"),
        ("llmagent memory import $LLMAGENT_HOME/export.json", 1, "line 1: it has no `text`"),
        ("text 900000 | tr x [ >deep.json && llmagent memory import deep.json", 1, "it is not JSON Lines"),
        (r"(echo Note; text '(3 << 20) - 5' | tr x ' ') | llmagent memory import -", 0, "Imported 1"),
        ("text '6 << 20' | llmagent memory import -", 1, "Markdown may have 3 MiB; split it"),
        ("(text 100000 | tr x '>'; echo Quoted) | llmagent memory import -", 0, "Imported 1"),
        ("(printf '# '; text 500000; echo; yes -- '- *' | head -20000) | llmagent memory import -", 0, "Imported 0"),
    ];
    commands_say(&stack, &cases).await;
    is_unharmed(&stack).await;
}

#[tokio::test]
#[ignore = "is slow; run tests/run --full"]
async fn jobs() {
    let stack = running("").await;
    let cases = [
        ("llmagent cron add --name $(text 100) --every 3650d --text $(text '32 << 10')", 0, "Added"),
        ("llmagent cron add --name $(text 9000) --every 1h --text a", 1, "1 to 100 printable characters"),
        ("llmagent cron add --name a --every 1h --text $(text 100000)", 1, "more than 32 KiB; put them in a file"),
        ("llmagent cron add --name a --every 99999999d --text a", 1, "10 years"),
        ("llmagent cron add --name a --cron $(text 9000) --text a", 1, "longer than 500 bytes"),
        ("llmagent cron add --name a --every 1h --message a --tools $(seq -s, 9000)", 1, "at most 200 names"),
    ];
    commands_say(&stack, &cases).await;

    let jobs = |count| (0..count).map(|n| format!("- {{name: j{n}, every: 9d, text: a}}\n")).collect::<String>();
    let laughs = (1..40).map(|n| format!("  a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect::<String>();
    let keys = (0..60_000).map(|n| format!("  k{n}: 1\n")).collect::<String>();
    for (list, words) in [
        (jobs(20_000), "the limit is 10000"),
        (format!("- a0: &a0 x\n{laughs}"), "its aliases make it too large"),
        (format!("- a: {}", "[".repeat(500_000)), "jobs.yaml, line 2"),
        (format!("- name: a\n{keys}"), "`k0` is not a key"),
        ("#".repeat(9 << 20), "the limit of 1 MiB"),
        (jobs(9_999), "j9998"),
    ] {
        stack.write("jobs.yaml", format!("jobs:\n{list}"));
        let listed = async || match stack.cli(&["cron", "list"]).await {
            list if list.stdout.contains(words) || list.stderr.contains(words) => Ok(()),
            list => Err(list.stderr),
        };
        eventually(&format!("the list says {words:?}"), listed).await;
    }
    is_unharmed(&stack).await;
}

#[tokio::test]
async fn the_config_and_what_is_imported_into_it() {
    let stack = capped("").await;
    let config = stack.read("config.yaml");
    stack.write("config.yaml", format!("{config}{}", "#".repeat((1 << 20) - config.len())));
    for file in ["huge/config.yaml", "env/.env", "openclaw/openclaw.json", "state-file/cron/jobs.json"] {
        sparse(&stack, file, 1 << 40);
    }
    stack.write("env/config.yaml", config);
    stack.write("deep/config.yaml", format!("owners: {}", "[".repeat(500_000)));
    stack.write("deep/openclaw.json", "[".repeat(500_000));
    stack.write("state-file/openclaw.json", "{}");
    let token = "channels: {telegram: {botToken: {file: ../huge/config.yaml}}}";
    stack.write("secret/config.yaml", format!("agents: {{defaults: {{model: ollama/tiny}}}}\n{token}"));
    stack.write("wide/config.yaml", format!("owners: [{}]", "a,".repeat(400_000)));
    let cases = [
        ("llmagent config check", 0, "is valid"),
        ("llmagent config set language ru", 1, "would be larger than the limit of 1 MiB"),
        ("LLMAGENT_HOME=$LLMAGENT_HOME/huge llmagent config check", 1, "larger than the limit of 1 MiB"),
        ("LLMAGENT_HOME=$LLMAGENT_HOME/env llmagent config check", 0, "larger than the limit of 1 MiB"),
        ("LLMAGENT_HOME=$LLMAGENT_HOME/deep llmagent config check", 1, "the limits are 32 levels"),
        ("LLMAGENT_HOME=$LLMAGENT_HOME/wide llmagent config check", 1, "200000 values"),
        ("LLMAGENT_HOME=$LLMAGENT_HOME/secret llmagent config check", 0, "larger than the limit of 1 MiB"),
        ("mkdir z && ln -s /dev/zero z/config.yaml && LLMAGENT_HOME=z llmagent config check", 1, "not a regular file"),
        ("LLMAGENT_HOME=new llmagent import openclaw --dry-run $LLMAGENT_HOME/openclaw", 1, "at most 2 MiB"),
        ("LLMAGENT_HOME=new llmagent import openclaw --dry-run $LLMAGENT_HOME/deep", 1, "nest"),
        ("LLMAGENT_HOME=new llmagent import openclaw --dry-run $LLMAGENT_HOME/state-file", 0, "at most 512 MiB"),
    ];
    commands_say(&stack, &cases).await;
}

#[tokio::test]
async fn a_backup_that_unpacks_without_end_restores_nothing() {
    let stack = capped("").await;
    let manifest = br#"{"format": 1, "version": "0.1.0", "taken": "2026-01-01T00:00:00Z"}"#;
    // An archive's start, up to and with the header of a member whose content is the endless rest.
    for (name, kind, size) in [
        ("member", tar::EntryType::Regular, 1 << 60),
        ("name", tar::EntryType::GNULongName, 1 << 60),
        ("padding", tar::EntryType::Regular, 0),
    ] {
        let mut archive = tar::Builder::new(Vec::new());
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o600);
        header.set_size(manifest.len() as u64);
        archive.append_data(&mut header, "llmagent-backup.json", &manifest[..]).unwrap();
        header.set_entry_type(kind);
        header.set_size(size);
        archive.append_data(&mut header, "config.yaml", std::io::empty()).unwrap();
        std::fs::write(stack.user_folder().join(name), archive.get_ref()).unwrap();
    }
    sparse(&stack, "workspace/large", 4 << 20);
    let cases = [
        ("cat member /dev/zero | gzip | LLMAGENT_HOME=new llmagent restore -", 1, "more than the disk has free"),
        ("cat name /dev/zero | gzip | LLMAGENT_HOME=new llmagent restore -", 1, "is over 1 MiB"),
        ("cat padding /dev/zero | gzip | LLMAGENT_HOME=new llmagent restore -", 1, "is over 1 MiB"),
        ("LLMAGENT_HOME=new llmagent restore /dev/zero", 1, "not a file that `llmagent backup` wrote"),
        ("llmagent backup - | LLMAGENT_HOME=new llmagent restore - && wc -c new/workspace/large", 0, "4194304"),
    ];
    commands_say(&stack, &cases).await;
}
