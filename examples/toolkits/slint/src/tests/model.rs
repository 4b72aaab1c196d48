//! A table as a model.

use std::rc::Rc;

use seltzer::toolkit::slint::Adapter;
use slint::{Model, ModelExt};

use super::run_queued_jobs;

/// Slint's own filter keeps a list of positions, and reads the model inside each notification. So it goes wrong if the
/// model runs ahead of its notifications.
pub(super) fn slint_keeps_up_with_random_changes() {
    let (adapter, mut random) = (Adapter::new().unwrap(), fastrand::Rng::with_seed(7));
    let (edit, all) = adapter.graph().table_sink((0..3000).map(|key| (key, random.u32(..10_000))));
    let (set_limit, limit) = adapter.graph().cell_sink(10_000);
    let table = all.sort_by_key(|_, value| *value).filter_with(&limit, |limit, key, _| key * 3 < *limit);
    let model = adapter.model(&table, |key, value| (*key, *value));
    assert_eq!(Vec::from_iter(model.iter()), table.sample(), "it is filled at once");
    let even = Rc::new(model.clone()).filter(|(_, value)| value % 2 == 0);

    for round in 0..60 {
        let focused = random.usize(..model.row_count());
        model.set_focused(focused);
        edit.insert(model.key(focused).unwrap(), random.u32(..10_000));
        for _ in 0..random.usize(..20) {
            let key = random.u32(..3000);
            if random.bool() { edit.insert(key, random.u32(..10_000)) } else { edit.remove(key) }
        }
        if round % 4 == 0 {
            set_limit.send(random.u32(100..10_000));
        }
        run_queued_jobs();

        let mut rows = table.sample();
        assert_eq!(Vec::from_iter(model.iter()), rows);
        rows.retain(|(_, value)| value % 2 == 0);
        assert_eq!(Vec::from_iter(even.iter()), rows);
    }
}

pub(super) fn an_edit_that_the_table_corrects_or_refuses_is_taken_back() {
    let adapter = Adapter::new().unwrap();
    let (edit, table) = adapter.graph().table_sink([(1, String::from("A"))]);
    let model = adapter.model(&table, |_, text| text.clone()).on_edit(move |key, text: String| {
        if text.len() <= 2 {
            edit.insert(*key, text.to_uppercase());
        }
    });
    for typed in ["Ab", "ABc"] {
        model.set_row_data(0, typed.into());
        assert_eq!(model.row_data(0).unwrap(), "AB");
    }

    drop((model, table));
    run_queued_jobs();
    assert_eq!(adapter.graph().node_count(), 0);
}
