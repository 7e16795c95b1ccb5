import java.nio.file.Files;
import java.nio.file.Path;
import java.security.AccessController;
import java.security.PrivilegedAction;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;

/** Tries things under a security manager. The policy trusts {@link Trusted}, which comes from a folder of its own. */
@SuppressWarnings("removal")
public class Guarded {
    public static class Trusted {
        public static String read(boolean vouches) {
            PrivilegedAction<String> action = () -> System.getProperty("user.dir").isEmpty() ? "empty" : "read";
            return vouches ? AccessController.doPrivileged(action) : action.run();
        }

        public static String name(String hidden) {
            return AccessController.doPrivileged((PrivilegedAction<String>) () -> {
                try {
                    return Class.forName(hidden).getName();
                } catch (ClassNotFoundException missing) {
                    return "missing";
                }
            });
        }
    }

    static void attempt(String what, Callable<?> action) {
        Object outcome = null;
        for (int turn = 0; turn < 600; turn++) {
            try {
                outcome = action.call();
            } catch (Exception refusal) {
                outcome = refusal;
            }
        }
        System.out.println(what + ": " + outcome);
    }

    public static void main(String[] args) throws Exception {
        attempt("granted", () -> System.getProperty("granted"));
        attempt("file", () -> Files.size(Path.of("Guarded.policy")));
        attempt("vouched for", () -> Trusted.read(true));
        attempt("not vouched for", () -> Trusted.read(false));
        attempt("own privilege", () -> AccessController.doPrivileged((PrivilegedAction<?>) () -> Trusted.read(false)));
        attempt("reflection", () -> Trusted.class.getMethod("read", boolean.class).invoke(null, true));
        // The loader has handed this class to trusted code, so it is not asked again.
        attempt("trusted package", () -> Trusted.name("sun.misc.Unsafe"));
        attempt("package by name", () -> Class.forName("sun.misc.Unsafe"));
        attempt("package by constant", () -> sun.misc.Unsafe[].class);
        attempt("removal", () -> {
            System.setSecurityManager(null);
            return "removed";
        });
        FutureTask<String> inherited = new FutureTask<>(() -> Trusted.read(false));
        new Thread(inherited).start();
        attempt("new thread", inherited::get);
    }
}
