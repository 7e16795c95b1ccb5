/**
 * A method on which the controllers disagree. Run it with --adaptive=analytic and with --adaptive=counters, and add
 * --explain=jit to see their reasons.
 *
 * Each call of `stir` takes long, but there are too few calls and loop turns for the thresholds of `counters`, which
 * leaves it in the interpreter and then in baseline code. `analytic` weighs its time, and optimises it.
 */
public class Controllers {
    static final int CALLS = 500, TURNS = 70;

    record Pair(long high, long low) {
        Pair mixed() { return new Pair(low ^ high >>> 7, high * 31 + low); }
        Pair twice() { return mixed().mixed(); }
    }

    static long stir(long seed) {
        Pair pair = new Pair(seed, ~seed);
        for (int turn = 0; turn < TURNS; turn++) {
            pair = pair.twice().twice().twice().twice().twice().twice().twice().twice();
            pair = pair.twice().twice().twice().twice().twice().twice().twice().twice();
        }
        return pair.high;
    }

    public static void main(String[] args) throws InterruptedException {
        long checksum = 0;
        for (int call = 1; call <= CALLS; call++) {
            Thread.sleep(1); // as if waiting for a request
            long start = System.nanoTime();
            checksum += stir(call);
            long nanoseconds = System.nanoTime() - start;
            if (call % 50 == 0) System.out.printf("call %3d: %6d ns%n", call, nanoseconds);
        }
        System.out.println("checksum " + checksum);
    }
}
