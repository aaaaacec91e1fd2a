use super::*;

#[test]
fn a_mistake_is_named_with_its_remedy_and_without_the_password() {
    for (network, remedy) in [
        ("proxy: \"socks5h://me:12#s3cret@h:1\"", "%23"),
        ("proxy: \"me:s3cret@h:1\"", "socks5h://"),
        ("proxy: \"${UNSET}\"", "set it in .env"),
        ("noProxy: [\"https://vk.ru\"]", "with no scheme"),
        ("caFile: none.pem", "correct the path"),
        ("caFile: page.crt", "holds no certificate"),
        ("caFile: huge.pem", "1 MiB"),
        ("caFile: .", "not a regular file"),
    ] {
        let folder = Folder::with(&format!("{MODEL}network: {{{network}}}"), "");
        folder.write("page.crt", "<html>Not found</html>");
        folder.write("huge.pem", &"a".repeat((1 << 20) + 1));
        let error = folder.load().unwrap_err();
        assert!(error.contains(remedy) && !error.contains("s3cret"), "{network}: {error}");
        let shown = config::edit::Draft::new(&folder.text()).get("network").unwrap().unwrap().to_string();
        assert!(!shown.contains("s3cret"), "{shown}");
    }
}

#[test]
fn the_proxy_is_told_only_to_services_that_connect_and_can_reach_it() {
    let told = |proxy: &str| {
        let rest = "browser: {}\nplugins: {mail: {}}\nchannels: {telegram: {botToken: \"1:a\"}}\n\
                    memory: {embeddings: {model: ollama/vectors}}\nbus: {remote: [telegram, memory]}";
        let config = Folder::with(&format!("{MODEL}network: {{proxy: \"{proxy}\"}}\n{rest}"), "").load().unwrap();
        let knows = |name: &&str| serde_json::to_string(&config.slice(name)).unwrap().contains(proxy);
        ["browser", "mail", "telegram", "memory", "scheduler"].into_iter().filter(knows).collect::<Vec<_>>()
    };
    for near in ["socks5h://127.0.0.1:1080", "http://192.168.1.1:3128", "http://host.docker.internal:3128"] {
        assert_eq!(told(near), ["browser", "mail"], "{near}");
    }
    assert_eq!(told("socks5h://proxy.example.org:1080"), ["browser", "mail", "telegram", "memory"]);
}
