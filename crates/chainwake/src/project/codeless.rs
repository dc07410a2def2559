//! A project without code: an entity for each event, and a row for each log.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use chainwake_api::Api;
use chainwake_engine::{Context, EventInterest, HandlerError, Handlers, Interests, Program, Task};
use chainwake_schema::names::{is_usable_column, snake_case};
use chainwake_schema::{DateTime, Decimal, EntityId, InvalidValue, Row, Schema, Value, canonical_json};
use chainwake_source::evm::{AbiType, Arg, EventType};

/// What every entity has before the event's own arguments, in the order of a row.
const COMMON_FIELDS: [(&str, &str); 6] = [
    ("id", "ID!"),
    ("chain", "String!"),
    ("contract", "String!"),
    ("blockNumber", "Int!"),
    ("timestamp", "DateTime!"),
    ("transactionHash", "String!"),
];
/// In snake case, a name of this length is still within what a database takes.
const SAFE_NAME_LENGTH: usize = 24;

#[derive(Clone)]
pub(super) struct Codeless(Arc<Interests>);

struct Writer(Arc<Interests>, Rc<Context>);

/// The letters and digits of a name, with a capital where anything else stood.
fn words(name: &str) -> String {
    let capitalized = |word: &str| word[..1].to_ascii_uppercase() + &word[1..];
    name.split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(capitalized)
        .collect()
}

/// A name that a type or a contract may have, or else `fallback` before it.
pub(crate) fn type_name(name: &str, fallback: &str) -> String {
    Some(words(name))
        .filter(|name| name.starts_with(char::is_alphabetic))
        .unwrap_or_else(|| format!("{fallback}{}", words(name)))
}

/// An entity is named after its event. The contract's name goes first where several have that event,
/// an overload gets a number, and a name that the API needs for itself gets `Event`.
pub(super) fn schema_text(events: &[(&str, &EventType)]) -> Result<String> {
    ensure!(!events.is_empty(), "there is no schema.graphql, and no event in an ABI to make one from");
    let name = |(position, (contract, event)): (usize, &(&str, &EventType))| {
        let is_shared = events.iter().any(|(other, same)| other != contract && same.name == event.name);
        let earlier =
            events[..position].iter().filter(|(other, same)| other == contract && same.name == event.name);
        let number = Some(earlier.count() + 1)
            .filter(|number| *number > 1)
            .map_or_else(String::new, |it| it.to_string());
        type_name(&format!("{} {}{number}", if is_shared { contract } else { "" }, event.name), "Event")
    };
    let mut names: Vec<_> = events.iter().enumerate().map(name).collect();
    let text = |names: &[String]| {
        names.iter().zip(events).map(|(name, (_, event))| entity(name, event)).collect::<String>()
    };
    let is_valid =
        |names: &[String]| Schema::parse(&text(names)).is_ok_and(|schema| Api::check(&schema).is_ok());
    for _ in 0..2 * events.len() + 1 {
        if is_valid(&names) {
            return Ok(text(&names));
        }
        let culprit = (0..names.len()).collect::<Vec<_>>().partition_point(|last| is_valid(&names[..=*last]));
        names[culprit] = match &names[culprit] {
            name if name.ends_with("Event") => format!("Event{culprit}"),
            name => format!("{name:.SAFE_NAME_LENGTH$}Event"),
        };
    }
    bail!("the events' names do not make a schema; write a schema.graphql and handlers")
}

/// A parameter whose name is taken, such as `id`, gets `arg` before it.
fn entity(name: &str, event: &EventType) -> String {
    let mut text = format!("{:?}\ntype {name} @entity {{\n", event.signature);
    let mut columns: HashSet<_> = COMMON_FIELDS.iter().map(|(name, _)| snake_case(name)).collect();
    text.extend(COMMON_FIELDS.map(|(name, ty)| format!("  {name}: {ty}\n")));
    for (position, param) in event.params.iter().enumerate() {
        let whole = words(&param.name);
        let is_shouted = !whole.contains(char::is_lowercase);
        let (head, tail) = whole.split_at(if is_shouted { whole.len() } else { 1 });
        let candidates = [head.to_ascii_lowercase() + tail, format!("arg{whole:.SAFE_NAME_LENGTH$}")];
        let mut candidates = candidates.into_iter().chain((position..).map(|number| format!("arg{number}")));
        let is_free = |name: &String| {
            name.starts_with(char::is_alphabetic)
                && is_usable_column(&snake_case(name))
                && columns.insert(snake_case(name))
        };
        let (name, index) =
            (candidates.find(is_free).unwrap_or_default(), if param.indexed { " @index" } else { "" });
        text += &format!("  {name}: {}{index}\n", field_type(&param.ty));
    }
    text + "}\n\n"
}

fn is_int(ty: &AbiType) -> bool {
    matches!(ty, AbiType::Uint(..32) | AbiType::Int(..=32))
}

fn field_type(ty: &AbiType) -> String {
    match ty {
        AbiType::Bool => "Boolean!".into(),
        AbiType::Address | AbiType::String => "String!".into(),
        AbiType::Uint(_) | AbiType::Int(_) => if is_int(ty) { "Int!" } else { "BigInt!" }.into(),
        AbiType::FixedBytes(_) | AbiType::Bytes => "Bytes!".into(),
        AbiType::List(item, _) => format!("[{}]!", field_type(item)),
        AbiType::Tuple(_) => "JSON!".into(),
    }
}

fn value(ty: &AbiType, arg: &Arg) -> Result<Value, InvalidValue> {
    Ok(match (arg, ty) {
        (Arg::Bool(flag), _) => Value::Bool(*flag),
        (Arg::Address(address), _) => hex(&address.0.0),
        (Arg::Uint(number), _) if is_int(ty) => Value::Int(number.to()),
        (Arg::Int(number), _) if is_int(ty) => Value::Int(number.as_i64()),
        (Arg::Uint(number), _) => Value::Decimal(Decimal::parse_integer(&number.to_string())?),
        (Arg::Int(number), _) => Value::Decimal(Decimal::parse_integer(&number.to_string())?),
        (Arg::Bytes(text), AbiType::String) => Value::text(&String::from_utf8_lossy(text)),
        (Arg::Bytes(bytes), _) => Value::Bytes(bytes.clone()),
        (Arg::List(items), AbiType::List(item, _)) => {
            Value::List(items.iter().map(|arg| value(item, arg)).collect::<Result<_, _>>()?)
        }
        (Arg::List(_), _) => Value::Json(Box::new(canonical_json(arg.to_json(ty)))),
    })
}

fn hex<const N: usize>(bytes: &[u8; N]) -> Value {
    Value::Text((*alloy_primitives::hex::Buffer::<N, true>::new().format(bytes)).into())
}

impl Codeless {
    /// The events are those of [`schema_text`], so each handler has the position of its entity.
    pub(super) fn new(events: &[(&str, &EventType)]) -> Self {
        let events = events.iter().map(|(contract, event)| EventInterest::new(contract, event)).collect();
        Self(Arc::new(Interests { events, ..Interests::default() }))
    }
}

impl Program for Codeless {
    fn interests(&self) -> &Interests {
        &self.0
    }

    fn start(&self, context: Rc<Context>) -> Result<Box<dyn Handlers>, HandlerError> {
        Ok(Box::new(Writer(self.0.clone(), context)))
    }
}

impl Handlers for Writer {
    fn handle(&mut self, task: Task<'_>) -> Result<(), HandlerError> {
        let Task::Event { chain, block, event, .. } = task else { return Ok(()) };
        let (log, params) = (&block.logs[event.log], &self.0.events[event.handler].event.params);
        let height = i32::try_from(block.number)
            .map_err(|_| InvalidValue::expected("a height of 31 bits", block.number));
        let common = [
            Ok(Value::text(&chain.event_id(block, log))),
            Ok(Value::text(chain.name)),
            Ok(hex(&log.address.0.0)),
            height.map(|height| Value::Int(height.into())),
            DateTime::from_seconds(block.timestamp).map(Value::DateTime),
            Ok(hex(&log.transaction_hash.0)),
        ];
        let own = params.iter().zip(&event.args).map(|(param, arg)| value(&param.ty, arg));
        let row = common
            .into_iter()
            .chain(own)
            .collect::<Result<Row, _>>()
            .map_err(|cause| HandlerError(cause.0))?;
        self.1
            .store()
            .insert(EntityId(event.handler), &[row])
            .map_err(|error| HandlerError(error.to_string()))
    }
}
