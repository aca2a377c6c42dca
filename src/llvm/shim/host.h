// What the shim's files share. The shim exposes what LLVM's C API lacks, one small operation at a
// time; `../shim.rs` declares the same functions, and every decision is made in Rust.
#pragma once

#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/MemorySSA.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PassManager.h>

#include <functional>
#include <memory>

// One run of the pass over one module.
struct Host {
  llvm::FunctionAnalysisManager &analyses;
  // LLVM's own function simplification pipeline, at the user's level.
  std::function<llvm::FunctionPassManager()> simplification;
  // Ours alone: querying the cached one would change what later passes find in it.
  std::unique_ptr<llvm::MemorySSA> memory;
  // Remembers its answers, since each loop of a nest asks about the same accesses.
  std::unique_ptr<llvm::BatchAAResults> acrossIterations;

  // Both describe one function, and only until it changes.
  void forget() {
    memory.reset();
    acrossIterations.reset();
  }
};
