//! Building, closing and dropping many things at once takes work in proportion to their number.
//!
//! Each scenario runs at one size and at ten times that. The quick test compares the bytes allocated. The ignored one,
//! which `.ci/long` runs, has valgrind count the instructions, and so also sees a search that allocates nothing.

mod scenarios;

use std::{env, fs, process::Command};

use self::scenarios::SCENARIOS;

/// Quadratic work gives nearly 100, and linear work 10. This leaves room for a logarithm.
const MOST_GROWTH: u64 = 25;

fn assert_linear(size: usize, work: impl Fn(&str, fn(usize), usize) -> u64) {
    let mut worse = Vec::new();
    for &(name, scenario) in SCENARIOS {
        let [small, large] = [size, 10 * size].map(|size| work(name, scenario, size));
        println!("{name}: {small}, then {large}: {:.1} times", large as f64 / small as f64);
        worse.extend((large > MOST_GROWTH * small).then_some(name));
    }
    assert!(worse.is_empty(), "these grow faster than their size: {worse:?}");
}

#[test]
fn allocation_is_linear() {
    assert_linear(100, |_, scenario, size| allocation_counter::measure(|| scenario(size)).bytes_total);
}

#[test]
#[ignore = "needs valgrind, and takes a few minutes"]
fn instructions_are_linear() {
    if let Ok(request) = env::var("SELTZER_SCENARIO") {
        let (name, size) = request.split_once(' ').unwrap();
        return SCENARIOS.iter().find(|scenario| scenario.0 == name).unwrap().1(size.parse().unwrap());
    }
    let counts = tempfile::NamedTempFile::new().unwrap();
    assert_linear(300, |name, _, size| {
        let run = Command::new("valgrind")
            .args([
                "--tool=cachegrind",
                "--cache-sim=no",
                &format!("--cachegrind-out-file={}", counts.path().display()),
            ])
            .args([
                env::current_exe().unwrap().to_str().unwrap(),
                "--ignored",
                "engine::costs::instructions_are_linear",
            ])
            .env("SELTZER_SCENARIO", format!("{name} {size}"))
            .output()
            .expect("valgrind is installed");
        assert!(run.status.success(), "{name}: {run:?}");
        let counts = fs::read_to_string(&counts).unwrap();
        let summary = counts.lines().find_map(|line| line.strip_prefix("summary: ")).unwrap();
        summary.split(' ').next().unwrap().parse().unwrap()
    });
}
