//! Broken installations, a damaged cache, a lack of memory and bad arguments. They need no GPU.
//!
//! Each test runs programs in processes of their own, on a [`machine::Machine`] with a mock driver.

#[cfg(target_os = "linux")]
#[macro_use]
mod machine;
#[cfg(target_os = "linux")]
mod arguments;
#[cfg(target_os = "linux")]
mod cache;
#[cfg(target_os = "linux")]
mod driver;
#[cfg(target_os = "linux")]
mod host_memory;
#[cfg(target_os = "linux")]
mod installation;

fn main() -> cuarray::Result<()> {
    #[cfg(target_os = "linux")]
    machine::main()?;
    Ok(())
}
