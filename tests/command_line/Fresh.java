import java.nio.charset.Charset;
import java.nio.file.Path;
import java.time.ZoneId;
import java.util.*;
import java.util.stream.IntStream;
import java.util.zip.CRC32;

/** Prints what belongs to one process, and what the boot archive has put back. */
public class Fresh {
    public static void main(String[] args) throws Exception {
        if (args.length > 0) {
            System.out.println(Set.of(IntStream.range(0, 50).boxed().toArray()));
            System.out.println(new Random().nextLong());
            return;
        }
        System.out.println(new Object().hashCode());
        var properties = new TreeMap<>(System.getProperties());
        System.out.println(properties + " " + System.getenv("FRESH") + " " + Path.of("").toAbsolutePath());
        System.out.println(Locale.getDefault() + " " + ZoneId.systemDefault() + " " + Charset.defaultCharset() + " \u00e9");
        System.out.println(Runtime.getRuntime().availableProcessors() + " " + Runtime.getRuntime().maxMemory());
        // Standard input goes through libjava, whose field ids are set up in each run.
        var input = new CRC32();
        input.update(System.in.readAllBytes());
        System.out.println(input.getValue());

        var modules = new ArrayList<>(ModuleLayer.boot().modules());
        modules.sort(Comparator.comparing(Module::getName));
        Module base = Object.class.getModule();
        for (Module module : modules) {
            ClassLoader loader = module.getClassLoader();
            var exports = base.getPackages().stream().filter(name -> base.isExported(name, module));
            var mandated = java.lang.module.ModuleDescriptor.Requires.Modifier.MANDATED;
            var implied = module.getDescriptor().requires().stream().filter(it -> it.modifiers().contains(mandated));
            System.out.println(module + " " + (loader == null ? null : loader.getName()) + " " + exports.count() + " "
                + modules.stream().filter(module::canRead).count() + " " + implied.count());
        }
        System.out.println(ModuleLayer.boot().parents().get(0) == ModuleLayer.empty());
        System.out.println(base.getName() == "java.base".intern());
        System.out.println(ServiceLoader.load(java.nio.file.spi.FileSystemProvider.class).stream().count());
        Class<?> date = Class.forName("java.sql.Date");
        var source = date.getProtectionDomain().getCodeSource();
        System.out.println(date.getModule() + " " + (source == null ? null : source.getLocation()));
        System.out.println(date.getClassLoader().getDefinedPackage("java.sql"));
        try {
            System.out.println(Class.forName("jdk.internal.misc.VM").getMethod("isBooted").invoke(null));
        } catch (IllegalAccessException refused) {
            System.out.println("not exported");
        }
    }
}
