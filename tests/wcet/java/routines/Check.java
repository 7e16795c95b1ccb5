package routines;

import static routines.Doubles.*;
import static routines.Floats.*;
import static routines.Heap.*;
import static routines.Integers.*;

import java.util.Arrays;
import java.util.SplittableRandom;

/** Compares the routines with what the JVM itself computes. */
public final class Check {
    private Check() {}

    private static final SplittableRandom RANDOM = new SplittableRandom(1);
    private static long a, b;

    public static void main(String[] args) {
        for (int round = 0; round < 100_000; round++) {
            a = sample(64, 52);
            b = RANDOM.nextInt(4) == 0 ? a + RANDOM.nextInt(-9, 9) ^ RANDOM.nextLong(2) << 63 : sample(64, 52);
            wide(Double.longBitsToDouble(a), Double.longBitsToDouble(b));
            a = sample(32, 23);
            b = RANDOM.nextInt(4) == 0 ? a + RANDOM.nextInt(-9, 9) ^ RANDOM.nextLong(2) << 31 : sample(32, 23);
            narrow((int) a, (int) b, Float.intBitsToFloat((int) a), Float.intBitsToFloat((int) b));
        }
        objects();
    }

    /** Bits that favour zeros, subnormals, infinities, ties and values near 1. */
    private static long sample(int width, int fractionBits) {
        long top = (1L << width - 1 - fractionBits) - 1;
        long[] exponents = {0, 0, 1, top, top - 1, top / 2 + RANDOM.nextInt(-2, 66), RANDOM.nextLong(top)};
        long fraction = RANDOM.nextLong() >> RANDOM.nextInt(64) << RANDOM.nextInt(64) & (1L << fractionBits) - 1;
        return RANDOM.nextLong(2) << width - 1 | exponents[RANDOM.nextInt(exponents.length)] << fractionBits | fraction;
    }

    private static void wide(double x, double y) {
        long[] bits = {dconst_1(), dneg(a), dadd(a, b), dsub(a, b), dmul(a, b), ddiv(a, b), drem(a, b),
            squareRoot(a), l2d(a)};
        same(Arrays.stream(bits).mapToDouble(Double::longBitsToDouble).toArray(),
            1, -x, x + y, x - y, x * y, x / y, x % y, Math.sqrt(x), a);
        same(new double[] {Float.intBitsToFloat(d2f(a)), Float.intBitsToFloat(l2f(a))}, (float) x, (float) a);
        same(new long[] {d2l(a), d2i(a), lmul(a, b)}, (long) x, (int) x, a * b);
        same(new long[] {dcmpl(a, b), dcmpg(a, b)}, x > y ? 1 : x == y ? 0 : -1, x < y ? -1 : x == y ? 0 : 1);
        if (b != 0) same(new long[] {ldiv(a, b), lrem(a, b)}, a / b, a % b);
    }

    private static void narrow(int a, int b, float x, float y) {
        int[] bits = {fconst_1(), fconst_2(), fneg(a), fadd(a, b), fsub(a, b), fmul(a, b), fdiv(a, b), frem(a, b),
            i2f(a)};
        same(Arrays.stream(bits).mapToDouble(Float::intBitsToFloat).toArray(),
            1, 2, -x, x + y, x - y, x * y, x / y, x % y, (float) a);
        same(new double[] {Double.longBitsToDouble(f2d(a)), Double.longBitsToDouble(i2d(a))}, x, a);
        same(new long[] {f2l(a), f2i(a), i2b(a), i2s(a)}, (long) x, (int) x, (byte) a, (short) a);
        same(new long[] {fcmpl(a, b), fcmpg(a, b)}, x > y ? 1 : x == y ? 0 : -1, x < y ? -1 : x == y ? 0 : 1);
        if (b != 0) same(new long[] {idiv(a, b), irem(a, b)}, a / b, a % b);
    }

    private static void objects() {
        int base = 1, derived = 5, row = 9, grid = 13, table = 17, pairs = 22;
        int[] types = {0, 3, 0, 0, 0b1, 3, 1, 0, 0b11, 1, 2, base, 0b100, 1, 3, row, 0b1000,
            -1, 5, 6, 50, 60, -2, 7, 70, 9, 90};
        memory = Arrays.copyOf(types, 200);
        free = types.length;
        int plain = new_(base), special = new_(derived), rows = multianewarray(grid, new int[] {2, 3}, 3);
        int last = memory[rows + ELEMENTS + 1];
        checkcast(special, 0);
        aastore(last, 0, plain);
        aastore(last, 1, special);
        copyArray(last, 0, last, 1, 2);
        putfield_ref(plain, 2, cloneArray(last, 3));
        int copy = memory[plain + 2];
        same(Arrays.stream(memory, copy, copy + 6).asLongStream().toArray(), row, 1, 3, plain, plain, special);
        if (instanceof_(plain, 1) || !instanceof_(special, 1) || instanceof_(0, 0)) throw new AssertionError();
        same(new long[] {tableswitch(table, 6), tableswitch(table, 7)}, 60, -1);
        same(new long[] {lookupswitch(pairs, 9, 2), lookupswitch(pairs, 8, 2)}, 90, -2);
    }

    private static void same(double[] found, double... expected) {
        same(Arrays.stream(found).mapToLong(Double::doubleToLongBits).toArray(),
            Arrays.stream(expected).mapToLong(Double::doubleToLongBits).toArray());
    }

    private static void same(long[] found, long... expected) {
        int wrong = Arrays.mismatch(found, expected);
        if (wrong >= 0) throw new AssertionError("result %d of %x, %x is %x".formatted(wrong, a, b, found[wrong]));
    }
}
