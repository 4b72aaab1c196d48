//! The file tree at a small size, for its answers alone.

#[test]
fn the_file_tree_gives_the_right_answers() {
    let report = benchmarks::trees::report(2000);
    assert!(report.contains("| by name | 10 | 11 |") && report.contains("| by name | 10 | 2000 |"), "{report}");
}
