//! `backup` and `restore`, and a disk that fills.

mod contents;
mod scheduled;

use std::{
    cell::Cell,
    collections::BTreeMap,
    io::Read,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use llmagent_tests::{Home, OWNER, Output, Signal, Stack, binary, eventually, skipped};
use serde_json::Value;

fn file(home: &Home, name: &str) -> String {
    home.user_folder().join(name).display().to_string()
}

/// The regular files in an archive, each of which must be there only once.
pub(crate) fn entries(archive: impl AsRef<Path>) -> BTreeMap<String, Vec<u8>> {
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(std::fs::File::open(archive).unwrap()));
    let mut files = BTreeMap::new();
    for mut entry in archive.entries().unwrap().map(Result::unwrap).filter(|it| it.header().entry_type().is_file()) {
        let (name, mut content) = (entry.path().unwrap().display().to_string(), Vec::new());
        entry.read_to_end(&mut content).unwrap();
        assert!(files.insert(name.clone(), content).is_none(), "{name} is there twice");
    }
    files
}

async fn is_sound(database: PathBuf, home: &Home) {
    let check = Output::of(home.program("sqlite3").arg(&database).arg("PRAGMA integrity_check"), b"").await;
    assert_eq!(check.ok(), "ok", "{}", database.display());
}

fn databases(home: &Home) -> Vec<PathBuf> {
    let files = home.path("state").read_dir().unwrap().flat_map(|folder| folder.unwrap().path().read_dir().unwrap());
    files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "sqlite")).collect()
}

#[tokio::test]
async fn a_backup_taken_under_load_restores_into_a_new_home_with_everything_whole() {
    let stack = Stack::start("channels: {telegram: {dmPolicy: pairing}}").await;
    stack.write("workspace/заметки/план.md", "buy milk");
    stack.ask("My cat is called Barsik.").await;
    stack.cli(&["memory", "add", "Ключи у соседки"]).await.ok();
    stack.cli(&["cron", "add", "--name", "tea", "--cron", "0 17 * * *", "--text", "Tea time"]).await.ok();
    let anna = stack.telegram.user(1003);
    anna.asks("let me in").await;
    let code = crate::terminal::pairing_code(&anna.texts()[0]);
    stack.cli(&["pairing", "approve", &code]).await.ok();

    let archive = file(&stack, "backup.tar.gz");
    let done = Cell::new(false);
    let chat = stack.telegram.user(OWNER);
    let answered = Cell::new(0);
    let noted = Cell::new(0);
    let talk = async {
        while !done.get() {
            chat.writes(&format!("load {};", answered.get()));
            chat.sees(&format!("load {};", answered.get())).await;
            answered.set(answered.get() + 1);
        }
    };
    let note = async {
        while !done.get() {
            stack.cli(&["memory", "add", &format!("busy note {}", noted.get())]).await.ok();
            stack.write("workspace/growing.log", "x".repeat(noted.get() * 100_000));
            noted.set(noted.get() + 1);
        }
    };
    let back_up = async {
        eventually("the load is on", async || answered.get() >= 3 && noted.get() >= 3).await;
        let before = (answered.get(), noted.get());
        stack.cli(&["backup", &archive]).await.ok();
        done.set(true);
        before
    };
    let (.., (answered_before, noted_before)) = tokio::join!(talk, note, back_up);
    assert_eq!(std::fs::metadata(&archive).unwrap().permissions().mode() & 0o077, 0);
    assert!(stack.cli(&["restore", &archive]).await.fails(1).contains("running"));
    stack.stop().await;

    let new = Home::new();
    new.cli(&["restore", &archive]).await.ok();
    assert!(databases(&new).len() >= 4, "{:?}", databases(&new));
    for database in databases(&new) {
        is_sound(database, &new).await;
    }
    assert_eq!(new.read("workspace/заметки/план.md"), "buy milk");
    let _up = new.background(&mut new.command(&["up"]));
    anna.writes("am I still in?");
    anna.sees("am I still in?").await;
    new.ask("What is my cat called?").await;
    let request = stack.model.request_where(|request| request.contains("What is my cat called?")).await;
    assert!(request.contains("Barsik") && request.contains(&format!("load {};", answered_before - 1)));
    assert!(new.cli(&["memory", "search", "соседка"]).await.ok().contains("Ключи"));
    let last_note = format!("busy note {}", noted_before - 1);
    assert!(new.cli(&["memory", "search", &last_note]).await.ok().contains(&last_note));
    assert!(new.cli_json(&["cron", "list"]).await.as_array().unwrap().iter().any(|job: &Value| job["name"] == "tea"));
}

#[tokio::test]
async fn a_backup_travels_through_pipes_keeps_links_and_names_what_it_leaves_out() {
    let stack = Stack::prepare("{keepassxc: {enabled: true}, bus: {remote: [keepassxc-bridge]}}").await;
    stack.cli(&["provision"]).await.ok();
    stack.script("skills/tidy/run.sh", "true");
    std::os::unix::fs::symlink("SOUL.md", stack.path("workspace/link")).unwrap();
    let backup = stack.command(&["backup", "-"]).output().await.unwrap();
    assert!(backup.status.success());
    assert!(String::from_utf8(backup.stderr).unwrap().contains("keepassxc-bridge, which runs elsewhere"));

    let new = Home::new();
    new.cli_with_input(&["restore", "-"], backup.stdout).await.ok();
    assert_eq!(new.path("workspace/link").read_link().unwrap(), PathBuf::from("SOUL.md"));
    assert_eq!(new.path("skills/tidy/run.sh").metadata().unwrap().permissions().mode() & 0o777, 0o755);
    assert_eq!(new.root().metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(new.read("state/cli/installation.json"), stack.read("state/cli/installation.json"));
}

#[tokio::test]
async fn a_damaged_foreign_or_newer_file_restores_nothing_and_a_home_is_never_overwritten() {
    let stack = Stack::prepare("").await;
    let archive = stack.path("backup.tar.gz").display().to_string();
    stack.cli(&["backup", &archive]).await.ok();
    assert_eq!(stack.cli_json(&["backup", &archive]).await["files"], 1, "a backup does not hold itself");
    assert!(stack.cli(&["restore", &archive]).await.fails(1).contains("not empty"));

    let whole = std::fs::read(&archive).unwrap();
    let new = Home::new();
    let mut flipped = whole.clone();
    flipped[whole.len() - 6] ^= 1;
    stack.write("llmagent-backup.json", r#"{"format": 99, "version": "9.0.0", "taken": "2030-01-01T00:00:00Z"}"#);
    let newer = stack.program("tar").arg("-C").arg(stack.root()).args(["-cz", "llmagent-backup.json"]).output().await;
    for (bytes, complaint) in [
        (&whole[..whole.len() - 20], "damaged"),
        (&flipped, "damaged"),
        (b"a shopping list", "not a file that"),
        (b"", "not a file that"),
        (&newer.unwrap().stdout, "9.0.0"),
    ] {
        let refusal = new.cli_with_input(&["restore", "-"], bytes).await.fails(1);
        assert!(refusal.contains(complaint), "{refusal}");
        assert!(!new.path("config.yaml").exists());
    }
    new.cli(&["restore", &archive]).await.ok();
}

#[tokio::test]
async fn a_full_disk_corrupts_nothing_and_what_was_written_meanwhile_is_answered() {
    let stack = Stack::prepare("channels: {telegram: {}}").await;
    let unshare = |line: &str| {
        let mut command = stack.program("unshare");
        let small_disk =
            "mkdir -p \"$LLMAGENT_HOME/state\" && mount -t tmpfs -o size=32m none \"$LLMAGENT_HOME/state\"";
        command.args(["--map-root-user", "--mount", "sh", "-c", &format!("{small_disk} && {line}")]);
        command
    };
    if Output::of(&mut unshare("true"), b"").await.code != Some(0) {
        return skipped("this user may not mount a small disk in a namespace");
    }
    let up = stack.background(unshare("exec \"$0\" up").arg(binary("llmagent")));
    let state = PathBuf::from(format!("/proc/{}/root{}", up.pid(), stack.path("state").display()));
    let chat = stack.telegram.user(OWNER);
    chat.writes("before");
    chat.sees("before").await;

    assert!(std::fs::write(state.join("ballast"), vec![1; 33 << 20]).is_err());
    let long = format!("{} during", "word ".repeat(700));
    (0..3).for_each(|number| _ = chat.writes(&format!("{long} {number};")));
    let is_noticed =
        async || ["no space", "disk is full", "out of resources"].map(|it| stack.log().to_lowercase().contains(it));
    eventually("the log says why", async || is_noticed().await.contains(&true)).await;
    let archive = file(&stack, "backup.tar.gz");
    let mut beside_up = stack.program("nsenter");
    beside_up.args(["--user", "--mount", "--preserve-credentials", "--target", &up.pid().to_string()]);
    Output::of(beside_up.arg(binary("llmagent")).args(["backup", &archive]), b"").await.ok();
    assert!(String::from_utf8_lossy(&entries(&archive)["state/agent-core/journal.sqlite"]).contains("before"));
    std::fs::remove_file(state.join("ballast")).unwrap();

    chat.sees("during 2;").await;
    chat.writes("after");
    chat.sees("after").await;
    let request = stack.model.last_request();
    assert!(["before", "during 0;", "during 1;", "during 2;"].iter().all(|text| request.contains(text)));
    // SQLite would resolve the way into the namespace to a path outside it.
    let copy = Home::new();
    copy.write("config.yaml", "");
    Output::of(stack.program("cp").arg("-r").arg(&state).arg(copy.root()), b"").await.ok();
    assert_eq!(up.end(Signal::TERM).await, Some(0));
    assert!(!databases(&copy).is_empty());
    for database in databases(&copy) {
        is_sound(database, &copy).await;
    }
}
