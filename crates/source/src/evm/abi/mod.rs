//! Reads ABIs, and names the events and functions in them.

mod decode;
mod encode;
mod signature;

use alloy_dyn_abi::{DynSolType, Specifier};
use alloy_json_abi::{Event, Function};
use alloy_primitives::{B256, Selector, keccak256};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;

pub use self::decode::{Arg, decode};
pub use self::encode::encode;
use self::signature::{parse_event, parse_function};

const MAX_TYPE_DEPTH: usize = 16;

/// The events and functions of a contract.
#[derive(Clone, Debug, Default)]
pub struct Abi {
    /// In the order that they were declared, each once.
    pub events: Vec<EventType>,
    /// Likewise.
    pub functions: Vec<FunctionType>,
}

/// How a function is called, and what it returns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionType {
    /// Such as `balanceOf`.
    pub name: String,
    /// Such as `balanceOf(address)`.
    pub signature: String,
    /// The start of its calls.
    pub selector: Selector,
    /// Its parameters.
    pub inputs: Vec<Param>,
    /// Its results.
    pub outputs: Vec<Param>,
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
    /// If it is anonymous: the first topics of the contract's other events, whose logs are not its own.
    rivals: Vec<B256>,
}

/// A parameter or a result, or a member of a tuple.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Param {
    /// Its name, or `arg` and its position where it has none.
    pub name: String,
    /// What it decodes to. An indexed string, byte string, array or tuple is only a 32-byte hash.
    pub ty: AbiType,
    /// Whether it is in a topic.
    pub indexed: bool,
    /// The declared type of what is only a hash.
    pub hashed: Option<AbiType>,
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
    /// Adds all of a JSON ABI, a Foundry or Hardhat artifact, or a JSON list of signatures.
    /// The error has the line and the column.
    pub fn add_json(self, text: &str) -> Result<Self, serde_json::Error> {
        let mut json = serde_json::Deserializer::from_str(text);
        self.deserialize(&mut json).and_then(|abi| json.end().map(|()| abi))
    }

    /// Adds what a signature such as `event Transfer(address indexed from, …)` or
    /// `function symbol() returns (string)` declares. Errors and constructors are skipped.
    pub fn add_signature(&mut self, signature: &str) -> Result<(), String> {
        let malformed = |example| format!("`{signature}` is not a signature like `{example}`");
        match signature.trim_start().split([' ', '(']).next() {
            Some("error" | "constructor" | "fallback" | "receive") => Ok(()),
            Some("function") => self.add_function(
                &parse_function(signature)
                    .ok_or_else(|| malformed("function name(uint256 id) returns (string)"))?,
            ),
            _ => self.add_event(
                &parse_event(signature).ok_or_else(|| malformed("event Name(uint256 indexed id)"))?,
            ),
        }
    }

    fn add_event(&mut self, item: &Json) -> Result<(), String> {
        // Through text, since the ABI's types borrow from what they read.
        let event: Event = serde_json::from_str(&item.to_string())
            .map_err(|error| format!("the event {} is malformed: {}", item["name"], cause_of(&error)))?;
        let invalid = |cause: String| format!("the event `{}`: {cause}", event.name);
        let declared = event.inputs.iter().map(|input| alloy_json_abi::Param {
            name: input.name.clone(),
            ty: input.ty.clone(),
            components: input.components.clone(),
            internal_type: None,
        });
        let (mut params, types) = resolve(&declared.collect::<Vec<_>>()).map_err(invalid)?;
        for (param, _) in params.iter_mut().zip(&event.inputs).filter(|(_, input)| input.indexed) {
            param.indexed = true;
            if matches!(param.ty, AbiType::Bytes | AbiType::String | AbiType::List(..) | AbiType::Tuple(_)) {
                param.hashed = Some(std::mem::replace(&mut param.ty, AbiType::FixedBytes(32)));
            }
        }
        if event.num_topics() > 4 {
            return Err(invalid("it has more indexed parameters than a log has topics".into()));
        }
        let signature = format!("{}({types})", event.name);
        let topic = (!event.anonymous).then(|| keccak256(&signature));
        let event = EventType { name: event.name.clone(), signature, topic, params, rivals: Vec::new() };
        let layout = |event: &EventType| event.params.iter().map(|param| param.indexed).collect::<Vec<_>>();
        if !self
            .events
            .iter()
            .any(|known| known.signature == event.signature && layout(known) == layout(&event))
        {
            self.events.push(event);
        }
        let named: Vec<_> = self.events.iter().filter_map(|event| event.topic).collect();
        self.events
            .iter_mut()
            .filter(|event| event.topic.is_none())
            .for_each(|event| event.rivals = named.clone());
        Ok(())
    }

    fn add_function(&mut self, item: &Json) -> Result<(), String> {
        let function = FunctionType::new(item)?;
        if self.functions.iter().all(|known| known.selector != function.selector) {
            self.functions.push(function);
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

    /// The functions with this name or this full signature.
    pub fn functions_named(&self, name: &str) -> impl Iterator<Item = &FunctionType> {
        let signature = Function::parse(name).map(|function| function.signature()).ok();
        (self.functions.iter())
            .filter(move |function| function.name == name || Some(&function.signature) == signature.as_ref())
    }
}

impl FunctionType {
    fn new(item: &Json) -> Result<Self, String> {
        let name = item["name"].as_str().unwrap_or_default().to_owned();
        let list = |key: &str| {
            let declared: Option<Vec<_>> =
                serde_json::from_str(&item[key].to_string()).map_err(|error| cause_of(&error))?;
            resolve(&declared.unwrap_or_default())
        };
        let invalid = |cause: String| format!("the function `{name}`: {cause}");
        let ((inputs, types), (outputs, _)) =
            (list("inputs").map_err(invalid)?, list("outputs").map_err(invalid)?);
        let signature = format!("{name}({types})");
        Ok(Self {
            selector: Selector::from_slice(&keccak256(&signature)[..4]),
            name,
            signature,
            inputs,
            outputs,
        })
    }
}

/// Reads a list such as `address to, uint256[] amounts`.
pub fn parse_params(list: &str) -> Result<Vec<Param>, String> {
    let item = parse_function(&format!("function list({list})"));
    let item = item.ok_or_else(|| format!("`{list}` is not a list of types like `address, uint256[]`"))?;
    let declared: Vec<_> =
        serde_json::from_str(&item["inputs"].to_string()).map_err(|error| cause_of(&error))?;
    resolve(&declared).map(|(params, _)| params)
}

/// The parameters, and their types as a signature has them, where `uint` is `uint256`.
fn resolve(declared: &[alloy_json_abi::Param]) -> Result<(Vec<Param>, String), String> {
    let (mut params, mut types) = (Vec::new(), Vec::new());
    for input in declared {
        let ty = input.resolve().map_err(|_| format!("`{}` is not a Solidity type", input.ty))?;
        if ty.nesting_depth() > MAX_TYPE_DEPTH {
            return Err(format!("a type is nested more than {MAX_TYPE_DEPTH} deep"));
        }
        types.push(ty.sol_type_name().replace(",)", ")"));
        let name = unique_name(&input.name, &params, declared.iter().map(|input| &input.name));
        params.push(Param { name, ty: convert(&ty, &input.components), indexed: false, hashed: None });
    }
    Ok((params, types.join(",")))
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
                    hashed: None,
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
                    self.add_event(&item.into())
                }
                Json::Object(item) if item.get("type").is_some_and(|kind| kind == "function") => {
                    // A library's functions name types that no call can carry. They are left out.
                    self.add_function(&item.into()).or(Ok(()))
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
        if has_abi { Ok(self) } else { Err(de::Error::custom("there is no `abi` in it")) }
    }
}

/// A JSON error's message without its position.
pub fn cause_of(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).to_owned()
}
