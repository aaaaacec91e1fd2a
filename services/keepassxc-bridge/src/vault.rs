//! What the bridge does with KeePassXC. Each request connects anew, so KeePassXC may come and go.

use std::{path::Path, sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use bus::vault::{CreateLogin, Created, Login, VaultState};
use domain::Secret;
use serde_json::{Value, json};
use tokio::sync::{Mutex, watch};
use url::Url;

use crate::{
    associations::{Association, Associations},
    password,
    protocol::{Connection, Error, failed, random, usual_sockets},
};

const PROBE_TIMEOUT: Duration = Duration::from_secs(8);
const MAX_USER_CHARS: usize = 320;

pub(crate) struct Vault {
    config: watch::Receiver<Arc<bus::slices::Vault>>,
    /// Held for a whole request: the owner sees one dialog at a time, and no entry is made twice.
    associations: Mutex<Associations>,
}

impl Vault {
    pub(crate) fn new(config: watch::Receiver<Arc<bus::slices::Vault>>, state: &Path) -> anyhow::Result<Self> {
        Ok(Self { config, associations: Mutex::new(Associations::read(state)?) })
    }

    pub(crate) async fn find(&self, origin: &str) -> Result<Vec<Login>, Error> {
        let site = site(origin)?;
        let mut associations = self.associations.lock().await;
        self.database(&mut associations).await?.logins(&site).await
    }

    pub(crate) async fn create(&self, request: &CreateLogin) -> Result<Created, Error> {
        let site = site(&request.origin)?;
        let user = request.user.trim();
        if !(1..=MAX_USER_CHARS).contains(&user.chars().count()) {
            return Err(Error::BadRequest("a user name has 1 to 320 characters"));
        }
        let mut associations = self.associations.lock().await;
        let mut database = self.database(&mut associations).await?;
        let same = |login: &Login| login.exact && login.user.to_lowercase() == user.to_lowercase();
        if let Some(login) = database.logins(&site).await?.into_iter().find(same) {
            return Ok(Created { login, existed: true });
        }
        let password = password::generate(request.max_length)?;
        let url = site.origin().ascii_serialization();
        let id = &database.association.id;
        let entry = json!({"id": id, "url": url, "submitUrl": url, "login": user, "password": password});
        database.connection.request("set-login", entry).await?;
        // KeePassXC reports success whether or not it added the entry.
        let kept = database.matching(&site).await?.into_iter().find(|login| login.password == password);
        Ok(Created { login: kept.ok_or(Error::NotKept)?, existed: false })
    }

    pub(crate) async fn probe(&self) -> VaultState {
        let checking = async {
            let associations = self.associations.lock().await;
            recognised(&mut self.connect().await?, &associations).await
        };
        let error = tokio::time::timeout(PROBE_TIMEOUT, checking).await.unwrap_or(Err(Error::Unanswered)).err();
        VaultState {
            reachable: !matches!(error, Some(Error::Unreachable)),
            unlocked: matches!(error, None | Some(Error::NotAssociated)),
            associated: error.is_none(),
            problem: error.map(|error| error.to_string()),
        }
    }

    async fn connect(&self) -> Result<Connection, Error> {
        let socket = self.config.borrow().socket.clone();
        let mut connection = Connection::open(&socket.map_or_else(usual_sockets, |path| vec![path.into()])).await?;
        connection.request("get-databasehash", json!({})).await?;
        Ok(connection)
    }

    async fn database(&self, associations: &mut Associations) -> Result<Database, Error> {
        let mut connection = self.connect().await?;
        let association = match recognised(&mut connection, associations).await {
            Err(Error::NotAssociated) => associate(&mut connection, associations).await?,
            known => known?,
        };
        Ok(Database { connection, association })
    }
}

async fn recognised(connection: &mut Connection, associations: &Associations) -> Result<Association, Error> {
    for association in &associations.known {
        match connection.request("test-associate", json!(association)).await {
            Err(Error::NotAssociated) => {}
            answer => return answer.map(|_| association.clone()),
        }
    }
    Err(Error::NotAssociated)
}

/// KeePassXC asks the owner to name the new connection.
async fn associate(connection: &mut Connection, associations: &mut Associations) -> Result<Association, Error> {
    let key = Secret::new(STANDARD.encode(random::<32>()?));
    let reply = connection.request("associate", json!({"key": connection.public_key, "idKey": key})).await?;
    let association = Association { id: text(&reply["id"]), key };
    associations.add(association.clone()).map_err(|error| failed(format!("cannot store the association: {error}")))?;
    Ok(association)
}

/// An unlocked database that knows us.
struct Database {
    connection: Connection,
    association: Association,
}

impl Database {
    /// KeePassXC never tells an entry's URL. An entry is exact if the sites just above this one do not get it.
    async fn logins(&mut self, site: &Url) -> Result<Vec<Login>, Error> {
        let mut logins = self.matching(site).await?;
        for wider in wider_sites(site) {
            if logins.iter().any(|login| login.exact) {
                let shared = self.matching(&wider).await?;
                logins.iter_mut().for_each(|login| login.exact &= shared.iter().all(|other| other.id != login.id));
            }
        }
        Ok(logins)
    }

    async fn matching(&mut self, site: &Url) -> Result<Vec<Login>, Error> {
        let request = json!({"id": self.association.id, "url": site, "keys": [self.association]});
        let reply = match self.connection.request("get-logins", request).await {
            Err(Error::NoLogins) => return Ok(Vec::new()),
            reply => reply?,
        };
        let login = |entry: &Value| Login {
            id: text(&entry["uuid"]),
            title: text(&entry["name"]),
            user: text(&entry["login"]),
            password: Secret::new(text(&entry["password"])),
            totp: entry["totp"].as_str().filter(|code| !code.is_empty()).map(Secret::new),
            exact: true,
        };
        Ok(reply["entries"].as_array().into_iter().flatten().map(login).collect())
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// KeePassXC has schemes of its own that fetch any entry by its id or path, so only a bare web origin passes.
fn site(origin: &str) -> Result<Url, Error> {
    let bare = |url: &Url| matches!(url.scheme(), "http" | "https") && url.origin().ascii_serialization() == origin;
    Url::parse(origin).ok().filter(bare).ok_or(Error::BadRequest("logins are only for http and https sites"))
}

/// The same host on its default port, and the parent domain. `www.` counts as the domain itself.
fn wider_sites(site: &Url) -> Vec<Url> {
    let mut portless = site.clone();
    let portless = (site.port().is_some() && portless.set_port(None).is_ok()).then_some(portless);
    let domain = site.domain().map(|domain| domain.strip_prefix("www.").unwrap_or(domain));
    let above = domain.and_then(|domain| domain.split_once('.')).map(|(_, above)| above);
    let mut parent = site.clone();
    let has_parent = above.is_some_and(|above| above.contains('.')) && parent.set_host(above).is_ok();
    portless.into_iter().chain(has_parent.then_some(parent)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_web_origin_is_looked_up() {
        assert!(site("https://example.org").is_ok() && site("http://127.0.0.1:8080").is_ok());
        for origin in ["null", "", "keepassxc://by-path/bank", "file:///a", "https://a@example.org", "https://a.org/b"]
        {
            assert!(site(origin).is_err(), "{origin}");
        }
    }

    #[test]
    fn the_wider_sites_are_the_default_port_and_the_parent_domain() {
        let wider = |origin| wider_sites(&site(origin).unwrap()).iter().map(Url::to_string).collect::<Vec<_>>();
        assert_eq!(wider("https://id.example.org:8443"), ["https://id.example.org/", "https://example.org:8443/"]);
        assert_eq!(wider("http://127.0.0.1:81"), ["http://127.0.0.1/"]);
        assert!(wider("https://example.org").is_empty() && wider("https://www.example.org").is_empty());
    }
}
