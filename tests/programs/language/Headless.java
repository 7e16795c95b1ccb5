// vm: -Djava.awt.headless=true
import java.awt.*;
import java.awt.geom.Ellipse2D;
import java.awt.image.BufferedImage;
import java.io.*;
import java.util.Arrays;
import javax.imageio.ImageIO;

/** Drawing without a display, as servers do. No text, since a machine may have no fonts. */
public class Headless {
    static int digest(BufferedImage image) { return Arrays.hashCode(image.getRGB(0, 0, 64, 64, null, 0, 64)); }

    public static void main(String[] args) throws Exception {
        BufferedImage image = new BufferedImage(64, 64, BufferedImage.TYPE_INT_ARGB);
        Graphics2D pen = image.createGraphics();
        pen.setRenderingHint(RenderingHints.KEY_ANTIALIASING, RenderingHints.VALUE_ANTIALIAS_ON);
        pen.setPaint(new GradientPaint(0, 0, Color.RED, 64, 64, Color.BLUE));
        pen.fill(new Ellipse2D.Double(4, 8, 50, 40));
        pen.setColor(Color.GREEN);
        pen.drawLine(0, 60, 60, 3);
        pen.dispose();
        ByteArrayOutputStream png = new ByteArrayOutputStream();
        ImageIO.write(image, "png", png);
        Check.show("drawn", digest(image), "read back", digest(ImageIO.read(new ByteArrayInputStream(png.toByteArray()))));
        Check.outcome("window", Frame::new);
    }
}
