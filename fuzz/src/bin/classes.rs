//! Class files: the parser, the verifier, and every analysis that relies on verified code.

#![no_main]

use std::convert::Infallible;

use cortado_classfile::{
    Access, ClassFile, Code, FrameMaps, Hierarchy, Kind, Liveness, Method, ParseOptions, Replacement,
    null_pointer_message, verify,
};
use cortado_fuzz::PARSING;

/// Gives the answers that let the most through.
struct Lenient;

impl Hierarchy for Lenient {
    type Error = Infallible;

    fn is_interface(&mut self, _: &str) -> Result<bool, Infallible> {
        Ok(false)
    }

    fn extends(&mut self, _: &str, _: &str) -> Result<bool, Infallible> {
        Ok(true)
    }

    fn foreign_protected(&mut self, _: &str, _: &str, _: &str, _: bool) -> Result<Option<String>, Infallible> {
        Ok(None)
    }
}

fn analyse(class: &ClassFile, method: &Method, code: &Code) {
    let pool = &class.pool;
    let maps = FrameMaps::new(code, pool, pool.text(method.descriptor), method.access.contains(Access::STATIC));
    let (flow, frame_size) = (&maps.flow, u32::from(code.max_locals) + u32::from(code.max_stack));
    let liveness = Liveness::new(code, flow);
    for &block in flow.reverse_postorder() {
        let Some((bci, _)) = flow.instructions(code, block).last() else { panic!("block {block} is empty") };
        let references = maps.references_at(code, pool, bci);
        assert!(references.iter().all(|&slot| slot < frame_size));
        for (local, kind) in liveness.at(flow, bci).live() {
            let is_reference = kind == Kind::Reference;
            assert_eq!(references.contains(&local.into()), is_reference, "local {local} at {bci}");
        }
    }
    // These two walk the whole method, so a few places stand for all.
    let places = flow.reverse_postorder().iter().flat_map(|&block| flow.instructions(code, block));
    for (bci, _) in places.step_by(1 + code.bytes.len() / 8) {
        null_pointer_message(class, method, code, bci);
        code.monitors_at(bci);
    }
}

/// The archive's form of a class must give the same class back.
fn check_image(class: &ClassFile) {
    let image = class.to_image();
    // SAFETY: the bytes are those of `to_image`, and `again` is dropped before them.
    let again = unsafe { ClassFile::from_image(&*std::ptr::from_ref(&image[..])) }.expect("allocations are aligned");
    assert_eq!((again.name(), again.fields.len(), again.to_image()), (class.name(), class.fields.len(), image.clone()));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let trusting = ClassFile::parse(bytes.into(), ParseOptions { trusted: true, ..PARSING });
    let Ok(class) = ClassFile::parse(bytes.into(), PARSING) else { return };
    let mut copy = trusting.expect("trust never rejects more");
    check_image(&class);
    class.annotation_types(class.annotations).count();
    for index in 0..class.pool.len() as u16 {
        str::from_utf8(class.pool.text(index).as_bytes()).expect("the pool hands out only what it has checked");
    }
    for method in class.methods.iter() {
        class.annotation_types(method.annotations).count();
        class.details(method);
        assert_eq!(class.code(method).is_some(), method.code.is_present(), "what was checked can be read");
    }
    if verify(&class, &mut Lenient).is_err() {
        return;
    }
    let codes = class.methods.iter().enumerate().filter_map(|(index, method)| Some((index, class.code(method)?)));
    let codes = Vec::from_iter(codes);
    codes.iter().for_each(|(index, code)| analyse(&class, &class.methods[*index], code));
    let unchanged = codes.iter().map(|(method, code)| Replacement { method: *method, code, attributes: Vec::new() });
    if let Some(written) = copy.write(&Vec::from_iter(unchanged)) {
        let again = ClassFile::parse(written.into(), PARSING).expect("what is written can be read");
        verify(&again, &mut Lenient).expect("writing changes no code");
    }
});
