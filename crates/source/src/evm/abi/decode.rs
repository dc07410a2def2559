//! Decodes logs as contracts really emit them: with dirty padding, odd offsets and unpadded tails.

use alloy_primitives::{Address, B256, I256, U256, hex};
use serde_json::Value as Json;

use super::{AbiType, EventType, Param};

/// A decoded argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arg {
    /// A `bool`.
    Bool(bool),
    /// An `address`.
    Address(Address),
    /// An unsigned integer.
    Uint(U256),
    /// A signed integer.
    Int(I256),
    /// Bytes of any length, or a `string`, which need not be UTF-8.
    Bytes(Box<[u8]>),
    /// The items of an array or the members of a tuple.
    List(Box<[Arg]>),
}

impl AbiType {
    /// Whether it is an integer that a JavaScript number holds with room to spare.
    pub fn is_narrow(&self) -> bool {
        matches!(self, Self::Uint(bits) | Self::Int(bits) if *bits <= 48)
    }

    /// Its size in bytes, if it is encoded in place and not behind an offset.
    fn fixed_size(&self) -> Option<usize> {
        match self {
            Self::Bytes | Self::String | Self::List(_, None) => None,
            Self::List(item, Some(length)) => Some(item.fixed_size()?.saturating_mul(*length)),
            Self::Tuple(members) => members
                .iter()
                .try_fold(0usize, |size, member| Some(size.saturating_add(member.ty.fixed_size()?))),
            _ => Some(32),
        }
    }
}

impl Arg {
    /// For people to read. Wide integers are strings, so that no JSON reader rounds them.
    pub fn to_json(&self, ty: &AbiType) -> Json {
        match (self, ty) {
            (Self::Bool(flag), _) => (*flag).into(),
            (Self::Address(address), _) => format!("{address:#x}").into(),
            (Self::Uint(number), _) if ty.is_narrow() => number.to::<u64>().into(),
            (Self::Int(number), _) if ty.is_narrow() => number.as_i64().into(),
            (Self::Uint(number), _) => number.to_string().into(),
            (Self::Int(number), _) => number.to_string().into(),
            (Self::Bytes(text), AbiType::String) => String::from_utf8_lossy(text).into(),
            (Self::Bytes(bytes), _) => hex::encode_prefixed(bytes).into(),
            (Self::List(items), AbiType::List(item, _)) => {
                items.iter().map(|arg| arg.to_json(item)).collect()
            }
            (Self::List(members), AbiType::Tuple(params)) => Self::named_json(params, members),
            (Self::List(_), _) => Json::Null,
        }
    }

    /// The arguments as an object, by the names of their parameters.
    pub fn named_json(params: &[Param], args: &[Self]) -> Json {
        params.iter().zip(args).map(|(param, arg)| (param.name.clone(), arg.to_json(&param.ty))).collect()
    }
}

impl EventType {
    /// The arguments, if the log fits: it has as many topics as the event, and all of the data.
    pub fn decode(&self, topics: &[B256], data: &[u8]) -> Option<Vec<Arg>> {
        if topics.first().is_some_and(|first| self.rivals.contains(first)) {
            return None;
        }
        let mut topics = topics.iter();
        if self.topic.is_some() && topics.next() != self.topic.as_ref() {
            return None;
        }
        let mut decoder = Decoder::of(data);
        let (mut args, mut at) = (Vec::with_capacity(self.params.len()), 0);
        for param in &self.params {
            args.push(match param.indexed {
                true => word(
                    &param.ty,
                    topics.next().filter(|topic| self.topic.is_some() || is_clean(&param.ty, topic))?,
                ),
                false => decoder.member(&param.ty, data, &mut at)?,
            });
        }
        // An anonymous event has only its shape to be known by.
        let is_fixed = || self.params.iter().all(|param| param.ty.fixed_size().is_some());
        let has_spare_data = self.topic.is_none() && at != data.len() && is_fixed();
        (topics.next().is_none() && !has_spare_data).then_some(args)
    }
}

/// The values of a function's parameters or results, if the data holds them.
pub fn decode(params: &[Param], data: &[u8]) -> Option<Vec<Arg>> {
    let (mut decoder, mut at) = (Decoder::of(data), 0);
    params.iter().map(|param| decoder.member(&param.ty, data, &mut at)).collect()
}

struct Decoder {
    allowance: usize,
}

impl Decoder {
    /// Offsets can point at the same bytes many times over, so the output is bounded by the input.
    fn of(data: &[u8]) -> Self {
        Self { allowance: 1024 + 8 * data.len() }
    }

    /// Reads the member of a sequence whose head is at `at`, and moves past that head.
    fn member(&mut self, ty: &AbiType, sequence: &[u8], at: &mut usize) -> Option<Arg> {
        let (head, size) = (sequence.get(*at..)?, ty.fixed_size());
        *at = at.checked_add(size.unwrap_or(32))?;
        self.value(ty, if size.is_some() { head } else { sequence.get(length(head)?..)? })
    }

    fn value(&mut self, ty: &AbiType, data: &[u8]) -> Option<Arg> {
        self.allowance = self.allowance.checked_sub(8)?;
        match ty {
            AbiType::Bytes | AbiType::String => {
                let length = length(data)?;
                self.allowance = self.allowance.checked_sub(length)?;
                Some(Arg::Bytes(data[32..].get(..length)?.into()))
            }
            AbiType::List(item, Some(count)) => self.sequence(std::iter::repeat_n(&**item, *count), data),
            AbiType::List(item, None) => {
                self.sequence(std::iter::repeat_n(&**item, length(data)?), &data[32..])
            }
            AbiType::Tuple(members) => self.sequence(members.iter().map(|member| &member.ty), data),
            _ => Some(word(ty, &B256::from(data.first_chunk::<32>()?))),
        }
    }

    fn sequence<'a>(&mut self, types: impl Iterator<Item = &'a AbiType>, data: &[u8]) -> Option<Arg> {
        let mut at = 0;
        types.map(|ty| self.member(ty, data, &mut at)).collect::<Option<_>>().map(Arg::List)
    }
}

/// Whether a word has the padding of its type. Another event's signature has not.
fn is_clean(ty: &AbiType, topic: &B256) -> bool {
    match (word(ty, topic), ty) {
        (Arg::Bool(flag), _) => *topic == B256::with_last_byte(flag.into()),
        (Arg::Address(address), _) => *topic == address.into_word(),
        (Arg::Uint(number), _) => *topic == B256::from(number),
        (Arg::Int(number), _) => *topic == B256::from(number.into_raw()),
        (_, AbiType::FixedBytes(length)) => topic[*length..].iter().all(|byte| *byte == 0),
        _ => true,
    }
}

/// An offset or a length.
fn length(data: &[u8]) -> Option<usize> {
    U256::from_be_bytes(*data.first_chunk::<32>()?).try_into().ok()
}

/// A value of one word, masked to its type's width.
fn word(ty: &AbiType, word: &B256) -> Arg {
    let number = || U256::from_be_bytes(word.0);
    match *ty {
        AbiType::Bool => Arg::Bool(!word.is_zero()),
        AbiType::Address => Arg::Address(Address::from_word(*word)),
        AbiType::Uint(bits) => Arg::Uint(number() << (256 - bits) >> (256 - bits)),
        AbiType::Int(bits) => Arg::Int(I256::from_raw(number() << (256 - bits)).asr(256 - bits)),
        AbiType::FixedBytes(length) => Arg::Bytes(word[..length].into()),
        _ => Arg::Bytes(word.0.into()),
    }
}
