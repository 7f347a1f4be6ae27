//! The pairwise strategies that can do a job, and the shapes of their tiles.

use crate::cuda::recipe::Strategy;
use crate::cuda::reduce::packed_states;
use crate::cuda::tuning::{self, Card, VECTOR_BYTES, WARPS};
use crate::dtype::DType;
use crate::layout::AxisSet;
use crate::op::Reducer;
use crate::plan::{Measure, Nest, Pairwise, Pattern, Role};
use crate::program::Action;

/// The features in one run of any reducer.
const PLAIN_RUN: usize = 16;

/// The terms of a distance that are added in their own type, and then the most such runs. Both together lose less
/// than 1e-5. Cosines come as squares, and are held closer.
pub const LONG_RUN: usize = 128;
pub const SHORT_RUN: usize = 32;
const MOST_RUNS: usize = 128;

/// The most features that lie in shared memory at once.
const LONGEST_SLAB: usize = 48;

/// The shared memory that a block may have on any GPU, and on any from sm_80 on.
pub const LEAST_SHARED_BYTES: usize = 63 << 10;
const SHARED_BYTES_FROM_SM_80: usize = 99 << 10;

/// What tensor cores take of it: three stages, the magnitudes of a tile's points, and the stages' barriers.
const PRODUCT_SHARED_BYTES: usize = (3 << 15) + 2048 + 32;

/// With more features, rounding leaves hardly a pair that a product can be trusted with.
const MOST_PRODUCT_FEATURES: usize = 8192;

/// The rows of the largest tile, and of the largest that has room to be turned.
const MOST_ROWS: usize = 128;
const MOST_TURNED_ROWS: usize = 64;

/// Merging one more block's share of a tile takes as long as this many features.
const SPLIT_FEATURES: usize = 6;

/// Tiles are shared until there are this many waves of blocks.
const SPLIT_WAVES: usize = 3;

/// The cost of a term with no more than a weight or a cast in it; of one that a thread can spell out for four rows; and of
/// one whose arithmetic outweighs the loads that tiles would save.
const LIGHT_TERM: usize = 11;
const MIDDLING_TERM: usize = 24;
const HEAVIEST_TERM: usize = 64;

/// The cost of an epilogue that a thread can spell out for eight rows.
const LIGHT_EPILOGUE: usize = 16;

/// The type of the terms, if the body is a metric's and its runs are single floats.
pub fn distance_fold(body: &Nest) -> Option<DType> {
    let fold = body.program.last()?;
    let is_plain = matches!(
        fold.action,
        Action::Fold { reducer: Reducer::Sum | Reducer::Norm | Reducer::Max, skip: None, .. }
    );
    (is_plain && matches!(fold.dtype, DType::F32 | DType::F64) && Pairwise::is_distance(body))
        .then_some(fold.dtype)
}

/// What becomes of a tile's results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sink {
    Store,
    /// They go through shared memory as values of this many bytes, and are stored a column at a time.
    Turn(usize),
    Fold,
}

/// A pairwise reduction, one way round. The nests are not yet arranged.
pub struct Job<'a> {
    pub pairs: Pairwise,
    pub sink: Sink,
    /// The formula of a distance that has nothing else in its terms.
    pub measure: Option<Measure>,
    pub body: &'a Nest,
    pub epilogue: &'a Nest,
    pub card: &'a Card,
}

#[derive(Clone, Copy)]
pub struct Tiling {
    pub strategy: Strategy,
    /// The rows and columns that a thread hands to the sink at a time.
    pub rows: usize,
    pub columns: usize,
    /// The rows that a tile has room for, and those that it is given.
    pub tile_rows: usize,
    pub height: usize,
    /// The features in shared memory at a time, and those that one block takes.
    pub slab: usize,
    pub stretch: usize,
    /// The features that the innermost loop spells out.
    pub unroll: usize,
    pub resident_blocks: usize,
    /// Where the slabs and a turning sink's values start in shared memory, and all that the strategy needs of it.
    pub slabs_at: usize,
    pub turn_at: usize,
    pub shared_bytes: usize,
}

impl Tiling {
    pub fn tile_columns(&self) -> usize {
        32 * self.columns
    }

    pub fn tiles(&self, pairs: &Pairwise) -> usize {
        pairs.batches * pairs.rows.div_ceil(self.height) * pairs.columns.div_ceil(self.tile_columns())
    }
}

impl<'a> Job<'a> {
    /// As the results lie, and with the sink that stores them.
    pub fn new(body: &'a Nest, axes: AxisSet, epilogue: &'a Nest, card: &'a Card) -> Option<Self> {
        let pairs = Pairwise::recognise(body, axes)?;
        let pattern = Pattern::recognise(body, axes).filter(|_| Pairwise::is_distance(body));
        Some(Self {
            pairs,
            sink: Sink::Store,
            measure: pattern.map(|pattern| pattern.measure),
            body,
            epilogue,
            card,
        })
    }

    pub fn transposed(&self, sink: Sink) -> Self {
        Self { pairs: self.pairs.clone().transposed(), sink, ..*self }
    }

    /// Every tiling that can do the job, for the cost model to choose from.
    pub fn tilings(&self) -> Vec<Tiling> {
        let Self { pairs, measure, body, .. } = self;
        let mut tilings = Vec::new();
        if !(1..=16).contains(&body.operands.len()) || tuning::cost(body) > HEAVIEST_TERM {
            return tilings;
        }
        let light = distance_fold(body).filter(|_| tuning::cost(body) <= LIGHT_TERM);
        // Low tiles spread a small job over the card.
        let small = |slab| {
            let shapes =
                self.widths(slab).flat_map(|columns| [8, 16, 32, 64, MOST_ROWS].map(|room| (columns, room)));
            let tilings = shapes.map(move |(columns, room)| self.small(slab, columns, room));
            tilings.filter(|tiling| tiling.shared_bytes <= LEAST_SHARED_BYTES)
        };
        if light.is_some() && pairs.features > PLAIN_RUN {
            tilings.extend(small(SHORT_RUN));
        }
        if tilings.is_empty() {
            tilings.extend(small(PLAIN_RUN));
        }
        tilings.extend(tilings.iter().filter_map(|tiling| self.split(tiling)).collect::<Vec<_>>());
        // Longer runs lose too much for a cosine.
        let allows_long_runs = light.is_some() && *measure != Some(Measure::Squares);
        if allows_long_runs && (SHORT_RUN + 1..=LONGEST_SLAB).contains(&pairs.features) {
            tilings.extend(small(LONGEST_SLAB));
        }

        let Some(dtype) = light.filter(|_| self.card.architecture >= 80) else { return tilings };
        let has_many_features = (SHORT_RUN + 1..=LONG_RUN * MOST_RUNS).contains(&pairs.features);
        // With one row to a thread, the warps would read more shared memory than it can give.
        if allows_long_runs && has_many_features && pairs.rows > 16 {
            tilings.push(self.direct(dtype, self.height(MOST_TURNED_ROWS)));
            tilings.extend((!self.turns()).then(|| self.direct(dtype, self.height(MOST_ROWS))));
        }
        if self.suits_tensor_cores() && !self.turns() {
            tilings.push(Tiling {
                strategy: Strategy::PairwiseProduct,
                unroll: 2,
                shared_bytes: PRODUCT_SHARED_BYTES,
                ..self.direct(dtype, MOST_ROWS)
            });
        }
        tilings.retain(|tiling| tiling.shared_bytes <= SHARED_BYTES_FROM_SM_80);
        tilings
    }

    fn suits_tensor_cores(&self) -> bool {
        let Self { pairs, measure, body, .. } = self;
        matches!(measure, Some(Measure::Norm | Measure::Squares))
            && matches!(&body.operands[..], [u, v] if pairs.is_of_columns(u) != pairs.is_of_columns(v))
            && (Pairwise::UNIFORM_FEATURES + 1..=MOST_PRODUCT_FEATURES).contains(&pairs.features)
    }

    pub fn turns(&self) -> bool {
        matches!(self.sink, Sink::Turn(_))
    }

    /// The rows of each tile, if none has more than `room`: even shares, unless the shares are so many that they could
    /// gain little.
    fn height(&self, room: usize) -> usize {
        match self.pairs.rows.div_ceil(room) {
            tiles @ ..=4 => self.pairs.rows.div_ceil(tiles),
            _ => room,
        }
    }

    /// For distances alone. It keeps a tile of totals in shared memory.
    fn direct(&self, dtype: DType, height: usize) -> Tiling {
        let tile_rows = height.next_multiple_of(16);
        let totals_bytes = tile_rows * 32 * VECTOR_BYTES;
        let tiling = Tiling {
            strategy: Strategy::PairwiseDirect,
            rows: if tuning::cost(self.epilogue) <= LIGHT_EPILOGUE { tile_rows / 16 } else { 2 },
            columns: VECTOR_BYTES / dtype.size(),
            tile_rows,
            height,
            // A low tile has little work to hide its loads behind, so it needs more of them in flight.
            slab: if tile_rows <= 48 { SHORT_RUN } else { PLAIN_RUN },
            stretch: self.pairs.features,
            unroll: 4,
            // A fold's states take as many registers as 16 rows more.
            resident_blocks: match tile_rows + if self.sink == Sink::Fold { 16 } else { 0 } {
                ..=32 => 4,
                33..=80 => 3,
                _ => 2,
            },
            slabs_at: totals_bytes,
            // The slabs are done with by then.
            turn_at: totals_bytes,
            shared_bytes: 0,
        };
        self.with_shared_bytes(tiling)
    }

    /// The columns that fill a vector.
    pub fn vector_columns(&self) -> usize {
        let moved = self.epilogue.operands.iter().filter(|operand| operand.role != Role::Position);
        let types =
            self.body.program.iter().map(|instr| instr.dtype).chain(moved.map(|operand| operand.dtype));
        VECTOR_BYTES / types.map(|dtype| dtype.size()).max().unwrap_or(4).max(4)
    }

    /// The columns that a thread may take. One more or one less can save a narrow result a nearly empty tile.
    fn widths(&self, slab: usize) -> impl Iterator<Item = usize> {
        let usual = self.vector_columns();
        let varies =
            self.sink == Sink::Store && self.pairs.features <= slab && self.pairs.columns < 4 * 32 * usual;
        let others = [usual + 1, usual - 1].into_iter().filter(move |&columns| varies && columns > 2);
        [usual].into_iter().chain(others)
    }

    /// For any reduction. `slab` is the most features that its accuracy allows in a run.
    fn small(&self, slab: usize, columns: usize, room: usize) -> Tiling {
        let Self { pairs, body, epilogue, .. } = self;
        let (few, cost) = (pairs.features <= slab, tuning::cost(body));
        let is_light = cost <= LIGHT_TERM;
        let most_rows = match cost {
            _ if is_light && few && tuning::cost(epilogue) <= LIGHT_EPILOGUE => 8,
            // The tall tiles of few features are no multiple of six rows.
            _ if !few && slab > PLAIN_RUN && self.sink != Sink::Fold && packed_states(body) <= 8 => 6,
            ..=MIDDLING_TERM if tuning::cost(epilogue) <= 4 * LIGHT_EPILOGUE => 4,
            _ => 2,
        };
        // With few features, a warp can go round again for more rows.
        let room = if few && !self.turns() { room } else { room.min(WARPS * most_rows) };
        let height = self.height(room);
        // A warp with more rows reads shared memory less, but each of a multiprocessor's four schedulers needs one.
        let rows = most_rows.min(match height {
            ..=4 => 1,
            5..=16 => 2,
            17..=32 => 4,
            _ => 8,
        });
        let tile_rows = if height > WARPS * rows { room } else { WARPS * rows };
        let turn_bytes = self.turn_bytes(columns, tile_rows);
        let tiling = Tiling {
            strategy: if few { Strategy::PairwiseFew } else { Strategy::PairwiseGeneral },
            rows,
            columns,
            tile_rows,
            height: height.next_multiple_of(rows),
            slab,
            stretch: pairs.features,
            unroll: if is_light && !(few && rows == 8) { 4 } else { 1 },
            resident_blocks: match (few, rows) {
                _ if !is_light => 2,
                (true, _) if self.sink == Sink::Fold => 3,
                (true, _) if columns > self.vector_columns() => 3,
                (true, _) if slab > SHORT_RUN => 4,
                (true, ..=2) if slab == PLAIN_RUN && columns == 4 => 8,
                (true, ..=2) => 6,
                (true, _) => 4,
                (false, 1) => 4,
                (false, 2) => 3,
                (false, _) => 2,
            },
            slabs_at: turn_bytes,
            turn_at: 0,
            shared_bytes: 0,
        };
        self.with_shared_bytes(tiling)
    }

    /// The same tiles with their features shared between blocks, if that would help to fill the card.
    fn split(&self, tiling: &Tiling) -> Option<Tiling> {
        let features = self.pairs.features;
        let wanted =
            SPLIT_WAVES * self.card.multiprocessors * tiling.resident_blocks / tiling.tiles(&self.pairs);
        let splits = wanted.min((features / SPLIT_FEATURES).isqrt()).max(1);
        let stretch = features.div_ceil(splits).next_multiple_of(tiling.slab);
        (stretch < features && self.sink != Sink::Fold).then_some(Tiling { stretch, ..*tiling })
    }

    fn turn_bytes(&self, columns: usize, tile_rows: usize) -> usize {
        if let Sink::Turn(size) = self.sink { 32 * columns * (tile_rows + 1) * size } else { 0 }
    }

    fn with_shared_bytes(&self, tiling: Tiling) -> Tiling {
        debug_assert!(tiling.height <= tiling.tile_rows);
        let slabs = self.body.operands.iter().map(|operand| {
            let points =
                if self.pairs.is_of_columns(operand) { tiling.tile_columns() } else { tiling.tile_rows };
            tiling.slab * (points * operand.dtype.size() + VECTOR_BYTES)
        });
        let turn_end = tiling.turn_at + self.turn_bytes(tiling.columns, tiling.tile_rows);
        Tiling { shared_bytes: turn_end.max(tiling.slabs_at + slabs.sum::<usize>()), ..tiling }
    }
}
