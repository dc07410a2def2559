//! `squidStatus`, `chainStatus` and `chainTransaction`.

use apollo_compiler::Name;
use chainwake_store::ChainStatus;
use chainwake_submissions::Progress;
use serde_json::{Value as Json, json};

use crate::Access;

/// A problem can name hosts and quote rows, so it needs the token.
pub(crate) fn types(access: Access) -> String {
    let problem = if access.sees(true) { "problem: String" } else { "" };
    format!(
        "type SquidStatus {{ height: Int hash: String finalizedHeight: Int finalizedHash: String }}
        type ChainTransaction {{
            status: String! indexed: Boolean! final: Boolean! block: Int replacedBy: String submission: String
        }}
        type ChainStatus {{
            name: String! chainId: BigInt height: Int hash: String finalizedHeight: Int head: Int lag: Int
            ready: Boolean! stalled: Boolean! events: BigInt! undecodableLogs: BigInt!
            skippedEvents: BigInt! {problem}
        }}\n"
    )
}

/// `fields` are keys of the response, each with the name of its field.
fn pick(all: &Json, fields: &[(Name, Name)]) -> Json {
    fields.iter().map(|(key, field)| (key.to_string(), all[field.as_str()].clone())).collect()
}

pub(crate) fn select_transaction(progress: &Option<Progress>, fields: &[(Name, Name)]) -> Json {
    let mut all = json!(progress);
    all["__typename"] = json!("ChainTransaction");
    pick(&all, fields)
}

pub(crate) fn select(is_squid: bool, chains: &[ChainStatus], fields: &[(Name, Name)]) -> Json {
    let pick = |all: Json| pick(&all, fields);
    if is_squid {
        chains.first().map(squid_status).map(pick).into()
    } else {
        chains.iter().map(chain_status).map(pick).collect()
    }
}

/// Before the first block, Subsquid says -1 and `0x`.
fn squid_status(chain: &ChainStatus) -> Json {
    let place = |height: Option<u64>, hash: Option<&String>| {
        height.map_or((json!(-1), json!("0x")), |height| (json!(height), json!(hash)))
    };
    let anchor = chain.anchor.as_ref().filter(|anchor| Some(anchor.number) == chain.finalized_height);
    let (height, hash) = place(chain.height, chain.hash.as_ref());
    let (finalized_height, finalized_hash) = place(chain.finalized_height, anchor.map(|anchor| &anchor.hash));
    json!({ "__typename": "SquidStatus", "height": height, "hash": hash, "finalizedHeight": finalized_height, "finalizedHash": finalized_hash })
}

fn chain_status(chain: &ChainStatus) -> Json {
    json!({
        "__typename": "ChainStatus",
        "name": chain.name,
        "chainId": chain.id.map(|id| id.to_string()),
        "height": chain.height,
        "hash": chain.hash,
        "finalizedHeight": chain.finalized_height,
        "head": chain.head,
        "lag": chain.lag(),
        "ready": chain.is_ready(),
        "stalled": chain.stalled,
        "events": chain.counts.events.to_string(),
        "undecodableLogs": chain.counts.undecodable.to_string(),
        "skippedEvents": chain.counts.skipped.to_string(),
        "problem": chain.problem,
    })
}
