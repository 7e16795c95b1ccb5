// A FIR filter reached through interfaces.
// History has one implementation, so its calls can be inlined outright. Filter has two, so the
// bound takes the dearer one, and that call can be inlined only behind a test of the receiver.
// Worst input: the direct filter with all 24 taps.
public class FirFilter {
    static final int MAX_TAPS = 24, BLOCK = 4;

    interface History {
        void push(int sample);
        int ago(int steps);
    }

    interface Filter {
        int apply(History history);
    }

    static final class Ring implements History {
        private final int[] samples = new int[32];
        private int newest;

        private int slot(int position) { return position & 31; }

        public void push(int sample) {
            newest = slot(newest + 1);
            samples[newest] = sample;
        }

        public int ago(int steps) { return samples[slot(newest - steps)]; }
    }

    static final class Direct implements Filter {
        private final int[] weights;

        Direct(int[] weights) { this.weights = weights; }

        int taps() { return weights.length; }
        int weight(int tap) { return weights[tap]; }

        public int apply(History history) {
            int sum = 0;
            for (int tap = 0; tap < taps(); tap++) { // @WCA loop<=24
                sum += weight(tap) * history.ago(tap);
            }
            return sum;
        }
    }

    // For symmetric weights: stores half of them and multiplies half as often.
    static final class Folded implements Filter {
        private final int[] half;

        Folded(int[] half) { this.half = half; }

        public int apply(History history) {
            int sum = 0;
            int last = 2 * half.length - 1;
            for (int tap = 0; tap < half.length; tap++) { // @WCA loop<=12
                sum += half[tap] * (history.ago(tap) + history.ago(last - tap));
            }
            return sum;
        }
    }

    static int round(int sum) {
        return sum + 128 >> 8;
    }

    static void task(Filter filter, History history, int[] in, int[] out) { // target
        for (int i = 0; i < BLOCK; i++) {
            history.push(in[i]);
            out[i] = round(filter.apply(history));
        }
    }

    static int[] ramp(int count) {
        int[] weights = new int[count];
        for (int tap = 0; tap < count; tap++) weights[tap] = 3 + 2 * tap;
        return weights;
    }

    static int run(Filter filter) {
        History history = new Ring();
        int[] in = new int[BLOCK], out = new int[BLOCK];
        int sum = 0;
        for (int block = 0; block < 8; block++) {
            for (int i = 0; i < BLOCK; i++) in[i] = ((block * BLOCK + i) * 611 & 2047) - 1024;
            task(filter, history, in, out);
            for (int i = 0; i < BLOCK; i++) sum = sum * 31 + out[i];
        }
        return sum;
    }

    public static void main(String[] args) {
        int sum = run(new Direct(ramp(5)));
        sum = sum * 31 + run(new Folded(ramp(MAX_TAPS / 2)));
        sum = sum * 31 + run(new Direct(ramp(MAX_TAPS)));
        System.out.print("checksum ");
        System.out.println(sum);
    }
}
