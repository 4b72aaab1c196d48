//! What one more pipeline, with types of its own, adds to a stripped release binary and to the time of its build.
//!
//! It writes programs with one and with nine under `target/footprint`, builds and runs them, and prints a table.

use std::{env, error::Error, fs, path::Path, process::Command, time::Instant};

const MORE: usize = 8;

const SELTZER: &str = "
    let (sink, inputs) = seltzer::Graph::new().stream_sink::<Input>();
    let pipeline = inputs.map_async(STRATEGY, |input, _| work(input));
    let first = pipeline.results().next();
    sink.send(Input(number, String::new()));
    first.await.unwrap().0";

/// What the program above has around its pipeline.
const NO_PIPELINE: &str = "
    let (sink, inputs) = seltzer::Graph::new().stream_sink::<Input>();
    let first = inputs.next();
    sink.send(Input(number, String::new()));
    first.await.unwrap().0";

const BY_HAND: &str = "
    let ((sink, mut inputs), (publish, mut results)) = (tokio::sync::mpsc::unbounded_channel(), tokio::sync::mpsc::unbounded_channel());
    tokio::spawn(async move { while let Some(input) = inputs.recv().await { let _ = publish.send(work(input).await); } });
    let first = tokio::spawn(async move { results.recv().await });
    let _ = sink.send(Input(number, String::new()));
    first.await.unwrap().unwrap().unwrap().0";

/// A program that runs `count` copies of `body`, each on types of another size, so that no two can share their code.
fn program(body: &str, count: usize) -> String {
    let module = |n: usize| {
        format!(
            "mod m{n} {{
                #[derive(Clone)] struct Input(usize, String, [u64; {n}]);
                #[derive(Clone)] struct Output(usize, String, [u64; {n}]);
                #[derive(Debug)] struct Failure([u64; {n}]);
                async fn work(input: Input) -> Result<Output, Failure> {{ Ok(Output(input.0, input.1, input.2)) }}
                pub async fn run(number: usize) -> usize {{ {} }}
            }}\n",
            body.replace("String::new())", &format!("String::new(), [0; {n}])"))
        )
    };
    let calls: String = (1..=count).map(|n| format!("assert_eq!(m{n}::run({n}).await, {n});")).collect();
    let main = format!("fn main() {{ tokio::runtime::Runtime::new().unwrap().block_on(async {{ {calls} }}) }}");
    format!("#![allow(warnings)]\n{}{main}", String::from_iter((1..=count).map(module)))
}

/// Builds and runs `source`. Returns the kilobytes of the binary and the seconds of the build.
fn build(folder: &Path, source: &str) -> Result<[f64; 2], Box<dyn Error>> {
    fs::write(folder.join("src/main.rs"), source)?;
    let start = Instant::now();
    let mut cargo = Command::new(env!("CARGO"));
    let built = cargo.args(["build", "--release", "--quiet", "--target-dir", "target"]).current_dir(folder).status()?;
    let (time, binary) = (start.elapsed(), folder.join(format!("target/release/footprint{}", env::consts::EXE_SUFFIX)));
    if !built.success() || !Command::new(&binary).status()?.success() {
        return Err(format!("the program in {} does not work", folder.display()).into());
    }
    Ok([fs::metadata(binary)?.len() as f64 / 1e3, time.as_secs_f64()])
}

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folder = root.join("target/footprint");
    fs::create_dir_all(folder.join("src"))?;
    fs::copy(root.join("Cargo.lock"), folder.join("Cargo.lock"))?;
    let manifest = r#"
        workspace = {}
        package = { name = "footprint", edition = "2024" }
        dependencies = { seltzer = { path = "../.." }, tokio = { version = "1", features = ["rt-multi-thread", "sync"] } }
        profile.release.strip = true"#;
    fs::write(folder.join("Cargo.toml"), manifest)?;
    // The dependencies are built here, so that they are in no figure.
    build(&folder, "fn main() {}")?;

    let nested =
        "{ use seltzer::strategy::*; Limit::new(4, PerGroup::new(|input: &Input| input.0, KeepLatest::new())) }";
    println!("| one more | adds to the binary | adds to the build |\n| --- | --- | --- |");
    for (title, body) in [
        ("sink whose first value is awaited", NO_PIPELINE.into()),
        ("the same through `map_async` with `Queue`", SELTZER.replace("STRATEGY", "seltzer::strategy::Queue::new()")),
        ("the same with `Limit`, `PerGroup` and `KeepLatest`", SELTZER.replace("STRATEGY", nested)),
        ("pair of tokio tasks with channels", BY_HAND.into()),
    ] {
        let (few, many) = (build(&folder, &program(&body, 1))?, build(&folder, &program(&body, 1 + MORE))?);
        let [size, time] = [0, 1].map(|figure| (many[figure] - few[figure]) / MORE as f64);
        println!("| {title} | {size:.0} KB | {time:.2} s |");
    }
    Ok(())
}
