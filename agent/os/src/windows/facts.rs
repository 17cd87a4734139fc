//! Facts about Windows, under the names of Salt's grains. Nothing here asks WMI, which breaks and
//! hangs on the very machines that most need managing.

use std::{env, io, ptr::null};

use skosh_data::value::{Map, Value};
use windows_sys::{
    Wdk::System::SystemServices::RtlGetVersion,
    Win32::{
        Foundation::{ERROR_BUFFER_OVERFLOW, ERROR_NO_DATA},
        NetworkManagement::{
            IpHelper::{
                GAA_FLAG_SKIP_ANYCAST, GAA_FLAG_SKIP_DNS_SERVER, GAA_FLAG_SKIP_MULTICAST,
                GetAdaptersAddresses, IP_ADAPTER_ADDRESSES_LH,
            },
            Ndis::IfOperStatusUp,
        },
        Networking::WinSock::{AF_INET, AF_INET6, AF_UNSPEC, SOCKADDR, SOCKADDR_IN, SOCKADDR_IN6},
        System::SystemInformation::{
            ComputerNameDnsFullyQualified, GetComputerNameExW, GetNativeSystemInfo,
            GetSystemFirmwareTable, GlobalMemoryStatusEx, MEMORYSTATUSEX, OSVERSIONINFOEXW,
            PROCESSOR_ARCHITECTURE_AMD64, PROCESSOR_ARCHITECTURE_ARM64, SYSTEM_INFO,
        },
    },
};

use super::{check, check_code, computer, fetch_text, registry::KeyPath, setup_facts};
use crate::{Interface, release_part, smbios};

/// The most bytes that the list of network adapters may take.
const MAX_ADAPTERS_SIZE: usize = 4 * 1024 * 1024;
/// The most bytes that the firmware's description of the machine may take.
const MAX_FIRMWARE_TABLE_SIZE: usize = 256 * 1024;
/// Windows 11 calls itself 10 in the registry, and differs only by its build.
const FIRST_BUILD_OF_11: u32 = 22_000;
const WORKSTATION: u8 = 1;

/// Returns the real version. `GetVersionEx` reports only versions that the program's manifest
/// names.
fn version() -> OSVERSIONINFOEXW {
    let size = size_of::<OSVERSIONINFOEXW>() as u32;
    let mut version = OSVERSIONINFOEXW { dwOSVersionInfoSize: size, ..Default::default() };
    // SAFETY: the call takes this longer structure too, when it states its size. It cannot fail.
    unsafe { RtlGetVersion((&raw mut version).cast()) };
    version
}

fn version_number(version: &OSVERSIONINFOEXW) -> String {
    format!("{}.{}.{}", version.dwMajorVersion, version.dwMinorVersion, version.dwBuildNumber)
}

/// Describes the real machine, even when a 32-bit agent asks.
fn system() -> SYSTEM_INFO {
    let mut system = SYSTEM_INFO::default();
    // SAFETY: fills the structure.
    unsafe { GetNativeSystemInfo(&mut system) };
    system
}

fn architecture() -> &'static str {
    // SAFETY: both sides of the union are plain numbers.
    match unsafe { system().Anonymous.Anonymous.wProcessorArchitecture } {
        PROCESSOR_ARCHITECTURE_AMD64 => "AMD64",
        PROCESSOR_ARCHITECTURE_ARM64 => "ARM64",
        _ => "x86",
    }
}

fn machine_text(path: &str, name: &str) -> io::Result<String> {
    match KeyPath::machine(path).text(name) {
        Ok(text) => Ok(text.trim().into()),
        Err(error) => Err(io::Error::other(format!(r"HKLM\{path}, {name}: {error}"))),
    }
}

pub fn kernel(grains: &mut Map) -> io::Result<()> {
    let number = version_number(&version());
    grains.insert("kernel", "Windows");
    grains.insert("kernelrelease", number.as_str());
    grains.insert("kernelversion", number);
    grains.insert("cpuarch", architecture());
    Ok(())
}

pub fn release(grains: &mut Map) -> io::Result<()> {
    let product = machine_text(r"SOFTWARE\Microsoft\Windows NT\CurrentVersion", "ProductName");
    describe(grains, &version(), product.as_deref().unwrap_or("Windows"));
    grains.insert("osarch", architecture());
    grains.insert("osmanufacturer", "Microsoft Corporation");
    grains.insert("pending_reboot", computer::is_reboot_pending());
    product.map(drop)
}

fn describe(grains: &mut Map, version: &OSVERSIONINFOEXW, product: &str) {
    let mut product = product.trim_start_matches("Microsoft ").to_owned();
    let (desktop, server) = match (version.dwMajorVersion, version.dwMinorVersion) {
        (6, 1) => ("7", "2008ServerR2"),
        (6, 2) => ("8", "2012Server"),
        (6, 3) => ("8.1", "2012ServerR2"),
        _ => match version.dwBuildNumber {
            ..17_763 => ("10", "2016Server"),
            17_763..20_348 => ("10", "2019Server"),
            20_348..FIRST_BUILD_OF_11 => ("10", "2022Server"),
            FIRST_BUILD_OF_11..26_100 => ("11", "2022Server"),
            _ => ("11", "2025Server"),
        },
    };
    let release = match version.wProductType {
        WORKSTATION if product.contains("Thin PC") => "Thin",
        WORKSTATION => desktop,
        _ => server,
    };
    if release == "11" {
        product = product.replace("Windows 10", "Windows 11");
    }
    let parts = release.replace("ServerR", ".").replace("Server", "");
    let pack = version.wServicePackMajor;
    grains.insert("os", "Windows");
    grains.insert("os_family", "Windows");
    grains.insert("osfullname", format!("Microsoft {product}"));
    grains.insert("osrelease", release);
    grains.insert("osrelease_info", parts.split('.').map(release_part).collect::<Value>());
    grains.insert("osfinger", format!("Windows-{release}"));
    grains.insert("osversion", version_number(version));
    grains.insert("osservicepack", (pack > 0).then(|| format!("SP{pack}")));
}

pub fn processors(grains: &mut Map) -> io::Result<()> {
    grains.insert("num_cpus", system().dwNumberOfProcessors);
    let path = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0";
    grains.insert("cpu_model", machine_text(path, "ProcessorNameString")?);
    Ok(())
}

pub fn memory(grains: &mut Map) -> io::Result<()> {
    let mut status =
        MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the structure states its size.
    check(unsafe { GlobalMemoryStatusEx(&mut status) })?;
    grains.insert("mem_total", (status.ullTotalPhys >> 20) as i64);
    Ok(())
}

pub fn hardware(grains: &mut Map) -> io::Result<()> {
    let provider = u32::from_be_bytes(*b"RSMB");
    let mut table = vec![0_u8; MAX_FIRMWARE_TABLE_SIZE];
    // SAFETY: the buffer has room for as many bytes as the call is told.
    let length = unsafe {
        GetSystemFirmwareTable(provider, 0, table.as_mut_ptr().cast(), table.len() as u32)
    };
    // Windows puts eight bytes of its own before the firmware's.
    let found = table.get(8..length as usize);
    smbios::describe(grains, found.unwrap_or_default());
    setup_facts::disks(grains);
    found.map(drop).ok_or_else(|| io::Error::other("the firmware's table cannot be read"))
}

pub fn init(grains: &mut Map) -> io::Result<()> {
    grains.insert("init", "Windows");
    Ok(())
}

/// As in Salt, Windows has no grains of name servers or routes.
pub fn network(grains: &mut Map) -> io::Result<()> {
    setup_facts::domain(grains);
    Ok(())
}

pub fn process(grains: &mut Map) -> io::Result<()> {
    grains.insert("username", super::user_name());
    grains.insert("shell", env::var("COMSPEC").unwrap_or(r"C:\Windows\system32\cmd.exe".into()));
    grains.insert("ps", "tasklist.exe");
    setup_facts::locale(grains);
    Ok(())
}

/// The adapters that grains tell of: those that are up, loopback included.
pub fn interfaces() -> io::Result<Vec<Interface>> {
    Ok(adapters()?.into_iter().filter(|interface| interface.is_up).collect())
}

pub fn adapters() -> io::Result<Vec<Interface>> {
    let skip = GAA_FLAG_SKIP_ANYCAST | GAA_FLAG_SKIP_MULTICAST | GAA_FLAG_SKIP_DNS_SERVER;
    // The buffer is made of `u64`, for the alignment that the list needs.
    let mut list = vec![0_u64; 2048];
    loop {
        let room = size_of_val(list.as_slice());
        let (first, mut size) = (list.as_mut_ptr().cast(), room as u32);
        // SAFETY: `first` has room for `size` bytes.
        match unsafe { GetAdaptersAddresses(AF_UNSPEC.into(), skip, null(), first, &mut size) } {
            ERROR_BUFFER_OVERFLOW if room < MAX_ADAPTERS_SIZE => list.resize(list.len() * 4, 0),
            ERROR_NO_DATA => return Ok(Vec::new()),
            // SAFETY: after a success `list` holds the adapters.
            code => return check_code(code).map(|()| unsafe { interfaces_of(first) }),
        }
    }
}

/// # Safety
/// `next` is the start of a list that `GetAdaptersAddresses` has made.
unsafe fn interfaces_of(mut next: *const IP_ADAPTER_ADDRESSES_LH) -> Vec<Interface> {
    let mut all = Vec::new();
    // SAFETY: every link is null or points into the list, and an address's family tells its type.
    unsafe {
        while let Some(adapter) = next.as_ref() {
            let mut addresses = Vec::new();
            let mut link = adapter.FirstUnicastAddress;
            while let Some(entry) = link.as_ref() {
                let prefix = entry.OnLinkPrefixLength.into();
                let address: *const SOCKADDR = entry.Address.lpSockaddr;
                match (*address).sa_family {
                    AF_INET => {
                        let address = address.cast::<SOCKADDR_IN>().read_unaligned();
                        addresses.push((address.sin_addr.S_un.S_addr.to_ne_bytes().into(), prefix));
                    }
                    AF_INET6 => {
                        let address = address.cast::<SOCKADDR_IN6>().read_unaligned();
                        addresses.push((address.sin6_addr.u.Byte.into(), prefix));
                    }
                    _ => {}
                }
                link = entry.Next;
            }
            let hardware = adapter
                .PhysicalAddress
                .iter()
                .take(adapter.PhysicalAddressLength as usize)
                .copied()
                .collect();
            let (name, is_up) =
                (super::pointer_text(adapter.Description), adapter.OperStatus == IfOperStatusUp);
            all.push(Interface { name, is_up, hardware, addresses });
            next = adapter.Next;
        }
    }
    all
}

/// The host's name with its primary DNS suffix, which Windows knows without a look-up.
pub fn full_name() -> io::Result<String> {
    // SAFETY: `fetch_text` passes a buffer and its length.
    fetch_text(&|text, size| unsafe {
        GetComputerNameExW(ComputerNameDnsFullyQualified, text, size)
    })
}

#[cfg(test)]
mod tests {
    use skosh_data::output::python_str;

    use super::*;

    #[test]
    fn releases_get_the_names_that_salt_gives_them() {
        let cases = [
            (
                [6, 1, 7601, 1, 1],
                "Windows 7 Professional",
                "7|[7]|SP1|Microsoft Windows 7 Professional",
            ),
            ([6, 1, 7601, 1, 1], "Windows Thin PC", "Thin|['Thin']|SP1|Microsoft Windows Thin PC"),
            (
                [6, 1, 7601, 3, 1],
                "Windows Server 2008 R2",
                "2008ServerR2|[2008, 2]|SP1|Microsoft Windows Server 2008 R2",
            ),
            ([6, 3, 9600, 1, 0], "Windows 8.1 Pro", "8.1|[8, 1]|None|Microsoft Windows 8.1 Pro"),
            (
                [10, 0, 17763, 2, 0],
                "Windows Server 2019",
                "2019Server|[2019]|None|Microsoft Windows Server 2019",
            ),
            ([10, 0, 22631, 1, 0], "Windows 10 Pro", "11|[11]|None|Microsoft Windows 11 Pro"),
        ];
        for ([major, minor, build, role, pack], product, expected) in cases {
            let version = OSVERSIONINFOEXW {
                dwMajorVersion: major,
                dwMinorVersion: minor,
                dwBuildNumber: build,
                wProductType: role as u8,
                wServicePackMajor: pack as u16,
                ..Default::default()
            };
            let mut grains = Map::new();
            describe(&mut grains, &version, product);
            let names = ["osrelease", "osrelease_info", "osservicepack", "osfullname"];
            assert_eq!(names.map(|name| python_str(grains.get(name).unwrap())).join("|"), expected);
        }
    }
}
