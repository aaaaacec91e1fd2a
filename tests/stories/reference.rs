//! The generated reference of the commands.

use llmagent_tests::{Home, repository};

#[tokio::test]
async fn the_reference_is_current_and_each_command_has_an_example() {
    let page = repository().join("docs/commands.md");
    let generated = Home::new().cli(&["man"]).await.ok() + "\n";
    if std::env::var_os("LLMAGENT_UPDATE_DOCS").is_some() {
        std::fs::write(&page, &generated).unwrap();
    }
    let is_current = std::fs::read_to_string(&page).unwrap() == generated;
    assert!(is_current, "docs/commands.md is out of date; run this test with LLMAGENT_UPDATE_DOCS=1");
    for section in generated.split("\n## llmagent ").skip(1) {
        assert!(section.contains("Example"), "`{}` has no example", section.lines().next().unwrap());
    }
}
