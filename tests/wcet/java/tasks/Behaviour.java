// What a call does besides running its callee. The optimised jar must print the same, with every call here inlined.
public class Behaviour {
    static final StringBuilder LOG = new StringBuilder();
    static int effects;

    interface Shape { int area(int scale); }

    static final class Square implements Shape {
        private final int side = effects + 3;

        public int area(int scale) { return side * side * scale; }
    }

    static final class Dot implements Shape {
        public int area(int scale) { return effects++; }
    }

    static class Base {
        int value = 5;

        int ignoresThis(int x) { return x + 1; }
        int countsFirst() { effects++; return value; }
        int kind() { return value; }
    }

    static class Derived extends Base {
        int extra = 9;

        @Override
        int kind() { return extra + value; }
    }

    static int nullChecks(Base a, Base b) { // no calls
        return a.ignoresThis(effects++) + b.countsFirst();
    }

    static int guards(Shape shape, Base base) { // no calls
        int sum = 0;
        for (int i = 0; i < 20; i++) sum += shape.area(i) + base.kind();
        return sum;
    }

    static int initialisation(int which) { // no calls
        effects += 100;
        return which == 0 ? Late.twice(effects) : Later.read();
    }

    static int divide(int a, int b) {
        try {
            return a / b;
        } catch (ArithmeticException zero) {
            return -1;
        } finally {
            effects++;
        }
    }

    static long bump(long wide, int[] cells, int at) {
        wide += cells[at]++;
        return wide;
    }

    static long handlers(int divisor, int at, long wide) { // no calls
        int[] cells = {1, 2};
        try {
            int quotient = divide(100, divisor);
            return bump(wide, cells, at) + wide + quotient;
        } catch (IndexOutOfBoundsException outside) {
            return wide;
        }
    }

    static void show(java.util.function.Supplier<Object> call) {
        try {
            LOG.append(call.get());
        } catch (RuntimeException thrown) {
            LOG.append(thrown.getClass().getSimpleName());
        }
        LOG.append('/').append(effects).append('\n');
    }

    public static void main(String[] args) {
        for (Base a : new Base[] {null, new Base(), new Derived()}) {
            show(() -> nullChecks(a, null));
            show(() -> nullChecks(a, a));
            for (Shape shape : new Shape[] {null, new Square(), new Dot()}) show(() -> guards(shape, a));
        }
        for (int which : new int[] {0, 0, 1, 1}) show(() -> initialisation(which));
        for (int way = 0; way < 4; way++) LOG.append(handlers(way & 1, way, 1L << 40)).append(' ').append(effects);
        System.out.println(LOG);
    }

    static class Late {
        static int unused;

        static { LOG.append("Late at ").append(effects++).append(' '); }

        static int twice(int x) { return 2 * x + effects; }
    }

    static class Later {
        static int value = effects++;

        static int read() { return value; }
    }
}
