//! One bad row stops nothing, and the index follows from the entries.

use sqlx::{ConnectOptions, Connection};

use super::*;

impl Fixture {
    async fn damage(&self, sql: &'static str) {
        let mut connection = service::db::options(&self.folder.path().join("memory.sqlite")).connect().await.unwrap();
        sqlx::query(sql).execute(&mut connection).await.unwrap();
        connection.close().await.unwrap();
    }

    async fn restart_after(&mut self, damage: &'static str) {
        self.memory.store.close().await;
        self.damage(damage).await;
        self.memory.store = Store::open(self.folder.path()).await.unwrap();
    }
}

#[tokio::test]
async fn an_unreadable_entry_fails_no_search_and_can_be_forgotten() {
    let fixture = Fixture::new().await;
    let me = turn_of("me");
    let damaged = fixture.save(&me, "The boiler is in the attic").await;
    fixture.save(&turn_of("me"), "The boiler was serviced in May").await;
    fixture.damage("UPDATE entries SET kind = 'nq', text = text || CAST(x'ff' AS TEXT) WHERE text LIKE '%attic'").await;
    assert_eq!(fixture.search(&me, "boiler").await.len(), 2);
    assert_eq!(fixture.recall(&me, "attic").await, ["The boiler is in the attic\u{fffd}"]);
    fixture.save(&me, "The boiler is in the attic").await;
    fixture.forget(&me, &damaged).await.unwrap();
    assert_eq!(fixture.search(&me, "boiler").await, ["The boiler was serviced in May"]);
}

#[tokio::test]
async fn a_damaged_or_emptied_index_is_rebuilt_at_the_start() {
    for damage in [
        "UPDATE words_data SET block = x'ffffffffffffffff'",
        "DELETE FROM words_data",
        "DELETE FROM words_data WHERE id > 10",
        "INSERT INTO words (words) VALUES ('delete-all')",
        "DELETE FROM progress",
    ] {
        let mut fixture = Fixture::new().await;
        let me = turn_of("me");
        fixture.save(&me, "The boiler is in the attic").await;
        fixture.restart_after(damage).await;
        fixture.save(&me, "The boiler was serviced in May").await;
        assert_eq!(fixture.search(&me, "boiler").await.len(), 2, "{damage}");
    }
}

#[tokio::test]
async fn an_index_that_is_damaged_later_is_rebuilt_by_the_search_that_meets_it() {
    let fixture = Fixture::new().await;
    let me = turn_of("me");
    fixture.save(&me, "The boiler is in the attic").await;
    fixture.damage("DELETE FROM words_data WHERE id > 10").await;
    assert_eq!(fixture.search(&me, "boiler").await.len(), 1);
}

#[tokio::test]
async fn the_core_learns_which_files_are_indexed_and_up_to_when() {
    let fixture = Fixture::new().await;
    assert_eq!(fixture.memory.store.indexed().await.unwrap(), Default::default());
    let events = [note_file("MEMORY.md", Some("One.\n\nTwo.")), note_file("memory/gone.md", None)];
    let last = events[1].at;
    fixture.take(events).await;
    let indexed = fixture.memory.store.indexed().await.unwrap();
    assert_eq!(
        (indexed.files, indexed.until.timestamp_micros()),
        (vec!["main/MEMORY.md".into()], last.timestamp_micros())
    );
}
