// Stresses everyday library code: formatting, splitting, dates, BigDecimal, sorted maps and sorting by string.
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;

public class Ledger extends Rounds {
    private static final BigDecimal TAX = new BigDecimal("1.19");

    private final int lines = scaled(80_000);

    record Entry(LocalDate day, String account, BigDecimal amount) {
        static Entry parse(String line) {
            String[] fields = line.split(";");
            return new Entry(LocalDate.parse(fields[0]), fields[1].strip().toLowerCase(Locale.ROOT), new BigDecimal(fields[2]));
        }
    }

    @Override
    long round(int index) {
        Random random = new Random(index);
        List<Entry> entries = new ArrayList<>();
        for (int line = 0; line < lines; line++) {
            LocalDate day = LocalDate.ofEpochDay(18_000 + random.nextInt(2_000));
            String account = Integer.toString(random.nextInt(5_000) * 7_919, 36).toUpperCase(Locale.ROOT);
            entries.add(Entry.parse(String.format(Locale.ROOT, "%s;%8s;%d.%02d", day, account, random.nextInt(900), line % 100)));
        }
        entries.sort(Comparator.comparing(Entry::account).thenComparing(Entry::day));
        Map<String, BigDecimal> totals = new TreeMap<>();
        for (Entry entry : entries) {
            BigDecimal gross = entry.amount().multiply(TAX).setScale(2, RoundingMode.HALF_EVEN);
            totals.merge(entry.day().getYear() + "/" + entry.account(), gross, BigDecimal::add);
        }
        return mix(totals.toString().hashCode(), entries.get(lines / 2).toString().hashCode());
    }

    public static void main(String[] args) throws Exception {
        new Ledger().run();
    }
}
