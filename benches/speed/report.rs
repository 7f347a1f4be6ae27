//! The table of the yardstick cases.

use cuarray::Device;

use crate::bench::Figures;

/// Microseconds on an H100 80GB HBM3: case, bytes, a column for each peer, and cuarray's target.
const H100: &str = include_str!("h100.tsv");

/// The best peer's time and the target.
fn yardstick(name: &str) -> Option<(f64, f64)> {
    let line = H100.lines().find(|line| line.split('\t').next() == Some(name))?;
    let mut times: Vec<f64> = line.split('\t').skip(2).filter_map(|time| time.parse().ok()).collect();
    let target = times.pop()?;
    Some((times.into_iter().reduce(f64::min)?, target))
}

pub struct Report {
    on_gpu: bool,
    /// Lines held back until criterion has finished printing. `None` prints them at once.
    held: Option<Vec<String>>,
}

impl Report {
    pub fn new(device: &Device, quick: bool) -> Self {
        let mut report = Self { on_gpu: device.is_cuda(), held: (!quick).then(Vec::new) };
        let mut header = format!("\n{:<42} {:>10} {:>7}", "case", "time, us", "GB/s");
        header += if report.on_gpu { " best peer    target  / target" } else { "    size" };
        header += if quick { "" } else { "  vs ndarray" };
        report.print(header);
        report
    }

    pub fn add(&mut self, name: &str, &Figures { seconds, bytes, share, reference }: &Figures) {
        let micros = seconds * 1e6;
        let mut line = format!("{name:<42} {micros:>10.1} {:>7.1}", bytes as f64 / seconds / 1e9);
        line += &match yardstick(name) {
            _ if !self.on_gpu => format!(" {:>6.1}%", share * 100.0),
            Some((peer, target)) => format!(" {peer:>9.1} {target:>9.1} {:>9.2}", micros / target),
            None => format!(" {:>9} {:>9} {:>9}", "-", "-", "-"),
        };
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
        if self.on_gpu {
            println!("Best peer (of CuPy, PyTorch and JAX) and target: microseconds on an H100 80GB HBM3.");
        } else {
            println!("Size: the share of the case's full size that ran.");
        }
        if self.held.is_some() {
            println!(
                "vs ndarray: the speedup over one thread of ndarray; * is timed on a part, and scaled by work."
            );
        }
    }
}
