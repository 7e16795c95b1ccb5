//! The terminal operations of streams that the offloader watches. They stay in the interpreter, which offers each call.

use std::sync::atomic::Ordering::Relaxed;

use cortado_api::Answer;
use cortado_classfile::Kind;

use super::host::{Subject, ThreadHost};
use crate::execution::SharedFrame;
use crate::jit::Jit;
use crate::objects::new_array;
use crate::{Class, Method, Mutator, Obj, Throws, Value, known_fields};

known_fields! { "java/util/stream/AbstractPipeline" { CONSUMED = "linkedOrConsumed", SOURCE = "sourceStage", PARALLEL = "parallel" } }

/// An operation that ends so many sequential streams in a row is better compiled than watched.
const SEQUENTIAL_CALLS: u32 = 20_000;

impl Method {
    pub(crate) fn is_watched(&self) -> bool {
        self.existing_tiers().is_some_and(|tiers| tiers.is_watched.load(Relaxed))
    }
}

impl Jit {
    /// Offers the call that has just entered `frame`. If the offloader runs it, gives what the method returns.
    pub fn offer_stream(&self, t: &mut Mutator, frame: SharedFrame, method: &'static Method) -> Option<Throws<u64>> {
        let offloader = self.offloader.as_ref()?;
        // SAFETY: the receiver is live on entry, as the operation has yet to read it.
        let receiver = || unsafe { Obj::from_bits(frame.get(0)) };
        if receiver()?.object(SOURCE.offset())?.load(PARALLEL.offset(), Kind::Boolean) == 0 {
            let calls = method.tiers().sequential_calls.fetch_add(1, Relaxed);
            method.tiers().is_watched.store(calls < SEQUENTIAL_CALLS || offloader.is_eager(), Relaxed);
            return None;
        }
        method.tiers().sequential_calls.store(0, Relaxed);
        let subject = Subject::Stream(method);
        let answer = ThreadHost::serve(self, t, frame, subject, |host| offloader.run_stream(host, method.as_ref()))?;
        receiver()?.set(CONSUMED.offset(), 1u8);
        Some(t.scoped(|t| materialise(t, answer).map(|value| value.to_bits(t))))
    }
}

fn materialise(t: &mut Mutator, answer: Answer) -> Throws<Value> {
    match answer {
        Answer::Void => Ok(Value::Void),
        Answer::Value(bits) => Ok(Value::Long(bits as i64)),
        Answer::Optional(kind, bits) => {
            let (class, value) = match kind {
                Kind::Long => ("java/util/OptionalLong", bits.map(|bits| Value::Long(bits as i64))),
                Kind::Double => ("java/util/OptionalDouble", bits.map(|bits| Value::Double(f64::from_bits(bits)))),
                _ => ("java/util/OptionalInt", bits.map(|bits| Value::Int(bits as i32))),
            };
            match value {
                Some(value) => t.call_named(class, "of", &format!("({})L{class};", kind.letter()), &[value]),
                None => t.call_named(class, "empty", &format!("()L{class};"), &[]),
            }
        }
        Answer::Array(kind, bytes) => {
            let array = new_array(t, Class::primitive_array(kind), (bytes.len() / kind.bytes()) as i32)?;
            // SAFETY: nothing else knows the array yet.
            unsafe { array.obj(t).elements_mut() }.copy_from_slice(&bytes);
            Ok(array.into())
        }
    }
}
