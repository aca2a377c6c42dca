// What we read and change of clang's pipeline.
#pragma once

#include "host.h"

#include <llvm/Passes/PassBuilder.h>

Vectorisers vectorisersOf(llvm::PassBuilder &builder);

// Asks for the pipeline of `-fprofile-use`, if the build counts branches or uses their counts.
void joinPgo(llvm::PassBuilder &builder, llvm::ModuleAnalysisManager &analyses);
