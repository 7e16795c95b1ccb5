/**
 * Two methods on which the controllers disagree. Compare:
 *
 *   cortado --explain=jit --adaptive=analytic demos/Controllers.java 2>&1 | grep 'Controllers.*o[012]$'
 *   cortado --explain=jit --adaptive=counters demos/Controllers.java 2>&1 | grep 'Controllers.*o[012]$'
 *
 * `counters` optimises `often`, which is called often and takes next to no time, and leaves `seldom` in baseline code.
 * `analytic` looks at the time, and does the opposite.
 */
public class Controllers {
    static final double[] READINGS = new double[30];

    static int often(int code) {
        if (code >= 0) return code & 3;
        return String.format("%d is not a code of %s, whose %d codes are %s", code, Controllers.class, 4, "0 to 3").length();
    }

    static double seldom(double angle) {
        double sum = 0;
        for (double reading : READINGS) sum += StrictMath.pow(reading + angle, StrictMath.sin(angle)) % 1e-300;
        return sum;
    }

    public static void main(String[] args) {
        long start = System.nanoTime(), codes = 0;
        for (int code = 0; code < 8000; code++) codes += often(code);
        long middle = System.nanoTime();
        double sum = 0;
        for (int turn = 1; turn <= 590; turn++) sum += seldom(turn);
        System.out.printf("often:  8000 calls in %6d us (%d)%n", (middle - start) / 1000, codes);
        System.out.printf("seldom:  590 calls in %6d us (%g)%n", (System.nanoTime() - middle) / 1000, sum);
    }
}
