// Checks kernels while other threads collect, move their objects and store beside them, and loops that must stay put.
// vm: -Xmx64m
import java.util.Arrays;
import java.util.stream.IntStream;

public class OtherThreads {
    static final int N = 4_000;
    static volatile boolean done;
    static volatile int shared = 1;
    static Object garbage;

    static final class Late {
        static final int VALUE = announce();

        static int announce() {
            System.out.println("initialised");
            return 5;
        }
    }

    static int churn(int value) {
        for (int round = 0; round < 60; round++) value = value * 31 + (value >>> 7);
        return value;
    }

    static void evenCells(byte[] cells) {
        // offloaded
        for (int i = 0; i < N; i += 2) cells[i] += (byte) churn(i); // on all cores
    }

    static void freshRows(int[][] rows) {
        // offloaded
        for (int i = 0; i < rows.length; i++) rows[i][1] += churn(rows[i][0] + i);
    }

    static void countVisits(int[][] rows) {
        for (int i = 0; i < rows.length; i++) rows[i][0] += 1 + (churn(i) & rows[i][1]);
    }

    /** Whether each row is visited at most once, although a thread wakes in mid-run and takes the last one away. */
    static boolean survivesLostRow(int delay) throws InterruptedException {
        int[][] rows = new int[5 * N][2];
        Thread thief = new Thread(() -> {
            java.util.concurrent.locks.LockSupport.parkNanos(delay);
            rows[rows.length - 1] = null;
        });
        thief.start();
        try {
            countVisits(rows);
        } catch (NullPointerException e) {
            // The row was gone before its turn.
        }
        thief.join();
        return Arrays.stream(rows, 0, rows.length - 1).allMatch(row -> row[0] == 1);
    }

    static synchronized int locked(int value) {
        return value + 1;
    }

    static void stayPut(int[] out) {
        for (int i = 0; i < N; i++) out[i] += shared;
        for (int i = 0; i < N; i++) out[i] += locked(i);
        IntStream.range(0, N).parallel().forEach(i -> out[i] += i < 0 ? Late.VALUE : 1);
        System.out.println("not yet");
        for (int i = 0; i < N; i++) out[i] += i == N - 9 ? Late.VALUE : 1;
    }

    public static void main(String[] args) throws InterruptedException {
        byte[] cells = new byte[N];
        int[] rounds = new int[1];
        Thread neighbour = new Thread(() -> {
            while (!done) {
                for (int i = 1; i < N; i += 2) garbage = new long[cells[i]++ & 31];
                if (++rounds[0] % 64 == 0) System.gc();
            }
        });
        neighbour.start();
        long hash = 0;
        for (int pass = 0; pass < 30; pass++) {
            int[][] rows = new int[N][2];
            evenCells(cells);
            freshRows(rows);
            // offloaded
            hash = 31 * hash + Arrays.stream(rows).parallel().mapToInt(row -> churn(row[1])).sum();
        }
        done = true;
        neighbour.join();
        for (int i = 1; i < N; i += 2) cells[i] -= (byte) rounds[0];
        System.out.println(hash + " " + Arrays.hashCode(cells));
        for (int delay = 0; delay < 12; delay++) System.out.println(survivesLostRow(delay * 150_000));
        int[] out = new int[N];
        stayPut(out);
        System.out.println(Arrays.hashCode(out));
    }
}
