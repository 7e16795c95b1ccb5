import java.util.Random;

/** Times full collections of a scattered graph. Try it with --gc=gpu --offload=marking -verbose:gc; the argument is its size. */
public class Marking {
    static final class Page {
        final Page[] links = new Page[4];
    }

    public static void main(String[] args) {
        Page[] pages = new Page[args.length > 0 ? Integer.parseInt(args[0]) : 5_000_000];
        Random random = new Random(1);
        for (int i = 0; i < pages.length; i++) pages[i] = new Page();
        for (int round = 1; round <= 3; round++) {
            // The first round links every page, and the later ones change a few.
            for (int i = 0; i < pages.length; i += round == 1 ? 1 : 1000) {
                for (int link = 0; link < 4; link++) pages[i].links[link] = pages[random.nextInt(pages.length)];
            }
            long start = System.nanoTime();
            System.gc();
            System.out.printf("collection %d of %,d pages: %.1f ms%n", round, pages.length, (System.nanoTime() - start) / 1e6);
        }
    }
}
