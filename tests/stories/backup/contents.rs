//! What a backup holds when parts are linked, elsewhere, damaged or unreadable.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use llmagent_tests::{Home, OWNER, Output, Stack, binary};
use serde_json::{Value, json};

use super::{entries, file};

/// Moves a part of the home to another disk, and leaves a link.
fn link_away(home: &Home, part: &str) {
    let there = home.user_folder().join("disk").join(part.replace('/', "-"));
    fs::create_dir_all(there.parent().unwrap()).unwrap();
    fs::rename(home.path(part), &there).unwrap();
    symlink(there, home.path(part)).unwrap();
}

fn record(home: &Home) -> Value {
    home.read("state/cli/last-backup.json").parse().unwrap()
}

#[tokio::test]
async fn whatever_is_linked_elsewhere_restores_without_that_disk() {
    let stack = Stack::prepare("").await;
    stack.ask("My cat is called Barsik.").await;
    stack.cli(&["memory", "add", "Ключи у соседки"]).await.ok();
    let files = [".env", "workspace/plan.md", "skills/house/tidy/SKILL.md", "state/agent-core/files/waiting"];
    let files =
        [&files[..], &["state/browser/profiles/main/cookies.json", "state/browser/profiles/main/storage/a.json"]]
            .concat();
    files.iter().for_each(|name| drop(stack.write(name, format!("# {name}\n"))));
    let databases = ["state/memory/memory.sqlite", "state/agent-core/files", "state/agent-core", "state"];
    for part in [&databases[..], &["skills/house/tidy", "skills", "workspace", "config.yaml", ".env"]].concat() {
        link_away(&stack, part);
    }
    let archive = file(&stack, "backup.tar.gz");
    assert_eq!(stack.cli_json(&["backup", &archive]).await["databases"], 3);
    assert!(entries(&archive).keys().all(|name| !name.contains("nats-server")));
    fs::remove_dir_all(stack.user_folder().join("disk")).unwrap();

    let new = Home::new();
    fs::create_dir_all(new.path("state")).unwrap();
    link_away(&new, "state");
    new.cli(&["restore", &archive]).await.ok();
    assert!(new.path("state").is_symlink(), "a place that was made ready is used");
    files.iter().for_each(|name| assert_eq!(new.read(name), format!("# {name}\n")));
    new.ask("What is my cat called?").await;
    assert!(stack.model.last_request().contains("Barsik"));
    assert!(new.cli(&["memory", "search", "соседка"]).await.ok().contains("Ключи"));
}

#[tokio::test]
async fn what_the_config_names_outside_the_home_restores_inside_it_once_the_original_is_gone() {
    let stack = Stack::prepare("").await;
    let (family, key) = (stack.user_folder().join("family"), stack.write(file(&stack, "key"), "sk-from-a-file"));
    let agents = json!([{"id": "main", "workspace": stack.workspace()}, {"id": "family", "workspace": family}]);
    let provider = json!({"apiKey": {"file": key}});
    stack.edit_config(json!({"agents": {"list": agents}, "models": {"providers": {"fake": provider}}})).await;
    stack.cli(&["provision"]).await.ok();
    stack.write(family.join("SOUL.md"), "You keep the family's calendar.");
    let archive = file(&stack, "backup.tar.gz");
    stack.cli(&["backup", &archive]).await.ok();

    let beside = Home::new();
    assert!(beside.cli(&["restore", &archive]).await.ok().contains("which still exists"));
    let config = beside.read("config.yaml");
    assert!(config.contains(family.to_str().unwrap()) && !config.contains(stack.root().to_str().unwrap()), "{config}");

    fs::remove_dir_all(&family).unwrap();
    fs::remove_file(&key).unwrap();
    let new = Home::new();
    assert!(new.cli(&["restore", &archive]).await.ok().contains("agents.list.1.workspace is now"));
    stack.model.require_key("sk-from-a-file");
    new.cli(&["ask", "--agent", "family", "Who are you?"]).await.ok();
    assert!(stack.model.last_request().contains("the family's calendar"));
    assert!(!family.exists() && !key.exists(), "a restore writes only in the home");
}

#[tokio::test]
async fn links_in_a_workspace_pull_nothing_in_and_loops_end() {
    let stack = Stack::prepare("agents: {list: [{id: main}, {id: inner, workspace: workspace/inner}]}").await;
    let private = stack.user_folder().join("private");
    stack.write(private.join("SKILL.md"), "not the agent's");
    stack.write("skills/tidy/SKILL.md", "tidy");
    stack.write("workspace/plan.md", "buy milk");
    stack.write("state/mine/data", "kept");
    let planted = ["workspace/folder", "workspace/inner", "workspace/shared", "skills/tidy/vendored"];
    planted.iter().for_each(|name| symlink(&private, stack.path(name)).unwrap());
    let links = [("../workspace/shared", "skills/shared"), ("circle", "skills/circle"), (".", "workspace/self")];
    for (target, name) in [&links[..], &[("..", "skills/home"), ("..", "state/mine/up")]].concat() {
        symlink(target, stack.path(name)).unwrap();
    }
    let archive = file(&stack, "backup.tar.gz");
    let complaint = stack.cli(&["backup", &archive]).await.fails(1);
    assert!(
        ["workspace/inner", "skills/shared", "skills/circle"].iter().all(|it| complaint.contains(it)),
        "{complaint}"
    );
    let files: Vec<_> = entries(&archive).into_keys().collect();
    let own = ["config.yaml", "llmagent-backup.json", "skills/tidy/SKILL.md", "state/mine/data", "workspace/plan.md"];
    assert_eq!(files, own);
    let new = Home::new();
    new.cli(&["restore", &archive]).await.ok();
    assert_eq!(new.path("workspace/folder").read_link().unwrap(), private);
    assert_eq!(new.path("skills/home").canonicalize().unwrap(), new.root().canonicalize().unwrap());
}

#[tokio::test]
async fn what_is_damaged_or_unreadable_is_named_and_the_rest_is_saved_beside_the_last_whole_backup() {
    let stack = Stack::prepare("").await;
    stack.ask("My cat is called Barsik.").await;
    let archive = file(&stack, "backup.tar.gz");
    stack.cli(&["backup", &archive]).await.ok();
    let (whole, first) = (fs::read(&archive).unwrap(), record(&stack));
    assert_eq!((&first["lastWhole"], &first["problems"]), (&first["at"], &json!([])));

    stack.write("state/mine/damaged.sqlite", "not a database ".repeat(100));
    stack.write("state/mine/emptied.sqlite", "");
    stack.write("state/mine/emptied.sqlite-wal", "its last commits");
    fs::set_permissions(stack.write("workspace/locked", "x"), fs::Permissions::from_mode(0o000)).unwrap();
    symlink("/no/such/disk", stack.path("skills/unmounted")).unwrap();
    let back_up = async || {
        let mut command = stack.program("setpriv");
        command.args(rustix::process::geteuid().is_root().then_some("--bounding-set=-dac_override,-dac_read_search"));
        Output::of(command.arg(binary("llmagent")).args(["backup", &archive]), b"").await
    };
    let complaint = back_up().await.fails(1);
    for name in ["damaged.sqlite", "emptied.sqlite", "locked", "unmounted"] {
        assert!(complaint.contains(name), "{name}: {complaint}");
    }
    assert_eq!(fs::read(&archive).unwrap(), whole);
    let second = record(&stack);
    assert_eq!((&second["lastWhole"], second["problems"].as_array().unwrap().len()), (&first["at"], 4));
    let saved = entries(second["file"].as_str().unwrap());
    assert!(saved["state/mine/damaged.sqlite"].starts_with(b"not a database"));
    assert_eq!(saved["state/mine/emptied.sqlite-wal"], b"its last commits");
    assert!(String::from_utf8_lossy(&saved["state/agent-core/journal.sqlite"]).contains("Barsik"));

    stack.edit_config("backup: {exclude: [state/mine, workspace/locked, skills/unmounted]}").await;
    back_up().await.ok();
}

#[tokio::test]
async fn reminders_that_fall_due_during_a_backup_are_in_the_scheduler_s_copy_or_in_the_journal_s() {
    const REMINDERS: usize = 12;
    let stack = Stack::start("channels: {telegram: {}}").await;
    let first = chrono::Utc::now() + chrono::TimeDelta::seconds(3);
    let due = |number: usize| first + chrono::TimeDelta::milliseconds(100 * number as i64);
    for number in 0..REMINDERS {
        let (name, at) =
            (format!("bell{number};"), due(number).max(chrono::Utc::now() + chrono::TimeDelta::seconds(2)));
        stack.cli(&["cron", "add", "--name", &name, "--at", &at.to_rfc3339(), "--text", &name]).await.ok();
    }
    let chat = stack.telegram.user(OWNER);
    chat.sees("bell0;").await;
    // From here on nothing gets through, so each of the rest must come from the restored home.
    stack.telegram.fail("sendMessage", llmagent_tests::telegram::Fault::BadGateway, llmagent_tests::telegram::ALWAYS);
    let archive = file(&stack, "backup.tar.gz");
    stack.cli(&["backup", &archive]).await.ok();
    stack.crash().await;
    stack.telegram.mend();

    let new = Home::new();
    new.cli(&["restore", &archive]).await.ok();
    let _up = new.background(&mut new.command(&["up"]));
    let is_shown = |number| chat.texts().iter().any(|text| text.contains(&format!("bell{number};")));
    llmagent_tests::eventually("every reminder has come", async || (0..REMINDERS).all(is_shown)).await;
}
