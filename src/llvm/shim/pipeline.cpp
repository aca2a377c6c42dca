// Joins the pipeline that LLVM has for PGO, and takes the place of its profile.
#include "pipeline.h"

#include <llvm/Support/CommandLine.h>
#include <llvm/Support/VirtualFileSystem.h>
#include <llvm/Transforms/AggressiveInstCombine/AggressiveInstCombine.h>
#include <llvm/Transforms/IPO/GlobalDCE.h>
#include <llvm/Transforms/IPO/Inliner.h>
#include <llvm/Transforms/Instrumentation/PGOInstrumentation.h>
#include <llvm/Transforms/Scalar/WarnMissedTransforms.h>

using namespace llvm;

extern "C" bool paa_wants_branches();
extern "C" void *paa_prepare_branches(Host *host, Module *module);
extern "C" void paa_branches(Host *host, Module *module, void *prepared);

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

}  // namespace

Vectorisers vectorisersOf(PassBuilder &builder) {
  const PipelineTuningOptions &tuning = tuningOf(builder);
  return {tuning.LoopVectorization, tuning.LoopInterleaving, tuning.SLPVectorization};
}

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
