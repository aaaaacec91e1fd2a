//! Which sites KeePassXC is asked about, to learn whom an entry is meant for.
//!
//! It gives an entry to every host whose name ends in the entry's, with or without a dot between them. An entry that
//! names no port goes to every port, and with one of its settings off, to either scheme.

use url::Url;

use crate::protocol::Error;

/// KeePassXC has schemes of its own that fetch any entry by its id or path, so only a bare web origin passes.
pub(crate) fn site(origin: &str) -> Result<Url, Error> {
    let bare = |url: &Url| matches!(url.scheme(), "http" | "https") && url.origin().ascii_serialization() == origin;
    Url::parse(origin).ok().filter(bare).ok_or(Error::BadRequest("logins are only for http and https sites"))
}

/// The domain of a `www.` site, whose entries count as the site's own.
pub(crate) fn apex(site: &Url) -> Option<Url> {
    on_host(site, site.domain()?.strip_prefix("www.").filter(|apex| apex.contains('.'))?)
}

/// Between them, these get every entry that `site` gets without being the entry's own. None: there are no such names.
pub(crate) fn others(site: &Url) -> Option<Vec<Url>> {
    let mut others = Vec::new();
    if let Some(domain) = site.domain() {
        // KeePassXC compares an international name in either spelling, by its top-level domain.
        for spelling in [domain, &url::quirks::domain_to_unicode(domain)] {
            // With another first letter, a name has all the same endings but the whole.
            let mut letters = spelling.chars();
            let first = if letters.next()? == 'q' { 'z' } else { 'q' };
            others.push(on_host(site, &format!("{first}{}", letters.as_str()))?);
        }
        others.dedup();
    }
    if site.port().is_some() {
        let mut portless = site.clone();
        portless.set_port(None).ok()?;
        others.push(portless);
    }
    if site.scheme() == "http" {
        let mut secure = site.clone();
        secure.set_scheme("https").ok()?;
        others.push(secure);
    }
    Some(others)
}

fn on_host(site: &Url, host: &str) -> Option<Url> {
    let mut moved = site.clone();
    moved.set_host(Some(host)).ok().map(|()| moved)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn others_of(origin: &str) -> Vec<Url> {
        others(&site(origin).unwrap()).unwrap()
    }

    #[test]
    fn only_a_bare_web_origin_is_looked_up() {
        assert!(site("https://example.org").is_ok() && site("http://127.0.0.1:8080").is_ok());
        for origin in ["null", "", "keepassxc://by-path/bank", "file:///a", "https://a@example.org", "https://a.org/b"]
        {
            assert!(site(origin).is_err(), "{origin}");
        }
    }

    #[test]
    fn every_shorter_ending_of_a_host_is_also_another_sites_and_the_whole_is_not() {
        let hosts = ["joanna.blogs.org", "a.b.org", "q.b.org", "a-b.c.org", "1.c.org", "nas", "a1", "жанна.blogs.org"];
        for host in hosts {
            let site = Url::parse(&format!("https://{host}")).unwrap();
            for spell in [url::quirks::domain_to_ascii, url::quirks::domain_to_unicode] {
                let others: Vec<_> = others(&site).unwrap().iter().map(|it| spell(it.domain().unwrap())).collect();
                let host = spell(host);
                for (at, _) in host.char_indices() {
                    assert_eq!(others.iter().any(|other| other.ends_with(&host[at..])), at > 0, "{host} from {at}");
                }
            }
        }
    }

    #[test]
    fn a_port_and_plain_http_are_questioned_too() {
        let shown = |origin| others_of(origin).iter().map(Url::to_string).collect::<Vec<_>>();
        assert_eq!(shown("https://id.example.org:8443"), ["https://qd.example.org:8443/", "https://id.example.org/"]);
        assert_eq!(shown("http://127.0.0.1:81"), ["http://127.0.0.1/", "https://127.0.0.1:81/"]);
    }
}
