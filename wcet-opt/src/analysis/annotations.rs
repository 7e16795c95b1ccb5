//! Loop bounds that the programmer states: `@WCA` comments in the source, or the attribute that carries them in a jar.

use cortado_classfile::descriptor::package_of;
use cortado_classfile::{Code, Constant, Kind};

use super::graph::{Graph, Loop};
use super::{ATTRIBUTE, LoopBound, Outline};
use crate::expression::evaluate_prefix;
use crate::program::{Body, ClassId};
use crate::source::Source;
use crate::{Analyser, Bounded, MethodId, Refusal};

/// The statements that a loop of the bytecode stands for, as positions in [`Source::loops`], outermost first.
/// There are several where one loop is the first thing in another, since they then share a header.
type Statements = Vec<usize>;

/// For each loop of the graph, its statements. It has none if the source does not match the code.
fn match_loops(source: &Source, code: &Code, graph: &Graph) -> Vec<Statements> {
    let mut own = vec![None::<usize>; graph.loops.len()];
    for (position, a_loop) in graph.loops.iter().enumerate().rev() {
        let blocks = graph.blocks.iter().filter(|&&block| a_loop.contains[block as usize]);
        let bcis = blocks.flat_map(|&block| graph.flow.instructions(code, block)).map(|(bci, _)| bci);
        let lines: Vec<_> = bcis.map(|bci| code.line_at(bci).map_or(0, usize::from)).collect();
        let nested = graph.loops.iter().zip(&own).filter(|(inner, _)| a_loop.contains[inner.header as usize]);
        let first_nested = nested.filter_map(|(_, &statement)| statement).min().unwrap_or(source.loops.len());
        own[position] =
            source.loops[..first_nested].iter().rposition(|it| lines.iter().all(|line| it.lines.contains(line)));
    }
    let statements = |(a_loop, &statement): (&Loop, &Option<usize>)| {
        let Some((statement, header)) = statement.zip(code.line_at(graph.start(a_loop))) else { return Vec::new() };
        let may_share = |&other: &usize| {
            let (outer, inner) = (&source.loops[other.min(statement)], &source.loops[other.max(statement)]);
            let has_code_between =
                code.lines.iter().any(|row| (outer.head_end + 1..*inner.lines.start()).contains(&row.1.into()));
            source.loops[other].lines.contains(&header.into())
                && !own.contains(&Some(other))
                && !inner.has_prologue
                && !has_code_between
        };
        (0..source.loops.len()).filter(|other| *other == statement || may_share(other)).collect()
    };
    graph.loops.iter().zip(&own).map(statements).collect()
}

/// One annotation: at most `turns` for each entry of the statement at `scope`.
struct Annotation {
    line: usize,
    turns: u64,
    scope: usize,
}

impl Analyser {
    pub(super) fn stated_bounds(&mut self, method: MethodId, body: &Body, graph: &Graph) -> Bounded<Vec<LoopBound>> {
        let (class, code) = (self.program.class(method.class), &body.code);
        let unreadable =
            || self.program.refusal(method, 0, "the jar's loop bounds have another format; optimize it again");
        let carried =
            code.attribute(&class, ATTRIBUTE).map(|it| LoopBound::decode(it).ok_or_else(unreadable)).transpose()?;
        if let Some(bounds) = body.bounds.as_ref().or(carried.as_ref()) {
            return Ok(bounds.iter().filter_map(|bound| bound.within(graph)).collect());
        }
        let source = graph.loops.first().and_then(|_| self.program.source(method.class));
        let Some(source) = source.filter(|source| !source.notes.is_empty()) else { return Ok(Vec::new()) };
        self.read_bounds(method.class, &source, code, graph).map_err(|(line, problem)| {
            Refusal(format!("{}:{line}: bad annotation: {problem}", self.program.file_name(method.class)))
        })
    }

    /// Fails with a line and a problem.
    fn read_bounds(
        &mut self,
        class: ClassId,
        source: &Source,
        code: &Code,
        graph: &Graph,
    ) -> Result<Vec<LoopBound>, (usize, String)> {
        let (matched, mut bounds) = (match_loops(source, code, graph), Vec::new());
        for (a_loop, statements) in graph.loops.iter().zip(&matched) {
            let (header, mut annotations) = (graph.start(a_loop), Vec::new());
            for &statement in statements {
                let header_line = code.line_at(header).filter(|_| statements.len() == 1).map(usize::from);
                let notes = source.notes_of(statement, header_line)?;
                let parse = |(line, text)| {
                    self.annotation(class, source, statement, line, text).map_err(|problem| (line, problem))
                };
                annotations.push(notes.into_iter().map(parse).collect::<Result<Vec<_>, _>>()?);
            }
            if let [own] = &annotations[..] {
                for &Annotation { line, turns, scope } in own {
                    let mut around =
                        graph.loops.iter().zip(&matched).filter(|(it, _)| it.contains[a_loop.header as usize]);
                    let scope = around.rfind(|(_, statements)| statements.first() == Some(&scope));
                    let (scope, _) = scope.ok_or((line, "that enclosing loop has no header of its own".into()))?;
                    bounds.push(LoopBound { header, scope: graph.start(scope), turns });
                }
            } else if let Some(first) = annotations.iter().flatten().next() {
                let problem = "one loop is the first statement of another, so they share a header; annotate both";
                let turns = shared_turns(statements, &annotations).ok_or((first.line, problem.into()))?;
                bounds.push(LoopBound { header, scope: header, turns });
            }
        }
        Ok(bounds)
    }

    fn annotation(
        &mut self,
        class: ClassId,
        source: &Source,
        statement: usize,
        line: usize,
        text: &str,
    ) -> Result<Annotation, String> {
        const FORM: &str = "write `@WCA loop<=N` or `@WCA loop=N`, optionally followed by `outer` or `outer(k)`";
        let relation = text.strip_prefix("loop").ok_or(FORM)?.trim_start();
        let expression = relation.strip_prefix("<=").or(relation.strip_prefix('=')).ok_or(FORM)?;
        let (turns, rest) = evaluate_prefix(expression, &mut |name| self.named_constant(class, source, name))?;
        let depth = match rest.split_whitespace().collect::<String>().as_str() {
            "" => Some(0),
            "outer" => Some(1),
            other => other.strip_prefix("outer(").and_then(|depth| depth.strip_suffix(')')?.parse().ok()),
        };
        let mut around = std::iter::successors(Some(statement), |&inner| source.loops[inner].parent);
        let scope = around.nth(depth.ok_or(FORM)?).ok_or("there is no such enclosing loop in this method")?;
        Ok(Annotation {
            line,
            scope,
            turns: u64::try_from(turns).map_err(|_| format!("the bound is {turns}, which is negative"))?,
        })
    }

    /// A `static final` integer, named as Java code in the class could name it.
    fn named_constant(&mut self, class: ClassId, source: &Source, path: &str) -> Result<i64, String> {
        let own = self.program.class(class).name().to_owned();
        let enclosing = std::iter::successors(Some(&*own), |class| Some(class.rsplit_once('$')?.0));
        let first = path.split('.').next().unwrap_or(path);
        let imported = |last: &str| {
            let prefixes = source.imports.iter().filter_map(|import| import.strip_suffix(last)?.strip_suffix('.'));
            prefixes.map(String::from).collect::<Vec<_>>()
        };
        let scopes = [
            enclosing.map(String::from).collect(),
            imported(first),
            vec![package_of(&own).into()],
            imported("*"),
            vec![String::new()],
        ];
        let field = scopes.concat().into_iter().find_map(|scope| {
            let whole = format!("{scope}.{path}");
            let (class, name) = whole.trim_start_matches('.').rsplit_once('.')?;
            let class = self.program.find_dotted(class)?;
            self.program.find_field(class, name, None)
        });
        let value = field.and_then(|(id, position)| {
            let class = self.program.class(id);
            let field = &class.fields[position];
            match (class.pool.get(field.constant_value), Kind::of(class.pool.text(field.descriptor)).on_stack()) {
                (Constant::Long(value), _) => Some(value),
                (_, Kind::Int) => self.field_value((id, position), false).range.constant().map(i64::from),
                _ => None,
            }
        });
        value.ok_or_else(|| format!("`{path}` is no `static final` integer of known value"))
    }

    pub(super) fn unbounded(&mut self, method: MethodId, outline: &Outline, a_loop: &Loop) -> Refusal {
        let (code, graph) = (&outline.body.code, &outline.graph);
        let (header, file) = (graph.start(a_loop), self.program.source_name(method.class));
        let remedy = match self.program.source(method.class) {
            _ if !self.program.is_own(method.class) => {
                "pass a size that is constant or tested, or write the loop yourself".into()
            }
            _ if code.lines.is_empty() => {
                "the class has no line table, so annotations cannot be found; compile it with `javac -g`".into()
            }
            _ if code.attribute(&self.program.class(method.class), ATTRIBUTE).is_some() => {
                "annotate it in the source, and optimize again".into()
            }
            None => format!(
                "{} is not on the source path, so annotations cannot be read; give its root with --source-path",
                file.display()
            ),
            Some(source) => {
                let own = graph
                    .loops
                    .iter()
                    .zip(match_loops(&source, code, graph))
                    .find(|(it, _)| it.header == a_loop.header);
                match own.and_then(|(_, statements)| statements.last().copied()) {
                    None => format!(
                        "{} has no loop there, so it is not the class's source; compile it again",
                        file.display()
                    ),
                    Some(statement) => {
                        let line = source.loops[statement].lines.start();
                        format!("state its bound in a comment on line {line} or just below, as in `// @WCA loop<=100`")
                    }
                }
            }
        };
        self.program.refusal(method, header, format!("unbounded loop in {}: {remedy}", self.program.name(method)))
    }
}

/// The back edges of statements that share a header, for one entry of the outermost. Each must have a bound.
fn shared_turns(statements: &[usize], annotations: &[Vec<Annotation>]) -> Option<u64> {
    // Whatever enters or repeats one statement enters the next.
    let mut entries = vec![1u64];
    for own in annotations {
        let scaled = |it: &Annotation| {
            let scope = statements.iter().position(|&statement| statement == it.scope).unwrap_or(0);
            it.turns.saturating_mul(entries[scope])
        };
        entries.push(own.iter().map(scaled).min()?.saturating_add(entries[entries.len() - 1]));
    }
    Some(entries[entries.len() - 1] - 1)
}
