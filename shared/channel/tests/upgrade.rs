//! A channel's ledger meets the next release, and then the earlier one again.

use std::path::Path;

use service::db;
use sqlx::{SqlitePool, migrate::Migrator};

#[tokio::test]
async fn an_upgrade_keeps_a_snapshot_that_the_earlier_release_can_go_back_to() -> anyhow::Result<()> {
    let state = tempfile::tempdir()?;
    let next = tempfile::tempdir()?;
    let present = Path::new(env!("CARGO_MANIFEST_DIR")).join("migrations");
    for file in present.read_dir()? {
        let file = file?;
        std::fs::copy(file.path(), next.path().join(file.file_name()))?;
    }
    std::fs::write(next.path().join("9999_next.sql"), "UPDATE marks SET word = 'после';")?;
    let present = Migrator::new(present).await?;
    let next = Migrator::new(next.path()).await?;
    let word = async |pool: SqlitePool| {
        let word = sqlx::query_scalar::<_, String>("SELECT word FROM marks").fetch_one(&pool).await;
        pool.close().await;
        word
    };

    let pool = db::open(state.path(), "ledger", &present, 1).await?;
    sqlx::query("CREATE TABLE marks AS SELECT 'до' AS word").execute(&pool).await?;
    pool.close().await;
    assert_eq!(word(db::open(state.path(), "ledger", &next, 1).await?).await?, "после");

    let refusal = db::open(state.path(), "ledger", &present, 1).await.unwrap_err();
    assert!(format!("{refusal:#}").contains("restore a backup"));
    let snapshot = state.path().join(format!("ledger.v{}.snapshot", present.iter().count()));
    std::fs::rename(snapshot, state.path().join("restored.sqlite"))?;
    assert_eq!(word(db::open(state.path(), "restored", &present, 1).await?).await?, "до");
    Ok(())
}
