// Checks kernels that use objects, lambdas and Math. Each stream runs just once, before any of its code has.
import java.util.Arrays;
import java.util.function.DoubleUnaryOperator;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

public class ObjectKernels {
    static final int N = 3_000;

    interface Shape {
        double area();
    }

    record Square(double side) implements Shape {
        public double area() { return side * side; }
    }

    record Disc(double radius) implements Shape {
        public double area() { return Math.PI * radius * radius; }
    }

    record Box(int width, long height) implements Shape {
        public double area() { return width * height; }
    }

    record Complex(double real, double imaginary) {
        Complex times(Complex other) {
            return new Complex(real * other.real - imaginary * other.imaginary, real * other.imaginary + imaginary * other.real);
        }

        Complex plus(Complex other) { return new Complex(real + other.real, imaginary + other.imaginary); }
        double norm() { return real * real + imaginary * imaginary; }
    }

    static final class Body {
        final double[] position = new double[3];
        float speed;
        short age;

        void advance(double dt) {
            for (int axis = 0; axis < position.length; axis++) position[axis] += speed * dt * (axis + 1);
            age++;
        }
    }

    static int escapeTime(Complex c) {
        Complex z = new Complex(0, 0);
        int steps = 0;
        while (z.norm() < 4 && steps < 40) {
            z = z.times(z).plus(c);
            steps++;
        }
        return steps;
    }

    static int twice(IntUnaryOperator step, int value) {
        return step.applyAsInt(step.applyAsInt(value));
    }

    static void loops(Shape[] shapes, Body[] bodies, double[] out, DoubleUnaryOperator curve) {
        // offloaded
        for (int i = 0; i < N; i++) out[i] = curve.applyAsDouble(shapes[i].area()); // on all cores
        // offloaded
        for (Body body : bodies) { // on all cores
            if (body != null) body.advance(0.25);
        }
        // offloaded
        for (int i = 0; i < N; i++) { // on all cores
            if (shapes[i] instanceof Disc disc) out[i] -= new Complex(disc.radius, i).norm();
        }
    }

    static void streams(Shape[] shapes, int key) {
        // offloaded
        System.out.println(Arrays.stream(shapes).parallel().mapToDouble(Shape::area).max());
        // offloaded
        System.out.println(IntStream.range(0, N).parallel().map(i -> twice(value -> value * key + i, i)).sum());
        IntUnaryOperator shift = value -> value + key, composed = shift.andThen(value -> value * value);
        // offloaded
        System.out.println(IntStream.rangeClosed(1, N).parallel().map(composed).asLongStream().sum());
        // offloaded
        System.out.println(IntStream.range(0, N).parallel().mapToObj(i -> new Complex(i, key)).filter(z -> z.norm() > 1e6).count());
        // offloaded
        System.out.println(IntStream.range(0, N).parallel().map(i -> escapeTime(new Complex(i % 60 / 20.0 - 2, i / 60 / 25.0 - 1))).sum());
        // offloaded
        System.out.println(Arrays.hashCode(LongStream.range(-N, N).parallel().filter(n -> n % key == 0).map(n -> n << 33).toArray()));
        long[] filled = new long[N];
        // offloaded
        Arrays.parallelSetAll(filled, i -> Math.floorMod(-i, key) + Math.round(i / 3.0) + Long.reverseBytes(i));
        System.out.println(Arrays.hashCode(filled));
        // offloaded
        System.out.println(IntStream.range(0, N).parallel().map(i -> {
            int[] pair = {i, key};
            return pair[0] * pair[1];
        }).sum());
    }

    static double waves(double x) {
        return Math.sin(x) + Math.cos(3 * x) * Math.exp(-x / 999) + Math.log(x + 2) + Math.pow(x, 0.3) + Math.tan(x) + Math.log10(x + 1);
    }

    /** Math may differ from one VM to another in the last place, but not within one. */
    static void mathIsTheSameEverywhere() {
        double[] looped = new double[N];
        // offloaded
        for (int i = 0; i < N; i++) looped[i] = waves(i * 0.37); // on all cores
        // offloaded
        double[] streamed = IntStream.range(0, N).parallel().mapToDouble(i -> waves(i * 0.37)).toArray();
        double[] inPlace = IntStream.range(0, N).mapToDouble(i -> waves(i * 0.37)).toArray();
        System.out.println(Arrays.equals(looped, inPlace) + " " + Arrays.equals(streamed, inPlace) + " " + (float) inPlace[N - 1]);
        double[] strict = IntStream.range(0, N).mapToDouble(i -> StrictMath.sin(i * 1e5)).toArray();
        // offloaded
        System.out.println(IntStream.range(0, N).parallel().filter(i -> Math.abs(Math.sin(i * 1e5) - strict[i]) > 0x1p-52).count());
    }

    public static void main(String[] args) {
        Shape[] shapes = new Shape[N];
        Body[] bodies = new Body[N];
        for (int i = 0; i < N; i++) {
            shapes[i] = i > 2_500 ? new Box(i, 3) : i % 2 == 0 ? new Square(i * 0.1) : new Disc(i * 0.01);
            if (i % 9 != 0) (bodies[i] = new Body()).speed = i;
        }
        streams(shapes, 11);
        double[] out = new double[N];
        for (int pass = 0; pass < 3; pass++) {
            double offset = pass;
            loops(shapes, bodies, out, area -> Math.sqrt(area) + offset);
            System.out.println(Arrays.hashCode(out) + " " + Arrays.toString(bodies[N - 1].position) + " " + bodies[1].age);
        }
        mathIsTheSameEverywhere();
    }
}
