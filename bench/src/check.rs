//! Compares what an indexer wrote with the chain's truth: every transfer, every balance, both indexes.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use chainwake_testkit::{SimChain, Transfer, query_postgres};
use rusqlite::Connection;

const PAGE_ROWS: usize = 100_000;

/// Where an indexer keeps the workload's rows.
pub(crate) struct Tables {
    transfer: &'static str,
    account: &'static str,
    block_number: &'static str,
    transaction_hash: &'static str,
    /// `timestamp` is a number of seconds, not a date.
    time_is_seconds: bool,
    id: fn(&Transfer) -> String,
}

impl Tables {
    pub(crate) const CHAINWAKE: Self = Self {
        transfer: "transfer",
        account: "account",
        block_number: "block_number",
        transaction_hash: "transaction_hash",
        time_is_seconds: false,
        id: Transfer::event_id,
    };

    pub(crate) const ENVIO: Self = Self {
        transfer: r#""Transfer""#,
        account: r#""Account""#,
        block_number: r#""blockNumber""#,
        transaction_hash: r#""transactionHash""#,
        time_is_seconds: true,
        id: |transfer| format!("{}-{}-{}", transfer.chain_id, transfer.block_number, transfer.log_index),
    };
}

pub(crate) enum Database {
    Postgres(String),
    Sqlite(Connection),
}

impl Database {
    pub(crate) fn open_sqlite(path: &Path) -> Result<Self> {
        ensure!(path.exists(), "{} was not written", path.display());
        let connection = Connection::open(path)?;
        // Big integers name this collation. Nothing here sorts by them, so any order will do.
        connection.create_collation("decimal", str::cmp)?;
        Ok(Self::Sqlite(connection))
    }

    /// The one text column of a query.
    fn strings(&self, sql: &str) -> Result<Vec<String>> {
        Ok(match self {
            Self::Postgres(url) => query_postgres(url, sql).into_iter().flatten().flatten().collect(),
            Self::Sqlite(db) => {
                db.prepare(sql)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?
            }
        })
    }

    fn timestamp_in_seconds(&self) -> &'static str {
        match self {
            Self::Postgres(_) => r#"extract(epoch FROM "timestamp")::bigint"#,
            Self::Sqlite(_) => r#"unixepoch("timestamp")"#,
        }
    }

    /// The first column of each index of a table.
    fn indexed_columns(&self, table: &str) -> Result<Vec<String>> {
        self.strings(&match self {
            Self::Postgres(_) => format!(
                "SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
                 WHERE indrelid = '{table}'::regclass AND indisvalid"
            ),
            Self::Sqlite(_) => format!(
                "SELECT info.name FROM pragma_index_list('{table}') list, pragma_index_info(list.name) info
                 WHERE info.seqno = 0"
            ),
        })
    }
}

/// Returns how many transfers there are.
pub(crate) fn check(database: &Database, tables: &Tables, chain: &SimChain) -> Result<usize> {
    let indexed = database.indexed_columns(tables.transfer)?;
    for column in ["from", "to"] {
        ensure!(indexed.iter().any(|name| name == column), "{} has no index on {column}", tables.transfer);
    }

    let balances = chain.balances().into_iter().map(|(account, balance)| format!("{account} {balance}"));
    compare(database, tables.account, &["balance"], balances)?;

    let time = if tables.time_is_seconds { r#""timestamp""# } else { database.timestamp_in_seconds() };
    let columns = [r#""from""#, r#""to""#, "value", tables.block_number, time, tables.transaction_hash];
    let transfers = chain.transfers().map(|transfer| {
        let Transfer { from, to, value, block_number, timestamp, transaction_hash, .. } = &transfer;
        format!(
            "{} {from} {to} {value} {block_number} {timestamp} {transaction_hash}",
            (tables.id)(&transfer)
        )
    });
    compare(database, tables.transfer, &columns, transfers)
}

/// Requires a table to hold exactly the rows of `truth`, each spelled as its id and `columns` with spaces
/// between. Only digests are kept, as there may be millions.
fn compare(
    database: &Database,
    table: &str,
    columns: &[&str],
    truth: impl Iterator<Item = String>,
) -> Result<usize> {
    let hasher = RandomState::new();
    let mut missing: HashSet<u64> = truth.map(|row| hasher.hash_one(row)).collect();
    let expected = missing.len();
    let values: String =
        columns.iter().map(|column| format!(" || ' ' || coalesce(CAST({column} AS text), 'null')")).collect();
    let mut last_id = String::new();
    loop {
        let page = database.strings(&format!(
            "SELECT id{values} FROM {table} WHERE id > '{last_id}' ORDER BY id LIMIT {PAGE_ROWS}"
        ))?;
        for row in &page {
            ensure!(missing.remove(&hasher.hash_one(row)), "{table} has a wrong row: {row}");
        }
        match page.last().and_then(|row| row.split(' ').next()) {
            Some(id) => last_id = id.to_owned(),
            None if missing.is_empty() => return Ok(expected),
            None => bail!("{table} lacks {} of its {expected} rows", missing.len()),
        }
    }
}

#[cfg(test)]
mod tests {
    use chainwake_testkit::ChainSpec;

    use super::*;

    /// Checks correct tables after `damage` was done to them.
    fn check_after(damage: &str) -> Result<usize> {
        let chain = SimChain::new(ChainSpec::default());
        chain.mine(20);
        let db = Connection::open_in_memory()?;
        db.execute_batch(
            r#"CREATE TABLE account (id, balance);
               CREATE TABLE transfer (id, "from", "to", value, block_number, timestamp, transaction_hash);
               CREATE INDEX senders ON transfer ("from");
               CREATE INDEX receivers ON transfer ("to");"#,
        )?;
        for (account, balance) in chain.balances() {
            db.execute("INSERT INTO account VALUES (?, ?)", [account, balance.to_string()])?;
        }
        for row in chain.transfers() {
            let (id, value) = (row.event_id(), row.value.to_string());
            db.execute(
                "INSERT INTO transfer VALUES (?, ?, ?, ?, ?, datetime(?, 'unixepoch'), ?)",
                (
                    id,
                    row.from,
                    row.to,
                    value,
                    row.block_number as i64,
                    row.timestamp as i64,
                    row.transaction_hash,
                ),
            )?;
        }
        db.execute_batch(damage)?;
        check(&Database::Sqlite(db), &Tables::CHAINWAKE, &chain)
    }

    #[test]
    fn only_correct_tables_pass() {
        assert!(check_after("").unwrap() > 0);
        for (damage, complaint) in [
            ("DROP INDEX receivers", "no index on to"),
            ("DELETE FROM transfer WHERE rowid = 3", "transfer lacks 1 of"),
            ("UPDATE transfer SET timestamp = NULL WHERE rowid = 3", "transfer has a wrong row"),
            ("INSERT INTO transfer SELECT * FROM transfer LIMIT 1", "transfer has a wrong row"),
            ("UPDATE account SET balance = balance || '0' WHERE rowid = 3", "account has a wrong row"),
        ] {
            let error = check_after(damage).unwrap_err().to_string();
            assert!(error.contains(complaint), "{damage}: {error}");
        }
    }
}
