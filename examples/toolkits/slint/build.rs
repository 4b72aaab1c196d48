//! Slint's test harness can find widgets only if the `slint!` macro has kept their names.

fn main() {
    if std::env::var("PROFILE").as_deref() == Ok("debug") {
        println!("cargo::rustc-env=SLINT_EMIT_DEBUG_INFO=1");
    }
}
