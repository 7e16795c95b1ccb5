import static plant.io.Bus.FRAME_BYTES;

import plant.io.Bus;

// Every form and place of an annotation.
public class Annotated {
    static final int ROWS = 4, COLUMNS = 0x10;
    static final long DEPTH = 3;

    interface Limits { int RETRIES = 5; }

    static int sum;

    static int step(int value) { return value - 1; }

    static void forms(int n) { // exact
        for (int i = 0; i < n; i++) sum++; // @WCA loop<=8
        for (int i = 0; i < n; i++) sum++; /* @WCA loop = 8 */
        for (int i = 0; i < n; i++) sum++; // @WCA loop<=(ROWS * COLUMNS - 8) / 7 // and why
        for (int i = 0; i < n; i++) sum++; // @WCA loop<=bitlength(255)
        for (int i = 0; i < n; i++) sum++; // @WCA loop<=Limits.RETRIES + DEPTH
        for (int i = 0; i < n; i++) sum++; // @WCA loop<=Bus.FRAME_BYTES @WCA loop<=FRAME_BYTES + 1
        for (int i = 0; i < n; i++) sum++; // @WCA loop<=plant.io.Bus.FRAME_BYTES
        for (int i = 0; i < 8; i++) sum++; // @WCA loop<=1000
        for (int i = 0; i < 1000 && "// @WCA loop<=1" != null && i < n; i++) sum++; // @WCA loop<=8
    }

    static void places(int n) { // exact
        for (int i = 0;
                i < n;
                i++) { // @WCA loop<=8
            sum++;
        }
        int left = n;
        while (left > 0)
        {
            // A remark comes first.
            // @WCA loop<=8
            left = step(left);
        }
        do { // @WCA loop<=7
            left++;
        } while (left < n);
        do {
            left--;
        } while (left > 0); // @WCA loop<=7
        do {
            left++; // @WCA loop<=7
        } while (left < n);
        while (true) { // @WCA loop<=7
            for (int j = 0; j < n; j++) sum++; // @WCA loop<=8
            if (--left == 0) break;
        }
        try {
            sum++;
        } finally {
            while (left < n) left++; // @WCA loop<=8
        }
    }

    static void scopes(int[] lengths) { // exact
        for (int round = 0; round < 2; round++) {
            for (int row = 0; row < ROWS; row++) {
                for (int i = lengths[row]; i > 0; i = step(i)) { // @WCA loop<=10 outer
                    sum++;
                }
                for (int i = lengths[row] * round; i > 0; i--) { // @WCA loop<=10 outer(2)
                    // @WCA loop<=4
                    sum++;
                }
            }
        }
    }

    // The `do` and the first `while` share one header in the bytecode.
    static int partition(int[] values, int pivot) { // target
        int low = 0, high = 7;
        do { // @WCA loop<=4
            while (values[low] < pivot) low++; // @WCA loop<=7 outer
            while (values[high] > pivot) high--; // @WCA loop<=7 outer
            if (low <= high) {
                int kept = values[low];
                values[low++] = values[high];
                values[high--] = kept;
            }
        } while (low <= high);
        return low;
    }

    public static void main(String[] args) {
        forms(8);
        places(8);
        scopes(new int[] {1, 2, 3, 4});
        System.out.println(sum + " " + partition(new int[] {8, 7, 6, 5, 4, 3, 2, 1}, 4));
        System.out.println(partition(new int[] {1, 2, 3, 4, 5, 6, 7, 8}, 8));
    }
}
