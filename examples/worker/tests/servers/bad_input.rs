//! What can never be applied is set aside, and holds nothing up.

use std::collections::BTreeSet;

use lapin::types::AMQPValue;
use serde_json::json;
use worker::broker::{Broker, DEAD_LETTERS};

use crate::{
    proxy::{proxy, replace},
    support::{
        Message, Worker, after_patches, dead_letters, empty_servers, fields, handled, program, publish, send, until,
        waiting,
    },
};

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn a_message_that_can_never_be_applied_is_a_dead_letter_and_its_entity_goes_on() {
    let (database, broker) = empty_servers().await;
    let mut worker = Worker::start().await;
    let first =
        r#"{"entity": "it's", "id": "1", "set": {"name": "'); DROP TABLE x; --", "big": 1.7976931348623157e308}}"#;
    let bad = [
        "not JSON",
        r#"{"entity": "it's", "id": "2", "set": {"half": true}, "add": {"name": 1}}"#,
        r#"{"entity": "it's", "id": "3", "set": {"name": "\u0000"}}"#,
        r#"{"entity": "another", "id": "4"}"#,
    ];
    let last = r#"{"entity": "it's", "id": "5", "add": {"count": 1}}"#;
    let message = |body: &str| Message::new("it's", body);
    send(&broker, [message(first)]).await;
    until("the first is handled", async || handled(&database).await == 1).await;
    let with_a_bad_header = r#"{"entity": "it's", "id": "6"}"#;
    send(&broker, bad.map(message).into_iter().chain([message(with_a_bad_header).after("\0"), message(last)])).await;

    until("five are dead", async || waiting(&broker, [DEAD_LETTERS.into()]).await == 5).await;
    until("the others are handled", async || handled(&database).await == 3).await;
    let expected = bad.into_iter().chain([with_a_bad_header]).map(String::from);
    assert_eq!(BTreeSet::from_iter(dead_letters(&broker).await), expected.collect());
    assert_eq!(fields(&database, "it's").await, json!({"name": "'); DROP TABLE x; --", "big": f64::MAX, "count": 1}));
    assert!(worker.has_said("cannot add to \"name\"") && worker.terminate().success());
    broker.close().await;
}

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn publishing_reads_a_file_from_windows_and_stops_at_a_bad_line() {
    let (database, _) = empty_servers().await;
    let mut worker = Worker::start().await;
    let line = |id: u32| json!({"entity": "a", "id": id.to_string(), "append": {"all": id}});
    let output = publish(&format!("\u{feff}{}\r\n\r\n{}\r\n{{\r\n{}\r\n", line(1), line(2), line(3)));
    assert!(!output.status.success() && String::from_utf8(output.stderr).unwrap().contains("line 4: not a patch"));
    assert_eq!(publish(&line(4).to_string()).stdout, b"published 1\n");
    until("three are handled", async || handled(&database).await == 3).await;
    assert_eq!(fields(&database, "a").await, json!({"all": [1, 2, 4]}));
    assert!(worker.terminate().success());
}

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn a_database_of_a_later_format_is_refused() {
    let (database, _) = empty_servers().await;
    assert!(Worker::start().await.terminate().success());
    database.batch_execute("UPDATE worker.format SET version = 3").await.unwrap();
    let output = program("run").output().unwrap();
    assert!(!output.status.success() && String::from_utf8(output.stderr).unwrap().contains("has version 3"));
}

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn messages_that_cannot_be_parsed_become_dead_letters_and_all_others_keep_their_order() {
    let (database, broker) = empty_servers().await;
    let corrupting = Broker::connect(&proxy(|frame| _ = replace(frame, b"????", b"\xff\xfe\xfd\xfc"))).await.unwrap();
    let good = |number| (0..40).map(move |entity| Message::patch(entity, number));
    let mut bad_id = Message::new("1", "its id is not UTF-8");
    bad_id.properties = bad_id.properties.with_message_id("????".into());
    let bad = [
        bad_id,
        Message::new("????", "its routing key is not UTF-8"),
        Message::new("2", "the name of a header is not UTF-8").header("????", AMQPValue::Void),
        Message::new("????", "nor is this one's, or its header").header("????", AMQPValue::Void),
    ];
    send(&corrupting, (0..5).flat_map(good).chain(bad).chain((5..10).flat_map(good))).await;

    let workers = [Worker::start().await, Worker::start().await];
    until("the good ones are handled", async || handled(&database).await == 400).await;
    until("the bad ones are dead", async || waiting(&broker, [DEAD_LETTERS.into()]).await == 4).await;
    let says_so = |worker: &Worker| worker.has_said("unparsable messages to patches.dead");
    until("a worker says where they are", async || workers.iter().any(says_so)).await;
    for entity in 0..40 {
        assert_eq!(fields(&database, &entity.to_string()).await, after_patches(0..10));
    }
}

#[tokio::test]
#[ignore = "needs the servers of .ci/worker"]
async fn a_number_is_the_same_whether_or_not_it_was_stored_between_two_patches() {
    let (database, broker) = empty_servers().await;
    let numbers = ["1e18", "-1.2345678901234567e18", "1e16", "1e15", "1e19", "1e300", "1.0", "-0", "2.5e-9"];
    let message = |entity: String, id: &str, change: &str| {
        Message::new(&entity, format!(r#"{{"entity": "{entity}", "id": "{id}", {change}}}"#))
    };
    let set = |entity: &str, number: &str| {
        message(format!("{entity} {number}"), "set", &format!(r#""set": {{"n": {number}}}"#))
    };
    let add = |entity: &str, number: &str| message(format!("{entity} {number}"), "add", r#""add": {"n": 1}"#);
    // An entity's first patch is written alone, and the two behind it then share a transaction.
    let together = |number| {
        [
            message(format!("together {number}"), "first", r#""set": {}"#),
            set("together", number),
            add("together", number),
        ]
    };
    send(&broker, numbers.into_iter().flat_map(together).chain(numbers.map(|number| set("apart", number)))).await;
    let _worker = Worker::start().await;
    until("those are handled", async || handled(&database).await == 4 * numbers.len()).await;
    send(&broker, numbers.map(|number| add("apart", number))).await;
    until("all are handled", async || handled(&database).await == 5 * numbers.len()).await;

    for number in numbers {
        let apart = fields(&database, &format!("apart {number}")).await;
        assert_eq!(fields(&database, &format!("together {number}")).await, apart, "{number}");
    }
    assert_eq!(fields(&database, "together 1e18").await, json!({"n": 1_000_000_000_000_000_001_i64}));
}
