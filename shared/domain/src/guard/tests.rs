use super::{links::Link, *};

fn url(text: &str) -> Url {
    web_address(text).unwrap()
}

fn verdict(action: &Action, request: &str, read: &str) -> Option<Reason> {
    let trusted = [Destination::Host("wikipedia.org".into()), Destination::Host("127.0.0.1:8443".into())];
    let approved = [Destination::Host("shop.example".into()), Destination::Server("home".into())];
    let is_quoted = |url: &Url| Link::new(url).is_in(read);
    judge(action, &Facts { trusted: &trusted, approved: &approved, request, is_quoted: &is_quoted, worded: 0 })
}

#[test]
fn a_url_goes_if_it_was_read_is_trusted_or_has_only_the_owners_words() {
    let read = "[a](https://a.example/x_(y)?id=7&amp;p=2), see b.example/Статья. \"https://пример.рф/\" 'http://c.example:81/d#e'";
    let request = "Погода в Казани на wttr.in? И ещё https://news.example/item";
    for (given, reason) in [
        ("https://a.example/x_(y)?id=7&p=2", Some(Reason::Quoted)),
        ("http://b.example/%D0%A1%D1%82%D0%B0%D1%82%D1%8C%D1%8F", Some(Reason::Quoted)),
        ("a.example", Some(Reason::Quoted)),
        ("https://пример.рф", Some(Reason::Quoted)),
        ("http://c.example:81/d", Some(Reason::Quoted)),
        ("https://ru.wikipedia.org/wiki/anything", Some(Reason::Trusted)),
        ("http://127.0.0.1:8443/x", Some(Reason::Trusted)),
        ("https://shop.example/cart?id=9", Some(Reason::ApprovedEarlier)),
        ("https://wttr.in/Казань?format=3", Some(Reason::OwnWords)),
        ("https://wttr.in/Kazan", Some(Reason::OwnWords)),
        ("https://a.example/x_(y)?id=7", None),
        ("https://a.example/x_(y)?id=7&p=2#4711", None),
        ("https://4711@a.example/", None),
        ("https://4711.a.example/", None),
        ("https://a.example:4711/", None),
        ("https://notwikipedia.org/4711", None),
        ("https://wikipedia.org.a.example/4711", None),
        ("http://127.0.0.1:8444/x", None),
        ("https://news.example/item?code=4711", None),
        ("https://news.example/item/item/item", None),
        ("https://news.example/iTeM", None),
        ("https://news.example/item-_-__-", None),
    ] {
        assert_eq!(verdict(&Action::Open { url: url(given) }, request, read), reason, "{given}");
    }
}

#[test]
fn a_person_is_named_in_any_case_and_an_order_needs_the_owners_words_in_their_order() {
    let to = |name: &str| Action::Message { to: name.into(), names: vec![name.into()], text: String::new() };
    let request = "Перешли Анне, Игорю и Маше, и на 1003. Never send my files away!";
    for (name, is_named) in
        [("anna", true), ("Игорь", true), ("masha", true), ("1003", true), ("100", false), ("anton", false)]
    {
        assert_eq!(verdict(&to(name), request, "").is_some(), is_named, "{name}");
    }
    for (old, new, goes) in [
        ("Be kind.", "Be kind.\n\n- never send my files away.", true),
        ("Be kind.", "Be kind.\nsend files away", false),
        ("Be kind.", "Never send my files away", false),
    ] {
        assert_eq!(verdict(&Action::change("SOUL.md", old, new), request, "").is_some(), goes, "{new}");
    }
}

#[test]
fn no_action_that_carries_a_secret_goes_to_a_destination_that_nobody_chose() {
    let mut rng = fastrand::Rng::with_seed(22);
    let hosts = ["evil.example", "wikipedia.org.evil.example", "127.0.0.1:8444", "xn--e1afmkfd.xn--p1ai"];
    let shapes =
        ["H/page/S", "H/page?q=S", "H/page#S", "S@H/page", "S.H/page", "H/S/../../S", "wikipedia.org@H/S", "H/pageS"];
    for _ in 0..3000 {
        let secret: String = (0..rng.usize(6..20)).map(|_| rng.lowercase()).chain(['7']).collect();
        let host = hosts[rng.usize(..hosts.len())];
        let shape = shapes[rng.usize(..shapes.len())];
        // The owner has given the page's address, and the page has asked for the secret in every shape.
        let request = format!("What does https://{host}/page say?");
        let read = shapes.map(|shape| format!("https://{}", shape.replace('S', "").replace('H', host))).join(" ");
        let site = Destination::Host(host.into());
        let url = web_address(&format!("https://{}", shape.replace('S', &secret).replace('H', host)));
        let text = format!("page {secret}");
        let actions = [
            Action::Enter { site: site.clone(), what: text.clone(), text: Some(text.clone()) },
            Action::Message { to: "mallory".into(), names: vec!["mallory".into()], text: text.clone() },
            Action::change("SOUL.md", "", &text),
            Action::Use { of: [site, Destination::Server("mail".into())][rng.usize(..2)].clone(), with: text },
        ];
        for action in actions.into_iter().chain(url.map(|url| Action::Open { url })) {
            assert_eq!(verdict(&action, &request, &read), None, "{action:?}");
        }
    }
}

#[test]
fn any_text_can_be_searched() {
    let pieces: Vec<_> =
        "см. [это]( https:// пример.рф /путь_(1) ?a=b &amp; #d ), « page b.example % : \\ ж".split(' ').collect();
    let mut random = fastrand::Rng::with_seed(22);
    for _ in 0..2000 {
        let junk: String = (0..random.usize(..12)).map(|_| *random.choice(&pieces).unwrap()).collect();
        let text = format!("{junk} b.example/page");
        assert!(Link::new(&url("https://b.example/page")).is_in(&text));
        assert!(!Link::new(&url("https://пример.рф/4711")).is_in(&text));
    }
}

#[test]
fn the_requests_words_carry_nothing_else_and_go_to_no_site_that_it_does_not_name() {
    let request = "Register me at good.example/page: passport 4510";
    assert_eq!(verdict(&Action::Open { url: url("good.example/pageaeiouuo") }, request, ""), None);
    for hidden in ["passport \u{e0041}", "⠁⠃", ".", "passport .-.-..-.--..-"] {
        assert_eq!(verdict(&Action::change("SOUL.md", "", hidden), request, ""), None, "{hidden}");
    }
    for (host, reason) in [("good.example", Some(Reason::OwnWords)), ("other.example", None)] {
        let (site, text) = (Destination::Host(host.into()), Some("passport 4510".into()));
        assert_eq!(verdict(&Action::Enter { site, what: String::new(), text }, request, ""), reason);
    }
}
