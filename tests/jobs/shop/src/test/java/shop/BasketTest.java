package shop;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;

import java.math.BigDecimal;
import java.util.List;
import org.junit.Test;

public class BasketTest {
    @Test(timeout = 60_000)
    public void addsUp() {
        Basket.Line coffee = new Basket.Line("coffee", 3, new BigDecimal("2.40"));
        assertEquals(new BigDecimal("14.40"), new Basket(List.of(coffee, coffee)).total());
    }

    @Test
    public void refusesNothing() {
        assertThrows(IllegalArgumentException.class, () -> new Basket.Line("milk", 0, BigDecimal.ONE));
    }
}
