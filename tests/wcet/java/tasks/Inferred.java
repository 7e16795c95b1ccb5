import java.util.Arrays;

// Loops that need no annotation. Each has one path, or runs its longest, so its bound must be met exactly.
public class Inferred {
    enum Phase { INTAKE, COMPRESSION, POWER, EXHAUST }

    static final int[] TABLE = {3, 1, 4, 1, 5, 9, 2, 6};
    static final int[] TWICE = new int[2 * TABLE.length], MADE = make(12);
    static final int COMPUTED = Integer.max(5, 7);
    static final boolean TRACING = COMPUTED < 0;

    final int[] window = new int[20];
    int sum;

    static int[] make(int length) { return new int[length]; }
    static int channels() { return 6; }

    void upAndDown() { // exact
        for (int i = 3; i <= 40; i += 7) sum++;
        for (int i = 9; i >= 0; i--) sum++;
        for (int i = 0; i != 5; i++) sum++;
        for (int i = 0; i + 4 <= 18; i = i + 4) sum++;
        for (int i = 1000; 0 < i; i = i - 300) sum++;
        for (byte b = 0; b < 10; b++) sum++;
        for (char c = 'a'; c <= 'z'; c++) sum++;
        int left = 100;
        while (left-- > 0) sum++;
        int turn = 0;
        do sum++; while (++turn < 70);
    }

    void geometric(int bits) { // exact
        for (int mask = 0x80; mask != 0; mask >>= 1) sum++;
        for (int size = 1; size < 1000; size *= 3) sum++;
        while (bits != 0) bits >>>= 4;
    }

    void lengths() { // exact
        for (int value : TABLE) sum += value;
        for (int i = 0; i < TWICE.length; i++) sum++;
        for (int i = 0; i < MADE.length; i++) sum++;
        for (int i = 0; i < COMPUTED; i++) sum++;
        for (int i = window.length - 1; i > 0; i--) window[i] = window[i - 1];
        for (int value : new int[5]) sum += value;
        for (Phase phase : Phase.values()) sum += phase.ordinal();
        if (TRACING) System.out.println("sum " + sum);
    }

    void repeat(int times) {
        for (int i = 0; i < times; i++) sum++;
    }

    void arguments(int wanted) { // exact
        repeat(3);
        repeat(50);
        repeat(channels());
        repeat(Math.min(16, wanted));
        repeat(wanted & 7);
        if (wanted < 40) repeat(wanted);
        Arrays.fill(window, 1);
        System.arraycopy(TABLE, 0, window, 2, TABLE.length);
    }

    void triangles() { // exact
        for (int i = 0; i < 10; i++) {
            for (int j = i; j < 10; j++) {
                for (int k = 0; k < j - i; k++) sum++;
            }
        }
    }

    void butterflies() { // exact
        for (int span = 2; span <= 32; span <<= 1) {
            for (int start = 0; start < 32; start += span) {
                for (int j = 0; j < span / 2; j++) sum++;
            }
        }
    }

    public static void main(String[] args) {
        Inferred it = new Inferred();
        Phase.values();
        it.upAndDown();
        it.geometric(-1);
        it.lengths();
        it.arguments(39);
        it.triangles();
        it.butterflies();
        System.out.println(it.sum);
    }
}
