//! The cost model's numbers. Each comment gives the unit, and then the reason.

use crate::model::labels;

// What a guard must achieve.

/// A chance. Below it the copy is mostly dead weight, however much it saves.
pub const MIN_PASS_CHANCE: f32 = 0.25;
/// A share of an iteration. A smaller saving is within the error of the estimates.
pub const MIN_SHARE_SAVED: f32 = 0.08;
/// A share of a site's work, which its guard may add if the branches go the way that saves nothing.
pub const TOLERATED_LOSS: f32 = 0.02;
/// Instructions saved over the profiled runs, for each one added to the code.
pub const PAYBACK: f32 = 20.0;
/// A share of a site's work. Some always remains, so no report promises more.
pub const MOST_SHARE_SAVED: f32 = 0.98;

// What a guard and a copy cost.

/// Instructions for each entry of a copy, once LLVM has unrolled or vectorised it.
pub const LOOP_SET_UP: f32 = 10.0;
/// Instructions for each entry of a vector loop: its own tests of overlap, and the counts for its remainders.
pub const VECTOR_SET_UP: f32 = 14.0;
/// Instructions for a test: a comparison and a branch.
pub const TEST: f32 = 2.0;
/// Instructions for an iteration that the guard lets go by: a second test, a jump, and lost unrolling.
pub const WAITING: f32 = 4.0;
/// Instructions for an iteration of a re-entered copy, which may end with a jump that the trial does not see.
pub const JUMP_BACK: f32 = 1.0;
/// Instructions for each call of a function with a guard: six more registers to save and restore, or the
/// call itself, if the function has grown too large to be inlined at link time.
pub const LARGER_FUNCTION: f32 = 12.0;
/// Instructions for each entry of a loop that the linker may inline. In its caller, a run that takes no more may
/// turn out to have a constant length and known arrays, and then needs no guard to be fast.
pub const LOST_CONTEXT: f32 = 600.0;
/// Instructions for a call of an outlined guard, with its arguments, results and saved registers.
pub const OUTLINED_CALL: f32 = 36.0;
/// Cells. With its counter and a few temporaries, such a copy fits the nine registers that need no saving.
pub const CELLS_THAT_NEED_NO_FRAME: usize = 5;

// The trial.

/// A share of a site's work, which a trial may find to be saved. A site that needs more to break even gets none.
pub const MOST_SHARE_FOUND: f32 = 0.6;
/// A share of the scalar loop's cost. LLVM prices shuffles high, but vectorises only what it finds faster.
pub const MOST_VECTOR_SHARE: f32 = 0.75;
/// A factor on the cost of a vector loop that branches on each lane, which LLVM prices as if taking a lane out were free.
pub const BRANCHING_LANES: f32 = 2.0;
/// Lanes of the narrower loop that LLVM puts after a wide one.
pub const REMAINDER_LANES: f32 = 8.0;
/// Iterations of an inner loop with no counts.
pub const INNER_TRIPS: f32 = 16.0;

// Counts against forecasts.

/// Iterations from which vectors and avoided stalls pay. The network's `long` means the same.
pub const LONG_RUN: f32 = labels::LONG_RUN as f32;
/// Samples that the network's answer is worth.
pub const PRIOR_SAMPLES: f32 = 2.0;
/// A chance. The network must be so sure of equal pointers, or of a rare path that nothing marks as one.
pub const LIKELY: f32 = 0.5;
/// Entries that show how long a loop runs, however little else ran.
pub const ENOUGH_ENTRIES: f32 = 1000.0;
/// Iterations of a loop that is sure to be short.
pub const SHORT_TRIPS: f32 = 3.0;
/// Iterations of one that is sure to be long. It is high because the longest loops hold most of the work.
pub const LONG_TRIPS: f32 = 1024.0;
/// Iterations in all of a site that is sure to be hot. Generous, since a cold guard costs only its bytes.
pub const HOT_ITERATIONS: f32 = 64_000.0;

// Runs of unknown length.

/// Iterations. In the training packages, weighted by work, the harmonic mean of short loops is 3.
pub const SHORT_RUNS: [f32; 3] = [2.0, 4.0, 8.0];
/// Iterations of typical long loops.
pub const LONG_RUNS: [f32; 3] = [32.0, 128.0, 512.0];
/// Iterations: the same mean for long loops, which such a guard is made for.
pub const GAMBLED_RUN: f32 = 80.0;
/// A factor on the odds that a loop is long, since long loops do most of the work.
pub const LONG_LOOPS_DO_THE_WORK: f32 = 3.0;
/// A factor on losses. Not slowing a program comes before speeding it up.
pub const WEIGHT_OF_A_LOSS: f32 = 2.0;
/// Iterations that a hedge may ask of a run. They lie around the length at which vectors begin to pay.
pub const HEDGES: [u8; 3] = [4, 8, 16];
/// Iterations. Where the long runs are few, shorter ones than this are spared the guard.
pub const SHORTEST_TRIED_RUN: u8 = 8;

// Clones for newer processors.

/// Instructions for each entry of a clone: a comparison, a branch, a jump and `vzeroupper`.
pub const DISPATCH: f32 = 4.0;
/// A share of the program's work. Code with less is not worth the compile time of a trial.
pub const LEAST_CLONED_SHARE: f32 = 0.001;
/// A share of the cloned code's work. LLVM's costs for two processors cannot tell a smaller saving from a loss.
pub const MIN_CLONE_SHARE: f32 = 0.08;
/// The same where more is at stake: nothing was counted, or a guard is placed only for the sake of the clone.
pub const CLEAR_CLONE_SHARE: f32 = 0.3;
/// A share of the program's work, which a clone must save for each of its instructions. It bounds the growth of the code.
pub const CLONE_PAYBACK_SHARE: f32 = 1e-6;
/// Iterations of a loop that is taken to be long, with no counts.
pub const TYPICAL_LONG_RUN: f32 = 80.0;
/// Iterations from which several wide vectors in an iteration leave only a small share to the remainder.
pub const INTERLEAVED_RUN: f32 = 512.0;
/// Iterations below which vectors of 16 bytes may do better than those of 32, and so are tried too.
pub const NARROW_RUN: f32 = 64.0;
/// Factors on a loop's mean length, which stand for runs that differ.
pub const LENGTH_SPREAD: [f32; 4] = [0.55, 0.85, 1.15, 1.45];

// Probes.

/// Sites in a function that are sampled although they seem too short. Each costs compile time.
pub const DOUBTFUL_SITES: usize = 6;
/// Instructions that a loop's counters take for each entry.
pub const COUNTING_AN_ENTRY: f32 = 8.0;
/// Instructions that they take for each iteration.
pub const COUNTING_AN_ITERATION: f32 = 1.0;
/// Iterations. With fewer, a probe has cost too little to matter, and has not seen enough to go.
pub const BUSY_ITERATIONS: u64 = 20_000;
/// A share of all measured work: the most that one probe may add and stay.
pub const TOLERATED_SHARE: f32 = 0.001;
