import java.util.Arrays;
import java.util.List;

// Each `task…` method is refused, with the line that names it and the words after the colon.
public class Refused {
    interface Rule { int apply(int x); }
    interface Absent { int get(); }

    static final Rule DOUBLE = x -> 2 * x;
    static int limit = 4;

    static native int sample();

    static int links(int[] next, int at) {
        while (next[at] >= 0) at = next[at]; // taskChain: unbounded loop in Refused.links: state its bound
        return at;
    }

    static int even(int n) { return n == 0 ? 1 : odd(n - 1); }
    static int odd(int n) { return n == 0 ? 0 : even(n - 1); } // taskRecursion: Refused.even calls Refused.odd calls

    static void taskChain(int[] next) { for (int i = 0; i < 4; i++) links(next, i); }
    static void taskRecursion() { even(4); }

    static void taskMutableLimit() {
        for (int i = 0; i < limit; i++) {} // taskMutableLimit: unbounded loop
    }

    static void taskAnyLength(int[] values) {
        for (int i = 0; i < values.length / 16; i++) {} // taskAnyLength: unbounded loop
    }

    static void taskWraps() {
        for (int i = Integer.MAX_VALUE - 9; i <= Integer.MAX_VALUE; i++) {} // taskWraps: unbounded loop
    }

    static void taskByteWraps() {
        for (byte b = 0; b < 200; b++) {} // taskByteWraps: unbounded loop
    }

    static void taskSkipsLimit() {
        for (int i = 0; i != 9; i += 2) {} // taskSkipsLimit: unbounded loop
    }

    static void taskMayStall(boolean moves) {
        for (int i = 0; i < 9; ) if (moves) i++; // taskMayStall: unbounded loop
    }

    static void taskEndless() {
        while (true) limit++; // taskEndless: it has no exit
    }

    static void taskAnnotationAbove(int n) {
        // @WCA loop<=4
        while (n > limit) n--; // taskAnnotationAbove: unbounded loop
    }

    static void taskRelation() {
        for (int i = 0; i < 16; i++) {} // @WCA loop<16 // taskRelation: bad annotation: write
    }

    static void taskName(int n) {
        while (n > 0) n--; // @WCA loop<=limit // taskName: `limit` is no `static final` integer
    }

    static void taskNegative(int n) {
        while (n > 0) n--; // @WCA loop<=1-2 // taskNegative: negative
    }

    static void taskNoOuter(int n) {
        while (n > 0) n--; // @WCA loop<=4 outer // taskNoOuter: no such enclosing loop
    }

    static void taskOneLine(int n) {
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) {} // @WCA loop<=4 // taskOneLine: two loops start
    }

    static void taskSharedHeader(int n) {
        for (;;)
        {
            while (n > limit) n--; // @WCA loop<=4 // taskSharedHeader: share a header
            if (--limit < 0) return;
        }
    }

    static int taskNative() { return sample(); } // taskNative: Refused.sample is native
    static long taskClock() { return System.nanoTime(); } // taskClock: java.lang.System.nanoTime is native
    static String taskJoin(int n) { return "n" + n; } // taskJoin: invokedynamic
    static int taskWide(int n) { n += 1000; return n; } // taskWide: x = x + 1000
    static int taskLambda() { return DOUBLE.apply(1); } // taskLambda: a lambda may implement
    static int taskAbsent(Absent it) { return it.get(); } // taskAbsent: nothing implements
    static int taskList(List<?> list) { return list.size(); } // taskList: any class of the JDK
    static void taskFill(int[] all) { Arrays.fill(all, 0); } // taskFill: unbounded loop in java.util.Arrays.fill
    static void taskCopy(int[] all, int n) { System.arraycopy(all, 0, all, 1, n); } // taskCopy: has no bound
    static int[] taskClone(int[] all) { return all.clone(); } // taskClone: length is not known
    static void taskThrows() { throw new IllegalStateException(); } // taskThrows: every path throws
}
