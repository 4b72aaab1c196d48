//! A `#[test]` for the browser. With `#[macro_use] extern crate browser_test;` at its root, a test binary runs there as
//! it is written, and the tests that need threads or unwinding are ignored.

use proc_macro::TokenStream;

/// A test whose name or body has one of these, in either case, is taken to need threads or unwinding.
const SIGNS: &[&str] = &[
    "thread",
    "blocking",
    "small_stack",
    "during_a_transaction",
    "panic",
    "unwind",
    "unlucky",
    "crash",
    "misuse",
    "poison",
    "failed_instant",
    "mischief",
];

/// The names of the tests that need them without showing it, one on each line.
const NATIVE_ONLY: &str = include_str!("native_only.txt");

/// Stands in for the built-in attribute.
#[proc_macro_attribute]
pub fn test(_: TokenStream, function: TokenStream) -> TokenStream {
    let text = function.to_string().to_lowercase();
    let name = text.split(['(', ' ', '\n']).skip_while(|word| *word != "fn").nth(1);
    let is_native = SIGNS.iter().any(|sign| text.contains(sign)) || NATIVE_ONLY.lines().any(|line| Some(line) == name);
    let is_ignored = text.contains("[ignore");
    let ignore = if is_native && !is_ignored { "#[ignore = \"needs threads or unwinding\"]" } else { "" };
    let attributes = format!("#[::wasm_bindgen_test::wasm_bindgen_test] {ignore}");
    attributes.parse::<TokenStream>().expect("these are attributes").into_iter().chain(function).collect()
}
