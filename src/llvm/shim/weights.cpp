// Lets LLVM learn from branch counts what is hot, but not that anything is cold or that a loop needs no vectors.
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
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/ProfDataUtils.h>
#include <llvm/IR/ProfileSummary.h>
#include <llvm/Transforms/Scalar/LoopPassManager.h>
#include <llvm/Transforms/Scalar/LoopRotation.h>
#include <llvm/Transforms/Utils/InjectTLIMappings.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Vectorize/LoopVectorize.h>

#include <cmath>
#include <numeric>

using namespace llvm;

extern "C" void paa_with_scratch_copy(Host *host, Function *function, void *context, void (*work)(void *, Function *));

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

constexpr const char *IS_VECTORISED = "llvm.loop.isvectorized", *LENGTH_HINT = "llvm.loop.estimated_trip_count", *POSITION = "paa.position";
constexpr StringLiteral LEVELS = "paa.levels";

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

bool hasKnownLength(Loop *loop) {
  SmallVector<BasicBlock *> exiting;
  loop->getExitingBlocks(exiting);
  return any_of(exiting, [](BasicBlock *block) { return hasBranchWeightMD(*block->getTerminator()); });
}

void forgetLength(Loop *loop) {
  SmallVector<BasicBlock *> exiting;
  loop->getExitingBlocks(exiting);
  for (BasicBlock *block : exiting) block->getTerminator()->setMetadata(LLVMContext::MD_prof, nullptr);
  // Peeling leaves the length in a hint too.
  if (findOptionMDForLoop(loop, LENGTH_HINT)) loop->setLoopID(makePostTransformationMetadata(loop->getHeader()->getContext(), loop->getLoopID(), {LENGTH_HINT}, {}));
}

// Spares most functions the trial.
bool mayBeVectorised(Loop *loop) {
  auto isCall = [](Instruction &own) { return isa<CallBase>(own) && !isa<IntrinsicInst>(own) && own.mayWriteToMemory(); };
  return loop->isInnermost() && hasKnownLength(loop) && none_of(loop->blocks(), [&](BasicBlock *block) { return any_of(*block, isCall); });
}

// The loops that LLVM would vectorise if it knew no lengths, by their positions in preorder. It is asked on a copy.
SmallDenseSet<int> vectorisedIfUnknown(Host *host, Function &function) {
  // As LLVM will soon. It adds to the module, which the trial must not.
  InjectTLIMappings().run(function, host->analyses);
  struct Trial {
    Host *host;
    SmallDenseSet<int> vectorised;
  } trial{host, {}};
  paa_with_scratch_copy(host, &function, &trial, [](void *context, Function *copy) {
    auto &[host, vectorised] = *static_cast<Trial *>(context);
    for (auto [position, loop] : enumerate(host->analyses.getResult<LoopAnalysis>(*copy).getLoopsInPreorder())) {
      if (!mayBeVectorised(loop)) {
        addStringMetadataToLoop(loop, IS_VECTORISED, 1);
        continue;
      }
      forgetLength(loop);
      addStringMetadataToLoop(loop, POSITION, position);
    }
    host->analyses.invalidate(*copy, PreservedAnalyses::none());
    FunctionPassManager passes;
    passes.addPass(createFunctionToLoopPassAdaptor(LoopRotatePass()));
    passes.addPass(LoopVectorizePass(LoopVectorizeOptions().setInterleaveOnlyWhenForced(true)));
    passes.run(*copy, host->analyses);
    for (Loop *loop : host->analyses.getResult<LoopAnalysis>(*copy).getLoopsInPreorder())
      if (getBooleanLoopAttribute(loop, IS_VECTORISED)) vectorised.insert(getIntLoopAttribute(loop, POSITION, -1));
  });
  return trial.vectorised;
}

// LLVM makes a branch of a `select` that seldom changes. That takes more instructions, to save a wait that an
// inner loop hides anyway. The least or greatest of two floats is one instruction, and never worth a branch.
void keepSelects(Loop *loop, LoopInfo &loops) {
  auto isExtreme = [](Instruction &choice) {
    auto *test = dyn_cast<FCmpInst>(choice.getOperand(0));
    return test && is_contained(test->operands(), choice.getOperand(1)) && is_contained(test->operands(), choice.getOperand(2));
  };
  for (BasicBlock *block : loop->blocks())
    if (loops.getLoopFor(block) == loop)
      for (Instruction &own : *block)
        if (isa<SelectInst>(own) && (!loop->isInnermost() || isExtreme(own))) own.setMetadata(LLVMContext::MD_prof, nullptr);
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
void setCommonSummary(Module &module, Levels levels) {
  auto number = [&](uint64_t value) { return ConstantAsMetadata::get(ConstantInt::get(Type::getInt64Ty(module.getContext()), value)); };
  NamedMDNode *noted = module.getOrInsertNamedMetadata(LEVELS);
  noted->clearOperands();
  noted->addOperand(MDNode::get(module.getContext(), {number(levels.mean), number(levels.leastHot)}));
  if (NamedMDNode *flags = module.getModuleFlagsMetadata()) {
    auto isOther = [](MDNode *flag) { return cast<MDString>(flag->getOperand(1))->getString() != "ProfileSummary"; };
    SmallVector<MDNode *> others;
    copy_if(flags->operands(), std::back_inserter(others), isOther);
    flags->clearOperands();
    for (MDNode *flag : others) flags->addOperand(flag);
  }
  module.addModuleFlag(Module::Override, "ProfileSummary", commonSummary(module.getContext()));
}

std::optional<Levels> levelsOf(Module &module) {
  NamedMDNode *noted = module.getNamedMetadata(LEVELS);
  if (!noted) return std::nullopt;
  auto number = [&](unsigned index) { return mdconst::extract<ConstantInt>(noted->getOperand(0)->getOperand(index))->getZExtValue(); };
  return Levels{number(0), number(1)};
}

uint64_t Levels::rescale(uint64_t count) const { return std::min<double>(double(count) / leastHot * HOT, MAX_COUNT); }

std::optional<uint64_t> countInRuns(Module &module, Loop *loop, uint64_t count) {
  std::optional<Levels> levels = levelsOf(module);
  if (!levels) return count;
  if (loop && !hasKnownLength(loop)) return std::nullopt;
  return std::round(double(count) / HOT * levels->leastHot);
}

void rescaleAndKeepWarm(Function &function, Levels levels, FunctionAnalysisManager &analyses) {
  uint64_t calls = std::max(levels.rescale(function.getEntryCount()->getCount()), MIN_ENTRY_COUNT);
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
void leaveLoopsOpen(Host *host, Function &function) {
  // Inlining takes its calls from a function's count, and may leave none for the callers that did not run.
  if (auto calls = function.getEntryCount(); calls && calls->getCount() < MIN_ENTRY_COUNT) function.setEntryCount(MIN_ENTRY_COUNT);
  if (function.hasOptSize()) return;
  auto &loops = host->analyses.getResult<LoopAnalysis>(function);
  auto all = loops.getLoopsInPreorder();
  SmallDenseSet<int> vectorised = any_of(all, mayBeVectorised) ? vectorisedIfUnknown(host, function) : SmallDenseSet<int>();
  for (auto [position, loop] : enumerate(all)) {
    keepSelects(loop, loops);
    if (vectorised.contains(position)) forgetLength(loop);
    if (!hasKnownLength(loop)) makeReachable(loop, host->analyses.getResult<DominatorTreeAnalysis>(function), loops);
  }
}
