import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;

/** Prints, for each argument, the fact of that name, or else the system property. */
public class Probe {
    public static void main(String[] args) throws Exception {
        for (String name : args) {
            System.out.println(name + ": " + fact(name));
        }
    }

    static Object fact(String name) throws Exception {
        return switch (name) {
            case "heap" -> Math.round(Runtime.getRuntime().maxMemory() / 16e6);
            case "processors" -> Runtime.getRuntime().availableProcessors();
            case "options" -> ManagementFactory.getRuntimeMXBean().getInputArguments();
            case "modules" -> ModuleLayer.boot().modules().size();
            case "opened" -> String.class.getDeclaredField("value").trySetAccessible();
            case "exported" -> Object.class.getModule().isExported("sun.nio.ch", Probe.class.getModule());
            case "loader" -> Class.forName("app.Main").getClassLoader() == null ? "boot" : "other";
            case "collected" -> {
                WeakReference<Object> weak = new WeakReference<>(new Object());
                System.gc();
                yield weak.get() == null;
            }
            case "null" -> {
                try {
                    yield System.getProperty("absent").length();
                } catch (NullPointerException expected) {
                    yield expected.getMessage();
                }
            }
            case "fill" -> {
                List<long[]> kept = new ArrayList<>();
                try {
                    while (true) {
                        kept.add(new long[100_000]);
                    }
                } catch (OutOfMemoryError expected) {
                    kept.clear();
                    yield expected;
                }
            }
            case "note" -> {
                try (InputStream note = Probe.class.getResourceAsStream("/note.txt")) {
                    yield new String(note.readAllBytes());
                }
            }
            default -> System.getProperty(name);
        };
    }
}
