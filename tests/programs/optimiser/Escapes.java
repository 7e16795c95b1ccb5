// Objects that escape on some paths, meet in phis or go round loops. Each case ends on paths that were never compiled.
import java.util.Objects;
import java.util.Optional;
import java.util.function.IntToLongFunction;

public class Escapes {
    static final int CALLS = 6000;
    static Object sink;
    static int effects;

    static final class Cell {
        int value;
        byte small;
        double real;
        Cell next;

        Cell(int value) { this.value = value; }

        Cell(int value, Cell next) { this.value = value; this.next = next; }

        synchronized int bump() { return ++value; }
    }

    record Pair(Cell left, Integer right) {}

    static boolean late(int i) { return i > CALLS - 300 && i % 7 == 0; }

    static long sum(Cell cell) {
        long sum = 0;
        for (int hops = 0; cell != null && hops < 5; hops++, cell = cell.next) {
            sum = sum * 31 + cell.value + cell.small + (long) cell.real;
        }
        return sum;
    }

    static long rareEscape(int i) {
        Cell cell = new Cell(i, new Cell(-i));
        cell.small = (byte) (i * 9);
        if (i % 16 == 0) {
            sink = cell;
            cell.next.value++;
            return sum((Cell) sink) + (sink == cell ? 1 : 0);
        }
        return late(i) ? sum(cell) : cell.small + cell.next.value;
    }

    static long escapeAfterAnEffect(int i) {
        Cell cell = new Cell(i);
        effects++;
        if (i % 16 == 0) sink = cell;
        if (i % 8 == 1) return System.identityHashCode(null) + sum(cell) + effects;
        return effects;
    }

    static long usedAfterEscape(int i) {
        Cell cell = new Cell(i);
        if (i % 16 == 0) sink = cell;
        cell.value += 5;
        return sink instanceof Cell last ? last.value : 0;
    }

    static long merged(int i) {
        Cell cell = i % 3 == 0 ? new Cell(i, new Cell(1)) : new Cell(2, new Cell(i));
        if (i % 5 == 0) cell.real = i / 2.0;
        if (i % 32 == 0) sink = cell.next;
        return late(i) ? sum(cell) : cell.value;
    }

    static long mergedButAlive(int i) {
        Cell old = new Cell(i), cell = i % 3 == 0 ? old : new Cell(7);
        cell.value++;
        return old.value * 2 + (cell == old ? 1 : 0);
    }

    static long eitherOfTwo(int i) {
        Cell a = new Cell(1), b = new Cell(2), first = a, second = b;
        if (i % 3 == 0) first = b;
        if (i % 4 == 0) second = first;
        second.value += i;
        return first.value * 31L + (late(i) ? a.value : 0);
    }

    static long roundALoop(int i) {
        Cell cell = sink instanceof Cell last ? last : new Cell(0);
        for (int turn = 0; turn < i % 20; turn++) {
            cell = new Cell(cell.value * 3 + turn);
            if (late(i) && turn == 2) sink = cell;
        }
        return cell.value + (cell == sink ? 1 : 0);
    }

    static long swapped(int i) {
        Cell a = new Cell(1), b = new Cell(i);
        for (int turn = 0; turn < i % 13; turn++) {
            Cell old = a;
            a = b;
            b = turn % 3 == 0 ? new Cell(old.value + a.value) : old;
            b.value++;
        }
        return late(i) ? sum(a) - sum(b) : a.value * 31L + b.value;
    }

    static long previousTurn(int i) {
        Cell current = new Cell(i), previous = new Cell(0);
        long same = 0;
        for (int turn = 0; turn < 12 + i % 3; turn++) {
            previous = current;
            if (turn % 4 != 1) current = new Cell(turn);
            current.value++;
            same += previous.value + (previous == current ? 100 : 0);
        }
        return same;
    }

    static long replacedField(int i) {
        Cell holder = new Cell(0, new Cell(i));
        for (int turn = 0; turn < i % 11; turn++) holder.next = new Cell(holder.next.value + turn);
        return late(i) ? sum(holder) : holder.next.value;
    }

    static long list(int i) {
        Cell head = new Cell(i);
        for (int turn = 0; turn < i % 9; turn++) head = new Cell(turn, head);
        return sum(head);
    }

    static long cycle(int i) {
        Cell a = new Cell(i), b = new Cell(1, a);
        a.next = b;
        if (i % 16 == 0) sink = a;
        return i % 16 == 0 || late(i) ? sum(b) : 0;
    }

    static long locked(int i) {
        Cell cell = new Cell(i);
        synchronized (cell) {
            cell.bump();
            if (late(i)) return Thread.holdsLock(cell) ? cell.bump() : -1;
        }
        if (i % 16 == 0) return Thread.holdsLock(cell) ? -1 : cell.bump();
        return cell.value;
    }

    static long escapesLocked(int i) {
        Cell cell = new Cell(i);
        synchronized (cell) {
            return i % 16 == 0 && Thread.holdsLock(cell) ? 1 : cell.bump();
        }
    }

    static final Cell SHARED = new Cell(0);

    static long lockedTwice(int i) {
        Cell cell = SHARED;
        long total = cell.bump() + cell.bump();
        return (late(i) && Thread.holdsLock(cell) ? -1 : total) + cell.bump();
    }

    static long caught(int i) {
        Cell cell = new Cell(i);
        try {
            cell.value = 100 / (i % 9);
            cell.small = Byte.parseByte(i % 200 == 1 ? "x" : "1");
        } catch (ArithmeticException | NumberFormatException e) {
            sink = cell;
            return sum(cell);
        }
        return cell.small;
    }

    static long arrays(int i) {
        long[] values = {i, 2, 3};
        Object[] holder = {values, null};
        boolean[] flags = {i % 2 == 0, true};
        if (i % 16 == 0) values[i % 3]++;
        return late(i) ? ((long[]) holder[0])[i % 3] + (flags[i % 2] ? 1 : 0) : Objects.hash(i, values[0], flags[0]);
    }

    static long boxes(int i) {
        Integer a = i % 300 - 150, b = i % 300 - 150;
        Character c = (char) (i % 200);
        Long total = 0L;
        for (int turn = 0; turn < i % 17; turn++) total += a * (i % 2 == 0 ? 1L : 1L << 32);
        if (i % 32 == 0) sink = total;
        if (!late(i)) return total + c + (i % 32 == 0 && sink == Long.valueOf(total) ? 1 : 0);
        // Beyond the cache, identity is unspecified.
        boolean cached = a >= -128 && a < 128 && c < 128;
        return cached && (a != b || c != Character.valueOf((char) (i % 200))) ? -1 : a + total;
    }

    static long comparedBoxes(int i) {
        Short a = (short) (i % 100), b = (short) (i % 50);
        Byte c = (byte) i;
        return (a == b ? 1 : 0) + (c == Byte.valueOf((byte) (i * 3)) ? 2 : 0);
    }

    static long records(int i) {
        Pair pair = i % 2 == 0 ? new Pair(new Cell(i), i) : new Pair(new Cell(3), -i);
        Object either = i % 5 == 0 ? pair : pair.left();
        Optional<Integer> found = i % 3 == 0 ? Optional.empty() : Optional.of(pair.right());
        return found.map(x -> x + 1).orElse(0) + (either instanceof Cell cell ? cell.value : ((Pair) either).right());
    }

    public static void main(String[] args) {
        IntToLongFunction[] cases = {
            Escapes::rareEscape, Escapes::escapeAfterAnEffect, Escapes::usedAfterEscape, Escapes::merged,
            Escapes::mergedButAlive, Escapes::eitherOfTwo, Escapes::roundALoop, Escapes::swapped, Escapes::previousTurn,
            Escapes::replacedField, Escapes::list, Escapes::cycle, Escapes::locked, Escapes::escapesLocked,
            Escapes::lockedTwice, Escapes::caught, Escapes::arrays, Escapes::boxes, Escapes::comparedBoxes, Escapes::records,
        };
        for (int index = 0; index < cases.length; index++) Check.coldAndHot("case " + index, CALLS, cases[index]);
    }
}
