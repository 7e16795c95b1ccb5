//! Reads a parallel stream off the objects that the JDK has linked together by the time of its terminal call.

use cortado_api::{Answer, ClassId, LiveField, LiveHeap, MethodInfo, Outcome, Refusal};
use cortado_classfile::{Kind, descriptor};

use super::{never, not_now};
use crate::ir::{BinaryOp, Type};

const STREAMS: &str = "java/util/stream/";
/// The bit of a stage's flags that says that it may drop or add elements.
const NOT_SIZED: u64 = 0x80;
const MAX_STAGES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Source {
    Range(Kind),
    Array(Kind),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Stage {
    Map(Kind),
    Convert(Kind),
    Filter,
    Peek,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Terminal {
    ForEach,
    Count,
    Sum,
    /// `min` or `max`.
    Extreme(BinaryOp),
    Reduce,
    ToArray,
}

/// All that a stream's kernel depends on.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Shape {
    pub(crate) source: Source,
    pub(crate) stages: Vec<Stage>,
    pub(crate) terminal: Terminal,
    /// The kind of the elements that reach the terminal operation.
    pub(crate) element: Kind,
    /// The classes of the source array and of the functions.
    pub classes: Vec<ClassId>,
}

pub struct Pipeline {
    pub shape: Shape,
    pub count: u64,
    /// The first value or index, the source array if there is one, and the functions in order.
    pub(super) arguments: Vec<u64>,
    /// The result of a `reduce` of nothing, if the call gave one.
    identity: Option<u64>,
}

/// The kind of a stream's elements and the rest of its class's name, from a name such as `IntPipeline$Head`.
fn element_kind(class: &str) -> Option<(Kind, &str)> {
    let (prefix, rest) = class.strip_prefix(STREAMS)?.split_once("Pipeline")?;
    let kinds = [("Int", Kind::Int), ("Long", Kind::Long), ("Double", Kind::Double), ("Reference", Kind::Reference)];
    Some((kinds.into_iter().find(|&(name, _)| name == prefix)?.1, rest))
}

fn terminal_of(method: &MethodInfo<'_>) -> Option<(Terminal, Kind)> {
    let (kind, _) =
        element_kind(method.class_name).filter(|(_, rest)| method.is_jdk && matches!(*rest, "" | "$Head"))?;
    let terminal = match (method.name, descriptor::parameters(method.descriptor).count()) {
        ("forEach", 1) => Terminal::ForEach,
        ("count", 0) => Terminal::Count,
        _ if kind == Kind::Reference => return None,
        ("sum", 0) => Terminal::Sum,
        ("min", 0) => Terminal::Extreme(BinaryOp::Min),
        ("max", 0) => Terminal::Extreme(BinaryOp::Max),
        ("reduce", 1 | 2) => Terminal::Reduce,
        ("toArray", 0) => Terminal::ToArray,
        _ => return None,
    };
    Some((terminal, kind))
}

struct Fields<'a>(Vec<LiveField<'a>>);

impl Fields<'_> {
    fn get(&self, name: &str) -> Result<u64, Refusal> {
        let field = self.0.iter().find(|field| field.name == name);
        field.map_or_else(|| never(format!("a part of the stream has no field {name}")), |field| Ok(field.value))
    }

    fn integer(&self, name: &str) -> Result<i128, Refusal> {
        let is_long = self.0.iter().any(|field| field.name == name && field.descriptor == "J");
        self.get(name).map(|value| if is_long { (value as i64).into() } else { (value as i32).into() })
    }
}

impl Pipeline {
    pub fn is_terminal(method: &MethodInfo<'_>) -> bool {
        terminal_of(method).is_some()
    }

    /// `arguments` are those of a call of `terminal`, a parallel stream first.
    pub fn recognise(heap: &dyn LiveHeap, terminal: &MethodInfo<'_>, arguments: &[u64]) -> Result<Self, Refusal> {
        let Some((terminal, element)) = terminal_of(terminal) else { return never("the call ends no stream") };
        let (mut object, mut fields) = (arguments[0], Fields(heap.fields(arguments[0])));
        if fields.integer("linkedOrConsumed")? != 0 {
            return not_now("the stream has been used");
        }
        let (mut steps, mut objects) = (Vec::new(), Vec::new());
        if matches!(terminal, Terminal::ForEach | Terminal::Reduce) {
            objects.extend(arguments.last());
        }
        while let previous @ 1.. = fields.get("previousStage")? {
            if steps.len() == MAX_STAGES {
                return never("the stream has too many stages");
            }
            let (stage, function) = stage_of(heap, object, &fields)?;
            steps.push(stage);
            objects.extend(function);
            (object, fields) = (previous, Fields(heap.fields(previous)));
        }
        let (source, first, count, array) = source_of(heap, fields.get("sourceSpliterator")?)?;
        objects.extend(array);
        objects.reverse();
        let (Source::Range(mut kind) | Source::Array(mut kind)) = source;
        let changes = |stage: &Stage| match *stage {
            Stage::Map(next) | Stage::Convert(next) => {
                std::mem::replace(&mut kind, next) != next || *stage == Stage::Map(next)
            }
            _ => true,
        };
        let stages: Vec<Stage> = steps.into_iter().rev().filter(changes).collect();
        if objects.contains(&0) {
            return not_now("one of its functions is null");
        } else if !(1..=i128::from(if terminal == Terminal::ToArray { i32::MAX as u64 - 8 } else { u64::MAX / 2 }))
            .contains(&count)
        {
            return not_now("the stream is empty or too long");
        } else if terminal == Terminal::Count && !stages.contains(&Stage::Filter) {
            return never("the count is known without running the stream");
        }
        let classes = objects.iter().map(|&object| heap.class_of(object)).collect();
        let identity = (terminal == Terminal::Reduce && arguments.len() == 3).then(|| arguments[1]);
        objects.insert(0, first as u64);
        Ok(Self {
            shape: Shape { source, stages, terminal, element, classes },
            count: count as u64,
            arguments: objects,
            identity,
        })
    }

    /// The result of the terminal call, from that of its kernel.
    pub fn answer(&self, outcome: Outcome) -> Answer {
        match (self.shape.terminal, outcome) {
            (_, Outcome::Nothing) => Answer::Void,
            (Terminal::Sum, Outcome::Collected(terms)) => Answer::Value(compensated_sum(&terms).to_bits()),
            (_, Outcome::Collected(elements)) => Answer::Array(self.shape.element, elements),
            (terminal, Outcome::Reduced(results)) => {
                let result = results.first().copied().flatten();
                match self.identity.or(matches!(terminal, Terminal::Sum | Terminal::Count).then_some(0)) {
                    Some(of_nothing) => Answer::Value(result.unwrap_or(of_nothing)),
                    None => Answer::Optional(self.shape.element, result),
                }
            }
        }
    }
}

impl Shape {
    pub(super) fn argument_types(&self) -> Vec<Type> {
        let first = if self.source == Source::Range(Kind::Long) { Type::Long } else { Type::Int };
        [first].into_iter().chain(self.classes.iter().map(|_| Type::Reference)).collect()
    }
}

/// A stage is an anonymous class, so it is known by what it extends and what it captures.
fn stage_of(heap: &dyn LiveHeap, object: u64, fields: &Fields<'_>) -> Result<(Stage, Option<u64>), Refusal> {
    let parent = heap.describe(heap.class_of(object)).1.map(|parent| heap.describe(parent).0);
    let Some((kind, "$StatelessOp")) = parent.and_then(element_kind) else {
        return never("a stage of the stream needs to see several elements");
    };
    let captured: Vec<_> = fields.0.iter().filter(|field| field.name.starts_with("val$")).collect();
    let keeps_size = fields.get("sourceOrOpFlags")? & NOT_SIZED == 0;
    match (&captured[..], keeps_size) {
        ([], true) => Ok((Stage::Convert(kind), None)),
        ([field], true) if field.name == "val$mapper" => Ok((Stage::Map(kind), Some(field.value))),
        ([field], true) if field.name == "val$action" => Ok((Stage::Peek, Some(field.value))),
        ([field], false) if field.name == "val$predicate" => Ok((Stage::Filter, Some(field.value))),
        _ => never("a stage of the stream makes several elements of one"),
    }
}

/// The source, its first value or index, its size and its array.
fn source_of(heap: &dyn LiveHeap, spliterator: u64) -> Result<(Source, i128, i128, Option<u64>), Refusal> {
    let source = match (spliterator != 0).then(|| heap.describe(heap.class_of(spliterator)).0) {
        Some("java/util/stream/Streams$RangeIntSpliterator") => Source::Range(Kind::Int),
        Some("java/util/stream/Streams$RangeLongSpliterator") => Source::Range(Kind::Long),
        Some("java/util/Spliterators$IntArraySpliterator") => Source::Array(Kind::Int),
        Some("java/util/Spliterators$LongArraySpliterator") => Source::Array(Kind::Long),
        Some("java/util/Spliterators$DoubleArraySpliterator") => Source::Array(Kind::Double),
        Some("java/util/Spliterators$ArraySpliterator") => Source::Array(Kind::Reference),
        _ => return never("the stream's source is no range and no array"),
    };
    let fields = Fields(heap.fields(spliterator));
    if let Source::Range(_) = source {
        let first = fields.integer("from")?;
        return Ok((source, first, fields.integer("upTo")? + fields.integer("last")? - first, None));
    }
    let first = fields.integer("index")?;
    Ok((source, first, fields.integer("fence")? - first, Some(fields.get("array")?)))
}

/// Kahan's summation, which `DoubleStream.sum` allows. Infinite terms would make its error NaN, so they sum plainly.
fn compensated_sum(terms: &[u8]) -> f64 {
    let (mut sum, mut error, mut plain) = (0.0, 0.0, 0.0f64);
    for term in terms.as_chunks().0.iter().map(|&bytes| f64::from_ne_bytes(bytes)) {
        let corrected = term - error;
        let next = sum + corrected;
        (sum, error, plain) = (next, (next - sum) - corrected, plain + term);
    }
    if plain.is_finite() { sum - error } else { plain }
}
