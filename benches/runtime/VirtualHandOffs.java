// release: 21
// Stresses the life of virtual threads: many start, pass a token along a chain of queues, and end.
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;

public class VirtualHandOffs extends Rounds {
    private static final int TOKENS = 10;
    private final int stages = scaled(20_000);

    @Override
    long round(int index) throws InterruptedException {
        try (ExecutorService pool = Executors.newVirtualThreadPerTaskExecutor()) {
            BlockingQueue<Integer> first = new LinkedBlockingQueue<>(), last = first;
            for (int stage = 0; stage < stages; stage++) {
                BlockingQueue<Integer> from = last, to = last = new LinkedBlockingQueue<>();
                pool.submit(() -> {
                    for (int token = 0; token < TOKENS; token++) to.put(from.take() + 1);
                    return null;
                });
            }
            long checksum = 0;
            for (int token = 0; token < TOKENS; token++) {
                first.put(index + token);
                checksum = mix(checksum, last.take());
            }
            return checksum;
        }
    }

    public static void main(String[] args) throws Exception {
        new VirtualHandOffs().run();
    }
}
