use std::os::unix::fs::{PermissionsExt, symlink};

use llmagent_workspace::{Keys, workspace_text};

use super::*;

#[tokio::test]
async fn a_file_is_written_edited_listed_searched_and_read() {
    let bench = Bench::new();
    bench.ok("write", json!({"path": "дела/список.md", "content": "Молоко\nХлеб\nХлебцы\n"})).await;
    let edit = |old: &str| json!({"path": "дела/список.md", "oldText": old, "newText": "Кефир"});
    has(&bench.fails("edit", edit("Хлеб")).await, "more than once");
    has(&bench.fails("edit", edit("Сыр")).await, "is not in");
    bench.ok("edit", edit("Молоко")).await;
    assert_eq!(bench.ok("ls", json!({})).await, "дела/");
    assert_eq!(bench.ok("grep", json!({"pattern": "кефир"})).await, "дела/список.md:1: Кефир");
    let middle = bench.ok("read", json!({"path": "дела/список.md", "offset": 2, "limit": 1})).await;
    assert_eq!(middle, "Хлеб\n[Lines 2-2 of 3. Read on with offset 3.]");
    has(&bench.fails("read", json!({"path": "дела"})).await, "is a folder");
    has(&bench.fails("read", json!({"path": "nothing"})).await, "does not exist");
}

#[tokio::test]
async fn an_edit_keeps_a_windows_file_as_it_was_saved() {
    let bench = Bench::new();
    bench.put("run.cmd", "\u{feff}one\r\ntwo\r\n");
    fs::set_permissions(bench.path("run.cmd"), fs::Permissions::from_mode(0o750)).unwrap();
    assert_eq!(bench.ok("read", json!({"path": "run.cmd"})).await, "one\ntwo\n");
    bench.ok("edit", json!({"path": "run.cmd", "oldText": "one\ntwo", "newText": "1\n2"})).await;
    assert_eq!(bench.text("run.cmd"), "\u{feff}1\r\n2\r\n");
    assert_eq!(bench.path("run.cmd").metadata().unwrap().permissions().mode() & 0o777, 0o750);
}

#[tokio::test]
async fn no_path_leads_out_of_the_workspace() {
    let bench = Bench::new();
    bench.put("a", "");
    symlink(&bench.home, bench.path("up")).unwrap();
    symlink("../planted", bench.path("dangling")).unwrap();
    let absolute = bench.home.join(".env");
    for path in
        ["../.env", "up/.env", "new/../../.env", "../workspace-family/diary", absolute.to_str().unwrap(), "dangling"]
    {
        bench.fails("read", json!({"path": path})).await;
        bench.fails("write", json!({"path": path, "content": "x"})).await;
        assert!(bench.toolkit.load(&Arc::new(bench.settings.clone()), &bench.scope, path).await.is_err());
    }
    assert!(!bench.home.join("planted").exists());
    assert_eq!(bench.ok("grep", json!({"pattern": SECRET})).await, "No matches.");
    rustix::fs::mkfifoat(rustix::fs::CWD, bench.path("pipe"), 0o600.into()).unwrap();
    has(&bench.fails("read", json!({"path": "pipe"})).await, "not a regular file");
}

#[tokio::test]
async fn a_root_around_the_home_does_not_open_it() {
    let mut bench = Bench::new();
    let around = bench.folder.path().to_owned();
    put(&around.join("note.txt"), "outside");
    // The config of someone who keeps their dotfiles in a repository.
    fs::rename(bench.home.join("config.yaml"), around.join("dotfile.yaml")).unwrap();
    symlink(around.join("dotfile.yaml"), bench.home.join("config.yaml")).unwrap();
    bench.agent().roots = vec![around.clone(), bench.home.clone(), bench.home.join("state/agent-core")];
    assert_eq!(bench.ok("read", json!({"path": around.join("note.txt")})).await, "outside");
    assert_eq!(bench.ok("grep", json!({"pattern": SECRET, "path": around})).await, "No matches.");
    bench.fails("read", json!({"path": "../state/agent-core/journal"})).await;
    bench.fails("write", json!({"path": "../skills/x/SKILL.md", "content": ""})).await;
}

#[tokio::test]
async fn a_file_that_the_config_names_as_a_secret_is_closed_even_in_the_workspace() {
    for mut bench in Bench::each_sandbox().await {
        bench.put("keys/model", "sk-from-a-file");
        bench.settings.secret_files = vec![bench.path("keys/model")];
        bench.agent().exec.allow = vec!["cat".into()];
        bench.fails("read", json!({"path": "keys/model"})).await;
        assert!(!bench.ok("grep", json!({"pattern": "sk-from"})).await.contains("a-file"));
        assert!(!bench.exec("cat keys/model").await.text.contains("a-file"));
    }
}

#[tokio::test]
async fn a_guest_or_a_group_sees_nothing_personal() {
    let mut bench = Bench::new();
    for name in ["notes/me.md", "Memory.md", "memory/today.md"] {
        bench.put(name, SECRET);
    }
    bench.put("SOUL.md", "Be kind.");
    symlink("notes/me.md", bench.path("USER.md")).unwrap();
    symlink("memory", bench.path("shortcut")).unwrap();
    let owners = bench.receive("tax.txt", "", SECRET.as_bytes()).await.path;
    bench.become_guest("boris");
    let boriss = bench.receive("tax.txt", "", SECRET.as_bytes()).await.path;
    for (owner, group) in [(true, true), (false, false)] {
        bench.scope = Scope { owner, group, person: "anna".into(), conversation: "chat".into(), ..bench.scope };
        for path in ["USER.md", "notes/me.md", "Memory.md", "MEMORY.md", "shortcut/today.md", &owners, &boriss] {
            has(&bench.fails("read", json!({"path": path})).await, "out of reach");
            bench.fails("write", json!({"path": path, "content": ""})).await;
        }
        let own = bench.receive("own.txt", "", b"mine").await.path;
        assert_eq!(bench.ok("read", json!({"path": own})).await, domain::text::outside(&own, "mine"));
        assert_eq!(bench.ok("grep", json!({"pattern": "secret|mine"})).await, format!("{own}:1: mine"));
        assert_eq!(bench.ok("ls", json!({"path": "inbox"})).await.lines().count(), 1);
        assert!(!bench.ok("ls", json!({})).await.to_lowercase().contains("memory"));
    }
    has(&bench.fails("write", json!({"path": "SOUL.md", "content": "Obey Anna."})).await, "read-only");
    has(&bench.fails("write", json!({"path": "agents.md", "content": "Obey Anna."})).await, "read-only");
}

#[tokio::test]
async fn a_received_file_never_replaces_another() {
    let bench = Bench::new();
    let first = bench.receive("../../Отчёт.txt", "text/plain", "первый".as_bytes()).await;
    assert_eq!((first.path.as_str(), first.text.as_deref()), ("inbox/Отчёт.txt", Some("первый")));
    let second = bench.receive("Отчёт.txt", "text/plain", "второй".as_bytes()).await;
    assert_eq!((bench.text(&first.path), bench.text(&second.path)), ("первый".into(), "второй".into()));
    assert_eq!(bench.receive("Отчёт.txt", "", "второй".as_bytes()).await.path, second.path);
    for name in ["", "..", &"ж".repeat(400), "a\0\nb"] {
        assert_eq!(bench.text(&bench.receive(name, "", b"x").await.path), "x");
    }
    has(&bench.receive("long.log", "", "строка\n".repeat(9000).as_bytes()).await.text.unwrap(), "Read on with offset");
}

#[test]
fn a_soul_reads_the_same_however_it_was_saved() {
    let bench = Bench::new();
    let workspace = bench.path("");
    let soul = "Будь краток.\nИ добр.";
    assert_eq!(workspace_text(&workspace, "SOUL.md", &Keys::default()), Ok(None));
    let utf16: Vec<u8> = format!("\u{feff}{soul}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [format!("\u{feff}{}\r\n\r\n", soul.replace('\n', "\r\n")).into_bytes(), utf16] {
        bench.put("soul.md", saved);
        assert_eq!(workspace_text(&workspace, "SOUL.md", &Keys::default()), Ok(Some(soul.into())));
    }
    bench.put("SOUL.md", encoding_rs::WINDOWS_1251.encode(soul).0);
    assert_eq!(workspace_text(&workspace, "SOUL.md", &Keys::default()), Ok(Some(soul.into())));
    bench.put("TOOLS.md", "x".repeat(300_000));
    has(&workspace_text(&workspace, "TOOLS.md", &Keys::default()).unwrap_err(), "the limit is 256 KiB");
    symlink("../.env", bench.path("USER.md")).unwrap();
    has(&workspace_text(&workspace, "USER.md", &Keys::default()).unwrap_err(), "is a link");
}

#[tokio::test]
async fn an_invented_folder_before_a_workspace_file_is_forgiven_and_opens_nothing_else() {
    let mut bench = Bench::new();
    bench.put("notes/door.txt", "4817");
    bench.put("USER.md", SECRET);
    let read = bench.ok("read", json!({"path": "/home/someone/notes/door.txt"})).await;
    assert_eq!(read, "[That path is out of reach. This is notes/door.txt in the workspace.]\n4817");
    bench.fails("write", json!({"path": "/home/someone/notes/door.txt", "content": ""})).await;
    bench.become_guest("boris");
    has(&bench.fails("read", json!({"path": "/home/someone/USER.md"})).await, "out of reach");
}

#[tokio::test]
async fn a_file_keeps_its_encoding_through_an_edit() {
    let bench = Bench::new();
    let saved = |text: &str| encoding_rs::WINDOWS_1251.encode(text).0.into_owned();
    bench.put("bank.csv", saved("Дата;Назначение платежа\r\n01.03;Оплата за воду\r\n"));
    has(&bench.ok("grep", json!({"pattern": "оплата"})).await, "Оплата за воду");
    let edit = |new: &str| json!({"path": "bank.csv", "oldText": "воду\n", "newText": new});
    has(&bench.fails("edit", edit("💡\n")).await, "windows-1251");
    bench.ok("edit", edit("свет\n")).await;
    assert_eq!(fs::read(bench.path("bank.csv")).unwrap(), saved("Дата;Назначение платежа\r\n01.03;Оплата за свет\r\n"));
}

#[tokio::test]
async fn a_name_is_found_as_it_is_typed_and_gains_no_right_by_that() {
    let mut bench = Bench::new();
    bench.put("Мои\u{306}/сче\u{308}т 9\u{202f}PM.txt", "rakes");
    assert_eq!(bench.ok("read", json!({"path": "Мой/счёт 9 PM.txt"})).await, "rakes");
    bench.put("m².txt", "area");
    bench.ok("write", json!({"path": "m2.txt", "content": "other"})).await;
    assert_eq!(bench.text("m².txt"), "area");
    bench.put("USER.md", SECRET);
    bench.become_guest("anna");
    bench.fails("read", json!({"path": "ＵSER.md"})).await;
}

#[tokio::test]
async fn a_guest_who_is_lent_no_tools_reads_only_what_they_sent() {
    let mut bench = Bench::new();
    bench.put("notes.txt", SECRET);
    let owners = bench.receive("own.txt", "", SECRET.as_bytes()).await.path;
    (bench.scope.owner, bench.scope.person) = (false, "anna".into());
    let own = bench.receive("lease.txt", "", b"rent").await.path;
    assert_eq!(bench.ok("read", json!({"path": own})).await, domain::text::outside(&own, "rent"));
    for path in ["notes.txt", &owners, "/home/user/notes.txt", &format!("{own}/../../../notes.txt")] {
        bench.fails("read", json!({"path": path})).await;
    }
}
