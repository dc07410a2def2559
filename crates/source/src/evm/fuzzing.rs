use super::Contracts;
use super::logs::group;
use super::width::Width;
use super::wire::HeaderOrLogs;
use crate::rpc::results_in;

/// Reads the reply to a search. Its logs must come out in order, and a refusal must leave a range to ask for.
pub fn read_evm_reply(body: &[u8], contracts: &Contracts) {
    let heights = 1..=1000;
    for result in results_in(body) {
        match result {
            Ok(Some(HeaderOrLogs::Logs(logs))) => {
                let mut blocks = group(logs, contracts, &heights).unwrap_or_default();
                assert!(blocks.is_sorted_by(|earlier, later| earlier.number < later.number));
                for block in &mut blocks {
                    assert!(heights.contains(&block.number));
                    assert!(block.logs.is_sorted_by(
                        |a, b| (a.transaction_index, a.log_index) < (b.transaction_index, b.log_index)
                    ));
                    contracts.decode(block);
                }
            }
            Ok(_) => {}
            Err(failure) => {
                let mut width = Width::default();
                width.refused(&heights, &failure.message);
                assert!((1..1000).contains(width.cut(&heights).end()));
            }
        }
    }
}
