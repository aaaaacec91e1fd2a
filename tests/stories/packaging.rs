//! The binaries, units, image and compose file, held against the table of services.

use std::collections::BTreeSet;

use bus::{
    names::{CLI, VAULT},
    services::{self, SERVICES},
};
use llmagent_tests::{binary, repository};
use serde_json::Value;

fn read(path: &str) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap()
}

/// The table's services and the plugins that come with llmagent. The vault's bridge runs on a desktop instead.
fn on_a_server() -> BTreeSet<String> {
    let plugins = repository().join("services/plugins").read_dir().unwrap();
    let plugins = plugins.map(|folder| folder.unwrap().file_name().into_string().unwrap());
    SERVICES
        .iter()
        .map(|service| service.name.into())
        .chain(plugins)
        .filter(|name| name != CLI && name != VAULT)
        .collect()
}

#[test]
fn each_service_has_its_binary() {
    for name in on_a_server().iter().map(String::as_str).chain([VAULT]) {
        let version = std::process::Command::new(binary(&services::binary(name))).arg("--version").output().unwrap();
        assert!(version.stdout.starts_with(format!("llmagent-{name} ").as_bytes()), "{name}");
    }
}

#[test]
fn systemd_and_nixos_start_each_service() {
    let target = read("deploy/systemd/system/llmagent.target");
    let units =
        target.split([' ', '\n', '=']).filter_map(|unit| unit.strip_prefix("llmagent@")?.strip_suffix(".service"));
    assert_eq!(units.map(String::from).collect::<BTreeSet<_>>(), on_a_server());
    assert!(read("deploy/systemd/user/llmagent-keepassxc-bridge.service").contains(&services::binary(VAULT)));
    // Nix installs these same units, and so has no list of its own.
    assert!(read("nix/package.nix").contains("deploy/systemd") && read("nix/module.nix").contains("systemd.packages"));
}

#[test]
fn compose_runs_each_service_and_the_image_has_its_state_folder() {
    let compose: Value = serde_saphyr::from_str(&read("docker-compose.yml")).unwrap();
    let commands = compose["services"].as_object().unwrap().values().filter_map(|it| it["command"].as_str());
    let run: BTreeSet<_> = commands.filter_map(|command| Some(command.strip_prefix("llmagent-")?.to_owned())).collect();
    assert_eq!(run, on_a_server());
    let image = read("deploy/Dockerfile");
    let folders = image.split("for name in ").nth(1).unwrap().split(';').next().unwrap().split(' ');
    let folders: BTreeSet<_> = folders.filter(|name| ![CLI, "nats-server"].contains(name)).map(String::from).collect();
    assert_eq!(folders, on_a_server());
}

#[test]
fn each_supervisor_runs_the_scheduled_backups_and_lets_them_end_when_there_are_none() {
    let unit = read("deploy/systemd/system/llmagent-backup.service");
    assert!(unit.contains("llmagent backup --scheduled\n") && unit.contains("Restart=on-failure\n"));
    assert!(read("deploy/systemd/system/llmagent.target").contains("llmagent-backup.service"));
    assert!(read("nix/module.nix").contains("llmagent-backup = configReader"));
    let compose: Value = serde_saphyr::from_str(&read("docker-compose.yml")).unwrap();
    let backup = &compose["services"]["backup"];
    assert_eq!([&backup["command"], &backup["restart"]], ["backup --scheduled", "on-failure"]);
    assert_eq!(backup["volumes"], compose["services"]["cli"]["volumes"]);
}
