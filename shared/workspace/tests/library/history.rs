//! What is hidden stays hidden in a repository's history.

use std::os::unix::fs::symlink;

use super::*;

fn git(folder: &Path, line: &str) {
    let mut git = std::process::Command::new("git");
    git.args(["-c", "user.name=a", "-c", "user.email=a@example.org"]).args(line.split(' ')).current_dir(folder);
    let output = git.env("GIT_CONFIG_GLOBAL", "/dev/null").output().unwrap();
    assert!(output.status.success(), "git {line}: {output:?}");
}

/// The workspace is `shared/notes`, in the root `shared`, and has a private file.
fn move_into_a_root(bench: &mut Bench) -> PathBuf {
    let root = bench.folder.path().canonicalize().unwrap().join("shared");
    (bench.agent().workspace, bench.agent().roots) = (root.join("notes"), vec![root.clone()]);
    bench.put("MEMORY.md", SECRET);
    root
}

/// The message is also in a plain file of the store.
fn commit(folder: &Path, options: &str) {
    git(folder, &format!("{options}add *MEMORY.md"));
    git(folder, &format!("{options}commit -qm {SECRET}"));
}

#[tokio::test]
async fn only_an_owners_direct_chat_reads_the_history_wherever_it_is_kept() {
    for layout in ["plain", "above", "elsewhere", "linked", "bare", "remote", "worktree"] {
        for mut bench in Bench::each_sandbox().await {
            let root = move_into_a_root(&mut bench);
            let notes = bench.path("");
            let (start, store) = match layout {
                "above" => ("init -q ..", root.join(".git")),
                "elsewhere" => ("init -q --separate-git-dir ../store", root.join("store")),
                "bare" => ("init -q --bare past", notes.join("past")),
                "linked" | "remote" => ("init -q", root.join("store")),
                "worktree" => ("init -q", root.join("main/.git")),
                _ => ("init -q", notes.join(".git")),
            };
            git(&notes, start);
            commit(&notes, if layout == "bare" { "--git-dir=past --work-tree=. " } else { "" });
            match layout {
                "linked" => {
                    fs::rename(notes.join(".git"), &store).and_then(|()| symlink(&store, notes.join(".git"))).unwrap()
                }
                "remote" => {
                    git(&notes, "clone -q --bare . ../store");
                    git(&notes, "remote add backup ../store");
                }
                "worktree" => {
                    git(&root, "clone -q --no-checkout notes main");
                    fs::remove_dir_all(&notes).unwrap();
                    git(&root, "-C main worktree add -q ../notes");
                }
                _ => {}
            }
            let log = format!("git --git-dir={} log -p", store.display());
            has(&bench.exec(&log).await.text, SECRET);

            bench.scope.group = true;
            bench.exec("sh -c 'rm .git; mv .git moved; mv ../store ../moved; mv past moved'").await;
            for command in [&log, "git log -p", "sh -c 'git --git-dir=moved log -p; git --git-dir=../moved log -p'"] {
                let output = bench.exec(command).await;
                assert!(output.failed && !output.text.contains(SECRET), "{layout}, {command}: {output:?}");
            }
            bench.fails("read", json!({"path": store.join("HEAD")})).await;
            bench.fails("grep", json!({"pattern": "secret", "path": store})).await;
            let found = bench.ok("grep", json!({"pattern": "secret", "path": root})).await;
            assert!(!found.contains(SECRET), "{layout}: {found}");
        }
    }
}

#[tokio::test]
async fn a_guest_is_told_why_and_still_uses_the_repository_of_a_project() {
    for mut bench in Bench::each_sandbox().await {
        bench.put("MEMORY.md", SECRET);
        bench.put(".hg/store/data", SECRET);
        bench.put("project/a.txt", "a");
        bench.become_guest("anna");
        has(&bench.exec("git log").await.text, "may hold private files");
        assert!(!bench.exec("cat .hg/store/data").await.text.contains(SECRET));
        bench.fails("write", json!({"path": ".git/hooks/pre-commit", "content": "x"})).await;
        for command in ["git init -q", "git add .", "git commit -qm first", "git log"] {
            bench.ok("exec", json!({"command": command, "workdir": "project"})).await;
        }
        assert!(!bench.path(".git").exists());
    }
}

#[tokio::test]
async fn a_repository_around_another_agents_workspace_is_hidden_from_an_owner_too() {
    for mut bench in Bench::each_sandbox().await {
        let root = move_into_a_root(&mut bench);
        bench.settings.agents[1].workspace = root.join("family");
        put(&root.join("family/MEMORY.md"), SECRET);
        git(&root, "init -q");
        commit(&root, "");
        let output = bench.exec("git log -p").await;
        assert!(output.failed && !output.text.contains(SECRET), "{output:?}");
    }
}

#[tokio::test]
async fn a_guests_program_cannot_remove_the_link_that_makes_a_file_private() {
    for mut bench in Bench::each_sandbox().await {
        bench.put("docs/mine.md", SECRET);
        bench.put("project/a", "");
        symlink("docs/mine.md", bench.path("MEMORY.md")).unwrap();
        bench.become_guest("anna");
        bench.exec("sh -c 'rm MEMORY.md; echo made > project/b'").await;
        bench.fails("read", json!({"path": "docs/mine.md"})).await;
        assert_eq!(bench.text("project/b"), "made\n");
    }
}

#[tokio::test]
async fn a_worktree_or_a_clone_of_the_workspace_is_hidden_from_a_group() {
    for mut bench in Bench::each_sandbox().await {
        let workspace = move_into_a_root(&mut bench).join("notes");
        git(&workspace, "init -q");
        commit(&workspace, "");
        git(&workspace, "worktree add -q ../elsewhere/tree");
        git(&workspace, "clone -q . copy");
        let search = json!({"pattern": "secret", "path": workspace.parent()});
        has(&bench.ok("grep", search.clone()).await, "copy/MEMORY.md");
        bench.scope.group = true;
        assert!(!bench.ok("grep", search).await.contains(SECRET));
        assert!(!bench.exec("sh -c 'git -C copy log -p; cat ../elsewhere/tree/MEMORY.md'").await.text.contains(SECRET));
    }
}
