import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.*;
import java.util.function.IntUnaryOperator;

/** What generated methods work on, and the loop that runs one and prints a digest of all that it did. */
class Harness {
    static final int CALLS = 1500;

    interface Generated { long run(int n, int x, long y); }

    static class Box implements Cloneable {
        int i; long l; double d; byte b; char c; volatile int v; Box next;

        Box(int i) { this.i = i; }
        Box(int i, Box next) { this.i = i; this.l = i; this.next = next; }
        Box nextOrSelf() { return next == null ? this : next; }
        long digest() { return i + 31 * l + Double.doubleToLongBits(d) + b + 7 * c + 3 * v + nextOrSelf().i; }
        Box copy() {
            try { return (Box) clone(); } catch (CloneNotSupportedException e) { throw new AssertionError(e); }
        }
    }

    record Pair(int a, long b) {
        @Override public int hashCode() { return a * 31 + Long.hashCode(b); }
    }

    interface Shape { default int area(int scale) { return scale + 1; } }
    static class Square implements Shape {
        final int side;
        Square(int side) { this.side = side; }
        public int area(int scale) { return side * scale; }
    }
    static final class Cube extends Square {
        Cube(int side) { super(side); }
        public int area(int scale) { return 6 * super.area(scale); }
    }
    record Circle(int radius) implements Shape {
        public int area(int scale) { si++; return 3 * radius - scale; }
    }

    /** Has no subclass until late in the first method's run. */
    static class Base { int step(int value) { return value + 3; } }

    static final class Failure extends RuntimeException {
        private static final long serialVersionUID = 1;
        Failure() { super(null, null, false, false); }
    }

    static final int FINAL_INT = Integer.parseInt("12");
    static final Box FINAL_BOX = new Box(0);
    static final ByteBuffer LITTLE = ByteBuffer.allocate(64).order(ByteOrder.LITTLE_ENDIAN);
    static final ByteBuffer BIG = ByteBuffer.allocateDirect(64);
    static final Shape[] shapes = {new Square(2), new Circle(5), new Cube(3), new Shape() {}, new Square(-9)};
    static final int[] ints = new int[76], moreInts = new int[83];
    static int[][] grid = new int[4][80];
    static byte[] ba = new byte[99];
    static short[] sa = new short[81];
    static char[] ca = new char[77];
    static long[] la = new long[78];
    static float[] fa = new float[79];
    static double[] da = new double[80];
    static Box[] boxes = new Box[8];
    static Object[] things;
    static List<Integer> list;
    static Map<Integer, Integer> map;
    static String text;
    static Box shared;
    static Base base = new Base();
    static int si;
    static long sl;
    static double sd;

    static int apply(IntUnaryOperator function, int value) { return function.applyAsInt(value); }
    static int picky(int value) { if ((value & 255) == 77) throw new Failure(); return value >> 1; }
    static int guarded(int value) { try { return 1000 / (value & 15); } catch (ArithmeticException e) { return -1; } }
    static int recursive(int value) { return (value & 3) == 0 ? value : recursive(value - 1) * 3; }
    static synchronized int locked(int value) { return picky(value) + si++; }
    static long wide(int a, long b, double c, int d, float e, Box f, long g, double h) {
        return a + 3 * b + (long) c + 5 * d + (int) e + f.i + 7 * g + (long) h;
    }

    /** Gives the data new values, since a loop soon drives them to zero or NaN. */
    static void refill(SplittableRandom random) {
        for (int[] row : new int[][] {ints, moreInts, grid[0], grid[1], grid[2], grid[3]}) {
            Arrays.setAll(row, i -> random.nextInt() >> random.nextInt(32));
        }
        random.nextBytes(ba);
        for (int i = 0; i < 77; i++) {
            sa[i] = (short) random.nextInt();
            ca[i] = (char) random.nextInt();
            la[i] = random.nextLong() >> i;
            fa[i] = i == 20 ? -0f : random.nextInt(-500, 500) / 7f;
            da[i] = i == 50 ? Double.NaN : random.nextInt(-500, 500) / 3.0;
        }
        Arrays.setAll(boxes, i -> new Box(i, i > 4 ? boxes[1] : null));
        things = new Object[] {boxes[0], 7, shapes[2], "s", ints, null, boxes, 2.5};
        list = new ArrayList<>(List.of(3, 1, 4, 1, 5, 9, 2, 6));
        map = new HashMap<>();
        text = "0123456789abcdef".repeat(5) + (random.nextInt(8) == 0 ? "\u20ac" : "");
        shared = new Box(random.nextInt());
        sl = random.nextLong();
        sd = random.nextDouble();
    }

    static long digestOfData() {
        long digest = Arrays.deepHashCode(new Object[] {ints, moreInts, grid, ba, sa, ca, la, fa, da, list, map});
        for (Box box : boxes) digest = digest * 31 + (box == null ? 0 : box.digest());
        if (shared != null) digest += shared.digest() + (Thread.holdsLock(shared) ? 1 : 0);
        return digest + si + FINAL_BOX.digest() + LITTLE.hashCode() + BIG.hashCode();
    }

    static void run(String name, Generated method) throws ReflectiveOperationException {
        SplittableRandom random = new SplittableRandom(1);
        si = FINAL_BOX.i = FINAL_BOX.v = FINAL_BOX.b = 0;
        FINAL_BOX.l = FINAL_BOX.c = 0;
        FINAL_BOX.d = 0;
        FINAL_BOX.next = null;
        LITTLE.put(0, new byte[64]);
        BIG.put(0, new byte[64]);
        base = new Base();
        long digest = 0;
        for (int n = 0; n < CALLS; n++) {
            if (n % 50 == 0) refill(random);
            if (n == 1200) base = (Base) Class.forName("Late").getDeclaredConstructor().newInstance();
            try {
                digest = digest * 31 + method.run(n, random.nextInt() >> (n & 31), random.nextLong() >> (n & 63));
            } catch (RuntimeException e) {
                digest = digest * 37 + e.getClass().getName().hashCode();
            }
            if (n % 50 == 49) digest = digest * 41 + digestOfData();
            if (Thread.holdsLock(FINAL_BOX)) throw new AssertionError("a lock is held");
        }
        System.out.println(name + " " + digest);
    }
}

class Late extends Harness.Base {
    @Override int step(int value) { return value ^ 0x5a; }
}
