// What the network is told of a branch.
#pragma once

#include "host.h"

// `../../profile/sketch.rs` has the same type, and says what it holds.
struct Way {
  uint16_t estimate = 0, course = 0, relation = 0, operands = 0, source = 0, callee = 0;
};

// Before LLVM counts or annotates the function.
void noteWays(llvm::Function &function, llvm::FunctionAnalysisManager &analyses);
// All zero if nothing was noted.
Way notedWay(llvm::Instruction *branch, unsigned index);
