use cortado_gpu::Launch;

use crate::run;

/// Each case is an instruction with `@` for its destination, and the bits that it leaves there.
fn check(register: &str, store: &str, cases: &[(&str, u64)]) {
    let step = |(index, (instruction, _)): (usize, &(&str, u64))| {
        format!("{}; {store} [%all+{}], {register};\n", instruction.replace('@', register), index * 8)
    };
    let body: String = cases.iter().enumerate().map(step).collect();
    // A partial warp and a full one take different ways through each formula.
    for shape in [Launch::linear(64, 1), Launch::linear(2, 32)] {
        for ((instruction, expected), found) in cases.iter().zip(run(&body, shape).unwrap()) {
            assert_eq!(found, *expected, "{instruction} gave {found:#x}");
        }
    }
}

fn check_32(cases: &[(&str, u64)]) {
    check("%r2", "st.global.b32", cases);
}

fn check_64(cases: &[(&str, u64)]) {
    check("%d0", "st.global.b64", cases);
}

#[test]
fn integers_wrap_and_know_their_sign() {
    check_32(&[
        ("add.s32 @, 0x7fffffff, 1", 0x8000_0000),
        ("sub.u32 @, 1, 2", 0xffff_ffff),
        ("mul.hi.s32 @, -1, 2", 0xffff_ffff),
        ("mul.hi.u32 @, -1, 2", 1),
        ("mad.hi.u32 @, -1, 2, 5", 6),
        ("div.s32 @, -7, 2", 0xffff_fffd),
        ("div.u32 @, -7, 2", 0x7fff_fffc),
        ("rem.s32 @, 7, 4", 3),
        ("abs.s32 @, 0x80000000", 0x8000_0000),
        ("neg.s32 @, 1", 0xffff_ffff),
        ("min.s32 @, -1, 1", 0xffff_ffff),
        ("min.u32 @, -1, 1", 1),
        ("max.s32 @, -1, 010", 8),
    ]);
    check_64(&[
        ("mul.wide.s32 @, -2, 3", -6i64 as u64),
        ("mul.wide.u32 @, -1, 2", 0x1_ffff_fffe),
        ("mul.hi.u64 @, -1, -1", u64::MAX - 1),
        ("mul.hi.s64 @, -1, -1", 0),
        ("div.s64 @, -9, -2", 4),
    ]);
}

#[test]
fn shift_counts_clamp() {
    check_32(&[
        ("shl.b32 @, 1, 33", 0),
        ("shr.u32 @, -1, 32", 0),
        ("shr.s32 @, -8, 1", 0xffff_fffc),
        ("shr.s32 @, -8, 1000", 0xffff_ffff),
        ("shf.l.wrap.b32 @, 0x80000000, 1, 33", 3),
        ("shf.r.clamp.b32 @, 1, 7, 33", 7),
    ]);
    check_64(&[("shl.b64 @, 1, 64", 0), ("shr.s64 @, -1, 64", u64::MAX), ("shr.u64 @, -1, 63", 1)]);
}

#[test]
fn bits_are_counted_and_moved() {
    check_32(&[
        ("popc.b64 @, -1", 64),
        ("clz.b32 @, 0", 32),
        ("clz.b64 @, 1", 63),
        ("brev.b32 @, 1", 0x8000_0000),
        ("bfind.u32 @, 0", 0xffff_ffff),
        ("bfind.s32 @, -5", 2),
        ("bfe.s32 @, 0xf00, 8, 4", 0xffff_ffff),
        ("bfe.u32 @, 0xf0000000, 28, 8", 15),
        ("bfi.b32 @, 0, -1, 4, 8", 0xffff_f00f),
        ("prmt.b32 @, 0x11223344, 0x80, 0x0123", 0x4433_2211),
        ("prmt.b32 @, 0x11223344, 0x80, 0x0c48", 0x44ff_8000),
        ("mov.b64 %d1, 0x100000002; mov.b64 {_, @}, %d1", 1),
    ]);
    check_64(&[("mov.b32 %r2, 1; mov.b32 %r3, 2; mov.b64 @, {%r2, %r3}", 0x2_0000_0001), ("not.b64 @, 0", u64::MAX)]);
}

#[test]
fn floats_keep_subnormals_and_have_the_devices_nan() {
    check_32(&[
        ("add.rn.f32 @, 0f00000001, 0f00000001", 2),
        ("div.rn.f32 @, 0f00000000, 0f00000000", 0x7fff_ffff),
        ("min.f32 @, 0f7FC00000, 0f3F800000", 0x3f80_0000),
        ("max.f32 @, 0f3F800000, 0f7FC00000", 0x3f80_0000),
        ("min.f32 @, 0f00000000, 0f80000000", 0x8000_0000),
        ("max.f32 @, 0f80000000, 0f00000000", 0),
        ("copysign.f32 @, 0f80000000, 0f3F800000", 0xbf80_0000),
        ("fma.rn.f32 @, 0f3F800001, 0f3F800001, 0fBF800002", 0x2880_0000),
    ]);
    check_64(&[
        ("sqrt.rn.f64 @, 0d4000000000000000", 2f64.sqrt().to_bits()),
        ("neg.f64 @, 0d0000000000000000", 1 << 63),
    ]);
}

#[test]
fn conversions_round_once_and_saturate() {
    check_32(&[
        ("cvt.rzi.s32.f32 @, 0f7FC00000", 0),
        ("cvt.rzi.s32.f64 @, 0d7FF8000000000000", 0x8000_0000),
        ("cvt.rzi.s32.f32 @, 0f7F800000", 0x7fff_ffff),
        ("cvt.rzi.u32.f32 @, 0fBF800000", 0),
        ("cvt.rni.s32.f32 @, 0f40200000", 2),
        ("cvt.rmi.s32.f32 @, 0fBF000000", 0xffff_ffff),
        ("cvt.rpi.f32.f32 @, 0fBF000000", 0x8000_0000),
        ("cvt.rn.f32.s64 @, 0x4000004000000001", 0x5e80_0001),
        ("cvt.rn.f32.f64 @, 0d7FEFFFFFFFFFFFFF", 0x7f80_0000),
        ("mov.b32 %r3, 0x180; cvt.s32.s8 @, %r3", 0xffff_ff80),
        ("cvt.s8.s32 @, 0x180", 0xffff_ff80),
        ("cvt.sat.u8.s32 @, 300", 255),
    ]);
    check_64(&[
        ("cvt.rzi.s64.f32 @, 0f7FC00000", 1 << 63),
        ("cvt.u64.s32 @, -1", u64::MAX),
        ("cvt.s64.u32 @, -1", 0xffff_ffff),
        ("cvt.rn.f64.u32 @, -1", f64::from(u32::MAX).to_bits()),
        ("cvt.f64.f32 @, 0f3FC00000", 1.5f64.to_bits()),
    ]);
}

#[test]
fn comparisons_with_nan_hold_only_if_unordered() {
    let cases = [
        ("setp.ne.f32 @, 0f7FC00000, 0f00000000", 0),
        ("setp.neu.f32 @, 0f7FC00000, 0f00000000", 1),
        ("setp.geu.f32 @, 0f00000000, 0f3F800000", 0),
        ("setp.nan.f64 @, 0d0000000000000000, 0d7FF8000000000000", 1),
        ("setp.eq.f32 @, 0f80000000, 0f00000000", 1),
        ("setp.lt.s32 @, -1, 0", 1),
        ("setp.lo.u32 @, -1, 0", 0),
        ("setp.eq.b32 %p1, 1, 1; setp.ge.and.s64 @, 0, -1, !%p1", 0),
        ("testp.infinite.f32 @, 0fFF800000", 1),
    ];
    let texts = cases.map(|(text, _)| format!("{}; selp.b32 @, 1, 0, %p0", text.replace('@', "%p0")));
    check_32(&Vec::from_iter(texts.iter().zip(cases).map(|(text, (_, holds))| (text.as_str(), holds))));
}

#[test]
fn narrow_loads_extend_and_atomics_give_the_old_value() {
    check_32(&[
        (".local .align 8 .b8 cell[8]; st.local.v2.u32 [cell], {0x8180, 5}; ld.local.s8 @, [cell+1]", 0xffff_ff81),
        ("ld.local.u16 @, [cell]", 0x8180),
        ("ld.local.v2.u32 {%r3, @}, [cell]", 5),
    ]);
    let steps = [("exch.b32", "7"), ("cas.b32", "6, 1"), ("cas.b32", "7, -3"), ("max.s32", "2"), ("inc.u32", "2")];
    let body = steps.map(|(name, operands)| format!("atom.global.{name} %r2, [%own], {operands};")).concat();
    assert_eq!(run(&format!("{body} st.global.u32 [%own+4], %r2;"), Launch::linear(1, 1)), Ok(vec![2 << 32]));
}
