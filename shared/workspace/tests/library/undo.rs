use std::os::unix::fs::MetadataExt;

use super::*;

impl Bench {
    async fn undo(&self) -> String {
        self.toolkit.undo(&Arc::new(self.settings.clone()), &self.scope).await.unwrap_or_else(|why| why).to_string()
    }

    async fn run(&self, command: &str) -> String {
        self.ok("exec", json!({"command": command})).await
    }

    /// Each path of the workspace, with its mode and what it holds.
    fn tree(&self) -> Vec<(PathBuf, u32, Vec<u8>)> {
        let entries = walkdir::WalkDir::new(self.path("")).min_depth(1).sort_by_file_name().into_iter().flatten();
        let read = |path: &Path| path.read_link().map(|it| it.into_os_string().into_encoded_bytes()).or(fs::read(path));
        entries
            .map(|it| (it.path().into(), it.metadata().unwrap().mode(), read(it.path()).unwrap_or_default()))
            .collect()
    }
}

#[tokio::test]
async fn any_turns_of_tools_and_programs_are_undone_one_by_one() {
    let mut bench = Bench::new().with_full_shell();
    let names = ["a", "б", "d", "d/a", "d/e/f", "$'\\xff%41'"];
    let mut rng = fastrand::Rng::with_seed(20);
    let mut trees = Vec::new();
    bench.put("a", "first");
    for _ in 0..18 {
        bench.next_turn();
        let before = bench.tree();
        for _ in 0..3 {
            let [one, other] = [(); 2].map(|()| names[rng.usize(..names.len())]);
            let line = match rng.usize(..8) {
                0 => format!("rm -r {one}"),
                1 => format!("mv {one} {other}"),
                2 => format!("rm -rf {one}; mkdir -p {one}"),
                3 => format!("ln -sfn nowhere/x {one}"),
                4 => format!("test -f {one} && chmod +x {one}"),
                5 => format!("echo {} >> {one}", rng.u8(..)),
                _ => {
                    bench.call("write", json!({"path": one, "content": rng.u8(..).to_string()})).await;
                    continue;
                }
            };
            bench.exec(&line).await;
        }
        trees.extend((bench.tree() != before).then_some(before));
    }
    assert!(trees.len() > 8, "{}", trees.len());
    while let Some(tree) = trees.pop() {
        let told = bench.undo().await;
        assert_eq!(bench.tree(), tree, "{told}");
    }
    has(&bench.undo().await, "nothing to undo");
}

#[tokio::test]
async fn a_persons_later_change_stays_and_what_is_taken_away_is_kept() {
    let mut bench = Bench::new().with_full_shell();
    ["one", "two", "gone", "untouched"].iter().for_each(|name| bench.put(name, "old"));
    bench.next_turn();
    bench.run("echo new | tee one two made; rm gone").await;
    bench.next_turn();
    bench.run("cat one").await;
    ["two", "gone", "untouched"].iter().for_each(|name| bench.put(name, "the person's"));

    bench.toolkit = Toolkit::new(&bench.home, &bench.home.join("state/agent-core")).with_child(CHILD);
    let told = bench.undo().await;
    ["Restored: `one`\n", "Removed: `made`\n", "changed since: `gone`, `two`\n"]
        .iter()
        .for_each(|part| has(&told, part));
    assert_eq!(
        ["one", "two", "gone", "untouched"].map(|it| bench.text(it)),
        ["old", "the person's", "the person's", "the person's"]
    );
    let set_aside = told.split('`').find(|part| part.contains("set-aside")).unwrap();
    assert_eq!(fs::read_to_string(Path::new(set_aside).join("made")).unwrap(), "new\n");
}

#[tokio::test]
async fn a_repositorys_history_stays_and_a_new_clone_goes_back_to_how_it_was_cloned() {
    let mut bench = Bench::new().with_full_shell();
    bench.run("git init -q origin && cd origin && echo first > a && git add a && git commit -qm first").await;
    bench.next_turn();
    bench.run("git clone -q origin copy").await;
    bench.run("cd copy && echo second > a && git commit -qam second").await;
    bench.ok("write", json!({"path": "origin/.git/description", "content": "mine"})).await;
    let told = bench.undo().await;
    ["Restored: `copy/a`", "`copy/.git`, `origin/.git`"].iter().for_each(|part| has(&told, part));
    assert_eq!(
        bench.run("cat copy/a origin/.git/description; git -C copy log --format=' %s' -1").await,
        "first\nmine second"
    );
}

#[tokio::test]
async fn what_cannot_be_undone_is_listed_and_no_last_copy_is_removed() {
    let mut bench = Bench::new().with_full_shell();
    bench.put("big.log", vec![b'x'; 21 << 20]);
    bench.run("gzip big.log; mkdir -p node_modules/x").await;
    let told = bench.undo().await;
    ["256 MiB in all): `big.log`", "no copy: `big.log.gz`", "results: `node_modules`"]
        .iter()
        .for_each(|part| has(&told, part));
    assert!(bench.path("big.log.gz").exists());

    bench.next_turn();
    let command = bench.start("touch started; until test -e typed; do sleep 0.02; done").await;
    until("the start", || bench.path("started").exists()).await;
    bench.ok("write", json!({"path": "note", "content": "x"})).await;
    bench.put("typed", "by the person");
    command.end.await;
    let told = bench.undo().await;
    ["Removed: `note`", "may be your own change: `started`, `typed`"].iter().for_each(|part| has(&told, part));
    assert_eq!(bench.text("typed"), "by the person");
}

#[tokio::test]
async fn a_background_command_that_ends_late_does_not_make_its_turn_the_last() {
    let mut bench = Bench::new().with_full_shell();
    let command = bench.start("touch started; until test -e a; do sleep 0.02; done; touch test.log").await;
    until("the start", || bench.path("started").exists()).await;
    bench.next_turn();
    bench.ok("write", json!({"path": "a", "content": "x"})).await;
    command.end.await;
    has(&bench.undo().await, "Removed: `a`");
}

#[tokio::test]
async fn a_stopped_command_is_undone_and_no_secret_is_copied() {
    let mut bench = Bench::new().with_full_shell();
    bench.agent().workspace = bench.folder.path().into();
    bench.put("work/a", "old");
    tokio::select! {
        output = bench.exec("echo new > work/a; sleep 100") => panic!("{output:?}"),
        () = until("the change", || bench.text("work/a") == "new\n") => has(&bench.undo().await, "still at work"),
    }
    while bench.undo().await.contains("still at work") {}
    assert_eq!(bench.text("work/a"), "old");
    let copies = fs::read_dir(bench.home.join("state/agent-core/undo/copies")).unwrap().flatten();
    assert!(copies.map(|copy| fs::read(copy.path()).unwrap()).all(|copy| copy != SECRET.as_bytes()));
}

#[tokio::test]
async fn a_turn_that_only_reads_stores_nothing() {
    let bench = Bench::new();
    bench.put("a", "text");
    bench.ok("read", json!({"path": "a"})).await;
    bench.ok("grep", json!({"pattern": "t"})).await;
    assert!(!bench.home.join("state/agent-core/undo").exists());
}
