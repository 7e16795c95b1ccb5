//! What the simulator computes and where it faults. `cargo xtask test` also gives each kernel here to `ptxas`.

mod arithmetic;
mod faults;
mod threads;

use std::sync::Arc;

use cortado_gpu::sim::{Config, Simulator};
use cortado_gpu::{Buffer, Device, Launch, PTX_HEADER, Result};

/// `%all` points at a zeroed `u64` for each thread, and `%own` at this thread's, whose index in the grid is `%id`.
fn module(declarations: &str, body: &str) -> String {
    format!(
        "{PTX_HEADER}{declarations}
        .visible .entry test(.param .u64 results) {{
            .reg .pred %p<4>;
            .reg .b16 %h<4>;
            .reg .b32 %id, %r<8>;
            .reg .b64 %all, %own, %d<4>;
            mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %id, %tid.x;
            mad.lo.u32 %id, %r0, %r1, %id;
            ld.param.u64 %all, [results];
            mad.wide.u32 %own, %id, 8, %all;
            {body}
        }}"
    )
}

fn simulator(config: Config) -> Arc<dyn Device> {
    Arc::new(Simulator::new(config))
}

fn run_module(ptx: &str, shape: Launch, seed: u64) -> Result<Vec<u64>> {
    let device = simulator(Config { seed, ..Config::default() });
    let mut bytes = vec![0; shape.grid.iter().chain(&shape.block).product::<u32>() as usize * 8];
    let results = Buffer::copy_of(&device, &bytes)?;
    device.launch(device.load(ptx, "test")?, shape, &[(&results).into()])?;
    results.download(0, &mut bytes)?;
    Ok(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
}

fn run(body: &str, shape: Launch) -> Result<Vec<u64>> {
    run_module(&module("", body), shape, 0)
}
