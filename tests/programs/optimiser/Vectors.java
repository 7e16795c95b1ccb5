// Loops that can be vectorised, and near misses, on awkward values, lengths, offsets and overlaps.
import java.util.Arrays;
import java.util.Random;

public class Vectors {
    interface Loop { long run(Vectors v, int from, int to); }

    static final int SIZE = 700;
    static final long[] EDGES = {0, -1, 1, 127, 128, -32768, 65535, Integer.MIN_VALUE, Integer.MAX_VALUE, Long.MIN_VALUE};
    static final double[] REAL_EDGES = {0.0, -0.0, 0.5, -2.5, 1e-310, 2147483648.0, -3e9, 1e300, -1 / 0.0, Double.NaN};

    byte[] b = new byte[SIZE], b2 = new byte[SIZE];
    boolean[] z = new boolean[SIZE];
    short[] s = new short[SIZE];
    char[] c = new char[SIZE];
    int[] x = new int[SIZE], y = new int[SIZE];
    long[] l = new long[SIZE], m = new long[SIZE];
    float[] f = new float[SIZE], g = new float[SIZE];
    double[] d = new double[SIZE], e = new double[SIZE];
    int k;
    float factor;

    Vectors(Random random, int round) {
        for (int i = 0; i < SIZE; i++) {
            l[i] = integer(random);
            m[i] = integer(random);
            b[i] = (byte) (x[i] = (int) integer(random));
            b2[i] = (byte) (y[i] = (int) integer(random));
            s[i] = (short) integer(random);
            c[i] = (char) integer(random);
            f[i] = (float) (d[i] = real(random, round));
            g[i] = (float) (e[i] = real(random, round));
        }
        if (round % 3 == 0) {
            y = x;
            e = d;
            b2 = b;
        }
        k = random.nextInt(70);
        factor = k / 3f;
    }

    static long integer(Random random) {
        return random.nextInt(4) == 0 ? EDGES[random.nextInt(EDGES.length)] : random.nextLong() >> random.nextInt(64);
    }

    /** Most rounds have no NaN, which would hide the other values of a reduction. */
    static double real(Random random, int round) {
        int edges = REAL_EDGES.length - (round % 4 == 0 ? 0 : 2);
        return random.nextInt(4) == 0 ? REAL_EDGES[random.nextInt(edges)] : random.nextDouble() * 2000 - 1000;
    }

    Vectors copy() {
        Vectors copy = new Vectors(this);
        if (x == y) {
            copy.y = copy.x;
            copy.e = copy.d;
            copy.b2 = copy.b;
        }
        return copy;
    }

    Vectors(Vectors v) {
        b = v.b.clone(); b2 = v.b2.clone(); s = v.s.clone(); c = v.c.clone(); x = v.x.clone(); y = v.y.clone();
        l = v.l.clone(); m = v.m.clone(); f = v.f.clone(); g = v.g.clone(); d = v.d.clone(); e = v.e.clone();
        k = v.k;
        factor = v.factor;
    }

    long digest() {
        return Arrays.deepHashCode(new Object[] {b, b2, z, s, c, x, y, l, m, f, g, d, e});
    }

    static long bits(double value) {
        return Double.doubleToLongBits(value);
    }

    static final Loop[] LOOPS = {
        (v, p, q) -> { for (int i = p; i < q; i++) v.b[i] = (byte) (v.b[i] + v.b2[i] ^ v.k); return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.b[i] = (byte) (v.b[i] * v.b2[i] - (v.b[i] >> 3)); return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.b[i] = v.b[i] < v.b2[i] ? v.b2[i] : (byte) -v.b[i]; return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.c[i] = (char) (v.b[i] & 0xff); return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.b[i] = (byte) v.c[i]; return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.b[i] = (byte) (v.l[i] >> 37); return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.z[i] = v.d[i] <= v.e[i]; return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.s[i] = (short) (v.s[i] * v.c[i] + (v.s[i] >> 5) + (v.c[i] >>> 9)); return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.s[i] = (short) ((v.s[i] >>> 9) + (v.c[i] << 3) + (v.b[i] << 17)); return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.c[i] = v.c[i] > 'Z' ? v.c[i] : (char) (v.c[i] + 32); return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.x[i] = v.x[i] * v.y[i] + (byte) v.y[i] - (short) v.x[i] + i; return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.x[i] = v.x[i] << v.y[i] ^ v.x[i] >> v.k ^ v.y[i] >>> v.x[i]; return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.x[i] = Integer.rotateLeft(v.y[i], 7) + Math.abs(v.x[i]); return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.x[i] = v.y[i] / 7 + v.x[i] % 16; return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.x[i] = v.k > 30 ? v.x[i] + 1 : v.y[i] * 3; return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.l[i] = v.l[i] * v.m[i] - v.x[i] + (v.y[i] & 0xffffffffL) * i; return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.l[i] = v.l[i] >> v.x[i] ^ v.m[i] << v.k ^ v.m[i] >>> v.y[i]; return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.l[i] = Math.min(v.l[i], v.m[i]) + Math.max(v.l[i], v.c[i]); return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.l[i] = v.l[i] == v.m[i] ? v.b[i] : -v.m[i]; return 0; },
        (v, p, q) -> { long t = v.l[0]; for (int i = p; i < q; i++, t -= 77) v.m[i] = t; return t; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.f[i] = v.f[i] * v.factor - Math.abs(v.g[i]) / -v.f[i]; return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.f[i] = Math.min(v.f[i], v.g[i]); return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.f[i] = v.f[i] > 0 ? (float) Math.sqrt(v.f[i]) : v.x[i]; return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.f[i] = Math.fma(v.f[i], v.g[i], (float) v.d[i]); return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.d[i] = Math.max(v.d[i], v.e[i]); return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.d[i] = Math.floor(v.d[i]) * Math.ceil(v.f[i]) - Math.rint(v.e[i]) / v.x[i]; return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.d[i] = Math.fma(Math.sqrt(v.d[i]), -v.e[i], Math.abs(v.d[i])); return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.x[i] = (int) v.f[i] + 3 * (int) v.d[i]; return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.s[i] = (short) (v.f[i] * 50); return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.l[i] = (long) v.d[i]; return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.f[i] = Float.intBitsToFloat(v.x[i] & 0xbfffffff); return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.x[i + 1] = v.y[i] + 1; return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.x[i] = v.x[i + 1] + v.y[i + 2]; return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.x[i + v.k] = v.y[i] * 5 + 1; return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.b[i + 40] += v.b2[i + v.k]; return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) { v.x[i] = i; v.l[i] = v.y[i + v.k / 4]; v.y[i + 3] = -i; } return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) v.d[i] += v.e[v.k] * v.d[i + 20]; return 0; },
        (v, p, q) -> { int j = v.k; for (int i = p; i <= q; i++) v.y[j++] = v.x[i] + 1; return j; },
        (v, p, q) -> { for (int i = q; i > p; i--) v.x[i] = v.y[i - 1]; return 0; },
        (v, p, q) -> { for (int i = q; i >= p; i--) v.x[i + 1] = v.x[i] * 3 + i; return 0; },
        (v, p, q) -> { for (int i = q; i >= p; i--) v.x[i] = v.y[i + v.k] + v.x[v.k]; return 0; },
        (v, p, q) -> { for (int i = q; i >= p + v.k; i--) v.s[i] = (short) Math.max(v.s[i], v.s[i - v.k] + 1); return 0; },
        (v, p, q) -> { long t = 0; for (int i = p; i < q; i++) t += (v.b[q - i] ^= v.b2[q + 20 - i]) * (long) i; return t; },
        (v, p, q) -> { int t = 0; for (int i = p; i < q; i++) t += Long.bitCount(v.l[i]) * Integer.bitCount(v.x[i]); return t; },
        (v, p, q) -> { for (int i = p; i < q; i++) { v.d[i] = v.d[i] * 1e9 % v.e[i + 1]; v.f[i] %= v.g[i]; v.e[i] %= 0.1; v.g[i] = v.x[i] % 0.3f; } return 0; },
        (v, p, q) -> { int t = v.k; for (int i = p; i < q; i++) t += v.x[i] * v.y[i] - v.b[i]; return t; },
        (v, p, q) -> { int t = 5; for (int i = p; i < q; i++) if (v.b[i] < 0) t++; else t -= v.k; return t; },
        (v, p, q) -> { long t = 3; for (int i = p; i < q; i++) t *= v.l[i] | 1; return t; },
        (v, p, q) -> { long t = 0; int u = -1; for (int i = p; i < q; i++) { t += v.x[i]; u ^= v.s[i]; } return t * 31 + u; },
        (v, p, q) -> { int t = 0, u = -1; for (int i = p; i < q; i++) { t |= 1 << v.b[i]; u &= v.x[i] | 0xffff0; } return t * 31L + u; },
        (v, p, q) -> { int t = v.k; long u = 9; for (int i = p; i < q; i++) { if (v.c[i] > t) t = v.c[i]; u = Math.min(u, v.l[i]); } return t * 31L + u; },
        (v, p, q) -> { float t = 0; double u = -0.0; for (int i = p; i < q; i++) { t = Math.min(t, v.f[i]); u = Math.max(v.d[i], u); } return bits(t) * 31 + bits(u); },
        (v, p, q) -> { float t = 0; for (int i = p; i < q; i++) t += v.f[i]; return bits(t); },
        (v, p, q) -> { double t = 0; for (int i = p; i < q; i++) if (v.d[i] > t) t = v.d[i]; return bits(t); },
        (v, p, q) -> { int t = 0; for (int i = p; i < q; i++) v.y[i] = t += v.x[i]; return t; },
        (v, p, q) -> { int t = 0; for (int i = p; i < q; i++) t = v.x[i] - t; return t; },
        (v, p, q) -> { int t = 0; for (int i = p; i < q; i++) t = t + v.x[i] ^ v.y[i]; return t; },
        (v, p, q) -> { int t = 0; for (int i = p; i < q; i++) t = v.x[i] > 0 ? t + 1 : 0; return t; },
        (v, p, q) -> { int t = 0; for (int i = p; i < q; i++) t += t < 900 ? v.b[i] : 1; return t; },
        (v, p, q) -> { int t = 0; for (int i = Integer.MAX_VALUE - q * 37; i < Integer.MAX_VALUE - p; i++) t += i * i >> 3; return t; },
        (v, p, q) -> { long t = 0; for (int i = Integer.MIN_VALUE + q * 37; i > Integer.MIN_VALUE + p; i--) t += i >> 3; return t; },
        (v, p, q) -> { int w = v.x[q]; for (int i = p; i < q + 9; i++) if (v.x[i] == w) return i; return -1; },
        (v, p, q) -> { int i = p; while (i < q && (v.b[i] != v.k || v.k < 0)) i++; return i; },
        (v, p, q) -> { for (int i = p; i < q; i++) if (v.b[i] == 77) return i; return -1; },
        (v, p, q) -> { for (int i = p; i < q; i++) { if (v.c[i] == v.k + 200) return i; if (v.l[i] >> 9 == 3) return -i; } return 0; },
        (v, p, q) -> { for (int i = q; i >= p; i--) if (v.s[i] >> 2 == v.k + 1) return i; return -1; },
        (v, p, q) -> { for (int i = p; i < q; i++) if (!(v.d[i] != 0.5 || v.f[i + 1] <= 900)) return i; return -1; },
        (v, p, q) -> { for (int i = p; i < q; i++) if (!(v.g[i] * 0.001f < 0.99f)) return i; return -1; },
        (v, p, q) -> { long t = 0; for (int i = p; i < q; i++) { if (v.b[i] == 99) break; t += v.x[i]; } return t; },
        (v, p, q) -> { long t = 0; for (int i = p; i < q; i++) { t += v.x[i]; if (v.b[i] == 99) break; } return t; },
        (v, p, q) -> { int i = q; for (; i > p && v.x[i] >> 3 != 5; i--) v.y[i + 1] = v.x[i]; return i; },
        (v, p, q) -> { int i = p; for (; i < q; i++) { v.x[i]++; if (v.b[i] == 99) break; } return i; },
        (v, p, q) -> { for (int i = p; i < q; i++) { if (v.x[i] == 424242) throw new Error(); v.y[i] += 3; } return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) if (v.x[i] > v.k) v.y[i] = v.x[i] - 1; return 0; },
        (v, p, q) -> { for (int i = p; i < q; i++) if (v.b[i] != 0) v.b2[i] += 3; else v.s[i] = 9; return 0; },
        (v, p, q) -> { for (int i = q; i >= p; i--) if (v.d[i] < v.e[i]) v.f[i] *= 2; else v.l[i] ^= v.m[i]; return 0; },
        (v, p, q) -> { int t = 0; for (int i = p; i < q; i++) if (v.b[i] > 0) t += v.x[i]; return t; },
        (v, p, q) -> { int[] few = new int[q / 2]; for (int i = p; i < q; i++) if (i < few.length) few[i] = i; return Arrays.hashCode(few); },
        (v, p, q) -> { int t = 1; for (int i = p; i <= q * 90; i += 3) t = t * 31 + i; return t; },
    };

    public static void main(String[] args) {
        Random random = new Random(8);
        long[] digests = new long[LOOPS.length];
        for (int round = 0; round < 48; round++) {
            Vectors original = new Vectors(random, round);
            int from = random.nextInt(20), to = round < 6 || round % 2 == 0 ? 600 - round : random.nextInt(90);
            for (int index = 0; index < LOOPS.length; index++) {
                Vectors v = original.copy();
                digests[index] = Check.mix(Check.mix(digests[index], LOOPS[index].run(v, from, to)), v.digest());
            }
        }
        for (int index = 0; index < LOOPS.length; index++) Check.show("loop " + index, digests[index]);
    }
}
