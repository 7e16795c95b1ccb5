// release: 21
// vm: -Djdk.virtualThreadScheduler.parallelism=1
// Stresses unmounting and mounting: virtual threads on one carrier yield in turn, from shallow and from deep stacks.
public class VirtualSwitches extends Rounds {
    private final int switches = scaled(20_000);

    private long yieldAt(int depth) {
        if (depth > 0) return yieldAt(depth - 1) + depth;
        long state = 0;
        for (int i = 0; i < switches; i++) {
            state = mix(state, i);
            Thread.yield();
        }
        return state;
    }

    @Override
    long round(int index) throws InterruptedException {
        long[] results = new long[16];
        Thread[] threads = new Thread[results.length];
        for (int i = 0; i < threads.length; i++) {
            int id = i;
            threads[id] = Thread.startVirtualThread(() -> results[id] = yieldAt(id % 2 * 100));
        }
        long checksum = index;
        for (int id = 0; id < threads.length; id++) {
            threads[id].join();
            checksum = mix(checksum, results[id]);
        }
        return checksum;
    }

    public static void main(String[] args) throws Exception {
        new VirtualSwitches().run();
    }
}
