//! Runs one test on every kind of database.

use rusqlite::types::ValueRef;
use tempfile::TempDir;

use crate::mysql::try_query_mysql;
use crate::{MySqlDatabase, TestDatabase, postgres_database, query_mysql, query_postgres};

/// An empty database of one kind.
pub enum TestStore {
    /// A file that does not exist yet.
    Sqlite(TempDir),
    /// A database on a throw-away cluster.
    Postgres(TestDatabase),
    /// A database on a throw-away MariaDB or MySQL.
    MySql(MySqlDatabase),
}

/// Makes a test for each store out of each function that takes a [`TestStore`].
/// With `#[ignore = "…"]` first, the SQLite tests are ignored for that reason too.
#[macro_export]
macro_rules! on_every_store {
    ($(#[ignore = $reason:literal])? $($test:ident),+ $(,)?) => {
        mod sqlite {
            $crate::on_every_store!(@tests sqlite, [$(ignore = $reason)?], $($test)+);
        }
        mod postgres {
            $crate::on_every_store!(@tests postgres, [ignore = "needs PostgreSQL"], $($test)+);
        }
        mod mysql {
            $crate::on_every_store!(@tests mysql, [ignore = "needs MariaDB"], $($test)+);
        }
    };
    (@tests $store:ident, $ignore:tt, $($test:ident)+) => {
        $($crate::on_every_store!(@test $store, $ignore, $test);)+
    };
    (@test $store:ident, [$($ignore:meta)?], $test:ident) => {
        #[test]
        $(#[$ignore])?
        fn $test() {
            super::$test(&$crate::TestStore::$store());
        }
    };
}

impl TestStore {
    /// A new SQLite database.
    pub fn sqlite() -> Self {
        Self::Sqlite(tempfile::tempdir().expect("create a folder"))
    }

    /// A new PostgreSQL database.
    pub fn postgres() -> Self {
        Self::Postgres(postgres_database())
    }

    /// A new MySQL database.
    pub fn mysql() -> Self {
        Self::MySql(MySqlDatabase::new())
    }

    /// A new database of the same kind.
    pub fn another(&self) -> Self {
        match self {
            Self::Sqlite(_) => Self::sqlite(),
            Self::Postgres(_) => Self::postgres(),
            Self::MySql(_) => Self::mysql(),
        }
    }

    /// Its URL, as chainwake takes it.
    pub fn url(&self) -> String {
        match self {
            Self::Sqlite(folder) => format!("sqlite:{}", folder.path().join("test.sqlite").display()),
            Self::Postgres(database) => database.url(),
            Self::MySql(database) => database.url(),
        }
    }

    /// Runs one statement as any SQL client would, and gives its rows as text.
    pub fn sql(&self, statement: &str) -> Vec<Vec<Option<String>>> {
        let url = self.url();
        let Some(path) = url.strip_prefix("sqlite:") else {
            return if let Self::MySql(_) = self {
                query_mysql(&url, statement)
            } else {
                query_postgres(&url, statement)
            };
        };
        let connection = open_sqlite(path);
        let mut prepared = connection.prepare(statement).expect(statement);
        let width = prepared.column_count();
        let text = |value: ValueRef<'_>| match value {
            ValueRef::Null => None,
            ValueRef::Integer(number) => Some(number.to_string()),
            ValueRef::Real(number) => Some(number.to_string()),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
                Some(String::from_utf8_lossy(bytes).into_owned())
            }
        };
        let rows = prepared.query_map([], |row| (0..width).map(|at| row.get_ref(at).map(text)).collect());
        rows.and_then(Iterator::collect).expect(statement)
    }

    /// Runs a dump. In one of SQLite, `$PATH` stands for the database's file.
    pub fn load(&self, dump: &str) {
        match self.url().strip_prefix("sqlite:") {
            Some(path) => {
                open_sqlite(path).execute_batch(&dump.replace("$PATH", path)).expect("load the dump")
            }
            None => dump.split_terminator(";\n").for_each(|statement| drop(self.sql(statement))),
        }
    }

    /// The first column of a statement's rows.
    pub fn column(&self, statement: &str) -> Vec<String> {
        self.sql(statement).into_iter().map(|mut row| row.swap_remove(0).unwrap_or_default()).collect()
    }

    /// The names of its tables, sorted.
    pub fn tables(&self) -> Vec<String> {
        self.column(match self {
            Self::Sqlite(_) => {
                "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY 1"
            }
            Self::Postgres(_) => "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1",
            Self::MySql(_) => "SELECT table_name FROM information_schema.tables WHERE table_schema = database() AND table_type = 'BASE TABLE' ORDER BY CAST(table_name AS BINARY)",
        })
    }

    /// How many indexes a table has besides its primary key.
    pub fn index_count(&self, table: &str) -> usize {
        let list = match self {
            Self::Sqlite(_) => {
                format!("SELECT name FROM sqlite_schema WHERE type = 'index' AND tbl_name = '{table}'")
            }
            Self::Postgres(_) => format!(
                "SELECT 1 FROM pg_index WHERE indrelid = '\"{table}\"'::regclass AND NOT indisprimary"
            ),
            Self::MySql(_) => format!(
                "SELECT DISTINCT index_name FROM information_schema.statistics WHERE table_schema = database() AND table_name = '{table}' AND index_name <> 'PRIMARY'"
            ),
        };
        self.sql(&list).len()
    }

    /// Ends the connections of others to it, if it has a server.
    pub fn cut_connections(&self) {
        match self {
            Self::Sqlite(_) => {}
            Self::Postgres(_) => drop(self.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'chainwake'")),
            Self::MySql(database) => {
                for id in self.column("SELECT id FROM information_schema.processlist WHERE db = database() AND id <> connection_id()") {
                    // It may have ended meanwhile.
                    let _ = try_query_mysql(&database.url(), &format!("KILL {id}"));
                }
            }
        }
    }
}

fn open_sqlite(path: &str) -> rusqlite::Connection {
    let connection = rusqlite::Connection::open(path).expect("open the database");
    // An indexer that commits block after block seldom leaves the lock free.
    connection.busy_timeout(std::time::Duration::from_secs(60)).expect("set a timeout");
    // The `sqlite3` shell has this collation. Tests leave sorting by it to chainwake.
    connection.create_collation("decimal", |left, right| left.cmp(right)).expect("add a collation");
    connection
}
