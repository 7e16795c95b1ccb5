// What compiled code leaves out: tests that a path has decided, exceptions that nobody looks at, and wrappers.
import java.util.*;

public class Shortcuts {
    static final int CALLS = 6000;
    static final Object[] THINGS = {"text", 7, null, 2.5, new int[3], List.of(1), 'c'};
    static final int[] FEW = {3, 0, 5};

    static int kind(Object thing) {
        if (thing instanceof String) return 0;
        if (thing instanceof Integer) return 1;
        if (thing instanceof Double) return 2;
        return thing instanceof Character ? 3 : -1;
    }

    static long threaded(int n) {
        Object thing = n % 3 == 0 ? null : n % 5 == 0 ? "five" : THINGS[n % 7];
        boolean isLarge = thing != null && n % 11 > 4;
        long result = isLarge ? n : -n;
        switch (kind(thing)) {
            case 0 -> result += ((String) thing).length();
            case 1 -> result += (Integer) thing;
            case 3 -> isLarge = false;
            default -> result *= 3;
        }
        return isLarge ? result : ~result;
    }

    static long ignored(int n) {
        long result = 0;
        try { result += THINGS[n % 7].getClass().getModifiers(); } catch (NullPointerException e) { result--; }
        try { result += 60 / FEW[n % 4]; } catch (ArithmeticException e) { result -= 2; } catch (RuntimeException e) { result -= 3; }
        synchronized (FEW) {
            try { result += (Integer) THINGS[n % 2]; } catch (ClassCastException e) { result -= 5; } finally { result *= 2; }
        }
        return result;
    }

    static long seldomRead(int n) {
        try {
            return FEW[n % 5] + ((String) THINGS[n % 3]).length();
        } catch (RuntimeException e) {
            return n % 1000 > 990 ? e.getClass().getName().hashCode() : 0;
        }
    }

    static long wrapped(int n) {
        Optional<Object> thing = Optional.ofNullable(THINGS[n % 7]).filter(it -> n % 4 != 0);
        if (n == CALLS - 9) Check.sink = thing;
        return thing.map(Shortcuts::kind).orElse(9) + (thing == Optional.empty() ? 100 : 0);
    }

    static long listed(int n) {
        long result = Objects.hash(n, "text", (long) n, n % 7 == 4 ? null : THINGS[n % 7]);
        for (int item : List.of(n, n + 1, 1000)) result = result * 3 + item;
        return result;
    }

    static long folded(int n) {
        double powers = Math.pow(n * 0.37 - 9, 2) + Math.pow((double) n * n, 0.5);
        long address = n * 77L + ((long) n << 2);
        return Double.doubleToLongBits(powers) + (address & 3) + (address & 7) + ((n << 4) + n * 3 & -8);
    }

    static final int[] PROGRAM = {0, 1, 2, 3, 1, 4, 0, 5, 2, 3, 5, 4, 1, 0, 6};

    /** Each case has its own copy of the dispatch, and the copies share the checks that fail. */
    static long interpreted(int n) {
        long value = n;
        int next = n % 5;
        try {
            while (true) {
                switch (PROGRAM[next++]) {
                    case 0 -> value += 7;
                    case 1 -> value *= 3;
                    case 2 -> value ^= next;
                    case 3 -> next += value % 5 == 0 ? 1 : 0;
                    case 4 -> value = -value;
                    case 5 -> next += n == CALLS - 20 ? 40 : 0;
                    default -> { return value; }
                }
            }
        } catch (ArrayIndexOutOfBoundsException e) {
            return value + next;
        }
    }

    static class Stepper {
        int step(int n) { return n + 1; }
    }

    static Stepper stepper = new Stepper();

    /** The code of these two is dropped while they call each other. */
    static long even(int n, int depth) {
        if (n == CALLS / 2 && depth == 4) stepper = new Stepper() { int step(int m) { return m + 2; } };
        return depth == 0 ? stepper.step(n) : odd(n, depth - 1) + 1;
    }

    static long odd(int n, int depth) {
        if (n == CALLS - 50 && depth == 7) System.gc();
        return even(n, depth - 1) * 3;
    }

    public static void main(String[] args) {
        Check.coldAndHot("folded", CALLS, Shortcuts::folded);
        Check.coldAndHot("threaded", CALLS, Shortcuts::threaded);
        Check.coldAndHot("ignored", CALLS, Shortcuts::ignored);
        Check.coldAndHot("seldom read", CALLS, Shortcuts::seldomRead);
        Check.coldAndHot("wrapped", CALLS, Shortcuts::wrapped);
        Check.coldAndHot("listed", CALLS, Shortcuts::listed);
        Check.coldAndHot("interpreted", CALLS, Shortcuts::interpreted);
        Check.show("recursive", Check.digest(CALLS, n -> even(n, 20)));
    }
}
