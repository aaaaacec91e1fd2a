use tempfile::TempDir;

use super::*;

struct Bench {
    state: TempDir,
    migrator: Migrator,
}

impl Bench {
    async fn new() -> Self {
        let migrations = tempfile::tempdir().unwrap();
        fs::write(migrations.path().join("1_words.sql"), "CREATE TABLE words (word TEXT);").unwrap();
        Self { state: tempfile::tempdir().unwrap(), migrator: Migrator::new(migrations.path()).await.unwrap() }
    }

    async fn filled() -> Self {
        let bench = Self::new().await;
        bench.run("INSERT INTO words VALUES (hex(randomblob(20000)))").await;
        bench
    }

    fn file(&self, ending: &str) -> PathBuf {
        self.state.path().join(format!("a.{ending}"))
    }

    async fn open(&self) -> Result<SqlitePool, Fault> {
        open(self.state.path(), "a", &self.migrator, 1).await.map_err(|error| error.fault)
    }

    async fn examine(&self) -> Result<Condition, Fault> {
        examine(self.state.path(), "a", Some(&self.migrator)).await.map_err(|error| error.fault)
    }

    async fn run(&self, sql: &'static str) {
        let pool = self.open().await.unwrap();
        sqlx::query(sql).execute(&pool).await.unwrap();
        pool.close().await;
    }

    fn loss(&self) -> Option<Loss> {
        Loss::of(self.state.path(), "a")
    }
}

async fn words(pool: SqlitePool) -> i64 {
    let count = sqlx::query_scalar("SELECT count(*) FROM words").fetch_one(&pool).await.unwrap();
    pool.close().await;
    count
}

#[tokio::test]
async fn an_emptied_database_is_refused_and_left_as_it_is_even_with_no_mark() {
    for emptied in [vec![], vec![0; 8192]] {
        let bench = Bench::filled().await;
        fs::remove_file(bench.file("made")).unwrap();
        fs::write(bench.file("sqlite"), &emptied).unwrap();
        fs::write(bench.file("sqlite-wal"), "the last commits").unwrap();
        assert_eq!(bench.open().await.unwrap_err(), Fault::Emptied);
        assert_eq!(bench.examine().await, Err(Fault::Emptied));
        assert!(fs::read(bench.file("sqlite")).unwrap() == emptied && bench.file("sqlite-wal").exists());
    }
}

#[tokio::test]
async fn a_first_start_that_was_interrupted_is_neither_damage_nor_a_loss() {
    for left in [&b""[..], b"SQLite format 3\0half"] {
        let bench = Bench::new().await;
        fs::write(bench.file("draft"), left).unwrap();
        assert_eq!(bench.examine().await, Ok(Condition::Absent));
        assert_eq!(words(bench.open().await.unwrap()).await, 0);
        assert!(bench.loss().is_none());
    }
}

#[tokio::test]
async fn a_database_with_no_tables_is_new_only_if_it_was_never_opened() {
    let bench = Bench::new().await;
    options(&bench.file("sqlite")).connect().await.unwrap().close().await.unwrap();
    let bare = fs::read(bench.file("sqlite")).unwrap();
    assert_eq!(words(bench.open().await.unwrap()).await, 0);
    fs::write(bench.file("sqlite"), bare).unwrap();
    assert_eq!(bench.open().await.unwrap_err(), Fault::Emptied);
}

#[tokio::test]
async fn a_vanished_database_is_begun_anew_without_its_log_and_the_loss_is_kept_until_it_is_told() {
    let bench = Bench::new().await;
    let pool = bench.open().await.unwrap();
    sqlx::query("INSERT INTO words VALUES ('old')").execute(&pool).await.unwrap();
    let log = fs::read(bench.file("sqlite-wal")).unwrap();
    pool.close().await;
    fs::remove_file(bench.file("sqlite")).unwrap();
    fs::write(bench.file("sqlite-wal"), log).unwrap();
    assert_eq!(bench.examine().await, Ok(Condition::Vanished));
    for _ in 0..2 {
        assert_eq!(words(bench.open().await.unwrap()).await, 0);
        assert!(bench.loss().unwrap().alert().text.to_string().contains("a.sqlite"));
    }
    bench.loss().unwrap().told();
    bench.open().await.unwrap();
    assert!(bench.loss().is_none());
}

#[tokio::test]
async fn a_rebuildable_database_is_set_aside_for_damage_and_for_nothing_else() {
    let damages: [fn(&mut Vec<u8>); 4] =
        [Vec::clear, |bytes| bytes.fill(0xAA), |bytes| bytes.truncate(5000), |bytes| bytes[20_000..].fill(0xAA)];
    for damage in damages {
        let bench = Bench::filled().await;
        let mut bytes = fs::read(bench.file("sqlite")).unwrap();
        damage(&mut bytes);
        fs::write(bench.file("sqlite"), &bytes).unwrap();
        assert!(bench.examine().await.unwrap_err().is_damage());
        assert_eq!(words(open_rebuildable(bench.state.path(), "a", &bench.migrator, 1).await.unwrap()).await, 0);
        assert!(fs::read(bench.file("damaged")).unwrap() == bytes && bench.loss().is_none());
    }

    let bench = Bench::filled().await;
    assert_eq!(words(open_rebuildable(bench.state.path(), "a", &bench.migrator, 1).await.unwrap()).await, 1);
    bench.run("UPDATE _sqlx_migrations SET version = 7").await;
    let later = Fault::Later { stored: 7, known: 1 };
    assert_eq!(open_rebuildable(bench.state.path(), "a", &bench.migrator, 1).await.unwrap_err().fault, later);
    assert_eq!(bench.examine().await, Err(later));
    assert!(!bench.file("damaged").exists());
}

#[tokio::test]
async fn a_lock_a_full_disk_and_a_closed_file_are_not_damage() {
    let bench = Bench::filled().await;
    let connect = async |options: SqliteConnectOptions| options.busy_timeout(Duration::ZERO).connect().await.unwrap();
    let fault = async |connection: &mut SqliteConnection| {
        Fault::of(&sqlx::query("INSERT INTO words VALUES (zeroblob(99999))").execute(connection).await.unwrap_err())
    };
    let usual = options(&bench.file("sqlite"));
    assert_eq!(fault(&mut connect(usual.clone().pragma("max_page_count", "1")).await).await, Fault::DiskFull);
    assert_eq!(fault(&mut connect(usual.clone().read_only(true)).await).await, Fault::Forbidden);
    let (mut holder, mut other) = (connect(usual.clone()).await, connect(usual).await);
    sqlx::query("BEGIN IMMEDIATE").execute(&mut holder).await.unwrap();
    assert_eq!(fault(&mut other).await, Fault::Locked);
}

#[tokio::test]
async fn damage_to_a_full_text_index_is_told_from_damage_to_the_data() {
    let bench = Bench::filled().await;
    bench.run("CREATE VIRTUAL TABLE found USING fts5 (word); INSERT INTO found VALUES ('one two')").await;
    assert_eq!(bench.examine().await, Ok(Condition::Whole));
    bench.run("UPDATE found_data SET block = x'ffffffffffffffff' WHERE id > 10").await;
    assert_eq!(bench.examine().await, Ok(Condition::IndexDamaged));
}
