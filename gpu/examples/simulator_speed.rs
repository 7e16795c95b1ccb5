//! Measures the simulator: `cargo run --release --package cortado-gpu --example simulator_speed`.

use std::sync::Arc;
use std::time::Instant;

use cortado_gpu::sim::{Config, Simulator};
use cortado_gpu::{Argument, Buffer, Device, Launch, PTX_HEADER, Result};

const BLOCKS: u32 = 64;
const THREADS: u32 = 256;

/// Each thread sums the squares of `steps + (index & spread)` doubles, with a range check on each.
const KERNEL: &str = "
.visible .entry squares(.param .u64 values, .param .u32 steps, .param .u32 spread) {
    .reg .pred %p;
    .reg .b32 %index, %step, %end, %spread;
    .reg .b64 %values, %address;
    .reg .f64 %sum, %value;
    ld.param.u64 %values, [values];
    ld.param.u32 %end, [steps];
    ld.param.u32 %spread, [spread];
    mov.u32 %index, %tid.x;
    and.b32 %spread, %spread, %index;
    mad.lo.u32 %end, %spread, 64, %end;
    mov.u32 %step, 0;
    mov.f64 %sum, 0d0000000000000000;
next:
    setp.ge.u32 %p, %step, 4096;
    @%p bra done;
    mad.wide.u32 %address, %step, 8, %values;
    ld.global.f64 %value, [%address];
    mul.rn.f64 %value, %value, %value;
    add.rn.f64 %sum, %sum, %value;
    add.u32 %step, %step, 1;
    setp.lt.u32 %p, %step, %end;
    @%p bra next;
done:
    ret;
}
";

/// Time on this thread's processor, so that other programs do not count. Falls back to the wall clock.
fn seconds(start: Instant) -> f64 {
    let statistics = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
    let nanoseconds = statistics.split(' ').next().and_then(|field| field.parse::<f64>().ok());
    nanoseconds.map_or(start.elapsed().as_secs_f64(), |nanoseconds| nanoseconds / 1e9)
}

fn main() -> Result<()> {
    let simulator = Arc::new(Simulator::new(Config::default()));
    let device: Arc<dyn Device> = simulator.clone();
    let kernel = device.load(&format!("{PTX_HEADER}{KERNEL}"), "squares")?;
    let (values, start) = (Buffer::zeroed(&device, 4096 * 8)?, Instant::now());
    for (name, steps, spread) in [("uniform", 2000, 0), ("divergent", 1, 31)] {
        let before = (simulator.lane_instructions(), seconds(start));
        let arguments = [(&values).into(), Argument::U32(steps), Argument::U32(spread)];
        device.launch(kernel, Launch::linear(BLOCKS, THREADS), &arguments)?;
        device.synchronize()?;
        let rate = (simulator.lane_instructions() - before.0) as f64 / (seconds(start) - before.1);
        println!("{name}: {:.0} million lane-instructions a second", rate / 1e6);
    }
    Ok(())
}
