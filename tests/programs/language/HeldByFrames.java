// vm: -Xmx32m -XX:+UseSerialGC -XX:TieredStopAtLevel=1
import java.lang.ref.WeakReference;

/** What a frame holds on to: the objects in its variables while it runs, and no lock once it has failed. */
public class HeldByFrames {
    static final Object OUTER = new Object(), INNER = new Object();
    static Object[] ballast;
    static int total;

    static void fillTheHeap() {
        for (int size = 1 << 16; size > 0; size /= 4) {
            try {
                while (true) {
                    Object[] link = new Object[size];
                    link[0] = ballast;
                    ballast = link;
                }
            } catch (OutOfMemoryError full) {
                total++;
            }
        }
    }

    /** Optimised code has no array, and must make one when it meets the branch that it has never seen taken. */
    static synchronized void guarded(int turn) {
        int[] scratch = {turn, turn + 1, turn + 2};
        synchronized (INNER) {
            if (turn < 0) Check.sink = scratch;
            total += scratch[1];
        }
    }

    public static void main(String[] args) {
        Object unread = new Object();
        WeakReference<Object> weak = new WeakReference<>(unread);
        System.gc();
        Check.show("kept by a variable", weak.get() != null);
        unread = null;
        System.gc();
        Check.show("cleared", weak.get() == null);

        for (int turn = 0; turn < 300_000; turn++) guarded(turn);
        Check.sink = OutOfMemoryError.class; // Resolving it takes memory.
        synchronized (OUTER) {
            fillTheHeap();
            try { guarded(-1); } catch (OutOfMemoryError full) { total++; }
            ballast = null;
            Check.show("locks", Thread.holdsLock(OUTER), Thread.holdsLock(INNER), Thread.holdsLock(HeldByFrames.class));
        }
    }
}
