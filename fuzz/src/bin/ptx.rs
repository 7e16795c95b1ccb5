//! PTX modules. They are loaded and not launched, as a kernel need not end.

#![no_main]

use cortado_gpu::Device;
use cortado_gpu::sim::{Config, Signature, Simulator};

libfuzzer_sys::fuzz_target!(|ptx: &str| {
    let after_entry = ptx.split_once(".entry ").map_or("", |halves| halves.1);
    let name = after_entry.split(['(', ' ', '\n']).next().unwrap_or_default();
    _ = Signature::of(ptx, name);
    _ = Simulator::new(Config { memory: 1 << 20, ..Config::default() }).load(ptx, name);
});
