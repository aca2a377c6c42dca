// Lets LLVM learn from branch counts what is hot, but not that anything is cold or that a loop is short.
//
// LLVM judges a count against its module's summary, and will not link modules whose summaries differ. So
// all our modules have the same summary, and the counts are scaled to fit it. If 500 counts are hot in some
// program, a function that ran 1,000 times is said to have run 2 * HOT times.
//
// Under that summary only zero is cold, and no block is left with it. All this is written into the IR, and
// not into LLVM's options, because link-time optimisation goes on where the plugin is not loaded.
#include "weights.h"

#include <llvm/Analysis/BlockFrequencyInfo.h>
#include <llvm/Analysis/BranchProbabilityInfo.h>
#include <llvm/Analysis/LoopAccessAnalysis.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/ProfDataUtils.h>
#include <llvm/IR/ProfileSummary.h>

#include <cmath>
#include <numeric>

using namespace llvm;

namespace {

// Objects of different releases link together only while this and the summary stay as they are.
constexpr uint64_t HOT = 1ull << 36;
// LLVM multiplies counts by 100.
constexpr uint64_t MAX_COUNT = HOT << 20;
// Leaves room for the branches of a function that seldom ran to divide its count, and not reach zero.
constexpr uint64_t MIN_ENTRY_COUNT = HOT >> 20;
// A way that no run took is said to be taken in this share of its function's calls, but is never made hot.
constexpr double UNTAKEN_SHARE = 1.0 / 256, MAX_UNTAKEN_COUNT = HOT >> 10;
// The least probability of a way into a loop of unknown length. With less, the loop gets no registers.
constexpr double UNKNOWN_LOOP_PROBABILITY = 1.0 / 32;

constexpr StringLiteral LEAST_HOT = "paa.least_hot";

Metadata *commonSummary(LLVMContext &context) {
  // Millionths of all counts, the least count that they take in, and how many counters that is.
  SummaryEntryVector percentiles{{990000, HOT, 1}, {999999, 0, 1}};
  return ProfileSummary(ProfileSummary::PSK_Instr, percentiles, MAX_COUNT, MAX_COUNT, MAX_COUNT, MAX_COUNT, 1, 1).getMD(context);
}

// Raises each weight of the branch to the probability that `least` gives for its successor.
void raiseWeights(Instruction *branch, function_ref<double(unsigned)> least) {
  SmallVector<uint32_t> weights;
  if (!extractBranchWeights(*branch, weights) || weights.size() != branch->getNumSuccessors()) return;
  double total = std::max(std::accumulate(weights.begin(), weights.end(), 0.0), 1.0);
  bool hasRisen = false;
  for (auto [index, weight] : enumerate(weights)) {
    hasRisen |= least(index) > weight / total;
    weight = std::max(least(index), weight / total) * (1 << 30);
  }
  if (hasRisen) branch->setMetadata(LLVMContext::MD_prof, MDBuilder(branch->getContext()).createBranchWeights(weights));
}

// Whether LLVM could vectorise the loop, were it long enough.
bool mayBeVectorised(Loop *loop, FunctionAnalysisManager &analyses) {
  Function &function = *loop->getHeader()->getParent();
  auto isCall = [](Instruction &own) { return isa<CallBase>(own) && !isa<IntrinsicInst>(own) && own.mayReadOrWriteMemory(); };
  if (!loop->isInnermost() || !loop->getExitingBlock() || any_of(loop->blocks(), [&](BasicBlock *block) { return any_of(*block, isCall); })) return false;
  auto &evolution = analyses.getResult<ScalarEvolutionAnalysis>(function);
  PredicatedScalarEvolution assuming(evolution, *loop);
  if (isa<SCEVCouldNotCompute>(assuming.getBackedgeTakenCount())) return false;
  return analyses.getResult<LoopAccessAnalysis>(function).getInfo(*loop).canVectorizeMemory();
}

bool hasKnownLength(Loop *loop) {
  SmallVector<BasicBlock *> exiting;
  loop->getExitingBlocks(exiting);
  return any_of(exiting, [](BasicBlock *block) { return hasBranchWeightMD(*block->getTerminator()); });
}

// Raises the odds of each branch that the loop lies behind, within the loop around it.
void makeReachable(Loop *loop, DominatorTree &dominators, LoopInfo &loops) {
  for (DomTreeNode *node = dominators.getNode(loop->getHeader()); node->getIDom(); node = node->getIDom()) {
    BasicBlock *from = node->getIDom()->getBlock();
    if (loops.getLoopFor(from) != loop->getParentLoop()) continue;
    Instruction *branch = from->getTerminator();
    double least = UNKNOWN_LOOP_PROBABILITY / (branch->getNumSuccessors() > 2 ? branch->getNumSuccessors() : 1);
    raiseWeights(branch, [&](unsigned index) { return branch->getSuccessor(index) == node->getBlock() ? least : 0; });
  }
}

}  // namespace

// `Override` also lets it link with objects that have a profile of clang's own.
void setCommonSummary(Module &module, uint64_t leastHot) {
  NamedMDNode *scale = module.getOrInsertNamedMetadata(LEAST_HOT);
  scale->clearOperands();
  scale->addOperand(MDNode::get(module.getContext(), ConstantAsMetadata::get(ConstantInt::get(Type::getInt64Ty(module.getContext()), leastHot))));
  if (NamedMDNode *flags = module.getModuleFlagsMetadata()) {
    auto isOther = [](MDNode *flag) { return cast<MDString>(flag->getOperand(1))->getString() != "ProfileSummary"; };
    SmallVector<MDNode *> others(make_filter_range(flags->operands(), isOther));
    flags->clearOperands();
    for (MDNode *flag : others) flags->addOperand(flag);
  }
  module.addModuleFlag(Module::Override, "ProfileSummary", commonSummary(module.getContext()));
}

bool hasCommonSummary(Module &module) { return module.getNamedMetadata(LEAST_HOT); }

uint64_t rescaled(uint64_t count, uint64_t leastHot) { return std::min<double>(double(count) / leastHot * HOT, MAX_COUNT); }

std::optional<uint64_t> countInRuns(Module &module, Loop *loop, uint64_t count) {
  NamedMDNode *scale = module.getNamedMetadata(LEAST_HOT);
  if (!scale) return count;
  if (loop && !hasKnownLength(loop)) return std::nullopt;
  uint64_t leastHot = mdconst::extract<ConstantInt>(scale->getOperand(0)->getOperand(0))->getZExtValue();
  return std::round(double(count) / HOT * leastHot);
}

void rescaleAndKeepWarm(Function &function, uint64_t leastHot, FunctionAnalysisManager &analyses) {
  uint64_t calls = std::max(rescaled(function.getEntryCount()->getCount(), leastHot), MIN_ENTRY_COUNT);
  function.setEntryCount(calls);
  auto &frequencies = analyses.getResult<BlockFrequencyAnalysis>(function);
  for (BasicBlock &block : function) {
    double count = std::max<uint64_t>(frequencies.getBlockProfileCount(&block).value_or(0), 1);
    double untaken = std::min(std::min<double>(count, calls) * UNTAKEN_SHARE, MAX_UNTAKEN_COUNT);
    if (succ_size(&block) > 1) raiseWeights(block.getTerminator(), [&](unsigned) { return untaken / count / (succ_size(&block) - 1); });
  }
}

// The counts give only a loop's mean length on one input. From a small one LLVM drops the vector version, or
// narrows it, and is often wrong even for that input. So a loop that it could vectorise has no length.
void leaveLoopsOpen(Function &function, FunctionAnalysisManager &analyses) {
  // Inlining takes its calls from a function's count, and may leave none for the callers that did not run.
  if (auto calls = function.getEntryCount(); calls && calls->getCount() < MIN_ENTRY_COUNT) function.setEntryCount(MIN_ENTRY_COUNT);
  if (function.hasOptSize()) return;
  auto &loops = analyses.getResult<LoopAnalysis>(function);
  for (Loop *loop : loops.getLoopsInPreorder()) {
    if (hasKnownLength(loop) && mayBeVectorised(loop, analyses)) loop->getExitingBlock()->getTerminator()->setMetadata(LLVMContext::MD_prof, nullptr);
    if (!hasKnownLength(loop)) makeReachable(loop, analyses.getResult<DominatorTreeAnalysis>(function), loops);
  }
}
