//! The kinds of text that a key can take. Each names a `format` in the schema, and [`check`] holds text against it.

use std::{borrow::Cow, time::Duration};

use chrono::NaiveTime;
use domain::{
    Address, Secret,
    address::is_name,
    network::{HostPattern, ProxyAddress},
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de::Error};

/// Each format gives its type, its name and a function from text to the value or to what was expected.
macro_rules! formats {
    ($($(#[$doc:meta])* $name:ident($inner:ty) = $format:literal, $parse:expr;)*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Debug, PartialEq)]
            pub struct $name(pub $inner);

            impl JsonSchema for $name {
                fn schema_name() -> Cow<'static, str> {
                    $format.into()
                }

                fn json_schema(_: &mut SchemaGenerator) -> Schema {
                    json_schema!({"type": "string", "format": $format})
                }
            }

            impl<'de> Deserialize<'de> for $name {
                fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                    $parse(&String::deserialize(from)?).map(Self).map_err(D::Error::custom)
                }
            }
        )*

        /// The error says what was expected.
        pub fn check(format: &str, text: &str) -> Result<(), Expected> {
            match format {
                $($format => $parse(text).map(drop),)*
                _ => Ok(()),
            }
        }
    };
}

type Expected = &'static str;

formats! {
    /// Always a secret.
    Key(Secret) = "secret", key;
    /// Text that may hold a secret, such as a header.
    Private(Secret) = "private", private;
    /// A URL that may hold a secret.
    PrivateUrl(Secret) = "private url", |text| url(text, &["http", "https", "ws", "wss"]).map(|_| Secret::new(text.trim()));
    Proxy(Secret) = "proxy", proxy;
    /// With no slash at its end.
    Url(String) = "url", |text| url(text, &["http", "https"]);
    /// Longer than nothing.
    Span(Duration) = "duration", span;
    /// A duration, or a bare number as MCP clients write it.
    Wait(Duration) = "duration or number", wait;
    /// Zero for `off`.
    Period(Duration) = "duration or off", period;
    /// In bytes.
    Size(u64) = "size", size;
    /// `None` for `24:00`.
    Clock(Option<NaiveTime>) = "time of day", clock;
    Zone(domain::Zone) = "time zone", zone;
    /// In lower case.
    Name(String) = "name", name;
    ContactAddress(Address) = "address", address;
    HostPort(String) = "host:port", host_port;
    Network(String) = "host or range", network;
    Hosts(String) = "host pattern", hosts;
}

fn key(text: &str) -> Result<Secret, Expected> {
    let key = text.trim();
    if key.contains(char::is_control) { Err("a key on one line") } else { Ok(Secret::new(key)) }
}

fn private(text: &str) -> Result<Secret, Expected> {
    Ok(Secret::new(text))
}

pub(crate) fn url(text: &str, schemes: &[&str]) -> Result<String, Expected> {
    let valid = url::Url::parse(text.trim()).is_ok_and(|url| schemes.contains(&url.scheme()) && url.has_host());
    valid.then(|| text.trim().trim_end_matches('/').into()).ok_or("a URL that starts with http:// or https://")
}

fn proxy(text: &str) -> Result<Secret, Expected> {
    let found = ProxyAddress::parse(text).and_then(|proxy| proxy.url());
    found.map(|_| Secret::new(text.trim().trim_end_matches('/'))).map_err(|_| match text.contains('@') {
        true => {
            "a proxy such as socks5h://user:password@host:1080, with %2F, %3F and %23 for /, ? and # in the password"
        }
        false => "a proxy such as socks5h://127.0.0.1:1080 or http://host:3128",
    })
}

fn period(text: &str) -> Result<Duration, Expected> {
    const TEN_YEARS: Duration = Duration::from_secs(3653 * 86_400);
    // In lower case, because `30M` would otherwise be thirty months.
    match text.trim().to_lowercase().as_str() {
        "off" | "false" | "never" | "0" => Ok(Duration::ZERO),
        text => humantime::parse_duration(text).ok().filter(|found| *found <= TEN_YEARS).ok_or(DURATION),
    }
}

const DURATION: Expected = "a duration such as 90s, 30m or 1h30m, of at most ten years";

fn span(text: &str) -> Result<Duration, Expected> {
    period(text).and_then(|found| if found.is_zero() { Err("a duration above zero, such as 90s") } else { Ok(found) })
}

/// Some clients count in seconds, up to an hour, and the others in milliseconds.
fn wait(text: &str) -> Result<Duration, Expected> {
    match text.trim().parse::<u64>() {
        Ok(number) => span(&format!("{number}{}", if number <= 3600 { "s" } else { "ms" })),
        Err(_) => span(text),
    }
}

fn size(text: &str) -> Result<u64, Expected> {
    text.trim().parse().map(|size: bytesize::ByteSize| size.0).map_err(|_| "a size such as 500MiB or 2GiB")
}

fn clock(text: &str) -> Result<Option<NaiveTime>, Expected> {
    match text.trim() {
        "24:00" => Ok(None),
        text => NaiveTime::parse_from_str(text, "%H:%M").map(Some).map_err(|_| "a time of day such as \"08:00\""),
    }
}

pub(crate) fn zone(text: &str) -> Result<domain::Zone, Expected> {
    text.trim().parse().map_err(|_| "an IANA time zone such as Europe/Moscow")
}

pub fn name(text: &str) -> Result<String, Expected> {
    is_name(text.trim()).then(|| text.trim().to_lowercase()).ok_or("a name of up to 64 Latin letters, digits, - and _")
}

fn address(text: &str) -> Result<Address, Expected> {
    text.parse().map_err(|_| "an address, channel[/account]:peer[:topic:N], such as telegram:1001")
}

fn host_port(text: &str) -> Result<String, Expected> {
    let parts = text.trim().rsplit_once(':');
    let valid = parts.is_some_and(|(host, port)| url::Host::parse(host).is_ok() && port.parse::<u16>().is_ok());
    valid.then(|| text.trim().into()).ok_or("host:port, such as 127.0.0.1:4333")
}

fn hosts(text: &str) -> Result<String, Expected> {
    let expected = "one name, glob, address or range, such as example.org, \"*.ru\" or 10.0.0.0/8, with no scheme";
    HostPattern::parse(text).map(|_| text.trim().into()).ok_or(expected)
}

fn network(text: &str) -> Result<String, Expected> {
    let text = text.trim();
    let valid = netguard::is_valid_exception(text);
    valid.then(|| text.into()).ok_or("a host, host:port or a range such as 192.168.1.0/24, with no scheme")
}
