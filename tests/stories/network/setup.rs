use llmagent_tests::Home;

use super::*;

#[tokio::test]
async fn init_tries_the_model_by_the_way_out_and_a_backup_keeps_the_certificate() {
    let (fakes, authority) = prepare(json!({})).await;
    let (home, proxy) = (Home::new(), HttpProxy::start().await);
    let model = authority.front("model.test", &fakes.model.url()).await;
    let file = home.user_folder().join("root.cer");
    std::fs::write(&file, authority.der()).unwrap();
    let flags = ["--base-url", &model, "--api-key", "test-key", "--proxy", &proxy.url(), "--ca-file", "root.cer"];
    home.cli(&[&["init", "--yes", "--model", "fake/model"][..], &flags].concat()).await.ok();
    has_no_password(&home.read("config.yaml"));
    assert!(!proxy.asked().is_empty());

    let archive = fakes.user_folder().join("backup.tar.gz");
    home.cli(&["backup", archive.to_str().unwrap()]).await.ok();
    std::fs::remove_file(file).unwrap();
    has(&home.cli(&["config", "check"]).await.fails(1), "root.cer cannot be used: it does not exist");
    let restored = Home::new();
    restored.cli(&["restore", archive.to_str().unwrap()]).await.ok();
    has(&restored.ask("Hello").await, "Hello");
}

#[tokio::test]
async fn the_agent_can_neither_name_nor_write_an_authority() {
    let (stack, authority) = prepare(json!({"network": {"caFile": "workspace/ca.pem"}})).await;
    stack.write("workspace/ca.pem", authority.pem());
    stack.up().await;
    has(&result_of(&stack, "config_set", json!({"path": "network.caFile", "value": "ca.crt"})).await, "somewhere new");
    result_of(&stack, "write", json!({"path": "ca.pem", "content": Authority::new("Its own").pem()})).await;
    assert_eq!(stack.read("workspace/ca.pem"), authority.pem());
}
