package shop;

import java.math.BigDecimal;
import java.util.List;

public record Basket(List<Line> lines) {
    public record Line(String item, int count, BigDecimal price) {
        public Line {
            if (count < 1) {
                throw new IllegalArgumentException("no " + item);
            }
        }
    }

    public BigDecimal total() {
        return lines.stream()
                .map(line -> line.price.multiply(BigDecimal.valueOf(line.count)))
                .reduce(BigDecimal.ZERO, BigDecimal::add);
    }
}
