//! Writes random tasks that mix loops, calls, dispatch, wide values, class initialisation and exceptions.

use std::fmt::Write;

use fastrand::Rng;

const METHODS: usize = 9;

/// Everything but the methods `m0` and up. `$` stands for the name of the class.
const FRAME: &str = r#"public class $ {
    interface Step { int next(int x); }
    static class Cell implements Step {
        private int value = 3;
        int get() { return value; }
        void set(int x) { value = x; }
        int mix(int x, long w) { return x > value ? (int) w : value; }
        public int next(int x) { return x ^ value; }
    }
    static final class Twin extends Cell {
        private long wide;
        int mix(int x, long w) { wide += w; return x - (int) wide; }
    }
    static final class Shift implements Step {
        public int next(int x) { return state++ + (x >> 1); }
    }
    static class Lazy {
        static int seen = state++;
        static int plus(int x) { return x + state; }
    }
    static final int[] TABLE = new int[5];
    static int state;
    static int task(int a, int b, long w, Cell c, Step s) { // target
        return m0(a, b, w, c, s) + m1(b, 3, w, c, s);
    }
    public static void main(String[] args) {
        for (int run = 0, x = 1; run < 24; run++, x = x * 1103515245 + 12345) {
            Cell c = run == 5 ? null : run % 2 == 0 ? new Cell() : new Twin();
            try {
                System.out.print(task(x >> run, x >> 28, x * 99991L, c, run % 3 == 0 ? c : new Shift()));
            } catch (RuntimeException thrown) {
                System.out.print(thrown.getClass().getName());
            }
            System.out.println(" " + state + java.util.Arrays.toString(TABLE));
        }
    }
"#;

pub fn program(name: &str, seed: u64) -> String {
    let mut writer = Writer { random: Rng::with_seed(seed), method: 0, counters: Vec::new(), calls_left: 0 };
    let mut text = FRAME.replace('$', name);
    for method in 0..METHODS {
        (writer.method, writer.calls_left) = (method, 2);
        let (body, result) = (writer.block(if method % 2 == 0 { 3 } else { 1 }), writer.value(1));
        _ = writeln!(text, "static int m{method}(int a, int b, long w, Cell c, Step s) {{\n{body}return {result};\n}}");
    }
    text + "}\n"
}

struct Writer {
    random: Rng,
    method: usize,
    /// The counters of the loops around, which are only ever read.
    counters: Vec<String>,
    calls_left: usize,
}

impl Writer {
    /// Picks a template, and fills in a value for `#`, a condition for `?`, a block for `@` and a digit for `^`.
    fn fill(&mut self, templates: &[&str], depth: usize) -> String {
        let template = templates[self.random.usize(..templates.len())];
        let part = |symbol| match symbol {
            '#' => self.value(depth.min(2)),
            '?' => {
                self.fill(&["# < #", "# >= #", "(# & 1) == 0", "# != ^ && w > #", "c instanceof Twin", "s != null"], 0)
            }
            '@' => self.block(depth),
            '^' => self.random.u8(0..6).to_string(),
            other => other.to_string(),
        };
        template.chars().map(part).collect()
    }

    fn value(&mut self, depth: usize) -> String {
        match self.random.u8(0..8) {
            0..3 if depth > 0 && self.calls_left > 0 && self.method + 1 < METHODS => {
                self.calls_left -= 1;
                let callee = self.random.usize(self.method + 1..METHODS);
                format!(
                    "m{callee}{}",
                    self.fill(&["(#, #, w, c, s)", "(#, ^, w + #, c, c)", "(^, #, ^L, c, s)"], depth - 1)
                )
            }
            0..6 if depth > 0 => {
                let arithmetic =
                    ["(# + #)", "(# - #)", "(# * #)", "(# >> ^)", "(# % (# | 1))", "(byte) #", "(int) (# * 1.5f)"];
                let calls = [
                    "c.get()",
                    "c.mix(#, w)",
                    "s.next(#)",
                    "Lazy.plus(#)",
                    "Math.max(#, #)",
                    "Math.abs(#)",
                    "TABLE[# & 3]",
                ];
                self.fill(&[arithmetic, calls].concat(), depth - 1)
            }
            0..3 if !self.counters.is_empty() => self.counters[self.random.usize(..self.counters.len())].clone(),
            _ => self.fill(&["a", "b", "a", "b", "^", "state", "1000"], 0),
        }
    }

    fn block(&mut self, depth: usize) -> String {
        (0..self.random.usize(1..3)).map(|_| self.statement(depth) + "\n").collect()
    }

    fn statement(&mut self, depth: usize) -> String {
        const SIMPLE: &[&str] = &[
            "a = #;",
            "b += a - #;",
            "w = w * 3 + #;",
            "state = # + 1;",
            "c.set(#);",
            "TABLE[# & 3]++;",
            "if (?) return #;",
            "if (# == 3) a /= b;",
        ];
        const COMPOUND: &[&str] = &[
            "if (?) {\n@}",
            "if (?) {\n@} else {\n@}",
            "switch (# & 3) {\ncase 0:\n@break;\ncase 1:\ncase 2:\n@break;\ndefault:\nb++;\n}",
            "switch (#) {\ncase -1:\n@break;\ncase 1000:\nb--;\n}",
            "try {\n@} catch (RuntimeException thrown) {\nstate = a;\n}",
            "try {\n@} finally {\nstate += b;\n}",
            "synchronized (TABLE) {\n@}",
        ];
        match self.random.u8(0..6) {
            0..2 if depth > 0 => self.fill(COMPOUND, depth - 1).replace("thrown", &format!("thrown{depth}")),
            2..4 if depth > 0 => self.repetition(depth - 1),
            _ => self.fill(SIMPLE, 2),
        }
    }

    /// In these templates `I` is the counter, `O` that of the loop around, and `~` the body.
    fn repetition(&mut self, depth: usize) -> String {
        const LOOPS: &[&str] = &[
            "for (int I = ^; I < 5; I++) {\n~}",
            "for (int I = 4; I >= ^; I -= 2) {\n~}",
            "for (int I = 0; I <= (O & 3); I++) {\n~}",
            "for (int I = # & 3; I != 4; I++) {\n~}",
            "for (int I = 0; I + 1 < Math.min(b & 7, 4); I++) {\n~}",
            "for (int I = # & 7; I-- > 2; ) {\n~}",
            "for (int I = 1; I < 9; I <<= 1) {\n~}",
            "for (int I : TABLE) {\n~}",
            "{ int I = ^;\ndo {\n~} while (++I < 3); }",
            "for (long I_ = # & 3; I_ > 0; I_--) { // MARK loop<=3\nint I = (int) I_;\n~}",
        ];
        let (counter, outer) =
            (format!("i{}", self.counters.len()), self.counters.last().map_or("b", String::as_str).to_owned());
        let frame = self.fill(LOOPS, 0).replace('I', &counter).replace('O', &outer);
        self.counters.push(counter);
        let body = self.fill(&["@", "if (?) continue;\n@", "@if (?) break;\n"], depth);
        self.counters.pop();
        frame.replace("MARK", "@WCA").replace('~', &body)
    }
}
