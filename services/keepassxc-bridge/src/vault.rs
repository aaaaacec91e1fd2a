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
    sites::{apex, others, site},
};

const PROBE_TIMEOUT: Duration = Duration::from_secs(8);
/// An answer that comes sooner than this was given with no dialog.
const AT_ONCE: Duration = Duration::from_millis(5);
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
        let kept = database.matching(&site).await?.logins.into_iter().find(|login| login.password == password);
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

    async fn database(&self, associations: &mut Associations) -> Result<Database<'_>, Error> {
        let mut connection = self.connect().await?;
        let association = match recognised(&mut connection, associations).await {
            Err(Error::NotAssociated) => associate(&mut connection, associations).await?,
            known => known?,
        };
        Ok(Database { vault: self, connection, association })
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
struct Database<'a> {
    vault: &'a Vault,
    connection: Connection,
    association: Association,
}

struct Answer {
    logins: Vec<Login>,
    /// The owner was asked about some entry, and gave none out.
    declined: bool,
}

impl Answer {
    fn has(&self, login: &Login) -> bool {
        self.logins.iter().any(|other| other.id == login.id)
    }
}

impl Database<'_> {
    /// KeePassXC never tells an entry's URL. An entry is exact if none of the sites around this one gets it.
    async fn logins(&mut self, site: &Url) -> Result<Vec<Login>, Error> {
        let mut logins = self.matching(site).await?.logins;
        let mut of_apex = Vec::new();
        if let Some(apex) = apex(site).filter(|_| !logins.is_empty()) {
            let answer = self.matching(&apex).await?;
            (of_apex, logins) = logins.into_iter().partition(|login| answer.has(login));
            self.doubt(&apex, &mut of_apex).await?;
        }
        self.doubt(site, &mut logins).await?;
        Ok([logins, of_apex].concat())
    }

    /// Marks those of the logins of `site` that may be meant for another.
    async fn doubt(&mut self, site: &Url, logins: &mut [Login]) -> Result<(), Error> {
        let Some(others) = others(site) else {
            logins.iter_mut().for_each(|login| login.exact = false);
            return Ok(());
        };
        for other in others {
            if logins.iter().any(|login| login.exact) {
                let answer = self.matching(&other).await?;
                logins.iter_mut().for_each(|login| login.exact &= !answer.declined && !answer.has(login));
            }
        }
        Ok(())
    }

    async fn matching(&mut self, site: &Url) -> Result<Answer, Error> {
        let request = json!({"id": self.association.id, "url": site, "keys": [self.association]});
        let mut reply = std::pin::pin!(self.connection.request("get-logins", request));
        // A declined entry is just left out of the reply. But KeePassXC has one thread, so it answers a later
        // connection first only while a dialog holds this request up.
        let overtaken = async {
            tokio::time::sleep(AT_ONCE).await;
            self.vault.connect().await
        };
        let (reply, asked) = tokio::select! {
            biased;
            reply = &mut reply => (reply, false),
            _ = overtaken => (reply.await, true),
        };
        let reply = match reply {
            Err(Error::NoLogins) => return Ok(Answer { logins: Vec::new(), declined: asked }),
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
        let logins: Vec<_> = reply["entries"].as_array().into_iter().flatten().map(login).collect();
        Ok(Answer { declined: asked && logins.is_empty(), logins })
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
