import java.util.Random;

/** Prints a class `Large` whose `task` reaches the given number of methods, for timing cortado-wcet. */
public class WriteTask {
    public static void main(String[] args) {
        int methods = Integer.parseInt(args[0]), inner = methods / 3;
        Random random = new Random(1);
        System.out.println("public class Large {\n    static int[] data = new int[16];");
        System.out.println("    static int task(int x) { return m0(x, 4); }");
        System.out.println("    public static void main(String[] args) { System.out.println(task(1) + task(-77)); }");
        for (int method = 0; method < methods; method++) {
            System.out.printf("    static int m%d(int x, int n) {%n", method);
            // Each method has three of its own below it, and shares leaves with others.
            for (int callee = 3 * method + 1; callee <= 3 * method + 3 && callee < methods; callee++) {
                int leaf = inner + 1 + random.nextInt(methods - inner - 1);
                String[] uses = {
                    "x += m%d(x, 3) ^ m%d(x, n);",
                    "for (int i = 0; i < n; i++) x ^= m%d(x + i, 2);",
                    "for (int i = 0; i < 3; i++) x += m%d(data[i], n) + m%d(i, 1);",
                    "x = x > 9 ? m%d(x, n) : m%d(-x, 4);",
                };
                System.out.println("        " + uses[random.nextInt(uses.length)].formatted(callee, leaf));
            }
            String[] ends = {
                "return x * %d + n;",
                "return data[x & 15] += %d;",
                "return x < %d ? -x : x >> n;",
                "for (int i = 0; i < n; i++) x += data[i] & %d;\n        return x;",
            };
            String end = ends[random.nextInt(ends.length)].formatted(random.nextInt(100));
            System.out.println("        " + end + "\n    }");
        }
        System.out.println("}");
    }
}
