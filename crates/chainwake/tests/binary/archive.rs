//! The archive, and the rebuild from it.

use std::fs;
use std::path::PathBuf;

use chainwake_testkit::{ChainSpec, NodeSpec, SimChain, SimNode, TestStore, on_every_store};

use crate::support::{ERC20_QUERY, Project, erc20_truth, post, wait_for};

on_every_store!(
    changed_handlers_are_rebuilt_without_asking_for_logs,
    the_api_stays_whole_through_a_reorg_past_finality
);

/// A project whose blocks are all final, indexed once.
fn recorded(blocks: u64) -> (Project, SimChain, SimNode) {
    let (project, chain, node) = Project::on_chain_of(blocks);
    chain.mine_empty(12);
    project.replace(
        "chainwake.yaml",
        "    rpc:",
        &format!("    archive: recording\n    end: {blocks}\n    rpc:"),
    );
    (project, chain, node)
}

fn segments(project: &Project) -> Vec<PathBuf> {
    let children = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|child| child.unwrap().path());
    children(project.path("recording"))
        .flat_map(children)
        .filter(|path| path.extension().unwrap() == "segment")
        .collect()
}

fn changed_handlers_are_rebuilt_without_asking_for_logs(store: &TestStore) {
    let (project, chain, node) = recorded(300);
    let project = project.on(store);
    project.replace("handlers.ts", "to, value);", "to, 2n * value);").succeed(&["sync"]);
    let log_requests = node.calls()["eth_getLogs"];
    let log = project.replace("handlers.ts", "import", "// A comment.\nimport").succeed(&["sync"]).stderr;
    assert!(!log.contains("rebuilding"), "{log}");
    let log = project.replace("handlers.ts", "2n * value", "value").succeed(&["sync"]).stderr;
    assert!(log.contains("rebuilding"), "{log}");
    project.assert_matches(&chain);
    assert_eq!((node.calls()["eth_getLogs"], store.index_count("transfer")), (log_requests, 2));
}

fn the_api_stays_whole_through_a_reorg_past_finality(store: &TestStore) {
    let (project, chain, _node) = Project::on_chain_of(300);
    let project = project.on(store);
    let running = project.start(&["run", "--port", "0"]);
    project.wait_for_head(&chain);
    let (url, before) = (running.graphql_url(), erc20_truth(&chain));
    chain.reorg(100, 101);
    let after = erc20_truth(&chain);
    wait_for("the rebuild", || {
        let served = post(&url, ERC20_QUERY).1["data"].take();
        assert!(served == before || served == after, "the API served a mixture");
        (served == after).then_some(())
    });
    assert!(running.log().contains("deeper than finality"));
}

#[test]
fn a_chain_replays_offline() {
    let (project, chain, node) = recorded(300);
    project.succeed(&["sync"]);
    drop(node);
    project.replace("chainwake.yaml", "    rpc:", "    # rpc:");
    for (old, new) in [("end: 300", "end: 300"), ("    end: 300\n", "")] {
        project.succeed(&["reset", "--yes"]);
        project.replace("chainwake.yaml", old, new).succeed(&["sync"]);
        project.assert_matches(&chain);
    }
    let message = project.replace("chainwake.yaml", &chain.token(0), "any").fail(&["sync"]);
    assert!(message.contains("the archive lacks the wanted logs of block 0"), "{message}");
    project.assert_matches(&chain);
}

#[test]
fn a_damaged_segment_is_noticed_and_fetched_again() {
    let (project, chain, _node) = recorded(300);
    project.succeed(&["sync"]);
    let damages: [fn(&mut Vec<u8>); 3] =
        [|bytes| bytes[500] ^= 1, |bytes| bytes.truncate(bytes.len() - 3), Vec::clear];
    for damage in damages {
        let path = segments(&project).into_iter().max_by_key(|path| path.metadata().unwrap().len()).unwrap();
        let mut bytes = fs::read(&path).unwrap();
        damage(&mut bytes);
        fs::write(&path, bytes).unwrap();
        project.succeed(&["reset", "--yes"]);
        assert!(
            project.replace("chainwake.yaml", "    rpc:", "    #rpc:").fail(&["sync"]).contains("is damaged")
        );
        assert!(
            project
                .replace("chainwake.yaml", "#rpc:", "rpc:")
                .succeed(&["sync"])
                .stderr
                .contains("is damaged")
        );
        project.assert_matches(&chain);
    }
}

#[test]
fn the_archive_of_a_restarted_dev_chain_is_not_believed() {
    for blocks in [100, 400] {
        let (project, _, node) = Project::on_chain_of(300);
        project.replace("chainwake.yaml", "address: 0x", "address: any #").succeed(&["sync"]);
        let restarted = SimChain::new(ChainSpec { seed: 1, ..ChainSpec::default() });
        restarted.mine(blocks);
        let new_node = SimNode::start(restarted.clone(), NodeSpec::default());
        project.replace(".env", &node.url(), &new_node.url()).succeed(&["reset", "--yes"]);
        project.succeed(&["sync"]);
        project.assert_matches(&restarted);
    }
}

#[test]
fn an_archive_from_a_newer_release_is_refused_untouched() {
    let (project, _chain, _node) = recorded(100);
    project
        .write("recording/shelf/shelf.json", "{ \"format\": 2 }")
        .write("recording/shelf/0-9.segment", "new");
    assert!(project.fail(&["sync"]).contains("format 2, from a newer chainwake"));
    assert_eq!(segments(&project).len(), 1);
}
