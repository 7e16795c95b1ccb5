use std::collections::BTreeSet;

use cortado_gpu::Launch;

use crate::{module, run, run_module};

/// Under several schedules, `body` must leave `expected(id)` in `%r2`.
fn check(declarations: &str, body: &str, shape: Launch, expected: impl Fn(u32) -> u32) {
    let ptx = module(declarations, &format!("{body} st.global.u32 [%own+4], %r2;"));
    for seed in 0..10 {
        let found: Vec<u32> = run_module(&ptx, shape, seed).unwrap().iter().map(|word| (word >> 32) as u32).collect();
        assert_eq!(found, Vec::from_iter((0..found.len() as u32).map(&expected)), "seed {seed}");
    }
}

#[test]
fn lanes_come_together_after_a_loop() {
    let body = "mov.u32 %r2, 0;
        again: add.u32 %r2, %r2, 1; setp.le.u32 %p0, %r2, %id; @%p0 bra again;
        activemask.b32 %r3; popc.b32 %r3, %r3; mad.lo.u32 %r2, %r3, 100, %r2;";
    check("", body, Launch::linear(1, 40), |id| id + 1 + if id < 32 { 3200 } else { 800 });
}

#[test]
fn threads_know_their_place_in_three_dimensions() {
    let body = "mov.u32 %r2, %ctaid.z; mov.u32 %r3, %tid.z; mov.u32 %r4, %tid.y; mov.u32 %r5, %tid.x;
        mad.lo.u32 %r2, %r2, 2, %r3; mad.lo.u32 %r2, %r2, 5, %r4; mad.lo.u32 %r2, %r2, 7, %r5;
        mad.wide.u32 %own, %r2, 8, %all;";
    check("", body, Launch { grid: [1, 1, 9], block: [7, 5, 2], cooperative: false }, |id| id);
}

#[test]
fn calls_switches_and_tables_work_per_lane() {
    let declarations = ".const .u32 table[] = {10, 20, 30};
        .func (.reg .b32 %out) double(.reg .b32 %in) { shl.b32 %out, %in, 1; ret; }
        .func (.param .b32 out) look_up(.param .b32 in) {
            .reg .b32 %r; .reg .b64 %d;
            ld.param.b32 %r, [in]; mov.u64 %d, table; mad.wide.u32 %d, %r, 4, %d; ld.const.u32 %r, [%d];
            call (%r), double, (%r); st.param.b32 [out], %r; ret;
        }";
    let body = "rem.u32 %r2, %id, 3;
        ways: .branchtargets first, second, done; brx.idx %r2, ways;
        first: { .param .b32 in, out; st.param.b32 [in], %r2; call (out), look_up, (in); ld.param.b32 %r2, [out]; }
        second: setp.lt.u32 %p0, %id, 16; @%p0 call (%r2), double, (%r2);
        done:";
    check(declarations, body, Launch::linear(1, 32), |id| {
        [[20, 1, 2], [40, 2, 2]][usize::from(id < 16)][id as usize % 3]
    });
}

#[test]
fn shuffles_and_votes_reach_across_a_warp() {
    let scan: String = [1, 2, 4, 8, 16]
        .map(|distance| format!("shfl.sync.up.b32 %r3|%p0, %r2, {distance}, 0, -1; @%p0 add.u32 %r2, %r2, %r3;"))
        .concat();
    let warp = Launch::linear(1, 32);
    check("", &format!("mov.u32 %r2, %id; {scan}"), warp, |id| (0..=id).sum());
    check("", "shfl.sync.down.b32 %r2, %id, 3, 31, -1;", warp, |id| if id < 29 { id + 3 } else { id });
    check("", "shfl.sync.bfly.b32 %r2, %id, 5, 31, -1;", warp, |id| id ^ 5);
    check("", "shfl.sync.idx.b32 %r2, %id, 2, 0x181f, -1;", warp, |id| id / 8 * 8 + 2);
    let rank = "and.b32 %r2, %id, 1; setp.eq.u32 %p0, %r2, 1; vote.sync.ballot.b32 %r2, %p0, -1;
        mov.u32 %r3, %lanemask_lt; and.b32 %r2, %r2, %r3; popc.b32 %r2, %r2;";
    check("", rank, Launch::linear(1, 50), |id| id % 32 / 2);
}

#[test]
fn a_vote_waits_for_lanes_that_took_a_detour() {
    let body = "setp.lt.u32 %p0, %id, 5; @%p0 bra detour;
        back: vote.sync.ballot.b32 %r2, %p0, -1; bra done;
        detour: bra back;
        done:";
    check("", body, Launch::linear(1, 32), |_| 31);
}

#[test]
fn a_barrier_orders_shared_memory() {
    let body = ".shared .align 4 .b8 cells[384];
        mov.u32 %r3, %tid.x; mov.u32 %r4, cells;
        mad.lo.u32 %r5, %r3, 4, %r4; st.shared.u32 [%r5], %id;
        setp.lt.u32 %p0, %r3, 70; bar.red.popc.u32 %r6, 0, %p0;
        mad.lo.s32 %r5, %r3, -4, %r4; ld.shared.u32 %r2, [%r5+380]; mad.lo.u32 %r2, %r6, 1000, %r2;";
    check("", body, Launch::linear(9, 96), |id| 70_000 + id / 96 * 96 + 95 - id % 96);
}

#[test]
fn cooperative_blocks_can_wait_for_each_other() {
    let body = "bar.sync 0; mov.u32 %r3, %tid.x; setp.ne.u32 %p0, %r3, 0; @%p0 bra passed;
        membar.gl; red.global.add.u32 [%all], 1;
        spin: ld.acquire.gpu.global.u32 %r2, [%all]; setp.lt.u32 %p0, %r2, 4; @%p0 bra spin;
        passed: bar.sync 0; ld.volatile.global.u32 %r2, [%all];";
    check("", body, Launch::cooperative(4, 64), |_| 4);
}

#[test]
fn lanes_of_one_warp_can_share_a_lock() {
    let body = "spin: atom.global.cas.b32 %r2, [%all], 0, 1; setp.ne.u32 %p0, %r2, 0; @%p0 bra spin;
        ld.volatile.global.u32 %r2, [%all+8]; add.u32 %r2, %r2, 1; st.volatile.global.u32 [%all+8], %r2;
        st.release.gpu.global.u32 [%all], 0;";
    assert_eq!(run(body, Launch::linear(2, 8)).unwrap()[1], 16);
}

#[test]
fn the_seed_decides_a_race() {
    let ptx = module("", "ld.global.u32 %r2, [%all]; add.u32 %r2, %r2, 1; st.global.u32 [%all], %r2;");
    let outcomes = || Vec::from_iter((0..20).map(|seed| run_module(&ptx, Launch::linear(4, 128), seed).unwrap()[0]));
    assert_eq!(outcomes(), outcomes());
    assert!(BTreeSet::from_iter(outcomes()).len() > 1);
}
