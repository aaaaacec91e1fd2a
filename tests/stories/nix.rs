//! The Nix files, as far as they can be evaluated without nixpkgs.

use llmagent_tests::{Home, Output, repository, skipped};

async fn nix(home: &Home, args: &[&str]) -> Output {
    let mut nix = home.program("nix-instantiate");
    Output::of(nix.current_dir(repository()).arg("--store").arg(home.root()).args(args), b"").await
}

#[tokio::test]
async fn every_file_parses_and_binds_its_names() {
    nix(&Home::new(), &["--parse", "nix/flake.nix", "nix/package.nix", "nix/shell.nix", "nix/module.nix"]).await.ok();
}

#[tokio::test]
async fn the_module_and_the_package_evaluate_against_stand_ins() {
    let Ok(lib) = std::env::var("NIXPKGS_LIB") else {
        return skipped("set NIXPKGS_LIB to the `lib` folder of nixpkgs, or of nix-community/nixpkgs.lib");
    };
    let args = ["--eval", "--strict", "--json", "tests/stories/stand-ins.nix", "--argstr", "libPath", &lib];
    let system = nix(&Home::new(), &args).await.json();
    assert_eq!(system["version"], env!("CARGO_PKG_VERSION"));
    assert!(system["postInstall"].as_str().unwrap().contains("/stand-in/nats-server/bin/nats-server"));
    let services = &system["systemd"]["services"];
    assert_eq!(services["llmagent@agent-core"]["serviceConfig"]["EnvironmentFile"], "/run/secrets/llmagent.env");
    assert!(services["llmagent@"]["serviceConfig"].is_null(), "no other service gets the keys");
    assert!(system["systemd"]["tmpfiles"]["rules"][2].as_str().unwrap().contains("/.llmagent/config.yaml"));
}
