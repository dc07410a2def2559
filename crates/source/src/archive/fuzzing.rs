use super::answers::Filed;
use super::frame;
use super::segment::Segment;
use crate::BlockId;
use crate::evm::Contracts;

/// Reads bytes as a file, and as the contents of each kind of file under a valid checksum.
pub fn read_archive(bytes: &[u8], contracts: &Contracts) {
    let packed = |file: std::io::Result<Vec<u8>>| file.expect("memory takes any bytes");
    let anchor = BlockId { number: 1, hash: Default::default() };
    for file in [bytes, &packed(frame::pack(&(0_u64, 1_u64, anchor), bytes))] {
        let blocks = Segment::decode(file, &(0..=1)).map(|(blocks, _)| blocks).unwrap_or_default();
        blocks.into_iter().for_each(|mut block| contracts.pick_and_decode(&mut block));
    }
    let _ = frame::unpack::<u32, Filed>(&packed(frame::pack(&1_u32, bytes)));
}
