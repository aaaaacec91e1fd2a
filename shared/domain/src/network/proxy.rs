//! The URL of a proxy, taken apart.

use std::fmt;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::{Host, Url};

use super::parse_host;
use crate::Secret;

/// It displays without its user and password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProxyAddress {
    pub scheme: Scheme,
    pub host: Host,
    pub port: u16,
    /// The user and the password.
    pub login: Option<(Secret, Secret)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Http,
    Https,
    /// Names are looked up here.
    Socks5,
    /// Names are looked up by the proxy.
    Socks5h,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("its proxy is not an address such as socks5h://127.0.0.1:1080")]
pub struct BadProxy;

impl ProxyAddress {
    pub fn parse(text: &str) -> Result<Self, BadProxy> {
        let url = Url::parse(text.trim()).map_err(|_| BadProxy)?;
        let scheme = [Scheme::Http, Scheme::Https, Scheme::Socks5, Scheme::Socks5h];
        let scheme = scheme.into_iter().find(|scheme| scheme.name() == url.scheme()).ok_or(BadProxy)?;
        // A bare `/`, `?` or `#` in the password has ended the host early, and the user would be shown as the host.
        if url[url::Position::BeforePath..].contains('@') {
            return Err(BadProxy);
        }
        let decoded = |text| Secret::new(percent_decode_str(text).decode_utf8_lossy());
        let has_login = !url.username().is_empty() || url.password().is_some();
        Ok(Self {
            scheme,
            host: url.host_str().and_then(parse_host).ok_or(BadProxy)?,
            port: url.port_or_known_default().unwrap_or(1080),
            login: has_login.then(|| (decoded(url.username()), decoded(url.password().unwrap_or_default()))),
        })
    }

    /// With the login, in the strictest spelling: an HTTP client that cannot read a proxy's URL goes round the proxy.
    pub fn url(&self) -> Result<Url, BadProxy> {
        let encoded = |part: &Secret| utf8_percent_encode(part.expose(), NON_ALPHANUMERIC).to_string();
        let login = self.login.as_ref().map(|(user, password)| format!("{}:{}@", encoded(user), encoded(password)));
        let Self { scheme, host, port, .. } = self;
        let is_plain = host.to_string().chars().all(|c| c.is_ascii_alphanumeric() || "-_.:[]".contains(c));
        let url = Url::parse(&format!("{}://{}{host}:{port}", scheme.name(), login.unwrap_or_default()));
        url.ok().filter(|_| is_plain).ok_or(BadProxy)
    }
}

impl Scheme {
    fn name(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Https => "https",
            Self::Socks5 => "socks5",
            Self::Socks5h => "socks5h",
        }
    }
}

impl fmt::Display for ProxyAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}:{}", self.scheme.name(), self.host, self.port)
    }
}
