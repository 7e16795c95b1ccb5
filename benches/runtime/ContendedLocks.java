// Stresses one monitor that first two and then eight threads fight over.
public class ContendedLocks extends Rounds {
    private final int updates = scaled(1_000_000);
    private final long[] histogram = new long[64];

    private void record(long seed, int count) {
        for (int i = 0; i < count; i++) {
            seed = seed * 2_862_933_555_777_941_757L + 3_037_000_493L;
            synchronized (histogram) {
                histogram[(int) (seed >>> 58)]++;
            }
        }
    }

    @Override
    long round(int index) throws InterruptedException {
        for (Thread[] threads : new Thread[][] {new Thread[2], new Thread[8]}) {
            for (int i = 0; i < threads.length; i++) {
                long seed = 8L * index + i;
                threads[i] = new Thread(() -> record(seed, updates / threads.length));
                threads[i].start();
            }
            for (Thread thread : threads) thread.join();
        }
        long checksum = 0;
        for (long count : histogram) checksum = mix(checksum, count);
        return checksum;
    }

    public static void main(String[] args) throws Exception {
        new ContendedLocks().run();
    }
}
