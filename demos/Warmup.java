import java.util.stream.IntStream;

/** Draws the Mandelbrot set again and again, to show the code getting faster. Try it with --explain=jit. */
public class Warmup {
    static final int WIDTH = 76, HEIGHT = 24, LIMIT = 2000;
    static final String SHADES = " .:-=+*#%";

    record Complex(double re, double im) {
        Complex squarePlus(Complex c) { return new Complex(re * re - im * im + c.re, 2 * re * im + c.im); }
        boolean hasEscaped() { return re * re + im * im > 4; }
    }

    static char shade(Complex c) {
        Complex z = c;
        for (int turn = 0; turn < LIMIT; turn++) {
            if (z.hasEscaped()) return SHADES.charAt(Math.min(turn / 3, SHADES.length() - 1));
            z = z.squarePlus(c);
        }
        return '@';
    }

    static String draw() {
        StringBuilder picture = new StringBuilder();
        for (int row = 0; row <= HEIGHT; row++) {
            double im = 2.4 * row / HEIGHT - 1.2;
            IntStream.range(0, WIDTH).forEach(column -> picture.append(shade(new Complex(3.0 * column / WIDTH - 2.2, im))));
            picture.append('\n');
        }
        return picture.toString();
    }

    public static void main(String[] args) {
        String picture = "";
        StringBuilder times = new StringBuilder();
        for (int round = 1; round <= 256; round++) {
            long start = System.nanoTime();
            picture = draw();
            long micros = (System.nanoTime() - start) / 1000;
            if (Integer.bitCount(round) == 1) times.append("drawing %3d: %7d us%n".formatted(round, micros));
        }
        System.out.print(picture + times);
    }
}
