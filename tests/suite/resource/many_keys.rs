//! Work grows in proportion to the number of keys and readers.

use crate::support::{ms, virtual_time};

/// Readers come one by one, load, are invalidated together, and leave with their scope. The entries are then evicted.
fn bytes_allocated(readers: u32, keys: u32) -> u64 {
    let (main, graph) = virtual_time();
    let cache = graph.cache().at_once(8).evict_after(ms(10)).run(|key: u32, _| async move { Ok::<_, ()>(key) });
    let counted = allocation_counter::measure(|| {
        let scope = graph.scope();
        let states: Vec<_> = (0..readers).map(|reader| scope.build(|| cache.get(reader % keys))).collect();
        main.run_until_stalled();
        assert!(states.iter().zip(0..).all(|(state, reader)| state.sample().value() == Some(&(reader % keys))));
        cache.invalidate_where(|_| true);
        scope.close();
        main.advance(ms(10));
    });
    assert_eq!(cache.entries().count().sample(), 0);
    counted.bytes_total
}

#[test]
fn ten_times_the_readers_allocate_about_ten_times_as_much() {
    assert!(bytes_allocated(2_000, 2_000) < 20 * bytes_allocated(200, 200));
    assert!(bytes_allocated(2_000, 1) < 20 * bytes_allocated(200, 1));
}
