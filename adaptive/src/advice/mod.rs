//! A run's compilations as a file, so that another run can repeat them.

mod record;
mod replay;

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use cortado_api::{CallEdge, Event, Level, MethodRef, Names};
use hashbrown::HashMap;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
pub use record::Recorder;
pub use replay::Replay;

use crate::records::{self, FormatError};

/// A name may hold what would end its word or its line.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'#').add(b'%');

/// A method's class, name and descriptor.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
struct Signature([String; 3]);

#[derive(Clone, PartialEq, Debug)]
struct Compilation {
    method: Signature,
    level: Level,
    /// The calls and loop turns that its baseline code had counted by then.
    steps: u64,
    loop_entry: Option<u32>,
}

type Edge = (Signature, u32, Signature);

/// What to optimise, in order, and the calls that were hot for the inliner.
#[derive(Clone, Default, PartialEq, Debug)]
pub struct Advice {
    compilations: Vec<Compilation>,
    hot_edges: BTreeSet<Edge>,
}

impl Signature {
    fn read(words: &[&str]) -> Option<Self> {
        let parts = words.iter().map(|word| Some(percent_decode_str(word).decode_utf8().ok()?.into_owned()));
        Some(Signature(parts.collect::<Option<Vec<_>>>()?.try_into().ok()?))
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [class, name, descriptor] = self.0.each_ref().map(|part| utf8_percent_encode(part, ESCAPED));
        write!(f, "{class} {name} {descriptor}")
    }
}

impl Advice {
    fn read(&mut self, words: &[&str]) -> Option<()> {
        let (method, rest) = (Signature::read(words.get(1..4)?)?, &words[4..]);
        match (words[0], rest) {
            ("compile", [level, steps, header @ ..]) if header.len() <= 1 => self.compilations.push(Compilation {
                method,
                level: [Level::O0, Level::O1, Level::O2].into_iter().find(|known| known.name() == *level)?,
                steps: steps.parse().ok()?,
                loop_entry: header.first().map(|header| header.parse()).transpose().ok()?,
            }),
            ("edge", [bci, callee @ ..]) => {
                self.hot_edges.insert((method, bci.parse().ok()?, Signature::read(callee)?));
            }
            _ => return None,
        }
        Some(())
    }
}

impl FromStr for Advice {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        const EXPECTED: &str = "`compile CLASS METHOD DESCRIPTOR o0|o1|o2 COUNT [LOOP]` \
                                or `edge CLASS METHOD DESCRIPTOR INDEX CLASS METHOD DESCRIPTOR`";
        let mut advice = Advice::default();
        records::read(text, "advice", EXPECTED, |words| advice.read(words)).map(|()| advice)
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", records::header("advice"))?;
        for Compilation { method, level, steps, loop_entry } in &self.compilations {
            let header = loop_entry.map(|header| format!(" {header}")).unwrap_or_default();
            writeln!(f, "compile {method} {} {steps}{header}", level.name())?;
        }
        self.hot_edges.iter().try_for_each(|(caller, bci, callee)| writeln!(f, "edge {caller} {bci} {callee}"))
    }
}

/// The signatures of the methods that have code.
#[derive(Default)]
struct Signatures(HashMap<MethodRef, Signature>);

impl Signatures {
    /// Gives a method that is heard of for the first time.
    fn observe(&mut self, event: Event, names: Names<'_>) -> Option<MethodRef> {
        let method = match event {
            Event::Compiled { request, .. } => request.method,
            Event::Counted(activity) => activity.method,
            Event::Unloaded(method) => return self.0.remove(&method).and(None),
            _ => return None,
        };
        let name = (!self.0.contains_key(&method)).then(|| names(method))?;
        self.0.insert(method, Signature([name.class, name.name, name.descriptor]));
        Some(method)
    }

    fn of_edge(&self, edge: CallEdge) -> Option<Edge> {
        Some((self.0.get(&edge.caller)?.clone(), edge.bci, self.0.get(&edge.callee)?.clone()))
    }
}
