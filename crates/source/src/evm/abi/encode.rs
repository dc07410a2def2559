//! Encodes values that come as JSON, where a big integer is a string.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{B256, I256, U256, hex, keccak256};
use serde_json::Value as Json;

use super::{AbiType, EventType, FunctionType, Param};

/// Encodes a list of values, or an object of them by name. The error names the parameter.
pub fn encode(params: &[Param], values: &Json) -> Result<Vec<u8>, String> {
    Ok(DynSolValue::Tuple(members(params, values)?).abi_encode_params())
}

impl FunctionType {
    /// The data of a call with these arguments.
    pub fn encode_call(&self, args: &Json) -> Result<Vec<u8>, String> {
        Ok([&self.selector[..], &encode(&self.inputs, args)?].concat())
    }
}

impl EventType {
    /// The topics and the data of a log with these arguments, which are given by name.
    pub fn encode(&self, args: &Json) -> Result<(Vec<B256>, Vec<u8>), String> {
        let mut topics: Vec<_> = self.topic.into_iter().collect();
        for param in self.params.iter().filter(|param| param.indexed) {
            topics.extend(param.topics(&args[&param.name])?.first());
        }
        let unindexed: Vec<_> = self.params.iter().filter(|param| !param.indexed).cloned().collect();
        Ok((topics, encode(&unindexed, args)?))
    }
}

impl Param {
    /// The topics that may stand for this value of an indexed parameter. A string or a byte string may
    /// be given as itself or as its hash, and one that looks like a hash may be either.
    pub fn topics(&self, json: &Json) -> Result<Vec<B256>, String> {
        let word = self.value(&self.ty, json).map(|value| value.as_word());
        let hash = match self.hashed.as_ref().filter(|ty| matches!(ty, AbiType::Bytes | AbiType::String)) {
            Some(ty) => Some(keccak256(self.value(ty, json)?.abi_encode_packed())),
            None => word.clone().map(|_| None)?,
        };
        Ok(word.ok().flatten().into_iter().chain(hash).collect())
    }

    fn value(&self, ty: &AbiType, json: &Json) -> Result<DynSolValue, String> {
        value(ty, json).map_err(|cause| format!("{}: {cause}", self.name))
    }
}

fn members(params: &[Param], values: &Json) -> Result<Vec<DynSolValue>, String> {
    match values {
        Json::Array(items) if items.len() == params.len() => {
            params.iter().zip(items).map(|(param, item)| param.value(&param.ty, item)).collect()
        }
        Json::Object(_) => params.iter().map(|param| param.value(&param.ty, &values[&param.name])).collect(),
        _ => Err(mismatch(&format!("a list of {} values", params.len()), values)),
    }
}

fn value(ty: &AbiType, json: &Json) -> Result<DynSolValue, String> {
    // Above 2^53 a JavaScript number has already lost digits.
    let small =
        json.as_i64().filter(|number| number.unsigned_abs() < 1 << 53).map(|number| number.to_string());
    let digits = json.as_str().filter(|text| !text.is_empty()).or(small.as_deref());
    let bytes = || hex::decode(json.as_str()?.strip_prefix("0x")?).ok();
    let (wanted, found) = match ty {
        AbiType::Bool => ("a boolean".into(), json.as_bool().map(DynSolValue::Bool)),
        AbiType::String => ("a string".into(), json.as_str().map(|text| DynSolValue::String(text.into()))),
        AbiType::Bytes => ("0x bytes".into(), bytes().map(DynSolValue::Bytes)),
        AbiType::Address => (
            "an address".into(),
            bytes().and_then(|bytes| bytes[..].try_into().ok()).map(DynSolValue::Address),
        ),
        AbiType::FixedBytes(length) => {
            let word =
                bytes().filter(|bytes| bytes.len() == *length).map(|bytes| B256::right_padding_from(&bytes));
            (format!("{length} bytes in hex"), word.map(|word| DynSolValue::FixedBytes(word, *length)))
        }
        AbiType::Uint(bits) => {
            let number = digits.and_then(|text| text.parse::<U256>().ok()).filter(|it| it.bit_len() <= *bits);
            (format!("a uint{bits}"), number.map(|number| DynSolValue::Uint(number, *bits)))
        }
        AbiType::Int(bits) => {
            let number =
                digits.and_then(|text| text.parse::<I256>().ok()).filter(|it| it.bits() as usize <= *bits);
            (format!("an int{bits}"), number.map(|number| DynSolValue::Int(number, *bits)))
        }
        AbiType::List(item, length) => {
            let items = json.as_array().filter(|items| length.is_none_or(|length| length == items.len()));
            let items =
                items.map(|items| items.iter().map(|json| value(item, json)).collect()).transpose()?;
            match length {
                Some(length) => (format!("a list of {length} values"), items.map(DynSolValue::FixedArray)),
                None => ("a list".into(), items.map(DynSolValue::Array)),
            }
        }
        AbiType::Tuple(params) => return members(params, json).map(DynSolValue::Tuple),
    };
    let hint =
        if json.as_f64().is_some_and(|number| number.abs() >= 2f64.powi(53)) { "; use a bigint" } else { "" };
    found.ok_or_else(|| mismatch(&wanted, json) + hint)
}

fn mismatch(wanted: &str, found: &Json) -> String {
    format!(
        "expected {wanted}, got {:.80}",
        if found.is_null() { "nothing".into() } else { found.to_string() }
    )
}
