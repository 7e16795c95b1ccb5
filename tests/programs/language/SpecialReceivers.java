import java.util.function.ToIntFunction;

/** The verifier lets any object pass for an interface, so invokespecial in one must check its receiver. */
public class SpecialReceivers {
    @SuppressWarnings("unchecked")
    public static void main(String[] args) throws Throwable {
        Asm face = new Asm(Asm.INTERFACE, "Face", Asm.OBJECT, "java/util/function/ToIntFunction").method(Asm.PUBLIC, "applyAsInt",
            "(Ljava/lang/Object;)I", "aload 1, aload 0, invokespecial java/lang/Object equals (Ljava/lang/Object;)Z, ireturn");
        Asm.Loader loader = new Asm.Loader(face, new Asm(Asm.PUBLIC, "Member", Asm.OBJECT, "Face").constructor());
        var member = (ToIntFunction<Object>) loader.init("Member").getConstructor().newInstance();
        Check.message("stranger", () -> member.applyAsInt("text"));
        Check.coldAndHot("member", 100_000, turn -> member.applyAsInt(member));
        Check.outcome("stranger when hot", () -> member.applyAsInt("text"));
    }
}
