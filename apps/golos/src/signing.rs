//! Keys and transactions of Golos, Hive and Steem.

use anyhow::{Context, Result, bail, ensure};
use chainwake::DateTime;
use k256::ecdsa::SigningKey;
use k256::ecdsa::hazmat::SignPrimitive;
use ripemd::Ripemd160;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

/// A private key. It has no `Debug`, so that it cannot end up in a log.
pub struct PrivateKey(SigningKey);

/// A transaction in the legacy encoding.
#[derive(Clone, Serialize, Deserialize)]
pub struct Transaction {
    ref_block_num: u16,
    ref_block_prefix: u32,
    expiration: String,
    operations: Vec<(String, Json)>,
    extensions: [(); 0],
    #[serde(default)]
    signatures: Vec<String>,
}

impl PrivateKey {
    /// Reads the wallet import format. The error quotes none of it.
    pub fn from_wif(text: &str) -> Result<Self> {
        let bytes = bs58::decode(text.trim()).into_vec().unwrap_or_default();
        let is_whole = bytes.len() == 37
            && bytes[0] == 0x80
            && bytes[33..] == Sha256::digest(Sha256::digest(&bytes[..33]))[..4];
        let key = is_whole.then(|| SigningKey::from_slice(&bytes[1..33]).ok()).flatten();
        key.map(Self).context("it is not a private key, which starts with 5 and has 51 characters")
    }

    /// The public key, without the `GLS` or `STM` that goes before it.
    pub fn public(&self) -> String {
        let point = self.0.verifying_key().to_encoded_point(true);
        bs58::encode([point.as_bytes(), &Ripemd160::digest(point)[..4]].concat()).into_string()
    }

    /// Golos takes only signatures whose halves have neither a high bit nor a needless zero, so it tries until one fits.
    fn sign(&self, digest: [u8; 32]) -> [u8; 65] {
        let attempt = |count: u32| {
            let signed = self
                .0
                .as_nonzero_scalar()
                .try_sign_prehashed_rfc6979::<k256::sha2::Sha256>(&digest.into(), &count.to_le_bytes());
            let (signature, recovery) = signed.ok()?;
            let bytes = signature.to_bytes();
            let is_canonical =
                bytes.chunks(32).all(|half| half[0] < 0x80 && (half[0] != 0 || half[1] >= 0x80));
            [&[31 + recovery?.to_byte()], &bytes[..]].concat().try_into().ok().filter(|_| is_canonical)
        };
        (0..).find_map(attempt).expect("every second attempt fits")
    }
}

impl Transaction {
    /// It refers to a recent block, and expires at this many seconds since 1970.
    pub fn new(block_id: [u8; 20], expiration: u64, operations: Vec<(String, Json)>) -> Result<Self> {
        Ok(Self {
            ref_block_num: u16::from_be_bytes([block_id[2], block_id[3]]),
            ref_block_prefix: u32::from_le_bytes(block_id.as_chunks().0[1]),
            expiration: format!("{:.0}", DateTime::from_seconds(expiration)?).trim_end_matches('Z').into(),
            operations,
            extensions: [],
            signatures: Vec::new(),
        })
    }

    /// What is hashed and signed. Operations may be `vote`, `custom_json`, and `account_update` of the posting authority.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let expiration = DateTime::parse(&format!("{}Z", self.expiration))?.micros() / 1_000_000;
        let mut out = Writer(
            [
                &self.ref_block_num.to_le_bytes()[..],
                &self.ref_block_prefix.to_le_bytes(),
                &(expiration as u32).to_le_bytes(),
            ]
            .concat(),
        );
        out.count(self.operations.len());
        self.operations.iter().try_for_each(|(name, fields)| out.operation(name, fields))?;
        out.count(self.extensions.len());
        Ok(out.0)
    }

    /// What a node takes.
    pub fn signed(self, key: &PrivateKey, chain_id: [u8; 32]) -> Result<Json> {
        let digest = Sha256::new_with_prefix(chain_id).chain_update(self.to_bytes()?).finalize();
        Ok(json!(Self { signatures: vec![const_hex::encode(key.sign(digest.into()))], ..self }))
    }
}

struct Writer(Vec<u8>);

impl Writer {
    fn operation(&mut self, name: &str, fields: &Json) -> Result<()> {
        match name {
            "vote" => {
                self.count(0);
                ["voter", "author", "permlink"].iter().try_for_each(|key| self.text(&fields[key]))?;
                self.integer(&fields["weight"], 2)
            }
            "account_update" => {
                ensure!(
                    fields["owner"].is_null() && fields["active"].is_null(),
                    "only the posting authority can be changed"
                );
                self.count(10);
                self.text(&fields["account"])?;
                self.0.extend([0, 0, 1]);
                self.integer(&fields["posting"]["weight_threshold"], 4)?;
                self.list(&fields["posting"]["account_auths"], |out, pair| {
                    out.text(&pair[0]).and(out.integer(&pair[1], 2))
                })?;
                self.list(&fields["posting"]["key_auths"], |out, pair| {
                    out.key(&pair[0]).and(out.integer(&pair[1], 2))
                })?;
                self.key(&fields["memo_key"]).and(self.text(&fields["json_metadata"]))
            }
            "custom_json" => {
                self.count(18);
                ["required_auths", "required_posting_auths"]
                    .iter()
                    .try_for_each(|key| self.list(&fields[key], Self::text))?;
                self.text(&fields["id"]).and(self.text(&fields["json"]))
            }
            other => bail!("{other} cannot be signed"),
        }
    }

    fn count(&mut self, mut number: usize) {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
    }

    fn integer(&mut self, json: &Json, bytes: usize) -> Result<()> {
        json.as_i64().map(|number| self.0.extend(&number.to_le_bytes()[..bytes])).context("expected a number")
    }

    fn text(&mut self, json: &Json) -> Result<()> {
        let text = json.as_str().context("expected a text")?;
        self.count(text.len());
        self.0.extend(text.bytes());
        Ok(())
    }

    fn key(&mut self, json: &Json) -> Result<()> {
        let bytes =
            json.as_str().and_then(|text| bs58::decode(text.get(3..)?).into_vec().ok()).unwrap_or_default();
        bytes.get(..33).map(|point| self.0.extend(point)).context("expected a public key")
    }

    fn list(&mut self, json: &Json, item: fn(&mut Self, &Json) -> Result<()>) -> Result<()> {
        let items = json.as_array().context("expected a list")?;
        self.count(items.len());
        items.iter().try_for_each(|json| item(self, json))
    }
}
