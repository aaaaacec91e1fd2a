//! Which crate may depend on which.

use std::collections::{BTreeMap, BTreeSet};

use llmagent_tests::{Output, process, repository};

const TEST_CRATES: [&str; 2] = ["llmagent-tests", "llmagent-fuzz"];

struct Package {
    /// The folder under `services/` that it is in. A library there belongs to that service alone.
    service: Option<String>,
    /// Without those that only its tests use.
    dependencies: BTreeSet<String>,
}

async fn packages() -> BTreeMap<String, Package> {
    let mut cargo = process::command(env!("CARGO"));
    cargo.args(["metadata", "--format-version=1", "--no-deps", "--offline"]).current_dir(repository());
    let metadata = Output::of(&mut cargo, b"").await.json();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let services = format!("{}/services/", text(&metadata["workspace_root"]));
    let describe = |package: &serde_json::Value| {
        let shipped = package["dependencies"].as_array().unwrap().iter().filter(|it| it["kind"] != "dev");
        let dependencies = shipped.map(|dependency| text(&dependency["name"])).collect();
        let folder = text(&package["manifest_path"]).strip_prefix(&services).map(|path| path.replace("plugins/", ""));
        let service = folder.map(|path| path.split('/').next().unwrap().to_owned());
        (text(&package["name"]), Package { service, dependencies })
    };
    metadata["packages"].as_array().unwrap().iter().map(describe).collect()
}

#[tokio::test]
async fn a_services_crates_are_its_own_and_only_the_package_of_the_mains_starts_another() {
    let packages = packages().await;
    assert_eq!(packages["llmagent-engine"].service.as_deref(), Some("agent-core"));
    for (name, package) in &packages {
        for dependency in &package.dependencies {
            let Some(owner) = packages.get(dependency).and_then(|it| it.service.as_ref()) else { continue };
            let is_a_main = name == "llmagent" && *dependency == format!("llmagent-{owner}");
            assert!(is_a_main || package.service.as_ref() == Some(owner), "{name} depends on {dependency}");
        }
    }
}

#[tokio::test]
async fn what_is_in_shared_is_used_by_more_than_one_service() {
    let packages = packages().await;
    for (name, _) in packages.iter().filter(|(name, it)| it.service.is_none() && !TEST_CRATES.contains(&name.as_str()))
    {
        let users = packages.iter().filter(|(user, it)| it.dependencies.contains(name) && *user != TEST_CRATES[0]);
        let users: BTreeSet<_> = users.map(|(user, it)| it.service.as_ref().unwrap_or(user)).collect();
        assert!(users.len() > 1, "only {users:?} uses {name}");
    }
}

#[tokio::test]
async fn the_domain_and_the_engine_know_no_adapter() {
    let adapters = ["sqlx", "async-nats", "reqwest", "hyper", "axum", "teloxide", "vkclient", "rmcp", "notify"];
    let packages = packages().await;
    for name in ["llmagent-domain", "llmagent-engine"] {
        for dependency in &packages[name].dependencies {
            let is_ours = packages.contains_key(dependency) && dependency != "llmagent-domain";
            assert!(!is_ours && !adapters.contains(&dependency.as_str()), "{name} depends on {dependency}");
        }
    }
    assert!(!packages["llmagent-domain"].dependencies.contains("tokio"), "the domain does no I/O");
}

#[tokio::test]
async fn only_the_bus_crate_speaks_nats_and_only_the_core_reads_the_config() {
    for (name, package) in packages().await.iter().filter(|(_, package)| package.service.is_some()) {
        assert!(!package.dependencies.contains("async-nats"), "{name} bypasses the bus crate");
        let may_read_config = matches!(package.service.as_deref(), Some("cli" | "agent-core"));
        assert!(may_read_config || !package.dependencies.contains("llmagent-config"), "{name} reads the config");
    }
}
