// Inlines what clang would with no profile, and beyond that only the hot calls that repay their size.
//
// Under its own PGO, LLVM pays for generous inlining by shrinking the code that did not run. We leave that
// code alone, so we have less to spend.
#include "weights.h"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/BlockFrequencyInfo.h>
#include <llvm/Analysis/InlineAdvisor.h>
#include <llvm/Analysis/OptimizationRemarkEmitter.h>
#include <llvm/Analysis/ProfileSummaryInfo.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>

using namespace llvm;

namespace {

// Roughly, the least share of the program's instructions to be saved for each share of its size.
constexpr double LEAST_RETURN = 0.2;
// LLVM leaves so much out of the size that it reports.
constexpr double SIZE_ALLOWANCE = 100;
// Marks a call that LLVM would guess to be rare.
constexpr StringLiteral UNLIKELY = "paa.unlikely";

class Advisor : public InlineAdvisor {
  InlineParams parameters;
  // The program's work over its size.
  double meanCount;

  InlineCost costOf(CallBase &call, bool withFrequencies, ProfileSummaryInfo *summary) {
    auto assumptions = [&](Function &own) -> auto & { return FAM.getResult<AssumptionAnalysis>(own); };
    auto library = [&](Function &own) -> const auto & { return FAM.getResult<TargetLibraryAnalysis>(own); };
    auto frequencies = [&](Function &own) -> auto & { return FAM.getResult<BlockFrequencyAnalysis>(own); };
    using Frequencies = function_ref<BlockFrequencyInfo &(Function &)>;
    auto &target = FAM.getResult<TargetIRAnalysis>(*call.getCalledFunction());
    return getInlineCost(call, parameters, target, assumptions, library, withFrequencies ? Frequencies(frequencies) : nullptr, summary);
  }

  InlineCost decide(CallBase &call) {
    // LLVM inlines less where frequencies are low. It may go by its guesses, but not by counts or predictions.
    Function &caller = *call.getCaller();
    InlineCost plain = costOf(call, call.getMetadata(UNLIKELY), nullptr);
    // At `-O3` it also inlines more where they are high.
    if (!plain && !plain.isNever() && !caller.hasProfileData() && parameters.LocallyHotCallSiteThreshold) return costOf(call, true, nullptr);
    if (plain || plain.isNever() || !caller.hasProfileData()) return plain;
    auto *summary = FAM.getResult<ModuleAnalysisManagerFunctionProxy>(caller).getCachedResult<ProfileSummaryAnalysis>(M);
    if (!summary || !summary->isHotCallSite(call, &FAM.getResult<BlockFrequencyAnalysis>(caller))) return plain;
    InlineCost guided = costOf(call, true, summary);
    std::optional<CostBenefitPair> priced = guided.getCostBenefit();
    if (!priced) return plain;
    double size = priced->getCost().roundToDouble() + SIZE_ALLOWANCE;
    return priced->getBenefit().roundToDouble() >= LEAST_RETURN * meanCount * size ? guided : plain;
  }

  std::unique_ptr<InlineAdvice> getAdviceImpl(CallBase &call) override {
    auto &remarks = getCallerORE(call);
    auto cost = [&](CallBase &own) { return decide(own); };
#if LLVM_VERSION_MAJOR >= 20
    auto chosen = shouldInline(call, FAM.getResult<TargetIRAnalysis>(*call.getCalledFunction()), cost, remarks, /*EnableDeferral=*/false);
#else
    auto chosen = shouldInline(call, cost, remarks, /*EnableDeferral=*/false);
#endif
    return std::make_unique<DefaultInlineAdvice>(this, call, chosen, remarks);
  }

 public:
  Advisor(Module &module, FunctionAnalysisManager &analyses, InlineParams parameters, InlineContext context)
      : InlineAdvisor(module, analyses, context), parameters(parameters) {
    Levels levels = *levelsOf(module);
    meanCount = levels.rescale(levels.mean);
  }
};

InlineAdvisor *makeAdvisor(Module &module, FunctionAnalysisManager &analyses, InlineParams parameters, InlineContext context) {
  return new Advisor(module, analyses, parameters, context);
}

}  // namespace

void markUnlikelyCalls(Function &function, FunctionAnalysisManager &analyses) {
  auto &frequencies = analyses.getResult<BlockFrequencyAnalysis>(function);
  // The share of LLVM's `-cold-callsite-rel-freq`.
  BlockFrequency least = frequencies.getBlockFreq(&function.getEntryBlock()) * BranchProbability(2, 100);
  for (BasicBlock &block : function)
    if (frequencies.getBlockFreq(&block) < least)
      for (Instruction &own : block)
        if (isa<CallBase>(own)) own.setMetadata(UNLIKELY, MDNode::get(function.getContext(), {}));
}

void adviseInlining(ModuleAnalysisManager &analyses) {
  analyses.registerPass([] { return PluginInlineAdvisorAnalysis(makeAdvisor); });
}
