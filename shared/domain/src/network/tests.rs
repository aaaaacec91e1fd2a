use super::*;

fn behind_a_proxy(no_proxy: &[&str]) -> Network {
    let no_proxy = no_proxy.iter().map(|entry| (*entry).into()).collect();
    Network { proxy: Some(Secret::new("socks5h://127.0.0.1:1080")), no_proxy, ..Network::default() }
}

#[test]
fn an_entry_exempts_what_it_names_and_no_more() {
    for (entry, exempt, not_exempt) in [
        ("*.ru", "vk.ru api.VK.ru. a.b.ru", "ru guru vk.ru.example.org"),
        ("example.org", "example.org www.example.org", "badexample.org example.org.ua"),
        (" .Example.org ", "example.org a.b.example.org", "badexample.org"),
        ("*.РФ", "госуслуги.рф xn--c1aapkosapc.xn--p1ai", "рф.example.org"),
        ("почта.рф", "ПОЧТА.рф www.почта.рф", "непочта.рф"),
        ("api-*.example.org:443", "api-1.example.org", "api.example.org"),
        ("example.org:8443", "", "example.org"),
        ("10.8.0.0/16", "10.8.3.4 0xa080304 [::ffff:10.8.3.4]", "10.9.0.1 10.8.example.org"),
        ("192.0.2.7:443", "192.0.2.7", "192.0.2.70"),
        ("2001:db8::1", "[2001:db8::1] 2001:db8::1", "[2001:db8::2]"),
        ("[2001:db8::1]:443", "[2001:db8::1]", ""),
        ("fd00::/8", "[fd12::1]", "[fe80::1]"),
        ("*", "example.org 192.0.2.7", ""),
    ] {
        let network = behind_a_proxy(&[entry]);
        let is_direct = |host| network.way(None, host, 443) == Way::Direct;
        assert!(HostPattern::parse(entry).is_some(), "{entry}");
        assert!(exempt.split_whitespace().all(is_direct), "{entry}");
        assert!(!not_exempt.split_whitespace().any(is_direct), "{entry}");
    }
    for entry in ["", ".", "a b", "a.ru,b.ru", "https://a.ru", "a.ru/x", "a:http", "10.0.0.0/33", "гос*.рф", "*..ru"]
    {
        assert_eq!(HostPattern::parse(entry), None, "{entry}");
    }
}

#[test]
fn an_own_proxy_wins_loopback_is_direct_and_nothing_else_leaves_the_proxy_unless_listed() {
    let mut rng = fastrand::Rng::with_seed(18);
    let own = Secret::new("http://own.example:3128");
    let labels = ["a", "aa", "ru", "guru", "рф", "почта", "x-1"];
    for _ in 0..3000 {
        let mut name = || (0..rng.usize(1..4)).map(|_| labels[rng.usize(..labels.len())]).collect::<Vec<_>>();
        let (host, listed) = (name(), name());
        let (port, listed_port) = (rng.u16(80..82), rng.bool().then(|| rng.u16(80..82)));
        let mark = ["", ".", "*."][rng.usize(..3)];
        let entry = format!("{mark}{}{}", listed.join("."), listed_port.map(|it| format!(":{it}")).unwrap_or_default());
        let is_listed = host.ends_with(&listed)
            && (mark != "*." || host.len() > listed.len())
            && listed_port.is_none_or(|it| it == port);
        let host = if rng.bool() { host.join(".").to_uppercase() + "." } else { host.join(".") };

        let network = behind_a_proxy(&[&entry]);
        let shared = Way::Through(network.proxy.as_ref().unwrap());
        assert_eq!(network.way(None, &host, port), if is_listed { Way::Direct } else { shared }, "{entry} {host}");
        assert_eq!(network.way(Some(&own), &host, port), Way::Through(&own));
        let unset = Network { proxy: None, ..network.clone() };
        assert_eq!(unset.way(None, &host, port), if is_listed { Way::Direct } else { Way::Unstated });
        let address = 127 << 24 | rng.u32(..1 << 24);
        let mapped = format!("[::ffff:{}]", std::net::Ipv4Addr::from(address));
        for loopback in [&address.to_string(), &mapped, "[::1]", "LocalHost.", "app.localhost"] {
            assert_eq!(network.way(None, loopback, port), Way::Direct, "{loopback}");
        }
    }
}

#[test]
fn a_proxy_is_shown_without_its_login_and_handed_on_with_it() {
    let proxy = ProxyAddress::parse(" socks5h://я:p@ss%2F|@Прокси.рф/ ").unwrap();
    assert_eq!(proxy.to_string(), "socks5h://xn--h1adldfi.xn--p1ai:1080");
    assert_eq!(proxy.login.as_ref().unwrap().1.expose(), "p@ss/|");
    assert_eq!(ProxyAddress::parse(proxy.url().unwrap().as_str()), Ok(proxy));
    assert_eq!(ProxyAddress::parse("https://[::1]").unwrap().to_string(), "https://[::1]:443");
    for text in ["127.0.0.1:1080", "socks4://a:1", "http://me:12#34@a:1", "socks5://me:12/34@a", "socks5://"] {
        assert_eq!(ProxyAddress::parse(text), Err(BadProxy), "{text}");
    }
}
