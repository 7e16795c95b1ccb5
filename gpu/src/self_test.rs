//! A small kernel with known results, which a device must get right before it is given real work.

use std::sync::Arc;

use crate::{Argument, Buffer, Device, Error, Launch, PTX_HEADER, Result};

const BLOCKS: u32 = 2;
const THREADS: u32 = 64;

/// Each thread turns its double into `x * x - 1`, and adds its index to a total.
const KERNEL: &str = "
.visible .entry self_test(.param .u64 values, .param .u64 total, .param .f64 one) {
    .reg .b32 %r<4>;
    .reg .b64 %rd<3>;
    .reg .f64 %fd<2>;
    mov.u32 %r0, %ctaid.x;
    mov.u32 %r1, %ntid.x;
    mov.u32 %r2, %tid.x;
    mad.lo.u32 %r3, %r0, %r1, %r2;
    ld.param.u64 %rd0, [values];
    mad.wide.u32 %rd1, %r3, 8, %rd0;
    ld.global.f64 %fd0, [%rd1];
    ld.param.f64 %fd1, [one];
    mul.rn.f64 %fd0, %fd0, %fd0;
    sub.rn.f64 %fd0, %fd0, %fd1;
    st.global.f64 [%rd1], %fd0;
    ld.param.u64 %rd2, [total];
    red.global.add.u32 [%rd2], %r3;
    ret;
}
";

pub fn run(device: &Arc<dyn Device>) -> Result<()> {
    // So near to 1 that a fused multiply-add, which Java forbids, gives other bits.
    let inputs = || (0..BLOCKS * THREADS).map(|index| 1.0 + f64::from(index) * 1e-9);
    let mut bytes: Vec<u8> = inputs().flat_map(f64::to_le_bytes).collect();
    let (values, total) = (Buffer::copy_of(device, &bytes)?, Buffer::zeroed(device, 4)?);
    let kernel = device.load(&format!("{PTX_HEADER}{KERNEL}"), "self_test")?;
    device.launch(kernel, Launch::linear(BLOCKS, THREADS), &[(&values).into(), (&total).into(), Argument::F64(1.0)])?;
    let mut sum = [0; 4];
    values.download(0, &mut bytes)?;
    total.download(0, &mut sum)?;
    let right = bytes.into_iter().eq(inputs().flat_map(|x| (x * x - 1.0).to_le_bytes()))
        && u32::from_le_bytes(sum) == (0..BLOCKS * THREADS).sum();
    if right { Ok(()) } else { Err(Error::Fault("it computed wrong results".into())) }
}
