// How branch counts are put to LLVM. `weights.cpp` and `inlining.cpp` have the reasons.
#pragma once

#include "host.h"

#include <llvm/Analysis/LoopInfo.h>

// Of all the program's counters, as the runs counted. `../shim.rs` has the same type.
struct Levels {
  uint64_t mean, leastHot;

  // One of the runs' counts, on the scale of the common summary.
  uint64_t rescale(uint64_t count) const;
};

// Gives the module the summary that every module with our counts has, in place of any other.
void setCommonSummary(llvm::Module &module, Levels levels);
// Nothing unless the module has our counts.
std::optional<Levels> levelsOf(llvm::Module &module);
// What the runs counted, given LLVM's count for a block of this loop or of none. Nothing if they did not tell.
std::optional<uint64_t> countInRuns(llvm::Module &module, llvm::Loop *loop, uint64_t count);

// Just before LLVM annotates the function with the runs' counts, and just after.
void markUnlikelyCalls(llvm::Function &function, llvm::FunctionAnalysisManager &analyses);
void rescaleAndKeepWarm(llvm::Function &function, Levels levels, llvm::FunctionAnalysisManager &analyses);

// For the rest of a compile whose module has our counts.
void adviseInlining(llvm::ModuleAnalysisManager &analyses);

// After inlining, and before vectorising.
void leaveLoopsOpen(Host *host, llvm::Function &function);
