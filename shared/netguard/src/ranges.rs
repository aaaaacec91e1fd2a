//! Which addresses are not on the public internet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use domain::network::is_local_name;
use url::Host;

/// Whether `host` means the same on every network, as far as its spelling tells.
pub fn is_public(host: &Host) -> bool {
    match host {
        Host::Domain(name) => !is_local_name(name),
        Host::Ipv4(address) => v4_kind(*address).is_none(),
        Host::Ipv6(address) => v6_kind(*address).is_none(),
    }
}

/// What kind of non-public address this is, or nothing for a public one.
pub fn private_kind(address: IpAddr) -> Option<&'static str> {
    match address {
        IpAddr::V4(address) => v4_kind(address),
        IpAddr::V6(address) => v6_kind(address),
    }
}

fn v4_kind(address: Ipv4Addr) -> Option<&'static str> {
    Some(match address.octets() {
        [127, ..] => "loopback",
        [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] => "private",
        [169, 254, ..] => "link-local",
        [224..=239, ..] => "multicast",
        [0 | 240..=255, ..] | [192, 0, 0 | 2, _] | [192, 88, 99, _] | [198, 18..=19, ..] => "reserved",
        [198, 51, 100, _] | [203, 0, 113, _] => "reserved",
        // Azure's host agent answers at this otherwise public address.
        [168, 63, 129, 16] => "private",
        _ => return None,
    })
}

fn v6_kind(address: Ipv6Addr) -> Option<&'static str> {
    let embedded = |high: u16, low: u16| v4_kind(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, 1] => Some("loopback"),
        [0, 0, 0, 0, 0, 0xffff, _, _] => Some("mapped"),
        // NAT64 and 6to4 lead to the IPv4 address that they hold.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
        [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] => Some("private"),
        [0xfe80..=0xfebf, ..] => Some("link-local"),
        [0xff00..=0xffff, ..] => Some("multicast"),
        [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x3fff, 0..=0xfff, ..] => Some("reserved"),
        [0x2000..=0x3fff, ..] => None,
        _ => Some("reserved"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_pass() {
        let private = "127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 169.254.169.254 \
            100.100.100.200 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::ffff:8.8.8.8 ::10.0.0.1 \
            fd00:ec2::254 fe80::1 ff02::1 64:ff9b::7f00:1 64:ff9b:1::1 2002:c0a8:101::1 2001::1 2001:db8::1";
        for address in private.split_whitespace() {
            assert!(private_kind(address.parse().unwrap()).is_some(), "{address}");
        }
        for address in ["8.8.8.8", "172.32.0.1", "100.128.0.1", "2a02:6b8::2:242", "64:ff9b::808:808"] {
            assert_eq!(private_kind(address.parse().unwrap()), None, "{address}");
        }
    }

    #[test]
    fn no_ipv6_spelling_makes_a_private_address_public() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..20_000 {
            let v4 = Ipv4Addr::from(rng.u32(..));
            let known = v4.is_private() || v4.is_loopback() || v4.is_link_local() || v4.is_multicast();
            assert!(!known || v4_kind(v4).is_some(), "{v4}");
            let bits = u128::from(u32::from(v4));
            for v6 in [bits, 0xffff << 32 | bits, 0x64_ff9b << 96 | bits, 0x2002 << 112 | bits << 80] {
                assert!(v4_kind(v4).is_none() || v6_kind(v6.into()).is_some(), "{v4}");
            }
        }
    }
}
