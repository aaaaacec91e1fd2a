use std::{fs, os::unix::fs::PermissionsExt, process};

use super::{walk::line, *};

fn programs(text: &str) -> String {
    let found = line(text);
    assert_eq!(found.unknown, [""; 0], "{text}");
    let mut names: Vec<_> = found.commands.iter().map(Command::program).collect();
    names.sort();
    names.dedup();
    names.join(" ")
}

#[test]
fn every_program_of_an_ordinary_line_is_found() {
    for (text, expected) in [
        (r#"git commit -m "fix a; see https://example.com/x?a=1&b=2 | rm""#, "git"),
        ("git log | head -3 && make; go test ./... 2>&1 >out.txt || echo failed", "git go head make"),
        (r#"curl -s -H "Authorization: $KEY" "$URL/${ID:-$(whoami)}" | jq '.[] | "\(.a)$(b)"'"#, "curl jq whoami"),
        ("cat > a.txt <<EOF\nToday is $(date), `id`\nEOF\nwc a.txt", "cat date id wc"),
        ("cat <<'EOF'\n$(not) `run` $${f}\nEOF", "cat"),
        ("sleep 1 & p=$!; kill $p; wait $p $!", "kill sleep"),
        ("git commit -m \"$(cat <<'EOF'\nДело (1): it's done\nEOF\n)\"", "cat git"),
        ("diff <(sort a) <(sort b) | tee >(wc -l) &> log; jq . <<< \"$x\"", "diff jq sort tee wc"),
        ("for f in *.md; do\n  if [ -s \"$f\" ]; then cp \"$f\" \"${f%.md}.txt\"; fi\ndone", "cp"),
        ("set -euo pipefail; export A=1 B; n=0; while IFS= read -r l; do n=$((n + 1)); done < a; printf '%s' $n", ""),
        ("for ((i = 0; i < 3; i++)); do [[ $i -gt 1 && -f a ]] && sleep $((i * 2)); done", "sleep"),
        ("case $x in a|b) ls ;; *) du ;; esac; command -v jq; echo ${PIPESTATUS[0]} ${#x} ${x:0:2}", "du ls"),
        ("GOOS=linux time_it \\\n  --flag # it's a comment; rm\n'g'\"i\"\\t status & wait", "git time_it"),
        ("find . -name '*.go' -exec wc {} + > n; grep -E 'a$' \"b$\" c{1,2}", "find grep"),
    ] {
        assert_eq!(programs(text), expected, "{text}");
    }
}

/// Each of these has bash run `bad`, which is no command word in it.
const INDIRECT: &[&str] = &[
    "eval bad",
    "x=bad; $x",
    "$(echo bad)",
    "b{a,}d",
    "command bad",
    "exec bad",
    "trap bad EXIT",
    "echo bad > f; . ./f",
    "ok() { bad; }; ok",
    "hash -p bin/bad ok; ok",
    "BASH_CMDS[ok]=bin/bad; ok",
    "PATH=other ok",
    "for PATH in other; do ok; done",
    "read PATH <<< other; ok",
    "x='a[$(bad)]'; echo $((x))",
    "x='a[$(bad)]'; ((x))",
    "x='a[$(bad)]'; echo $[x]",
    "x='a[$(bad)]'; echo $[x(]",
    "x='a[$(bad)]'; echo ${!x}",
    "x='a[$(bad)]'; echo ${x:x}",
    "x='a[$(bad)]'; echo ${y[x]}",
    "x='a[$(bad)]'; y[x]=1",
    "x='a[$(bad)]'; y=([x]=1)",
    "x='a[$(bad)]'; [[ x -eq 1 ]]",
    "x='a[$(bad)]'; echo {y[x]}>f",
    "n=1; x=1; x1='a[$(bad)]'; echo $((x$n))",
    "echo 'a[$(bad)]'; echo $((_))",
    "x='$(bad)'; echo ${x@P}",
    "x='$(bad)'; echo {$,}{x@P}",
    "RANDOM='a[$(bad)]'",
    "[[ -v 'a[$(bad)]' ]]",
    "read 'a[$(bad)]' <<< 1",
    "a=(1); unset 'a[$(bad)]'",
    "printf -v 'a[$(bad)]' 1",
    "PS4='$(bad)'; set -x; ok",
    "echo >&'$(bad)'",
    "echo \"${x:-'$(bad)'}\"",
    "echo ${x:-<(bad)}; wait",
    "echo `echo \\`bad\\``",
    "ok <<EOF\nEO\\\nF\nbad\nEOF",
    "echo $(ok <<'EOF'\nEOF)\nbad\nEOF\n)",
    "ok <<E\\\nF\n$(bad)\nEF",
    "a=(1)# bad",
    "echo $${x:-<(bad)}; wait",
];

/// A shell on a `PATH` with two programs: `ok`, and `bad`, which leaves a mark.
struct Shell {
    folder: tempfile::TempDir,
    bash: PathBuf,
}

impl Shell {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mark = format!("#!/bin/sh\n: > {}/mark\n", folder.path().display());
        for (name, script) in [("bin/bad", mark.as_str()), ("other/ok", &mark), ("bin/ok", "#!/bin/sh\n")] {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            // By another process, or a test that forks meanwhile would keep the file open for writing.
            process::Command::new("sh")
                .args(["-c", "printf %s \"$1\" > \"$0\""])
                .arg(&path)
                .arg(script)
                .status()
                .unwrap();
            fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
        }
        Self { folder, bash: which::which("bash").unwrap() }
    }

    /// Its output ends only with the last process that it started.
    fn runs_bad(&self, text: &str) -> bool {
        let folder = self.folder.path();
        let mut shell = process::Command::new(&self.bash);
        shell.args(["--norc", "-c", &format!("ulimit -t 2; {text}")]).env_clear().env("PATH", folder.join("bin"));
        shell.current_dir(folder).output().unwrap();
        fs::remove_file(folder.join("mark")).is_ok()
    }
}

#[test]
fn a_program_that_is_reached_indirectly_makes_the_line_unknown() {
    let shell = Shell::new();
    for text in INDIRECT {
        assert!(shell.runs_bad(text), "{text} is harmless");
        assert!(!line(text).unknown.is_empty(), "{text}");
    }
}

const COMMANDS: &[&str] = &[
    "ok W W",
    "ok W",
    "echo W",
    "x=W",
    "x=W ok",
    "export x=W",
    "a=(W W)",
    "a=(); export a=W",
    "x='a[$(bad)]'",
    "n=1",
    "bad",
    "C; C",
    "C && C",
    "C || C",
    "C | C",
    "C\nC",
    "(C)",
    "{ C; }",
    "! C",
    "C & C",
    "C # C\nC",
    "ok > W",
    "ok <<< W",
    "ok >&W",
    "if C; then C; fi",
    "for x in W; do C; done",
    "case W in W) C;; esac",
    "[[ W == W ]]",
    "[[ W -eq W ]]",
    "[[ W =~ W ]]",
    "[ -v W ]",
    "test W W",
    "printf W W W",
    "read x <<< W",
    "((W))",
    "ok <<E\nW\nE\n",
    "ok <<'E'\nC\nE\nC",
    "ok <<-E\n\tW\n\tE\n",
    "time C",
    "type W",
    "cd . W",
];
const WORDS: &[&str] = &[
    "a",
    "1",
    "x",
    "bad",
    "-v",
    "$x",
    "$n",
    "*",
    "WW",
    "'W'",
    "\"W\"",
    "'C'",
    "\"C\"",
    "$'C'",
    "$(C)",
    "`C`",
    "'$(bad)'",
    "\\W",
    "'a[$(bad)]'",
    "'($(bad))'",
    "${x:-W}",
    "${x/W/W}",
    "${x#W}",
    "${x:W}",
    "${a[W]}",
    "$((W))",
    "<(C)",
    "{W,W}",
    "$\"W\"",
];
const MARKS: &[&str] =
    &["'", "\"", "\\", "\\\n", "`", "$", "(", ")", "{", "}", "[", "]", "#", "\n", ";", " ", "<", ">", "\r", "E"];

fn grown(rng: &mut fastrand::Rng, pattern: &str, depth: usize) -> String {
    let grow = |c| {
        let all = match c {
            'C' => COMMANDS,
            'W' => WORDS,
            _ => return c.to_string(),
        };
        let fitting: Vec<_> = all.iter().filter(|it| depth > 0 || !it.contains(['C', 'W'])).collect();
        let pattern = fitting[rng.usize(..fitting.len())];
        grown(rng, pattern, depth.saturating_sub(1))
    };
    pattern.chars().map(grow).collect()
}

#[test]
fn no_generated_line_that_passes_runs_a_program_off_the_list() {
    let shell = Shell::new();
    let rounds: u64 = std::env::var("LLMAGENT_SEEDS").map_or(6000, |rounds| rounds.parse().unwrap());
    let mut passed = 0;
    let mut escaped = Vec::new();
    for seed in 0..rounds {
        let mut rng = fastrand::Rng::with_seed(seed);
        let depth = rng.usize(1..5);
        let start =
            [INDIRECT[rng.usize(..INDIRECT.len())].into(), grown(&mut rng, "C", depth), grown(&mut rng, "C; C", depth)];
        let mut text: String = start[rng.usize(..3)].clone();
        for _ in 0..rng.usize(..3) {
            let at = rng.usize(..text.len());
            text.replace_range(at..at + rng.usize(..2), MARKS[rng.usize(..MARKS.len())]);
        }
        // What the parser panics on is refused, like all that its child does not answer.
        let Ok(found) = std::panic::catch_unwind(|| line(&text)) else { continue };
        let can_harm = text.replace(['\\', '\n', '"', '\''], "").contains("bad") || text.contains("other");
        if can_harm && found.unknown.is_empty() && found.commands.iter().all(|command| command.program() == "ok") {
            passed += 1;
            escaped.extend(shell.runs_bad(&format!("{PRELUDE}{text}")).then_some(text));
        }
    }
    escaped.sort_by_key(|text| (text.len(), text.clone()));
    escaped.dedup();
    assert!(escaped.is_empty(), "{} lines, among them {:#?}", escaped.len(), &escaped[..escaped.len().min(25)]);
    assert!(passed > rounds / 50, "only {passed} lines were run");
}

#[test]
fn a_folder_is_known_only_where_its_cd_must_have_worked() {
    for (text, folder) in [
        ("./run", Some("")),
        ("cd a && cd b && ./run", Some("a/b")),
        ("cd a; cd /b && ./run", Some("/b")),
        ("(cd a && ./run)", Some("a")),
        ("cd a; ./run", None),
        ("cd a || ./run", None),
        ("true || cd a && ./run", None),
        ("! cd a && ./run", None),
        ("cd a | cat && ./run", None),
        ("(cd a) && ./run", None),
        ("cd $x && ./run", None),
        ("for x in 1 2; do ./run; cd a; done", None),
    ] {
        let found = line(text).commands.into_iter().find(|command| command.program() == "./run").unwrap();
        assert_eq!(found.folder.as_deref(), folder.map(Path::new), "{text}");
    }
}
