// Checks what loops and streams carry from turn to turn. Floating-point terms must count in the program's order.
import java.util.Arrays;
import java.util.stream.IntStream;

public class Reductions {
    static final int N = 5_000;

    static String integers(int[] a) {
        long sum = 7, product = 1;
        int least = Integer.MAX_VALUE, most = -5, mixed = 0, odd = 0;
        boolean hasNegative = false, hasHuge = false;
        // offloaded
        for (int value : a) { // on all cores
            sum -= value;
            product *= value | 1;
            if (value < least) least = value;
            most = value >= most ? value : most;
            mixed ^= value;
            if (value % 2 != 0) odd++;
            if (value < 0) hasNegative = true;
            if (value == 123_456) hasHuge = true;
        }
        return sum + " " + product + " " + least + " " + most + " " + mixed + " " + odd + " " + hasNegative + " " + hasHuge;
    }

    static String reals(double[] a) {
        double sum = -0.0, none = -0.0, product = 1, most = Double.NEGATIVE_INFINITY;
        float single = 1e7f;
        int count = 0;
        // offloaded
        for (int i = 0; i < a.length; i++) { // on all cores
            sum += a[i] * a[i];
            if (a[i] > 1e300) none += a[i];
            product *= 1 + a[i] / 1e12;
            most = Math.max(most, a[i]);
            if (i % 3 == 0) {
                single -= (float) a[i];
                count++;
            }
        }
        return Arrays.stream(new double[] {sum, none, product, most, single, count}).mapToObj(Double::toHexString).toList().toString();
    }

    static String records(double[] a, int[] keys, double first) {
        double best = first, worst = 0;
        int where = -1, key = -1, smallest = Integer.MAX_VALUE;
        long smallestAt = -1;
        // offloaded
        for (int i = 0; i < a.length; i++) { // on all cores
            if (a[i] > best) {
                best = a[i];
                where = i;
                key = keys[i];
            }
            double negated = -a[i];
            if (i % 5 != 0 && negated < worst) worst = negated;
            int low = keys[i] & 63;
            if (low < smallest) {
                smallest = low;
                smallestAt = i;
            }
        }
        return best + " " + where + " " + key + " " + worst + " " + smallest + " " + smallestAt;
    }

    /** The last of equal terms wins, and the loop acts on each record. */
    static int lookalikes(int[] a, int[] marks) {
        int best = 0, where = 0, highest = 0;
        for (int i = 0; i < a.length; i++) {
            int low = a[i] & 15;
            if (low >= best) {
                best = low;
                where = i;
            }
        }
        for (int i = 0; i < a.length; i++) {
            if (a[i] > highest) {
                highest = a[i];
                marks[i]++;
            }
        }
        return where + highest + Arrays.hashCode(marks);
    }

    static long pairs(int[] a, int n) {
        long count = 0;
        // offloaded
        for (int i = 0; i < n; i++) { // on all cores
            for (int j = i + 1; j < n; j++) {
                if (a[i] > a[j]) count++;
            }
        }
        return count;
    }

    /** An iteration after the one that throws would never end. */
    static long walks(int[] next, int count) {
        long steps = 0;
        try {
            // offloaded
            for (int i = 0; i < count; i++) { // on all cores
                for (int at = i; at != 0; at = next[at]) steps++;
            }
        } catch (ArrayIndexOutOfBoundsException e) {
            return -steps;
        }
        return steps;
    }

    static String streams(int[] a, double[] reals) {
        // offloaded
        int last = Arrays.stream(a).parallel().filter(value -> value % 7 == 0).reduce((left, right) -> right).orElse(-1);
        // offloaded
        double whole = Arrays.stream(a).parallel().mapToDouble(value -> value >> 8).sum();
        // offloaded
        double infinite = IntStream.range(0, N).parallel().mapToDouble(i -> 1.0 / (i - 77)).sum();
        // offloaded
        double least = Arrays.stream(reals).parallel().min().getAsDouble();
        return last + " " + whole + " " + infinite + " " + least;
    }

    public static void main(String[] args) {
        int[] a = new int[N];
        double[] reals = new double[N];
        for (int pass = 0; pass < 5; pass++) {
            for (int i = 0; i < N; i++) {
                a[i] = (i + pass) * 0x3d4d51cb >> 5;
                reals[i] = pass == 3 ? (i < 9 ? -0.0 : 0.0) : a[i] / 3.7;
            }
            if (pass == 4) reals[N / 2] = Double.NaN;
            System.out.println(integers(a) + " " + lookalikes(a, new int[N]) + " " + pairs(a, 300));
            int[] next = IntStream.range(0, N).map(i -> i / 2).toArray();
            if (pass == 2) {
                next[N / 2] = -1;
                for (int i = N / 2 + 1; i < N; i++) next[i] = i;
            }
            System.out.println(walks(next, N));
            System.out.println(reals(reals) + " " + streams(a, reals));
            System.out.println(records(reals, a, -1) + ", " + records(reals, a, Double.NaN));
        }
    }
}
