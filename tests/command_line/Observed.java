/** Gives a report something of each kind. The test renames the class, a method and the source file. */
public class Observed {
    static Object garbage;

    static int placeholder(int turns, boolean surprise) {
        int hash = 0;
        for (int turn = 0; turn < turns; turn++) hash = surprise ? hash ^ turn : 31 * hash + turn;
        return hash;
    }

    static void square(int[] numbers) {
        for (int index = 0; index < numbers.length; index++) numbers[index] = index * index;
    }

    public static void main(String[] args) {
        long end = System.nanoTime() + 400_000_000;
        while (System.nanoTime() < end) garbage = new int[Math.floorMod(placeholder(5000, false), 100)];
        placeholder(1, true);
        square(new int[100]);
        System.gc();
        System.out.println(ProcessHandle.current().pid());
    }
}
