//! Reads a human-readable signature as ethers and viem write it, with named struct members.

use serde_json::{Value as Json, json};

use super::MAX_TYPE_DEPTH;

/// The event as an item of a JSON ABI.
pub(super) fn parse_event(signature: &str) -> Option<Json> {
    let (head, rest) = signature.split_once('(')?;
    let (["event", name] | [name]) = head.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let (inputs, rest) = parameters(rest, 0)?;
    let anonymous = match rest.trim_end_matches(';').trim() {
        "" => false,
        "anonymous" => true,
        _ => return None,
    };
    Some(json!({ "type": "event", "name": name, "inputs": inputs, "anonymous": anonymous }))
}

/// The function as an item of a JSON ABI.
pub(super) fn parse_function(signature: &str) -> Option<Json> {
    let (head, rest) = signature.split_once('(')?;
    let ["function", name] = head.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let (inputs, rest) = parameters(rest, 0)?;
    let outputs = match rest.split_once('(') {
        Some((modifiers, results)) if modifiers.trim_end().ends_with("returns") => parameters(results, 0)?.0,
        Some(_) => return None,
        None => Vec::new(),
    };
    Some(json!({ "type": "function", "name": name, "inputs": inputs, "outputs": outputs }))
}

/// Reads up to the parenthesis that closes the list, and gives what follows it.
fn parameters(mut text: &str, depth: usize) -> Option<(Vec<Json>, &str)> {
    let mut list = Vec::new();
    if let Some(rest) = text.trim_start().strip_prefix(')') {
        return Some((list, rest));
    }
    loop {
        let members = text
            .trim_start()
            .trim_start_matches("tuple")
            .strip_prefix('(')
            .filter(|_| depth < MAX_TYPE_DEPTH);
        let (components, prefix) = if let Some(members) = members {
            let (components, rest) = parameters(members, depth + 1)?;
            text = rest;
            (components, "tuple")
        } else {
            (Vec::new(), "")
        };
        let (own, rest) = text.split_at(text.find([',', ')'])?);
        let own = format!("{prefix}{own}");
        let words = own.split_whitespace().filter(|word| !["memory", "calldata", "payable"].contains(word));
        let mut parameter = match words.collect::<Vec<_>>()[..] {
            [ty, "indexed"] if depth == 0 => json!({ "type": ty, "name": "", "indexed": true }),
            [ty, "indexed", name] if depth == 0 => json!({ "type": ty, "name": name, "indexed": true }),
            [ty] => json!({ "type": ty, "name": "" }),
            [ty, name] => json!({ "type": ty, "name": name }),
            _ => return None,
        };
        parameter["components"] = components.into();
        list.push(parameter);
        text = &rest[1..];
        if rest.starts_with(')') {
            return Some((list, text));
        }
    }
}
