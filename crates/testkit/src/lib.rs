//! What chainwake is tested against: simulated, recorded and real nodes, and throw-away databases.
//!
//! Everything here is synchronous, works inside and outside a Tokio runtime, listens on loopback only and
//! stops when dropped. A fixture that cannot be set up panics with the cause.

mod anvil;
mod client;
pub mod graphene;
mod host;
mod mysql;
mod node;
mod pgbouncer;
mod postgres;
mod process;
pub mod recorded;
mod running;
mod sim;
mod sinks;
mod stores;
mod telegram;

pub use alloy_primitives::{I256, U256};
pub use anvil::{Anvil, Clock, Dao, Exchange};
pub use client::{get, get_text, http_client, query_postgres, rpc, send};
pub use mysql::{MariaDb, MySqlDatabase, query_mysql};
pub use node::{Faults, NodeSpec, REVERTING, call_result};
pub use pgbouncer::PgBouncer;
pub use postgres::{Postgres, TestDatabase, postgres_database, postgres_database_on};
pub use process::{free_port, repo_root};
pub use recorded::{ReplayNode, shared_dir};
pub use running::{Finished, Running, run_node_script, wait_for};
pub use sim::{ChainSpec, SimChain, SimNode, TRANSFER_TOPIC, Transfer};
pub use sinks::{Delivery, Redis, Webhook};
pub use stores::TestStore;
pub use telegram::{BotMessage, Telegram};
