//! The table of the yardstick cases. `benches/peers/gpu.py` reads it, and adds the peers.

use cuarray::Device;

use crate::Outcome;
use crate::bench::Figures;
use crate::copy::copy_bandwidth;

/// What the copy that stands for a GPU's memory limit reads and writes.
const COPY_BYTES: usize = 1 << 30;

pub struct Report {
    /// A GPU's bytes a second.
    copy: Option<f64>,
    /// Lines held back until criterion has finished printing. `None` prints them at once.
    held: Option<Vec<String>>,
}

impl Report {
    pub fn new(device: &Device, quick: bool) -> Outcome<Self> {
        let copy = device.is_cuda().then(|| copy_bandwidth(device, COPY_BYTES)).transpose()?;
        let mut report = Self { copy, held: (!quick).then(Vec::new) };
        if let Some(copy) = copy {
            report.print(format!("copy: {:.0} GB/s", copy / 1e9));
        }
        let last = if copy.is_some() { "of copy" } else { "size" };
        let header = format!("\n{:<42} {:>11} {:>7} {last:>7}", "case", "time, us", "GB/s");
        report.print(header + if quick { "" } else { "  vs ndarray" });
        Ok(report)
    }

    pub fn add(&mut self, name: &str, &Figures { seconds, bytes, share, reference }: &Figures) {
        let (micros, rate) = (seconds * 1e6, bytes as f64 / seconds);
        let percent = 100.0 * self.copy.map_or(share, |copy| rate / copy);
        let mut line = format!("{name:<42} {micros:>11.2} {:>7.1} {percent:>6.1}%", rate / 1e9);
        if let Some((theirs, scaled)) = reference {
            line += &format!(" {:>10.2}x{}", theirs / seconds, if scaled { "*" } else { "" });
        }
        self.print(line);
    }

    fn print(&mut self, line: String) {
        match &mut self.held {
            Some(lines) => lines.push(line),
            None => println!("{line}"),
        }
    }

    pub fn finish(self) {
        self.held.iter().flatten().for_each(|line| println!("{line}"));
        if self.copy.is_none() {
            println!("Size: the share of the case's full size that ran.");
        }
        if self.held.is_some() {
            println!(
                "vs ndarray: the speedup over one thread of ndarray; * is timed on a part, and scaled by work."
            );
        }
    }
}
