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
    assert!(services["llmagent@agent-core"]["path"].to_string().contains("poppler-utils"));
    let provision = &services["llmagent-provision"]["serviceConfig"];
    assert_eq!(provision["LoadCredential"], "environment:/run/secrets/llmagent.env");
    assert!(services["llmagent@"]["serviceConfig"].is_null(), "no other service gets the keys");
    assert!(system["systemd"]["tmpfiles"]["rules"][2].as_str().unwrap().contains("/.llmagent/config.yaml"));
}

#[tokio::test]
async fn the_environment_file_reaches_a_terminals_command_and_leaves_the_users_variables_alone() {
    let home = Home::new();
    home.write("config.yaml", "agents: {defaults: {model: ollama/x}}\nchannels: {telegram: {botToken: '${BOT}'}}");
    let copy = async |secrets: &str| {
        let mut command = home.program("bash");
        command.arg(repository().join("nix/copy-environment.sh")).arg(home.write("secrets", secrets));
        Output::of(command.arg(home.path(".env")), b"").await.ok();
    };
    copy("OLD=1").await;
    assert!(format!("{:?}", home.cli(&["config", "check"]).await).contains("BOT"));
    home.write(".env", home.read(".env") + "MINE=1");
    copy("BOT=\"1:secret\"\n").await;
    assert!(!format!("{:?}", home.cli(&["config", "check"]).await).contains("BOT"));
    assert!(home.read(".env").starts_with("MINE=1\n") && !home.read(".env").contains("OLD"), "{}", home.read(".env"));
}
