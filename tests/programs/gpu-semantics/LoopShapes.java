// Checks that loops are offloaded by their kind, however they are written.
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

public class LoopShapes {
    static final int N = 3_000, SIDE = 48;
    static int limit = N;
    static boolean verbose;

    int width = SIDE, height = SIDE + 5;
    float[] pixels = new float[width * height];

    int size() {
        return pixels.length;
    }

    static void counters(int[] a, long[] b, int stride) {
        int i = 3;
        // offloaded
        while (i < a.length) { // on all cores
            a[i] += i * i;
            i++;
        }
        // offloaded
        for (long k = 1L << 40; k < (1L << 40) + N; k++) b[(int) (k - (1L << 40))] ^= k * k; // on all cores
        // offloaded
        for (int k = 0; k != N; k++) a[k] ^= k << 3; // on all cores
        // offloaded
        for (int k = 1; k + 2 < limit; k += stride) a[k + 2] -= k; // on all cores
        // offloaded
        for (int k = N; k-- > 0; ) b[k] += a[k]; // on all cores
        // offloaded
        for (int low = 0, high = N - 1; low < high; low++, high--) a[low] += a[high]; // on all cores
        // offloaded
        for (int k = 0; k < (long) a.length / stride; k++) a[k * stride] *= 3; // on all cores
    }

    void fieldsAsBounds(float gain) {
        // offloaded
        for (int y = 0; y < height; y++) { // on all cores
            for (int x = 0, at = y * width; x < width; x++, at++) pixels[at] += gain * (x % 7 - y);
        }
        int next = 0;
        // offloaded
        for (int y = 1; y < height; y++) { // on all cores
            for (int x = 2; x < width; x++) pixels[next++] -= x * y;
        }
        pixels[next] = 1;
        // offloaded
        for (int i = 0; i < size(); i++) { // on all cores
            if (verbose) throw new IllegalStateException("pixel " + i);
            pixels[i] = Math.abs(pixels[i]) + i;
        }
    }

    static int clamp(int value, int most) {
        if (value < 0) return 0;
        return value > most ? most : value;
    }

    float[] blurWithBorders() {
        float[] skipping = new float[size()], clamping = new float[size()];
        // offloaded
        for (int y = 0; y < height; y++) { // on all cores
            for (int x = 0; x < width; x++) {
                float sum = 0;
                for (int dy = -2; dy <= 2; dy++) {
                    for (int dx = -2; dx <= 2; dx++) {
                        int u = x + dx, v = y + dy;
                        if (u >= 0 && u < width && v >= 0 && v < height) sum += pixels[v * width + u];
                    }
                }
                skipping[y * width + x] = sum / 25;
            }
        }
        // offloaded
        for (int x = 0; x < width; x++) { // on all cores
            for (int y = 0; y < height; y++) {
                clamping[y * width + x] = skipping[clamp(y - 1, height - 1) * width + Math.min(x + 1, width - 1)];
            }
        }
        return clamping;
    }

    static byte[][] life(byte[][] cells) {
        int n = cells.length;
        byte[][] next = new byte[n][n];
        // offloaded
        for (int y = 0; y < n; y++) { // on all cores
            byte[] above = cells[(y + n - 1) % n], own = cells[y], below = cells[y + 1 == n ? 0 : y + 1];
            for (int x = 0; x < n; x++) {
                int left = x == 0 ? n - 1 : x - 1, right = (x + 1) % SIDE;
                int around = above[left] + above[x] + above[right] + own[left] + own[right] + below[left] + below[x] + below[right];
                next[y][x] = (byte) (around == 3 || around == 2 && own[x] == 1 ? 1 : 0);
            }
        }
        return next;
    }

    static double[][] product(double[][] a, double[][] b) {
        double[][] c = new double[a.length][b[0].length];
        // offloaded
        for (int i = 0; i < a.length; i++) { // on all cores
            for (int k = 0; k <= i; k++) {
                for (int j = 0; j < b[0].length; j++) c[i][j] += a[i][k] * b[k][j];
            }
        }
        return c;
    }

    static void runningSums(int[] grid, int[][][] cube) {
        // offloaded
        for (int y = 0; y < SIDE; y++) { // on all cores
            for (int x = 1; x < SIDE; x++) grid[y * SIDE + x] += grid[y * SIDE + x - 1];
        }
        // offloaded
        for (int z = 0; z < cube.length; z++) { // on all cores
            for (int y = 0; y < cube[z].length; y++) {
                for (int x = cube[z][y].length - 1; x >= 0; x -= 2) cube[z][y][x] += grid[z + y + x];
            }
        }
    }

    static void tablesAndSwitches(byte[] bytes, int[] table, boolean[] flags, char[] out) {
        // offloaded
        for (int i = 0; i < bytes.length; i++) { // on all cores
            int value = table[bytes[i] & 255];
            out[i] = switch (value & 3) {
                case 0 -> flags[1] ? 'a' : 'b';
                case 1, 2 -> (char) value;
                default -> flags[i & 1] ? 'y' : 'n';
            };
        }
    }

    static void unboundedTurns(int[] steps) {
        // offloaded
        for (int i = 1; i < steps.length; i++) { // on all cores
            int count = 0;
            for (long n = i; n != 1; count++) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
            steps[i] = count;
        }
    }

    static void primes(boolean[] isPrime) {
        // offloaded
        for (int n = 2; n < isPrime.length; n++) { // on all cores
            boolean found = false;
            for (int divisor = 2; !found && divisor * divisor <= n; divisor++) found = n % divisor == 0;
            isPrime[n] = !found;
        }
    }

    static void indirect(List<Integer> list, int[] order, int[] out) {
        // offloaded
        for (int i = 0; i < list.size(); i++) out[i] += list.get(i);
        // offloaded
        for (int i = 0; i < N; i++) {
            for (int d = -1; d <= 1; d++) {
                if (order[i] + d >= 0 && order[i] + d < N) out[i] += order[order[i] + d];
            }
        }
    }

    public static void main(String[] args) {
        LoopShapes image = new LoopShapes();
        int[] a = new int[N], order = new int[N], out = new int[N];
        long[] b = new long[N];
        byte[] bytes = new byte[N];
        byte[][] cells = new byte[SIDE][SIDE];
        double[][] matrix = new double[SIDE][SIDE];
        int[][][] cube = new int[9][7][40];
        List<Integer> list = new ArrayList<>();
        for (int i = 0; i < N; i++) {
            list.add(order[i] = i * 7 % N);
            bytes[i] = (byte) (i * 37);
            cells[i % SIDE][i * i % 47] = 1;
            matrix[i % SIDE][i % 47] = 1.0 / (i + 1);
        }
        for (int pass = 0; pass < 3; pass++) {
            counters(a, b, pass + 2);
            image.fieldsAsBounds(0.3f + pass);
            System.out.println(Arrays.hashCode(a) + " " + Arrays.hashCode(b) + " " + Arrays.hashCode(image.blurWithBorders()));
            cells = life(cells);
            matrix = product(matrix, matrix);
            runningSums(a, cube);
            System.out.println(Arrays.deepHashCode(new Object[] {cells, matrix, cube, a}));
            char[] text = new char[N];
            tablesAndSwitches(bytes, a, new boolean[] {false, true}, text);
            unboundedTurns(out);
            boolean[] isPrime = new boolean[N];
            primes(isPrime);
            System.out.println(Arrays.hashCode(isPrime));
            indirect(list, order, out);
            System.out.println(Arrays.hashCode(text) + " " + Arrays.hashCode(out));
        }
    }
}
