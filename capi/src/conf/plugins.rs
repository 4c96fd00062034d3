//! Plugins: shared libraries whose `conf_init` adds interceptors to a configuration.

use std::ffi::{CStr, c_void};

use super::Conf;
use crate::code::Code;
use crate::ffi::{Opaque, c_string};

pub(super) const PROPERTY: &str = "plugin.library.paths";

type Init = unsafe extern "C" fn(*mut Conf, &mut Opaque, *mut u8, usize) -> Code;

/// It is never unloaded, because its interceptors may outlive any one configuration.
fn open(path: &str) -> Result<Init, String> {
    let with_suffix = format!("{path}.so");
    // SAFETY: the program has named the library, and vouches for it. `dlerror` gives a string after a failure.
    unsafe {
        let mut libraries = [path, &with_suffix]
            .into_iter()
            .map(|path| libc::dlopen(c_string(path).as_ptr(), libc::RTLD_NOW));
        let Some(library) = libraries.find(|library| !library.is_null()) else {
            return Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into());
        };
        let init =
            std::mem::transmute::<*mut c_void, Option<Init>>(libc::dlsym(library, c"conf_init".as_ptr()));
        init.ok_or_else(|| "it has no conf_init".into())
    }
}

impl Conf {
    pub fn load_plugins(&mut self) -> Result<(), String> {
        for path in self.read::<String>(PROPERTY).split(';').map(str::trim).filter(|path| !path.is_empty()) {
            let failure = |why: &str| format!("{PROPERTY}: {path}: {why}");
            let init = open(path).map_err(|why| failure(&why))?;
            let mut reason = [0; 512];
            // SAFETY: these are the arguments of a plugin's `conf_init`.
            if unsafe { init(self, &mut Opaque::default(), reason.as_mut_ptr(), reason.len() - 1) }
                != Code::NONE
            {
                return Err(failure(
                    &CStr::from_bytes_until_nul(&reason).unwrap_or_default().to_string_lossy(),
                ));
            }
        }
        Ok(())
    }
}
