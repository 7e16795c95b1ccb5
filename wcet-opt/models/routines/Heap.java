package routines;

/**
 * The bytecodes that work on objects and on tables in the code, in a memory of words.
 *
 * <p>Objects are cut from space that has been cleared, and no collection runs during a task. A store of a reference
 * marks the object that holds it. The program is closed, so each type has one bit for every type that it may extend.
 */
public class Heap {
    /** The words of an object. */
    static final int TYPE = 0, IS_MARKED = 1, LENGTH = 2, ELEMENTS = 3;
    /** The words of a type. Its size is that of an instance or an element, and the element type of a number is 0. */
    static final int SIZE = 0, NUMBER = 1, ELEMENT_TYPE = 2, SUPERTYPES = 3;

    static int[] memory;
    static int free;

    protected Heap() {}

    public static int new_(int type) {
        return allocate(type, memory[type + SIZE]);
    }

    public static int newarray(int type, int length) {
        if (length < 0) throw new NegativeArraySizeException();
        if (length > memory.length) throw new OutOfMemoryError();
        int array = allocate(type, ELEMENTS + (length << memory[type + SIZE] - 1));
        memory[array + LENGTH] = length;
        return array;
    }

    public static int anewarray(int type, int length) {
        return newarray(type, length);
    }

    /** Makes the arrays level by level, so the next one to fill always lies just behind the last. */
    public static int multianewarray(int type, int[] lengths, int arrays) {
        int root = newarray(type, lengths[0]), parent = root, filled = 0, level = 1;
        for (int made = 1; made < arrays; made++) {
            if (filled == memory[parent + LENGTH]) {
                parent += ELEMENTS + filled;
                filled = 0;
                if (memory[parent + TYPE] != type) level++;
                type = memory[parent + TYPE];
            }
            memory[parent + ELEMENTS + filled++] = newarray(memory[type + ELEMENT_TYPE], lengths[level]);
        }
        return root;
    }

    /** The number of the type is a constant of the instruction. */
    public static boolean instanceof_(int object, int number) {
        return object != 0 && memory[memory[object] + SUPERTYPES + (number >> 5)] << ~number < 0;
    }

    public static void checkcast(int object, int number) {
        if (object != 0 && memory[memory[object] + SUPERTYPES + (number >> 5)] << ~number >= 0) {
            throw new ClassCastException();
        }
    }

    public static void aastore(int array, int index, int value) {
        if (array == 0) throw new NullPointerException();
        if (index < 0 || index >= memory[array + LENGTH]) throw new ArrayIndexOutOfBoundsException();
        int element = memory[memory[array + TYPE] + ELEMENT_TYPE];
        if (value != 0 && !instanceof_(value, memory[element + NUMBER])) throw new ArrayStoreException();
        memory[array + ELEMENTS + index] = value;
        memory[array + IS_MARKED] = 1;
    }

    public static void putfield_ref(int object, int offset, int value) {
        if (object == 0) throw new NullPointerException();
        memory[object + offset] = value;
        memory[object + IS_MARKED] = 1;
    }

    /** Static fields are roots, and need no mark. */
    public static void putstatic_ref(int address, int value) {
        memory[address] = value;
    }

    /** A table has the default, the lowest and the highest key, and the targets. */
    public static int tableswitch(int table, int key) {
        int low = memory[table + 1];
        return memory[key < low || key > memory[table + 2] ? table : table + 3 + (key - low)];
    }

    /** A table has the default, and then pairs of a key and a target. */
    public static int lookupswitch(int table, int key, int cases) {
        for (int pair = 0; pair < cases; pair++) {
            if (memory[table + 1 + (pair << 1)] == key) return memory[table + 2 + (pair << 1)];
        }
        return memory[table];
    }

    protected static int cloneArray(int array, int length) {
        int copy = newarray(memory[array + TYPE], length);
        copyArray(array, 0, copy, 0, length);
        return copy;
    }

    protected static void copyArray(int source, int from, int target, int to, int length) {
        if (source == 0 || target == 0) throw new NullPointerException();
        int type = memory[target + TYPE], element = memory[type + ELEMENT_TYPE], isWide = memory[type + SIZE] - 1;
        if (type != memory[source + TYPE] && (element == 0 || memory[memory[source + TYPE] + ELEMENT_TYPE] == 0)) {
            throw new ArrayStoreException();
        }
        if ((from | to | length) < 0 || length > memory[source + LENGTH] - from
                || length > memory[target + LENGTH] - to) {
            throw new ArrayIndexOutOfBoundsException();
        }
        boolean runsDown = source == target && from < to;
        memory[target + IS_MARKED] = 1;
        for (int copied = 0; copied < length; copied++) {
            int index = runsDown ? length - 1 - copied : copied;
            int read = source + ELEMENTS + (from + index << isWide), write = target + ELEMENTS + (to + index << isWide);
            int value = memory[read];
            if (isWide != 0) {
                memory[write + 1] = memory[read + 1];
            } else if (element != 0 && value != 0 && !instanceof_(value, memory[element + NUMBER])) {
                throw new ArrayStoreException();
            }
            memory[write] = value;
        }
    }

    private static int allocate(int type, int words) {
        int object = free;
        if (words > memory.length - object) throw new OutOfMemoryError();
        free = object + words;
        memory[object + TYPE] = type;
        return object;
    }
}
