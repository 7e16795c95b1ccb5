import java.util.function.LongUnaryOperator;

/** Its hot loop depends on properties, on another class, and on which subclasses are loaded. */
public class Remembered {
    static final long NUMBER = Long.getLong("number", 1);
    static final String WORD = System.getProperty("word", "plain");
    static final int[] TABLE = new int[WORD.length()];
    static final boolean FLAG = Boolean.getBoolean("flag");
    static int calls;

    static class Base { int step() { return 1; } }
    static class Sub extends Base { @Override int step() { return 2; } }

    static long withNumber(long sum) { return sum * 31 + NUMBER; }

    static long withTheRest(long sum, Base base) {
        calls++;
        return sum + WORD.charAt(0) + WORD.hashCode() + TABLE.length + (FLAG ? 5 : 7) + base.step() + Library.value();
    }

    public static void main(String[] args) throws Exception {
        Base base = (Base) Class.forName(System.getProperty("base", "Remembered$Base")).getDeclaredConstructor().newInstance();
        LongUnaryOperator[] steps = {Remembered::withNumber, sum -> withTheRest(sum, base), sum -> ~sum};
        long sum = 0;
        for (int i = 0; i < 30_000; i++) sum = steps[i % 3].applyAsLong(sum);
        System.out.println(sum + " " + calls + " " + Library.widen(new Library.Inner()));
    }
}

class Library {
    static class Outer { @Override public String toString() { return "outer"; } }
    static class Inner extends Outer {}

    static int value() { return 1000; }
    static Outer widen(Inner inner) { return inner; }
}
