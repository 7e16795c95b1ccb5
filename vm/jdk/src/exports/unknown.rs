//! Entry points that a later update of the JDK imports, and that Cortado has never heard of.
//!
//! The dynamic linker refuses a library for one missing symbol. So each gets a shared object of its own, made in
//! memory, whose only function fails by name.

use std::ffi::{CStr, CString, c_char};
use std::fs::File;
use std::io::Write;
use std::mem::offset_of;
use std::os::fd::{FromRawFd, IntoRawFd};

use libc::{Elf64_Ehdr, Elf64_Phdr, Elf64_Sym};
use parking_lot::Mutex;

use crate::exports::refuse;

const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_STRSZ: u64 = 10;
const DT_SYMENT: u64 = 11;
const GLOBAL_FUNCTION: u8 = 0x12;
const NAME_BYTES: usize = 256;

/// The whole file, which has no padding.
#[repr(C)]
struct Image {
    header: Elf64_Ehdr,
    segments: [Elf64_Phdr; 3],
    dynamic: [[u64; 2]; 6],
    symbols: [Elf64_Sym; 2],
    /// One bucket, which leads to the second symbol.
    hash: [u32; 6],
    code: [u8; 24],
    names: [u8; NAME_BYTES],
}

/// Defines the entry point that the dynamic linker's `complaint` names. False if that will not help.
pub fn supply(complaint: &str) -> bool {
    static SUPPLIED: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let name = complaint.split_once("undefined symbol: ").and_then(|(_, rest)| rest.split(',').next());
    let Some(name) = name.filter(|name| name.starts_with("JVM_") && name.len() + 2 <= NAME_BYTES) else { return false };
    let mut supplied = SUPPLIED.lock();
    let is_new = supplied.iter().all(|known| known != name);
    supplied.push(name.into());
    is_new && load(&image(name)).is_some()
}

unsafe extern "C" fn fail(name: *const c_char) -> usize {
    // SAFETY: the image's code passes its own symbol's name.
    refuse(&unsafe { CStr::from_ptr(name) }.to_string_lossy())
}

fn image(name: &str) -> Image {
    let segment = |p_type, p_flags, start: usize, size: usize| {
        let (start, size) = (start as u64, size as u64);
        let p_align = if p_type == libc::PT_LOAD { 4096 } else { 8 };
        Elf64_Phdr {
            p_type,
            p_flags,
            p_offset: start,
            p_vaddr: start,
            p_paddr: 0,
            p_filesz: size,
            p_memsz: size,
            p_align,
        }
    };
    let symbol = |st_name, st_info, st_shndx, start: usize| Elf64_Sym {
        st_name,
        st_info,
        st_other: 0,
        st_shndx,
        st_value: start as u64,
        st_size: 0,
    };
    let (mut code, mut names) = ([0; 24], [0; NAME_BYTES]);
    names[1..=name.len()].copy_from_slice(name.as_bytes());
    // lea rdi, [rip + name]; mov rax, fail; jmp rax
    let to_name = (offset_of!(Image, names) + 1 - (offset_of!(Image, code) + 7)) as u32;
    let target = (fail as *const () as usize).to_le_bytes();
    let instructions =
        [&[0x48, 0x8d, 0x3d][..], &to_name.to_le_bytes(), &[0x48, 0xb8], &target, &[0xff, 0xe0]].concat();
    code[..instructions.len()].copy_from_slice(&instructions);
    let data = libc::PF_R | libc::PF_W;
    Image {
        header: Elf64_Ehdr {
            e_ident: *b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0",
            e_type: libc::ET_DYN,
            e_machine: libc::EM_X86_64,
            e_version: 1,
            e_entry: 0,
            e_phoff: offset_of!(Image, segments) as u64,
            e_shoff: 0,
            e_flags: 0,
            e_ehsize: size_of::<Elf64_Ehdr>() as u16,
            e_phentsize: size_of::<Elf64_Phdr>() as u16,
            e_phnum: 3,
            e_shentsize: 0,
            e_shnum: 0,
            e_shstrndx: 0,
        },
        segments: [
            segment(libc::PT_LOAD, data | libc::PF_X, 0, size_of::<Image>()),
            segment(libc::PT_DYNAMIC, data, offset_of!(Image, dynamic), size_of::<[[u64; 2]; 6]>()),
            // Without it, every stack would be made executable.
            segment(libc::PT_GNU_STACK, data, 0, 0),
        ],
        dynamic: [
            [DT_HASH, offset_of!(Image, hash) as u64],
            [DT_STRTAB, offset_of!(Image, names) as u64],
            [DT_SYMTAB, offset_of!(Image, symbols) as u64],
            [DT_STRSZ, NAME_BYTES as u64],
            [DT_SYMENT, size_of::<Elf64_Sym>() as u64],
            [0, 0],
        ],
        symbols: [symbol(0, 0, 0, 0), symbol(1, GLOBAL_FUNCTION, 1, offset_of!(Image, code))],
        hash: [1, 2, 1, 0, 0, 0],
        code,
        names,
    }
}

fn load(image: &Image) -> Option<()> {
    // SAFETY: the names are C strings, the descriptor is new, and the image is plain bytes.
    unsafe {
        let descriptor = libc::memfd_create(c"cortado-entry-point".as_ptr(), libc::MFD_CLOEXEC);
        let mut file = (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?;
        file.write_all(std::slice::from_raw_parts(std::ptr::from_ref(image).cast(), size_of::<Image>())).ok()?;
        // The linker knows a library by its path, so the descriptor must never be used again.
        let path = CString::new(format!("/proc/self/fd/{}", file.into_raw_fd())).ok()?;
        (!libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL).is_null()).then_some(())
    }
}
