//! What the sender of a transaction signs, by EIP-712.

use alloy_primitives::{Address, B256, Signature};
use alloy_sol_types::{SolStruct, eip712_domain, sol};
use serde_json::{Value as Json, json};

const VERSION: &str = "1";

sol! {
    struct Submission {
        bytes32 hash;
        string kind;
        string data;
    }
}

/// All that a wallet needs but the message, as `eth_signTypedData_v4` takes it.
pub(crate) fn typed_data(project: &str, chain_id: u64) -> Json {
    let fields = |all: [(&str, &str); 3]| all.map(|(name, ty)| json!({ "name": name, "type": ty }));
    json!({
        "domain": { "name": project, "version": VERSION, "chainId": chain_id },
        "primaryType": "Submission",
        "types": {
            "EIP712Domain": fields([("name", "string"), ("version", "string"), ("chainId", "uint256")]),
            "Submission": fields([("hash", "bytes32"), ("kind", "string"), ("data", "string")]),
        },
    })
}

/// Who signed this. A signature of anything else gives some other address.
pub(crate) fn signer(
    project: &str,
    chain_id: u64,
    (hash, kind, data): (B256, &str, &str),
    signature: &str,
) -> Option<Address> {
    let domain = eip712_domain! { name: project.to_owned(), version: VERSION, chain_id: chain_id, };
    let digest = Submission { hash, kind: kind.into(), data: data.into() }.eip712_signing_hash(&domain);
    signature.parse::<Signature>().ok()?.recover_address_from_prehash(&digest).ok()
}
