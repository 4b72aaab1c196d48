//! The times of live lists.

fn main() -> std::process::ExitCode {
    benchmarks::tables::main()
}
