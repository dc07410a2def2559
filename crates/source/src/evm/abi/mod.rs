//! Reads ABIs, and names the events in them.

mod decode;
mod signature;

use alloy_dyn_abi::{DynSolType, Specifier};
use alloy_json_abi::Event;
use alloy_primitives::{B256, keccak256};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;

pub use self::decode::Arg;
use self::signature::parse_event;

const MAX_TYPE_DEPTH: usize = 16;

/// The events of a contract.
#[derive(Clone, Debug, Default)]
pub struct Abi {
    /// In the order that they were declared, each once.
    pub events: Vec<EventType>,
}

/// What an event's logs look like.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventType {
    /// Such as `Transfer`.
    pub name: String,
    /// Such as `Transfer(address,address,uint256)`.
    pub signature: String,
    /// The first topic of its logs, unless it is anonymous.
    pub topic: Option<B256>,
    /// Its parameters.
    pub params: Vec<Param>,
}

/// A parameter of an event, or a member of a tuple.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Param {
    /// Its name, or `arg` and its position where it has none.
    pub name: String,
    /// What it decodes to. An indexed string, byte string, array or tuple is only a 32-byte hash.
    pub ty: AbiType,
    /// Whether it is in a topic.
    pub indexed: bool,
}

/// A Solidity type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AbiType {
    /// `bool`
    Bool,
    /// `address`
    Address,
    /// `uint` of this many bits.
    Uint(usize),
    /// `int` of this many bits.
    Int(usize),
    /// `bytes` of this fixed length.
    FixedBytes(usize),
    /// `bytes`
    Bytes,
    /// `string`
    String,
    /// An array, with its length if that is fixed.
    List(Box<AbiType>, Option<usize>),
    /// A struct.
    Tuple(Vec<Param>),
}

impl Abi {
    /// Adds the events of a JSON ABI, a Foundry or Hardhat artifact, or a JSON list of signatures.
    /// The error has the line and the column.
    pub fn add_json(self, text: &str) -> Result<Self, serde_json::Error> {
        let mut json = serde_json::Deserializer::from_str(text);
        self.deserialize(&mut json).and_then(|abi| json.end().map(|()| abi))
    }

    /// Adds the event that a signature such as `event Transfer(address indexed from, …)` declares.
    /// Functions and errors are skipped.
    pub fn add_signature(&mut self, signature: &str) -> Result<(), String> {
        if ["function ", "error ", "constructor", "fallback", "receive"]
            .iter()
            .any(|kind| signature.trim_start().starts_with(kind))
        {
            return Ok(());
        }
        let malformed = || format!("`{signature}` is not a signature like `event Name(uint256 indexed id)`");
        self.add(&parse_event(signature).ok_or_else(malformed)?)
    }

    fn add(&mut self, item: &Json) -> Result<(), String> {
        // Through text, since the ABI's types borrow from what they read.
        let event: Event = serde_json::from_str(&item.to_string())
            .map_err(|error| format!("the event {} is malformed: {}", item["name"], cause_of(&error)))?;
        let invalid = |cause: String| format!("the event `{}`: {cause}", event.name);
        let (mut params, mut canonical) = (Vec::new(), Vec::new());
        for input in &event.inputs {
            let ty =
                input.resolve().map_err(|_| invalid(format!("`{}` is not a Solidity type", input.ty)))?;
            if ty.nesting_depth() > MAX_TYPE_DEPTH {
                return Err(invalid(format!("a type is nested more than {MAX_TYPE_DEPTH} deep")));
            }
            canonical.push(ty.sol_type_name().replace(",)", ")"));
            let ty = match convert(&ty, &input.components) {
                AbiType::Bytes | AbiType::String | AbiType::List(..) | AbiType::Tuple(_) if input.indexed => {
                    AbiType::FixedBytes(32)
                }
                ty => ty,
            };
            params.push(Param {
                name: unique_name(&input.name, &params, event.inputs.iter().map(|input| &input.name)),
                ty,
                indexed: input.indexed,
            });
        }
        if event.num_topics() > 4 {
            return Err(invalid("it has more indexed parameters than a log has topics".into()));
        }
        // From the resolved types, which spell `uint` as `uint256`.
        let signature = format!("{}({})", event.name, canonical.join(","));
        let topic = (!event.anonymous).then(|| keccak256(&signature));
        let event = EventType { name: event.name.clone(), signature, topic, params };
        let layout = |event: &EventType| event.params.iter().map(|param| param.indexed).collect::<Vec<_>>();
        if !self
            .events
            .iter()
            .any(|known| known.signature == event.signature && layout(known) == layout(&event))
        {
            self.events.push(event);
        }
        Ok(())
    }

    /// The events with this name or this full signature.
    pub fn events_named(&self, name: &str) -> impl Iterator<Item = &EventType> {
        let signature = Event::parse(name).map(|event| event.signature()).ok();
        self.events
            .iter()
            .filter(move |event| event.name == name || Some(&event.signature) == signature.as_ref())
    }
}

/// A parameter without a usable name is named by its position, and never takes the name of another.
fn unique_name<'a>(
    name: &str,
    earlier: &[Param],
    declared: impl Iterator<Item = &'a String> + Clone,
) -> String {
    if !name.is_empty() && name != "__proto__" && earlier.iter().all(|param| param.name != name) {
        return name.to_owned();
    }
    let mut name = format!("arg{}", earlier.len());
    while declared.clone().any(|other| *other == name) {
        name.push('_');
    }
    name
}

fn convert(ty: &DynSolType, components: &[alloy_json_abi::Param]) -> AbiType {
    match ty {
        DynSolType::Bool => AbiType::Bool,
        DynSolType::Address => AbiType::Address,
        DynSolType::Uint(bits) => AbiType::Uint(*bits),
        DynSolType::Int(bits) => AbiType::Int(*bits),
        DynSolType::FixedBytes(length) => AbiType::FixedBytes(*length),
        DynSolType::Function => AbiType::FixedBytes(24),
        DynSolType::Bytes => AbiType::Bytes,
        DynSolType::String => AbiType::String,
        DynSolType::Array(item) => AbiType::List(Box::new(convert(item, components)), None),
        DynSolType::FixedArray(item, length) => {
            AbiType::List(Box::new(convert(item, components)), Some(*length))
        }
        DynSolType::Tuple(members) => {
            let mut params = Vec::new();
            for (position, member) in members.iter().enumerate() {
                let (name, inner) =
                    components.get(position).map_or(("", &[][..]), |named| (&named.name, &named.components));
                params.push(Param {
                    name: unique_name(name, &params, components.iter().map(|named| &named.name)),
                    ty: convert(member, inner),
                    indexed: false,
                });
            }
            AbiType::Tuple(params)
        }
    }
}

/// Item by item, so that an error has the position of its item.
impl<'de> DeserializeSeed<'de> for Abi {
    type Value = Self;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Abi {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a list of ABI items or signatures, or an artifact with an `abi`")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Json>()? {
            match item {
                Json::String(signature) => self.add_signature(&signature),
                Json::Object(mut item) if item.get("type").is_some_and(|kind| kind == "event") => {
                    item.entry("anonymous").or_insert(false.into());
                    self.add(&item.into())
                }
                Json::Object(_) => Ok(()),
                other => Err(format!("`{other}` is not an ABI item")),
            }
            .map_err(de::Error::custom)?;
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut artifact: A) -> Result<Self, A::Error> {
        let mut has_abi = false;
        while let Some(key) = artifact.next_key::<String>()? {
            if key == "abi" {
                (self, has_abi) = (artifact.next_value_seed(self)?, true);
            } else {
                artifact.next_value::<de::IgnoredAny>()?;
            }
        }
        if has_abi { Ok(self) } else { Err(de::Error::missing_field("abi")) }
    }
}

/// A JSON error's message without its position.
pub fn cause_of(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).to_owned()
}
