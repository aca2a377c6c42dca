// How branch counts are put to LLVM. See `weights.cpp`.
#pragma once

#include "host.h"

#include <llvm/Analysis/LoopInfo.h>

// Gives the module the summary that every module with our counts has, in place of any other. The runs' own
// counts are hot from `leastHot`.
void setCommonSummary(llvm::Module &module, uint64_t leastHot);
bool hasCommonSummary(llvm::Module &module);

// One of the runs' own counts, on the summary's scale.
uint64_t rescaled(uint64_t count, uint64_t leastHot);
// What the runs counted, given LLVM's count for a block of this loop or of none. Nothing if they did not tell.
std::optional<uint64_t> countInRuns(llvm::Module &module, llvm::Loop *loop, uint64_t count);

// Just after LLVM has annotated the function with the runs' own counts.
void rescaleAndKeepWarm(llvm::Function &function, uint64_t leastHot, llvm::FunctionAnalysisManager &analyses);

// After inlining, and before vectorising.
void leaveLoopsOpen(llvm::Function &function, llvm::FunctionAnalysisManager &analyses);
