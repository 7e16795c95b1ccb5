// vm: -Djdk.attach.allowAttachSelf=true -Xmx128m
import com.sun.tools.attach.VirtualMachine;
import java.io.FileOutputStream;
import java.lang.annotation.*;
import java.lang.instrument.*;
import java.lang.invoke.*;
import java.lang.ref.WeakReference;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;
import java.util.*;
import java.util.concurrent.Semaphore;
import java.util.function.*;
import java.util.jar.*;

/** An agent that attaches to its own VM, and changes classes that are cold, hot, inlined and running. */
public class Redefinition {
    static Instrumentation agent;
    static volatile boolean spinning;

    public static void agentmain(String options, Instrumentation instrumentation) {
        Check.show("agentmain", options);
        agent = instrumentation;
    }

    static byte[] replace(byte[] bytes, String old, String fresh) {
        return new String(bytes, StandardCharsets.ISO_8859_1).replace(old, fresh).getBytes(StandardCharsets.ISO_8859_1);
    }
    static void become(int number) throws Exception {
        agent.redefineClasses(new ClassDefinition(Shape1.class, replace(Asm.bytesOf("Shape" + number), "Shape" + number, "Shape1")));
    }
    static ClassFileTransformer swapping(String name, String old, String fresh) {
        return new ClassFileTransformer() {
            @Override public byte[] transform(ClassLoader loader, String offered, Class<?> loaded, ProtectionDomain domain, byte[] bytes) {
                if (!name.equals(offered)) return null;
                Check.show("offered", offered, "for " + fresh, loaded != null);
                return replace(bytes, old, fresh);
            }
        };
    }
    static long total(IntSupplier shape) {
        long sum = 0;
        for (int i = 0; i < 200_000; i++) sum += shape.getAsInt() + Shape1.scale();
        return sum;
    }
    static Asm plain(String word) { return new Asm("Plain").function("word", "()Ljava/lang/String;", "ldc_w " + word + ", areturn"); }

    static void attach() throws Exception {
        Manifest manifest = new Manifest();
        Map.of("Manifest-Version", "1.0", "Agent-Class", "Redefinition", "Can-Redefine-Classes", "true", "Can-Retransform-Classes", "true")
            .forEach(manifest.getMainAttributes()::putValue);
        new JarOutputStream(new FileOutputStream("agent.jar"), manifest).close();
        VirtualMachine self = VirtualMachine.attach("" + ProcessHandle.current().pid());
        Check.show("properties", self.getSystemProperties().get("jdk.attach.allowAttachSelf"));
        Check.message("missing jar", () -> { self.loadAgent("missing.jar"); return null; });
        self.loadAgent("agent.jar", "a=b c");
        self.detach();
    }

    static void everyWayToCall() throws Throwable {
        Shape1 shape = new Shape1();
        MethodHandle handle = MethodHandles.lookup().findVirtual(Shape1.class, "describe", MethodType.methodType(String.class, int.class));
        var reflected = Shape1.class.getDeclaredMethod("describe", int.class);
        for (int number : new int[] {1, 2, 1, 2}) {
            become(number);
            System.gc();
            Check.show("version " + number, total(shape), total(new Shape1() {}), shape.describe(1), (String) handle.invokeExact(shape, 2),
                reflected.invoke(shape, 3), Shape1.calls, new Shape1().born);
        }
    }

    static void runningFrames() throws Exception {
        become(1);
        Semaphore gate = new Semaphore(0);
        Thread waiter = Check.start("waiter", () -> Check.show("old frame", Shape1.pause(gate)));
        Check.await(gate::hasQueuedThreads);
        Throwable earlier = Shape1.fault();
        Thread spinner = Check.start("spinner", () -> { while (Shape1.scale() == 10) spinning = true; });
        Check.await(() -> spinning);
        Thread.sleep(200);
        become(2);
        spinner.join();
        System.gc();
        gate.release();
        waiter.join();
        Check.show("lines", Shape1.fault().getStackTrace()[0].getLineNumber(), earlier.getStackTrace()[1].getMethodName());
    }

    static void retransformation() throws Exception {
        ClassFileTransformer once = swapping("Greeting", "red", "tan"), always = swapping("Greeting", "cat", "dog");
        agent.addTransformer(always, true);
        agent.addTransformer(once);
        Check.show("loaded", Greeting.text());
        agent.removeTransformer(always);
        agent.retransformClasses(Greeting.class);
        Check.show("undone", Greeting.text());
        agent.addTransformer(always, true);
        agent.retransformClasses(Greeting.class);
        Check.show("again", Greeting.text());

        ClassFileTransformer inJdk = swapping("java/util/OptionalInt", "OptionalInt.empty", "OptionalInt.EMPTY");
        Check.show("JDK class", OptionalInt.empty());
        agent.addTransformer(inJdk, true);
        agent.retransformClasses(OptionalInt.class, Object.class, String.class);
        Check.show("JDK class", OptionalInt.empty());
    }

    static void refusals() throws Exception {
        Class<?> plain = plain("old").load();
        Map<String, Asm> changes = new TreeMap<>(Map.of(
            "field", plain("new").field(0, "extra", "I"),
            "more methods", plain("new").function("extra", "()V", "return"),
            "fewer methods", new Asm("Plain"),
            "modifiers", new Asm("Plain").method(Asm.STATIC, "word", "()Ljava/lang/String;", "aconst_null, areturn"),
            "superclass", new Asm(Asm.PUBLIC, "Plain", "java/lang/Thread"),
            "class modifiers", new Asm(Asm.PUBLIC | Asm.FINAL, "Plain", Asm.OBJECT)));
        changes.forEach((label, change) -> Check.message(label, () -> {
            agent.redefineClasses(new ClassDefinition(plain, change.bytes()));
            return "accepted";
        }));
        for (int version : new int[] {49, 61}) {
            byte[] unsound = new Asm("Plain").version(version).function("word", "()Ljava/lang/String;", "iconst_0, areturn").bytes();
            Check.outcome("unsound " + version, () -> agent.redefineClasses(
                new ClassDefinition(Shape1.class, Asm.bytesOf("Shape1")), new ClassDefinition(plain, unsound)));
        }
        Check.outcome("name", () -> agent.redefineClasses(new ClassDefinition(plain, new Asm("Other").bytes())));
        Check.outcome("truncated", () -> agent.redefineClasses(new ClassDefinition(plain, Arrays.copyOf(plain("new").bytes(), 30))));
        Check.outcome("array", () -> agent.retransformClasses(int[].class));
        Check.show("nothing changed", Shape1.scale(), plain.getMethod("word").invoke(null));
        agent.redefineClasses(new ClassDefinition(plain, plain("new").version(49).bytes()));
        Check.show("old format", plain.getMethod("word").invoke(null));
    }

    static void showAnnotations(String label) throws Exception {
        var method = Noted1.class.getDeclaredMethod("run", List.class);
        Check.show(label, Noted1.class.getAnnotation(Note.class).text(), Heir.class.getAnnotation(Note.class).text(),
            Noted1.class.getDeclaredField("field").getAnnotation(Note.class).weight(), method.getAnnotation(Note.class).size(),
            ((Note) method.getParameterAnnotations()[0][0]).kinds()[0], method.toGenericString(),
            method.getAnnotatedParameterTypes()[0].getAnnotation(Note.class).kinds().length);
    }

    static void annotations() throws Exception {
        showAnnotations("first");
        for (int number : new int[] {2, 1}) {
            // Its annotations are parsed only after the next redefinition.
            var earlier = Noted1.class.getDeclaredMethod("idle");
            agent.redefineClasses(new ClassDefinition(Noted1.class, replace(Asm.bytesOf("Noted" + number), "Noted" + number, "Noted1")));
            showAnnotations("version " + number);
            Check.show("earlier method", earlier.getAnnotation(Note.class).text());
        }
    }

    /** Versions that nothing names must go, while those of a frame and of a stack trace stay. */
    static void manyVersions() throws Exception {
        become(1);
        Semaphore gate = new Semaphore(0);
        Thread waiter = Check.start("waiter", () -> Check.show("oldest frame", Shape1.pause(gate)));
        Check.await(gate::hasQueuedThreads);
        become(2);
        Throwable earlier = Shape1.fault();
        List<WeakReference<String>> constants = new ArrayList<>();
        for (int round = 0; round < 12; round++) {
            byte[] bytes = replace(Asm.bytesOf("Shape1"), "first", "born" + (char) ('a' + round));
            agent.redefineClasses(new ClassDefinition(Shape1.class, bytes));
            constants.add(new WeakReference<>(new Shape1().born));
            if (round % 4 == 0) Check.show("total", total(new Shape1()));
        }
        System.gc();
        // HotSpot keeps the constants of all versions in one pool.
        boolean sheds = System.getProperty("java.vm.name").contains("Cortado");
        Check.show("dropped", !sheds || Check.collectUntil(() -> constants.subList(0, 11).stream().allMatch(it -> it.get() == null)));
        gate.release();
        waiter.join();
        Check.show("trace", earlier.getStackTrace()[0].getMethodName(), new Shape1().born);
    }

    static WeakReference<Class<?>> redefinedAndDropped() throws Exception {
        Class<?> plain = plain("old").load();
        agent.redefineClasses(new ClassDefinition(plain, plain("new").bytes()));
        MethodHandle word = MethodHandles.publicLookup().unreflect(plain.getMethod("word"));
        Check.value("before unloading", word::invoke);
        return new WeakReference<>(plain);
    }

    public static void main(String[] args) throws Throwable {
        attach();
        Runnable hidden = () -> {};
        Check.show("modifiable", agent.isModifiableClass(String.class), agent.isModifiableClass(int.class), agent.isModifiableClass(hidden.getClass()));
        Check.show("listed", List.of(agent.getAllLoadedClasses()).containsAll(List.of(Redefinition.class, String[].class)),
            List.of(agent.getInitiatedClasses(null)).contains(Redefinition.class), agent.getObjectSize(new long[100]));
        everyWayToCall();
        runningFrames();
        annotations();
        manyVersions();
        retransformation();
        refusals();
        WeakReference<Class<?>> dropped = redefinedAndDropped();
        Check.show("unloaded", Check.collectUntil(() -> dropped.get() == null));
    }
}

class Greeting {
    static String text() { return "red cat"; }
}

class Shape1 implements IntSupplier {
    static int calls;
    String born = "first";
    public int getAsInt() { return 3; }
    static int scale() { return 10; }
    synchronized String describe(int number) { calls++; return "triangle " + number; }
    static String pause(Semaphore gate) { gate.acquireUninterruptibly(); return "began in 1, calls " + scale(); }
    static Throwable fault() { return new Error(); }
}

/** The same members in another order, with other code and constants. */
class Shape2 implements IntSupplier {
    static int calls;
    String born = "second";
    static Throwable fault() { return new Error(); }
    static String pause(Semaphore gate) { return "began in 2"; }
    synchronized String describe(int number) {
        calls += 100;
        try { return "square " + List.of(number).get(number); } catch (IndexOutOfBoundsException e) { return number + " is no square"; }
    }
    static int scale() { return 20; }
    public int getAsInt() { return 4; }
}

@Inherited
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.TYPE, ElementType.FIELD, ElementType.METHOD, ElementType.PARAMETER, ElementType.TYPE_USE})
@interface Note {
    String text() default "";
    long size() default 0;
    double weight() default 0;
    ElementType[] kinds() default {};
}

@Note(text = "one")
class Noted1 {
    @Note(weight = 1.5) int field;
    @Note(size = 1) void run(@Note(kinds = ElementType.TYPE) List<String> items) throws java.io.IOException {}
    @Note(text = "idle in one") void idle() {}
}

@Note(text = "two")
class Noted2 {
    @Note(text = "more constants", weight = -2.5) int field;
    @Note(text = "idle in two") void idle() { System.out.println("which move the others"); }
    @Note(size = 1L << 40) void run(@Note(kinds = {ElementType.FIELD, ElementType.METHOD}) List<Integer> items) throws InterruptedException {}
}

class Heir extends Noted1 {}
