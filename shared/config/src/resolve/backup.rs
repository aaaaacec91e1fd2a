//! The checks of `backup`.

use std::time::Duration;

use super::Resolver;

impl Resolver<'_> {
    pub(super) fn backup(&mut self) {
        let given = &self.file.backup;
        if given.every.is_none() && (given.keep.is_some() || given.to.is_some()) {
            self.warn("backup", "no backup is made by itself until `backup.every` is set, for example to 1d");
        }
        let Some(every) = given.period() else { return };
        if every < Duration::from_secs(1) {
            self.wrong("backup.every", "expected at least 1s, such as 1d");
        }
        let folder = given.folder(self.home);
        let agents = &self.settings.agents;
        let workspaces = agents.iter().map(|agent| &agent.workspace).chain(self.settings.spaces.values().flatten());
        // A root does not open the home.
        let roots = agents.iter().flat_map(|agent| &agent.roots).filter(|_| !folder.starts_with(self.home.root()));
        let open = workspaces.chain(roots).find(|open| folder.starts_with(open)).cloned();
        if let Some(open) = open {
            let message =
                format!("an agent can read {}, and backups hold every key; name another folder", open.display());
            self.wrong("backup.to", message);
        }
    }
}
