import java.util.stream.IntStream;

/** Loops for --explain=gpu, each with part of its verdict, and loops whose traffic is counted. */
public class Choices {
    static final int N = 1 << 16;
    static volatile int shared;

    static void verdicts(int[] a, Object[] objects) {
        for (int i = 0; i < 999; i++) a[i] = i; // runs on the GPU
        for (int y = 0; y < 30; y++) for (int x = 0; x < 40; x++) a[y * 40 + x]++; // the turns of an inner loop
        for (int i = 1; i < 999; i++) a[i] += a[i - 1]; // may write what Choices.java:11 reads in another turn
        for (int i = 0, hash = 0; i < 999; i++) a[i] = hash = 31 * hash + i; // what the one before left
        for (int i = 0; i < 999; i++) if (a[i] == 5) break; // it may end early
        for (int i = 0; i < 999; i++) objects[i] = a; // stores a reference
        for (int i = 0; i < 999; i++) a[i] = shared; // accesses a volatile variable
        for (int i = 0; i < 999; i++) a[i] = (int) System.nanoTime(); // a call of java.lang.System.nanoTime
        IntStream.range(0, 999).parallel().sorted().limit(5).sum(); // needs to see several elements
    }

    static void step(int[] from, int[] to, int count) {
        for (int i = 0; i < count; i++) to[i] = from[i] + i;
    }

    public static void main(String[] args) {
        int[] a = new int[N], b = new int[N];
        if (args[0].equals("verdicts")) {
            verdicts(a, new Object[N]);
            return;
        }
        for (int round = 0; round < 20; round++) {
            step(a, b, args[0].equals("slice") ? 2_000 : N);
            int[] swapped = a;
            a = b;
            b = swapped;
        }
    }
}
