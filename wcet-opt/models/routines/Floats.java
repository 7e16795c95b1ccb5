package routines;

/** IEEE 754 single precision, on the bits of a {@code float}. */
public final class Floats {
    static final int SIGN = 1 << 31, INFINITY = 0x7F80_0000, NAN = 0x7FC0_0000;
    private static final int ONE = 1 << 23;

    private Floats() {}

    public static int fconst_1() {
        return 0x3F80_0000;
    }

    public static int fconst_2() {
        return 0x4000_0000;
    }

    public static int fneg(int a) {
        return a ^ SIGN;
    }

    public static int fadd(int a, int b) {
        int large = (a & ~SIGN) < (b & ~SIGN) ? b : a, small = a ^ b ^ large;
        if ((large & ~SIGN) >= INFINITY) return (a ^ b) == SIGN ? NAN : large;
        int scale = exponent(large);
        int aligned = shiftSticky(significand(small) << 6, scale - exponent(small));
        int sum = (significand(large) << 6) + ((a ^ b) < 0 ? -aligned : aligned);
        return round((sum == 0 ? a & b : large) & SIGN, sum, scale - 6);
    }

    public static int fsub(int a, int b) {
        return fadd(a, b ^ SIGN);
    }

    public static int fmul(int a, int b) {
        int sign = (a ^ b) & SIGN, x = a & ~SIGN, y = b & ~SIGN;
        if (x > INFINITY || y > INFINITY) return NAN;
        if (x == INFINITY || y == INFINITY) return x == 0 || y == 0 ? NAN : sign | INFINITY;
        return round(sign, Integers.product(significand(x), significand(y)), exponent(x) + exponent(y));
    }

    public static int fdiv(int a, int b) {
        int sign = (a ^ b) & SIGN, x = a & ~SIGN, y = b & ~SIGN;
        if (x > INFINITY || y > INFINITY || x == y && (x == 0 || x == INFINITY)) return NAN;
        if (x == INFINITY || y == 0) return sign | INFINITY;
        if (x == 0 || y == INFINITY) return sign;
        int rest = significand(x), divisor = significand(y);
        int up = Integers.leadingZeros(rest) - 8, down = Integers.leadingZeros(divisor) - 8;
        rest <<= up;
        divisor <<= down;
        int quotient = 0;
        for (int turn = 0; turn < 28; turn++) {
            quotient <<= 1;
            if (rest >= divisor) {
                rest -= divisor;
                quotient |= 1;
            }
            rest <<= 1;
        }
        return round(sign, rest == 0 ? quotient : quotient | 1, exponent(x) - up - exponent(y) + down - 27);
    }

    public static int frem(int a, int b) {
        int x = a & ~SIGN, y = b & ~SIGN;
        if (x >= INFINITY || y > INFINITY || y == 0) return NAN;
        if (x < y) return a;
        int divisor = significand(y), rest = Integers.irem(significand(x), divisor);
        for (int gap = exponent(x) - exponent(y); gap > 0; gap--) { // @WCA loop<=253
            rest <<= 1;
            if (rest >= divisor) rest -= divisor;
        }
        return round(a & SIGN, rest, exponent(y));
    }

    public static int fcmpg(int a, int b) {
        int x = a & ~SIGN, y = b & ~SIGN;
        if (x > INFINITY || y > INFINITY) return 1;
        if (a < 0) x = -x;
        if (b < 0) y = -y;
        return x < y ? -1 : x > y ? 1 : 0;
    }

    public static int fcmpl(int a, int b) {
        return -fcmpg(b, a);
    }

    public static int i2f(int value) {
        if (value == SIGN) return 0xCF00_0000;
        return round(value & SIGN, value < 0 ? -value : value, 0);
    }

    public static int l2f(long value) {
        if (value == Long.MIN_VALUE) return 0xDF00_0000;
        return value < 0 ? round(SIGN, -value, 0) : round(0, value, 0);
    }

    public static int f2i(int a) {
        if ((a & ~SIGN) > INFINITY) return 0;
        int scale = exponent(a);
        if (scale > 7) return a < 0 ? Integer.MIN_VALUE : Integer.MAX_VALUE;
        int whole = scale >= 0 ? significand(a) << scale : scale > -24 ? significand(a) >> -scale : 0;
        return a < 0 ? -whole : whole;
    }

    public static long f2l(int a) {
        return Doubles.d2l(Doubles.f2d(a));
    }

    /** The magnitude is {@code significand * 2^exponent}. */
    static int significand(int a) {
        return (a & INFINITY) == 0 ? a & ONE - 1 : a & ONE - 1 | ONE;
    }

    static int exponent(int a) {
        return (a & INFINITY) == 0 ? -149 : (a >> 23 & 0xFF) - 150;
    }

    static int round(int sign, long magnitude, int scale) {
        int excess = Integers.leadingZeros(magnitude | 1L << 30) ^ 63;
        return round(sign, (int) Doubles.shiftSticky(magnitude, excess - 30), scale + excess - 30);
    }

    /** The float nearest to {@code magnitude * 2^scale}, and the even one on a tie. */
    private static int round(int sign, int magnitude, int scale) {
        if (magnitude == 0) return sign;
        int up = Integers.leadingZeros(magnitude) - 1, biased = scale - up + 30 + 127;
        if (biased >= 0xFF) return sign | INFINITY;
        magnitude <<= up;
        if (biased < 1) {
            magnitude = shiftSticky(magnitude, 1 - biased);
            biased = 1;
        }
        return sign | (biased - 1 << 23) + (magnitude + 0x3F + (magnitude >> 7 & 1) >>> 7);
    }

    /** Shifts right, and sets the lowest bit if any that was set is lost. */
    private static int shiftSticky(int value, int distance) {
        int kept = distance > 31 ? 0 : value >> distance;
        return kept << distance == value ? kept : kept | 1;
    }
}
