//! The config as its users meet it: files in a home of their own.
#![allow(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

mod damage;
mod editing;
mod loading;
mod network;
mod pasted;
mod reloading;
mod self_service;

use llmagent_config::{self as config, Config, Home, variables::Variables};

const FULL: &str = include_str!("full.yaml");
const FULL_ENV: &str = "BOX_KEY=box-secret\nMAIN_BOT=1:main-secret\nKITCHEN_BOT=2:kitchen-secret\nVK_KEY=vk-secret\n\
                        SEARCH_KEY=search-secret\nWIKI_KEY=wiki-secret\nDEEPSEEK_API_KEY=deep-secret\n";
const MODEL: &str = "agents: {defaults: {model: ollama/tiny}}\n";

struct Folder {
    home: Home,
    _kept: tempfile::TempDir,
}

impl Folder {
    fn with(config: &str, env: &str) -> Self {
        let kept = tempfile::tempdir().unwrap();
        let folder = Self { home: Home::new(kept.path().into()), _kept: kept };
        folder.write("config.yaml", config);
        folder.write(".env", env);
        folder
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.home.root().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    fn text(&self) -> String {
        config::read_config(&self.home).unwrap()
    }

    /// Without the variables of whoever runs the tests.
    fn load(&self) -> Result<Config, String> {
        let variables = Variables::parse(&std::fs::read_to_string(self.home.env_file()).unwrap());
        config::parse_with(&self.home, &self.text(), &variables).map_err(|errors| errors.to_string())
    }
}
