import java.util.function.IntToLongFunction;
import java.util.function.IntUnaryOperator;

/** The classes that Mutants damages, and the types that they share. None can name an identity hash or a clock. */
public class Specimens {
    public interface Shape { default int area(int scale) { return scale + 1; } }

    public static class Square implements Shape {
        public int side;
        protected long weight;
        public Square(int side) { this.side = side; }
        public int area(int scale) { return side * scale; }
        protected int hidden() { return 7; }
    }

    public static final class Dot implements Shape {}

    /** Nested `finally` blocks as old compilers wrote them. One is left by a jump, and one by a handler. */
    static byte[] subroutines() {
        String code = """
            limits 6 9, iload 1, i2l, lstore 2, iconst_2, istore 7,
            LOOP:, sipush 100, iload 1, sipush 50, isub, idiv, i2l, lload 2, ladd, lstore 2, END:, jsr OUTER, goto NEXT,
            CAUGHT:, astore 6, jsr OUTER, aload 6, instanceof java/lang/ArithmeticException, ifne NEXT, aload 6, athrow,
            NEXT:, iload 7, iconst_1, isub, dup, istore 7, ifgt LOOP,
            ldc_w text, astore 8, jsr LAST, aload 8, invokevirtual java/lang/String length ()I, istore 8, jsr LAST,
            iload 8, i2l, lload 2, ladd, lreturn,
            OUTER:, astore 4, GUARDED:, sipush 70, iload 1, sipush 60, isub, idiv, ifgt NEXT, UNGUARDED:, jsr INNER, goto BACK,
            FAILED:, pop, jsr INNER, BACK:, ret 4,
            INNER:, astore 5, lload 2, lload 2, ladd, lconst_1, ladd, lstore 2, ret 5,
            LAST:, astore 5, lload 2, lconst_1, lsub, lstore 2, ret 5,
            catch LOOP END CAUGHT java/lang/Throwable, catch GUARDED UNGUARDED FAILED java/lang/ArithmeticException""";
        return new Asm(Asm.PUBLIC, "Subroutines", Asm.OBJECT, "java/util/function/IntToLongFunction").version(49)
            .constructor().method(Asm.PUBLIC, "applyAsLong", "(I)J", code).bytes();
    }
}

class Numbers implements IntToLongFunction {
    static final long LARGE = 1L << 40;
    static double total = 0.5;
    byte b; char c; short s; boolean z; float f = 1.5f; long l;

    static byte narrow(int x, long y) { return (byte) (x ^ y); }
    static boolean odd(char c) { return (c & 1) != 0; }

    public long applyAsLong(int n) {
        int i = n * 1103515245 + 12345, j = (i >>> 7) % 1000 - (n << 3) / 7;
        long k = l += (i * LARGE >> n) - j;
        double d = total = total / 3 + k % 1001 - -f;
        f = (float) d * 0.25f % 77;
        b += (byte) i; c = (char) (c - j); s = (short) (k >>> 9 | n);
        z = odd(c) ^ (d < f);
        return narrow(j, k) + b + c + s + (z ? (long) d : (int) f) + (k > i ? -k : ~j & i);
    }
}

class Branches implements IntToLongFunction {
    @SuppressWarnings("fallthrough")
    public long applyAsLong(int n) {
        long sum = 0;
        int last = 1;
        rows:
        for (int row = 0; row < 3; row++) {
            for (int column = n & 3; column > 0; column--) {
                switch ((n + column) % 7) {
                    case 0: sum += row;
                    case 1: last++; break;
                    case 2: continue rows;
                    case 3: if (n > 400) break rows;
                    default: sum = sum * 3 + last;
                }
            }
            switch (n * row) { case 10 -> last = 5; case 1000 -> sum--; default -> last += row; }
        }
        do { last >>= 1; sum++; } while (last > 1 && n != 7 || last > 9);
        return sum + (n % 5 == 0 ? last : n < 300 ? 2 : 3);
    }
}

class Cells implements IntToLongFunction {
    final int[] ints = new int[20];
    final byte[] bytes = new byte[20];
    final boolean[] flags = new boolean[4];
    Object[] things = new String[2];

    public long applyAsLong(int n) {
        long[][] grid = new long[2][3];
        char[] chars = {'a', (char) n};
        for (int i = 0; i < 18; i++) ints[i] += bytes[i + 1] * n + i;
        bytes[n % 20]++;
        grid[n & 1][n % 3] = ints[n % 19]--;
        flags[n & 3] ^= n % 3 == 0;
        things[n & 1] = n % 7 == 0 ? null : "text";
        int[] copy = ints.clone();
        System.arraycopy(copy, 1, ints, 0, n & 7);
        double[] one = new double[1];
        one[0] += copy.length;
        return grid[1][2] + chars[1] + (long) one[0] + (flags[1] ? copy[3] : 0) + (things[0] instanceof String ? 1 : 0);
    }
}

class Dispatch extends Specimens.Square implements IntToLongFunction {
    static Specimens.Shape kept = new Specimens.Dot();
    Dispatch next;

    Dispatch() { this(3, null); }
    Dispatch(int side, Dispatch next) { super(side > 0 ? side : 1); this.next = next; }

    @Override public int area(int scale) { return super.area(scale) + hidden(); }
    private long weigh(long by, Object other) { return weight += other == this ? by : 1; }

    public long applyAsLong(int n) {
        Specimens.Shape shape = n % 3 == 0 ? new Specimens.Square(n) : n % 3 == 1 ? kept : this;
        Dispatch local = new Dispatch(n % 4 == 0 ? n : -n, n > 550 ? this : null);
        if (n % 100 == 99) kept = local;
        if (shape instanceof Specimens.Square) local.side += ((Specimens.Square) shape).side;
        return shape.area(n) + local.weigh(n, shape) + (local.next == null ? local.area(2) : local.next.weigh(2, this));
    }
}

class Handlers implements IntToLongFunction {
    static final IllegalStateException FAILURE = new IllegalStateException();
    final int[] table = {1, 2, 3, 4, 5, 6, 7};
    long count;

    int risky(int n) {
        try {
            if (n % 41 == 0) throw FAILURE;
            return 100 / (n % 37);
        } finally {
            count++;
        }
    }

    public long applyAsLong(int n) {
        long sum = n;
        String name = n % 53 == 0 ? null : "name";
        for (int i = 0; i < 2; i++) {
            try {
                try {
                    sum += risky(n + i);
                    sum += table[n % 59 / 8];
                } catch (ArithmeticException | IllegalStateException e) {
                    sum = e == FAILURE ? -sum : sum * 2;
                    continue;
                }
                sum += name.length();
            } catch (RuntimeException e) {
                name = "other";
            }
        }
        return sum + count;
    }
}

class Locks implements IntToLongFunction {
    final Object lock = new Object();
    volatile int count;

    synchronized int add(int n) { return count += 10 / (n % 97); }

    public long applyAsLong(int n) {
        Object local = new int[1], first = n % 2 == 0 ? lock : this;
        long held = Thread.holdsLock(lock) ? 100 : 0;
        try {
            synchronized (first) {
                synchronized (local) {
                    held += add(n);
                }
                if (Thread.holdsLock(this)) return held;
            }
        } catch (ArithmeticException e) {
            held--;
        }
        return held + count;
    }
}

class Modern implements IntToLongFunction {
    static final String NAME = "na\u00efve";
    java.util.List<String> names = new java.util.ArrayList<>();

    static <T extends Number> int twice(T number) throws ArithmeticException { return 2 * number.intValue(); }

    public long applyAsLong(int n) {
        IntUnaryOperator operator = n % 2 == 0 ? x -> x + n + names.size() : Modern::twice;
        String text = NAME + n + 'c' + 0.5f;
        if (n % 100 == 0) names.add(text);
        return operator.applyAsInt(text.length()) + (Modern.class.isInstance(this) ? text.charAt(5) : 0);
    }
}
