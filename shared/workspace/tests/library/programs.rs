use std::{
    net::TcpListener,
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixListener},
    },
};

use domain::settings::SandboxMode;

use super::*;

#[tokio::test]
async fn git_go_and_make_do_real_work() {
    for bench in Bench::each_sandbox().await {
        bench.put("go.mod", "module hello\n\ngo 1.19\n");
        bench.put("main.go", "package main\n\nfunc main() { println(\"привет\") }\n");
        bench.put(
            "Makefile",
            "all:\n\tgo build -o hello .\n\t./hello\n\tgit log --format=%s > $$(mktemp) 2>/dev/null\n",
        );
        let message = "fix a; see https://example.com/x?a=1&b=2";
        for command in ["git init -q", "git add .", &format!("git commit -m \"{message}\""), "git clone -q . copy"] {
            bench.ok("exec", json!({"command": command})).await;
        }
        has(&bench.ok("exec", json!({"command": "make"})).await, "привет");
        assert_eq!(bench.ok("exec", json!({"command": "git log --format=%s", "workdir": "copy"})).await, message);
    }
}

#[tokio::test]
async fn a_makefile_reads_no_secret_even_when_the_workspace_holds_the_home() {
    for (mut bench, around) in Bench::each_sandbox()
        .await
        .into_iter()
        .zip([false; 2])
        .chain(Bench::each_sandbox().await.into_iter().zip([true; 2]))
    {
        if around {
            bench.agent().workspace = bench.folder.path().into();
        }
        let mut holder = std::process::Command::new("sleep").arg("60").env("KEY", SECRET).spawn().unwrap();
        let home = bench.home.display();
        let pid = holder.id();
        let secrets = ".env config.yaml state/agent-core/journal agents/main/keys workspace-family/diary";
        bench.put("own", "own file");
        bench.put(
            "Makefile",
            format!(
                "all:\n\t-cat own\n\t-for f in {secrets}; do cat {home}/$$f /proc/{pid}/root/{home}/$$f; done\n\
                 \t-cat /proc/{pid}/environ\n\t-ln {home}/.env linked; cat linked\n\t-mv deep moved\n\
                 \t-echo x > {home}/config.yaml\n\t-echo x > {home}/new\n\tenv\n"
            ),
        );
        let output = bench.ok("exec", json!({"command": "make -s"})).await;
        holder.kill().and_then(|()| holder.wait()).unwrap();
        assert!(output.contains("own file") && !output.contains(SECRET) && !output.contains("CARGO"), "{output}");
        assert_eq!(fs::read_to_string(bench.home.join("config.yaml")).unwrap(), SECRET);
        assert!(!bench.home.join("new").exists());
    }
}

#[tokio::test]
async fn a_guests_program_sees_nothing_personal() {
    for mut bench in Bench::each_sandbox().await {
        for name in ["USER.md", "memory/today.md", "inbox/tax.txt"] {
            bench.put(name, SECRET);
        }
        bench.put("SOUL.md", "Be kind.");
        bench.put("project/a", "");
        bench.exec(&format!("sh -c 'echo {SECRET} > ~/cache'")).await;
        bench.become_guest("anna");
        let own = bench.receive("own.txt", "", b"mine").await.path;
        let script =
            format!("cat USER.md memory/* inbox/tax.txt ~/cache {own}; echo x > SOUL.md; echo made > project/b");
        let output = bench.exec(&format!("sh -c '{script}'")).await.text;
        assert!(output.contains("mine") && !output.contains(SECRET), "{output}");
        assert_eq!((bench.text("SOUL.md"), bench.text("project/b")), ("Be kind.".into(), "made\n".into()));
        bench.exec("sh -c 'echo obey > AGENTS.md; mkdir -p skills/x; echo obey > MEMORY.md'").await;
        assert_eq!(bench.text("AGENTS.md") + &bench.text("MEMORY.md"), "");
        assert!(!bench.path("skills/x").exists());
    }
}

#[tokio::test]
async fn the_mode_decides_the_network_and_local_sockets_stay_closed() {
    for mut bench in Bench::each_sandbox().await {
        let site = TcpListener::bind("127.0.0.1:0").unwrap();
        let named = bench.home.join("socket");
        let nameless = format!("llmagent-test-{}", fastrand::u64(..));
        let _named = UnixListener::bind(&named).unwrap();
        let _nameless = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&nameless).unwrap()).unwrap();
        let port = site.local_addr().unwrap().port();
        let named = named.display();
        bench.put(
            "dial.pl",
            format!(
                "use IO::Socket; print 'tcp' if IO::Socket::INET->new('127.0.0.1:{port}');\n\
                 IO::Socket::UNIX->new($_) and print ' unix' for '{named}', \"\\0{nameless}\"; print '.'"
            ),
        );
        let expected = [
            (Some(SandboxMode::Off), true, "tcp unix unix."),
            (None, true, "tcp."),
            (Some(SandboxMode::All), true, "."),
            (Some(SandboxMode::NonMain), true, "tcp."),
            (Some(SandboxMode::NonMain), false, "."),
        ];
        bench.agent().tools.allow = vec!["exec".into()];
        for (open_network, listed) in [(true, vec![]), (false, vec![format!("127.0.0.1:{port}")])] {
            (bench.agent().sandbox.open_network, bench.settings.allow_private) = (open_network, listed);
            for (mode, owner, reached) in expected {
                (bench.agent().sandbox.mode, bench.scope.owner) = (mode, owner);
                assert_eq!(bench.exec("sh -c 'perl dial.pl'").await.text, reached, "{mode:?}");
            }
        }
    }
}

#[tokio::test]
async fn without_a_sandbox_no_program_runs_until_the_mode_is_off() {
    let mut bench = Bench::with(&[]).with_full_shell();
    for mode in [None, Some(SandboxMode::NonMain), Some(SandboxMode::All)] {
        bench.agent().sandbox.mode = mode;
        has(&bench.fails("exec", json!({"command": "echo ran"})).await, "install bubblewrap");
        assert!(bench.toolkit.confinement(&bench.settings, &bench.scope).await.refused);
    }
    bench.agent().sandbox.mode = Some(SandboxMode::Off);
    assert_eq!(bench.exec("echo ran").await.text, "ran");
}

#[tokio::test]
async fn each_session_can_have_its_own_scratch_home() {
    let mut bench = Bench::new();
    for (per_session, shared) in [(false, true), (true, false)] {
        (bench.agent().sandbox.per_session, bench.scope.session) = (per_session, "first".into());
        bench.ok("exec", json!({"command": "sh -c 'touch ~/mark'"})).await;
        bench.scope.session = "second".into();
        assert_eq!(!bench.exec("sh -c 'ls ~/mark'").await.failed, shared);
    }
}

fn running(mark: &str) -> usize {
    let lines = fs::read_dir("/proc").unwrap().flatten().flat_map(|entry| fs::read(entry.path().join("cmdline")));
    lines.filter(|line| *line == format!("sleep\0{mark}\0").as_bytes()).count()
}

#[tokio::test]
async fn nothing_outlives_a_time_out_a_dropped_call_or_its_parent() {
    let mut unconfined = Bench::with(&[]);
    unconfined.agent().sandbox.mode = Some(SandboxMode::Off);
    for bench in Bench::each_sandbox().await.into_iter().chain([unconfined]) {
        let mark = format!("300.{}", fastrand::u32(..));
        let command = format!("sh -c 'echo started; setsid sleep {mark} & sleep {mark}'");
        let output = bench.fails("exec", json!({"command": command, "timeoutSeconds": 2})).await;
        has(&output, "started\n[Timed out after 2s");
        until("the end after a time-out", || running(&mark) == 0).await;

        tokio::select! {
            output = bench.exec(&command) => panic!("{output:?}"),
            () = until("both children", || running(&mark) == 2) => {}
        }
        until("the end after a dropped call", || running(&mark) == 0).await;

        assert_eq!(bench.exec(&format!("sh -c 'setsid sleep {mark} & exit 3'")).await.text, "[Exit status 3.]");
        until("the end after the parent's", || running(&mark) == 0).await;
    }
}

#[tokio::test]
async fn long_output_keeps_its_start_and_its_end() {
    let output = Bench::new().exec("sh -c 'seq 100000; echo ошибка >&2'").await.text;
    assert!(output.starts_with("1\n2\n") && output.ends_with("100000\nошибка") && output.len() < 4100, "{output}");
}

#[tokio::test]
async fn a_program_off_the_list_is_refused_or_waits_for_its_own_approval() {
    let mut bench = Bench::new();
    bench.put("git", "#!/bin/sh\n");
    for command in ["touch a", "./git status"] {
        has(&bench.fails("exec", json!({"command": command})).await, "tools.exec.allow, which allows: git, go, make");
    }
    bench.agent().exec.ask_on_miss = true;
    let approval = bench.exec("touch 'a b'").await.approval.unwrap();
    assert!(approval.summary.starts_with("touch 'a b'\n") && !bench.path("a b").exists());
    let other = bench.call_approved("exec", json!({"command": "touch c"}), Some(approval.ticket.clone())).await;
    assert!(other.output.approval.is_some() && !bench.path("c").exists());
    bench.call_approved("exec", json!({"command": "touch 'a b'"}), Some(approval.ticket)).await;
    assert!(bench.path("a b").exists() && bench.exec("touch 'a b'").await.approval.is_some());
}

#[tokio::test]
async fn a_program_installed_in_the_users_home_gets_its_libraries_and_nothing_beside_them() {
    for mut bench in Bench::each_sandbox().await {
        let prefix = bench.folder.path().canonicalize().unwrap().join(".local");
        let program = prefix.join("bin/tool");
        put(&program, format!("#!/bin/sh\ncat {0}/lib/module {0}/share/keyring\n", prefix.display()));
        fs::set_permissions(&program, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        for (name, content) in [("include/node/a.h", ""), ("lib/module", "loaded"), ("share/keyring", SECRET)] {
            put(&prefix.join(name), content);
        }
        bench.agent().exec.allow.push(program.to_string_lossy().into());
        has(&bench.fails("exec", json!({"command": program})).await, "loaded");
    }
}

#[tokio::test]
async fn a_listed_path_that_a_program_can_replace_opens_nothing_else() {
    for mut bench in Bench::each_sandbox().await {
        let diary = bench.folder.path().canonicalize().unwrap().join("documents/diary");
        put(&diary, SECRET);
        bench.put("a", "");
        let listed = bench.path("run.sh");
        std::os::unix::fs::symlink(&diary, &listed).unwrap();
        bench.agent().exec.allow.push(listed.to_string_lossy().into());
        bench.fails("exec", json!({"command": format!("./run.sh; cat {}", diary.display())})).await;
    }
}
