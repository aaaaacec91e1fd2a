//! Changes to `config.yaml` and `.env`: one at a time, checked first, written in one step, with a backup.

mod draft;
pub(crate) mod place;

use std::{fs::File, os::unix::fs::OpenOptionsExt};

use domain::{Address, guard::Destination, settings::ExecRules};
pub use draft::Draft;
use serde_json::{Value, json};

use crate::{
    Config, Errors, Home, Problem,
    variables::{Variables, env_line},
};

/// Runs `edit` on the file as it is now, and saves the result if it is a good config. A missing file is an empty one.
pub fn change(home: &Home, edit: impl FnOnce(&mut Draft) -> Result<(), Errors>) -> Result<Config, Errors> {
    let _lock = lock(home)?;
    let path = home.config_file();
    let old = crate::read_text(&path).map_err(Problem::general)?;
    let mut draft = Draft::new(old.as_deref().unwrap_or_default());
    edit(&mut draft)?;
    let new = draft.text();
    if new.len() as u64 > crate::MAX_FILE_BYTES {
        return Err(Problem::general("the config would be larger than the limit of 1 MiB").into());
    }
    let config = crate::parse(home, &new)?;
    if old.as_ref() != Some(&new) {
        old.iter().try_for_each(|old| crate::write_private(&path.with_extension("yaml.bak"), old)).map_err(failed)?;
        crate::write_private(&path, &new).map_err(failed)?;
    }
    Ok(config)
}

/// `value` is YAML; `null` removes the key.
pub fn set(home: &Home, key: &str, value: &str) -> Result<Config, Errors> {
    change(home, |draft| Ok(draft.set(key, &draft.value_for(key, value)?)?))
}

/// Makes this person an owner. One who was the owner by being the only one in `allowFrom` stays so.
pub fn add_owner(home: &Home, address: &Address) -> Result<Config, Errors> {
    change(home, |draft| {
        let config = crate::parse(home, &draft.text())?;
        let owners = &config.settings.owners;
        let person = config.settings.person(address);
        match &config.file.owners {
            _ if owners.contains(&person) => Ok(()),
            Some(_) => Ok(draft.push("owners", &person.into())?),
            None => Ok(draft.set("owners", &[person].into_iter().collect())?),
        }
    })
}

/// Adds programs to `tools.exec.allow`, and to the list by which this agent narrows it.
pub fn allow_programs(home: &Home, agent: &str, programs: &[String]) -> Result<Config, Errors> {
    change(home, |draft| {
        let Config { file, settings, .. } = crate::parse(home, &draft.text())?;
        let own = settings.agent(agent).map(|agent| agent.key.as_str()).into_iter().chain(["agents.defaults"]);
        let own = own.map(|key| format!("{key}.tools.exec.allow")).find(|key| settings.lines.contains_key(key));
        let usual = ExecRules::USUAL_PROGRAMS.map(String::from).to_vec();
        let global = file.tools.rules.exec.allow.as_ref().unwrap_or(&usual);
        if file.tools.rules.exec.allow.is_none() {
            draft.set("tools.exec.allow", &json!(usual))?;
        }
        for program in programs {
            let keys = (!global.contains(program)).then_some("tools.exec.allow").into_iter().chain(own.as_deref());
            keys.into_iter().try_for_each(|key| draft.push(key, &json!(program)))?;
        }
        Ok(())
    })
}

/// Has the guard trust this from now on.
pub fn trust(home: &Home, destination: &Destination) -> Result<Config, Errors> {
    change(home, |draft| {
        let settings = crate::parse(home, &draft.text())?.settings;
        if settings.guard.trusted.contains(destination) {
            return Ok(());
        }
        let mut list = |key: &str, name: &String| match settings.lines.contains_key(key) {
            true => draft.push(key, &json!(name)),
            false => draft.set(key, &json!([name])),
        };
        Ok(match destination {
            Destination::Host(host) => list("guard.trustHosts", host),
            Destination::Person(name) => list("guard.trustPeople", name),
            Destination::Plugin(name) => draft.set(&format!("plugins.{name}.trust"), &json!(true)),
            Destination::Server(name) => {
                let block = ["mcpServers", "servers"]
                    .into_iter()
                    .find(|it| settings.lines.contains_key(&format!("{it}.{name}")));
                draft.set(&format!("{}.\"{name}\".trust", block.unwrap_or("mcp.servers")), &json!(true))
            }
            Destination::Anywhere(_) => return Err(Problem::general("the config cannot trust that").into()),
        }?)
    })
}

/// Gives the contact this address, creating the contact if need be.
pub fn add_contact(home: &Home, name: &str, address: &Address) -> Result<Config, Errors> {
    if name.trim().is_empty() || name.contains(['"', ':', '$']) {
        return Err(Problem::general("a contact needs a name, with no quote, colon or dollar sign in it").into());
    }
    change(home, |draft| {
        let before = crate::parse(home, &draft.text())?.settings;
        let known = before.contact(name);
        let key = format!("addressbook.\"{}\"", known.map_or(name.trim(), |contact| &contact.name));
        match known {
            Some(contact) if contact.addresses.iter().any(|own| own.same_peer(address)) => Ok(()),
            Some(_) => Ok(draft.push(&format!("{key}.addresses"), &json!(address))?),
            None => Ok(draft.set(&key, &json!({"addresses": [address]}))?),
        }
    })
}

/// Adds a line to `.env`, where the last line of a name wins. It returns what the config should say instead.
pub fn store_variable(home: &Home, name: &str, value: &str) -> Result<Value, Errors> {
    let old = crate::read_text(&home.env_file()).map_err(Problem::general)?.unwrap_or_default();
    if Variables::parse(&old).get(name) != Some(value) {
        let gap = if old.is_empty() || old.ends_with('\n') { "" } else { "\n" };
        crate::write_private(&home.env_file(), &format!("{old}{gap}{}", env_line(name, value))).map_err(failed)?;
    }
    Ok(format!("${{{name}}}").into())
}

fn lock(home: &Home) -> Result<File, Problem> {
    home.create().map_err(failed)?;
    let path = home.root().join(".config.lock");
    let file = File::options().create(true).append(true).mode(0o600).open(&path);
    file.and_then(|file| file.lock().map(|()| file))
        .map_err(|error| Problem::general(format!("cannot lock {}: {error}", path.display())))
}

fn failed(error: std::io::Error) -> Problem {
    Problem::general(error.to_string())
}
