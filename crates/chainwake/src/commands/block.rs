//! `block`.

use std::process::ExitCode;

use anyhow::Result;
use chainwake_engine::Preview;
use chainwake_schema::Schema;
use chainwake_source::Block;
use chainwake_source::evm::{Arg, Contracts, Event};
use chainwake_source::graphene::Operation;
use chainwake_store::{Book, Database, Write};
use serde_json::{Value as Json, json};
use tokio::runtime::Handle;

use super::{load, on_handler_thread, print};
use crate::ProjectFiles;

pub(super) async fn block(files: ProjectFiles, number: u64) -> Result<ExitCode> {
    let project = load(&files).await?;
    let chain = project.chains[files.node.choose(&files.config()?.chain_names()?)?].clone();
    let (name, kind, contracts) = (chain.name.clone(), chain.kind.clone(), chain.contracts.clone());
    let (runtime, folder) = (Handle::current(), tempfile::tempdir()?);
    let scratch = Database::from_url("sqlite:empty.sqlite", folder.path())?;
    let Preview { block, writes, schema, error } =
        on_handler_thread(move || project.preview(&runtime, &chain, number, &scratch)).await??;
    let header = block.as_ref().map(|block| (block.hash, block.timestamp * 1000));
    let block = block.unwrap_or_default();
    print(serde_json::to_string_pretty(&json!({
        "chain": name,
        "number": number,
        "hash": header.map(|(hash, _)| kind.spell(hash)),
        "timestamp": header.map(|(_, timestamp)| timestamp),
        "events": block.events.iter().map(|event| event_json(event, &block, &contracts)).collect::<Json>(),
        "operations": block.operations.iter().map(operation_json).collect::<Result<Json>>()?,
        "undecodable": block.undecodable.iter().map(|position| &block.logs[*position]).collect::<Vec<_>>(),
        "writes": writes.iter().filter(|write| schema[write.entity].name != Book::Submissions.table()).map(|write| write_json(write, &schema)).collect::<Json>(),
        "error": error.as_ref().map(ToString::to_string),
    }))?)?;
    Ok(if error.is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn event_json(event: &Event, block: &Block, contracts: &Contracts) -> Option<Json> {
    let (log, subscription) =
        (&block.logs[event.log], contracts.subscriptions().find(|it| it.handler == event.handler)?);
    Some(json!({
        "event": format!("{}.{}", subscription.contract, subscription.event.name),
        "address": format!("{:#x}", log.address),
        "transactionHash": log.transaction_hash,
        "logIndex": log.log_index,
        "args": Arg::named_json(&subscription.event.params, &event.args),
    }))
}

fn operation_json(Operation { name, json, transaction_index, index, .. }: &Operation) -> Result<Json> {
    Ok(
        json!({ "type": name, "transactionIndex": transaction_index, "index": index, "value": json.parse::<Json>()? }),
    )
}

fn write_json(Write { entity, before, after }: &Write, schema: &Schema) -> Json {
    let entity = &schema[*entity];
    let [before, after] = [before, after].map(|row| row.as_ref().map(|row| entity.row_to_json(row)));
    json!({ "entity": entity.name, "before": before, "after": after })
}
