//! The compose stack and the Debian package, on a real Docker engine.
//!
//! No image is pulled: the base is made once with debootstrap, and kept in the engine.

mod compose;
mod systemd;

use std::{collections::BTreeSet, time::Duration};

use llmagent_tests::{Output, Stack, process, skipped, telegram::Chat};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Mutex,
    task::JoinSet,
};

const BASE_IMAGE: &str = "llmagent-test-base:bookworm-poppler";
const BASE_PACKAGES: &str = "systemd,systemd-sysv,dbus,nats-server,bubblewrap,ca-certificates,tzdata,poppler-utils";
/// Containers start slowly, and a service notices a dead link only after some missed pings.
const PATIENCE: Duration = Duration::from_secs(240);

/// Unlike [`Output::of`] it has no short deadline, since building an image takes minutes.
async fn run(command: &mut tokio::process::Command) -> Output {
    tokio::time::timeout(PATIENCE * 5, command.output()).await.expect("it ends").unwrap().into()
}

async fn docker(args: &[&str]) -> Output {
    run(process::command("docker").args(args)).await
}

/// For `Drop`, which cannot await, and has nobody to tell of a failure.
fn docker_now(args: &[&str]) -> String {
    let output = std::process::Command::new("docker").args(args).output().map(Output::from);
    output.map(|output| output.stdout + &output.stderr).unwrap_or_default()
}

/// Whether the test can run. If not, this says why.
async fn has_base_image() -> bool {
    static MAKING: Mutex<()> = Mutex::const_new(());
    let _alone = MAKING.lock().await;
    if !process::command("docker").arg("info").output().await.is_ok_and(|info| info.status.success()) {
        skipped("there is no Docker engine that this user may use");
        return false;
    }
    if docker(&["image", "inspect", BASE_IMAGE]).await.code != Some(0) {
        if !rustix::process::geteuid().is_root() {
            skipped("making the base image needs root; run the tests once as root");
            return false;
        }
        let folder = tempfile::tempdir_in("/var/tmp").unwrap();
        let script = "debootstrap --variant=minbase --include=\"$1\" bookworm root http://deb.debian.org/debian \
            && tar -C root --exclude='*.deb' -c . | docker import - \"$2\"";
        run(process::command("sh").args(["-c", script, "sh", BASE_PACKAGES, BASE_IMAGE]).current_dir(&folder))
            .await
            .ok();
    }
    let mut check = process::command("docker");
    check.args(["run", "--rm", "--network=none", "--volume"]);
    check.arg(format!("{}:/llmagent:ro", llmagent_tests::binary("llmagent").display()));
    let version = run(check.args([BASE_IMAGE, "/llmagent", "--version"])).await;
    if version.stderr.contains("GLIBC_") {
        skipped("binaries built on this host need a newer C library than Debian 12 has");
        return false;
    }
    version.ok().starts_with("llmagent")
}

fn unique_name() -> String {
    format!("llmagent-test-{}", &bus::join::random_id()[..8])
}

/// The fakes listen on loopback. This carries connections to them from the test's own Docker network.
struct Relay {
    /// The stack's config, with the fakes as containers reach them.
    config: String,
    /// Of the model, which programs may reach too, and of Telegram.
    addresses: Vec<String>,
    _tasks: JoinSet<()>,
}

impl Relay {
    async fn start(stack: &Stack, network: &str) -> Self {
        let gateway =
            docker(&["network", "inspect", "--format={{(index .IPAM.Config 0).Gateway}}", network]).await.ok();
        Self::at(stack, &gateway).await
    }

    /// `gateway` is an address of this host's.
    async fn at(stack: &Stack, gateway: &str) -> Self {
        let mut config = stack.read("config.yaml");
        let mut tasks = JoinSet::new();
        let mut addresses = Vec::new();
        for url in [stack.model.url(), stack.telegram.url()] {
            let fake = url.split('/').nth(2).unwrap().to_owned();
            let listener = TcpListener::bind((gateway, 0)).await.unwrap();
            config = config.replace(&fake, &listener.local_addr().unwrap().to_string());
            addresses.push(listener.local_addr().unwrap().to_string());
            tasks.spawn(async move {
                while let Ok((mut inner, _)) = listener.accept().await {
                    let mut outer = TcpStream::connect(&fake).await.unwrap();
                    tokio::spawn(async move { tokio::io::copy_bidirectional(&mut inner, &mut outer).await });
                }
            });
        }
        config += &format!("\nnetwork: {{allowPrivate: ['{}']}}\n", addresses[0]);
        // So that only the rule on private addresses tells the two apart.
        config += &format!("guard: {{trustHosts: {}}}\n", serde_json::json!(addresses));
        Self { config, addresses, _tasks: tasks }
    }
}

/// A conversation in which each message must be answered, whatever happens around it.
struct Ledger {
    chat: Chat,
    sent: BTreeSet<String>,
}

impl Ledger {
    fn new(stack: &Stack) -> Self {
        // Messages may join one turn, so each answer names every message that the model has seen.
        stack.model.set_brain(|request| {
            let texts = request.user_texts().join(" ");
            let marks = texts.split_whitespace().filter(|word| word.starts_with("mark:"));
            llmagent_tests::model::Answer::say(format!("seen {} .", marks.collect::<Vec<_>>().join(" ")))
        });
        Self { chat: stack.telegram.user(llmagent_tests::OWNER), sent: BTreeSet::new() }
    }

    fn writes(&mut self, occasion: &str) {
        let mark = format!("mark:{}", occasion.replace(' ', "-"));
        self.chat.writes(&mark);
        assert!(self.sent.insert(mark));
    }

    async fn all_answered(&self) {
        let check = async || {
            let shown = self.chat.shown().into_iter().filter(|it| !it.is_preview()).map(|it| it.text);
            let answers = shown.collect::<Vec<_>>().join(" ");
            let lost: Vec<_> = self.sent.iter().filter(|mark| !answers.contains(&format!("{mark} "))).collect();
            if lost.is_empty() { Ok(()) } else { Err(format!("{lost:?}")) }
        };
        llmagent_tests::eventually_within(PATIENCE, "every message is answered", check).await;
    }
}

/// For [`programs_work_within_their_boundaries`].
const PROGRAMS: &str = "tools: {exec: {security: full, maxMemory: 50MiB}}";

/// Where there are no namespaces. The image has no curl, so bash and Perl are the clients.
async fn programs_work_within_their_boundaries(stack: &Stack, relay: &Relay) {
    let [listed, unlisted] = &relay.addresses[..] else { panic!() };
    let chat = stack.telegram.user(llmagent_tests::OWNER);
    let run = async |arguments: serde_json::Value, mark: &str| {
        stack.model.will_call("exec", arguments).will_say(mark);
        chat.writes("Run it.");
        chat.sees(mark).await;
        stack.model.last_request().last_tool_result()
    };
    let by_proxy = |to| {
        format!(
            "p=${{HTTPS_PROXY#http://}}; exec 3<>/dev/tcp/${{p/://}}; printf 'CONNECT {to} HTTP/1.1\\r\\n\\r\\n' >&3; head -1 <&3"
        )
    };
    let own_server = "perl -MIO::Socket -e '$s = IO::Socket::INET->new(Listen => 1); IO::Socket::INET->new(q(127.0.0.1:) . $s->sockport) and print q(own)'";
    for (line, told) in [
        ("echo kept > note.txt; cat note.txt ../config.yaml".into(), "kept\ncat: ../config.yaml: Permission denied"),
        (by_proxy(listed), "200 OK"),
        (by_proxy(unlisted), "network.allowPrivate"),
        (format!(": </dev/tcp/{}", listed.replace(':', "/")), "has no route"),
        (own_server.into(), "own"),
        ("perl -e '$x = q(x); $x x= 1e8; sleep 100'".into(), "tools.exec.maxMemory"),
    ] {
        let result = run(serde_json::json!({"command": line}), &format!("ran {}", bus::join::random_id())).await;
        assert!(result.contains(told), "{line}: {result}");
    }
    chat.writes("/undo");
    chat.sees("Removed: note.txt").await;
    run(serde_json::json!({"command": "read word; echo $word", "background": true}), "in the background").await;
    stack
        .model
        .will_call("process", serde_json::json!({"action": "write", "data": "finished\n"}))
        .will_say("Written.")
        .will_say("It has ended.");
    chat.writes("Let it end.");
    chat.sees("It has ended.").await;
    assert!(stack.model.last_request().last_user_text().contains("finished"));
}

/// A line of bash that passes once the console's overview has `doctor`'s findings and no error among them.
fn overview_is_well(host: &str) -> String {
    let request = format!("GET /overview HTTP/1.0\\r\\nHost: {host}\\r\\nAuthorization: Bearer %s\\r\\n\\r\\n");
    format!(
        "bash -c '. /var/lib/llmagent/.llmagent/.env && exec 3<>/dev/tcp/{host}/8787 && printf \"{request}\" $WEB_TOKEN >&3 \
        && page=$(cat <&3) && doctor=${{page#*id=?doctor}} && echo \"${{doctor%%</section>*}}\" | tee /dev/stderr \
        | grep \"Check again\" | grep -v -e \"badge bad\" -e problem'"
    )
}
