// release: 25
// vm: -Djdk.virtualThreadScheduler.parallelism=2 -Djdk.virtualThreadScheduler.maxPoolSize=2
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.stream.IntStream;

/** Far more virtual threads than carriers hold, enter and wait on monitors: any that kept its carrier would hang it. */
public class VirtualThreadMonitors {
    static final ScopedValue<Integer> ID = ScopedValue.newInstance();
    static long total;

    static final class Account {
        double balance;
        synchronized void add(double amount, long extra) { double before = balance; Thread.yield(); balance = before + amount + extra; }
        static synchronized void count(int amount) { long before = total; Thread.yield(); total = before + amount; }
    }

    static final class Mailbox {
        private Integer letter;
        synchronized void put(int value) throws InterruptedException { while (letter != null) wait(); letter = value; notifyAll(); }
        synchronized int take() throws InterruptedException {
            while (letter == null) wait(3);
            try { return letter; } finally { letter = null; notifyAll(); }
        }
    }

    interface Task { void run(int id) throws Exception; }

    static List<Thread> start(int count, Task task) {
        return IntStream.range(0, count).mapToObj(id -> (id % 100 == 99 ? Thread.ofPlatform() : Thread.ofVirtual()).start(() -> {
            try { task.run(id); } catch (Exception e) { Check.show("failed", e); }
        })).toList();
    }

    static void join(List<Thread> threads) throws InterruptedException { for (Thread thread : threads) thread.join(); }

    static boolean allReach(List<Thread> threads, Thread.State state) throws InterruptedException {
        return Check.await(() -> threads.stream().allMatch(thread -> thread.getState() == state));
    }

    static void holding(Object[] locks, int depth, Runnable body) {
        if (depth == 0) body.run();
        else synchronized (locks[depth % locks.length]) { holding(locks, depth - 1, body); Thread.yield(); }
    }

    public static void main(String[] args) throws Exception {
        Object lock = new Object();
        List<Thread> threads;
        synchronized (lock) {
            threads = start(500, id -> { long[] own = {id}; synchronized (lock) { total += own[0]; } });
            Check.show("blocked", allReach(threads, Thread.State.BLOCKED), threads.get(0).getStackTrace()[0].getMethodName());
            Check.garbage(20);
            System.gc();
        }
        join(threads);
        Check.show("entered", total);

        Account account = new Account();
        join(start(100, id -> {
            double real = id * 0.5;
            for (int i = 0; i < 60; i++) {
                account.add(real, i);
                Account.count(id);
                synchronized (lock) { real += 0.25; if (i % 4 == 0) Thread.yield(); }
            }
        }));
        Check.show("synchronized methods", account.balance, total);

        AtomicInteger held = new AtomicInteger();
        join(start(20, id -> {
            Object[] locks = {new Object(), new Object(), "lock " + id};
            holding(locks, 50, () -> {
                try { locks[1].wait(2); } catch (InterruptedException e) { throw new AssertionError(e); }
                if (id == 7) System.gc();
                if (Arrays.stream(locks).allMatch(Thread::holdsLock)) held.incrementAndGet();
            });
            if (Arrays.stream(locks).anyMatch(Thread::holdsLock)) held.set(-1000);
        }));
        Check.show("nested locks", held);

        AtomicInteger notified = new AtomicInteger(), interrupted = new AtomicInteger();
        threads = start(300, id -> {
            synchronized (lock) {
                try {
                    lock.wait();
                    notified.incrementAndGet();
                } catch (InterruptedException e) {
                    if (Thread.holdsLock(lock) && !Thread.currentThread().isInterrupted()) interrupted.incrementAndGet();
                }
            }
        });
        Check.show("waiting", allReach(threads, Thread.State.WAITING), threads.get(0).getStackTrace()[0].getMethodName());
        List<Thread> some = threads.subList(50, 150), rest = threads.subList(150, 300);
        synchronized (lock) {
            some.forEach(Thread::interrupt);
            Check.show("interrupted, without the lock", allReach(some, Thread.State.BLOCKED));
        }
        join(some);
        synchronized (lock) {
            System.gc();
            lock.notifyAll();
            Check.show("notified, without the lock", allReach(rest, Thread.State.BLOCKED));
        }
        join(threads);
        Check.show("woken", notified, interrupted);

        threads = start(5, id -> { synchronized (lock) { lock.wait(600_000); } });
        Check.show("timed", allReach(threads, Thread.State.TIMED_WAITING));
        for (int i = 0; i < threads.size(); i++) synchronized (lock) { lock.notify(); }
        join(threads);

        Mailbox[] boxes = Arrays.stream(new Mailbox[25]).map(none -> new Mailbox()).toArray(Mailbox[]::new);
        LongAdder received = new LongAdder();
        join(start(100, id -> ScopedValue.where(ID, id).call(() -> {
            for (int i = 0; i < 100; i++) {
                if (id % 2 == 0) boxes[id / 4].put(ID.get() * i); else received.add(boxes[id / 4].take() + ID.get());
            }
            return null;
        })));
        Check.show("mail", received);
    }
}
