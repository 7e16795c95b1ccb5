// The annotations are wrong, which only a run can show.
public class Overrun {
    static void task(int n) {
        for (int row = 0; row < 3; row++) {
            for (int i = 0; i < n; i++) {} // @WCA loop<=4
            for (int i = 0; i < n; i++) {} // @WCA loop<=14 outer
            for (int i = 0; i < n; i++) {} // @WCA loop<=15 outer
        }
    }

    public static void main(String[] args) {
        task(5);
    }
}
