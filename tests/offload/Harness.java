import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.Random;
import java.util.function.LongSupplier;

/** What every generated program shares: its data, and how it reports. */
class Harness {
    static final int N = 1_000, W = 5;
    static final double[] EDGES = {0, -0.0, -1, Double.NaN, Double.POSITIVE_INFINITY, 1e-310, -3e9, 1e19};

    static Object filled(Object array, int seed) {
        Random random = new Random(seed);
        int length = Array.getLength(array), i = 0;
        while (i < length) {
            double value = random.nextInt(20) == 0 ? EDGES[random.nextInt(EDGES.length)] : random.nextGaussian() * 300;
            if (array instanceof int[] ints) ints[i] = (int) value;
            else if (array instanceof long[] longs) longs[i] = (long) (value * value * value * value);
            else if (array instanceof float[] floats) floats[i] = (float) value;
            else if (array instanceof double[] doubles) doubles[i] = value;
            else if (array instanceof byte[] bytes) bytes[i] = (byte) value;
            else if (array instanceof short[] shorts) shorts[i] = (short) value;
            else ((char[]) array)[i] = (char) value;
            i++;
        }
        return array;
    }

    static void report(int nest, LongSupplier run, Object... arrays) {
        String outcome;
        try {
            outcome = Long.toHexString(run.getAsLong());
        } catch (ArithmeticException | ArrayIndexOutOfBoundsException e) {
            outcome = e.toString();
        }
        System.out.println("nest" + nest + ": " + outcome + " " + Arrays.deepHashCode(arrays));
    }
}
