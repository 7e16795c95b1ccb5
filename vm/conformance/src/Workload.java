import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.IntToLongFunction;

/** A little of everything that a plugin can get wrong. Each part prints a hash of its results. */
public class Workload {
    static final double[] REALS = {0.0, -0.0, 0.1, -3.5, 1e308, Double.MIN_VALUE, Double.NaN, Double.NEGATIVE_INFINITY};
    static final int[] WHOLES = {0, 1, -1, 7, -64, 33, Integer.MIN_VALUE, Integer.MAX_VALUE};

    interface Shape {
        double area();
    }

    record Square(double side) implements Shape {
        public double area() {
            return side * side;
        }
    }

    record Strip(int length) implements Shape {
        public double area() {
            return length * 2.0;
        }
    }

    record Tree(Tree left, Tree right, int[] leaves) {
        static Tree of(int depth) {
            return depth == 0 ? null : new Tree(of(depth - 1), of(Math.max(depth - 2, 0)), new int[depth * 8]);
        }

        static long size(Tree tree) {
            return tree == null ? 0 : tree.leaves.length + size(tree.left) + size(tree.right);
        }
    }

    static long arithmetic(int turn) {
        int a = WHOLES[turn & 7], b = WHOLES[turn >> 3 & 7];
        double x = REALS[turn & 7], y = REALS[turn >> 3 & 7];
        long whole = a * 9L + a / 8 + a % 16 + (a << b) + (a >>> b) + (b == 0 ? 0 : a / b) + Math.min(a, b) + (long) x;
        return whole ^ Double.doubleToLongBits(x * 2 + y / 4) ^ Float.floatToIntBits((float) x * 2 - (x < y ? 1 : 0));
    }

    /** The second kind of receiver arrives after the call has been compiled for the first. */
    static long calls(int turn) {
        Shape shape = turn < 15_000 || turn % 3 == 0 ? new Square(turn) : new Strip(turn);
        return (long) shape.area();
    }

    static long loops(int turn) {
        int[] cells = new int[12];
        long sum = 0;
        try {
            for (int index = 0; index < cells.length + (turn % 1000 == 999 ? 1 : 0); index++) {
                cells[index] = turn * index;
                sum += cells[index / 2];
            }
        } catch (ArrayIndexOutOfBoundsException beyond) {
            sum = -sum;
        }
        return sum;
    }

    /** Several heaps' worth of garbage, with survivors that old objects point to. */
    static long garbage(Map<String, Tree> kept, int turn) {
        Tree earlier = kept.put("tree " + turn % 97, Tree.of(11));
        return Tree.size(earlier);
    }

    static void report(String part, int turns, IntToLongFunction work) {
        long hash = 0;
        for (int turn = 0; turn < turns; turn++) {
            hash = hash * 31 + work.applyAsLong(turn);
        }
        System.out.println(part + " " + hash);
    }

    public static void main(String[] args) throws InterruptedException {
        report("arithmetic", 30_000, Workload::arithmetic);
        report("calls", 30_000, Workload::calls);
        report("loops", 30_000, Workload::loops);
        Map<String, Tree> kept = new TreeMap<>();
        report("garbage", 3_000, turn -> garbage(kept, turn));

        List<Integer> shared = new ArrayList<>();
        Runnable adder = () -> {
            for (int turn = 0; turn < 20_000; turn++) {
                synchronized (shared) {
                    shared.add(turn);
                }
            }
        };
        Thread other = new Thread(adder);
        other.start();
        adder.run();
        other.join();
        report("locks", 1, turn -> shared.stream().mapToLong(Integer::longValue).sum());

        ReferenceQueue<Object> queue = new ReferenceQueue<>();
        WeakReference<Object> dead = new WeakReference<>(new Object(), queue), live = new WeakReference<>(kept, queue);
        System.gc();
        System.out.println("references " + (queue.remove(10_000) == dead) + " " + (live.get() == kept));
    }
}
