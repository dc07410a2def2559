//! What a node checks before it takes a transaction of `custom_json` operations.

use std::collections::{HashMap, HashSet};

use k256::ecdsa::{RecoveryId, Signature, VerifyingKey};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::chain::{Network, State};

#[derive(Default)]
pub(super) struct Accounts {
    /// By name: the posting key, and who else may post.
    authorities: HashMap<String, (String, Vec<String>)>,
    blocked: HashSet<[String; 2]>,
    digests: HashSet<Vec<u8>>,
    pub(super) taken: Vec<Json>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Transaction {
    ref_block_num: u16,
    ref_block_prefix: u32,
    expiration: String,
    operations: Vec<(String, Custom)>,
    extensions: [(); 0],
    signatures: [String; 1],
}

#[derive(Deserialize)]
struct Custom {
    required_auths: [(); 0],
    required_posting_auths: [String; 1],
    id: String,
    json: String,
}

fn require(holds: bool, complaint: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(complaint.into()) }
}

fn pair(one: &Json, other: &Json) -> [String; 2] {
    let mut names = [one, other].map(Json::to_string);
    names.sort();
    names
}

impl Accounts {
    pub(super) fn set(&mut self, name: &str, key: &str, grantees: &[&str]) {
        self.authorities
            .insert(name.into(), (key.into(), grantees.iter().map(|name| (*name).into()).collect()));
    }

    pub(super) fn note(&mut self, operation: &Json) {
        let setting = &operation[1]["settings"][0][1];
        self.blocked
            .extend((setting["block"] == true).then(|| pair(&operation[1]["account"], &setting["account"])));
    }

    pub(super) fn describe(&self, name: &Json) -> Option<Json> {
        let (key, grantees) = self.authorities.get(name.as_str()?)?;
        let grants: Vec<_> = grantees.iter().map(|name| json!([name, 1])).collect();
        Some(
            json!({ "name": name, "posting": { "weight_threshold": 1, "account_auths": grants, "key_auths": [[key, 1]] } }),
        )
    }

    fn may_sign(&self, name: &str, signer: &[u8], depth: u8) -> bool {
        self.authorities.get(name).is_some_and(|(key, grantees)| {
            let is_own = bs58::decode(key.get(3..).unwrap_or_default())
                .into_vec()
                .is_ok_and(|key| key.starts_with(signer));
            is_own || depth > 0 && grantees.iter().any(|grantee| self.may_sign(grantee, signer, depth - 1))
        })
    }
}

impl Transaction {
    fn bytes(&self, expiration: u32) -> Vec<u8> {
        let mut bytes = [
            &self.ref_block_num.to_le_bytes()[..],
            &self.ref_block_prefix.to_le_bytes(),
            &expiration.to_le_bytes(),
        ]
        .concat();
        bytes.push(self.operations.len() as u8);
        for (_, Custom { required_auths, required_posting_auths: [account], id, json }) in &self.operations {
            bytes.extend([18, required_auths.len() as u8, 1]);
            for text in [account, id, json] {
                let groups = text.len().max(1).ilog2() / 7;
                bytes.extend(
                    (0..=groups).map(|at| (text.len() >> (7 * at)) as u8 & 0x7f | u8::from(at < groups) << 7),
                );
                bytes.extend(text.bytes());
            }
        }
        bytes.push(self.extensions.len() as u8);
        bytes
    }

    fn signer(&self, digest: &[u8]) -> Option<Box<[u8]>> {
        let signature: [u8; 65] = const_hex::decode_to_array(&self.signatures[0]).ok()?;
        let is_canonical = [1, 33]
            .iter()
            .all(|&at| signature[at] < 0x80 && (signature[at] > 0 || signature[at + 1] >= 0x80));
        let recovery = RecoveryId::from_byte(signature[0].checked_sub(31)?).filter(|_| is_canonical)?;
        let key = VerifyingKey::recover_from_prehash(
            digest,
            &Signature::from_slice(&signature[1..]).ok()?,
            recovery,
        )
        .ok()?;
        Some(key.to_encoded_point(true).to_bytes())
    }
}

impl State {
    pub(super) fn broadcast(&mut self, json: &Json) -> Result<(), String> {
        let transaction = Transaction::deserialize(json).map_err(|error| error.to_string())?;
        let expiration = format!("{}Z", transaction.expiration)
            .parse::<jiff::Timestamp>()
            .map_err(|error| error.to_string())?;
        let (expiration, head) = (expiration.as_second() as u32, self.head());
        let chain_id = match self.network {
            Network::Golos => "782a3039b478c839e4cb0c941ff4eaeb7df40bdd68bd441afd444b9da763de12",
            Network::Hive => "beeab0de",
            Network::Steem => "",
        };
        let bytes = transaction.bytes(expiration);
        let digest = Sha256::digest(
            [const_hex::decode(format!("{chain_id:0<64}")).expect("hex"), bytes.clone()].concat(),
        )
        .to_vec();
        require(!self.accounts.digests.contains(&digest), "Duplicate transaction check failed")?;
        let now = self.header(head).map_or(0, |header| header.time);
        require(
            (now + 1..=now + 3600).contains(&expiration),
            "the transaction has expired, or expires too late",
        )?;
        let referenced =
            self.header(head - u64::from((head as u16).wrapping_sub(transaction.ref_block_num)).min(head));
        require(
            referenced.is_some_and(|header| header.id[4..8] == transaction.ref_block_prefix.to_le_bytes()),
            "transaction tapos exception",
        )?;
        require(bytes.len() <= 65_536 - 256, "the transaction is too large")?;
        let signer = transaction.signer(&digest).ok_or("the signature is not canonical")?;
        for (_, custom @ Custom { required_posting_auths: [account], .. }) in &transaction.operations {
            require(self.accounts.may_sign(account, &signer, 2), "Missing Posting Authority")?;
            self.check(custom, json)?;
        }
        self.accounts.digests.insert(digest);
        self.accounts.taken.push(json.clone());
        self.pending.push(json.clone());
        Ok(())
    }

    fn check(
        &self,
        Custom { required_posting_auths: [account], json, .. }: &Custom,
        transaction: &Json,
    ) -> Result<(), String> {
        if self.network == Network::Golos {
            let follows: Vec<(Json, Json)> = serde_json::from_str(json).map_err(|error| error.to_string())?;
            let is_blocked = |(_, it): &(Json, Json)| {
                it["what"][0] == "blog"
                    && self.accounts.blocked.contains(&pair(&it["follower"], &it["following"]))
            };
            return require(!follows.iter().any(is_blocked), "You are blocked by user");
        }
        let operations =
            self.pending.iter().chain([transaction]).filter_map(|it| it["operations"].as_array()).flatten();
        let own =
            operations.filter(|operation| operation[1]["required_posting_auths"][0] == **account).count();
        require(json.len() <= 8192, "the JSON is too long")?;
        require(own <= 5, "the account already submitted 5 custom json operations this block")
    }
}
