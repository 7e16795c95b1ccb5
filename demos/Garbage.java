import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Random;

/** Churns a cache, and reports the heap and the longest stall. Try it with --explain=gc and with -Xmx64m. */
public class Garbage {
    static final int CAPACITY = 100_000, REQUESTS = 1_000_000;

    public static void main(String[] args) {
        Map<Integer, byte[]> cache = new LinkedHashMap<>(16, 0.75f, true) {
            @Override protected boolean removeEldestEntry(Map.Entry<Integer, byte[]> eldest) { return size() > CAPACITY; }
        };
        Random random = new Random(1);
        Runtime runtime = Runtime.getRuntime();
        for (int round = 1; round <= 5; round++) {
            long longest = 0, before = System.nanoTime();
            for (int request = 0; request < REQUESTS; request++) {
                cache.computeIfAbsent(random.nextInt(3 * CAPACITY), key -> new byte[key % 256]);
                long now = System.nanoTime();
                longest = Math.max(longest, now - before);
                before = now;
            }
            System.out.printf("round %d: %d MB used of %d MB, longest stall %.1f ms%n", round,
                (runtime.totalMemory() - runtime.freeMemory()) >> 20, runtime.totalMemory() >> 20, longest / 1e6);
        }
    }
}
