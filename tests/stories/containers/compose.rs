//! `docker-compose.yml`

use std::path::PathBuf;

use llmagent_tests::{OWNER, Output, Stack, binary, eventually_within, process, repository, skipped};

use super::{
    BASE_IMAGE, Ledger, PATIENCE, PROGRAMS, Relay, docker, docker_now, has_base_image,
    programs_work_within_their_boundaries, run, unique_name,
};

const SERVICES: [&str; 6] = ["agent-core", "telegram", "memory", "scheduler", "vk", "mcp"];

/// A compose project with an image of the binaries under test. It is removed when dropped.
struct Project {
    name: String,
    program: &'static [&'static str],
    folder: tempfile::TempDir,
}

impl Project {
    async fn build() -> Option<Self> {
        let mut programs = Vec::new();
        for program in [&["docker", "compose"][..], &["docker-compose"]] {
            let version = process::command(program[0]).args(&program[1..]).arg("version").output().await;
            programs.extend(version.is_ok_and(|version| version.status.success()).then_some(program));
        }
        let Some(&program) = programs.first() else {
            skipped("Docker Compose is not installed");
            return None;
        };
        let project = Self { name: unique_name(), program, folder: tempfile::tempdir().unwrap() };
        let programs = SERVICES
            .map(|name| format!("llmagent-{name}"))
            .into_iter()
            .chain(["llmagent".into(), "llmagent-web".into()]);
        let programs = programs.map(|name| (binary(&name), format!("dist/bin/{name}")));
        let files = ["docker-compose.yml", "deploy/Dockerfile"].map(|file| (repository().join(file), file.into()));
        for (source, target) in programs.chain(files) {
            std::fs::create_dir_all(project.path(&target).parent().unwrap()).unwrap();
            std::fs::copy(source, project.path(&target)).unwrap();
        }
        project.compose(&["build", "provision"]).await.ok();
        Some(project)
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    fn command(&self, args: &[&str]) -> std::process::Command {
        let mut command = std::process::Command::new(self.program[0]);
        command.args(&self.program[1..]).args(["--project-name", &self.name]).args(args).current_dir(&self.folder);
        command.envs([("BASE_IMAGE", BASE_IMAGE), ("BUILD_IMAGE", BASE_IMAGE), ("LLMAGENT_IMAGE", &self.name)]);
        command
            .envs([("PACKAGES", ""), ("WEB_PORT", "0"), ("TZ", ""), ("COMPOSE_HTTP_TIMEOUT", "300")])
            .stdin(std::process::Stdio::null());
        command
    }

    async fn compose(&self, args: &[&str]) -> Output {
        run(&mut self.command(args).into()).await
    }

    /// A shell line in the `cli` container, with a file of the project's folder on its stdin.
    async fn shell(&self, line: &str, input: &str) -> Output {
        let mut command = self.command(&["run", "--rm", "-T", "--entrypoint=sh", "cli", "-c", line]);
        command.stdin(std::fs::File::open(self.path(input)).unwrap());
        run(&mut command.into()).await
    }

    async fn cli(&self, args: &[&str]) -> Output {
        self.compose(&[&["run", "--rm", "-T", "cli"], args].concat()).await
    }

    async fn container(&self, service: &str) -> String {
        let filters = [format!("project={}", self.name), format!("service={service}")];
        let [project, service] = filters.map(|label| format!("--filter=label=com.docker.compose.{label}"));
        docker(&["ps", "--all", "--quiet", &project, &service]).await.ok()
    }
}

impl Drop for Project {
    #[expect(clippy::print_stderr, reason = "the test runner shows this beside the failure")]
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = self.command(&["logs", "--no-color", "--tail=25"]).output().map(Output::from);
            eprintln!("{}", logs.map(|logs| logs.stdout).unwrap_or_default());
        }
        let _ = self.command(&["--profile", "web", "down", "--volumes", "--timeout=0"]).output();
        docker_now(&["rmi", &self.name]);
        docker_now(&["image", "prune", "--force", "--filter=label=llmagent.stage=build"]);
    }
}

/// The container's own health check, run now.
async fn is_healthy(container: &str) -> bool {
    let check = docker(&["inspect", "--format={{join .Config.Healthcheck.Test \" \"}}", container]).await.ok();
    let command: Vec<_> = ["exec", container].into_iter().chain(check.split(' ').skip(1)).collect();
    docker(&command).await.code == Some(0)
}

async fn recovers(container: &str) {
    eventually_within(PATIENCE, "the container is healthy", async || is_healthy(container).await).await;
}

#[tokio::test]
#[ignore = "needs Docker; run tests/run --full"]
async fn the_compose_stack_loses_nothing_when_each_container_is_killed_or_cut_off() {
    if !has_base_image().await {
        return;
    }
    let Some(project) = Project::build().await else { return };
    let stack = Stack::prepare(format!("channels: {{telegram: {{}}}}\n{PROGRAMS}")).await;
    // This also creates the networks.
    project.cli(&["config", "check"]).await.fails(1);
    let relay = Relay::start(&stack, &format!("{}_default", project.name)).await;
    std::fs::write(project.path("config.yaml"), &relay.config).unwrap();
    project.shell("cat > .llmagent/config.yaml", "config.yaml").await.ok();
    project.compose(&["up", "--detach"]).await.ok();

    let mut ledger = Ledger::new(&stack);
    ledger.writes("at the start");
    ledger.all_answered().await;
    let telegram = project.container("telegram").await;
    assert_eq!(docker(&["exec", &telegram, "id", "-u"]).await.ok(), "10001");
    let visible = docker(&["exec", &telegram, "find", "/var/lib/llmagent", "-type", "f"]).await.ok();
    assert_eq!(visible, "", "a channel sees nothing of the home");
    assert!(project.cli(&["can"]).await.ok().contains("Landlock"));
    programs_work_within_their_boundaries(&stack, &relay).await;

    let bus_network = format!("{}_bus", project.name);
    for service in ["bus"].into_iter().chain(SERVICES) {
        let container = project.container(service).await;
        recovers(&container).await;
        ledger.writes(&format!("before {service} dies"));
        let pid =
            docker(&["exec", &container, "sh", "-c", "grep -l '^PPid:.1$' /proc/[0-9]*/status | sort -V"]).await.stdout;
        // The shell may die with its container, so its status says nothing.
        docker(&["exec", &container, "sh", "-c", "kill -9 \"$0\"", pid.split('/').nth(2).unwrap()]).await;
        ledger.writes(&format!("after {service} died"));
        let restarts = async || docker(&["inspect", "--format={{.RestartCount}}", &container]).await.ok() != "0";
        eventually_within(PATIENCE, "Docker has restarted it", restarts).await;
        recovers(&container).await;
        ledger.all_answered().await;

        docker(&["network", "disconnect", &bus_network, &container]).await.ok();
        ledger.writes(&format!("while {service} is cut off"));
        assert!(!is_healthy(&container).await, "{service} is cut off");
        if service == "bus" {
            // Long enough, this once, for every connection to be given up.
            let count = async || docker(&["logs", &telegram]).await.stderr.matches("lost the bus").count();
            eventually_within(PATIENCE, "the loss is noticed", async || count().await >= 2).await;
        }
        docker(&["network", "connect", "--alias", service, &bus_network, &container]).await.ok();
        recovers(&container).await;
        ledger.all_answered().await;
    }

    project.cli(&["gateway", "restart"]).await.ok();
    assert!(project.cli(&["status"]).await.ok().contains("compose"));
    assert!(project.cli(&["logs"]).await.fails(1).contains("docker compose logs"));
    let backups = project.container("backup").await;
    assert_eq!(docker(&["inspect", "--format={{.State.Status}} {{.RestartCount}}", &backups]).await.ok(), "exited 0");
    project.cli(&["config", "set", "backup", "{every: 1d, to: /var/backups/llmagent}"]).await.ok();
    project.compose(&["up", "--detach"]).await.ok();
    let listing = "tar -tf /var/backups/llmagent/llmagent-*[0-9a-f].tar.gz";
    let is_saved = async || docker(&["exec", &backups, "sh", "-c", listing]).await.stdout.contains("journal.sqlite");
    eventually_within(PATIENCE, "a backup is made", is_saved).await;
    let mut backup = project.command(&["run", "--rm", "-T", "cli", "backup", "-"]);
    backup.stdout(std::fs::File::create(project.path("backup.tar.gz")).unwrap());
    assert!(tokio::process::Command::from(backup).status().await.unwrap().success());
    let restored = "find .llmagent -type f -delete && llmagent restore -";
    project.compose(&["stop"]).await.ok();
    project.shell(restored, "backup.tar.gz").await.ok();
    project.compose(&["up", "--detach"]).await.ok();
    ledger.writes("after the restore");
    ledger.all_answered().await;
    assert!(stack.model.last_request().contains("mark:at-the-start"));

    assert!(project.cli(&["dashboard", "--yes"]).await.stderr.contains("--profile web"));
    project.compose(&["--profile", "web", "up", "--detach"]).await.ok();
    let core = project.container("agent-core").await;
    let line = super::overview_is_well("web");
    let is_well = async || {
        Some(docker(&["exec", &core, "sh", "-c", &line]).await).filter(|it| it.code != Some(0)).map_or(Ok(()), Err)
    };
    eventually_within(PATIENCE, "the console answers", is_well).await;
}

#[tokio::test]
#[ignore = "needs Docker; run tests/run --full"]
async fn the_documented_commands_work_on_fresh_volumes() {
    if !has_base_image().await {
        return;
    }
    let Some(project) = Project::build().await else { return };
    let stack = Stack::prepare("channels: {telegram: {}}").await;
    // The host is in Moscow.
    let file = std::fs::read_to_string(project.path("docker-compose.yml")).unwrap();
    let file = file.replace("- /etc/localtime:", "- /usr/share/zoneinfo/Europe/Moscow:");
    std::fs::write(project.path("docker-compose.yml"), file).unwrap();
    let host = project.shell("getent ahostsv4 host.docker.internal", "docker-compose.yml").await.ok();
    let relay = Relay::at(&stack, host.split(' ').next().unwrap()).await;
    let [model, telegram] =
        [0, 1].map(|at| format!("http://host.docker.internal:{}", relay.addresses[at].rsplit(':').next().unwrap()));
    let flags = format!(
        "init --yes --model local/model --base-url {model}/v1 --telegram-api-root {telegram} --telegram-token {} --telegram-user {OWNER}",
        llmagent_tests::telegram::TOKEN
    );
    assert!(project.cli(&flags.split(' ').collect::<Vec<_>>()).await.ok().contains("docker compose up -d"));
    project.compose(&["up", "--detach"]).await.ok();
    let chat = stack.telegram.user(OWNER);
    assert!(chat.asks("hello").await.contains("hello"));
    assert!(stack.model.last_request().contains("Europe/Moscow"), "{}", stack.model.last_request().last_user_text());
    for command in [&["status"][..], &["doctor", "--probe"], &["channels", "status", "--probe"], &["ask", "hi"]] {
        eventually_within(PATIENCE, command[0], async || {
            Some(project.cli(command).await).filter(|it| it.code != Some(0)).map_or(Ok(()), Err)
        })
        .await;
    }
    docker(&["exec", &project.container("mcp").await, "getent", "hosts", "host.docker.internal"]).await.ok();

    std::fs::write(project.path("line"), "ZONE=Asia/Tokyo\n").unwrap();
    project.shell("umask 77; cat >> .llmagent/.env", "line").await.ok();
    project.cli(&["config", "set", "timezone", "${ZONE}"]).await.ok();
    let mount = format!("--volume={}:/host:ro", project.path("line").display());
    let has_both = async || {
        project.compose(&["run", "--rm", "-T", &mount, "cli", "ask", "--file", "/host", "And this?"]).await.ok();
        let asked = stack.model.last_request().last_user_text();
        if asked.contains("ZONE=") && asked.matches("Asia/Tokyo").count() > 1 { Ok(()) } else { Err(asked) }
    };
    eventually_within(PATIENCE, "the model gets the host's file, in the new zone", has_both).await;

    for path in ["/tmp/first.tar.gz", "/home/me/second.tar.gz"] {
        assert!(
            project.cli(&["backup", path]).await.stderr.contains("docker compose cp backup:/var/backups/llmagent/")
        );
    }
    let saved = format!("{}:/var/backups/llmagent/first.tar.gz", project.container("backup").await);
    docker(&["cp", &saved, &project.path("").to_string_lossy()]).await.ok();
    project.compose(&["stop"]).await.ok();
    project
        .shell("find .llmagent -type f -delete && llmagent restore /home/me/second.tar.gz", "first.tar.gz")
        .await
        .ok();
}

#[test]
fn only_loopback_ports_are_published() {
    let file = std::fs::read_to_string(repository().join("docker-compose.yml")).unwrap();
    let compose: serde_json::Value = serde_saphyr::from_str(&file).unwrap();
    let ports = compose["services"].as_object().unwrap().values().filter_map(|service| service["ports"].as_array());
    let ports: Vec<_> = ports.flatten().map(|port| port.as_str().unwrap()).collect();
    assert!(!ports.is_empty() && ports.iter().all(|port| port.starts_with("127.0.0.1:")), "{ports:?}");
}
