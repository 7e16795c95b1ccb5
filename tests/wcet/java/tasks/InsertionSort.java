// Orders sixteen jobs by deadline with an insertion sort.
// The nest is triangular: the inner loop turns at most 15 times per entry but 120 times in all,
// and a bound that uses only the first fact (15 * 15 = 225 turns) is needlessly high.
// Worst input: strictly descending deadlines.
public class InsertionSort {
    static final int JOBS = 16;

    static final class Queue {
        final int[] deadlines = new int[JOBS];
        final int[] owners = new int[JOBS];

        int deadline(int at) { return deadlines[at]; }
        int owner(int at) { return owners[at]; }

        void put(int at, int deadline, int owner) {
            deadlines[at] = deadline;
            owners[at] = owner;
        }
    }

    // Correct across a wrap of the clock.
    static boolean later(int a, int b) {
        return a - b > 0;
    }

    static int task(Queue queue) { // target
        int moves = 0;
        for (int i = 1; i < JOBS; i++) {
            int deadline = queue.deadline(i);
            int owner = queue.owner(i);
            int j = i;
            while (j > 0 && later(queue.deadline(j - 1), deadline)) { // @WCA loop<=15
                // @WCA loop<=120 outer
                queue.put(j, queue.deadline(j - 1), queue.owner(j - 1));
                j--;
                moves++;
            }
            queue.put(j, deadline, owner);
        }
        return moves;
    }

    static int run(int first, int step, int mask) {
        Queue queue = new Queue();
        for (int at = 0; at < JOBS; at++) queue.put(at, first + (at * step & mask), at);
        int sum = task(queue);
        for (int at = 0; at < JOBS; at++) sum = sum * 31 + (queue.deadline(at) ^ queue.owner(at));
        return sum;
    }

    public static void main(String[] args) {
        int sum = run(100, 10, -1);
        sum = sum * 31 + run(500, 0, -1);
        sum = sum * 31 + run(0, 157, 255);
        sum = sum * 31 + run(Integer.MAX_VALUE - 30, 23, 63);
        sum = sum * 31 + run(1000, -7, -1);
        System.out.print("checksum ");
        System.out.println(sum);
    }
}
