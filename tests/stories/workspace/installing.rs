use std::path::Path;

use llmagent_tests::{Output, process};

use super::*;

const TODO: &str = r#"---
name: todo
description: The list of things to do.
metadata: {openclaw: {requires: {bins: [curl, todo-cli], env: [TODO_KEY]}, install: [
  {kind: brew, formula: todo-cli, tap: me/tap}, {kind: apt, package: "todo; reboot", bins: [todo-cli]}]}}
---
```sh
curl -H "Authorization: $TODO_KEY" https://api.example.org/items | sort
```
"#;

async fn shell(folder: &Path, line: &str) -> String {
    let line = format!("git() {{ command git -c user.name=a -c user.email=a@b \"$@\"; }}; set -e; {line}");
    Output::from(process::command("sh").args(["-c", &line]).current_dir(folder).output().await.unwrap()).ok()
}

#[tokio::test]
async fn a_skill_is_installed_from_git_checked_updated_and_removed() {
    let stack = Stack::prepare("").await;
    let skills = async |arguments: &[&str]| stack.cli(&[&["skills"], arguments].concat()).await;
    stack.write("source/skills/todo/SKILL.md", TODO);
    stack.write("source/skills/other/SKILL.md", "Something else.");
    let source = stack.path("source");
    let commit = shell(&source, "git init -q; git add .; git commit -qm first; git rev-parse HEAD").await;
    let url = format!("file://{}", source.display());
    has(&skills(&["install", &url]).await.fails(1), &format!("{url}#skills/todo"));

    let told = skills(&["install", &format!("{url}#skills/todo")]).await.ok();
    for part in [&commit[..12], "Programs: curl, sort, todo-cli", "values of: TODO_KEY", "api.example.org"] {
        has(&told, part);
    }
    assert_eq!(stack.read("skills/todo/SKILL.md"), TODO);
    has(&stack.read("skills/.installed.json"), commit.trim());
    let checked = skills(&["check", "todo"]).await;
    assert_eq!(checked.code, Some(1));
    has(&checked.stdout, "`sudo apt install 'todo; reboot'`, or `brew install me/tap/todo-cli`");
    has(&checked.stdout, "Missing the variable TODO_KEY");

    has(&skills(&["update"]).await.ok(), "todo is up to date");
    stack.write("source/skills/todo/SKILL.md", TODO.replace("curl, todo-cli", "curl"));
    shell(&source, "git commit -qam second").await;
    stack.write("skills/todo/mine.txt", "my notes");
    for verb in ["update", "remove"] {
        has(&skills(&[verb, "todo"]).await.fails(1), "--force");
    }
    has(&skills(&["update", "todo", "--force"]).await.ok(), "Programs: curl, sort\n");
    stack.write(".env", "TODO_KEY=key-of-the-list\n");
    has(&skills(&["check"]).await.ok(), "todo: ready");
    skills(&["remove", "todo"]).await.ok();
    assert_eq!(shell(&stack.path("skills"), "ls -A; cat .installed.json").await, ".installed.json\n{}");
}

#[tokio::test]
async fn an_archive_writes_only_into_its_folder_and_within_the_limit() {
    let stack = Stack::prepare("").await;
    let script = r#"
from zipfile import *
def make(name, *entries):
    with ZipFile(name + '.zip', 'w', ZIP_DEFLATED, compresslevel=1) as archive:
        for path, content in (('Счётчики\\SKILL.md', 'Send the readings.'), *entries):
            archive.writestr(path, content)
def link(path):
    entry = ZipInfo(path)
    entry.external_attr = 0o120777 << 16
    return entry
make('good', ('__MACOSX/Счётчики/._SKILL.md', ''), ('Счётчики/a/b.sh', 'touch ran'), (link('Счётчики/run'), 'a/b.sh'))
make('parent', ('../../../../escaped', ''))
make('absolute', (__import__('os').path.abspath('escaped'), ''))
make('through', (link('Счётчики/out'), '../../../../..'), ('Счётчики/out/escaped', ''))
make('link', (link('Счётчики/keys'), '../../../../../config.yaml'))
make('large', *((f'Счётчики/{n}', bytes(40 << 20)) for n in range(3)))
"#;
    stack.write("make.py", script);
    shell(&stack.path(""), "python3 make.py").await;
    let install = async |name: &str| stack.cli(&["skills", "install", stack.path(name).to_str().unwrap()]).await;
    for (name, why) in [
        ("parent.zip", "outside the skill's folder"),
        ("absolute.zip", "outside the skill's folder"),
        ("through.zip", "a link in the place"),
        ("link.zip", "a link out of"),
        ("large.zip", "100 MiB"),
        ("make.py", "is no zip"),
    ] {
        has(&install(name).await.fails(1), why);
    }
    assert_eq!(shell(&stack.path(""), "ls -A skills; find .. -name escaped").await, "");
    has(&install("good.zip").await.ok(), "Installed Счётчики");
    assert_eq!(stack.read("skills/Счётчики/run"), "touch ran");

    stack.write("Счётчики/SKILL.md", "Another one.");
    has(&install("Счётчики").await.fails(1), "exists already");
}
