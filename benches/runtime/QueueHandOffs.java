// Stresses park and unpark: two threads take turns through blocking queues, and then stream through a bounded one.
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;

public class QueueHandOffs extends Rounds {
    private final int turns = scaled(2_000), items = scaled(100_000);

    @Override
    long round(int index) throws Exception {
        BlockingQueue<Integer> requests = new ArrayBlockingQueue<>(64), replies = new LinkedBlockingQueue<>();
        FutureTask<Long> server = new FutureTask<>(() -> {
            for (int i = 0; i < turns; i++) replies.put(requests.take() * 3);
            long sum = 0;
            for (int i = 0; i < items; i++) sum += requests.take();
            return sum;
        });
        new Thread(server).start();
        long checksum = 0;
        for (int i = 0; i < turns; i++) {
            requests.put(i + index);
            checksum = mix(checksum, replies.take());
        }
        for (int i = 0; i < items; i++) requests.put(i);
        return mix(checksum, server.get());
    }

    public static void main(String[] args) throws Exception {
        new QueueHandOffs().run();
    }
}
