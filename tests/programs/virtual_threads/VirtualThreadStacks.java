// release: 21
// vm: -Djdk.virtualThreadScheduler.parallelism=2
import java.lang.invoke.*;
import java.lang.ref.WeakReference;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.LockSupport;
import java.util.function.*;

/** Frozen frames, while objects move, code is invalidated and swept, and classes are unloaded. */
public class VirtualThreadStacks {
    static class Shape { long area(long side) { return side * side; } }
    static class Triangle extends Shape { @Override long area(long side) { return side * side / 2; } }

    /** Loaded again as a hidden class, which only its frozen frame keeps loaded. */
    public static class Guest implements Function<Runnable, String> {
        @Override public String apply(Runnable pause) { return stay(pause); }
        static String stay(Runnable pause) { pause.run(); return "guest ".concat(String.valueOf(Guest.class.isHidden())); }
    }

    static volatile Shape shape = new Shape();

    static long mixed(int depth, double real, long[] box, String text, Runnable pause) {
        if (depth == 0) { pause.run(); return box[0] + text.length(); }
        float narrow = depth * 0.25f;
        long below = box[0] + mixed(depth - 1, real + 0.5, new long[] {box[0] + depth}, depth % 50 == 0 ? text + "x" : text, pause);
        if (depth % 7 == 0) Thread.yield();
        return Check.mix(below, (long) (real * narrow) + text.length());
    }

    static long measure(long side, Runnable pause) {
        int[] removable = {(int) side};
        long before = shape.area(side);
        pause.run();
        return before + shape.area(side) + removable[0];
    }

    static int failing(int depth, int[] cleanups) {
        if (depth == 0) { Thread.yield(); throw new IllegalStateException("deep"); }
        if (depth % 10 != 0) return failing(depth - 1, cleanups) + 1;
        try { return failing(depth - 1, cleanups); } finally { Thread.yield(); cleanups[0]++; }
    }

    static <T> T nested(int depth, Supplier<T> body) { return depth == 0 ? body.get() : nested(depth - 1, body); }

    static String summary(StackTraceElement[] trace) {
        long nested = Arrays.stream(trace).filter(frame -> frame.getMethodName().equals("nested")).count();
        boolean hasCarrier = Arrays.stream(trace).anyMatch(frame -> frame.getClassName().contains("ForkJoin"));
        return nested + " nested, carrier " + hasCarrier + ", ends in " + trace[trace.length - 1].getMethodName();
    }

    static void virtual(String label, Check.Body body) throws InterruptedException {
        Thread.ofVirtual().name(label).start(() -> Check.value(label, body)).join();
    }

    /** Parks each task at its pause, runs `meanwhile`, and sums what the tasks return. */
    static long whileParked(int count, ToLongBiFunction<Integer, Runnable> task, Check.Step meanwhile) throws Throwable {
        CountDownLatch arrived = new CountDownLatch(count), gate = new CountDownLatch(1);
        Runnable pause = () -> {
            arrived.countDown();
            try { gate.await(); } catch (InterruptedException e) { throw new AssertionError(e); }
        };
        LongAdder sum = new LongAdder();
        try (ExecutorService pool = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < count; i++) { int id = i; pool.execute(() -> sum.add(task.applyAsLong(id, pause))); }
            arrived.await();
            meanwhile.run();
            gate.countDown();
        }
        return sum.sum();
    }

    static class Initialised {
        static final boolean IS_VIRTUAL;
        static { LockSupport.parkNanos(1_000_000); Thread.yield(); IS_VIRTUAL = Thread.currentThread().isVirtual(); }
    }

    public static void main(String[] args) throws Throwable {
        Check.Step collect = () -> { Check.garbage(20); System.gc(); System.gc(); };
        for (int round = 0; round < 2; round++) {
            Check.show("moved", whileParked(300, (id, pause) -> mixed(id, id, new long[] {id}, "t" + id, pause), collect));
        }

        long warm = 0;
        for (int i = 0; i < 200_000; i++) warm += measure(i, Thread::onSpinWait);
        Check.show("before the subclass", warm, whileParked(3000, VirtualThreadStacks::measure, () -> {}));
        Check.show("deoptimised", whileParked(3000, VirtualThreadStacks::measure, () -> {
            shape = (Shape) Class.forName("VirtualThreadStacks$Triangle").getDeclaredConstructor().newInstance();
            collect.run();
        }));

        byte[] guest = VirtualThreadStacks.class.getResourceAsStream("VirtualThreadStacks$Guest.class").readAllBytes();
        for (int calls : new int[] {0, 30_000}) {
            AtomicReference<WeakReference<Class<?>>> loaded = new AtomicReference<>();
            Check.show("guest", whileParked(1, (id, pause) -> {
                try {
                    Class<?> hidden = MethodHandles.lookup().defineHiddenClass(guest, true).lookupClass();
                    loaded.set(new WeakReference<>(hidden));
                    @SuppressWarnings("unchecked") var made = (Function<Runnable, String>) hidden.getConstructor().newInstance();
                    for (int i = 0; i < calls; i++) made.apply(i % 2 == 0 ? Thread::onSpinWait : () -> {});
                    return made.apply(pause).length();
                } catch (ReflectiveOperationException e) { throw new AssertionError(e); }
            }, () -> { collect.run(); Check.show("kept while frozen", loaded.get().get() != null); }));
            Check.show("unloaded afterwards", Check.collectUntil(() -> loaded.get().get() == null));
        }

        virtual("exception through frozen frames", () -> {
            int[] cleanups = {0};
            try { return failing(95, cleanups); } catch (IllegalStateException e) { return cleanups[0] + " " + e.getStackTrace().length; }
        });
        virtual("own trace", () -> nested(40, () -> { Thread.yield(); return summary(new Throwable().getStackTrace()); }));
        virtual("walker", () -> nested(40, () -> {
            Thread.yield();
            return StackWalker.getInstance().walk(frames -> {
                Thread.yield();
                return summary(frames.map(StackWalker.StackFrame::toStackTraceElement).toArray(StackTraceElement[]::new));
            });
        }));
        virtual("pinned by an initialiser", () -> Initialised.IS_VIRTUAL);

        AtomicInteger stage = new AtomicInteger();
        Thread watched = Thread.startVirtualThread(() -> nested(30, () -> {
            while (stage.get() == 0) LockSupport.park();
            stage.set(2);
            while (stage.get() == 2) Thread.onSpinWait();
            return null;
        }));
        Check.await(() -> watched.getState() == Thread.State.WAITING);
        Check.show("unmounted trace", summary(watched.getStackTrace()));
        stage.set(1);
        LockSupport.unpark(watched);
        Check.await(() -> stage.get() == 2);
        Check.show("mounted trace", summary(watched.getStackTrace()));
        Check.show("carriers hide it", Thread.getAllStackTraces().values().stream().flatMap(Arrays::stream)
            .noneMatch(frame -> frame.getMethodName().equals("nested")));
        stage.set(3);
        watched.join();

        ThreadLocal<Integer> local = new ThreadLocal<>();
        Check.show("identity on any carrier", whileParked(8, (id, pause) -> {
            Thread self = Thread.currentThread();
            local.set(id);
            pause.run();
            long same = 0;
            for (int i = 0; i < 5_000; i++) {
                Thread.yield();
                if (Thread.currentThread() == self && local.get().equals(id)) same++;
            }
            return same;
        }, () -> {}));
    }
}
