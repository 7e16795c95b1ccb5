import java.nio.ByteBuffer;
import java.util.*;

/** Damages one class file: its bytes, for the format checks, and its instructions, which the verifier may let pass. */
final class Mutator {
    static final int MAJOR_VERSION = 7, WITHOUT_STACK_MAPS = 49;
    static final int IFEQ = 153, JSR = 168, TABLESWITCH = 170, LOOKUPSWITCH = 171;

    /** Places in the file. `starts` has the start of each instruction, and then the end of the last. */
    record Code(int attribute, int attributeEnd, List<Integer> starts) {
        int first() { return starts.get(0); }
        int end() { return starts.get(starts.size() - 1); }
        int length(int instruction) { return starts.get(instruction + 1) - starts.get(instruction); }
        int anyInstruction(SplittableRandom random) { return random.nextInt(starts.size() - 1); }
    }

    final String name;
    final byte[] bytes;
    /** Each method's code, once for each of its instructions. */
    final List<Code> codes = new ArrayList<>();

    Mutator(String name, byte[] bytes) {
        this.name = name;
        this.bytes = bytes;
        ByteBuffer in = ByteBuffer.wrap(bytes).position(8);
        int codeName = 0;
        for (int index = 1, count = in.getChar(); index < count; index++) {
            int tag = in.get();
            int length = switch (tag) { case 1 -> in.getChar(); case 5, 6 -> 8; case 7, 8, 16 -> 2; case 15 -> 3; default -> 4; };
            if (tag == 1 && new String(bytes, in.position(), length).equals("Code")) codeName = index;
            if (tag == 5 || tag == 6) index++;
            skip(in, length);
        }
        skip(in, 2 * skip(in, 6).getChar());
        for (int table = 0; table < 2; table++) {
            for (int members = in.getChar(); members > 0; members--) {
                for (int attributes = skip(in, 6).getChar(); attributes > 0; attributes--) {
                    int attribute = in.getChar(), length = in.getInt();
                    if (attribute == codeName) addCode(in, in.position(), length);
                    skip(in, length);
                }
            }
        }
    }

    static ByteBuffer skip(ByteBuffer in, int count) { return in.position(in.position() + count); }

    void addCode(ByteBuffer file, int attribute, int attributeLength) {
        int first = attribute + 8, end = first + file.getInt(attribute + 4);
        List<Integer> starts = new ArrayList<>(List.of(first));
        for (int at = first; at < end; starts.add(at)) {
            int opcode = bytes[at] & 255, table = first + (at - first + 4 & ~3);
            at += switch (opcode) {
                case 16, 18, 21, 22, 23, 24, 25, 54, 55, 56, 57, 58, 169, 188 -> 2;
                case 17, 19, 20, 132, 178, 179, 180, 181, 182, 183, 184, 187, 189, 192, 193 -> 3;
                case 197 -> 4;
                case 185, 186 -> 5;
                case TABLESWITCH -> table - at + 16 + 4 * (file.getInt(table + 8) - file.getInt(table + 4));
                case LOOKUPSWITCH -> table - at + 8 + 8 * file.getInt(table + 4);
                default -> isBranch(opcode) ? 3 : 1;
            };
        }
        codes.addAll(Collections.nCopies(starts.size(), new Code(attribute, attribute + attributeLength, starts)));
    }

    static boolean isBranch(int opcode) { return opcode >= IFEQ && opcode <= JSR || opcode == 198 || opcode == 199; }

    byte[] mutate(SplittableRandom random) {
        ByteBuffer mutant = ByteBuffer.wrap(bytes.clone());
        // The old verifier infers types, and so lets through control flow that no compiler would write.
        if (random.nextBoolean()) mutant.put(MAJOR_VERSION, (byte) (WITHOUT_STACK_MAPS + random.nextInt(5) / 4));
        do {
            Code code = codes.get(random.nextInt(codes.size()));
            switch (random.nextInt(10)) {
                case 0, 1 -> changeByte(mutant, random.nextInt(bytes.length), random);
                case 2 -> changeByte(mutant, random.nextInt(code.attribute, code.attributeEnd), random);
                case 3, 4 -> changeByte(mutant, random.nextInt(code.first(), code.end()), random);
                case 5, 6 -> moveInstructions(mutant, code, random);
                case 7, 8 -> redirectBranch(mutant, code, random);
                default -> redirectHandler(mutant, code, random);
            }
        } while (random.nextInt(3) == 0);
        return mutant.array();
    }

    static void changeByte(ByteBuffer mutant, int at, SplittableRandom random) {
        mutant.put(at, (byte) switch (random.nextInt(4)) {
            case 0 -> random.nextInt(256);
            case 1 -> mutant.get(at) ^ 1 << random.nextInt(8);
            default -> mutant.get(at) + random.nextInt(-4, 5);
        });
    }

    /** Overwrites a few instructions with others, and the rest of their room with `nop`. */
    void moveInstructions(ByteBuffer mutant, Code code, SplittableRandom random) {
        int to = code.anyInstruction(random), from = code.anyInstruction(random), last = code.starts.size() - 1;
        int at = code.starts.get(to), end = code.starts.get(Math.min(to + random.nextInt(1, 5), last));
        mutant.put(at, new byte[end - at]);
        for (; from < last && at + code.length(from) <= end && random.nextInt(4) > 0; at += code.length(from++)) {
            mutant.put(at, bytes, code.starts.get(from), code.length(from));
        }
    }

    void redirectBranch(ByteBuffer mutant, Code code, SplittableRandom random) {
        List<Integer> branches = code.starts.stream().filter(at -> at < code.end() && isBranch(bytes[at] & 255)).toList();
        if (branches.isEmpty()) return;
        int at = branches.get(random.nextInt(branches.size()));
        mutant.putShort(at + 1, (short) (code.starts.get(code.anyInstruction(random)) - at));
    }

    /** Moves the start, the end or the target of a row of the exception table. */
    void redirectHandler(ByteBuffer mutant, Code code, SplittableRandom random) {
        int rows = ByteBuffer.wrap(bytes).getChar(code.end());
        if (rows == 0) {
            moveInstructions(mutant, code, random);
            return;
        }
        int at = code.end() + 2 + 8 * random.nextInt(rows) + 2 * random.nextInt(3);
        mutant.putShort(at, (short) (code.starts.get(code.anyInstruction(random)) - code.first()));
    }
}
