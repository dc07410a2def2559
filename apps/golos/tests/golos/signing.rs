//! Signing, against vectors that other libraries made.

use chainwake_golos::signing::{PrivateKey, Transaction};
use chainwake_testkit::shared_dir;
use const_hex::{decode, decode_to_array, encode};
use k256::ecdsa::{RecoveryId, Signature, VerifyingKey};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use crate::support::wif;

/// The key that made a signature, which must be canonical.
fn signer(signature: &Json, digest: &[u8]) -> String {
    let bytes = decode(signature.as_str().unwrap()).unwrap();
    assert!(
        [1, 33].iter().all(|&at| (0x0080..0x8000).contains(&u16::from_be_bytes([bytes[at], bytes[at + 1]]))),
        "{signature}"
    );
    let (halves, recovery) =
        (Signature::from_slice(&bytes[1..]).unwrap(), RecoveryId::from_byte(bytes[0] - 31).unwrap());
    encode(VerifyingKey::recover_from_prehash(digest, &halves, recovery).unwrap().to_encoded_point(true))
}

#[test]
#[ignore = "needs the shared data"]
fn the_vectors_match_byte_for_byte() {
    let file: Json =
        std::fs::read_to_string(shared_dir().join("graphene/signing-vectors.json")).unwrap().parse().unwrap();
    assert_eq!(file["vectors"].as_array().unwrap().len(), 9);
    for vector in file["vectors"].as_array().unwrap() {
        let text = |pointer: &str| vector.pointer(pointer).unwrap().as_str().unwrap();
        let wif =
            wif(&[text("/signer/account"), text("/signer/role"), file["seed_phrase"].as_str().unwrap()]
                .concat());
        let key = PrivateKey::from_wif(&wif).unwrap();
        assert_eq!(
            [encode(Sha256::digest(wif)), key.public()],
            [text("/wif_sha256"), &text("/public_key")[3..]]
        );

        let expiration = chainwake::DateTime::parse(&format!("{}Z", text("/tx/expiration"))).unwrap().micros()
            as u64
            / 1_000_000;
        let operations = serde_json::from_value(vector["tx"]["operations"].clone()).unwrap();
        let transaction =
            Transaction::new(decode_to_array(text("/ref_block_id")).unwrap(), expiration, operations)
                .unwrap();
        let bytes = transaction.to_bytes().unwrap();
        assert_eq!(
            [encode(&bytes), encode(&Sha256::digest(&bytes)[..20])],
            [text("/serialized_hex"), text("/tx_id")]
        );
        let mut signed = transaction.signed(&key, decode_to_array(text("/chain_id")).unwrap()).unwrap();
        let signatures = signed.as_object_mut().unwrap().remove("signatures").unwrap();
        assert_eq!(signed, vector["tx"]);
        let digest = decode(text("/digest")).unwrap();
        assert_eq!(
            [&signatures[0], &vector["signature"]].map(|signature| signer(signature, &digest)),
            [text("/public_key_hex"); 2]
        );
    }
}

#[test]
fn every_signature_is_canonical() {
    let key = PrivateKey::from_wif(&wif("any")).unwrap();
    let point = encode(&bs58::decode(key.public()).into_vec().unwrap()[..33]);
    for weight in 0..100 {
        let vote = json!({ "voter": "a", "author": "b", "permlink": "c", "weight": weight });
        let transaction = Transaction::new([1; 20], 1, vec![("vote".into(), vote)]).unwrap();
        let digest =
            Sha256::new_with_prefix([7; 32]).chain_update(transaction.to_bytes().unwrap()).finalize();
        assert_eq!(signer(&transaction.signed(&key, [7; 32]).unwrap()["signatures"][0], &digest), point);
    }
    assert!(PrivateKey::from_wif(&wif("any").replace('5', "6")).is_err());
}
