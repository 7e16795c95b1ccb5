package routines;

/** IEEE 754 double precision, on the bits of a {@code double}. */
public class Doubles {
    private static final long SIGN = 1L << 63, ONE = 1L << 52, INFINITY = 0x7FFL << 52, NAN = 0xFFFL << 51;

    protected Doubles() {}

    public static long dconst_1() {
        return 0x3FFL << 52;
    }

    public static long dneg(long a) {
        return a ^ SIGN;
    }

    public static long dadd(long a, long b) {
        long large = (a & ~SIGN) < (b & ~SIGN) ? b : a, small = a ^ b ^ large;
        if ((large & ~SIGN) >= INFINITY) return (a ^ b) == SIGN ? NAN : large;
        int scale = exponent(large);
        long aligned = shiftSticky(significand(small) << 9, scale - exponent(small));
        long sum = (significand(large) << 9) + ((a ^ b) < 0 ? -aligned : aligned);
        return round((sum == 0 ? a & b : large) & SIGN, sum, scale - 9);
    }

    public static long dsub(long a, long b) {
        return dadd(a, b ^ SIGN);
    }

    public static long dmul(long a, long b) {
        long sign = (a ^ b) & SIGN, x = a & ~SIGN, y = b & ~SIGN;
        if (x > INFINITY || y > INFINITY) return NAN;
        if (x == INFINITY || y == INFINITY) return x == 0 || y == 0 ? NAN : sign | INFINITY;
        if (x == 0 || y == 0) return sign;
        int xShift = lacking(x) + 10, yShift = lacking(y) + 10, scale = exponent(x) - xShift + exponent(y) - yShift;
        x = significand(x) << xShift;
        y = significand(y) << yShift;
        int xHigh = (int) (x >> 32), yHigh = (int) (y >> 32);
        long low = Integers.product((int) x, (int) y);
        long middle = Integers.product(xHigh, (int) y) + Integers.product((int) x, yHigh) + (low >>> 32);
        long high = Integers.product(xHigh, yHigh) + (middle >>> 32);
        return round(sign, (int) (low | middle) == 0 ? high : high | 1, scale + 64);
    }

    public static long ddiv(long a, long b) {
        long sign = (a ^ b) & SIGN, x = a & ~SIGN, y = b & ~SIGN;
        if (x > INFINITY || y > INFINITY || x == y && (x == 0 || x == INFINITY)) return NAN;
        if (x == INFINITY || y == 0) return sign | INFINITY;
        if (x == 0 || y == INFINITY) return sign;
        int up = lacking(x), down = lacking(y);
        long rest = significand(x) << up, divisor = significand(y) << down, quotient = 0;
        for (int turn = 0; turn < 57; turn++) {
            quotient += quotient;
            long less = rest - divisor;
            if ((int) (less >> 32) >= 0) {
                rest = less;
                quotient |= 1;
            }
            rest += rest;
        }
        return round(sign, rest == 0 ? quotient : quotient | 1, exponent(x) - up - exponent(y) + down - 56);
    }

    public static long drem(long a, long b) {
        long x = a & ~SIGN, y = b & ~SIGN;
        if (x >= INFINITY || y > INFINITY || y == 0) return NAN;
        if (x < y) return a;
        long divisor = significand(y), rest = Integers.lrem(significand(x), divisor);
        for (int gap = exponent(x) - exponent(y); gap > 0; gap--) { // @WCA loop<=2045
            rest += rest;
            if (rest >= divisor) rest -= divisor;
        }
        return round(a & SIGN, rest, exponent(y));
    }

    public static int dcmpg(long a, long b) {
        long x = a & ~SIGN, y = b & ~SIGN;
        if (x > INFINITY || y > INFINITY) return 1;
        if (a < 0) x = -x;
        if (b < 0) y = -y;
        return x < y ? -1 : x > y ? 1 : 0;
    }

    public static int dcmpl(long a, long b) {
        return -dcmpg(b, a);
    }

    public static long i2d(int value) {
        return value < 0 ? round(SIGN, -(long) value, 0) : round(0, value, 0);
    }

    public static long l2d(long value) {
        return value == SIGN ? round(SIGN, 1, 63) : round(value & SIGN, value < 0 ? -value : value, 0);
    }

    public static long f2d(int a) {
        long sign = a & SIGN;
        if ((a & ~Floats.SIGN) >= Floats.INFINITY) return (a & ~Floats.SIGN) > Floats.INFINITY ? NAN : sign | INFINITY;
        return round(sign, Floats.significand(a), Floats.exponent(a));
    }

    public static int d2f(long a) {
        if ((a & ~SIGN) > INFINITY) return Floats.NAN;
        return Floats.round((int) (a >> 32) & Floats.SIGN, significand(a), exponent(a));
    }

    public static long d2l(long a) {
        if ((a & ~SIGN) > INFINITY) return 0;
        int scale = exponent(a);
        if (scale > 10) return a < 0 ? Long.MIN_VALUE : Long.MAX_VALUE;
        long whole = scale >= 0 ? significand(a) << scale : scale > -53 ? significand(a) >> -scale : 0;
        return a < 0 ? -whole : whole;
    }

    public static int d2i(long a) {
        long whole = d2l(a);
        return whole == (int) whole ? (int) whole : whole < 0 ? Integer.MIN_VALUE : Integer.MAX_VALUE;
    }

    /** Takes the root a digit at a time, from two digits of the radicand each. */
    protected static long squareRoot(long a) {
        if ((a & ~SIGN) == 0 || a == INFINITY) return a;
        if (a < 0 || a > INFINITY) return NAN;
        int up = lacking(a) + 10, odd = exponent(a) - up & 1;
        long digits = significand(a) << up + odd, root = 0, rest = 0;
        for (int turn = 0; turn < 56; turn++) {
            rest = rest << 2 | digits >>> 62;
            digits <<= 2;
            root += root;
            long less = rest - (root + root | 1);
            if ((int) (less >> 32) >= 0) {
                rest = less;
                root |= 1;
            }
        }
        return round(0, rest == 0 ? root : root | 1, (exponent(a) - up - odd >> 1) - 24);
    }

    /** Shifts right, and sets the lowest bit if any that was set is lost. */
    static long shiftSticky(long value, int distance) {
        long kept = distance > 63 ? 0 : value >> distance;
        return kept << distance == value ? kept : kept | 1;
    }

    /** The magnitude is {@code significand * 2^exponent}. */
    private static long significand(long a) {
        return (a & INFINITY) == 0 ? a & ONE - 1 : a & ONE - 1 | ONE;
    }

    private static int exponent(long a) {
        int biased = (int) (a >> 52) & 0x7FF;
        return biased == 0 ? -1074 : biased - 1075;
    }

    /** The bits that a significand other than zero has fewer than 53. */
    private static int lacking(long a) {
        return Integers.leadingZeros(significand(a)) - 11;
    }

    /** The double nearest to {@code magnitude * 2^scale}, and the even one on a tie. */
    private static long round(long sign, long magnitude, int scale) {
        if (magnitude == 0) return sign;
        int up = Integers.leadingZeros(magnitude) - 1, biased = scale - up + 62 + 1023;
        if (biased >= 0x7FF) return sign | INFINITY;
        magnitude <<= up;
        if (biased < 1) {
            magnitude = shiftSticky(magnitude, 1 - biased);
            biased = 1;
        }
        return sign | ((long) (biased - 1) << 52) + (magnitude + 0x1FF + (magnitude >> 10 & 1) >>> 10);
    }
}
