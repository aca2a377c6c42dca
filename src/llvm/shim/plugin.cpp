// Registers the pass with clang, and runs LLVM's pipelines and diagnostics for it.
#include "weights.h"

#include <llvm-c/Core.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/VirtualFileSystem.h>
#include <llvm/Transforms/AggressiveInstCombine/AggressiveInstCombine.h>
#include <llvm/Transforms/IPO/GlobalDCE.h>
#include <llvm/Transforms/IPO/Inliner.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Instrumentation/PGOInstrumentation.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/IndVarSimplify.h>
#include <llvm/Transforms/Scalar/LICM.h>
#include <llvm/Transforms/Scalar/SROA.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>
#include <llvm/Transforms/Scalar/WarnMissedTransforms.h>
#if LLVM_VERSION_MAJOR >= 22
#include <llvm/Plugins/PassPlugin.h>
#else
#include <llvm/Passes/PassPlugin.h>
#endif

using namespace llvm;

// Returns whether the module changed.
extern "C" bool paa_run(Host *host, Module *module, unsigned level);
extern "C" void paa_start(Host *host, Module *module);
extern "C" bool paa_wants_branches();
extern "C" void *paa_prepare_branches(Host *host, Module *module);
extern "C" void paa_branches(Host *host, Module *module, void *prepared);
extern "C" void paa_remove_tags(Module *module);

namespace {

// An explicit instantiation may name a private member. Only clang's flags can set a builder's options for PGO, and
// those need a file and a runtime, and show in macros and depfiles.
std::optional<PGOOptions> &pgoOptionsOf(PassBuilder &builder);
PipelineTuningOptions &tuningOf(PassBuilder &builder);
template <auto pgo, auto tuning>
struct Opener {
  friend std::optional<PGOOptions> &pgoOptionsOf(PassBuilder &builder) { return builder.*pgo; }
  friend PipelineTuningOptions &tuningOf(PassBuilder &builder) { return builder.*tuning; }
};
template struct Opener<&PassBuilder::PGOOpt, &PassBuilder::PTO>;

struct Paa : PassInfoMixin<Paa> {
  PassBuilder &builder;
  OptimizationLevel level;

  Paa(PassBuilder &builder, OptimizationLevel level) : builder(builder), level(level) {}
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &module, ModuleAnalysisManager &analyses) {
    Host host(module, analyses);
    host.simplification = [&] { return builder.buildFunctionSimplificationPipeline(level, ThinOrFullLTOPhase::None); };
    host.tuning = {tuningOf(builder).LoopVectorization, tuningOf(builder).SLPVectorization};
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
      if (!function.isDeclaration() && !function.hasOptNone()) leaveLoopsOpen(&host, function);
    return PreservedAnalyses::none();
  }
};

// PGO inlines small functions before LLVM has looked for idioms in them, such as a load that is spelled
// byte by byte. Mixed with its caller's code, an idiom may never be found.
struct PaaEarlyIdioms : PassInfoMixin<PaaEarlyIdioms> {
  PreservedAnalyses run(Function &function, FunctionAnalysisManager &analyses) { return AggressiveInstCombinePass().run(function, analyses); }
};

// Unless the user has set it with `-mllvm`.
void turnOff(StringRef name) {
  cl::Option *option = cl::getRegisteredOptions().lookup(name);
  if (option && !option->getNumOccurrences()) option->addOccurrence(0, name, "false");
}

// Is asked before each pass whether to run it, and stands in for the one that would read a profile.
class ProfileReader {
  ModuleAnalysisManager &analyses;
  // Null if the module is neither counted nor has counts. It then goes through clang's usual passes.
  void *prepared = nullptr;
  bool hasStarted = false, hasRead = false;

 public:
  explicit ProfileReader(ModuleAnalysisManager &analyses) : analyses(analyses) {}

  bool operator()(StringRef pass, Any unit) {
    // Counters can keep LLVM from honouring a pragma that it otherwise would.
    if (pass == WarnMissedTransformationsPass::name()) return !prepared;
    if (pass == PaaEarlyIdioms::name()) return prepared && !hasRead;
    const Module **whole = any_cast<const Module *>(&unit);
    if (!whole || hasRead) return true;
    auto *module = const_cast<Module *>(*whole);
    Host host(*module, analyses);
    if (!std::exchange(hasStarted, true)) prepared = paa_prepare_branches(&host, module);
    bool isEarlyInlining = pass == ModuleInlinerWrapperPass::name() || pass == GlobalDCEPass::name();
    if (pass != PGOInstrumentationUse::name()) return prepared || !isEarlyInlining;
    hasRead = true;
    if (prepared) paa_branches(&host, module, prepared);
    return false;
  }
};

// Asks for the pipeline of `-fprofile-use`.
void joinPgo(PassBuilder &builder, ModuleAnalysisManager &analyses) {
  PassInstrumentationCallbacks *callbacks = builder.getPassInstrumentationCallbacks();
  // Flags such as `-fdebug-info-for-profiling` set the options too, but ask for no profile.
  std::optional<PGOOptions> &options = pgoOptionsOf(builder);
  bool hasOwnProfile = options && (options->Action != PGOOptions::NoAction || options->CSAction != PGOOptions::NoCSAction);
  if (!callbacks || hasOwnProfile || !paa_wants_branches()) return;
#if LLVM_VERSION_MAJOR >= 22
  if (!options) options.emplace("paa", "", "", "", PGOOptions::IRUse);
#else
  if (!options) options.emplace("paa", "", "", "", vfs::getRealFileSystem(), PGOOptions::IRUse);
#endif
  options->ProfileFile = "paa";
  options->Action = PGOOptions::IRUse;
  // The sizes of copies keep the runs' own counts, since LLVM has a fixed least count for them.
  turnOff("pgo-memop-scale-count");
  // Optimising for size whatever has a count of zero.
  turnOff("pgso");
  // Putting off inlining, which LLVM does only under PGO, even where there are no counts.
  turnOff("enable-npm-pgo-inline-deferral");
  builder.registerPeepholeEPCallback([](FunctionPassManager &passes, OptimizationLevel level) {
    if (level != OptimizationLevel::O1) passes.addPass(PaaEarlyIdioms());
  });
  callbacks->registerShouldRunOptionalPassCallback(ProfileReader(analyses));
}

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

Instruction *paa_add_barrier(Instruction *point);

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
