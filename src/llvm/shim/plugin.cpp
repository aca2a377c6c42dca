// Registers the pass with clang, and runs LLVM's pipelines and diagnostics for it.
#include "pipeline.h"
#include "weights.h"

#include <llvm-c/Core.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/IndVarSimplify.h>
#include <llvm/Transforms/Scalar/LICM.h>
#include <llvm/Transforms/Scalar/SROA.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>
#if LLVM_VERSION_MAJOR >= 22
#include <llvm/Plugins/PassPlugin.h>
#else
#include <llvm/Passes/PassPlugin.h>
#endif

using namespace llvm;

// Returns whether the module changed.
extern "C" bool paa_run(Host *host, Module *module, unsigned level);
extern "C" void paa_start(Host *host, Module *module);
extern "C" void paa_remove_tags(Module *module);
extern "C" void paa_note_early_reads(Host *host, Function *function, bool sparesVectorLoops);
extern "C" void paa_restore_early_reads(Function *function);

namespace {

struct Paa : PassInfoMixin<Paa> {
  PassBuilder &builder;
  OptimizationLevel level;

  Paa(PassBuilder &builder, OptimizationLevel level) : builder(builder), level(level) {}
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &module, ModuleAnalysisManager &analyses) {
    Host host(module, analyses);
    host.simplification = [&] { return builder.buildFunctionSimplificationPipeline(level, ThinOrFullLTOPhase::None); };
    host.vectorisers = vectorisersOf(builder);
    bool changed = paa_run(&host, &module, level.getSpeedupLevel());
    paa_remove_tags(&module);
    return changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
};

// Tags are hints that no pass reads, so they outdate no analysis.
struct PaaStart : PassInfoMixin<PaaStart> {
  PreservedAnalyses run(Module &module, ModuleAnalysisManager &analyses) {
    Host host(module, analyses);
    paa_start(&host, &module);
    return PreservedAnalyses::all();
  }
};

struct PaaLoopWeights : PassInfoMixin<PaaLoopWeights> {
  PreservedAnalyses run(Module &module, ModuleAnalysisManager &analyses) {
    if (!levelsOf(module)) return PreservedAnalyses::all();
    Host host(module, analyses);
    for (Function &function : module)
      if (!function.isDeclaration() && !function.hasOptNone()) {
        leaveLoopsOpen(&host, function);
        // Weights also change which reads code generation moves back behind their tests.
        if (none_of(function, [](BasicBlock &block) { return block.getTerminator()->hasMetadata(LLVMContext::MD_prof); })) continue;
        host.analyses.invalidate(function, PreservedAnalyses::none());
        paa_note_early_reads(&host, &function, /*sparesVectorLoops=*/true);
        paa_restore_early_reads(&function);
      }
    return PreservedAnalyses::none();
  }
};

void registerPass(PassBuilder &builder) {
  unsigned major, minor, patch;
  LLVMGetVersion(&major, &minor, &patch);
  if (major != LLVM_VERSION_MAJOR) return;
  auto analyses = std::make_shared<ModuleAnalysisManager *>();
  builder.registerAnalysisRegistrationCallback([analyses](ModuleAnalysisManager &clangs) { *analyses = &clangs; });
  builder.registerPipelineStartEPCallback([&builder, analyses](ModulePassManager &passes, OptimizationLevel level) {
    if (level == OptimizationLevel::O0) return;
    passes.addPass(PaaStart());
    if (*analyses) joinPgo(builder, **analyses);
  });
  // After inlining and before vectorising. It also fires at -O0 and before both kinds of LTO.
  builder.registerOptimizerEarlyEPCallback([&builder](ModulePassManager &passes, OptimizationLevel level, auto...) {
    passes.addPass(Paa(builder, level));
    passes.addPass(PaaLoopWeights());
  });
}

// LLVM infers what a callee of this file touches, and overlooks what other threads do while it waits.
bool mayLockUnseen(const CallBase &call) {
  const Function *callee = call.getCalledFunction();
  return callee && !callee->isDeclaration() && !call.hasFnAttr(Attribute::NoSync) && !call.doesNotAccessMemory();
}

FunctionPassManager briefCleanUp() {
  FunctionPassManager passes;
  passes.addPass(SROAPass(SROAOptions::ModifyCFG));
  passes.addPass(EarlyCSEPass());
  passes.addPass(InstCombinePass());
  passes.addPass(createFunctionToLoopPassAdaptor(LICMPass(LICMOptions()), /*UseMemorySSA=*/true));
  passes.addPass(createFunctionToLoopPassAdaptor(IndVarSimplifyPass()));
  passes.addPass(SimplifyCFGPass());
  return passes;
}

}  // namespace

extern "C" {

PassPluginLibraryInfo llvmGetPassPluginInfo() {
  PassPluginLibraryInfo info{};
  info.APIVersion = LLVM_PLUGIN_API_VERSION;
  info.PluginName = "paa";
  info.PluginVersion = "1";
  info.RegisterPassBuilderCallbacks = registerPass;
  return info;
}

// The entry point if someone runs the plugin. No loader has run, so it may only make system calls.
void paa_pass_started_by_hand() {
  static const char text[] = "paa-pass is the clang plugin that paa-cc loads; see paa-cc(1)\n";
#ifdef __aarch64__
  asm volatile("mov x0, 2\n mov x1, %0\n mov x2, %1\n mov x8, 64\n svc 0\n mov x0, 2\n mov x8, 93\n svc 0"
               : : "r"(text), "r"(sizeof text - 1) : "x0", "x1", "x2", "x8");
#else
  long result;
  asm volatile("syscall" : "=a"(result) : "a"(1), "D"(2), "S"(text), "d"(sizeof text - 1) : "rcx", "r11");
  asm volatile("syscall" : : "a"(60), "D"(2));
#endif
  __builtin_trap();
}

// Returns how many bytes of `text` it wrote.
size_t paa_demangle(const char *symbol, size_t length, char *text, size_t capacity) {
  return demangle(std::string_view(symbol, length)).copy(text, capacity);
}

// Whether the function is valid. If not, `complaint` gets the verifier's first line.
bool paa_verify(Function *function, char *complaint, size_t capacity) {
  std::string text;
  raw_string_ostream stream(text);
  if (!verifyFunction(*function, &stream)) return true;
  StringRef(stream.str()).split('\n').first.str().copy(complaint, capacity);
  return false;
}

void paa_invalidate(Host *host, Function *function) {
  host->forget();
  host->analyses.invalidate(*function, PreservedAnalyses::none());
}

// These passes also see the code around the copy, once more than they do in clang. They would carry a
// value across a callee that they know to touch only its lock, so such calls have a barrier meanwhile.
void paa_clean_up(Host *host, Function *function, bool thorough) {
  const Attribute temporary = Attribute::get(function->getContext(), "paa-temporary");
  for (BasicBlock &block : *function)
    for (Instruction &instruction : block)
      if (auto *call = dyn_cast<CallBase>(&instruction); call && mayLockUnseen(*call))
        cast<CallBase>(paa_add_barrier(call))->addFnAttr(temporary);
  paa_invalidate(host, function);
  (thorough ? host->simplification() : briefCleanUp()).run(*function, host->analyses);
  for (BasicBlock &block : *function)
    for (Instruction &instruction : make_early_inc_range(block))
      if (auto *call = dyn_cast<CallBase>(&instruction); call && call->hasFnAttr(temporary.getKindAsString()))
        call->eraseFromParent();
  paa_invalidate(host, function);
}

// Fails the compile.
void paa_error(Module *module, const char *text) { module->getContext().emitError(text); }

void paa_remark(BasicBlock *block, DILocation *location, bool missed, const char *text) {
  if (missed)
    block->getContext().diagnose(OptimizationRemarkMissed("paa", "LeftAlone", DebugLoc(location), block) << text);
  else
    block->getContext().diagnose(OptimizationRemark("paa", "Speculated", DebugLoc(location), block) << text);
}

bool paa_wants_analysis(Function *function) { return function->getContext().getDiagHandlerPtr()->isAnalysisRemarkEnabled("paa"); }

void paa_analysis_remark(BasicBlock *block, DILocation *location, const char *text) {
  block->getContext().diagnose(OptimizationRemarkAnalysis("paa", "Analysis", DebugLoc(location), block) << text);
}
}
