//! The .deb and its units, under a real systemd.

use llmagent_tests::{Output, Stack, binaries, eventually_within, process, repository};

use super::{
    BASE_IMAGE, Ledger, PATIENCE, PROGRAMS, Relay, docker, docker_now, has_base_image,
    programs_work_within_their_boundaries, run, unique_name,
};

const HOME: &str = "/var/lib/llmagent/.llmagent";
const MAX_EXPOSURE: f32 = 3.0;
/// The container has a cgroup namespace of its own, so what systemd mounts here is only its own subtree.
const BOOT: &str = "umount -R /sys/fs/cgroup && exec /sbin/init";

/// A container that has booted, and its network. Both are removed when it is dropped.
struct Machine(String);

impl Machine {
    async fn boot() -> Self {
        let machine = Self(unique_name());
        let name = machine.0.as_str();
        docker(&["network", "create", name]).await.ok();
        let place = ["run", "--detach", "--name", name, "--network", name, "--env=container=docker"];
        // Enough for systemd to build each unit's sandbox, with none of the host's devices.
        let rights = ["--cgroupns=private", "--cap-add=SYS_ADMIN", "--cap-add=SYS_PTRACE"];
        let filters = ["--security-opt=seccomp=unconfined", "--security-opt=apparmor=unconfined"];
        let folders = ["--tmpfs=/run", "--tmpfs=/run/lock", "--volume=/var/lib/llmagent"];
        docker(&[&place[..], &rights, &filters, &folders, &[BASE_IMAGE, "sh", "-c", BOOT]].concat()).await.ok();
        machine.waits_for("systemctl is-active multi-user.target").await;
        machine
    }

    async fn shell(&self, line: &str) -> Output {
        docker(&["exec", &self.0, "sh", "-c", line]).await
    }

    async fn cli(&self, arguments: &str) -> Output {
        self.shell(&format!("runuser -u llmagent -- llmagent {arguments}")).await
    }

    async fn waits_for(&self, line: &str) {
        let check = async || Some(self.shell(line).await).filter(|output| output.code != Some(0)).map_or(Ok(()), Err);
        eventually_within(PATIENCE, line, check).await;
    }

    async fn show(&self, unit: &str, property: &str) -> String {
        self.shell(&format!("systemctl show --value --property={property} {unit}")).await.ok()
    }
}

impl Drop for Machine {
    #[expect(clippy::print_stderr, reason = "the test runner shows this beside the failure")]
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", docker_now(&["exec", &self.0, "journalctl", "--no-pager", "--lines=70"]));
        }
        docker_now(&["rm", "--force", "--volumes", &self.0]);
        docker_now(&["network", "rm", &self.0]);
    }
}

async fn install(machine: &Machine, stack: &Stack) {
    let mut package = process::command(repository().join("deploy/package"));
    package.arg(binaries()).arg(stack.user_folder()).env("LLMAGENT_COMPRESSION", "1");
    let made = run(&mut package).await.ok();
    let [deb, tarball] = made.lines().collect::<Vec<_>>()[..] else { panic!("{made}") };
    let listing = run(process::command("tar").args(["-tf", tarball])).await.ok();
    for file in [
        "bin/llmagent-agent-core",
        "man1/llmagent.1.gz",
        "completions/llmagent",
        "system/llmagent.target",
        "llmagent/README.md",
        "llmagent/docs/install.md",
    ] {
        assert!(listing.contains(file), "{file}");
    }
    docker(&["cp", deb, &format!("{}:/root/llmagent.deb", machine.0)]).await.ok();
    machine.shell("dpkg --install /root/llmagent.deb").await.ok();
}

async fn start(machine: &Machine, stack: &Stack, config: &str) {
    let config = stack.write("config.yaml", config);
    docker(&["cp", &config.to_string_lossy(), &format!("{}:/root/config.yaml", machine.0)]).await.ok();
    let as_llmagent = "install -o llmagent -g llmagent";
    machine.shell(&format!("{as_llmagent} -dm700 {HOME} && {as_llmagent} -m600 /root/config.yaml {HOME}")).await.ok();
    machine.shell("systemctl enable --now llmagent.target").await.ok();
}

#[tokio::test]
#[ignore = "needs Docker; run tests/run --full"]
async fn the_package_runs_hardened_under_systemd_and_loses_nothing() {
    if !has_base_image().await {
        return;
    }
    let config = "channels: {telegram: {}}, keepassxc: {enabled: true}, browser: {enabled: true}, bus: {remote: [keepassxc-bridge]}";
    let stack = Stack::prepare(format!("{{{config}, {PROGRAMS}}}")).await;
    let machine = Machine::boot().await;
    install(&machine, &stack).await;
    let relay = Relay::start(&stack, &machine.0).await;
    start(&machine, &stack, &relay.config).await;
    let mut ledger = Ledger::new(&stack);
    ledger.writes("at the start");
    ledger.all_answered().await;
    assert_eq!(machine.show("llmagent@vk", "ActiveState").await, "inactive", "it is not configured");

    units_are_sound_and_hardened(&machine).await;
    programs_work_within_their_boundaries(&stack, &relay).await;
    the_desktop_user_s_bridge_joins(&machine).await;

    for unit in ["llmagent-bus", "llmagent@agent-core", "llmagent@telegram", "llmagent@memory", "llmagent@scheduler"] {
        let pid = machine.show(unit, "MainPID").await;
        assert_ne!(pid, "0", "{unit} runs");
        ledger.writes(&format!("before {unit} dies"));
        machine.shell(&format!("kill -9 {pid}")).await.ok();
        ledger.writes(&format!("after {unit} died"));
        machine.waits_for(&format!("systemctl show {unit} | grep -x NRestarts=1 && systemctl is-active {unit}")).await;
        ledger.all_answered().await;
    }
    machine.waits_for("runuser -u llmagent -- llmagent status").await;
    machine.cli("gateway restart").await.ok();
    assert_eq!(machine.show("llmagent@telegram", "NRestarts").await, "2");
    the_journal_is_read_and_has_priorities(&machine).await;
    the_health_unit_fails_with_the_cause(&machine).await;
    assert_eq!(machine.show("llmagent-backup", "MainPID").await, "0", "it is not configured");
    machine.cli("config set backup '{every: 1d, to: /var/backups/llmagent}'").await.ok();
    assert!(machine.cli("dashboard --yes").await.stderr.contains("systemctl restart llmagent.target"));
    machine.shell("systemctl restart llmagent.target").await.ok();
    machine.waits_for(&super::overview_is_well("127.0.0.1")).await;
    machine.waits_for("tar -tf /var/backups/llmagent/llmagent-*[0-9a-f].tar.gz | grep journal.sqlite").await;
    ledger.writes("after the restarts");
    ledger.all_answered().await;
    assert!(!machine.shell("journalctl --unit=llmagent-provision").await.ok().contains("/var/backups"));
    root_manages_it_and_owns_nothing(&machine).await;
    a_stop_waits_for_a_slow_unit_and_a_start_at_once_brings_all_back(&machine).await;
    ledger.writes("after the stop");
    ledger.all_answered().await;
    a_user_installs_a_unit_of_their_own(&machine).await;

    machine.shell("dpkg --purge llmagent").await.ok();
    machine.shell(&format!("test -f {HOME}/config.yaml")).await.ok();
    assert_eq!(machine.show("llmagent@agent-core", "MainPID").await, "0");
}

async fn root_manages_it_and_owns_nothing(machine: &Machine) {
    machine.waits_for("cd /root && llmagent status | grep 'telegram  *ready'").await;
    machine.shell("cd /root && llmagent config set language en && llmagent ask hello").await.ok();
    assert!(machine.shell("llmagent gateway stop").await.fails(1).contains("llmagent.target"));
    assert_eq!(machine.shell("find /var/lib/llmagent /root/.llmagent -user root").await.stdout, "");
}

async fn a_stop_waits_for_a_slow_unit_and_a_start_at_once_brings_all_back(machine: &Machine) {
    let slow = "mkdir -p /run/systemd/system/llmagent@memory.service.d && cd /run/systemd/system/llmagent@memory.service.d \
        && printf '[Service]\\nExecStop=/bin/sleep 2\\n' > slow.conf && systemctl daemon-reload";
    machine.shell(slow).await.ok();
    let left = "systemctl list-units --no-legend --state=active,deactivating 'llmagent@*' llmagent-bus.service";
    assert_eq!(
        machine
            .shell(&format!("systemctl stop llmagent.target && {left} && systemctl start llmagent.target"))
            .await
            .ok(),
        ""
    );
    machine.waits_for("llmagent status").await;
}

/// As after `cargo install`, with the programs in a folder of the user's.
async fn a_user_installs_a_unit_of_their_own(machine: &Machine) {
    let cli = async |arguments: &str| {
        let place = "XDG_RUNTIME_DIR=/run/user/1500 LLMAGENT_HOME='/home/desktop/my agent'";
        machine.shell(&format!("runuser -u desktop -- env {place} '/home/desktop/my bin/llmagent' {arguments}")).await
    };
    machine.shell("install -D -t '/home/desktop/my bin' /usr/bin/llmagent /usr/bin/llmagent-agent-core").await.ok();
    cli("init --yes --no-check --model ollama/unused").await.ok();
    assert!(cli("gateway install").await.ok().contains("llmagent runs"));
    assert!(cli("gateway status").await.ok().contains("active and enabled"));
    machine.shell("ls -l /proc/[0-9]*/exe | grep 'my bin/llmagent-agent-core'").await.ok();
    cli("gateway stop").await.ok();
    assert!(cli("gateway status").await.stdout.contains("inactive") && cli("status").await.code == Some(1));
    cli("gateway start").await.ok();
    cli("gateway uninstall").await.ok();
    assert_eq!(cli("gateway status").await.code, Some(1));
}

#[tokio::test]
#[ignore = "needs Docker; run tests/run --full"]
async fn a_running_package_of_an_earlier_release_is_upgraded_with_its_data_whole() {
    let Ok(earlier) = std::env::var("LLMAGENT_EARLIER_DEB") else {
        return llmagent_tests::skipped("set LLMAGENT_EARLIER_DEB to the .deb of an earlier release");
    };
    if !has_base_image().await {
        return;
    }
    let (stack, machine) = (Stack::prepare("channels: {telegram: {}}").await, Machine::boot().await);
    docker(&["cp", &earlier, &format!("{}:/root/earlier.deb", machine.0)]).await.ok();
    machine.shell("dpkg --install /root/earlier.deb").await.ok();
    let relay = Relay::start(&stack, &machine.0).await;
    // What follows there is newer than the first release.
    start(&machine, &stack, relay.config.split("\nnetwork:").next().unwrap()).await;
    let mut ledger = Ledger::new(&stack);
    ledger.writes("before the upgrade");
    ledger.all_answered().await;
    machine.cli("memory add 'The door code is 4817.'").await.ok();
    machine.cli("cron add --name tea --every 1d --text 'Tea time'").await.ok();

    ledger.writes("during the upgrade");
    install(&machine, &stack).await;
    let version = env!("CARGO_PKG_VERSION");
    machine
        .waits_for(&format!("llmagent status --json | grep -c '\"version\": \"{version}\"' | grep -x '[4-9]'"))
        .await;
    ledger.writes("after the upgrade");
    ledger.all_answered().await;
    assert!(stack.model.last_request().contains("mark:before-the-upgrade"));
    assert!(machine.cli("memory search door").await.ok().contains("4817"));
    assert!(machine.cli("cron list").await.ok().contains("tea"));
    machine.waits_for("llmagent status").await;
}

async fn units_are_sound_and_hardened(machine: &Machine) {
    let services = [
        "agent-core",
        "telegram",
        "vk",
        "discord",
        "slack",
        "whatsapp",
        "memory",
        "scheduler",
        "mcp",
        "uuid",
        "mail",
        "web",
    ];
    let units = services.map(|name| format!("llmagent@{name}.service"));
    let others = ["bus", "provision", "backup", "health"].map(|name| format!("llmagent-{name}.service"));
    for unit in units.iter().chain(&others) {
        machine.shell(&format!("systemd-analyze verify --man=no --recursive-errors=no {unit}")).await.ok();
        let report = machine.shell(&format!("systemd-analyze security --no-pager {unit}")).await.ok();
        let verdict = report.lines().last().unwrap();
        let exposure: f32 = verdict.split(' ').find_map(|word| word.parse().ok()).unwrap();
        assert!(exposure <= MAX_EXPOSURE, "{report}");
    }
    let sees = async |unit: &str| {
        let pid = machine.show(unit, "MainPID").await;
        machine.shell(&format!("cd /proc/{pid}/root{HOME} && ls -d config.yaml state/*")).await.stdout
    };
    assert_eq!(sees("llmagent@telegram").await, "state/telegram\n");
    assert_eq!(sees("llmagent@agent-core").await, "config.yaml\nstate/agent-core\n");
}

async fn the_journal_is_read_and_has_priorities(machine: &Machine) {
    assert!(machine.cli("logs").await.fails(1).contains("sudo llmagent logs"));
    let telegram = machine.shell("llmagent logs telegram --since 1h").await.ok();
    assert!(telegram.contains("ready") && !telegram.contains("llmagent-agent-core"), "{telegram}");
    let trouble = machine.shell("journalctl --unit='llmagent*' --priority=warning").await.ok();
    assert!(trouble.contains("lost the bus") && trouble.contains("Plaintext passwords"), "{trouble}");
    assert!(!trouble.contains(" INFO "), "{trouble}");
    assert!(machine.shell("llmagent logs bus").await.ok().contains("Server is ready"));
}

async fn the_health_unit_fails_with_the_cause(machine: &Machine) {
    assert_eq!(machine.show("llmagent-health.timer", "ActiveState").await, "active");
    machine.waits_for("systemctl start llmagent-health").await;
    machine.shell("systemctl stop llmagent@agent-core").await.ok();
    machine.shell("systemctl start llmagent-health").await.fails(1);
    machine.waits_for("journalctl --unit=llmagent-health --priority=err | grep 'agent-core is down'").await;
    machine.shell("systemctl start llmagent@agent-core").await.ok();
    machine.waits_for("systemctl start llmagent-health").await;
}

async fn the_desktop_user_s_bridge_joins(machine: &Machine) {
    // A login would set XDG_RUNTIME_DIR through PAM, which this small image lacks.
    let script = "set -e; useradd --create-home --uid 1500 desktop
        runuser -u desktop -- mkdir -p /home/desktop/.llmagent/state/keepassxc-bridge
        runuser -u llmagent -- llmagent provision --export keepassxc-bridge \
            > /home/desktop/.llmagent/state/keepassxc-bridge/join.json
        mkdir /etc/systemd/system/user@.service.d
        printf '[Service]\\nEnvironment=XDG_RUNTIME_DIR=/run/user/%%i\\n' > /etc/systemd/system/user@.service.d/run.conf
        systemctl daemon-reload; systemctl start user@1500
        runuser -u desktop -- env XDG_RUNTIME_DIR=/run/user/1500 systemctl --user start llmagent-keepassxc-bridge";
    machine.shell(script).await.ok();
    machine.waits_for("runuser -u llmagent -- llmagent status | grep 'keepassxc-bridge  *ready'").await;
}
