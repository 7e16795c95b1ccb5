//! The parts of a method that are read only when they are wanted. The format checks have been over them already.

use super::Parser;
use super::attributes::Holder;
use crate::reader::Reader;
use crate::{ClassFile, Code, Method, MethodDetails};

impl ClassFile {
    /// `None` for a native or abstract method.
    pub fn code(&self, method: &Method) -> Option<Code> {
        Parser::trusting(&self.pool, self.major).code(&mut Reader::within(self.pool.file(), method.code)).ok()
    }

    pub fn details(&self, method: &Method) -> MethodDetails {
        let (parser, mut found) = (Parser::trusting(&self.pool, self.major), MethodDetails::default());
        let reader = &mut Reader::within(self.pool.file(), method.attributes);
        // Only a file that was trusted can be malformed here, and what precedes the fault still counts.
        _ = parser.attributes(reader, Holder::Method, |attribute, body| parser.detail(attribute, body, &mut found));
        found
    }
}
