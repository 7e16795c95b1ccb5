use cortado_gpu::sim::Config;
use cortado_gpu::{Argument, Buffer, Choice, Error, Gpu, Launch};

use crate::{module, run, simulator};

#[test]
fn what_ptx_leaves_unspecified_is_a_fault() {
    let cases = [
        ("ld.global.u32 %r2, [%own+8];", "line 14: access out of bounds, in thread [31, 0, 0]"),
        ("st.global.u8 [%all+-1], 0;", "out of bounds"),
        (".shared .u32 a; .shared .u32 b; st.shared.u32 [a+4], 0;", "out of bounds"),
        ("ld.global.u32 %r2, [%own+2];", "misaligned"),
        ("ld.global.v2.u32 {%r2, %r3}, [%all+4];", "misaligned"),
        (".shared .u32 cell; ld.shared.u32 %r2, [cell];", "never written"),
        ("setp.eq.u32 %p0, %id, 0; @%p0 mov.u32 %r2, 1; add.u32 %r3, %r2, 1;", "%r2, which has no specified value"),
        ("div.s32 %r2, 1, %id;", "division by zero"),
        ("not.b32 %r2, %id; div.s32 %r2, 0x80000000, %r2;", "by -1"),
        ("not.b32 %r2, %id; rem.s32 %r2, %r2, 2;", "negative"),
        ("ld.global.nc.u32 %r2, [%own]; st.global.u32 [%own], %r2;", "ld.global.nc"),
        ("bar.warp.sync 1;", "own member mask"),
        ("setp.eq.u32 %p0, %id, 0; @%p0 bar.warp.sync -1; bar.sync 0;", "deadlock"),
        ("setp.eq.u32 %p0, %id, 0; @%p0 bar.sync 0; @!%p0 bar.sync 0;", "different aligned barriers"),
        (
            "setp.ne.u32 %p0, %id, 0; @%p0 exit; shfl.sync.down.b32 %r2, %id, 1, 31, 1; not.b32 %r2, %r2;",
            "no specified",
        ),
        ("ways: .branchtargets only; brx.idx %id, ways; only: ret;", "out of range"),
        ("trap;", "trap"),
    ];
    for (body, expected) in cases {
        let outcome = run(body, Launch::linear(1, 32));
        assert!(matches!(&outcome, Err(Error::Fault(text)) if text.contains(expected)), "{body}: {outcome:?}");
    }
}

#[test]
fn inexact_and_malformed_code_is_refused() {
    let cases = [
        ("add.f32 %r2, %r0, %r1;", "line 14: `add.f32`"),
        ("mul.rn.ftz.f32 %r2, %r0, %r1;", "not exactly specified"),
        ("sqrt.approx.f32 %r2, %r0;", "not exactly specified"),
        ("red.global.add.f32 [%own], %r0;", "not exactly specified"),
        ("shl.b64 %d0, %own, %own;", "has 64 bits and needs 32"),
        ("mov.u32 %r8, 0;", "`%r8` is not declared"),
        ("bra nowhere;", "`nowhere` is not defined"),
        ("call test;", "not defined before"),
        ("// caf\u{e9}", "not ASCII"),
    ];
    for (body, expected) in cases {
        let outcome = run(body, Launch::linear(1, 1));
        assert!(matches!(&outcome, Err(Error::Rejected(text)) if text.contains(expected)), "{body}: {outcome:?}");
    }
}

#[test]
fn damaged_text_never_panics() {
    let text = module(
        ".const .u32 t[2] = {1, 2}; .func (.reg .b32 %o) f(.reg .b32 %i) { mov.b32 %o, %i; }",
        "a: @!%p0 call (%r2), f, (3); ld.global.v2.u32 {%r2, %r3}, [%own+8]; /* c */ mov.b64 %d0, {%r2, %r3}; bra a;",
    );
    let (device, mut random) =
        (simulator(Config { memory: 1 << 20, ..Config::default() }), fastrand::Rng::with_seed(1));
    for _ in 0..5000 {
        let mut damaged = text.clone();
        let [to, from] = [(); 2].map(|()| random.usize(..text.len() - 8));
        damaged.replace_range(to..to + random.usize(..8), &text[from..from + random.usize(..8)]);
        assert!(matches!(device.load(&damaged, "absent"), Err(Error::Rejected(_))));
    }
}

#[test]
fn wrong_requests_are_refused_and_do_no_harm() {
    let device = simulator(Config { memory: 1000, ..Config::default() });
    let (kernel, buffer) = (device.load(&module("", ""), "test").unwrap(), Buffer::new(&device, 600).unwrap());
    assert_eq!(Buffer::new(&device, 600).err(), Some(Error::OutOfMemory));
    let (right, address) = ([Argument::from(&buffer)], buffer.address());
    let refused = [
        device.launch(kernel, Launch::linear(0, 1), &right),
        device.launch(kernel, Launch::linear(1, 1025), &right),
        device.launch(kernel, Launch::cooperative(5, 32), &right),
        device.launch(kernel, Launch::linear(1, 1), &[Argument::U32(0)]),
        buffer.upload(599, &[0; 2]),
        device.fill(address + 1, u64::MAX, 0),
    ];
    assert!(refused.iter().all(|outcome| matches!(outcome, Err(Error::Rejected(_)))), "{refused:?}");

    let mut bytes = [0; 4];
    buffer.upload(7, &[1, 2]).and_then(|()| buffer.download(6, &mut bytes)).unwrap();
    assert_eq!(bytes, [0xa5, 1, 2, 0xa5]);
    drop(buffer);
    assert!(device.download(address, &mut bytes).is_err());
    assert_eq!(device.free_memory(), Ok(1000));
}

#[test]
fn only_a_healthy_device_is_handed_out() {
    let failing = |launch| Gpu::of(simulator(Config { fault_at_launch: Some(launch), ..Config::default() }));
    assert!(matches!(failing(0).wait(), Err(Error::Unavailable(text)) if text.contains("self-test")));
    assert!(matches!(Gpu::new(Choice::Off).poll(), Some(Err(Error::Unavailable(_)))));

    let gpu = failing(1);
    let device = gpu.wait().unwrap();
    assert_eq!(gpu.traffic(), Default::default());
    device.launch(device.load(&module("", ""), "test").unwrap(), Launch::linear(1, 1), &[Argument::U64(0)]).unwrap();
    assert!(matches!(device.synchronize(), Err(Error::Fault(_))));
    assert!(matches!(gpu.poll(), Some(Err(Error::Fault(_)))));
}
