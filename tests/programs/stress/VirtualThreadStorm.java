// release: 21
// vm: -Xmx64m -Djdk.virtualThreadScheduler.parallelism=4
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.*;

/** Virtual and platform threads share locks, while another thread interrupts them, samples their stacks and collects. */
public class VirtualThreadStorm {
    static final Object[] MONITORS = {new Object(), new Object(), new Object()};
    static final long[] GUARDED = new long[MONITORS.length + 1];
    static final ReentrantLock LOCK = new ReentrantLock();

    static long step(int depth, SplittableRandom random, String carried) {
        if (depth > 0) return step(depth - 1, random, depth % 8 == 0 ? carried + depth : carried) + carried.length();
        int which = random.nextInt(MONITORS.length), action = random.nextInt(40);
        synchronized (MONITORS[which]) {
            long before = GUARDED[which];
            if (action < 4) Thread.yield();
            GUARDED[which] = before + action;
            if (action == 5) MONITORS[which].notifyAll();
            try {
                if (action == 6) MONITORS[which].wait(1);
            } catch (InterruptedException expected) {
                if (!Thread.holdsLock(MONITORS[which])) throw new AssertionError("woken without the lock");
            }
        }
        LOCK.lock();
        try { GUARDED[MONITORS.length] += action; } finally { LOCK.unlock(); }
        if (action == 7) LockSupport.parkNanos(10_000);
        Check.sink = new byte[2000];
        return action;
    }

    public static void main(String[] args) throws Exception {
        LongAdder total = new LongAdder();
        List<Thread> threads = new ArrayList<>();
        for (int id = 0; id < 200; id++) {
            SplittableRandom random = new SplittableRandom(id);
            threads.add((id % 50 == 0 ? Thread.ofPlatform() : Thread.ofVirtual()).start(() -> {
                for (int i = 0; i < 200; i++) total.add(step(random.nextInt(40), random, "s"));
            }));
        }
        for (int turn = 0; threads.stream().anyMatch(Thread::isAlive); turn++) {
            threads.get(turn % threads.size()).interrupt();
            Check.sink = threads.get(turn * 7 % threads.size()).getStackTrace();
            if (turn % 200 == 0) System.gc();
            LockSupport.parkNanos(200_000);
        }
        Check.show("totals", total, GUARDED);
    }
}
