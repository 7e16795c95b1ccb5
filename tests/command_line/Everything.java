/** Has a little work for each kind of plugin. */
public class Everything {
    static Object garbage;

    static int step(int hash, int turn) {
        return 31 * hash + turn;
    }

    static int same(int value) {
        return value;
    }

    static int task(int hash) {
        for (int turn = 0; turn < 100; turn++) hash = step(same(hash), turn);
        return hash;
    }

    static void square(int[] numbers) {
        for (int index = 0; index < numbers.length; index++) numbers[index] = index * index;
    }

    public static void main(String[] args) throws InterruptedException {
        int[] numbers = new int[1000];
        square(numbers);
        int hash = numbers[999];
        for (int round = 0; round < 6000; round++) {
            hash = task(hash);
            garbage = new int[1000];
        }
        // A timer and a background compiler need time to pass, however quick the machine is.
        for (long end = System.nanoTime() + 60_000_000; System.nanoTime() < end; ) numbers[0] += task(hash);
        Thread.sleep(20);
        System.gc();
        System.out.println(hash);
    }
}
