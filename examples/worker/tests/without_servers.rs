//! Patches and the save queue, in virtual time.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use seltzer::{EventLoop, Graph};
use serde_json::{Value, json};
use worker::{
    patch::{LARGEST_ENTITY, LONGEST_ID, LONGEST_MESSAGE, Patch},
    queue::{Verdict, WRITERS, save_queue},
};

fn parse(json: Value) -> Result<Patch, String> {
    Patch::parse(json.to_string().as_bytes())
}

fn apply(mut change: Value, fields: Value) -> Result<Value, String> {
    (change["entity"], change["id"]) = ("a".into(), "1".into());
    parse(change)?.applied_to(fields.as_object().unwrap()).map(Value::Object)
}

#[test]
fn a_patch_sets_removes_adds_and_appends() {
    let change = json!({"set": {"a": "new", "b": null}, "add": {"c": -2, "d": 1}, "append": {"e": 2, "f": null}});
    let after = apply(change, json!({"a": "old", "b": 1, "c": 5, "e": [1]}));
    assert_eq!(after, Ok(json!({"a": "new", "c": 3, "d": 1, "e": [1, 2], "f": [null]})));
}

#[test]
fn a_refusal_names_its_cause() {
    for (refused, cause) in [
        (apply(json!({"add": {"a": 1}}), json!({"a": "text"})), "not an integer"),
        (apply(json!({"add": {"a": 1}}), json!({"a": i64::MAX})), "overflow"),
        (apply(json!({"append": {"a": 1}}), json!({"a": 1})), "not a list"),
        (apply(json!({"set": {"b": 1}}), json!({"a": "x".repeat(LARGEST_ENTITY - 10)})), "an entity may have at most"),
        (apply(json!({"set": {"a": "x".repeat(LONGEST_MESSAGE)}}), json!({})), "a patch may have at most"),
        (apply(json!({"sett": {}}), json!({})), "unknown field `sett`"),
        (apply(json!({"set": {"a": [{"\0": 1}]}}), json!({})), "U+0000"),
        (parse(json!({"entity": "x".repeat(LONGEST_ID + 1), "id": "1"})).map(|_| Value::Null), "1 to 200 bytes"),
    ] {
        assert!(refused.as_ref().is_err_and(|reason| reason.contains(cause)), "{cause}: {refused:?}");
    }
}

#[test]
fn failing_entities_keep_their_order_and_hold_no_other_up() {
    let main = EventLoop::with_virtual_time();
    let (clock, written) = (main.clock(), Arc::new(Mutex::new(Vec::new())));
    let (recovery, log) = (clock.now() + Duration::from_secs(3600), written.clone());
    let saves = save_queue(&Graph::on(&main), move |patches: Vec<Patch>| {
        let works = patches[0].entity == "healthy" || clock.now() >= recovery;
        if works && ["healthy", "0"].contains(&&*patches[0].entity) {
            log.lock().unwrap().push(patches.iter().map(|patch| patch.id.as_str()).collect::<String>());
        }
        async move { if works { Ok(vec![Verdict::Applied; patches.len()]) } else { Err("away") } }
    });
    let save = |entity: &str, id: &str| saves.execute(parse(json!({"entity": entity, "id": id})).unwrap());
    let _failing: Vec<_> = (0..2 * WRITERS).map(|entity| save(&entity.to_string(), "a")).collect();
    let _later = [save("0", "b"), save("0", "c"), save("healthy", "x")];

    main.run_until_stalled();
    assert_eq!(*written.lock().unwrap(), ["x"]);
    main.advance(Duration::from_secs(3610));
    assert_eq!(*written.lock().unwrap(), ["x", "a", "bc"]);
}
