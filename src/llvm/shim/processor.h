// What the files that make clones for AVX2 share. `../processor.rs` has the design.
#pragma once

#include "host.h"

#include <llvm/Analysis/LoopInfo.h>

// How a clone uses its vectors. `../shim.rs` has the same type.
struct CloneShape {
  unsigned vectorBits;
  // The marks of the loops that run long enough for several vectors in an iteration.
  const int *longLoops;
  size_t longLoopCount;
};

// Names a loop for a trial, and stays with its copies.
constexpr llvm::StringLiteral TRIAL_MARK = "paa.trial";

// The attribute of a function that only newer processors run.
constexpr llvm::StringLiteral IS_CLONE = "paa-clone";

using CostVisitor = void (*)(void *context, int mark, float instructions, float unconditional, float lanes);

// Visits each marked loop with the instructions of one iteration, and the code outside loops with the mark -1.
// Unlike LLVM's own costs, these tell SSE2's encodings from those of AVX and BMI2.
void measureOnProcessor(Host *host, llvm::Function &function, void *context, CostVisitor visit);

// Takes from a clone the facts that wider vectors would let LLVM use in more places than it does for clang.
void sealClone(llvm::Function &clone);

// Clang sets this flag for every kind of LTO.
inline bool isForLto(const llvm::Module &module) { return module.getModuleFlag("EnableSplitLTOUnit"); }

// Whether the linker may inline it into another file's caller, which may pass constants.
inline bool isOpenToInlining(const llvm::Function &function) {
  return isForLto(*function.getParent()) && !function.hasFnAttribute(llvm::Attribute::NoInline) && function.getName() != "main";
}

// Lets the linker discard `part` with the copy of an inline function that it was made for. LTO does so by itself.
inline void joinGroupOf(llvm::Function &function, llvm::Function &part) {
  if (!isForLto(*function.getParent())) part.setComdat(function.getComdat());
}

// A new, empty block that is the only way into the loop.
llvm::BasicBlock *addEntrance(llvm::Loop *loop);

// Ends `block`, which has no terminator, with a branch on whether the processor can run clones.
void branchOnProcessor(llvm::BasicBlock *block, const llvm::DebugLoc &place, llvm::BasicBlock *can, llvm::BasicBlock *cannot);

extern "C" {
void paa_with_scratch_copy(Host *host, llvm::Function *function, void *context, void (*work)(void *, llvm::Function *));
void paa_clone_region(llvm::BasicBlock **region, size_t size, llvm::Value **values, size_t count);
llvm::Function *paa_outline(llvm::BasicBlock **blocks, size_t count);
bool paa_may_be_inlined_at_link_time(llvm::Function *function);
void paa_allow_probes(llvm::Function *function);
}
