//! Messages for the sinks. A message's id is `topic:chain:height:number`, so that they sort in the order of sending.

use chainwake_schema::names::suggestion;
use chainwake_store::Book;
use serde_json::{Value as Json, json};

use super::{Context, MAX_PAYLOAD_BYTES, Refusal};

impl Context {
    /// Stores a message with this block. It is sent once the block is final.
    pub fn emit(&self, topic: &str, payload: Json) -> Result<(), Refusal> {
        let sinks = &self.world.offchain.sinks;
        let Some(position) = sinks.keys().position(|known| known == topic) else {
            let hint = suggestion(topic, sinks.keys().map(String::as_str));
            return Err(Refusal(format!("chainwake.yaml has no sink for the topic {topic:?}{hint}")));
        };
        let (Some(chain), Some((block, seconds))) = (self.chain(), self.block()) else {
            return Err(Refusal("a message is stored with its block, and onSetup has none".into()));
        };
        let (height, number) = (block.number, self.count(1 + position));
        let message = json!({
            "key": format!("{topic}-{}-{height:012}-{number:016}", chain.id),
            "topic": topic,
            "chain": chain.name,
            "block": { "number": height, "hash": chain.kind.spell(block.hash), "timestamp": seconds * 1000 },
            "payload": payload,
        })
        .to_string();
        if message.len() > MAX_PAYLOAD_BYTES {
            return Err(Refusal("a message holds at most 1 MB".into()));
        }
        Ok(self.store().enter(
            Book::Outbox,
            &format!("{topic}:{}:{height:012}:{number:016}", chain.name),
            Some(&message),
        )?)
    }
}
