import java.awt.image.BufferedImage;
import java.io.File;
import java.io.IOException;
import javax.imageio.ImageIO;

/**
 * Ray-traces three spheres with an ordinary loop, as text or, given a file name, as a PNG. Try it with --explain=gpu,
 * and without a GPU with --gpu=sim --offload=always.
 */
public class Spheres {
    record Vector(double x, double y, double z) {
        Vector plus(Vector other, double times) { return new Vector(x + other.x * times, y + other.y * times, z + other.z * times); }
        double dot(Vector other) { return x * other.x + y * other.y + z * other.z; }

        Vector unit() {
            double length = Math.sqrt(dot(this));
            return new Vector(x / length, y / length, z / length);
        }
    }

    record Sphere(Vector centre, double radius) {
        /** How far along a ray it is hit, or infinity. */
        double distance(Vector from, Vector direction) {
            Vector offset = centre.plus(from, -1);
            double along = offset.dot(direction);
            double entry = along - Math.sqrt(radius * radius - offset.dot(offset) + along * along);
            return entry > 1e-6 ? entry : Double.POSITIVE_INFINITY;
        }
    }

    static final Vector EYE = new Vector(0, 1.4, -5), SUN = new Vector(-1, 1.6, -1).unit();
    static final Sphere[] SCENE = {
        new Sphere(new Vector(0, 1.3, 1), 1.3), new Sphere(new Vector(-2.3, 0.7, 0), 0.7),
        new Sphere(new Vector(2.1, 0.6, -0.6), 0.6),
    };

    static double sunlight(Vector point) {
        double light = 1;
        for (Sphere sphere : SCENE) {
            if (sphere.distance(point, SUN) < Double.POSITIVE_INFINITY) light = 0.15;
        }
        return light;
    }

    static double shine(Sphere sphere, Vector point, Vector ray) {
        Vector normal = point.plus(sphere.centre, -1).unit();
        double glint = Math.pow(Math.max(0, ray.plus(normal, -2 * ray.dot(normal)).dot(SUN)), 20);
        return Math.min(1, 0.15 + sunlight(point) * (0.7 * Math.max(0, normal.dot(SUN)) + 0.4 * glint));
    }

    static double brightness(Vector ray) {
        double nearest = ray.y < 0 ? -EYE.y / ray.y : Double.POSITIVE_INFINITY;
        for (Sphere sphere : SCENE) {
            nearest = Math.min(nearest, sphere.distance(EYE, ray));
        }
        if (nearest == Double.POSITIVE_INFINITY) return 0;
        Vector point = EYE.plus(ray, nearest);
        for (Sphere sphere : SCENE) {
            if (sphere.distance(EYE, ray) == nearest) return shine(sphere, point, ray);
        }
        double tile = Math.sin(2 * point.x) * Math.sin(2 * point.z) > 0 ? 0.6 : 0.25;
        return tile * sunlight(point) * Math.exp(-0.08 * nearest);
    }

    /** The brightness of each pixel, row by row. */
    static float[] render(int width, int height) {
        float[] picture = new float[width * height];
        for (int pixel = 0; pixel < picture.length; pixel++) {
            Vector ray = new Vector(1.4 * (pixel % width) / width - 0.7, 0.3 - 0.8 * (pixel / width) / height, 1);
            picture[pixel] = (float) brightness(ray.unit());
        }
        return picture;
    }

    public static void main(String[] args) throws IOException {
        int width = args.length > 0 ? 1400 : 98, height = args.length > 0 ? 800 : 28;
        float[] picture = render(width, height);
        if (args.length > 0) {
            BufferedImage image = new BufferedImage(width, height, BufferedImage.TYPE_BYTE_GRAY);
            for (int i = 0; i < picture.length; i++) image.getRaster().setSample(i % width, i / width, 0, 255 * picture[i]);
            ImageIO.write(image, "png", new File(args[0]));
        } else {
            StringBuilder text = new StringBuilder();
            for (int i = 0; i < picture.length; i++) {
                text.append(" .:-=+*#%@".charAt(Math.round(9 * picture[i]))).append((i + 1) % width == 0 ? "\n" : "");
            }
            System.out.print(text);
        }
    }
}
