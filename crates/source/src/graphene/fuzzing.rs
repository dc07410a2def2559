use super::Operations;
use super::wire::WireBlock;
use crate::rpc::results_in;

/// Reads a reply with blocks. No operation may keep an escape that handlers could not read.
pub fn read_graphene_reply(body: &[u8]) {
    let body = String::from_utf8_lossy(body);
    let blocks = results_in::<WireBlock>(body.as_bytes()).flatten().flatten();
    for operation in
        blocks.filter_map(|block| block.into_block(&Operations::all())).flat_map(|block| block.operations)
    {
        let complaint =
            serde_json::from_str::<serde_json::Value>(&operation.json).err().map(|error| error.to_string());
        assert!(
            complaint.is_none_or(|text| text.contains("out of range") || text.contains("recursion limit"))
        );
    }
}
