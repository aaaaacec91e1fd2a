//! A short storm. `bench chaos` runs the long one.

use llmagent_tests::chaos::{self, Plan};

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_lost_or_done_twice_while_services_die_or_hang_the_disk_fills_and_the_fakes_fail() {
    let findings = chaos::run(Plan { seed: 1, messages: 100, kills: 12 }).await;
    assert_eq!(findings.answered, 100);
    assert!(findings.effects.0 > 0 && findings.reminders > 0, "{findings:?}");
}
