//! A parsed class as bytes, from which it can be used again in place: a header, the index of the constant pool, the
//! table of methods, and the class file.

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice, try_cast_slice, try_from_bytes};

use super::Parser;
use crate::reader::Reader;
use crate::{ClassFile, ConstantPool, Span};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    index_bytes: u32,
    method_bytes: u32,
    body: Span,
    major: u16,
    minor: u16,
    has_decoded_text: u32,
}

impl ClassFile {
    /// What an image must start at a multiple of.
    pub const IMAGE_ALIGNMENT: usize = align_of::<Header>();

    pub fn to_image(&self) -> Vec<u8> {
        let (index, has_decoded_text) = self.pool.index();
        let (index, methods): (&[u8], &[u8]) = (cast_slice(index), cast_slice(&self.methods));
        let header = Header {
            index_bytes: index.len() as u32,
            method_bytes: methods.len() as u32,
            body: self.body,
            major: self.major,
            minor: self.minor,
            has_decoded_text: has_decoded_text.into(),
        };
        [bytes_of(&header), index, methods, self.pool.file()].concat()
    }

    /// `None` if the image is not aligned.
    ///
    /// # Safety
    /// The bytes must be those that [`Self::to_image`] gave in this build.
    pub unsafe fn from_image(mut image: &'static [u8]) -> Option<ClassFile> {
        let &Header { index_bytes, method_bytes, body, major, minor, has_decoded_text } =
            try_from_bytes(image.split_off(..size_of::<Header>())?).ok()?;
        let index = try_cast_slice(image.split_off(..index_bytes as usize)?).ok()?;
        let methods = try_cast_slice(image.split_off(..method_bytes as usize)?).ok()?;
        // SAFETY: the caller vouches that the index is this file's.
        let pool = unsafe { ConstantPool::with_index(image, (index, has_decoded_text != 0)) };
        let class =
            Parser::trusting(&pool, major).class(&mut Reader::within(image, body), minor, Some(methods)).ok()?;
        Some(ClassFile { pool, body, ..class })
    }
}
