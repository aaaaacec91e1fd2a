//! Which crate may depend on which.

use std::collections::{BTreeMap, BTreeSet};

use llmagent_tests::{Output, process, repository};

struct Package {
    is_service: bool,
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
        let is_service = text(&package["manifest_path"]).starts_with(&services);
        (text(&package["name"]), Package { is_service, dependencies })
    };
    metadata["packages"].as_array().unwrap().iter().map(describe).collect()
}

#[tokio::test]
async fn only_the_package_of_the_mains_depends_on_a_service() {
    let packages = packages().await;
    assert!(packages["llmagent-agent-core"].is_service);
    for (name, package) in packages.iter().filter(|(name, _)| *name != "llmagent") {
        for dependency in &package.dependencies {
            assert!(!packages.get(dependency).is_some_and(|it| it.is_service), "{name} depends on {dependency}");
        }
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
    for (name, package) in packages().await.iter().filter(|(_, package)| package.is_service) {
        assert!(!package.dependencies.contains("async-nats"), "{name} bypasses the bus crate");
        let may_read_config = ["llmagent", "llmagent-agent-core"].contains(&name.as_str());
        assert!(may_read_config || !package.dependencies.contains("llmagent-config"), "{name} reads the config");
    }
}
