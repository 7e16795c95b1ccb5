import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.Arrays;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;

/** Litmus tests: two threads race over fresh cells, and no cell may end in a state that the memory model forbids. */
public class MemoryModel {
    static final int CELLS = 4096, STRIDE = 64, ROUNDS = Integer.getInteger("rounds", 12), PATIENCE = 2_000;
    static final VarHandle X = handle("x"), Y = handle("y"), LONGS = MethodHandles.arrayElementVarHandle(long[].class);

    static VarHandle handle(String field) {
        try {
            return MethodHandles.lookup().findVarHandle(Cell.class, field, int.class);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static final class Frozen {
        final int value;
        final int[] elements;
        Frozen() { value = 1; elements = new int[] {0, 1}; }
    }

    static final class Cell {
        volatile int u, v;
        volatile long wide;
        volatile Object left, right;
        int x, y;
        final long[] longs = new long[2];
        Frozen frozen;
        /** What the first thread saw, and the second. */
        int a, b, c;
    }

    interface Actor { void act(Cell[] cells, int from, int to); }

    /** The threads wait for each other every few cells, but not for long: they may be sharing one processor. */
    static void race(Actor actor, Cell[] cells, AtomicInteger own, AtomicInteger other) {
        int patience = PATIENCE;
        for (int from = 0; from < CELLS; from += STRIDE) {
            int turn = own.incrementAndGet();
            for (int spin = 0; other.get() < turn && spin < patience; spin++) Thread.onSpinWait();
            patience = other.get() < turn ? patience / 2 : PATIENCE;
            actor.act(cells, from, from + STRIDE);
        }
    }

    static int count(Actor first, Actor second, Predicate<Cell> outcome) throws Exception {
        Cell[] cells = new Cell[CELLS];
        AtomicInteger mine = new AtomicInteger(), theirs = new AtomicInteger();
        CyclicBarrier barrier = new CyclicBarrier(2);
        Thread other = Check.start("second", () -> {
            for (int round = 0; round < ROUNDS; round++) {
                barrier.await();
                race(second, cells, theirs, mine);
                barrier.await();
            }
        });
        int count = 0;
        for (int round = 0; round < ROUNDS; round++) {
            Arrays.setAll(cells, i -> new Cell());
            barrier.await();
            race(first, cells, mine, theirs);
            barrier.await();
            for (Cell cell : cells) count += outcome.test(cell) ? 1 : 0;
        }
        other.join();
        return count;
    }

    static void forbid(String name, Actor first, Actor second, Predicate<Cell> outcome) throws Exception {
        Check.show(name, count(first, second, outcome));
    }

    /** Each thread stores and then loads what the other stores. One of them must see the other's store. */
    static void storeBuffering() throws Exception {
        Predicate<Cell> neither = c -> c.a == 0 && c.b == 0;
        System.err.println("reorderings seen where they are allowed: " + count(
            (s, i, end) -> { for (; i < end; i++) { Cell c = s[i]; c.x = 1; c.a = c.y; } },
            (s, i, end) -> { for (; i < end; i++) { Cell c = s[i]; c.y = 1; c.b = c.x; } },
            neither));
        forbid("volatile fields",
            (s, i, end) -> { for (; i < end; i++) { Cell c = s[i]; c.u = 1; c.a = c.v; } },
            (s, i, end) -> { for (; i < end; i++) { Cell c = s[i]; c.v = 1; c.b = c.u; } }, neither);
        forbid("volatile references",
            (s, i, end) -> { for (; i < end; i++) { Cell c = s[i]; c.left = c; c.a = c.right == null ? 0 : 1; } },
            (s, i, end) -> { for (; i < end; i++) { Cell c = s[i]; c.right = c; c.b = c.left == null ? 0 : 1; } }, neither);
        forbid("volatile elements",
            (s, i, end) -> { for (; i < end; i++) s[i].a = storeAndLoad(s[i].longs, 0); },
            (s, i, end) -> { for (; i < end; i++) s[i].b = storeAndLoad(s[i].longs, 1); }, neither);
        forbid("fence and atomic update",
            (s, i, end) -> { for (; i < end; i++) { Cell c = s[i]; c.x = 1; VarHandle.fullFence(); c.a = c.y; } },
            (s, i, end) -> { for (; i < end; i++) { Cell c = s[i]; Y.compareAndSet(c, 0, 1); c.b = (int) X.getVolatile(c); } },
            neither);
    }

    static int storeAndLoad(long[] longs, int own) {
        LONGS.setVolatile(longs, own, 1L);
        return (int) (long) LONGS.getVolatile(longs, 1 - own);
    }

    /** Whoever sees the flag sees the data. The reader loads the data first too, to tempt a compiler to reuse that. */
    static void messagePassing() throws Exception {
        Predicate<Cell> stale = c -> c.a == 1 && c.b == 0;
        forbid("volatile flag",
            (s, i, end) -> { for (; i < end; i++) { Cell c = s[i]; c.x = 1; c.v = 1; c.x = 2; } },
            (s, i, end) -> { for (; i < end; i++) { Cell c = s[i]; c.c = c.x; c.a = c.v; c.b = c.x; } }, stale);
        forbid("release and acquire",
            (s, i, end) -> { for (; i < end; i++) { Cell c = s[i]; c.x = 1; Y.setRelease(c, 1); c.x = 2; } },
            (s, i, end) -> { for (; i < end; i++) { Cell c = s[i]; c.c = c.x; c.a = (int) Y.getAcquire(c); c.b = c.x; } },
            stale);
        forbid("monitor",
            (s, i, end) -> { for (; i < end; i++) { Cell c = s[i]; c.x = 1; synchronized (c) { c.y = 1; } c.x = 2; } },
            (s, i, end) -> { for (; i < end; i++) { Cell c = s[i]; c.c = c.x; synchronized (c) { c.a = c.y; } c.b = c.x; } },
            stale);
        forbid("coherence",
            (s, i, end) -> { for (; i < end; i++) X.setOpaque(s[i], 1); },
            (s, i, end) -> { for (; i < end; i++) { Cell c = s[i]; c.c = c.x; c.a = (int) X.getOpaque(c); c.b = (int) X.getOpaque(c); } },
            stale);
        forbid("final fields",
            (s, i, end) -> { for (; i < end; i++) s[i].frozen = new Frozen(); },
            (s, i, end) -> {
                for (; i < end; i++) {
                    Frozen seen = s[i].frozen;
                    if (seen != null) { s[i].a = 1; s[i].b = seen.value & seen.elements[1]; }
                }
            }, stale);
    }

    static void atomicity() throws Exception {
        Actor locked = (s, i, end) -> { for (; i < end; i++) synchronized (s[i]) { s[i].x++; } };
        Actor adding = (s, i, end) -> { for (; i < end; i++) X.getAndAdd(s[i], 1); };
        forbid("lost update under a lock", locked, locked, c -> c.x != 2);
        forbid("lost atomic addition", adding, adding, c -> c.x != 2);
        forbid("torn long",
            (s, i, end) -> { for (; i < end; i++) s[i].wide = -1; },
            (s, i, end) -> { for (; i < end; i++) { long seen = s[i].wide; s[i].a = (int) seen ^ (int) (seen >> 32); } },
            c -> c.a != 0);
        forbid("two identity hashes",
            (s, i, end) -> { for (; i < end; i++) synchronized (s[i]) { s[i].a = s[i].hashCode(); } },
            (s, i, end) -> { for (; i < end; i++) s[i].b = s[i].hashCode(); }, c -> c.a != c.b);
        // Vector code must not write back the neighbours of the elements that it changes.
        byte[] bytes = new byte[CELLS];
        count((s, i, end) -> { for (int k = i; k < i + 37; k++) bytes[k]++; },
            (s, i, end) -> { for (int k = i + 37; k < end; k++) bytes[k]++; }, c -> false);
        byte[] expected = new byte[CELLS];
        Arrays.fill(expected, (byte) ROUNDS);
        Check.show("torn neighbours", Arrays.mismatch(bytes, expected));
    }

    /** A loop that waits must see the store in the end. */
    static void progress() throws Exception {
        Cell cell = new Cell();
        Thread[] waiters = {
            Check.start("volatile", () -> { while (cell.v == 0) {} }),
            Check.start("opaque", () -> { while ((int) X.getOpaque(cell) == 0) {} }),
            Check.start("locked", () -> { while (true) synchronized (cell) { if (cell.y != 0) return; } }),
        };
        Thread.sleep(100);
        cell.v = 1;
        X.setOpaque(cell, 1);
        synchronized (cell) { cell.y = 1; }
        for (Thread waiter : waiters) waiter.join();
        Check.show("waiting loops end", true);
    }

    public static void main(String[] args) throws Exception {
        storeBuffering();
        messagePassing();
        atomicity();
        progress();
    }
}
