//! The memory pool and its limit.

use cuarray::{Device, ErrorKind, s};

use crate::support::assert_error;

const MIB: usize = 1 << 20;

/// Lifts the limit again even if its test fails.
struct Limit<'d>(&'d Device);

impl<'d> Limit<'d> {
    /// Allows `bytes` more than are in use.
    fn new(device: &'d Device, bytes: usize) -> Self {
        device.set_memory_limit(Some(device.memory_stats().in_use + bytes));
        Self(device)
    }
}

impl Drop for Limit<'_> {
    fn drop(&mut self) {
        self.0.set_memory_limit(None);
    }
}

tests! {
    #[alone]
    fn cached_blocks_make_way_under_a_limit(device) {
        let _limit = Limit::new(device, 64 * MIB);
        drop(device.zeros::<f64>([40 * MIB / 8])?);
        let kept = device.zeros::<f64>([56 * MIB / 8])?;
        let asked = format!("asked for {} bytes", 16 * MIB);
        assert_error(device.zeros::<u8>([16 * MIB]), ErrorKind::OutOfMemory, &["zeros:", &asked, "limit"]);
        drop(kept);
        assert_eq!(device.zeros::<f64>([16 * MIB / 8])?.size(), 2 * MIB);
    }

    #[alone]
    fn a_write_with_no_room_changes_nothing(device) {
        let mut x = device.arange(0, 4096, 1)?;
        let _limit = Limit::new(device, 1024);
        assert_error(x.update(|x| x.flip(0)), ErrorKind::OutOfMemory, &["update:"]);
        x.update(|x| x + 1)?;
        assert_eq!(x.to_vec()?, (1..=4096).collect::<Vec<_>>());
    }

    #[alone]
    fn more_than_any_device_has_is_an_error(device) {
        assert_error(device.zeros::<f64>([1 << 55]), ErrorKind::OutOfMemory, &["out of memory"]);
        let wide = device.ones::<f64>([])?.broadcast_to([1 << 55]);
        assert_error(wide.to_vec(), ErrorKind::OutOfMemory, &["to_vec:"]);
        assert_eq!(wide.slice(s![..3]).sum(0).item()?, 3.0);
    }

    #[alone]
    #[unsanitized]
    fn stats_follow_arrays_and_blocks_are_reused(device) {
        device.release_cached_memory()?;
        device.reset_peak_memory();
        let base = device.memory_stats().in_use;
        let stats = || {
            let stats = device.memory_stats();
            (stats.in_use - base, stats.cached, stats.peak - base)
        };
        let x = device.zeros::<u8>([MIB])?;
        let view = x.flip(0).eval()?;
        drop(x);
        assert_eq!(stats(), (MIB, 0, MIB));
        drop(view);
        assert_eq!(stats(), (0, MIB, MIB));
        let nearly_as_large = device.zeros::<u8>([MIB - 100])?;
        assert_eq!(stats(), (MIB, 0, MIB));
        drop(nearly_as_large);
        device.release_cached_memory()?;
        assert_eq!(stats(), (0, 0, MIB));
    }
}
