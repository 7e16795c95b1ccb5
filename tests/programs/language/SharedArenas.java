// release: 22
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.concurrent.CountDownLatch;

/** Closing a shared arena stops a thread that is reading its memory, even in a compiled loop. */
public class SharedArenas {
    static final int BYTES = 40 << 20;

    static long sum(MemorySegment segment) {
        long sum = 0;
        for (int i = 0; i < BYTES; i += 512) sum += segment.get(ValueLayout.JAVA_BYTE, i);
        return sum;
    }

    public static void main(String[] args) throws Exception {
        for (int round = 0; round < 5; round++) {
            Arena arena = Arena.ofShared();
            MemorySegment segment = arena.allocate(BYTES);
            CountDownLatch warm = new CountDownLatch(3);
            Thread reader = new Thread(() -> {
                try {
                    while (sum(segment) == 0) warm.countDown();
                } catch (IllegalStateException e) {
                    System.out.println(e.getMessage());
                }
            });
            reader.start();
            warm.await();
            arena.close();
            reader.join();
        }
    }
}
