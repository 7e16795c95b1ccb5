//! Random loop nests, as a Java program that prints a hash of each one's effects.
//!
//! Most nests are independent. Some carry a dependence, get the same array twice or throw half-way, and must then give
//! the sequential result wherever they run.

use fastrand::Rng;

const TYPES: [&str; 7] = ["int", "long", "float", "double", "byte", "short", "char"];
/// The types that arithmetic is done in, which come first.
const COMPUTED: usize = 4;

const HARNESS: &str = include_str!("Harness.java");

pub fn program(seed: u64, nests: usize) -> String {
    let mut writer = Writer { random: Rng::with_seed(seed), inputs: [0; 2], variables: Vec::new(), is_tame: true };
    let (methods, calls): (String, String) = (0..nests).map(|number| writer.nest(number)).unzip();
    format!(
        "{HARNESS}\npublic class Nests extends Harness {{\n{methods}static void run(int round) {{\n{calls}}}\n{MAIN}}}\n"
    )
}

const MAIN: &str = "public static void main(String[] args) { for (int round = 0; round < 4; round++) run(round); }\n";

/// Types are given by their place in [`TYPES`].
struct Writer {
    random: Rng,
    /// The element types of the arrays `a` and `b`.
    inputs: [usize; 2],
    variables: Vec<(String, usize)>,
    /// The nest has nothing that could throw, so it may run on all cores.
    is_tame: bool,
}

impl Writer {
    fn any_of<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    /// A method, and the statement that calls it.
    fn nest(&mut self, number: usize) -> (String, String) {
        self.inputs = [self.random.usize(..TYPES.len()), self.random.usize(..TYPES.len())];
        self.is_tame = self.random.u8(..3) > 0;
        self.variables = [("i", 0), ("k", 0), ("scale", 3)].map(|(name, ty)| (name.into(), ty)).into();
        let [a, b] = self.inputs.map(|ty| TYPES[ty]);
        let header = self.any_of(&[
            "int i = 2; i < N; i++",
            "int i = k & 7 | 2; i <= N - 1; i++",
            "int i = 2; i < N; i += 3",
            "int i = N - 1; i > 1; i--",
            "int i = 2; i != N; i++",
            "int i = 2; i + 1 < N; i += step",
        ]);
        let mut body = String::new();
        for _ in 0..self.random.usize(..3) {
            body += &self.local();
        }
        for _ in 0..self.random.usize(1..3) {
            body += &self.effect();
        }
        let method = format!(
            "static long nest{number}({a}[] a, {b}[] b, {a}[] out, {a}[] grid, {a}[][] rows, int k, double scale) {{\n\
             int sum = 0; long most = Long.MIN_VALUE; double total = 0, best = -1; int where = 0, step = k + 1; boolean seen = false;\n\
             for ({header}) {{\n{body}}}\n\
             return sum + 31 * most + Double.doubleToLongBits(total) + 7 * Double.doubleToLongBits(best) + (seen ? where : ~where);\n}}\n"
        );
        let call = format!(
            "{{ {a}[] a = ({a}[]) filled(new {a}[N + 2], round), out = round == 2 ? a : new {a}[N + 2];\n\
             {b}[] b = ({b}[]) filled(new {b}[N + 2], -round);\n\
             {a}[] grid = new {a}[N * W]; {a}[][] rows = new {a}[N][W];\n\
             if (round == 3) rows[N / 2] = rows[7];\n\
             report({number}, () -> nest{number}(a, b, out, grid, rows, 5 * round, 0.75 - round), a, out, grid, rows); }}\n"
        );
        (method, call)
    }

    /// Declares a variable, perhaps with a branch or a loop to compute it.
    fn local(&mut self) -> String {
        let ty = self.random.usize(..COMPUTED);
        let name = format!("v{}", self.variables.len());
        let declaration = format!("{} {name} = {};\n", TYPES[ty], self.expression(ty, 2));
        self.variables.push((name.clone(), ty));
        let update = match self.random.u8(..4) {
            0 => format!("if ({}) {name} = {};\n", self.condition(1), self.expression(ty, 2)),
            1 => self.inner_loop(|this| format!("{name} += {};", this.expression(ty, 2))),
            2 => format!("for (int bits = i; bits != 0; bits >>>= 2) {name} = {};\n", self.expression(ty, 1)),
            _ => String::new(),
        };
        declaration + &update
    }

    fn inner_loop(&mut self, body: impl FnOnce(&mut Self) -> String) -> String {
        self.variables.push(("j".into(), 0));
        let body = body(self);
        self.variables.pop();
        let headers = [
            "int j = 0; j < W; j++",
            "int j = W - 1; j >= 0; j--",
            "int j = i & 1; j < W; j += 2",
            "int j = 0; j < i % W; j++",
        ];
        format!("for ({}) {body}\n", self.any_of(&headers))
    }

    fn effect(&mut self) -> String {
        let ty = self.inputs[0];
        match self.random.u8(..21) {
            0..4 => format!("out[i] = {};\n", self.expression(ty, 3)),
            4 => format!("out[i] += {};\n", self.expression(ty, 2)),
            5 => format!("if ({}) out[i] = {};\n", self.condition(1), self.expression(ty, 2)),
            6 | 7 => self.inner_loop(|this| format!("grid[i * W + j] = {};", this.expression(ty, 2))),
            8 => self.inner_loop(|this| format!("rows[i][j] += {};", this.expression(ty, 2))),
            9 => format!("sum += {};\n", self.expression(0, 2)),
            10 => format!("most = Math.max(most, {});\n", self.expression(1, 2)),
            11 => format!("total += {};\n", self.expression(3, 1)),
            12 => format!("if ({}) total -= {};\n", self.condition(0), self.expression(3, 1)),
            13 => format!("if ({}) seen = true;\n", self.condition(1)),
            14 => {
                let (term, comparison) = (self.expression(3, 1), self.any_of(&["<", ">", ">", ">="]));
                format!("{{ double term = {term}; if (term {comparison} best) {{ best = term; where = i; }} }}\n")
            }
            15 | 16 => {
                let cells = [
                    "i * W + j / 2",
                    "j * N + i",
                    "i * W + W - 1 - j",
                    "i * (W - 1) + j",
                    "i * W + (j + 1) % W",
                    "i + j",
                ];
                let [to, from] = [(); 2].map(|()| self.any_of(&cells));
                self.inner_loop(|this| format!("grid[{to}] += grid[{from}] + {};", this.expression(ty, 1)))
            }
            17 => {
                let from = self.any_of(&["[i][0]", "[i][j > 0 ? j - 1 : 0]", "[i - 1][j]", "[7][1]"]);
                self.inner_loop(|this| format!("rows[i][j] -= rows{from} + {};", this.expression(ty, 1)))
            }
            18 | 19 => format!("out[i] += out[{}];\n", self.any_of(&["i - 1", "i + 2", "2", "N - i"])),
            _ => format!(
                "grid[{}] += {};\n",
                self.any_of(&["i / 2", "2 * i", "i & 63", "N - i"]),
                self.expression(ty, 1)
            ),
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        let (ty, comparison) = (self.random.usize(..COMPUTED), self.any_of(&["<", "<=", "==", "!=", ">", ">="]));
        format!("{} {comparison} {}", self.expression(ty, depth), self.expression(ty, depth))
    }

    fn leaf(&mut self, ty: usize) -> String {
        match self.random.u8(..8) {
            0..3 => self.variables[self.random.usize(..self.variables.len())].0.clone(),
            3..7 => {
                let indices = [
                    "i",
                    "i",
                    "i - 1",
                    "i + 1",
                    "N - i",
                    "k",
                    "i % 7",
                    "i > 9 ? i - 10 : i",
                    "i + i / 900 * k",
                    "(int) b[i] & 1023",
                ];
                let choices = if self.is_tame { 8 } else { indices.len() };
                format!("{}[{}]", self.any_of(&["a", "b"]), self.any_of(&indices[..choices]))
            }
            _ if ty == 2 || ty == 3 => self.any_of(&["0.0", "-0.0", "0.1", "1e-42", "1e30", "Double.NaN", "3"]).into(),
            _ => self.any_of(&["0", "1", "-1", "7", "33", "Integer.MIN_VALUE", "Long.MIN_VALUE", "0x9e3779b9"]).into(),
        }
    }

    /// An expression of exactly this type.
    fn expression(&mut self, ty: usize, depth: u32) -> String {
        let uncast = match depth.checked_sub(1) {
            None => self.leaf(ty),
            Some(depth) if ty >= COMPUTED || self.random.u8(..8) == 0 => {
                let other = self.random.usize(..COMPUTED);
                self.expression(other, depth)
            }
            Some(depth) => self.operation(ty, depth),
        };
        format!("(({}) ({uncast}))", TYPES[ty])
    }

    fn operation(&mut self, ty: usize, depth: u32) -> String {
        let is_integer = ty < 2;
        let (a, b) = (self.expression(ty, depth), self.expression(ty, depth));
        match self.random.u8(..12) {
            0 => format!("{} ? {a} : {b}", self.condition(0)),
            1 => format!("Math.{}({a}, {b})", self.any_of(&["min", "max"])),
            2 => format!("{}({a})", self.any_of(&["-", "Math.abs"])),
            3 if is_integer => format!("Long.{}({a})", self.any_of(&["bitCount", "numberOfLeadingZeros"])),
            3 => format!("Math.{}({a})", self.any_of(&["sqrt", "floor", "rint", "exp", "log", "sin"])),
            4 if is_integer && self.is_tame => format!("{a} {} 7", self.any_of(&["/", "%"])),
            4 if is_integer => format!("{a} {} ({b} | (i == 700 + k ? 0 : 1))", self.any_of(&["/", "%"])),
            4 | 5 if !is_integer => format!("{a} {} {b}", self.any_of(&["/", "%"])),
            5..8 if is_integer => format!("{a} {} {b}", self.any_of(&["<<", ">>", ">>>", "&", "|", "^"])),
            _ => format!("{a} {} {b}", self.any_of(&["+", "-", "*"])),
        }
    }
}
