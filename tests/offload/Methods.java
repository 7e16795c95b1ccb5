/** Static methods for --emit-ptx. */
public class Methods {
    record Pair(double first, long second) {}

    static double mix(byte a, char b, int c, long d, float e, double f) {
        Pair pair = new Pair(e * f, d % c);
        double sum = pair.first();
        for (int i = 0; i < b; i++) sum += Math.max(a * i, pair.second());
        return sum;
    }

    static void scale(float[] values, float factor) {
        for (int i = 0; i < values.length; i++) values[i] *= (float) Math.exp(factor);
    }

    static int twice(int value) { return 2 * value; }
    static long twice(long value) { return 2 * value; }

    static void print(int value) {
        System.out.println(value);
    }
}
