//! The memory of live lists. It is a second binary so that no timing pays for the counting allocator.

use benchmarks::meter::Heap;

fn main() {
    benchmarks::tables::heap(|work| {
        let counts = allocation_counter::measure(work);
        Heap { allocations: counts.count_total, bytes_kept: counts.bytes_current }
    });
}
