//! Native libraries.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::NonNull;

use cortado_home::Jdk;

/// A handle from `dlopen`. The JDK's own code passes these around, so it has the representation of one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct SharedObject(NonNull<c_void>);

// SAFETY: the dynamic linker's handles may be used from any thread.
unsafe impl Send for SharedObject {}
// SAFETY: as above.
unsafe impl Sync for SharedObject {}

impl SharedObject {
    pub fn open(path: &Path) -> Result<Self, String> {
        let name = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: the name is a C string, and after a failure `dlerror` gives one that belongs to this thread.
        let attempt = || unsafe {
            let handle = NonNull::new(libc::dlopen(name.as_ptr(), libc::RTLD_LAZY));
            handle.map(Self).ok_or_else(|| CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned())
        };
        loop {
            match attempt() {
                Err(complaint) if crate::exports::unknown::supply(&complaint) => {}
                outcome => return outcome,
            }
        }
    }

    /// The JDK's own `lib<name>.so`.
    pub fn of_jdk(jdk: &Jdk, name: &str) -> Result<Self, String> {
        Self::open(&jdk.home.join(format!("lib/lib{name}.so")))
    }

    pub fn symbol(self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the handle is open, and the name is a C string.
        NonNull::new(unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) })
    }

    /// # Safety
    /// `F` must be the function's type.
    pub unsafe fn function<F: Copy>(self, name: &CStr) -> Result<F, String> {
        let address = self.symbol(name).ok_or_else(|| format!("the JDK has no function {name:?}"))?;
        // SAFETY: the caller vouches for the type.
        Ok(unsafe { std::mem::transmute_copy(&address) })
    }

    /// # Safety
    /// Nothing of the library may be used afterwards.
    pub unsafe fn close(self) {
        // SAFETY: the caller vouches for it.
        unsafe { libc::dlclose(self.0.as_ptr()) };
    }
}
