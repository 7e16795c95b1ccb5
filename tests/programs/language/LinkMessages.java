import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.lang.reflect.InvocationTargetException;
import java.util.function.Function;

/** The messages of linkage errors, and the rules of overriding and selection that javac's output never tests. */
public class LinkMessages {
    static final int PUBLIC = Asm.PUBLIC, STATIC = Asm.STATIC, PROTECTED = 4;
    static final String OBJECT = Asm.OBJECT, TEXT = "()Ljava/lang/String;";

    static Asm says(int flags, String name, String parent) {
        return new Asm(PUBLIC, name, parent).constructor().method(flags, "m", TEXT, "ldc_w " + name + ", areturn")
            .function("ask", "(L" + name + ";)Ljava/lang/String;", "aload 0, invokevirtual " + name + " m " + TEXT + ", areturn");
    }
    static Asm face(String name, String body, String... parents) {
        return new Asm(Asm.INTERFACE, name, OBJECT, parents).method(body == null ? PUBLIC | Asm.ABSTRACT : PUBLIC, "m", TEXT, body);
    }
    static String make(String name) { return "new " + name + ", dup, invokespecial " + name + " <init> ()V, "; }
    static String ask(String as, String object) { return make(object) + "invokestatic " + as + " ask (L" + as + ";)Ljava/lang/String;"; }

    static void run(String label, String code) {
        Asm.Loader loader = new Asm.Loader(
            says(0, "p/A", OBJECT), says(PUBLIC, "q/B", "p/A"), says(PUBLIC, "p/C", "q/B"), says(PUBLIC, "r/D", "p/C"),
            says(PROTECTED, "p/Opens", "p/A"), says(PUBLIC, "q/Far", "p/Opens"), says(Asm.PRIVATE, "p/Hides", "p/A"),
            face("Bare", null), face("One", "ldc_w One, areturn"), face("Two", "ldc_w Two, areturn"), face("Again", null, "One"),
            new Asm(PUBLIC, "Torn", OBJECT, "One", "Two").constructor(), new Asm(PUBLIC, "Lacks", OBJECT, "Bare").constructor(),
            new Asm(PUBLIC, "Undone", OBJECT, "Again").constructor(), new Asm(PUBLIC, "Mixed", OBJECT, "Bare", "One").constructor(),
            new Asm(PUBLIC, "Shy", OBJECT, "Bare").constructor().method(0, "m", TEXT, "ldc_w Shy, areturn"),
            new Asm(PUBLIC, "Lib", OBJECT).constructor().field(STATIC | Asm.FINAL, "fixed", "I").field(Asm.PRIVATE, "own", "I")
                .field(0, "open", "I").method(Asm.PRIVATE | STATIC, "secret", "(I[J)V", "return").method(PUBLIC | Asm.FINAL, "m", "()V", "return"),
            new Asm(PUBLIC, "Heir", "Lib").constructor().method(PUBLIC, "m", "()V", "return"), new Asm(0, "p/Inside", OBJECT),
            new Asm("User").function("run", "()Ljava/lang/Object;", code + ", areturn"));
        try {
            Check.show(label, loader.init("User").getMethod("run").invoke(null));
        } catch (InvocationTargetException e) {
            Check.show(label, e.getCause().toString().replaceAll("@\\p{XDigit}+", "@"));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    /** Two loaders, each with its own class named Shared, meet in a method's descriptor. */
    static void constrained(String label, boolean loadFirst) throws Exception {
        Asm.Loader inner = new Asm.Loader(new Asm("Shared").constructor(),
            new Asm("Maker").function("make", "()LShared;", make("Shared") + "areturn"));
        byte[] user = new Asm("User").function("run", "()V", "invokestatic Maker make ()LShared;, pop, " + make("Shared") + "return").bytes();
        byte[] shared = new Asm("Shared").constructor().bytes();
        ClassLoader outer = new ClassLoader(inner) {
            @Override protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
                byte[] own = name.equals("User") ? user : name.equals("Shared") ? shared : null;
                return own == null ? super.loadClass(name, resolve) : defineClass(name, own, 0, own.length);
            }
        };
        if (loadFirst) { inner.init("Shared"); Class.forName("Shared", true, outer); }
        Check.value(label, () -> Class.forName("User", true, outer).getMethod("run").invoke(null));
    }

    public static class Refers {
        static final Function<StringBuilder, String> MAKER = String::new;
        static final Function<Object, Object> WRAPPER = java.util.List::of;
    }

    /** Initialises `Refers` with one name in place of another of the same length. */
    static void refer(String label, String old, String replacement) {
        Check.outcome(label, () -> {
            String name = "LinkMessages$Refers", file = new String(Asm.bytesOf(name), ISO_8859_1);
            new Asm.Loader().add(name, file.replace(old, replacement).getBytes(ISO_8859_1)).init(name);
        });
    }

    public static void main(String[] args) throws Exception {
        for (String object : new String[] {"q/B", "p/C", "r/D", "p/Opens", "q/Far", "p/Hides"}) run("A.m on " + object, ask("p/A", object));
        for (String object : new String[] {"p/C", "r/D"}) run("B.m on " + object, ask("q/B", object));
        for (String object : new String[] {"Lacks", "Mixed", "Shy", "Lib"}) run("Bare.m on " + object, make(object) + "invokeinterface Bare m " + TEXT + " 1");
        run("two defaults", make("Torn") + "invokevirtual Torn m " + TEXT);
        run("missing method", "aconst_null, invokestatic Lib absent ([[Ljava/lang/String;)[I");
        run("missing field", "getstatic Lib absent Ljava/lang/String;");
        run("private method", "iconst_0, aconst_null, invokestatic Lib secret (I[J)V, aconst_null");
        run("private field", make("Lib") + "getfield Lib own I, aconst_null");
        run("final field", "iconst_1, putstatic Lib fixed I, aconst_null");
        run("instance field as static", "getstatic Lib open I, aconst_null");
        run("instance method as static", "invokestatic Lib m ()V, aconst_null");
        run("class as interface", make("Lib") + "invokeinterface Lib m ()V 1, aconst_null");
        run("interface as class", "aconst_null, invokevirtual One m " + TEXT);
        run("class of another package", "aconst_null, " + make("Lib") + "checkcast p/Inside");
        run("new interface", "new Bare, aconst_null");
        run("final method", make("Heir") + "nop");
        Check.value("abstract again", () -> {
            Class<?> undone = new Asm.Loader(face("One", "ldc_w One, areturn"), face("Again", null, "One"),
                new Asm(PUBLIC, "Undone", OBJECT, "Again").constructor()).init("Undone");
            return undone.getInterfaces()[0].getInterfaces()[0].getMethod("m").invoke(undone.getConstructor().newInstance());
        });
        refer("handle of a missing method with a missing parameter", "StringBuilder", "StringMissing");
        refer("handle of an interface's method in a class", "java/util/List", "java/util/Date");
        constrained("constraint broken by linking", true);
        constrained("constraint broken by loading", false);
    }
}
