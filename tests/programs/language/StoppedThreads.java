import java.util.concurrent.locks.LockSupport;

/** Thread.stop, suspend and resume, which work on JDK 17. Later releases refuse or lack them. */
public class StoppedThreads {
    static final Object LOCK = new Object();
    static volatile long turns;

    static void order(Thread thread, String name) throws Exception { Thread.class.getMethod(name).invoke(thread); }
    static long branch(int depth) { return depth == 0 ? ++turns : branch(depth - 1) + branch(depth - 1); }

    static void stop(String label, Check.Step work) throws Exception {
        turns = 0;
        Thread victim = Check.start(label, () -> Check.outcome(label, () -> { synchronized (LOCK) { work.run(); } }));
        Check.await(() -> turns > 3_000_000 || victim.getState().name().endsWith("WAITING"));
        order(victim, "stop");
        victim.join();
        synchronized (LOCK) { Check.show(label, "unlocked"); }
    }

    public static void main(String[] args) throws Exception {
        if (Runtime.version().feature() > 17) {
            Check.value("stop", () -> Thread.class.getMethod("stop").invoke(Thread.currentThread()));
            return;
        }
        stop("loop", () -> { while (true) turns++; });
        stop("recursion", () -> branch(60));
        stop("sleep", () -> Thread.sleep(600_000));
        stop("wait", LOCK::wait);
        stop("park", () -> { while (true) LockSupport.park(); });
        Check.value("itself", () -> Thread.class.getMethod("stop").invoke(Thread.currentThread()));
        Thread.interrupted();

        Thread counter = Check.start("counter", () -> { while (!Thread.interrupted()) turns++; });
        Check.await(() -> turns > 0);
        order(counter, "suspend");
        Thread.sleep(50);
        long frozen = turns;
        Thread.sleep(50);
        Check.show("suspended", turns == frozen);
        order(counter, "resume");
        Check.show("resumed", Check.await(() -> turns > frozen));
        counter.interrupt();
    }
}
