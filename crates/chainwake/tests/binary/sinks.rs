//! `ctx.emit`, to a webhook and to Redis.

use chainwake_testkit::{Redis, SimChain, SimNode, TestStore, Webhook, free_port, on_every_store};
use hmac::{Hmac, KeyInit, Mac};
use nix::sys::signal::Signal;
use serde_json::Value as Json;

use crate::support::{Project, wait_for};

fn emitting(sink: &str) -> (Project, SimChain, SimNode) {
    let (project, chain, node) = Project::on_chain_of(40);
    project
        .append("handlers.ts", r#"on("Token.Transfer", (event, ctx) => ctx.emit("transfers", event.id));"#);
    project.append("chainwake.yaml", &format!("sinks:\n  transfers: {sink}\n"));
    (project, chain, node)
}

fn final_ids(project: &Project, chain: &SimChain) -> Vec<String> {
    let height = project.status()["finalizedHeight"].as_u64().unwrap();
    assert!(height < chain.head());
    chain.transfers().filter(|it| it.block_number <= height).map(|it| it.event_id()).collect()
}

fn field(message: &str, name: &str) -> String {
    serde_json::from_str::<Json>(message).unwrap()[name].as_str().unwrap().to_owned()
}

on_every_store!(a_webhook_gets_what_is_final_in_order_and_a_rebuild_sends_nothing_again);

fn a_webhook_gets_what_is_final_in_order_and_a_rebuild_sends_nothing_again(store: &TestStore) {
    let webhook = Webhook::start();
    let (project, chain, _node) =
        emitting(&format!(r#"{{ webhook: "{}/hidden-path", secret: s3 }}"#, webhook.url()));
    let project = project.on(store);
    webhook.answer(500);
    let running = project.start(&["run", "--port", "0"]);
    project.wait_for_head(&chain);
    chain.reorg(5, 8);
    project.wait_for_head(&chain);
    wait_for("a second try", || webhook.deliveries().get(1).cloned());
    let status = project.succeed(&["status"]).stdout;
    let backlog = format!("sink transfers: {} messages wait", chain.transfers().count());
    assert!(status.contains(&backlog) && status.contains("HTTP 500"), "{status}");
    assert!(!(status + &running.stop(Signal::SIGKILL).stderr).contains("hidden-path"));

    webhook.answer(200);
    chain.mine(20);
    project.succeed(&["sync"]);
    let (wanted, deliveries) = (final_ids(&project, &chain), webhook.deliveries());
    let taken: Vec<_> = deliveries.iter().filter(|it| it.was_taken).collect();
    assert_eq!(taken.iter().map(|it| field(&it.body, "payload")).collect::<Vec<_>>(), wanted);
    assert_eq!(deliveries[0].body, taken[0].body);
    assert!(taken.is_sorted_by(|a, b| field(&a.body, "key") < field(&b.body, "key")));
    for delivery in taken {
        assert_eq!(delivery.headers["idempotency-key"], field(&delivery.body, "key"));
        let (time, signature) =
            delivery.headers["chainwake-signature"].to_str().unwrap()[2..].split_once(",v1=").unwrap();
        let mac = Hmac::<sha2::Sha256>::new_from_slice(b"s3")
            .unwrap()
            .chain_update(format!("{time}.{}", delivery.body));
        mac.verify_slice(&const_hex::decode(signature).unwrap()).unwrap();
    }

    project.succeed(&["reset", "--yes"]);
    project.succeed(&["sync"]);
    project.succeed(&["verify"]);
    assert_eq!(
        webhook.deliveries().len(),
        deliveries.len() + final_ids(&project, &chain).len() - wanted.len()
    );
}

#[test]
#[ignore = "needs Redis"]
fn redis_gets_its_backlog_once_it_is_up() {
    let port = free_port();
    let (project, chain, _node) = emitting(&format!(r#"{{ redis: "redis://127.0.0.1:{port}" }}"#));
    let running = project.start(&["run", "--port", "0"]);
    running.wait_for_log("the sink transfers");
    project.wait_for_head(&chain);
    let (redis, wanted) = (Redis::start(port), final_ids(&project, &chain));
    let entries =
        wait_for("the messages", || Some(redis.entries("transfers")).filter(|it| it.len() >= wanted.len()));
    assert_eq!(entries.iter().map(|fields| field(&fields[3], "payload")).collect::<Vec<_>>(), wanted);
    assert_eq!(entries[0][..3], ["key", &field(&entries[0][3], "key"), "message"]);
}
