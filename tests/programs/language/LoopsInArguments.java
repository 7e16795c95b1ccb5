/** Loops that run while an object waits on the operand stack for its constructor, as Scala's compiler often has it. */
public class LoopsInArguments {
    record Pair(long first, Object second) {}

    static Pair make(int turns) {
        return new Pair(
                switch (turns % 2) {
                    case 0 -> {
                        long sum = 0;
                        for (int turn = 0; turn < turns; turn++) {
                            sum += new int[turn % 16].length;
                        }
                        yield sum;
                    }
                    default -> -turns;
                },
                new StringBuilder(switch (turns % 3) {
                    default -> {
                        int left = turns;
                        while (left > 9) {
                            left /= 3;
                        }
                        yield "left " + left;
                    }
                }));
    }

    public static void main(String[] args) {
        long hash = 0;
        for (int turn = 0; turn < 5000; turn++) {
            hash = hash * 31 + make(turn % 50).toString().hashCode();
        }
        System.out.println(hash + " " + make(200_000));
    }
}
