//! Work on sorted vectors: finding places in them, and their runs of equal values.

use crate::dtype::{DType, Scalar};
use crate::error::{Result, ensure};
use crate::graph::arrange::integer;
use crate::graph::write::Part;
use crate::graph::{Lazy, data, evaluate};
use crate::layout::View;
use crate::op::Reducer;

/// The steps of a search that fit in one kernel. Left to itself, the planner would cut where more has to be stored.
const STEPS_IN_A_KERNEL: usize = 8;

impl Lazy {
    /// For each of `values`, how many of this sorted vector's sort before it, or with `right`, not after it.
    pub fn searchsorted(&self, values: &Self, right: bool) -> Self {
        self.then(|node| {
            ensure!(
                node.shape.len() == 1,
                Shape,
                "the sorted array must have one axis, not shape {:?}",
                node.shape
            );
            let (sorted, values) = (self.stored(), values.placed_on(node.device()?).reusable());
            let dtype = if u32::try_from(node.shape[0]).is_ok() { DType::U32 } else { DType::I64 };
            let mut first = Self::full(node.device()?, &values.node()?.shape, Scalar::new(0).cast(dtype));
            // The place is at most `len` past `first`. Every value takes the same steps, so there is no loop to run.
            let lengths = std::iter::successors(Some(node.shape[0]), |len| Some(len / 2));
            for (step, len) in lengths.take_while(|&len| len > 0).enumerate() {
                if step > 0 && step.is_multiple_of(STEPS_IN_A_KERNEL) {
                    first = first.stored();
                }
                let past = |distance: usize| &first + first.constant(distance as i64);
                let probe = sorted.take(&past(len.div_ceil(2) - 1), 0, None);
                let passed = if right {
                    values.sorts_before(&probe).bitwise_invert()
                } else {
                    probe.sorts_before(&values)
                };
                first = passed.select(&past(len.div_ceil(2)), &first);
            }
            Ok(first.cast(DType::I64))
        })
    }
}

/// All the values of an expression in order, and where each run of equal ones starts.
pub(crate) struct Runs {
    sorted: Lazy,
    starts: Lazy,
    count: usize,
}

impl Runs {
    /// It waits for the device to count the runs.
    pub fn new(values: &Lazy, equal_nan: bool) -> Result<Self> {
        Self::of_sorted(data(&flat(values).sorted(0)?.values)?.into(), equal_nan)
    }

    /// Also returns the number of each value's run, in the values' shape.
    pub fn with_inverse(values: &Lazy) -> Result<(Self, Lazy)> {
        let (node, sorted) = (values.node()?, flat(values).sorted(0)?);
        let mut both = [sorted.values.node()?.clone(), sorted.positions.node()?.clone()];
        evaluate(&mut both)?;
        let [sorted, positions] = both;
        let runs = Self::of_sorted(sorted.into(), false)?;
        // The positions are a permutation, so each element is written once.
        let mut part = Part::from(View::replace_axis(&[node.size()], 0, &[node.size()]));
        part.picks = Some((0, positions));
        let mut inverse = Lazy::from(data(&Lazy::full(node.device()?, &[node.size()], Scalar::new(0_i64)))?);
        inverse.write(&part, runs.starts.scan(Reducer::Sum, 0) - integer(1))?;
        Ok((runs, inverse.reshape(&node.shape)))
    }

    fn of_sorted(sorted: Lazy, equal_nan: bool) -> Result<Self> {
        let (node, previous) = (sorted.node()?, sorted.roll(1, 0));
        let mut differs = sorted.not_equal(&previous);
        if equal_nan {
            differs = differs & previous.isnan().bitwise_invert();
        }
        let starts = differs | Lazy::iota(node.device()?, node.size()).equal(&integer(0));
        let starts = if node.device()?.stores_run_starts() { data(&starts)?.into() } else { starts };
        Ok(Self { count: starts.count_true()?, starts, sorted })
    }

    pub fn values(&self) -> Lazy {
        self.sorted.compact(&self.starts, self.count)
    }

    pub fn lengths(&self) -> Lazy {
        let firsts = self.starts.true_positions(self.count).stored();
        // The last run's successor wraps round to 0, which makes its difference the only one that is not positive.
        let gaps = firsts.roll(-1, 0) - firsts;
        self.sorted
            .then(|node| Ok(&gaps + gaps.less_equal(&integer(0)).cast(DType::I64) * integer(node.size())))
    }
}

fn flat(values: &Lazy) -> Lazy {
    values.then(|node| Ok(values.reshape(&[node.size()])))
}
