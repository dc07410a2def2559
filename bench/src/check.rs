//! Compares what an indexer wrote with the chain's truth: every transfer, every balance, both indexes.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use anyhow::{Result, bail, ensure};
use chainwake_testkit::{I256, SimChain, TestStore, Transfer, U256};

use crate::workload::BLOCKS_PER_HOUR;

const PAGE_ROWS: usize = 100_000;

/// Where an indexer keeps the workload's rows.
pub(crate) struct Tables {
    transfer: &'static str,
    account: &'static str,
    snapshot: &'static str,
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
        snapshot: "snapshot",
        block_number: "block_number",
        transaction_hash: "transaction_hash",
        time_is_seconds: false,
        id: Transfer::event_id,
    };

    pub(crate) const ENVIO: Self = Self {
        transfer: r#""Transfer""#,
        account: r#""Account""#,
        snapshot: r#""Snapshot""#,
        block_number: r#""blockNumber""#,
        transaction_hash: r#""transactionHash""#,
        time_is_seconds: true,
        id: |transfer| format!("{}-{}-{}", transfer.chain_id, transfer.block_number, transfer.log_index),
    };

    pub(crate) const OTHER_PEERS: Self =
        Self { time_is_seconds: true, id: Self::ENVIO.id, ..Self::CHAINWAKE };
}

/// Returns how many transfers there are.
pub(crate) fn check(
    database: &TestStore,
    tables: &Tables,
    truth: impl Iterator<Item = Transfer>,
) -> Result<usize> {
    let table = tables.transfer;
    let (seconds, indexed) = match database {
        TestStore::Postgres(_) => (
            r#"extract(epoch FROM "timestamp")::bigint"#,
            format!(
                "SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
                 WHERE indrelid = '{table}'::regclass AND indisvalid"
            ),
        ),
        TestStore::Sqlite(_) => (
            r#"unixepoch("timestamp")"#,
            format!(
                "SELECT info.name FROM pragma_index_list('{table}') list, pragma_index_info(list.name) info WHERE info.seqno = 0"
            ),
        ),
        TestStore::MySql(_) => (
            r#"timestampdiff(SECOND, '1970-01-01', "timestamp")"#,
            format!(
                "SELECT column_name FROM information_schema.statistics WHERE table_name = '{table}' AND seq_in_index = 1"
            ),
        ),
    };
    let indexed = database.column(&indexed);
    for column in ["from", "to"] {
        ensure!(indexed.iter().any(|name| name == column), "{table} has no index on {column}");
    }

    let time = if tables.time_is_seconds { r#""timestamp""# } else { seconds };
    let columns = [r#""from""#, r#""to""#, "value", tables.block_number, time, tables.transaction_hash];
    let mut balances = HashMap::<String, I256>::new();
    let transfers = truth.map(|transfer| {
        let (id, Transfer { from, to, value, block_number, timestamp, transaction_hash, .. }) =
            ((tables.id)(&transfer), transfer);
        let row = format!("{id} {from} {to} {value} {block_number} {timestamp} {transaction_hash}");
        *balances.entry(from).or_default() -= I256::from_raw(value);
        *balances.entry(to).or_default() += I256::from_raw(value);
        row
    });
    let count = compare(database, table, &columns, transfers)?;
    let balances = balances.into_iter().map(|(account, balance)| format!("{account} {balance}"));
    compare(database, tables.account, &["balance"], balances).map(|_| count)
}

/// Each snapshot has the volume up to its block, and the row `now` has all of it.
pub(crate) fn check_snapshots(
    database: &TestStore,
    tables: &Tables,
    chain: &SimChain,
    last_block: u64,
) -> Result<()> {
    let (mut transfers, mut volume) = (chain.transfers().peekable(), U256::ZERO);
    let hours = (0..=last_block).step_by(BLOCKS_PER_HOUR).map(|block| (block.to_string(), block));
    let rows = hours.chain([("now".into(), last_block)]).map(|(id, block)| {
        while let Some(transfer) = transfers.next_if(|transfer| transfer.block_number <= block) {
            volume += transfer.value;
        }
        format!("{id} {volume}")
    });
    compare(database, tables.snapshot, &["volume"], rows).map(drop)
}

/// Requires a table to hold exactly the rows of `truth`, each spelled as its id and `columns` with spaces
/// between. Only digests are kept, as there may be millions.
fn compare(
    database: &TestStore,
    table: &str,
    columns: &[&str],
    truth: impl Iterator<Item = String>,
) -> Result<usize> {
    let hasher = RandomState::new();
    let mut missing: HashSet<u64> = truth.map(|row| hasher.hash_one(row)).collect();
    let expected = missing.len();
    let text = if let TestStore::MySql(_) = database { "char" } else { "text" };
    let values: String = columns
        .iter()
        .map(|column| format!(" || ' ' || coalesce(CAST({column} AS {text}), 'null')"))
        .collect();
    let mut last_id = String::new();
    loop {
        let page = database.column(&format!(
            "SELECT id{values} FROM {table} WHERE id > '{last_id}' ORDER BY id LIMIT {PAGE_ROWS}"
        ));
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
        let database = TestStore::sqlite();
        let db = rusqlite::Connection::open(&database.url()["sqlite:".len()..])?;
        db.execute_batch(
            r#"PRAGMA synchronous = off;
               CREATE TABLE account (id, balance);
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
        check(&database, &Tables::CHAINWAKE, chain.transfers())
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
