//! The sizes at which the loops change strategy.

/// Positions in a tile: enough to hide the interpreter, few enough that live registers stay in the L1 cache.
pub const TILE: usize = 1024;

/// Positions in a tile of a program whose types are all narrow.
pub const NARROW_TILE: usize = 2 * TILE;

/// A map with at least this many positions, and ops that cost no more than this, is bound by memory.
pub const LIGHT_POSITIONS: usize = 1 << 15;
pub const LIGHT_COST: usize = 11;

/// Operands of this many bytes in all do not stay in the caches.
pub const UNCACHED_BYTES: usize = 24 << 20;

/// The bytes of its fastest operand that a light map takes at a time, if they are cached and if not. `clip` of 16 MB
/// takes 1.3 ms in pieces of 2 KB, and 1.7 ms in pieces of 4 KB.
pub const PIECE_BYTES: [usize; 2] = [4 << 10, 2 << 10];

/// The most bytes in a register of such a piece.
pub const PIECE_REGISTER: usize = 8 << 10;

/// How far ahead of an uncached piece memory is asked for. `logical_and` of 16 MB then takes a third less time.
pub const PIECES_AHEAD: usize = 4;

/// The bytes in a tile that is folded where it lies, with no register.
pub const UNBUFFERED_TILE_BYTES: usize = 32 << 10;

/// How far ahead of a loop memory is asked for.
pub const PREFETCH_BYTES: usize = 4096;

/// A fold asks for several strands of memory at once, since the CPU runs ahead in each. On Zen 3, summing 256 MB takes
/// 12.5 ms with these, and 16 ms with one strand.
pub const STRANDS: usize = 4;
pub const STRAND_BYTES: usize = 16 << 10;

/// The cache lines of each operand's next tile that are asked for after each instruction.
pub const PREFETCH_LINES: usize = 16;

/// The bytes of a table in which picks mostly miss the cache, and how many picks ahead memory is then asked for.
pub const FAR: usize = 2 << 20;
pub const PICKS_AHEAD: usize = 48;

/// How many short lines ahead of a strided copy memory is asked for.
pub const LINES_AHEAD: isize = 16;

/// The positions and the instructions from which a program asks for its next tile.
pub const READ_AHEAD: [usize; 2] = [1 << 20, 5];

/// The results of uncached operands go past the caches, if they come in runs of this many bytes. Scaling 16 MB then
/// takes 0.6 ms rather than 0.9, and whatever reads the result next is no slower.
pub const STREAMED_RUN: usize = 512;

/// Rows of at least this many elements are worth a call each, so they are read where they lie.
pub const LONG_ROW: usize = 64;

/// The rows and columns of a tile whose operands disagree about which axis is contiguous.
pub const TRANSPOSED_TILE: [usize; 2] = [64, 32];

/// Work, in additions, below which waking other threads costs more than it saves.
pub const PARALLEL_WORK: usize = 1 << 20;

/// Positions that one thread folds before its result is merged with another's.
pub const TASK: usize = 1 << 17;

/// The most such tasks for one result. Each must find its extrema anew.
pub const MOST_TASKS: usize = 128;

/// Reductions at least this long vectorise along the reduced axes, if those are near enough to contiguous.
pub const LONG_REDUCTION: usize = 32;

/// Reductions with at least this many neighbouring results vectorise across them.
pub const MANY_COLUMNS: usize = 16;

/// The most results that such a reduction keeps open. More give longer runs of memory, but leave the cache.
pub const OPEN_COLUMNS: usize = 8192;

/// Rows that it folds between one load of a result's state and the store.
pub const ROWS_AT_ONCE: usize = 4;

/// Values for each state, at least, before partial results are merged. This bounds the time and memory that
/// partial results take to a fraction of the input's.
pub const VALUES_PER_STATE: usize = 32;

/// Runs of equal segment keys that average this length are folded as runs.
pub const LONG_KEY_RUN: usize = 8;

/// The most segments of one row that are finished before the next row starts. Their states fit the L2 cache.
pub const ROW_SEGMENTS: usize = 1 << 15;

/// The fewest rows and columns that the pairwise loop takes; with fewer, it would mostly compute padding.
pub const FEWEST_PAIRS: [usize; 2] = [4, 8];

/// The most features that it takes, which bounds the memory of its packed points.
pub const MOST_FEATURES: usize = 1 << 14;

/// The bytes of the columns' points that it packs at a time, to stay in the L2 cache.
pub const PACKED_BYTES: usize = 256 << 10;

/// Rows that repay one packing of those points.
pub const ROWS_PER_PACKING: usize = 256;

/// Blocks of at least this many bytes are mapped, on huge pages where the system has them.
pub const HUGE_BLOCK: usize = 4 << 20;

/// The bytes that one thread copies.
pub const COPY_TASK: usize = 2 << 20;

/// Maps of up to this many positions and instructions skip the preparation for tiles, if they are contiguous.
pub const DIRECT_POSITIONS: usize = 2 * TILE;
pub const DIRECT_INSTRUCTIONS: usize = 16;
