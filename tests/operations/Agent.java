import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;

/** Replaces the first word of its options by the second, in the class Service. */
public class Agent {
    public static void premain(String options, Instrumentation instrumentation) throws Exception {
        String[] words = options.split("=");
        System.out.println(options + " " + instrumentation.isRetransformClassesSupported() + " " + Class.forName("OnBootPath").getClassLoader());
        instrumentation.addTransformer(new ClassFileTransformer() {
            @Override public byte[] transform(ClassLoader loader, String name, Class<?> loaded, ProtectionDomain domain, byte[] bytes) {
                if (!"Service".equals(name)) return null;
                return new String(bytes, StandardCharsets.ISO_8859_1).replace(words[0], words[1]).getBytes(StandardCharsets.ISO_8859_1);
            }
        });
    }

    public static void agentmain(String options) {
        System.out.println("launched with '" + options + "'");
    }
}

class OnBootPath {}
