package routines;

/** The integer bytecodes that JOP has no hardware for. */
public final class Integers {
    private Integers() {}

    public static int i2b(int value) {
        return value << 24 >> 24;
    }

    public static int i2s(int value) {
        return value << 16 >> 16;
    }

    public static int idiv(int dividend, int divisor) {
        int quotient = divide(dividend, divisor, false);
        return (dividend ^ divisor) < 0 ? -quotient : quotient;
    }

    public static int irem(int dividend, int divisor) {
        int rest = divide(dividend, divisor, true);
        return dividend < 0 ? -rest : rest;
    }

    public static long ldiv(long dividend, long divisor) {
        long quotient = divide(dividend, divisor, false);
        return (dividend ^ divisor) < 0 ? -quotient : quotient;
    }

    public static long lrem(long dividend, long divisor) {
        long rest = divide(dividend, divisor, true);
        return dividend < 0 ? -rest : rest;
    }

    public static long lmul(long a, long b) {
        int crossed = (int) a * (int) (b >> 32) + (int) (a >> 32) * (int) b;
        return product((int) a, (int) b) + ((long) crossed << 32);
    }

    /** The whole product of two unsigned words. */
    static long product(int a, int b) {
        int low = (char) a * (char) b;
        int first = (a >>> 16) * (char) b + (low >>> 16);
        int second = (char) a * (b >>> 16) + (char) first;
        int high = (a >>> 16) * (b >>> 16) + (first >>> 16) + (second >>> 16);
        return (long) high << 32 | (second << 16 | (char) low) & 0xFFFF_FFFFL;
    }

    /** The value must not be zero. */
    static int leadingZeros(int value) {
        int zeros = 0;
        for (int width = 16; width > 0; width >>= 1) {
            if (value >>> 32 - width == 0) {
                value <<= width;
                zeros += width;
            }
        }
        return zeros;
    }

    static int leadingZeros(long value) {
        int high = (int) (value >> 32);
        return high != 0 ? leadingZeros(high) : 32 + leadingZeros((int) value);
    }

    /** Divides the magnitudes. The quotient's bits move in as the dividend's move out. */
    private static int divide(int bits, int divisor, boolean wantsRest) {
        if (divisor == 0) throw new ArithmeticException();
        if (bits < 0) bits = -bits;
        if (divisor < 0) divisor = -divisor;
        int rest = 0;
        for (int turn = 0; turn < 32; turn++) {
            rest = rest << 1 | bits >>> 31;
            bits <<= 1;
            if (rest - divisor >= 0) {
                rest -= divisor;
                bits |= 1;
            }
        }
        return wantsRest ? rest : bits;
    }

    private static long divide(long bits, long divisor, boolean wantsRest) {
        if (divisor == 0) throw new ArithmeticException();
        if (bits < 0) bits = -bits;
        if (divisor < 0) divisor = -divisor;
        long rest = 0;
        for (int turn = 0; turn < 64; turn++) {
            rest = rest + rest | bits >>> 63;
            bits += bits;
            long less = rest - divisor;
            if ((int) (less >> 32) >= 0) {
                rest = less;
                bits |= 1;
            }
        }
        return wantsRest ? rest : bits;
    }
}
