// Stresses wait and notify: producers and consumers share a small buffer.
import java.util.ArrayDeque;
import java.util.concurrent.FutureTask;

public class WaitNotify extends Rounds {
    static final class Buffer {
        private final ArrayDeque<Integer> items = new ArrayDeque<>();

        synchronized void put(int item) throws InterruptedException {
            while (items.size() == 4) wait();
            items.add(item);
            notifyAll();
        }

        synchronized int take() throws InterruptedException {
            while (items.isEmpty()) wait();
            notifyAll();
            return items.remove();
        }
    }

    private final int items = scaled(5_000);

    /** Runs this many producers, and as many consumers. */
    private long exchange(int pairs, int index) throws Exception {
        Buffer buffer = new Buffer();
        ArrayDeque<FutureTask<Long>> tasks = new ArrayDeque<>();
        for (int thread = 0; thread < 2 * pairs; thread++) {
            boolean produces = thread % 2 == 0;
            tasks.add(new FutureTask<>(() -> {
                long sum = 0;
                for (int i = 0; i < items; i++) {
                    if (produces) buffer.put(i + index);
                    else sum += buffer.take();
                }
                return sum;
            }));
            new Thread(tasks.getLast()).start();
        }
        long sum = 0;
        for (FutureTask<Long> task : tasks) sum += task.get();
        return sum;
    }

    @Override
    long round(int index) throws Exception {
        return mix(exchange(1, index), exchange(3, index));
    }

    public static void main(String[] args) throws Exception {
        new WaitNotify().run();
    }
}
