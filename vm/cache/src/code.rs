//! Optimised code with every address taken out, and putting this run's addresses in.

use std::fmt;
use std::time::Duration;

use cortado_api::{
    ClassId, CompileRequest, CompiledCode, EmbeddedAddress, Initialisation, Level, MethodRef, ObjectConstant, VmView,
    abi,
};
use cortado_heap::HEAP_START;
use cortado_heap::layout::MAX_CLASSES;
use serde::{Deserialize, Serialize};

use crate::memory::Bytes;
use crate::transcript::{Need, Question, Recorder, Transcript};

/// No mirror is this large, with all its static fields and constants.
const MIRROR_BYTES: u64 = 1 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredCode<'a> {
    pub level: Level,
    pub loop_entry: Option<u32>,
    pub compile_time: Duration,
    /// The classes that it was told about, the latest first.
    pub needs: Vec<(ClassId, Need)>,
    #[serde(borrow)]
    body: Bytes<'a>,
}

#[derive(Default, Serialize, Deserialize)]
struct Body {
    exchanges: Vec<(Question, u64)>,
    relocations: Vec<(u32, Relocation)>,
    /// It names methods and objects by their ordinals.
    code: CompiledCode,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Relocation {
    Method(u32),
    Object(u32),
    Gate(u32),
    InMirror(ClassId, u32),
    InitialisationFlag(ClassId),
}

/// Why code is not stored, or not used.
pub struct Refusal(Reason);

enum Reason {
    Text(&'static str),
    Answer(Question),
}

impl From<&'static str> for Refusal {
    fn from(text: &'static str) -> Self {
        Refusal(Reason::Text(text))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Reason::Text(text) => f.write_str(text),
            Reason::Answer(question) => write!(f, "the answer to {question:?} is not the same"),
        }
    }
}

impl StoredCode<'_> {
    /// What `recorder` heard, and the code that came of it.
    pub fn new(
        recorder: &Recorder<'_>,
        request: CompileRequest,
        code: &CompiledCode,
        compile_time: Duration,
    ) -> Result<Self, Refusal> {
        let transcript = recorder.transcript.take();
        transcript.objection.map_or(Ok(()), Err)?;
        let mut code = code.clone();
        let relocations = take_out_addresses(&mut code, &transcript, recorder)?;
        let method = |method| Some(MethodRef(transcript.methods.find(method)?.into()));
        let object = |object| transcript.objects.find(object).map(ObjectConstant);
        code.rename(method, object).ok_or("it names something that the compiler was never given")?;
        let mut needs: Vec<_> = transcript.needs.into_iter().collect();
        needs.sort_unstable_by(|a, b| b.cmp(a));
        let body = Bytes::of(&Body { exchanges: transcript.exchanges, relocations, code });
        Ok(StoredCode { level: request.level, loop_entry: request.loop_entry, compile_time, needs, body })
    }

    pub fn bytes(&self) -> usize {
        self.body.0.len()
    }

    /// The code for this run. `recorder` must be new, and every class must be as far along as the code needs.
    pub fn restore(&self, recorder: &Recorder<'_>) -> Result<CompiledCode, Refusal> {
        let Body { exchanges, relocations, mut code } = postcard::from_bytes(&self.body.0).map_err(|_| "unreadable")?;
        self.needs.iter().for_each(|&(class, _)| _ = recorder.class(class));
        recorder.replay(exchanges).map_err(|question| Refusal(Reason::Answer(question)))?;
        let Transcript { methods, objects, gates, .. } = recorder.transcript.take();
        // The VM takes note of whose code may have been inlined.
        methods.all.iter().for_each(|&method| _ = recorder.method(method));
        for (offset, relocation) in relocations {
            let place = &mut code.bytes[offset as usize..];
            let mut narrow = |address: u64| {
                let address = i32::try_from(address).map_err(|_| "a class lies too high in the heap")?;
                place[..4].copy_from_slice(&address.to_le_bytes());
                Ok::<_, Refusal>(())
            };
            match relocation {
                Relocation::Object(ordinal) => narrow(objects.all[ordinal as usize].0.into())?,
                Relocation::Gate(ordinal) => narrow(gates.all[ordinal as usize].into())?,
                Relocation::InMirror(class, within) => narrow(recorder.class(class).mirror + u64::from(within))?,
                Relocation::Method(ordinal) => {
                    place[..8].copy_from_slice(&methods.all[ordinal as usize].0.to_le_bytes())
                }
                Relocation::InitialisationFlag(class) => {
                    place[..8].copy_from_slice(&flag_of(recorder, class).to_le_bytes())
                }
            }
        }
        let method = |MethodRef(ordinal)| methods.all.get(ordinal as usize).copied();
        code.rename(method, |ObjectConstant(ordinal)| objects.all.get(ordinal as usize).copied())
            .ok_or("unreadable")?;
        Ok(code)
    }
}

fn flag_of(vm: &dyn VmView, class: ClassId) -> u64 {
    static SET: u8 = 1;
    match vm.class(class).initialisation {
        Initialisation::Pending { flag, .. } => flag,
        Initialisation::Done => &raw const SET as u64,
    }
}

/// Finds out what each address in the machine code stands for, and overwrites it with zeros.
fn take_out_addresses(
    code: &mut CompiledCode,
    transcript: &Transcript,
    vm: &dyn VmView,
) -> Result<Vec<(u32, Relocation)>, Refusal> {
    let mut mirrors: Vec<_> = transcript.needs.keys().map(|&class| (vm.class(class).mirror, class)).collect();
    mirrors.sort_unstable();
    // Anything else would be loaded with an instruction that is not listed.
    let is_wide = |address: u64| address > u32::MAX.into();
    let are_listed = mirrors.last().is_none_or(|last| last.0 + MIRROR_BYTES <= i32::MAX as u64)
        && transcript.methods.all.iter().all(|method| is_wide(method.0))
        && transcript.flags.keys().all(|&flag| is_wide(flag));
    let addresses = code.addresses.take().filter(|_| are_listed).ok_or("its addresses cannot all be found")?;

    let target = vm.target();
    let is_the_same_in_every_run = |address: u32| {
        let class_table = target.class_table..target.class_table + (8 * MAX_CLASSES) as u32;
        address < abi::NULL_PAGE_BYTES || class_table.contains(&address) || target.stub_table().contains(&address)
    };
    let in_mirror = |address: u64| {
        let &(start, class) = mirrors[..mirrors.partition_point(|mirror| mirror.0 <= address)].last()?;
        let is_inside = address >= HEAP_START as u64 && address - start < MIRROR_BYTES;
        is_inside.then(|| Relocation::InMirror(class, (address - start) as u32))
    };
    let mut relocations = Vec::new();
    for EmbeddedAddress { offset, is_wide } in addresses {
        let place = &mut code.bytes[offset as usize..][..if is_wide { 8 } else { 4 }];
        let address = place.iter().rfold(0, |address, &byte| address << 8 | u64::from(byte));
        let relocation = if is_wide {
            let flag = || transcript.flags.get(&address).copied().map(Relocation::InitialisationFlag);
            transcript.methods.find(MethodRef(address)).map(Relocation::Method).or_else(flag)
        } else if is_the_same_in_every_run(address as u32) {
            None
        } else {
            let object = transcript.objects.find(ObjectConstant(address as u32)).map(Relocation::Object);
            let gate = transcript.gates.find(address as u32).map(Relocation::Gate);
            Some(object.or(gate).or_else(|| in_mirror(address)).ok_or("it holds an unknown address")?)
        };
        if let Some(relocation) = relocation {
            place.fill(0);
            relocations.push((offset, relocation));
        }
    }
    Ok(relocations)
}
