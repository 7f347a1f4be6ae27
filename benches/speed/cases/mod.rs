//! The yardstick: the workloads that `benches/peers` gives to the peers, on data of the same distributions, and some
//! labelling that only cuarray is timed on.

mod components;
pub mod cpu;
mod distances;
mod exchange;
mod labels;
mod maps;
mod order;
mod reductions;

use crate::Outcome;
use crate::bench::{Bench, Figures};

type Run = dyn Fn(&Bench) -> Outcome<Figures> + Sync;

pub struct Case {
    pub name: String,
    pub run: Box<Run>,
}

#[derive(Default)]
struct Cases(Vec<Case>);

impl Cases {
    fn add(&mut self, name: impl Into<String>, run: impl Fn(&Bench) -> Outcome<Figures> + Sync + 'static) {
        self.0.push(Case { name: name.into(), run: Box::new(run) });
    }
}

pub fn all(device: &cuarray::Device) -> Vec<Case> {
    let mut cases = Cases::default();
    reductions::complex(&mut cases);
    reductions::real(&mut cases);
    reductions::nan(&mut cases);
    maps::large(&mut cases);
    maps::small(&mut cases);
    distances::gathered(&mut cases);
    distances::pairwise(&mut cases);
    labels::centres(&mut cases);
    labels::statistics(&mut cases);
    components::masks(&mut cases);
    labels::histogram(&mut cases);
    order::yardstick(&mut cases);
    exchange::all(&mut cases, device);
    cases.0
}
