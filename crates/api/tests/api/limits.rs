//! Passing a limit is an error that names it, and others are still served.

use std::time::Duration;

use chainwake_api::Settings;
use chainwake_testkit::{TestStore, on_every_store};
use serde_json::json;

use crate::fixture::Fixture;

on_every_store!(large_operations_and_results_are_refused, a_slow_statement_is_cancelled, errors_show_no_sql);

const SCHEMA: &str =
    "type A @entity { text: String  parent: A  children: [A!]! @derivedFrom(field: \"parent\") }";

/// One row that is the parent of all, itself included.
fn family(size: usize) -> serde_json::Value {
    json!({ "A": (0..size).map(|id| json!({ "id": id.to_string(), "parent": "0", "text": "x".repeat(50) })).collect::<Vec<_>>() })
}

fn large_operations_and_results_are_refused(target: &TestStore) {
    let mut settings = Settings::default();
    (settings.limits.rows, settings.limits.response_bytes) = (500, 1 << 20);
    let fixture = Fixture::with(&target.url(), SCHEMA, family(100), settings);
    let nested = |open: &str, times: usize| {
        format!(
            "{{ aById(id: \"0\") {{ {} id {} }} }}",
            open.repeat(times),
            "}".repeat(times * open.matches('{').count())
        )
    };
    let doubling: String =
        (0..40).map(|at| format!("fragment F{at} on A {{ ...F{0} ...F{0} }} ", at + 1)).collect();
    for (query, limit) in [
        (nested("parent {", 17), "16 levels of depth"),
        (nested("parent {", 5000), "recursion limit"),
        (
            format!("{{ {} }}", (0..101).map(|at| format!("a{at}: as {{ id }} ")).collect::<String>()),
            "100 root fields",
        ),
        (
            format!("{{ {} }}", (0..1000).map(|at| format!("a{at}: as {{ id }} ")).collect::<String>()),
            "1000 fields",
        ),
        (format!("{{ as {{ ...F0 }} }} {doubling} fragment F40 on A {{ id }}"), "1000 fields"),
        (
            format!("{{ {} }}", (0..6).map(|at| format!("a{at}: as {{ id }} ")).collect::<String>()),
            "500 rows",
        ),
        (nested("children { parent {", 4), "1048576 bytes"),
    ] {
        let message = fixture.error(&query);
        assert!(message.contains(limit), "{query:.80}: {message}");
    }
    assert_eq!(fixture.data("{ as(limit: 1) { id } }"), json!({ "as": [{ "id": "0" }] }));
}

fn a_slow_statement_is_cancelled(target: &TestStore) {
    let mut settings = Settings::default();
    settings.reader.statement_time = Duration::from_millis(500);
    let fixture = Fixture::with(&target.url(), SCHEMA, family(2), settings);
    // A view in the table's place, which never ends.
    target.sql("ALTER TABLE a RENAME TO kept");
    let copies: String = (0..45).map(|copy| format!(", kept AS copy{copy}")).collect();
    target.sql(&format!("CREATE VIEW a AS SELECT kept.* FROM kept{copies}"));
    assert!(fixture.error("{ asAggregate { max { text } } }").contains("time limit"));
    target.sql("DROP VIEW a");
    target.sql("ALTER TABLE kept RENAME TO a");
    assert_eq!(fixture.data("{ asAggregate { count } }")["asAggregate"][0]["count"], 2);
}

fn errors_show_no_sql(target: &TestStore) {
    let fixture = Fixture::new(target, SCHEMA, family(1));
    fixture.data("{ as { id } }");
    target.sql("ALTER TABLE a RENAME TO hidden_name");
    assert_eq!(
        fixture.error("{ as { text } }"),
        "the database could not run the query; the server's log says why"
    );
}
