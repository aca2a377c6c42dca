// What the shim's files share. The shim exposes what LLVM's C API lacks, one small operation at a
// time; `../shim.rs` declares the same functions, and every decision is made in Rust.
#pragma once

#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/MemorySSA.h>
#include <llvm/IR/DiagnosticHandler.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PassManager.h>
#include <llvm/TargetParser/Triple.h>

#include <functional>
#include <memory>

// Those that the user's flags turn on.
struct Vectorisers {
  bool loops, interleaving, straightLines;
};

// One run of the pass over one module.
struct Host {
  llvm::ModuleAnalysisManager *modules;
  llvm::FunctionAnalysisManager &analyses;
  // LLVM's own function simplification pipeline, at the user's level.
  std::function<llvm::FunctionPassManager()> simplification;
  Vectorisers vectorisers{};
  // Ours alone: querying the cached one would change what later passes find in it.
  std::unique_ptr<llvm::MemorySSA> memory;
  // Remembers its answers, since each loop of a nest asks about the same accesses.
  std::unique_ptr<llvm::BatchAAResults> acrossIterations;
  // The type tag of branch counters, once it has been looked for. Null in a module without types.
  std::optional<llvm::MDNode *> counterType;

  Host(llvm::Module &module, llvm::ModuleAnalysisManager &modules)
      : modules(&modules), analyses(modules.getResult<llvm::FunctionAnalysisManagerModuleProxy>(module).getManager()) {}

  // Both describe one function, and only until it changes.
  void forget() {
    memory.reset();
    acrossIterations.reset();
  }
};

inline bool isForX86(const llvm::Module &module) { return llvm::Triple(module.getTargetTriple()).isX86(); }

// Whether the processor has a fused multiply-add, as every other 64-bit target does.
inline bool canFuse(const llvm::Function &function) {
  return !isForX86(*function.getParent()) || function.getFnAttribute("target-features").getValueAsString().contains("+fma");
}

// LLVM folds `a * b + c` as if it were fused, whatever the processor does. This spells out what the processor does.
void settleFusion(llvm::CallInst *call);

// Constants and small variables in the frame are never freed or protected while the function runs.
bool isAlwaysReadable(llvm::Value *pointer, const llvm::DataLayout &layout);

// Puts each read that LLVM has made early back behind its test.
void restoreEarlyReads(llvm::Function &function);
// The same for those that `paa_note_early_reads` found. The new blocks are added to `blocks`.
void restoreNotedReads(llvm::SmallVectorImpl<llvm::BasicBlock *> &blocks);

// Makes LLVM forget how many bytes it may read through the function's references.
void withdrawExtents(llvm::Function &function);

extern "C" {
// An empty instruction across which LLVM carries nothing that is in memory.
llvm::Instruction *paa_add_barrier(llvm::Instruction *point);
}

// Marks a call that only counts a value for LLVM's profile.
constexpr llvm::StringLiteral COUNTING_CALL = "paa-counts";

// Keeps LLVM's warnings and remarks from the user while it lasts.
class Silence {
  struct Handler : llvm::DiagnosticHandler {
    bool handleDiagnostics(const llvm::DiagnosticInfo &) override { return true; }
  };
  llvm::LLVMContext &context;
  std::unique_ptr<llvm::DiagnosticHandler> usual;

 public:
  explicit Silence(llvm::LLVMContext &context) : context(context), usual(context.getDiagnosticHandler()) {
    context.setDiagnosticHandler(std::make_unique<Handler>());
  }
  ~Silence() { context.setDiagnosticHandler(std::move(usual)); }
};
