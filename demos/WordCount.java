import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;

/** Prints the commonest long words of a file, counted on all cores: cortado demos/WordCount.java README.md */
public class WordCount {
    public static void main(String[] args) throws IOException {
        Pattern word = Pattern.compile("\\p{L}{5,}");
        Map<String, Long> counts = Files.readAllLines(Path.of(args.length > 0 ? args[0] : "README.md")).parallelStream()
            .flatMap(line -> word.matcher(line).results())
            .collect(groupingBy(match -> match.group().toLowerCase(Locale.ROOT), counting()));
        counts.entrySet().stream()
            .sorted(Map.Entry.<String, Long>comparingByValue().reversed().thenComparing(Map.Entry.comparingByKey()))
            .limit(10)
            .forEach(entry -> System.out.printf("%6d %s%n", entry.getValue(), entry.getKey()));
    }
}
