import java.util.*;

/** Class hierarchies that cross loaders, have very many paths, or claim the JDK's privileges. */
public class Hierarchies {
    /** Defines its own classes, and sees only those of another loader that it is given. */
    static class Bundle extends ClassLoader {
        final Map<String, byte[]> own = new HashMap<>();
        final Map<String, Class<?>> imported = new HashMap<>();

        Bundle(Class<?>... imports) { for (Class<?> c : imports) imported.put(c.getName(), c); }
        Bundle add(String name, Asm asm) { own.put(name, asm.bytes()); return this; }
        Class<?> init(String name) throws ClassNotFoundException { return Class.forName(name, true, this); }

        @Override protected Class<?> findClass(String name) throws ClassNotFoundException {
            if (imported.containsKey(name)) return imported.get(name);
            if (!own.containsKey(name)) throw new ClassNotFoundException(name);
            return defineClass(name, own.get(name), 0, own.get(name).length);
        }
    }

    static Asm converter(String from, String to) {
        return new Asm("User").function("f", "(L" + from + ";)L" + to + ";", "aload 0, areturn");
    }

    public static void main(String[] args) throws Exception {
        Bundle library = new Bundle().add("Top", new Asm("Top")).add("Middle", new Asm(Asm.PUBLIC, "Middle", "Top"))
            .add("Bottom", new Asm(Asm.PUBLIC, "Bottom", "Middle"));
        Class<?> top = library.init("Top"), bottom = library.init("Bottom");
        Check.outcome("a superclass in between is invisible",
            () -> new Bundle(top, bottom).add("User", converter("Bottom", "Top")).init("User"));
        Check.outcome("a superclass has only the same name",
            () -> new Bundle(bottom).add("Top", new Asm("Top")).add("User", converter("Bottom", "Top")).init("User"));

        Check.outcome("extends the unverified accessors' class", () -> {
            try {
                new Asm(Asm.PUBLIC, "User", "jdk/internal/reflect/MagicAccessorImpl").load();
            } catch (IllegalAccessError | NoClassDefFoundError refused) {
                throw new LinkageError();
            }
        });

        Bundle ladder = new Bundle().add("Rung0", new Asm(Asm.INTERFACE, "Rung0", Asm.OBJECT));
        for (int i = 1; i <= 12; i++) {
            ladder.add("Side" + i, new Asm(Asm.INTERFACE, "Side" + i, Asm.OBJECT, "Rung" + (i - 1)));
            ladder.add("Rung" + i, new Asm(Asm.INTERFACE, "Rung" + i, Asm.OBJECT, "Rung" + (i - 1), "Side" + i));
        }
        ladder.add("Base", new Asm("Base").field(Asm.PUBLIC | Asm.STATIC, "x", "I"));
        ladder.add("User", new Asm(Asm.PUBLIC, "User", "Base", "Rung12").function("f", "()I", "getstatic User x I, ireturn"));
        Check.value("a field behind many diamonds", () -> ladder.init("User").getMethod("f").invoke(null));
    }
}
