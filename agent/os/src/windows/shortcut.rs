//! `.lnk` files, through the shell's `IShellLinkW`. The bindings have no COM interfaces, so its
//! methods are called by their indices in its vtable.

use std::{
    ffi::c_void,
    io,
    path::Path,
    ptr::{null, null_mut},
};

use windows_sys::{
    Win32::System::Com::{
        CLSCTX_INPROC_SERVER, COINIT_APARTMENTTHREADED, CoCreateInstance, CoInitializeEx,
        CoUninitialize,
    },
    core::GUID,
};

use super::{files::wide_path, wide_text};

const SHELL_LINK: GUID = GUID::from_u128(0x00021401_0000_0000_c000_000000000046);
const I_SHELL_LINK: GUID = GUID::from_u128(0x000214f9_0000_0000_c000_000000000046);
const I_PERSIST_FILE: GUID = GUID::from_u128(0x0000010b_0000_0000_c000_000000000046);

const QUERY_INTERFACE: usize = 0;
const RELEASE: usize = 2;
const LOAD: usize = 5;
const SAVE: usize = 6;
const GET_PATH: usize = 3;
const SET_PATH: usize = 20;
/// The getters of the description, working folder and arguments. Each setter follows its getter.
const GET_TEXTS: [usize; 3] = [6, 8, 10];
const GET_ICON: usize = 16;
/// Has `GetPath` leave variables such as `%WINDIR%` as they were written.
const RAW_PATH: usize = 4;
/// The longest text of a shortcut that is read.
const MAX_TEXT: usize = 4096;

#[derive(Default)]
pub struct Shortcut {
    /// The target, description, working folder, arguments and icon's file.
    pub texts: [String; 5],
    pub icon_index: i32,
}

struct Object(*mut c_void);

impl Object {
    /// # Safety
    /// The method at `index` takes exactly these arguments, each the size of a pointer or less.
    unsafe fn call(&self, index: usize, arguments: &[usize]) -> io::Result<()> {
        use std::mem::transmute;
        type This = *mut c_void;
        // SAFETY: an object begins with a pointer to its table; the rest is the caller's promise.
        check_hresult(unsafe {
            let method = *(*self.0.cast::<*const *const c_void>()).add(index);
            match *arguments {
                [a] => transmute::<*const c_void, extern "system" fn(This, usize) -> i32>(method)(
                    self.0, a,
                ),
                [a, b] => {
                    transmute::<*const c_void, extern "system" fn(This, usize, usize) -> i32>(
                        method,
                    )(self.0, a, b)
                }
                [a, b, c] => transmute::<
                    *const c_void,
                    extern "system" fn(This, usize, usize, usize) -> i32,
                >(method)(self.0, a, b, c),
                [a, b, c, d] => transmute::<
                    *const c_void,
                    extern "system" fn(This, usize, usize, usize, usize) -> i32,
                >(method)(self.0, a, b, c, d),
                _ => transmute::<*const c_void, extern "system" fn(This) -> i32>(method)(self.0),
            }
        })
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: `Release` takes nothing, and the object is not used again.
        drop(unsafe { self.call(RELEASE, &[]) });
    }
}

fn check_hresult(result: i32) -> io::Result<()> {
    if result < 0 { Err(io::Error::from_raw_os_error(result)) } else { Ok(()) }
}

/// Calls `act` with a new link and its file. That happens on a thread of its own, since a worker of
/// a 32-bit agent sees the 64-bit libraries.
fn with_link(act: &mut (dyn FnMut(&Object, &Object) -> io::Result<()> + Send)) -> io::Result<()> {
    let mut attempt = || {
        let (mut link, mut file) = (null_mut(), null_mut::<c_void>());
        // SAFETY: each call gives an object of the interface that it is asked for.
        unsafe {
            check_hresult(CoCreateInstance(
                &SHELL_LINK,
                null_mut(),
                CLSCTX_INPROC_SERVER,
                &I_SHELL_LINK,
                &mut link,
            ))?;
            let link = Object(link);
            link.call(
                QUERY_INTERFACE,
                &[&I_PERSIST_FILE as *const GUID as usize, &raw mut file as usize],
            )?;
            act(&link, &Object(file))
        }
    };
    // SAFETY: COM is begun and ended on one thread, and no object outlives `attempt`.
    let thread = || unsafe {
        check_hresult(CoInitializeEx(null(), COINIT_APARTMENTTHREADED as u32))?;
        let result = attempt();
        CoUninitialize();
        result
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, thread)?;
        thread.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into()))
    })
}

impl Shortcut {
    pub fn read(path: &Path) -> io::Result<Self> {
        let (path, mut found) = (wide_path(path), Self::default());
        with_link(&mut |link, file| {
            let mut texts = [[0_u16; MAX_TEXT]; 5];
            let [target, middle @ .., icon] =
                texts.each_mut().map(|text| text.as_mut_ptr() as usize);
            // SAFETY: these are the methods' arguments, and each buffer has room for `MAX_TEXT`.
            unsafe {
                file.call(LOAD, &[path.as_ptr() as usize, 0])?;
                link.call(GET_PATH, &[target, MAX_TEXT, 0, RAW_PATH])?;
                for (index, text) in GET_TEXTS.into_iter().zip(middle) {
                    link.call(index, &[text, MAX_TEXT])?;
                }
                link.call(GET_ICON, &[icon, MAX_TEXT, &raw mut found.icon_index as usize])?;
            }
            found.texts = texts.each_ref().map(|text| wide_text(text));
            Ok(())
        })?;
        Ok(found)
    }

    pub fn write(&self, path: &Path) -> io::Result<()> {
        let (path, texts) =
            (wide_path(path), self.texts.each_ref().map(|text| wide_path(text.as_ref())));
        with_link(&mut |link, file| {
            let [target, middle @ .., icon] = texts.each_ref().map(|text| text.as_ptr() as usize);
            // SAFETY: these are the methods' arguments, and each text ends in a NUL.
            unsafe {
                link.call(SET_PATH, &[target])?;
                for (index, text) in GET_TEXTS.into_iter().zip(middle) {
                    link.call(index + 1, &[text])?;
                }
                link.call(GET_ICON + 1, &[icon, self.icon_index as usize])?;
                file.call(SAVE, &[path.as_ptr() as usize, 1])
            }
        })
    }

    /// Whether two shortcuts are the same, allowing for the shell changing a path's case and
    /// dropping a slash at its end.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_alike = |(index, (a, b)): (usize, (&String, &String))| match index {
            1 | 3 => a == b,
            _ => a.trim_end_matches('\\').eq_ignore_ascii_case(b.trim_end_matches('\\')),
        };
        self.icon_index == other.icon_index
            && self.texts.iter().zip(&other.texts).enumerate().all(is_alike)
    }
}
