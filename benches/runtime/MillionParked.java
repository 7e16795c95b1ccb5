// release: 21
// Parks a million virtual threads at once and wakes them. Prints the process's peak resident memory on stderr.
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.LongAdder;

public class MillionParked {
    public static void main(String[] args) throws Exception {
        Thread[] threads = new Thread[Rounds.scaled(1_000_000)];
        CountDownLatch parked = new CountDownLatch(threads.length), gate = new CountDownLatch(1);
        LongAdder sum = new LongAdder();
        for (int i = 0; i < threads.length; i++) {
            int id = i;
            threads[id] = Thread.startVirtualThread(() -> {
                parked.countDown();
                try {
                    gate.await();
                } catch (InterruptedException e) {
                    throw new AssertionError(e);
                }
                sum.add(id);
            });
        }
        parked.await();
        gate.countDown();
        for (Thread thread : threads) thread.join();
        System.out.println(sum);
        Files.readAllLines(Path.of("/proc/self/status")).stream().filter(line -> line.startsWith("VmHWM")).forEach(System.err::println);
    }
}
