//! The parsers under test. Each takes any bytes, and panics only if it breaks a promise.

mod graphql;

use std::sync::LazyLock;

use alloy_primitives::B256;
use chainwake_source::evm::{Abi, Addresses, Arg, Contracts, Subscription, decode, encode};
use chainwake_source::fuzzing::{read_archive, read_evm_reply, read_graphene_reply};

/// Reads one input.
pub type Parser = fn(&[u8]);

static CONTRACTS: LazyLock<Contracts> = LazyLock::new(|| {
    let mut abi = Abi::default();
    for signature in [
        "event Transfer(address indexed, address indexed, uint256)",
        "event Note(bytes4 indexed, string, int8[]) anonymous",
    ] {
        abi.add_signature(signature).expect("a valid signature");
    }
    let subscribe = |(handler, event)| {
        let (contract, conditions) = Default::default();
        Subscription {
            handler,
            contract,
            event,
            addresses: Addresses::Any,
            conditions,
            heights: 0..=u64::MAX,
        }
    };
    Contracts::new(abi.events.into_iter().enumerate().map(subscribe).collect())
});

/// The one whose inputs are in the folder of this name.
pub fn parser(name: &str) -> Parser {
    match name {
        "archive" => |bytes| read_archive(bytes, &CONTRACTS),
        "evm-reply" => |bytes| read_evm_reply(bytes, &CONTRACTS),
        "graphene-reply" => read_graphene_reply,
        "graphql" => graphql::execute,
        "log" => decode_log,
        _ => panic!("there is no parser {name:?}"),
    }
}

/// The first line is an event's signature, and the rest its topics and data. What is decoded must survive being encoded again.
fn decode_log(bytes: &[u8]) {
    let (mut parts, mut abi) = (bytes.splitn(2, |byte| *byte == b'\n'), Abi::default());
    let _ = abi.add_signature(&String::from_utf8_lossy(parts.next().unwrap_or_default()));
    let (Some(event), Some(words)) = (abi.events.first(), parts.next()) else { return };
    let Some((indexed, data)) =
        words.split_at_checked(32 * event.params.iter().filter(|param| param.indexed).count())
    else {
        return;
    };
    let topics: Vec<_> = event.topic.into_iter().chain(indexed.chunks(32).map(B256::from_slice)).collect();
    let Some(args) = event.decode(&topics, data) else { return };
    let json = Arg::named_json(&event.params, &args);
    let again =
        decode(&event.params, &encode(&event.params, &json).expect("what was decoded can be encoded"));
    assert_eq!(again.map(|args| Arg::named_json(&event.params, &args)), Some(json));
}
