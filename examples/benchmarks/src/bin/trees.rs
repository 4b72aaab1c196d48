//! The times of a file tree with a million rows.

fn main() {
    print!("{}", benchmarks::trees::report(1_000_000));
}
