import java.lang.ref.WeakReference;

/** Classes that fill no heap are still unloaded, since the VM's own record of each takes memory. */
public class SmallClassChurn {
    public static void main(String[] args) throws Exception {
        byte[] bytes = new Asm("Brief").constructor().bytes();
        WeakReference<Class<?>> first = new WeakReference<>(new Asm.Loader().add("Brief", bytes).init("Brief"));
        for (int i = 0; i < 1_000_000 && !first.refersTo(null); i++) new Asm.Loader().add("Brief", bytes).init("Brief");
        Check.show("unloaded without being asked", first.refersTo(null));
    }
}
