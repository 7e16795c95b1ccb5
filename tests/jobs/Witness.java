import java.io.FileOutputStream;
import java.io.IOException;

/** An agent for every JVM of a job. It adds a line with the JVM's name and main class to a file. */
public class Witness {
    public static void premain(String file) throws IOException {
        String main = System.getProperty("sun.java.command", "").split(" ")[0];
        try (FileOutputStream lines = new FileOutputStream(file, true)) {
            lines.write(System.getProperty("java.vm.name").concat(": ").concat(main).concat("\n").getBytes());
        }
    }
}
