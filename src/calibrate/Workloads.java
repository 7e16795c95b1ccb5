import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.LongSupplier;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Prints, for each of a few common kinds of work, the nanoseconds of its fastest round. */
public class Workloads {
    static final long NANOSECONDS_EACH = 100_000_000;
    static final int LEAST_ROUNDS = 3, SIZE = 1000;
    static final Pattern ADDRESS = Pattern.compile("([a-z]+)(\\d+)@(\\w+)\\.org");
    static final List<String> WORDS = new ArrayList<>();
    static long checksum;

    interface Term { long value(long x); }
    record Sum(Term left, Term right) implements Term {
        public long value(long x) { return left.value(x) + right.value(x); }
    }
    record Scaled(Term term, int factor) implements Term {
        public long value(long x) { return factor * term.value(x); }
    }
    record Point(double x, double y) { Point towards(Point to) { return new Point((x + to.x) / 2, (y + to.y) / 2); } }

    static Term term(int depth) {
        return depth == 0 ? x -> x : new Sum(term(depth - 1), new Scaled(term(depth - 1), depth));
    }

    static long maps() {
        Map<String, Integer> lengths = new HashMap<>();
        Map<Integer, Integer> counts = new TreeMap<>();
        for (String word : WORDS) lengths.put(word, word.length());
        for (String word : WORDS) counts.merge(lengths.get(word) * word.hashCode() % 97, 1, Integer::sum);
        return counts.size();
    }

    static long text() {
        StringBuilder text = new StringBuilder();
        for (String word : WORDS) text.append(word.toUpperCase(Locale.ROOT)).append(text.length()).append(',');
        return text.toString().split(",").length;
    }

    static long patterns() {
        return WORDS.stream().filter(word -> ADDRESS.matcher(word).matches()).count();
    }

    static long streams() {
        return WORDS.stream().sorted(Comparator.comparingInt(String::hashCode))
            .collect(Collectors.groupingBy(String::length, Collectors.counting())).size();
    }

    static long arrays() {
        int[] costs = new int[SIZE / 4];
        for (int row = 0; row < costs.length; row++) {
            for (int at = 1; at < costs.length; at++) costs[at] = Math.min(costs[at] + 2, costs[at - 1] + (row ^ at));
        }
        return costs[costs.length - 1];
    }

    static long temporaries() {
        Point point = new Point(0, 0);
        for (int turn = 0; turn < 10 * SIZE; turn++) point = point.towards(new Point(turn, turn & 7));
        return (long) point.x();
    }

    public static void main(String[] args) {
        for (int index = 0; index < SIZE; index++) WORDS.add("user" + index * 7919 % 10_007 + "@host" + index + ".org");
        Term tree = term(12);
        List<LongSupplier> workloads = List.of(Workloads::maps, Workloads::text, Workloads::patterns,
            Workloads::streams, Workloads::arrays, Workloads::temporaries, () -> tree.value(checksum));
        for (LongSupplier workload : workloads) {
            long best = Long.MAX_VALUE, end = System.nanoTime() + NANOSECONDS_EACH;
            for (int round = 0; round < LEAST_ROUNDS || System.nanoTime() < end; round++) {
                long start = System.nanoTime();
                checksum += workload.getAsLong();
                best = Math.min(best, System.nanoTime() - start);
            }
            System.out.println(best);
        }
    }
}
