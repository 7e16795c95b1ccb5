// Loops that are peeled, unswitched or mined in strips, with several exits and values that are used after them.
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;

public class LoopCopies {
    static final int CALLS = 3000;
    static final int[] DATA = IntStream.range(0, 64).map(i -> i * i % 23).toArray();

    static int checked(int value) {
        if (value % 97 == 0) throw new IllegalStateException();
        return value;
    }

    static long fewTurns(int seed) {
        long total = 0;
        int turn;
        for (turn = 0; turn < 4; turn++) {
            int value = DATA[(seed + turn) % 64];
            if (value == 3) break;
            if (value == 8) continue;
            if (value == 9) return -total;
            total = total * 7 + value;
        }
        return total + turn * 1000L;
    }

    static long fewTurnsThatCatch(int seed) {
        int total = 0, last = -1;
        try {
            for (int turn = 3; turn > 0; turn--) total += last = checked(seed + turn);
        } catch (IllegalStateException e) {
            return total * 31L + last;
        }
        return total;
    }

    static long nested(int seed) {
        long total = 0;
        outer:
        for (int row = 0; row < 3; row++) {
            for (int column = 0; column < 3; column++) {
                switch (DATA[(seed + row * 3 + column) % 64]) {
                    case 0 -> { continue outer; }
                    case 1 -> { break outer; }
                    case 2, 3, 4, 6 -> total += column;
                    default -> total = total * 3 + row;
                }
            }
        }
        return total;
    }

    static long invariantBranches(int seed) {
        boolean adds = seed % 2 == 0;
        Object kind = seed % 3 == 0 ? null : seed % 3 == 1 ? "text" : DATA;
        long total = 0;
        int at = 0;
        for (; at < 60; at++) {
            if (adds) total += DATA[at]; else total ^= DATA[at + 1];
            if (kind instanceof String text) total += text.length();
            if (total > 400 + seed % 300) break;
            if (seed > CALLS - 50 && at == 20) total += checked(at);
        }
        return total * 100 + at;
    }

    static long oftenEmpty(int seed) {
        int[] data = seed % 5 == 0 ? null : DATA;
        long total = 0;
        for (int at = 0, count = data == null ? 0 : seed % 40; at < count; at++) total += data[at];
        return total;
    }

    static long companions(int seed) {
        int[] copy = new int[80];
        int to = seed % (seed > CALLS - 50 ? 30 : 16), spare = seed;
        try {
            for (int from = 0; from < DATA.length; from++, spare++) copy[to++] = DATA[from] + spare;
        } catch (ArrayIndexOutOfBoundsException e) {
            to = -to;
        }
        return copy[seed % 80] * 31L + to + spare;
    }

    byte position;

    static long carriedValues(int seed) {
        LoopCopies cursor = Check.sink instanceof LoopCopies old ? old : new LoopCopies();
        Check.sink = cursor;
        short[] sums = new short[seed % 50 == 0 ? 0 : 40], other = seed % 2 == 0 ? sums : new short[40];
        for (int at = 1; at < sums.length; at++) sums[at] = (short) (sums[at - 1] * 9 + other[at] + seed);
        for (int at = sums.length - 2; at >= 0; at--) sums[at] = (short) (DATA[at] > 5 ? sums[at + 1] + 1 : other[at]);
        long total = 0;
        for (int at = 0; at < sums.length; at++) {
            total += cursor.position;
            cursor.position += (byte) sums[at];
            total = total * 3 + cursor.position;
        }
        return total;
    }

    static long strips(int seed) {
        int total = 0, at = seed;
        for (int limit = seed % 100 == 0 ? 20_000 + seed : seed + 100; at < limit; at += 2) total = total * 5 + at;
        for (int down = Integer.MIN_VALUE + (seed % 100 == 1 ? 9000 : 90); down >= Integer.MIN_VALUE + 1 + seed % 2; down--) {
            total += down >> 4;
        }
        return total * 31L + at;
    }

    public static void main(String[] args) {
        IntToLongFunction[] cases = {
            LoopCopies::fewTurns, LoopCopies::fewTurnsThatCatch, LoopCopies::nested, LoopCopies::invariantBranches,
            LoopCopies::oftenEmpty, LoopCopies::companions, LoopCopies::carriedValues, LoopCopies::strips,
        };
        for (int index = 0; index < cases.length; index++) Check.coldAndHot("case " + index, CALLS, cases[index]);
    }
}
